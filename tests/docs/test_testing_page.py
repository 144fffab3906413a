"""The examples of docs/testing.md pass, and leave nothing behind."""

import json
import subprocess
import sys

from tests.cli.support import ephemeral
from tests.harness import ROOT, eventually, require

from .pages import blocks
from .shell import readers_environment

PAGE = (ROOT / "docs/testing.md").read_text()


def run_example(directory, language, name, *command):
    (program,) = blocks(PAGE, language)
    (directory / name).write_text(program)
    temporary = directory / "tmp"
    temporary.mkdir()
    env = readers_environment(TMPDIR=str(temporary))
    result = subprocess.run(
        [*command, name], cwd=directory, env=env, capture_output=True, text=True, timeout=90
    )
    assert result.returncode == 0, result.stdout + result.stderr
    eventually(lambda: not list(temporary.glob("fanq-*")), "the directory to go")
    return result.stdout


def test_the_pytest_fixture(tmp_path):
    output = run_example(tmp_path, "python", "test_orders.py", sys.executable, "-m", "pytest")
    assert "1 passed" in output


def test_the_node_example(tmp_path):
    require((ROOT / "node_modules/amqplib").exists(), "target/tools/node")
    (tmp_path / "node_modules").symlink_to(ROOT / "node_modules")
    output = run_example(tmp_path, "js", "orders.test.mjs", "node", "--test")
    assert "pass 1" in output


def test_the_line_has_the_fields_that_are_shown(tmp_path):
    def shape(value):
        return {k: shape(v) for k, v in value.items()} if isinstance(value, dict) else type(value)

    (shown,) = blocks(PAGE, "json")
    with ephemeral(tmp_path) as (_, server):
        assert shape(server) == shape(json.loads(shown))
