"""Stored users: where they are kept, and that a permission means the same everywhere."""

import json
import time

import pytest

from tests.harness.access import User
from tests.harness.binary import run_fanq

from .support import ADMIN, EVERYTHING
from .test_as_rabbitmq import HASHES


@pytest.mark.also_through_a_node
def test_an_imported_hash_becomes_argon2_at_the_first_sign_in_and_survives_a_crash(site):
    site.put("/users/app", {"password_hash": HASHES["sha256"], "tags": "monitoring"})
    assert site.get("/users/app")["password_hash"] == HASHES["sha256"]
    site.get("/whoami", User("app", "pässword"))
    site.server.restart(crash=True)
    assert site.get("/users/app")["password_hash"].startswith("$argon2id$")
    assert site.get("/whoami", User("app", "pässword"))["name"] == "app"


def test_the_access_files_users_cannot_be_changed_or_shadowed(site):
    changes = [
        ("PUT", "/users/guest", {"password": "new", "tags": ""}),
        ("DELETE", "/users/guest", None),
        ("PUT", "/permissions/{v}/guest", EVERYTHING),
    ]
    for change in changes:
        status, _, reason = site.refusal(*change)
        assert (status, "access file" in reason) == (400, True)
    site.put("/definitions", {"users": [{"name": "guest", "password": "new"}]}, "POST")
    assert site.get("/users") == [
        {"name": "guest", "tags": ["administrator"], "in_access_file": True}
    ]


def test_a_permission_means_the_same_over_rest_stomp_and_the_console(site, server):
    channel = site.channel()
    channel.declare("mine")
    channel.declare("theirs")
    user = site.user(read="^mine$")
    ids = {
        it["displayName"]: it["id"]
        for it in server.request("GET", "/v1/queues", user=ADMIN).json["items"]
    }

    def status(method, path, body=None):
        return server.request(method, path, body, user=user).status

    poll, message = {"timeoutInSeconds": 0}, {"messages": [{"content": "m"}]}
    assert status("POST", "/v1/queues/mine/actions/receive", poll) == 200
    assert status("POST", f"/v1/queues/{ids['theirs']}/actions/receive", poll) == 404
    assert status("GET", f"/20210201/queues/{ids['theirs']}/messages?timeoutInSeconds=0") == 404
    assert status("PATCH", "/v1/queues/mine", {"maxLength": 1}) == 404
    assert status("POST", "/v1/queues/mine/messages", message) == 404
    wire = site.stomp(user)
    wire.subscribe(ids["mine"])
    wire.send("SUBSCRIBE", destination=ids["theirs"], id="t", ack="client-individual")
    wire.refused("read on the queue")
    form = {"content-type": "application/x-www-form-urlencoded"}
    signed_in = server.request(
        "POST", "/console/login", f"user={user.name}&password=p%C3%A4ssword".encode(), form
    )
    page = server.request(
        "GET", "/console", headers={"cookie": signed_in.headers["set-cookie"].split(";")[0]}
    )
    assert (ids["mine"].encode() in page.body, ids["theirs"].encode() in page.body) == (True, False)
    site.put(
        f"/permissions/{{v}}/{user.name}", {"configure": "", "write": "^amq.default$", "read": ""}
    )
    assert status("POST", f"/v1/queues/{ids['mine']}/messages", message) == 200
    assert status("POST", f"/v1/queues/{ids['mine']}/actions/receive", poll) == 404


def test_nobody_can_grant_themselves_more(site, server, access):
    nearly = access.add_user("nearly")
    access.write(
        "Allow group admins to manage queues in tenancy",
        "Allow group nearly to manage queues in tenancy"
        " where request.permission != 'QUEUE_CONSUME'",
    )
    server.reload()
    maker = site.user("policymaker", configure="^own", write=".*", read="^own")
    for user in (nearly, maker):
        assert (
            site.call("PUT", "/users/more", {"password": "p", "tags": "administrator"}, user).status
            == 401
        )
        assert server.request("POST", "/v1/users", {"name": "more"}, user=user).status == 404
        file = json.dumps({"users": [{"name": "more", "password": "p"}]})
        assert server.request("POST", "/v1/definitions", {"json": file}, user=user).status == 404
        siphon = {"pattern": ".*", "definition": {"dead-letter-exchange": "own", "message-ttl": 0}}
        assert site.call("PUT", "/policies/{v}/p", siphon, user).status == 401
    assert (
        site.call(
            "PUT", "/operator-policies/{v}/p", {"pattern": "a", "definition": {"expires": 1}}, maker
        ).status
        == 401
    )
    assert site.call("GET", "/users/more").status == 404


