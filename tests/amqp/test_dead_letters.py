"""Dead-letter exchanges, and the history that they add to a message."""

import datetime
import time

import pytest
from pika.spec import Basic

from tests.harness import eventually

TO_DEAD = {"dead_letter_exchange": "", "dead_letter_routing_key": "dead"}


def reject_next(channel, queue="q"):
    message = eventually(lambda: channel.get(queue), f"a message in {queue}")
    channel.basic_reject(message.delivery_tag, requeue=False)
    return message


def deaths(message):
    return [(each["queue"], each["reason"], each["count"]) for each in message.headers["x-death"]]


def test_a_dead_letter_tells_its_story(channel):
    channel.bound("amq.fanout", queue="dead")
    channel.declare(dead_letter_exchange="amq.fanout", dead_letter_routing_key="new")
    channel.queue_bind("q", "amq.direct", "old")
    headers = {"CC": ["cc"], "BCC": ["bcc"], "mine": 1}
    channel.send(
        "m", key="old", exchange="amq.direct", headers=headers, expiration="60000", type="t"
    )
    channel.basic_reject(channel.get().delivery_tag)
    reject_next(channel)

    [letter] = channel.consume("dead").expect("m")
    assert (letter.exchange, letter.routing_key, letter.redelivered) == ("amq.fanout", "new", False)
    properties = letter.properties
    assert (properties.expiration, properties.type, properties.delivery_mode) == (None, "t", 2)
    assert (letter.headers["mine"], "BCC" in letter.headers) == (1, False)
    [death] = letter.headers["x-death"]
    assert abs(death.pop("time").replace(tzinfo=datetime.UTC).timestamp() - time.time()) < 60
    where = {"queue": "q", "reason": "rejected", "exchange": "amq.direct"}
    assert death == {
        **where,
        "count": 1,
        "routing-keys": ["old", "cc"],
        "original-expiration": "60000",
    }
    for end in ("first", "last"):
        assert {name: letter.headers[f"x-{end}-death-{name}"] for name in where} == where


def test_the_count_is_a_64_bit_integer(channel, wire):
    channel.declare("dead")
    channel.declare(**TO_DEAD)
    channel.send("m")
    reject_next(channel)
    wire.send(Basic.Consume(queue="dead"))
    assert b"\x05countl" + (1).to_bytes(8) in wire.until("Basic.Deliver").properties


def test_without_a_key_the_original_keys_are_used(channel):
    channel.bound("amq.direct", "q", "dead")
    channel.bound("amq.direct", "cc", "r")
    channel.declare(dead_letter_exchange="amq.direct")
    channel.send("m", headers={"CC": ["cc"]})
    reject_next(channel)
    for queue in ("dead", "r"):
        assert channel.consume(queue).expect("m")[0].routing_key == "q"


def test_a_retry_loop_counts_its_rounds(channel):
    channel.declare(dead_letter_exchange="", dead_letter_routing_key="r")
    channel.declare("r", dead_letter_exchange="", dead_letter_routing_key="q", message_ttl=10)
    channel.send("m")
    *_, third = [reject_next(channel) for _ in range(3)]
    assert deaths(third) == [("r", "expired", 2), ("q", "rejected", 2)]
    assert (third.headers["x-first-death-queue"], third.headers["x-last-death-queue"]) == ("q", "r")


def test_a_republished_message_counts_from_one_again(channel):
    channel.declare("dead")
    channel.declare(**TO_DEAD)
    dead, headers = channel.consume("dead"), None
    for _ in range(2):
        channel.send("m", headers=headers)
        reject_next(channel)
        [letter] = dead.expect("m")
        assert deaths(letter) == [("q", "rejected", 1)]
        headers = letter.headers


@pytest.mark.parametrize("history", ["text", [1, {"count": "many"}], {"a": 1}, None], ids=str)
@pytest.mark.fanq_only
def test_a_made_up_history_stops_nothing(channel, history):
    channel.declare("dead")
    channel.declare(**TO_DEAD)
    channel.send("m", headers={"x-death": history})
    reject_next(channel)
    assert deaths(channel.consume("dead").expect("m")[0]) == [("q", "rejected", 1)]


def test_purge_and_deletion_make_no_dead_letters(channel):
    channel.declare("dead")
    channel.declare(**TO_DEAD)
    for remove in (channel.queue_purge, channel.queue_delete):
        channel.send("m")
        assert remove("q").method.message_count == 1
    channel.consume("dead").expect()


def test_a_missing_exchange_drops_the_message(channel):
    channel.declare(dead_letter_exchange="x")
    channel.send("dropped", "next")
    reject_next(channel)
    assert channel.drain() == ["next"]


def test_a_cycle_without_a_rejection_drops_the_message(channel):
    channel.declare(dead_letter_exchange="amq.fanout", message_ttl=10)
    channel.queue_bind("q", "amq.fanout")
    channel.bound("amq.fanout", queue="dead")
    channel.send("m")
    dead = channel.consume("dead")
    dead.expect("m")
    time.sleep(0.2)
    dead.expect()
    assert channel.count() == 0
