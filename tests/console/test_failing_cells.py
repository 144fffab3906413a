"""One cell that fails or hangs takes only its own rows out of a list."""

import contextlib
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.harness import ROOT as REPOSITORY
from tests.harness import eventually
from tests.harness.amqp import Broker
from tests.harness.proxy import Proxy

from .signing_in import ANN, ROOT, administer, enter, guarded_cluster, new_queue, users
from .support import press, shows

LISTS = {"": "orders", "/connections": "worker", "/exchanges": "events"}
MESSAGE = {"messages": [{"content": "m"}]}
WARNING = 'This page lacks the cell "secret"'


@contextlib.contextmanager
def healthy_rows(server):
    """One for each list, in the default cell."""
    new_queue(server)
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        channel = broker.channel("/", ANN)
        channel.exchange_declare("events", "topic")
        channel.consume("orders", "worker")
        yield


def check_lists(page, server):
    for path, text in LISTS.items():
        page.goto(f"{server.url}/console{path}")
        shows(page, text, WARNING)
    press(page, "Sign out")
    enter(page, server.url, ANN)
    for path, text in LISTS.items():
        page.goto(f"{server.url}/console{path}")
        shows(page, text)
        assert "secret" not in page.content()
        assert "lacks" not in page.content()


def is_refused_without_the_name(server, queue):
    answer = server.request("GET", queue, user=ANN)
    assert answer.status in (404, 503)
    assert b"secret" not in answer.body


@pytest.mark.parametrize("fault", ["console/failed_sync.c", "durability/held_sync.c"])
def test_a_cell_whose_disk_fails_or_hangs(page, start_server, tmp_path, fault):
    library, hold = tmp_path / "sync.so", tmp_path / "hold"
    source = REPOSITORY / "tests" / fault
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    env = {"LD_PRELOAD": str(library), "HOLD": str(hold)}
    server = start_server(listen=["amqp"], env=env, access=users(tmp_path))
    administer(server, "POST", "/cells", {"name": "secret"})
    queue = new_queue(server, "payroll", compartmentId="secret")
    path = queue.replace("/console", "/v1")
    with healthy_rows(server), ThreadPoolExecutor() as background:
        enter(page, server.url)
        shows(page, "payroll")
        hold.touch()
        try:
            background.submit(server.request, "POST", f"{path}/messages", MESSAGE, user=ROOT)
            # The page that is open learns of it too.
            shows(page, WARNING)
            check_lists(page, server)
            if "failed" in fault:
                is_refused_without_the_name(server, queue)
        finally:
            hold.unlink()
    press(page, "Sign out")
    enter(page, server.url)
    shows(page, "payroll")
    expect(page.get_by_role("main")).not_to_contain_text(WARNING)


@pytest.mark.parametrize("fault", [Proxy.reset, Proxy.black_hole])
def test_a_cell_whose_database_fails_or_hangs(page, databases, tmp_path, fault):
    with (
        databases.lend() as home,
        databases.lend() as own,
        contextlib.closing(Proxy(own.port)) as proxy,
        guarded_cluster(tmp_path, home, 2) as cluster,
    ):
        server = cluster.nodes[0]
        administer(server, "POST", "/cells/%2F/actions/move", {"node": server.name})
        administer(server, "POST", "/cells", {"name": "secret", "database": own.at(proxy.port).url})
        queue = new_queue(server, "payroll", compartmentId="secret")
        with healthy_rows(server):
            enter(page, server.url)
            fault(proxy)
            path = queue.replace("/console", "/v1") + "/messages"
            assert server.request("POST", path, MESSAGE, user=ROOT).status == 503
            eventually(lambda: cluster.cells()["secret"]["state"] == "failing", "the failure")
            check_lists(page, server)
            is_refused_without_the_name(server, queue)
        proxy.heal()


def test_a_cell_whose_node_is_frozen(page, databases, tmp_path):
    with databases.lend() as home, guarded_cluster(tmp_path, home, 2) as cluster:
        server, other = cluster.nodes
        administer(server, "POST", "/cells", {"name": "secret"})
        assert cluster.owner("secret") is other
        new_queue(server)
        new_queue(server, "payroll", compartmentId="secret")
        enter(page, f"{server.url}/console/new")
        with other.frozen():
            page.goto(server.url)
            text = page.get_by_role("main").inner_text()
            assert "orders" in text
            assert WARNING in text
            # The cell is taken over, and the warning goes by itself.
            shows(page, "payroll")
            expect(page.get_by_role("main")).not_to_contain_text(WARNING)
