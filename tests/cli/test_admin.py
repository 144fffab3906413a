"""`fanq queue` and `fanq group`."""

import pytest

from tests.harness import free_port, run_fanq
from tests.harness.sdk import Sdk

from .support import Commands, one_line_error


def test_an_unreachable_server_is_one_line():
    url = f"http://127.0.0.1:{free_port()}"
    assert f"cannot connect to {url}" in one_line_error(run_fanq("queue", "list", "--url", url))


@pytest.mark.parametrize("place", [0, 1, 2])
def test_url_and_json_work_anywhere_and_win_over_the_variable(server, place):
    args = ["queue", "list"]
    args[place:place] = ["--url", server.url, "--json"]
    assert run_fanq(*args, env={"FANQ_URL": f"http://127.0.0.1:{free_port()}"}).stdout == "[]\n"


def test_a_url_that_leads_to_no_api_is_said_to(server):
    result = run_fanq("queue", "list", "--url", f"{server.url}/elsewhere")
    assert "check --url" in one_line_error(result)


def test_a_queue_has_the_settings_given_and_an_update_keeps_the_others(fanq):
    flags = "--retention 7d --visibility 90 --max-deliveries 5 --poll-timeout 3s --channel-limit 50"
    created = fanq.json("queue", "create", "slow", *flags.split())
    fanq("queue", "update", "slow", "--visibility", "5m", "--name", "slower")
    stored = fanq.server.request("GET", f"/20210201/queues/{created['id']}").json
    assert created["visibilityInSeconds"] == 90
    expected = {
        "displayName": "slower",
        "compartmentId": "/",
        "retentionInSeconds": 604800,
        "visibilityInSeconds": 300,
        "deadLetterQueueDeliveryCount": 5,
        "timeoutInSeconds": 3,
        "channelConsumptionLimit": 50,
    }
    assert {key: stored[key] for key in expected} == expected
    assert stored.items() <= fanq.json("queue", "show", created["id"]).items()


def test_the_list_counts_messages_and_loses_a_deleted_queue(fanq):
    fanq("queue", "create", "alerts")
    fanq("send", "orders", "one")
    rows = [line.split()[:2] for line in fanq("queue", "list").splitlines()]
    assert rows == [["NAME", "WAITING"], ["alerts", "0"], ["orders", "1"]]
    assert fanq("queue", "delete", "orders") == ""
    assert [queue["displayName"] for queue in fanq.json("queue", "list")] == ["alerts"]


def test_the_list_goes_past_the_first_page(server):
    for number in range(1001):
        queue = {"displayName": f"q{number}", "compartmentId": "many"}
        assert server.request("POST", "/20210201/queues", queue).status == 202
    assert len({queue["id"] for queue in Commands(server).json("queue", "list")}) == 1001


@pytest.mark.parametrize("name", ["a b&c=d+e/f?%41#", "注文", "ocid1.not-really"])
def test_any_name_finds_its_queue(fanq, name):
    created = fanq.json("queue", "create", name)
    assert fanq.json("queue", "show", name)["id"] == created["id"]


def test_an_ambiguous_name_lists_the_ocids_and_deletes_nothing(fanq):
    Sdk(fanq.server).create_queue("orders", compartment_id="staging")
    ids = [queue["id"] for queue in fanq.json("queue", "list")]
    error = fanq.refusal("queue", "delete", "orders")
    assert [queue_id in error for queue_id in ids] == [True, True]
    assert len(fanq.json("queue", "list")) == 2
    assert len(fanq.json("queue", "list", "--compartment", "staging")) == 1


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (["queue", "create", "orders"], "already exists"),
        (["queue", "show", "ordres"], 'did you mean "orders"?'),
        (["queue", "delete", ""], 'no queue ""'),
        (["queue", "update", "orders"], "nothing to change"),
        (["queue", "update", "orders", "--visibility", "0"], "visibilityInSeconds"),
        (["queue", "purge", "orders", "--group", "all"], 'no group "all"'),
        (["group", "create", "orders", "Primary"], "already stands for"),
        (["group", "create", "orders", "long", "--filter", ":" + "k" * 256], "--max-filter-chars"),
        (["group", "update", "orders", "primary", "--filter", ":region"], "cannot have a filter"),
        (["group", "delete", "orders", "primary"], "cannot be deleted"),
        (["send", "orders", "x", "-a", "k=1", "-a", "k=2"], "given twice"),
    ],
)
def test_a_refused_command_says_why_and_leaves_the_queue_as_it_was(fanq, command, expected):
    def state():
        [queue] = fanq.json("queue", "list")
        return queue["id"], queue["capabilities"], queue["stats"]

    fanq("send", "orders", "kept")
    before = state()
    assert expected in fanq.refusal(*command)
    assert state() == before


