"""The pages of exchanges and connections show and offer what the policies allow."""

import contextlib

import pytest
from playwright.sync_api import expect

from tests.harness.access import AccessFile, User
from tests.harness.amqp import Broker

from .routing_support import link, reached, search, try_route
from .support import fill, follow, press, row, shows

READS_CELLS = "read queues in tenancy where request.permission = 'QUEUE_CELL_READ'"
READS_ORDERS = (
    "read queues in tenancy where all {target.queue.name = 'orders', "
    "any {request.permission = 'QUEUE_READ', request.permission = 'QUEUE_INSPECT'}}"
)
PULLS = "use queue-pull in tenancy where target.consumer-group.name = 'billing'"


@pytest.fixture
def start_as(page, start_server, tmp_path):
    """Gives a server with a few of everything, on which the page is signed in with some grants."""
    with contextlib.ExitStack() as cleanup:

        def start(*grants, stored=None):
            access = AccessFile(tmp_path)
            root, ann = access.add_user("root"), access.add_user("ann")
            policies = (f"Allow group ann to {grant}" for grant in grants)
            access.write("Allow group root to manage queues in tenancy", *policies)
            server = start_server(listen=["amqp"], access=access)
            broker = cleanup.enter_context(contextlib.closing(Broker(server.ports["amqp"])))
            channel = broker.channel(user=root)
            for name in ("events", "billing-in", "private"):
                channel.exchange_declare(name, "topic")
            channel.bound("events", "order.#", "orders")
            channel.bound("events", "order.vip", "salaries")
            channel.bound("private", "#", "salaries")
            for name in ("billing", "shipping"):
                group = {"displayName": name}
                made = server.request("POST", "/v1/queues/orders/groups", group, user=root)
                assert made.status < 300, made
                channel.consume("orders", f"of-{name}", consumer_group=name, filter=f":{name} = 1")
            if stored:
                ann = User("web", "secret")
                new = {"name": ann.name, "password": ann.password, "tags": ["management"]}
                for path, body in (("/v1/users", new), ("/v1/users/web/actions/grant", stored)):
                    assert server.request("POST", path, body, user=root).status < 300
            page.goto(f"{server.url}/console/login?next=/console/connections")
            page.get_by_label("User").fill(ann.name)
            page.get_by_label("Password").fill(ann.password)
            press(page, "Sign in")
            return server, ann, broker

        yield start


def test_one_who_may_read_no_cell_is_told_so(page, start_as):
    server, _, _ = start_as(PULLS)
    for path in ("connections", "exchanges", "exchanges/try"):
        page.goto(f"{server.url}/console/{path}")
        shows(page, "You may not see this")
        expect(page.get_by_role("main").get_by_role("link")).to_have_count(0)


def test_consumers_are_those_of_the_groups_that_the_api_shows(page, start_as):
    server, ann, broker = start_as(READS_CELLS, READS_ORDERS, PULLS)
    groups = server.request("GET", "/v1/queues/orders/groups", user=ann).json["items"]
    assert [it["displayName"] for it in groups] == ["billing"]
    shows(page, "of-billing", "consumers that you may not see")
    assert "shipping" not in page.content()
    expect(link(page, "Close")).to_have_count(0)
    search(page, "shipping")
    expect(page.locator(".connection")).to_have_count(0)

    broker.channel(user=ann)
    follow(page, "Connections")
    expect(page.locator(".connection", has_text="Close")).to_contain_text(["ann from"])
    expect(link(page, "Close")).to_have_count(1)


def test_a_queue_that_may_not_be_listed_is_not_named(page, start_as):
    server, _, _ = start_as(READS_CELLS, READS_ORDERS)
    follow(page, "Exchanges")
    expect(row(page, "private")).to_contain_text("no bindings that you may see")
    for action in ("New", "Delete", "Unbind"):
        expect(link(page, action)).to_have_count(0)
    assert reached(try_route(page, server, "events", "order.vip")) == ["orders"]
    assert "salaries" not in page.content()
    hidden, missing = (try_route(page, server, "", it).inner_text() for it in ("salaries", "none"))
    assert hidden == missing
    assert "no queue that you may see" in hidden


def test_the_actions_offered_are_those_that_are_allowed(page, start_as):
    start_as(
        "read queues in tenancy", "manage queues in tenancy where target.exchange.name = /bill*/"
    )
    follow(page, "Exchanges")
    expect(link(page, "Delete")).to_have_count(1)
    expect(link(page, "Unbind")).to_have_count(0)
    follow(page, "New exchange")
    fill(page, {"Name": "other"})
    press(page, "Create exchange")
    expect(page.get_by_role("alert")).to_contain_text("Not authorized")
    fill(page, {"Name": "billing-out"})
    press(page, "Create exchange")
    follow(page, "New binding")
    fill(page, {"Exchange": "billing-out", "Destination": "orders"})
    press(page, "Create binding")
    follow(page, "Unbind")
    press(page, "Delete binding")
    shows(page, "The binding was deleted.")


def test_a_stored_user_gets_what_their_permissions_allow(page, start_as):
    start_as(stored={"configure": "^$", "write": "^orders$", "read": "^events$"})
    shows(page, "No connection that you may see is open")
    follow(page, "Exchanges")
    expect(link(page, "New")).to_have_text(["New binding"])
    expect(link(page, "Delete")).to_have_count(0)
    expect(row(page, "Unbind").locator("code")).to_have_text(["order.#"])
