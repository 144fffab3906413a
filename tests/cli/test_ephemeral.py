"""`fanq serve --ephemeral` says where it listens, leaves nothing, and opens no real data."""

import contextlib
import json
import signal
import socket
from pathlib import Path

import pytest

from tests.harness import free_port, run_fanq

from .support import ephemeral, one_line_error, serving, spawn

PROTOCOLS = ("http", "amqp", "stomp")


def client(server, *args):
    return run_fanq(*args, "--url", server["http"]["url"])


def queues(server):
    listing = json.loads(client(server, "queue", "list", "--json").stdout)
    return [queue["displayName"] for queue in listing]


def files(directory):
    return {it: (it.stat().st_mtime_ns, it.stat().st_size) for it in directory.rglob("*")}


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_it_prints_one_line_and_removes_its_directory(tmp_path, stop):
    with ephemeral(tmp_path) as (process, server):
        assert client(server, "queue", "create", "orders").returncode == 0
        assert list(tmp_path.iterdir()) == [Path(server["data"])]
        assert server["pid"] == process.pid
        process.send_signal(stop)
        assert process.wait(timeout=20) == 0
        assert process.stdout.read() == ""
        assert "serving" in process.stderr.read()
    assert list(tmp_path.iterdir()) == []


def test_a_second_signal_removes_the_directory_too(tmp_path):
    with ephemeral(tmp_path) as (process, _):
        # Both are then pending when it runs again, so it has no time for an orderly stop.
        for each in (signal.SIGSTOP, signal.SIGTERM, signal.SIGINT, signal.SIGCONT):
            process.send_signal(each)
        process.wait(timeout=20)
    assert list(tmp_path.iterdir()) == []


def test_many_run_at_once_and_each_port_speaks_its_protocol(tmp_path):
    greetings = {
        "http": (b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n", b"HTTP/1.1 200"),
        "amqp": (b"AMQP\0\0\x09\x01", b"\x01\0\0"),
        "stomp": (b"CONNECT\naccept-version:1.2\nhost:/\n\n\0", b"CONNECTED"),
    }
    with contextlib.ExitStack() as stack:
        command = ("serve", "--ephemeral")
        all_ = [stack.enter_context(spawn(*command, env={"TMPDIR": tmp_path})) for _ in range(8)]
        servers = [json.loads(process.stdout.readline()) for process in all_]
        for server in servers:
            for protocol, (greeting, answer) in greetings.items():
                port = server[protocol]["port"]
                assert server[protocol]["url"] == f"{protocol}://127.0.0.1:{port}"
                with socket.create_connection((server[protocol]["host"], port), 20) as peer:
                    peer.sendall(greeting)
                    assert peer.recv(64).startswith(answer)
        client(servers[0], "queue", "create", "orders")
        assert [queues(server) for server in servers[:2]] == [["orders"], []]


@pytest.mark.parametrize("source", ["variables", "file"])
def test_a_real_deployments_settings_are_passed_over(tmp_path, source):
    real = tmp_path / "real"
    with serving(tmp_path, "--data", real, "--http", "127.0.0.1:0") as server:
        run_fanq("queue", "create", "precious", "--url", f"http://{server['http']}")
    before, port = files(real), free_port()
    settings = {
        "data": str(real),
        "postgres": f"postgres://fanq@127.0.0.1:{port}/fanq",
        "advertise": "node1",
        "public-url": "https://queue.example",
        **dict.fromkeys(PROTOCOLS, f"127.0.0.1:{port}"),
        **dict.fromkeys(("access", "tls-cert", "tls-key"), "absent"),
    }
    if source == "file":
        lines = [f'{key} = "{value}"' for key, value in settings.items()]
        (tmp_path / "fanq.toml").write_text("\n".join(lines))
        flags, env = ["--config", "fanq.toml"], {}
    else:
        settings |= {"config": "absent.toml", "data-dir": str(real)}
        flags, env = [], {f"FANQ_{k.upper().replace('-', '_')}": v for k, v in settings.items()}
    with ephemeral(tmp_path, *flags, env=env) as (process, server):
        assert queues(server) == []
        assert port not in [server[protocol]["port"] for protocol in PROTOCOLS]
        created = json.loads(client(server, "queue", "create", "orders", "--json").stdout)
        assert created["messagesEndpoint"] == server["http"]["url"]
        process.terminate()
        assert process.wait(timeout=20) == 0
    assert files(real) == before


def test_the_files_queues_and_limits_and_other_flags_apply(tmp_path):
    (tmp_path / "fanq.toml").write_text("max-queues = 1\n[queues.orders]\n")
    with ephemeral(tmp_path, "--config", "fanq.toml", "--stomp", "off") as (_, server):
        assert server["stomp"] is None
        assert queues(server) == ["orders"]
        assert "--max-queues" in one_line_error(client(server, "queue", "create", "second"))


def test_a_failed_start_prints_no_line_and_leaves_nothing(tmp_path):
    (tmp_path / "fanq.toml").write_text("max-queues = 1\n[queues.first]\n[queues.second]\n")
    flags = ("--ephemeral", "--config", "fanq.toml", "--log-level", "off")
    one_line_error(run_fanq("serve", *flags, env={"TMPDIR": str(tmp_path)}, cwd=tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["fanq.toml"]


@pytest.mark.parametrize(
    "flag", ["--data=real", "--postgres=x", "--advertise=node1", "--trust-postgres-durability"]
)
def test_a_flag_for_real_storage_is_refused(tmp_path, flag):
    result = run_fanq("serve", "--ephemeral", flag, env={"TMPDIR": str(tmp_path)}, cwd=tmp_path)
    assert result.returncode == 2
    assert f"'--ephemeral' cannot be used with '{flag.split('=')[0]}" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_no_variable_or_key_makes_a_server_ephemeral(tmp_path):
    with serving(tmp_path, "--http", "127.0.0.1:0", env={"FANQ_EPHEMERAL": "true"}):
        pass
    assert (tmp_path / "fanq-data").is_dir()
    (tmp_path / "fanq.toml").write_text("ephemeral = true\n")
    result = run_fanq("serve", "--http", "127.0.0.1:0", "--config", "fanq.toml", cwd=tmp_path)
    assert "line 1: ephemeral is only a flag" in one_line_error(result)
