"""Builds and installs the programs of a run, each when it is first needed."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from .process import BenchError

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / "target"


def fanq() -> Path:
    given = os.environ.get("FANQ_BIN")
    return Path(given).resolve() if given else _built("--bin", "fanq") / "fanq"


def nats_load() -> Path:
    return _built("-p", "nats-load") / "nats-load"


@cache
def _built(*target: str) -> Path:
    _run("cargo", "build", "--locked", "--release", *target)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", TARGET) / "release"


@cache
def installed(tool: str) -> Path:
    _run("scripts/install-tools", tool)
    return TARGET / "tools" / tool


def _run(*command: str) -> None:
    if subprocess.run(command, cwd=ROOT, stdout=sys.stderr).returncode:
        raise BenchError(f"{' '.join(command)} failed")
