"""Runs a load generator against a server, and takes the figures of that run."""

import json
import subprocess
from dataclasses import dataclass
from typing import Self

from . import programs
from .process import BenchError, environment, settle
from .servers import Fanq, Running, Server

TIMEOUT_SECONDS = 900


@dataclass(frozen=True)
class Sample:
    messages: int
    seconds: float
    deliveries_per_second: float
    p99_ms: float | None
    #: For each message. None where setting up would be a large part of it.
    server_cpu_us: float | None
    client_cpu_us: float

    @property
    def messages_per_second(self) -> float:
        return self.messages / self.seconds

    def latency_ms(self) -> float:
        if self.p99_ms is None:
            raise BenchError("the load generator reported no delivery latency")
        return self.p99_ms


@dataclass(frozen=True)
class Load:
    server: Server
    #: Lacks only the number of messages, which comes last.
    command: tuple[object, ...]
    long_setup: bool = False

    @classmethod
    def amqp(cls, server: Server, *options: object, long_setup: bool = False) -> Self:
        own = ("--url", server.url) if isinstance(server, Fanq) else ("--queue-type", "quorum")
        command = (programs.fanq(), "bench", "amqp", "--amqp", server.amqp_url, *own, *options)
        return cls(server, (*command, "--json", "--messages"), long_setup)

    @classmethod
    def rest(cls, server: Fanq, *options: object) -> Self:
        command = (programs.fanq(), "bench", "rest", "--url", server.url, *options)
        return cls(server, (*command, "--json", "--messages"))

    def run(self, messages: int) -> Sample:
        is_ours = not isinstance(self.server, Running)
        server_cpu = -self.server.cpu_seconds() if is_ours else 0
        report = json.loads(self._output(messages))
        if is_ours:
            # Work that the server put off belongs to this run.
            settle(self.server.pid)
            server_cpu += self.server.cpu_seconds()
        p99 = {latency["operation"]: latency["p99Ms"] for latency in report["latencies"]}
        return Sample(
            messages=messages,
            seconds=report["seconds"],
            deliveries_per_second=report["deliveries"] / report["seconds"],
            p99_ms=p99.get("delivery"),
            server_cpu_us=server_cpu * 1e6 / messages if is_ours and not self.long_setup else None,
            client_cpu_us=report["clientCpuSeconds"] * 1e6 / messages,
        )

    def _output(self, messages: int) -> str:
        command = [str(word) for word in (*self.command, messages)]
        done = subprocess.run(
            command, capture_output=True, text=True, env=environment(), timeout=TIMEOUT_SECONDS
        )
        if done.returncode:
            raise BenchError(f"{' '.join(command)} failed:\n{done.stderr.strip()}")
        return done.stdout
