"""Compares the two brokers' answers to one program, up to the first step where they part."""

from .history import Difference, History
from .intended import RULES
from .program import Answer, Held, Method, Program


class Comparison:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.steps_taken = 0
        self.history = History()
        self.difference: Difference | None = None
        #: The intended differences that were met.
        self.rules_used: set[str] = set()
        #: Set when an intended difference left the brokers in different states.
        self.is_cut_short = False

    @property
    def next_step(self) -> Method | None:
        is_over = self.difference or self.is_cut_short or self.steps_taken == len(self.program)
        return None if is_over else self.program[self.steps_taken]

    def record(
        self, sent: Method | None, released: list[Held], rabbitmq: Answer, fanq: Answer
    ) -> None:
        step = sent or Method(0, "nothing", {})
        self.steps_taken += 1
        self.history.release(released)
        if rabbitmq != fanq:
            found = Difference(self.history, step, rabbitmq, fanq)
            self.rules_used |= RULES.even_out(found)
            if found.rabbitmq != found.fanq:
                if rule := RULES.explain(found):
                    self.rules_used.add(rule)
                    self.is_cut_short = True
                else:
                    self.difference = found
                return
        if sent or rabbitmq:
            self.history.add(step, rabbitmq)

    @property
    def symptom(self) -> str:
        """What differs first, without its values: the same for most programs with one cause."""
        if not self.difference:
            return ""
        theirs, ours = self.difference.first
        if theirs and ours and _kind(theirs) == _kind(ours):
            return f"{_kind(theirs)}: {', '.join(_differing(theirs, ours))}"
        return f"{_kind(theirs)} / {_kind(ours)}"

    def __str__(self) -> str:
        lines = []
        for step, answer in self.history.steps:
            lines.append(f"  {step}")
            lines += [f"      both:     {each}" for each in answer if _says_more_than_ok(each)]
        if found := self.difference:
            lines.append(f"  {found.step}")
            for name, answer in (("RabbitMQ:", found.rabbitmq), ("fanq:", found.fanq)):
                lines += [f"      {name:9} {each}" for each in [*map(str, answer)] or ["nothing"]]
        return "\n".join(lines)


def _says_more_than_ok(method: Method) -> bool:
    return not method.name.endswith("-ok") or bool(method.fields.keys() - {"queue", "consumer"})


def _kind(method: Method | None) -> str:
    return f"{method.name} {method.fields.get('code', '')}".strip() if method else "nothing"


def _differing(theirs: Method, ours: Method) -> list[str]:
    if theirs.channel != ours.channel:
        return ["channel"]
    a, b = (each.fields | each.fields.get("headers", {}) for each in (theirs, ours))
    keys = sorted(key for key in a.keys() | b.keys() if a.get(key, ...) != b.get(key, ...))
    # Another message differs in everything.
    return next(([key] for key in ("consumer", "body") if key in keys), keys)
