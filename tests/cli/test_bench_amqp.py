"""`fanq bench amqp` verifies what it measures, in every scenario, and cleans up."""

import contextlib
import json
import signal
import socket
import socketserver
import struct
import threading

import pytest

from tests.harness import eventually

from .support import Commands

FAULTS = ("lost", "duplicated", "corrupted", "misdelivered")


@pytest.fixture
def fanq(start_server):
    return Commands(start_server(listen=["amqp"]))


def bench(fanq, *flags, port=None):
    port = port or fanq.server.ports["amqp"]
    return ["bench", "amqp", "--amqp", f"amqp://127.0.0.1:{port}", *flags]


@pytest.mark.parametrize(
    ("flags", "copies"),
    [
        ("--queue-type quorum --window 7 --prefetch 3", 1),
        ("--size 300KiB --messages 20", 1),
        ("--scenario fanout --width 3", 3),
        ("--scenario headers --width 50", 1),
        ("--scenario groups --width 3", 3),
        ("--scenario filters --width 20", 1),
        ("--scenario tags --width 11", 1),
        ("--scenario selector --width 2000", 1),
    ],
)
def test_a_scenario_accounts_for_every_message_and_leaves_no_queue(fanq, flags, copies):
    report = fanq.json(*bench(fanq, "--messages", "500", *flags.split()))
    assert report["deliveries"] == report["messages"] * copies
    assert [report[fault] for fault in FAULTS] == [0, 0, 0, 0]
    assert fanq.json("queue", "list") == []


def test_a_paced_run_times_every_message_and_is_never_early(fanq):
    report = fanq.json(*bench(fanq, "--messages", "101", "--rate", "500"))
    assert report["latencies"][0]["calls"] == 101
    assert report["seconds"] >= 0.2


def test_a_backlog_is_verified_by_a_later_run(fanq):
    flags = ["--queue", "backlog", "--messages", "700"]
    fanq(*bench(fanq, *flags, "--publish-only"))
    fanq.server.restart(crash=True)
    assert fanq.counts("backlog") == (700, 0)
    assert fanq.json(*bench(fanq, *flags, "--drain"))["deliveries"] == 700
    assert fanq.counts("backlog") == (0, 0)


def test_ctrl_c_removes_the_queue(fanq):
    with fanq.spawn(*bench(fanq, "--messages", "1000", "--rate", "10")) as process:
        eventually(lambda: fanq.json("queue", "list"), "the benchmark's queue")
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=20) == 1
    assert fanq.json("queue", "list") == []


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("bench --scenario tags", "is for `fanq bench amqp`"),
        ("bench amqp --batch 5", "is for `fanq bench rest`"),
        ("bench amqp --queue kept", "--publish-only or --drain"),
        ("bench amqp --amqp http://me:secret@localhost", "takes a URL such as"),
        ("bench amqp --scenario fanout --width 5000", "at most 500"),
    ],
)
def test_options_that_do_not_fit_are_refused(fanq, args, words):
    refusal = fanq.refusal(*args.split())
    assert words in refusal
    assert "secret" not in refusal


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda bodies: bodies[-1][:-1] + bytes([bodies[-1][-1] ^ 1]), (1, 0, 1, 0)),
        (lambda bodies: bodies[0], (1, 1, 0, 0)),
    ],
)
def test_one_bad_delivery_fails_the_run(fanq, spoil, expected):
    with proxy(fanq.server.ports["amqp"], spoil_second_body(spoil)) as port:
        result = fanq.server.cli(*bench(fanq, "--messages", "50", "--json", port=port))
    report = json.loads(result.stdout)
    assert tuple(report[fault] for fault in FAULTS) == expected
    assert result.returncode == 1


def test_a_message_with_another_tag_is_a_misdelivery(fanq):
    bodies = {}

    def swap(connection, body):
        first = bodies.setdefault(connection, body)
        others = [other for key, other in bodies.items() if key != connection]
        return others[0] if first is body and others else body

    with proxy(fanq.server.ports["amqp"], swap) as port:
        flags = ["--messages", "50", "--scenario", "tags", "--width", "2", "--json"]
        result = fanq.server.cli(*bench(fanq, *flags, port=port))
    assert json.loads(result.stdout)["misdelivered"] == 1
    assert result.returncode == 1


def spoil_second_body(spoil):
    bodies = []

    def change(_connection, body):
        bodies.append(body)
        return spoil(bodies) if len(bodies) == 2 else body

    return change


@contextlib.contextmanager
def proxy(broker_port, change):
    """Passes everything on, but lets `change` replace each body frame that the broker sends."""
    lock = threading.Lock()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", broker_port)) as broker:
                threading.Thread(target=self.pass_up, args=[broker], daemon=True).start()
                frames = broker.makefile("rb")
                while head := frames.read(7):
                    kind, _, size = struct.unpack(">BHI", head)
                    payload, end = frames.read(size), frames.read(1)
                    with lock:
                        payload = change(self, payload) if kind == 3 else payload
                    self.request.sendall(head + payload + end)

        def pass_up(self, broker):
            with contextlib.suppress(OSError):
                while data := self.request.recv(65536):
                    broker.sendall(data)
                broker.shutdown(socket.SHUT_WR)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
