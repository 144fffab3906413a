"""What needs a real RabbitMQ: the same tests on it, and the manual's walk through a move."""

import contextlib
import json
import os
import re
import subprocess
import sys

import pytest

from tests.harness import ROOT, eventually, rabbitmq, require
from tests.harness.binary import fanq_binary, fanq_environment
from tests.harness.ports import free_port

from . import test_as_rabbitmq as alike
from .support import ADMIN, EVERYTHING, Site

PLUGINS = ["management", "stomp", "shovel", "consistent_hash_exchange"]


@pytest.fixture
def peer(tmp_path):
    require(rabbitmq.is_installed(), "RabbitMQ")
    ports = {"http": free_port(), "stomp": free_port()}
    (tmp_path / "plugins").write_text(f"[{','.join('rabbitmq_' + it for it in PLUGINS)}].")
    settings = [
        "management.tcp.ip = 127.0.0.1",
        f"management.tcp.port = {ports['http']}",
        f"stomp.listeners.tcp.1 = 127.0.0.1:{ports['stomp']}",
        "collect_statistics_interval = 200",
    ]
    with contextlib.closing(rabbitmq.RabbitMq(tmp_path, settings)) as node:
        node.start()
        yield ports | {"amqp": node.port}


@pytest.mark.starts_first
@pytest.mark.timeout(400)
def test_the_tests_hold_for_rabbitmq(peer):
    for name, test in vars(alike).items():
        if name.startswith("test_"):
            print(name)
            with contextlib.closing(Site(peer)) as site:
                test(site)


def test_the_manuals_move(peer, site, tmp_path):
    with contextlib.closing(Site(peer)) as old:
        old.vhost = "shop"
        old.put("/vhosts/{v}")
        app = old.user(**EVERYTHING)
        old.policy("cap", "^orders$", {"max-length": 500})
        channel = old.channel(app)
        channel.bound("amq.topic", "order.#", "orders")
        sent = [f"order {number}" for number in range(100)]
        channel.send(*sent, exchange="amq.topic", key="order.new", headers={"region": "eu"})

        page = (ROOT / "docs/rabbitmq.md").read_text()
        script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.S))
        for written, port in [("rabbit:15672", peer["http"]), ("fanq:5672", site.ports["amqp"])]:
            script = script.replace(written, f"127.0.0.1:{port}")
        env = {"FANQ_URL": site.server.url, "FANQ_USER": "guest", "FANQ_PASSWORD": "guest"}
        env |= {"ADMIN": "guest:guest", "APP": f"{app.name}:p%C3%A4ssword"}
        env["PATH"] = f"{fanq_binary().resolve().parent}:{os.environ['PATH']}"
        options = {"env": fanq_environment(env), "cwd": tmp_path, "capture_output": True}
        done = subprocess.run(["bash", "-euc", script], text=True, timeout=60, **options)
        assert done.returncode == 0, done.stderr

        site.vhost = "shop"
        moved = site.channel(app)
        eventually(lambda: moved.count("orders") == 100, "the shovel")
        moved.send("switched", exchange="amq.topic", key="order.new")
        assert moved.get("orders", auto_ack=True).headers["region"] == "eu"
        assert moved.drain("orders") == [*sent[1:], "switched"]
        site.shows("/queues/{v}/orders", policy="cap")
        # The way back: RabbitMQ takes what fanq exports.
        moved.declare("made-on-fanq", queue_type="quorum")
        old.put("/definitions/{v}", site.get("/definitions/{v}"), "POST")
        assert channel.exists("made-on-fanq")


def test_rabbitmqadmin(site):
    require(rabbitmq.is_installed(), "RabbitMQ")
    (script,) = rabbitmq.PREFIX.glob("lib/rabbitmq/plugins/*/priv/www/cli/rabbitmqadmin")

    def admin(words):
        where = ["-H", "127.0.0.1", "-P", str(site.ports["http"]), "-V", site.vhost]
        who = ["-u", ADMIN.name, "-p", ADMIN.password, "-f", "raw_json"]
        command = [sys.executable, script, *where, *who, *words.split()]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done
        return done.stdout

    admin("declare queue name=q")
    admin("declare exchange name=x type=topic")
    admin("declare binding source=x destination=q routing_key=a.*")
    admin('declare policy name=p pattern=q definition={"max-length":5}')
    admin("declare user name=app password=secret tags=monitoring")
    admin(f"declare permission vhost={site.vhost} user=app configure=.* write=.* read=.*")
    admin("publish exchange=x routing_key=a.b payload=hi")
    assert json.loads(admin("list queues name messages")) == [{"name": "q", "messages": 1}]
    assert json.loads(admin("get queue=q ackmode=ack_requeue_false"))[0]["payload"] == "hi"
    for kind in ["vhosts", "exchanges", "bindings", "users", "permissions", "policies", "nodes"]:
        assert json.loads(admin(f"list {kind}")), kind
    assert json.loads(admin("show overview"))[0]["rabbitmq_version"] == "4.2.5"
    admin("delete binding source=x destination=q destination_type=queue properties_key=a.%2A")
    admin("delete queue name=q")
    assert site.get("/bindings/{v}") == []
