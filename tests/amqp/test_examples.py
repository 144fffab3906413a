"""Runs the tag recipes in examples/, which is also how the Java client is tested."""

import os
import subprocess

import pytest

from tests.harness import ROOT, require

from .tables import fanq_only


@fanq_only
@pytest.mark.parametrize("language", ["python", "java"])
def test_the_tag_recipe(broker, language):
    require((ROOT / "target/tools" / language / "installed").exists(), f"target/tools/{language}")
    environment = {**os.environ, "FANQ_AMQP_URL": broker.url}
    command = [ROOT / "examples/run", f"{language}-tags"]
    output = subprocess.check_output(command, env=environment, text=True, timeout=120)
    assert sorted(output.splitlines()[1:]) == [
        "tag1 got job 2",
        "tag1 got job 5",
        "tag2 got job 0",
        "tag2 got job 1",
        "tag3 got job 3",
        "tag3 got job 4",
    ]
