"""`fanq ack` and `fanq extend` settle what `fanq receive --no-ack` took."""

import json

import pytest

from tests.harness import eventually


@pytest.fixture
def receipts(fanq):
    fanq("queue", "update", "orders", "--max-deliveries", "2")
    fanq.fill("orders", ["first", "second"])
    header, *rows = (line.split() for line in fanq("receive", "orders", "--no-ack").splitlines())
    return [row[header.index("RECEIPT")] for row in rows]


def test_ack_deletes_by_the_receipts_in_the_table(fanq, receipts):
    assert fanq("ack", "orders", *receipts) == "Deleted 2 messages.\n"
    assert fanq.counts("orders") == (0, 0)


def test_a_bad_receipt_is_named_and_the_others_are_deleted(fanq, receipts):
    result = fanq.server.cli("ack", "orders", "nonsense", receipts[1], "--json")
    assert result.returncode == 1
    assert ["error" in entry for entry in json.loads(result.stdout)["entries"]] == [True, False]
    assert result.stderr.startswith("nonsense: the receipt is malformed")
    assert result.stderr.endswith("error: 1 of 2 receipts failed\n")
    assert fanq.counts("orders") == (0, 1)


def test_extend_gives_one_lease_a_new_end(fanq, receipts):
    (entry,) = fanq.json("extend", "orders", receipts[0], "--visibility", "1h")["entries"]
    peeked = map(json.loads, fanq("peek", "orders", "--json").splitlines())
    extended, other = (message["visibleAfter"] for message in peeked)
    assert entry["visibleAfter"] == extended > other


def test_a_message_is_handed_back_until_it_dies_and_is_then_acknowledged(fanq, receipts):
    assert fanq("extend", "orders", receipts[0], "--visibility", "0") == "Handed back 1 message.\n"
    (again,) = fanq.receive("orders", "--no-ack")
    assert "no longer good" in fanq.refusal("ack", "orders", receipts[0])
    fanq("extend", "orders", again["receipt"], "--visibility", "0")
    (dead,) = eventually(lambda: fanq.receive("orders", "--dead", "--no-ack"), "a dead letter")
    assert fanq("ack", "orders", "--dead", dead["receipt"]) == "Deleted 1 message.\n"
    assert fanq("peek", "orders", "--dead", "--json") == ""
