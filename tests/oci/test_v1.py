"""fanq's own routes: cells, and the view of a queue with its tags, which /metrics repeats."""

import pytest

from tests.harness.amqp import x
from tests.harness.sdk import API, entry, not_found

from .snapshot import snapshot


@pytest.fixture
def server(start_server):
    return start_server(listen=["amqp"])


@pytest.fixture
def tagged(server, queue):
    assert server.request("PUT", f"{API}/queues/{queue.id}", {"tagHeader": "tag"}).status == 202
    return queue


def view(queue):
    return queue.sdk.server.request("GET", f"/v1/queues/{queue.id}").json


def cells(server):
    return server.request("GET", "/v1/cells").json["items"]


def test_a_cell_holds_the_queues_made_in_its_compartment_and_takes_them_along(server, sdk, queue):
    created = server.request("POST", "/v1/cells", {"name": "staging"})
    assert (created.status, created.json) == (200, {"name": "staging", "queues": 0})
    inside = sdk.create_queue(compartment_id="staging")
    inside.put("job")
    assert (view(queue)["cell"], view(inside)["cell"]) == ("/", "staging")
    listed = server.request("GET", f"{API}/queues?cell=staging").json["items"]
    assert [each["id"] for each in listed] == [inside.id]
    assert server.metrics().value("fanq_waiting_messages", cell="staging") == 1

    assert server.request("DELETE", "/v1/cells/staging").status == 204
    assert cells(server) == [{"name": "/", "queues": 1}]
    assert b"staging" not in server.request("GET", "/metrics").body
    with not_found():
        inside.put("job")


def test_a_queue_keeps_its_cell_when_its_compartment_changes(server, queue):
    server.request("POST", "/v1/cells", {"name": "staging"})
    queue.move("staging")
    assert (queue.read().compartment_id, view(queue)["cell"]) == ("staging", "/")


def test_a_refusal_says_why_and_changes_nothing(subtests, server, tagged):
    update = f"PUT {API}/queues/{tagged.id}"
    before = snapshot(server), cells(server), view(tagged)
    for request, body, status, word in [
        ("POST /v1/cells", b"{", 400, "JSON"),
        ("POST /v1/cells", {}, 400, "name"),
        ("POST /v1/cells", {"name": 7}, 400, "name"),
        ("POST /v1/cells", {"name": ""}, 400, "1 to 255 bytes"),
        ("POST /v1/cells", {"name": "é" * 128}, 400, "1 to 255 bytes"),
        ("POST /v1/cells", {"name": "a\0"}, 400, "control"),
        ("POST /v1/cells", {"name": "/"}, 409, "exists"),
        ("DELETE /v1/cells/%2F", None, 400, "default"),
        ("DELETE /v1/cells/absent", None, 404, "absent"),
        ("DELETE /v1/cells/%FF", None, 400, "UTF-8"),
        ("PUT /v1/cells", {}, 405, "PUT"),
        ("GET /v1/queues/absent", None, 404, "queue"),
        (f"GET {API}/queues?cell=absent", None, 404, "absent"),
        (update, {"tagHeader": 7}, 400, "tagHeader"),
        (update, {"tagHeader": "x" * 256}, 400, "tagHeader"),
        (update, {"tagHeader": "other", "tagMatch": "prefix"}, 400, "tagMatch"),
    ]:
        with subtests.test(f"{request} {body!r:.60}"):
            response = server.request(*request.split(), body)
            assert response.status == status, response.body
            assert word in response.json["message"]
            assert (snapshot(server), cells(server), view(tagged)) == before


def test_an_sdks_update_keeps_the_tag_header(tagged):
    tagged.update(visibility_in_seconds=5)
    assert view(tagged)["tagHeader"] == "tag"


def test_the_view_repeats_a_declare(sdk, channel):
    arguments = {"message_ttl": 1500, "max_length": 3, "overflow": "reject-publish"}
    channel.declare(durable=False, exclusive=True, **arguments)
    assert view(sdk.find_queue("q"))["amqp"] == {
        "name": "q",
        "durable": False,
        "exclusive": True,
        "autoDelete": False,
        "arguments": x(**arguments),
    }


def test_waiting_messages_and_consumers_are_counted_by_tag(server, tagged, channel):
    odd = 'say "é"\\\n'
    tagged.put(*[entry("a", tag="a")] * 3, entry("odd", tag=odd), "untagged")
    channel.basic_qos(prefetch_count=1)
    channel.consume("orders", "a-9f2c").expect("a")

    [backlog] = view(tagged)["backlogs"]
    assert backlog["tags"] == [
        {"tag": "a", "waitingMessages": 2, "consumers": 1, "unclaimed": False},
        {"tag": odd, "waitingMessages": 1, "consumers": 0, "unclaimed": True},
    ]
    assert (backlog["consumers"], backlog["unclaimedMessages"]) == (1, 1)
    metrics = server.metrics()
    for tag, waiting, consumers in [("a", 2, 1), (odd, 1, 0)]:
        assert metrics.value("fanq_tag_waiting_messages", tag=tag) == waiting
        assert metrics.value("fanq_tag_consumers", tag=tag) == consumers
    assert metrics.value("fanq_unclaimed_messages") == 1
    tagged.purge()
    assert server.metrics().values("fanq_tag_waiting_messages") == []


def test_publishers_cannot_make_the_series_many_or_long(server, tagged):
    long = [entry("job", tag="x" * 256)] * 3
    tagged.put(*long, *[entry("job", tag=f"t{number:03}") for number in [*range(105), 104]])
    server.restart(crash=True)
    metrics = server.metrics()
    assert len(metrics.values("fanq_tag_waiting_messages")) == 100
    assert metrics.value("fanq_tag_waiting_messages", tag="t104") == 2
    assert metrics.value("fanq_other_tag_messages") == 8
    assert metrics.value("fanq_unclaimed_messages") == 109


def test_a_publish_that_reaches_no_queue_is_counted(server, channel):
    channel.confirm_delivery()
    channel.send("lost", key="absent")
    assert server.metrics().value("fanq_unroutable_messages_total", cell="/") == 1
