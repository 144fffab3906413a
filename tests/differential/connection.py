"""One socket to a broker, read only when a poll says so, so that one thread can serve hundreds."""

import functools
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress

from .codec import WITH_CONTENT, Decoder, Fields, encode
from .names import Names
from .program import Method

_CAPABILITIES = {"consumer_cancel_notify": True, "authentication_failure_close": True}
_LOGIN = {"mechanism": "PLAIN", "response": "\0guest\0guest", "locale": "en_US"}
_GREETINGS = ("connection.start", "connection.tune", "connection.open-ok", "channel.open-ok")


@functools.cache
def _handshake(product: str) -> bytes:
    """Sent all at once, since no part depends on an answer."""
    properties = {"capabilities": _CAPABILITIES, "product": product}
    return (
        b"AMQP\x00\x00\x09\x01"
        + encode(0, "connection.start-ok", {"properties": properties, **_LOGIN})
        + encode(0, "connection.tune-ok", {"channel_max": 2047, "frame_max": 131072})
        + encode(0, "connection.open", {"vhost": "/"})
    )


class Connection:
    def __init__(self, port: int, names: Names, product: str) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._outward, self._inward = names.outward, names.inward
        self._unsent, self._input = _handshake(product), b""
        self._incomplete: dict[int, Method] = {}
        self._missing_bytes: dict[int, int] = {}

    def send(self, channel: int, name: str, fields: Fields, *, more: bool = False) -> None:
        self._unsent += encode(channel, name, fields, self._outward)
        if not more:
            # The next read reports a socket that the broker has closed.
            with suppress(ConnectionError):
                self.socket.sendall(self._unsent)
            self._unsent = b""

    def read(self) -> list[Method] | None:
        """The methods that have arrived whole, or None once the broker has closed the socket."""
        try:
            data = self.socket.recv(1 << 16)
        except ConnectionError:
            return None
        self._input += data
        return [each for each in self._methods() if each.name not in _GREETINGS] if data else None

    def _methods(self) -> Iterator[Method]:
        for kind, channel, payload in self._frames():
            if kind == 1:
                method = Method(channel, *Decoder(payload, self._inward).method())
                if method.name in WITH_CONTENT:
                    self._incomplete[channel] = method
                else:
                    yield method
                continue
            fields = self._incomplete[channel].fields
            if kind == 2:
                self._missing_bytes[channel], properties = Decoder(payload, self._inward).header()
                fields.update(body="", **properties)
            else:
                self._missing_bytes[channel] -= len(payload)
                fields["body"] += payload.decode()
            if not self._missing_bytes[channel]:
                yield self._incomplete.pop(channel)

    def _frames(self) -> Iterator[tuple[int, int, bytes]]:
        while len(self._input) >= 8:
            kind, channel, size = struct.unpack_from(">BHI", self._input)
            if len(self._input) < size + 8:
                return
            payload, self._input = self._input[7 : 7 + size], self._input[size + 8 :]
            yield kind, channel, payload
