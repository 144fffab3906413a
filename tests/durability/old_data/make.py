"""Makes a data directory with every kind of record and of state, and notes what it holds.

    python -m tests.durability.old_data.make NAME

writes NAME.tar.xz and NAME.json here. Add a pair when the format gains a version or a kind, and
never replace one. All cells are set to the year 2200: a cell's time never goes backward, so
nothing in them expires.
"""

import contextlib
import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from pika import spec

from tests.harness import Server, eventually
from tests.harness.amqp import Broker

from ..directories import lines, report, run, serving
from ..journal_files import append_batch, batches, number, records

HERE = Path(__file__).parent
YEAR_2200 = 7_258_118_400_000
CELLS = ("/", "log")
CLOCK, PUBLISHED, COPIED_FORWARD, HISTORY_TRIMMED = 2, 9, 13, 27
REPLAY_STARTED, ERASED, SCRUB_STARTED, SCRUB_ENDED = 28, 29, 30, 31


def contents(server: Server) -> dict:
    """The topology, the stored users, and every message in every backlog and history."""
    backlogs = {}
    for queue in json.loads(run(server, "--json", "queue", "list")):
        listing = ("--json", "group", "list", queue["id"])
        eventually(lambda it=listing: not backfilling(run(server, *it)), "the backfills")
        groups = [group["displayName"] for group in json.loads(run(server, *listing))]
        places = [("--group", group) for group in groups] or [()]
        for place in [*places, *[(*it, "--dead") for it in places], ("--unmatched",)]:
            if messages := lines(server, "peek", queue["id"], *place):
                backlogs[" ".join([queue["id"], *place])] = messages
        if json.loads(run(server, "--json", "queue", "show", queue["id"]))["history"]:
            backlogs[f"{queue['id']} --history"] = lines(server, "peek", queue["id"], "--history")
            traces = lines(server, "trace", queue["id"], "--filter", ":order")
            backlogs[f"{queue['id']} traces"] = [
                # The wording of a reason may change.
                {key: value for key, value in group.items() if key != "reason"}
                for trace in traces
                for group in trace["groups"]
            ]
    users = server.request("GET", "/v1/users").json["items"]
    return {"topology": run(server, "export").splitlines(), "backlogs": backlogs, "users": users}


def backfilling(groups: str) -> bool:
    return any(group.get("backfillingMessages") for group in json.loads(groups))


def work(server: Server, cell: str) -> None:
    def fanq(command: str) -> None:
        run(server, *command.split(), "--cell", cell)

    fanq("queue create orders --retention 7d --visibility 12h --keep-unmatched --dedup-window 1h")
    fanq("group create orders eu --filter :eu --max-deliveries 1")
    fanq("group create orders gone --filter :eu --backoff 1s..5m")
    for body in ("dead", "leased", "deleted"):
        fanq(f"send orders {body} -a eu=1 --channel {body}")
    for body in ("once", "twice"):
        fanq(f"send orders {body} -a eu=1 --dedup-id a")
    fanq("send orders delayed --delay 1d -a eu=1")
    fanq("receive orders --group eu --channel dead --no-ack --visibility 1s")
    eventually(lambda: lines(server, *f"peek orders --group eu --dead --cell {cell}".split()), "it")
    fanq("receive orders --group eu --channel leased --no-ack")
    fanq("receive orders --group eu --channel deleted")
    fanq("queue purge orders --group gone")
    fanq("group delete orders gone")
    fanq("group update orders primary --disable")
    fanq("send orders unmatched -a late=1")
    fanq("send orders unwanted")
    fanq("queue create gone")
    fanq("group create gone none --filter :never")
    fanq("group update gone primary --disable")
    fanq("send gone dropped")
    fanq("queue delete gone")
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        channel = broker.channel(cell)
        channel.confirm_delivery()
        channel.declare("jobs", max_priority=5, dead_letter_exchange="events", tag_header="tag")
        for exchange in ("events", "gone"):
            channel.exchange_declare(exchange, "topic", durable=True)
            channel.queue_bind("jobs", exchange, "job.*")
        channel.exchange_delete("gone")
        channel.exchange_bind("events", "amq.fanout")
        channel.send("job", exchange="events", key="job.a", priority=3, headers={"tag": "t"})
        delete_under_dead_letters(broker, cell)
    fanq("queue update jobs --dead-letter-exchange other --max-length 9")
    fanq("exchange update events --alternate-exchange other")
    fanq("queue create capped")
    fanq("send capped spared")
    fanq("queue-policy set cap ^capped message-ttl=1h tag-header=team --priority 2")
    fanq("queue-policy set cap ^capped max-length=5 --operator")
    fanq("queue-policy set gone ^gone max-length=1")
    fanq("queue-policy delete gone")
    fanq("exchange create spread --type x-consistent-hash --hash-header key")
    fanq("exchange create later --type x-delayed-message --delayed-type topic")
    fanq("user grant app --read ^capped")
    run(server, "cell", "update", cell, "--default-queue-type", "quorum")
    fanq("group create orders late --filter :late --backfill")
    have_a_bad_day(server, cell)


