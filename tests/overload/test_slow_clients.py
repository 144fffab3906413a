"""Clients that never read, crawl or vanish cost bounded memory, and hold nobody else up."""

import socket
import struct
import time
from pathlib import Path

import pytest
from pika.spec import Basic

from tests.harness import eventually
from tests.harness.wire import header_frame, method_frame, publish
from tests.stomp.support import frame

from .support import MIB, http_head, push_until_stuck


def test_consumers_that_never_read_leave_the_backlog_on_disk(clients):
    clients.fill(300, MIB)
    clients.amqp().send(Basic.Consume(queue="q"))
    # Each asks for the whole backlog, which is larger than the server's memory.
    clients.amqp().send(*[Basic.Get(queue="q")] * 300)
    subscribe = {"id": "s", "ack": "client-individual", "prefetch_count": 1000}
    clients.stomp().send("SUBSCRIBE", destination=clients.queue.id, **subscribe)
    get = http_head("GET", f"{clients.messages}?limit=2&visibilityInSeconds=600")
    clients.socket("http").sendall(get * 150)

    eventually(lambda: clients.queue.counts()[1] > 16, "deliveries")
    clients.assert_others_are_served()
    assert clients.queue.counts()[0] > 200
    assert len(clients.queue.get_one().content) == MIB


@pytest.mark.parametrize("protocol", ["http", "amqp", "stomp"])
def test_a_client_that_reads_no_answers_is_not_listened_to(clients, protocol):
    long = "x" * 30_000
    if protocol == "http":
        echoed = f"\r\nopc-request-id: {long}\r\n".encode()
        request = http_head("GET", "/healthz").replace(b"\r\n", echoed, 1)
        push_until_stuck(clients.socket("http"), request)
    elif protocol == "amqp":
        push_until_stuck(clients.amqp().socket, publish(long.encode(), "nowhere", mandatory=True))
    else:
        request = frame("SEND", b"m", destination=clients.queue.id, receipt=long)
        push_until_stuck(clients.stomp().socket, request)
    clients.assert_others_are_served()


def begin_large_messages(clients, count):
    """Sockets that have each announced 16 MB, and have sent none of it."""
    size, sockets = 16_000_000, []
    for _ in range(count):
        http, amqp, stomp = clients.socket("http"), clients.amqp().socket, clients.stomp().socket
        http.sendall(http_head("POST", clients.messages, size))
        amqp.sendall(method_frame(Basic.Publish(routing_key="q")) + header_frame(size))
        amqp.sendall(struct.pack(">BHI", 3, 1, 100_000))
        stomp.sendall(f"SEND\ndestination:{clients.queue.id}\ncontent-length:{size}\n\n".encode())
        sockets += [http, amqp, stomp]
    return sockets


def test_a_byte_a_second_costs_only_what_has_arrived(clients):
    sockets = begin_large_messages(clients, 300)
    for _ in range(2):
        for connection in sockets:
            connection.sendall(b" ")
        time.sleep(1)
    clients.assert_others_are_served()


def test_clients_that_vanish_leave_nothing_behind(clients):
    clients.fill(1, 1)
    before = clients.open_files()
    holder = clients.amqp()
    holder.call(Basic.Get(queue="q"))
    for _ in range(10):
        sockets = [*begin_large_messages(clients, 5), clients.socket("http")]
        sockets[-1].sendall(http_head("GET", f"{clients.messages}?filter=:never"))
        for connection in sockets:
            connection.sendall(b" " * 90_000 if connection is not sockets[-1] else b"")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            # A plain close would wait for the client's reader to be closed too.
            socket.close(connection.detach())
    holder.close()
    eventually(lambda: clients.open_files() <= before, "the sockets to be closed")
    eventually(lambda: clients.queue.counts() == (1, 0, 0), "the requeue")
    clients.assert_others_are_served()


def test_a_host_that_vanishes_without_a_word_is_probed(clients):
    """Loopback loses nothing, so this looks for the kernel's keepalive timer."""
    for protocol, port in clients.server.ports.items():
        ends = [f"0100007F:{it:04X}" for it in (port, clients.socket(protocol).getsockname()[1])]

        def is_probed(ends=ends):
            rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
            return any(row[1:3] == ends and row[5].startswith("02:") for row in rows)

        eventually(is_probed, f"keepalive on {protocol}", timeout=5)
