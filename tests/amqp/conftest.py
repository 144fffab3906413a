"""Runs each test against its own fanq, or against a RabbitMQ to check the tests themselves:

    FANQ_TEST_RABBITMQ=127.0.0.1:5672 scripts/test clients tests/amqp --numprocesses 0

That broker must be a throwaway one on loopback, with the user guest: the tests delete the queues
and exchanges named below. Those marked `fanq_only` are skipped. On a busy machine RabbitMQ's
counts can lag behind an unconfirmed publish, so run a test that fails on a count again.
"""

import contextlib
import ipaddress
import os

import pytest
from pika.exceptions import ChannelClosedByBroker

from tests.harness import eventually
from tests.harness.amqp import Broker
from tests.harness.sdk import Sdk

RABBITMQ = os.environ.get("FANQ_TEST_RABBITMQ")
QUEUES = ("q", "r", "dead", "celery")
EXCHANGES = ("x", "y", "z")


def pytest_runtest_setup(item):
    if RABBITMQ and item.get_closest_marker("fanq_only"):
        pytest.skip("fanq differs from RabbitMQ here by design")


@pytest.fixture
def flags():
    """Flags for `fanq serve`. A test sets them by parametrizing this name."""
    return ()


@pytest.fixture
def server(start_server, flags):
    return start_server(*flags, listen=["amqp"])


@pytest.fixture
def broker(request, flags):
    broker = rabbitmq() if RABBITMQ else Broker(request.getfixturevalue("server").ports["amqp"])
    with contextlib.closing(broker):
        yield broker


@pytest.fixture
def channel(broker):
    return broker.channel()


@pytest.fixture
def wire(broker):
    return broker.wire()


@pytest.fixture
def sdk(server):
    return Sdk(server)


def rabbitmq():
    host, port = RABBITMQ.rsplit(":", 1)
    assert ipaddress.ip_address(host).is_loopback, "FANQ_TEST_RABBITMQ must be a loopback address"
    assert "PYTEST_XDIST_WORKER" not in os.environ, "tests share names: pass --numprocesses 0"
    broker = Broker(int(port), host)
    eventually(lambda: clear(broker.channel()), "the last test's exclusive queues to go")
    return broker


def clear(channel):
    with contextlib.suppress(ChannelClosedByBroker):
        for queue in QUEUES:
            channel.queue_delete(queue)
        for exchange in EXCHANGES:
            channel.exchange_delete(exchange)
    return channel.is_open


@pytest.fixture(params=[False, True], ids=["stop", "kill"])
def restart(request, server, broker):
    """Restarts the server, and returns a new channel."""

    def restart():
        server.restart(crash=request.param)
        return broker.channel()

    return restart
