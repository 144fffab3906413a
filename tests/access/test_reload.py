"""SIGHUP: new rules reach whoever is connected, and bad ones change nothing."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from pika.exceptions import ConnectionClosedByBroker

from tests.harness import eventually, run_fanq
from tests.harness.sdk import COMPARTMENT, Sdk, not_found, refused

from .support import ADMIN, is_denied, messages_of, on, passes

INSPECT = "inspect queues in tenancy"


@pytest.mark.parametrize("how", ["consume", "get"])
def test_a_consumer_loses_its_channel_and_what_it_held(world, how):
    lost, kept = world.queue(), world.queue()
    world.allow("use queue-pull in tenancy")
    lost.put("held")
    channel = world.channel()
    assert channel.get(lost.name) if how == "get" else channel.consume(lost.name).take(1)
    unaffected = channel.sibling().consume(kept.name)
    world.allow(f"use queue-pull {on(kept.name)}")
    assert lost.contents(wait=10) == ["held"]
    with channel.refused(403, "QUEUE_CONSUME"):
        channel.connection.sleep(10)
    kept.put("later")
    unaffected.expect("later")


@pytest.mark.parametrize("change", ["reload", "move"])
def test_a_publisher_is_asked_again(world, change):
    queue = world.queue()
    world.allow(f"use queue-push in compartment id {COMPARTMENT}")
    channel = world.channel()
    channel.confirm_delivery()
    channel.send("before", key=queue.name)
    if change == "move":
        queue.move("elsewhere")
    else:
        world.allow(INSPECT)
    with channel.refused(403, "QUEUE_PRODUCE"):
        channel.send("after", key=queue.name)
    assert queue.contents() == ["before"]


@pytest.mark.parametrize("change", ["reload", "move", "harmless"])
def test_a_long_poll_gets_nothing_once_its_grant_is_gone(world, change):
    queue, grant = world.queue(), f"use queue-pull in compartment id {COMPARTMENT}"
    world.allow(grant)
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(world.ask, "GET", f"{messages_of(queue)}?timeoutInSeconds=10")
        # Nothing shows that a poll is waiting. One that is late gets the same answer.
        time.sleep(0.2)
        assert not poll.done()
        if change == "move":
            queue.move("elsewhere")
        else:
            world.allow(grant if change == "harmless" else INSPECT)
        queue.put("later")
        assert passes(poll.result()) == (change == "harmless")


def test_a_console_session_follows_the_rules(world):
    page = f"/console/queues/{world.queue().id}/settings"
    world.allow("read queues in tenancy")
    session = world.session(world.ann)
    assert passes(world.server.request("GET", page, headers=session))
    world.allow(INSPECT)
    assert is_denied(world.server.request("GET", page, headers=session))


def command(world, *args, stdin=""):
    result = run_fanq(*args, "--access", world.access.path, stdin=stdin)
    assert result.returncode == 0, result.stderr


def test_a_new_password_ends_console_sessions_and_leaves_connections_alone(world):
    queue = world.queue()
    world.allow("use queues in tenancy")
    channel, session = world.channel(), world.session(world.ann)
    consumer = channel.consume(queue.name)
    command(world, "user", "add", "ann", "--update", "--password-stdin", stdin="new")
    for _ in range(2):
        world.server.reload()
    channel.send("after", key=queue.name)
    consumer.expect("after")
    assert world.server.request("GET", "/console", headers=session).status == 303
    assert world.ask("GET", "/v1/cells").status == 401
    world.allow()
    with pytest.raises(ConnectionClosedByBroker, match="403"):
        channel.connection.sleep(10)


def test_a_removed_key_ends_the_poll_that_it_signed(world):
    queue = world.queue()
    world.allow("use queues in tenancy")
    signed = replace(queue, sdk=Sdk(world.server, world.ann))
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(signed.get, wait=10)
        eventually(
            lambda: world.server.metrics(world.root).value("fanq_consumers", queue_id=queue.id),
            "the poll to wait",
        )
        world.access.add_user("ann", key=False)
        world.allow("use queues in tenancy")
        with not_found():
            poll.result()


@pytest.mark.parametrize("change", ["removal", "removal and return", "no password"])
def test_withdrawn_credentials_end_everything_that_they_opened(world, change):
    world.allow(INSPECT)
    channel, session, sdk = world.channel(), world.session(world.ann), Sdk(world.server, world.ann)
    sdk.admin.list_queues()
    command(world, "user", "remove", "ann")
    if change == "removal and return":
        command(world, "user", "add", "ann", "--group", "ann", "--password-stdin", stdin="new")
    elif change == "no password":
        with world.access.path.open("a") as file:
            file.write('[users.ann]\ngroups = ["ann"]\n')
    world.server.reload()
    with pytest.raises(ConnectionClosedByBroker, match="403"):
        channel.connection.sleep(10)
    assert world.server.request("GET", "/console", headers=session).status == 303
    assert world.ask("GET", "/v1/cells").status == 401
    with refused(401, "NotAuthenticated"):
        sdk.admin.list_queues()


def test_a_bad_file_keeps_the_old_rules(world):
    queue = world.queue()
    world.allow("use queue-push in tenancy")
    world.access.write(ADMIN, "Allow group ann to use queue-pull in tenancy", "Allow nothing")
    logged = world.server.reload()
    assert "keeping the old access rules" in logged
    assert f"{world.access.path}, line 4" in logged
    assert passes(world.put(queue))
    assert is_denied(world.ask("GET", messages_of(queue)))
