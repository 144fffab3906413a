"""Connections cannot take the file descriptors that the journal needs."""

import resource
import time

from pika.spec import Basic, Confirm

from tests.harness import eventually
from tests.harness.wire import PROTOCOL_HEADER, publish

from .support import MIB


def test_the_journal_works_while_every_listener_is_flooded(capped):
    clients = capped("--cache-bytes", "1MiB", open_files="32:128")
    server, wire = clients.server, clients.amqp()
    assert resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE) == (128, 128)
    # No protocol is over the limit alone.
    flood = [clients.socket(protocol) for protocol in server.ports for _ in range(50)]
    eventually(lambda: "raise the limit on open files" in server.log, "a refusal")

    # More than a segment, so files are made, and opened again to be read.
    wire.call(Confirm.Select())
    for number in range(70):
        wire.call(publish(bytes([number]) * MIB), "Basic.Ack")
    for number in range(70):
        assert wire.call(Basic.Get(queue="q", no_ack=True)).body == bytes([number]) * MIB
    assert len(list(server.data.glob("cells/*/*.s[ep]*"))) > 1
    assert "Too many open files" not in server.log

    for connection in flood:
        connection.close()
    eventually(lambda: clients.open_files() < 40, "the places to be freed")
    clients.assert_others_are_served()


def test_a_listener_waits_while_no_descriptor_is_left(clients):
    server = clients.server
    before = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (1, 4096))
    waiting = clients.socket("amqp")
    waiting.sendall(PROTOCOL_HEADER)
    eventually(lambda: "cannot accept" in server.log, "the failure")
    started, failures = time.monotonic(), server.log.count("cannot accept")
    time.sleep(0.5)
    failures = server.log.count("cannot accept") - failures
    assert failures <= 2 + 5 * (time.monotonic() - started), "it tries again without a pause"

    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, before)
    assert waiting.recv(1) == b"\x01"
    clients.assert_others_are_served()
