"""Directories and databases that earlier releases wrote open whole. See old_data/."""

import contextlib
import json
import lzma
import re

import pytest

from tests.harness import ROOT
from tests.harness.amqp import Broker
from tests.harness.cluster import Node

from .directories import flip, lines, report, run, serving
from .journal_files import batches, records, sections
from .old_data.make import CELLS, HERE, contents, unpack

NAMES = sorted(path.stem for path in HERE.glob("*.json"))
DUMPS = sorted(path.name.removesuffix(".sql.xz") for path in HERE.glob("*.sql.xz"))


def assert_holds(directory, name):
    with serving(directory) as server:
        assert_serves(server, name)


def assert_serves(server, name):
    expected, found = json.loads((HERE / f"{name}.json").read_text()), contents(server)
    # Later releases may print more, but never less.
    printed = iter(found["topology"])
    assert all(line in printed for line in expected["topology"]), found["topology"]
    assert found["users"] == expected.get("users", [])
    assert found["backlogs"].keys() == expected["backlogs"].keys()
    for place, messages in expected["backlogs"].items():
        for old, new in zip(messages, found["backlogs"][place], strict=True):
            assert {key: new.get(key) for key in old} == old, place


@pytest.mark.parametrize("name", NAMES)
def test_old_data_opens_whole(tmp_path, name):
    assert not report("check", unpack(name, tmp_path))["damaged"]
    assert_holds(tmp_path, name)


@pytest.mark.parametrize("name", NAMES)
def test_a_repair_carries_every_kind_of_state_over(tmp_path, name):
    for seal in unpack(name, tmp_path).glob("cells/*/seal"):
        flip(seal, 0)
    assert all(cell["originals"] for cell in report("repair", tmp_path / "data")["cells"])
    assert_holds(tmp_path, name)


@pytest.mark.parametrize("name", DUMPS)
def test_an_old_database_opens_whole(tmp_path, databases, name):
    script = tmp_path / "dump.sql"
    script.write_bytes(lzma.decompress((HERE / f"{name}.sql.xz").read_bytes()))
    with databases.lend() as database, contextlib.closing(Node(tmp_path, database)) as node:
        database.sql(f"\\include {script}")
        node.start()
        assert_serves(node, name)
        assert node.request("GET", "/v1/cluster").json["cells"][1]["compartments"] == ["assigned"]


def numbers_in(path, pattern):
    found = {int(it) for it in re.findall(pattern, (ROOT / "crates" / path).read_text(), re.M)}
    assert found, f"{path} has changed its shape"
    return found


def test_old_data_has_every_version_record_and_section(tmp_path):
    versions, kinds, section_kinds, catalogue = set(), set(), set(), set()
    for name in NAMES:
        for cell in unpack(name, tmp_path / name).glob("cells/*"):
            versions.add(int.from_bytes((cell / "seal").read_bytes()[8:12], "little"))
            checkpoints = sorted(cell.glob("*.checkpoint"))
            for kind, items in sections(checkpoints[-1]) if checkpoints else ():
                section_kinds.add(kind)
                catalogue.update(kind for kind, _ in records(items if kind == 1 else b""))
            # Only without a checkpoint is every batch sure to be replayed.
            for segment in () if checkpoints else cell.glob("*.segment"):
                kinds.update(*(batch.kinds for batch in batches(segment)))
    assert numbers_in("journal/src/files/format.rs", r"VERSION: u32 = (\d+)") <= versions
    assert len(DUMPS) >= max(numbers_in("postgres/src/schema.rs", r"VERSION: i32 = (\d+)"))
    assert numbers_in("engine/src/format/records.rs", r"^ +(\d+) => Self::") == kinds
    assert numbers_in("engine/src/format/snapshot.rs", r": u8 = (\d+);") == section_kinds
    assert catalogue >= {1, 2, 4, 6, 8, 14, 16, 19, 24, 25}


@pytest.mark.parametrize("cell", CELLS)
def test_a_history_in_old_data_can_be_replayed(tmp_path, cell):
    unpack("v1d", tmp_path)
    with serving(tmp_path) as server:
        recent = ("recent", "--cell", cell, "--group", "primary")
        assert [it["content"] for it in lines(server, "peek", *recent)] == ["replayed"]
        which = ":order > 0 AND :order < 5"
        run(server, "replay", *recent, "--since", "2000-01-01T00:00:00Z", "--filter", which)
        found = [it["content"] for it in lines(server, "peek", *recent)]
        assert found == ["consumed", "moved", "replayed", "purged"]


@pytest.mark.parametrize("cell", CELLS)
def test_a_deleted_queue_s_dead_letter_in_old_data_still_arrives(tmp_path, cell):
    unpack("v1b", tmp_path)
    with serving(tmp_path) as server, contextlib.closing(Broker(server.ports["amqp"])) as broker:
        broker.channel(cell).consume("full", auto_ack=True).expect("arrives", "waits")
