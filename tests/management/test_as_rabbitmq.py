"""The API, policies, permissions, exchanges and STOMP. These also run on RabbitMQ itself."""

import base64
from collections import Counter
from urllib.parse import quote, unquote

import pytest
from pika.exceptions import AMQPConnectionError, ConnectionClosedByBroker

from tests.harness import eventually
from tests.harness.access import User

from .support import EVERYTHING

pytestmark = pytest.mark.also_through_a_node

NOT_FOUND = (404, "Object Not Found", "Not Found")
MESSAGE = {"properties": {}, "routing_key": "q", "payload": "hi", "payload_encoding": "string"}
LOOK = {"count": "5", "encoding": "auto", "ackmode": "ack_requeue_true"}
HASHES = {
    "sha256": "AQIDBE9skmuBchcwuhKDvVscFGTND++y2wcv/NL1rVA61/5C",
    "sha512": "AQIDBFX7b5898G6MIFbTNk/v0gVfH38vNlUz8970Zz/KAf5H"
    "6OYNQIf1/lXcUWP716GWSO88NEHvdaUXlQA5nLUddAU=",
    "md5": "AQIDBN4qdpi6Jz9WZ8PBw2TFod0=",
}


def test_a_queue_is_declared_counted_purged_and_deleted(site):
    body = {"durable": "true", "arguments": {"x-max-length": 9, "x-note": {"a": [1]}}}
    assert [site.call("PUT", "/queues/{v}/q", body).status for _ in "12"] == [201, 204]
    channel = site.channel()
    channel.send("a", "bb", "ccc")
    channel.get()
    site.shows(
        "/queues/{v}/q",
        messages=3,
        messages_ready=2,
        messages_unacknowledged=1,
        message_bytes=6,
        message_bytes_ready=5,
        consumers=0,
        type="classic",
        durable=True,
        arguments=body["arguments"] | {"x-queue-type": "classic"},
    )
    assert site.refusal("DELETE", "/queues/{v}/q?if-empty=true")[:2] == (400, "bad_request")
    assert site.call("DELETE", "/queues/{v}/q/contents").status == 204
    assert channel.count() == 0
    assert site.call("DELETE", "/queues/{v}/q").status == 204
    assert site.refusal("DELETE", "/queues/{v}/q") == NOT_FOUND


def test_a_bad_request_gets_its_status_and_body_and_changes_nothing(site):
    site.put("/queues/{v}/q", {"durable": True})
    policy = {"pattern": "q", "definition": {"ha-mode": "all"}}
    unknown = 'Validation failed\n\n[{<<"ha-mode">>,"all"}] are not recognised policy settings\n'
    cases = [
        ("PUT /queues/{v}/r", b"{", 400, "not_json"),
        ("PUT /queues/{v}/r", {"durable": "maybe"}, 400, ["not_boolean", "maybe"]),
        ("PUT /queues/none/r", {}, 404, "vhost_not_found"),
        ("PUT /queues/{v}/amq.r", {}, 401, "Access refused."),
        ("PUT /exchanges/{v}/x", {"type": "odd"}, 400, "unknown exchange type 'odd'"),
        ("POST /exchanges/{v}/x/publish", MESSAGE, 404, "exchange_not_found"),
        ("POST /queues/{v}/r/get", LOOK, 404, "queue_not_found"),
        ("POST /bindings/{v}/e/amq.topic/q/r", {}, 404, f"no queue 'r' in vhost '{site.vhost}'"),
        ("PUT /policies/{v}/p", {"definition": {}}, 400, "[{key_missing,pattern}]"),
        ("PUT /users/nobody", {"password": "p"}, 400, "tags_not_present"),
        ("PUT /permissions/{v}/nobody", EVERYTHING, 400, "vhost_or_user_not_found"),
        ("POST /definitions", b"{", 400, "failed_to_parse_json"),
        ("GET /queues/{v}?page=x", None, 400, "Pagination parameters are invalid"),
        ("GET /no/such/route", None, 404, "Not Found"),
    ]
    for request, body, status, reason in cases:
        assert site.refusal(*request.split(), body)[::2] == (status, reason), request
    refused = site.refusal("PUT", "/policies/{v}/p", policy)[2]
    assert refused.replace('<<"all">>', '"all"') == unknown
    assert "inequivalent arg 'durable'" in site.refusal("PUT", "/queues/{v}/q", {})[2]
    assert [queue["name"] for queue in site.get("/queues/{v}/")] == ["q"]
    assert site.get("/policies/{v}") == []


