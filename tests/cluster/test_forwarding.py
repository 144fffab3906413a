"""Any node answers for every cell, or says that it cannot."""

import tomllib

import pytest

from tests.cli.support import Commands
from tests.cli.test_topology import SAMPLE
from tests.harness import eventually
from tests.harness.amqp import Broker
from tests.harness.sdk import API, Sdk
from tests.oci.test_listing import pages
from tests.stomp.support import Wire as StompWire

from .support import messages_of, running, start_request

LISTINGS = [
    f"{API}/queues",
    f"{API}/consumerGroups",
    f"{API}/workRequests",
    "/v1/cells",
    "/v1/activity",
    "/v1/topology",
    "/console",
    "/console/connections",
    "/console/exchanges",
]


class Spread:
    """Three nodes with a cell each, and two queues in each cell, created in turn."""

    def __init__(self, cluster):
        self.nodes = cluster.nodes
        self.owners = dict(zip("/ab", cluster.nodes, strict=True))
        self.owners["/"].take("/")
        for cell in "ab":
            cluster.create_cell(cell, on=self.owners[cell])
        self.names = [f"queue-{letter}" for letter in "dafceb"]
        self.cells = dict(zip(self.names, "/ab/ab", strict=True))
        sdk = Sdk(self.nodes[0])
        self.queues = {
            name: sdk.create_queue(name, groups=True, compartment_id=cell)
            for name, cell in self.cells.items()
        }


@pytest.fixture(scope="module")
def spread(tmp_path_factory, databases):
    directory = tmp_path_factory.mktemp("spread")
    with databases.lend() as database, running(directory, database, 3) as cluster:
        yield Spread(cluster)


def stomp_client(node, closing):
    client = closing(StompWire(node))
    client.send("CONNECT", accept_version="1.2")
    client.expect("CONNECTED")
    return client


def figures(node, *names):
    metrics = node.metrics()
    return [metrics.value(f"fanq_cluster_{name}", node=node.name) for name in names]


def test_queues_are_merged_sorted_and_paged(spread):
    for node, limit, options, expected in [
        (0, 1000, {}, spread.names[::-1]),
        (1, 1, {}, spread.names[::-1]),
        (2, 4, {"sort_order": "ASC"}, spread.names),
        (0, 2, {"sort_by": "displayName"}, sorted(spread.names)),
        (1, 1, {"compartment_id": "b"}, ["queue-b", "queue-f"]),
    ]:
        listed = list(pages(Sdk(spread.nodes[node]).admin.list_queues, limit=limit, **options))
        assert [queue.display_name for page in listed for queue in page] == expected, options
        assert all(0 < len(page) <= limit for page in listed)


@pytest.mark.parametrize("listing", ["list_queues", "list_consumer_groups", "list_work_requests"])
def test_a_page_token_is_good_at_any_node(spread, listing):
    calls = [getattr(Sdk(node).admin, listing) for node in spread.nodes]

    def at_the_next_node(**options):
        calls.append(calls.pop(0))
        return calls[0](**options)

    whole = [item.id for item in calls[0]().data.items]
    assert len(set(whole)) == len(spread.queues)
    assert [item.id for page in pages(at_the_next_node, limit=2) for item in page] == whole


def test_other_listings_cover_every_cell(spread, closing):
    for name, cell in spread.cells.items():
        channel = closing(Broker(spread.nodes[0].ports["amqp"])).channel(cell)
        channel.exchange_declare(f"exchange-of-{name}")
        channel.consume(name, f"consumer-of-{name}")
    for node in spread.nodes:
        cells = node.request("GET", "/v1/cells").json["items"]
        assert cells == [{"name": cell, "queues": 2} for cell in "/ab"]
        for path, prefix in [
            ("/v1/activity", ""),
            ("/console", ""),
            ("/console/connections", "consumer-of-"),
            ("/console/exchanges", "exchange-of-"),
        ]:
            shown = node.request("GET", path).body.decode()
            assert [name for name in spread.names if prefix + name not in shown] == [], path


def test_a_node_reports_metrics_of_its_own_cells_only(spread):
    for cell, node in spread.owners.items():
        samples = node.metrics().samples
        reported = {labels["queue"] for name, labels, _ in samples if "queue" in labels}
        assert reported == {name for name in spread.names if spread.cells[name] == cell}
        names = "lease_held", "synchronous_standby", "live_nodes", "cells", "own_cells"
        assert figures(node, *names) == [1, 0, 3, 3, 1]


def test_only_what_is_forwarded_counts_as_such(spread, closing):
    node = spread.owners["/"]

    def forwarded():
        metrics, protocols = node.metrics(), ("http", "amqp", "stomp")
        return [metrics.value("fanq_cluster_forwarded_total", protocol=p) for p in protocols]

    for name, added in [("queue-d", 0), ("queue-a", 1)]:
        before, queue = forwarded(), spread.queues[name]
        queue.stats()
        closing(Broker(node.ports["amqp"])).channel(spread.cells[name])
        stomp_client(node, closing).call("SEND", destination=queue.id)
        assert forwarded() == [count + added for count in before]
        queue.delete(queue.get_one())