def test_a_policy_can_limit_binding_and_publishing_by_exchange(site, server, access):
    team = access.add_user("team")
    access.write(
        "Allow group admins to manage queues in tenancy",
        "Allow group team to use queues in tenancy where target.exchange.name = 'amq.topic'",
    )
    server.reload()
    site.channel().bound("amq.fanout")
    channel = site.channel(team)
    channel.queue_bind("q", "amq.topic", "#")
    channel.send("m", exchange="amq.topic")
    attempts = [
        lambda it: it.send("m", exchange="amq.fanout"),
        lambda it: it.send("m"),
        lambda it: it.queue_bind("q", "amq.direct"),
    ]
    for attempt in attempts:
        with channel.refused(403):
            attempt(channel)
        channel = site.channel(team)
    binding = {"cell": site.vhost, "exchange": "amq.direct", "queue": "q"}
    assert server.request("POST", "/v1/bindings", binding, user=team).status == 404
    assert channel.count() == 1


def test_a_pattern_that_backtracks_without_end_refuses_in_time(site):
    channel, began = site.channel(site.user(configure=r"^(a*)*\1(?!a)b$")), time.monotonic()
    with channel.refused(403):
        channel.declare("a" * 200)
    assert time.monotonic() - began < 20


def test_a_deleted_vhost_takes_its_permissions_along(site):
    user = site.user("administrator", **EVERYTHING)
    site.put("/vhosts/own", user=user)
    site.put("/vhosts/{v}", method="DELETE", user=user)
    assert [it["vhost"] for it in site.get(f"/users/{user.name}/permissions")] == ["own"]


def test_the_command_line_stores_users_and_a_backup_has_them(site, tmp_path):
    site.run("user", "add", "app", "--tag", "management", "--password-stdin", stdin="secret\n")
    site.run("user", "grant", "app", "--cell", site.vhost, "--configure", "^app")
    site.channel(User("app", "secret")).declare("app.jobs")
    assert "^app" in site.run("user", "list")
    assert "--update" in site.cli("user", "add", "app", "--password-stdin", stdin="x").stderr
    assert "no tag" in site.cli("user", "add", "app", "--update", "--tag", "admin").stderr
    assert (
        run_fanq("backup", "--data", str(site.server.data), str(tmp_path / "copy")).returncode == 0
    )
    assert "^app" in (tmp_path / "copy/users.json").read_text()
    site.run("user", "revoke", "app", "--cell", site.vhost)
    assert site.get("/permissions") == []
    site.run("user", "remove", "app")
    assert site.call("GET", "/whoami", user=User("app", "secret")).status == 401


def test_a_monitor_sees_the_counts_of_every_cell_and_no_message(site):
    channel, monitor = site.channel(), site.user("monitoring")
    channel.declare()
    channel.send("secret")
    assert site.get("/queues/{v}/q", monitor)["messages"] == 1
    look = {"count": 1, "encoding": "auto", "ackmode": "ack_requeue_true"}
    assert site.call("POST", "/queues/{v}/q/get", look, monitor).status == 401


def test_check_and_repair_name_unreadable_users(site):
    site.user()
    site.server.stop()
    (site.server.data / "users.json").write_text('{"version": 1, "us')
    for command in ("check", "repair"):
        refused = run_fanq(command, "--data", site.server.data)
        assert (refused.returncode, "copy users.json from a backup" in refused.stderr) == (1, True)
    assert '"damaged": true' in run_fanq("check", "--json", "--data", site.server.data).stdout


def test_a_grant_is_not_for_an_access_file(site, access):
    refused = site.cli("user", "grant", "guest", "--read", ".*", "--access", access.path)
    assert "are for stored users" in refused.stderr


def test_a_rename_needs_the_right_to_the_new_name(site):
    user = site.user(configure="^web", read="^web")
    site.channel(user).declare("web1")

    def rename(name):
        path = f"/v1/queues/web1?cell={site.vhost}"
        return site.server.request("PATCH", path, {"displayName": name}, user.basic).status

    assert (rename("payments"), rename("web2")) == (404, 200)


def test_a_stored_user_does_not_shadow_a_stomp_login_of_the_file(site):
    site.put("/users/tenancy%2Fguest", {"password": "other", "tags": ""})
    site.put("/users/team%2Fapp", {"password": "other", "tags": ""})
    site.put("/permissions/{v}/team%2Fapp", {"configure": ".*", "write": ".*", "read": ".*"})
    for user in (User("tenancy/guest", "guest"), User("team/app", "other")):
        site.stomp(user).call("SEND", destination="/queue/q")
    site.shows("/queues/{v}/q", messages=2)


def test_an_alternate_exchange_needs_the_right_to_both(site, access):
    bill = access.add_user("bill", "billing")
    access.write(
        "Allow group admins to manage queues in tenancy",
        "Allow group billing to manage queues in tenancy where target.exchange.name = /bill*/",
    )
    site.server.reload()
    channel = site.channel(bill)
    channel.exchange_declare("bill.a", arguments={"alternate-exchange": "bill.b"})
    with channel.refused(403, "ChangeExchange"):
        channel.exchange_declare("bill.c", arguments={"alternate-exchange": "amq.fanout"})
    for alternate, is_allowed in [("amq.fanout", False), ("bill.b", True)]:
        fields = {"name": "bill.d", "alternateExchange": alternate}
        answer = site.server.request("POST", "/v1/exchanges", fields, bill.basic)
        assert (answer.status < 300) == is_allowed, answer
