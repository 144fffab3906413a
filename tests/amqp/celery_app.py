"""The application of test_celery.py: default settings, unless ON_QUORUM_QUEUES is set."""

import os

from celery import Celery


def make_app(url=None):
    """The worker gets its URL from the command line."""
    app = Celery("tasks", broker=url, backend="rpc://")
    if os.environ.get("ON_QUORUM_QUEUES"):
        # With these, a countdown waits in the broker, in a chain of queues that dead-letter.
        app.conf.update(
            task_default_queue_type="quorum",
            task_default_exchange_type="topic",
            broker_transport_options={"confirm_publish": True},
        )

    @app.task(name="add")
    def add(a, b):
        return a + b

    @app.task(name="flaky", bind=True)
    def flaky(task):
        if task.request.retries < 2:
            raise task.retry(countdown=1)
        return task.request.retries

    @app.task(name="fail")
    def fail():
        raise ValueError("on purpose")

    return app


app = make_app()
