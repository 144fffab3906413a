"""The application of test_celery.py, with default settings."""

from celery import Celery


def make_app(url=None):
    """The worker gets its URL from the command line."""
    app = Celery("tasks", broker=url, backend="rpc://")

    @app.task(name="add")
    def add(a, b):
        return a + b

    @app.task(name="flaky", bind=True)
    def flaky(task):
        if task.request.retries < 2:
            raise task.retry(countdown=0.1)
        return task.request.retries

    @app.task(name="fail")
    def fail():
        raise ValueError("on purpose")

    return app


app = make_app()
