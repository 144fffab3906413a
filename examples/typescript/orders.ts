// Oracle's TypeScript SDK: a group takes the large orders, and one that fails is dead-lettered.

import assert from "node:assert/strict";
import { ConfigFileAuthenticationDetailsProvider } from "oci-common";
import { QueueAdminClient, QueueClient } from "oci-queue";

const { FANQ_URL, OCI_CONFIG_FILE } = process.env;
assert(FANQ_URL && OCI_CONFIG_FILE, "set FANQ_URL and OCI_CONFIG_FILE");

const authenticationDetailsProvider = new ConfigFileAuthenticationDetailsProvider(OCI_CONFIG_FILE);
const admin = new QueueAdminClient({ authenticationDetailsProvider });
// The only line that is specific to fanq. Without it, the SDK calls Oracle's cloud.
admin.endpoint = FANQ_URL;

// The id of a new resource is known only through its work request.
async function createdId(response: { opcWorkRequestId: string }): Promise<string> {
  const workRequestId = response.opcWorkRequestId;
  const { workRequest } = await admin.createWaiters().forWorkRequest({ workRequestId });
  return workRequest.resources[0].identifier;
}

function order(content: string, total: string) {
  return { content, metadata: { channelId: "web", customProperties: { total } } };
}

async function main(): Promise<void> {
  const queueId = await createdId(
    await admin.createQueue({
      createQueueDetails: {
        displayName: "orders",
        compartmentId: "ocid1.compartment.oc1..example",
        capabilities: [{ type: "CONSUMER_GROUPS" }],
      },
    }),
  );
  const consumerGroupId = await createdId(
    await admin.createConsumerGroup({
      createConsumerGroupDetails: {
        queueId,
        displayName: "review",
        filter: ":total >= 1000",
        deadLetterQueueDeliveryCount: 1,
      },
    }),
  );

  const client = new QueueClient({ authenticationDetailsProvider });
  client.endpoint = (await admin.getQueue({ queueId })).queue.messagesEndpoint;
  await client.putMessages({
    queueId,
    putMessagesDetails: { messages: [order("socks", "9.50"), order("piano", "4200")] },
  });

  const review = { queueId, consumerGroupId };
  const { messages } = (await client.getMessages({ ...review, limit: 10 })).getMessages;
  const contents = messages.map((message) => message.content);
  console.log("for review:", contents);
  assert.deepEqual(contents, ["piano"]);

  // Giving the message back uses up its one delivery.
  await client.updateMessage({
    ...review,
    messageReceipt: messages[0].receipt,
    updateMessageDetails: { visibilityInSeconds: 0 },
  });
  const deadLetters = { queueId: `${queueId}-dlq`, consumerGroupId };
  const [dead] = (await client.getMessages(deadLetters)).getMessages.messages;
  console.log("dead letter:", dead.content);
  assert.equal(dead.id, messages[0].id);
  await client.deleteMessage({ ...deadLetters, messageReceipt: dead.receipt });

  await admin.deleteQueue({ queueId });
}

main().finally(() => {
  admin.close();
});
