"""One real RabbitMQ node on loopback, with an epmd, ports and a directory of its own."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from .binary import ROOT
from .ports import free_port

LOOPBACK = "127.0.0.1"
PREFIX = ROOT / "target/tools/rabbitmq"
TIMEOUT = 120


def is_installed() -> bool:
    return (PREFIX / "installed").is_file()


class RabbitMq:
    """A restart keeps the port and the data. `settings` are lines of rabbitmq.conf."""

    def __init__(
        self,
        directory: Path,
        settings: Iterable[str] = (),
        erlang_flags: str = "",
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self.port, self._epmd_port = free_port(), free_port()
        self.data = directory / "data"
        self.log_path = directory / "rabbitmq.log"
        self._pid_file = directory / "pid"
        self._epmd: subprocess.Popen[bytes] | None = None
        self._script: subprocess.Popen[bytes] | None = None
        config = directory / "rabbitmq.conf"
        config.write_text("\n".join([f"listeners.tcp.1 = {LOOPBACK}:{self.port}", *settings, ""]))
        ours = {
            "PATH": f"{PREFIX / 'bin'}:{os.environ['PATH']}",
            "HOME": directory,
            "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "ERL_EPMD_PORT": self._epmd_port,
            "RABBITMQ_ADVANCED_CONFIG_FILE": directory / "advanced.config",
            "RABBITMQ_CONF_ENV_FILE": directory / "rabbitmq-env.conf",
            "RABBITMQ_CONFIG_FILE": config,
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_ENABLED_PLUGINS_FILE": directory / "plugins",
            "RABBITMQ_LOG_BASE": directory,
            "RABBITMQ_LOGS": "-",
            "RABBITMQ_MNESIA_BASE": self.data,
            "RABBITMQ_NODENAME": "peer@localhost",
            "RABBITMQ_PID_FILE": self._pid_file,
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": erlang_flags,
            **(variables or {}),
        }
        # The developer's own settings could change how it behaves, or where it listens.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("RABBITMQ_", "ERL_"))}
        self._environment = inherited | {name: str(value) for name, value in ours.items()}

    def start(self) -> None:
        """Returns once it accepts connections."""
        if self._epmd is None:
            # Left to itself, Erlang starts an epmd that listens everywhere and outlives it.
            epmd = PREFIX / "bin/epmd", "-address", LOOPBACK, "-port", self._epmd_port
            self._epmd = self._spawn(*epmd)
            self._wait_for(self._epmd, self._epmd_port)
        self._script = self._spawn(PREFIX / "lib/rabbitmq/sbin/rabbitmq-server")
        self._wait_for(self._script, self.port)
        #: Erlang's own process, below the script that started it.
        self.pid = int(self._pid_file.read_text())

    def restart(self) -> None:
        assert self._script is not None, "RabbitMQ is not running"
        os.kill(self.pid, signal.SIGTERM)
        self._script.wait(TIMEOUT)
        self.start()

    def close(self) -> None:
        for child in (self._script, self._epmd):
            if child and child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()

    def _spawn(self, *command: object) -> subprocess.Popen[bytes]:
        """In a process group of its own, so that ending it ends its helpers too."""
        with self.log_path.open("ab") as log:
            return subprocess.Popen(
                [str(word) for word in command],
                cwd=self.log_path.parent,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _wait_for(self, child: subprocess.Popen[bytes], port: int) -> None:
        deadline = time.monotonic() + TIMEOUT
        while child.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                socket.create_connection((LOOPBACK, port), timeout=5).close()
                return
            time.sleep(0.01)
        ending = self.log_path.read_text(errors="replace")[-2000:]
        raise ChildProcessError(f"RabbitMQ did not start. Its log ends:\n{ending}")
