"""`fanq cell`, and `--cell` on the other commands."""

import pytest

from tests.harness import eventually
from tests.harness.sdk import Sdk


def cells(fanq):
    return {cell["name"]: cell["queues"] for cell in fanq.json("cell", "list")}


@pytest.fixture
def staging(fanq):
    """The OCID of a second `orders`, in the cell `staging`."""
    fanq("cell", "create", "staging")
    return fanq.json("queue", "create", "orders", "--cell", "staging")["id"]


def test_cells_are_listed_by_name_with_their_queues(fanq, staging):
    assert fanq.json("cell", "create", "empty") == {"name": "empty", "queues": 0}
    rows = [line.split() for line in fanq("cell", "list").splitlines()]
    assert rows == [["NAME", "QUEUES"], ["/", "1"], ["empty", "0"], ["staging", "1"]]
    [listed] = fanq.json("queue", "list", "--cell", "staging")
    assert (listed["id"], listed["compartmentId"]) == (staging, "staging")
    assert len(fanq.json("queue", "list")) == 2


def test_every_command_tells_namesakes_apart_by_cell(fanq, staging):
    there = ("--cell", "staging")
    assert "--cell" in fanq.refusal("send", "orders", "lost")
    before = fanq.json("queue", "show", "orders", "--cell", "/")
    fanq("queue", "update", "orders", "--visibility", "1m", *there)
    fanq("group", "create", "orders", "audit", *there)
    fanq("group", "update", "orders", "audit", "--name", "copy", *there)
    fanq("send", "orders", "one", *there)
    assert fanq.contents("orders", "--group", "copy", *there) == ["one"]
    fanq("group", "delete", "orders", "copy", *there)
    assert len(fanq.json("group", "list", "orders", *there)) == 1
    assert fanq.counts(staging) == (1, 0)
    fanq("queue", "purge", "orders", *there)
    assert fanq.counts(staging) == (0, 0)
    assert fanq.json("queue", "delete", "orders", *there)["id"] == staging
    assert fanq.json("queue", "show", "orders") == before


def test_a_cell_is_suggested_only_where_it_would_tell_namesakes_apart(fanq):
    Sdk(fanq.server).create_queue("orders", compartment_id="other")
    refusal = fanq.refusal("queue", "show", "orders")
    assert "--cell" not in refusal
    assert '(cell "/", compartment "other")' in refusal


def test_deleting_a_cell_ends_a_receive_that_follows(fanq, staging):
    with fanq.spawn("receive", staging, "--follow") as receive:
        eventually(lambda: sum(fanq.server.metrics().values("fanq_consumers")), "the poll")
        fanq("cell", "delete", "staging")
        assert receive.wait(timeout=10) == 1
        assert "no such queue" in receive.stderr.read()


@pytest.mark.parametrize("crash", [False, True])
def test_creating_and_deleting_outlast_a_restart(fanq, staging, crash):
    fanq("send", staging, "kept")
    fanq("cell", "create", "doomed")
    fanq("queue", "create", "jobs", "--cell", "doomed")
    assert fanq.json("cell", "delete", "doomed") == {"name": "doomed"}
    fanq.server.restart(crash=crash)
    assert cells(fanq) == {"/": 1, "staging": 1}
    assert fanq.contents("orders", "--cell", "staging") == ["kept"]
    fanq("cell", "create", "doomed")
    assert cells(fanq)["doomed"] == 0


@pytest.mark.parametrize("name", ["/eu/west", "..", "a b?c=%2F#é+", "x" * 255])
def test_a_name_need_not_suit_a_url_or_a_file(fanq, name):
    fanq("cell", "create", name)
    assert fanq.json("queue", "create", "jobs", "--cell", name)["cell"] == name
    assert cells(fanq) == {"/": 1, name: 1}
    fanq("cell", "delete", name)
    assert cells(fanq) == {"/": 1}


def test_a_refusal_says_why_and_changes_nothing(subtests, fanq, staging):
    for args, reason in [
        (["cell", "create", "staging"], "exists already"),
        (["cell", "create", "a\nb"], "control characters"),
        (["cell", "delete", "/"], "default cell"),
        (["cell", "delete", "absent"], "no cell"),
        (["queue", "create", "jobs", "--cell", "absent"], "no cell"),
        (["queue", "create", "jobs", "--cell", ""], "no cell"),
        (["queue", "create", "orders", "--cell", "staging"], "already exists"),
        (["queue", "list", "--cell", "absent"], "no cell"),
        (["queue", "show", "order", "--cell", "staging"], 'in the cell "staging"'),
        (["queue", "delete", staging, "--cell", "/"], 'in the cell "staging"'),
    ]:
        with subtests.test(repr(args)):
            assert reason in fanq.refusal(*args)
            assert cells(fanq) == {"/": 1, "staging": 1}


def test_a_cell_and_a_compartment_together_are_bad_usage(server):
    assert server.cli("queue", "create", "q", "--cell", "/", "--compartment", "c").returncode == 2
