"""Several `fanq serve --postgres` processes on one database."""

from __future__ import annotations

import contextlib
import signal
import subprocess
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from .postgres import Database
from .rest import Response
from .server import Server
from .waiting import eventually

if TYPE_CHECKING:
    from .access import User


class Node(Server):
    def __init__(self, directory: Path, database: Database, *flags: str, **options: Any) -> None:
        directory.mkdir(exist_ok=True)
        super().__init__(directory, "--postgres", database.url, *flags, **options)
        self.database = database
        self.name = f"127.0.0.1:{self.ports['http']}"

    def __repr__(self) -> str:
        return f"<node {self.name}>"

    def take(self, cell: str) -> None:
        """Moves the cell here, and pins it."""
        path = f"/v1/cells/{quote(cell, safe='')}/actions/move"
        response = self.request("POST", path, {"node": self.name})
        assert response.status < 300, response

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        assert self.process is not None, "the node is not running"
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def close(self) -> None:
        super().close()
        assert not self.data.exists(), "a node keeps nothing in its data directory"


class Cluster:
    """The first node owns the default cell. `admin` is who asks, if there is an access file."""

    def __init__(
        self,
        directory: Path,
        database: Database,
        *flags: str,
        admin: User | None = None,
        **options: Any,
    ) -> None:
        self.directory = directory
        self.database = database
        self.flags = flags
        self.options = options
        self.admin = admin
        self.nodes: list[Node] = []

    def add_node(self, database: Database | None = None, **options: Any) -> Node:
        """`database` is this node's own way to the cluster's database."""
        directory = self.directory / f"node{len(self.nodes)}"
        node = Node(directory, database or self.database, *self.flags, **self.options | options)
        self.nodes.append(node)
        node.start()
        return node

    def grow_to(self, size: int) -> None:
        while len(self.nodes) < size:
            self.add_node()

    @property
    def running(self) -> list[Node]:
        return [node for node in self.nodes if node.process]

    def status(self, via: Node | None = None) -> Any:
        return self._ask(via or self.running[-1], "GET", "/v1/cluster").json

    def cells(self, via: Node | None = None) -> dict[str, Any]:
        return {cell["name"]: cell for cell in self.status(via)["cells"]}

    def owner(self, cell: str = "/", via: Node | None = None) -> Node:
        """Waits until there is one."""

        def serving() -> Node | None:
            found = self.cells(via)[cell]
            named = (node for node in self.nodes if node.name == found["node"])
            return next(named) if found["state"] == "serving" else None

        return eventually(serving, f"an owner of the cell {cell}")

    def other_than(self, *nodes: Node) -> Node:
        return next(node for node in self.running if node not in nodes)

    def create_cell(self, name: str, on: Node | None = None) -> None:
        self._ask(self.running[-1], "POST", "/v1/cells", {"name": name})
        if on:
            on.take(name)

    @property
    def log(self) -> str:
        return "\n".join(f"Log of {node.name}:\n{node.log}" for node in self.nodes)

    def stop(self) -> None:
        """Stops all nodes at once, and fails if one panicked or died by itself."""
        with ThreadPoolExecutor() as pool:
            for closing in [pool.submit(node.close) for node in self.nodes]:
                closing.result()

    def _ask(self, node: Node, method: str, path: str, body: Any = None) -> Response:
        response = node.request(method, path, body, user=self.admin)
        assert response.status < 300, response
        return response


class ThroughANode(Node):
    """Stands in for one `Server`. Its ports are those of a node that owns nothing.

    Stopping, killing and reloading apply to both nodes. The metrics are the owner's.
    """

    def __init__(self, directory: Path, database: Database, *flags: str, **options: Any) -> None:
        super().__init__(directory, database, *flags, **options)
        self.owner = Node(directory / "owner", database, *flags, **options)

    def start(self) -> None:
        self.owner.start()
        self._pin_cells()
        super().start()

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        # In this order, or the owner would hand its cells over.
        try:
            status = super().stop(how)
        finally:
            owners_status = self.owner.stop(how)
        return status or owners_status

    def reload(self) -> str:
        self.owner.reload()
        return super().reload()

    @property
    def log(self) -> str:
        # The owner's comes first, since `reload` reads on from an earlier end.
        return self.owner.log + super().log

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        *,
        user: User | None = None,
    ) -> Response:
        ask = self.owner.request if path.startswith("/metrics") else super().request
        response = ask(method, path, body, headers, user=user)
        if (method, path) == ("POST", "/v1/cells"):
            self._pin_cells()
        return response

    def cli(self, *args: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        result = super().cli(*args, stdin=stdin)
        if args[:2] == ("cell", "create"):
            self._pin_cells()
        return result

    def _pin_cells(self) -> None:
        """Or some would spread to this node. With an access file, tests have only one cell."""
        if not self.access:
            for cell in self.owner.request("GET", "/v1/cluster").json["cells"]:
                self.owner.take(cell["name"])