def test_lists_are_paged_filtered_sorted_and_cut_to_columns(site):
    for name in ("b+1", "A2", "a3", "c"):
        site.put(f"/queues/{{v}}/{name}", {"durable": True})
    page = site.get("/queues/{v}?page=2&page_size=1&name=a&columns=name&sort=name")
    counts = {"filtered_count": 2, "total_count": 4, "item_count": 1, "page_count": 2}
    assert page == counts | {"page": 2, "page_size": 1, "items": [{"name": "a3"}]}
    keda = "/queues/{v}?page=1&use_regex=true&pagination=false&page_size=100&name="
    assert [it["name"] for it in site.get(keda + quote(r"^b\+"))["items"]] == ["b+1"]
    assert site.get(keda + "none")["page_count"] == 0
    assert site.get("/queues/{v}?sort=name&sort_reverse=true&columns=name")[0] == {"name": "c"}
    assert site.refusal("GET", "/queues/{v}?page=9")[1] == "page_out_of_range"
    assert site.refusal("GET", "/queues/{v}?page=0")[1] == "invalid_pagination_parameters"


def test_a_binding_is_found_again_by_its_location(site):
    site.put("/queues/{v}/q", {"durable": True})
    path = "/bindings/{v}/e/amq.topic/q/q"
    assert site.put(path, {"routing_key": "a b.*"}, "POST").headers["location"] == "q/a%2Bb.%252A"
    for body in ({}, {"routing_key": "k", "arguments": {"a": 1}}):
        segment = site.put(path, body, "POST").headers["location"].split("/")[1]
        assert site.get(f"{path}/{segment}")["properties_key"] == unquote(segment)
        assert site.call("DELETE", f"{path}/{segment}").status == 204
    listed = site.get("/queues/{v}/q/bindings")
    assert [(it["source"], it["routing_key"]) for it in listed] == [
        ("", "q"),
        ("amq.topic", "a b.*"),
    ]
    assert len(site.get("/exchanges/{v}/amq.topic/bindings/source")) == 1


def test_a_message_is_published_looked_at_and_taken(site):
    publish = "/exchanges/{v}/amq.default/publish"
    assert site.put(publish, MESSAGE, "POST").json == {"routed": False}
    site.put("/queues/{v}/q", {"durable": True})
    properties = {"message_id": "m", "delivery_mode": 2, "headers": {"a": {"b": [1, "c"]}}}
    binary = {"payload": base64.b64encode(b"\xff").decode(), "payload_encoding": "base64"}
    assert site.put(publish, MESSAGE, "POST").json == {"routed": True}
    site.put(publish, MESSAGE | binary | {"properties": properties}, "POST")
    for ackmode in ("ack_requeue_true", "ack_requeue_false"):
        first, second = site.put("/queues/{v}/q/get", LOOK | {"ackmode": ackmode}, "POST").json
        assert (first["payload"], first["properties"], first["message_count"]) == ("hi", [], 1)
        assert second | binary == second
        assert second["properties"] == properties
    assert site.put("/queues/{v}/q/get", LOOK, "POST").json == []


