"""Groups, and the filter editor."""

import pytest
from playwright.sync_api import expect

from .support import bodies, create_queue, fanq, field, fill, follow, groups, press, row, shows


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
