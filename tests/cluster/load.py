"""A REST and an AMQP client at each node, which carry on through failures and keep a ledger.

The queue has three groups: one read over REST, one over AMQP, and one that only the audit reads,
so that a lost message cannot hide behind having been consumed before it was lost.
"""

import collections
import contextlib
import http.client
import itertools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from pika.spec import Basic, Channel, Confirm, Connection

from tests.durability.ledger import body
from tests.harness import eventually
from tests.harness.sdk import API, Sdk
from tests.harness.wire import PROTOCOL_HEADER, Wire, publish

from .support import messages_of

SIZE = 200
BATCH = 1000
# Between a client's rounds. It keeps the load cheap, and is part of every measured gap.
PAUSE = 0.15
# Seconds without pauses on either side of a failure, so that it strikes amid commits.
RUSH = float(os.environ.get("FANQ_CLUSTER_RUSH_SECONDS", "0.4"))
# A request that was passed to a frozen owner can fail only when the lease of 5 s has ended.
ANSWERED_WITHIN = 8


class UnavailableError(Exception):
    """An answer that a client may get during a failure, and would retry."""


class Ledger:
    def __init__(self):
        self.numbers = itertools.count()
        self.sent, self.confirmed = set(), set()
        self.delivered = collections.defaultdict(set)
        self.deleted_at = collections.defaultdict(dict)

    def new_message(self):
        self.sent.add(content := body(f"m{next(self.numbers)}", SIZE))
        return content

    def deliver(self, group, content, asked_at):
        """A consumer that asked before a delete was confirmed may still get the message."""
        assert content in self.sent, f"{content:.20} is damaged or made up"
        deleted_at = self.deleted_at[group].get(content, asked_at)
        assert asked_at <= deleted_at, f"{content:.20} came back after its delete"
        self.delivered[group].add(content)

    def delete(self, group, contents):
        for content in contents:
            self.deleted_at[group].setdefault(content, time.monotonic())


class Client:
    def __init__(self, load, node):
        self.load, self.ledger, self.node = load, load.ledger, node
        # When each confirmed publish began and ended.
        self.confirms = []
        self.is_excused = False
        self.slowest = 0

    def __str__(self):
        return f"the {type(self).__name__} of {self.node.url}"

    def run(self):
        pause = 0
        while not self.load.stopped.wait(pause):
            try:
                self.work()
                pause = 0 if time.monotonic() < self.load.rush_until else PAUSE
            except UnavailableError as error:
                pause = PAUSE
                self.load.errors[str(error)] += 1

    @contextlib.contextmanager
    def waiting(self):
        """Only a node that is itself down may leave its client without an answer."""
        began = time.monotonic()
        try:
            yield began
        except (OSError, http.client.HTTPException) as error:
            if not self.is_excused:
                raise AssertionError(f"{self} got no answer") from error
            raise UnavailableError("node down") from error
        finally:
            if not self.is_excused:
                self.slowest = max(self.slowest, time.monotonic() - began)

    def confirm(self, content, began):
        self.ledger.confirmed.add(content)
        self.confirms.append((began, time.monotonic()))

    def is_served_since(self, moment):
        return self.confirms and self.confirms[-1][0] > moment

    def longest_gap_since(self, moment):
        ends = [ended for _, ended in self.confirms]
        return max(later - end for end, later in itertools.pairwise(ends) if later > moment)


class RestClient(Client):
    def __init__(self, load, node):
        super().__init__(load, node)
        self.messages = messages_of(load.queue)
        self.chores = itertools.cycle([self.consume, self.look, self.consume, self.list_queues])

    def work(self):
        try:
            if self.load.is_publishing:
                self.put(self.ledger.new_message())
        finally:
            next(self.chores)()

    def put(self, content):
        began = time.monotonic()
        self.call("POST", self.messages, {"messages": [{"content": content}]})
        self.confirm(content, began)

    def consume(self):
        asked_at = time.monotonic()
        query = f"?timeoutInSeconds=0&visibilityInSeconds=1&limit={BATCH}"
        messages = self.call("GET", self.messages + query)["messages"]
        for message in messages:
            self.ledger.deliver("polled", message["content"], asked_at)
        if messages:
            entries = [{"receipt": message["receipt"]} for message in messages]
            path = f"{self.messages}/actions/deleteMessages"
            verdicts = self.call("POST", path, {"entries": entries})["entries"]
            judged = zip(messages, verdicts, strict=True)
            self.ledger.delete(
                "polled", [m["content"] for m, v in judged if not v.get("errorCode")]
            )

    def look(self):
        path = f"{messages_of(self.load.canary)}?timeoutInSeconds=0&visibilityInSeconds=0"
        assert self.call("GET", path)["messages"], "a queue with a message seemed empty"

    def list_queues(self):
        listed = {queue["id"] for queue in self.call("GET", f"{API}/queues")["items"]}
        assert listed >= {self.load.queue.id, self.load.canary.id}, "a listing left queues out"

    def call(self, method, path, body=None):
        with self.waiting():
            response = self.node.request(method, path, body)
        if response.status == 503:
            assert response.json["code"] == "ServiceUnavailable", response
            raise UnavailableError("HTTP 503")
        assert response.status == 200, (str(self), method, path, response)
        return response.json


