"""Faults that leave every process running: a silent host, a broken path, unlike settings."""

import http.client
import time

from tests.access.support import ADMIN
from tests.cli.support import Commands
from tests.harness import eventually
from tests.harness.access import AccessFile, User
from tests.harness.proxy import Proxy
from tests.harness.sdk import API, Sdk

from .support import messages_of

LEASE_SECONDS = 5
PUT = {"messages": [{"content": "hello"}]}


def ask(connection, path):
    connection.request("GET", path)
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_a_primary_that_falls_silent_is_left_for_the_next_host(
    new_database, closing, start_cluster, record_property
):
    database = new_database()
    first, second = closing(Proxy(database.port)), closing(Proxy(database.port))
    second.reset()
    cluster = start_cluster(3, database=database.at(first.port, second.port))
    # Each is then left with idle connections to the first host.
    for node in cluster.nodes:
        node.take("/")
    front = cluster.nodes[0]
    path = messages_of(Sdk(front).create_queue())
    second.heal()
    first.black_hole()
    started = time.monotonic()
    eventually(lambda: "renewed the lease again" in cluster.nodes[-1].log, "the second host")
    eventually(lambda: front.request("POST", path, PUT).status == 200, "service")
    gap = time.monotonic() - started
    record_property("measured", f"gap {gap:.1f} s")
    assert gap < 10
    assert "removed a node" not in cluster.log


def test_a_cell_whose_database_is_down_troubles_no_other(new_database, closing, start_cluster):
    cluster, own = start_cluster(2), new_database()
    proxy, [healthy, other] = closing(Proxy(own.port)), cluster.nodes
    cell = {"name": "x", "database": own.at(proxy.port).url}
    assert healthy.request("POST", "/v1/cells", cell).status == 200
    queue = Sdk(healthy).create_queue(compartment_id="x")
    proxy.reset()
    assert healthy.request("POST", messages_of(queue), PUT).status == 503
    eventually(lambda: "cannot open the cell" in healthy.log, "the other node to try")
    assert f"PostgreSQL at 127.0.0.1:{proxy.port}" in cluster.cells()["x"]["problem"]
    assert 'let go of the cell cell="/"' not in healthy.log
    refusal = Commands(healthy).refusal("cell", "move", "x", other.name)
    assert f'open the cell "x": cannot use PostgreSQL at 127.0.0.1:{proxy.port}' in refusal

    Commands(healthy)("queue", "create", "up")
    listing = other.request("GET", "/v1/queues").json
    assert ([it["displayName"] for it in listing["items"]], listing["unavailableCells"]) == (
        ["up"],
        ["x"],
    )
    table = other.cli("queue", "list")
    assert (table.returncode, "up" in table.stdout, 'the cell "x"' in table.stderr) == (
        0,
        True,
        True,
    )
    assert other.cli("queue", "list", "--json").returncode == 1
    assert b"lacks the cell" in other.request("GET", "/console").body
    for whole in ("/20210201/queues", "/v1/topology"):
        answer = other.request("GET", whole)
        assert (answer.status, 'the cell "x"' in answer.json["message"]) == (503, True)

    proxy.heal()
    eventually(lambda: other.request("POST", messages_of(queue), PUT).status == 200, "service")


def test_after_an_outage_every_node_has_time_to_renew(new_database, closing, start_cluster):
    database = new_database()
    cluster = start_cluster(0, database=database)
    proxies = [closing(Proxy(database.port)) for _ in range(2)]
    nodes = [cluster.add_node(database.at(proxy.port)) for proxy in proxies]
    for proxy in proxies:
        proxy.reset()
    time.sleep(LEASE_SECONDS + 0.5)
    for proxy, node in zip(proxies, nodes, strict=True):
        proxy.heal()
        eventually(lambda node=node: "renewed the lease again" in node.log, "a renewal")
        time.sleep(0.3)
    assert "removed a node" not in cluster.log


def test_a_slow_recovery_keeps_its_cell(cluster_behind_proxy):
    cluster, proxy = cluster_behind_proxy
    owner = cluster.nodes[0]
    cluster.add_node()
    path = messages_of(Sdk(owner).create_queue())
    # Together they outlast a keeper's patience with failures, and neither is one.
    steps = [b"SET epoch = epoch + 1", b"FROM fanq.parts WHERE journal"]

    def dawdle():
        if steps:
            proxy.cut_before_answer(steps.pop(0), lambda: (dawdle(), time.sleep(1.4)))

    dawdle()
    cluster.database.sql("UPDATE fanq.journals SET epoch = epoch + 1")
    assert owner.request("POST", path, PUT).status == 503
    eventually(lambda: owner.request("POST", path, PUT).status == 200, "service")
    assert (steps, "let go of" in owner.log) == ([], False)


def test_a_receive_that_follows_outlasts_an_outage(cluster_behind_proxy):
    cluster, proxy = cluster_behind_proxy
    [node] = cluster.nodes
    path = messages_of(Sdk(node).create_queue())
    with Commands(node).spawn("receive", "orders", "--follow", "--json") as receive:
        eventually(lambda: sum(node.metrics().values("fanq_consumers")), "the poll")
        proxy.reset()
        assert node.request("POST", path, PUT).status == 503
        assert "warning" in receive.stderr.readline()
        proxy.heal()
        eventually(lambda: node.request("POST", path, PUT).status == 200, "service")
        assert "hello" in receive.stdout.readline()
        receive.terminate()
        assert receive.wait(timeout=15) == 0


def test_a_request_over_a_broken_path_is_answered(new_database, closing, start_cluster):
    database = new_database()
    cluster = start_cluster(1, database=database)
    [owner] = cluster.nodes
    proxy = closing(Proxy(owner.ports["http"]))
    detour = f"127.0.0.1:{proxy.port}"
    database.sql(
        f"""UPDATE fanq.nodes SET name = '{detour}', listeners = '{{"http": "{detour}"}}'"""
    )
    front, path = cluster.add_node(), f"{API}/queues/{Sdk(owner).create_queue().id}"
    client = closing(http.client.HTTPConnection("127.0.0.1", front.ports["http"], timeout=20))
    assert ask(client, path)[0] == 200
    proxy.black_hole()
    status, answer = ask(client, path)
    assert (status, "did not answer" in answer) == (503, True)


def test_a_node_with_users_passes_nobody_to_one_without(start_cluster, tmp_path):
    cluster, access = start_cluster(1), AccessFile(tmp_path)
    queue = Sdk(cluster.nodes[0]).create_queue()
    access.users = {"root": User("root", "secret-of-root", ("root",))}
    access.write(ADMIN)
    response = cluster.add_node(access=access).request("POST", messages_of(queue), PUT)
    assert (response.status, "no --access" in response.json["message"]) == (503, True)
    assert queue.counts() == (0, 0, 0)


def test_forwarding_leaves_descriptors_for_the_database(start_cluster, closing):
    cluster = start_cluster(1)
    path = f"{API}/queues/{Sdk(cluster.nodes[0]).create_queue().id}"
    front = cluster.add_node(rlimits=["--nofile=128"])
    assert front.request("HEAD", "/v1/cells").status == 200
    address = ("127.0.0.1", front.ports["http"])
    clients = [closing(http.client.HTTPConnection(*address, timeout=20)) for _ in range(60)]
    for client in clients:
        client.connect()
    answers = [ask(client, path) for client in clients]
    assert {status for status, _ in answers} == {200, 503}
    assert "this node has too many open files" in answers[-1][1]
