"""Three nodes under load lose nothing, undo no delete, and serve again soon, whatever fails.

The database is a network away. Each kind of failure strikes once while a large backlog drains.

Each test adds its measured gap to the summary at the end of the run. For a heavier load:

FANQ_CLUSTER_RUSH_SECONDS=10 scripts/test clients tests/cluster/test_failures.py -n0
"""

import contextlib
import http.client
import json
import shutil
import time

import pytest
from pika.spec import Basic, Confirm

from tests.harness import eventually
from tests.harness.amqp import Broker
from tests.harness.sdk import Sdk
from tests.harness.wire import publish

from .load import Load, UnavailableError
from .support import messages_of, start_request

BACK_WITHIN = 10
SERVES_FOR = 4
HANDED_OVER_WITHIN = 2
BACKLOG = 100_000
HEAD = "SELECT next_sequence FROM fanq.journals"


@pytest.fixture
def start_load(closing):
    def start(nodes, backlog=0):
        load = closing(Load(nodes, backlog))
        load.warm_up()
        return load

    return start


@pytest.fixture
def judge(record_property):
    """Ends a test: all nodes serve, the ledger holds, and the gaps were short."""

    def judge(load, *gaps, within=BACK_WITHIN):
        load.await_all()
        record_property(
            "measured",
            f"gap {', '.join(f'{gap:.1f}' for gap in gaps)} s; "
            f"slowest answer {load.slowest_answer:.1f} s; "
            f"{len(load.ledger.confirmed)} confirmed; errors {dict(load.errors)}",
        )
        stored = load.audit()
        assert max(gaps) < within
        return stored

    return judge


def test_the_owner_is_killed_and_its_files_are_wiped(
    start_cluster, far_database, start_load, judge
):
    cluster = start_cluster(3, database=far_database)
    load, victim = start_load(cluster.nodes, BACKLOG), cluster.owner()
    # Under load the last commit is seldom confirmed, so only quiet cells would show its loss.
    victim.take("/")
    sdk = Sdk(cluster.other_than(victim))
    for cell in ("put", "deleted"):
        cluster.create_cell(cell, on=victim)
    kept, emptied = (sdk.create_queue(compartment_id=cell) for cell in ("put", "deleted"))
    for queue in (kept, emptied):
        queue.put("last")
    emptied.delete(emptied.get_one())

    load.excuse(victim)
    gap = load.gap_across(victim.kill, victim)
    assert cluster.owner() is not victim
    shutil.rmtree(victim.data, ignore_errors=True)
    victim.start()
    judge(load, gap)
    assert (kept.counts(), emptied.counts()) == ((1, 0, 0), (0, 0, 0))


def test_the_owner_is_frozen_past_its_lease(
    start_cluster, far_database, start_load, judge, closing, cleanup
):
    cluster = start_cluster(3, database=far_database)
    load, victim = start_load(cluster.nodes, BACKLOG), cluster.owner()
    other = cluster.other_than(victim)
    # A refused commit stops its cell whatever the lease says, so the reader has a cell of its own.
    victim.take("/")
    broker, baits, wires = closing(Broker(victim.ports["amqp"])), [], []
    for cell in ("read", "written"):
        cluster.create_cell(cell, on=victim)
        baits.append(Sdk(other).create_queue("bait", compartment_id=cell))
        wires.append(wire := broker.wire(vhost=cell))
        wire.call(Confirm.Select())
        for delivery_mode in (2, 1, 2):
            wire.call(publish(b"old", "bait", delivery_mode=delivery_mode), "Basic.Ack")
    (reader, writer), bait = wires, baits[1]
    reader.call(Basic.Qos(prefetch_count=1))
    reader.call(Basic.Consume(queue="bait", consumer_tag="c"))
    [held] = reader.expect("Basic.Deliver")

    load.excuse(victim)
    with contextlib.ExitStack() as freeze:
        gap = load.gap_across(lambda: freeze.enter_context(victim.frozen()), victim)
        assert victim not in [cluster.owner(cell, via=other) for cell in cluster.cells(other)]
        for each in baits:
            each.delete_batch([message.receipt for message in each.get()])
            assert each.counts() == (0, 0, 0)
        # All this waits in the sockets of a process that believes it is the owner.
        reader.send(Basic.Ack(held.delivery_tag))
        writer.send(*[publish(b"stale", "bait", delivery_mode=mode) for mode in (1, 2)])
        late = json.dumps({"messages": [{"content": "late"}]})
        peek = f"/v1/queues/{bait.id}/messages"
        requests = [
            cleanup.enter_context(start_request(victim, *request))
            for request in [
                ("POST", messages_of(bait), late),
                ("GET", f"{messages_of(bait)}?timeoutInSeconds=0&visibilityInSeconds=0"),
                ("GET", peek),
            ]
        ]

    for last_word in filter(None, [wire.receive() for wire in wires]):
        assert last_word.NAME == "Connection.Close"
        assert last_word.reply_code == 320
    answers = [http.client.HTTPResponse(request) for request in requests]
    for answer in answers:
        answer.begin()
        assert answer.status in (200, 503)
        assert b'"old"' not in answer.read()
    judge(load, gap)
    # A request that the node passed on to the new owner is as good as any.
    stored = bait.contents()
    assert stored == ["late"] or (stored, answers[0].status) == ([], 503)


