import contextlib

import pytest

from tests.harness import require
from tests.harness.postgres import Postgres, find_programs
from tests.harness.proxy import Proxy

from .support import running


@pytest.fixture
def is_through_a_node():
    """`start_server` always gives an embedded server here."""
    return False


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def closing(cleanup):
    return lambda it: cleanup.enter_context(contextlib.closing(it))


@pytest.fixture
def new_database(databases, cleanup):
    return lambda: cleanup.enter_context(databases.lend())


@pytest.fixture
def start_cluster(tmp_path_factory, new_database, cleanup):
    """Starts clusters that end with the test: `start_cluster(3, "--max-queues", "2")`."""

    def start(size, *flags, database=None, **options):
        directory, database = tmp_path_factory.mktemp("cluster"), database or new_database()
        return cleanup.enter_context(running(directory, database, size, *flags, **options))

    return start


@pytest.fixture
def link_to(closing):
    """A network between nodes and a server: 2 ms there and back, at 110 MB/s."""
    return lambda server: closing(Proxy(server.port, 0.002, 110e6))


@pytest.fixture
def far_database(new_database, link_to):
    database = new_database()
    return database.at(link_to(database).port)


@pytest.fixture
def cluster_behind_proxy(new_database, link_to, start_cluster):
    """One node, and the proxy through which it alone reaches the database."""
    database = new_database()
    proxy = link_to(database)
    cluster = start_cluster(0, database=database.at(link_to(database).port))
    cluster.add_node(database.at(proxy.port))
    return cluster, proxy


@pytest.fixture
def own_postgres(cleanup):
    """A server for this test alone to harm."""
    require(find_programs(), "PostgreSQL")
    return cleanup.enter_context(Postgres())
