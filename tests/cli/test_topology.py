"""`fanq export`, `fanq apply`, and the same tables in the server's configuration."""

import contextlib
import datetime
import re
from pathlib import Path

import pytest

from tests.harness import eventually
from tests.harness.amqp import Broker
from tests.harness.binary import run_fanq
from tests.harness.sdk import Sdk

from .support import Commands, one_line_error

# It has every key that needs no flag of the server, in the form that `export` writes.
SAMPLE = Path(__file__).with_name("topology.toml").read_text()
NO_PORTS = ("--http", "off", "--amqp", "off")


@pytest.fixture
def server(start_server):
    return start_server(listen=["amqp"])


def apply(server, text, *flags):
    result = server.cli("apply", "-", *flags, stdin=text)
    assert result.returncode == 0, result.stderr
    return result


def refusal(server, text):
    return one_line_error(server.cli("apply", "-", stdin=text))


def export(server):
    return Commands(server)("export")


def brief_export(server):
    """Without the line that is written although it is the default."""
    return export(server).replace('retention = "forever"\n', "")


@contextlib.contextmanager
def amqp(server, vhost="/"):
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        yield broker.channel(vhost)


def test_a_file_is_planned_applied_and_exported_unchanged_after_a_crash(server):
    planned = apply(server, SAMPLE, "--dry-run")
    assert "Would make 14 changes" in planned.stderr
    assert export(server) == ""
    assert apply(server, SAMPLE).stdout == planned.stdout
    assert 'create binding amq.direct -> orders in cell staging\n  key = "new"\n' in planned.stdout
    server.restart(crash=True)
    assert export(server) == SAMPLE
    again = apply(server, SAMPLE)
    assert again.stdout == ""
    assert "Nothing to change" in again.stderr
    assert "standard input is empty" in apply(server, "\n").stderr


def test_pika_sees_the_bindings_route_and_the_queues_as_it_would_declare_them(server):
    apply(server, SAMPLE)
    server.restart()
    with amqp(server) as channel:
        channel.queue_declare(
            "orders.urgent", durable=True, auto_delete=True, arguments={"x-max-priority": 9}
        )
        channel.send("eu", exchange="events", key="order.new", headers={"region": "eu"})
        channel.send("us", exchange="events", key="order.new", headers={"level": 3})
        channel.send("rush", exchange="events", key="other", headers={"level": 3, "rush": "y"})
        assert channel.drain("orders/europe") == ["eu"]
        assert channel.drain("orders/audit") == ["eu", "us"]
        assert channel.drain("orders.urgent") == ["rush"]
    with amqp(server, "staging") as channel:
        channel.send("staged", exchange="amq.direct", key="new")
        assert channel.drain("orders") == ["staged"]


def test_what_clients_made_moves_to_another_server_but_for_the_transient(server, start_server):
    odd = 'it\'s "odd"\\\x1b[2J\u202e'
    tags = {"space": {"nothing": None}}
    for _ in range(2):
        queue = {"displayName": odd, "compartmentId": "c", "definedTags": tags}
        assert server.request("POST", "/20210201/queues", queue).status == 202
    with amqp(server) as channel:
        channel.queue_declare("kept", durable=True, arguments={"x-queue-type": "quorum"})
        channel.queue_declare("gone.transient")
        channel.queue_declare("gone.exclusive", durable=True, exclusive=True)
        channel.exchange_declare("gone.exchange")
        channel.queue_bind("kept", "gone.exchange")
        channel.queue_bind("gone.exclusive", "amq.topic")
        when = datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)
        channel.queue_bind("kept", "amq.headers", "", arguments={"at": when, "list": [1, "a"]})
        text = export(server)
        assert "exclusive or transient" in refusal(server, '[queues."gone.transient"]')
    assert not re.search("gone|[\x1b\u202e]|max-deliveries", text)
    assert text.count("[queues.") == 3
    assert "arguments-base64" in text
    assert apply(server, text).stdout == ""
    other = start_server()
    assert "\x1b" not in apply(other, text).stdout
    assert export(other) == text


