"""`fanq user` and `fanq policy` keep the access file valid, and keep what people wrote in it."""

import json
import os
import re
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import run_fanq
from tests.harness.access import AccessFile
from tests.harness.binary import ROOT

from .support import one_line_error

ADMINS = "Allow group admins to manage queues in tenancy"
PULL = (
    "Allow group eu to use queue-pull in compartment shop where target.consumer-group.name = 'eu'"
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "access.toml"


@pytest.fixture
def run(path):
    def run(*args, stdin="", **env):
        return run_fanq(*args, env={"FANQ_ACCESS": path.name, **env}, stdin=stdin, cwd=path.parent)

    return run


def ok(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_user_is_added_updated_and_removed(run, path):
    added = run("user", "add", "ana", "--group", "admins", "--password-stdin", stdin="hunter2")
    assert "SIGHUP" in added.stderr
    assert "hunter2" not in added.stdout + added.stderr + path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o640)
    ok(run("user", "add", "ana", "--update", "--group", "eu"))
    assert path.stat().st_mode & 0o777 == 0o640
    assert json.loads(ok(run("user", "list", "--json"))) == [
        {"name": "ana", "groups": ["eu"], "hasPassword": True, "fingerprints": []}
    ]
    ok(run("user", "remove", "ana"))
    assert json.loads(ok(run("user", "list", "--json"))) == []


@pytest.mark.parametrize(
    "before",
    [
        f'# one\npolicies = [\n  "{ADMINS}", # two\n  # three\n]\n[users.old] # four\n',
        f'\ufeff# one\r\npolicies = [\r\n  "{ADMINS}" # two\r\n]\r\n\r\n[users.old] # three\r\n',
        f'policies = ["{ADMINS}"] # one\nusers = {{ old = {{}} }} # two\n',
        "# one\n[users.old]\n# two\n",
        "# one\n",
    ],
)
def test_edits_keep_comments_and_line_ends(run, path, before):
    path.write_bytes(before.encode())
    for statement in (ADMINS, PULL, PULL.replace("Allow", "ALLOW")):
        ok(run("policy", "add", statement))
    ok(run("user", "add", "ana", "--generate-key"))
    ok(run("policy", "remove", "1"))
    after = path.read_bytes().decode("utf-8-sig")
    assert re.findall(r"# \w+", after) == re.findall(r"# \w+", before)
    assert after.count("\r\n") == (after.count("\n") if "\r" in before else 0)
    assert tomllib.loads(after)["policies"] == [PULL]
    ok(run("policy", "remove", PULL))
    assert tomllib.loads(path.read_text("utf-8-sig"))["policies"] == []


def test_a_refused_change_leaves_every_file_alone(run, path):
    ok(run("user", "add", "ana", "--generate-key"))
    (key,) = path.parent.glob("ana-*.pem")
    assert (path.parent / "ana.key").stat().st_mode & 0o777 == 0o600
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    bob = ("user", "add", "bob")
    for args, env, cause in [
        (("user", "add", "ana", "--generate-key"), {}, "--update"),
        (bob, {}, "--password-stdin"),
        (bob, {"FANQ_PASSWORD": "hers"}, "--password-stdin"),
        (bob, {"FANQ_USER": "bob", "FANQ_PASSWORD": "hers"}, "--password-stdin"),
        (("user", "add", "ana", "--update"), {"FANQ_PASSWORD": "hers"}, "--password-stdin"),
        ((*bob, "--password-stdin"), {}, "one line of 1 to"),
        ((*bob, "--public-key", "ana.key"), {}, "BEGIN PUBLIC KEY"),
        ((*bob, "--generate-key", "--public-key", key), {}, "has this key too"),
        ((*bob, "--generate-key", "--private-key", "ana.key"), {}, "exists"),
        ((*bob, "--generate-key"), {"PATH": os.devnull}, "cannot run openssl"),
        (("user", "remove", "bob"), {}, 'no user "bob"'),
        (("policy", "add", "Allow group a to eat queues in tenancy"), {}, "column 18"),
        (("policy", "remove", "0"), {}, "no statement"),
        (("policy", "list"), {"FANQ_ACCESS": ""}, "--access"),
    ]:
        assert cause in one_line_error(run(*args, **env)), args
        assert {file: file.read_bytes() for file in path.parent.iterdir()} == before, args


def test_simultaneous_edits_all_count(run, path):
    statements = [ADMINS.replace("admins", f"g{n}") for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda statement: ok(run("policy", "add", statement)), statements))
    assert sorted(tomllib.loads(path.read_text())["policies"]) == statements


