"""Several addresses for a protocol, and the connections on them."""

import contextlib
import json
import subprocess

from tests.harness import rest
from tests.harness.access import Certificate
from tests.harness.amqp import Broker
from tests.harness.binary import fanq_binary, fanq_environment
from tests.harness.ports import free_port

from .support import ADMIN


def test_a_protocol_listens_with_and_without_tls_side_by_side(start_server, tmp_path):
    amqp, http = free_port(), free_port()
    flags = ["--amqp", f"amqp://127.0.0.1:{amqp}", "--http", f"http://127.0.0.1:{http}"]
    server = start_server(*flags, listen=["amqp"], certificate=Certificate(tmp_path))
    with (
        contextlib.closing(Broker(amqp)) as plain,
        contextlib.closing(Broker(server.ports["amqp"], tls=server.tls)) as secure,
    ):
        plain.channel().declare()
        assert secure.channel().exists()
        connections = rest.request(http, "GET", "/api/connections").json
    assert {(it["port"], it["ssl"]) for it in connections} == {
        (amqp, False),
        (server.ports["amqp"], True),
    }
    endpoint = rest.request(http, "GET", "/v1/queues/q").json["messagesEndpoint"]
    assert endpoint == f"http://127.0.0.1:{http}"
    assert server.request("GET", "/v1/queues/q").json["messagesEndpoint"] == server.url


def test_a_file_lists_addresses_and_tls_needs_a_certificate(tmp_path):
    config = tmp_path / "fanq.toml"
    config.write_text('amqp = ["127.0.0.1:0", "amqps://127.0.0.1:0"]\n')
    command = [fanq_binary(), "serve", "--config", config, "--data", tmp_path / "data"]
    env = fanq_environment({"FANQ_HTTP": "127.0.0.1:0"})
    del env["FANQ_AMQP"]
    refused = subprocess.run(command, env=env, capture_output=True, text=True, timeout=20)
    assert "amqps://127.0.0.1:0 needs --tls-cert" in refused.stderr


def test_connections_of_both_protocols_are_listed_counted_and_closed(site):
    user = site.user(read=".*")
    channel, wire = site.channel(), site.stomp(user)
    channel.declare()
    channel.send("m")
    wire.subscribe("/amq/queue/q")
    wire.expect("MESSAGE")
    idle = site.stomp(user)
    listed = json.loads(site.cli("connection", "list", "--json").stdout)
    seen = sorted((it["protocol"], it["unacknowledgedMessages"]) for it in listed)
    assert seen == [("AMQP 0-9-1", 0), ("STOMP 1.2", 0), ("STOMP 1.2", 1)]
    page = site.server.request("GET", "/metrics", user=ADMIN).body.decode()
    for line in ['connections{protocol="stomp"} 2', 'stomp_frames_total{command="MESSAGE"} 1']:
        assert f"fanq_{line}" in page
    site.run("connection", "close", "--of-user", user.name, "--reason", "bad deploy")
    wire.refused("bad deploy")
    idle.refused("bad deploy")
    assert channel.count() == 1
    assert "no such connection" in site.cli("connection", "close", "127.0.0.1:1").stderr
