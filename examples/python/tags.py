"""Three consumers on one queue, each getting only its own tag, with pika."""

import os
import uuid
from typing import Any

import pika

QUEUE = "python-jobs"
JOBS = ["tag2", "tag2", "tag1", "tag3", "tag3", "tag1"]

connection = pika.BlockingConnection(pika.URLParameters(os.environ["FANQ_AMQP_URL"]))
channel = connection.channel()
# The only line that is specific to fanq: it names the header that holds the tag.
channel.queue_declare(QUEUE, durable=True, arguments={"x-tag-header": "tag"})
done: list[bytes] = []


def start_consumer(tag: str) -> None:
    def handle(_channel: Any, delivery: Any, _properties: Any, body: bytes) -> None:
        print(f"{tag} got {body.decode()}")
        channel.basic_ack(delivery.delivery_tag)
        done.append(body)

    channel.basic_consume(QUEUE, handle, consumer_tag=f"{tag}-{uuid.uuid4().hex}")


for tag in ("tag1", "tag2", "tag3"):
    start_consumer(tag)

for number, tag in enumerate(JOBS):
    properties = pika.BasicProperties(headers={"tag": tag}, delivery_mode=2)
    channel.basic_publish("", QUEUE, f"job {number}".encode(), properties)

while len(done) < len(JOBS):
    connection.process_data_events(time_limit=1)

channel.queue_delete(QUEUE)
connection.close()
