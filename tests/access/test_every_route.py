"""Every route and AMQP method: as nobody, with no grant, with all but its own, and with it."""

import contextlib
import html
import json
import re

import pytest
from pika import spec
from pika.exceptions import ProbableAccessDeniedError

from tests.harness import ROOT
from tests.harness.amqp import declare
from tests.harness.sdk import API, COMPARTMENT
from tests.harness.wire import publish

from .support import FORM, World, is_denied, unique

OPEN, SIGNED_IN, ANY = "open", "signed-in", "any right to the queue"
INSPECT, READ, USE, MANAGE = (f"{verb} queues" for verb in ("inspect", "read", "use", "manage"))
PUSH, PULL = "use queue-push", "use queue-pull"
VERBS = ["inspect", "read", "use", "manage"]
LIST_GROUPS, READ_GROUP, USE_GROUP, MANAGE_GROUP = (f"{v} queue-consumer-group" for v in VERBS)
RESOURCES = ["queues", "queue-push", "queue-pull", "queue-consumer-group"]
NEW_GROUP = {"queueId": "{queue}", "displayName": "{new}"}
RECEIPT = {"receipt": "{receipt}"}
LEASE = {"visibilityInSeconds": 5}
POLICY = {"pattern": "^none$", "settings": {"max-length": 5}}

