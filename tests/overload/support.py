"""Raw clients of each protocol, and the check that other clients are still served."""

import contextlib
import socket
from pathlib import Path

from pika.spec import Basic, Channel, Confirm

from tests.harness.amqp import declare
from tests.harness.sdk import API, Sdk
from tests.harness.wire import Wire, publish
from tests.stomp import support as stomp

MIB = 1 << 20


class Clients:
    def __init__(self, server, queue, stack):
        self.server, self.queue, self._stack = server, queue, stack
        self.proc = Path(f"/proc/{server.process.pid}")
        self.messages = f"{API}/queues/{queue.id}/messages"

    def _closing(self, client):
        return self._stack.enter_context(contextlib.closing(client))

    def socket(self, protocol):
        address = "127.0.0.1", self.server.ports[protocol]
        return self._closing(socket.create_connection(address, timeout=20))

    def amqp(self, channels=1):
        wire = self._closing(Wire(("127.0.0.1", self.server.ports["amqp"])))
        wire.log_in()
        wire.tune()
        wire.expect("Connection.OpenOk")
        for channel in range(1, channels + 1):
            wire.call(Channel.Open(), channel=channel)
        return wire

    def stomp(self):
        wire = self._closing(stomp.Wire(self.server))
        wire.send("CONNECT", accept_version="1.2")
        wire.expect("CONNECTED")
        return wire

    def fill(self, count, size):
        wire = self.amqp()
        wire.call(Confirm.Select())
        for _ in range(count):
            wire.call(publish(b"x" * size), "Basic.Ack")

    def open_files(self):
        return len(list((self.proc / "fd").iterdir()))

    def assert_others_are_served(self):
        """A message goes in and out through each protocol."""
        amqp, text = self.amqp(), self.stomp()
        amqp.call(declare("others"))
        queue = Sdk(self.server).find_queue("others")
        queue.put("from REST")
        assert amqp.call(Basic.Get(queue="others", no_ack=True)).body == b"from REST"
        text.call("SEND", b"from STOMP", destination=queue.id)
        assert queue.contents() == ["from STOMP"]
        text.subscribe(queue.id)
        amqp.send(publish(b"from AMQP", "others"))
        assert text.expect("MESSAGE").body == b"from AMQP"


def http_head(method, target, length=0):
    lines = [f"{method} {target} HTTP/1.1", "host: 127.0.0.1", f"content-length: {length}"]
    return "\r\n".join([*lines, "content-type: application/json", "", ""]).encode()


def push_until_stuck(connection, data, most=512 * MIB):
    """Repeats `data` until the server stops taking it, which it must within `most` bytes."""
    connection.settimeout(1)
    with contextlib.suppress(TimeoutError):
        for _ in range(most // len(data)):
            connection.sendall(data)
        raise AssertionError(f"the server took {most} bytes from a client that reads nothing")
