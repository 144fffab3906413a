"""Takes one program's steps on one broker, and gathers the answer to each."""

import selectors
from dataclasses import dataclass, field

from .codec import Fields
from .connection import Connection
from .names import Names
from .program import CONNECT, DROP, SETTLEMENTS, Answer, Held, Method, connection_of
from .races import in_fixed_order

_UNASKED = ("basic.deliver", "basic.return", "basic.cancel", "basic.ack", "basic.nack")


@dataclass
class _Channel:
    unsettled: list[Held] = field(default_factory=list)
    is_transactional: bool = False
    settled_in_transaction: list[Held] = field(default_factory=list)
    is_no_ack: dict[str, bool] = field(default_factory=dict)
    is_confirming: bool = False
    published: int = 0
    unconfirmed: set[int] = field(default_factory=set)


class Client:
    def __init__(self, port: int, selector: selectors.BaseSelector) -> None:
        self._port, self._selector = port, selector
        self._names = Names()
        self._connections: dict[int, Connection] = {}
        self._channels: dict[int, _Channel] = {}
        self._received: Answer = []
        self._awaited_replies = 0
        self._declared: dict[tuple[str, str], None] = {}
        #: The last step as it was sent, or None if it had nothing to act on.
        self.sent: Method | None = None
        #: The deliveries that the last step settled or gave back, also by closing their channel.
        self.released: list[Held] = []

    @property
    def is_waiting(self) -> bool:
        """Whether the broker still owes a reply or a confirm."""
        return self._awaited_replies > 0 or any(c.unconfirmed for c in self._channels.values())

    def take(self, step: Method) -> None:
        self.released = []
        self.sent = self._resolve(step)
        if self.sent is None:
            return
        number, name, fields = self.sent
        if not number:
            return
        if name == DROP:
            self._disconnect(connection_of(number))
            return
        connection = self._open(number, fields.get("product", ""))
        if name == CONNECT:
            return
        channel = self._channels[number]
        connection.send(0 if name == "connection.close" else number, name, fields)
        if name not in (*SETTLEMENTS, "basic.publish") and not fields.get("no_wait"):
            self._awaited_replies = 1
        if name == "confirm.select":
            channel.is_confirming = True
        elif name == "basic.publish" and channel.is_confirming:
            channel.published += 1
            channel.unconfirmed.add(channel.published)
        elif name == "basic.consume":
            channel.is_no_ack[fields.get("consumer", "")] = bool(fields.get("no_ack"))
        elif name == "basic.recover":
            self.released, channel.unsettled = channel.unsettled, []
        elif name in SETTLEMENTS:
            self._settle(channel, name, fields)
        elif name == "tx.select":
            channel.is_transactional = True
        elif name == "tx.commit":
            self.released, channel.settled_in_transaction = channel.settled_in_transaction, []
        elif name == "tx.rollback":
            channel.unsettled += channel.settled_in_transaction
            channel.settled_in_transaction = []
        elif name.endswith(".declare") and not fields.get("passive"):
            kind = name.partition(".")[0]
            self._declared[kind, fields.get(kind, "")] = None

    def answer(self) -> Answer:
        """What has come since the last call."""
        received, self._received, self._awaited_replies = self._received, [], 0
        for channel in self._channels.values():
            channel.unconfirmed.clear()
        return in_fixed_order(self.sent, received, self._note_delivery) if received else []

    def disconnect(self) -> None:
        for index in list(self._connections):
            self._disconnect(index)

    def delete_all(self) -> None:
        """Asks to delete what the program declared, which would slow the programs after it."""
        for kind, name in self._declared:
            if name.startswith(("$", "amq.gen-#")) and not self._names.is_unknown(name):
                self._open(1).send(1, f"{kind}.delete", {kind: name})
                self._awaited_replies += 1

    def _resolve(self, step: Method) -> Method | None:
        if any(map(self._names.is_unknown, step.fields.values())):
            return None
        if "nth" not in step.fields:
            return step
        channel = self._channels.get(step.channel)
        if not channel or not channel.unsettled:
            return None
        fields = dict(step.fields)
        chosen = channel.unsettled[fields.pop("nth") % len(channel.unsettled)]
        tag = chosen.tag
        if fields.get("multiple"):
            # Which of the deliveries that raced have the lower tags is chance, so take them all.
            tag = max(each.tag for each in channel.unsettled if each.tag <= chosen.last_rival)
        return step._replace(fields={"tag": tag, **fields})

    def _settle(self, channel: _Channel, name: str, fields: Fields) -> None:
        tag = fields.get("tag", 0)
        tags = range(1, (tag or 1 << 64) + 1) if fields.get("multiple") else [tag]
        settled = [each for each in channel.unsettled if each.tag in tags]
        channel.unsettled = [each for each in channel.unsettled if each.tag not in tags]
        if channel.is_transactional:
            channel.settled_in_transaction += settled
        else:
            self.released = settled

    def _note_delivery(self, delivery: Method, tag: int, last_rival: int) -> None:
        if not (channel := self._channels.get(delivery.channel)):
            return
        if delivery.name == "basic.get-ok":
            is_settled = bool(self.sent and self.sent.fields.get("no_ack"))
        else:
            is_settled = channel.is_no_ack.get(delivery.fields["consumer"], False)
        if not is_settled:
            channel.unsettled.append(Held(delivery, tag, last_rival))

    def _open(self, number: int, product: str = "") -> Connection:
        index = connection_of(number)
        if index not in self._connections:
            opened = Connection(self._port, self._names, product)
            self._connections[index] = opened
            self._selector.register(opened.socket, selectors.EVENT_READ, lambda: self._read(index))
        if number not in self._channels:
            self._channels[number] = _Channel()
            self._connections[index].send(number, "channel.open", {}, more=True)
        return self._connections[index]

    def _disconnect(self, index: int) -> None:
        if connection := self._connections.pop(index, None):
            self._selector.unregister(connection.socket)
            connection.socket.close()
        for number in [each for each in self._channels if connection_of(each) == index]:
            self._forget(number)

    def _forget(self, number: int) -> None:
        if channel := self._channels.pop(number, None):
            self.released += channel.unsettled + channel.settled_in_transaction

    def _read(self, index: int) -> None:
        connection = self._connections[index]
        methods = connection.read()
        for method in [Method(0, DROP, {})] if methods is None else methods:
            if method.name not in _UNASKED:
                self._awaited_replies -= 1
            if method.channel == 0:
                self._received.append(method._replace(channel=2 * index + 1))
                if method.name == "connection.close":
                    connection.send(0, "connection.close-ok", {})
                self._disconnect(index)
                return
            self._handle(connection, method)

    def _handle(self, connection: Connection, method: Method) -> None:
        number, name, fields = method
        self._received.append(method)
        if name == "channel.close":
            connection.send(number, "channel.close-ok", {})
            self._awaited_replies = 0
        if name.startswith("channel.close"):
            self._forget(number)
        elif not (channel := self._channels.get(number)):
            return
        elif name in SETTLEMENTS:
            _confirm(channel, fields)
        elif name == "queue.declare-ok":
            self._declared["queue", fields.get("queue", "")] = None
        elif name == "basic.consume-ok" and self.sent:
            channel.is_no_ack[fields["consumer"]] = bool(self.sent.fields.get("no_ack"))


def _confirm(channel: _Channel, fields: Fields) -> None:
    tag = fields.get("tag", 0)
    channel.unconfirmed -= set(range(tag + 1)) if fields.get("multiple") else {tag}
