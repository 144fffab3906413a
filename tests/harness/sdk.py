"""Oracle's Python SDK, pointed at a test server, with its model classes folded away."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import oci
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from oci.queue import QueueAdminClient, QueueClient, models

from .access import User
from .server import Server

API = "/20210201"
COMPARTMENT = "ocid1.compartment.oc1..test"


class Sdk:
    """Both API clients. They never retry, so a test sees the server's first answer."""

    def __init__(self, server: Server, user: User | None = None) -> None:
        options = {
            "service_endpoint": server.url,
            "signer": _signer(user),
            "retry_strategy": oci.retry.NoneRetryStrategy(),
            "circuit_breaker_strategy": oci.circuit_breaker.NoCircuitBreakerStrategy(),
        }
        self.server = server
        self.admin = QueueAdminClient(_config(), **options)
        self.client = QueueClient(_config(), **options)
        if server.certificate:
            for client in (self.admin, self.client):
                # Otherwise REQUESTS_CA_BUNDLE, if it is set, wins over `verify`.
                client.base_client.session.trust_env = False
                client.base_client.session.verify = str(server.certificate.path)

    def create_queue(self, name: str = "orders", *, groups: bool = False, **fields: Any) -> "Queue":
        if groups:
            fields["capabilities"] = [groups_capability()]
        fields.setdefault("compartment_id", COMPARTMENT)
        response = self.admin.create_queue(models.CreateQueueDetails(display_name=name, **fields))
        return Queue(self, self.work_request(response).resources[0].identifier)

    def find_queue(self, name: str) -> "Queue":
        [summary] = self.admin.list_queues(display_name=name).data.items
        return Queue(self, summary.id)

    def work_request(self, response: Any) -> Any:
        assert response.status == 202
        work_request = self.admin.get_work_request(response.headers["opc-work-request-id"]).data
        assert work_request.status == "SUCCEEDED"
        return work_request


@dataclasses.dataclass
class Source:
    """What a consumer reads from: a queue, one of its groups, or either's dead letters."""

    sdk: Sdk
    queue_id: str
    group_id: str | None = None

    @property
    def id(self) -> str:
        return self.group_id or self.queue_id

    @property
    def dlq(self) -> "Source":
        return Source(self.sdk, f"{self.queue_id}-dlq", self.group_id)

    def get(self, *, lease: int = 600, wait: int = 0, limit: int = 20, **options: Any) -> list[Any]:
        options.update(visibility_in_seconds=lease, timeout_in_seconds=wait, limit=limit)
        return list(self._call("get_messages", **options).data.messages)

    def get_one(self, **options: Any) -> Any:
        [message] = self.get(limit=1, **options)
        return message

    def contents(self, **options: Any) -> list[str]:
        return [message.content for message in self.get(**options)]

    def extend(self, message: Any, seconds: int) -> Any:
        details = models.UpdateMessageDetails(visibility_in_seconds=seconds)
        return self._call("update_message", message.receipt, details).data

    def release(self, message: Any) -> Any:
        return self.extend(message, 0)

    def delete(self, message: Any) -> Any:
        return self._call("delete_message", message.receipt)

    def extend_batch(self, entries: list[tuple[str, int]]) -> Any:
        entry = models.UpdateMessagesDetailsEntry
        batch = [entry(receipt=receipt, visibility_in_seconds=s) for receipt, s in entries]
        return self._call("update_messages", models.UpdateMessagesDetails(entries=batch)).data

    def delete_batch(self, receipts: list[str]) -> Any:
        batch = [models.DeleteMessagesDetailsEntry(receipt=receipt) for receipt in receipts]
        return self._call("delete_messages", models.DeleteMessagesDetails(entries=batch)).data

    def stats(self, **options: Any) -> Any:
        return self._call("get_stats", **options).data

    def counts(self, **options: Any) -> tuple[int, int, int]:
        """Messages that are visible, in flight, and dead-lettered."""
        stats = self.stats(**options)
        dead = stats.dlq.visible_messages + stats.dlq.in_flight_messages
        return stats.queue.visible_messages, stats.queue.in_flight_messages, dead

    def channels(self, **options: Any) -> list[str]:
        return sorted(self._call("list_channels", **options).data.items)

    def ledger(self) -> dict[str, int]:
        return self.sdk.server.metrics().ledger(self.id)

    def _call(self, operation: str, *args: Any, **options: Any) -> Any:
        if self.group_id:
            options["consumer_group_id"] = self.group_id
        return getattr(self.sdk.client, operation)(self.queue_id, *args, **options)


