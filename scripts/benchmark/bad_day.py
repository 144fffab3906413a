"""The rows that time a history, and replaying, tracing, moving and erasing a million messages."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from . import programs
from .amqp import Connection
from .loads import Load
from .process import BenchError, environment, settle
from .results import Goal, Result, ceiling
from .servers import Fanq
from .session import Session

MESSAGES = 1_000_000
NOTE = (
    "A replay, a trace, a move and an erasure each run once, from the command line, on a queue "
    "with a history and a retention. The wait is the longest of another queue's confirms meanwhile."
)


def history(session: Session) -> Iterator[Result]:
    cases = {
        "a growing history": {},
        "a history at its cap of 256 MiB": {"max-history-bytes": 2**28},
    }
    for case, cap in cases.items():
        with Fanq() as plain, Fanq() as keeping:
            policy = {"name": "history", "pattern": ".", "settings": {"history": "7d", **cap}}
            keeping.request("POST", "/v1/queue-policies", policy)
            rates = session.rates({"plain": Load.amqp(plain), Fanq.name: Load.amqp(keeping)})
        yield Result(f"one queue with {case}", rates[Fanq.name], Goal(0.85), rates["plain"])


def operations(session: Session) -> Iterator[Result]:
    count = session.scaled(MESSAGES)
    with Fanq() as fanq, closing(Connection(fanq.port)) as client:
        for name in ("orders", "parked"):
            kept = {"historyInSeconds": 7 * 86_400, "retentionInSeconds": 86_400}
            fanq.request("POST", "/v1/queues", {"displayName": name, **kept})
        client.declare("other", {})
        client.publish("orders", ({"order": number, "half": number % 2} for number in range(count)))
        fanq.request("POST", "/v1/queues/orders/actions/purge", {})
        last = ["--filter", f":order = {count - 1}"]
        steps: list[tuple[str, list[str], str, object]] = [
            ("replay a million", ["replay", "orders", "--since", "1h"], "replayed", count),
            ("trace one in a million", ["trace", "orders", *last], "isUnmatched", False),
            ("move a million", ["move", "orders", "parked"], "moved", count),
            ("erase one in a million", ["erase", "orders", *last], "erased", 1),
            (
                "erase half a million",
                ["erase", "parked", "--filter", ":half = 1"],
                "erased",
                count // 2,
            ),
            (
                "erase a million",
                ["erase", "orders", "--filter", ":order >= 0"],
                "erased",
                count - 1,
            ),
        ]
        for work, command, field, expected in steps:
            settle(fanq.pid)
            seconds, wait_ms, answer = _beside_a_publisher(fanq, client, command)
            if answer[field] != expected:
                raise BenchError(f"{work}: {field} is {answer[field]}, and not {expected}")
            yield ceiling(work, seconds, "s", 5, NOTE)
            yield ceiling(f"{work}, longest wait", wait_ms, "ms", 20, NOTE)


def _beside_a_publisher(
    fanq: Fanq, client: Connection, command: list[str]
) -> tuple[float, float, dict[str, Any]]:
    """Gives the command's seconds, the longest wait for a confirm in ms, and its answer."""
    line = [str(programs.fanq()), *command, "--json", "--url", fanq.url]
    started, longest = time.monotonic(), 0.0
    with subprocess.Popen(line, stdout=subprocess.PIPE, env=environment()) as process:
        while process.poll() is None:
            asked = time.monotonic()
            client.publish("other", [{}])
            longest = max(longest, time.monotonic() - asked)
            time.sleep(0.001)
        seconds, (output, _) = time.monotonic() - started, process.communicate()
    if process.returncode:
        raise BenchError(f"{' '.join(line)} failed")
    return seconds, longest * 1_000, json.loads(output)
