"""Sending, explaining, browsing and redriving."""

from playwright.sync_api import expect

from tests.harness import eventually

from .support import bodies, create_group, create_queue, fanq, field, fill, follow, press, shows


def test_explain_and_send(page, server):
    page.goto(create_queue(server) + "/send")
    fanq(server, "group", "create", "orders", "europe", "--filter", ':region = "eu"')
    fanq(server, "group", "create", "orders", "large", "--filter", ":region AND :amount > 100")
    fill(page, {"Attributes": "region=eu\namount", "Body": "order 17"})
    press(page, "Send")
    expect(page.get_by_role("alert")).to_contain_text("amount has no value")
    expect(field(page, "Body")).to_have_value("order 17")

    fill(page, {"Attributes": "region=eu\namount=40"})
    press(page, "Explain only")
    shows(page, "Not sent. It would be taken by 2 of 3 groups", "europe takes it", "large does not")
    culprit = page.locator(".verdict li.bad")
    expect(culprit).to_contain_text(":amount > 100")
    expect(culprit).to_contain_text("amount is 40")
    assert bodies(server) == []

    press(page, "Send")
    shows(page, "Sent as message")
    assert bodies(server, "--group", "europe") == ["order 17"]
    assert bodies(server, "--group", "large") == []


def test_a_body_of_several_lines_is_sent_as_typed(page, server):
    page.goto(create_queue(server) + "/send")
    fill(page, {"Body": "\none\ntwo"})
    press(page, "Send")
    assert bodies(server) == ["\none\ntwo"]


def test_json_binary_and_long_bodies(page, server, channel):
    url = create_queue(server)
    for body in b'{"a":[1]}', b"\x00\xffA", b"x" * 100_000:
        channel.basic_publish("", "orders", body)
    page.goto(url + "/messages")
    pretty, binary, long = page.locator(".message pre").all_text_contents()
    assert pretty == '{\n  "a": [\n    1\n  ]\n}'
    assert binary.startswith("0000  00 ff 41")
    assert long == "x" * 4096
    shows(page, "Binary", "Cut short")
    assert not channel.get("orders").redelivered


def test_dead_letters_are_filtered_and_redriven(page, server, channel):
    url = create_queue(server, "--max-deliveries", "1")
    for region in "eu", "us":
        channel.send(f"to {region}", key="orders", headers={"region": region})
        channel.basic_reject(channel.get("orders").delivery_tag, requeue=True)
    channel.sync()
    page.goto(url + "/messages")
    follow(page, "Dead letters")
    expect(page.locator(".message pre")).to_have_text(["to eu", "to us"])
    shows(page, "used up its deliveries")

    fill(page, {"Filter": ":region ="})
    press(page, "Show")
    expect(page.get_by_role("alert")).to_contain_text("The filter is not valid")
    fill(page, {"Filter": ':region = "eu"'})
    press(page, "Show")
    expect(page.locator(".message pre")).to_have_text(["to eu"])
    press(page, "Redrive…")
    press(page, "Redrive")
    shows(page, "1 moved")
    assert (bodies(server), bodies(server, "--dead")) == (["to eu"], ["to us"])


def test_unmatched_messages_are_redriven_through_new_filters(page, server):
    url = create_queue(server, "--keep-unmatched")
    fanq(server, "group", "create", "orders", "europe", "--filter", ':region = "EU"')
    fanq(server, "group", "update", "orders", "primary", "--disable")
    for region in "eu", "us":
        fanq(server, "send", "orders", f"to {region}", "-a", f"region={region}")
    fanq(server, "group", "update", "orders", "europe", "--filter", ':region = "eu"')
    page.goto(url)
    follow(page, "Unmatched")
    expect(page.locator(".message pre")).to_have_text(["to eu", "to us"])
    press(page, "Redrive…")
    press(page, "Redrive")
    shows(page, "1 moved, 1 stayed")
    expect(page.locator(".message pre")).to_have_text(["to us"])
    assert bodies(server, "--group", "europe") == ["to eu"]


def test_a_repeat_is_not_reported_as_stored(page, server):
    page.goto(create_queue(server, "--dedup-window", "1h") + "/send")
    fill(page, {"Attributes": "x-dedup-id=17", "Body": "once"})
    press(page, "Send")
    press(page, "Send")
    shows(page, "Not stored", "repeat")
    assert bodies(server) == ["once"]


def test_dead_letters_of_any_group_are_counted_and_the_one_picked_is_redriven(page, server):
    url = create_queue(server, "--max-deliveries", "1")
    for group in "billing", "shipping":
        create_group(server, group)
    for region in "eu", "us":
        fanq(server, "send", "orders", f"to {region}", "-a", f"region={region}")
    for group in "billing", "shipping":
        server.cli("receive", "orders", "--group", group, "--limit", "2", "--exec", "false")
    eventually(lambda: len(bodies(server, "--group", "shipping", "--dead")) == 2, "dead letters")
    page.goto(url + "/messages")
    follow(page, "Dead letters 4")
    expect(page.locator(".message pre")).to_have_text(["to eu", "to us"])

    page.get_by_label("Group", exact=True).select_option(label="shipping")
    fill(page, {"Filter": ':region = "us"'})
    press(page, "Redrive…")
    shows(page, "This would redrive 1 message of the dead letters of shipping")
    press(page, "Redrive")
    assert bodies(server, "--group", "shipping") == ["to us"]
    assert bodies(server, "--group", "billing") == []


def test_every_group_can_be_picked_among_hundreds(page, server):
    url = create_queue(server)
    for number in range(130):
        create_group(server, f"team-{number:03}")
    fanq(server, "send", "orders", "for all")
    page.goto(url + "/messages")
    page.get_by_label("Group", exact=True).select_option(label="team-129")
    press(page, "Show")
    expect(page.locator(".message pre")).to_have_text(["for all"])


def test_on_a_phone_a_result_is_in_view(page, server):
    page.set_viewport_size({"width": 360, "height": 500})
    url = create_queue(server)
    page.goto(url + "/send")
    for button, result in ("Explain only", "Not sent"), ("Send", "Sent as message"):
        press(page, button)
        expect(page.get_by_text(result)).to_be_in_viewport()
    page.goto(url + "/replay")
    fill(page, {"Since": "1h"})
    press(page, "Count")
    expect(page.get_by_text("This would replay")).to_be_in_viewport()
    page.goto(url + "/settings")
    fill(page, {"Retention": "soon"})
    press(page, "Save")
    expect(page.get_by_role("alert")).to_be_in_viewport()
