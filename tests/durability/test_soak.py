"""A long mixed load must leave memory flat, and the disk in proportion to the live messages.

    FANQ_SOAK_SECONDS=1800 scripts/test clients tests/durability/test_soak.py -n0 -s

At its default length the soak writes too little to reach the bound on the disk, and its memory is
judged only in runs of three minutes or more. The rounds of small messages are judged in every run.
"""

import contextlib
import itertools
import os
import random
import re
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.harness import eventually
from tests.harness.amqp import Broker
from tests.harness.sdk import Sdk, entry

from .directories import run

MIB = 1 << 20
SECONDS = int(os.environ.get("FANQ_SOAK_SECONDS", "4"))
TICK = 0.5
# Messages in each tick: about 2.4 MiB a second.
OVER_AMQP, OVER_REST = 35, 15
# Enough to put survivors in every segment, and too many for the cheapest copying rule.
STALLED_PERCENT = 7
CAP = 100
DISK_ALLOWANCE = 384 * MIB
MEMORY_ALLOWANCE = 3 * MIB
# Memory rises until the cache is full and a checkpoint has been written.
WARM_UP_SECONDS = 60
# Otherwise the allocator keeps tens of MiB that are free, in which a leak would not show.
EXACT_MEMORY = {"MIMALLOC_PURGE_DELAY": "0", "MIMALLOC_ALLOW_THP": "0"}


