"""A guarded server, an administrator to set the scene, and a user to try things."""

import contextlib
import itertools
import shutil
from urllib.parse import urlencode

from tests.harness import Server
from tests.harness.access import AccessFile
from tests.harness.amqp import Broker
from tests.harness.sdk import API, Sdk

ADMIN = "Allow group root to manage queues in tenancy"
FORM = {"content-type": "application/x-www-form-urlencoded"}
_numbers = itertools.count(1000)


def unique(prefix="q"):
    return f"{prefix}-{next(_numbers)}"


class World:
    """`root` may do anything, and `ann` what `allow` last said. A database makes it a node."""

    def __init__(self, directory, *flags, certificate=None, database=None):
        self.access = AccessFile(directory)
        self.root = self.access.add_user("root", key=True)
        self.ann = self.access.add_user("ann", key=True)
        self.access.write(ADMIN)
        self.database = database
        flags += ("--postgres", database.url) if database else ()
        self.server = Server(
            directory, *flags, listen=["amqp"], access=self.access, certificate=certificate
        )
        self.broker = Broker(self.server.ports["amqp"], tls=self.server.tls)
        self.sdk = Sdk(self.server, self.root)

    @contextlib.contextmanager
    def running(self):
        self.server.start()
        try:
            yield self
        finally:
            self.server.close()
            shutil.rmtree(self.server.data, ignore_errors=True)

    def rule(self, *statements):
        self.access.write(ADMIN, *statements)
        logged = self.server.reload()
        assert "reloaded the access rules" in logged, logged

    def allow(self, *grants):
        self.rule(*(f"Allow group ann to {grant}" for grant in grants))

    def queue(self, **fields):
        name = unique()
        queue = self.sdk.create_queue(name, **fields)
        queue.name = name
        return queue

    def ask(self, method, path, body=None):
        return self.server.request(method, path, body, user=self.ann)

    def put(self, queue):
        return self.ask("POST", messages_of(queue), {"messages": [{"content": "from ann"}]})

    def channel(self, user=None, vhost="/"):
        return self.broker.channel(vhost, user or self.ann)

    def log_in(self, name, password, query=""):
        form = urlencode({"user": name, "password": password}).encode()
        return self.server.request("POST", f"/console/login{query}", form, FORM)

    def session(self, user):
        cookie = self.log_in(user.name, user.password).headers["set-cookie"]
        return {"cookie": cookie.split(";")[0]}


def messages_of(queue):
    return f"{API}/queues/{queue.id}/messages"


def on(name):
    return f"in tenancy where target.queue.name = '{name}'"


def is_denied(response):
    reasons = (b"needs the permission QUEUE_", b"needs every permission")
    return response.status == 404 and any(it in response.body for it in reasons)


def passes(response):
    assert response.status < 300 or is_denied(response), response
    return response.status < 300
