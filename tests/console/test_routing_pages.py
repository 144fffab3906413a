"""What must hold on every page of exchanges and connections, whatever clients have named things."""

import contextlib

import pytest
from playwright.sync_api import expect

from tests.harness.amqp import Broker

from .routing_support import try_route
from .support import fanq, fill, follow, press, shows
from .test_every_page import MARKUP, OVERFLOWS


@pytest.mark.parametrize("text", [MARKUP, "W" * 50], ids=["markup", "wide"])
def test_text_stays_text_and_fits_a_phone(page, server, text):
    cell, exchange, queue, key = (f"{part}{text}" for part in ("cell", "from", "queue", "key"))

    def check(*texts):
        shows(page, *texts)
        assert page.locator("x-injected, [x-injected]").count() == 0, page.url
        assert not page.evaluate(OVERFLOWS), page.url

    page.set_viewport_size({"width": 360, "height": 640})
    fanq(server, "cell", "create", cell)
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        channel = broker.channel(cell)
        channel.exchange_declare(exchange, "topic")
        channel.bound(exchange, key, queue, {"a": text})
        channel.consume(queue, text)
        way = try_route(page, server, exchange, key, f"a={text}", cell)
        check(exchange, key, queue)
        expect(way.get_by_role("status")).to_be_in_viewport(ratio=1)
        for links, texts in [
            (["Exchanges"], [exchange, key, queue, cell]),
            (["Unbind"], [exchange, key, queue, cell]),
            (["Cancel", "Delete"], [exchange, cell]),
            (["Connections"], [queue, cell]),
            (["Close the connection"], ["guest"]),
            (["Exchanges", "New exchange"], [cell]),
            (["Cancel", "New binding"], [cell]),
        ]:
            follow(page, *links)
            check(*texts)
        fill(page, {"Exchange": exchange, "Destination": queue, "Arguments": f"a={text}"})
        press(page, "Create binding")
        check(f"a={text}")
        expect(page.get_by_role("alert")).to_be_in_viewport()
