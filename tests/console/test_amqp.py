"""What a RabbitMQ client does, as the console shows it."""

from playwright.sync_api import expect

from .support import create_queue, figure, follow, row, shows


def test_consumers_with_their_tags_and_selectors(page, server, channel):
    url = create_queue(server, "--tag-header", "tag")
    channel.send("a", "b", "c", key="orders", headers={"tag": "email"})
    channel.send("d", key="orders", headers={"tag": "fax"})
    channel.basic_qos(prefetch_count=2)
    channel.consume("orders", "email-1").expect("a", "b")
    page.goto(url)
    expect(row(page, "fax")).to_contain_text("no consumer")
    expect(row(page, "email")).not_to_contain_text("no consumer")

    channel.sibling().consume("orders", "picky", filter=":amount > 5")
    follow(page, "Connections")
    expect(figure(page, "email-1", "Takes")).to_contain_text("email")
    expect(figure(page, "email-1", "Prefetch")).to_have_text("2")
    expect(figure(page, "email-1", "Unacknowledged")).to_have_text("2")
    expect(figure(page, "picky", "Takes")).to_contain_text(":amount > 5")
    channel.connection.close()
    shows(page, "No AMQP client is connected")


def test_exchanges_and_bindings(page, server, channel):
    channel.exchange_declare("events", "topic")
    channel.exchange_declare("lonely", "fanout")
    channel.bound("events", "order.#", "orders")
    page.goto(f"{server.url}/console/exchanges")
    expect(row(page, "events")).to_contain_text("topic")
    expect(figure(page, "events", "Binding")).to_have_text("order.#")
    expect(row(page, "lonely")).to_contain_text("no bindings")
    follow(page, "orders", "orders")
    expect(page.get_by_role("heading", level=1)).to_have_text("orders")
