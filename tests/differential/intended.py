"""The rules that recognise each difference that docs/rabbitmq.md marks with a rule's name."""

import re

from . import accidents
from .codec import Fields
from .history import Difference, deaths, error
from .program import CONNECT, Method
from .rules import Rules, adopt

RULES = Rules(accidents.RULES)
_HINT = r"x-(queue-(mode|version|\w+-locator)|max-in-memory-\w+|quorum-\w+-group-size)"
_FAULT_IN_THE_REQUEST = r"406 \w+ - (invalid|user_id)|403 .*default exchange"


def _limited_quorum_queues(found: Difference, overflow: str) -> list[str]:
    """Those that enough was published to fill."""
    history = found.history
    sizes = [len(each["body"]) for each in history.taken("basic.publish")]
    sizes += [len(found.step.fields["body"])] if "body" in found.step.fields else []
    # Dead-lettering can bring a copy from each queue.
    copies = 1 + len(history.queues_with("x-dead-letter-exchange"))
    loads = {"x-max-length": len(sizes) * copies, "x-max-length-bytes": sum(sizes) * copies}
    return [
        queue
        for queue in history.queues
        if history.is_quorum(queue) and history.argument(queue, "x-overflow") == overflow
        for name, load in loads.items()
        if (limit := history.argument(queue, name)) is not None and load > limit
    ]


@RULES.cosmetic("errors")
def wording(found: Difference, theirs: Method, ours: Method) -> None:
    if theirs.name.endswith(".close") and theirs.fields["code"] == ours.fields["code"]:
        a, b = (each.fields["text"].partition(". ")[0] for each in (theirs, ours))
        is_about_a_value = re.match(r"\w+ - ([Ii]nvalid|unknown exchange type)", b)
        is_about_arguments = all(re.search("inequivalent arg '(x-|alt)", text) for text in (a, b))
        if a == b or is_about_a_value or is_about_arguments:
            adopt(theirs.fields, ours.fields, "text")


@RULES.cosmetic("errors")
def two_faults_at_once(found: Difference, theirs: Method, ours: Method) -> None:
    a, b = error([theirs]), error([ours])
    is_locked_with_bad_match = "Invalid x-match" in a and b.startswith("405")
    if is_locked_with_bad_match or (a and re.match(_FAULT_IN_THE_REQUEST, b)):
        adopt(theirs.fields, ours.fields, "code", "text")


@RULES.parting("errors")
def two_faults_of_different_reach(found: Difference) -> bool:
    return bool(error(found.rabbitmq)) and "reuse consumer tag" in error(found.fanq)


@RULES.parting("arguments")
def stricter_check(found: Difference) -> bool:
    checked = "arg 'x-(consumer-timeout|delivery-limit)'|expiration '-0'"
    refusal = f"406 .* invalid ({checked}|arg 'x-queue-type'.*'stream'|.*fanq has no streams)"
    if found.step.name == "queue.declare" and found.step.fields["queue"] in found.history.queues:
        is_quorum = found.history.is_quorum(found.step.fields["queue"])
        foreign = "max-priority" if is_quorum else "dead-letter-strategy|delivery-limit"
        refusal += f"|406 .* invalid arg 'x-({foreign})'"
    return not error(found.rabbitmq) and bool(re.match(refusal, error(found.fanq)))


@RULES.parting("arguments")
def looser_check(found: Difference) -> bool:
    unchecked = f"arg '{_HINT}'|type 'binary' for arg|unacceptable_type,binary"
    refusal = f"406 .*({unchecked}|strategy.*received.*at-most-once)"
    return not error(found.fanq) and bool(re.match(refusal, error(found.rabbitmq)))


@RULES.cosmetic("properties")
def expiration_as_published(found: Difference, theirs: Method, ours: Method) -> None:
    # The order of headers belongs to this row too: tables are compared as dictionaries.
    a, b = theirs.fields.get("expiration"), ours.fields.get("expiration")
    if a and b and int(a) == int(b):
        adopt(theirs.fields, ours.fields, "expiration")


@RULES.parting("quorum-features")
def not_implemented(found: Difference) -> bool:
    return bool(re.match("540 .*(by quorum queues|not support global qos)", error(found.rabbitmq)))


@RULES.parting("quorum-features")
def global_qos_after_consume(found: Difference) -> bool:
    history = found.history
    return found.is_about_messages and any(
        history.is_quorum(consume["queue"]) and channel in found.history.under_global_qos
        for (channel, _), consume in history.consumers.items()
    )


@RULES.parting("quorum-features")
def exclusive_consumer(found: Difference) -> bool:
    history = found.history
    queue = history.queue_of(found.step)
    consumes = [found.step.fields, *(c for c in history.consumers.values() if c["queue"] == queue)]
    is_asked = any(each.get("exclusive") for each in consumes)
    return history.is_quorum(queue) and is_asked and error(found.fanq).endswith("exclusive use")


