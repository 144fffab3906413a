"""The command line against a server with users and TLS."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
from datetime import timedelta

import oci
import pytest

from tests.harness import eventually, fanq_binary, run_fanq
from tests.harness.access import AccessFile, Certificate
from tests.harness.binary import ROOT, fanq_environment

from .support import one_line_error, spawn
from .test_access_file import ADMINS, ok


@pytest.fixture
def access(tmp_path):
    access = AccessFile(tmp_path)
    for name in ("admins", "push", "pull"):
        access.add_user(name)
    access.write(
        ADMINS,
        "Allow group push to use queue-push in tenancy",
        "Allow group pull to use queue-pull in tenancy where target.consumer-group.name = 'eu'",
    )
    return access


def signed_in(server, name, **more):
    env = {"FANQ_URL": server.url, "FANQ_USER": name, "FANQ_PASSWORD": f"secret-of-{name}", **more}
    return lambda *args: run_fanq(*args, env=env)


def test_a_queue_is_listed_without_the_counts_that_its_user_may_not_read(start_server, access):
    access.write(ADMINS, "Allow group pull to inspect queues in tenancy")
    server = start_server(access=access)
    ok(signed_in(server, "admins")("queue", "create", "orders"))
    listing = signed_in(server, "pull")("queue", "list").stdout.splitlines()
    assert [line.split()[:4] for line in listing[1:]] == [["orders", "-", "-", "-"]]


def test_the_manuals_two_teams(start_server, tmp_path):
    manual = (ROOT / "docs/security.md").read_text()
    prepare, use = re.findall(r"```sh\n(.*?)```", manual, re.DOTALL)

    def shell(script, **env):
        env = fanq_environment({"PATH": f"{fanq_binary().parent}:{os.environ['PATH']}", **env})
        command = ["bash", "-ec", script]
        return ok(subprocess.run(command, env=env, cwd=tmp_path, text=True, capture_output=True))

    shell(prepare)
    oci.config.validate_config(oci.config.from_file(str(tmp_path / "shop.oci")))
    server = start_server("--access", str(tmp_path / "access.toml"))
    printed = re.findall("order 17|refused", shell(use, FANQ_URL=server.url))
    assert printed == ["order 17", "refused", "order 17"]


def test_the_narrowest_grants_work_by_ocid_and_by_name(start_server, access):
    server = start_server(access=access)
    admin, push, pull = (signed_in(server, name) for name in access.users)
    queue = json.loads(ok(admin("queue", "create", "orders", "--json")))["id"]
    group = json.loads(ok(admin("group", "create", "orders", "eu", "--json")))["id"]
    ok(push("send", queue, "hello"))
    assert "hello" in ok(pull("receive", queue, "--group", group))
    assert "hello" not in ok(admin("receive", "orders", "--group", "eu"))
    ok(push("send", "orders", "again"))
    assert "again" in ok(pull("peek", "orders", "--group", "eu"))
    listed = json.loads(ok(pull("group", "list", "orders", "--json")))
    assert [(it["id"], it["stats"]["queue"]["visibleMessages"]) for it in listed] == [(group, 1)]
    assert "again" in ok(pull("receive", "orders", "--group", "eu"))
    assert "use queue-pull" in one_line_error(pull("receive", queue))
    assert "read queues" in one_line_error(push("queue", "show", queue))

    check = ("policy", "check", "pull", "GetMessages", queue, "--group", group)
    assert "statement 3" in ok(admin(*check, "--access", access.path))
    assert run_fanq(*check, "--access", access.path).returncode == 1
    assert "without --url and FANQ_URL" in one_line_error(
        server.cli(*check, "--access", access.path)
    )


def test_a_refused_sign_in_says_what_to_do(start_server, access):
    server = start_server(access=access)
    assert re.search("--user.*--oci-config", one_line_error(server.cli("queue", "list")))
    wrong = one_line_error(signed_in(server, "push", FANQ_PASSWORD="hunter2")("queue", "list"))
    assert "FANQ_PASSWORD" in wrong
    assert "hunter2" not in wrong + server.log
    assert "set FANQ_PASSWORD" in one_line_error(server.cli("queue", "list", "--user", "push"))
    assert "--oci-config" in one_line_error(server.cli("queue", "list", "--profile", "A"))
    assert "for clients" in one_line_error(run_fanq("serve", "--user", "a", "--http", "off"))


def test_a_typed_password_is_not_shown_and_works_after_sighup(start_server, access):
    server = start_server(access=access)
    ours, theirs = pty.openpty()
    add = ("user", "add", "new", "--group", "admins", "--access", access.path)
    shown = b""

    def asks(prompt):
        nonlocal shown
        if select.select([ours], [], [], 0)[0]:
            shown += os.read(ours, 1024)
        return prompt in shown and not termios.tcgetattr(theirs)[3] & termios.ECHO

    with spawn(*add, preexec_fn=lambda: os.login_tty(theirs)) as process:
        for prompt in (b"New password", b"Once more"):
            eventually(lambda prompt=prompt: asks(prompt), "the prompt")
            os.write(ours, b"secret-of-new\n")
        assert process.wait(timeout=20) == 0
    assert b"secret" not in shown + os.read(ours, 1024)
    os.close(ours)
    os.close(theirs)
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: "reloaded the access rules" in server.log, "the reload")
    ok(signed_in(server, "new")("queue", "list"))


def test_tls_and_signatures_carry_commands_and_benchmarks(start_server, access, tmp_path):
    add = ("user", "add", "key", "--group", "admins", "--generate-key", "--access", access.path)
    config = tmp_path / "config"
    text = ok(run_fanq(*add, cwd=tmp_path)).replace("DEFAULT", "Work")
    config.write_text("\ufeff# mine\n" + text.replace("=", " = "), newline="\r\n")
    certificate = Certificate(tmp_path)
    server = start_server(access=access, certificate=certificate, listen=["amqp"])
    trusted = ("--ca-file", certificate.path)
    admin = signed_in(server, "admins")
    assert "--ca-file" in one_line_error(admin("queue", "list"))
    assert "https://" in one_line_error(admin("queue", "list", "--url", server.url[8:]))
    assert '["Work"]' in one_line_error(admin("queue", "list", "--oci-config", config))

    amqps = ("amqp", "--amqp", f"amqps://localhost:{server.ports['amqp']}")
    assert "--ca-file" in one_line_error(admin("bench", *amqps))
    for how in (("rest",), ("rest", "--oci-config", config, "--profile", "Work"), amqps):
        report = json.loads(ok(admin("bench", *how, *trusted, "--messages", "2000", "--json")))
        assert (report["messages"], report["lost"]) == (2000, 0)


def test_a_failed_handshake_is_put_in_words(start_server, tmp_path):
    certificate = Certificate(tmp_path)
    secure, plain = start_server(certificate=certificate), start_server()

    def refusal(server, *flags):
        url = f"https://127.0.0.1:{server.ports['http']}"
        return one_line_error(run_fanq("queue", "list", "--url", url, *flags))

    assert "is not trusted; name the issuer with --ca-file" in refusal(secure)
    assert "does not speak TLS" in refusal(plain)
    certificate.renew(age=timedelta(days=2))
    secure.reload()
    assert "has expired" in refusal(secure, "--ca-file", certificate.path)
