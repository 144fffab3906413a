"""Input past a limit is refused under a memory cap. Each protocol's own suite has more cases."""

import contextlib

from pika.spec import Basic, Channel, Tx

from tests.harness import run_fanq
from tests.harness.amqp import declare
from tests.harness.sdk import API
from tests.harness.wire import BODY, FRAME_MAX, frame, header_frame, method_frame, publish
from tests.stomp.test_connections import MISTAKES

from .support import MIB, http_head


def consume(tag, *, nowait=False, **arguments):
    arguments = {f"x-{name}": value for name, value in arguments.items()}
    return Basic.Consume(queue="q", consumer_tag=tag, nowait=nowait, arguments=arguments)


def content(channel, size, sent):
    """A publish of `size` bytes, of which only `sent` follow."""
    room = FRAME_MAX - 8
    parts = (frame(BODY, bytes(min(room, sent - at)), channel) for at in range(0, sent, room))
    method = method_frame(Basic.Publish(routing_key="q"), channel)
    return b"".join([method, header_frame(size, channel=channel), *parts])


def test_the_transactions_of_a_connection_share_one_limit(clients):
    wire = clients.amqp(channels=3)
    for channel in (1, 2, 3):
        wire.call(Tx.Select(), channel=channel)

    def stage(channel):
        wire.send(content(channel, MIB, MIB) * 40)

    # Each way for a transaction to end gives its share back.
    for channel, end in [(2, Tx.Rollback()), (2, Tx.Commit()), (3, Channel.Close(200, "", 0, 0))]:
        stage(channel)
        wire.call(end, channel=channel)
    stage(2)
    wire.refuses([content(1, MIB, MIB) * 24], "channel 406 commit more often", blames_last=False)
    wire.call(Tx.Commit(), channel=2)
    assert clients.queue.counts() == (80, 0, 0)


def test_a_small_message_in_a_transaction_does_not_hold_its_neighbours(clients):
    wire = clients.amqp(channels=2)
    wire.call(Tx.Select(), channel=2)
    pair = content(2, 1, 1) + publish(bytes(100_000), "nowhere")
    for _ in range(3000):
        wire.send(pair)
    wire.call(Tx.Commit(), channel=2)
    assert clients.queue.counts() == (3000, 0, 0)


def test_the_unfinished_messages_of_a_connection_share_one_limit(capped):
    wire = capped(memory=768 * MIB).amqp(channels=18)
    for channel in range(2, 19):
        wire.send(content(channel, 16 * MIB, 15 * MIB))
    wire.refuses([content(1, 16 * MIB, 2 * MIB)], "channel 406 unfinished", blames_last=False)


def test_consumers_are_limited_over_all_channels(clients):
    wire = clients.amqp(channels=2)
    wire.send(*(consume(str(number), nowait=True) for number in range(16_384)), channel=2)
    wire.call(Basic.Cancel("0"), channel=2)
    wire.call(consume("in its place"))
    wire.refuses([consume("one more")], "connection 530 16384 consumers")
    clients.assert_others_are_served()


def test_tags_are_limited_in_number_and_length(clients):
    wire = clients.amqp()
    wire.call(declare("tagged", tag_header="tag"))

    def taking(tags):
        return Basic.Consume(queue="tagged", arguments={"x-tags": tags})

    wire.call(taking([str(number) for number in range(1023)] + ["t" * 255]))
    for tags in (["t"] * 1025, ["t" * 256], "t" * 256):
        wire.refuses([taking(tags)], "channel 406 x-tags")


def test_selectors_are_limited(capped):
    clients = capped("--max-selectors-per-group", "2")
    wire = clients.amqp(channels=2)
    for tag, selector in [("a", ":a"), ("b", ":b"), ("again", ":a")]:
        wire.call(consume(tag, filter=selector), channel=2)
    wire.refuses([consume("c", filter=":c")], "channel 406 --max-selectors-per-group")
    refused = clients.server.request("GET", f"{clients.messages}?filter=:c&timeoutInSeconds=0")
    assert (refused.status, refused.json["code"]) == (400, "LimitExceeded")


def test_http_refuses_what_is_too_large_deep_or_numerous(clients):
    for body, status in [(b"[" * 500_000, 400), (b"[" + b"0," * 2_000_000 + b"0]", 413)]:
        assert clients.server.request("POST", clients.messages, body).status == status

    chunked = http_head("POST", f"{API}/queues").replace(
        b"content-length: 0", b"transfer-encoding: chunked"
    )
    for start, endless, status in [
        (b"GET / HTTP/1.1\r\nlong: ", b"x" * MIB, b"431"),
        (b"GET / HTTP/1.1\r\n", b"a: b\r\n" * 1000, b"431"),
        (chunked, b"100000\r\n" + b" " * MIB + b"\r\n", b"413"),
    ]:
        connection = clients.socket("http")
        with contextlib.suppress(ConnectionError):
            connection.sendall(start + endless * 3)
        assert connection.recv(12) == b"HTTP/1.1 " + status
    clients.assert_others_are_served()


def test_stomp_refuses_each_mistake_under_the_cap(capped):
    clients = capped("--max-message-bytes", "1KiB")
    for sent, naming in MISTAKES:
        wire = clients.stomp()
        wire.write(sent.replace(b"QUEUE", clients.queue.id.encode()))
        wire.refused(naming)


def test_the_access_file_is_limited(tmp_path):
    nested = "Allow any-user to use queues in tenancy where " + "any {" * 17
    for text, naming in [
        ("#" * (16 * MIB + 1), "over the limit of 16 MiB"),
        (f'policies = ["{"x" * 16_385}"]', "at most 16384 bytes"),
        (f'policies = ["{nested}"]', "at most 16 deep"),
    ]:
        (tmp_path / "access.toml").write_text(text)
        flags = "--access access.toml --http 127.0.0.1:0 --amqp off --stomp off"
        result = run_fanq("serve", *flags.split(), cwd=tmp_path, timeout=20)
        assert result.returncode == 1
        assert naming in result.stderr
