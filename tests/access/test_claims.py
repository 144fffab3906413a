"""A message sent over /v1 names only a user and an exchange that AMQP would let its sender use."""

from .support import on


def send(world, queue, **fields):
    messages = [{"content": "first"}, {"content": "second", **fields}]
    return world.ask("POST", f"/v1/queues/{queue.id}/messages", {"messages": messages})


def held(world, queue):
    path = f"/v1/queues/{queue.id}/messages"
    return len(world.server.request("GET", path, user=world.root).json["items"])


def test_a_sender_cannot_give_another_user_id(world):
    queue = world.queue()
    world.allow(f"use queue-push {on(queue.name)}")
    refused = send(world, queue, properties={"userId": "root"})
    assert refused.status == 400
    assert 'userId is "root", but the sender is "ann"' in refused.json["message"]
    assert held(world, queue) == 0
    assert send(world, queue, properties={"userId": "ann"}).status == 200


def test_a_sender_cannot_name_an_exchange_that_it_may_not_publish_to(world):
    queue = world.queue()
    world.allow("use queue-push in tenancy where target.exchange.name != 'payments'")
    refused = send(world, queue, exchange="payments", routingKey="paid")
    assert refused.status == 400
    assert 'exchange is "payments"' in refused.json["message"]
    assert held(world, queue) == 0
    assert send(world, queue, exchange="news", routingKey="paid").status == 200
