"""Runs each broker on free loopback ports, with its data in a temporary directory."""

import json
import ssl
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from tests.harness.rabbitmq import RabbitMq as Node

from . import programs
from .process import LOOPBACK, BenchError, Process, cpu_seconds, free_ports, settle


class Server(ABC):
    """Serves inside a `with` block, and leaves nothing behind."""

    name: str
    pid: int
    #: For AMQP.
    port: int
    scheme = "amqp"

    def __enter__(self) -> Self:
        with ExitStack() as self._cleanup:
            scratch = TemporaryDirectory(prefix="bench-", dir=programs.TARGET)
            self._directory = Path(self._cleanup.enter_context(scratch))
            self.data = self._directory / "data"
            self.start()
            settle(self.pid)
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @abstractmethod
    def start(self) -> None:
        """Returns once the server answers."""

    @property
    def amqp_url(self) -> str:
        return f"{self.scheme}://guest:guest@{LOOPBACK}:{self.port}"

    @property
    def log(self) -> str:
        return (self._directory / f"{self.name}.log").read_text(errors="replace")

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.pid)

    def _spawn(self, *command: object, variables: Mapping[str, object] | None = None) -> Process:
        process = Process(command, self._directory / f"{self.name}.log", variables)
        self._cleanup.callback(process.kill)
        return process


class Fanq(Server):
    name = "fanq"

    def __init__(
        self,
        variables: Mapping[str, object] | None = None,
        access: Path | None = None,
        tls: tuple[Path, Path] | None = None,
        address_space_mib: int | None = None,
    ) -> None:
        """`tls` is the certificate and its key."""
        self._variables, self._certificate = variables, tls[0] if tls else None
        self._limits = ("prlimit", f"--as={address_space_mib << 20}") if address_space_mib else ()
        self._options: list[object] = []
        if access:
            self._options += ["--access", access]
        if tls:
            self._options += ["--tls-cert", tls[0], "--tls-key", tls[1]]
            self.scheme = "amqps"

    def start(self) -> None:
        self.port, self._http_port, self.stomp_port = free_ports(3)
        http, amqp = f"{LOOPBACK}:{self._http_port}", f"{LOOPBACK}:{self.port}"
        self.url = f"https://{http}" if self._certificate else f"http://{http}"
        command = (programs.fanq(), "serve", "--data", self.data, "--http", http, "--amqp", amqp)
        stomp = ("--stomp", f"{LOOPBACK}:{self.stomp_port}")
        self._process = self._spawn(
            *self._limits, *command, *stomp, *self._options, variables=self._variables
        )
        self.pid = self._process.pid
        self._process.wait_until(lambda: self.request("GET", "/healthz"))

    def stop(self) -> None:
        self._process.stop()

    def kill(self) -> None:
        self._process.kill()

    def request(self, method: str, path: str, body: object = None) -> bytes:
        connection = HTTPConnection(LOOPBACK, self._http_port, timeout=120)
        if self._certificate:
            trust = ssl.create_default_context(cafile=self._certificate)
            connection = HTTPSConnection(LOOPBACK, self._http_port, timeout=120, context=trust)
        with closing(connection):
            connection.request(method, path, None if body is None else json.dumps(body))
            response = connection.getresponse()
            answer = response.read()
        if response.status >= 300:
            raise ConnectionError(f"{method} {path} got {response.status}: {answer!r}")
        return answer


class RabbitMq(Server):
    name = "RabbitMQ"

    def __init__(self, variables: Mapping[str, str] | None = None) -> None:
        self._variables = variables

    def start(self) -> None:
        programs.installed("rabbitmq")
        node = Node(self._directory, variables=self._variables)
        self._cleanup.callback(node.close)
        try:
            node.start()
        except ChildProcessError as failure:
            raise BenchError(failure) from None
        self.port, self.pid = node.port, node.pid


@contextmanager
def rabbitmq(is_wanted: bool, variables: Mapping[str, str] | None = None) -> Iterator[list[Server]]:
    if is_wanted:
        with RabbitMq(variables) as server:
            yield [server]
    else:
        yield []


class Running(Server):
    """A broker that somebody else has started, so its CPU time is unknown."""

    def __init__(self, name: str, url: str) -> None:
        self.name, self._url = name, url

    def start(self) -> None:
        raise BenchError(f"{self.name} is not ours to start")

    @property
    def amqp_url(self) -> str:
        return self._url