@RULES.parting("quorum-features")
def refusal_with_dead_letter(found: Difference) -> bool:
    return found.is_about_messages and bool(_limited_quorum_queues(found, "reject-publish-dlx"))


@RULES.parting("quorum-length")
def exact_limit(found: Difference) -> bool:
    return found.is_about_messages and bool(_limited_quorum_queues(found, "reject-publish"))


@RULES.parting("at-least-once")
def kept_dead_letter(found: Difference) -> bool:
    history = found.history
    strategies = (history.argument(queue, "x-dead-letter-strategy") for queue in history.queues)
    if "at-least-once" not in strategies or not found.is_about_messages:
        return False
    kept = {
        each.fields["body"]
        for each in found.fanq
        for death in deaths(each)
        if history.argument(death["queue"], "x-dead-letter-strategy") == "at-least-once"
    }
    return history.has_limits or found.surplus > 0 or bool(kept & found.bodies)


@RULES.parting("requeue-order")
def returned_to_quorum_queue(found: Difference) -> bool:
    history = found.history
    return found.is_about_messages and any(
        history.is_quorum(queue) and len(bodies & found.bodies) > 1
        for queue, bodies in history.released.items()
    )


@RULES.parting("requeue-order")
def returned_without_a_delivery_limit(found: Difference) -> bool:
    history = found.history
    return any(
        found.is_about_messages and found.bodies & history.released.get(queue, set())
        for queue in history.queues_with("x-delivery-limit")
        if history.argument(queue, "x-delivery-limit") < 0
    )


@RULES.parting("requeue-order")
def returned_in_a_commit(found: Difference) -> bool:
    history = found.history
    return found.step.name == "tx.commit" and any(
        history.is_quorum(queue) and found.is_about_messages and bodies & found.bodies
        for queue, bodies in history.released.items()
    )


@RULES.parting("requeue-order")
def returned_by_several_consumers(found: Difference) -> bool:
    return found.is_about_messages and len(found.bodies & found.history.released_together) > 1


@RULES.parting("requeue-order")
def rejected_by_priority(found: Difference) -> bool:
    history = found.history
    queues = set(history.queues_with("x-max-priority")) & set(history.released)
    return (
        found.is_about_messages
        and any(each.get("multiple") for each in (found.step.fields, *history.taken("basic.nack")))
        and any(
            history.argument(queue, "x-dead-letter-exchange") is not None
            and len(history.released[queue] & found.bodies) > 1
            for queue in queues
        )
    )


@RULES.parting("restart")
def no_delivery_mode(found: Difference) -> bool:
    earlier = found.history.before_restart()
    has_classic = any(
        declare.get("durable") and not earlier.is_quorum(queue)
        for queue, declare in earlier.queues.items()
    )
    bodies = earlier.published(lambda publish: publish.get("delivery_mode") not in (1, 2))
    return has_classic and found.may_come_from(bodies, kept_by_fanq=True)


@RULES.parting("restart")
def auto_delete_queue(found: Difference) -> bool:
    earlier = found.history.before_restart()
    consumed = (earlier.queues.get(each["queue"], {}) for each in earlier.consumers.values())
    if not any(each.get("durable") and each.get("auto_delete") for each in consumed):
        return False
    return found.is_about_messages or error(found.rabbitmq).startswith("404")


@RULES.parting("restart")
def transient_exchange(found: Difference) -> bool:
    declares = found.history.before_restart().taken("exchange.declare")
    lost = {
        each["exchange"] for each in declares if not (each.get("durable") or each.get("passive"))
    }
    named = {found.step.fields.get(key) for key in ("exchange", "source", "destination")}
    if error(found.rabbitmq) != error(found.fanq):
        # An auto-delete exchange goes too, with its last binding to one that is lost.
        has_auto_delete = any(each.get("auto_delete") for each in declares)
        return bool(
            lost & named or (lost and has_auto_delete and "no exchange" in error(found.fanq))
        )
    return bool(lost) and found.is_about_messages


@RULES.parting("delay")
def delayed_message(found: Difference) -> bool:
    def is_delayed(publish: Fields) -> bool:
        return bool(re.fullmatch(r"[1-9]\d*", str(publish.get("headers", {}).get("x-delay"))))

    return found.may_come_from(found.published(is_delayed), kept_by_fanq=False)


@RULES.parting("celery-qos")
def qos_acts_at_once(found: Difference) -> bool:
    steps = [*(step for step, _ in found.history.steps), found.step]
    names = " ".join(step.name for step in steps if step.channel in (1, 2))
    return found.is_about_messages and bool(re.match(f"{CONNECT}.*consume.*qos", names))
