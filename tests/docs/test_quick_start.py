"""The README's commands do what it says."""

import shlex
import subprocess
import tomllib

from tests.cli.support import serving
from tests.harness import ROOT

from .pages import blocks, sections
from .shell import readers_environment


def test_the_quick_start(tmp_path):
    start, use = blocks(sections(ROOT / "README.md")["Quick start"], "sh")
    install, serve = (shlex.split(line, comments=True) for line in start.splitlines())

    # Installing takes minutes, so the binary under test stands in for what it would build.
    crate = ROOT / install[install.index("--path") + 1]
    assert tomllib.loads((crate / "Cargo.toml").read_text())["package"]["name"] == "fanq"
    assert serve[:2] == ["fanq", "serve"]

    # The default port may be a developer's own server.
    with serving(tmp_path, *serve[2:], env={"FANQ_HTTP": "127.0.0.1:0"}) as server:
        env = readers_environment(FANQ_URL=f"http://{server['http']}")
        *_, of_group, of_primary = (
            subprocess.check_output(["bash", "-c", line], env=env, text=True)
            for line in use.splitlines()
        )
    assert "taxi, $40" in of_group
    assert "paper" not in of_group
    assert "taxi, $40" in of_primary
    assert "paper, $9" in of_primary
    assert (tmp_path / "fanq-data").is_dir()
