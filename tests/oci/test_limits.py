"""Sizes and ranges: fanq's own, OCI's under --oci-limits, and the flags that set them."""

import pytest
from oci.queue import models

from tests.harness.sdk import API, Sdk, entry, invalid, refused

KIB = 1024
MIB = 1024 * KIB


@pytest.fixture
def strict(start_server):
    return Sdk(start_server("--oci-limits"))


def leased(queue):
    queue.put("job")
    return queue.get_one()


def setting(name):
    return lambda queue, value: queue.sdk.create_queue(**{name: value})


def get_with(option):
    def get(queue, value):
        queue.put("job")
        queue.get(**{option: value})

    return get


def too_large(naming=""):
    return refused(413, "PayloadTooLarge", naming)


BATCHES = [
    ("limit", get_with("limit")),
    ("messages", lambda queue, n: queue.put(*["job"] * n)),
    ("entries", lambda queue, n: queue.delete_batch([leased(queue).receipt] * n)),
    ("entries", lambda queue, n: queue.extend_batch([(leased(queue).receipt, 60)] * n)),
]
OCI_MAXIMUMS = [
    ("retentionInSeconds", 604_800, setting("retention_in_seconds")),
    ("visibilityInSeconds", 43_200, setting("visibility_in_seconds")),
    ("visibilityInSeconds", 43_200, lambda queue, n: queue.update(visibility_in_seconds=n)),
    ("visibilityInSeconds", 43_200, get_with("lease")),
    ("visibilityInSeconds", 43_200, lambda queue, n: queue.extend(leased(queue), n)),
    ("timeoutInSeconds", 30, setting("timeout_in_seconds")),
    ("timeoutInSeconds", 30, get_with("wait")),
    ("deadLetterQueueDeliveryCount", 20, setting("dead_letter_queue_delivery_count")),
    (
        "deadLetterQueueDeliveryCount",
        20,
        lambda queue, n: queue.add_group(f"g{n}", dead_letter_queue_delivery_count=n),
    ),
    ("channelId", 64, lambda queue, n: queue.put(entry("job", "c" * n))),
    *[(field, 20, attempt) for field, attempt in BATCHES],
]


def test_ocis_maximums_hold_only_under_oci_limits(subtests, strict, fanout):
    strict_queue = strict.create_queue(groups=True)
    for field, maximum, attempt in OCI_MAXIMUMS:
        with subtests.test(field):
            attempt(strict_queue, maximum)
            with invalid(field):
                attempt(strict_queue, maximum + 1)
            attempt(fanout, maximum + 1)


@pytest.mark.parametrize(
    ("capabilities", "message", "put"),
    [([], 256 * KIB, 512 * KIB), ([models.LargeMessagesCapabilityDetails()], MIB, 2 * MIB)],
    ids=["plain", "large-messages"],
)
def test_ocis_sizes(strict, capabilities, message, put):
    queue = strict.create_queue(capabilities=capabilities)
    # JSON writes each of these bytes as six, which must not count.
    largest = "\x01" * message
    queue.put(*[largest] * (put // message))
    for batch in (
        [largest + "x"],
        ["é" * (message // 2 + 1)],
        [entry(largest[1:], k="v")],
        [largest] * (put // message) + ["x"],
    ):
        with too_large():
            queue.put(*batch)
    assert queue.stats().queue.size_in_bytes == put


def test_a_response_holds_2_mib_under_oci_limits(strict):
    queue = strict.create_queue()
    for _ in range(12):
        queue.put("x" * 250 * KIB)
    assert [len(queue.get()), len(queue.get())] == [8, 4]


def test_oci_limits_refuse_our_additions_to_the_language(strict):
    queue = strict.create_queue(groups=True)
    group = queue.add_group("g", 'hasPrefix(:a, "x") AND NOT :b > 1')
    for ours in (':a IN ("x")', 'contains(:a, "x")', ":a = 'x'", ":a and :b"):
        with invalid("filter"):
            group.update(filter=ours)


def test_oci_limits_store_an_encryption_key_id(strict):
    queue = strict.create_queue(custom_encryption_key_id="ocid1.key.oc1..example")
    assert queue.read().custom_encryption_key_id == "ocid1.key.oc1..example"
    queue.update(custom_encryption_key_id="")
    assert not queue.read().custom_encryption_key_id


def test_oci_limits_leave_out_ocis_quotas(strict):
    queue, *_ = [strict.create_queue(groups=True) for _ in range(11)]
    for number in range(11):
        queue.add_group(f"g{number}")
    for batch in range(13):
        queue.put(*(entry("job", f"{batch}.{index}") for index in range(20)))
    assert len(queue.channels(limit=1000)) == 260


def test_names_are_measured_in_characters(strict):
    queue = strict.create_queue("é" * 255, groups=True)
    queue.add_group("é" * 255, ':a = "' + "é" * 249 + '"')
    queue.put(entry("job", "é" * 64))
    assert queue.channels() == ["é" * 64]


@pytest.mark.parametrize(("flags", "maximum"), [([], 1000), (["--max-batch-messages", "3"], 3)])
def test_batch_size(start_server, flags, maximum):
    queue = Sdk(start_server(*flags)).create_queue()
    for _, attempt in BATCHES:
        attempt(queue, maximum)
        with invalid("max-batch-messages"):
            attempt(queue, maximum + 1)


@pytest.mark.parametrize(("flags", "maximum"), [([], 16 * MIB), (["--max-message-bytes", "9"], 9)])
def test_message_size(start_server, flags, maximum):
    queue = Sdk(start_server(*flags)).create_queue()
    with too_large("max-message-bytes"):
        queue.put("small", "x" * (maximum + 1))
    queue.put("x" * maximum)
    assert [len(content) for content in queue.contents()] == [maximum]


@pytest.mark.parametrize(("flags", "maximum"), [([], 256), (["--max-filter-chars", "4096"], 4096)])
def test_filter_length(start_server, flags, maximum):
    group = Sdk(start_server(*flags)).create_queue(groups=True).add_group("g", ":a".ljust(maximum))
    with invalid("max-filter-chars"):
        group.update(filter=":a".ljust(maximum + 1))


def test_a_huge_request_is_refused_before_it_is_read(server, queue):
    path = f"{API}/queues/{queue.id}/messages"
    response = server.request("POST", path, b"", {"content-length": str(1 << 40)})
    assert (response.status, response.json["code"]) == (413, "PayloadTooLarge")
