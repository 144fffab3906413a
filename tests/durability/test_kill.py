"""`kill -9` at random moments under REST and AMQP load. The restart must honour every answer.

FANQ_KILL_ROUNDS=200 scripts/test clients tests/durability/test_kill.py -n0 -s
"""

import contextlib
import itertools
import os
import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import oci
import pytest
from pika.exceptions import ChannelClosedByBroker, NackError

from tests.harness import eventually
from tests.harness.amqp import Broker
from tests.harness.sdk import Sdk

from .ledger import SHORT_LEASE, AmqpConsumer, Published, RestConsumer

MIB = 1 << 20
ROUNDS = int(os.environ.get("FANQ_KILL_ROUNDS", "4"))
# Message size and bytes to publish. The large round passes the 64 MiB that start a checkpoint.
FIRST_LOADS = [(100, 60_000), (5000, 3 * MIB), (128 * 1024, 80 * MIB), (100, 60_000)]


def loads():
    yield from FIRST_LOADS
    while True:
        size = random.choice([100, 5000, 128 * 1024])
        yield size, size * random.randint(1, 200)


def kill_under_load(server, steps, enough):
    killed = threading.Event()

    def repeat(step):
        while not killed.is_set():
            try:
                step()
            except (AssertionError, oci.exceptions.ServiceError, NackError, ChannelClosedByBroker):
                raise
            except Exception:
                # Clients report a broken connection through several unrelated types.
                if not killed.is_set():
                    raise

    with ThreadPoolExecutor(len(steps)) as pool:
        loops = [pool.submit(repeat, step) for step in steps]
        try:
            eventually(lambda: enough() or any(loop.done() for loop in loops), "load", timeout=120)
            time.sleep(random.uniform(0, 0.05))
        finally:
            killed.set()
            server.kill()
    for loop in loops:
        loop.result()


class Trial:
    def __init__(self, server):
        self.server = server
        self.queue = queue = Sdk(server).create_queue("q", groups=True)
        self.published = published = Published()
        self.pollers = [
            RestConsumer(queue, lambda key: True, published),
            RestConsumer(
                queue.add_group("low", ":index < 3"), lambda key: key[-1] < "3", published
            ),
        ]
        self.subscriber = AmqpConsumer(queue.add_group("pushed"), "q/pushed", published)
        self.producers = [replace(queue, sdk=Sdk(server)) for _ in range(2)]
        self.new_groups, self.destroyed_groups = {}, set()
        self.group_numbers = itertools.count()
        with self.broker() as broker:
            broker.channel().declare("barrier", max_length=1)

    def broker(self):
        return contextlib.closing(Broker(self.server.ports["amqp"]))

    def add_group(self):
        expression = f":absent = {next(self.group_numbers)}"
        self.new_groups[self.queue.add_group(expression, expression).id] = expression
        time.sleep(0.1)

    def load_and_kill(self, size, total):
        published, goal = self.published, self.published.confirmed_bytes + total
        with self.broker() as broker:
            channel = broker.channel()
            channel.confirm_delivery()
            self.subscriber.connect(broker)
            steps = [partial(published.put, queue, size) for queue in self.producers]
            steps += [partial(published.publish, channel, size), self.add_group]
            steps += [consumer.work for consumer in (*self.pollers, self.subscriber)]
            kill_under_load(self.server, steps, lambda: published.confirmed_bytes >= goal)

    def kill_during_the_start(self):
        self.server.launch()
        time.sleep(random.uniform(0, 0.1))
        self.server.kill()

    def restart_and_audit(self):
        self.server.start()
        time.sleep(SHORT_LEASE + 0.2)
        for poller in self.pollers:
            poller.recover()
        with self.broker() as broker:
            self.subscriber.recover(broker)
        consumers = [*self.pollers, self.subscriber]
        self.published.settle({key for consumer in consumers for key in consumer.deliveries})
        for consumer in consumers:
            consumer.audit()
        for poller in self.pollers:
            poller.delete_most()
        self.audit_groups()

    def audit_groups(self):
        admin = self.queue.sdk.admin
        listed = oci.pagination.list_call_get_all_results(admin.list_consumer_groups).data
        filters = {group.id: group.filter for group in listed if group.lifecycle_state == "ACTIVE"}
        assert self.new_groups.items() <= filters.items()
        assert not self.destroyed_groups & filters.keys()
        while self.new_groups:
            group_id, _ = self.new_groups.popitem()
            admin.delete_consumer_group(group_id)
            self.destroyed_groups.add(group_id)


@pytest.fixture
def server(start_server):
    return start_server(listen=["amqp"])


@pytest.mark.timeout(100 * ROUNDS)
def test_every_answer_survives_kill_9(server):
    trial = Trial(server)
    published = trial.published
    for number, (size, total) in enumerate(itertools.islice(loads(), ROUNDS), 1):
        trial.load_and_kill(size, total)
        if number % 4 == 0:
            trial.kill_during_the_start()
        trial.restart_and_audit()
        print(
            f"round {number}: {len(published.confirmed)} messages so far, "
            f"{published.confirmed_bytes // MIB} MiB",
            flush=True,
        )
    assert trial.destroyed_groups
    assert list(server.data.rglob("*.checkpoint")), "the load no longer reaches a checkpoint"


def test_the_ledger_notices_lost_writes(server, tmp_path):
    trial = Trial(server)
    shutil.copytree(server.data, tmp_path / "earlier")
    trial.load_and_kill(100, 3000)
    shutil.rmtree(server.data)
    shutil.move(tmp_path / "earlier", server.data)
    # A consumer that holds leases finds its receipts refused before the messages are counted.
    with pytest.raises(AssertionError, match=r"is lost|client_failures"):
        trial.restart_and_audit()
