"""Fan-out with Oracle's Python SDK: billing sees every invoice, one team only its own."""

import os

import oci
from oci.queue import QueueAdminClient, QueueClient, models

config = oci.config.from_file(os.environ["OCI_CONFIG_FILE"])
# The only line that is specific to fanq. Without the endpoint, the SDK calls Oracle's cloud.
admin = QueueAdminClient(config, service_endpoint=os.environ["FANQ_URL"])


def created_id(response: oci.Response) -> str:
    """The id of a new resource is known only through its work request."""
    work_request = admin.get_work_request(response.headers["opc-work-request-id"])
    finished = oci.wait_until(admin, work_request, "status", "SUCCEEDED")
    return str(finished.data.resources[0].identifier)


def invoice(text: str, team: str) -> models.PutMessagesDetailsEntry:
    metadata = models.MessageMetadata(custom_properties={"team": team})
    return models.PutMessagesDetailsEntry(content=text, metadata=metadata)


def consume(client: QueueClient, queue_id: str, group_id: str) -> list[str]:
    messages = client.get_messages(queue_id, consumer_group_id=group_id, limit=10).data.messages
    for message in messages:
        client.delete_message(queue_id, message.receipt, consumer_group_id=group_id)
    return [message.content for message in messages]


def main() -> None:
    queue = models.CreateQueueDetails(
        display_name="billing",
        compartment_id="ocid1.compartment.oc1..example",
        capabilities=[models.ConsumerGroupsCapabilityDetails()],
    )
    queue_id = created_id(admin.create_queue(queue))
    group = models.CreateConsumerGroupDetails(
        queue_id=queue_id, display_name="exec-expenses", filter=':team = "exec-expenses"'
    )
    group_id = created_id(admin.create_consumer_group(group))

    client = QueueClient(config, service_endpoint=admin.get_queue(queue_id).data.messages_endpoint)
    invoices = [invoice("paper", team="office"), invoice("jet", team="exec-expenses")]
    client.put_messages(queue_id, models.PutMessagesDetails(messages=invoices))

    # The primary group has the queue's id.
    everything = consume(client, queue_id, queue_id)
    expenses = consume(client, queue_id, group_id)
    print(f"primary group: {everything}\nexec-expenses: {expenses}")
    assert (everything, expenses) == (["paper", "jet"], ["jet"])

    admin.delete_queue(queue_id)


if __name__ == "__main__":
    main()
