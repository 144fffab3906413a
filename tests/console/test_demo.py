"""`fanq demo`, from its first line to Ctrl-C."""

import re

from playwright.sync_api import expect

from tests.harness.demo import demo

from .support import follow, shows


def test_the_demo_has_traffic_and_leaves_nothing(page, tmp_path):
    with demo(tmp_path) as address:
        assert len(list(tmp_path.iterdir())) == 1
        page.goto(address)
        follow(page, "Connections")
        shows(page, "email sender", "sms sender", "push sender")
        follow(page, "Queues", "billing")
        expect(page.locator(".flow .source strong")).to_have_text(re.compile("[1-9]"))
        expect(page.locator(".flow")).to_contain_text(re.compile(r"[1-9]\d* lost"))
    assert list(tmp_path.iterdir()) == []
