"""Running the commands that work on a data directory, and looking at what it holds."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from tests.harness import Server, run_fanq


def report(command: str, data: Path, *args: str | Path, status: int = 0) -> dict:
    result = run_fanq(command, "--json", "--data", data, *args)
    assert result.returncode == status, result
    return json.loads(result.stdout)


@contextlib.contextmanager
def serving(directory: Path) -> Iterator[Server]:
    """A server on `directory / "data"`."""
    server = Server(directory, listen=["amqp"])
    server.start()
    try:
        yield server
    finally:
        server.close()


def run(server: Server, *args: str, stdin: str = "") -> str:
    result = server.cli(*args, stdin=stdin)
    assert result.returncode == 0, result
    return result.stdout


def lines(server: Server, *args: str) -> list[dict]:
    return [json.loads(line) for line in run(server, "--json", *args).splitlines()]


def send(server: Server, queue: str, body: str) -> int:
    return json.loads(run(server, "--json", "send", queue, body))["id"]


def image(directory: Path) -> dict[Path, bytes]:
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory): path.read_bytes() for path in files}


def flip(path: Path, offset: int, bit: int = 0) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1 << bit]))
