"""Shorthands for running commands and judging how they end."""

import contextlib
import json
import subprocess

from tests.harness import eventually, fanq_binary
from tests.harness.binary import fanq_environment


class Commands:
    """The client commands, pointed at one server."""

    def __init__(self, server):
        self.server = server

    def __call__(self, *args):
        result = self.server.cli(*args)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def json(self, *args):
        return json.loads(self(*args, "--json"))

    def refusal(self, *args):
        return one_line_error(self.server.cli(*args))

    def receive(self, *args):
        return [json.loads(line) for line in self("receive", *args, "--json").splitlines()]

    def contents(self, *args):
        return [message["content"] for message in self.receive(*args)]

    def counts(self, queue):
        """The primary group's waiting and in-flight messages."""
        counts = self.json("queue", "show", queue)["stats"]["queue"]
        return counts["visibleMessages"], counts["inFlightMessages"]

    def fill(self, queue, contents):
        path = f"/20210201/queues/{self.json('queue', 'show', queue)['id']}/messages"
        for start in range(0, len(contents), 5):
            messages = [{"content": content} for content in contents[start : start + 5]]
            assert self.server.request("POST", path, {"messages": messages}).status == 200

    def spawn(self, *args, env=None, **options):
        return spawn(*args, env={"FANQ_URL": self.server.url, **(env or {})}, **options)


def one_line_error(result):
    assert result.returncode == 1, result
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert result.stderr.startswith("error: ")
    return result.stderr


@contextlib.contextmanager
def spawn(*args, env=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    command = [fanq_binary(), *args]
    with subprocess.Popen(command, env=fanq_environment(env), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def serving(directory, *flags, env=None, **options):
    """Runs `fanq serve` in `directory` with no flags but these. Yields its "serving" event."""
    log = directory / "log.jsonl"

    def event():
        assert process.poll() is None, log.read_text()
        events = [json.loads(line) for line in log.read_text().split("\n")[:-1]]
        return next((event for event in events if event["message"] == "serving"), None)

    env = {"FANQ_LOG_FORMAT": "json", **(env or {})}
    with (
        log.open("w") as file,
        spawn("serve", *flags, env=env, cwd=directory, stderr=file, **options) as process,
    ):
        yield {**eventually(event, "the server to start"), "pid": process.pid}
        process.terminate()
        assert process.wait(timeout=20) == 0


@contextlib.contextmanager
def ephemeral(directory, *flags, env=None):
    """Runs a throwaway server in `directory`, its TMPDIR too. Yields it and its line of JSON."""
    env = {"TMPDIR": str(directory), **(env or {})}
    with spawn("serve", "--ephemeral", *flags, env=env, cwd=directory) as process:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        yield process, json.loads(line)
