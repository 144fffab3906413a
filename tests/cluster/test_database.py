"""How a node reaches its database, and the databases that it refuses."""

import contextlib
from urllib.parse import urlencode

import pytest

from tests.cli.support import Commands, one_line_error
from tests.harness import free_port, require, run_fanq
from tests.harness.access import Certificate
from tests.harness.postgres import CERTIFIED_USER, Database, Postgres, find_programs
from tests.harness.sdk import Sdk

PASSWORD = "hunter22 @:/?%é"
ENCRYPTED = (
    "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)"
    " WHERE application_name = 'fanq'"
)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    directory = tmp_path_factory.mktemp("certificates")
    hosts = {"server": "database.test", "other": "other.test", "client": CERTIFIED_USER}
    return {name: Certificate(directory, name, host) for name, host in hosts.items()}


@pytest.fixture(scope="module")
def postgres(certificates):
    require(find_programs(), "PostgreSQL")
    with Postgres() as postgres:
        server = certificates["server"]
        postgres.offer_tls(server.path, server.key_path, clients=certificates["client"].path)
        postgres.add_user("ann", PASSWORD)
        postgres.add_user(CERTIFIED_USER)
        yield postgres


@pytest.fixture
def database(postgres):
    """As a user with a password and few privileges."""
    postgres.admin.sql("DROP SCHEMA IF EXISTS fanq CASCADE")
    return postgres.admin.as_user("ann", PASSWORD)


def having(database, **parameters):
    return Database(f"{database.url}?{urlencode(parameters)}")


def refusal(url):
    result = run_fanq("serve", "--http", "127.0.0.1:0", "--postgres", url, timeout=30)
    assert "hunter22" not in result.stderr
    return one_line_error(result)


@pytest.fixture
def serve(start_cluster, postgres):
    """Runs a node for a while, and tells whether its connections were encrypted."""

    def serve(database):
        cluster = start_cluster(1, "--log-level", "debug", database=database)
        Sdk(cluster.nodes[0]).create_queue().put("job")
        encrypted = postgres.admin.sql(ENCRYPTED)
        assert "hunter22" not in str(cluster.status())
        cluster.stop()
        assert "hunter22" not in cluster.log
        return {"t": True, "f": False}[encrypted]

    return serve


@pytest.mark.parametrize(
    ("mode", "root", "is_encrypted"),
    [
        (None, None, True),
        ("disable", None, False),
        ("prefer", None, True),
        ("require", None, True),
        ("verify-ca", "server", True),
        ("verify-full", "server", True),
    ],
)
def test_each_tls_mode(serve, database, certificates, mode, root, is_encrypted):
    trust = {"sslrootcert": certificates[root].path} if root else {}
    assert serve(having(database, sslmode=mode, **trust) if mode else database) is is_encrypted


@pytest.mark.parametrize("mode", ["require", "verify-ca", "verify-full"])
def test_a_certificate_from_another_authority_is_refused(database, certificates, mode):
    url = having(database, sslmode=mode, sslrootcert=certificates["other"].path).url
    assert "certificate" in refusal(url)


def test_only_verify_full_checks_the_name(serve, postgres, database, certificates):
    root = certificates["server"].path
    misnamed = database.at(postgres.port, host="localhost")
    assert "certificate" in refusal(having(misnamed, sslmode="verify-full", sslrootcert=root).url)
    assert serve(having(misnamed, sslmode="verify-ca", sslrootcert=root))


def test_a_client_certificate_signs_in(serve, database, certificates):
    certified, client = database.as_user(CERTIFIED_USER), certificates["client"]
    assert "certificate" in refusal(having(certified, sslmode="require").url)
    assert serve(having(certified, sslmode="require", sslcert=client.path, sslkey=client.key_path))


def test_require_refuses_a_server_without_tls(new_database):
    assert "TLS" in refusal(having(new_database(), sslmode="require").url)


def test_a_dead_host_in_the_url_is_passed_over(serve, postgres, database):
    assert serve(database.at(free_port(), postgres.port))


def test_an_unreachable_database_is_refused(database):
    port = free_port()
    assert f"127.0.0.1:{port}" in refusal(database.at(port).url)


def test_a_wrong_password_is_refused(database):
    assert "password" in refusal(database.as_user("ann", "hunter22").url)


def test_a_missing_database_is_refused(database):
    assert '"postgres_absent" does not exist; create' in refusal(f"{database.url}_absent")


