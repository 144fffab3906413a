"""A Celery worker with default settings, and with quorum queues."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests.harness import ROOT, eventually

from .celery_app import make_app
from .tables import fanq_only

NODE = "worker@localhost"
PREFETCH = 8


def celery(broker, *args):
    app = ["--app", "tests.amqp.celery_app", "--broker", broker.url]
    return [sys.executable, "-m", "celery", *app, *args]


@pytest.fixture
def queue_type():
    return "classic"


@pytest.fixture
def app(broker, monkeypatch, queue_type):
    """A client, once its worker runs."""
    monkeypatch.setenv("ON_QUORUM_QUEUES", "1" if queue_type == "quorum" else "")
    # These would win over the URL that is passed.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        monkeypatch.delenv(name)
    command = celery(broker, "worker", "--hostname", NODE, "--concurrency", str(PREFETCH // 4))
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True) as worker:
        try:
            with make_app(broker.url) as app:
                eventually(lambda: app.control.ping(timeout=0.5, limit=1), "the worker", 60)
                yield app
                app.backend.result_consumer.stop()
            worker.terminate()
            assert worker.wait(30) == 0
        finally:
            if worker.poll() is None:
                os.killpg(worker.pid, signal.SIGKILL)


@pytest.mark.parametrize("queue_type", ["classic", "quorum"])
def test_tasks_retries_countdowns_and_ping(broker, app):
    sums = [app.send_task("add", (n, n)) for n in range(50)]
    assert [result.get(30) for result in sums] == list(range(0, 100, 2))
    assert app.send_task("flaky").get(30) == 2
    with pytest.raises(ValueError, match="on purpose"):
        app.send_task("fail").get(30)

    started = time.monotonic()
    assert app.send_task("add", (1, 2), countdown=1).get(30) == 3
    assert time.monotonic() - started >= 1

    ping = celery(broker, "inspect", "ping", "--destination", NODE, "--timeout", "20")
    assert "pong" in subprocess.check_output(ping, cwd=ROOT, text=True)


@fanq_only
def test_tasks_that_count_down_do_not_use_up_the_prefetch(app):
    for _ in range(PREFETCH + 2):
        app.send_task("add", (0, 0), countdown=600, ignore_result=True)
    assert app.send_task("add", (1, 2)).get(30) == 3


@fanq_only
def test_a_task_that_is_printed_and_sent_again_runs(server, app):
    task = app.send_task("add", (1, 2), queue="parked", time_limit=60)
    printed = server.cli("receive", "parked", "--wait", "10", "--json").stdout
    assert server.cli("send", "celery", stdin=printed).returncode == 0
    assert task.get(30) == 3
