"""AMQP methods and properties as dictionaries. Unlike pika, it keeps the type of each value."""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

Fields = dict[str, Any]
Rename = Callable[[str], str]


class Typed(NamedTuple):
    """A table value whose letter is not the usual one for its Python type."""

    letter: str
    value: Any

    def __repr__(self) -> str:
        return f"{self.letter}:{self.value!r}"


# After the colon: `s` short string, `S` long string, `T` table, `?` flag, or a struct format.
_CLOSE = "code:H text:s class:H method:H"
_ROUTE = "exchange:s key:s"
_EXCHANGE_BINDING = "_:H destination:s source:s key:s no_wait:? arguments:T"
_METHODS = {
    "connection.start": (10, 10, ""),
    "connection.start-ok": (10, 11, "properties:T mechanism:s response:S locale:s"),
    "connection.tune": (10, 30, ""),
    "connection.tune-ok": (10, 31, "channel_max:H frame_max:I heartbeat:H"),
    "connection.open": (10, 40, "vhost:s _:s _:?"),
    "connection.open-ok": (10, 41, ""),
    "connection.close": (10, 50, _CLOSE),
    "connection.close-ok": (10, 51, ""),
    "channel.open": (20, 10, "_:s"),
    "channel.open-ok": (20, 11, ""),
    "channel.close": (20, 40, _CLOSE),
    "channel.close-ok": (20, 41, ""),
    "exchange.declare": (
        40,
        10,
        "_:H exchange:s type:s passive:? durable:? auto_delete:? internal:? no_wait:? arguments:T",
    ),
    "exchange.declare-ok": (40, 11, ""),
    "exchange.delete": (40, 20, "_:H exchange:s if_unused:? no_wait:?"),
    "exchange.delete-ok": (40, 21, ""),
    "exchange.bind": (40, 30, _EXCHANGE_BINDING),
    "exchange.bind-ok": (40, 31, ""),
    "exchange.unbind": (40, 40, _EXCHANGE_BINDING),
    "exchange.unbind-ok": (40, 51, ""),
    "queue.declare": (
        50,
        10,
        "_:H queue:s passive:? durable:? exclusive:? auto_delete:? no_wait:? arguments:T",
    ),
    "queue.declare-ok": (50, 11, "queue:s messages:I consumers:I"),
    "queue.bind": (50, 20, f"_:H queue:s {_ROUTE} no_wait:? arguments:T"),
    "queue.bind-ok": (50, 21, ""),
    "queue.purge": (50, 30, "_:H queue:s no_wait:?"),
    "queue.purge-ok": (50, 31, "messages:I"),
    "queue.delete": (50, 40, "_:H queue:s if_unused:? if_empty:? no_wait:?"),
    "queue.delete-ok": (50, 41, "messages:I"),
    "queue.unbind": (50, 50, f"_:H queue:s {_ROUTE} arguments:T"),
    "queue.unbind-ok": (50, 51, ""),
    "basic.qos": (60, 10, "size:I count:H global:?"),
    "basic.qos-ok": (60, 11, ""),
    "basic.consume": (
        60,
        20,
        "_:H queue:s consumer:s no_local:? no_ack:? exclusive:? no_wait:? arguments:T",
    ),
    "basic.consume-ok": (60, 21, "consumer:s"),
    "basic.cancel": (60, 30, "consumer:s no_wait:?"),
    "basic.cancel-ok": (60, 31, "consumer:s"),
    "basic.publish": (60, 40, f"_:H {_ROUTE} mandatory:? immediate:?"),
    "basic.return": (60, 50, f"code:H text:s {_ROUTE}"),
    "basic.deliver": (60, 60, f"consumer:s tag:Q redelivered:? {_ROUTE}"),
    "basic.get": (60, 70, "_:H queue:s no_ack:?"),
    "basic.get-ok": (60, 71, f"tag:Q redelivered:? {_ROUTE} messages:I"),
    "basic.get-empty": (60, 72, ""),
    "basic.ack": (60, 80, "tag:Q multiple:?"),
    "basic.reject": (60, 90, "tag:Q requeue:?"),
    "basic.recover": (60, 110, "requeue:?"),
    "basic.recover-ok": (60, 111, ""),
    "basic.nack": (60, 120, "tag:Q multiple:? requeue:?"),
    "confirm.select": (85, 10, "no_wait:?"),
    "confirm.select-ok": (85, 11, ""),
    "tx.select": (90, 10, ""),
    "tx.select-ok": (90, 11, ""),
    "tx.commit": (90, 20, ""),
    "tx.commit-ok": (90, 21, ""),
    "tx.rollback": (90, 30, ""),
    "tx.rollback-ok": (90, 31, ""),
}
_PROPERTY_LAYOUT = (
    "content_type:s content_encoding:s headers:T delivery_mode:B priority:B correlation_id:s "
    "reply_to:s expiration:s message_id:s timestamp:Q type:s user_id:s app_id:s cluster_id:s"
)
_NUMBERS = {
    letter: struct.Struct(f">{form}")
    for letter, form in zip("tbBsuIilfdT", "?bBhHiIqfdQ", strict=True)
}
_INTEGERS = {form: struct.Struct(f">{form}") for form in "BHIQ"}
_EMPTY: Fields = {"s": "", "S": "", "T": {}}
WITH_CONTENT = ("basic.publish", "basic.return", "basic.deliver", "basic.get-ok")


