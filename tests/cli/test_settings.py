"""Settings come from flags, variables and a file, and a bad one is named in one line."""

import re

import pytest

from tests.harness import ROOT, run_fanq

from .support import Commands, one_line_error, serving

ANY_PORT = ("--http", "127.0.0.1:0")


@pytest.mark.parametrize(
    ("flags", "variables", "expected"),
    [
        ([], {}, "from-file"),
        ([], {"FANQ_DATA": "", "FANQ_NO_SUCH_SETTING": "1", "FANQ_URL": "?"}, "from-file"),
        ([], {"FANQ_DATA": "from-variable"}, "from-variable"),
        (["--data", "from-flag"], {"FANQ_DATA": "from-variable"}, "from-flag"),
    ],
)
def test_a_flag_wins_over_a_variable_and_that_over_the_file(tmp_path, flags, variables, expected):
    (tmp_path / "fanq.toml").write_text('data = "from-file"\nhttp = "127.0.0.1:0"\n')
    with serving(tmp_path, *ANY_PORT, *flags, env={"FANQ_CONFIG": "fanq.toml", **variables}):
        assert [path.name for path in tmp_path.glob("from-*")] == [expected]


def test_a_path_in_the_file_is_relative_to_the_file(tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/fanq.toml").write_text('data = "state"\n')
    with serving(tmp_path, *ANY_PORT, "--config", "etc/fanq.toml"):
        assert (tmp_path / "etc/state").is_dir()


@pytest.mark.parametrize(
    "text",
    [
        "max-queues = 1\n",
        "max_queues = 1",
        'max-queues = "1"\n',
        "\ufeffmax-queues = 1\r\n\r\n# saved on Windows\r\n",
    ],
)
def test_the_way_a_file_is_written_changes_nothing(start_server, tmp_path, text):
    (tmp_path / "fanq.toml").write_bytes(text.encode())
    fanq = Commands(start_server("--config", str(tmp_path / "fanq.toml")))
    fanq("queue", "create", "first")
    assert "--max-queues" in fanq.refusal("queue", "create", "second")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\r\n\r\nmax_qeues = 1\r\n", 'line 3: unknown key "max_qeues"; did you mean "max-queues"'),
        ("[server]\ninsecure = true\n", 'line 1: unknown key "server"'),
        ("max-queues = 1\nmax_queues = 2\n", "line 2: max-queues is set twice"),
        ("max-filter-chars = 4097\n", 'line 1: max-filter-chars cannot be "4097"'),
        ('cache-bytes = "plenty"\n', "16MiB"),
        ('log-format = "xml"\n', "text, json"),
        ('data = ""\n', "give a value"),
        ('data = ["a", "b"]\n', "line 1: data takes one"),
        ("amqp = 5672\n", "HOST:PORT"),
        ('config = "other.toml"\n', "cannot name another"),
        ("\ncache-bytes = 16MiB\n", "line 2: not valid TOML"),
    ],
)
def test_a_bad_file_is_refused_by_line_and_nothing_is_created(tmp_path, text, expected):
    (tmp_path / "fanq.toml").write_bytes(text.encode())
    result = run_fanq("serve", *ANY_PORT, "--config", "fanq.toml", cwd=tmp_path)
    assert expected in one_line_error(result)
    assert [path.name for path in tmp_path.iterdir()] == ["fanq.toml"]


@pytest.mark.parametrize(
    ("variable", "value", "expected"),
    [
        ("FANQ_OCI_LIMITS", "maybe", 'FANQ_OCI_LIMITS cannot be "maybe"'),
        ("FANQ_MAX_MESSAGE_BYTES", "1GiB", "to 128MiB"),
        ("FANQ_MAX_QUEUES", "0", "above 0, or off"),
        ("FANQ_PUBLIC_URL", "https://queue.example/path", "no path"),
        ("FANQ_CONFIG", "absent.toml", "cannot read the configuration file absent.toml"),
    ],
)
def test_a_bad_variable_is_refused(tmp_path, variable, value, expected):
    result = run_fanq("serve", *ANY_PORT, env={variable: value}, cwd=tmp_path)
    assert expected in one_line_error(result)


@pytest.mark.parametrize(
    ("value", "flags", "is_on"),
    [
        *[(value, [], True) for value in ("1", "true", "YES")],
        *[(value, [], False) for value in ("0", "false", "no")],
        ("no", ["--insecure"], True),
        ("yes", ["--insecure=false"], False),
    ],
)
def test_a_switch_is_read_as_people_write_it(start_server, value, flags, is_on):
    server = start_server(*flags, env={"FANQ_INSECURE": value})
    response = server.request("GET", "/20210201/queues", headers={"host": "queue.example"})
    assert (response.status == 200) == is_on


def test_off_lifts_a_limit_that_a_variable_sets(start_server):
    fanq = Commands(start_server("--max-queues", "off", env={"FANQ_MAX_QUEUES": "1"}))
    fanq("queue", "create", "first")
    fanq("queue", "create", "second")


@pytest.mark.parametrize(
    ("flag", "value", "command"),
    [
        ("--max-message-bytes", "1KiB", ["send", "orders", "x" * 1025]),
        ("--max-queue-bytes", "1KiB", ["send", "orders", "x" * 1025]),
        ("--max-channels-per-queue", "1", ["send", "orders", "x", "--channel", "second"]),
        ("--max-groups-per-queue", "0", ["group", "create", "orders", "audit"]),
        ("--max-filter-chars", "3", ["group", "create", "orders", "eu", "--filter", ":region"]),
        ("--max-batch-messages", "5", ["bench", "--messages", "6", "--batch", "6"]),
    ],
)
def test_a_limit_takes_effect_and_its_refusal_names_it(start_server, flag, value, command):
    fanq = Commands(start_server(flag, value))
    fanq("queue", "create", "orders")
    fanq("send", "orders", "x", "--channel", "first")
    assert flag in fanq.refusal(*command)


def test_the_public_url_is_what_clients_are_told(start_server):
    fanq = Commands(start_server("--public-url", "https://queue.example/"))
    assert fanq.json("queue", "create", "orders")["messagesEndpoint"] == "https://queue.example"


def test_the_manual_lists_every_setting_with_its_default():
    usage = run_fanq("serve", "--help").stdout.split("Each flag is also")[0]
    options = [" ".join(text.split()) for text in re.split(r"\n {6}(?=--)", usage)[1:]]
    manual = (ROOT / "docs/configuration.md").read_text()
    rows = dict(re.findall(r"^\| `(--[a-z-]+)[^|]*\| ([^|]*) \|", manual, re.MULTILINE))
    flags = [re.match(r"[a-z-]+", option)[0] for option in options]
    assert sorted(rows) == sorted(flags)
    for flag, option in zip(flags, options, strict=True):
        if default := re.search(r"\[default: (.*?)\]", option):
            assert rows[flag] == f"`{default[1]}`", flag
