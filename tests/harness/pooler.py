"""A throwaway PgBouncer in transaction mode, on loopback."""

import contextlib
import functools
import os
import shutil
import socket
import subprocess
from collections.abc import Iterator

from .binary import ROOT
from .ports import free_port
from .postgres import SUPERUSER, Database, Postgres
from .prerequisites import require
from .waiting import eventually

INSTALLED = ROOT / "target/tools/pgbouncer"
SETTINGS = """
[databases]
* = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
default_pool_size = 1
server_login_retry = 0
"""


@functools.cache
def find_pgbouncer() -> str | None:
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path=INSTALLED / "usr/sbin")


@contextlib.contextmanager
def pooler(postgres: Postgres) -> Iterator[Database]:
    """All its clients share one session, so each finds what the others have set."""
    require(find_pgbouncer(), "PgBouncer")
    port, directory = free_port(), postgres.directory
    settings = SETTINGS.format(port=port, server_port=postgres.port)
    (directory / "pgbouncer.ini").write_text(settings)
    (directory / "users.txt").write_text(f'"{SUPERUSER}" ""\n')
    libraries = ":".join(str(path) for path in INSTALLED.glob("usr/lib/*-linux-*"))
    # It refuses to run as root, and changes user only once it has loaded its libraries.
    owner = directory.owner() if os.geteuid() == 0 else None
    command = [str(find_pgbouncer()), *([f"--user={owner}"] if owner else []), "pgbouncer.ini"]

    def is_listening() -> bool:
        assert process.poll() is None, (directory / "pgbouncer.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        (directory / "pgbouncer.log").open("w") as log,
        subprocess.Popen(
            command, cwd=directory, env={"LD_LIBRARY_PATH": libraries}, stderr=log
        ) as process,
    ):
        try:
            eventually(is_listening, "PgBouncer to start")
            yield postgres.admin.at(port)
        finally:
            process.kill()
