"""The rules of the row `accidents`: what RabbitMQ does that no application can rely on."""

import re
from collections import Counter

from .codec import Fields
from .history import Difference, deaths, ends_channel, error
from .program import DELIVERIES, DROP, PAUSE, SETTLEMENTS, Method
from .rules import Rules, adopt
from .traffic import REPLY_TO

RULES = Rules()


def _expiring(found: Difference) -> set[str]:
    has_ttl = found.history.queues_with("x-message-ttl")
    return found.published(lambda publish: has_ttl or "expiration" in publish)


def _priority(consume: Fields) -> int:
    priority = consume.get("arguments", {}).get("x-priority", 0)
    return int(getattr(priority, "value", priority))


@RULES.cosmetic("accidents")
def nack_flags(found: Difference, theirs: Method, ours: Method) -> None:
    if theirs.name == "basic.nack":
        adopt(theirs.fields, ours.fields, "multiple", "requeue")


@RULES.cosmetic("accidents")
def consumers_miscounted(found: Difference, theirs: Method, ours: Method) -> None:
    history, queue = found.history, theirs.fields.get("queue", "")
    if theirs.name == "queue.declare-ok" and history.is_quorum(queue):
        counted, real = (each.fields.get("consumers", 0) for each in (theirs, ours))
        least = min(real, 1) if history.argument(queue, "x-single-active-consumer") else real
        if least <= counted <= real + history.gets[queue] + len(history.taken("basic.cancel")):
            adopt(theirs.fields, ours.fields, "consumers")


@RULES.cosmetic("accidents")
def expired_message_counted(found: Difference, theirs: Method, ours: Method) -> None:
    history = found.history
    if theirs.name == "basic.get-ok" and history.is_quorum(history.queue_of(found.step)):
        extra = theirs.fields.get("messages", 0) - ours.fields.get("messages", 0)
        if 0 < extra <= len(_expiring(found)):
            adopt(theirs.fields, ours.fields, "messages")


@RULES.cosmetic("accidents")
def dead_letter_inherits_count(found: Difference, theirs: Method, ours: Method) -> None:
    history, headers = found.history, theirs.fields.get("headers", {})
    is_from_quorum_queue = any(history.is_quorum(each["queue"]) for each in deaths(theirs))
    if is_from_quorum_queue and "x-delivery-count" in headers and "headers" in ours.fields:
        adopt(theirs.fields, ours.fields, "redelivered")
        adopt(headers, ours.fields["headers"], "x-delivery-count")


@RULES.cosmetic("accidents")
def death_keys_reordered(found: Difference, theirs: Method, ours: Method) -> None:
    with_bcc = found.published(lambda publish: "BCC" in publish.get("headers", {}))
    for a, b in zip(deaths(theirs), deaths(ours), strict=False):
        is_same_set = sorted(a["routing-keys"]) == sorted(b["routing-keys"])
        if is_same_set and theirs.fields["body"] in with_bcc:
            adopt(a, b, "routing-keys")


@RULES.cosmetic("accidents")
def redelivery_unflagged(found: Difference, theirs: Method, ours: Method) -> None:
    history = found.history
    if theirs.name in DELIVERIES and history.before_restart().steps:
        queue = history.source(found.step, theirs)
        was_returned = theirs.fields["body"] in history.released.get(queue, ())
        if was_returned and not history.is_quorum(queue):
            ours.fields.pop("redelivered", None)


@RULES.cosmetic("accidents")
def purge_flags_later_messages(found: Difference, theirs: Method, ours: Method) -> None:
    if theirs.name in DELIVERIES and theirs.fields.get("redelivered"):
        purged = {each["queue"] for each in found.history.before_restart().taken("queue.purge")}
        if purged & {found.history.source(found.step, theirs), ""}:
            ours.fields["redelivered"] = True


@RULES.parting("accidents")
def restart_drops_excess(found: Difference) -> bool:
    earlier = found.history.before_restart()
    return found.is_about_messages and any(
        not earlier.is_quorum(queue)
        and str(earlier.argument(queue, "x-overflow")).startswith("reject-publish")
        and (earlier.gets[queue] or queue in (c["queue"] for c in earlier.consumers.values()))
        for queue in earlier.queues_with("x-max-length", "x-max-length-bytes")
    )


@RULES.parting("accidents")
def unacked_message_keeps_queue(found: Difference) -> bool:
    history = found.history
    is_missed = found.is_about_messages or error(found.fanq).startswith("404")
    return (
        is_missed
        and any(step == PAUSE for step, _ in history.steps)
        and any(
            history.is_quorum(queue) and (history.gets[queue] or history.taken("basic.cancel"))
            for queue in history.queues_with("x-expires")
        )
    )


@RULES.parting("accidents")
def internal_error(found: Difference) -> bool:
    return error(found.rabbitmq).startswith("541") and not error(found.fanq).startswith("541")


@RULES.parting("accidents")
def reply_tag_reused(found: Difference) -> bool:
    taken = found.history.consumers.get((found.step.channel, found.step.fields.get("consumer", "")))
    is_reply_tag = taken is not None and taken["queue"] == REPLY_TO
    return is_reply_tag and "reuse consumer tag" in error(found.fanq)


@RULES.parting("accidents")
def commit_to_deleted_queue(found: Difference) -> bool:
    has_failed = re.match("506 |406 .*partial tx", error(found.rabbitmq))
    return bool(has_failed) and not error(found.fanq) and found.history.may_have_deleted


