"""The tutorial's commands, typed into one shell, print what the page shows."""

import re
import shutil
import subprocess

from tests.cli.support import ephemeral
from tests.harness import ROOT, require

from .pages import blocks
from .shell import readers_environment

END = "--- end of a command ---\n"
VARYING = {"TIME": r"\d{4}-\d\d-\d\dT[\d:.]+Z", "RECEIPT": r"AQ[\w-]{42}"}


def steady(output):
    for name, pattern in VARYING.items():
        output = re.sub(pattern, name, output)
    return output


def is_as_shown(output, shown):
    lines = steady(shown).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)+" if line == "...\n" else re.escape(line) for line in lines)
    return re.fullmatch(pattern, steady(output))


def test_the_tutorial(tmp_path):
    require(shutil.which("jq") and shutil.which("curl"), "jq or curl")
    page = (ROOT / "docs/tutorial.md").read_text()
    assert blocks(page, "sh") == ["fanq serve\n"]

    # The default ports may be a developer's own server's.
    with ephemeral(tmp_path) as (_, server):
        page = page.replace("http://127.0.0.1:7780", server["http"]["url"])
        page = page.replace("amqp://127.0.0.1:5672", server["amqp"]["url"])
        names = re.findall(r"Save this as `(.+?)`", page)
        for name, program in zip(names, blocks(page, "python"), strict=True):
            (tmp_path / name).write_text(program)
        steps = re.findall(r"^\$ (.+)\n((?:[^$].*\n)*)", "".join(blocks(page, "console")), re.M)
        script = "".join(f"{command}\nstatus=$?; echo $status {END}" for command, _ in steps)
        transcript = subprocess.check_output(
            ["bash", "-o", "pipefail", "-c", script],
            cwd=tmp_path,
            env=readers_environment(FANQ_URL=server["http"]["url"]),
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )

    results = re.findall(rf"(.*?)^(\d+) {END}", transcript, re.M | re.S)
    assert len(steps) == page.count("\n$ ")
    for (command, shown), (output, status) in zip(steps, results, strict=True):
        assert is_as_shown(output, shown), f"$ {command}\n{output}"
        assert (status != "0") == shown.startswith("error: "), command