def test_a_connection_is_listed_with_its_consumer_and_closed_with_a_reason(site):
    channel = site.channel()
    channel.declare()
    channel.basic_qos(prefetch_count=7)
    channel.consume(tag="worker")
    (consumer,) = eventually(lambda: site.get("/consumers/{v}"), "the consumer")
    assert (consumer["consumer_tag"], consumer["prefetch_count"]) == ("worker", 7)
    (connection,) = eventually(lambda: site.get("/vhosts/{v}/connections"), "the connection")
    assert connection["name"].startswith(f"127.0.0.1:{connection['peer_port']} -> 127.0.0.1:")
    site.shows(f"/channels/{quote(connection['name'] + ' (1)')}", consumer_count=1, user="guest")
    path = f"/connections/{quote(connection['name'])}"
    assert site.call("DELETE", path, headers={"X-Reason": "bye"}).status == 204
    with pytest.raises(ConnectionClosedByBroker, match=r"320.*CONNECTION_FORCED - bye"):
        channel.connection.sleep(10)


def test_only_the_best_policy_applies_and_the_lower_limit_wins(site):
    channel = site.channel()
    channel.declare(max_length=5)
    channel.send(*"abcde")
    site.policy("low", "", {"max-length": 1}, priority=-1, **{"apply-to": "exchanges"})
    site.policy("b", "^q$", {"max-length": 9}, priority=1)
    site.policy("a", "q", {"max-length": 2})
    site.policy("for-quorum", "q", {"max-length": 1, "delivery-limit": 3}, priority=5)
    site.shows("/queues/{v}/q", policy="b", effective_policy_definition={"max-length": 9})
    channel.declare(max_length=5)
    channel.send("f")
    assert channel.count() == 5
    site.policy("cap", "q", {"max-length": 3}, "operator-policies")
    site.shows("/queues/{v}/q", operator_policy="cap", messages=3)
    site.put("/operator-policies/{v}/cap", method="DELETE")
    site.put("/policies/{v}/b", method="DELETE")
    site.shows("/queues/{v}/q", policy="a", messages=2)
    assert channel.drain() == ["e", "f"]


def test_a_new_ttl_spares_waiting_messages_and_a_new_exchange_serves_them(site):
    channel = site.channel()
    channel.declare()
    channel.bound("amq.fanout", queue="dead")
    channel.send("old")
    site.policy("p", "^q$", {"message-ttl": 1, "dead-letter-exchange": "amq.fanout"})
    site.shows("/queues/{v}/q", policy="p")
    channel.send("new")
    channel.connection.sleep(0.1)
    message = channel.get()
    assert message.body == "old"
    channel.basic_reject(message.delivery_tag, requeue=False)
    eventually(lambda: channel.count("dead") == 2, "both dead letters")


def test_a_policy_gives_an_alternate_exchange_and_lifts_a_delivery_limit(site):
    site.put("/vhosts/{v}", {"default_queue_type": "quorum"})
    site.shows("/vhosts/{v}", default_queue_type="quorum", tracing=False)
    channel = site.channel()
    channel.bound("amq.fanout")
    channel.declare(queue_type="quorum")
    channel.declare("mine", exclusive=True)
    site.shows("/queues/{v}/q", type="quorum", delivery_limit=20)
    site.shows("/queues/{v}/mine", type="classic")
    site.policy("nsb.q.delivery-limit", "^q$", {"delivery-limit": -1}, priority=100)
    site.shows("/queues/{v}/q", delivery_limit="unlimited")
    channel.exchange_declare("x")
    site.policy("spill", "^x$", {"alternate-exchange": "amq.fanout"})
    channel.send("stray", exchange="x")
    assert channel.drain() == ["stray"]


