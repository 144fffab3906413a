"""Runs seeded AMQP programs against fanq and a real RabbitMQ, and shrinks what differs."""
