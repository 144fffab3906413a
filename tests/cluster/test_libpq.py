"""A URL and an environment mean to a node what they mean to psql."""

import os
import shutil
import subprocess

import pytest

from tests.cli.support import one_line_error
from tests.harness import eventually, require, run_fanq
from tests.harness.postgres import HOST_RULES, Database, Postgres, find_programs
from tests.harness.sdk import Sdk

SESSIONS = """
SELECT DISTINCT ssl, application_name FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
WHERE usename IN ('ann', 'plain', 'secure') AND query NOT LIKE '%pg_stat_ssl%'
"""
RULES = """
local     all ann              scram-sha-256
hostssl   all plain  127.0.0.1/32 reject
hostnossl all secure 127.0.0.1/32 reject
"""


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    """The recipe of PostgreSQL's manual: a root, an intermediate, and a leaf with no extensions."""
    require(shutil.which("openssl"), "openssl")
    directory = tmp_path_factory.mktemp("chain")
    (directory / "ca.cnf").write_text("basicConstraints = critical,CA:true")
    steps = [("root", "-signkey root.key -extfile ca.cnf"), ("stranger", "-signkey stranger.key")]
    for name, issuer in [("middle", "root"), ("localhost", "middle"), ("forged", "localhost")]:
        extensions = "-extfile ca.cnf" if name == "middle" else ""
        steps.append((name, f"-CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial {extensions}"))
    for name, signing in steps:
        for command in [
            f"req -new -nodes -out {name}.csr -keyout {name}.key -subj /CN={name}",
            f"x509 -req -in {name}.csr -days 2 -out {name}.crt {signing}",
        ]:
            subprocess.run(["openssl", *command.split()], cwd=directory, check=True)
    for name, rest in [("localhost", ["middle"]), ("forged", ["localhost", "middle"])]:
        parts = [(directory / f"{it}.crt").read_text() for it in (name, *rest)]
        (directory / f"{name}.pem").write_text("".join(parts))
    return directory


@pytest.fixture(scope="module")
def postgres(chain):
    require(find_programs(), "PostgreSQL")
    with Postgres(unix_socket_directories="/tmp") as postgres:
        (postgres.data / "pg_hba.conf").write_text(RULES + HOST_RULES)
        postgres.offer_tls(chain / "localhost.pem", chain / "localhost.key")
        postgres.admin.sql("CREATE ROLE team", "CREATE DATABASE q OWNER team")
        for user in ("ann", "plain", "secure"):
            postgres.add_user(user, "pass word")
            postgres.admin.sql(f"GRANT team TO {user}")
        yield postgres


def psql(url, env):
    command = [find_programs() / "psql", "--no-password", "-XAtc", "SELECT ssl FROM pg_stat_ssl"]
    command[-1] += " WHERE pid = pg_backend_pid()"
    own = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    done = subprocess.run([*command, url], env=own | env, capture_output=True, text=True)
    return done.stdout.strip() or None


URL = "postgres://ann:pass%20word@localhost:{port}/q"
ROOTED = URL + "?sslrootcert={chain}/root.crt"
CASES = [
    (URL, {}),
    (URL + "?ssl_max_protocol_version=TLSv1.2", {}),
    (URL + "?sslmode=allow", {}),
    (URL + "?channel_binding=require&sslsni=0&target_session_attrs=primary", {}),
    (URL + "?gssencmode=disable&keepalives_count=2&keepalives_idle=9&client_encoding=LATIN1", {}),
    (URL + "?connect_timeout=9&tcp_user_timeout=9000&application_name=mine", {}),
    (URL.replace("ann", "plain"), {}),
    (URL.replace("ann", "plain") + "?sslmode=require", {}),
    (URL.replace("ann", "secure") + "?sslmode=allow", {}),
    (URL.replace("ann", "secure"), {"PGSSLMODE": "disable"}),
    (ROOTED + "&sslmode=verify-full", {}),
    (ROOTED.replace("localhost", "127.0.0.1") + "&sslmode=verify-full", {}),
    (ROOTED.replace("localhost", "127.0.0.1") + "&sslmode=verify-ca", {}),
    (ROOTED.replace("root.crt", "stranger.crt") + "&sslmode=verify-ca", {}),
    (URL, {"PGSSLMODE": "verify-full"}),
    (URL, {"PGSSLMODE": "verify-full", "PGSSLROOTCERT": "{chain}/root.crt"}),
    (URL + "?sslmode=disable", {"PGSSLMODE": "verify-full"}),
    ("postgres://ann@localhost:{port}/q", {"PGPASSWORD": "pass word"}),
    ("postgres://ann@%2Ftmp:{port}/q?sslmode=require", {"PGPASSWORD": "pass word"}),
    ("host=localhost port={port} dbname = q user=ann password='pass word'", {}),
    ("postgres://", {"PGSERVICE": "queue", "PGSERVICEFILE": "{services}", "PGPORT": "{port}"}),
]


