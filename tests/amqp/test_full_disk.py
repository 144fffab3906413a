"""A nearly full disk blocks publishers, and only them."""

import contextlib

import pytest
from pika.spec import Confirm

from tests.harness import Server, eventually
from tests.harness.disk import fill
from tests.harness.wire import publish

from .tables import fanq_only

pytestmark = fanq_only


@pytest.fixture
def server(small_disk):
    with contextlib.closing(Server(small_disk, "--min-free-bytes", "64MiB", listen=["amqp"])) as it:
        it.start()
        yield it


@pytest.mark.embedded_only("a node has no data directory to fill")
def test_a_publisher_is_blocked_until_there_is_room(small_disk, server, broker, channel):
    channel.declare()
    channel.send("before")
    assert channel.count() == 1
    told, untold = broker.wire(), broker.wire(capabilities=[])
    ballast = fill(small_disk, leaving=32 * 2**20)
    eventually(lambda: server.metrics().value("fanq_storage_full"), "the server to notice")

    for wire in (told, untold):
        wire.call(Confirm.Select())
        wire.send(publish(b"during", delivery_mode=2))
    assert "disk" in told.expect("Connection.Blocked")[0].reason
    consumer = channel.consume(ack_each=True)
    consumer.expect("before")

    ballast.unlink()
    told.expect("Connection.Unblocked", "Basic.Ack")
    untold.expect("Basic.Ack")
    consumer.expect("during", "during")


@pytest.mark.embedded_only("a node has no data directory to fill")
def test_a_commit_is_refused_whole_once_the_room_has_gone(small_disk, server, channel):
    channel.declare()
    channel.send("held")
    channel.tx_select()
    channel.basic_ack(channel.get().delivery_tag)
    channel.send("staged")
    channel.sync()
    fill(small_disk, leaving=32 * 2**20)
    eventually(lambda: server.metrics().value("fanq_storage_full"), "the server to notice")
    with channel.refused(406, "disk"):
        channel.tx_commit()
    assert channel.sibling().drain() == ["held"]
