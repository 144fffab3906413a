"""Steps that the tests of exchanges and connections share."""

import json

from playwright.sync_api import expect

from .support import fanq, fill, press


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def try_route(page, server, exchange, key="", headers="", cell=None):
    """Returns the result."""
    page.goto(f"{server.url}/console/exchanges/try")
    if cell:
        page.get_by_label("Cell").select_option(cell)
    fill(page, {"Exchange": exchange, "Routing key": key, "Headers": headers})
    press(page, "Try")
    return page.get_by_role("region", name="Where it goes")


def reached(result):
    expect(result).to_be_visible()
    return sorted(set(result.locator(".badge.good").all_inner_texts()))


def listed(server, what, *flags):
    answer = json.loads(fanq(server, what, "list", "--json", *flags))
    return answer["items"] if isinstance(answer, dict) else answer


def link(page, name):
    return page.get_by_role("main").get_by_role("link", name=name)
