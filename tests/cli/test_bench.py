"""`fanq bench` verifies what it measures, and cleans up."""

import contextlib
import json
import os
import pty
import signal
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.harness import run_fanq

from .support import Commands, spawn


@pytest.mark.parametrize("command", [["bench"], ["bench", "rest"]])
def test_a_run_accounts_for_every_message_and_leaves_no_queue(server, command):
    fanq = Commands(server)
    report = fanq.json(*command, "--messages", "1050", "--size", "1KiB", "--connections", "3")
    expected = {"messages": 1050, "size": 1024, "lost": 0, "duplicated": 0, "corrupted": 0}
    assert {key: report[key] for key in expected} == expected
    assert report["messagesPerSecond"] == pytest.approx(1050 / report["seconds"], abs=1)
    calls = {latency["operation"]: latency["calls"] for latency in report["latencies"]}
    assert calls["put"] == 11
    assert calls["receive"] == calls["delete"] >= 11
    assert fanq.json("queue", "list") == []


def test_publish_only_adds_to_a_kept_backlog_of_incompressible_text(server):
    fanq = Commands(server)
    flags = ["bench", "--publish-only", "--queue", "backlog", "--messages", "300"]
    assert "300 of 256 bytes, published\n" in fanq(*flags)
    assert "lost" not in fanq.json(*flags)
    contents = fanq.contents("backlog")
    text = "".join(contents)
    assert [len(content) for content in contents] == [256] * 600
    assert text.isprintable()
    # Printable ASCII carries 6.5 bits in each byte.
    assert len(zlib.compress(text.encode(), 9)) > 0.75 * len(text)


def test_a_terminal_sees_progress_and_ctrl_c_removes_the_queue(server):
    fanq = Commands(server)
    screen, terminal = pty.openpty()
    command = ["bench", "--messages", "50000000"]
    env = {"FANQ_URL": server.url, "TERM": "xterm"}
    with spawn(*command, env=env, stderr=terminal) as process:
        shown = b""
        while b"/50,000,000" not in shown:
            shown += os.read(screen, 4096)
        assert len(fanq.json("queue", "list")) == 1
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=20) == 1
    os.close(screen)
    os.close(terminal)
    assert fanq.json("queue", "list") == []


def lose(messages):
    del messages[0]


def duplicate(messages):
    messages[0]["content"] = messages[1]["content"]


def corrupt(messages):
    messages[0]["content"] += "!"


@pytest.mark.parametrize(
    ("fault", "expected"), [(lose, (1, 0, 0)), (duplicate, (1, 1, 0)), (corrupt, (1, 0, 1))]
)
def test_one_bad_delivery_fails_the_run(server, fault, expected):
    with faulty_proxy(server, fault) as url:
        result = run_fanq(
            "bench", "--messages", "300", "--connections", "2", "--json", "--url", url
        )
    report = json.loads(result.stdout)
    assert (report["lost"], report["duplicated"], report["corrupted"]) == expected
    assert result.returncode == 1
    assert "verification failed" in result.stderr
    assert Commands(server).json("queue", "list") == []


@contextlib.contextmanager
def faulty_proxy(server, fault):
    """Passes everything on, but lets `fault` spoil the first batch that is received."""
    faults = [fault]

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def forward(self):
            sent = self.rfile.read(int(self.headers.get("content-length", 0)))
            response = server.request(self.command, self.path, sent or None)
            body = response.body
            if faults and "/messages?" in self.path and (answer := response.json)["messages"]:
                faults.pop()(answer["messages"])
                body = json.dumps(answer).encode()
            self.send_response(response.status)
            self.send_header("content-length", str(len(body)))
            self.send_header("opc-work-request-id", response.headers.get("opc-work-request-id", ""))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()