# The method and the path, the lowest grant, and a body that works.
OCI = [
    ("POST /queues", MANAGE, {"displayName": "{new}", "compartmentId": COMPARTMENT}),
    ("GET /queues", INSPECT, None),
    ("GET /queues/{queue}", READ, None),
    ("PUT /queues/{queue}", USE, LEASE),
    ("DELETE /queues/{doomed_queue}", MANAGE, None),
    ("POST /queues/{queue}/actions/changeCompartment", MANAGE, {"compartmentId": "other"}),
    ("POST /queues/{queue}/actions/purge", MANAGE, {"purgeType": "NORMAL"}),
    ("POST /consumerGroups", MANAGE_GROUP, NEW_GROUP),
    ("GET /consumerGroups?queueId={queue}", LIST_GROUPS, None),
    ("GET /consumerGroups/{group}", READ_GROUP, None),
    ("PUT /consumerGroups/{group}", USE_GROUP, {"displayName": "{new}"}),
    ("DELETE /consumerGroups/{group}", MANAGE_GROUP, None),
    ("GET /workRequests", INSPECT, None),
    ("GET /workRequests/{work}", READ, None),
    ("GET /workRequests/{work}/errors", READ, None),
    ("GET /workRequests/{work}/logs", READ, None),
    ("POST /queues/{queue}/messages", PUSH, {"messages": [{"content": "m"}]}),
    ("GET /queues/{queue}/messages?timeoutInSeconds=0", PULL, None),
    ("PUT /queues/{queue}/messages/{receipt}", PULL, LEASE),
    ("DELETE /queues/{queue}/messages/{receipt}", PULL, None),
    ("POST /queues/{queue}/messages/actions/updateMessages", PULL, {"entries": [RECEIPT | LEASE]}),
    ("POST /queues/{queue}/messages/actions/deleteMessages", PULL, {"entries": [RECEIPT]}),
    ("GET /queues/{queue}/stats", READ, None),
    ("GET /queues/{queue}/channels", READ, None),
]
V1 = [
    ("GET /openapi.json", SIGNED_IN, None),
    ("GET /cells", INSPECT, None),
    ("POST /cells", MANAGE, {"name": "{new}"}),
    ("DELETE /cells/{cell}", MANAGE, None),
    ("GET /topology", READ, None),
    ("POST /topology", MANAGE, {"toml": "[queues.{new}]"}),
    ("POST /groups", MANAGE_GROUP, NEW_GROUP),
    ("GET /groups/{group}", READ_GROUP, None),
    ("PATCH /groups/{group}", USE_GROUP, {"filter": ":a = 1"}),
    ("GET /queues/{queue}", READ, None),
    ("PATCH /queues/{queue}", USE, {"keepUnmatched": True}),
    ("GET /queues", INSPECT, None),
    ("POST /queues", MANAGE, {"displayName": "{new}"}),
    ("DELETE /queues/{doomed_queue}", MANAGE, None),
    ("POST /queues/{queue}/actions/purge", MANAGE, {}),
    ("GET /queues/{queue}/groups", LIST_GROUPS, None),
    ("POST /queues/{queue}/groups", MANAGE_GROUP, {"displayName": "{new}"}),
    ("GET /queues/{queue}/groups/{group}", READ_GROUP, None),
    ("PATCH /queues/{queue}/groups/{group}", USE_GROUP, {"filter": ":a = 1"}),
    ("DELETE /queues/{queue}/groups/{group}", MANAGE_GROUP, None),
    ("DELETE /groups/{group}", MANAGE_GROUP, None),
    ("POST /queues/{queue}/messages", PUSH, {"messages": [{"content": "m"}]}),
    ("POST /queues/{queue}/actions/receive", PULL, {"timeoutInSeconds": 0}),
    ("POST /queues/{queue}/actions/extend", PULL, {"receipts": ["{receipt}"]} | LEASE),
    ("POST /queues/{queue}/actions/delete", PULL, {"receipts": ["{receipt}"]}),
    ("POST /queues/{queue}/actions/replay", USE_GROUP, {"since": "1s"}),
    ("GET /queues/{queue}/traces", PULL, None),
    ("POST /queues/{queue}/actions/move", USE, {"to": "{doomed_queue}", "filter": ":none"}),
    ("POST /queues/{queue}/actions/erase", MANAGE, {"filter": ":none"}),
    ("GET /queues/{queue}/progress/{new}", SIGNED_IN, None),
    ("GET /exchanges", READ, None),
    ("POST /exchanges", MANAGE, {"name": "{new}"}),
    ("GET /exchanges/{exchange}", READ, None),
    ("PATCH /exchanges/{exchange}", MANAGE, {"alternateExchange": "other"}),
    ("DELETE /exchanges/{exchange}", MANAGE, None),
    ("GET /bindings", READ, None),
    ("POST /bindings", USE, {"exchange": "{exchange}", "queue": "{queue}"}),
    ("POST /bindings", MANAGE, {"exchange": "{exchange}", "toExchange": "amq.topic"}),
    ("POST /bindings/actions/delete", USE, {"exchange": "{bound}", "queue": "{queue}"}),
    ("POST /definitions", MANAGE, {"json": '{"vhosts": [{"name": "{new}"}]}'}),
    ("GET /queue-policies", READ, None),
    ("POST /queue-policies", MANAGE, {"name": "{new}"} | POLICY),
    ("DELETE /queue-policies/{policy}", MANAGE, None),
    ("GET /users", MANAGE, None),
    ("POST /users", MANAGE, {"name": "{new}", "password": "secret"}),
    ("PATCH /users/{user}", MANAGE, {"tags": ["monitoring"]}),
    ("DELETE /users/{user}", MANAGE, None),
    ("POST /users/{user}/actions/grant", MANAGE, {"read": ".*"}),
    ("POST /users/{user}/actions/revoke", MANAGE, {}),
    ("GET /connections", READ, None),
    ("POST /connections/actions/close", MANAGE, {"user": "{connected}"}),
    ("GET /activity", READ, None),
    ("GET /queues/{queue}/messages", PULL, None),
    ("POST /queues/{queue}/actions/redrive", PULL, {}),
    ("POST /queues/{queue}/actions/redrive", USE, {"from": "unmatched"}),
    ("POST /queues/{queue}/actions/explain", READ, {"attributes": {}}),
    ("POST /filters/actions/check", SIGNED_IN, {"filter": ":a = 1"}),
    ("POST /filters/actions/check", PULL, {"filter": ":a = 1", "queueId": "{queue}"}),
]
# A queue's pages show somebody with any right to it what that right allows.
CONSOLE = [
    ("GET ", SIGNED_IN, None),
    ("GET /new", MANAGE, None),
    ("POST /new", MANAGE, "name={new}&compartment=c"),
    ("GET /queues/{queue}", ANY, None),
    ("GET /queues/{queue}/settings", READ, None),
    ("POST /queues/{queue}/settings", USE, "name={new}"),
    ("GET /queues/{queue}/purge", MANAGE, None),
    ("POST /queues/{queue}/purge", MANAGE, "live=on"),
    ("GET /queues/{queue}/delete", MANAGE, None),
    ("POST /queues/{doomed_queue}/delete", MANAGE, ""),
    ("GET /queues/{queue}/groups", LIST_GROUPS, None),
    ("GET /queues/{queue}/new-group", MANAGE_GROUP, None),
    ("POST /queues/{queue}/new-group", MANAGE_GROUP, "name={new}"),
    ("GET /queues/{queue}/groups/{group}", READ_GROUP, None),
    ("POST /queues/{queue}/groups/{group}", USE_GROUP, "name={new}"),
    ("GET /queues/{queue}/groups/{group}/pause", USE_GROUP, None),
    ("POST /queues/{queue}/groups/{group}/pause", USE_GROUP, ""),
    ("POST /queues/{queue}/groups/{group}/resume", USE_GROUP, ""),
    ("POST /queues/{queue}/groups/{group}/enable", USE_GROUP, ""),
    ("GET /queues/{queue}/groups/{group}/disable", USE_GROUP, None),
    ("POST /queues/{queue}/groups/{group}/disable", USE_GROUP, ""),
    ("GET /queues/{queue}/groups/{group}/delete", MANAGE_GROUP, None),
    ("POST /queues/{queue}/groups/{group}/delete", MANAGE_GROUP, ""),
    ("GET /queues/{queue}/filter-check", ANY, None),
    ("GET /queues/{queue}/messages", PULL, None),
    ("GET /queues/{queue}/message?id={message}", PULL, None),
    ("GET /queues/{queue}/redrive", PULL, None),
    ("POST /queues/{queue}/redrive", PULL, ""),
    ("GET /queues/{queue}/replay", USE_GROUP, None),
    ("POST /queues/{queue}/replay", USE_GROUP, "since=1s"),
    ("GET /queues/{queue}/move", PULL, None),
    ("POST /queues/{queue}/move", USE, "to={doomed_queue}"),
    ("GET /queues/{queue}/erase", MANAGE, None),
    ("POST /queues/{queue}/erase", MANAGE, "filter=:none"),
    ("GET /queues/{queue}/progress", SIGNED_IN, None),
    ("GET /queues/{queue}/send", ANY, None),
    ("POST /queues/{queue}/send", PUSH, "send=on&body=m"),
    ("GET /login", OPEN, None),
    ("POST /login", OPEN, "user=root&password=secret-of-root"),
    ("POST /logout", OPEN, ""),
    ("GET /connections", SIGNED_IN, None),
    ("GET /connections/close?{connection_link}", MANAGE, None),
    ("POST /connections/close?{connection_link}", MANAGE, ""),
    ("GET /exchanges", SIGNED_IN, None),
    ("GET /exchanges/try?cell=/&key=k", READ, None),
    ("GET /exchanges/new", SIGNED_IN, None),
    ("POST /exchanges/new", MANAGE, "cell=/&name={new}"),
    ("GET /exchanges/delete?cell=/&exchange={exchange}", MANAGE, None),
    ("POST /exchanges/delete?cell=/&exchange={exchange}", MANAGE, ""),
    ("GET /exchanges/bind", SIGNED_IN, None),
    ("POST /exchanges/bind", USE, "cell=/&exchange={exchange}&destination={queue}"),
    ("GET /exchanges/unbind?{binding_link}", USE, None),
    ("POST /exchanges/unbind?{binding_link}", USE, ""),
    ("GET /", OPEN, None),
    ("GET /assets/{asset}", OPEN, None),
]
OTHERS = [("GET /healthz", OPEN, None), ("GET /metrics", READ, None), ("GET /", OPEN, None)]
ROUTES = [
    (route.replace(" ", f" {base}"), grant, body)
    for base, rows in [(API, OCI), ("/v1", V1), ("/console", CONSOLE), ("", OTHERS)]
    for route, grant, body in rows
]
# Only a node of a cluster serves these.
CLUSTER_ROUTES = [
    ("GET /v1/cluster", READ, None),
    ("PATCH /v1/cells/{cell_apart}", MANAGE, {"database": "{database}"}),
    ("POST /v1/cells/{cell}/actions/move", MANAGE, {"node": "{node}"}),
    ("POST /v1/cells/{cell}/actions/assign", MANAGE, {"compartmentId": "{new}"}),
    ("GET /console/cluster", READ, None),
]

