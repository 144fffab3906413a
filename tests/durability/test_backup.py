"""A backup taken under load holds all that was confirmed before it began."""

import contextlib
import fcntl
import itertools
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import eventually, run_fanq
from tests.harness.amqp import Broker

from .directories import flip, image, lines, report, run, send, serving

FILLER = "x" * (1 << 20)


@contextlib.contextmanager
def load(server, confirmed):
    """Keeps numbered messages among filler that dies at once, so that segments are reused."""
    done = threading.Event()

    def publish():
        with contextlib.closing(Broker(server.ports["amqp"])) as broker:
            channel = broker.channel()
            channel.confirm_delivery()
            channel.declare("kept")
            channel.declare("filler", max_length=1)
            for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
                channel.send(FILLER, key="filler")
                channel.send(str(number), key="kept")
                confirmed.append(str(number))

    with ThreadPoolExecutor(1) as pool:
        publishing = pool.submit(publish)
        try:
            yield
        finally:
            done.set()
        publishing.result()


def test_a_backup_under_load_restores(start_server, tmp_path):
    server = start_server(listen=["amqp"])
    cell, confirmed = server.data / "cells/default", []
    run(server, "cell", "create", "other")
    run(server, "queue", "create", "aside", "--cell", "other")
    send(server, "aside", "in another cell")

    # As a slow backup would, this holds the segments through two checkpoints and a copy-forward.
    held = os.open(cell, os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_SH)
    with load(server, confirmed):
        eventually((cell / "0000000006.segment").exists, "five full segments", timeout=120)
        assert (cell / "0000000001.segment").exists()
        os.close(held)
        eventually(lambda: not (cell / "0000000001.segment").exists(), "trimming", timeout=60)
        before = len(confirmed)
        assert not report("backup", server.data, tmp_path / "data")["damaged"]
    assert len(confirmed) > before

    def assert_restores():
        with serving(tmp_path) as restored:
            kept = [message["content"] for message in lines(restored, "peek", "kept")]
            assert len(kept) >= before
            assert kept == confirmed[: len(kept)]
            assert lines(restored, "peek", "aside")[0]["content"] == "in another cell"

    assert_restores()
    # The older checkpoint and the log behind it make up for the newer, though segments are gone.
    flip(max(tmp_path.glob("data/cells/default/*.checkpoint")), 100)
    cells = report("repair", tmp_path / "data")["cells"]
    assert [(it["lostBatches"], it["lostMessages"]) for it in cells] == [([], [])] * 2
    assert_restores()
    shutil.rmtree(tmp_path / "data")


@pytest.mark.parametrize("occupant", ["target", "target/file"])
def test_a_backup_overwrites_nothing(server, tmp_path, occupant):
    (tmp_path / occupant).parent.mkdir(exist_ok=True)
    (tmp_path / occupant).write_text("mine")
    before = image(tmp_path)
    result = run_fanq("backup", tmp_path / "target", env={"FANQ_DATA": str(server.data)})
    assert (result.returncode, "is not empty" in result.stderr) == (1, True)
    assert image(tmp_path) == before


def test_a_backup_of_damage_fails_and_keeps_what_follows_it(server, tmp_path):
    run(server, "queue", "create", "q")
    for body in ("first", "second", "third"):
        send(server, "q", body)
    (segment,) = server.data.glob("cells/default/*.segment")
    flip(segment, segment.read_bytes().index(b"second"))
    assert report("backup", server.data, tmp_path / "data", status=1)["damaged"]
    report("repair", tmp_path / "data")
    with serving(tmp_path) as restored:
        assert [it["content"] for it in lines(restored, "peek", "q")] == ["first", "third"]
