"""Node's amqplib."""

import subprocess
from pathlib import Path

import pytest

from tests.harness import ROOT, require

from .tables import fanq_only


@pytest.mark.parametrize(
    "scenario",
    ["routing", "deadLetters", "replies", "errors", pytest.param("tags", marks=fanq_only)],
)
def test_scenario(broker, scenario):
    require((ROOT / "node_modules/amqplib").exists(), "target/tools/node")
    script = Path(__file__).with_name("amqplib.mjs")
    subprocess.run(["node", script, broker.url, scenario], check=True, timeout=60)
