"""What the console offers to copy works as it is."""

import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.harness import fanq_binary
from tests.harness.sdk import write_config

from .support import create_queue

BASH = ["bash", "-e", "-c"]
PYTHON = [sys.executable, "-c"]


def copy(page, label):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    button = page.get_by_role("button", name=f"Copy {label}")
    button.click()
    expect(button).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def paste(interpreter, code, home, **variables):
    (home / "fanq").symlink_to(fanq_binary())
    environment = {"HOME": str(home), "PATH": f"{home}:{os.environ['PATH']}", **variables}
    result = subprocess.run(
        [*interpreter, code], env=environment, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    ("title", "interpreter", "address"),
    [
        ("Command line", BASH, "FANQ_URL=http://127.0.0.1:{http}\n"),
        ("OCI SDK for Python", PYTHON, 'service_endpoint="http://127.0.0.1:{http}"'),
        ("pika", PYTHON, '"127.0.0.1", {amqp},'),
    ],
    ids=["shell", "sdk", "pika"],
)
def test_a_queues_snippet(page, server, tmp_path, title, interpreter, address):
    page.goto(create_queue(server, name="""it's "$HOME" \\n é"""))
    if not page.get_by_role("button", name=f"Copy {title}").is_visible():
        page.locator("summary", has_text=title).click()
    code = copy(page, title)
    # Checked first, since without it a client would call some other server.
    assert address.format(**server.ports) in code
    write_config(tmp_path / ".oci")
    assert "hello" in paste(interpreter, code, tmp_path)
    assert server.metrics().value("fanq_deleted_total") == 1


def test_the_first_commands(page, server, tmp_path):
    page.goto(server.url)
    code = copy(page, "the commands")
    assert "taxi, $40" in paste(BASH, code, tmp_path, FANQ_URL=server.url)
