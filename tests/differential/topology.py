"""Random steps that declare, bind and delete."""

from . import arguments as values
from .arguments import HOUR_MS
from .codec import Fields, Typed
from .draft import Draft
from .program import BRIEF_MS, PAUSE, UNTIL_PAUSE_MS, UNUSED_UNTIL_PAUSE_MS


def declare_exchange(draft: Draft, name: str) -> None:
    alternate = draft.pick([*draft.exchanges, "$missing", ""])
    draft.declares[name] = draft.add(
        "exchange.declare",
        exchange=name,
        type=draft.exchanges[name],
        durable=draft.chance(0.8),
        auto_delete=draft.chance(0.15),
        internal=draft.chance(0.05),
        no_wait=draft.no_wait(),
        arguments={"alternate-exchange": alternate} if draft.chance(0.25) else {},
    ).fields


def declare_queue(draft: Draft, name: str) -> None:
    is_quorum = bool(name) and draft.has("quorum", 0.7)
    is_temporary = not is_quorum and draft.has("temporary queues", 0.7)
    draft.declares[name] = draft.add(
        "queue.declare",
        queue=name,
        durable=is_quorum or draft.chance(0.8),
        exclusive=is_temporary and draft.chance(0.5),
        auto_delete=is_temporary and draft.chance(0.6),
        no_wait=bool(name) and draft.no_wait(),
        arguments=_queue_arguments(draft, name, is_quorum),
    ).fields


def _queue_arguments(draft: Draft, name: str, is_quorum: bool) -> Fields:
    table: Fields = {"x-queue-type": "quorum"} if is_quorum else {}
    if is_quorum and draft.chance(0.4):
        table["x-delivery-limit"] = draft.pick([-1, 0, 1, 2])
    if draft.has("ttl", 0.4):
        table["x-message-ttl"] = draft.pick([0, BRIEF_MS, BRIEF_MS, HOUR_MS])
    # On one queue only, so that the longest wait of a chain of dead letters fits in the pause.
    if draft.interruption == PAUSE and name == "$q0" and draft.chance(0.7):
        table["x-message-ttl"] = UNTIL_PAUSE_MS
    elif draft.interruption == PAUSE and draft.chance(0.3):
        table["x-expires"] = UNUSED_UNTIL_PAUSE_MS
    if draft.has("limits", 0.7):
        if draft.chance(0.75):
            table["x-max-length"] = draft.pick([0, 1, 1, 2, 2, 3])
        else:
            table["x-max-length-bytes"] = draft.pick([0, 3, 8, 20])
        if draft.chance(0.5):
            table["x-overflow"] = draft.pick(values.QUEUE_ARGUMENTS["x-overflow"])
    if draft.has("dead letters", 0.75):
        exchange = draft.exchange() if draft.exchanges and draft.chance(0.7) else ""
        table["x-dead-letter-exchange"] = exchange
        if draft.chance(0.5 if exchange else 0.9):
            table["x-dead-letter-routing-key"] = draft.key(exchange)
        if is_quorum and draft.chance(0.4):
            table["x-dead-letter-strategy"] = draft.pick(["at-least-once"] * 4 + ["at-most-once"])
            if draft.chance(0.8):
                table["x-overflow"] = "reject-publish"
    if not is_quorum and draft.has("priorities", 0.8):
        table["x-max-priority"] = draft.pick([0, 1, 2, 5, 9])
    if draft.has("single active", 0.8):
        table["x-single-active-consumer"] = True
    return table


def redeclare(draft: Draft) -> None:
    name = draft.pick([*draft.queues, *draft.exchanges])
    method = "queue.declare" if name in draft.queues else "exchange.declare"
    fields = dict(draft.declares[name])
    if draft.has("mistakes", 0.5):
        flags = ["durable", "auto_delete", "exclusive" if name in draft.queues else "internal"]
        flag = draft.pick([*flags, "arguments"])
        fields[flag] = {} if flag == "arguments" else not fields.get(flag)
    draft.add(method, **fields)


def declare_oddly(draft: Draft) -> None:
    """On a queue of its own, which gets no message: an odd TTL could end at any moment."""
    name = draft.pick(values.QUEUE_ARGUMENTS)
    table: Fields = {"x-queue-type": "quorum"} if draft.has("quorum", 0.6) else {}
    queue = f"$odd{len(draft.steps)}"
    for _ in range(draft.pick([1, 2])):
        value = draft.pick(values.ODD_VALUES if draft.chance(0.5) else values.QUEUE_ARGUMENTS[name])
        if name == "x-expires" and values.is_a_moment(value):
            value = Typed("l", HOUR_MS)
        given = table | {name: value} if draft.chance(0.9) else table
        draft.add("queue.declare", queue=queue, durable=draft.chance(0.95), arguments=given)


def bind(draft: Draft) -> None:
    source = draft.exchange()
    kind = draft.exchanges.get(source)
    fields: Fields = {"key": draft.pick(values.PATTERNS if kind == "topic" else values.KEYS[:5])}
    if kind == "headers" or draft.chance(0.05):
        fields["arguments"] = draft.some(values.MATCHED_HEADERS, 0.4)
        if draft.chance(0.7):
            is_odd = draft.has("odd arguments", 0.3)
            fields["arguments"]["x-match"] = draft.pick(
                values.ODD_VALUES if is_odd else values.MATCH_MODES
            )
    if draft.chance(0.25):
        step = draft.add("exchange.bind", destination=draft.exchange(), source=source, **fields)
    else:
        step = draft.add("queue.bind", queue=draft.queue(), exchange=source, **fields)
    draft.bindings.append(step)


def unbind(draft: Draft) -> None:
    _, name, fields = draft.pick(draft.bindings)
    change = draft.pick([{}, {}, {}, {}, {"key": "b"}, {"arguments": {}}])
    draft.add(name.replace("bind", "unbind"), **fields | change)


def delete(draft: Draft) -> None:
    flags = {"if_unused": draft.chance(0.2), "no_wait": draft.no_wait()}
    if draft.exchanges and draft.chance(0.4):
        draft.add("exchange.delete", exchange=draft.exchange(), **flags)
    else:
        draft.add("queue.delete", queue=draft.queue(), if_empty=draft.chance(0.2), **flags)


def declare_server_named(draft: Draft) -> None:
    declare_queue(draft, "")
