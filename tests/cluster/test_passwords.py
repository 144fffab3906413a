"""Passwords come from libpq's password file on each node, and none is stored or shown."""

import contextlib
from urllib.parse import quote

import pytest

from tests.cli.support import Commands, one_line_error
from tests.harness import require, run_fanq
from tests.harness.postgres import Database, Postgres, find_programs
from tests.harness.sdk import Sdk

PASSWORD = "hunter22 :\\é"
ESCAPED = "hunter22 \\:\\\\é"
LINE = "127.0.0.1:{port}:postgres:ann:{password}"
SIGNS_IN = "holds no cell"


@pytest.fixture(scope="module")
def postgres():
    require(find_programs(), "PostgreSQL")
    with Postgres() as postgres:
        postgres.add_user("ann", PASSWORD)
        yield postgres


@pytest.fixture
def own(postgres, cleanup):
    """A cell's own database, by a URL that has no password."""
    database = cleanup.enter_context(postgres.admin.fresh())
    database.sql(f"ALTER DATABASE {database.name} OWNER TO ann")
    cleanup.callback(database.sql, f"ALTER USER ann PASSWORD '{PASSWORD}'")
    return database.as_user("ann")


def write(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    path.chmod(0o600)
    return path


def sign_in(url, directory, **env):
    """The error of a command that does no more than connect and find the database empty."""
    result = run_fanq("migrate", "--from", url, "--to", directory / "data", env=env)
    assert "hunter" not in result.stderr
    return one_line_error(result)


def libpq_signs_in(url, file):
    with contextlib.suppress(RuntimeError):
        return Database(f"{url}?passfile={file}").sql("SELECT 1") == "1"
    return False


def stored_urls(cluster):
    return cluster.database.sql("SELECT database FROM fanq.cells WHERE database IS NOT NULL")


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        (LINE, SIGNS_IN),
        (f"\r\n# {LINE}x\r\n\n   \n{LINE}\r\n\r\n", SIGNS_IN),
        ("*:*:*:*:{password}\n", SIGNS_IN),
        (f"{LINE}:a remark\n", SIGNS_IN),
        ("127.0.0.1:{port}:\\postgres:a\\nn:{password}\n", SIGNS_IN),
        (f"*:1:*:*:x\n*:*:other:*:x\n*:*:*:anne:x\nlocalhost:*:*:*:x\n*:*:*\n{LINE}", SIGNS_IN),
        (f"*:*:*:ann:hunter\n{LINE}\n", "check the password on line 1 of"),
        (f"\n*:*:*:ann:\n{LINE}\n", "which is empty"),
        (f"{LINE} \n", "begins or ends with white space"),
        (f"{LINE}\r{LINE}\r", "end that line with a line feed"),
        (f"# remark\r{LINE}\r", "not with carriage returns alone"),
        (f" {LINE}\n", "with nothing before it"),
        ("127.0.0.*:*:*:*:{password}\n\\*:*:*:*:{password}\n", "no line of the password file"),
        ("*:*:*:ANN:{password}\n", "add 127.0.0.1:{port}:postgres:ann:PASSWORD"),
        ("", "no line of the password file"),
    ],
)
def test_the_file_is_read_as_libpq_reads_it(postgres, tmp_path, contents, expected):
    values, url = {"port": postgres.port, "password": ESCAPED}, postgres.admin.as_user("ann").url
    file = write(tmp_path / "pgpass", contents.format(**values))
    assert libpq_signs_in(url, file) == (expected == SIGNS_IN)
    assert expected.format(**values) in sign_in(url, tmp_path, PGPASSFILE=str(file))


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [("utf-8-sig", SIGNS_IN), ("utf-16", "as UTF-8"), ("latin-1", "which is not UTF-8")],
)
def test_a_file_that_an_editor_saved_works_or_is_named(postgres, tmp_path, encoding, expected):
    file = write(tmp_path / "pgpass", f"*:*:*:ann:{ESCAPED}\r\n", encoding)
    assert expected in sign_in(postgres.admin.as_user("ann").url, tmp_path, PGPASSFILE=str(file))


def test_the_file_is_found_where_libpq_finds_it(postgres, tmp_path):
    url, home = postgres.admin.as_user("ann").url, {"HOME": str(tmp_path), "PGPASSFILE": ""}
    assert '.pgpass" cannot be read' in sign_in(url, tmp_path, **home)
    right = write(tmp_path / ".pgpass", f"*:*:*:ann:{ESCAPED}")
    assert SIGNS_IN in sign_in(url, tmp_path, **home)

    wrong = home | {"PGPASSFILE": str(write(tmp_path / "wrong", "*:*:*:*:hunter"))}
    assert 'wrong"' in sign_in(url, tmp_path, **wrong)
    assert SIGNS_IN in sign_in(f"{url}?passfile={right}", tmp_path, **wrong)
    assert SIGNS_IN in sign_in(postgres.admin.as_user("ann", PASSWORD).url, tmp_path, **wrong)
    assert "not a plain file" in sign_in(url, tmp_path, PGPASSFILE=str(tmp_path))

    right.chmod(0o640)
    assert not libpq_signs_in(url, right)
    assert "chmod 600" in sign_in(url, tmp_path, **home)


