import pytest

from .support import Commands


@pytest.fixture
def fanq(server):
    """The commands, on a server that has one empty queue, `orders`."""
    commands = Commands(server)
    commands("queue", "create", "orders")
    return commands
