"""Versions, heart-beats, stopping, and what a client can get wrong."""

import random
import time

import pytest

from .support import frame

SUBSCRIBE = b"SUBSCRIBE\ndestination:QUEUE\nid:s\nack:client-individual\n"
MISTAKES = [
    (b"send\n\n\0", "frame 2, line 1: this is no STOMP command"),
    (b"SEND\na:b\nc\n\n\0", "frame 2, line 3: the header has no name or no colon"),
    (b"SEND\na:\\t\n\n\0", "line 2: a backslash"),
    (b"SEND\na:\xff\n\n\0", "line 2: the header is not UTF-8"),
    (b"SEND\na:b\0", "line 2: a NUL byte"),
    (b"SEND\ncontent-length:-1\n", "line 2: content-length is not a number"),
    (b"SEND\ncontent-length:" + b"9" * 30 + b"\n", "over the limit of 1024 bytes"),
    (b"SEND\ncontent-length:1025\n", "over the limit of 1024 bytes"),
    (b"SEND\n\n" + b"x" * 1025, "over the limit of 1024 bytes"),
    (b"SEND\ncontent-length:1\n\nab\0", "no NUL byte follows"),
    (b"SEND\na:" + b"x" * 70_000, "over the limit of 65536 bytes"),
    (b"SEND\n" + b"a:b\n" * 129, "line 130: the frame has more than 128 headers"),
    (b"SEND\n\n\0", "destination is missing"),
    (b"SEND\ndestination:/other/a\n\n\0", "/amq/queue/"),
    (b"SEND\ndestination:orders\n\n\0", "a queue's id"),
    (b"SEND\ndestination:ocid1.queue.x\n\n\0", "no such queue"),
    (b"SEND\ndestination:QUEUE-dlq\n\n\0", "takes no messages"),
    (b"SEND\ndestination:QUEUE/" + b"c" * 256 + b"\n\n\0", "at most 255"),
    (b"SEND\ndestination:QUEUE\n" + b"k" * 256 + b":v\n\n\0", "key has 256 bytes"),
    (b"SEND\ndestination:QUEUE\ntransaction:t\n\n\0", "transactions"),
    (b"SUBSCRIBE\ndestination:QUEUE\nid:s\nack:auto\n\n\0", "client-individual"),
    (SUBSCRIBE + b"visibility:0\n\n\0", "visibility must be"),
    (SUBSCRIBE + b"prefetch-count:1001\n\n\0", "from 1 to 1000"),
    (SUBSCRIBE + b"selector:=\n\n\0", "selector: "),
    (SUBSCRIBE + b"consumer-group-id:x\n\n\0", "consumer group"),
    ((SUBSCRIBE + b"\n\0") * 2, "frame 3: a subscription has this id"),
    (b"".join(SUBSCRIBE.replace(b":s", b":%d" % n) + b"\n\0" for n in range(65)), "at most 64"),
    (b"UNSUBSCRIBE\nid:s\n\n\0", "no subscription has this id"),
    (b"ACK\nid:x\n\n\0", "names no message"),
    (b"CONNECT\n\n\0", "connected already"),
]


@pytest.mark.parametrize("flags", [("--max-message-bytes", "1KiB")])
def test_a_mistake_gets_an_error_that_names_it(wire, queue):
    for sent, naming in MISTAKES:
        client = wire()
        client.write(sent.replace(b"QUEUE", queue.id.encode()))
        client.refused(naming)
    assert queue.counts() == (0, 0, 0)


def test_a_stranger_gets_little_room_and_time(wire):
    idle = wire(None)
    idle.write(b"\nCONNECT\n")
    for sent, naming in [
        (b"POST / HTTP/1.1\r\n", "frame 1, line 1"),
        (frame("SEND"), "send CONNECT first"),
        (frame("CONNECT", accept_version="2.0"), "offer 1.0, 1.1 or 1.2"),
        (frame("CONNECT", accept_version="1.2", heart_beat="1"), "heart-beat is malformed"),
        (b"CONNECT\nlogin:" + b"x" * 9000, "8192 bytes"),
    ]:
        client = wire(None)
        client.write(sent)
        client.refused(naming)
    idle.refused("within 10 seconds")


def test_the_newest_common_version_is_taken(wire):
    for offer, version in [({}, "1.0"), ({"accept_version": "1.0,1.1,3.0"}, "1.1")]:
        client = wire(None)
        client.send("CONNECT", **offer)
        assert client.expect("CONNECTED").headers["version"] == version


@pytest.mark.also_through_a_node
def test_frames_may_come_a_byte_at_a_time(wire, queue):
    client = wire()
    sent = f"\r\n\nSEND\r\ndestination:{queue.id}\r\nk\\c:1\r\nk\\c:2\r\nreceipt:r\r\n\r\nhi\0"
    for byte in sent.encode():
        client.write(bytes([byte]))
        time.sleep(0.002)
    client.expect("RECEIPT")
    message = queue.get_one()
    assert (message.content, message.metadata.custom_properties) == ("hi", {"k:": "1"})


def test_damaged_frames_harm_only_their_connection(wire, queue):
    chance = random.Random(1)
    good = frame("SEND", b"body", destination=queue.id, content_length=4, k="a\\cé", x_delay=1)
    good += SUBSCRIBE.replace(b"QUEUE", queue.id.encode()) + b"selector:\\ck = 1\n\n\0"
    for _ in range(200):
        damaged = bytearray(good)
        for _ in range(2):
            damaged[chance.randrange(len(good))] = chance.choice(b"\0\n\r:\\9-/\xff")
        client = wire(chance.choice(["1.0", "1.1", "1.2"]))
        client.write(damaged)
        client.close()
    wire().call("SEND", destination=queue.id)


def test_heart_beats_go_both_ways(wire):
    client = wire(heart_beat="1000,1000")
    # Longer than the server waits for a silent client.
    for _ in range(4):
        assert client.file.read(1) == b"\n"
        client.write(b"\n")
    client.refused("nothing came for 2000 ms")


def test_a_stopping_server_says_so(server, wire, queue):
    client = wire()
    client.subscribe(queue.id)
    assert server.stop() == 0
    client.refused("stopping")
    assert "did not finish" not in server.log
