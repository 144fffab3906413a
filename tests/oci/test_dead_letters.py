"""Messages that use up their deliveries, and the `-dlq` ids that read them."""

import pytest

from tests.harness.sdk import entry, not_found


def deliveries_allowed(source, give_up=8):
    for count in range(give_up):
        if not (messages := source.get()):
            return count
        source.release(messages[0])
    return None


@pytest.mark.parametrize(
    ("on_queue", "on_group", "expected"),
    [(0, None, None), (1, None, 1), (3, None, 3), (3, 2, 2), (3, 5, 5), (3, 0, None), (0, 2, 2)],
)
def test_a_group_inherits_the_queues_maximum_or_has_its_own(fanout, on_queue, on_group, expected):
    group = fanout.add_group("g", dead_letter_queue_delivery_count=on_group)
    fanout.update(dead_letter_queue_delivery_count=on_queue)
    fanout.put("job")
    assert deliveries_allowed(group) == expected
    assert deliveries_allowed(fanout) == (on_queue or None)
    assert group.dlq.contents() == (["job"] if expected else [])


def test_a_dead_letter_is_the_same_message_and_never_moves_again(sdk):
    queue = sdk.create_queue(dead_letter_queue_delivery_count=1)
    queue.put(entry("job", "channel", key="value"))
    live = queue.get_one()
    queue.release(live)
    with not_found():
        queue.delete(live)
    with not_found():
        queue.dlq.delete(live)

    for count in (2, 3, 4):
        dead = queue.dlq.get_one()
        assert dead.delivery_count == count
        for field in ("id", "content", "metadata", "created_at"):
            assert getattr(dead, field) == getattr(live, field)
        assert dead.expire_after >= live.expire_after
        assert queue.stats().dlq.in_flight_messages == 1
        assert queue.dlq.extend_batch([(dead.receipt, 0)]).client_failures == 0

    assert queue.dlq.delete_batch([dead.receipt]).client_failures == 0
    assert queue.counts() == (0, 0, 0)
    assert queue.ledger() == {"accepted": 1, "dead_lettered": 1}


def test_the_last_holder_can_still_extend_and_delete(sdk):
    queue = sdk.create_queue(dead_letter_queue_delivery_count=1)
    queue.put("job")
    message = queue.get_one()
    queue.extend(message, 100)
    assert queue.counts() == (0, 1, 0)
    queue.delete(message)
    assert queue.ledger() == {"accepted": 1, "deleted": 1}


def test_a_peek_can_use_up_the_last_delivery(sdk):
    queue = sdk.create_queue(dead_letter_queue_delivery_count=1)
    queue.put("job")
    assert queue.contents(lease=0) == ["job"]
    assert (queue.get(), queue.dlq.contents()) == ([], ["job"])


def test_lowering_the_maximum_waits_for_the_lease_to_end(queue):
    queue.put("job")
    queue.get_one(lease=0)
    message = queue.get_one()
    queue.update(dead_letter_queue_delivery_count=1)
    assert queue.counts() == (0, 1, 0)
    queue.release(message)
    assert queue.counts() == (0, 0, 1)
