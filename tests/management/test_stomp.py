"""What fanq's STOMP promises beyond RabbitMQ's plugin, on RabbitMQ's destinations."""

import pytest

from tests.harness import eventually


@pytest.mark.parametrize("destination", ["/amq/queue/full", "/exchange/missing/key"])
def test_an_ack_behind_a_refused_send_has_no_effect(site, destination):
    channel, wire = site.channel(), site.stomp()
    channel.declare("full", max_length=0, overflow="reject-publish")
    channel.declare()
    channel.send("job")
    wire.send("SUBSCRIBE", destination="/queue/q", id="s", ack="client-individual")
    ack = wire.expect("MESSAGE").headers["ack"]
    wire.write(f"SEND\ndestination:{destination}\n\njob\0ACK\nid:{ack}\n\n\0".encode())
    wire.expect("ERROR")
    eventually(lambda: channel.count() == 1, "the job to return", timeout=5)


def test_a_connection_that_names_another_host_is_listed_and_closed(site):
    user = site.user(read=".*")
    wire = site.stomp(user, host="/")
    eventually(lambda: site.get(f"/connections/username/{user.name}"), "it", timeout=5)
    site.run("connection", "close", "--of-user", user.name)
    wire.expect("ERROR")