class Group(Source):
    def read(self) -> Any:
        return self.sdk.admin.get_consumer_group(self.id).data

    def update(self, **fields: Any) -> Any:
        details = models.UpdateConsumerGroupDetails(**fields)
        return self.sdk.work_request(self.sdk.admin.update_consumer_group(self.id, details))

    def destroy(self) -> Any:
        return self.sdk.work_request(self.sdk.admin.delete_consumer_group(self.id))


class Queue(Source):
    @property
    def primary(self) -> Group:
        return Group(self.sdk, self.id, self.id)

    def put(self, *messages: Any) -> list[Any]:
        """Publishes plain strings and `entry(...)` values in one call."""
        batch = [entry(each) if isinstance(each, str) else each for each in messages]
        details = models.PutMessagesDetails(messages=batch)
        return list(self.sdk.client.put_messages(self.id, details).data.messages)

    def add_group(self, name: str, filter: str | None = None, **fields: Any) -> Group:
        details = models.CreateConsumerGroupDetails(
            queue_id=self.id, display_name=name, filter=filter, **fields
        )
        work_request = self.sdk.work_request(self.sdk.admin.create_consumer_group(details))
        return Group(self.sdk, self.id, work_request.resources[0].identifier)

    def read(self) -> Any:
        return self.sdk.admin.get_queue(self.id).data

    def update(self, **fields: Any) -> Any:
        details = models.UpdateQueueDetails(**fields)
        return self.sdk.work_request(self.sdk.admin.update_queue(self.id, details))

    def move(self, compartment_id: str) -> Any:
        details = models.ChangeQueueCompartmentDetails(compartment_id=compartment_id)
        return self.sdk.work_request(self.sdk.admin.change_queue_compartment(self.id, details))

    def purge(self, purge_type: str = "NORMAL", **fields: Any) -> Any:
        details = models.PurgeQueueDetails(purge_type=purge_type, **fields)
        return self.sdk.work_request(self.sdk.admin.purge_queue(self.id, details))

    def destroy(self) -> Any:
        return self.sdk.work_request(self.sdk.admin.delete_queue(self.id))

    def dropped(self) -> float:
        return self.sdk.server.metrics().value("fanq_dropped_messages_total", queue_id=self.id)


def entry(content: str, channel: str | None = None, **attributes: str) -> Any:
    metadata = None
    if channel is not None or attributes:
        metadata = models.MessageMetadata(channel_id=channel, custom_properties=attributes or None)
    return models.PutMessagesDetailsEntry(content=content, metadata=metadata)


def groups_capability(**fields: Any) -> Any:
    return models.ConsumerGroupsCapabilityDetails(**fields)


@contextlib.contextmanager
def refused(status: int, code: str, naming: str = "") -> Iterator[None]:
    with pytest.raises(oci.exceptions.ServiceError) as raised:
        yield
    error = raised.value
    assert (error.status, error.code) == (status, code), error.message
    assert naming in error.message, error.message


def invalid(naming: str) -> contextlib.AbstractContextManager[None]:
    return refused(400, "InvalidParameter", naming)


def not_found() -> contextlib.AbstractContextManager[None]:
    return refused(404, "NotAuthorizedOrNotFound")


def write_config(directory: Path, user: User | None = None) -> None:
    """What `oci.config.from_file()` reads, by default for a user who does not exist."""
    settings, key = dict(user.oci_config if user else _config()), directory / "key.pem"
    directory.mkdir()
    key.write_text(settings.pop("key_content"))
    lines = ["[DEFAULT]", f"key_file={key}", *map("=".join, settings.items())]
    (directory / "config").write_text("\n".join(lines))


@functools.cache
def _config() -> dict[str, str]:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return {
        "tenancy": "ocid1.tenancy.oc1..test",
        "user": "ocid1.user.oc1..test",
        "fingerprint": ":".join(["00"] * 16),
        "region": "us-ashburn-1",
        "key_content": key.decode(),
    }


@functools.cache
def _signer(user: User | None) -> Any:
    """Shared, because loading an RSA key takes longer than most tests."""
    return oci.signer.Signer.from_config(
        {**(user.oci_config if user else _config()), "key_file": None}
    )
