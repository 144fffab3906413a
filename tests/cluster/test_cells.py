"""Where cells run, where they are stored, and what is said about both."""

import random

import pytest

from tests.cli.support import Commands
from tests.harness import eventually
from tests.harness.amqp import Broker
from tests.harness.proxy import Proxy
from tests.harness.sdk import Sdk

from .support import messages_of

MIB = 1 << 20


def placement(cluster):
    """Each cell's node, once all are served."""

    def if_all_served():
        cells = cluster.cells().values()
        return all(cell["state"] == "serving" for cell in cells) and cells

    return {cell["name"]: cell["node"] for cell in eventually(if_all_served, "owners")}


def await_shares(cluster, *shares):
    def found():
        owners = list(placement(cluster).values())
        return sorted(owners.count(node.name) for node in cluster.running)

    eventually(lambda: found() == list(shares), f"shares of {shares}")


def test_status_describes_every_node_and_cell(start_cluster):
    cluster = start_cluster(2)
    first, second = cluster.nodes
    fanq = Commands(second)
    status = fanq.json("cluster", "status")
    assert status == second.request("GET", "/v1/cluster").json
    assert (status["answeredBy"], status["database"]) == (second.name, cluster.database.address)
    assert status["failoverCanLoseData"] is True
    assert any("WARN" in line and "failover can lose" in line for line in first.log.splitlines())
    assert {node["name"]: node for node in status["nodes"]} == {
        node.name: {
            "name": node.name,
            "state": "live",
            "version": fanq("--version").split()[1],
            **{listener: f"127.0.0.1:{port}" for listener, port in node.ports.items()},
            "cells": cells,
        }
        for node, cells in [(first, 1), (second, 0)]
    }
    unremarkable = {"isPinned": False, "database": None, "compartments": [], "problem": None}
    unremarkable["hasStoredPassword"] = False
    assert status["cells"] == [{"name": "/", "state": "serving", "node": first.name} | unremarkable]
    for shown in (
        fanq("cluster", "status"),
        second.request("GET", "/console/cluster").body.decode(),
    ):
        assert first.name in shown
        assert second.name in shown


def test_other_nodes_come_by_the_advertised_host(start_cluster):
    cluster = start_cluster(0)
    owner = cluster.add_node(env={"FANQ_ADVERTISE": "localhost"})
    Sdk(cluster.add_node()).create_queue().put("job")
    name = f"localhost:{owner.ports['http']}"
    [listed] = [node for node in cluster.status()["nodes"] if node["name"] == name]
    assert (listed["amqp"], listed["cells"]) == (f"localhost:{owner.ports['amqp']}", 1)


def test_cells_spread_evenly_and_no_more_move_than_must(start_cluster):
    cluster = start_cluster(1)
    for name in "abcde":
        cluster.create_cell(name)
    cluster.add_node()
    await_shares(cluster, 3, 3)
    before, third = placement(cluster), cluster.add_node()
    await_shares(cluster, 2, 2, 2)
    after = placement(cluster)
    assert [node for cell, node in after.items() if node != before[cell]] == [third.name] * 2

    assert third.stop() == 0
    # It has waited for its heirs.
    assert {cell["state"] for cell in cluster.cells().values()} == {"serving"}
    await_shares(cluster, 3, 3)


def test_a_moved_cell_stays_while_its_node_runs(start_cluster):
    cluster = start_cluster(2)
    first, second = cluster.nodes
    fanq, queue = Commands(first), Sdk(first).create_queue()
    queue.put("leased", "waiting")
    leased = queue.get_one()
    cluster.create_cell("a", on=second)
    fanq("cell", "move", "/", second.name)
    moved = cluster.cells()["/"]
    assert (moved["state"], moved["node"], moved["isPinned"]) == ("serving", second.name, True)
    queue.delete(leased)
    assert queue.contents() == ["waiting"]

    for name in "bc":
        cluster.create_cell(name, on=second)
    cluster.add_node()
    cluster.create_cell("d")
    cluster.create_cell("e")
    await_shares(cluster, 1, 1, 4)
    assert [placement(cluster)[cell] for cell in "/abc"] == [second.name] * 4

    assert second.stop() == 0
    await_shares(cluster, 3, 3)
    assert queue.counts() == (0, 1, 0)


def test_a_cell_may_have_its_own_database(new_database, start_cluster):
    own = new_database()
    cluster = start_cluster(2)
    fanq = Commands(cluster.nodes[0])
    fanq("cell", "create", "apart", "--database", own.url)
    assert cluster.cells()["apart"]["database"] == own.address

    def sizes():
        return [stored_bytes(each) for each in (cluster.database, own)]

    queue = Sdk(cluster.nodes[0]).create_queue(compartment_id="apart")
    content, before = random.randbytes(100_000).hex(), sizes()
    queue.put(*[content] * 10)
    main_growth, own_growth = (now - then for now, then in zip(sizes(), before, strict=True))
    assert main_growth < MIB < own_growth

    cluster.other_than(cluster.owner("apart")).take("apart")
    assert queue.contents() == [content] * 10
    fanq("cell", "delete", "apart")
    eventually(lambda: sizes()[1] < MIB, "the cell's tables to go")