def have_a_bad_day(server: Server, cell: str) -> None:
    def fanq(command: str) -> None:
        run(server, *command.split(), "--cell", cell)

    fanq("queue create recent --history 7d --max-history-bytes 2KiB")
    fanq("group create recent paused --pause --filter :order<5")
    fanq(f"send recent {'x' * 1500} -a order=0")
    for order, body in enumerate(("consumed", "moved", "replayed", "purged", "erased"), 1):
        fanq(f"send recent {body} -a order={order}")
    fanq("receive recent --filter :order=1")
    fanq("move recent capped --filter :order=2")
    fanq("queue purge recent --yes")
    fanq("replay recent --group primary --since 2000-01-01T00:00:00Z --filter :order=3")


def delete_under_dead_letters(broker: Broker, cell: str) -> None:
    """One dead letter arrives after its queue has gone, and one waits for room."""
    channel = broker.channel(cell)
    channel.confirm_delivery()
    channel.declare("full", max_length=1, overflow="reject-publish")
    to_full = {"dead_letter_exchange": "", "dead_letter_routing_key": "full"}
    for name in ("gone", "kept"):
        channel.declare(name, queue_type="quorum", dead_letter_strategy="at-least-once", **to_full)
    channel.send("arrives", "waits", key="gone")
    wire = broker.socket()
    wire.log_in()
    wire.tune(vhost=cell)
    wire.expect("Connection.OpenOk")
    wire.call(spec.Channel.Open())
    for _ in range(2):
        wire.call(spec.Basic.Get(queue="gone"))
    wire.send(spec.Basic.Nack(2, multiple=True, requeue=False), spec.Queue.Delete(queue="gone"))
    wire.expect("Queue.DeleteOk")
    eventually(lambda: channel.count("full"), "the first dead letter")


def have_an_erasure(server: Server) -> None:
    """In a cell of its own, since a scrub takes checkpoints. It ends a segment early."""
    for command in (
        "queue create people",
        "send people erased -a name=a",
        "send people kept",
        "erase people --filter :name --yes",
        "send people spared",
        "erase people --filter :name --yes",
    ):
        run(server, *command.split(), "--cell", "scrubbed")


def make(directory: Path) -> None:
    data = directory / "data"

    def segments() -> list[Path]:
        return sorted(data.glob("cells/*/*.segment"))

    with serving(directory) as server:
        run(server, "cell", "create", "log")
        (log,) = (it for it in segments() if it.parent.name != "default")
        run(server, "cell", "create", "scrubbed")
        server.request("POST", "/v1/users", {"name": "app", "password": "secret"})
    for segment in segments():
        append_batch(segment, number(CLOCK) + number(YEAR_2200))
    with serving(directory) as server:
        for cell in CELLS:
            work(server, cell)
        have_an_erasure(server)
        server.kill()

    # A repair checkpoints the default cell, here as a crash in its replay would have left it.
    (segment,) = data.glob("cells/default/*.segment")
    os.truncate(segment, next(it for it in batches(segment) if REPLAY_STARTED in it.kinds).end)
    (segment.parent / "seal").unlink()
    report("repair", data)
    shutil.rmtree(data / "cells/default.damaged-1")
    with serving(directory) as server:
        run(server, "send", "orders", "after the checkpoint", "-a", "eu=1", "--cell", "/")
        contents(server)

    # A server copies forward only after hundreds of megabytes.
    found = [record for batch in batches(log) for record in records(batch.records)]
    published = [values for kind, values in found if kind == PUBLISHED]
    id, *_, payload = published[0]
    append_batch(log, number(COPIED_FORWARD) + number(id) + number(len(payload)) + payload)

    # A real erasure's checkpoints would keep its records from being replayed.
    queue = next(values[0] for kind, values in found if kind == HISTORY_TRIMMED)
    id = next(values[0] for values in published if values[-1].endswith(b"erased"))
    append_batch(log, b"".join(map(number, (ERASED, queue, id, 1, SCRUB_STARTED, SCRUB_ENDED))))


def unpack(name: str, directory: Path) -> Path:
    with tarfile.open(HERE / f"{name}.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (directory / member.name).parent.mkdir(parents=True, exist_ok=True)
            (directory / member.name).write_bytes(archive.extractfile(member).read())
    return directory / "data"


def main(name: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(scratch))
        with tarfile.open(HERE / f"{name}.tar.xz", "x:xz") as archive:
            archive.add(Path(scratch, "data"), "data", filter=anonymous)
        with serving(Path(scratch)) as server:
            (HERE / f"{name}.json").write_text(json.dumps(contents(server), indent=1) + "\n")


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname, member.mtime = 0, 0, "", "", 0
    return member


if __name__ == "__main__":
    main(sys.argv[1])
