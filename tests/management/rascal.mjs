// Has Rascal make a virtual host through the management API, send itself a message, and remove all.
import console from "node:console";
import process from "node:process";
import rascal from "rascal";

const [amqpPort, httpPort] = process.argv.slice(2).map(Number);
const account = { hostname: "127.0.0.1", user: "guest", password: "guest" };
const connection = { ...account, port: amqpPort, management: { ...account, port: httpPort } };
const vhost = {
  assert: true,
  connection,
  exchanges: ["x"],
  queues: ["q"],
  bindings: ["x[a.b] -> q"],
  publications: { out: { exchange: "x", routingKey: "a.b" } },
  subscriptions: { in: { queue: "q" } },
};
const broker = await rascal.BrokerAsPromised.create(rascal.withDefaultConfig({ vhosts: { rascal: vhost } }));
const subscription = await broker.subscribe("in");
const received = new Promise((resolve) => {
  subscription.on("message", (message, content, ack) => {
    ack();
    resolve(content);
  });
});
await broker.publish("out", "hello");
console.log(await received);
await broker.nuke();
