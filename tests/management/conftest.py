import contextlib

import pytest

from .support import Site, file_of_the_admin


@pytest.fixture
def access(tmp_path):
    return file_of_the_admin(tmp_path)


@pytest.fixture
def server(start_server, access):
    return start_server(access=access, listen=["amqp", "stomp"])


@pytest.fixture
def site(server):
    with contextlib.closing(Site(server.ports, server)) as site:
        yield site
