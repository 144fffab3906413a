"""Every kind of state comes back after a stop, clean or not."""

import pytest
from oci.queue import models

from tests.harness import eventually, sleep_past
from tests.harness.sdk import COMPARTMENT, entry, not_found

from .snapshot import snapshot

either_stop = pytest.mark.parametrize("crash", [False, True], ids=["sigterm", "kill-9"])


@either_stop
def test_settings_messages_and_counts_come_back(server, sdk, crash):
    queue = sdk.create_queue(groups=True, freeform_tags={"a": "b"}, defined_tags={"n": {"k": 1}})
    strict = queue.add_group("strict", " :n  > 1", dead_letter_queue_delivery_count=1)
    paused = queue.add_group("paused")
    queue.add_group("deleted").destroy()
    sdk.create_queue("deleted").destroy()
    queue.put(*(entry(f"m{n}", "channel", n=str(n)) for n in range(1, 6)))
    queue.update(display_name="renamed", visibility_in_seconds=77)
    queue.move("elsewhere")
    paused.update(is_enabled=False)
    queue.purge()
    queue.primary.update(is_enabled=False)
    queue.put("dropped")
    dead, deleted, leased = strict.get(limit=3)
    strict.release(dead)
    strict.delete(deleted)
    dead = strict.dlq.get_one()

    before = snapshot(server)
    for _ in range(2):
        server.restart(crash=crash)
        assert snapshot(server) == before

    with not_found():
        strict.delete(deleted)
    strict.delete(leased)
    strict.dlq.delete(dead)
    queue.put(entry("low", n="1"), entry("high", n="9"))
    old, new = strict.get()
    assert (old.content, new.content) == ("m5", "high")
    assert old.metadata == entry("", "channel", n="5").metadata
    assert (old.created_at, old.expire_after) == (leased.created_at, leased.expire_after)


@either_stop
def test_ids_are_not_reused(server, sdk, queue, crash):
    [first] = queue.put("first")
    queue.delete(queue.get_one())
    gone = sdk.create_queue("gone")
    gone.destroy()
    server.restart(crash=crash)
    assert queue.put("second")[0].id > first.id
    assert sdk.create_queue("gone").id != gone.id


@either_stop
def test_a_retry_token_is_remembered(server, sdk, crash):
    details = models.CreateQueueDetails(display_name="once", compartment_id=COMPARTMENT)
    first = sdk.work_request(sdk.admin.create_queue(details, opc_retry_token="t"))
    server.restart(crash=crash)
    assert sdk.work_request(sdk.admin.create_queue(details, opc_retry_token="t")) == first


def test_leases_run_out_while_the_server_is_down(server, fanout):
    strict = fanout.add_group("strict", dead_letter_queue_delivery_count=1)
    fanout.put("job")
    fanout.get_one(lease=1)
    last = strict.get_one(lease=1)
    server.kill()
    sleep_past(last.visible_after)
    server.start()
    eventually(lambda: strict.counts() == (0, 0, 1), "the move to the dead letters")
    assert fanout.get_one().delivery_count == 2
