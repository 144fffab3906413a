"""What a program is, and what a broker answers to it.

Channels 1 and 2 share one connection, and 3 and 4 another. Each opens when a step needs it, also
after an error has closed it. `$` in a text stands for a prefix that no other run has, and a name
that the server makes up is written by the order of its appearance, as in `amq.gen-#1`.
"""

from typing import NamedTuple

from .codec import Fields

#: A TTL that has passed before the next step, in milliseconds.
BRIEF_MS = 10
#: A TTL that lasts until the next pause.
UNTIL_PAUSE_MS = 3000
#: An `x-expires` that does so too, and does not end at the same moment.
UNUSED_UNTIL_PAUSE_MS = 4500


class Method(NamedTuple):
    """A step, or something that a broker sent.

    An ack, a nack or a reject may give `nth`, its place among the channel's unsettled deliveries,
    in place of `tag`, so that it keeps a meaning when other steps are shrunk away.
    """

    channel: int
    name: str
    fields: Fields

    def __str__(self) -> str:
        words = [f"[{self.channel}]"] if self.channel else []
        words.append(self.name)
        for key, value in self.fields.items():
            if key == "body" and len(value) > 40:
                value = f"{value[:8]}({len(value)} bytes)"
            words.append(key if value is True else f"{key}={value!r}")
        return " ".join(words).replace("$", "")


class Held(NamedTuple):
    """A delivery that its channel has not settled."""

    delivery: Method
    tag: int
    #: The highest tag among the deliveries that raced with this one.
    last_rival: int


Program = list[Method]
#: All that a broker sent between one step and the next.
Answer = list[Method]

#: These two stop the whole broker, or take long, so the programs of a batch share them.
RESTART = Method(0, "restart", {})
PAUSE = Method(0, "pause", {})
#: Opens a channel's connection as the client library that `product` names.
CONNECT = "socket.open"
#: Closes a channel's socket without a word.
DROP = "socket.close"
SETTLEMENTS = ("basic.ack", "basic.nack", "basic.reject")
DELIVERIES = ("basic.deliver", "basic.get-ok")


def connection_of(channel: int) -> int:
    return (channel - 1) // 2
