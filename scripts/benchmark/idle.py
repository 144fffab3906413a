"""The row that measures what waiting consumers cost."""

import resource
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing

from .amqp import Connection
from .process import BenchError, cpu_seconds, resident_mib, settle
from .results import Result, ceiling
from .servers import Fanq
from .session import Session

CONNECTIONS = 10_000
#: How many queues are declared at once, so that they share a sync.
BATCH = 100
WINDOW_SECONDS = 10


def connections(session: Session) -> Iterator[Result]:
    count = session.scaled(CONNECTIONS)
    _allow_files(count + 100)
    with Fanq() as fanq, ExitStack() as stack:
        clients: list[Connection] = []
        for first in range(0, count, BATCH):
            for index in range(first, min(first + BATCH, count)):
                clients.append(stack.enter_context(closing(Connection(fanq.port))))
                clients[index].start_consuming(f"idle-{index}")
            for client in clients[first:]:
                client.await_consuming()
        settle(fanq.pid)
        # Each side sends a heartbeat twice in the agreed interval. The server's come in a bunch,
        # as the connections did, so a shorter look could miss them all.
        period = max(WINDOW_SECONDS, clients[0].heartbeat_seconds / 2) * session.scale
        windows = max(1, round(period / (WINDOW_SECONDS * session.scale)))
        shares = [_cpu_percent(fanq, clients[i::windows], period / windows) for i in range(windows)]
        memory = resident_mib(fanq.pid)
        # A server that had dropped its clients would look cheap.
        for index, client in enumerate(clients):
            client.count(f"idle-{index}")
    note = (
        f"The idle figures are of one run. Its CPU is the mean over {period:g} s, a whole round "
        f"of heartbeats; the busiest {period / windows:g} s took {max(shares):.2f}% of a core."
    )
    work = "10,000 idle connections and queues"
    yield ceiling(f"{work}, CPU", sum(shares) / windows, "% of a core", 1, note)
    yield ceiling(f"{work}, memory", memory, "MiB", 400)


def _cpu_percent(fanq: Fanq, beating: list[Connection], seconds: float) -> float:
    """Watches the server while these clients send a heartbeat each, evenly spread."""
    before, started = cpu_seconds(fanq.pid), time.monotonic()
    for index, client in enumerate(beating):
        time.sleep(max(0, started + seconds * index / len(beating) - time.monotonic()))
        client.beat()
    time.sleep(max(0, started + seconds - time.monotonic()))
    return 100 * (cpu_seconds(fanq.pid) - before) / (time.monotonic() - started)


def _allow_files(count: int) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < count:
        raise BenchError(f"this row needs {count:,} open files, and ulimit -Hn allows {most:,}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
