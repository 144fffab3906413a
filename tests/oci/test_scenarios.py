"""Whole stories, as users tell them. The one about `kill -9` is in tests/durability."""

import time

from tests.harness import eventually, sleep_past
from tests.harness.sdk import Queue, Sdk, entry, not_found


def test_billing_gets_everything_and_a_team_only_its_own(sdk):
    billing = sdk.create_queue("billing", groups=True)
    expenses = billing.add_group("exec-expenses", ':team = "exec-expenses"')

    billing.put(entry("jet", team="exec-expenses"), entry("paper", team="office"), "no team")
    assert billing.contents(lease=0) == ["jet", "paper", "no team"]
    assert expenses.contents(lease=0) == ["jet"]
    assert billing.dropped() == 0

    billing.primary.update(is_enabled=False)
    [dropped] = billing.put(entry("toner", team="office"))
    assert dropped.id > 0
    assert billing.dropped() == 1
    billing.put(entry("yacht", team="exec-expenses"))
    assert billing.dropped() == 1

    billing.primary.update(is_enabled=True)
    expenses.update(filter=':team = "office"')
    assert billing.contents() == ["jet", "paper", "no team"]
    assert expenses.contents() == ["jet", "yacht"]

    billing.put(entry("golf", team="exec-expenses"), entry("pens", team="office"))
    assert billing.contents() == ["golf", "pens"]
    assert expenses.contents() == ["pens"]
    assert billing.dropped() == 1


def test_one_message_and_two_consumers(server, queue):
    a, b = Queue(Sdk(server), queue.id), Queue(Sdk(server), queue.id)
    [sent] = queue.put("job")

    first = a.get_one(lease=3)
    assert (first.id, first.delivery_count) == (sent.id, 1)
    assert b.get() == []

    extended = a.extend(first, 6)
    sleep_past(first.visible_after)
    assert b.get() == []

    second = b.get_one(wait=20, lease=2)
    assert time.time() >= extended.visible_after.timestamp() - 0.05
    assert (second.id, second.delivery_count) == (sent.id, 2)
    with not_found():
        a.extend(first, 600)
    with not_found():
        a.delete(first)

    b.delete(second)
    sleep_past(second.visible_after)
    assert a.get() == []
    server.restart(crash=True)
    assert b.get() == []
    assert queue.ledger() == {"accepted": 1, "deleted": 1}


def test_a_message_moves_to_its_own_groups_dead_letters_with_nobody_polling(fanout):
    failing = fanout.add_group("failing", dead_letter_queue_delivery_count=2)
    healthy = fanout.add_group("healthy", dead_letter_queue_delivery_count=2)
    fanout.put("poison")

    assert failing.get_one(lease=1).delivery_count == 1
    assert failing.get_one(lease=1, wait=20).delivery_count == 2
    eventually(lambda: failing.ledger().get("dead_lettered"), "the move to the dead letters")

    assert failing.counts() == (0, 0, 1)
    assert failing.get() == []
    assert failing.dlq.contents() == ["poison"]
    for other in (fanout, healthy):
        assert other.dlq.get() == []
        assert other.get_one().delivery_count == 1