def test_tags_decide_what_the_api_allows(site):
    assert site.call("GET", "/overview", user=None).headers["www-authenticate"].startswith("Basic")
    assert site.refusal("GET", "/whoami", user=User("guest", "no"))[::2] == (401, "Not_Authorized")
    plain, manager, monitor = (
        site.user(**EVERYTHING),
        site.user("management"),
        site.user("monitoring"),
    )
    limit = {"pattern": "q", "definition": {"max-length": 1}}
    cases = [
        (plain, "GET /whoami", "Not management user"),
        (manager, "GET /nodes", "Not monitor user"),
        (manager, "GET /queues/{v}", "User not authorised to access virtual host"),
        (monitor, "GET /users", "Not administrator user"),
        (monitor, "GET /definitions", "Not administrator user"),
        (monitor, "PUT /policies/{v}/p", "User not authorised to access object"),
        (site.user("management", read=".*"), "PUT /queues/{v}/r", "Access refused."),
    ]
    for user, request, reason in cases:
        body = limit if request.startswith("PUT") else None
        assert site.refusal(*request.split(), body, user) == (401, "not_authorised", reason)
    site.put("/queues/{v}/q", {"durable": True})
    assert site.get("/queues", manager) == []
    assert site.vhost in [it["name"] for it in site.get("/vhosts", monitor)]
    site.put("/policies/{v}/p", limit, user=site.user("policymaker", read="none"))


def test_permissions_are_searched_for_and_refused_in_rabbitmqs_words(site):
    admin, user = site.channel(), site.user(configure="ord", write="^(?!x$).*", read="^xordx$")
    admin.exchange_declare("x")
    admin.declare()
    mine = site.channel(user)
    mine.declare("xordx")
    mine.send("m")
    assert mine.count() == 1
    cases = [
        (lambda it: it.declare(), "configure access to queue 'q'"),
        (lambda it: it.get(), "read access to queue 'q'"),
        (lambda it: it.send("m", exchange="x"), "write access to exchange 'x'"),
        (lambda it: it.queue_bind("xordx", "amq.topic"), "read access to exchange 'amq.topic'"),
        (lambda it: it.declare("ord2", dead_letter_exchange="y"), "read access to queue 'ord2'"),
    ]
    for attempt, what in cases:
        channel = site.channel(user)
        with channel.refused(403, f"{what} in vhost '{site.vhost}' refused for user '{user.name}'"):
            attempt(channel)
    with pytest.raises(AMQPConnectionError, match="530"):
        site.channel(site.user())
    site.put(f"/users/{user.name}", method="DELETE")
    with pytest.raises(ConnectionClosedByBroker, match="320"):
        mine.connection.sleep(10)


def test_topic_permissions_limit_the_routing_keys(site):
    user = site.user(**EVERYTHING)
    topics = {"exchange": "amq.topic", "write": r"^{username}\.", "read": "^open"}
    site.put(f"/topic-permissions/{{v}}/{user.name}", topics)
    channel = site.channel(user)
    channel.bound("amq.topic", "open.#")
    channel.send("m", exchange="amq.topic", key=f"{user.name}.a")
    with channel.refused(403, "write access to topic 'open.a' in exchange 'amq.topic'"):
        channel.send("m", exchange="amq.topic", key="open.a")
    channel = site.channel(user)
    with channel.refused(403, "read access to topic '#'"):
        channel.queue_bind("q", "amq.topic", "#")


def test_rabbitmqs_hashes_sign_in(site):
    for algorithm, hashed in HASHES.items():
        user = site.user()
        given = {
            "password_hash": hashed,
            "hashing_algorithm": f"rabbit_password_hashing_{algorithm}",
        }
        site.put(f"/users/{user.name}", given | {"tags": ["management"]})
        assert site.call("GET", "/whoami", user=User(user.name, "password")).status == 401
        assert site.get("/whoami", user)["tags"] == ["management"]
    site.put(f"/users/{user.name}", {"tags": "management"})
    assert site.call("GET", "/whoami", user=user).status == 401


def test_a_consistent_hash_exchange_spreads_keys_by_weight_and_keeps_each_together(site):
    channel = site.channel()
    channel.exchange_declare("x", "x-consistent-hash", arguments={"hash-header": "h"})
    channel.bound("x", "1", "light")
    channel.bound("x", "3", "heavy")
    for key in [*range(200), *range(200)]:
        channel.send(str(key), exchange="x", headers={"h": str(key)}, delivery_mode=1)
    light, heavy = Counter(channel.drain("light")), Counter(channel.drain("heavy"))
    assert set((light + heavy).values()) == {2}
    assert len(light) + len(heavy) == 200
    assert 25 < len(light) < 80
    with channel.refused(406, "The binding key must be an integer"):
        channel.queue_bind("light", "x", "many")