@pytest.mark.parametrize(("url", "env"), CASES)
def test_psql_is_the_judge(postgres, chain, start_cluster, tmp_path, url, env):
    services = tmp_path / "services"
    services.write_text("[queue]\nhost=localhost\nuser=ann\npassword=pass word\ndbname=q\n")
    names = {"port": postgres.port, "chain": chain, "services": services}
    url = url.format(**names)
    env = {name: value.format(**names) for name, value in env.items()} | {"HOME": str(tmp_path)}
    is_encrypted = psql(url, env)
    if is_encrypted is None:
        refused = run_fanq("serve", "--http", "127.0.0.1:0", "--postgres", url, env=env)
        assert "cannot use PostgreSQL" in one_line_error(refused)
        return
    Sdk(start_cluster(1, database=Database(url), env=env).nodes[0]).create_queue().put("job")
    name = "mine" if "application_name" in url else "fanq"
    assert postgres.admin.sql(SESSIONS) == f"{is_encrypted}|{name}"


def test_a_certificate_that_a_mere_server_has_signed_is_refused(own_postgres, chain):
    own_postgres.offer_tls(chain / "forged.pem", chain / "forged.key")
    url = f"{own_postgres.admin.url}?sslmode=verify-ca&sslrootcert={chain}/root.crt"
    refused = run_fanq("serve", "--http", "127.0.0.1:0", "--postgres", url)
    assert "UnknownIssuer" in one_line_error(refused)


def test_the_password_variable_goes_to_no_other_host(postgres, start_cluster, link_to):
    own = Database(f"postgres://ann@localhost:{postgres.port}/q")
    postgres.admin.sql("CREATE DATABASE other OWNER team")
    [node] = start_cluster(1, database=own, env={"PGPASSWORD": "pass word"}).nodes
    other = Database(own.url.removesuffix("q") + "other")
    elsewhere = other.at(link_to(postgres).port)
    assert "password" in node.cli("cell", "create", "a", "--database", elsewhere.url).stderr
    assert node.cli("cell", "create", "b", "--database", other.url).returncode == 0
    assert node.cli("cell", "delete", "b", "--yes").returncode == 0


@pytest.mark.parametrize("is_from_before", [False, True])
def test_members_of_the_owner_take_turns(own_postgres, start_cluster, is_from_before):
    admin = own_postgres.admin
    admin.sql("CREATE ROLE team", "CREATE DATABASE q OWNER team")
    database = Database(admin.url.removesuffix("postgres") + "q")
    for user in ("blue", "green"):
        admin.sql(f"CREATE USER {user} PASSWORD 'p' IN ROLE team")
    if is_from_before:
        start_cluster(1, database=database.as_user("blue", "p")).stop()
        database.sql("REASSIGN OWNED BY team TO blue", "ALTER DATABASE q OWNER TO team")
    for turn, user in enumerate(["blue", "green", "blue"]):
        cluster = start_cluster(1, database=database.as_user(user, "p"))
        cluster.create_cell(f"cell{turn}")
        Sdk(cluster.nodes[0]).create_queue(compartment_id=f"cell{turn}").put("job")
        assert {cell["state"] for cell in cluster.cells().values()} == {"serving"}
        cluster.stop()
    admin.sql("DROP USER blue, green")


def test_a_publication_of_all_tables_stops_nothing(own_postgres, start_cluster, tmp_path):
    own_postgres.admin.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    (config := tmp_path / "fanq.toml").write_text("[queues.jobs]\n")
    [node] = start_cluster(1, "--config", str(config), database=own_postgres.admin).nodes
    Sdk(node).find_queue("jobs").put("job")


def test_a_start_that_waits_for_a_standby_in_vain_leaves_no_session(own_postgres, start_cluster):
    admin = own_postgres.admin
    start_cluster(1, database=admin).stop()
    own_postgres.configure(synchronous_standby_names="absent")
    refused = run_fanq("serve", "--http", "127.0.0.1:0", "--postgres", admin.url)
    assert "standby" in one_line_error(refused)
    left = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'fanq'"
    eventually(lambda: admin.sql(left) == "0", "the sessions to end", timeout=5)


def test_a_host_can_be_declared_durable(own_postgres, start_cluster):
    own_postgres.configure(fsync="off", full_page_writes="off")
    cluster = start_cluster(1, "--trust-postgres-durability", database=own_postgres.admin)
    Sdk(cluster.nodes[0]).create_queue().put("job")
