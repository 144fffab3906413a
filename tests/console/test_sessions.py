"""When a session ends, and what becomes of the page and the form that were open."""

import base64
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.harness import eventually
from tests.harness.access import User

from .signing_in import (
    ANN,
    POLICIES,
    administer,
    enter,
    fits_a_phone,
    guarded_cluster,
    is_signed_in,
    new_queue,
    sign_in,
    users,
)
from .support import fill, press, shows

TYPED = """'"></pre><x-injected>&amp; ü+%20\n\n  second line """ + "w" * 20_000
FORM = {"content-type": "application/x-www-form-urlencoded"}


@pytest.fixture
def server(start_server, tmp_path):
    return start_server(access=users(tmp_path))


@pytest.fixture
def scriptless(browser):
    with browser.new_context(java_script_enabled=False) as context:
        context.set_default_timeout(15_000)
        yield context.new_page()


def contents(server):
    listed = administer(server, "GET", "/queues/orders/messages")
    return [message["content"] for message in listed["items"]]


def copy_of_cookie(page):
    [cookie] = page.context.cookies()
    return {"cookie": f"{cookie['name']}={cookie['value']}"}


def is_good(server, cookie):
    return server.request("GET", "/console", headers=cookie).status == 200


def remove_ann(server):
    """Gives the function that puts the very same line back."""
    before = server.access.path.read_text()
    del server.access.users[ANN.name]
    server.access.write(*POLICIES)
    server.reload()

    def put_back():
        server.access.path.write_text(before)
        server.reload()

    return put_back


@pytest.mark.also_through_a_node
def test_a_form_outlasts_its_session_and_waits_to_be_sent_again(scriptless, server):
    page = scriptless
    enter(page, f"{server.url}{new_queue(server)}/send")
    fill(page, {"Body": TYPED})
    server.request("POST", "/console/logout", b"", copy_of_cookie(page))
    press(page, "Send")
    shows(page, "Your session has ended, so nothing was done")
    sign_in(page, User("root", "wrong"))
    shows(page, "The user or the password is wrong", "What you entered is kept")
    fits_a_phone(page)
    sign_in(page)

    shows(page, "nothing has been done yet", "orders", TYPED)
    assert page.locator("x-injected").count() == 0
    fits_a_phone(page)
    page.reload()
    assert contents(server) == []
    press(page, "Send it again")
    assert contents(server) == [TYPED]


def test_a_kept_deletion_says_what_it_deletes_and_can_be_discarded(page, server):
    queue = new_queue(server)
    group = administer(server, "POST", "/queues/orders/groups", {"displayName": "audit"})
    enter(page, f"{server.url}{queue}/groups/{group['id']}/delete")
    server.restart()
    press(page, "Delete")
    sign_in(page)
    expect(page.get_by_role("definition").locator("b")).to_have_text(
        ["groups › delete", "orders", "audit"]  # noqa: RUF001
    )
    page.get_by_role("link", name="Discard it").click()
    expect(page).to_have_url(server.url + queue)
    assert administer(server, "GET", "/queues/orders/groups/audit")["lifecycleState"] == "ACTIVE"


def test_the_largest_form_is_kept(server):
    typed = b"body=" + b"x" * (2**20 - 5)
    kept = base64.urlsafe_b64encode(typed).rstrip(b"=")
    assert kept in server.request("POST", "/console/new", typed, FORM).body
    form = b"user=root&password=secret-of-root&kept=" + kept
    assert typed[5:] in server.request("POST", "/console/login?next=/console/new", form, FORM).body
    assert server.request("POST", "/console/new", typed + b"x", FORM).status == 413


def test_a_link_can_bring_no_form_and_lead_nowhere_else(page, server):
    delete = f"{new_queue(server)}/delete"
    enter(page, f"{server.url}/console/login?{urlencode({'next': delete, 'kept': 'YT1i'})}")
    expect(page).to_have_url(server.url + delete)
    assert administer(server, "GET", "/queues/orders")["lifecycleState"] == "ACTIVE"

    form = b"user=root&password=secret-of-root&kept=YT1i"
    for url in "//other.test", "/console/../v1/users", "/console/%2E%2E/v1", "/consoles":
        answer = server.request("POST", f"/console/login?{urlencode({'next': url})}", form, FORM)
        assert answer.headers["location"] == "/console"


@pytest.mark.also_through_a_node
def test_a_user_who_was_removed_can_sign_out(page, server):
    enter(page, f"{server.url}/console/new", ANN)
    cookie, put_back = copy_of_cookie(page), remove_ann(server)
    press(page, "Sign out")
    expect(page).to_have_url(f"{server.url}/console/login")
    assert page.context.cookies() == []
    put_back()
    assert not is_good(server, cookie)


@pytest.mark.also_through_a_node
def test_putting_a_user_back_revives_no_session(page, server):
    enter(page, f"{server.url}/console/new", ANN)
    cookie = copy_of_cookie(page)
    server.reload()
    assert is_good(server, cookie)
    remove_ann(server)()
    eventually(lambda: not is_good(server, cookie), "the session to end", timeout=3)
    enter(page, server.url, ANN)


def test_a_session_ends_when_it_is_used_after_a_restart_without_its_user(page, databases, tmp_path):
    with databases.lend() as database, guarded_cluster(tmp_path, database, 1) as cluster:
        [node] = cluster.nodes
        enter(page, f"{node.url}/console/new", ANN)
        cookie, before = copy_of_cookie(page), node.access.path.read_text()
        del node.access.users[ANN.name]
        node.access.write(*POLICIES)
        node.restart()
        assert not is_good(node, cookie)
        node.access.path.write_text(before)
        node.reload()
        assert not is_good(node, cookie)


def test_two_servers_on_one_host_keep_a_cookie_each(page, server, start_server):
    # Even one whose data is a copy of the other's.
    other = start_server(access=server.access)
    for each in server, other:
        each.stop()
    shutil.rmtree(other.data)
    shutil.copytree(server.data, other.data)
    for each in server, other:
        each.start()
        enter(page, f"{each.url}/console/new")
    press(page, "Sign out")
    page.goto(server.url)
    is_signed_in(page)

    server.restart()
    enter(page, server.url)
    assert len(page.context.cookies()) == 1


def test_the_nodes_of_a_cluster_share_a_cookie_and_two_clusters_do_not(
    page, databases, tmp_path_factory
):
    with (
        databases.lend() as first,
        databases.lend() as second,
        guarded_cluster(tmp_path_factory.mktemp("one"), first, 2) as one,
        guarded_cluster(tmp_path_factory.mktemp("other"), second, 1) as other,
    ):
        enter(page, one.nodes[0].url)
        enter(page, other.nodes[0].url)
        page.goto(f"{one.nodes[1].url}/console/new")
        is_signed_in(page)


def test_a_live_page_says_that_its_session_has_ended(page, server):
    url = server.url + new_queue(server)
    enter(page, url)
    server.request("POST", "/console/logout", b"", copy_of_cookie(page))
    expect(page.get_by_role("alert")).to_contain_text("Your session has ended")
    fits_a_phone(page)
    page.get_by_role("link", name="Sign in again").click()
    sign_in(page)
    expect(page).to_have_url(url)