def test_a_file_saved_another_way_is_read_or_its_line_is_named(run, path):
    access = AccessFile(path.parent)
    ana = access.add_user("ana", key=True)
    access.write(ADMINS)
    key = path.with_name("ana.pem")
    key.write_text(
        "\ufeff" + "".join(f"  {line} \r\n\r\n" for line in key.read_text().splitlines())
    )
    assert ana.fingerprint in ok(run("user", "list"))
    path.write_text("\npolicies\u00a0= []\n")
    assert re.search("line 2.*no-break space", one_line_error(run("user", "list")))
    path.write_text("policies = [\u201cAllow\u201d]\n")
    assert "curly quote" in one_line_error(run("user", "list"))
    path.write_bytes("\n# café\n".encode("cp1252"))
    assert "is not UTF-8" in one_line_error(run("user", "list"))


def test_check_names_the_statement_or_why_each_fails(run, path):
    access = AccessFile(path.parent)
    access.add_user("eu")
    access.write(ADMINS, PULL)
    for args, reason in [
        ("getmessages orders --group EU --compartment shop", None),
        ("GetMessages orders --group eu --cell shop", None),
        ("GetMessages orders --group eu", "another compartment"),
        ("GetMessages orders --cell shop", '"Primary Consumer Group"'),
        ("PutMessages orders --cell shop", "do not give the permission"),
    ]:
        result = run("policy", "check", "eu", *args.split())
        assert result.returncode == (1 if reason else 0), args
        for part in (reason, "other users") if reason else ("Allowed by statement 2",):
            assert part in result.stdout, args


def test_statements_on_two_spellings_of_a_queue_are_two_statements(run, path):
    path.write_text("[users.ana]\n")
    lower, upper = (
        f"Allow any-user to use queues in tenancy where target.queue.name = '{name}'"
        for name in ("orders", "ORDERS")
    )
    for statement in (lower, upper):
        ok(run("policy", "add", statement))
    ok(run("policy", "remove", lower))
    assert tomllib.loads(path.read_text())["policies"] == [upper]
    ok(run("policy", "check", "ana", "PutMessages", "ORDERS"))
    assert run("policy", "check", "ana", "PutMessages", "orders").returncode == 1


def test_check_judges_the_cluster_as_a_whole_like_the_server(run, path):
    access = AccessFile(path.parent)
    access.add_user("admins")
    access.write("Allow group admins to manage queues in compartment /")
    assert run("policy", "check", "admins", "GetCell").returncode == 0
    for operation in ("GetCluster", "ChangeCluster"):
        assert "denied on the whole server" in run("policy", "check", "admins", operation).stderr


def test_the_manual_has_each_operation_with_its_permission(run, path):
    path.write_text("[users.ana]\n")
    manual = (ROOT / "docs/security.md").read_text()
    rows = re.findall(r"^\| `([^`]+)` \| `(QUEUE_\w+)` \| (.+) \|$", manual, re.MULTILINE)
    listed = {name: row[:2] for row in rows for name in row[2].split(", ")}
    known = run("policy", "check", "ana", "?").stderr.partition("use one of ")[2].splitlines()[0]
    assert set(listed) == set(known.split(", "))
    for name, (grant, permission) in listed.items():
        queue = () if "CELL" in permission else ("orders",)
        needed = "every permission" if name == "ChangeUsers" else permission
        assert f"{needed}, which `{grant}" in run("policy", "check", "ana", name, *queue).stderr
