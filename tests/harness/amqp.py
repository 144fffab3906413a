"""pika, pointed at a test server, with its callbacks folded away."""

import contextlib
import ssl
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pika
import pytest
from pika import spec
from pika.exceptions import AMQPError, ChannelClosedByBroker

from .access import User
from .wire import CAPABILITIES, Wire


def x(**arguments: Any) -> dict[str, Any]:
    """`x(max_length=1)` is `{"x-max-length": 1}`."""
    return {f"x-{name.replace('_', '-')}": value for name, value in arguments.items()}


def declare(
    queue: str = "q",
    *,
    passive: bool = False,
    durable: bool = True,
    exclusive: bool = False,
    auto_delete: bool = False,
    **arguments: Any,
) -> spec.Queue.Declare:
    """What `Channel.declare` sends, as a step for a `Wire`."""
    flags = passive, durable, exclusive, auto_delete
    return spec.Queue.Declare(0, queue, *flags, arguments=x(**arguments))


@dataclass(frozen=True)
class Message:
    """The fields of the deliver or get-ok method read as attributes."""

    method: Any
    properties: Any
    body: str

    @property
    def headers(self) -> dict[str, Any]:
        return self.properties.headers or {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self.method, name)


class Channel:
    """Queues are durable, messages persistent and the queue `q`, unless a test says otherwise.

    pika's own methods remain available.
    """

    def __init__(self, connection: Any) -> None:
        self.pika = connection.channel()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.pika, name)

    def sibling(self) -> "Channel":
        return Channel(self.connection)

    def declare(self, queue: str = "q", **options: Any) -> Any:
        wanted = declare(queue, **options)
        flags = wanted.passive, wanted.durable, wanted.exclusive, wanted.auto_delete
        return self.queue_declare(queue, *flags, wanted.arguments).method

    def bound(self, exchange: str, key: str = "", queue: str = "q", arguments: Any = None) -> None:
        self.declare(queue)
        self.queue_bind(queue, exchange, key, arguments)

    def send(self, *bodies: str, key: str = "q", exchange: str = "", **properties: Any) -> None:
        encoded = pika.BasicProperties(**{"delivery_mode": 2, **properties})
        for body in bodies:
            self.basic_publish(exchange, key, body.encode(), encoded)

    def count(self, queue: str = "q") -> int:
        return int(self.declare(queue, passive=True).message_count)

    def exists(self, queue: str = "q", *, exchange: str | None = None) -> bool:
        """Asks on another channel, since the answer may close it."""
        try:
            with self.connection.channel() as probe:
                if exchange:
                    probe.exchange_declare(exchange, passive=True)
                else:
                    probe.queue_declare(queue, passive=True)
        except ChannelClosedByBroker as closed:
            if closed.reply_code != 404:
                raise
            return False
        return True

    def get(self, queue: str = "q", *, auto_ack: bool = False) -> Message | None:
        method, properties, body = self.basic_get(queue, auto_ack)
        return Message(method, properties, body.decode()) if method else None

    def drain(self, queue: str = "q") -> list[str]:
        return [message.body for message in iter(lambda: self.get(queue, auto_ack=True), None)]

    def consume(self, queue: str = "q", tag: str | None = None, **options: Any) -> "Consumer":
        return Consumer(self, queue, tag, **options)

    def sync(self) -> None:
        self.exchange_declare("amq.direct", passive=True)

    @contextlib.contextmanager
    def refused(self, code: int, detail: str = "") -> Iterator[None]:
        with pytest.raises(ChannelClosedByBroker) as raised:
            yield
        assert raised.value.reply_code == code, raised.value
        assert detail in raised.value.reply_text, raised.value


class Consumer:
    def __init__(
        self,
        channel: Channel,
        queue: str,
        tag: str | None,
        *,
        auto_ack: bool = False,
        ack_each: bool = False,
        exclusive: bool = False,
        **arguments: Any,
    ) -> None:
        self.channel = channel
        self._ack_each = ack_each
        self._inbox: list[Message] = []
        self.tag = channel.basic_consume(
            queue, self._receive, auto_ack, exclusive, tag, x(**arguments)
        )

    def take(self, count: int, timeout: float = 20) -> list[Message]:
        """Waits for this many messages, and fails if more come."""
        connection, deadline = self.channel.connection, time.monotonic() + timeout
        while len(self._inbox) < count and time.monotonic() < deadline:
            connection.process_data_events(0.05)
        self.channel.sync()
        connection.sleep(0.05)
        taken, self._inbox = self._inbox, []
        assert len(taken) == count, f"{self.tag} got {[message.body for message in taken]}"
        return taken

    def expect(self, *bodies: str) -> list[Message]:
        """Exactly these arrive, in this order."""
        taken = self.take(len(bodies))
        assert [message.body for message in taken] == list(bodies)
        return taken

    def cancel(self) -> None:
        self.channel.basic_cancel(self.tag)

    def _receive(self, channel: Any, method: Any, properties: Any, body: bytes) -> None:
        self._inbox.append(Message(method, properties, body.decode()))
        if self._ack_each:
            channel.basic_ack(method.delivery_tag)


class Broker:
    """Opens connections to one loopback port, and closes them all at the end."""

    def __init__(
        self, port: int, host: str = "127.0.0.1", tls: ssl.SSLContext | None = None
    ) -> None:
        self.tls = tls
        self.address = host, port
        self.url = f"amqp://guest:guest@{host}:{port}"
        self._connections: list[Any] = []

    def channel(self, vhost: str = "/", user: User | None = None) -> Channel:
        """A channel on a new connection."""
        parameters = pika.ConnectionParameters(*self.address, vhost)
        if user:
            parameters.credentials = pika.PlainCredentials(user.name, user.password)
        if self.tls:
            parameters.ssl_options = pika.SSLOptions(self.tls, self.address[0])
        connection = pika.BlockingConnection(parameters)
        self._connections.append(connection)
        return Channel(connection)

    def socket(self) -> Wire:
        self._connections.append(wire := Wire(self.address))
        return wire

    def wire(self, capabilities: Iterable[str] = CAPABILITIES, **tuning: Any) -> Wire:
        """A new connection with channel 1 open."""
        wire = self.socket()
        wire.log_in(capabilities=capabilities)
        wire.tune(**tuning)
        wire.expect("Connection.OpenOk")
        wire.call(spec.Channel.Open())
        return wire

    def close(self) -> None:
        # pika can wait for ever after a failure, which is when pytest lifts its timeout.
        closer = threading.Thread(target=self._close_all, daemon=True)
        closer.start()
        closer.join(10)
        assert not closer.is_alive(), "a connection did not close"

    def _close_all(self) -> None:
        while self._connections:
            # The test may have had the server close it.
            with contextlib.suppress(AMQPError):
                self._connections.pop().close()
