"""Finding, trying, creating and deleting exchanges and bindings."""

import contextlib

import pytest
from playwright.sync_api import expect

from tests.harness.amqp import Broker

from .routing_support import link, listed, reached, search, try_route
from .support import create_queue, fanq, field, figure, fill, follow, press, row, shows


def test_a_routing_key_finds_the_patterns_that_take_it(page, server, channel):
    channel.exchange_declare("events", "topic")
    for number, pattern in enumerate(["order.#", "*.eu.*", "#.created", "order.us.*", "*"]):
        channel.bound("events", pattern, f"q{number}")
    channel.bound("amq.direct", "order.#", "literal")
    page.goto(f"{server.url}/console/exchanges")
    search(page, "order.eu.created")
    expect(page.locator("tbody code")).to_have_text(["order.#", "*.eu.*", "#.created"])
    keys = page.locator("tbody tr").evaluate_all("all => all.map(it => it.dataset.key)")
    assert len(set(keys)) == 3
    follow(page, "Try events")
    assert reached(page.get_by_role("region", name="Where it goes")) == ["q0", "q1", "q2"]


@pytest.mark.also_through_a_node
def test_a_trial_agrees_with_a_publish_and_publishes_nothing(page, server, channel):
    channel.exchange_declare("in", "topic", arguments={"alternate-exchange": "rest"})
    channel.exchange_declare("rest", "fanout")
    channel.exchange_declare("sorter", "headers", internal=True)
    channel.exchange_declare("hashed", "x-consistent-hash")
    channel.exchange_bind("sorter", "in", "order.#")
    channel.exchange_bind("in", "sorter", "", {"loop": True})
    channel.bound("in", "*.eu", "europe")
    channel.bound("rest", "", "others")
    channel.bound("sorter", "", "number", {"size": 5})
    channel.bound("sorter", "", "text", {"size": "5"})
    for name in ("left", "right"):
        channel.bound("hashed", "1", name)
    queues = ["europe", "left", "number", "others", "right", "text"]
    for exchange, key, typed, headers in [
        ("in", "order.eu", "size=5\nloop=true", {"size": 5, "loop": True}),
        ("in", "order.us", 'size="5"', {"size": "5"}),
        ("in", "order.us", "", {}),
        ("in", "refund", "", {}),
        ("", "text", 'BCC=["left"]', {"BCC": ["left"]}),
        ("", "nobody", "", {}),
        *(("hashed", f"key{number}", "", {}) for number in range(4)),
    ]:
        foretold = reached(try_route(page, server, exchange, key, typed))
        assert foretold or "nowhere" in page.get_by_role("status").last.inner_text()
        channel.send("m", exchange=exchange, key=key, headers=headers)
        assert [name for name in queues for _ in channel.drain(name)] == foretold, (exchange, key)

    way = try_route(page, server, "in", "refund")
    expect(way.get_by_role("listitem")).to_contain_text(["alternate", "the queue others"])
    for exchange, key, headers, why in [
        ("sorter", "", "", "is internal"),
        ("hashd", "", "", 'did you mean "hashed"'),
        ("in", "k" * 256, "", "at most 255 bytes"),
        ("in", "", "size: 5", "Line 1 of the headers"),
    ]:
        try_route(page, server, exchange, key, headers)
        expect(page.get_by_role("alert")).to_contain_text(why)
        expect(field(page, "Headers")).to_have_value(headers)


def test_a_trial_hashes_a_property(page, server, channel):
    channel.exchange_declare("h", "x-consistent-hash", arguments={"hash-property": "message_id"})
    for name in "ab":
        channel.bound("h", "1", name)
    way = try_route(page, server, "h")
    page.get_by_text("hashes a property").click()
    for number in range(6):
        fill(page, {"Properties": f"message_id={number}"})
        press(page, "Try")
        channel.send("m", exchange="h", message_id=str(number))
        assert [name for name in "ab" if channel.drain(name)] == reached(way)


