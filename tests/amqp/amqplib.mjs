// The scenarios of test_amqplib.py: node amqplib.mjs URL SCENARIO
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import process from "node:process";

import amqp from "amqplib";

const [url, scenario] = process.argv.slice(2);
const connection = await amqp.connect(url);
const channel = await connection.createConfirmChannel();

/** Starts a consumer, and resolves with its first `count` messages. */
function take(queue, count, options = {}) {
  const messages = [];
  return new Promise((resolve, reject) => {
    const receive = (message) => {
      if (!options.noAck) channel.ack(message);
      if (messages.push(message) === count) resolve(messages);
    };
    channel.consume(queue, receive, options).catch(reject);
  });
}

const bodies = (messages) => messages.map((message) => message.content.toString());

const scenarios = {
  async routing() {
    await channel.assertExchange("x", "topic");
    const { queue } = await channel.assertQueue("", { exclusive: true });
    await channel.bindQueue(queue, "x", "order.*");
    // amqplib picks the narrowest type for each number.
    const numbers = [1, -300, 70000, 2 ** 40, 1.5];
    const headers = { numbers, yes: true, none: null, bytes: Buffer.of(255), table: { a: "é" } };
    const body = Buffer.alloc(300_000, "body");
    const returned = once(channel, "return");
    channel.publish("x", "other", body, { mandatory: true });
    channel.publish("x", "order.new", body, { headers, persistent: true });
    await channel.waitForConfirms();
    assert.equal((await returned)[0].fields.replyText, "NO_ROUTE");
    const [message] = await take(queue, 1);
    assert.deepEqual([message.content, message.properties.headers], [body, headers]);
  },

  async deadLetters() {
    await channel.assertQueue("dead");
    await channel.assertQueue("q", { deadLetterExchange: "", deadLetterRoutingKey: "dead" });
    channel.sendToQueue("q", Buffer.from("m"));
    channel.nack(await channel.get("q"), false, false);
    const [letter] = await take("dead", 1);
    const [{ count, reason, queue }] = letter.properties.headers["x-death"];
    assert.deepEqual([count, reason, queue], [1, "rejected", "q"]);
  },

  async replies() {
    const replyTo = "amq.rabbitmq.reply-to";
    await channel.assertQueue("q");
    const reply = take(replyTo, 1, { noAck: true });
    channel.sendToQueue("q", Buffer.from("ping"), { replyTo });
    const [request] = await take("q", 1);
    channel.sendToQueue(request.properties.replyTo, Buffer.from("pong"));
    assert.deepEqual(bodies(await reply), ["pong"]);
  },

  async errors() {
    const doomed = await connection.createChannel();
    const failed = once(doomed, "error");
    await assert.rejects(doomed.checkQueue("q"), /NOT_FOUND - no queue 'q'/);
    const [{ code, classId, methodId }] = await failed;
    assert.deepEqual([code, classId, methodId], [404, 50, 10]);
    await channel.assertQueue("q");
  },

  async tags() {
    await channel.assertQueue("q", { arguments: { "x-tag-header": "tag" } });
    await channel.prefetch(1);
    const tags = ["tag2", "tag10", "tag10", "tag1", "tag2", "tag2", "tag1"];
    tags.forEach((tag, n) => channel.sendToQueue("q", Buffer.from(`${n}`), { headers: { tag, n } }));
    const taken = await Promise.all([
      take("q", 2, { consumerTag: "tag1-9f2c" }),
      take("q", 2, { arguments: { "x-tags": ["tag10"] } }),
      take("q", 2, { arguments: { "x-filter": ':tag = "tag2" AND :n > 0' } }),
    ]);
    assert.deepEqual(taken.map(bodies).map(String), ["3,6", "1,2", "4,5"]);
    assert.equal((await channel.checkQueue("q")).messageCount, 1);
  },
};

await scenarios[scenario]();
await channel.close();
await connection.close();
