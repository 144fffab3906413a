"""Users, and the steps of signing in, for the journeys that need them."""

import contextlib
import json
from pathlib import Path

from playwright.sync_api import expect

from tests.cluster.support import running
from tests.harness.access import AccessFile, User

from .support import field, press

ROOT, ANN = User("root", "secret-of-root"), User("ann", "secret-of-ann")
POLICIES = [
    "Allow group root to manage queues in tenancy",
    "Allow group ann to manage queues in tenancy where target.cell = '/'",
]
OVERFLOWS = "document.documentElement.scrollWidth > document.documentElement.clientWidth"


def users(directory: Path):
    """Ann has no rights outside the default cell."""
    access = AccessFile(directory)
    for user in ROOT, ANN:
        access.add_user(user.name)
    access.write(*POLICIES)
    return access


@contextlib.contextmanager
def guarded_cluster(directory, database, size, *flags):
    with running(directory, database, size, *flags, access=users(directory), admin=ROOT) as cluster:
        yield cluster


def administer(server, method, path, body=None):
    response = server.request(method, f"/v1{path}", body, user=ROOT)
    assert response.status < 300, response
    return json.loads(response.body or "null")


def new_queue(server, name="orders", **fields):
    """Returns the path of its page."""
    queue = administer(server, "POST", "/queues", {"displayName": name, **fields})
    return f"/console/queues/{queue['id']}"


def sign_in(page, user=ROOT):
    field(page, "User").fill(user.name)
    page.get_by_label("Password").fill(user.password)
    press(page, "Sign in")


def enter(page, url, user=ROOT):
    page.goto(url)
    sign_in(page, user)
    is_signed_in(page)


def is_signed_in(page):
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert not page.evaluate(OVERFLOWS)
