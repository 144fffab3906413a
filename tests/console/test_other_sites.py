"""A page of another origin can change nothing."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from .support import create_queue, described, press, shows


@pytest.fixture
def other_site(tmp_path):
    """The address at which `tmp_path` is served."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{site.server_port}"
        site.shutdown()


@pytest.mark.parametrize("flags", [[], ["--insecure"]], ids=["default", "insecure"])
def test_a_post_from_another_origin(page, start_server, other_site, tmp_path, flags):
    server = start_server(*flags)
    url = create_queue(server) + "/delete"
    form = f'<!doctype html><form method="post" action="{url}"><button>Win</button></form>'
    (tmp_path / "index.html").write_text(form)
    page.goto(other_site)
    with page.expect_response(url) as answer:
        press(page, "Win")
    assert answer.value.status == 403
    # Over plain HTTP to an address other than loopback, a browser sends only Origin.
    for origin in other_site, "null":
        response = server.request("POST", url.removeprefix(server.url), b"", {"origin": origin})
        assert response.status == 403
    assert described(server)["lifecycleState"] == "ACTIVE"

    page.goto(url)
    press(page, "Delete")
    shows(page, "No queues yet")


def test_the_policy_allows_no_other_host_and_no_inline_script(server):
    policy = server.request("GET", "/console").headers["content-security-policy"]
    sources = {name: rest for name, *rest in map(str.split, policy.split(";"))}
    assert sources["default-src"] == sources["frame-ancestors"] == ["'none'"]
    assert {source for each in sources.values() for source in each} == {"'none'", "'self'"}
