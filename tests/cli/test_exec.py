"""`fanq receive --exec`: a shell command as a worker."""

import base64
import json
import os
import shlex
import signal
import sys
import time

import pytest

from tests.harness import eventually
from tests.harness.binary import run_fanq

PRINT_ENVIRONMENT = shlex.join(
    [
        sys.executable,
        "-c",
        "import json, os; file = json.load(open(os.environ['FANQ_MESSAGE_FILE']));"
        "print(json.dumps([dict(os.environ), file]))",
    ]
)
# Says that it runs, and ends once the test lets it.
HELD = 'echo "$FANQ_ID" >> started; until [ -e go ]; do sleep 0.05; done; echo "$FANQ_ID" >> done'


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Commands run in it, and none is left waiting."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for name in ("started", "done"):
        (tmp_path / name).touch()
    yield tmp_path
    (tmp_path / "go").touch()
    assert list(tmp_path.glob("fanq-message-*")) == []


def send(fanq, *messages):
    lines = "".join(json.dumps({"content": "m", **message}) + "\n" for message in messages)
    assert fanq.server.cli("send", "orders", stdin=lines).returncode == 0


def wait_for(file, count):
    eventually(lambda: len(file.read_text().split()) == count, f"{count} lines in {file.name}")


@pytest.mark.also_through_a_node
def test_each_body_reaches_the_command_byte_for_byte_and_is_deleted(fanq, scratch):
    bodies = [b"", b"$(touch oops) `touch oops`\n", bytes(range(256)) * 400]
    encoded = [base64.b64encode(body).decode() for body in bodies]
    send(fanq, *({"content": it, "contentEncoding": "base64"} for it in encoded))
    assert fanq("receive", "orders", "--exec", "cat > $FANQ_ID; echo $FANQ_ID") == "1\n2\n3\n"
    assert [(scratch / name).read_bytes() for name in "123"] == bodies
    assert fanq.counts("orders") == (0, 0)
    assert not (scratch / "oops").exists()


def test_a_command_need_not_read_its_input(fanq):
    send(fanq, *[{"content": "x" * 200_000}] * 2)
    fanq("receive", "orders", "-n1", "--exec", "true")
    fanq("receive", "orders", "-n1", "--exec", "exec <&-; sleep 0.1")
    assert fanq.counts("orders") == (0, 0)


def test_attributes_are_in_the_environment_under_a_prefix_and_all_are_in_a_file(fanq):
    attributes = {"PATH": "/nowhere", "x-y": "$(exit 1)\n", "a=b\0": "odd", "": "nameless"}
    attributes |= {"k_1": "exact", "k-1": "close", "t-1": "one", "t.1": "other"}
    attributes |= {"nul": "a\0b", "huge": "x" * 140_000}
    properties = {"messageId": "m-1", "type": "a\0b"}
    send(fanq, {"attributes": attributes, "channelId": "c", "properties": properties})
    environment, file = json.loads(fanq("receive", "orders", "--exec", PRINT_ENVIRONMENT))
    assert environment["PATH"] == os.environ["PATH"]
    prefixes = ("FANQ_ATTR", "FANQ_PROP", "FANQ_ID", "FANQ_DELIVERY", "FANQ_CHANNEL")
    assert {name: it for name, it in environment.items() if name.startswith(prefixes)} == {
        "FANQ_ID": "1",
        "FANQ_DELIVERY_COUNT": "1",
        "FANQ_CHANNEL": "c",
        "FANQ_PROP_message_id": "m-1",
        "FANQ_ATTR_": "nameless",
        "FANQ_ATTR_PATH": "/nowhere",
        "FANQ_ATTR_x_y": "$(exit 1)\n",
        "FANQ_ATTR_a_b_": "odd",
        "FANQ_ATTR_k_1": "exact",
    }
    assert (file["attributes"], file["properties"]) == (attributes, properties)
    assert "receipt" not in file


def test_a_worker_within_a_worker_does_not_pass_its_own_message_on(fanq):
    send(fanq, {})
    stale = {"FANQ_ATTR_a": "1", "FANQ_PROP_type": "2", "FANQ_CHANNEL": "3"}
    inner = 'echo "[$FANQ_ATTR_a$FANQ_PROP_type$FANQ_CHANNEL]"'
    result = run_fanq(
        *("receive", "orders", "--exec", inner),
        env={"FANQ_URL": fanq.server.url, **stale},
    )
    assert result.stdout == "[]\n"


def test_many_large_attributes_do_not_keep_the_command_from_starting(fanq):
    send(fanq, {"attributes": {"small": "s"} | {f"a{n}": "x" * 30_000 for n in range(8)}})
    command = 'echo "$FANQ_ATTR_small"; env | grep -c ^FANQ_ATTR_a'
    assert fanq("receive", "orders", "--exec", command).split() == ["s", "3"]


def test_a_failure_returns_the_message_and_fails_the_run(fanq):
    fanq.fill("orders", ["bad", "good"])
    result = fanq.server.cli("receive", "orders", "--exec", "grep -q good")
    assert result.returncode == 1
    assert "message 1 failed on delivery 1 (exit status: 1)" in result.stderr
    assert "failed in 1 of " in result.stderr
    assert fanq.contents("orders", "--wait", "10") == ["bad"]