@RULES.parting("accidents")
def stale_delivery_tag(found: Difference) -> bool:
    return found.is_about_messages and found.history.has_outlived_its_queue


@RULES.parting("accidents")
def reply_address_as_queue(found: Difference) -> bool:
    queue = found.history.queue_of(found.step)
    if found.step.fields.get("queue") == "":
        return queue.startswith(REPLY_TO)
    callers = {ch for (ch, _), each in found.history.consumers.items() if each["queue"] == REPLY_TO}
    is_asking_itself = found.step.name == "queue.declare" and found.step.channel in callers
    return queue.startswith(f"{REPLY_TO}.") and (
        is_asking_itself or found.step.name in ("queue.purge", "basic.get")
    )


@RULES.parting("accidents")
def late_expiry(found: Difference) -> bool:
    history = found.history
    bodies = _expiring(found) & found.published(lambda publish: publish.get("priority"))
    has_priorities = bool(history.queues_with("x-max-priority"))
    return has_priorities and found.may_come_from(bodies, kept_by_fanq=False)


@RULES.parting("accidents")
def global_qos_miscounts(found: Difference) -> bool:
    transactional, uncountable = set(), set()
    for step, answer in found.history.steps:
        has_got = any(each.name == "basic.get-ok" for each in answer)
        if step.name == "tx.select":
            transactional.add(step.channel)
        elif has_got or (step.name in SETTLEMENTS and step.channel in transactional):
            uncountable.add(step.channel)
        elif step.fields.get("global") and step.channel in uncountable:
            return found.is_about_messages
    return False


@RULES.parting("accidents")
def global_qos_holds_no_ack_consumer(found: Difference) -> bool:
    consumes = [*(step for step, _ in found.history.steps), found.step]
    return found.is_about_messages and any(
        step.channel in found.history.under_global_qos and step.fields.get("no_ack")
        for step in consumes
        if step.name == "basic.consume"
    )


@RULES.parting("accidents")
def active_consumer_stays_paused(found: Difference) -> bool:
    history = found.history
    steps = [*history.steps, (found.step, found.rabbitmq)]
    return found.is_about_messages and any(
        ends_channel(step, answer, channel)
        or (step.name, step.fields.get("consumer")) == ("basic.cancel", tag)
        for (channel, tag), consume in history.consumers.items()
        if history.is_quorum(consume["queue"])
        and history.argument(consume["queue"], "x-single-active-consumer")
        and any(
            _priority(c) < _priority(consume)
            for c in history.consumers.values()
            if c["queue"] == consume["queue"]
        )
        for step, answer in steps
    )


@RULES.cosmetic("accidents")
def unseen_delivery_while_closing(found: Difference, theirs: Method, ours: Method) -> None:
    history = found.history
    if theirs.name not in DELIVERIES or not theirs.fields.get("redelivered"):
        return
    steps = [*history.steps, (found.step, found.rabbitmq)]
    takers = [channel for channel, _ in history.consumers]
    takers += [step.channel for step, _ in steps if step.name == "basic.get"]
    if not any(sum(ends_channel(*step, channel) for channel in takers) > 1 for step in steps):
        return
    a, b = (each.fields.get("headers", {}) for each in (theirs, ours))
    counts = [getattr(each.get("x-delivery-count"), "value", 0) for each in (a, b)]
    if counts[0] > counts[1]:
        adopt(a, ours.fields.setdefault("headers", {}), "x-delivery-count")
    if theirs.fields["body"] not in history.released.get(history.source(found.step, theirs), ()):
        ours.fields["redelivered"] = True


@RULES.parting("accidents")
def delivery_while_closing(found: Difference) -> bool:
    history = found.history
    returned = set().union(*history.released.values())
    # What goes to a consumer without acks on a socket that has closed is never seen again.
    may_be_lost = any(
        consume.get("no_ack") and step.name == DROP and ends_channel(step, answer, channel)
        for (channel, _), consume in history.consumers.items()
        for step, answer in history.steps
    )
    if may_be_lost and found.may_come_from(returned, kept_by_fanq=True):
        return True
    return any(
        each.name in DELIVERIES and ends_channel(found.step, found.rabbitmq, each.channel)
        for each in found.rabbitmq
    )


@RULES.parting("accidents")
def turn_of_a_full_consumer(found: Difference) -> bool:
    history = found.history
    theirs, ours = (
        sorted(each.fields["body"] for each in answer if each.name in DELIVERIES)
        for answer in (found.rabbitmq, found.fanq)
    )
    was_full = any(each.get("count") for each in history.taken("basic.qos"))
    is_unsettled = history.under_global_qos or history.taken("tx.select") or _expiring(found)
    is_other_consumer = len({each and each.fields.get("consumer") for each in found.first}) > 1
    return bool(was_full and is_unsettled and is_other_consumer and theirs and theirs == ours)


@RULES.parting("accidents")
def consumer_tag_inherits_credit(found: Difference) -> bool:
    history = found.history
    started = Counter(
        (step.channel, step.fields.get("consumer"))
        for step, answer in [*history.steps, (found.step, found.rabbitmq)]
        if step.name == "basic.consume" and not error(answer)
    )
    theirs, _ = found.first
    is_reused = theirs is not None and started[theirs.channel, theirs.fields.get("consumer")] > 1
    return is_reused and any(each.get("count") for each in history.taken("basic.qos"))
