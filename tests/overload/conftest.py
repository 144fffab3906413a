"""A server that dies if it takes too much memory, and raw clients that end with the test."""

import contextlib
import shutil

import pytest

from tests.harness import require
from tests.harness.sdk import Sdk

from .support import MIB, Clients


@pytest.fixture
def capped(start_server):
    """Starts a server with a queue named `q`, and gives its clients."""
    require(shutil.which("prlimit"), "prlimit")
    with contextlib.ExitStack() as stack:

        def start(*flags, memory=256 * MIB, open_files="4096"):
            server = start_server(
                *flags,
                listen=["amqp", "stomp"],
                rlimits=[f"--data={memory}", f"--nofile={open_files}"],
                # The cap counts what is mapped, and the allocator would map 1 GiB at a time.
                env={"MIMALLOC_ARENA_RESERVE": "32MiB"},
            )
            return Clients(server, Sdk(server).create_queue("q"), stack)

        yield start


@pytest.fixture
def clients(capped):
    return capped()