def resident_bytes(server):
    """Without the pages of the binary itself, which come and go with the system's cache."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) << 10


def assert_no_leak(earlier, later):
    """A leak raises the low readings too, which a buffer that is in use for a while does not."""
    before, after = (statistics.quantiles(it, method="inclusive")[0] for it in (earlier, later))
    print(f"resident, lower quartile: {before / MIB:.1f} MiB, and later {after / MIB:.1f} MiB")
    assert after <= before + MEMORY_ALLOWANCE


def body(number):
    size = random.Random(number).randint(8 << 10, 40 << 10)
    return (f"{number:015} " * (size // 16))[:size]


def intact(content):
    number = int(content[:15])
    assert content == body(number), f"the body of message {number} is damaged"
    return number


class Load:
    """One queue, whose groups are read over AMQP, read over REST, and not read at all."""

    def __init__(self, server, broker):
        self.queue = Sdk(server).create_queue("q", groups=True)
        self.polled = self.queue.add_group("polled", ":percent >= 80")
        self.stalled = self.queue.add_group("stalled", f":percent < {STALLED_PERCENT}")
        self.publisher, self.consumer = broker.channel(), broker.channel()
        self.publisher.declare("capped", max_length=CAP)
        self.consumer.basic_qos(prefetch_count=2 * (OVER_AMQP + OVER_REST))
        self.consumer.basic_consume("q", self._delivered)
        self.published = 0
        self.unread = set()
        self.last_tag = None
        self.survivors = {}

    def publish(self):
        numbers = range(self.published, self.published + OVER_AMQP + OVER_REST)
        self.published = numbers.stop
        self.unread.update(numbers)
        for number in numbers[:OVER_AMQP]:
            self.publisher.send(body(number), headers={"percent": number % 100})
        self.publisher.send(body(numbers.start), key="capped")
        self.publisher.sync()
        self.queue.put(*(entry(body(n), percent=str(n % 100)) for n in numbers[OVER_AMQP:]))

    def consume(self, *, acknowledge=True):
        self.consumer.sync()
        self.consumer.connection.process_data_events(0)
        if acknowledge and self.last_tag:
            self.consumer.basic_ack(self.last_tag, multiple=True)
            self.last_tag = None
        receipts = {intact(m.content): m.receipt for m in self.polled.get(lease=43200, limit=100)}
        for number in [number for number in receipts if number % 500 == 99]:
            self.survivors[number] = receipts.pop(number)
        if receipts:
            assert not self.polled.delete_batch(list(receipts.values())).client_failures

    def audit(self):
        """The oldest messages are whole, however often they have been copied."""
        found = []
        while batch := self.stalled.get(limit=100):
            found += [intact(message.content) for message in batch]
            self.stalled.delete_batch([message.receipt for message in batch])
        assert found == [n for n in range(self.published) if n % 100 < STALLED_PERCENT]
        if self.survivors:
            self.polled.extend_batch([(receipt, 0) for receipt in self.survivors.values()])
        assert [intact(m.content) for m in self.polled.get(limit=1000)] == list(self.survivors)
        ticks = range(0, self.published, OVER_AMQP + OVER_REST)
        assert [intact(each) for each in self.publisher.drain("capped")] == list(ticks[-CAP:])

    def _delivered(self, channel, method, properties, content):
        self.unread.remove(intact(content.decode()))
        self.last_tag = method.delivery_tag


@dataclass
class Sample:
    second: float
    resident: int
    live: int
    disk: int

    @property
    def margin(self):
        return 2 * self.live + DISK_ALLOWANCE - self.disk

    def __str__(self):
        sizes = (f"{name} {getattr(self, name) / MIB:.1f}" for name in ("resident", "live", "disk"))
        return f"{self.second:5.0f} s: {', '.join(sizes)}, margin {self.margin / MIB:.1f} MiB"


class Watch:
    def __init__(self, server):
        self.server = server
        self.started = time.monotonic()
        self.samples = []

    def sample(self):
        resident = resident_bytes(self.server)
        live = int(self.server.metrics().value("fanq_storage_live_bytes"))
        disk = 0
        for path in self.server.data.rglob("*"):
            with contextlib.suppress(FileNotFoundError):
                disk += path.stat().st_blocks * 512
        self.samples.append(Sample(time.monotonic() - self.started, resident, live, disk))
        if len(self.samples) % 15 == 1:
            print(self.samples[-1], flush=True)
        return self.samples[-1]

    def rest(self, seconds):
        for _ in range(int(seconds / 2) + 1):
            time.sleep(min(2, seconds))
            self.sample()


@pytest.mark.timeout(2 * SECONDS + 180)
def test_memory_stays_flat_and_the_disk_follows_the_live_bytes(start_server):
    server = start_server(listen=["amqp"], env=EXACT_MEMORY)
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        load, watch = Load(server, broker), Watch(server)
        for tick in itertools.count():
            now = time.monotonic() - watch.started
            if now >= SECONDS:
                break
            if tick % 4 == 0:
                watch.sample()
            load.publish()
            # Three backlogs build up and drain, so segments also die in bulk.
            load.consume(acknowledge=not 0.3 < 3 * now / SECONDS % 1 < 0.45)
            time.sleep(max(0, watch.started + (tick + 1) * TICK - time.monotonic()))
        eventually(lambda: load.consume() or not load.unread, "the backlog to drain")
        load.consume()
        watch.rest(min(30, SECONDS / 4))
        print(f"after the load: {watch.samples[-1]}")
        loaded = list(watch.samples)
        load.audit()
    eventually(lambda: watch.sample().margin > 0, "the disk to shrink", timeout=30)
    watch.rest(min(10, SECONDS / 4))
    print(f"after draining the stalled group: {watch.samples[-1]}")

    metrics = server.metrics()
    for name in ("synced_bytes", "copied_bytes"):
        print(f"{name}: {metrics.value(f'fanq_storage_{name}_total') / MIB:.0f} MiB")
    tightest = min(loaded, key=lambda sample: sample.margin)
    print(f"{load.published} messages; tightest: {tightest}")
    assert tightest.margin > 0
    assert watch.samples[-1].margin > 0
    if SECONDS >= 3 * WARM_UP_SECONDS:
        middle, last = (
            [sample.resident for sample in loaded if int(3 * sample.second / SECONDS) == third]
            for third in (1, 2)
        )
        assert_no_leak(middle, last)


@pytest.mark.starts_first
def test_memory_is_the_same_after_each_round_of_small_messages(start_server):
    """Many more messages than the soak's, so that a few bytes kept of each add up."""
    server, readings = start_server(listen=["amqp"], env=EXACT_MEMORY), []
    amqp = f"amqp://127.0.0.1:{server.ports['amqp']}"
    for _ in range(12):
        run(server, "bench", "amqp", "--amqp", amqp, "--messages", "20000")
        run(server, "bench", "rest", "--connections", "3", "--messages", "5000")
        readings.append(resident_bytes(server))
    assert_no_leak(readings[1:5], readings[-4:])
