import contextlib

import pytest

from tests.harness.access import AccessFile

from .support import ADMIN, Site


@pytest.fixture
def access(tmp_path):
    access = AccessFile(tmp_path)
    access.add_user(ADMIN.name, "admins", password=ADMIN.password)
    access.write("Allow group admins to manage queues in tenancy")
    return access


@pytest.fixture
def server(start_server, access):
    return start_server(access=access, listen=["amqp", "stomp"])


@pytest.fixture
def site(server):
    with contextlib.closing(Site(server.ports, server)) as site:
        yield site
