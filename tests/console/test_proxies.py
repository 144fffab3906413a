"""Behind a real nginx, under a name that is not loopback's."""

import contextlib

import pytest
from playwright.sync_api import expect

from tests.harness import free_port
from tests.harness.access import Certificate
from tests.harness.nginx import nginx

from .signing_in import administer, enter, guarded_cluster, is_signed_in, new_queue, users
from .support import fill, press, shows

KEEP_HOST = "proxy_set_header Host $http_host"
DROP_PORT = "proxy_set_header Host $host"
TELL_SCHEME = "proxy_set_header X-Forwarded-Proto $scheme"


@pytest.fixture
def page(browser):
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(15_000)
        yield context.new_page()


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


def sends_a_message(page, server, url, queue):
    page.goto(f"{url}{queue}/send")
    fill(page, {"Body": "by proxy"})
    press(page, "Send")
    is_signed_in(page)
    assert "by proxy" in str(administer(server, "GET", "/queues/orders/messages"))


@pytest.mark.parametrize(
    ("scheme", "has_public_url", "directives"),
    [
        ("http", True, []),
        ("http", True, [DROP_PORT]),
        ("http", False, [KEEP_HOST]),
        ("https", True, []),
        ("https", False, []),
        ("https", False, [KEEP_HOST]),
        ("https", False, [DROP_PORT, TELL_SCHEME]),
    ],
)
def test_forms_work_and_the_cookie_suits_the_browsers_scheme(
    page, start_server, tmp_path, cleanup, scheme, has_public_url, directives
):
    port = free_port()
    url = f"{scheme}://queue.test:{port}"
    server = start_server(*(["--public-url", url] * has_public_url), access=users(tmp_path))
    certificate = Certificate(tmp_path, host="queue.test") if scheme == "https" else None
    log = cleanup.enter_context(nginx(port, server.url, *directives, certificate=certificate))
    queue = new_queue(server)

    enter(page, url)
    assert [cookie["secure"] for cookie in page.context.cookies()] == [scheme == "https"]
    sends_a_message(page, server, url, queue)
    press(page, "Sign out")
    assert page.context.cookies() == []
    fetch_site = "same-origin" if certificate else "-"
    assert f"POST /console/login {fetch_site}\n" in log.read_text()


def test_a_server_with_an_https_public_url_can_still_be_used_directly(page, start_server, tmp_path):
    server = start_server("--public-url", "https://queue.test", access=users(tmp_path))
    enter(page, f"http://inside.test:{server.ports['http']}")


@pytest.mark.parametrize(
    "told", [{"x-forwarded-proto": "https"}, {"forwarded": "for=a;proto=https"}, {}], ids=str
)
def test_without_an_origin_the_proxy_says_whether_it_is_https(start_server, tmp_path, told):
    server = start_server(access=users(tmp_path))
    answer = server.request("POST", "/console/login", b"user=root&password=secret-of-root", told)
    assert answer.headers["set-cookie"].endswith("; Secure") == bool(told)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_other_sites_stay_refused(page, start_server, tmp_path, cleanup, scheme):
    port, other_port = free_port(), free_port()
    url = f"{scheme}://queue.test:{port}"
    server = start_server("--public-url", url, access=users(tmp_path))
    certificate = Certificate(tmp_path, host="queue.test") if scheme == "https" else None
    queue = new_queue(server)
    forms = "".join(
        f'<form method="post" action="{url}{path}"><button>{name}</button></form>'
        for name, path in [
            ("a", f"{queue}/delete"),
            ("b", "/console/logout"),
            ("c", "/console/login"),
        ]
    )
    serve_forms = ["default_type text/html", f"return 200 '{forms}'"]
    cleanup.enter_context(nginx(port, server.url, certificate=certificate))
    cleanup.enter_context(nginx(other_port, server.url, *serve_forms, certificate=certificate))
    enter(page, url)

    # The browser sends the cookie along from another port of the same host.
    for host in "other.test", "queue.test":
        for button in "abc":
            page.goto(f"{scheme}://{host}:{other_port}")
            press(page, button)
            shows(page, "came from another site")
    page.goto(url + queue)
    is_signed_in(page)
    assert administer(server, "GET", "/queues/orders")["lifecycleState"] == "ACTIVE"


def test_a_proxy_that_the_server_was_not_told_of_is_explained(page, server, cleanup):
    port = free_port()
    cleanup.enter_context(nginx(port, server.url))
    page.goto(f"http://queue.test:{port}/console/new")
    fill(page, {"Name": "orders"})
    press(page, "Create queue")
    expect(page.get_by_role("alert")).to_contain_text("--public-url")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_node_forwards_the_forms_of_its_own_proxy(page, databases, tmp_path, cleanup, scheme):
    port = free_port()
    url = f"{scheme}://queue.test:{port}"
    database = cleanup.enter_context(databases.lend())
    cluster = cleanup.enter_context(guarded_cluster(tmp_path, database, 1))
    cluster.flags = ("--public-url", url)
    owner, front = cluster.nodes[0], cluster.add_node()
    certificate = Certificate(tmp_path, host="queue.test") if scheme == "https" else None
    cleanup.enter_context(nginx(port, front.url, certificate=certificate))
    queue = new_queue(owner)

    enter(page, url)
    assert [cookie["secure"] for cookie in page.context.cookies()] == [scheme == "https"]
    sends_a_message(page, owner, url, queue)
    assert cluster.owner() is owner
