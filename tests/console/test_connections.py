"""What each consumer takes, finding one, and closing a connection."""

import contextlib

import pytest
from pika.exceptions import ConnectionClosedByBroker
from playwright.sync_api import expect

from tests.harness.amqp import Broker
from tests.harness.waiting import eventually
from tests.stomp.support import Client

from .routing_support import link, search
from .support import create_queue, fanq, figure, follow, press, row, shows


@pytest.fixture
def server(start_server):
    return start_server(listen=["amqp", "stomp"])


def visit(page, server):
    page.goto(f"{server.url}/console/connections")


def test_a_consumer_shows_all_the_tags_that_it_takes(page, server, channel):
    channel.declare("words", tag_header="tag")
    channel.declare("parts", tag_header="tag", tag_match="contains")
    channel.send("m", key="words", headers={"tag": "tag1"})
    channel.consume("words", "tag1,tag2.9f2c")
    channel.consume("parts", "tag19f2c")
    visit(page, server)
    takes = figure(page, "tag1,tag2.9f2c", "Takes")
    expect(takes.locator(".badge")).to_have_text(["tag1", "tag2", "9f2c"])
    expect(figure(page, "tag19f2c", "Takes")).to_contain_text("any part of its consumer tag")


def test_a_standby_is_marked_until_it_takes_over(page, server, channel):
    channel.declare(single_active_consumer=True)
    first = channel.consume(tag="first")
    channel.consume(tag="second")
    visit(page, server)
    expect(row(page, "first")).not_to_contain_text("standby")
    expect(row(page, "second")).to_contain_text("standby")
    key = row(page, "second").get_attribute("data-key")
    first.cancel()
    expect(row(page, "second")).not_to_contain_text("standby")
    assert key
    assert row(page, "second").get_attribute("data-key") == key


def test_the_prefetch_is_the_one_in_force(page, server, channel):
    channel.declare()
    channel.basic_qos(prefetch_count=7, global_qos=True)
    channel.consume(tag="sharing")
    other = channel.sibling()
    other.basic_qos(prefetch_count=2)
    other.basic_qos(prefetch_count=9, global_qos=True)
    other.consume(tag="both")
    other.consume(tag="unbounded", auto_ack=True)
    visit(page, server)
    expect(figure(page, "sharing", "Prefetch")).to_have_text("7 shared by channel 1")
    expect(figure(page, "both", "Prefetch")).to_have_text("2 within 9 shared by channel 2")
    expect(figure(page, "unbounded", "Prefetch")).to_have_text("no limit")


def test_every_consumer_can_be_found(page, server, channel):
    create_queue(server, "--tag-header", "tag")
    fanq(server, "group", "create", "orders", "billing")
    for number in range(60):
        channel.consume("orders", f"crowd-{number:02}")
    channel.consume("orders", "with-tags", tags=[*(f"t{n}" for n in range(30)), "invoice"])
    channel.consume("orders", "with-selector", filter=":amount > 5")
    channel.consume("orders", "with-group", consumer_group="billing")
    visit(page, server)
    follow(page, "Next")
    shows(page, "63 of 63", "crowd-59")
    for text, tag in {
        "invoice": "with-tags",
        "amount": "with-selector",
        "billing": "with-group",
        "crowd-57": "crowd-57",
    }.items():
        search(page, text)
        expect(page.get_by_role("rowheader")).to_have_text([tag])
        expect(row(page, tag)).to_contain_text(text)


def test_a_stomp_connection_is_shown_as_one_and_can_be_closed(page, server, channel):
    channel.declare("jobs", tag_header="tag")
    channel.send("m", key="jobs", headers={"tag": "fax"})
    with contextlib.closing(Client(server)) as client:
        client.subscribe("/amq/queue/jobs", x_tags="fax,mail", prefetch_count="3")
        client.take()
        visit(page, server)
        search(page, "stomp")
        expect(figure(page, "jobs", "Takes")).to_have_text("fax mail")
        expect(figure(page, "jobs", "Prefetch")).to_have_text("3")
        expect(page.locator(".connection")).not_to_contain_text("channel")
        follow(page, "Close the connection")
        shows(page, "1 unacknowledged message will return")
        press(page, "Close connection")
        eventually(lambda: not client.stomp.is_connected(), "the connection's end")
    assert channel.drain("jobs") == ["m"]


@pytest.mark.also_through_a_node
def test_closing_ends_only_the_connection_that_was_shown(page, server, channel):
    fanq(server, "cell", "create", "shop")
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        doomed, spared = broker.channel("shop"), broker.channel("shop")
        doomed.declare()
        doomed.declare("own", exclusive=True)
        doomed.send("a", "b", "c")
        taken = doomed.consume(tag="doomed").take(3)
        doomed.tx_select()
        doomed.basic_ack(taken[0].delivery_tag)
        doomed.sync()
        visit(page, server)
        expect(link(page, "Close the connection")).to_have_count(3)
        page.locator(".connection", has_text="doomed").get_by_role("link", name="Close").click()
        shows(page, "3 unacknowledged messages will return", "1 exclusive queue")
        asked = page.url
        press(page, "Close connection")
        shows(page, "The connection was closed.")
        with pytest.raises(ConnectionClosedByBroker, match="320"):
            doomed.connection.sleep(10)
        assert spared.drain() == ["a", "b", "c"]
        assert page.request.post(asked).status == 404
        channel.sync()
        spared.sync()


@pytest.mark.embedded_only("the ids of a cell start again with its process")
def test_a_question_from_before_a_restart_closes_nobody(page, server):
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        broker.channel()
        visit(page, server)
        follow(page, "Close the connection")
    server.restart()
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        newcomer = broker.channel()
        press(page, "Close connection")
        shows(page, "nothing was closed")
        newcomer.sync()