def test_a_table_sets_all_its_keys_and_nothing_is_deleted(server):
    fanq = Commands(server)
    apply(server, "[queues.other]\n[queues.q]\nvisibility = 5\ngroups.old = {}")
    apply(server, "[queues.q]\nvisibility = 5\ngroups.eu.filter = ':eu'")
    fanq("send", "q", "kept")
    changed = apply(server, "[queues.q]\nordered = true\nprimary.enabled = false\ngroups.eu = {}")
    assert changed.stdout.splitlines() == [
        "update queue q",
        '  visibility: "5s" -> "30s"',
        "  ordered: false -> true",
        "update group q/Primary Consumer Group",
        "  enabled: true -> false",
        "update group q/eu",
        '  filter: ":eu" -> unset',
    ]
    server.restart()
    assert brief_export(server) == (
        "[queues.other]\n\n[queues.q]\nordered = true\n\n[queues.q.primary]\nenabled = false\n\n"
        "[queues.q.groups.eu]\n\n[queues.q.groups.old]\n"
    )
    assert fanq.contents("q", "--group", "old") == ["kept"]


TUNED = """[queues.q]
visibility = "5m"
keep-unmatched = true
max-length = 9

[queues.q.primary]
name = "main"
enabled = false
max-deliveries = 2

[queues.q.groups.eu]
filter = ":eu"
"""
TAGGED = ['  freeform-tags: unset -> { a = "b" }']


@pytest.mark.parametrize("cell", ["", "cells.c."])
def test_a_table_that_nobody_wrote_changes_nothing_that_exists(server, cell):
    apply(server, TUNED.replace("[queues", f"[{cell}queues"))
    own = 'visibility = "5m"\nkeep-unmatched = true\nmax-length = 9'
    for text, plan in [
        ("[@queues.q.groups.new]", ["create group q/new"]),
        ('@queues.q.groups.dotted.filter = ":a"', ["create group q/dotted"]),
        ("[@queues.q.groups]\ninline = {}", ["create group q/inline"]),
        ("[@queues.q.groups]", []),
        (f"[@queues.q]\n{own}", []),
        (f"[@queues.q.groups.new]\n[@queues.q]\n{own}", []),
        ('[@queues.q.freeform-tags]\na = "b"', ["update queue q", *TAGGED]),
        ('[@queues.q.primary.freeform-tags]\na = "b"', ["update group q/main", *TAGGED]),
        ('[@queues.q.groups.eu.freeform-tags]\na = "b"', ["update group q/eu", *TAGGED]),
    ]:
        for flags in (["--dry-run"], []):
            printed = apply(server, text.replace("@", cell), *flags).stdout
            assert printed.replace(" in cell c", "").splitlines() == plan, text
    assert set(TUNED.replace("[queues", f"[{cell}queues").split("\n")) <= set(
        export(server).split("\n")
    )
    assert "another group" in refusal(server, f"[{cell}queues.q.groups.MAIN]")


@pytest.mark.parametrize(
    "text",
    [
        "[queues.q]\n[queues.q.groups.g]",
        "[queues.q.groups.g]\n[queues.q]",
        "queues.q = { groups.g = {} }",
        "queues.q.ordered = false\nqueues.q.groups.g = {}",
    ],
)
def test_a_table_is_written_by_a_heading_by_braces_or_by_a_dotted_key(server, text):
    apply(server, "[queues.q]\nvisibility = 5\nprimary.enabled = false")
    apply(server, text)
    assert brief_export(server) == (
        "[queues.q]\n\n[queues.q.primary]\nenabled = false\n\n[queues.q.groups.g]\n"
    )


def test_a_primary_that_nobody_wrote_keeps_the_capability_that_it_needs(server):
    apply(server, "[queues.q.primary]\nenabled = false")
    assert apply(server, "[queues.q]").stdout == ""


@pytest.mark.also_through_a_node
def test_a_configuration_leaves_alone_what_it_only_implies(start_server, tmp_path):
    config = tmp_path / "fanq.toml"
    config.write_text("")
    server = start_server("--config", str(config))
    apply(server, TUNED)
    config.write_text("[queues.q.groups.new]")
    server.restart()
    eventually(lambda: brief_export(server) == TUNED + "\n[queues.q.groups.new]\n", "the new group")


def test_a_file_without_a_retention_applies_to_a_queue_that_has_one(server, start_server):
    queue = Sdk(server).create_queue("q", compartment_id="/")
    assert apply(server, "[queues.q]").stdout == ""
    apply(server, "[queues.q]\nordered = true")
    assert queue.read().retention_in_seconds == 86400
    other = start_server()
    apply(other, export(server))
    assert export(other) == '[queues.q]\nretention = "1d"\nordered = true\n'
    apply(server, '[queues.q]\nretention = "forever"')
    assert queue.read().retention_in_seconds == 0