@pytest.mark.parametrize("moment", ["at any time", "amid a commit", "before a commit's answer"])
@pytest.mark.parametrize("how", ["reset", "black_hole"])
def test_the_owner_is_cut_off(cluster_behind_proxy, start_load, judge, how, moment):
    cluster, proxy = cluster_behind_proxy
    [victim] = cluster.nodes
    cluster.grow_to(3)
    load, cut = start_load(cluster.nodes), getattr(proxy, how)
    assert cluster.owner() is victim
    fatal = load.ledger.new_message()

    def cut_off():
        if moment == "at any time":
            return cut()
        trap = proxy.cut_amid_request if moment == "amid a commit" else proxy.cut_before_answer
        trap(fatal.encode(), cut)
        with pytest.raises(UnavailableError):
            load.clients[0].put(fatal)
        assert proxy.is_cut

    gap = load.gap_across(cut_off, victim)
    assert gap > SERVES_FOR - 1, "a live owner was not given its lease"
    assert cluster.owner() is not victim
    assert victim.request("GET", "/healthz").status == 503
    assert victim.metrics().value("fanq_cluster_lease_held") == 0
    # What a black hole held now reaches the database, which must refuse it.
    proxy.heal()
    stored = judge(load, gap)
    assert (fatal in stored) == (moment == "before a commit's answer")


def test_a_commit_that_arrives_just_after_the_takeover_is_fenced(
    new_database, link_to, start_cluster, start_load, judge
):
    """The heir has written nothing yet, so only the epoch can tell that the commit is stale."""
    database = new_database()
    cluster, links = start_cluster(0, database=database), [link_to(database), link_to(database)]
    victim, _ = (cluster.add_node(database.at(link.port)) for link in links)
    load, old, new = start_load(cluster.nodes, BACKLOG), *links
    fatal, heads = load.ledger.new_message(), []

    def cut_the_old_owner_off():
        old.refusals = 10**6
        old.black_hole()

    def let_its_commit_arrive():
        heads.append(database.sql(HEAD))
        old.heal()
        time.sleep(0.5)
        heads.append(database.sql(HEAD))
        old.refusals = 0

    def fail():
        new.cut_before_answer(b"FROM fanq.parts WHERE journal", let_its_commit_arrive)
        old.cut_amid_request(fatal.encode(), cut_the_old_owner_off)
        with pytest.raises(UnavailableError):
            load.clients[0].put(fatal)

    load.excuse(victim)
    gap = load.gap_across(fail, victim)
    assert heads[0] == heads[1]
    assert fatal not in judge(load, gap)


def test_a_killed_owner_is_replaced_before_its_lease_ends(start_cluster, far_database):
    cluster = start_cluster(2, database=far_database)
    victim = cluster.owner()
    heir = cluster.other_than(victim)
    victim.kill()
    eventually(lambda: "whose process has ended" in heir.log, "the death to be noticed")
    assert cluster.owner() is heir
    heir.restart(crash=True)
    assert heir.log.count("whose process has ended") == 2
    assert "whose lease has ended" not in heir.log


def test_the_primary_is_killed_and_its_standby_promoted(
    own_postgres, link_to, cleanup, start_cluster, start_load, judge
):
    primary = own_postgres
    standby = cleanup.enter_context(primary.synchronous_standby())
    # Having no standby of its own, the new primary must not wait for one.
    assert standby.admin.sql("SHOW synchronous_standby_names") == ""
    cluster = start_cluster(
        3, database=primary.admin.at(link_to(primary).port, link_to(standby).port)
    )
    assert cluster.status()["failoverCanLoseData"] is False
    assert cluster.nodes[0].metrics().value("fanq_cluster_synchronous_standby") == 1
    log = cluster.nodes[0].log
    assert any("INFO" in line and "synchronous standby" in line for line in log.splitlines())
    assert "failover can lose" not in log
    load = start_load(cluster.nodes, BACKLOG)

    def fail_over():
        primary.kill()
        standby.promote()

    gap = load.gap_across(fail_over)
    eventually(lambda: cluster.status()["failoverCanLoseData"], "the lack of a standby to show")

    # The old primary comes back writable, and first in the URL, but with an older timeline.
    primary.start()
    primary.configure(synchronous_standby_names="")
    victim = cluster.owner()
    load.excuse(victim)
    victim.restart()
    victim.take("/")
    judge(load, gap)


def test_all_nodes_are_restarted_in_turn(start_cluster, far_database, start_load, judge):
    cluster = start_cluster(3, database=far_database)
    load, gaps = start_load(cluster.nodes), []
    for name in "ab":
        cluster.create_cell(name)
    for node in cluster.nodes:
        # Otherwise the cell under load could escape to a node that has had its turn.
        node.take("/")
        load.await_all()
        load.excuse(node)
        gaps.append(load.gap_across(node.restart, node))
        load.await_all()
    judge(load, *gaps, within=HANDED_OVER_WITHIN)


def test_the_ledger_notices_a_lost_message(start_server, start_load):
    load = start_load([start_server(listen=["amqp"])])
    load.kept.delete(load.kept.get_one())
    with pytest.raises(AssertionError, match="is lost"):
        load.audit()


def test_the_ledger_notices_an_undone_delete(start_server, start_load):
    load = start_load([start_server(listen=["amqp"])])
    load.queue.put(next(iter(load.ledger.deleted_at["polled"])))
    with pytest.raises(AssertionError, match="came back after its delete"):
        load.audit()
