"""Groups, and the filter editor."""

import pytest
from playwright.sync_api import expect

from tests.harness.access import AccessFile

from . import signing_in
from .support import (
    bodies,
    create_group,
    create_queue,
    fanq,
    field,
    fill,
    follow,
    groups,
    press,
    row,
    shows,
)


def test_a_group_from_its_first_filter_to_its_deletion(page, server):
    page.goto(create_queue(server))
    for region in "eu", "us":
        fanq(server, "send", "orders", f"to {region}", "-a", f"region={region}")
    follow(page, "Groups", "New group")

    wrong = ':region = "é" AND ) :vip'
    fill(page, {"Name": "europe", "Filter": wrong})
    expect(page.locator("#marks mark")).to_have_text(")")
    expect(page.locator("#marks")).to_have_text(wrong)
    expect(field(page, "Filter")).to_have_attribute("aria-invalid", "true")
    press(page, "Create group")
    expect(page.get_by_role("alert")).to_contain_text("filter", ignore_case=True)
    expect(field(page, "Filter")).to_have_value(wrong)

    fill(page, {"Filter": ':region = "eu"'})
    shows(page, "Matches 1 of 2 stored messages")
    expect(page.locator(".sample .pairs")).to_have_text(["regioneu"])
    expect(page.locator("#marks mark")).to_have_count(0)
    page.get_by_label("Backfill").check()
    press(page, "Create group")
    expect(row(page, "europe")).not_to_contain_text("backfilling")
    assert bodies(server, "--group", "europe") == ["to eu"]

    follow(page, "Edit europe")
    fill(page, {"Filter": ':region = "de"'})
    press(page, "Save")
    assert groups(server)["europe"]["filter"] == ':region = "de"'

    follow(page, "Disable europe")
    press(page, "Disable")
    fanq(server, "send", "orders", "missed", "-a", "region=de")
    press(page, "Enable europe")
    fanq(server, "send", "orders", "to de", "-a", "region=de")
    assert bodies(server, "--group", "europe") == ["to eu", "to de"]

    follow(page, "Delete europe")
    shows(page, "Its 2 messages")
    press(page, "Delete")
    assert "europe" not in groups(server)


@pytest.mark.parametrize(("keep", "fate"), [(True, "1 kept"), (False, "1 lost")])
def test_disabling_the_primary_offers_to_keep_unmatched_messages(page, server, keep, fate):
    page.goto(create_queue(server) + "/groups")
    follow(page, "Disable")
    shows(page, "will be lost")
    offer = page.get_by_label("Keep such messages")
    expect(offer).to_be_checked()
    offer.set_checked(keep)
    press(page, "Disable")
    fanq(server, "send", "orders", "stray")
    assert bodies(server, "--unmatched") == (["stray"] if keep else [])
    follow(page, "Overview")
    expect(page.locator(".flow")).to_contain_text(fate)


def test_disabling_the_last_enabled_group_warns(page, server):
    url = create_queue(server)
    create_group(server, "billing")
    page.goto(url + "/groups")
    follow(page, "Disable billing")
    expect(page.get_by_role("main")).not_to_contain_text("lost")
    fanq(server, "group", "update", "orders", "primary", "--disable")
    page.reload()
    shows(page, "This is the last enabled group", "will be lost")


def test_a_refused_disabling_changes_nothing(page, start_server, tmp_path):
    access = AccessFile(tmp_path)
    user = access.add_user("ann")
    everything = "Allow group ann to manage queues in tenancy"
    access.write(everything)
    server = start_server(access=access)
    shown = server.request("POST", "/v1/queues", {"displayName": "orders"}, user=user).json
    signing_in.enter(page, server.url, user)
    follow(page, "orders", "Groups", "Disable")
    access.write(f"{everything} where request.operation != 'UpdateConsumerGroup'")
    server.reload()
    press(page, "Disable")
    shows(page, "needs the permission")
    assert server.request("GET", "/v1/queues/orders", user=user).json == shown


def test_a_refresh_keeps_the_focus_on_its_group_while_rows_come_and_go(page, server):
    url = create_queue(server)
    for name in "first", "second":
        create_group(server, name)
    page.goto(url + "/groups")
    page.get_by_role("link", name="Delete second").focus()
    fanq(server, "group", "delete", "orders", "first", "--yes")
    create_group(server, "third")
    shows(page, "third")
    expect(page.get_by_role("link", name="Delete second")).to_be_focused()
