"""The dashboard and the alert rules ask only for what the server reports."""

import json
import re

import pytest

from tests.harness import ROOT

DEPLOY = ROOT / "deploy"


@pytest.fixture
def reported(server):
    """The labels of each metric."""
    assert server.cli("queue", "create", "orders", "--tag-header", "tag").returncode == 0
    assert server.cli("send", "orders", "hello", "-a", "tag=fax").returncode == 0
    return {name: set(labels) for name, labels, _ in server.metrics().samples}


@pytest.mark.parametrize("file", ["alerts.yml", "dashboard.json"])
def test_every_metric_is_reported(reported, file):
    named = set(re.findall(r"fanq_\w+", (DEPLOY / file).read_text()))
    assert "fanq_dropped_messages_total" in named
    assert named - reported.keys() == set()


def test_every_label_in_a_panel_is_reported(reported):
    for panel in json.loads((DEPLOY / "dashboard.json").read_text())["panels"]:
        for target in panel["targets"]:
            metric = re.findall(r"fanq_\w+", target["expr"])[0]
            used = re.findall(r"(\w+)(?:=~|}})", target["expr"] + target["legendFormat"])
            assert set(used) - {"instance"} <= reported[metric], panel["title"]
