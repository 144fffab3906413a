"""Waits for a condition rather than for a fixed time."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

T = TypeVar("T")


def eventually(check: Callable[[], T | None], what: str, timeout: float = 20) -> T:
    """Returns the first true result of `check`."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(0.05)
    return result


def sleep_past(moment: datetime) -> None:
    """For checking that nothing happens at a deadline, which no condition can show."""
    time.sleep(max(0, moment.timestamp() + 0.2 - time.time()))
