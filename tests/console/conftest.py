"""One browser for each worker, and for each test a page that must stay free of errors."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.harness import require
from tests.harness.browser import chromium, find_chromium

REPORT_VIOLATIONS = """
document.addEventListener("securitypolicyviolation", (event) =>
  console.error(`${event.violatedDirective} forbids ${event.blockedURI}`));
"""


@pytest.fixture(scope="session")
def browser():
    require(find_chromium(), "Chromium")
    expect.set_options(timeout=15_000)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a policy violation, a 5xx or a load from another host."""
    faults = []

    def on_console(message):
        # Chromium also logs each refused form, which has a 4xx status.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def on_request(request):
        is_foreign = urlsplit(request.url).netloc != urlsplit(request.frame.url).netloc
        if is_foreign and not request.is_navigation_request():
            faults.append(f"loaded {request.url}")

    def on_response(response):
        if response.status >= (400 if "/assets/" in response.url else 500):
            faults.append(f"{response.status} for {response.url}")

    with browser.new_context(reduced_motion="reduce", ignore_https_errors=True) as context:
        context.set_default_timeout(15_000)
        context.add_init_script(REPORT_VIOLATIONS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", on_console)
        page.on("request", on_request)
        page.on("response", on_response)
        yield page
    assert faults == []


@pytest.fixture
def server(start_server):
    return start_server(listen=["amqp"])


@pytest.fixture
def channel(channel):
    channel.confirm_delivery()
    return channel
