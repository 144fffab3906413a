"""`fanq erase` leaves no byte of a message in any file, and harms no other message."""

import contextlib
import fcntl
import json
import os
import pty
from unittest.mock import ANY

import pytest

from tests.cli.support import Commands
from tests.harness import Server, eventually
from tests.harness.amqp import Broker

SECRET = "SECRET-OF-ACME"
ACME = ["--filter", ":customer = 'acme'"]
MIB = 1 << 20


def files_with_secret(server):
    """Or tables, where the journal is in a database."""
    if database := getattr(server, "database", None):
        listing = "SELECT table_name FROM information_schema.columns WHERE udt_name = 'bytea'"
        tables = database.sql(f"{listing} AND table_schema = 'fanq' AND column_name = 'bytes'")
        count = f"SELECT count(*) FROM fanq.{{}} WHERE position('{SECRET}'::bytea IN bytes) > 0"
        return [table for table in tables.split() if int(database.sql(count.format(table)))]
    files = [path for path in server.data.rglob("*") if path.is_file()]
    return sorted(path.name for path in files if SECRET.encode() in path.read_bytes())


def send(fanq, queue, messages):
    lines = "".join(json.dumps(message) + "\n" for message in messages)
    result = fanq.server.cli("send", queue, "--file", "-", stdin=lines)
    assert result.returncode == 0, result.stderr


def of(customer, padding=0, **more):
    content = (SECRET if customer == "acme" else customer) + "." * padding
    return {"content": content, "attributes": {"customer": customer, **more}}


def peeked(fanq, *args):
    return [json.loads(line)["content"] for line in fanq("peek", *args, "--json").splitlines()]


