"""No indirect way reaches, or shows, a queue that the direct way does not."""

import pytest

from tests.harness import eventually
from tests.harness.sdk import API, entry

from .support import is_denied, messages_of, on, passes, unique


@pytest.fixture
def scene(world):
    """A queue that ann manages, one that she has no grant on, and a fanout exchange."""
    root, (hers, hidden, exchange) = world.channel(world.root), (unique() for _ in range(3))
    root.declare(hers)
    root.declare(hidden)
    root.exchange_declare(exchange, "fanout")
    world.allow(f"manage queues in tenancy where target.queue.name = /{hers}*/")
    return root, hers, hidden, exchange


@pytest.mark.parametrize("way", ["exchange", "chain", "alternate", "CC", "BCC", "transaction"])
def test_a_publish_needs_every_destination_and_reaches_none_otherwise(world, scene, way):
    root, hers, hidden, fanout = scene
    root.queue_bind(hers, fanout)
    root.queue_bind(hidden, fanout)
    front = unique("e")
    root.exchange_declare(
        front, arguments={"alternate-exchange": fanout} if way == "alternate" else {}
    )
    if way == "chain":
        root.exchange_bind(fanout, front, hers)

    def send(channel):
        if way == "transaction":
            channel.tx_select()
            channel.send("m", key=hers)
            channel.send("m", key=hidden)
            channel.tx_commit()
        elif way in ("CC", "BCC"):
            channel.send("m", key=hers, headers={way: [hidden]})
        else:
            channel.send("m", key=hers, exchange=fanout if way == "exchange" else front)
        channel.sync()

    channel = world.channel()
    with channel.refused(403, "QUEUE_PRODUCE"):
        send(channel)
    assert (root.count(hers), root.count(hidden)) == (0, 0)
    world.allow(f"use queue-push {on(hers)}", f"use queue-push {on(hidden)}")
    send(channel.sibling())
    assert (root.count(hers), root.count(hidden)) == (1, 1)


def test_a_binding_needs_the_queue_that_it_fills(world, scene):
    _, hers, hidden, fanout = scene
    channel = world.channel()
    channel.queue_bind(hers, fanout)
    with channel.refused(403, "QUEUE_UPDATE"):
        channel.queue_bind(hidden, fanout)


@pytest.mark.parametrize("cause", ["reject", "expiry", "overflow"])
def test_a_dead_letter_exchange_has_the_rights_of_whoever_declared_it(world, scene, cause):
    root, hers, hidden, _ = scene
    channel = world.channel()
    limit = {"reject": {}, "expiry": {"message_ttl": 1}, "overflow": {"max_length": 0}}[cause]
    for target in (hidden, hers):
        source = f"{hers}-to-{target}"
        channel.declare(source, dead_letter_exchange="", dead_letter_routing_key=target, **limit)
        channel.send("m", key=source)
        if cause == "reject":
            channel.basic_reject(channel.get(source).delivery_tag, requeue=False)
    eventually(lambda: root.count(hers), "the dead letter that is allowed")
    assert root.count(hidden) == 0


def test_reading_a_queue_shows_no_message(world):
    queue = world.queue()
    queue.put(entry("the-body", colour="the-attribute"))
    pages = [f"/console/queues/{queue.id}{page}" for page in ("", "/messages", "/filter-check")]

    def seen():
        answers = [world.ask("GET", path) for path in (*pages, f"/v1/queues/{queue.id}/messages")]
        check = {"filter": "", "queueId": queue.id}
        answers.append(world.ask("POST", "/v1/filters/actions/check", check))
        return [b"the-body" in it.body or b"the-attribute" in it.body for it in answers]

    world.allow(f"read queues {on(queue.name)}")
    assert not any(seen())
    world.allow(f"use queues {on(queue.name)}")
    assert all(seen()[1:])


def test_a_grant_on_one_group_does_not_reach_the_whole_queue(world):
    queue = world.queue(groups=True, dead_letter_queue_delivery_count=1)
    ours, theirs = queue.add_group("ours"), queue.add_group("theirs")
    world.allow("manage queues in tenancy where target.consumer-group.name = 'ours'")
    v1, purge = f"/v1/queues/{queue.id}", f"{API}/queues/{queue.id}/actions/purge"
    assert passes(world.ask("POST", f"{v1}/actions/redrive", {"consumerGroupId": ours.id}))
    assert passes(world.ask("POST", purge, {"purgeType": "BOTH", "consumerGroupId": ours.id}))
    for request in [
        ("GET", f"{v1}/messages?from=unmatched&consumerGroupId={ours.id}"),
        ("POST", f"{v1}/actions/redrive", {"consumerGroupId": theirs.id}),
        ("POST", f"{v1}/actions/redrive", {"from": "UNMATCHED", "consumerGroupId": ours.id}),
        ("POST", f"{v1}/actions/explain", {"attributes": {}}),
        ("POST", "/v1/filters/actions/check", {"filter": "", "queueId": queue.id}),
        ("POST", purge, {"purgeType": "BOTH", "consumerGroupId": "all"}),
        ("PUT", f"{API}/consumerGroups/{theirs.id}", {"displayName": "OURS"}),
        ("PUT", f"{API}/consumerGroups/{ours.id}", {"displayName": "others"}),
        ("GET", f"{messages_of(world.queue())}?consumerGroupId={ours.id}&timeoutInSeconds=0"),
    ]:
        assert is_denied(world.ask(*request)), request


