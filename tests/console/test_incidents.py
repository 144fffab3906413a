"""Finding a message, and pausing, replaying, moving and erasing. Each counts before it acts."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.harness import eventually

from .support import bodies, create_queue, fanq, figure, fill, follow, groups, press, row, shows


def send_orders(server, *customers):
    for customer in customers:
        fanq(server, "send", "orders", f"for {customer}", "-a", f"customer={customer}")


def find(page, id):
    page.get_by_role("searchbox").fill(id)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_a_messages_page_has_its_properties_and_its_fate_in_each_group(page, server, channel):
    url = create_queue(server, "--history", "1h")
    fanq(server, "group", "create", "orders", "billing")
    fanq(server, "group", "create", "orders", "europe", "--filter", ":region = 'eu'")
    channel.send("taxi", key="orders", message_id="order-17", correlation_id="trip-4")
    fanq(server, "receive", "orders", "--group", "billing")
    page.goto(url + "/messages")
    find(page, "order-17")
    shows(page, "taxi", "trip-4")
    states = {"primary": "waiting", "billing": "deleted", "europe": "not taken"}
    for group, state in states.items():
        expect(figure(page, group, "State")).to_have_text(state, ignore_case=True)

    number = json.loads(fanq(server, "peek", "orders", "--json"))["id"]
    find(page, str(number))
    shows(page, f"Message {number}", "taxi")
    find(page, 'no "such" \\')
    expect(page.get_by_role("alert")).to_contain_text("no message with that id")


def test_the_newest_come_first_page_after_page(page, server, channel):
    url = create_queue(server)
    channel.send(*map(str, range(45)), key="orders")
    page.goto(url + "/messages")
    page.get_by_label("Order", exact=True).select_option("newest")
    press(page, "Show")
    for first, last in (44, 24), (24, 4), (4, -1):
        expect(page.locator(".message pre")).to_have_text([*map(str, range(first, last, -1))])
        if last > 0:
            follow(page, "Next")
    expect(page.get_by_role("link", name="Next")).to_have_count(0)


def test_a_search_covers_the_whole_queue_and_tells_how_far_it_is(page, server):
    url = create_queue(server)
    assert server.cli("send", "orders", stdin='{"content": "hay"}\n' * 150_000).returncode == 0
    send_orders(server, "needle")
    page.goto(url + "/messages")
    fill(page, {"Filter": ":customer = 'needle'"})
    press(page, "Show")
    expect(page.locator(".message pre")).to_have_text(["for needle"])

    fill(page, {"Filter": ":customer = 'nobody'"})
    press(page, "Show")
    shows(page, "No message matches the filter, among all 150,001")

    def progress_of_one_search():
        path = url.removeprefix(server.url)
        with ThreadPoolExecutor(1) as pool:
            search = pool.submit(server.request, "GET", f"{path}/messages?filter=:none&progress=p")
            while not search.done():
                if (told := server.request("GET", f"{path}/progress?progress=p")).status == 200:
                    return told.body
        return None

    # A search may end before the page asks, so the page gets no answer, and these words again.
    told = eventually(progress_of_one_search, "a report of progress")
    page.route("**/progress?*", lambda route: route.fulfill(body=told))
    page.route("**/messages?*", lambda route: route.fulfill(status=204))
    page.get_by_role("button", name="Show").click(no_wait_after=True)
    expect(page.get_by_role("status")).to_have_text(re.compile(r"Now \w+: [\d,]+ of [\d,]+"))
    expect(page.get_by_role("progressbar")).to_be_visible()


def test_a_pause_and_its_end(page, server):
    page.goto(create_queue(server) + "/groups")
    fanq(server, "group", "create", "orders", "billing")
    send_orders(server, "ann", "bob")
    follow(page, "Pause billing")
    shows(page, "2 messages waiting")
    press(page, "Pause")
    expect(row(page, "billing")).to_contain_text("paused")
    assert groups(server)["billing"]["isPaused"]
    press(page, "Resume billing")
    assert not groups(server)["billing"].get("isPaused")


def test_a_replay_gives_back_what_was_counted(page, server):
    url = create_queue(server, "--history", "1h")
    fanq(server, "group", "create", "orders", "billing")
    send_orders(server, "ann", "bob")
    fanq(server, "receive", "orders", "--group", "billing")
    page.goto(url + "/groups")
    follow(page, "Replay to billing")
    expect(page.get_by_role("button", name="Replay")).to_have_count(0)
    fill(page, {"Since": "yesterday"})
    press(page, "Count")
    expect(page.get_by_role("alert")).to_contain_text("Since")
    fill(page, {"Since": "10m"})
    press(page, "Count")
    shows(page, "This would replay 2 messages to billing")
    assert bodies(server, "--group", "billing") == []
    press(page, "Replay")
    shows(page, "Replayed 2 messages to billing")
    assert bodies(server, "--group", "billing") == ["for ann", "for bob"]


def test_a_move_counts_again_if_its_filter_was_edited_after_the_count(page, server):
    url = create_queue(server)
    create_queue(server, name="parked")
    send_orders(server, "ann", "bob", "bob")
    page.goto(url + "/messages")
    fill(page, {"Filter": ":customer = 'ann'"})
    press(page, "Move…")
    fill(page, {"To the queue": "parked"})
    press(page, "Count")
    shows(page, "This would move 1 message ")
    fill(page, {"Filter": ":customer = 'bob'"})
    press(page, "Move")
    shows(page, "This would move 2 messages")
    assert len(bodies(server)) == 3
    press(page, "Move")
    shows(page, "Moved 2 messages")
    assert bodies(server) == ["for ann"]
    assert fanq(server, "peek", "parked", "--json").count("for bob") == 2


def test_an_erasure_needs_a_filter_and_reaches_every_group(page, server):
    url = create_queue(server)
    fanq(server, "group", "create", "orders", "billing")
    send_orders(server, "ann", "bob", "cy")
    page.goto(url + "/messages")
    press(page, "Erase…")
    press(page, "Count")
    expect(page.get_by_role("alert")).to_contain_text("either a filter or ids")
    fill(page, {"Filter": ":customer = 'ann'"})
    press(page, "Count")
    shows(page, "This would erase 1 message ")
    press(page, "Erase")
    shows(page, "Erased 1 message ")

    follow(page, "#", "Erase…")
    press(page, "Erase")
    assert bodies(server) == bodies(server, "--group", "billing") == ["for cy"]


def test_a_number_finds_both_fanqs_message_and_the_publishers(page, server, channel):
    url = create_queue(server)
    channel.send("first", key="orders")
    number = str(json.loads(fanq(server, "peek", "orders", "--json"))["id"])
    channel.send("numbered alike", key="orders", message_id=number)
    page.goto(url + "/messages")
    follow(page, f"#{number}")
    expect(page.locator(".message pre")).to_have_text(["first"])
    find(page, number)
    expect(page.locator(".message pre")).to_have_text(["first", "numbered alike"])
