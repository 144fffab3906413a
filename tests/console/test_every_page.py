"""What must hold on every page, whatever clients have named things."""

import json
from urllib.parse import quote, urlencode

import pytest
from playwright.sync_api import expect

from .signing_in import OVERFLOWS
from .support import create_queue, fanq, fill, follow, press, shows

MARKUP = """'"></textarea></title><x-injected x-injected=1>&lt;"""


def tour(page, server, channel, text):
    """Puts `text` wherever a client can, and stops on each page with the text that it must show."""
    vhost, name, key, value = (f"{part}{text}" for part in ("cell", "queue", "key", "value"))
    tag, consumer, group, body = (f"{part}{text}" for part in ("tag", "consumer", "group", "body"))
    exchange, lane = f"exchange{text}", f"lane{text}"
    filter = f":a = {json.dumps(text)}"

    page.goto(server.url)
    yield ["No queues yet"]

    fanq(server, "cell", "create", vhost)
    create_queue(server, "--cell", vhost, name="other")
    url = create_queue(
        server, "--tag-header", "tag", "--max-deliveries", "1", "--keep-unmatched", name=name
    )
    created = fanq(server, "group", "create", name, group, "--filter", filter, "--json")
    group_url = f"{url}/groups/{json.loads(created)['id']}"
    headers = {key: value, "tag": tag, "a": text}
    channel.send(body, body, key=name, headers=headers, message_id=text)
    channel.basic_reject(channel.get(name).delivery_tag, requeue=True)
    channel.exchange_declare(exchange, "headers")
    channel.queue_bind(name, exchange, key, {key: value})
    channel.consume(name, consumer)
    channel.declare("selected")
    channel.consume("selected", filter=filter)
    fanq(server, "send", name, body, "--channel", lane)
    query = "?" + urlencode({"q": text, "filter": filter, "from": "dead"})

    console = f"{server.url}/console"
    for address, texts in {
        console: [name, vhost],
        console + query: [name],
        f"{console}/new": [],
        f"{console}/connections": [consumer, name, filter],
        f"{console}/connections{query}": [consumer, name],
        f"{console}/exchanges{query}": [exchange, key, value, name],
        f"{console}/queues/{quote(text, safe='')}": [],
        url: [name, group, filter, tag, lane],
        f"{url}/settings": [name],
        f"{url}/purge": [name],
        f"{url}/delete": [name],
        f"{url}/groups": [group, filter],
        f"{url}/new-group": [name],
        group_url: [group, filter, value],
        f"{group_url}/disable": [group],
        f"{group_url}/delete": [group],
        f"{url}/messages": [key, value, body, lane],
        f"{url}/messages{query}": [body],
        f"{url}/messages?from=unmatched": [name],
        f"{url}/redrive{query}": ["1 message"],
        f"{url}/message?id={quote(text)}": [body, group, key, value],
        f"{url}/replay?since=1h": [group],
        f"{url}/move{query}&to={quote(text)}": [text],
        f"{url}/erase{query}": ["2 messages"],
        f"{group_url}/pause": [group],
        f"{url}/send": [name],
    }.items():
        page.goto(address)
        yield texts
    fill(page, {"Attributes": f"a={value}", "Body": body, "Channel": lane})
    press(page, "Explain only")
    yield [group, filter, value, body]
    page.goto(f"{url}/new-group")
    fill(page, {"Name": group, "Filter": text + " ="})
    press(page, "Create group")
    expect(page.locator("#marks mark")).to_have_count(1)
    yield [text]


def test_markup_stays_text(page, server, channel):
    for texts in tour(page, server, channel, MARKUP):
        for text in texts:
            expect(page.get_by_role("main")).to_contain_text(text)
        assert page.locator("x-injected, [x-injected]").count() == 0, page.url


def test_nothing_scrolls_sideways_on_a_phone(page, server, channel):
    page.set_viewport_size({"width": 360, "height": 740})
    stops = tour(page, server, channel, "W" * 50)
    assert [page.url for _ in stops if page.evaluate(OVERFLOWS)] == []


@pytest.mark.parametrize("is_through_a_node", [True], ids=["through-a-node"])
@pytest.mark.parametrize("text", [MARKUP, "W" * 50], ids=["markup", "wide"])
def test_the_cluster_page(page, server, text):
    cell, compartment = f"cell{text}", f"compartment{text}"
    fanq(server, "cell", "create", cell)
    fanq(server, "cell", "assign", cell, compartment)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(server.url)
    follow(page, "Cluster")
    shows(page, server.name, server.owner.name, cell, compartment)
    assert page.locator("x-injected, [x-injected]").count() == 0
    assert not page.evaluate(OVERFLOWS)