def test_a_stomp_connection_stays_with_its_first_destinations_node(spread, closing):
    client = stomp_client(spread.nodes[0], closing)
    first, same_cell, elsewhere = (spread.queues[f"queue-{letter}"] for letter in "aef")
    for queue in (first, same_cell):
        client.call("SEND", b"job", destination=queue.id)
        queue.delete(queue.get_one())
    client.send("SEND", b"job", destination=elsewhere.id)
    client.refused("node")
    assert elsewhere.counts() == (0, 0, 0)


def test_a_forwarded_poll_whose_client_has_gone_takes_nothing(spread):
    queue, owner = spread.queues["queue-f"], spread.owners["b"]

    def await_polls(count):
        eventually(
            lambda: owner.metrics().value("fanq_consumers", queue_id=queue.id) == count,
            f"{count} polls",
        )

    path = f"{messages_of(queue)}?timeoutInSeconds=30&visibilityInSeconds=600"
    with start_request(spread.nodes[0], "GET", path):
        await_polls(1)
    await_polls(0)
    queue.put("job")
    queue.delete(message := queue.get_one())
    assert message.delivery_count == 1


def test_a_cell_without_an_owner_fails_whatever_needs_it(start_cluster, closing, subtests):
    cluster = start_cluster(2)
    survivor, victim = cluster.nodes
    survivor.take("/")
    cluster.create_cell("a", on=victim)
    sdk = Sdk(survivor)
    served, orphaned = sdk.create_queue("served"), sdk.create_queue(compartment_id="a")
    amqp = closing(Broker(survivor.ports["amqp"])).socket()
    amqp.log_in()
    stomp = stomp_client(survivor, closing)
    [takeovers] = figures(survivor, "takeovers_total")

    # As behind a pooler, nothing shows that it has died, so the lease keeps the cell from its heir.
    victim.kill()
    hidden = "UPDATE fanq.nodes SET session = NULL WHERE name = '{}'"
    cluster.database.sql(hidden.format(victim.name))
    paths = [*LISTINGS, f"{API}/queues/{orphaned.id}", messages_of(orphaned)]
    requests = {path: closing(start_request(survivor, "GET", path)) for path in paths}
    amqp.tune("a")
    stomp.send("SEND", destination=orphaned.id)
    for path, request in requests.items():
        with subtests.test(path):
            can_say_so = path.startswith(("/console", "/v1")) and "topology" not in path
            assert request.recv(12) == (b"HTTP/1.1 200" if can_say_so else b"HTTP/1.1 503")
    amqp.refuses([], "connection 320", blames_last=False)
    stomp.expect("ERROR")
    served.put("job")
    assert survivor.request("GET", "/healthz").status == 200
    eventually(lambda: figures(survivor, "unserved_cells") == [1], "the silence to be noticed")
    states = {node["name"]: node["state"] for node in cluster.status()["nodes"]}
    assert states == {survivor.name: "live", victim.name: "silent"}
    assert cluster.cells()["a"]["state"] == "unowned"
    assert figures(survivor, "turned_away_total")[0] >= len(paths) + 2

    eventually(lambda: survivor.request("GET", LISTINGS[0]).status == 200, "the takeover")
    assert len(sdk.admin.list_queues().data.items) == 2
    assert figures(survivor, "live_nodes", "own_cells", "unserved_cells") == [1, 2, 0]
    assert figures(survivor, "takeovers_total") == [takeovers + 1]


def test_a_topology_is_applied_and_exported_across_nodes(start_cluster):
    cluster = start_cluster(3)
    first, second, third = cluster.nodes
    first.take("/")
    cluster.create_cell("staging", on=second)
    empty = Commands(third)("export")

    # A mistake in one node's part keeps the other's from being applied.
    mistaken = SAMPLE.replace('queue = "orders"\nkey = "new"', 'queue = "absent"\nkey = "new"')
    assert "absent" in third.cli("apply", "-", stdin=mistaken).stderr
    planned = third.cli("apply", "-", "--dry-run", stdin=SAMPLE)
    assert "Would make 13 changes" in planned.stderr
    assert Commands(third)("export") == empty

    assert third.cli("apply", "-", stdin=SAMPLE).stdout == planned.stdout
    for node in cluster.nodes:
        assert Commands(node)("export") == SAMPLE
    assert "Nothing to change" in second.cli("apply", "-", stdin=SAMPLE).stderr


def test_a_configured_topology_is_applied_once_and_the_latest_counts(start_cluster, tmp_path):
    cluster = start_cluster(0)

    def node_with(text):
        config = tmp_path / f"{len(cluster.nodes)}.toml"
        config.write_text(text)
        return cluster.add_node(env={"FANQ_CONFIG": str(config)})

    def queues_once_served_by(node):
        node.take("/")
        eventually(lambda: node.request("GET", "/v1/topology").status == 200, "every cell")
        return {"jobs", "later"} & set(tomllib.loads(fanq("export"))["queues"])

    first = node_with(SAMPLE)
    fanq = Commands(first)
    assert fanq("export") == SAMPLE
    fanq("queue", "delete", "jobs")
    same = node_with(f'log-level = "debug"  # and a comment\n{SAMPLE}')
    assert queues_once_served_by(same) == set()

    newer = node_with("[queues.later]\n")
    assert queues_once_served_by(newer) == {"later"}
    assert queues_once_served_by(first) == {"later"}
    node_with(SAMPLE)
    eventually(lambda: "jobs" in fanq("queue", "list", "--cell", "/"), "the owner to apply it")
