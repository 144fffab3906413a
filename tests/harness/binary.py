"""Finds the binary under test and runs its commands."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# A test may change its directory.
STARTED_IN = Path.cwd()


def fanq_binary() -> Path:
    path = (STARTED_IN / (os.environ.get("FANQ_BIN") or ROOT / "target/debug/fanq")).resolve()
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing; run `cargo build -p fanq` or set FANQ_BIN")
    return path


def fanq_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """The environment without the developer's FANQ_* settings, which fanq would obey."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("FANQ_")}
    # Servers of parallel tests would otherwise compete for the default ports.
    return {**inherited, "FANQ_AMQP": "off", "FANQ_STOMP": "off", **(extra or {})}


def run_fanq(
    *args: str | Path,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    cwd: Path | None = None,
    timeout: float = 60,
    under: Sequence[str] = (),
) -> subprocess.CompletedProcess[str]:
    """Runs `fanq ARGS` to its end. The caller judges the exit status."""
    return subprocess.run(
        [*under, fanq_binary(), *args],
        env=fanq_environment(env),
        input=stdin,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
