"""fanq answers as a real RabbitMQ does, but for the differences in docs/rabbitmq.md."""

import re

import pytest

from tests.harness import ROOT, rabbitmq, require

from .brokers import running
from .connection import Connection
from .examples import EXAMPLES
from .generator import generate
from .intended import RULES
from .matrix import argument_programs
from .program import PAUSE, RESTART
from .search import run, search

pytestmark = [
    pytest.mark.embedded_only("it starts its own two brokers"),
    pytest.mark.starts_first,
    pytest.mark.timeout(900),
]


@pytest.fixture
def brokers():
    require(rabbitmq.is_installed(), "RabbitMQ")
    with running() as started:
        yield started


def test_each_row_of_the_manual_has_a_rule_and_each_rule_a_row():
    page = (ROOT / "docs/rabbitmq.md").read_text()
    rows = re.findall(r"<!-- rule: ([a-z-]+) -->", page)
    assert sorted(rows) == sorted(set(RULES.rows.values()))


def test_random_programs_get_the_same_answers(brokers, record_property):
    report = search(brokers, generate(range(1, 401)) | argument_programs())
    record_property("measured", report.summary)
    assert report.is_clean, str(report)


def test_each_intended_difference_still_exists(brokers):
    assert sorted(EXAMPLES) == sorted(RULES.rows)
    unused = list(EXAMPLES)
    # A few of them depend on a race within RabbitMQ.
    for _ in range(5):
        results = run(brokers, [EXAMPLES[name] for name in unused], slowly=True)
        unused = [
            n for n, result in zip(unused, results, strict=True) if n not in result.rules_used
        ]
    assert unused == []


def test_a_planted_fault_is_found_and_shrunk(brokers, monkeypatch):
    read = Connection.read

    def read_without_redelivered(connection):
        is_fanq = connection.socket.getpeername()[1] == brokers.fanq.ports["amqp"]
        methods = read(connection)
        for method in methods if methods and is_fanq else ():
            method.fields.pop("redelivered", None)
        return methods

    monkeypatch.setattr(Connection, "read", read_without_redelivered)
    quick = {n: p for n, p in generate(range(1, 21)).items() if PAUSE not in p and RESTART not in p}
    report = search(brokers, quick, most_examples=1)
    [example] = report.examples.values()
    assert example.symptom.endswith("redelivered"), str(report)
    assert example.steps_taken <= 8, str(report)
