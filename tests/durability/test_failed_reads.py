"""A message that cannot be read is never passed over, and never deleted unread."""

import contextlib

import pytest

from tests.harness import eventually
from tests.harness.amqp import Broker
from tests.harness.disk import tmpfs
from tests.harness.sdk import Sdk, entry

from .directories import flip, lines, run, serving

FIRST = "cells/default/0000000001.segment"


@pytest.fixture
def server(tmp_path):
    """Its queue starts with `wanted`, which is in an earlier segment and not in memory."""
    # A small disk has small segments.
    with tmpfs(tmp_path, 64), serving(tmp_path) as server:
        queue = Sdk(server).create_queue("q")
        queue.put(entry("wanted", kind="a"))
        queue.put(*["x" * 200_000] * 12)
        queue.put(entry("later", kind="a"))
        server.restart()
        yield server


@pytest.fixture
def channel(server):
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        yield broker.channel()


@contextlib.contextmanager
def failing_reads(server):
    aside = (server.data / FIRST).rename(server.data / "aside")
    yield
    eventually(lambda: FIRST in server.log, "a read to fail")
    aside.rename(server.data / FIRST)


@pytest.mark.parametrize("auto_ack", [False, True])
def test_a_consumer_waits_for_it(server, channel, auto_ack):
    channel.basic_qos(prefetch_count=1)
    with failing_reads(server):
        consumer = channel.consume(auto_ack=auto_ack)
    taken = consumer.take(14 if auto_ack else 1)
    assert "wanted" in [message.body for message in taken]
    assert lines(server, "peek", "q", "--dead") == []


def test_a_selector_waits_for_it(server, channel):
    with failing_reads(server):
        consumer = channel.consume(filter=':kind = "a"')
    consumer.expect("wanted", "later")


def test_a_backfill_waits_for_it(server, channel):
    with failing_reads(server):
        run(server, "group", "create", "q", "g", "--filter", ':kind = "a"', "--backfill")
    channel.consume("q/g").expect("wanted", "later")


def test_a_poll_says_that_it_cannot_read_and_costs_no_delivery(server):
    with failing_reads(server):
        result = server.cli("receive", "q", "--filter", ':kind = "a"', "--wait", "0s")
        assert (result.returncode, "cannot be read" in result.stderr) == (1, True), result
    first = Sdk(server).find_queue("q").get_one(wait=10)
    assert (first.content, first.delivery_count) == ("wanted", 1)


@pytest.mark.parametrize("how", ["consume", "get"])
def test_a_damaged_message_is_set_aside_though_nothing_is_acknowledged(server, channel, how):
    flip(server.data / FIRST, (server.data / FIRST).read_bytes().index(b"wanted"))
    if how == "consume":
        channel.consume(auto_ack=True).take(13)
    else:
        assert channel.get(auto_ack=True) is None
    [kept] = eventually(lambda: lines(server, "peek", "q", "--dead"), "it to be set aside")
    assert "damaged" in kept["unreadable"]
