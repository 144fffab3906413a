"""Real tools, and the fields that the tools which no registry has are known to read."""

import asyncio
import subprocess
from pathlib import Path

import pytest
from flower.utils.broker import RabbitMQ

from tests.harness import ROOT, require
from tests.stomp.support import Client


def test_flower_reads_the_queues(site):
    channel = site.channel()
    channel.declare("celery")
    channel.send("a", "b", key="celery")
    broker = RabbitMQ(
        f"amqp://guest:guest@127.0.0.1:{site.ports['amqp']}/{site.vhost}",
        http_api=f"http://guest:guest@127.0.0.1:{site.ports['http']}/api/",
    )
    (queue,) = asyncio.run(broker.queues(["celery"]))
    assert (queue["name"], queue["messages"], queue["consumers"]) == ("celery", 2, 0)


def test_rascal_asserts_and_removes_its_vhost(site):
    require((ROOT / "node_modules/rascal").exists(), "Rascal")
    script = Path(__file__).with_name("rascal.mjs")
    command = ["node", script, str(site.ports["amqp"]), str(site.ports["http"])]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.stdout == "hello\n", done.stderr
    assert site.call("GET", "/vhosts/rascal").status == 404


@pytest.mark.parametrize("version", ["1.0", "1.1", "1.2"])
def test_stomp_py_uses_a_queue_by_its_name(site, version):
    client = Client(site.server, version, "guest", "guest")
    client.subscribe("/queue/q", selector=":total > 100")
    client.send("/queue/q", "small", total="5")
    client.send("/queue/q", "large", total="250")
    message = client.take()
    client.settle("ACK", message)
    assert message.body == b"large"
    site.shows("/queues/%2F/q", messages=1)
    client.close()


@pytest.mark.also_through_a_node
def test_monitors_find_their_figures(site):
    channel = site.channel()
    channel.bound("amq.fanout")
    channel.send(*"abc", exchange="amq.fanout")
    channel.send("lost", key="none")
    channel.basic_nack(channel.get().delivery_tag)
    channel.consume(ack_each=True).take(3)
    channel.sync()
    stats = site.get("/queues/{v}/q")["message_stats"]
    counts = {"publish": 3, "deliver": 3, "deliver_get": 4, "ack": 3, "redeliver": 1}
    assert stats | counts == stats
    assert 0 < stats["publish_details"]["rate"] < stats["deliver_get_details"]["rate"]
    overview = site.get("/overview")
    assert (overview["product_name"], overview["disable_stats"]) == ("fanq", False)
    totals = {"connections": 1, "channels": 1, "consumers": 1, "exchanges": 14, "queues": 1}
    assert overview["object_totals"] == totals
    fates = {"publish": 4, "confirm": 4, "drop_unroutable": 1, "return_unroutable": 0}
    assert overview["message_stats"] | fates == overview["message_stats"]
    assert {it["protocol"] for it in overview["listeners"]} == {"http", "amqp", "stomp"}
    assert site.get("/exchanges/{v}/amq.fanout")["message_stats"]["publish_out"] == 3
    for node in site.get("/nodes"):
        assert 0 < node["mem_used"] < node["mem_limit"]
        assert site.get(f"/nodes/{node['name']}/memory")["memory"]["total"] > 0
    assert site.get("/federation-links") == []
    assert site.get("/feature-flags")[0]["name"] == "stream_queue"
    for check in ["alarms", "virtual-hosts", "is-in-service", "protocol-listener/amqp"]:
        assert site.get(f"/health/checks/{check}") == site.get("/aliveness-test/{v}")
    assert site.call("GET", "/health/checks/port-listener/1").status == 503