# The lowest grant, and the method for a queue and an exchange that exist.
AMQP = {
    "ExchangeDeclare": (MANAGE, lambda q, e: spec.Exchange.Declare(0, unique("e"), "fanout")),
    "ExchangeDelete": (MANAGE, lambda q, e: spec.Exchange.Delete(0, e)),
    "ExchangeBind": (MANAGE, lambda q, e: spec.Exchange.Bind(0, e, "amq.direct")),
    "ExchangeUnbind": (MANAGE, lambda q, e: spec.Exchange.Unbind(0, e, "amq.direct")),
    "QueueDeclare": (MANAGE, lambda q, e: declare(unique())),
    "QueueBind": (USE, lambda q, e: spec.Queue.Bind(0, q, e)),
    "QueueUnbind": (USE, lambda q, e: spec.Queue.Unbind(0, q, e)),
    "QueuePurge": (MANAGE, lambda q, e: spec.Queue.Purge(0, q)),
    "QueueDelete": (MANAGE, lambda q, e: spec.Queue.Delete(0, q)),
    "BasicConsume": (PULL, lambda q, e: spec.Basic.Consume(0, q)),
    "BasicGet": (PULL, lambda q, e: spec.Basic.Get(0, q)),
    "BasicPublish": (PUSH, lambda q, e: publish(key=q)),
}
# These act on the channel alone, or on what one of the above has put there.
AMQP_UNGUARDED = {
    *("AccessRequest", "ChannelOpen", "ChannelFlow", "ChannelClose", "ChannelCloseOk"),
    *("BasicAck", "BasicNack", "BasicReject", "BasicQos", "BasicCancel", "BasicCancelOk"),
    *("BasicRecover", "BasicRecoverAsync", "ConfirmSelect", "TxSelect", "TxCommit", "TxRollback"),
}


