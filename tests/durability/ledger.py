"""Clients that record every answer, so that a restarted server can be held to each.

A request that was under way at a kill may or may not have happened, but never in part.
"""

import itertools
import random
import time
from dataclasses import replace

from tests.harness.sdk import Sdk, entry

BATCH = 10
# A lease that the kill kept from its consumer has to run out before the audit can end.
SHORT_LEASE = 1
LONG_LEASE = 3600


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

    def put(self, queue, size):
        keys = self._begin(range(BATCH), size)
        answers = queue.put(*(entry(body(key, size), key=key, index=key[-1]) for key in keys))
        self._confirm(keys, size)
        for key, answer in zip(keys, answers, strict=True):
            assert self.ids.setdefault(key, answer.id) == answer.id

    def publish(self, channel, size):
        """`channel` is in confirm mode."""
        [key] = keys = self._begin([random.randrange(BATCH)], size)
        channel.send(body(key, size), headers={"key": key, "index": key[-1]})
        self._confirm(keys, size)

    def _begin(self, indexes, size):
        number = next(self.batch_numbers)
        keys = [f"{number}.{index}" for index in indexes]
        self.sizes.update(dict.fromkeys(keys, size))
        self.unanswered.append(keys)
        return keys

    def _confirm(self, keys, size):
        self.unanswered.remove(keys)
        self.confirmed.update(keys)
        self.confirmed_bytes += size * len(keys)

    def check_body(self, key, content):
        intact = content == body(key, self.sizes[key])
        assert intact, f"the body of {key} is damaged"

    def identify(self, message):
        key = message.metadata.custom_properties["key"]
        self.check_body(key, message.content)
        assert self.ids.setdefault(key, message.id) == message.id
        return key

    def settle(self, seen):
        """An unanswered batch counts from now on if any group has any of it."""
        for keys in self.unanswered:
            if seen.intersection(keys):
                self.confirmed.update(keys)
        self.unanswered.clear()
        assert len(set(self.ids.values())) == len(self.ids), "an id was used twice"


class RestConsumer:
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
        assert self.drain().keys() == old_leases.keys(), "a leased message is lost"

    def audit(self):
        expected = {key for key in self.published.confirmed if self.takes(key)}
        assert self.held.keys() | self.deleted == expected, "a message is lost or made up"
        ledger = {"accepted": len(expected), "leased": len(self.held), "deleted": len(self.deleted)}
        assert self.group.ledger() == {name: count for name, count in ledger.items() if count}

    def delete_most(self):
        """The few survivors have to outlive the segments that they were written to."""
        doomed = list(self.held)
        del doomed[::20]
        for batch in batches({key: self.held.pop(key) for key in doomed}):
            self.delete(batch)


class AmqpConsumer:
    """The only consumer of a group that takes everything.

    An ack has no answer. It counts as confirmed once a later publish on its channel is.
    """

    def __init__(self, group, name, published):
        self.group = group
        self.name = name
        self.published = published
        self.deliveries = set()
        self.deleted = set()
        self.acked = set()
        self.inbox = []

    def connect(self, broker):
        self.acked, self.inbox = set(), []
        self.channel = broker.channel()
        self.channel.confirm_delivery()
        self.channel.basic_qos(prefetch_count=5 * BATCH)
        self.channel.basic_consume(self.name, lambda _, *delivery: self.inbox.append(delivery))

    def work(self):
        if self.acknowledge():
            self.confirm_acks()

    def acknowledge(self, *, recovered=False):
        self.channel.connection.process_data_events(0.05)
        batch, self.inbox = self.inbox, []
        for method, properties, content in batch:
            key = properties.headers["key"]
            self.published.check_body(key, content.decode())
            assert key not in self.deleted, f"{key} came back after its ack was synced"
            assert key not in self.acked, f"{key} came twice"
            assert method.redelivered or not recovered, f"{key} is not flagged redelivered"
            self.deliveries.add(key)
            self.acked.add(key)
            self.channel.basic_ack(method.delivery_tag)
        return batch

    def confirm_acks(self):
        self.channel.send("", key="barrier")
        self.deleted |= self.acked
        self.acked = set()

    def recover(self, broker):
        """Drains the group. An ack that the kill undid is made again."""
        backlog = broker.channel().count(self.name)
        self.connect(broker)
        deadline = time.monotonic() + 120
        while len(self.acked) < backlog:
            assert time.monotonic() < deadline, "the backlog does not drain"
            self.acknowledge(recovered=True)
        self.confirm_acks()
        self.deleted |= self.deliveries

    def audit(self):
        assert self.deliveries == self.published.confirmed, "a message is lost or made up"
        assert self.group.ledger() == dict.fromkeys(["accepted", "deleted"], len(self.deliveries))


def succeeded(result):
    assert (result.client_failures, result.server_failures) == (0, 0), result


def batches(receipts):
    pairs = list(receipts.items())
    return [dict(pairs[start : start + 500]) for start in range(0, len(pairs), 500)]
