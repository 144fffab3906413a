"""Fixtures that every suite shares."""

import contextlib
import shutil

import pytest

from tests.harness import Server
from tests.harness.amqp import Broker
from tests.harness.disk import tmpfs


@pytest.fixture
def start_server(tmp_path_factory):
    """Starts servers that end with the test: `start_server("--max-queues", "2")`."""
    with contextlib.ExitStack() as cleanup:

        def start(*flags, **options):
            server = Server(tmp_path_factory.mktemp("server"), *flags, **options)
            server.start()
            # pytest keeps temporary directories, and journals are large.
            cleanup.callback(shutil.rmtree, server.data, ignore_errors=True)
            # pytest shows this only when the test has failed.
            cleanup.callback(lambda: print(f"Log of {server.url}:\n{server.log}"))
            cleanup.callback(server.close)
            return server

        yield start


@pytest.fixture
def server(start_server):
    """An empty server with default settings, for this test alone."""
    return start_server()


@pytest.fixture
def channel(server):
    """For suites whose `server` listens for AMQP."""
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        yield broker.channel()


@pytest.fixture
def small_disk(request, tmp_path):
    """A file system of 512 MiB, or of as many as an indirect parameter says."""
    with tmpfs(tmp_path, getattr(request, "param", 512)) as disk:
        yield disk