class AmqpClient(Client):
    """An ack has no answer. It counts as confirmed once a later publish on its channel is."""

    wire = None

    def run(self):
        try:
            super().run()
        finally:
            self.disconnect()

    def work(self):
        try:
            if not self.wire:
                self.connect()
            self.publish_and_consume()
        except UnavailableError:
            self.disconnect()
            raise

    def connect(self):
        self.unacked = {}
        with self.waiting() as self.connected_at:
            self.wire = Wire(("127.0.0.1", self.node.ports["amqp"]))
        self.call([PROTOCOL_HEADER], "Connection.Start")
        self.call([Connection.StartOk({}, "PLAIN", b"\0guest\0guest")], "Connection.Tune")
        self.call([Connection.TuneOk(1, 131072, 0), Connection.Open("/")], "Connection.OpenOk")
        subscribe = Basic.Consume(queue="q/pushed", consumer_tag="c")
        self.call(
            [Channel.Open(), Confirm.Select(), Basic.Qos(0, BATCH), subscribe], "Basic.ConsumeOk"
        )

    def disconnect(self):
        if self.wire:
            self.wire.close()
            self.wire = None

    def publish_and_consume(self):
        began, acked, self.unacked = time.monotonic(), self.unacked, {}
        content = self.ledger.new_message() if self.load.is_publishing else None
        message = publish((content or "").encode(), "q" if content else "barrier", delivery_mode=2)
        self.call([*map(Basic.Ack, acked), message], "Basic.Ack")
        self.ledger.delete("pushed", acked.values())
        if content:
            self.confirm(content, began)

    def call(self, steps, answer):
        with self.waiting():
            with contextlib.suppress(ConnectionError):
                self.wire.send(*steps)
            while (got := self.wire.receive()) and answer != got.NAME:
                self.take(got)
            if not got:
                raise UnavailableError("AMQP socket closed")

    def take(self, got):
        if got.NAME == "Basic.Deliver":
            self.unacked[got.delivery_tag] = content = got.body.decode()
            self.ledger.deliver("pushed", content, self.connected_at)
        elif got.NAME == "Connection.Close":
            assert got.reply_code == 320, (str(self), got.method)
            raise UnavailableError("AMQP 320")
        else:
            assert got.NAME.endswith("Ok"), (str(self), got.method)


class Load:
    def __init__(self, nodes, backlog=0):
        self.ledger, self.errors = Ledger(), collections.Counter()
        self.is_publishing, self.stopped = True, threading.Event()
        self.rush_until = 0
        sdk = Sdk(nodes[-1])
        self.queue = sdk.create_queue("q", groups=True)
        self.pushed, self.kept = self.queue.add_group("pushed"), self.queue.add_group("kept")
        sdk.create_queue("barrier")
        self.canary = sdk.create_queue("canary")
        # A get hides its message from a simultaneous one, even with a visibility of 0.
        self.canary.put(*["always here"] * len(nodes))
        for _ in range(backlog // BATCH):
            contents = [self.ledger.new_message() for _ in range(BATCH)]
            batch = {"messages": [{"content": content} for content in contents]}
            assert nodes[0].request("POST", messages_of(self.queue), batch).status == 200
            self.ledger.confirmed.update(contents)
        self.clients = [kind(self, node) for node in nodes for kind in (RestClient, AmqpClient)]
        self.pool = ThreadPoolExecutor(len(self.clients))
        self.loops = [self.pool.submit(client.run) for client in self.clients]

    def close(self):
        self.stopped.set()
        self.pool.shutdown()

    def until(self, condition, what):
        def check():
            for loop in self.loops:
                if loop.done():
                    loop.result()
            return condition()

        return eventually(check, what, timeout=120)

    def warm_up(self):
        deleted = self.ledger.deleted_at
        self.until(lambda: deleted["polled"] and deleted["pushed"], "deletes of both kinds")
        self.await_service(self.clients)

    def await_service(self, clients):
        now = time.monotonic()
        for client in clients:
            self.until(lambda c=client: c.is_served_since(now), f"a confirm for {client}")

    def excuse(self, node):
        """From now on the node may leave its clients unanswered."""
        for client in self.clients:
            client.is_excused |= client.node is node

    def await_all(self):
        """Every node serves its clients again, and is held to that."""
        self.await_service(self.clients)
        for client in self.clients:
            client.is_excused = False

    def gap_across(self, failure, victim=None):
        """The longest that a client of any other node goes without a confirmed publish."""
        others = [client for client in self.clients if client.node is not victim]
        self.rush_until = time.monotonic() + 2 * RUSH
        time.sleep(RUSH)
        began = time.monotonic()
        failure()
        self.await_service(others)
        return max(client.longest_gap_since(began) for client in others)

    @property
    def slowest_answer(self):
        return max(client.slowest for client in self.clients)

    def audit(self):
        """Drains the queue, holds it to the ledger, and returns all that it had taken."""
        self.is_publishing = False
        groups = self.queue, self.pushed
        self.until(lambda: all(g.counts() == (0, 0, 0) for g in groups), "the groups to drain")
        self.close()
        for loop in self.loops:
            loop.result()

        kept = []
        path = f"{messages_of(self.queue)}?timeoutInSeconds=0&visibilityInSeconds=600"
        path += f"&limit={BATCH}&consumerGroupId={self.kept.id}"
        while batch := self.clients[0].call("GET", path)["messages"]:
            kept += [message["content"] for message in batch]
        assert len(kept) == len(set(kept)), "a publish was repeated"
        assert not self.ledger.confirmed - set(kept), "a confirmed message is lost"
        for group in ("polled", "pushed"):
            assert self.ledger.delivered[group] == set(kept), f"the {group} group differs"
        assert self.slowest_answer < ANSWERED_WITHIN
        return set(kept)