def test_a_groups_defaults_may_be_written_as_on_the_command_line(server):
    apply(server, '[queues.q.groups.g]\nbackoff = "1s"\nmax-deliveries = 2')
    apply(server, '[queues.q.groups.g]\nbackoff = "none"\nmax-deliveries = "Inherit"')
    assert brief_export(server) == "[queues.q]\n\n[queues.q.groups.g]\n"


def test_the_groups_capability_comes_and_goes_with_the_primarys_settings(server):
    plain = '[queues.q]\n\n[queues.q.primary]\nbackoff = "1s"\n'
    for text in (
        plain,
        '[queues.q]\n\n[queues.q.primary]\nname = "p"\nmax-deliveries = 2\n',
        plain,
    ):
        apply(server, text)
        assert brief_export(server) == text


BINDING = '[[bindings]]\nexchange = "amq.headers"\n'
MISTAKES = [
    ("[queues.q]\nvisibilty = 5", 2, 'did you mean "visibility"?'),
    ("[queues.q]\nx-message-ttl = 5", 2, 'did you mean "message-ttl"?'),
    ("[queue.q]", 1, 'did you mean "queues"?'),
    ("[queues.order.created]", 1, 'if the name is "order.created", put it in quotes'),
    ('[[queues]]\nname = "q"', 1, "[queues.NAME]"),
    ("[queues.q]\nvisibility = 5m", 2, "not valid TOML"),
    ('[queues.q]\nvisibility = "5M"', 2, "write minutes as m"),
    ("[queues.q]\nretention = 'never'", 2, 'or "forever"'),
    ("[queues.q]\nretention = 1", 2, "must be from 10s"),
    ("[queues.q]\nmessage-ttl = 60000", 2, '"60000ms"'),
    ("[queues.q]\ndelivery-limit = 1", 2, 'needs queue-type = "quorum"'),
    ("[queues.q]\nmax-length = 1\nMAX_LENGTH = 2", 3, "set twice"),
    ("[queues.q.groups.g]\nfilter = ':a = '", 2, "filter is not valid"),
    ("[queues.q.groups.g]\nbackoff = '5m..1s'", 2, "shorter wait first"),
    ("[queues.q.groups.g]\nbackoff = '30d'", 2, "must be from 1ms to 2147483647ms"),
    ("[queues.q.groups.g]\n[queues.q.groups.G]", 2, "ignoring case"),
    ("[queues.q.primary]\nfilter = ':a'", 2, "cannot have a filter"),
    ("[queues.q]\nconsumer-groups = false\ngroups.g = {}", 2, "cannot be false"),
    ("[exchanges.x]", 1, "has no type"),
    ('[exchanges."amq.mine"]\ntype = "topic"', 1, "built-in"),
    ('[cells.""]', 1, "1 to 255 bytes"),
    (BINDING, 1, "either queue or to-exchange"),
    (BINDING + 'queue = "order"', 3, 'did you mean "orders"?'),
    (BINDING + 'to-exchange = "nowhere"', 3, 'no exchange "nowhere"'),
    (BINDING + 'queue = "orders"\narguments.x-match = "some"', 4, "x-match must be"),
    ('[[cells.c.bindings]]\nexchange = "events"\nqueue = "orders"', 2, 'no exchange "events"'),
    ('[queues.orders]\nqueue-type = "quorum"', 2, 'write queue-type = "classic", or delete it'),
    ("[queues.orders]\nmax-priority = 1", 2, "leave max-priority out"),
    ("[queues.orders.primary]\nmax-deliveries = 1", 2, "fixed at creation"),
    ("[queues.orders.primary]\nname = 'EU'", 2, "another group"),
    ('[queues.orders.groups."primary consumer group"]', 1, "another group"),
    ('[exchanges.events]\ntype = "direct"', 2, 'write type = "topic"'),
    ("[queues.orders.groups.a]\n[queues.orders.groups.b]", 2, "--max-groups-per-queue"),
    ("[queues.a]\n[queues.b]", 2, "--max-queues"),
]


def test_a_mistake_is_named_by_line_and_nothing_changes(start_server):
    server = start_server("--max-queues", "2", "--max-groups-per-queue", "2")
    apply(server, '[queues.orders.groups.eu]\n[exchanges.events]\ntype = "topic"')
    before = export(server)
    for text, line, expected in MISTAKES:
        error = refusal(server, f'[exchanges.new]\ntype = "fanout"\n[cells.new]\n{text}')
        assert error.startswith(f"error: standard input, line {line + 3}: "), (text, error)
        assert expected in error, text
    assert export(server) == before


