"""For each rule of an intended difference, a program that needs it, so none outlives its cause."""

from .arguments import HOUR_MS
from .codec import Typed
from .program import CONNECT, PAUSE, RESTART, UNUSED_UNTIL_PAUSE_MS, Program
from .steps import COUNT, GET, consume, declare, global_qos, publish, quorum, reject, step, x

_A, _B, _C = publish("a"), publish("b"), publish("c")
_CONFIRM = step("confirm.select")
_REPLY_TO = "amq.rabbitmq.reply-to"
_AT_LEAST_ONCE = {"dead_letter_strategy": "at-least-once", "dead_letter_routing_key": "$r"}

EXAMPLES: dict[str, Program] = {
    "wording": [declare(max_length=-1)],
    "two_faults_at_once": [publish("a", exchange="$missing", user_id="other")],
    "two_faults_of_different_reach": [declare(), consume(on=2), consume(on=2, queue="")],
    "stricter_check": [declare(consumer_timeout="soon")],
    "looser_check": [declare(queue_mode="idle")],
    "expiration_as_published": [quorum(), publish("a", expiration=f"0{HOUR_MS}"), GET],
    "not_implemented": [quorum(), step("queue.delete", queue="$q", if_empty=True)],
    "global_qos_after_consume": [quorum(), consume(), global_qos(1), _A, _B],
    "exclusive_consumer": [quorum(), consume(), consume("d", exclusive=True)],
    "refusal_with_dead_letter": [quorum(max_length=1, overflow="reject-publish-dlx"), _A, _B, GET],
    "exact_limit": [quorum(max_length=1, overflow="reject-publish"), _A, _B, COUNT],
    "kept_dead_letter": [
        *(quorum(dead_letter_exchange="", **_AT_LEAST_ONCE), _A, GET, reject()),
        *(declare("$r"), consume(queue="$r"), PAUSE),
    ],
    "returned_to_quorum_queue": [
        *(quorum(), _A, _B, GET, GET),
        *(reject(1, requeue=True), reject(0, requeue=True), GET),
    ],
    "returned_without_a_delivery_limit": [
        *(quorum(delivery_limit=-1), _A, _B),
        *(GET, reject(requeue=True), GET),
    ],
    "transient_exchange": [
        step("exchange.declare", exchange="$x", type="direct"),
        *(RESTART, publish("a", exchange="$x")),
    ],
    "returned_in_a_commit": [
        *(quorum(), consume(), _A, step("tx.select")),
        *(_B, reject(requeue=True), step("tx.commit")),
    ],
    "returned_by_several_consumers": [
        *(declare(), consume(), consume("d"), _A, _B, _C),
        reject(-1, multiple=True, requeue=True),
    ],
    "rejected_by_priority": [
        *(declare(dead_letter_exchange="", max_priority=1), consume(), _A),
        *(publish("b", priority=1), reject(-1, multiple=True)),
    ],
    "turn_of_a_full_consumer": [
        *(declare(), step("basic.qos", count=1), _A, publish("b", expiration="0")),
        *(consume(), consume("d"), reject(), _C),
    ],
    "consumer_tag_inherits_credit": [
        *(declare(), step("basic.qos", count=1), _A, consume()),
        *(step("basic.cancel", consumer="c"), consume(), reject(), _B, _C),
    ],
    "no_delivery_mode": [declare(), _A, RESTART, COUNT],
    "auto_delete_queue": [
        step("queue.declare", queue="$q", durable=True, auto_delete=True),
        *(consume(), RESTART, COUNT),
    ],
    "delayed_message": [declare(), publish("a", headers=x(delay=HOUR_MS)), GET],
    "qos_acts_at_once": [
        *(step(CONNECT, product="py-amqp"), declare(), step("basic.qos", count=1)),
        *(_A, _B, consume(), step("basic.qos", count=2)),
    ],
    "nack_flags": [declare(max_length=0, overflow="reject-publish"), _CONFIRM, _A],
    "consumers_miscounted": [quorum(), _A, GET, COUNT],
    "expired_message_counted": [quorum(), _A, publish("b", expiration="0"), GET],
    "dead_letter_inherits_count": [quorum(dead_letter_exchange=""), _A, GET, reject(), GET],
    "death_keys_reordered": [
        declare(dead_letter_exchange=""),
        *(publish("a", headers={"CC": ["$r"], "BCC": ["$q"]}), GET, reject(), GET),
    ],
    "redelivery_unflagged": [
        *(declare(), publish("a", delivery_mode=1), publish("b", delivery_mode=2)),
        *(RESTART, GET, reject(requeue=True), GET),
    ],
    "purge_flags_later_messages": [
        *(declare(), step("queue.purge", queue="$q")),
        *(publish("a", delivery_mode=2), RESTART, GET),
    ],
    "restart_drops_excess": [
        *(declare(max_length=1, overflow="reject-publish"), consume()),
        *(publish("a", delivery_mode=2), publish("b", delivery_mode=2), RESTART, COUNT),
    ],
    "unacked_message_keeps_queue": [quorum(expires=UNUSED_UNTIL_PAUSE_MS), _A, GET, PAUSE, COUNT],
    "internal_error": [declare(max_length=2), declare(max_length=Typed("D", bytes(5)))],
    "reply_tag_reused": [declare(), consume(queue=_REPLY_TO, no_ack=True), consume()],
    "commit_to_deleted_queue": [
        *(declare(), step("tx.select"), _A),
        *(step("queue.delete", 2, queue="$q"), step("tx.commit")),
    ],
    "stale_delivery_tag": [
        *(declare(), _A, GET, step("queue.delete", queue="$q")),
        *(declare(), _B, GET, reject(requeue=True), COUNT),
    ],
    "reply_address_as_queue": [
        *(declare(), consume(queue=_REPLY_TO, no_ack=True), publish("a", reply_to=_REPLY_TO)),
        *(GET, step("queue.purge", queue=f"{_REPLY_TO}.#1")),
    ],
    "late_expiry": [declare(max_priority=1), _A, publish("b", priority=1, expiration="0"), GET],
    "global_qos_miscounts": [declare(), _A, GET, global_qos(1), reject(requeue=True), consume()],
    "global_qos_holds_no_ack_consumer": [
        *(declare(), global_qos(1), consume(), _A, _B),
        consume("d", no_ack=True),
    ],
    "active_consumer_stays_paused": [
        *(quorum(single_active_consumer=True), _A, consume()),
        *(consume("d", 2, arguments=x(priority=1)), step("channel.close", 2), _B),
    ],
    "unseen_delivery_while_closing": [
        *(quorum(), consume(on=1), _A, consume(on=2)),
        *(step("connection.close"), consume()),
    ],
    "delivery_while_closing": [
        *(declare("$r"), declare(dead_letter_exchange="", dead_letter_routing_key="$r")),
        *(consume(), publish("a", expiration="0"), consume("d", queue="$r"), step("channel.close")),
    ],
}
