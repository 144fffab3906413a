"""How the rules of intended differences are registered and applied.

A `cosmetic` rule rewrites one of fanq's methods to agree with RabbitMQ's, and the program goes on.
A `parting` rule knows a difference that leaves the brokers in different states, so the program
ends there. No rule is asked until the answers differ.
"""

from collections.abc import Callable

from .codec import Fields
from .history import Difference
from .program import Method

Cosmetic = Callable[[Difference, Method, Method], None]
Parting = Callable[[Difference], bool]


class Rules:
    def __init__(self, *included: "Rules") -> None:
        self._cosmetic: list[Cosmetic] = [rule for each in included for rule in each._cosmetic]
        self._parting: list[Parting] = [rule for each in included for rule in each._parting]
        #: By the name of each rule, the row that it belongs to.
        self.rows: dict[str, str] = {
            rule: row for each in included for rule, row in each.rows.items()
        }

    def cosmetic(self, row: str) -> Callable[[Cosmetic], None]:
        def register(rule: Cosmetic) -> None:
            self._cosmetic.append(rule)
            self.rows[rule.__name__] = row

        return register

    def parting(self, row: str) -> Callable[[Parting], None]:
        def register(rule: Parting) -> None:
            self._parting.append(rule)
            self.rows[rule.__name__] = row

        return register

    def even_out(self, found: Difference) -> set[str]:
        """Applies the cosmetic rules, and names those that changed something."""
        used = set()
        for theirs, ours in zip(found.rabbitmq, found.fanq, strict=False):
            for rule in self._cosmetic:
                if theirs != ours and theirs[:2] == ours[:2]:
                    before = str(ours)
                    rule(found, theirs, ours)
                    if str(ours) != before:
                        used.add(rule.__name__)
        return used

    def explain(self, found: Difference) -> str | None:
        return next((rule.__name__ for rule in self._parting if rule(found)), None)


def adopt(theirs: Fields, ours: Fields, *keys: str) -> None:
    """Gives fanq's fields RabbitMQ's values for these keys."""
    for key in keys:
        if key in theirs:
            ours[key] = theirs[key]
        else:
            ours.pop(key, None)