def test_a_message_that_fails_rests_longer_each_time(fanq):
    send(fanq, {})
    command = "date +%s.%N; [ $FANQ_DELIVERY_COUNT = 3 ]"
    result = fanq.server.cli("receive", "orders", "--follow", "-n3", "--exec", command)
    first, second, third = map(float, result.stdout.split())
    assert second - first >= 1
    assert third - second >= 2
    assert fanq.counts("orders") == (0, 0)


@pytest.mark.parametrize(
    ("command", "reason", "deliveries"),
    [("no-such-program", "check --exec", 1), ("echo 'a", "quotes", 0), (" ", "blank", 0)],
)
def test_a_mistyped_command_does_not_go_through_the_queue(fanq, command, reason, deliveries):
    send(fanq, {}, {}, {})
    result = fanq.server.cli("receive", "orders", "--follow", "--exec", command)
    assert (result.returncode, reason in result.stderr) == (1, True), result.stderr
    left = [json.loads(line) for line in fanq("peek", "orders", "--json").splitlines()]
    assert [message["deliveryCount"] for message in left] == [deliveries, 0, 0]


def test_only_what_can_run_is_taken_and_a_short_lease_is_kept(fanq, scratch):
    fanq("queue", "update", "orders", "--visibility", "1s")
    send(fanq, *[{}] * 5)
    with fanq.spawn("receive", "orders", "--exec", HELD, "--parallel", "3") as worker:
        wait_for(scratch / "started", 3)
        time.sleep(2.5)
        assert fanq.counts("orders") == (2, 3)
        (scratch / "go").touch()
        assert (worker.wait(20), worker.stderr.read()) == (0, "")
    assert sorted((scratch / "started").read_text().split()) == list("12345")
    assert fanq.counts("orders") == (0, 0)


def test_an_ordered_channel_is_worked_off_in_order(fanq):
    fanq("queue", "update", "orders", "--ordered")
    send(fanq, *[{"channelId": "c"}] * 4)
    assert fanq("receive", "orders", "--parallel=4", "--exec=echo $FANQ_ID").split() == list("1234")


def test_a_restart_of_the_server_loses_nothing_and_runs_nothing_twice(fanq, scratch):
    send(fanq, {})
    options = ("--follow", "--parallel=2", "--visibility=1s", "--exec", HELD)
    with fanq.spawn("receive", "orders", *options) as worker:
        wait_for(scratch / "started", 1)
        fanq.server.kill()
        time.sleep(1.5)
        fanq.server.start()
        send(fanq, {})
        wait_for(scratch / "started", 2)
        fanq.server.kill()
        (scratch / "go").touch()
        wait_for(scratch / "done", 2)
        fanq.server.start()
        eventually(lambda: fanq.counts("orders") == (0, 0), "the deletes")
        worker.terminate()
        assert worker.wait(20) == 0
    assert len((scratch / "started").read_text().split()) == 2


def test_a_message_that_comes_again_while_its_command_runs_is_not_run_twice(fanq, scratch):
    send(fanq, {})
    options = ("--follow", "--parallel=2", "--visibility=1s", "--exec", HELD)
    with fanq.spawn("receive", "orders", *options) as worker:
        wait_for(scratch / "started", 1)
        eventually(
            lambda: fanq.json("queue", "show", "orders")["backlogs"][0]["consumers"], "a poll"
        )
        worker.send_signal(signal.SIGSTOP)
        eventually(lambda: fanq.json("peek", "orders")["deliveryCount"] == 2, "the lease to end")
        worker.send_signal(signal.SIGCONT)
        time.sleep(0.5)
        (scratch / "go").touch()
        eventually(lambda: fanq.counts("orders") == (0, 0), "the delete")
        worker.terminate()
        assert worker.wait(20) == 0
    assert (scratch / "started").read_text() == "1\n"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_the_running_command_finish_and_starts_no_other(fanq, scratch, how):
    send(fanq, {}, {})
    with fanq.spawn("receive", "orders", "--exec", HELD, start_new_session=True) as worker:
        wait_for(scratch / "started", 1)
        # As a terminal does.
        os.killpg(worker.pid, how)
        assert "Waiting for the commands" in worker.stderr.readline()
        (scratch / "go").touch()
        assert worker.wait(20) == 0
    assert (scratch / "done").read_text() == "1\n"
    assert fanq.counts("orders") == (1, 0)


def test_a_second_signal_ends_the_command_and_its_message_comes_back(fanq, scratch):
    send(fanq, {})
    with fanq.spawn("receive", "orders", "--visibility=1s", "--exec", HELD) as worker:
        wait_for(scratch / "started", 1)
        worker.send_signal(signal.SIGINT)
        worker.stderr.readline()
        worker.send_signal(signal.SIGINT)
        # The pipes close only when the command has ended too.
        worker.communicate(timeout=20)
        assert worker.returncode == 130
    assert fanq.contents("orders", "--wait", "10") == ["m"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--parallel=2"], "--exec <COMMAND>"),
        (["--exec=true", "--no-ack"], "cannot be used with"),
        (["--exec=true", "--parallel=0"], "1..=256"),
    ],
)
def test_options_that_make_no_sense_together_are_bad_usage(fanq, options, reason):
    result = fanq.server.cli("receive", "orders", *options)
    assert (result.returncode, reason in result.stderr) == (2, True), result.stderr