def includes(held, needed):
    (verb, resource), (lowest, narrow) = held.split(), needed.split()
    return VERBS.index(verb) >= VERBS.index(lowest) and resource in (narrow, "queues")


@contextlib.contextmanager
def with_a_user_for_each_grant(world):
    """Has the users `idle`, and for each grant `just GRANT`, `reader GRANT` and `all but GRANT`."""
    with world.running():
        groups = {f"{v} {r}": f"{v}-{r}" for v in VERBS for r in RESOURCES}
        for grant, group in groups.items():
            others = [name for held, name in groups.items() if not includes(held, grant)]
            world.access.add_user(f"just {grant}", group)
            world.access.add_user(f"reader {grant}", group, groups[READ])
            world.access.add_user(f"all but {grant}", *others)
        world.access.add_user("idle")
        world.rule(*(f"Allow group {name} to {grant} in tenancy" for grant, name in groups.items()))
        yield world
        world.broker.close()


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with with_a_user_for_each_grant(World(tmp_path_factory.mktemp("routes"))) as world:
        yield world


@pytest.fixture(scope="module")
def clustered_world(tmp_path_factory, databases):
    with databases.lend() as database:
        world = World(tmp_path_factory.mktemp("routes"), database=database)
        with with_a_user_for_each_grant(world):
            yield world


@pytest.fixture(scope="module")
def queue(world):
    return world.queue(groups=True)


def filled(text, world, queue):
    def receipt():
        queue.put("m")
        return queue.get_one().receipt

    def exchange(is_bound=False):
        name = unique()
        world.server.request("POST", "/v1/exchanges", {"name": name}, user=world.root)
        if is_bound:
            binding = {"exchange": name, "queue": queue.id}
            world.server.request("POST", "/v1/bindings", binding, user=world.root)
        return name

    def created(path, **fields):
        fields["name"] = unique()
        world.server.request("POST", path, fields, user=world.root)
        return fields["name"]

    def user():
        name = created("/v1/users", password="secret")
        path = f"/v1/users/{name}/actions/grant"
        world.server.request("POST", path, {"read": ".*"}, user=world.root)
        return name

    def connected():
        reader = world.access.users[f"just {READ}"]
        world.channel(reader)
        return reader.name

    def query_of(action, page):
        text = world.server.request("GET", f"/console/{page}", user=world.root).body.decode()
        return html.unescape(re.findall(rf'/{action}\?([^"]*)', text)[-1])

    makers = {
        "connection_link": lambda: connected() and query_of("close", "connections?q=just"),
        "binding_link": lambda: query_of("unbind", f"exchanges?q={exchange(is_bound=True)}"),
        "policy": lambda: created("/v1/queue-policies", **POLICY),
        "user": user,
        "connected": connected,
        "exchange": exchange,
        "bound": lambda: exchange(is_bound=True),
        "new": unique,
        "queue": lambda: queue.id,
        "doomed_queue": lambda: world.queue().id,
        "group": lambda: queue.add_group(unique()).id,
        "work": lambda: queue.update(timeout_in_seconds=1).id,
        "asset": lambda: "console.css",
        "cell": lambda: created("/v1/cells"),
        "cell_apart": lambda: created("/v1/cells", database=world.database.url),
        "database": lambda: world.database.url,
        "node": lambda: f"127.0.0.1:{world.server.ports['http']}",
        "receipt": receipt,
        "message": lambda: str(queue.put("m")[0].id),
    }
    return re.sub(r"\{(\w+)\}", lambda match: makers[match[1]](), text)


@pytest.mark.parametrize(("route", "grant", "body"), ROUTES, ids=[row[0] for row in ROUTES])
def test_a_route_needs_its_grant(world, queue, route, grant, body):
    check_route(world, queue, route, grant, body)


