"""Describes the hardware and the programs that a run's figures belong to."""

import os
import platform
import re
import subprocess
from pathlib import Path

from . import disk, programs


def hardware() -> str:
    model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    processor = model[1] if model else platform.machine()
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    sync_ms = 1000 / disk.syncs_per_second(4096, seconds=1)
    return (
        f"{len(os.sched_getaffinity(0))} cores of {processor}, {memory_gib:.0f} GiB, "
        f"{sync_ms:.2f} ms to append 4 KiB and sync"
    )


def versions(peers: bool) -> list[str]:
    """Also builds and installs the programs, so that this does not disturb a measurement."""
    found = [f"fanq {_version(programs.fanq())}"]
    if peers:
        [package] = programs.installed("rabbitmq").glob("conda-meta/rabbitmq-server-*.json")
        found.append(f"RabbitMQ {package.name.split('-')[2]}")
    return found


def _version(program: Path) -> str:
    return subprocess.check_output([program, "--version"], text=True).split()[-1].lstrip("v")