def _layout(text: str) -> list[tuple[str, str]]:
    return [(field[:-2], field[-1]) for field in text.split()]


_BY_NAME = {
    name: (struct.pack(">HH", class_id, method_id), _layout(layout))
    for name, (class_id, method_id, layout) in _METHODS.items()
}
_BY_ID = {ids: (name, layout) for name, (ids, layout) in _BY_NAME.items()}
_PROPERTIES = [(0x8000 >> n, *field) for n, field in enumerate(_layout(_PROPERTY_LAYOUT))]


def encode(channel: int, method: str, fields: Fields, rename: Rename = str) -> bytes:
    """All frames of a method. An absent field is zero or empty. Every text passes `rename`."""
    ids, layout = _BY_NAME[method]
    payload, bit = bytearray(ids), 0
    for name, form in layout:
        if form == "?":
            if not bit:
                payload.append(0)
            payload[-1] |= bool(fields.get(name)) << bit
            bit += 1
        else:
            payload += _encode_field(form, fields.get(name, _EMPTY.get(form, 0)), rename)
    frames = _frame(1, channel, bytes(payload))
    if method in WITH_CONTENT:
        body = fields.get("body", "").encode()
        present = [each for each in _PROPERTIES if each[1] in fields]
        header = struct.pack(">HHQH", 60, 0, len(body), sum(flag for flag, _, _ in present))
        header += b"".join(_encode_field(form, fields[name], rename) for _, name, form in present)
        frames += _frame(2, channel, header) + (_frame(3, channel, body) if body else b"")
    return frames


def _frame(kind: int, channel: int, payload: bytes) -> bytes:
    return struct.pack(">BHI", kind, channel, len(payload)) + payload + b"\xce"


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data


def _encode_field(form: str, value: Any, rename: Rename) -> bytes:
    if form == "s":
        text = rename(value).encode()
        return bytes([len(text)]) + text
    if form == "S":
        return _sized(rename(value).encode())
    if form == "T":
        entries = (_encode_field("s", k, str) + _encode_value(v, rename) for k, v in value.items())
        return _sized(b"".join(entries))
    return _INTEGERS[form].pack(value)


def _encode_value(value: Any, rename: Rename) -> bytes:
    match value:
        case Typed("x", data):
            return b"x" + _sized(data)
        case Typed("D", data):
            return b"D" + bytes(data)
        case Typed(letter, number):
            return letter.encode() + _NUMBERS[letter].pack(number)
        case bool():
            return b"t" + bytes([value])
        case int():
            return b"I" + _NUMBERS["I"].pack(value)
        case str():
            return b"S" + _encode_field("S", value, rename)
        case list():
            return b"A" + _sized(b"".join(_encode_value(item, rename) for item in value))
        case dict():
            return b"F" + _encode_field("T", value, rename)
    assert value is None, value
    return b"V"


class Decoder:
    """Reads one frame's payload. What is zero or empty in a method is left out."""

    def __init__(self, payload: bytes, rename: Rename) -> None:
        self._payload, self._at, self._rename = payload, 0, rename

    def method(self) -> tuple[str, Fields]:
        method, layout = _BY_ID[self._take(4)]
        fields, bit, flags = {}, 0, 0
        for name, form in layout:
            if form == "?":
                flags = flags if bit else self._take(1)[0]
                value: Any = bool(flags >> bit & 1)
                bit += 1
            else:
                value = self._field(form)
            if value:
                fields[name] = value
        return method, fields

    def header(self) -> tuple[int, Fields]:
        """The body's size, and the properties."""
        size, flags = struct.unpack(">4xQH", self._take(14))
        return size, {name: self._field(form) for flag, name, form in _PROPERTIES if flags & flag}

    def _take(self, size: int) -> bytes:
        self._at += size
        return self._payload[self._at - size : self._at]

    def _field(self, form: str) -> Any:
        if form in "sS":
            size = int.from_bytes(self._take(1 if form == "s" else 4))
            return self._rename(self._take(size).decode(errors="backslashreplace"))
        if form == "T":
            end, table = self._end(), {}
            while self._at < end:
                key = self._field("s")
                # A dictionary would hide that a key came twice.
                table[f"{key} again" if key in table else key] = self._value()
            return table
        return int.from_bytes(self._take(_INTEGERS[form].size))

    def _end(self) -> int:
        return int.from_bytes(self._take(4)) + self._at

    def _value(self) -> Any:
        match letter := chr(self._take(1)[0]):
            case "S":
                return self._field("S")
            case "F":
                return self._field("T")
            case "V":
                return None
            case "x":
                return Typed("x", self._take(int.from_bytes(self._take(4))))
            case "D":
                return Typed("D", self._take(5))
            case "A":
                end, items = self._end(), []
                while self._at < end:
                    items.append(self._value())
                return items
        [number] = _NUMBERS[letter].unpack(self._take(_NUMBERS[letter].size))
        # True equals 1 in Python, so a boolean keeps its letter.
        return number if letter == "I" else Typed(letter, number)
