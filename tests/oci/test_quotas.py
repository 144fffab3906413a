"""Quotas are off unless set. A refusal names the setting and lifts once there is room."""

import oci
import pytest

from tests.harness import eventually
from tests.harness.sdk import Sdk, entry, refused


def exceeded(setting):
    return refused(400, "LimitExceeded", setting)


def test_queues(start_server):
    sdk = Sdk(start_server("--max-queues", "2"))
    first, _ = sdk.create_queue(), sdk.create_queue()
    with exceeded("max-queues"):
        sdk.create_queue()
    first.destroy()
    sdk.create_queue()


def test_groups_besides_the_primary(start_server):
    queue = Sdk(start_server("--max-groups-per-queue", "1")).create_queue(groups=True)
    first = queue.add_group("first")
    with exceeded("max-groups-per-queue"):
        queue.add_group("second")
    first.destroy()
    queue.add_group("second")


def test_channels(start_server):
    queue = Sdk(start_server("--max-channels-per-queue", "2")).create_queue()
    queue.put(entry("job", "a"))
    with exceeded("max-channels-per-queue"):
        queue.put(entry("job", "b"), entry("job", "c"))
    queue.put(entry("job", "b"), entry("job", "b"))
    queue.delete(queue.get_one(channel_filter="a"))
    queue.put(entry("job", "c"))
    assert (queue.channels(), queue.counts()) == (["b", "c"], (3, 0, 0))


def test_in_flight_messages(start_server):
    queue = Sdk(start_server("--max-in-flight", "2")).create_queue()
    queue.put("a", "b", "c", "d")
    a, _ = queue.get()
    assert queue.get() == []
    queue.delete(a)
    assert queue.contents() == ["c"]


def test_stored_bytes(start_server):
    queue = Sdk(start_server("--max-queue-bytes", "1000")).create_queue()
    queue.put("x" * 600)
    with exceeded("max-queue-bytes"):
        queue.put("x" * 400, "x")
    queue.put("x" * 400)
    queue.delete(queue.get_one())
    queue.put("x" * 600)


def test_a_channels_share_of_the_stored_bytes(start_server):
    sdk = Sdk(start_server("--max-queue-bytes", "1000"))
    queue = sdk.create_queue(channel_consumption_limit=10)
    queue.put(entry("x" * 100, "greedy"))
    with refused(429, "TooManyRequests", "channelConsumptionLimit"):
        queue.put(entry("x", "modest"), entry("x", "greedy"))
    queue.put(entry("x" * 100, "modest"))
    queue.delete(queue.get_one(channel_filter="greedy"))
    queue.put(entry("x" * 100, "greedy"))


@pytest.mark.parametrize(
    ("setting", "value"), [("max-requests-per-second", "2"), ("max-bytes-per-second", "2000")]
)
def test_a_rate_throttles_one_queue_for_a_while(start_server, setting, value):
    sdk = Sdk(start_server(f"--{setting}", value))
    busy, calm = sdk.create_queue(), sdk.create_queue()
    accepted = []

    def throttled():
        try:
            accepted.extend(busy.put("x" * 1000))
        except oci.exceptions.ServiceError as error:
            return error

    error = eventually(throttled, "a refusal")
    assert (error.status, error.code) == (429, "TooManyRequests")
    assert setting in error.message
    calm.put("x" * 1000)
    eventually(lambda: not throttled(), "the refusals to end")
    assert busy.ledger()["accepted"] == len(accepted)