@pytest.mark.parametrize("row", CLUSTER_ROUTES, ids=lambda row: row[0])
def test_a_route_of_the_cluster_needs_its_grant(clustered_world, row):
    check_route(clustered_world, None, *row)


def check_route(world, queue, route, grant, body):
    method, path = filled(route, world, queue).split()
    is_page = path.startswith("/console")
    if body is not None:
        body = filled(body if is_page else json.dumps(body), world, queue).encode()

    def ask(name):
        user = world.access.users[name] if name else None
        return world.server.request(method, path, body, FORM if is_page else None, user=user)

    answer = ask(None)
    if grant != OPEN:
        if is_page and method == "GET":
            assert answer.headers["location"].startswith("/console/login?next=")
        else:
            assert answer.status == 401
        answer = ask("idle")
    if grant == ANY:
        assert is_denied(answer), answer
        answer = ask(f"just {PUSH}")
    elif grant not in (OPEN, SIGNED_IN):
        assert is_denied(answer), answer
        # Whoever may consume a group may also see it.
        # Two narrower grants together allow a move, which test_bad_day.py takes apart.
        is_a_move = "{queue}/" in route and route.endswith("/move")
        is_a_look = route.startswith("GET") and route.endswith(("/groups", "/groups/{group}"))
        if not (is_a_move or is_a_look):
            assert is_denied(ask(f"all but {grant}"))
        answer = ask(f"{'reader' if is_page else 'just'} {grant}")
    assert answer.status < 400, answer
    assert "login?" not in answer.headers.get("location", "")


def shape(route):
    return re.sub(r"\{\*?\w+\}", "{}", route.split("?")[0])


def test_the_table_has_every_route(world):
    paths = world.server.request("GET", "/v1/openapi.json", user=world.root).json["paths"]
    found = {f"{method.upper()} {path}" for path in paths for method in paths[path]}

    oci = (ROOT / "crates/http/src/oci/mod.rs").read_text()
    message_path = re.search(r'MESSAGE_PATH: &str = (".*")', oci)[1]
    rows = re.findall(r'\w+: ([A-Z]+) "(.*?)" =>', oci.replace("MESSAGE_PATH", message_path))
    assert len(rows) == len(OCI)
    found |= {f"{method} {API}{path}" for method, path in rows}
    api = (ROOT / "crates/http/src/server/routes.rs").read_text().replace("scrape.layer", "get")

    console = (ROOT / "crates/console/src/routes.rs").read_text()
    pages = re.findall(r'"([^"]*)",([^"]*)', console.split("fn pages()")[1].split("\n}")[0])
    assert len(pages) == int(re.search(r"Methods\); (\d+)\]", console)[1])
    for path, handlers in pages:
        found |= {f"{name.upper()} /console{path}" for name in re.findall(r"(\w+)\(", handlers)}

    singles = re.findall(r'\.route\(\s*(?:&format!\()?"(/[^"]*)"\)?,\s*(\w+)\(', api + console)
    found |= {f"{method.upper()} {path}" for path, method in singles}
    # This one only says that there is no such page.
    found.remove("ANY /console/{*rest}")
    assert set(map(shape, found)) == {shape(route) for route, _, _ in ROUTES + CLUSTER_ROUTES}


def test_the_table_has_every_amqp_method():
    sources = [ROOT / "crates/amqp/src/inbound" / name for name in ("mod.rs", "requests.rs")]
    text = "".join(source.read_text() for source in sources)
    assert set(re.findall(r"\bMethod::(?!Connection)([A-Z]\w+)", text)) == {*AMQP, *AMQP_UNGUARDED}


def test_a_user_without_grants_cannot_open_a_virtual_host(world):
    with pytest.raises(ProbableAccessDeniedError, match="403"):
        world.channel(world.access.users["idle"])


@pytest.mark.parametrize("name", AMQP)
def test_an_amqp_method_needs_its_grant(world, name):
    def wire_of(name):
        wire = world.broker.socket()
        wire.log_in(response=f"\0{name}\0{world.access.users[name].password}".encode())
        wire.tune()
        wire.expect("Connection.OpenOk")
        wire.call(spec.Channel.Open())
        return wire

    (grant, make), queue, exchange, root = AMQP[name], unique(), unique("e"), wire_of("root")
    root.call(declare(queue))
    root.call(spec.Exchange.Declare(0, exchange, "fanout"))
    step = make(queue, exchange)
    wire_of(f"all but {grant}").refuses([step], f"channel 403 `{grant}`")
    allowed = wire_of(f"just {grant}")
    allowed.send(step, spec.Tx.Select())
    allowed.until("Tx.SelectOk")
    if name == "BasicPublish":
        assert root.call(declare(queue)).message_count == 1
