"""What the console offers to copy works as it is."""

import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.harness import fanq_binary
from tests.harness.access import AccessFile, Certificate
from tests.harness.sdk import write_config

from . import signing_in
from .support import bodies, create_queue, fanq, follow

BASH = ["bash", "-e", "-c"]
PYTHON = [sys.executable, "-c"]


def copy(page, label):
    if not page.get_by_role("button", name=f"Copy {label}").is_visible():
        page.locator("summary", has_text=label).click()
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
    code = copy(page, title)
    # Checked first, since without it a client would call some other server.
    assert address.format(**server.ports) in code
    write_config(tmp_path / ".oci")
    assert "hello" in paste(interpreter, code, tmp_path)
    assert server.metrics().value("fanq_deleted_total") == 1


SNIPPETS = [("Command line", BASH), ("OCI SDK for Python", PYTHON), ("pika", PYTHON)]


@pytest.mark.parametrize("flags", [[], ["--tag-header", "tag"]], ids=["plain", "tagged"])
@pytest.mark.parametrize(("title", "interpreter"), SNIPPETS)
def test_a_snippet_takes_no_message_but_its_own(page, server, tmp_path, title, interpreter, flags):
    page.goto(create_queue(server, "--max-deliveries", "1", *flags))
    for body in "real", "hello":
        fanq(server, "send", "orders", body)
    write_config(tmp_path / ".oci")
    assert "hello" in paste(interpreter, copy(page, title), tmp_path)
    assert bodies(server) == ["real", "hello"]
    assert server.metrics().value("fanq_delivered_total") == 1


@pytest.mark.parametrize(("title", "interpreter"), SNIPPETS)
def test_a_snippet_works_with_tls_and_users(page, start_server, tmp_path, title, interpreter):
    access, certificate = AccessFile(tmp_path), Certificate(tmp_path)
    user = access.add_user("ann", key=True)
    access.write("Allow group ann to manage queues in tenancy")
    server = start_server(listen=["amqp"], access=access, certificate=certificate)
    server.request("POST", "/v1/queues", {"displayName": "orders"}, user=user)
    signing_in.enter(page, server.url, user)
    follow(page, "orders")
    write_config(tmp_path / ".oci", user)
    secrets = {"FANQ_PASSWORD": user.password, "FANQ_CA_FILE": str(certificate.path)}
    assert "hello" in paste(interpreter, copy(page, title), tmp_path, **secrets)


def test_a_snippet_names_the_public_address(page, start_server):
    server = start_server("--public-url", "https://queue.example")
    page.goto(create_queue(server))
    assert "FANQ_URL=https://queue.example\n" in copy(page, "Command line")
    assert 'service_endpoint="https://queue.example"' in copy(page, "OCI SDK for Python")


def test_the_first_commands(page, server, tmp_path):
    page.goto(server.url)
    code = copy(page, "the commands")
    assert "taxi, $40" in paste(BASH, code, tmp_path, FANQ_URL=server.url)
