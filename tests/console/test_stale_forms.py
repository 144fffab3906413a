"""A form changes only what was edited in it, however long it has been open."""

import pytest
from playwright.sync_api import expect

from .support import (
    bodies,
    create_queue,
    described,
    fanq,
    field,
    fill,
    follow,
    groups,
    press,
    shows,
)


def test_saving_keeps_what_somebody_else_changed_meanwhile(page, server):
    page.goto(create_queue(server) + "/settings")
    fanq(server, "queue", "update", "orders", "--keep-unmatched", "--max-deliveries", "7")
    fill(page, {"Visibility timeout": "5m"})
    press(page, "Save")
    wanted = {"visibilityInSeconds": 300, "keepUnmatched": True, "deadLetterQueueDeliveryCount": 7}
    assert wanted.items() <= described(server).items()


def test_a_form_reached_by_going_back_undoes_nothing(page, server):
    url = create_queue(server)
    page.goto(url + "/settings")
    follow(page, "Overview", "Settings")
    page.get_by_label("Keep unmatched messages").check()
    press(page, "Save")
    for _ in range(3):
        page.go_back()
    fill(page, {"Visibility timeout": "5m"})
    press(page, "Save")
    assert {"visibilityInSeconds": 300, "keepUnmatched": True}.items() <= described(server).items()


def test_a_field_that_changed_meanwhile_is_named_and_saved_only_at_the_second_try(page, server):
    page.goto(create_queue(server) + "/settings")
    fanq(server, "queue", "update", "orders", "--visibility", "2m", "--keep-unmatched")
    fill(page, {"Visibility timeout": "5m"})
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Visibility timeout was changed to “2m”")
    assert described(server)["visibilityInSeconds"] == 120
    expect(field(page, "Visibility timeout")).to_have_value("5m")
    press(page, "Save")
    assert {"visibilityInSeconds": 300, "keepUnmatched": True}.items() <= described(server).items()


def test_a_groups_form_does_not_put_an_old_filter_back(page, server):
    url = create_queue(server)
    fanq(server, "group", "create", "orders", "europe", "--filter", ":region = 'eu'\nAND :old")
    page.goto(url + "/groups")
    follow(page, "Edit europe")
    fanq(server, "group", "update", "orders", "europe", "--filter", ":new", "--pause")
    fill(page, {"Maximum of deliveries": "4"})
    press(page, "Save")
    wanted = {"filter": ":new", "isPaused": True, "deadLetterQueueDeliveryCount": 4}
    assert wanted.items() <= groups(server)["europe"].items()


@pytest.mark.parametrize(
    ("label", "flag", "key"),
    [
        ("Tag header", "--tag-header", "tagHeader"),
        ("Retention", "--retention", "retentionInSeconds"),
    ],
)
def test_an_emptied_setting_loses_its_value(page, server, label, flag, key):
    page.goto(create_queue(server, flag, "2h") + "/settings")
    fill(page, {label: ""})
    press(page, "Save")
    shows(page, "Saved.")
    assert not described(server).get(key)


def test_a_setting_that_needs_a_value_is_not_saved_empty(page, server):
    page.goto(create_queue(server, "--visibility", "2m") + "/settings")
    fill(page, {"Visibility timeout": ""})
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("cannot be empty; it was 2m")


def test_reloading_the_result_of_a_send_sends_nothing(page, server):
    page.goto(create_queue(server) + "/send")
    fill(page, {"Body": "once"})
    press(page, "Send")
    page.reload()
    shows(page, "Sent as message")
    assert bodies(server) == ["once"]


def test_each_setting_says_where_it_comes_from(page, server):
    url = create_queue(server, "--visibility", "2m")
    fanq(server, "queue-policy", "set", "short", "^orders$", "max-length=5")
    page.goto(url)
    facts = page.locator("dd")
    expect(facts.filter(has_text="short")).to_contain_text("5")
    expect(facts.filter(has_text="2m").locator(".badge")).to_have_count(1)
    follow(page, "Settings")
    fill(page, {"Visibility timeout": "5m"})
    press(page, "Save")
    fanq(server, "queue-policy", "delete", "short", "--yes")
    assert not described(server).get("maxLength")


def test_a_confirmation_holds_only_for_the_values_that_were_counted(page, server):
    page.goto(create_queue(server, "--max-length", "9") + "/settings")
    for body in "abc":
        fanq(server, "send", "orders", body)
    page.locator("summary").click()
    for limit, told, left in ("2", "1 message", 3), ("0", "3 messages", 3), ("0", "Saved", 0):
        page.locator("input[name=max-length]").fill(limit)
        if limit == "0":
            page.get_by_label("Remove those messages").check()
        press(page, "Save")
        shows(page, told)
        assert len(bodies(server)) == left
