"""The console shows what the policies allow, and offers only the actions that they allow."""

import json

import pytest
from playwright.sync_api import expect

from tests.harness.access import AccessFile
from tests.harness.sdk import API

from . import signing_in
from .support import figure, follow, shows

ON_ORDERS = "in tenancy where target.queue.name = 'orders'"
OWN_GROUP = (
    "Allow group billing to use queue-pull in tenancy where "
    "all {target.queue.name = 'orders', target.consumer-group.name = 'billing'}"
)
INSPECT = f"Allow any-user to inspect queues {ON_ORDERS}"
READ = f"Allow group billing to read queues {ON_ORDERS}"
GET_QUEUE = "Allow group billing to read queues in tenancy where request.operation = 'GetQueue'"
# The other team's filter, a channel and a body that only it holds, and another queue.
SECRETS = ["hush-filter", "hush-lane", "hush-body", "hush-queue"]


@pytest.fixture
def enter(page, start_server, tmp_path):
    """Signs in as a member of billing, under these policies, and opens the page of orders."""

    def enter(*policies):
        access = AccessFile(tmp_path)
        root, member = access.add_user("root"), access.add_user("bea", "billing")
        access.write("Allow group root to manage queues in tenancy", *policies)
        server = start_server(access=access)

        def post(path, **body):
            answer = server.request("POST", f"/v1/queues{path}", body, user=root)
            assert answer.status < 300, answer
            return answer.json

        orders = post("", displayName="orders")
        post("", displayName="hush-queue")
        post("/orders/groups", displayName="billing", filter=":team = 'billing'")
        post("/orders/groups", displayName="shipping", filter=":team = 'hush-filter'")
        server.request("PATCH", "/v1/queues/orders/groups/primary", {"isEnabled": False}, user=root)
        ours = {"content": "invoice", "attributes": {"team": "billing"}}
        theirs = {"content": "hush-body", "attributes": {"team": "hush-filter"}}
        post("/orders/messages", messages=[ours, *[theirs | {"channelId": "hush-lane"}] * 7])
        signing_in.enter(page, server.url, member)
        page.goto(f"{server.url}/console/queues/{orders['id']}")
        return server

    return enter


def crawl(page, server):
    """Follows every link that the console offers, and returns each page's status and text."""
    pages, waiting = {}, [page.url.split("?")[0]]
    while waiting:
        url = waiting.pop()
        if url not in pages:
            pages[url] = page.goto(url).status, page.content()
            links = page.eval_on_selector_all("a[href]", "all => all.map(it => it.href)")
            waiting += [link.split("#")[0] for link in links if link.startswith(server.url)]
    return pages


def told_by_the_api(server):
    root, member = (server.access.users[name] for name in ("root", "bea"))
    queue = server.request("GET", "/v1/queues/orders", user=root).json
    shipping = server.request("GET", "/v1/queues/orders/groups/shipping", user=root).json["id"]
    paths = [
        "/v1/queues",
        "/v1/queues/orders",
        "/v1/queues/orders/groups",
        "/v1/queues/orders/messages?group=shipping",
        f"{API}/queues/{queue['id']}/channels?consumerGroupId={shipping}",
    ]
    return "".join(server.request("GET", path, user=member).body.decode() for path in paths)


@pytest.mark.parametrize(
    ("more", "allowed"),
    [([], []), ([GET_QUEUE], []), ([INSPECT], SECRETS[:1]), ([INSPECT, READ], SECRETS[:2])],
    ids=["alone", "get-queue", "inspect", "read"],
)
def test_a_team_opens_its_own_group_and_sees_what_the_api_tells_it(page, enter, more, allowed):
    server = enter(OWN_GROUP, *more)
    follow(page, "Groups")
    expect(figure(page, "billing", "Waiting")).to_have_text("1")
    expect(figure(page, "shipping", "Waiting")).to_have_text(["7"] if READ in more else [])
    follow(page, "Messages")
    expect(page.locator(".message pre")).to_have_text(["invoice"])

    pages = crawl(page, server)
    assert len(pages) > 6
    assert {url: status for url, (status, _) in pages.items() if status != 200} == {}
    for told in json.dumps(pages), told_by_the_api(server):
        assert [secret for secret in SECRETS if secret in told] == allowed
    for url, (_, text) in pages.items():
        for action in "New queue", "New group", "Purge", "Erase", "Disable", ">Save<":
            assert action not in text, url


def test_what_is_hidden_is_not_called_empty(page, enter):
    enter(OWN_GROUP)
    follow(page, "Connections")
    shows(page, "You may not see")
    expect(page.get_by_role("main")).not_to_contain_text("No AMQP client")


def test_a_team_finds_its_queue_in_the_list(page, enter):
    enter(OWN_GROUP, INSPECT)
    follow(page, "Queues")
    expect(page.get_by_role("rowheader").get_by_role("link")).to_have_text(["orders"])
    expect(figure(page, "orders", "Backlog")).to_have_text("1")


def test_somebody_who_may_list_nothing_is_not_told_that_there_are_no_queues(page, enter):
    enter(OWN_GROUP)
    follow(page, "Queues")
    shows(page, "There is no queue that you may see")
    expect(page.get_by_role("main")).not_to_contain_text("No queues yet")


def test_a_publisher_sends_without_learning_who_takes_it(page, enter):
    server = enter(f"Allow group billing to use queue-push {ON_ORDERS}")
    follow(page, "Send")
    page.get_by_label("Attributes").fill("team=billing")
    page.get_by_role("button", name="Send", exact=True).click()
    shows(page, "Sent as message")
    texts = json.dumps([page.content(), crawl(page, server)])
    assert [secret for secret in [*SECRETS, "shipping", "invoice"] if secret in texts] == []
