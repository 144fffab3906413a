"""Takes out of an answer what RabbitMQ itself does not repeat from one run to the next."""

import itertools
from collections.abc import Callable

from .codec import Typed
from .history import Difference, deaths
from .program import DELIVERIES, Answer, Method

_FROM_QUEUES = ("basic.deliver", "basic.cancel")


def in_fixed_order(
    step: Method | None, received: Answer, note_delivery: Callable[[Method, int, int], None]
) -> Answer:
    """`note_delivery` is given each delivery, its real tag, and the last tag that it raced with."""
    answer = []
    # Each channel is a process of its own, so nothing orders one against another.
    by_channel = sorted(received, key=lambda method: method.channel)
    for _, on_channel in itertools.groupby(by_channel, lambda method: method.channel):
        methods = list(on_channel)
        if step and step.name in ("basic.publish", "tx.commit"):
            # A confirm or a commit-ok waits for the disk, and a delivery may not.
            methods.sort(key=lambda method: method.name in _FROM_QUEUES)
        for _, run in itertools.groupby(methods, lambda method: method.name in _FROM_QUEUES):
            answer += _by_consumer(list(run), note_delivery)
    return answer


def is_race_of_dead_letters(found: Difference) -> bool:
    """Whether two queues may have dead-lettered in one step, which RabbitMQ does in any order.

    Its scheduler often picks the same order again, so repeating the program does not show this.
    """
    history = found.history
    has_copies = history.taken("queue.bind") or found.published(
        lambda publish: {"CC", "BCC"} & publish.get("headers", {}).keys()
    )
    if len(history.queues_with("x-dead-letter-exchange")) < 2 or not found.is_about_messages:
        return False
    theirs, ours = (
        sorted(each.fields["body"] for each in answer if deaths(each))
        for answer in (found.rabbitmq, found.fanq)
    )
    is_among_dead_letters = found.bodies & {*theirs, *ours}
    # With length limits, the order also decides which messages are pushed out.
    return bool(has_copies and is_among_dead_letters and (theirs == ours or history.has_limits))


def _by_consumer(run: Answer, note_delivery: Callable[[Method, int, int], None]) -> Answer:
    """Queues are processes too, so they race for a channel's next delivery tag."""
    tags = [method.fields["tag"] for method in run if method.name in DELIVERIES]
    is_race = len({method.fields.get("consumer") for method in run}) > 1
    if run[0].name in _FROM_QUEUES:
        run.sort(key=lambda method: method.fields["consumer"])
    deliveries = [method for method in run if method.name in DELIVERIES]
    for delivery, tag_in_order in zip(deliveries, tags, strict=True):
        tag, delivery.fields["tag"] = delivery.fields["tag"], tag_in_order
        note_delivery(delivery, tag, tags[-1] if is_race else tag)
        _forget_times(delivery)
    return run


def _forget_times(delivery: Method) -> None:
    """The two brokers do not dead-letter in the same second."""
    for death in deaths(delivery):
        if isinstance(time := death.get("time"), Typed):
            death["time"] = Typed(time.letter, "now" if time.value > 10**9 else time.value)
