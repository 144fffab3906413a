"""The rows that time each feature of AMQP, beside RabbitMQ where it has the feature."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from . import programs
from .loads import Load
from .results import Goal, Result
from .security import make_user
from .servers import Fanq
from .session import Session

#: Each is the work, and the options of `fanq bench amqp` for it.
SHARED = [
    ("transactions of 1", "--transactions --window 1"),
    ("transactions of 100", "--transactions --window 100"),
    ("direct reply-to, one client", "--scenario replies"),
    ("direct reply-to, 20 clients", "--scenario replies --width 20"),
    ("declare, bind and delete, one client", "--scenario declares"),
    ("declare, bind and delete, 20 clients", "--scenario declares --width 20"),
    ("connect with a password, one client", "--scenario connections"),
    ("connect with a password, 20 clients", "--scenario connections --width 20"),
    ("10,000 topic patterns", "--scenario topics"),
    ("10 priorities", "--scenario priorities"),
    ("a chain of 3 TTLs and dead letters", "--scenario dead-letters"),
    ("100 publishers and 100 workers", "--scenario workers --publishers 100 --window 10"),
    ("the same, one at a time", "--scenario workers --publishers 100 --window 1 --prefetch 1"),
    ("100 queues, 10 unconfirmed", "--scenario queues --window 10 --prefetch 10"),
    ("64 KiB, one at a time", "--size 64KiB --window 1 --prefetch 1"),
]
OWN = [
    ("delays of 10 ms", "--scenario delays"),
    ("1,000 ordered channels", "--scenario ordered"),
    ("de-duplication", "--scenario dedup"),
]
#: There are many rows, so each run is shorter than elsewhere.
SHARE_OF_A_RUN = 0.3


def shared(session: Session) -> Iterator[Result]:
    brief = replace(session, scale=session.scale * SHARE_OF_A_RUN)
    with TemporaryDirectory(prefix="bench-", dir=programs.TARGET) as scratch:
        users, _ = make_user(Path(scratch))
        with Fanq(access=users) as fanq, session.rivals() as peers:
            for work, options in SHARED:
                loads = {
                    it.name: Load.amqp(it, *options.split(), long_setup="topics" in options)
                    for it in (*peers, fanq)
                }
                yield from session.against(work, brief.rates(loads), Goal(3))


def own(session: Session) -> Iterator[Result]:
    brief = replace(session, scale=session.scale * SHARE_OF_A_RUN)
    with Fanq() as fanq:
        loads = {work: Load.amqp(fanq, *options.split()) for work, options in OWN}
        rates = brief.rates({"plain": Load.amqp(fanq), **loads})
    for work in loads:
        yield Result(work, rates[work], None, rates["plain"])
