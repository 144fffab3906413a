"""Backlogs and large messages slow their clients down, and never cost the server its life."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from pika.spec import Basic, Confirm, Tx

from tests.harness import eventually
from tests.harness.wire import publish

from .support import MIB, http_head

LARGE = 8 * MIB
CROWD = 40


def numbered(number):
    return (b"%07d " % number) * (LARGE // 8)


def waiting(clients, use):
    return clients.server.metrics().value("fanq_memory_waiting", use=use)


def test_the_budget_is_a_quarter_of_what_the_process_may_have(clients, start_server):
    assert clients.server.metrics().value("fanq_memory_budget_bytes") == 64 * MIB
    told = start_server("--memory-budget", "100MiB")
    assert told.metrics().value("fanq_memory_budget_bytes") == 100 * MIB


@pytest.mark.parametrize(("width", "prefetch"), [("30", "0"), ("300", "250")])
def test_a_backlog_that_is_spread_over_queues_drains_under_the_cap(clients, width, prefetch):
    server = clients.server
    bench = ("bench", "amqp", "--amqp", f"amqp://127.0.0.1:{server.ports['amqp']}", "--queue", "b")
    bench += ("--scenario", "queues", "--width", width, "--prefetch", prefetch)
    for step in ("--publish-only", "--drain"):
        done = server.cli(*bench, "--messages", "120000", step)
        assert done.returncode == 0, done.stderr
        server.restart()


@pytest.mark.parametrize("protocol", ["amqp", "transaction", "stomp", "http"])
def test_a_crowd_of_large_publishes_is_slowed(clients, protocol):
    def over_amqp(body, select, *steps, answer):
        wire = clients.amqp()
        wire.call(select)
        wire.send(publish(body), *steps)
        wire.until(answer)

    def over_http(body):
        connection = clients.socket("http")
        batch = json.dumps({"messages": [{"content": body.decode()}]}).encode()
        connection.sendall(http_head("POST", clients.messages, len(batch)) + batch)
        assert connection.recv(12) == b"HTTP/1.1 200"

    send = {
        "amqp": lambda body: over_amqp(body, Confirm.Select(), answer="Basic.Ack"),
        "transaction": lambda body: over_amqp(body, Tx.Select(), Tx.Commit(), answer="Tx.CommitOk"),
        "stomp": lambda body: clients.stomp().call("SEND", body, destination=clients.queue.id),
        "http": over_http,
    }[protocol]
    with ThreadPoolExecutor(CROWD) as pool:
        list(pool.map(send, [numbered(0)] * CROWD))
    assert clients.queue.counts() == (CROWD, 0, 0)


def test_a_publisher_is_told_while_it_waits_and_small_messages_pass(capped):
    clients = capped("--memory-budget", "8MiB")
    first, second, frames = clients.amqp(), clients.amqp(), publish(numbered(0))
    first.send(frames[:-100])

    def used():
        return clients.server.metrics().value("fanq_memory_used_bytes", use="receiving")

    eventually(lambda: used() > LARGE - MIB, "the first message to take the memory")
    with ThreadPoolExecutor() as pool:
        pool.submit(second.send, frames)
        assert second.expect("Connection.Blocked")[0].reason == "low on memory"
        assert waiting(clients, "receiving") == 1
        clients.assert_others_are_served()
        first.send(frames[-100:])
        second.expect("Connection.Unblocked")
    eventually(lambda: clients.queue.counts()[0] == 2 and used() == 0, "both messages")


def test_consumers_that_do_not_read_hold_up_nobody_and_later_get_every_byte(clients):
    publisher = clients.amqp()
    publisher.call(Confirm.Select())
    for number in range(CROWD):
        publisher.call(publish(numbered(number)), "Basic.Ack")
    consumers = [clients.amqp() for _ in range(CROWD)]
    for wire in consumers:
        wire.call(Basic.Qos(prefetch_count=1))
        wire.call(Basic.Consume(queue="q", consumer_tag="c"))
    clients.assert_others_are_served()
    for number, wire in reversed(list(enumerate(consumers))):
        assert wire.expect("Basic.Deliver")[0].body == numbered(number)


def test_slow_readers_over_http_wait_their_turn(clients):
    clients.fill(CROWD, LARGE)
    connections = [clients.socket("http") for _ in range(CROWD)]
    for connection in connections:
        connection.sendall(http_head("GET", f"{clients.messages}?visibilityInSeconds=600"))
    eventually(lambda: waiting(clients, "sending") > CROWD / 2, "the readers to wait")

    def read(connection):
        answer = http.client.HTTPResponse(connection)
        answer.begin()
        return len(json.load(answer)["messages"][0]["content"])

    with ThreadPoolExecutor(CROWD) as pool:
        assert list(pool.map(read, connections)) == [LARGE] * CROWD
