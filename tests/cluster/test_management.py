"""RabbitMQ's management API, queue policies and stored users, across nodes and migrations."""

import pytest
from pika.exceptions import ChannelClosedByBroker

from tests.harness import eventually
from tests.harness.binary import run_fanq
from tests.management.support import ADMIN, EVERYTHING, Site, file_of_the_admin


@pytest.fixture
def access(tmp_path):
    return file_of_the_admin(tmp_path)


@pytest.fixture
def through(closing):
    def site(server, vhost=None):
        return closing(Site(server.ports, server, vhost))

    return site


def test_a_change_to_a_user_holds_on_every_node_at_once(start_cluster, access, through):
    first, second = start_cluster(2, access=access, admin=ADMIN).nodes
    one = through(first)
    other = through(second, one.vhost)
    for writer, reader in [(one, other), (other, one)]:
        user = writer.user("management", **EVERYTHING)
        channel = reader.channel(user)
        channel.declare(user.name)
        writer.put(f"/permissions/{{v}}/{user.name}", EVERYTHING | {"configure": ""})
        with pytest.raises(ChannelClosedByBroker, match="403"):
            channel.declare("another")
        assert reader.get("/whoami", user)["name"] == user.name
        writer.put(f"/users/{user.name}", method="DELETE")
        assert reader.call("GET", "/whoami", user=user).status == 401


def test_any_node_answers_for_all_and_a_policy_outlives_its_node(start_cluster, access, through):
    cluster = start_cluster(2, access=access, admin=ADMIN)
    sites = [through(node) for node in cluster.nodes]
    for site, node in zip(sites, cluster.nodes, strict=True):
        site.run("cell", "move", site.vhost, node.name)
        site.policy("cap", "", {"max-length": 2})
        channel = site.channel()
        channel.declare(queue_type="quorum")
        channel.send(*"abc")
    wanted = {(site.vhost, 2, "cap") for site in sites}
    for site in sites:
        assert {(it["vhost"], it["messages"], it["policy"]) for it in site.get("/queues")} == wanted
        assert site.get("/overview")["queue_totals"]["messages"] == 4
        assert [it["running"] for it in site.get("/nodes")] == [True, True]
    cluster.nodes[1].kill()
    eventually(lambda: cluster.owner(sites[1].vhost) is cluster.nodes[0], "the takeover")
    survivor = through(cluster.nodes[0], sites[1].vhost)
    channel = survivor.channel()
    channel.send("d")
    assert channel.drain() == ["c", "d"]


def test_users_and_policies_migrate_there_and_back(
    start_server, start_cluster, new_database, access, through, tmp_path
):
    server, database = start_server(access=access, listen=["amqp"]), new_database()
    site = through(server)
    user = site.user("management", **EVERYTHING)
    site.policy("cap", "", {"max-length": 2})
    assert site.get("/whoami", user)["tags"] == ["management"]
    before = site.get("/definitions")
    server.stop()
    run_fanq("migrate", "--from", server.data, "--to", database.url).check_returncode()
    cluster = start_cluster(1, database=database, access=access, admin=ADMIN)
    moved = through(cluster.owner(site.vhost), site.vhost)
    assert moved.get("/definitions") == before
    moved.channel(user).declare()
    before = moved.get("/definitions")
    cluster.stop()
    server.data.rename(tmp_path / "old")
    run_fanq("migrate", "--from", database.url, "--to", server.data).check_returncode()
    server.start()
    assert through(server, site.vhost).get("/definitions") == before
