"""Measures the disk itself, and what a data directory holds of it."""

import os
import time
from pathlib import Path
from tempfile import TemporaryFile

from .programs import TARGET


def syncs_per_second(block_bytes: int, seconds: float) -> float:
    """Appends random blocks to a file beside the servers' data, and syncs after each."""
    block = os.urandom(block_bytes)
    with TemporaryFile(dir=TARGET) as file:
        syncs, started = 0, time.monotonic()
        while True:
            file.write(block)
            file.flush()
            os.fdatasync(file.fileno())
            syncs += 1
            if (elapsed := time.monotonic() - started) >= seconds:
                return syncs / elapsed


def overwrites_per_second(seconds: float) -> float:
    """Writes a sector of a file again and again, and syncs after each."""
    with TemporaryFile(dir=TARGET) as file:
        syncs, started = 0, time.monotonic()
        while (elapsed := time.monotonic() - started) < seconds:
            os.pwrite(file.fileno(), os.urandom(512), 0)
            os.fdatasync(file.fileno())
            syncs += 1
        return syncs / elapsed


def allocated_mib(directory: Path) -> float:
    return sum(path.stat().st_blocks for path in _files(directory)) * 512 / 2**20


def evict(directory: Path) -> None:
    """Drops the files from the page cache."""
    for path in _files(directory):
        with path.open("rb") as file:
            # Dirty pages would stay.
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _files(directory: Path) -> list[Path]:
    return [path for path in directory.rglob("*") if path.is_file()]
