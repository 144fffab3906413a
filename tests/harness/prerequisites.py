"""Decides what happens to a test that lacks its client, its server or a privilege."""

import os
from typing import NoReturn


def require(present: object, what: str) -> None:
    if not present:
        cannot_test(f"{what} is not installed")


def cannot_test(reason: str) -> NoReturn:
    """Skips the test, except in CI, where a skip would pass for coverage."""
    import pytest

    message = f"NOT TESTED: {reason}"
    if os.environ.get("CI"):
        pytest.fail(message, pytrace=False)
    pytest.skip(message)
