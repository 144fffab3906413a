"""The rows that measure fanq against itself when the work or the disk is against it."""

import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from . import programs
from .loads import Load
from .results import Figure, Goal, Result
from .servers import Fanq
from .session import RUN_SECONDS, Session, run

RATE = 5_000
WINDOW = 1_000
SYNC_SECONDS = 0.005
BACKLOG = 2_000_000


def slow_disk(session: Session) -> Iterator[Result]:
    with Fanq({"LD_PRELOAD": programs.preloaded("slow_sync")}) as fanq:
        rate = session.rates({fanq.name: Load.amqp(fanq)})[fanq.name]
    # A message may have to wait for the sync before its own, so two syncs move one window.
    bound = Figure("a window in two syncs", WINDOW / (2 * SYNC_SECONDS), "msg/s")
    yield Result("one queue, syncs 5 ms slower", rate, Goal(0.7), bound)


def upkeep(session: Session) -> Iterator[Result]:
    """Times a light load beside a large queue that is left alone, and then purged."""
    quiet, busy = [], []
    for _ in range(session.runs):
        with Fanq() as fanq:
            fill = Load.amqp(fanq, "--publish-only", "--queue", "large")
            run("fill", fill, session.scaled(BACKLOG))
            quiet.append(_p99_ms(session, fanq, lambda: None))
            busy.append(_p99_ms(session, fanq, lambda: _purge(fanq)))
    figures = [
        Figure(subject, sorted(runs)[len(runs) // 2], "ms", tuple(runs))
        for subject, runs in ((Fanq.name, busy), ("undisturbed", quiet))
    ]
    note = "The purge is of 2 million messages, and brings checkpoints and trimming in its wake."
    yield Result("p99 during a purge", figures[0], Goal(3, at_most=True), figures[1], note)


def _p99_ms(session: Session, fanq: Fanq, disturb: Callable[[], None]) -> float:
    load = Load.amqp(fanq, "--rate", RATE)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(load.run, session.scaled(RATE * RUN_SECONDS))
        time.sleep(RUN_SECONDS * session.scale / 8)
        disturb()
        return running.result().latency_ms()


def _purge(fanq: Fanq) -> None:
    command = [str(programs.fanq()), "queue", "purge", "large", "--url", fanq.url]
    subprocess.run(command, check=True, capture_output=True)
