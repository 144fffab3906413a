"""The system's Chromium, driven by Playwright. To it, every name under `.test` is loopback."""

import contextlib
import shutil
from collections.abc import Iterator

from playwright.sync_api import Browser, sync_playwright


def find_chromium() -> str | None:
    """The headless shell opens a page for a fraction of the whole browser's work."""
    return shutil.which("chromium-headless-shell") or shutil.which("chromium")


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    path = find_chromium()
    if not path:
        raise FileNotFoundError("chromium is not on PATH; run scripts/install-tools chromium")
    with sync_playwright() as playwright:
        # Such a name is not a secure context over plain HTTP, as a real server's is not.
        names = "--host-resolver-rules=MAP *.test 127.0.0.1"
        flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server", names]
        with playwright.chromium.launch(executable_path=path, args=flags) as browser:
            yield browser
