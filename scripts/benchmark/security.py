"""The rows that measure what passwords, policies, signatures and TLS cost."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from . import programs
from .loads import Load
from .process import LOOPBACK, environment
from .results import Goal, Result
from .servers import Fanq
from .session import Session

BATCHES = ("--batch", 20, "--connections", 32)


def access(session: Session) -> Iterator[Result]:
    with TemporaryDirectory(prefix="bench-", dir=programs.TARGET) as scratch:
        users, signer = make_user(Path(scratch))
        certificate, key = _make_certificate(Path(scratch))
        signed, trust = ("--oci-config", signer), ("--ca-file", certificate)
        with (
            Fanq() as plain,
            Fanq(access=users) as guarded,
            Fanq(access=users, tls=(certificate, key)) as encrypted,
        ):
            rates = session.rates(
                {
                    "plain": Load.amqp(plain),
                    "policies": Load.amqp(guarded, *signed),
                    "TLS": Load.amqp(encrypted, *signed, *trust),
                    "plain REST": Load.rest(plain, *BATCHES),
                    "signed": Load.rest(guarded, *BATCHES, *signed),
                    "signed, TLS": Load.rest(encrypted, *BATCHES, *signed, *trust),
                }
            )
    note = "With signatures the client sets the rate, as it signs each request with RSA-2048."
    yield Result("AMQP, password and policies", rates["policies"], Goal(0.95), rates["plain"])
    yield Result("AMQP, also TLS", rates["TLS"], None, rates["plain"])
    yield Result("REST, signatures and policies", rates["signed"], None, rates["plain REST"], note)
    yield Result("REST, also TLS", rates["signed, TLS"], None, rates["plain REST"])


def make_user(directory: Path) -> tuple[Path, Path]:
    """Returns the access file, and an OCI configuration for its user."""
    users, signer = directory / "access.toml", directory / "guest.oci"
    fanq, file = programs.fanq(), ("--access", users)
    ways = ("--password-stdin", "--generate-key", "--private-key", directory / "guest.pem")
    signer.write_text(_run(fanq, "user", "add", "guest", "--group", "load", *ways, *file))
    _run(fanq, "policy", "add", "Allow group load to manage queues in tenancy", *file)
    return users, signer


def _make_certificate(directory: Path) -> tuple[Path, Path]:
    certificate, key = directory / "tls.crt", directory / "tls.key"
    _run(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=bench"),
        *("-keyout", key, "-out", certificate, "-addext", f"subjectAltName=IP:{LOOPBACK}"),
        *("-addext", "basicConstraints=critical,CA:FALSE"),
    )
    return certificate, key


def _run(*command: object) -> str:
    """Offers the password that the AMQP loads sign in with."""
    words = list(map(str, command))
    return subprocess.run(
        words, input="guest\n", capture_output=True, check=True, text=True, env=environment()
    ).stdout