def test_a_file_may_be_saved_on_windows_and_spelt_loosely(server, tmp_path):
    text = (
        "\ufeff[Queues.Q]\nMax_Deliveries = '3'\ntag-match = 'CONTAINS'\nvisibility = '2 Hours'\n"
    )
    text += "groups.g.filter = '''\n:a\nAND :b'''\n"
    (tmp_path / "t.toml").write_text(text, newline="\r\n")
    Commands(server)("apply", str(tmp_path / "t.toml"))
    assert brief_export(server) == (
        '[queues.Q]\nvisibility = "2h"\nmax-deliveries = 3\ntag-match = "contains"\n\n'
        '[queues.Q.groups.g]\nfilter = ":a\\nAND :b"\n'
    )


def test_an_export_does_not_lean_on_its_servers_tag_header(start_server):
    server = start_server("--tag-header", "team")
    apply(server, '[queues.a]\n[queues.b]\ntag-header = ""')
    assert (
        brief_export(server) == '[queues.a]\ntag-header = "team"\n\n[queues.b]\ntag-header = ""\n'
    )


def test_the_largest_size_reads_back(server):
    text = f'[queues.q]\nmax-unmatched-bytes = "{2**64 - 1}"\n'
    apply(server, text)
    assert brief_export(server) == text


def test_an_applied_queue_expires_unused(server):
    assert apply(server, '[queues.q]\nexpires = "50ms"').stdout == "create queue q\n"
    eventually(lambda: export(server) == "", "the queue to expire")


def test_the_configuration_is_applied_at_each_start(start_server, tmp_path):
    config = tmp_path / "fanq.toml"
    config.write_text("max-queues = 9\n" + SAMPLE)
    server = start_server("--config", str(config))
    fanq = Commands(server)
    assert export(server) == SAMPLE
    fanq("send", "orders", "kept", "--cell", "staging")
    fanq("queue", "delete", "jobs")
    server.restart()
    assert export(server) == SAMPLE
    assert fanq.contents("orders", "--cell", "staging") == ["kept"]

    server.stop()
    config.write_text('log-level = "off"\n[queues.jobs]\n')
    result = run_fanq("serve", *NO_PORTS, "--config", str(config), "--data", str(server.data))
    assert "fanq.toml, line 2: queue-type is fixed at creation" in one_line_error(result)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("\nordered\u00a0= 1".encode(), "the line has a no-break space"),
        ("data = \u201cx\u201d".encode(), "the line has a curly quote"),
        ("[queues.a]\n\ufeff[queues.b]".encode(), "the line has a byte-order mark"),
        (b'tls-cert = "utf-16"\ntls-key = "utf-16"', "save the file as UTF-8"),
        ('data = "x"'.encode("utf-16"), "save the file as UTF-8"),
        (b'data = "~/x"', "write data as a full path"),
    ],
)
def test_a_configuration_that_only_looks_right_is_explained(tmp_path, content, expected):
    (tmp_path / "fanq.toml").write_bytes(content)
    (tmp_path / "utf-16").write_text("-----BEGIN", "utf-16")
    result = run_fanq("serve", *NO_PORTS, "--config", "fanq.toml", cwd=tmp_path, timeout=10)
    assert expected in one_line_error(result)


def test_the_primary_group_s_own_maximum_is_shown(server):
    apply(server, "[queues.q]\nmax-deliveries = 9\nprimary.max-deliveries = 3")
    assert "9 (fixed at 3 for the primary group)" in Commands(server)("queue", "show", "q")


def test_a_mistake_in_the_configuration_stops_the_start_before_any_file_is_made(tmp_path):
    (tmp_path / "fanq.toml").write_text("max-queues = 9\n[queues.q]\nordered = 2\n")
    result = run_fanq("serve", *NO_PORTS, "--config", "fanq.toml", cwd=tmp_path)
    assert "fanq.toml, line 3: ordered must be true or false" in one_line_error(result)
    assert [path.name for path in tmp_path.iterdir()] == ["fanq.toml"]


def test_the_manual_has_every_key_and_an_example_that_applies(server):
    manual = (Path(__file__).parents[2] / "docs/topology.md").read_text()
    apply(server, re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    manual += (Path(__file__).parents[2] / "docs/settings.md").read_text().replace("`--", "`")
    for table in ("[queues.q]", "[queues.q.primary]", "[exchanges.x]", "[[bindings]]"):
        keys = refusal(server, f"{table}\nzzz = 1").split("its keys are ")[1].strip().split(", ")
        assert [key for key in keys if f"`{key}`" not in manual] == []
