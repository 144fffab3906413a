"""The steps that both brokers answered alike, and what those steps have set up."""

import itertools
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .codec import Fields, Typed
from .program import DELIVERIES, DROP, RESTART, Answer, Held, Method, connection_of

_CLOSES = ("channel.close", "connection.close")


class History:
    def __init__(self) -> None:
        self.steps: list[tuple[Method, Answer]] = []
        #: The last accepted declare of each queue, which may have gone since.
        self.queues: dict[str, Fields] = {}
        #: The consume that started each consumer, by its channel and tag, with its queue's name.
        self.consumers: dict[tuple[int, str], Fields] = {}
        #: By queue, the bodies of the deliveries that were settled or given back.
        self.released: dict[str, set[str]] = {}
        #: The bodies that one step released from more than one consumer.
        self.released_together: set[str] = set()
        self.gets: Counter[str] = Counter()
        self._last_declared: dict[int, str] = {}
        #: Whether a delivery was settled after a new queue may have taken the name of its own.
        self.has_outlived_its_queue = False
        #: For each delivery, its queue and the step that brought it.
        self._sources: dict[int, tuple[str, int]] = {}

    def add(self, step: Method, answer: Answer) -> None:
        self.steps.append((step, answer))
        if error(answer):
            return
        replies = (each.fields for each in answer if each.name == f"{step.name}-ok")
        reply = next(replies, step.fields)
        if step.name == "queue.declare":
            self._last_declared[step.channel] = name = reply.get("queue", "")
            if not step.fields.get("passive"):
                self.queues[name] = step.fields
        elif step.name == "basic.consume":
            consume = step.fields | {"queue": self.queue_of(step)}
            self.consumers[step.channel, reply.get("consumer", "")] = consume
        elif step.name == "basic.get":
            self.gets[self.queue_of(step)] += "body" in reply
        for each in answer:
            if each.name in DELIVERIES:
                self._sources[id(each)] = self.source(step, each), len(self.steps)

    def release(self, released: list[Held]) -> None:
        takers = set()
        for delivery, _, _ in released:
            queue, index = self._sources.get(id(delivery), ("", len(self.steps)))
            self.has_outlived_its_queue |= self._was_replaced(queue, index)
            self.released.setdefault(queue, set()).add(delivery.fields["body"])
            takers.add((queue, delivery.channel, delivery.fields.get("consumer")))
        if len(takers) > 1:
            self.released_together |= {held.delivery.fields["body"] for held in released}

    def _was_replaced(self, queue: str, since: int) -> bool:
        names = " ".join(
            step.name
            for step, answer in self.steps[since:]
            if self.queue_of(step) == queue and not step.fields.get("passive") and not error(answer)
        )
        is_auto_delete = self.queues.get(queue, {}).get("auto_delete")
        return bool(re.search(f"{'' if is_auto_delete else 'queue.delete.*'}queue.declare", names))

    def queue_of(self, step: Method) -> str:
        return str(step.fields.get("queue") or self._last_declared.get(step.channel, ""))

    def source(self, step: Method, delivery: Method) -> str:
        """The queue that made a delivery in answer to this step."""
        consume = self.consumers.get((delivery.channel, delivery.fields.get("consumer", "")))
        is_asked = step.name == "basic.get" and delivery.name != "basic.deliver"
        is_asked |= step.name == "basic.consume" and step.channel == delivery.channel
        return str(consume["queue"]) if consume and not is_asked else self.queue_of(step)

    def argument(self, queue: str, name: str) -> Any:
        value = self.queues.get(queue, {}).get("arguments", {}).get(name)
        return value.value if isinstance(value, Typed) else value

    def is_quorum(self, queue: str) -> bool:
        return bool(self.argument(queue, "x-queue-type") == "quorum")

    def taken(self, name: str) -> list[Fields]:
        """The accepted steps of one method."""
        return [s.fields for s, answer in self.steps if s.name == name and not error(answer)]

    def published(self, test: Callable[[Fields], object]) -> set[str]:
        """The bodies of the publishes that pass a test."""
        return {each["body"] for each in self.taken("basic.publish") if test(each)}

    def queues_with(self, *names: str) -> list[str]:
        """Those that have one of these arguments."""
        return [q for q in self.queues if any(self.argument(q, name) is not None for name in names)]

    @property
    def under_global_qos(self) -> set[int]:
        """The channels that have been given a shared limit."""
        shared = (s for s, _ in self.steps if s.name == "basic.qos" and s.fields.get("global"))
        return {step.channel for step in shared if step.fields.get("count")}

    @property
    def has_limits(self) -> bool:
        return bool(self.queues_with("x-max-length", "x-max-length-bytes"))

    @property
    def may_have_deleted(self) -> bool:
        """Whether a queue can have gone."""
        is_temporary = (
            each.get("auto_delete")
            or each.get("exclusive")
            or "x-expires" in each.get("arguments", {})
            for each in self.taken("queue.declare")
        )
        return any(is_temporary) or bool(self.taken("queue.delete"))

    def before_restart(self) -> "History":
        """Empty if there was none."""
        earlier, steps = History(), [step for step, _ in self.steps]
        for step, answer in self.steps[: steps.index(RESTART) if RESTART in steps else 0]:
            earlier.add(step, answer)
        return earlier


