"""A nearly full disk blocks publishers, and only them."""

import contextlib
import os
import shutil
import subprocess

import pytest
from pika.spec import Confirm

from tests.harness import Server, eventually
from tests.harness.wire import publish

from .tables import fanq_only

pytestmark = fanq_only


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=512m", "tmpfs", tmp_path]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("NOT TESTED: a full disk, because mounting a tmpfs is not permitted")
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)


@pytest.fixture
def server(small_disk):
    with contextlib.closing(Server(small_disk, "--min-free-bytes", "64MiB", listen=["amqp"])) as it:
        it.start()
        yield it


def test_a_publisher_is_blocked_until_there_is_room(small_disk, server, broker, channel):
    channel.declare()
    channel.send("before")
    assert channel.count() == 1
    told, untold = broker.wire(), broker.wire(capabilities=[])
    ballast = small_disk / "ballast"
    with ballast.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(small_disk).free - 32 * 2**20)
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
