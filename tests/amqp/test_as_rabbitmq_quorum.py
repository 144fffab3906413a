"""What tests/differential found in quorum queues."""

import pytest
from pika.spec import Basic

from tests.harness.amqp import declare

from .tables import rows


@pytest.fixture(autouse=True)
def confirms(channel):
    channel.confirm_delivery()


def send(channel, bodies):
    """Capitals are of high priority."""
    for body in bodies:
        channel.send(body, priority=5 if body.isupper() else 4)


@rows(
    ("sent", "received"),
    {
        "two high for each normal": ("abABCDE", "ABaCDbE"),
        "a normal one overtakes none": ("ABCDa", "ABCDa"),
    },
)
def test_priorities(channel, sent, received):
    channel.declare(queue_type="quorum")
    send(channel, sent)
    assert channel.drain() == [*received]


def test_a_message_takes_a_turn_even_if_it_is_alone(channel):
    channel.declare(queue_type="quorum")
    send(channel, "a")
    assert channel.drain() == ["a"]
    send(channel, "bAB")
    assert channel.drain() == [*"AbB"]


def test_a_returned_message_goes_first_and_takes_no_turn(channel):
    channel.declare(queue_type="quorum")
    send(channel, "a")
    held = channel.get()
    send(channel, "bAB")
    channel.basic_reject(held.delivery_tag)
    assert channel.drain() == [*"aAbB"]


def test_a_single_active_consumer_rules_out_get(wire):
    steps = [declare(queue_type="quorum", single_active_consumer=True), Basic.Get(queue="q")]
    wire.refuses(steps, "channel 405 with single active consumer")


def test_a_higher_priority_takes_over_once_the_active_consumer_holds_nothing(channel):
    channel.declare(queue_type="quorum", single_active_consumer=True)
    active = channel.consume()
    send(channel, "a")
    [held] = active.expect("a")
    higher = channel.consume(priority=1)
    send(channel, "b")
    higher.expect()
    channel.basic_ack(held.delivery_tag)
    higher.expect("b")
    active.expect()
