"""Damage is named, never served and never made worse, and a repair keeps all that is intact.

FANQ_TEST_DAMAGE_SEEDS=500 tries more than the few seeds that run by default.
"""

import contextlib
import json
import os
import random
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.harness import Server, eventually, run_fanq
from tests.harness.amqp import Broker

from .directories import flip, image, lines, report, run, send, serving
from .journal_files import append_batch, batches

SEEDS = int(os.environ.get("FANQ_TEST_DAMAGE_SEEDS", "16"))
CELL = Path("data/cells/default")


@dataclass
class Sample:
    directory: Path
    sent: dict[int, str]
    live: set[int]

    def copy_to(self, directory: Path) -> Path:
        shutil.copytree(self.directory / "data", directory / "data")
        return directory / CELL

    def work(self, server: Server) -> None:
        for _ in range(6):
            body = f"<message {len(self.sent)} {'x' * 200}>"
            self.sent[id := send(server, "q", body)] = body
            self.live.add(id)
        self.live -= {message["id"] for message in lines(server, "receive", "q", "-n", "1")}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A journal that is only a log, and one with checkpoints and a log after them."""
    log = Sample(tmp_path_factory.mktemp("log"), {}, set())
    with serving(log.directory) as server:
        run(server, "queue", "create", "q")
        log.work(server)
    both = Sample(tmp_path_factory.mktemp("checkpoints"), dict(log.sent), set(log.live))
    # A repair gives checkpoints without the 64 MiB of traffic that a server waits for.
    (log.copy_to(both.directory) / "seal").unlink()
    report("repair", both.directory / "data")
    shutil.rmtree(both.directory / "data/cells/default.damaged-1")
    with serving(both.directory) as server:
        both.work(server)
    return {"log": log, "checkpoints": both}


def stored(server):
    queues = json.loads(run(server, "--json", "queue", "list"))
    return {it["id"]: it for queue in queues for it in lines(server, "peek", queue["id"])}


def is_reported(cell, id):
    return any(run["firstId"] <= id <= run["lastId"] for run in cell["lostMessages"]) or any(
        gap["afterId"] < id < (gap["beforeId"] or id + 1) for gap in cell["lostBatches"]
    )


def segment_of(cell):
    (segment,) = cell.glob("*.segment")
    return segment


def repair_and_verify(directory, sample):
    """Returns what the repair said of the cell."""
    data, before = directory / "data", image(directory / CELL)
    (foreseen,) = report("check", data, status=1)["cells"]
    (cell,) = report("repair", data)["cells"]
    assert image(Path(cell.pop("originals"))) == before
    assert cell == foreseen
    assert not report("check", data)["damaged"]
    with serving(directory) as server:
        found = stored(server)
        assert {id: it["content"] for id, it in found.items()}.items() <= sample.sent.items()
        assert sample.live - found.keys() == {id for id in sample.live if is_reported(cell, id)}
        assert cell["lostBatches"] or found.keys() <= sample.live
        run(server, "queue", "create", "new")
        assert send(server, "new", "body") > max(sample.sent)
    return cell


@pytest.mark.parametrize("seed", range(SEEDS))
def test_damage_anywhere_is_named_and_repaired(samples, tmp_path, seed):
    rng = random.Random(seed)
    sample = samples[rng.choice(sorted(samples))]
    # The reserve is never read, so it cannot be damaged.
    files = sorted(path for path in sample.copy_to(tmp_path).iterdir() if path.name != "reserve")
    (file,) = rng.choices(files, [5 if path.suffix == ".segment" else 1 for path in files])
    how = rng.choice(["flip", "flip", "flip", "zero", "truncate", "delete"])
    content = file.read_bytes()
    offset = 0 if how == "delete" else rng.choice([at for at, byte in enumerate(content) if byte])
    if how == "flip":
        flip(file, offset, rng.randrange(8))
    elif how == "zero":
        file.write_bytes((content[:offset] + bytes(512) + content[offset + 512 :])[: len(content)])
    elif how == "truncate":
        os.truncate(file, offset)
    else:
        file.unlink()
    print(how, file.name, offset)
    data, damaged = tmp_path / "data", image(tmp_path / "data")
    # One checkpoint of two is a journal's ordinary state for a while.
    is_sound = (how, file.suffix) == ("delete", ".checkpoint")
    faults = report("check", data, status=int(not is_sound))["cells"][0]["faults"]
    assert is_sound or (faults[0]["file"], faults[0]["offset"] <= offset) == (str(file), True)
    assert image(data) == damaged

    shutil.copytree(data, tmp_path / "tried/data")
    server = Server(tmp_path / "tried")
    try:
        server.start()
    except AssertionError:
        assert not is_sound
        assert file.name in server.log
        assert "at offset" in server.log or "is missing" in server.log
        assert "`fanq repair`" in server.log
        assert image(server.data) == damaged
    else:
        with contextlib.closing(server):
            found = stored(server)
        assert found.keys() == sample.live
        for id, message in found.items():
            assert message.get("content") == sample.sent[id] or file.name in message["unreadable"]
    assert "panicked at" not in server.log
    if not is_sound:
        repair_and_verify(tmp_path, sample)


@pytest.mark.parametrize(
    ("name", "victim", "lost"),
    [
        ("log", b"<message 2 ", {"lostBatches": 1, "lostMessages": 0}),
        ("checkpoints", b"<message 2 ", {"lostBatches": 0, "lostMessages": 1}),
    ],
)
def test_one_flipped_body_costs_one_message(samples, tmp_path, name, victim, lost):
    segment = segment_of(samples[name].copy_to(tmp_path))
    flip(segment, segment.read_bytes().index(victim))
    assert "message 3" in run_fanq("check", "--data", tmp_path / "data").stdout
    cell = repair_and_verify(tmp_path, samples[name])
    assert {key: len(cell[key]) for key in lost} == lost
    assert cell["intactMessages"] == len(samples[name].live) - 1


@pytest.mark.parametrize("pattern", ["seal", "*.segment", "*2.checkpoint"])
def test_a_damaged_header_costs_nothing(samples, tmp_path, pattern):
    (file,) = samples["checkpoints"].copy_to(tmp_path).glob(pattern)
    flip(file, 33)
    cell = repair_and_verify(tmp_path, samples["checkpoints"])
    assert (cell["lostBatches"], cell["lostMessages"]) == ([], [])


def test_a_checkpoint_s_damaged_length_is_named_by_its_block(samples, tmp_path):
    file = max(samples["checkpoints"].copy_to(tmp_path).glob("*.checkpoint"))
    last_block = file.stat().st_size - 8
    flip(file, last_block + 4)
    (fault,) = report("check", tmp_path / "data", status=1)["cells"][0]["faults"]
    assert (fault["file"], fault["offset"]) == (str(file), last_block)


def test_messages_outlive_the_record_of_their_queue(samples, tmp_path):
    segment = segment_of(samples["log"].copy_to(tmp_path))
    for batch in batches(segment):
        if batch.kinds & {1, 4}:
            flip(segment, batch.end - 1)
    cell = repair_and_verify(tmp_path, samples["log"])
    assert (cell["name"], cell["recoveredQueues"]) == (None, ["recovered-1"])
    assert cell["intactMessages"] == len(samples["log"].live)


def test_ids_are_not_reused_when_the_whole_log_is_lost(samples, tmp_path):
    segment_of(samples["checkpoints"].copy_to(tmp_path)).unlink()
    assert repair_and_verify(tmp_path, samples["checkpoints"])["intactMessages"] == 0


def test_a_missing_default_cell_is_damage(samples, tmp_path):
    shutil.rmtree(samples["log"].copy_to(tmp_path))
    assert repair_and_verify(tmp_path, samples["log"])["name"] is None


def test_a_sound_directory_is_left_alone_also_after_a_crash(server):
    run(server, "queue", "create", "q")
    for command in ("check", "repair"):
        assert "in use" in run_fanq(command, "--data", server.data).stderr
        assert "not a data directory" in run_fanq(command, "--data", server.data / "no").stderr
    server.kill()
    segment = segment_of(server.data / "cells/default")
    append_batch(segment, b"torn")
    flip(segment, batches(segment)[-1].end - 1)
    before = image(server.data)
    for command in ("check", "repair"):
        assert report(command, server.data)["cells"][0]["tornBytes"] > 0
    assert image(server.data) == before


def test_a_newer_release_s_records_are_not_repaired_away(samples, tmp_path):
    append_batch(segment_of(samples["log"].copy_to(tmp_path)), b"\x7f")
    before = image(tmp_path)
    result = run_fanq("repair", "--data", tmp_path / "data")
    assert (result.returncode, "a newer fanq" in result.stderr) == (1, True)
    assert image(tmp_path) == before


@pytest.mark.parametrize("protocol", ["rest", "amqp"])
def test_damage_while_serving_withholds_only_what_it_hit(samples, tmp_path, protocol):
    sample = samples["log"]
    segment = segment_of(sample.copy_to(tmp_path))
    victim = max(sample.live)
    offset = segment.read_bytes().index(sample.sent[victim].encode())
    expected = [sample.sent[id] for id in sorted(sample.live - {victim})]
    with serving(tmp_path) as server:
        flip(segment, offset)
        if protocol == "rest":
            output = server.cli("--json", "receive", "q").stdout
            assert [json.loads(line)["content"] for line in output.splitlines()] == expected
        else:
            with contextlib.closing(Broker(server.ports["amqp"])) as broker:
                broker.channel().consume(auto_ack=False).expect(*expected)
        eventually(lambda: segment.name in server.log, "the damage to be logged")
        assert "`fanq check`" in server.log
        kept = lines(server, "peek", "q") + lines(server, "peek", "q", "--dead")
        assert victim in [message["id"] for message in kept]


@pytest.mark.parametrize("what", ["segment", "cell"])
def test_nothing_is_confirmed_into_a_deleted_file(samples, tmp_path, what):
    cell = samples["log"].copy_to(tmp_path)
    gone = segment_of(cell) if what == "segment" else cell
    with serving(tmp_path) as server:
        send(server, "q", "before")
        shutil.copytree(cell, tmp_path / "copy")
        (Path.unlink if what == "segment" else shutil.rmtree)(gone)
        assert server.cli("send", "q", "after").returncode == 1
        eventually(lambda: server.log.count("is missing") > 1, "a recovery to be refused")
        assert f"{gone.name} is missing" in server.log
        assert (server.request("GET", "/healthz").status, gone.exists()) == (503, False)

        (tmp_path / "copy" / gone.relative_to(cell)).rename(gone)
        eventually(lambda: server.request("GET", "/healthz").status == 200, "the cell to recover")
        assert lines(server, "peek", "q")[-1]["content"] == "before"
