"""What tests/differential found in transactions."""

import pytest
from pika.spec import Basic, Queue, Tx

from tests.harness.amqp import declare
from tests.harness.wire import publish


@pytest.fixture(autouse=True)
def transaction(channel):
    channel.tx_select()


def test_a_binding_made_after_the_publish_gets_nothing(channel):
    channel.exchange_declare("x", "fanout")
    channel.send("early", exchange="x")
    channel.bound("x")
    channel.send("late", exchange="x")
    channel.tx_commit()
    assert channel.drain() == ["late"]


def test_a_binding_removed_after_the_publish_still_counts(channel):
    channel.exchange_declare("x", "fanout")
    channel.bound("x")
    channel.send("m", exchange="x")
    channel.queue_unbind("q", "x", "")
    channel.tx_commit()
    assert channel.drain() == ["m"]


def test_a_message_for_a_queue_declared_later_is_returned(wire):
    wire.call(Tx.Select())
    wire.send(publish(mandatory=True), declare(), Tx.Commit())
    wire.expect("Queue.DeclareOk", "Basic.Return", "Tx.CommitOk")


def test_a_message_for_a_queue_deleted_later_is_not_returned(wire):
    wire.call(declare(queue_type="quorum"))
    # RabbitMQ closes the connection at this commit, unless the channel has used the queue before.
    wire.call(Basic.Get(queue="q"), "Basic.GetEmpty")
    wire.call(Tx.Select())
    wire.send(publish(mandatory=True), Queue.Delete(queue="q"), Tx.Commit())
    wire.expect("Queue.DeleteOk", "Tx.CommitOk")


def test_a_waiting_consumer_gets_each_publish_before_the_next_arrives(channel):
    channel.declare(max_priority=2)
    consumer = channel.consume()
    channel.send("plain")
    channel.send("urgent", priority=2)
    channel.tx_commit()
    consumer.expect("plain", "urgent")


def test_a_waiting_consumer_gets_the_publishes_before_the_requeues(channel):
    channel.declare()
    consumer = channel.consume()
    channel.send("old")
    channel.tx_commit()
    channel.basic_reject(consumer.expect("old")[0].delivery_tag)
    channel.send("new")
    channel.tx_commit()
    consumer.expect("new", "old")
