"""The Cluster page says what is so, as do `fanq cluster status` and /v1/cluster."""

import contextlib
import re

import pytest
from playwright.sync_api import expect

from tests.cluster.support import running
from tests.harness import eventually
from tests.harness.amqp import Broker
from tests.harness.proxy import Proxy

from .signing_in import ANN, enter, fits_a_phone, guarded_cluster
from .support import fanq, press, shows


@pytest.fixture
def database(databases):
    with databases.lend() as database:
        yield database


def state(page, table, name):
    row = page.locator(f"#{table} tr", has=page.get_by_role("rowheader", name=name, exact=True))
    return row.locator('[data-label="State"]')


def gone(cluster):
    return [node["name"] for node in cluster.status()["goneNodes"]]


@pytest.mark.parametrize("fault", [Proxy.reset, Proxy.black_hole])
def test_an_idle_cell_is_failing_while_its_database_is_down(
    page, databases, database, tmp_path, fault
):
    with (
        databases.lend() as own,
        contextlib.closing(Proxy(own.port)) as proxy,
        running(tmp_path, database, 2) as cluster,
    ):
        node = cluster.nodes[0]
        fanq(node, "cell", "create", "billing", "--database", own.at(proxy.port).url)
        owner = cluster.owner("billing")
        assert owner is not node
        page.goto(f"{node.url}/console/cluster")
        expect(state(page, "cells", "billing")).to_have_text("serving")
        with contextlib.closing(Broker(owner.ports["amqp"])) as broker:
            channel = broker.channel("billing")
            fault(proxy)
            expect(state(page, "cells", "billing")).to_contain_text("failing cannot use PostgreSQL")
            expect(state(page, "cells", "/")).to_have_text("serving")
            fits_a_phone(page)
            assert re.search(r"billing +failing", fanq(node, "cluster", "status"))

            proxy.heal()
            expect(state(page, "cells", "billing")).to_have_text("serving")
            # An outage that cost the cell no write costs its clients no connection.
            channel.declare("after")
        assert cluster.owner("billing") is owner


def test_a_node_that_died_is_listed_as_gone_until_it_is_back(page, database, tmp_path):
    with running(tmp_path, database, 3) as cluster:
        killed, stopped, survivor = cluster.nodes
        page.goto(f"{survivor.url}/console/cluster")
        stopped.stop()
        killed.kill()
        expect(state(page, "nodes", killed.name)).to_contain_text("gone")
        expect(state(page, "nodes", stopped.name)).to_have_count(0)
        fits_a_phone(page)
        assert re.search(f"{killed.name} +gone", fanq(survivor, "cluster", "status"))
        assert [node["name"] for node in cluster.status()["nodes"]] == [survivor.name]

        # A node that did not see it happen knows too.
        stopped.start()
        assert cluster.status(stopped)["goneNodes"][0]["name"] == killed.name
        killed.start()
        expect(state(page, "nodes", killed.name)).to_have_text("live")
        killed.stop()
        assert gone(cluster) == []

        stopped.kill()
        eventually(lambda: gone(cluster) == [stopped.name], "the death to be noticed")
        database.sql("UPDATE fanq.gone_nodes SET removed_at = now() - interval '25 h'")
        assert gone(cluster) == []


def test_the_link_is_only_for_those_who_may_follow_it(page, database, tmp_path):
    with guarded_cluster(tmp_path, database, 1) as cluster:
        link = page.get_by_role("link", name="Cluster")
        enter(page, cluster.nodes[0].url)
        expect(link).to_be_visible()
        press(page, "Sign out")
        enter(page, cluster.nodes[0].url, ANN)
        expect(link).to_have_count(0)


@pytest.mark.parametrize("has_users", [False, True])
@pytest.mark.parametrize("fault", [Proxy.reset, Proxy.black_hole])
def test_no_state_is_shown_while_the_clusters_database_is_down(
    browser, database, tmp_path, has_users, fault
):
    start = guarded_cluster if has_users else running
    with (
        contextlib.closing(Proxy(database.port)) as proxy,
        start(tmp_path, database.at(proxy.port), 1) as cluster,
        browser.new_context() as context,
    ):
        page, url = context.new_page(), f"{cluster.nodes[0].url}/console/cluster"
        (enter if has_users else type(page).goto)(page, url)
        expect(state(page, "cells", "/")).to_have_text("serving")
        fault(proxy)
        expect(page.get_by_role("alert")).to_contain_text("cannot reach its database")
        expect(page.get_by_text("serving")).to_be_hidden()
        fresh = context.new_page()
        assert fresh.goto(url).status == 503
        shows(fresh, "cannot reach its database")
        fresh.close()

        proxy.heal()
        expect(page.get_by_text("serving")).to_be_visible()
        expect(page.get_by_role("alert")).to_have_count(0)