def test_a_cell_s_password_is_neither_stored_nor_shown(start_cluster, own, tmp_path):
    file = write(tmp_path / "pgpass", f"127.0.0.1:{own.port}:{own.name}:ann:{ESCAPED}\n")
    cluster = start_cluster(2, "--log-level", "trace", env={"PGPASSFILE": str(file)})
    fanq = Commands(cluster.nodes[0])
    fanq("cell", "create", "apart", "--database", own.url)
    queue = Sdk(cluster.nodes[0]).create_queue(compartment_id="apart")
    queue.put("before")

    # A new password needs neither a restart nor an update.
    own.as_user("fanq").sql("ALTER USER ann PASSWORD 'hunter23'")
    write(file, f"127.0.0.1:{own.port}:{own.name}:ann:hunter23\n")
    cluster.other_than(cluster.owner("apart")).take("apart")
    assert queue.contents() == ["before"]
    assert stored_urls(cluster) == own.url
    assert "hunter" not in cluster.log + str(cluster.status())

    cluster.stop()
    migrate = ("migrate", "--from", cluster.database.url, "--to", tmp_path / "data")
    assert "apart" in run_fanq(*migrate, env={"PGPASSFILE": str(file)}).stdout


def test_a_cell_s_url_with_a_password_is_refused(start_cluster, own, new_database):
    cluster, trusting = start_cluster(1), new_database()
    [node] = cluster.nodes
    Commands(node)("cell", "create", "apart", "--database", trusting.url)
    option = quote(PASSWORD, safe="")
    for url in (own.as_user("ann", PASSWORD).url, f"{own.url}?password={option}"):
        refusals = [
            Commands(node).refusal("cell", "create", "new", "--database", url),
            Commands(node).refusal("cell", "update", "apart", "--database", url),
            node.request("POST", "/v1/cells", {"name": "new", "database": url}).json["message"],
            node.request("PATCH", "/v1/cells/apart", {"database": url}).json["message"],
        ]
        assert all("every node's password file (PGPASSFILE" in it for it in refusals), refusals
        assert "hunter" not in str(refusals) + node.log
    assert stored_urls(cluster) == trusting.url


def test_a_cell_s_url_cannot_borrow_another_host_s_password(start_cluster, own, tmp_path):
    file = write(tmp_path / "pgpass", f"localhost:*:*:ann:{ESCAPED}\n")
    [node] = start_cluster(1, env={"PGPASSFILE": str(file)}).nodes
    url = f"{own.at(own.port, host='localhost').url}?hostaddr=127.0.0.1"
    assert "no hostaddr" in Commands(node).refusal("cell", "create", "apart", "--database", url)


def test_a_stored_password_works_until_an_update_removes_it(start_cluster, own, tmp_path):
    file = write(tmp_path / "pgpass", f"*:*:*:ann:{ESCAPED}\n")
    cluster = start_cluster(1, env={"PGPASSFILE": str(file)})
    [node] = cluster.nodes
    fanq = Commands(node)
    fanq("cell", "create", "apart", "--database", own.url)
    Sdk(node).create_queue(compartment_id="apart").put("kept")
    node.stop()
    # As release 0.1.0 stored it.
    url = own.as_user("ann", PASSWORD).url
    cluster.database.sql(f"UPDATE fanq.cells SET database = '{url}' WHERE name = 'apart'")
    file.rename(tmp_path / "aside")
    node.start()
    assert "kept" in fanq("peek", "orders", "--cell", "apart")
    assert cluster.cells()["apart"]["hasStoredPassword"]
    for shown in (node.log, node.cli("cluster", "status").stderr):
        assert "stored in clear; put it in every node's password file" in shown
        assert "hunter" not in shown

    update = ("cell", "update", "apart", "--database", own.url)
    assert f"it needs the line 127.0.0.1:{own.port}:{own.name}:ann:" in fanq.refusal(*update)
    assert stored_urls(cluster) == url
    (tmp_path / "aside").rename(file)
    fanq(*update)
    assert (stored_urls(cluster), cluster.cells()["apart"]["hasStoredPassword"]) == (own.url, False)
    assert "kept" in fanq("peek", "orders", "--cell", "apart")
