"""Hands out loopback ports that stay free while a server restarts."""

import fcntl
import functools
import os
import random
import socket
import tempfile
from pathlib import Path

# Below the ephemeral range, so that no outgoing connection takes a stopped server's port.
PORTS = range(20_000, 32_000)

_reserved: set[int] = set()


def free_port() -> int:
    """Reserves a port against all other test processes until this one exits."""
    lock = _lock_file()
    for port in random.sample(PORTS, 200):
        if port not in _reserved and _try_lock(lock, port) and _can_bind(port):
            _reserved.add(port)
            return port
    raise OSError(f"no free loopback port in {PORTS}")


@functools.cache
def _lock_file() -> int:
    """One byte of this file stands for each port."""
    return os.open(
        Path(tempfile.gettempdir(), f"fanq-test-ports-{os.getuid()}"), os.O_CREAT | os.O_RDWR
    )


def _try_lock(lock: int, port: int) -> bool:
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
    except OSError:
        return False
    return True


def _can_bind(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