def test_a_cell_follows_its_database_to_a_new_url(new_database, closing, start_cluster):
    own, cluster = new_database(), start_cluster(2)
    proxy, fanq = closing(Proxy(own.port)), Commands(cluster.nodes[0])
    fanq("cell", "create", "apart", "--database", own.url)
    queue = Sdk(cluster.nodes[0]).create_queue(compartment_id="apart")
    queue.put("first")
    fanq("cell", "update", "apart", "--database", own.at(proxy.port).url)
    queue.put("second")

    proxy.reset()
    assert cluster.nodes[0].request("GET", messages_of(queue)).status == 503
    fanq("cell", "update", "apart", "--database", own.url)
    assert queue.contents() == ["first", "second"]
    assert cluster.cells()["apart"]["database"] == own.address


def test_a_cell_is_not_pointed_at_an_empty_database_or_a_copy(new_database, start_cluster):
    own, other, cluster = new_database(), new_database(), start_cluster(1)
    fanq = Commands(cluster.nodes[0])
    fanq("cell", "create", "apart", "--database", own.url)
    update = ("cell", "update", "apart", "--database")
    assert "does not hold the cell's journal" in fanq.refusal(*update, other.url)
    fanq("cell", "create", "neighbour", "--database", other.url)
    assert "does not hold the cell's journal" in fanq.refusal(*update, other.url)
    journal = own.sql("SELECT name FROM fanq.journals")
    other.sql(f"INSERT INTO fanq.journals VALUES ('{journal}', 0, 0, 0, 0, 0)")
    assert f"a copy, and would miss what {own.address}" in fanq.refusal(*update, other.url)
    assert cluster.cells()["apart"]["database"] == own.address


def test_a_compartment_may_name_its_cell(start_cluster):
    cluster = start_cluster(2)
    first, second = cluster.nodes
    fanq = Commands(first)
    cluster.create_cell("shop", on=second)
    earlier = Sdk(first).create_queue("earlier", compartment_id="sales")
    fanq("cell", "assign", "shop", "sales")
    assert cluster.cells()["shop"]["compartments"] == ["sales"]
    for number, node in enumerate(cluster.nodes):
        Sdk(node).create_queue(f"later{number}", compartment_id="sales")
    Sdk(second).create_queue("other", compartment_id="support")
    for cell, names in [("/", {"earlier", "other"}), ("shop", {"later0", "later1"})]:
        assert {each["displayName"] for each in fanq.json("queue", "list", "--cell", cell)} == names
    listed = earlier.sdk.admin.list_queues(compartment_id="sales").data.items
    assert {queue.display_name for queue in listed} == {"earlier", "later0", "later1"}

    assert "that cell's own compartment" in fanq.refusal("cell", "assign", "shop", "/")
    cluster.create_cell("sales")
    assert cluster.cells()["shop"]["compartments"] == []
    fanq("queue", "create", "own", "--cell", "sales")
    assert [each["displayName"] for each in fanq.json("queue", "list", "--cell", "sales")] == [
        "own"
    ]


def test_a_refusal_says_why_and_changes_nothing(subtests, start_cluster):
    cluster = start_cluster(1)
    [node], before = cluster.nodes, cluster.cells()
    absent = cluster.database.url + "_absent"
    for args, named in [
        (["move", "absent", node.name], "absent"),
        (["move", "/", "nobody"], "nobody"),
        (["assign", "absent", "sales"], "absent"),
        (["create", "/"], "exists already"),
        (["create", "a", "--database", absent], "_absent"),
        (["create", "a", "--database", "mysql://fanq:hunter22@127.0.0.1/a"], "postgres"),
        (["update", "absent", "--database", absent], "absent"),
        (["update", "/", "--database", absent], "--postgres"),
        (["delete", "/"], "default cell"),
    ]:
        with subtests.test(" ".join(args[:3])):
            refusal = Commands(node).refusal("cell", *args)
            assert named in refusal
            assert "hunter22" not in refusal + node.log
            assert cluster.cells() == before


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/v1/cluster", None),
        ("POST", "/v1/cells/%2F/actions/move", {"node": "nobody"}),
        ("POST", "/v1/cells/%2F/actions/assign", {"compartmentId": "sales"}),
        ("POST", "/v1/cells", {"name": "a", "database": "postgres://"}),
        ("PATCH", "/v1/cells/%2F", {"database": "postgres://"}),
    ],
)
def test_an_embedded_server_refuses_what_needs_a_cluster(server, method, path, body):
    response = server.request(method, path, body)
    assert response.status == 400
    assert "--postgres" in response.json["message"]


def test_the_database_does_not_keep_growing_under_churn(start_cluster, closing):
    cluster = start_cluster(1)
    [node] = cluster.nodes
    channel = closing(Broker(node.ports["amqp"])).channel()
    channel.confirm_delivery()
    channel.declare("kept")
    channel.declare("filler", max_length=1)
    filler, survivors = random.randbytes(MIB // 2).hex(), [str(number) for number in range(10)]
    for survivor in survivors:
        channel.send(survivor, key="kept")
        channel.send(*[filler] * 32, key="filler")
    # Of 320 MiB, what two checkpoints replay may stay, and the segments at its ends.
    eventually(lambda: stored_bytes(cluster.database) < 200 * MIB, "old segments to go")
    node.restart()
    assert closing(Broker(node.ports["amqp"])).channel().drain("kept") == survivors


def stored_bytes(database):
    tables = "pg_class WHERE relkind = 'r' AND relnamespace = 'fanq'::regnamespace"
    return int(database.sql(f"SELECT sum(pg_total_relation_size(oid)) FROM {tables}"))
