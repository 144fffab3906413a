"""A program while it is being generated: its features, its names and its steps so far.

Each program has a few features, chosen by its seed, and uses them often. Features then meet far
more than if every program had a little of all.
"""

import random
from typing import Any

from . import arguments as values
from .codec import Fields
from .program import PAUSE, RESTART, Method, Program

#: Each with the share of programs that have it.
FEATURES = {
    "quorum": 0.35,
    "exchanges": 0.4,
    "dead letters": 0.45,
    "ttl": 0.25,
    "limits": 0.3,
    "priorities": 0.25,
    "consumers": 0.7,
    "consumer priorities": 0.2,
    "single active": 0.15,
    "qos": 0.5,
    "global qos": 0.1,
    "confirms": 0.4,
    "transactions": 0.25,
    "cc": 0.2,
    "replies": 0.08,
    "temporary queues": 0.2,
    "deletes": 0.3,
    "closes": 0.3,
    "lookalikes": 0.15,
    "properties": 0.15,
    "no wait": 0.1,
    "odd arguments": 0.15,
    "mistakes": 0.15,
    "delays": 0.01,
    "py-amqp": 0.02,
}


class Draft:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.features = {name for name, share in FEATURES.items() if self.chance(share)}
        self.interruption = self.random.choices([None, RESTART, PAUSE], [82, 12, 6])[0]
        self.channels = self.pick([[1], [1, 2], [1, 3], [1, 2, 3], [1, 2, 3, 4]])
        self.queues = [f"$q{n}" for n in range(self.pick([1, 2, 2, 3]))]
        count = self.pick([1, 2, 3]) if self.has("exchanges") else 0
        self.exchanges = {f"$x{n}": self.pick(values.EXCHANGE_TYPES) for n in range(count)}
        # Not all in every program: one without a mode can end the comparison at a restart.
        self.modes = self.pick([[2], [1, 2], [None, 2], [None, 1, 2]])
        self.steps: Program = []
        self.declares: dict[str, Fields] = {}
        self.bindings: list[Method] = []
        self.consumers: list[tuple[int, str]] = []
        self.receivers: list[int] = []
        self.transactional: list[int] = []

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def has(self, feature: str, share: float = 1) -> bool:
        return feature in self.features and self.chance(share)

    def pick(self, choices: Any) -> Any:
        return self.random.choice(list(choices))

    def some(self, table: dict[str, list[Any]], share: float) -> Fields:
        return {name: self.pick(table[name]) for name in table if self.chance(share)}

    def add(self, name: str, channel: int = 0, /, **fields: Any) -> Method:
        given = {key: value for key, value in fields.items() if value is not False}
        if not given.get("arguments"):
            given.pop("arguments", None)
        self.steps.append(Method(channel or self.pick(self.channels), name, given))
        return self.steps[-1]

    def no_wait(self) -> bool:
        return self.has("no wait", 0.3)

    def queue(self) -> str:
        if self.has("mistakes", 0.1):
            return str(self.pick(["$missing", "", "amq.$q"]))
        if self.has("temporary queues", 0.1):
            return "amq.gen-#1"
        return str(self.pick(self.queues))

    def exchange(self) -> str:
        if self.has("mistakes", 0.1) or not self.exchanges:
            return str(self.pick(["$missing", "", "amq.$x"]))
        return str(self.pick(self.exchanges))

    def key(self, exchange: str) -> str:
        return str(self.pick(values.KEYS)) if exchange else self.queue()
