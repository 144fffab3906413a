"""Queue policies beyond RabbitMQ's: fanq's settings, the command line and the topology file."""

import json

import pytest

pytestmark = pytest.mark.also_through_a_node


def shown(site, queue="q"):
    return json.loads(site.run("queue", "show", queue, "--cell", site.vhost, "--json"))


def test_a_policy_gives_tags_to_a_queue_whose_declare_stays_the_same(site):
    site.run("queue-policy", "set", "tags", "^q", "tag-header=tenant", "--cell", site.vhost)
    channel = site.channel()
    channel.declare()
    for tenant in ("red", "blue"):
        channel.send(tenant, headers={"tenant": tenant})
    channel.consume(tag="blue").expect("blue")
    assert "queue-policy tags" in site.run("queue", "show", "q", "--cell", site.vhost)


def test_each_layer_shows_as_the_origin_and_outlives_a_crash(site):
    cell, channel = ("--cell", site.vhost), site.channel()
    channel.declare(max_length=50, overflow="reject-publish")
    site.run(
        "queue-policy", "set", "p", "q", "message-ttl=1h", "max-length=10", "expires=1d", *cell
    )
    site.run("queue-policy", "set", "o", "q", "expires=2h", "--operator", *cell)
    site.run("queue", "update", "q", "--max-length", "20", *cell)
    assert "all the same" in site.run("queue", "update", "q", "--expires", "5h", *cell)
    site.server.restart(crash=True)
    queue = shown(site)
    assert queue["origins"] == {
        "message-ttl": "queue-policy p",
        "expires": "operator-policy o",
        "max-length": "changed since",
        "overflow": "declared",
    }
    assert (queue["maxLength"], queue["expiresInMilliseconds"]) == (20, 7_200_000)
    site.channel().declare(max_length=50, overflow="reject-publish")
    site.run("queue-policy", "delete", "p", *cell)
    site.run("queue-policy", "delete", "o", "--operator", *cell)
    queue = shown(site)
    assert (queue["messageTtlInMilliseconds"], queue["expiresInMilliseconds"]) == (None, 18_000_000)


def test_a_policy_that_removes_messages_needs_consent(site):
    channel = site.channel()
    channel.declare()
    channel.send(*"abc")
    trim = ["queue-policy", "set", "p", "q", "max-length=1", "--cell", site.vhost]
    assert "2 messages over the length limit" in site.run(*trim, "--dry-run")
    assert site.cli(*trim).returncode == 1
    assert channel.count() == 3
    site.run(*trim, "--yes")
    assert channel.drain() == ["c"]


def test_policies_go_through_the_topology_file_and_leave_the_queues_own_settings(site):
    file = """default-queue-type = "quorum"

[queue-policies.retries]
pattern = "^orders"
priority = 2
delivery-limit = 3
message-ttl = "1h"

[operator-policies.cap]
pattern = ".*"
apply-to = "queues"
max-length = 100

[queues.orders]
retention = "forever"
queue-type = "quorum"
"""
    assert "create queue-policy retries" in site.run("apply", "-", stdin=file)
    site.shows("/queues/%2F/orders", policy="retries", delivery_limit=3)
    assert site.cli("export").stdout.startswith(file)
    assert "Nothing to change" in site.run("apply", "-", stdin=file)
    mistaken = site.cli("apply", "-", stdin=file.replace("message-ttl", "mesage-ttl"))
    assert 'did you mean "message-ttl"' in mistaken.stderr


def test_a_delayed_exchange_routes_as_its_type_and_holds_a_message_back(site):
    channel = site.channel()
    channel.exchange_declare(
        "x", "x-delayed-message", durable=True, arguments={"x-delayed-type": "topic"}
    )
    channel.bound("x", "a.*")
    site.server.restart()
    channel = site.channel()
    channel.send("late", exchange="x", key="a.b", headers={"x-delay": 1500})
    channel.send("now", exchange="x", key="a.b")
    site.shows("/queues/{v}/q", messages=1, messages_delayed=1)
    channel.consume().expect("now", "late")
    with channel.refused(406, "x-delayed-type"):
        channel.exchange_declare("y", "x-delayed-message")


def test_a_hashed_key_stays_with_its_queue_across_a_restart_and_a_new_binding(site):
    def places(queues):
        channel = site.channel()
        for key in map(str, range(60)):
            channel.send(key, exchange="x", key=key)
        return {key: queue for queue in queues for key in channel.drain(queue)}

    channel = site.channel()
    channel.exchange_declare("x", "x-consistent-hash", durable=True)
    for queue in "ba":
        channel.bound("x", "1", queue)
    before = places("ab")
    site.server.restart(crash=True)
    site.channel().bound("x", "1", "c")
    after = places("abc")
    assert {after[key] for key in before if after[key] != before[key]} == {"c"}


def test_in_a_tie_the_last_name_wins_whichever_came_first(site):
    site.channel().declare()
    for name in "bca":
        site.policy(name, "q", {"max-length": 3})
    site.shows("/queues/{v}/q", policy="c")


def test_raising_a_ttl_under_an_operators_cap_removes_nothing(site):
    channel = site.channel()
    channel.declare()
    channel.send(*"abc")
    site.policy("cap", "q", {"message-ttl": 2}, "operator-policies")
    update = ("queue", "update", "q", "--cell", site.vhost, "--message-ttl")
    site.run(*update, "2h")
    assert "3 messages" in site.cli(*update, "1ms").stderr
    assert channel.drain() == [*"abc"]


def test_a_file_asks_if_a_policy_and_a_change_remove_messages_together(site):
    site.run("queue", "create", "x")
    site.run("queue-policy", "set", "x", "^x", "overflow=reject-publish")
    site.run("send", "x", "a")
    site.run("send", "x", "b")
    file = '[queue-policies.x]\npattern = "^x"\nmax-length = 1000\n[queues.x]\nmax-length = 1\n'
    assert "1 message over the length limit" in site.cli("apply", "-", stdin=file).stderr
    site.shows("/queues/%2F/x", messages=2)


def test_the_lower_of_both_spellings_of_a_delivery_limit_wins(site):
    channel = site.channel()
    channel.declare("declared", queue_type="quorum", delivery_limit=3)
    channel.declare("capped", queue_type="quorum", max_deliveries=10)
    site.policy("p", "declared", {"max-deliveries": 10})
    site.policy("p", "capped", {"delivery-limit": 2}, "operator-policies")
    site.shows("/queues/{v}/declared", delivery_limit=3)
    site.shows("/queues/{v}/capped", delivery_limit=2)
    with channel.refused(406, "it needs x-queue-type quorum"):
        channel.declare("classic", delivery_limit=3)
