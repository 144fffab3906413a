"""Makes the program of a seed: a topology, random steps, perhaps a restart, and an inspection."""

from collections.abc import Callable, Iterable

from . import arguments as values
from . import topology, traffic
from .codec import Fields
from .draft import Draft
from .program import CONNECT, PAUSE, RESTART, Program


def generate(seeds: Iterable[int]) -> dict[str, Program]:
    return {f"seed {seed}": _program(Draft(seed)) for seed in seeds}


def _program(draft: Draft) -> Program:
    _set_up(draft)
    _act(draft, draft.random.randint(6, 14 if draft.interruption else 36))
    if draft.interruption:
        draft.steps.append(draft.interruption)
        # A TTL that lasts until a pause would end at any moment after it.
        _act(draft, draft.random.randint(0, 8) if draft.interruption == RESTART else 0)
    _inspect(draft)
    return draft.steps


def _set_up(draft: Draft) -> None:
    if draft.has("py-amqp"):
        draft.add(CONNECT, 1, product="py-amqp")
    for exchange in draft.exchanges:
        topology.declare_exchange(draft, exchange)
    for queue in draft.queues:
        topology.declare_queue(draft, queue)
    for _ in range(len(draft.exchanges) + len(draft.queues) if draft.exchanges else 0):
        topology.bind(draft)
    for channel in draft.channels:
        if draft.has("transactions", 0.6):
            draft.transactional.append(draft.add("tx.select", channel).channel)
        elif draft.has("confirms", 0.8):
            draft.add("confirm.select", channel, no_wait=draft.no_wait())
        if draft.has("qos", 0.7):
            draft.add("basic.qos", channel, count=draft.pick([1, 1, 2, 3]))


def _act(draft: Draft, count: int) -> None:
    actions: list[tuple[Callable[[Draft], None], float, bool]] = [
        (traffic.publish, 30, True),
        (traffic.get, 9, True),
        (traffic.settle, 22, True),
        (traffic.count, 4, True),
        (topology.redeclare, 2, True),
        (traffic.purge, 1, True),
        (traffic.consume, 9, draft.has("consumers")),
        (traffic.cancel, 3, draft.has("consumers")),
        (traffic.qos, 3, draft.has("qos") or draft.has("global qos")),
        (traffic.end_transaction, 14, bool(draft.transactional)),
        (topology.bind, 4, draft.has("exchanges")),
        (topology.unbind, 2, draft.has("exchanges")),
        (topology.delete, 4, draft.has("deletes")),
        (topology.redeclare, 4, draft.has("deletes") or draft.has("temporary queues")),
        (topology.declare_server_named, 2, draft.has("temporary queues")),
        (traffic.close, 5, draft.has("closes")),
        (traffic.call_or_reply, 20, draft.has("replies")),
        (topology.declare_oddly, 15, draft.has("odd arguments")),
        (_make_mistake, 5, draft.has("mistakes")),
    ]
    weights = [weight * is_on for _, weight, is_on in actions]
    for action, _, _ in draft.random.choices(actions, weights, k=count):
        action(draft)


def _inspect(draft: Draft) -> None:
    """Brings out what the steps have left behind."""
    for channel in draft.transactional:
        draft.add("tx.commit", channel)
    for queue in draft.queues:
        draft.add("queue.declare", 1, queue=queue, passive=True)
    for exchange in draft.exchanges if draft.interruption or draft.has("deletes") else ():
        draft.add("exchange.declare", 1, exchange=exchange, passive=True)
    # A requeue could start another such TTL.
    if draft.interruption != PAUSE:
        for channel in sorted(set(draft.receivers)):
            draft.add("channel.close", channel)
    for queue in draft.queues:
        draft.add("basic.consume", 1, queue=queue, consumer=f"rest of {queue}", no_ack=True)


def _make_mistake(draft: Draft) -> None:
    odd = draft.pick(values.ODD_VALUES)
    mistakes: list[tuple[str, Fields]] = [
        ("basic.ack", {"tag": 99, "multiple": draft.chance(0.5)}),
        ("basic.nack", {"multiple": draft.chance(0.8), "requeue": draft.chance(0.5)}),
        ("basic.ack", {"multiple": draft.chance(0.8)}),
        ("basic.reject", {"tag": 99}),
        ("basic.reject", {}),
        ("basic.ack", {"tag": 1, "multiple": draft.chance(0.5)}),
        ("basic.recover", {}),
        ("basic.qos", {"size": 1}),
        ("tx.select", {}),
        ("tx.commit", {}),
        ("tx.rollback", {}),
        ("confirm.select", {}),
        ("queue.declare", {"queue": "amq.$q", "durable": True}),
        ("queue.declare", {"queue": "$line\nbreak", "durable": True}),
        ("exchange.declare", {"exchange": draft.exchange(), "type": "direct"}),
        ("exchange.declare", {"exchange": draft.exchange(), "passive": True}),
        ("exchange.declare", {"exchange": "$odd", "type": draft.pick(["", "Direct", "x"])}),
        (
            "exchange.declare",
            {"exchange": "$odd", "type": "topic", "arguments": {"alternate-exchange": odd}},
        ),
        (
            "exchange.declare",
            {"exchange": "amq.topic", "type": "topic", "durable": draft.chance(0.5)},
        ),
        ("exchange.delete", {"exchange": draft.pick(["amq.direct", "", "amq.$x"])}),
    ]
    name, fields = draft.pick(mistakes)
    draft.add(name, **fields)
