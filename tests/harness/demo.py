"""One `fanq demo` process on free loopback ports."""

import contextlib
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .binary import fanq_binary, fanq_environment


@contextlib.contextmanager
def demo(temporary: Path) -> Iterator[str]:
    """Gives the address that the demo prints, and ends it as Ctrl-C does."""
    command = [str(fanq_binary()), "demo", "--http", "127.0.0.1:0", "--amqp", "127.0.0.1:0"]
    environment = fanq_environment({"TMPDIR": str(temporary)})
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:"), f"the demo printed {address!r}"
            yield address
            process.send_signal(signal.SIGINT)
            status = process.wait(timeout=20)
            assert status == 0, f"the demo ended with status {status}"
        finally:
            process.kill()
