import pytest

# The harness asserts too, and its failures should show their values.
pytest.register_assert_rewrite("tests.harness")