def test_stomp_and_amqp_exchange_messages_with_their_properties(site):
    wire, channel = site.stomp(), site.channel()
    headers = {"persistent": "true", "priority": 3, "correlation_id": "c", "own": "o"}
    wire.call("SEND", b"hi", destination="/queue/a%2Fb", x_max_length=5, **headers)
    channel.declare("a/b", max_length=5)
    got = channel.get("a/b", auto_ack=True).properties
    assert (got.delivery_mode, got.priority, got.correlation_id) == (2, 3, "c")
    assert got.headers["own"] == "o"
    wire.call("SUBSCRIBE", destination="/amq/queue/a%2Fb", id="s")
    channel.send("back", key="a/b", message_id="m", timestamp=7, headers={"n": 1})
    message = wire.expect("MESSAGE")
    wanted = {"destination": "/queue/a%2Fb", "subscription": "s", "amqp-message-id": "m"}
    wanted |= {"timestamp": "7", "n": "1", "redelivered": "false", "persistent": "true"}
    assert (message.body, message.headers | wanted) == (b"back", message.headers)
    wire.call("DISCONNECT")
    assert channel.count("a/b") == 0


def test_stomp_has_cumulative_and_individual_acknowledgements(site):
    channel = site.channel()
    channel.declare()
    for mode, left in [("client", ["c"]), ("client-individual", ["a", "c"])]:
        channel.send(*"abc")
        wire = site.stomp()
        wire.call("SUBSCRIBE", destination="/queue/q", id="s", ack=mode, prefetch_count=3)
        _, second, third = (wire.expect("MESSAGE").headers["ack"] for _ in "abc")
        wire.call("ACK", id=second)
        wire.send("NACK", id=third)
        assert wire.expect("MESSAGE").headers["redelivered"] == "true"
        wire.call("DISCONNECT")
        eventually(lambda left=left: channel.count() == len(left), "the rest to return")
        assert channel.drain() == left


def test_stomp_topics_fan_out_and_a_durable_subscription_collects(site):
    sender, listener, durable = site.stomp(), site.stomp(), site.stomp()
    terms = {"destination": "/topic/order.*", "id": "d", "durable": "true", "auto_delete": "false"}
    # RabbitMQ may still deliver to a connection that it has said goodbye to.
    terms["ack"] = "client"
    listener.call("SUBSCRIBE", destination="/exchange/amq.topic/order.#", id="s")
    durable.call("SUBSCRIBE", **terms)
    durable.call("DISCONNECT")
    sender.call("SEND", b"17", destination="/topic/order.new")
    assert listener.expect("MESSAGE").headers["destination"] == "/topic/order.new"
    durable = site.stomp()
    durable.send("SUBSCRIBE", **terms)
    assert durable.expect("MESSAGE").body == b"17"
    durable.call("UNSUBSCRIBE", **terms)
    listener.call("DISCONNECT")
    eventually(lambda: site.get("/queues/{v}") == [], "the subscriptions' queues to go")


def test_stomp_refuses_what_amqp_would(site):
    cases = [
        (site.stomp(), "SUBSCRIBE", "/amq/queue/none", "NOT_FOUND - no queue 'none'"),
        (site.stomp(), "SEND", "/exchange/none/k", "NOT_FOUND - no exchange 'none'"),
        (site.stomp(site.user(read=".*")), "SEND", "/topic/k", "write access to exchange"),
    ]
    for wire, command, destination, why in cases:
        wire.send(command, destination=destination, id="s", receipt="r")
        assert why in wire.expect("ERROR").body.decode()
