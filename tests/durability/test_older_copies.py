"""An older or shorter copy of a segment is refused as damage, so nothing confirmed goes unseen."""

import os
import shutil

import pytest

from tests.cli.support import one_line_error
from tests.harness import eventually, run_fanq
from tests.harness.disk import tmpfs
from tests.harness.sdk import Sdk

from .directories import flip, image, lines, report, run, send, serving
from .journal_files import batches

CELL = "cells/default"
FIRST = f"{CELL}/0000000001.segment"


def refused_start(data):
    before = image(data)
    result = run_fanq(
        "serve", "--data", data, "--http", "127.0.0.1:0", "--log-level", "off", timeout=10
    )
    assert image(data) == before
    assert "`fanq repair`" in result.stderr
    return one_line_error(result)


def assert_repair_names(directory, lost):
    (cell,) = report("repair", directory / "data")["cells"]
    named = [(it["firstId"], it["lastId"]) for it in cell["lostMessages"]]
    named += [(it["afterId"] + 1, (it["beforeId"] or lost + 1) - 1) for it in cell["lostBatches"]]
    assert any(first <= lost <= last for first, last in named), cell
    with serving(directory) as server:
        assert lines(server, "peek", "q")[0]["content"] == "in the copy"


def copy_between_two_messages(server, *, is_stopped=False):
    """Gives the copy, and the id of the message that it lacks."""
    run(server, "queue", "create", "q")
    send(server, "q", "in the copy")
    if is_stopped:
        server.stop()
    copy = shutil.copytree(server.data, server.data.with_name("copy"))
    if is_stopped:
        server.start()
    return copy, send(server, "q", "confirmed later")


def put_back(how, copy, data):
    segment = data / FIRST
    if how == "cut short":
        return os.truncate(segment, batches(segment)[-1].offset)
    if how == "with its directory":
        shutil.rmtree(data / CELL)
        return (copy / CELL).rename(data / CELL)
    if how == "after a delete":
        segment.unlink()
    elif how == "after a move":
        segment.rename(data / "aside")
    return shutil.copyfile(copy / FIRST, segment)


@pytest.mark.parametrize(
    "how", ["over the file", "after a delete", "after a move", "with its directory", "cut short"]
)
def test_a_running_server_refuses_it_as_its_last_segment(tmp_path, how):
    with serving(tmp_path) as server:
        copy, lost = copy_between_two_messages(server)
        put_back(how, copy, server.data)
        assert server.cli("send", "q", "after").returncode == 1
        eventually(lambda: "the seal says that it was synced" in server.log, "a refused recovery")
        assert server.request("GET", "/healthz").status == 503
        server.kill()
    assert f"{FIRST} is damaged" in refused_start(server.data)
    assert_repair_names(tmp_path, lost)


@pytest.mark.parametrize("how", ["over the file", "cut short"])
def test_a_start_after_a_crash_refuses_it_as_its_last_segment(tmp_path, how):
    with serving(tmp_path) as server:
        copy, lost = copy_between_two_messages(server)
        server.kill()
    put_back(how, copy, server.data)
    assert f"{FIRST} is damaged" in refused_start(server.data)
    assert_repair_names(tmp_path, lost)


def test_damage_to_the_last_confirmed_batch_is_not_taken_for_a_tear(tmp_path):
    with serving(tmp_path) as server:
        copy_between_two_messages(server)
        server.kill()
    flip(server.data / FIRST, batches(server.data / FIRST)[-1].end - 1)
    assert f"{FIRST} is damaged" in refused_start(server.data)


@pytest.mark.parametrize("is_stopped", [False, True], ids=["copied running", "copied stopped"])
@pytest.mark.parametrize("place", ["replayed", "before the checkpoint"])
def test_an_earlier_segment_is_refused_when_read_and_at_a_start(tmp_path, place, is_stopped):
    # A small disk has small segments, and checkpoints early.
    with tmpfs(tmp_path, 64):
        with serving(tmp_path) as server:
            copy, lost = copy_between_two_messages(server, is_stopped=is_stopped)
            # Enough that these survivors are not copied forward.
            Sdk(server).find_queue("q").put(*["x" * 200_000] * 12)
            churn = Sdk(server).create_queue("churn")
            while place != "replayed" and len(list((server.data / CELL).glob("*.checkpoint"))) < 2:
                churn.put(*["x" * 200_000] * 5)
                churn.purge()
            server.restart()
            shutil.copyfile(copy / FIRST, server.data / FIRST)
            peeked = {it["id"]: it for it in lines(server, "peek", "q")}
            assert (
                "older or shorter copy" in peeked[lost]["unreadable"]
                or "ends too early" in peeked[lost]["unreadable"]
            )
        assert f"{FIRST} is damaged" in refused_start(server.data)
        assert_repair_names(tmp_path, lost)


@pytest.mark.parametrize("which", ["default", "other", "all"])
def test_a_cell_whose_whole_directory_is_gone_stops_the_start(tmp_path, which):
    with serving(tmp_path) as server:
        for cell in ("other", "deleted"):
            run(server, "cell", "create", cell)
        run(server, "cell", "delete", "deleted")
    cells = server.data / "cells"
    (other,) = set(cells.iterdir()) - {cells / "default"}
    gone = {"default": cells / "default", "other": other, "all": cells}[which]
    gone.rename(tmp_path / "aside")
    result = run_fanq("serve", "--data", server.data, "--http", "127.0.0.1:0", timeout=10)
    assert f"{other if which == 'other' else cells / 'default'} is missing" in result.stderr
    assert report("check", server.data, status=1)["damaged"]

    (tmp_path / "aside").rename(gone)
    with serving(tmp_path) as server:
        assert "other" in run(server, "cell", "list")
    shutil.rmtree(other)
    report("repair", server.data)
    with serving(tmp_path) as server:
        assert f"recovered-{other.name}" in run(server, "cell", "list")


def test_a_backup_that_has_lost_a_cell_does_not_pass(server, tmp_path):
    run(server, "cell", "create", "other")
    report("backup", server.data, tmp_path / "copy")
    (other,) = set((tmp_path / "copy/cells").iterdir()) - {tmp_path / "copy" / CELL}
    shutil.rmtree(other)
    assert report("check", tmp_path / "copy", status=1)["damaged"]