@pytest.mark.also_through_a_node
def test_an_exchange_and_a_binding_come_and_go_without_scripts(browser, server):
    fanq(server, "cell", "create", "shop")
    create_queue(server, "--cell", "shop")
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{server.url}/console/exchanges")
        follow(page, "New exchange")
        page.get_by_label("Cell").select_option("shop")
        page.get_by_label("Type", exact=True).select_option("headers")
        fill(page, {"Name": "amq.mine", "Alternate exchange": "amq.fanout"})
        press(page, "Create exchange")
        expect(page.get_by_role("alert")).to_contain_text("built-in")
        fill(page, {"Name": "sorter"})
        press(page, "Create exchange")
        page.reload()
        shows(page, "Created.", "headers", "in shop", "otherwise to amq.fanout")

        for arguments in ("size=5", 'size="5"'):
            follow(page, "New binding")
            page.get_by_label("Cell").select_option("shop")
            fill(page, {"Exchange": "sorter", "Destination": "ordrs", "Arguments": arguments})
            press(page, "Create binding")
            expect(page.get_by_role("alert")).to_contain_text('did you mean "orders"')
            fill(page, {"Destination": "orders"})
            press(page, "Create binding")
        assert reached(try_route(page, server, "sorter", "", "size=5", "shop")) == ["orders"]

        page.goto(f"{server.url}/console/exchanges")
        row(page, '"5"').get_by_role("link", name="Unbind").click()
        shows(page, 'size="5"')
        press(page, "Delete binding")
        assert [it["arguments"] for it in listed(server, "binding")] == [{"size": 5}]

        follow(page, "New binding")
        page.get_by_label("Cell").select_option("shop")
        page.get_by_label("Goes to").select_option("exchange")
        fill(page, {"Exchange": "amq.topic", "Destination": "sorter", "Key": "#"})
        press(page, "Create binding")
        expect(link(page, "Delete amq.topic")).to_have_count(0)
        follow(page, "Exchanges", "Delete sorter")
        shows(page, "2 bindings will go")
        assert len(listed(server, "binding")) == 2
        press(page, "Delete exchange")
        page.reload()
        shows(page, "The exchange was deleted.", "No exchange has been declared")


def test_a_deletion_tells_of_the_auto_delete_exchanges_that_follow(page, server, channel):
    channel.exchange_declare("feeder", "fanout", auto_delete=True)
    channel.exchange_declare("sink", "fanout")
    channel.exchange_bind("feeder", "amq.fanout")
    channel.exchange_bind("sink", "feeder", "odd\r\nkey")
    page.goto(f"{server.url}/console/exchanges")
    follow(page, "Delete sink")
    shows(page, "2 bindings will go", "1 auto-delete exchange")
    follow(page, "Cancel")
    row(page, "odd").get_by_role("link", name="Unbind").click()
    shows(page, "“feeder” will be deleted, with 2 bindings in all")
    press(page, "Delete binding")
    assert not channel.exists(exchange="feeder")


def test_a_binding_of_an_exclusive_queue_is_not_offered(page, server):
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        channel = broker.channel()
        channel.declare("own", exclusive=True)
        channel.queue_bind("own", "amq.direct", "a")
        channel.bound("amq.direct", "b", "shared")
        page.goto(f"{server.url}/console/exchanges")
        expect(figure(page, "own", "Binding")).to_have_text("a")
        expect(row(page, "Unbind")).to_contain_text(["shared"])
        expect(link(page, "Unbind")).to_have_count(1)


def test_removing_a_way_for_dead_letters_warns_of_their_loss(page, server, channel):
    channel.exchange_declare("dx", "fanout")
    channel.bound("dx", queue="dead")
    channel.declare("work", dead_letter_exchange="dx")
    for action in "Unbind", "Delete":
        page.goto(f"{server.url}/console/exchanges")
        follow(page, action)
        shows(page, "the dead-letter exchange of 1 queue", "will be lost")
