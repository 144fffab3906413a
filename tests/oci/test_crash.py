"""`kill -9` under load. Clients record every answer, and the restarted server must honour each.

A request that was under way at the kill may or may not have happened, but never in part.
"""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import oci
import pytest

from tests.harness import eventually
from tests.harness.sdk import Sdk, entry

MIB = 1 << 20
BATCH = 10
# A lease that the kill kept from its consumer has to run out before the audit can end.
SHORT_LEASE = 2
LONG_LEASE = 3600
# Message size and bytes to publish. The large round passes the 64 MiB that start a checkpoint.
ROUNDS = [(100, 60_000), (5000, 3 * MIB), (128 * 1024, 80 * MIB), (100, 60_000)]


def body(key, size):
    return (f"{key} " * (size // len(key)))[:size]


class Published:
    def __init__(self):
        self.sizes = {}
        self.ids = {}
        self.confirmed = set()
        self.unanswered = []
        self.confirmed_bytes = 0
        self.batch_numbers = itertools.count()

    def publish(self, queue, size):
        number = next(self.batch_numbers)
        keys = [f"{number}.{index}" for index in range(BATCH)]
        self.sizes.update(dict.fromkeys(keys, size))
        self.unanswered.append(keys)
        answers = queue.put(*(entry(body(key, size), key=key, index=key[-1]) for key in keys))
        self.unanswered.remove(keys)
        for key, answer in zip(keys, answers, strict=True):
            assert self.ids.setdefault(key, answer.id) == answer.id
        self.confirmed.update(keys)
        self.confirmed_bytes += size * BATCH

    def identify(self, message):
        key = message.metadata.custom_properties["key"]
        intact = message.content == body(key, self.sizes[key])
        assert intact, f"the body of {key} is damaged"
        assert self.ids.setdefault(key, message.id) == message.id
        return key

    def settle(self, seen):
        """An unanswered batch counts from now on if any group has any of it."""
        for keys in self.unanswered:
            if seen.intersection(keys):
                self.confirmed.update(keys)
        self.unanswered.clear()
        assert len({self.ids.get(key, key) for key in self.confirmed}) == len(self.confirmed)


class Consumer:
    """The only consumer of one group, so it knows what that group must hold."""

    def __init__(self, group, takes, published):
        self.group = replace(group, sdk=Sdk(group.sdk.server))
        self.takes = takes
        self.published = published
        self.deliveries = {}
        self.held = {}
        self.deleted = set()
        self.maybe_held = {}
        self.maybe_deleted = set()

    def work(self):
        batch = self.receive(lease=SHORT_LEASE, limit=BATCH)
        action = random.choice([self.delete, self.delete, self.hold, self.release])
        if batch:
            action(batch)

    def receive(self, unseen_deliveries=0, wait=1, **options):
        batch = {}
        for message in self.group.get(wait=wait, **options):
            key = self.published.identify(message)
            assert key not in self.deleted, f"{key} came back after its delete"
            assert key not in self.held, f"{key} lost its lease"
            expected = self.deliveries.get(key, 0) + 1
            assert expected <= message.delivery_count <= expected + unseen_deliveries, key
            self.deliveries[key] = message.delivery_count
            batch[key] = message.receipt
        return batch

    def delete(self, batch):
        self.maybe_deleted = set(batch)
        succeeded(self.group.delete_batch(list(batch.values())))
        self.deleted.update(batch)
        self.maybe_deleted = set()

    def hold(self, batch):
        self.maybe_held = batch
        succeeded(self.group.extend_batch([(receipt, LONG_LEASE) for receipt in batch.values()]))
        self.held.update(batch)
        self.maybe_held = {}

    def release(self, batch):
        succeeded(self.group.extend_batch([(receipt, 0) for receipt in batch.values()]))

    def drain(self, **options):
        drained = {}
        while batch := self.receive(lease=LONG_LEASE, limit=100, wait=0, **options):
            self.held.update(batch)
            drained.update(batch)
        return drained

    def recover(self):
        """Takes hold of all that the group still has."""
        drained = self.drain(unseen_deliveries=1)
        self.deleted.update(self.maybe_deleted - drained.keys())
        old_leases = {**self.held, **self.maybe_held}
        old_leases = {key: old_leases[key] for key in old_leases.keys() - drained.keys()}
        self.maybe_deleted, self.maybe_held = set(), {}

        # Receipts from before the crash still work, and counts carry on exactly.
        self.held = drained
        for batch in batches(old_leases):
            self.release(batch)
        assert self.drain().keys() == old_leases.keys()

    def audit(self):
        expected = {key for key in self.published.confirmed if self.takes(key)}
        assert self.held.keys() | self.deleted == expected
        ledger = {"accepted": len(expected), "leased": len(self.held), "deleted": len(self.deleted)}
        assert self.group.ledger() == {name: count for name, count in ledger.items() if count}

    def delete_most(self):
        """The few survivors have to outlive the segments that they were written to."""
        doomed = list(self.held)
        del doomed[::20]
        for batch in batches({key: self.held.pop(key) for key in doomed}):
            self.delete(batch)


def succeeded(result):
    assert (result.client_failures, result.server_failures) == (0, 0), result


def batches(receipts):
    pairs = list(receipts.items())
    return [dict(pairs[start : start + 500]) for start in range(0, len(pairs), 500)]


def kill_under_load(server, steps, enough):
    killed = threading.Event()

    def repeat(step):
        while not killed.is_set():
            try:
                step()
            except (AssertionError, oci.exceptions.ServiceError):
                raise
            except Exception:
                # The SDK reports a broken connection through several unrelated types.
                if not killed.is_set():
                    raise

    with ThreadPoolExecutor(len(steps)) as pool:
        loops = [pool.submit(repeat, step) for step in steps]
        try:
            eventually(lambda: enough() or any(loop.done() for loop in loops), "load", timeout=120)
        finally:
            killed.set()
            server.kill()
    for loop in loops:
        loop.result()


@pytest.mark.timeout(400)
def test_every_answer_survives_kill_9(server, sdk, fanout):
    published = Published()
    consumers = [
        Consumer(fanout, lambda key: True, published),
        Consumer(fanout.add_group("low", ":index < 3"), lambda key: key[-1] < "3", published),
    ]
    producers = [replace(fanout, sdk=Sdk(server)) for _ in range(2)]
    groups, group_numbers = {}, itertools.count()

    def add_group():
        expression = f":absent = {next(group_numbers)}"
        groups[fanout.add_group(expression, expression).id] = expression
        time.sleep(0.1)

    for size, total in ROUNDS:
        goal = published.confirmed_bytes + total
        steps = [lambda q=queue, size=size: published.publish(q, size) for queue in producers]
        steps += [consumer.work for consumer in consumers] + [add_group]
        kill_under_load(server, steps, lambda goal=goal: published.confirmed_bytes >= goal)
        server.start()
        time.sleep(SHORT_LEASE + 0.2)

        for consumer in consumers:
            consumer.recover()
        published.settle({key for consumer in consumers for key in consumer.deliveries})
        for consumer in consumers:
            consumer.audit()
            consumer.delete_most()
        listed = oci.pagination.list_call_get_all_results(sdk.admin.list_consumer_groups).data
        assert groups.items() <= {group.id: group.filter for group in listed}.items()

    assert groups
    assert list(server.data.rglob("*.checkpoint")), "the load no longer reaches a checkpoint"
