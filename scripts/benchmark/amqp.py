"""As much of an AMQP 0-9-1 client as it takes for the loads that `fanq bench` lacks."""

import socket
import struct
from collections.abc import Iterable, Mapping
from itertools import islice

from .process import LOOPBACK, BenchError

Method = tuple[int, int]
Table = Mapping[str, str | int]

START, START_OK, TUNE, TUNE_OK = (10, 10), (10, 11), (10, 30), (10, 31)
OPEN, OPEN_OK, CHANNEL_OPEN, CHANNEL_OPEN_OK = (10, 40), (10, 41), (20, 10), (20, 11)
DECLARE, DECLARE_OK, CONSUME, CONSUME_OK = (50, 10), (50, 11), (60, 20), (60, 21)
PUBLISH, DELIVER, ACK = (60, 40), (60, 60), (60, 80)
CONFIRM, CONFIRM_OK = (85, 10), (85, 11)

METHOD_FRAME, HEADER_FRAME, BODY_FRAME, HEARTBEAT_FRAME, FRAME_END = 1, 2, 3, 8, b"\xce"
HAS_HEADERS_AND_MODE, PERSISTENT, BODY = 0x3000, b"\x02", bytes(range(256))
#: How many publishes are sent before their confirms are awaited.
WINDOW = 1_000
FRAME_HEADER = struct.Struct(">BHI")
CHANNEL = 1
RESERVED, EMPTY_TABLE = bytes(2), bytes(4)
NO_FLAGS, PASSIVE, DURABLE = b"\x00", b"\x01", b"\x02"
NO_ACK = b"\x02"


class Connection:
    """Has one channel, and the limits and the heartbeat that the server proposes."""

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection((LOOPBACK, port), timeout=60)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._socket.makefile("rb")
        self._published = self._delivered = 0
        self._socket.sendall(b"AMQP\x00\x00\x09\x01")
        self._expect(START)
        login = b"\0guest\0guest"
        response = struct.pack(">I", len(login)) + login
        self._send(0, START_OK, EMPTY_TABLE + _short("PLAIN") + response + _short("en_US"))
        tuning = self._expect(TUNE)
        self.heartbeat_seconds = int.from_bytes(tuning[-2:])
        self._send(0, TUNE_OK, tuning)
        self._send(0, OPEN, _short("/") + _short("") + NO_FLAGS)
        self._expect(OPEN_OK)
        self._send(CHANNEL, CHANNEL_OPEN, _short(""))
        self._expect(CHANNEL_OPEN_OK)

    def close(self) -> None:
        self._input.close()
        self._socket.close()

    def declare(self, queue: str, arguments: Table) -> None:
        self._send(CHANNEL, DECLARE, RESERVED + _short(queue) + DURABLE + _table(arguments))
        self._expect(DECLARE_OK)

    def subscribe(self, queue: str, consumers: Mapping[str, Table], no_ack: bool = True) -> None:
        """`consumers` gives the arguments for each consumer tag."""
        start, flags = RESERVED + _short(queue), NO_ACK if no_ack else NO_FLAGS
        rest = iter(consumers.items())
        while batch := list(islice(rest, WINDOW)):
            calls = (start + _short(tag) + flags + _table(arguments) for tag, arguments in batch)
            self._socket.sendall(b"".join(_method(CHANNEL, CONSUME, call) for call in calls))
            for _ in batch:
                self._expect(CONSUME_OK)

    def publish(self, queue: str, messages: Iterable[Table]) -> None:
        """Sends a message for each table of headers, and returns when all are confirmed."""
        if not self._published:
            self._send(CHANNEL, CONFIRM, NO_FLAGS)
            self._expect(CONFIRM_OK)
        call = _method(CHANNEL, PUBLISH, RESERVED + _short("") + _short(queue) + NO_FLAGS)
        start = struct.pack(">HHQH", PUBLISH[0], 0, len(BODY), HAS_HEADERS_AND_MODE)
        body, rest = _frame(BODY_FRAME, CHANNEL, BODY), iter(messages)
        while batch := list(islice(rest, WINDOW)):
            heads = (_frame(HEADER_FRAME, CHANNEL, start + _table(it) + PERSISTENT) for it in batch)
            self._socket.sendall(b"".join(call + head + body for head in heads))
            self._published += len(batch)
            while int.from_bytes(self._expect(ACK)[:8]) < self._published:
                pass

    def await_deliveries(self, total: int) -> None:
        """Until this many have come since the connection was opened."""
        while self._delivered < total:
            self._next_method()

    def count(self, queue: str) -> int:
        self._send(CHANNEL, DECLARE, RESERVED + _short(queue) + PASSIVE + EMPTY_TABLE)
        return int.from_bytes(self._expect(DECLARE_OK)[-8:-4])

    def start_consuming(self, queue: str) -> None:
        """Declares a durable queue and a consumer, without waiting for the answers."""
        name = RESERVED + _short(queue)
        self._send(CHANNEL, DECLARE, name + DURABLE + EMPTY_TABLE)
        self._send(CHANNEL, CONSUME, name + _short("") + NO_FLAGS + EMPTY_TABLE)

    def await_consuming(self) -> None:
        self._expect(DECLARE_OK)
        self._expect(CONSUME_OK)

    def beat(self) -> None:
        self._socket.sendall(FRAME_HEADER.pack(HEARTBEAT_FRAME, 0, 0) + FRAME_END)

    def _send(self, channel: int, method: Method, arguments: bytes) -> None:
        self._socket.sendall(_method(channel, method, arguments))

    def _expect(self, method: Method) -> bytes:
        """Returns the arguments of the next method that is no delivery, which must be this one."""
        while (found := self._next_method())[0] == DELIVER:
            pass
        if found[0] != method:
            raise BenchError(f"expected the AMQP method {method}, and got {found!r}")
        return found[1]

    def _next_method(self) -> tuple[Method, bytes]:
        kind = HEARTBEAT_FRAME
        while kind != METHOD_FRAME:
            kind, _, size = FRAME_HEADER.unpack(self._read(FRAME_HEADER.size))
            payload = self._read(size + len(FRAME_END))
        method: Method = struct.unpack_from(">HH", payload)
        self._delivered += method == DELIVER
        return method, payload[4:size]

    def _read(self, size: int) -> bytes:
        if len(data := self._input.read(size)) < size:
            raise BenchError("the server closed an AMQP connection")
        return data


def _frame(kind: int, channel: int, payload: bytes) -> bytes:
    return FRAME_HEADER.pack(kind, channel, len(payload)) + payload + FRAME_END


def _method(channel: int, method: Method, arguments: bytes) -> bytes:
    return _frame(METHOD_FRAME, channel, struct.pack(">HH", *method) + arguments)


def _table(table: Table) -> bytes:
    fields = b"".join(_short(name) + _value(value) for name, value in table.items())
    return struct.pack(">I", len(fields)) + fields


def _value(value: str | int) -> bytes:
    if isinstance(value, int):
        return struct.pack(">cq", b"l", value)
    encoded = value.encode()
    return struct.pack(">cI", b"S", len(encoded)) + encoded


def _short(text: str) -> bytes:
    encoded = text.encode()
    return bytes([len(encoded)]) + encoded
