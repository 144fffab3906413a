import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.AMQP.BasicProperties;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.DefaultConsumer;
import com.rabbitmq.client.Envelope;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;

/** Three consumers on one queue, each getting only its own tag, with RabbitMQ's Java client. */
public class Tags {
    static final String QUEUE = "java-jobs";
    static final List<String> JOBS = List.of("tag2", "tag2", "tag1", "tag3", "tag3", "tag1");

    public static void main(String[] args) throws Exception {
        var factory = new ConnectionFactory();
        factory.setUri(System.getenv("FANQ_AMQP_URL"));
        try (Connection connection = factory.newConnection()) {
            Channel channel = connection.createChannel();
            // The only line that is specific to fanq: it names the header that holds the tag.
            channel.queueDeclare(QUEUE, true, false, false, Map.of("x-tag-header", "tag"));

            var done = new CountDownLatch(JOBS.size());
            for (String tag : List.of("tag1", "tag2", "tag3")) {
                startConsumer(connection.createChannel(), tag, done);
            }

            for (int number = 0; number < JOBS.size(); number++) {
                var properties = new BasicProperties.Builder()
                        .headers(Map.of("tag", JOBS.get(number)))
                        .deliveryMode(2)
                        .build();
                channel.basicPublish("", QUEUE, properties, ("job " + number).getBytes(UTF_8));
            }

            done.await();
            channel.queueDelete(QUEUE);
        }
    }

    static void startConsumer(Channel channel, String tag, CountDownLatch done) throws IOException {
        boolean autoAck = false;
        String consumerTag = tag + "-" + UUID.randomUUID();
        channel.basicConsume(QUEUE, autoAck, consumerTag, new DefaultConsumer(channel) {
            @Override
            public void handleDelivery(
                    String consumer, Envelope envelope, BasicProperties properties, byte[] body)
                    throws IOException {
                System.out.println(tag + " got " + new String(body, UTF_8));
                channel.basicAck(envelope.getDeliveryTag(), false);
                done.countDown();
            }
        });
    }
}
