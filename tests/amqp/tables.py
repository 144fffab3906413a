"""Helps to write a test as a table."""

import pytest

fanq_only = pytest.mark.fanq_only


def rows(names, table):
    """Parametrizes a test by a dictionary, whose keys name the cases."""
    return pytest.mark.parametrize(names, list(table.values()), ids=list(table))
