"""Request and reply through `amq.rabbitmq.reply-to`."""

from pika.spec import Basic

from tests.harness import eventually
from tests.harness.wire import publish

from .tables import rows

REPLY_TO = "amq.rabbitmq.reply-to"
CONSUME = Basic.Consume(queue=REPLY_TO, no_ack=True)


@rows(
    ("steps", "detail"),
    {
        "with acks": ([Basic.Consume(queue=REPLY_TO)], "reply consumer cannot acknowledge"),
        "second consumer": ([CONSUME, CONSUME], "reply consumer already set"),
        "no consumer": ([publish(reply_to=REPLY_TO)], "fast reply consumer does not exist"),
    },
)
def test_refusals(wire, steps, detail):
    wire.refuses(steps, f"channel 406 {detail}")


def test_the_bare_name_can_always_be_declared(channel):
    for passive in (True, False):
        declared = channel.declare(REPLY_TO, passive=passive)
        assert (declared.message_count, declared.consumer_count) == (0, 1)


def test_a_reply_goes_straight_to_its_caller_while_that_lives(broker, channel):
    channel.declare()
    channel.confirm_delivery()
    requests, callers, addresses = channel.consume(auto_ack=True), [], []
    for _ in range(2):
        callers.append(broker.channel().consume(REPLY_TO, auto_ack=True))
        callers[-1].channel.send("ping", reply_to=REPLY_TO, correlation_id="7")
        [request] = requests.expect("ping")
        assert request.properties.reply_to.startswith(f"{REPLY_TO}.")
        assert request.properties.correlation_id == "7"
        addresses.append(request.properties.reply_to)

    # pika raises if a mandatory message is returned or refused.
    channel.basic_publish("", addresses[0], b"pong", mandatory=True)
    callers[0].expect("pong")
    callers[1].expect()
    assert channel.exists(addresses[0])
    callers[0].cancel()
    eventually(lambda: not channel.exists(addresses[0]), "the address to go")
    channel.basic_publish("", addresses[0], b"late", mandatory=True)