def error(answer: Answer) -> str:
    """Its reply code and text, or nothing."""
    closes = (each.fields for each in answer if each.name in _CLOSES)
    return next((f"{fields['code']} {fields['text']}" for fields in closes), "")


@dataclass
class Difference:
    history: History
    step: Method
    rabbitmq: Answer
    fanq: Answer

    @property
    def first(self) -> tuple[Method | None, Method | None]:
        """RabbitMQ's and fanq's method at the first place where they differ."""
        return next(p for p in itertools.zip_longest(self.rabbitmq, self.fanq) if p[0] != p[1])

    @property
    def is_about_messages(self) -> bool:
        """Whether it is one that more, fewer or other messages in some queue could cause."""
        refusals = [error(answer) for answer in (self.rabbitmq, self.fanq)]
        if refusals[0] != refusals[1]:
            return all(not each or each.endswith(("not empty", "completion")) for each in refusals)
        theirs, ours = self.first
        if theirs and ours and theirs[:2] == ours[:2]:
            keys = "messages", "body", "consumer", "tag", "exchange", "key"
            a, b = ([*map(each.fields.get, keys), deaths(each)] for each in (theirs, ours))
            return a != b
        return True

    def published(self, test: Callable[[Fields], object]) -> set[str]:
        """As in the history, but with this step."""
        is_one = self.step.name == "basic.publish" and test(self.step.fields)
        return self.history.published(test) | ({self.step.fields["body"]} if is_one else set())

    @property
    def surplus(self) -> int:
        """By how much fanq's count of messages is the higher one, if a count differs first."""
        theirs, ours = self.first
        if not theirs or not ours or theirs.name != ours.name:
            return 0
        return int(ours.fields.get("messages", 0) - theirs.fields.get("messages", 0))

    def may_come_from(self, bodies: set[str], *, kept_by_fanq: bool) -> bool:
        """Whether it could follow from only one broker having these messages in a queue."""
        if not bodies or not self.is_about_messages:
            return False
        if self.history.has_limits:
            # One message more can push out any other.
            return True
        if self.surplus:
            return (self.surplus > 0) == kept_by_fanq or bool(self.bodies & bodies)
        return not self.bodies or bool(self.bodies & bodies)

    @property
    def bodies(self) -> set[str]:
        """Those that were not delivered to the same taker in the same place."""
        pairs = itertools.zip_longest(self.rabbitmq, self.fanq)
        differing = (each for pair in pairs if pair[0] != pair[1] for each in pair)
        return {each.fields["body"] for each in differing if each and each.name in DELIVERIES}


def deaths(method: Method) -> list[Fields]:
    found = method.fields.get("headers", {}).get("x-death")
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def ends_channel(step: Method, answer: Answer, channel: int) -> bool:
    """Whether the client or the broker closed it."""
    return step == RESTART or any(
        each.channel == channel
        if each.name == "channel.close"
        else connection_of(each.channel) == connection_of(channel)
        for each in (step, *answer)
        if each.name in (*_CLOSES, DROP)
    )
