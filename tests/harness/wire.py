"""AMQP frame by frame, for what a client would not send and the order that it would hide."""

import socket
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pika import spec
from pika.amqp_object import Method

PROTOCOL_HEADER = b"AMQP\x00\x00\x09\x01"
METHOD, HEADER, BODY, HEARTBEAT = 1, 2, 3, 8
FRAME_MAX = 131072
CAPABILITIES = ("authentication_failure_close", "connection.blocked", "consumer_cancel_notify")
REPLY_NAMES = {
    320: "CONNECTION_FORCED",
    403: "ACCESS_REFUSED",
    404: "NOT_FOUND",
    405: "RESOURCE_LOCKED",
    406: "PRECONDITION_FAILED",
    501: "FRAME_ERROR",
    503: "COMMAND_INVALID",
    504: "CHANNEL_ERROR",
    505: "UNEXPECTED_FRAME",
    530: "NOT_ALLOWED",
    540: "NOT_IMPLEMENTED",
    541: "INTERNAL_ERROR",
}

Step = Method | bytes


def frame(kind: int, payload: bytes = b"", channel: int = 1) -> bytes:
    return struct.pack(">BHI", kind, channel, len(payload)) + payload + b"\xce"


def sized(data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + data


def entry(key: str, typed_value: bytes) -> bytes:
    return bytes([len(key)]) + key.encode() + typed_value


def method_frame(method: Any, channel: int = 1, table: bytes | None = None) -> bytes:
    """`table` holds encoded entries, which take the place of the method's empty arguments."""
    payload = struct.pack(">I", method.INDEX) + b"".join(method.encode())
    return frame(METHOD, payload if table is None else payload[:-4] + sized(table), channel)


def header_frame(size: int, properties: bytes = b"\0\0", channel: int = 1) -> bytes:
    return frame(HEADER, struct.pack(">HHQ", 60, 0, size) + properties, channel)


def only_headers(entries: bytes) -> bytes:
    """The encoded properties of a message that has these headers and nothing else."""
    return b"\x20\x00" + sized(entries)


def publish(
    body: bytes = b"m",
    key: str = "q",
    exchange: str = "",
    *,
    mandatory: bool = False,
    raw: bytes | None = None,
    **properties: Any,
) -> bytes:
    """The frames of one message on channel 1. `raw` gives its properties already encoded."""
    method = spec.Basic.Publish(exchange=exchange, routing_key=key, mandatory=mandatory)
    encoded = raw or b"".join(spec.BasicProperties(**properties).encode())
    room = FRAME_MAX - 8
    parts = [frame(BODY, body[start : start + room]) for start in range(0, len(body), room)]
    return b"".join([method_frame(method), header_frame(len(body), encoded), *parts])


@dataclass
class Received:
    """A method, whose fields read as attributes, and the content that followed it."""

    channel: int
    method: Any
    properties: bytes = b""
    parts: list[bytes] = field(default_factory=list)

    @property
    def body(self) -> bytes:
        return b"".join(self.parts)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.method, name)


