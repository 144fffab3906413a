"""Starts, watches and ends child processes."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
START_SECONDS = 120


class BenchError(Exception):
    """A failure whose message says enough without a traceback."""


class Process:
    """A child in a process group of its own, so that ending it ends its helpers too."""

    def __init__(
        self, command: Sequence[object], log: Path, variables: Mapping[str, object] | None = None
    ) -> None:
        self._log = log
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                [str(word) for word in command],
                cwd=log.parent,
                env=environment() | {name: str(value) for name, value in (variables or {}).items()},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.pid = self._child.pid

    def wait_until(self, ready: Callable[[], object]) -> None:
        """Calls `ready` until it raises no OSError."""
        deadline = time.monotonic() + START_SECONDS
        while self._child.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                ready()
                return
            time.sleep(0.01)
        ending = self._log.read_text(errors="replace")[-2000:]
        raise BenchError(f"{self._log.stem} did not start. Its log ends:\n{ending}")

    def stop(self) -> None:
        self._child.terminate()
        self._child.wait(START_SECONDS)

    def kill(self) -> None:
        if self._child.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self._child.wait()


def environment() -> dict[str, str]:
    """Ours, less the settings that would change what is measured or where it listens."""
    settings = ("FANQ_", "RABBITMQ_", "ERL_")
    return {name: value for name, value in os.environ.items() if not name.startswith(settings)}


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def cpu_seconds(pid: int, *, with_ended_children: bool = False) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks = fields[11:15] if with_ended_children else fields[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid: int) -> float:
    pages = Path(f"/proc/{pid}/statm").read_text().split()[1]
    return int(pages) * os.sysconf("SC_PAGE_SIZE") / 2**20


def peak_resident_mib(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def settle(pid: int) -> None:
    """Waits a few seconds at most for deferred work, which would slow the next measurement."""
    for _ in range(25):
        before = cpu_seconds(pid)
        time.sleep(0.2)
        if cpu_seconds(pid) - before < 0.025:
            return
