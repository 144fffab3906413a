"""The list of queues, and a queue's life."""

import pytest
from playwright.sync_api import expect

from .support import (
    bodies,
    create_group,
    create_queue,
    described,
    fanq,
    field,
    figure,
    fill,
    follow,
    groups,
    press,
    row,
    shows,
)


def test_an_empty_server_says_how_to_start(page, server):
    page.goto(server.url)
    shows(page, "No queues yet", "fanq demo")
    follow(page, "Connections")
    shows(page, "No AMQP client is connected")
    follow(page, "Exchanges")
    shows(page, "No exchange has been declared")


def test_create_edit_purge_and_delete(page, server):
    page.goto(server.url)
    follow(page, "New queue")
    fill(page, {"Name": "draft", "Retention": "2h", "Maximum of deliveries": "3"})
    press(page, "Create queue")
    expect(page.get_by_role("heading", level=1)).to_have_text("draft")

    follow(page, "Settings")
    fill(page, {"Name": "orders", "Visibility timeout": "5m"})
    page.get_by_label("Keep unmatched messages").check()
    press(page, "Save")
    wanted = {
        "retentionInSeconds": 7200,
        "deadLetterQueueDeliveryCount": 3,
        "visibilityInSeconds": 300,
        "keepUnmatched": True,
    }
    assert wanted.items() <= described(server).items()

    fanq(server, "send", "orders", "one")
    follow(page, "Settings", "Purge…")
    shows(page, "It holds 1 message ")
    follow(page, "Cancel")
    assert bodies(server) == ["one"]
    follow(page, "Purge…")
    press(page, "Purge")
    assert bodies(server) == []

    follow(page, "Settings", "Delete…")
    press(page, "Delete")
    shows(page, "No queues yet")


def test_purge_and_delete_count_each_message_once_and_the_unmatched_too(page, server):
    url = create_queue(server, "--keep-unmatched")
    for name in "billing", "shipping":
        create_group(server, name)
    fanq(server, "send", "orders", "thrice")
    for name in "primary", "billing", "shipping":
        fanq(server, "group", "update", "orders", name, "--disable")
    for body in "stray", "astray":
        fanq(server, "send", "orders", body)
    for action in "delete", "purge":
        page.goto(f"{url}/{action}")
        shows(page, "It holds 3 messages in all")
    page.get_by_label("2 unmatched messages").check()
    press(page, "Purge")
    shows(page, "Purged 3 messages")


@pytest.mark.parametrize("typed", [{}, {"Retention": ""}], ids=["untouched", "emptied"])
def test_a_new_queue_has_no_retention_unless_one_is_typed(page, server, typed):
    page.goto(f"{server.url}/console/new")
    fill(page, {"Name": "orders", **typed})
    press(page, "Create queue")
    assert described(server)["retentionInSeconds"] == 0


@pytest.mark.parametrize(
    ("label", "text", "why"),
    [
        ("Retention", "0", "from 10s to"),
        ("Retention", "soon", "Retention must be a duration"),
        ("Retention", "1M", "write minutes as m"),
        ("Name", "n" * 300, "255"),
    ],
    ids=["zero", "by the console", "a month or a minute", "by the API"],
)
def test_a_refused_form_keeps_what_was_typed_and_says_why(page, server, label, text, why):
    typed = {"Name": 'my "orders"', "Tag header": "tag", label: text}
    page.goto(f"{server.url}/console/new")
    fill(page, typed)
    page.get_by_label("Ordered channels").check()
    press(page, "Create queue")
    expect(page.get_by_role("alert")).to_contain_text(why, ignore_case=True)
    assert {label: field(page, label).input_value() for label in typed} == typed
    expect(page.get_by_label("Ordered channels")).to_be_checked()
    assert fanq(server, "queue", "list", "--json").strip() == "[]"


def test_the_list_is_paged_and_searchable(page, server, channel):
    for number in range(51):
        channel.declare(f"queue-{number:02}")
    names = page.get_by_role("rowheader").get_by_role("link")
    page.goto(server.url)
    expect(names).to_have_count(50)
    follow(page, "Next")
    expect(names).to_have_text(["queue-50"])
    page.get_by_role("searchbox").fill("-07")
    page.keyboard.press("Enter")
    expect(names).to_have_text(["queue-07"])


def test_figures_change_without_a_reload_until_the_server_stops(page, server):
    create_queue(server)
    page.goto(server.url)
    expect(figure(page, "orders", "Backlog")).to_have_text("0")
    link = row(page, "orders").get_by_role("link")
    link.focus()
    fanq(server, "send", "orders", "one")
    expect(figure(page, "orders", "Backlog")).to_have_text("1")
    expect(link).to_be_focused()
    expect(page.get_by_text("Not updating")).to_be_hidden()
    server.stop()
    expect(page.get_by_text("Not updating")).to_be_visible()


def test_keyboard_only(page, server):
    def tab_to(role, name):
        target = page.get_by_role(role, name=name, exact=True)
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("it => it.matches(':focus')"):
                look = target.evaluate("it => getComputedStyle(it).outlineStyle")
                assert look != "none", f"the focus on {name} cannot be seen"
                return
        pytest.fail(f"Tab does not reach {name}")

    def enter(role, name, text=""):
        tab_to(role, name)
        page.keyboard.type(text)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    page.goto(server.url)
    enter("link", "New queue")
    enter("textbox", "Name", "orders")
    enter("link", "Groups")
    enter("link", "New group")
    tab_to("textbox", "Name")
    page.keyboard.type("eu")
    tab_to("textbox", "Filter")
    page.keyboard.type(":eu")
    enter("button", "Create group")
    enter("link", "Send")
    tab_to("textbox", "Body")
    page.keyboard.type("typed")
    enter("button", "Send")
    assert groups(server)["eu"]["filter"] == ":eu"
    assert bodies(server) == ["typed"]
