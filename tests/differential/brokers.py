"""Starts fanq and RabbitMQ side by side, and tells when both have nothing left to do."""

import os
import resource
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.harness import Server
from tests.harness.rabbitmq import RabbitMq

# One scheduler leaves fewer races. One that spins while it waits would never look idle.
_ERLANG_FLAGS = "+S 1:1 +SDcpu 1:1 +SDio 2 +sbwt none +sbwtdcpu none +sbwtdio none"
_SETTINGS = (
    "tcp_listen_options.backlog = 4096",
    "tcp_listen_options.nodelay = true",
    # Programs provoke errors all the time, and logging them would take most of the CPU.
    "log.console.level = critical",
    "log.default.level = critical",
)
_MEMORY = Path("/dev/shm")
_ROOM = 4 << 30


@dataclass
class Brokers:
    rabbitmq: RabbitMq
    fanq: Server

    @property
    def ports(self) -> tuple[int, int]:
        return self.rabbitmq.port, self.fanq.ports["amqp"]

    def restart(self) -> None:
        self.fanq.restart()
        self.rabbitmq.restart()

    def are_idle(self) -> bool:
        assert self.fanq.process is not None
        assert self.fanq.process.poll() is None, f"fanq has ended:\n{self.fanq.log[-4000:]}"
        return _is_idle(self.rabbitmq.pid) and _is_idle(self.fanq.process.pid)


@contextmanager
def running() -> Iterator[Brokers]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 1 << 16), most_files))
    has_room = _MEMORY.is_dir() and shutil.disk_usage(_MEMORY).free > _ROOM
    with ExitStack() as cleanup:
        scratch = TemporaryDirectory(prefix="differential-", dir=_MEMORY if has_room else None)
        directory = Path(cleanup.enter_context(scratch))
        (directory / "fanq").mkdir()
        rabbitmq = RabbitMq(directory, _SETTINGS, _ERLANG_FLAGS)
        fanq = Server(directory / "fanq", listen=["amqp"])
        cleanup.callback(fanq.close)
        cleanup.callback(rabbitmq.close)
        fanq.start()
        rabbitmq.start()
        yield Brokers(rabbitmq, fanq)


def _is_idle(pid: int) -> bool:
    """Whether every thread slept at one moment.

    AMQP has no barrier for an ack or a dead letter, and a sleep is too short on a busy machine. A
    thread that is only waiting for a core counts as running here, however long it waits.
    """
    # Linux's number for the CPU clock of another process, as clock_getcpuclockid(3) makes it.
    clock = ~pid << 3 | 2
    before = time.clock_gettime_ns(clock)
    for thread in os.listdir(f"/proc/{pid}/task"):
        try:
            with open(f"/proc/{pid}/task/{thread}/stat", "rb", buffering=0) as stat:
                if stat.read(64).rpartition(b") ")[2][:1] != b"S":
                    return False
        except (FileNotFoundError, ProcessLookupError):
            return False
    return time.clock_gettime_ns(clock) == before