@pytest.mark.parametrize(
    "url",
    [
        "mysql://ann:hunter22@127.0.0.1:{port}/postgres",
        "ann:hunter22@127.0.0.1:{port}/postgres",
        "postgres://ann:hunter22@127.0.0.1:port/postgres",
        "postgres://ann:hunter22@127.0.0.1:{port}/postgres?sslmode=sometimes",
        "postgres://ann:hunter22@127.0.0.1:{port}/postgres?colour=red",
        "postgres://ann@127.0.0.1:{port}/postgres?password=hunter22&sslmode",
    ],
)
def test_a_malformed_url_is_refused(postgres, url):
    assert "URL" in refusal(url.format(port=postgres.port))


@pytest.mark.parametrize("variable", ["FANQ_POSTGRESS", "FANQ_POSTGRESQL", "FANQ_POSTGRES_URL"])
def test_a_misspelt_variable_does_not_make_a_node_store_in_a_directory(
    database, tmp_path, variable
):
    serve = ("serve", "--http", "127.0.0.1:0")
    result = run_fanq(*serve, env={variable: database.url}, cwd=tmp_path, timeout=10)
    assert "did you mean FANQ_POSTGRES?" in one_line_error(result)
    assert ("hunter22" in result.stderr, list(tmp_path.iterdir())) == (False, [])


def test_variables_that_hide_no_setting_are_ignored(start_cluster, start_server):
    start_cluster(1, env={"FANQ_POSTGRES_URL": "given by the flag too"})
    others = ["PORT", "SERVICE_HOST", "POSTGRES_PORT", "URL", "USER", "PASSWORD", "CA_FILE"]
    start_server(env={f"FANQ_{name}": "1" for name in others})


def test_a_newer_schema_is_refused_and_left_alone(serve, postgres, database):
    serve(database)
    postgres.admin.sql("UPDATE fanq.format SET version = 99")
    assert "99" in refusal(database.url)
    assert postgres.admin.sql("SELECT version FROM fanq.format") == "99"


@pytest.mark.parametrize("setting", ["fsync", "full_page_writes"])
def test_a_setting_that_can_lose_commits_is_refused(postgres, database, setting):
    with contextlib.ExitStack() as undo:
        undo.callback(postgres.configure, **{setting: "on"})
        postgres.configure(**{setting: "off"})
        assert setting in refusal(database.url)


def test_an_encoding_that_cannot_hold_every_name_is_refused(postgres, database):
    postgres.admin.sql("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    assert "ENCODING 'UTF8'" in refusal(database.url.removesuffix("postgres") + "latin")


def test_a_new_user_is_followed_but_not_to_a_copy(start_cluster, postgres, tmp_path):
    for user in ("bob", "heir", "reader"):
        postgres.add_user(user, "secret")
    owned = [f"CREATE DATABASE {name} OWNER bob" for name in ("own", "copy")]
    postgres.admin.sql(*owned, "GRANT pg_read_all_data TO reader", "GRANT bob TO heir")
    passwords = tmp_path / "pgpass"
    passwords.touch(0o600)
    passwords.write_text(f"127.0.0.1:{postgres.port}:*:*:secret")

    def at(name, user):
        return Database(postgres.admin.url.removesuffix("postgres") + name).as_user(user)

    cluster = start_cluster(1, env={"PGPASSFILE": str(passwords)})
    cluster.nodes[0].take("/")
    for cell, name in [("apart", "own"), ("neighbour", "copy")]:
        Commands(cluster.nodes[0])("cell", "create", cell, "--database", at(name, "bob").url)
        cluster.nodes[0].take(cell)
    journal = at("own", "fanq").sql("SELECT name FROM fanq.journals")
    at("copy", "fanq").sql(f"INSERT INTO fanq.journals VALUES ('{journal}', 0, 0, 0, 0, 0)")
    postgres.admin.sql("ALTER USER bob PASSWORD NULL")
    # This node has no connection from before the change.
    fanq, update = Commands(cluster.add_node()), ("cell", "update", "apart", "--database")
    assert "may be a copy" in fanq.refusal(*update, at("copy", "heir").url)
    assert "does not own" in fanq.refusal(*update, at("own", "reader").url)
    fanq(*update, at("own", "heir").url)
    fanq("queue", "create", "jobs", "--cell", "apart")
