"""Random steps that send, receive and settle messages."""

from typing import Any

from . import arguments as values
from .arguments import HOUR_MS
from .codec import Fields
from .draft import Draft
from .program import BRIEF_MS, DROP, PAUSE, UNTIL_PAUSE_MS

REPLY_TO = "amq.rabbitmq.reply-to"


def publish(draft: Draft, channel: int = 0, **given: Any) -> None:
    exchange = draft.exchange() if draft.exchanges and draft.chance(0.75) else ""
    padding = draft.random.choices([0, 4, 5000], [80, 18, 2])[0]
    fields: Fields = {
        "exchange": exchange,
        "key": draft.key(exchange),
        # A body names its message, so only one can be empty.
        "body": "" if len(draft.steps) == 12 else f"m{len(draft.steps)}" + "." * padding,
        "mandatory": draft.chance(0.3),
    }
    if mode := draft.pick(draft.modes):
        fields["delivery_mode"] = mode
    if draft.has("priorities", 0.8):
        fields["priority"] = draft.pick([0, 1, 2, 4, 5, 5, 9, 255])
    if draft.has("ttl", 0.3):
        fields["expiration"] = str(draft.pick([0, BRIEF_MS, BRIEF_MS, HOUR_MS]))
    elif draft.interruption == PAUSE and draft.chance(0.4):
        fields["expiration"] = str(UNTIL_PAUSE_MS)
    if draft.has("properties"):
        fields |= draft.some(values.PROPERTIES, 0.3)
    if draft.has("mistakes"):
        fields |= draft.some(values.ODD_PROPERTIES, 0.02)
    if headers := _headers(draft, exchange):
        fields["headers"] = headers
    draft.add("basic.publish", channel, **fields | given)


def _headers(draft: Draft, exchange: str) -> Fields:
    headers: Fields = {}
    if "headers" in draft.exchanges.values():
        headers |= draft.some(values.MATCHED_HEADERS, 0.5)
    if draft.has("lookalikes"):
        headers |= draft.some(values.LOOKALIKE_HEADERS, 0.25)
    if draft.has("delays", 0.2):
        headers["x-delay"] = draft.pick([HOUR_MS, str(HOUR_MS)])
    if draft.has("properties", 0.3):
        headers["any"] = draft.pick(values.ODD_VALUES)
    for name in ("CC", "BCC"):
        if draft.has("cc", 0.4):
            keys = [draft.key(exchange) for _ in range(draft.pick([1, 2]))]
            headers[name] = draft.pick(values.ODD_VALUES) if draft.chance(0.05) else keys
    return headers


def get(draft: Draft) -> None:
    step = draft.add("basic.get", queue=draft.queue(), no_ack=draft.chance(0.2))
    draft.receivers.append(step.channel)


def count(draft: Draft) -> None:
    draft.add("queue.declare", queue=draft.queue(), passive=True)


def consume(draft: Draft) -> None:
    table: Fields = {}
    if draft.has("consumer priorities", 0.7):
        table["x-priority"] = draft.pick([-1, 0, 1, 5])
    if draft.has("odd arguments", 0.3):
        name, value = draft.pick(values.CONSUME_ARGUMENTS), draft.pick(values.ODD_VALUES)
        table[name] = HOUR_MS if "timeout" in name and values.is_a_moment(value) else value
    tag = "" if draft.chance(0.05) else f"c{len(draft.consumers)}"
    if draft.consumers and draft.has("mistakes", 0.2):
        tag = draft.pick(draft.consumers)[1]
    step = draft.add(
        "basic.consume",
        queue=draft.queue(),
        consumer=tag,
        no_ack=draft.chance(0.15),
        no_local=draft.chance(0.03),
        exclusive=draft.chance(0.04),
        no_wait=bool(tag) and draft.no_wait(),
        arguments=table,
    )
    draft.consumers.append((step.channel, tag or "amq.ctag-#1"))
    draft.receivers += [step.channel] * 2


def cancel(draft: Draft) -> None:
    channel, tag = draft.pick(draft.consumers or [(1, "unknown")])
    draft.add("basic.cancel", channel, consumer=tag, no_wait=draft.no_wait())


def settle(draft: Draft) -> None:
    if not draft.receivers:
        get(draft)
    name = draft.pick(["basic.ack", "basic.nack", "basic.reject"])
    draft.add(
        name,
        draft.pick(draft.receivers),
        nth=draft.pick([0, 0, 1, 2, -1]),
        multiple=name != "basic.reject" and draft.chance(0.3),
        requeue=name != "basic.ack" and draft.chance(0.5),
    )


def qos(draft: Draft) -> None:
    scope = {"global": draft.has("global qos", 0.7)}
    draft.add("basic.qos", count=draft.pick([0, 1, 1, 2, 3]), **scope)


def end_transaction(draft: Draft) -> None:
    name = "tx.commit" if draft.chance(0.8) else "tx.rollback"
    draft.add(name, draft.pick(draft.transactional))


def close(draft: Draft) -> None:
    name = draft.pick(["channel.close", "channel.close", "connection.close", DROP, "basic.recover"])
    step = draft.add(name, requeue=name == "basic.recover")
    if step.channel in draft.transactional:
        draft.add("tx.select", step.channel)


def call_or_reply(draft: Draft) -> None:
    caller = draft.channels[0]
    address = f"{REPLY_TO}.#{draft.pick([1, 1, 1, 2])}"
    if (caller, "replies") not in draft.consumers or draft.chance(0.1):
        draft.consumers.append((caller, "replies"))
        tag = "replies" if draft.chance(0.8) else "more replies"
        draft.add("basic.consume", caller, queue=REPLY_TO, consumer=tag, no_ack=draft.chance(0.95))
    elif draft.chance(0.4):
        publish(draft, caller if draft.chance(0.9) else 0, reply_to=REPLY_TO)
        get(draft)
    elif draft.chance(0.75):
        publish(draft, exchange="", key=address)
    else:
        name = draft.pick(["queue.declare"] * 4 + ["queue.delete", "queue.purge", "basic.get"])
        draft.add(name, queue=draft.pick([address, REPLY_TO]))


def purge(draft: Draft) -> None:
    draft.add("queue.purge", queue=draft.queue(), no_wait=draft.no_wait())
