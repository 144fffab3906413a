"""/metrics has each of Oracle's queue metrics, by queue and group, and agrees with the API."""

import re
import time

import pytest

from tests.harness import ROOT
from tests.harness.sdk import entry, invalid, not_found


def test_message_counts_and_sizes(server, sdk):
    queue = sdk.create_queue("orders", groups=True)
    group = queue.add_group("eu", ":eu", dead_letter_queue_delivery_count=1)
    queue.primary.update(is_enabled=False)
    queue.put("dropped", *[entry("12345678", eu="")] * 10)
    dead, *rest = group.get(limit=6)
    group.release(dead)
    group.delete_batch([message.receipt for message in rest[:2]])

    metrics = server.metrics()
    of_queue = {"queue": "orders", "queue_id": queue.id}
    of_group = {**of_queue, "group": "eu", "group_id": group.id}
    for name, labels, expected in [
        ("fanq_published_total", of_queue, 11),
        ("fanq_dropped_messages_total", of_queue, 1),
        ("fanq_delivered_total", of_group, 6),
        ("fanq_waiting_messages", of_group, 4),
        ("fanq_leased_messages", of_group, 3),
        ("fanq_deleted_total", of_group, 2),
        ("fanq_backlog_bytes", of_group, 70),
        ("fanq_dead_letters", of_group, 1),
        ("fanq_dead_letter_bytes", of_group, 10),
        ("fanq_group_enabled", {"group_id": queue.id}, 0),
    ]:
        assert metrics.value(name, **labels) == expected, name


def test_lag_is_the_age_of_the_oldest_message(server, queue):
    def lag():
        return server.metrics().value("fanq_oldest_message_age_seconds", queue_id=queue.id)

    started = time.monotonic()
    queue.put("old")
    time.sleep(1.1)
    queue.put("new")
    assert 1 <= lag() <= time.monotonic() - started + 0.01
    queue.purge()
    assert lag() == 0


def test_requests_are_counted_by_operation(server, queue):
    queue.put("x" * 1000)
    queue.put("x" * 1000)
    queue.get_one()
    with invalid("limit"):
        queue.get(limit=0)

    metrics = server.metrics()
    puts = {"queue_id": queue.id, "operation": "PutMessages"}
    gets = {"queue_id": queue.id, "operation": "GetMessages"}
    assert metrics.value("fanq_requests_total", outcome="success", **puts) == 2
    assert metrics.value("fanq_requests_total", outcome="success", **gets) == 1
    assert metrics.value("fanq_requests_total", outcome="client_error", **gets) == 1
    assert metrics.value("fanq_request_duration_seconds_count", **puts) == 2
    assert 2000 < metrics.value("fanq_request_bytes_total", **puts) < 3000
    assert 1000 < metrics.value("fanq_response_bytes_total", **gets) < 2000


def test_any_name_makes_a_valid_label(server, sdk):
    name = 'a "b" \\ é\n},c="d"'
    group = sdk.create_queue(name, groups=True).add_group(name)
    labels = {"queue": name, "group": name, "group_id": group.id}
    assert server.metrics().value("fanq_accepted_total", **labels) == 0


def test_a_deleted_queue_leaves_no_series(server, queue):
    queue.put("job")
    assert queue.id in server.request("GET", "/metrics").body.decode()
    queue.destroy()
    with not_found():
        queue.put("job")
    assert queue.id not in server.request("GET", "/metrics").body.decode()


@pytest.mark.also_through_a_node
def test_the_manual_lists_every_metric(server, queue, is_through_a_node):
    server.request("PATCH", f"/v1/queues/{queue.id}", {"tagHeader": "tag", "historyInSeconds": 60})
    queue.put(entry("job", tag="a"))
    served = {re.sub(r"_(bucket|count|sum)$", "", name) for name, _, _ in server.metrics().samples}
    listed = set(re.findall(r"fanq_\w+", (ROOT / "docs/metrics.md").read_text()))
    of_nodes = {name for name in listed if name.startswith("fanq_cluster_")}
    of_disks = {"fanq_storage_free_bytes", "fanq_storage_capacity_bytes"}
    assert served == listed - (of_disks if is_through_a_node else of_nodes)


def test_a_scrape_can_ask_for_some_queues_and_for_totals(server, sdk):
    orders, other = sdk.create_queue("orders", groups=True), sdk.create_queue("other")
    orders.add_group("eu", ":eu")
    orders.put("plain", entry("european", eu=""))

    def waiting(query):
        lines = server.request("GET", f"/metrics?{query}").body.decode().splitlines()
        return [line for line in lines if line.startswith("fanq_waiting_messages{")]

    assert len(waiting("")) == 3
    assert len(waiting("queue=orders")) == 2
    assert len(waiting(f"queue=orders&queue={other.id}")) == 3
    assert waiting("cell=elsewhere") == []
    [total] = waiting("queue=orders&by=queue")
    assert total.endswith(" 3")
    assert "group" not in total
    for mistake in ("queues=orders", "by=cell"):
        assert server.request("GET", f"/metrics?{mistake}").status == 400