def send_large(server, queue, customer, count):
    """A quarter of a MiB each."""
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        channel, message = broker.channel(), of(customer, MIB // 4)
        channel.confirm_delivery()
        channel.send(*[message["content"]] * count, key=queue, headers=message["attributes"])


@pytest.fixture
def fanq(start_server):
    commands = Commands(start_server(listen=["amqp"]))
    commands("queue", "create", "orders")
    return commands


@pytest.mark.also_through_a_node
def test_an_erasure_reaches_every_place_of_a_queue_and_nothing_else(fanq):
    fanq("queue", "update", "orders", "--history", "1d", "--keep-unmatched")
    fanq("group", "create", "orders", "dead", "--max-deliveries", "1")
    fanq("group", "create", "orders", "held")
    send(fanq, "orders", [of("acme"), of("other")])
    fanq("receive", "orders")
    fanq("receive", "orders", "--group", "dead", "--no-ack", "--visibility", "1s")
    fanq("receive", "orders", "--group", "held", "--no-ack", "--visibility", "1h")
    fanq("send", "orders", "late", "-a", "customer=acme", "--delay", "1h", "--channel", SECRET)
    for group in ["primary", "dead", "held"]:
        fanq("group", "update", "orders", group, "--disable")
    send(fanq, "orders", [of("acme"), of("nobody")])
    eventually(lambda: peeked(fanq, "orders", "--group", "dead", "--dead"), "dead letters")

    def places():
        sides = [[], ["--group", "held"], ["--group", "dead", "--dead"], ["--unmatched"]]
        return [peeked(fanq, "orders", *side) for side in [*sides, ["--history"]]]

    before = places()
    assert fanq("erase", "orders", *ACME, "--dry-run") == 'Would erase 3 messages from "orders".\n'
    assert places() == before
    assert files_with_secret(fanq.server)
    assert fanq("erase", "orders", *ACME) == 'Erased 3 messages from "orders".\n'
    assert files_with_secret(fanq.server) == []
    after = [[], ["other"], ["other"], ["nobody"], ["other", "nobody"]]
    assert places() == after
    fanq.server.restart(crash=True)
    assert places() == after
    assert "acme" not in fanq.server.log


def test_consumed_messages_go_too_from_spare_reused_and_torn_files(fanq):
    server = fanq.server
    fanq("queue", "create", "bystander")
    fanq("send", "bystander", "kept")
    while not any(name.endswith(".spare") for name in files_with_secret(server)):
        send_large(server, "orders", "acme", 128)
        fanq("queue", "purge", "orders")
    # The next segment is made of a spare, whose old bytes lie beyond its batches.
    send_large(server, "bystander", "other", 130)
    (next(server.data.glob("cells/*")) / "0000000001.torn").write_text(SECRET)

    assert fanq.json("erase", "orders", *ACME) == {
        "queueId": fanq.json("queue", "show", "orders")["id"],
        "erased": 0,
        "isScrubbed": True,
        "heldElsewhere": [],
        "notes": [ANY],
    }
    assert files_with_secret(server) == []
    server.stop()
    assert server.cli("check", "--data", str(server.data)).returncode == 0
    server.start()
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        assert [it[:5] for it in broker.channel().drain("bystander")] == ["kept"] + ["other"] * 130


def test_files_in_which_no_message_has_ended_are_not_written_again(fanq):
    send_large(fanq.server, "orders", "other", 270)
    send(fanq, "orders", [of("acme")])
    fanq("erase", "orders", *ACME)
    fanq.server.restart()
    send(fanq, "orders", [of("acme")])
    fanq("erase", "orders", *ACME)
    assert files_with_secret(fanq.server) == []
    assert fanq.server.metrics().value("fanq_storage_copied_bytes_total") < 16 * MIB


def test_it_says_which_other_queue_holds_a_message_whose_bytes_then_stay(fanq):
    fanq("queue", "create", "audit")
    broker = Broker(fanq.server.ports["amqp"])
    channel = broker.channel()
    channel.confirm_delivery()
    for queue in ["orders", "audit"]:
        channel.queue_bind(queue, "amq.fanout")
    channel.basic_publish("amq.fanout", "", SECRET)
    broker.close()
    id = str(json.loads(fanq("peek", "orders", "--json"))["id"])
    for mode in [["--dry-run"], []]:
        result = fanq.server.cli("erase", "orders", id, "999", *mode)
        assert 'The queue "audit" still holds 1 message' in result.stderr
        assert "no message for 1 of the ids" in result.stderr
    assert (peeked(fanq, "orders"), peeked(fanq, "audit")) == ([], [SECRET])
    assert fanq.json("erase", "audit", id)["heldElsewhere"] == []
    assert files_with_secret(fanq.server) == []


def test_during_a_backup_it_does_not_claim_success_and_a_restart_finishes_it(fanq):
    server = fanq.server
    send(fanq, "orders", [of("acme"), of("other")])
    reading = os.open(next(server.data.glob("cells/*")), os.O_RDONLY)
    try:
        fcntl.flock(reading, fcntl.LOCK_SH)
        result = server.cli("erase", "orders", *ACME)
        assert (result.returncode, "a backup" in result.stderr) == (1, True), result
        server.kill()
    finally:
        os.close(reading)
    assert files_with_secret(server)
    server.start()

    def is_scrubbed():
        try:
            return not files_with_secret(server)
        except FileNotFoundError:
            return False

    eventually(is_scrubbed, "the scrub")
    assert peeked(fanq, "orders") == ["other"]


def test_it_names_what_a_repair_has_set_aside(fanq):
    journal = next(fanq.server.data.glob("cells/*"))
    journal.with_name(journal.name + ".damaged-1").mkdir()
    assert ".damaged-1" in fanq.server.cli("erase", "orders", *ACME).stderr


def test_an_empty_or_bad_choice_erases_nothing(fanq):
    send(fanq, "orders", [of("acme")])
    assert "which messages" in fanq.refusal("erase", "orders", "--filter", " ")
    for args in [[], ["--filter", ":a =="], ["one"], ["1", *ACME]]:
        assert fanq.server.cli("erase", "orders", *args).returncode > 0
    assert fanq.server.request("POST", "/v1/queues/orders/actions/erase", {}).status == 400
    assert peeked(fanq, "orders") == [SECRET]


def test_on_a_terminal_it_asks_first_and_shows_its_progress(fanq):
    send(fanq, "orders", [of("acme")])
    reading = os.open(next(fanq.server.data.glob("cells/*")), os.O_RDONLY)
    fcntl.flock(reading, fcntl.LOCK_SH)
    screen, terminal = pty.openpty()
    options = {"stdin": terminal, "stderr": terminal, "env": {"TERM": "xterm"}}

    def wait_for(text):
        seen = ""
        while text not in seen:
            seen += os.read(screen, 4096).decode(errors="replace")

    with fanq.spawn("erase", "orders", *ACME, **options) as process:
        wait_for('Erase 1 message from "orders" for good?')
        assert peeked(fanq, "orders") == [SECRET]
        os.write(screen, b"y\n")
        wait_for("scrubbing")
        os.close(reading)
        assert process.wait(timeout=20) == 0
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("small_disk", [128], indirect=True)
def test_on_a_short_disk_the_oldest_history_goes_and_publishing_does_not_stop(small_disk):
    server = Server(small_disk, listen=["amqp"])
    server.start()
    try:
        fanq = Commands(server)
        fanq("queue", "create", "orders", "--history", "7d")
        fanq("queue", "create", "backlog")
        for number in range(100):
            send_large(server, "orders", f"{number:03}", 16)
            fanq("send", "backlog", str(number))
            fanq("queue", "purge", "orders")
        history = fanq.json("queue", "show", "orders")["history"]
        assert history["droppedForDisk"] + history["messages"] == 1600
        assert 100 < history["messages"] < 400
        assert peeked(fanq, "orders", "--history", "--filter", ":customer = '099'") != []
        assert peeked(fanq, "backlog") == [str(number) for number in range(100)]
        assert "publishing stops" not in server.log
        assert (
            "disk was short" in server.cli("replay", "orders", "--since", "1h", "--dry-run").stderr
        )
    finally:
        server.close()


def test_it_points_to_copies_in_other_queues_and_to_a_filter_that_finds_nothing(fanq):
    fanq("queue", "create", "parked")
    send(fanq, "orders", [of("acme"), of("other")])
    fanq("move", "orders", "parked")
    said = fanq.server.cli("erase", "orders", *ACME).stderr
    assert "matches no message" in said
    assert 'The queue "parked" has 1 message of its own that the filter matches' in said


def test_an_erased_message_can_be_sent_again_under_its_dedup_id(fanq):
    for id in ["before", "same", "after"]:
        fanq("send", "orders", id, "--dedup-id", id, "-a", f"customer={id}")
    fanq("erase", "orders", "--filter", ":customer = 'same'")
    fanq.server.restart(crash=True)
    for id in ["before", "same", "after"]:
        fanq("send", "orders", "corrected", "--dedup-id", id)
    assert peeked(fanq, "orders") == ["before", "after", "corrected"]
