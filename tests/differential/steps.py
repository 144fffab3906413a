"""Short ways to write a program by hand. Its queue is `$q` and its channel 1, unless it says so."""

from typing import Any

from .program import Method


def step(name: str, on: int = 1, /, **fields: Any) -> Method:
    return Method(on, name, fields)


def x(**arguments: Any) -> dict[str, Any]:
    return {f"x-{name.replace('_', '-')}": value for name, value in arguments.items()}


def declare(queue: str = "$q", **arguments: Any) -> Method:
    return step("queue.declare", queue=queue, durable=True, arguments=x(**arguments))


def quorum(queue: str = "$q", **arguments: Any) -> Method:
    return declare(queue, queue_type="quorum", **arguments)


def publish(body: str, **fields: Any) -> Method:
    return step("basic.publish", **{"key": "$q", "body": body, **fields})


def consume(tag: str = "c", on: int = 1, **fields: Any) -> Method:
    return step("basic.consume", on, **{"queue": "$q", "consumer": tag, **fields})


def reject(nth: int = 0, **fields: Any) -> Method:
    return step("basic.nack", nth=nth, **fields)


def global_qos(count: int) -> Method:
    return step("basic.qos", count=count, **{"global": True})


GET = step("basic.get", queue="$q")
COUNT = step("queue.declare", queue="$q", passive=True)
