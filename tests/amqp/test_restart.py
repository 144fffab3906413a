"""What a stop or a kill -9 keeps, and what it drops."""

import contextlib
import itertools
import threading
import time

import pytest
from pika.spec import Confirm

from tests.harness import eventually
from tests.harness.wire import publish

from .tables import fanq_only

pytestmark = fanq_only


def test_durable_routes_survive(channel, restart):
    channel.exchange_declare("x", "topic", durable=True, arguments={"alternate-exchange": "y"})
    channel.exchange_declare("y", "headers", durable=True)
    channel.exchange_bind("x", "amq.fanout")
    channel.bound("x", "a.*")
    channel.bound("x", "unbound")
    channel.queue_unbind("q", "x", "unbound")
    channel.bound("y", queue="r", arguments={"n": 1})
    # The second start reads what the first one wrote.
    for _ in range(2):
        channel = restart()
        for key, n in [("a.b", 1), ("b", 1), ("unbound", 2)]:
            channel.send(key, key=key, exchange="amq.fanout", headers={"n": n}, delivery_mode=1)
        assert (channel.drain("q"), channel.drain("r")) == (["a.b"], ["b"])


def test_what_is_transient_or_deleted_is_gone(channel, restart):
    channel.confirm_delivery()
    channel.exchange_declare("transient")
    channel.exchange_declare("deleted", durable=True)
    channel.exchange_delete("deleted")
    gone = {"transient": {"durable": False}, "exclusive": {"exclusive": True}, "deleted": {}}
    for queue, options in {**gone, "q": {}}.items():
        channel.declare(queue, **options)
        channel.queue_bind(queue, "amq.fanout")
    channel.queue_delete("deleted")
    channel.send("transient", exchange="amq.fanout", delivery_mode=1)
    channel.send("persistent", exchange="amq.fanout")
    channel = restart()
    assert not any(channel.exists(name) or channel.exists(exchange=name) for name in gone)
    assert channel.drain() == ["persistent"]


@pytest.mark.parametrize("mode", [None, 1])
def test_a_quorum_queue_keeps_a_message_of_any_mode(channel, restart, mode):
    channel.confirm_delivery()
    for queue, queue_type in [("quorum", "quorum"), ("classic", "classic")]:
        channel.declare(queue, queue_type=queue_type)
        channel.queue_bind(queue, "amq.fanout")
    channel.send("published", exchange="amq.fanout", delivery_mode=mode)
    channel.declare(dead_letter_exchange="amq.fanout", message_ttl=0)
    channel.send("dead-lettered", delivery_mode=mode)
    eventually(lambda: channel.count("quorum") == 2, "the dead letter")
    channel.send("confirmed after it", key="classic")
    channel = restart()
    kept = channel.consume("quorum").expect("published", "dead-lettered")
    assert [message.properties.delivery_mode for message in kept] == [mode, mode]
    assert channel.count("classic") == (1 if mode == 1 else 3)


@pytest.mark.parametrize("mode", [None, 1])
def test_so_does_a_queue_that_no_amqp_client_declared(channel, sdk, restart, mode):
    sdk.create_queue("q")
    channel.confirm_delivery()
    channel.send("m", delivery_mode=mode)
    assert restart().drain() == ["m"]


def test_a_committed_reject_is_not_undone(server, broker, channel):
    channel.declare("dead")
    channel.declare(dead_letter_exchange="", dead_letter_routing_key="dead")
    # So many that the kill comes before the last has reached its exchange.
    bodies = [f"{n:20000}" for n in range(2000)]
    channel.send(*bodies)
    channel.tx_select()
    channel.basic_nack(channel.consume().take(2000)[-1].delivery_tag, True, requeue=False)
    channel.tx_commit()
    server.restart(crash=True)
    channel = broker.channel()
    assert channel.count() == 0
    eventually(lambda: channel.count("dead") == 2000, "the dead letters")
    assert channel.drain("dead") == bodies


def test_messages_keep_their_properties_priority_and_fate(channel, restart):
    channel.confirm_delivery()
    channel.declare(max_priority=5)
    channel.send("acked", "held", "waiting", headers={"a": [1, None]}, message_id="id")
    acked, held = channel.get(), channel.get()
    channel.basic_ack(acked.delivery_tag)
    # An ack is not awaited, but it is on disk once a later publish is confirmed.
    channel.send("urgent", priority=5)
    _, again, _ = restart().consume().expect("urgent", "held", "waiting")
    assert (again.redelivered, vars(again.properties)) == (True, vars(held.properties))


@pytest.mark.parametrize("crash", [False, True])
def test_only_a_crash_flags_undelivered_messages(server, broker, channel, crash):
    channel.confirm_delivery()
    channel.declare()
    channel.send("m")
    server.restart(crash=crash)
    assert broker.channel().get().redelivered == crash


@pytest.mark.embedded_only("to the owner, the stop of a forwarding node is a disconnect")
def test_a_stop_spends_no_delivery_and_deletes_no_queue(broker, channel, restart):
    channel.declare(queue_type="quorum", delivery_limit=1)
    channel.declare("results", auto_delete=True)
    channel.confirm_delivery()
    channel.send("kept", key="results")
    channel.consume("results")
    for _ in range(20):
        broker.channel().consume()
    channel.send(*["job"] * 100)
    channel = restart()
    assert (channel.count("q"), channel.count("results")) == (100, 1)


def test_arguments_deadlines_and_dead_letters_survive(channel, restart):
    arguments = {"dead_letter_exchange": "", "dead_letter_routing_key": "dead", "max_length": 1}
    channel.confirm_delivery()
    channel.declare("dead")
    channel.declare(**arguments)
    channel.send("pushed out", "expires", expiration="1500")
    eventually(lambda: channel.count("dead"), "the first dead letter")
    channel = restart()
    channel.declare(**arguments)
    letters = channel.consume("dead").expect("pushed out", "expires")
    assert [each.headers["x-first-death-reason"] for each in letters] == ["maxlen", "expired"]


def test_only_a_committed_transaction_survives(channel, restart):
    channel.declare()
    channel.tx_select()
    channel.send("a", "b")
    channel.tx_commit()
    channel.send("c")
    channel.sync()
    assert restart().drain() == ["a", "b"]


def test_a_kill_amid_publishing_loses_nothing_confirmed_and_splits_no_fan_out(
    server, broker, channel
):
    for queue in ("q", "r"):
        channel.bound("amq.fanout", queue=queue)

    def flood(wire):
        with contextlib.suppress(OSError):
            for number in itertools.count(1):
                wire.send(publish(b"%d" % number, exchange="amq.fanout", delivery_mode=2))
                time.sleep(0.0001)

    for enough in (1, 300, 1500):
        wire = broker.wire()
        wire.call(Confirm.Select())
        publisher = threading.Thread(target=flood, args=[wire])
        publisher.start()
        confirmed = 0
        while confirmed < enough:
            confirmed = wire.expect("Basic.Ack")[0].delivery_tag
        server.restart(crash=True)
        publisher.join()

        channel = broker.channel()
        kept = channel.count("q")
        assert kept >= confirmed
        for queue in ("q", "r"):
            consumer = channel.consume(queue, auto_ack=True)
            consumer.expect(*map(str, range(1, kept + 1)))
            consumer.cancel()
