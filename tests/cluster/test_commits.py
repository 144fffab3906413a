"""Nothing is confirmed by a commit that a crash or a failover could undo."""

import contextlib
import threading
import time

import pytest

from tests.cli.support import Commands, one_line_error
from tests.harness import eventually, run_fanq
from tests.harness.pooler import pooler
from tests.harness.sdk import Sdk

from .support import messages_of

CANCEL = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
# A deferred trigger runs as its transaction commits.
NOTE_LEVELS = """
CREATE TABLE levels (changed text, level text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO levels VALUES (TG_TABLE_NAME, current_setting('synchronous_commit'));
    RETURN NULL;
END $$
"""
WATCH = """
CREATE CONSTRAINT TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON fanq.{}
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()
"""


def put(node, queue, content):
    """Says whether it was confirmed. A repeat is de-duplicated."""
    message = {"content": content, "metadata": {"customProperties": {"x-dedup-id": content}}}
    response = node.request("POST", messages_of(queue), {"messages": [message]})
    assert response.status in (200, 503), response
    return response.status == 200


def contents_once_served(node, queue):
    peek = f"/v1/queues/{queue.id}/messages"
    eventually(lambda: put(node, queue, "last"), "service", timeout=40)
    return [message["content"] for message in node.request("GET", peek).json["items"]]


@contextlib.contextmanager
def cancelling_waits(primary):
    """As an operator does, or a job that ends long statements, while the standby is away."""
    done = threading.Event()

    def cancel():
        while not done.wait(0.05):
            primary.admin.sql(CANCEL)

    thread = threading.Thread(target=cancel)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.fixture
def standby(own_postgres, cleanup):
    return cleanup.enter_context(own_postgres.synchronous_standby())


def test_a_commit_whose_wait_was_cancelled_is_neither_confirmed_nor_served(
    own_postgres, standby, start_cluster
):
    primary = own_postgres
    [node] = start_cluster(1, database=primary.admin.at(primary.port, standby.port)).nodes
    queue = Sdk(node).create_queue()
    assert put(node, queue, "replicated")
    standby.stop()
    with cancelling_waits(primary):
        assert not put(node, queue, "in doubt")
        stored = "SELECT count(*) FROM fanq.segment_default_1 WHERE bytes LIKE '%in doubt%'"
        assert primary.admin.sql(stored) == "1"
        # A recovery finds that row, and must not take it for a repeat's original or show it.
        until = time.monotonic() + 2.5
        while time.monotonic() < until:
            assert not put(node, queue, "in doubt")
            assert node.request("GET", f"/v1/queues/{queue.id}/messages").status == 503
        assignment = node.request("POST", "/v1/cells/%2F/actions/assign", {"compartmentId": "a"})
        assert assignment.status == 503
    assert "canceling wait for synchronous replication" in node.log

    primary.kill()
    standby.start()
    standby.promote()
    assert contents_once_served(node, queue) == ["replicated", "last"]


def test_a_commit_in_doubt_is_served_once_the_standby_has_it(own_postgres, standby, start_cluster):
    primary = own_postgres
    [node] = start_cluster(1, database=primary.admin.at(primary.port, standby.port)).nodes
    queue = Sdk(node).create_queue()
    standby.stop()
    with cancelling_waits(primary):
        assert not put(node, queue, "in doubt")
    standby.start()
    eventually(lambda: put(node, queue, "in doubt"), "the repeat to be confirmed")
    primary.kill()
    standby.promote()
    assert contents_once_served(node, queue) == ["in doubt", "last"]


def test_a_migration_that_the_standby_lacks_is_not_called_done(own_postgres, standby, server):
    Commands(server)("queue", "create", "jobs")
    server.stop()
    migrate = ("migrate", "--from", server.data, "--to", own_postgres.admin.url)
    standby.stop()
    with cancelling_waits(own_postgres):
        for _ in range(2):
            assert "a failover may therefore undo" in one_line_error(run_fanq(*migrate))
    standby.start()
    eventually(lambda: run_fanq(*migrate).returncode == 0, "the migration to be done")


