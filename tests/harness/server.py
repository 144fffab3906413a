"""One `fanq serve` process, with its own ports, data directory and log."""

import signal
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from . import rest
from .binary import fanq_binary, fanq_environment, run_fanq
from .metrics import Metrics
from .ports import free_port
from .waiting import eventually

LISTENERS = ("http", "amqp", "stomp")


class Server:
    """Listens for HTTP and whatever `listen` names. A restart keeps the ports and the data."""

    def __init__(
        self,
        directory: Path,
        *flags: str,
        listen: Iterable[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.flags = list(flags)
        self.env = env
        self.data = directory / "data"
        self.log_path = directory / "server.log"
        self.ports = {listener: free_port() for listener in ("http", *listen)}
        self.url = f"http://127.0.0.1:{self.ports['http']}"
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        assert self.process is None, "the server is already running"
        command = [str(fanq_binary()), "serve", "--data", str(self.data)]
        for listener in LISTENERS:
            port = self.ports.get(listener)
            command += [f"--{listener}", f"127.0.0.1:{port}" if port else "off"]
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                command + self.flags,
                env=fanq_environment(self.env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            eventually(self._is_healthy, "/healthz", timeout=60)
        except BaseException:
            self.kill()
            raise

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Signals the server, waits for it to end, and returns its exit status."""
        assert self.process is not None, "the server is not running"
        process, self.process = self.process, None
        process.send_signal(how)
        try:
            return process.wait(timeout=20)
        finally:
            process.kill()
            process.wait()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(self, *, crash: bool = False) -> None:
        if crash:
            self.kill()
        else:
            self._stop_cleanly()
        self.start()

    def close(self) -> None:
        """Ends the server if it runs, and fails if it panicked or died by itself."""
        if self.process is not None:
            self._stop_cleanly()
        assert "panicked at" not in self.log, self.log

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def request(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> rest.Response:
        return rest.request(self.ports["http"], method, path, body, headers)

    def metrics(self) -> Metrics:
        response = self.request("GET", "/metrics")
        assert response.status == 200, response
        return Metrics(response.body.decode())

    def cli(self, *args: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Runs a client command against this server."""
        return run_fanq(*args, env={"FANQ_URL": self.url}, stdin=stdin)

    def _stop_cleanly(self) -> None:
        status = self.stop()
        assert status == 0, f"the server ended with status {status}:\n{self.log}"

    def _is_healthy(self) -> bool:
        assert self.process is not None
        assert self.process.poll() is None, f"the server did not start:\n{self.log}"
        try:
            return self.request("GET", "/healthz").status == 200
        except OSError:
            return False
