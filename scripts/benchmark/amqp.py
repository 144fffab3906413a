"""As much of an AMQP 0-9-1 client as it takes to count a queue or to wait on one."""

import socket
import struct

from .process import LOOPBACK, BenchError

Method = tuple[int, int]

START, START_OK, TUNE, TUNE_OK = (10, 10), (10, 11), (10, 30), (10, 31)
OPEN, OPEN_OK, CHANNEL_OPEN, CHANNEL_OPEN_OK = (10, 40), (10, 41), (20, 10), (20, 11)
DECLARE, DECLARE_OK, CONSUME, CONSUME_OK = (50, 10), (50, 11), (60, 20), (60, 21)

METHOD_FRAME, HEARTBEAT_FRAME, FRAME_END = 1, 8, b"\xce"
FRAME_HEADER = struct.Struct(">BHI")
CHANNEL = 1
RESERVED, EMPTY_TABLE = bytes(2), bytes(4)
NO_FLAGS, PASSIVE, DURABLE = b"\x00", b"\x01", b"\x02"


class Connection:
    """Has one channel, and the limits and the heartbeat that the server proposes."""

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection((LOOPBACK, port), timeout=60)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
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
        self._socket.close()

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
        payload = struct.pack(">HH", *method) + arguments
        header = FRAME_HEADER.pack(METHOD_FRAME, channel, len(payload))
        self._socket.sendall(header + payload + FRAME_END)

    def _expect(self, method: Method) -> bytes:
        """Returns the arguments of the next method, which must be this one."""
        kind = HEARTBEAT_FRAME
        while kind == HEARTBEAT_FRAME:
            kind, _, size = FRAME_HEADER.unpack(self._read(FRAME_HEADER.size))
            payload = self._read(size + len(FRAME_END))[:size]
        if struct.unpack_from(">HH", payload) != method:
            raise BenchError(f"expected the AMQP method {method}, and got {payload!r}")
        return payload[4:]

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := self._socket.recv(size - len(data))):
                raise BenchError("the server closed an AMQP connection")
            data += more
        return data


def _short(text: str) -> bytes:
    encoded = text.encode()
    return bytes([len(encoded)]) + encoded