def test_a_deleted_cell_keeps_its_journal_until_the_standby_knows(
    own_postgres, standby, start_cluster, new_database
):
    primary, own = own_postgres, new_database()
    cluster = start_cluster(1, database=primary.admin.at(primary.port, standby.port))
    [node] = cluster.nodes
    Commands(node)("cell", "create", "apart", "--database", own.url)
    queue = Sdk(node).create_queue(compartment_id="apart")
    assert put(node, queue, "kept")
    standby.stop()
    with cancelling_waits(primary):
        assert node.request("DELETE", "/v1/cells/apart").status == 503
        eventually(lambda: "cannot remove a deleted cell's journal" in node.log, "an attempt")
    primary.kill()
    standby.start()
    standby.promote()
    eventually(lambda: "apart" in node.request("GET", "/v1/cluster").body.decode(), "the cell")
    assert contents_once_served(node, queue) == ["kept", "last"]


def test_another_client_of_a_pooler_cannot_make_commits_asynchronous(
    own_postgres, cleanup, start_cluster
):
    # Otherwise an asynchronous commit would reach the disk within a moment all the same.
    own_postgres.configure(wal_writer_delay="10s")
    pooled = cleanup.enter_context(pooler(own_postgres))
    [node] = start_cluster(1, database=pooled).nodes
    queue = Sdk(node).create_queue()
    pooled.sql("SET synchronous_commit = off")
    sent = [f"message {number}" for number in range(21)]
    assert all(put(node, queue, content) for content in sent)
    assert pooled.sql("SHOW synchronous_commit") == "off", "the session is as that client left it"
    own_postgres.stop()
    own_postgres.start()
    assert contents_once_served(node, queue) == [*sent, "last"]


@pytest.mark.parametrize("setting", ["synchronous_commit = local", "client_min_messages = error"])
def test_another_client_of_a_pooler_cannot_hide_an_absent_standby(
    own_postgres, standby, cleanup, start_cluster, setting
):
    pooled = cleanup.enter_context(pooler(own_postgres))
    [node] = start_cluster(1, database=pooled).nodes
    queue = Sdk(node).create_queue()
    pooled.sql(f"SET {setting}")
    standby.stop()
    with cancelling_waits(own_postgres):
        assert not put(node, queue, "in doubt")
    standby.start()


@pytest.mark.parametrize("level", ["off", "local", "remote_write"])
def test_every_commit_waits_for_the_disks_whatever_the_server_s_level(
    own_postgres, start_cluster, level
):
    database, tables = own_postgres.admin, ["cells", "compartments", "journals", "nodes", "parts"]
    own_postgres.configure(synchronous_commit=level)
    [node] = start_cluster(1, database=database).nodes
    database.sql(NOTE_LEVELS, *(WATCH.format(table) for table in tables))
    Commands(node)("cell", "create", "shop")
    Commands(node)("cell", "assign", "shop", "sales")
    node.stop()
    noted = database.sql("SELECT DISTINCT * FROM levels ORDER BY 1")
    assert noted.split() == [f"{table}|on" for table in tables]


@pytest.mark.parametrize("setting", ["fsync", "full_page_writes"])
def test_a_setting_that_is_turned_off_under_a_node_stops_its_confirms(
    own_postgres, start_cluster, setting
):
    [node] = start_cluster(1, database=own_postgres.admin).nodes
    queue = Sdk(node).create_queue()
    own_postgres.configure(**{setting: "off"})
    assert not put(node, queue, "in doubt")
    eventually(lambda: f"set {setting} = on" in node.log, "the remedy")
    own_postgres.configure(**{setting: "on"})
    assert contents_once_served(node, queue)[-1] == "last"


def test_a_warning_that_greets_each_session_fails_no_commit(own_postgres, start_cluster):
    # As after an upgrade of the operating system.
    own_postgres.admin.sql("UPDATE pg_database SET datcollversion = '1'")
    [node] = start_cluster(1, database=own_postgres.admin).nodes
    assert put(node, Sdk(node).create_queue(), "confirmed")
    assert "WARNING" in own_postgres.log
    assert "warned" not in node.log
