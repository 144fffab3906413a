"""The rows that time the command line, which speaks /v1, and STOMP."""

import json
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from statistics import median

from . import programs
from .process import LOOPBACK, BenchError, environment
from .results import Figure, Result
from .servers import Fanq
from .session import Session

ACK_HEADER = re.compile(rb"\nack:([^\n]+)\n")
PYTHON = "The STOMP client is a Python program, which takes much of the time."


def command_line(session: Session) -> Iterator[Result]:
    for size, count in ((256, session.scaled(500_000)), (65_536, session.scaled(4_000))):
        lines = (json.dumps({"content": "x" * size}).encode() + b"\n") * count
        with Fanq() as fanq:
            fanq.request("POST", "/v1/queues", {"displayName": "q"})
            sending, receiving = [], []
            for _ in range(session.runs):
                sending.append(count / _command(fanq, lines, "send", "q", "--file", "-")[0])
                seconds, printed = _command(fanq, b"", "receive", "q", "--json")
                if printed.count(b"\n") != count:
                    raise BenchError("`fanq receive` did not print every message")
                receiving.append(count / seconds)
        yield _result(f"`fanq send`, {size:,} bytes", sending)
        yield _result(f"`fanq receive`, {size:,} bytes", receiving)


def stomp(session: Session) -> Iterator[Result]:
    for window, count in ((1, session.scaled(10_000)), (1000, session.scaled(500_000))):
        with Fanq() as fanq, closing(_Stomp(fanq)) as client:
            sending, receiving = [], []
            for _ in range(session.runs):
                sending.append(_rate(client.send, count, window))
                receiving.append(_rate(client.receive, count, window))
        yield _result(f"STOMP, sent {window:,} at a time", sending, PYTHON)
        yield _result(f"STOMP, received with a prefetch of {window:,}", receiving, PYTHON)


class _Stomp:
    def __init__(self, fanq: Fanq) -> None:
        queue = json.loads(fanq.request("POST", "/v1/queues", {"displayName": "q"}))["id"]
        self._destination = f"destination:{queue}\n".encode()
        self._socket = socket.create_connection((LOOPBACK, fanq.stomp_port), timeout=60)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._rest = b""
        self._call(b"CONNECT\naccept-version:1.2\n\n\0", b"CONNECTED")

    def close(self) -> None:
        self._socket.close()

    def send(self, count: int, window: int) -> None:
        start, end = b"SEND\n" + self._destination, b"\n" + b"x" * 256 + b"\0"
        frames = (start + end) * (window - 1) + start + b"receipt:r\n" + end
        for _ in range(count // window):
            self._call(frames, b"RECEIPT")

    def receive(self, count: int, window: int) -> None:
        terms = b"id:s\nack:client-individual\nprefetch-count:%d\n\n\0" % window
        self._socket.sendall(b"SUBSCRIBE\n" + self._destination + terms)
        left = count // window * window
        while left:
            leases = ACK_HEADER.findall(self._frames())
            self._socket.sendall(b"".join(b"ACK\nid:%s\n\n\0" % lease for lease in leases))
            left -= len(leases)
        self._call(b"UNSUBSCRIBE\nid:s\nreceipt:r\n\n\0", b"RECEIPT")

    def _call(self, frames: bytes, answer: bytes) -> None:
        self._socket.sendall(frames)
        if not (got := self._frames()).startswith(answer):
            raise BenchError(f"expected {answer!r} over STOMP, and got {got[:200]!r}")

    def _frames(self) -> bytes:
        """One or more, all whole."""
        while b"\0" not in self._rest:
            if not (more := self._socket.recv(1 << 20)):
                raise BenchError("the server closed a STOMP connection")
            self._rest += more
        whole, _, self._rest = self._rest.rpartition(b"\0")
        return whole.lstrip(b"\n")


def _rate(work: Callable[[int, int], None], count: int, window: int) -> float:
    started = time.monotonic()
    work(count, window)
    return count / (time.monotonic() - started)


def _command(fanq: Fanq, given: bytes, *words: str) -> tuple[float, bytes]:
    command, started = [str(programs.fanq()), *words, "--url", fanq.url], time.monotonic()
    done = subprocess.run(command, input=given, capture_output=True, check=True, env=environment())
    return time.monotonic() - started, done.stdout


def _result(work: str, runs: list[float], note: str | None = None) -> Result:
    return Result(work, Figure(Fanq.name, median(runs), "msg/s", tuple(runs)), None, note=note)
