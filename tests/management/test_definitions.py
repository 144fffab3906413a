"""`fanq import` and `/api/definitions`."""

import json

import pytest

from tests.harness.access import User

from .support import EVERYTHING
from .test_as_rabbitmq import HASHES

SHOP = {"vhost": "shop"}
FILE = {
    "rabbit_version": "3.5.7",
    "vhosts": [{"name": "shop"}],
    "users": [
        {"name": "old", "password_hash": HASHES["md5"], "tags": "monitoring, management"},
        {"name": "plain", "password": "secret", "tags": []},
    ],
    "permissions": [SHOP | EVERYTHING | {"user": "plain"}],
    "policies": [
        SHOP | {"name": "ha", "pattern": "^safe", "priority": 1, "definition": {"ha-mode": "all"}},
        SHOP
        | {"name": "ttl", "pattern": "", "definition": {"message-ttl": 9000, "ha-mode": "all"}},
    ],
    "exchanges": [SHOP | {"name": "x", "type": "topic"}, SHOP | {"name": "amq.topic"}],
    "queues": [SHOP | {"name": name} for name in ("q", "safe", "amq.gen-1")],
    "bindings": [
        SHOP | {"source": "x", "destination": name, "destination_type": "queue", "routing_key": "#"}
        for name in ("q", "amq.gen-1")
    ],
}
TEXT = json.dumps(FILE, indent=2)


def vhosts(site):
    return {it["name"] for it in site.get("/vhosts")}


@pytest.mark.also_through_a_node
def test_an_import_shows_its_plan_makes_everything_and_then_has_nothing_to_do(site):
    plan = site.run("import", "-", "--dry-run", stdin=TEXT)
    for line in ["create cell shop", "create queue q in cell shop", "create user plain", "ha-mode"]:
        assert line in plan
    assert ("shop" in vhosts(site), len(site.get("/users"))) == (False, 1)
    site.run("import", "-", stdin="\ufeff" + TEXT.replace("\n", "\r\n"))
    assert "Nothing to change" in site.run("import", "-", stdin=TEXT)
    assert site.get("/whoami", User("old", "pässword"))["tags"] == ["monitoring", "management"]
    site.vhost = "shop"
    channel = site.channel(User("plain", "secret"))
    channel.declare()
    channel.send("m", exchange="x")
    site.shows("/queues/shop/q", messages=1, effective_policy_definition={"message-ttl": 9000})
    site.shows("/queues/shop/safe", policy="ha")


@pytest.mark.also_through_a_node
def test_an_export_makes_the_same_server_again(site):
    site.put("/definitions", FILE, "POST")
    site.policy("cap", ".*", {"max-length": 5}, "operator-policies")
    site.put("/topic-permissions/shop/plain", {"exchange": "x", "write": "^a", "read": ""})
    exported = site.get("/definitions")
    for path in ("/vhosts/shop", "/vhosts/{v}", "/users/old", "/users/plain"):
        site.put(path, method="DELETE")
    site.put("/definitions", exported, "POST")
    assert site.get("/definitions") == exported
    site.broker.channel("shop", User("plain", "secret")).declare()


def test_what_cannot_be_honoured_is_named_and_can_be_skipped(site):
    shovel = {"src-uri": "amqp://user:hidden@127.0.0.1:1"}
    file = FILE | {
        "queues": [
            *FILE["queues"],
            SHOP | {"name": "log", "arguments": {"x-queue-type": "stream"}},
        ],
        "parameters": [SHOP | {"component": "shovel", "name": "mover", "value": shovel}],
        "policies": [
            SHOP | {"name": "far", "pattern": "x", "definition": {"federation-upstream": "u"}}
        ],
    }
    refused = site.cli("import", "-", stdin=json.dumps(file))
    reason = site.refusal("POST", "/definitions", file)[2]
    assert "shop" not in vhosts(site)
    skipped = site.run("import", "-", "--skip-unsupported", stdin=json.dumps(file))
    for said in (refused.stderr, reason, skipped):
        assert all(it in said for it in ('stream "log"', 'shovel "mover"', 'policy "far"'))
        assert "hidden" not in said
    assert [it["name"] for it in site.get("/queues/shop")] == ["q", "safe"]


@pytest.mark.parametrize(
    ("mistake", "why"),
    [
        ({"exchanges": []}, 'no exchange "x" to bind'),
        ({"users": []}, 'no stored user "plain"'),
        ({"vhosts": []}, 'create virtual host "shop"'),
        ({"queues": [SHOP | {"name": "q", "arguments": {"x-max-length": -1}}]}, 'queues[0] ("q")'),
        ({"permissions": [SHOP | EVERYTHING | {"user": "plain", "read": "("}]}, "permissions[0]"),
        ({"qeues": []}, 'did you mean "queues"'),
    ],
)
def test_a_mistake_anywhere_changes_nothing(site, mistake, why):
    before = site.get("/definitions")
    assert why in site.cli("import", "-", stdin=json.dumps(FILE | mistake)).stderr
    assert site.get("/definitions") == before


def test_a_queue_that_exists_stays_and_an_open_server_says_that_it_enforces_no_user(start_server):
    server = start_server()
    assert "not enforced" in server.cli("import", "-", stdin=TEXT).stderr
    one_host = json.dumps({"queues": [{"name": "q", "arguments": {"x-max-length": 1}}]})
    assert "keep queue q" in server.cli("import", "-", "--cell", "shop", stdin=one_host).stdout
    assert server.request("GET", "/api/queues/shop/q").json["arguments"] == {
        "x-queue-type": "classic"
    }


def test_an_imported_queue_does_not_hide_a_group(site):
    site.run("queue", "create", "orders")
    site.run("group", "create", "orders", "eu")
    file = {"queues": [{"name": "orders/eu", "vhost": "/"}]}
    assert "names a consumer group" in site.refusal("POST", "/definitions", file)[2]
