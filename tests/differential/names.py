"""Translates between a program's names and those on one broker."""

import itertools
import re

_MADE_UP = re.compile(r"(amq\.gen-|amq\.ctag-|amq\.rabbitmq\.reply-to\.)[\w.+/=-]+")
_runs = itertools.count()


class Names:
    def __init__(self) -> None:
        # Of one length, since the length of a name may count towards a limit.
        self._prefix = f"p{next(_runs):07}_"
        self._aliases: dict[str, str] = {}
        self._originals: dict[str, str] = {}

    def outward(self, text: str) -> str:
        return self._originals.get(text) or text.replace("$", self._prefix)

    def inward(self, text: str) -> str:
        text = text.replace(self._prefix, "$")
        return _MADE_UP.sub(self._alias, text) if "amq." in text else text

    def is_unknown(self, value: object) -> bool:
        """Whether this stands for a name that the server has not made up yet."""
        is_alias = isinstance(value, str) and value.startswith("amq.") and "#" in value
        return is_alias and value not in self._originals

    def _alias(self, found: re.Match[str]) -> str:
        name, kind = found.group(0, 1)
        if name not in self._aliases:
            alias = f"{kind}#{1 + sum(each.startswith(kind) for each in self._aliases)}"
            self._aliases[name], self._originals[alias] = alias, name
        return self._aliases[name]
