"""Steps that the journeys share. What the console did is checked through the command line."""

import json

from playwright.sync_api import expect


def fanq(server, *args):
    result = server.cli(*args)
    assert result.returncode == 0, result.stderr
    return result.stdout


def described(server, queue="orders"):
    return json.loads(fanq(server, "queue", "show", queue, "--json"))


def groups(server):
    return {group["displayName"]: group for group in described(server)["consumerGroups"]}


def bodies(server, *flags):
    lines = fanq(server, "peek", "orders", "--json", *flags).splitlines()
    return [json.loads(line)["content"] for line in lines]


def create_queue(server, *flags, name="orders"):
    """Returns the address of its page."""
    queue = json.loads(fanq(server, "queue", "create", name, "--json", *flags))
    return f"{server.url}/console/queues/{queue['id']}"


def create_group(server, name):
    assert server.request("POST", "/v1/queues/orders/groups", {"displayName": name}).status < 300


def follow(page, *links):
    for name in links:
        with page.expect_navigation():
            page.get_by_role("link", name=name).first.click()


def press(page, button):
    with page.expect_navigation():
        page.get_by_role("button", name=button, exact=True).click()


def field(page, label):
    return page.get_by_role("textbox", name=label, exact=True)


def fill(page, texts):
    for label, text in texts.items():
        field(page, label).fill(text)


def row(page, text):
    return page.get_by_role("row").filter(has_text=text)


def figure(page, row_text, column):
    return row(page, row_text).locator(f'[data-label="{column}"]')


def shows(page, *texts):
    for text in texts:
        expect(page.get_by_role("main")).to_contain_text(text)
