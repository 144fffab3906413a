"""Throwaway PostgreSQL servers on loopback. Needs only the standard library.

    with Postgres() as postgres, postgres.admin.fresh() as database:
        run_fanq("serve", "--postgres", database.url)

Run as a module, it prints the URL of a new server, and keeps that until its input closes.
"""

import contextlib
import functools
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlsplit

from .binary import ROOT
from .ports import free_port
from .waiting import eventually

INSTALLED = ROOT / "target/tools/postgres"
SUPERUSER = "fanq"
# Logs in only over TLS, with a certificate that has this common name.
CERTIFIED_USER = "certified"
HOST_RULES = f"""
host    all,replication {SUPERUSER}      127.0.0.1/32 trust
hostssl all             {CERTIFIED_USER} 127.0.0.1/32 cert
host    all             all              127.0.0.1/32 scram-sha-256
"""
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "max_connections": "300",
    "shared_buffers": "32MB",
    # In the data directory, so that a killed server leaves nothing in /dev/shm.
    "dynamic_shared_memory_type": "mmap",
    "jit": "off",
}


@functools.cache
def find_programs() -> Path | None:
    """The directory that holds initdb and its siblings."""
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest_first = sorted(debian, key=lambda path: -float(path.parts[-3]))
    named = os.environ.get("FANQ_TEST_INITDB")
    for initdb in (named, INSTALLED / "programs/initdb", shutil.which("initdb"), *newest_first):
        if initdb and os.path.exists(initdb):
            return Path(initdb).resolve().parent
    return None


@dataclass(frozen=True)
class Database:
    url: str

    @property
    def name(self) -> str:
        return urlsplit(self.url).path[1:]

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or 5432

    @property
    def address(self) -> str:
        """What fanq calls it."""
        return f"{urlsplit(self.url).hostname}:{self.port}/{self.name}"

    def sql(self, *statements: str) -> str:
        """Runs each in its own transaction. Gives a row a line, with `|` between columns."""
        options = ["--no-psqlrc", "--no-password", "--quiet", "--no-align", "--tuples-only"]
        commands = [f"--command={statement}" for statement in statements]
        return _run("psql", *options, "--set=ON_ERROR_STOP=1", *commands, self.url)

    @contextlib.contextmanager
    def fresh(self) -> Iterator["Database"]:
        """An empty database on the same server."""
        name = f"fanq_{secrets.token_hex(6)}"
        self.sql(f"CREATE DATABASE {name}")
        try:
            yield Database(urlsplit(self.url)._replace(path=f"/{name}").geturl())
        finally:
            self.sql(f"DROP DATABASE {name} WITH (FORCE)")

    def at(self, *ports: int, host: str = "127.0.0.1") -> "Database":
        """The same database behind a proxy, or on any of several servers."""
        parts = urlsplit(self.url)
        login, at, _ = parts.netloc.rpartition("@")
        hosts = ",".join(f"{host}:{port}" for port in ports)
        return Database(parts._replace(netloc=login + at + hosts).geturl())

    def as_user(self, name: str, password: str | None = None) -> "Database":
        parts = urlsplit(self.url)
        login = f"{name}:{quote(password, safe='')}" if password else name
        hosts = parts.netloc.rpartition("@")[2]
        return Database(parts._replace(netloc=f"{login}@{hosts}").geturl())


class DatabasePool:
    """Lends databases, and empties them for reuse: dropping one would cost a checkpoint."""

    def __init__(self, admin: Database) -> None:
        self.admin = admin
        self._idle: list[Database] = []
        self._made = contextlib.ExitStack()

    @contextlib.contextmanager
    def lend(self) -> Iterator[Database]:
        database = self._idle.pop() if self._idle else self._made.enter_context(self.admin.fresh())
        yield database
        database.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND application_name = 'fanq'",
            "DROP SCHEMA IF EXISTS fanq CASCADE",
        )
        self._idle.append(database)

    def close(self) -> None:
        self._made.close()


