"""A really small file system."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .prerequisites import cannot_test


@contextlib.contextmanager
def tmpfs(directory: Path, mebibytes: int) -> Iterator[Path]:
    mount = ["mount", "-t", "tmpfs", "-o", f"size={mebibytes}m", "tmpfs", str(directory)]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        cannot_test("mounting a tmpfs is not permitted")
    try:
        yield directory
    finally:
        subprocess.run(["umount", directory], check=True)


def fill(disk: Path, leaving: int = 0) -> Path:
    """Takes the free space at one stroke, and returns the file that holds it."""
    ballast = disk / "ballast"
    with ballast.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(disk).free - leaving)
    return ballast
