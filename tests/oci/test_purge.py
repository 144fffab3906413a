"""What a purge covers."""

import pytest

from tests.harness.sdk import entry, not_found

# Visible, in flight and dead-lettered: one of each in both channels.
FULL = (2, 2, 2)


@pytest.mark.parametrize(
    ("purge_type", "channels", "target", "left_in_primary", "left_in_group"),
    [
        ("NORMAL", None, None, (0, 0, 2), FULL),
        ("DLQ", None, None, (2, 2, 0), FULL),
        ("BOTH", None, "primary", (0, 0, 0), FULL),
        ("BOTH", None, "group", FULL, (0, 0, 0)),
        ("BOTH", None, "all", (0, 0, 0), (0, 0, 0)),
        ("NORMAL", ["a", "unknown"], None, (1, 1, 2), FULL),
        ("DLQ", ["a"], "all", (2, 2, 1), (2, 2, 1)),
    ],
)
def test_scope(server, sdk, purge_type, channels, target, left_in_primary, left_in_group):
    queue = sdk.create_queue(groups=True, dead_letter_queue_delivery_count=1)
    group = queue.add_group("g")
    queue.put(*(entry("job", channel) for channel in "aaabbb"))
    for source in (queue, group):
        for channel in "ab":
            dead, _ = source.get(limit=2, channel_filter=channel)
            source.release(dead)

    group_id = {"primary": queue.id, "group": group.id}.get(target, target)
    queue.purge(purge_type, channel_ids=channels, consumer_group_id=group_id)
    assert (queue.counts(), group.counts()) == (left_in_primary, left_in_group)
    server.restart(crash=True)
    assert (queue.counts(), group.counts()) == (left_in_primary, left_in_group)


def test_a_purge_ends_leases_and_spares_later_messages(queue):
    for _ in range(20):
        queue.put(*["old"] * 500)
    leased = queue.get_one()
    queue.purge()
    queue.put("new")
    with not_found():
        queue.release(leased)
    assert queue.contents() == ["new"]
    assert queue.ledger() == {"accepted": 10_001, "purged": 10_000, "leased": 1}
