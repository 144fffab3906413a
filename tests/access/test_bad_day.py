"""A replay, a trace, a move and an erasure show and reach only what the policies allow."""

from base64 import b64encode

import pytest

from .support import is_denied, on, passes, unique


def of_group(queue, group):
    return (
        "in tenancy where all {"
        f"target.queue.name = '{queue.name}', target.consumer-group.name = '{group}'}}"
    )


@pytest.fixture
def queue(world):
    """It has a history, and in the groups `eu` and `us` one message each."""
    queue = world.queue(groups=True)
    queue.path = f"/v1/queues/{queue.id}"
    world.server.request("PATCH", queue.path, {"historyInSeconds": 3600}, user=world.root)
    for region in ["eu", "us"]:
        group = {"displayName": region, "filter": f":region = '{region}'"}
        world.server.request("POST", f"{queue.path}/groups", group, user=world.root)
    messages = [{"content": it, "attributes": {"region": it}} for it in ["eu", "us"]]
    sent = world.server.request(
        "POST", f"{queue.path}/messages", {"messages": messages}, user=world.root
    )
    queue.ids = [message["id"] for message in sent.json["messages"]]
    return queue


def test_a_team_traces_only_its_own_group_and_what_that_has_had(world, queue):
    world.allow(f"use queue-pull {of_group(queue, 'eu')}")

    def traced():
        items = world.ask("GET", f"{queue.path}/traces").json["items"]
        return [
            (item["message"]["content"], [(it["groupName"], it["state"]) for it in item["groups"]])
            for item in items
        ]

    assert traced() == [("eu", [("eu", "waiting")])]
    world.server.request(
        "POST", f"{queue.path}/actions/purge", {"allGroups": True}, user=world.root
    )
    assert traced() == [("eu", [("eu", "purged")])]
    assert world.ask("GET", f"{queue.path}/traces?id={queue.ids[1]}").status == 404
    assert is_denied(world.ask("GET", f"{queue.path}/messages?from=history"))


def test_a_replay_needs_the_group_and_its_filter_needs_the_right_to_look(world, queue):
    def replay(group, **more):
        body = {"consumerGroupId": group, "since": "1h", **more}
        return passes(world.ask("POST", f"{queue.path}/actions/replay?dryRun=true", body))

    update = f"use queue-consumer-group {of_group(queue, 'eu')}"
    world.allow(update)
    assert (replay("eu"), replay("us"), replay("eu", filter=":a")) == (True, False, False)
    world.allow(update, f"use queue-pull {of_group(queue, 'eu')}")
    assert replay("eu", filter=":a")


def test_a_move_needs_to_consume_here_and_to_produce_there(world, queue):
    target = world.queue()

    def move(group):
        body = {"consumerGroupId": group, "to": target.id}
        return passes(world.ask("POST", f"{queue.path}/actions/move", body))

    pull, push = f"use queue-pull {of_group(queue, 'eu')}", f"use queue-push {on(target.name)}"
    for grant in [pull, push]:
        world.allow(grant)
        assert not move("eu")
    world.allow(pull, push)
    assert (move("us"), move("eu")) == (False, True)
    assert [message.content for message in target.get()] == ["eu"]


def test_an_erasure_needs_the_whole_queue_and_names_no_hidden_one(world, queue):
    hidden, root = world.queue(), world.channel(world.root)
    root.confirm_delivery()
    root.send("shared", key=queue.name, headers={"CC": [hidden.name], "shared": 1})
    erase = ("POST", f"{queue.path}/actions/erase", {"filter": ":shared"})
    world.allow(f"manage queues {of_group(queue, 'eu')}")
    assert is_denied(world.ask(*erase))
    world.allow(f"manage queues {on(queue.name)}")
    answer = world.ask(*erase)
    assert answer.json["heldElsewhere"] == [{"displayName": None, "messages": 1}]
    assert hidden.name.encode() not in answer.body


def test_a_stored_user_who_may_only_configure_cannot_erase(world, queue):
    name, asks = unique("u"), {"user": world.root}
    world.server.request("POST", "/v1/users", {"name": name, "password": "secret"}, **asks)
    basic = {"authorization": "Basic " + b64encode(f"{name}:secret".encode()).decode()}
    for rights, status in [({"configure": ".*"}, 404), ({"configure": ".*", "read": ".*"}, 200)]:
        world.server.request("POST", f"/v1/users/{name}/actions/grant", rights, **asks)
        path = f"{queue.path}/actions/erase?dryRun=true"
        assert world.server.request("POST", path, {"filter": ":region"}, basic).status == status
