import pytest

from .support import World


@pytest.fixture(scope="package")
def shared_world(tmp_path_factory):
    with World(tmp_path_factory.mktemp("access")).running() as world:
        yield world


@pytest.fixture
def world(shared_world):
    """Queues outlive a test, so each test names its own and states its own rules."""
    users, start = dict(shared_world.access.users), len(shared_world.server.log)
    yield shared_world
    shared_world.access.users = users
    print(shared_world.server.log[start:])
    shared_world.broker.close()
