"""A server that speaks STOMP, a queue, and clients that end with the test."""

import contextlib

import pytest

from tests.harness.sdk import Sdk

from .support import Client, Wire


@pytest.fixture
def flags():
    """Flags for `fanq serve`. A test sets them by parametrizing this name."""
    return ()


@pytest.fixture
def server(start_server, flags):
    return start_server(*flags, listen=["stomp", "amqp"])


@pytest.fixture
def queue(server):
    return Sdk(server).create_queue(groups=True)


@pytest.fixture
def closing(server):
    with contextlib.ExitStack() as stack:
        yield lambda it: stack.enter_context(contextlib.closing(it))


@pytest.fixture
def connect(server, closing):
    """Opens a stomp.py connection."""
    return lambda *args, **options: closing(Client(server, *args, **options))


@pytest.fixture
def wire(server, closing):
    """Opens a raw socket, and sends CONNECT unless the version is None."""

    def open_wire(version="1.2", **headers):
        wire = closing(Wire(server))
        if version:
            wire.send("CONNECT", accept_version=version, **headers)
            assert wire.expect("CONNECTED").headers["version"] == version
        return wire

    return open_wire