class Postgres:
    """One server, whose files go when it is closed. Its commits are durable."""

    def __init__(self, *, primary: "Postgres | None" = None, **settings: str) -> None:
        self.primary = primary
        self.port = free_port()
        self.settings = {**SETTINGS, **settings, "port": str(self.port)}
        self.admin = Database(f"postgres://{SUPERUSER}@127.0.0.1:{self.port}/postgres")
        # Not under pytest's directory, which only its owner may enter.
        self.directory = Path(tempfile.mkdtemp(prefix="fanq-postgres-"))
        self.data = self.directory / "data"
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            self._create()
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def log(self) -> str:
        return (self.directory / "log").read_text(errors="replace")

    def start(self) -> None:
        assert self.process is None, "PostgreSQL is already running"
        with (self.directory / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [_program("postgres"), "-D", self.data],
                env=_environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._as_owner(),
            )
        eventually(self._is_ready, "PostgreSQL to start", timeout=60)

    def stop(self) -> None:
        """Without a checkpoint, so the next start recovers."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
            self.process = None

    def kill(self) -> None:
        """Ends all its processes with no word to their clients, as a lost machine would."""
        assert self.process is not None, "PostgreSQL is not running"
        pid = self.process.pid
        # Stopped, it forks no more and reaps none, so the ids below stay those of its children.
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, pid, os.WSTOPPED)
        children = subprocess.check_output(["pgrep", "--parent", str(pid)], text=True)
        for child in children.split():
            os.kill(int(child), signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        self.process = None

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.directory)

    def configure(self, **settings: str) -> None:
        """Changes settings of the running server, and returns once new sessions have them."""
        changes = [f"ALTER SYSTEM SET {name} = '{value}'" for name, value in settings.items()]
        self.admin.sql(*changes, "SELECT pg_reload_conf()")
        shows = [f"SHOW {name}" for name in settings]
        wanted = "\n".join(settings.values()).strip()
        eventually(lambda: self.admin.sql(*shows) == wanted, f"PostgreSQL to take {settings}")

    def add_user(self, name: str, password: str | None = None) -> None:
        """No superuser: it may only create schemas in the database `postgres`."""
        secret = f"PASSWORD $secret${password}$secret$" if password else ""
        grant = f"GRANT CREATE ON DATABASE postgres TO {name}"
        self.admin.sql(f"CREATE USER {name} {secret}", grant)

    def offer_tls(self, certificate: Path, key: Path, clients: Path | None = None) -> None:
        """`clients` is the authority of client certificates."""
        files = {"ssl_cert_file": certificate, "ssl_key_file": key, "ssl_ca_file": clients}
        copies = {name: self._copy_in(file, name) for name, file in files.items() if file}
        self.configure(**copies, ssl="on")

    @contextlib.contextmanager
    def synchronous_standby(self) -> Iterator["Postgres"]:
        """A copy that from now on has every commit before its client is answered."""
        with Postgres(primary=self, **self.settings) as standby:
            self.configure(synchronous_standby_names="*")
            state = "SELECT sync_state FROM pg_stat_replication"
            eventually(lambda: self.admin.sql(state) == "sync", "the standby to catch up")
            yield standby

    def promote(self) -> None:
        promoted = self.admin.sql("SELECT pg_promote()")
        assert promoted == "t", self.log

    def _create(self) -> None:
        self._give_away(self.directory)
        if self.primary:
            source = f"--dbname={self.primary.admin.url}"
            command = ["pg_basebackup", source, "--write-recovery-conf", "--checkpoint=fast"]
        else:
            command = ["initdb", f"--username={SUPERUSER}", "--no-locale", "--encoding=UTF8"]
        _run(*command, "--no-sync", f"--pgdata={self.data}", **self._as_owner())
        (self.data / "pg_hba.conf").write_text(HOST_RULES)
        lines = [f"{name} = '{value}'\n" for name, value in self.settings.items()]
        (self.data / "postgresql.conf").write_text("".join(lines))

    def _is_ready(self) -> bool:
        assert self.process is not None
        assert self.process.poll() is None, f"PostgreSQL did not start:\n{self.log}"
        with contextlib.suppress(FileNotFoundError):
            lines = (self.data / "postmaster.pid").read_text().split()
            return lines[:1] == [str(self.process.pid)] and lines[-1] == "ready"
        return False

    def _copy_in(self, source: Path, name: str) -> str:
        copy = self.directory / name
        shutil.copyfile(source, copy)
        copy.chmod(0o600)
        self._give_away(copy)
        return str(copy)

    def _give_away(self, path: Path) -> None:
        if owner := _owner():
            os.chown(path, owner.pw_uid, owner.pw_gid)

    def _as_owner(self) -> dict[str, Any]:
        options: dict[str, Any] = {"cwd": self.directory}
        if owner := _owner():
            options.update(user=owner.pw_uid, group=owner.pw_gid, extra_groups=[])
        return options


def _owner() -> pwd.struct_passwd | None:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def _program(name: str) -> Path:
    programs = find_programs()
    if not programs:
        raise FileNotFoundError("PostgreSQL is not installed; run scripts/install-tools postgres")
    return programs / name


def _environment() -> dict[str, str]:
    """Without the developer's PG* settings, and with any libraries that were unpacked."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PG")}
    if libraries := [str(path) for path in INSTALLED.glob("usr/lib/*-linux-*")]:
        environment["LD_LIBRARY_PATH"] = ":".join(libraries)
    return environment


def _run(program: str, *args: str, **options: Any) -> str:
    command = [str(_program(program)), *args]
    result = subprocess.run(
        command, env=_environment(), capture_output=True, text=True, timeout=120, **options
    )
    if result.returncode:
        raise RuntimeError(f"{program} failed: {result.stderr}")
    return str(result.stdout).strip()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with contextlib.suppress(KeyboardInterrupt), Postgres() as postgres:
        print(postgres.admin.url, flush=True)
        sys.stdin.read()
