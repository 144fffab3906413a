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


@cache
def _built(*target: str) -> Path:
    _run("cargo", "build", "--locked", "--release", *target)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", TARGET) / "release"


@cache
def preloaded(name: str) -> Path:
    """Compiles one of the C files here, for LD_PRELOAD."""
    library, source = TARGET / f"{name}.so", Path(__file__).with_name(f"{name}.c")
    _run("cc", "-shared", "-fPIC", "-o", str(library), str(source))
    return library


@cache
def installed(tool: str) -> Path:
    _run("scripts/install-tools", tool)
    return TARGET / "tools" / tool


def _run(*command: str) -> None:
    if subprocess.run(command, cwd=ROOT, stdout=sys.stderr).returncode:
        raise BenchError(f"{' '.join(command)} failed")
