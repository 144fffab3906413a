import pytest

from tests.harness.sdk import Sdk


@pytest.fixture
def sdk(server):
    return Sdk(server)


@pytest.fixture
def queue(sdk):
    """A queue with default settings and no capabilities."""
    return sdk.create_queue()


@pytest.fixture
def fanout(sdk):
    """A queue with the consumer-groups capability."""
    return sdk.create_queue("fanout", groups=True)