class Wire:
    """One socket. Methods go to channel 1, or to 0 if they belong to the connection."""

    def __init__(self, address: tuple[str, int]) -> None:
        self.socket = socket.create_connection(address, timeout=20)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self.socket.makefile("rb")

    def close(self) -> None:
        self._input.close()
        self.socket.close()

    def log_in(
        self,
        mechanism: str = "PLAIN",
        response: bytes = b"\0guest\0guest",
        capabilities: Iterable[str] = CAPABILITIES,
    ) -> Received:
        """Answers connection.start, and returns it."""
        start = self.call(PROTOCOL_HEADER, "Connection.Start")
        properties = {"capabilities": dict.fromkeys(capabilities, True)}
        self.send(spec.Connection.StartOk(properties, mechanism, response))
        return start

    def tune(
        self,
        vhost: str = "/",
        channel_max: int = 2047,
        frame_max: int = FRAME_MAX,
        heartbeat: int = 0,
    ) -> Received:
        """Answers connection.tune, asks to open the virtual host, and returns the offer."""
        [offer] = self.expect("Connection.Tune")
        tune_ok = spec.Connection.TuneOk(channel_max, frame_max, heartbeat)
        self.send(tune_ok, spec.Connection.Open(vhost))
        return offer

    def send(self, *steps: Step, channel: int = 1) -> None:
        self.socket.sendall(b"".join(_encode(step, channel) for step in steps))

    def call(self, step: Step, answer: str | None = None, channel: int = 1) -> Received:
        """Sends a method, and returns its -ok or the answer that is named."""
        self.send(step, channel=channel)
        return self.expect(answer or f"{getattr(step, 'NAME', '')}Ok")[0]

    def expect(self, *names: str) -> list[Received]:
        """Exactly these methods come next."""
        found = []
        for name in names:
            received = self.receive()
            assert received, f"the socket closed before {name}"
            assert name == received.NAME, f"expected {name}, got {received.method}"
            found.append(received)
        return found

    def until(self, *names: str) -> Received:
        """Skips to the first of these methods."""
        while received := self.receive():
            if received.NAME in names:
                return received
            assert not received.NAME.endswith(".Close"), received.method
        raise AssertionError(f"the socket closed before {names}")

    def sync(self, channel: int = 1) -> None:
        """Shows that the channel is open, and that nothing comes before the next answer."""
        self.call(spec.Exchange.Declare(exchange="amq.direct", passive=True), channel=channel)

    def refuses(self, steps: list[Step], expected: str, *, blames_last: bool = True) -> None:
        """`expected` is `channel` or `connection`, the reply code, and a part of the text."""
        scope, code, detail = f"{expected} ".split(" ", 2)
        self.send(*steps)
        close = self.until("Channel.Close", "Connection.Close")
        assert (close.NAME, close.reply_code) == (f"{scope.title()}.Close", int(code)), close
        assert close.reply_text.split(" - ")[0] == REPLY_NAMES[int(code)], close
        assert detail.strip() in close.reply_text, close
        if blames_last:
            ids = struct.unpack_from(">HH", _encode(steps[-1], 1), 7)
            assert (close.class_id, close.method_id) == ids, close
        if scope == "channel":
            self.send(frame(METHOD, spec.Channel.CloseOk.INDEX.to_bytes(4)))
            self.call(spec.Channel.Open())

    def receive(self) -> Received | None:
        """The next method, or None once the server has closed the socket."""
        while (first := self.read_frame()) and first[0] == HEARTBEAT:
            pass
        if not first:
            return None
        kind, channel, payload = first
        assert kind == METHOD, first
        method: Any = spec.methods[int.from_bytes(payload[:4])]()
        method.decode(payload, 4)
        received = Received(channel, method)
        if spec.has_content(method.INDEX):
            header = self._read_content(HEADER, channel)
            received.properties, missing = header[12:], int.from_bytes(header[4:12])
            while missing:
                received.parts.append(self._read_content(BODY, channel))
                missing -= len(received.parts[-1])
        return received

    def read_frame(self) -> tuple[int, int, bytes] | None:
        try:
            start = self._input.read(7)
        except ConnectionResetError:
            return None
        if not start:
            return None
        kind, channel, size = struct.unpack(">BHI", start)
        rest = self._input.read(size + 1)
        assert rest[size:] == b"\xce"
        return kind, channel, rest[:size]

    def _read_content(self, kind: int, channel: int) -> bytes:
        found = self.read_frame()
        assert found, "the socket closed amid content"
        assert found[:2] == (kind, channel), found
        return found[2]


def _encode(step: Step, channel: int) -> bytes:
    if isinstance(step, bytes):
        return step
    return method_frame(step, 0 if step.NAME.startswith("Connection.") else channel)