def test_a_bad_filter_gets_a_caret_before_anything_changes(fanq):
    before = fanq.json("queue", "show", "orders")
    result = fanq.server.cli("group", "create", "orders", "eu", "--filter", ':a AND region = "eu"')
    source, carets = result.stderr.splitlines()[-2:]
    assert result.returncode == 1
    assert carets.index("^^^^^^") == source.index("region")
    assert fanq.json("queue", "show", "orders") == before


def test_creating_a_group_turns_the_capability_on_and_keeps_the_others(fanq):
    path = f"/20210201/queues/{fanq.json('queue', 'show', 'orders')['id']}"
    fanq.server.request("PUT", path, {"capabilities": [{"type": "LARGE_MESSAGES"}]})
    fanq("group", "create", "orders", "eu", "--filter", ':region = "eu"')
    [queue] = fanq.json("queue", "list")
    assert queue["capabilities"] == ["LARGE_MESSAGES", "CONSUMER_GROUPS"]
    fanq("send", "orders", "paris", "-a", "region=eu")
    fanq("send", "orders", "ohio", "-a", "region=us")
    assert fanq.contents("orders", "--group", "EU") == ["paris"]
    assert fanq.contents("orders", "--group", "primary") == ["paris", "ohio"]


def test_a_group_is_updated_and_deleted_by_name_or_ocid(fanq):
    flags = ["--filter", ":eu", "--max-deliveries", "3", "--disable"]
    group = fanq.json("group", "create", "orders", "eu", *flags)
    assert (group["lifecycleState"], group["deadLetterQueueDeliveryCount"]) == ("INACTIVE", 3)
    flags = ["--filter", "", "--max-deliveries", "inherit", "--enable", "--name", "all"]
    group = fanq.json("group", "update", "orders", group["id"], *flags)
    assert (group["lifecycleState"], group["filter"], group["displayName"]) == ("ACTIVE", "", "all")
    assert "deadLetterQueueDeliveryCount" not in group
    assert [g["id"] for g in fanq.json("group", "list", "orders")] == [
        group["queueId"],
        group["id"],
    ]
    fanq("group", "delete", "orders", "all")
    assert [g["id"] for g in fanq.json("group", "list", "orders")] == [group["queueId"]]


def test_the_primary_of_a_plain_queue_can_be_disabled(fanq):
    fanq("group", "update", "orders", "primary", "--disable")
    fanq("send", "orders", "dropped")
    assert "disabled" in fanq.server.cli("receive", "orders").stderr
    fanq("group", "update", "orders", "primary", "--enable")
    fanq("send", "orders", "kept")
    assert fanq.contents("orders") == ["kept"]


@pytest.mark.parametrize(
    ("flags", "primary", "audit"),
    [
        ([], [], ["a", "b"]),
        (["--group", "primary"], [], ["a", "b"]),
        (["--group", "audit"], ["a", "b"], []),
        (["--all-groups"], [], []),
        (["--all-groups", "--channel", "a"], ["b"], ["b"]),
        (["--all-groups", "--dead"], ["a", "b"], ["a", "b"]),
    ],
)
def test_a_purge_removes_only_what_it_names(fanq, flags, primary, audit):
    fanq("group", "create", "orders", "audit")
    for name in "ab":
        fanq("send", "orders", name, "--channel", name)
    fanq("queue", "purge", "orders", *flags)
    assert sorted(fanq.contents("orders")) == primary
    assert sorted(fanq.contents("orders", "--group", "audit")) == audit


@pytest.mark.parametrize("flags", [(), ("--oci-limits",)])
def test_only_ocis_create_queue_gives_a_retention_unasked(start_server, flags):
    server = start_server(*flags)
    fanq = Commands(server)
    fanq("queue", "create", "plain")
    fanq("queue", "create", "told", "--retention", "Forever")
    fanq("queue", "create", "week", "--retention", "7d")
    assert server.cli("apply", "-", stdin="[queues.applied]").returncode == 0
    Sdk(server).create_queue("oracle")
    wanted = {"plain": 0, "told": 0, "week": 604800, "applied": 0, "oracle": 86400}
    assert {it: fanq.json("queue", "show", it)["retentionInSeconds"] for it in wanted} == wanted
    assert "never" in fanq("send", "plain", "job")
    assert "forever" in server.cli("queue", "create", "none", "--retention", "0").stderr
