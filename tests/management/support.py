"""One virtual host of a fanq or a RabbitMQ, reached through the management API, AMQP and STOMP."""

import contextlib
import uuid
from urllib.parse import quote

from tests.harness import eventually, rest
from tests.harness.access import AccessFile, User
from tests.harness.amqp import Broker
from tests.harness.binary import run_fanq
from tests.stomp.support import Wire

ADMIN = User("guest", "guest")
EVERYTHING = {"configure": ".*", "write": ".*", "read": ".*"}


def file_of_the_admin(directory):
    access = AccessFile(directory)
    access.add_user(ADMIN.name, "admins", password=ADMIN.password)
    access.write("Allow group admins to manage queues in tenancy")
    return access


class Site:
    """`{v}` in a path is the site's own virtual host."""

    tls = None

    def __init__(self, ports, server=None, vhost=None):
        self.ports, self.server = ports, server
        self.vhost = vhost or f"v/{uuid.uuid4().hex[:8]}"
        self.broker, self._cleanup = Broker(ports["amqp"]), contextlib.ExitStack()
        self._cleanup.callback(self.broker.close)
        if not vhost:
            assert self.call("PUT", "/vhosts/{v}").status == 201

    def call(self, method, path, body=None, user=ADMIN, headers=None):
        path = "/api" + path.replace("{v}", quote(self.vhost, safe=""))
        headers = (user.basic if user else {}) | (headers or {})
        if self.server:
            return self.server.request(method, path, body, headers)
        return rest.request(self.ports["http"], method, path, body, headers)

    def put(self, path, body=None, method="PUT", user=ADMIN):
        response = self.call(method, path, body, user)
        assert response.status in (200, 201, 204), response
        return response

    def get(self, path, user=ADMIN):
        return self.put(path, method="GET", user=user).json

    def refusal(self, method, path, body=None, user=ADMIN):
        response = self.call(method, path, body, user)
        return response.status, response.json["error"], response.json["reason"]

    def shows(self, path, **wanted):
        """RabbitMQ's figures lag, and fanq's must not."""

        def seen():
            found = self.call("GET", path).json
            return {key: found.get(key) for key in wanted}

        if not self.server:
            with contextlib.suppress(AssertionError):
                eventually(lambda: seen() == wanted, path)
        assert seen() == wanted, seen()

    def policy(self, name, pattern, definition, kind="policies", **more):
        self.put(f"/{kind}/{{v}}/{name}", {"pattern": pattern, "definition": definition, **more})

    def user(self, tags="", **patterns):
        user = User(f"u{uuid.uuid4().hex[:8]}", "pässword")
        self.put(f"/users/{user.name}", {"password": user.password, "tags": tags})
        if patterns:
            self.put(f"/permissions/{{v}}/{user.name}", dict.fromkeys(EVERYTHING, "") | patterns)
        return user

    def channel(self, user=ADMIN):
        channel = self.broker.channel(self.vhost, user)
        channel.confirm_delivery()
        return channel

    def stomp(self, user=ADMIN, host=None):
        wire = self._cleanup.enter_context(contextlib.closing(Wire(self)))
        hello = {"login": user.name, "passcode": user.password, "host": host or self.vhost}
        wire.send("CONNECT", accept_version="1.2", **hello)
        wire.expect("CONNECTED")
        return wire

    def cli(self, *args, stdin="", user=ADMIN):
        env = {"FANQ_URL": self.server.url, "FANQ_USER": user.name, "FANQ_PASSWORD": user.password}
        return run_fanq(*args, env=env, stdin=stdin)

    def run(self, *args, **options):
        done = self.cli(*args, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    def close(self):
        self._cleanup.close()
