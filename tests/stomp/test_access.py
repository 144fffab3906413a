"""Users and policies, over TLS."""

import base64

import pytest

from tests.harness.access import AccessFile, Certificate
from tests.harness.sdk import Sdk

ADMINS = "Allow group ann to manage queues in tenancy"
PUSH = "Allow group bob to use queue-push in tenancy"
PULL = "Allow group bob to use queue-pull in tenancy where target.consumer-group.name = 'mine'"
# It is base64 as it stands, so the server cannot tell by looking.
PASSWORD = "hunter22"
BOB = {"login": "bob", "passcode": PASSWORD}


@pytest.fixture
def server(start_server, tmp_path):
    access = AccessFile(tmp_path)
    access.add_user("ann", key=True)
    access.add_user("bob", password=PASSWORD)
    access.write(ADMINS, PUSH, PULL)
    return start_server(listen=["stomp"], access=access, certificate=Certificate(tmp_path))


@pytest.fixture
def queue(server):
    return Sdk(server, server.access.users["ann"]).create_queue(groups=True)


def test_either_form_of_login_and_passcode_signs_in(server, connect, queue):
    mine = queue.add_group("mine")
    connect("1.2", "bob", PASSWORD).send(queue.id, "hello")
    client = connect("1.2", "acme/bob", base64.b64encode(PASSWORD.encode()).decode())
    client.subscribe(queue.id, consumer_group_id=mine.id)
    client.settle("ACK", client.take())
    assert mine.counts() == (0, 0, 0)
    assert "sign-in failed" not in server.log


def test_a_login_may_name_an_identity_domain(server, connect, wire, queue):
    server.access.add_user("sales/bob", "bob", password="another")
    server.access.write(ADMINS, PUSH)
    server.reload()
    connect("1.2", "acme/Default/bob", PASSWORD).send(queue.id, "one")
    connect("1.2", "acme/sales/bob", "another").send(queue.id, "two")
    client = wire(None)
    client.send("CONNECT", login="acme/sales/bob", passcode=PASSWORD)
    client.refused("the user or the password is wrong")


def test_a_wrong_password_and_an_unknown_user_look_alike(server, wire):
    for login in ["bob", "eve"]:
        client = wire(None)
        client.send("CONNECT", login=login, passcode="hunter23")
        client.refused("the user or the password is wrong")
    assert server.log.count("sign-in failed") == 2
    assert "hunter23" not in server.log
    client = wire(None)
    client.send("CONNECT")
    client.refused("login is missing")


def test_what_is_forbidden_and_what_is_missing_look_alike(server, wire, queue):
    gone = queue.sdk.create_queue("gone")
    gone.destroy()
    server.access.write(ADMINS, PULL)
    server.reload()
    for command, permission in [("SEND", "QUEUE_PRODUCE"), ("SUBSCRIBE", "QUEUE_CONSUME")]:
        answers = set()
        for destination in [queue.id, f"{queue.id}-dlq", gone.id, "ocid1.queue.x"]:
            client = wire(**BOB)
            client.send(command, destination=destination, id="s", ack="client-individual")
            answers.add(client.refused(permission).body)
        assert len(answers) == 1


def test_a_waiting_subscription_gets_nothing_from_a_renamed_group(wire, queue):
    mine = queue.add_group("mine")
    subscriber = wire(**BOB)
    subscriber.subscribe(queue.id, consumer_group_id=mine.id)
    mine.update(display_name="theirs")
    queue.put("later")
    subscriber.refused("QUEUE_CONSUME")
    assert mine.counts()[:2] == (1, 0)


def test_new_rules_reach_open_connections(server, wire, queue):
    mine = queue.add_group("mine")
    holder, subscriber, sender = wire(**BOB), wire(**BOB), wire(**BOB)
    holder.subscribe(queue.id, consumer_group_id=mine.id)
    queue.put("held")
    receipt = holder.expect("MESSAGE").headers["ack"]
    holder.call("UNSUBSCRIBE", id="s")
    subscriber.subscribe(queue.id, consumer_group_id=mine.id)

    server.access.write(ADMINS, PUSH)
    server.reload()
    subscriber.refused("QUEUE_CONSUME")
    holder.send("ACK", id=receipt)
    holder.refused("QUEUE_CONSUME")
    sender.call("SEND", destination=queue.id)
    assert mine.counts()[:2] == (1, 1)

    server.access.add_user("bob", password="changed")
    server.access.write(ADMINS, PUSH)
    server.reload()
    sender.call("SEND", destination=queue.id)

    del server.access.users["bob"]
    server.access.write(ADMINS, PUSH)
    server.reload()
    sender.refused("withdrawn")