def test_renaming_a_queue_gains_nothing(world):
    queue = world.queue()
    world.allow(f"use queue-push {on('renamed')}")
    queue.update(display_name="renamed")
    assert is_denied(world.put(queue))


def test_renaming_the_primary_through_its_queue_gains_nothing(world):
    queue = world.queue()
    world.allow(
        "use queues in tenancy where request.operation = 'UpdateQueue'",
        "use queue-pull in tenancy where target.consumer-group.name = 'ours'",
    )
    capability = {"type": "CONSUMER_GROUPS", "primaryConsumerGroupDisplayName": "ours"}
    world.ask("PUT", f"{API}/queues/{queue.id}", {"capabilities": [capability]})
    assert is_denied(world.ask("GET", f"{messages_of(queue)}?timeoutInSeconds=0"))


def test_turning_groups_off_renames_the_primary_too(world):
    queue = world.queue()
    path = f"{API}/queues/{queue.id}"
    capability = {"type": "CONSUMER_GROUPS", "primaryConsumerGroupDisplayName": "theirs"}
    world.allow(f"use queues {on(queue.name)}")
    assert passes(world.ask("PUT", path, {"capabilities": [capability]}))
    world.allow("use queues in tenancy where request.operation = 'UpdateQueue'")
    assert passes(world.ask("PUT", path, {"capabilities": [capability]}))
    assert is_denied(world.ask("PUT", path, {"capabilities": []}))


@pytest.mark.parametrize("scope", ["in compartment id c", "in tenancy where target.cell = '/'"])
def test_a_topology_needs_the_whole_server(world, scope):
    world.allow(f"manage queues {scope}")
    assert is_denied(world.ask("GET", "/v1/topology"))
    for dry_run in (True, False):
        assert is_denied(world.ask("POST", "/v1/topology", {"toml": "", "dryRun": dry_run}))


@pytest.mark.parametrize(
    "path",
    [f"{API}/queues/%s", f"{API}/queues/%s/stats", "/console/queues/%s", "/v1/activity?queueId=%s"],
)
def test_what_is_forbidden_looks_like_what_is_missing(world, path):
    hidden, gone = world.queue(), world.queue()
    gone.destroy()
    world.allow(f"read queues {on('another')}")
    forbidden, missing = (world.ask("GET", path % queue.id) for queue in (hidden, gone))
    assert (forbidden.status, forbidden.body) == (missing.status, missing.body)


def test_listings_show_only_what_is_allowed(world):
    hers, hidden, root = (
        world.queue(groups=True),
        world.queue(groups=True),
        world.channel(world.root),
    )
    for queue in (hers, hidden):
        root.queue_bind(queue.name, "amq.direct", "key")
        root.consume(queue.name)
    world.allow(
        f"read queues {on(hers.name)}",
        "read queues in tenancy where request.permission = 'QUEUE_CELL_READ'",
    )
    for path in [
        *(f"{API}/{kind}?limit=1000" for kind in ("queues", "consumerGroups", "workRequests")),
        *("/v1/activity", "/metrics", "/console", "/console/connections", "/console/exchanges"),
    ]:
        text = world.ask("GET", path).body.decode()
        shown = [queue.id in text or queue.name in text for queue in (hers, hidden)]
        assert shown == [True, False], path
    assert world.ask("GET", "/v1/cells").json["items"] == [{"name": "/", "queues": 1}]


def test_a_cell_is_hidden_from_those_with_no_grant_in_it(world):
    cell = unique("cell")
    world.server.request("POST", "/v1/cells", {"name": cell}, user=world.root)
    for granted, is_shown in [("/", False), (cell, True)]:
        world.allow(f"read queues in tenancy where target.cell = '{granted}'")
        for path in ("/v1/cells", "/metrics"):
            assert (cell.encode() in world.ask("GET", path).body) == is_shown, path
