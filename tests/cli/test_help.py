"""Every command explains itself, and a shell can complete it."""

import os
import re
import subprocess

from tests.harness import run_fanq

from .support import spawn


def helps(*command):
    text = run_fanq(*command, "--help").stdout
    yield command, text
    listing = text.partition("Commands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (\S+)", listing, re.MULTILINE):
        if name != "help":
            yield from helps(*command, name)


def test_every_help_has_an_example_of_its_command():
    found = dict(helps())
    assert ("queue", "create") in found
    for command, text in found.items():
        assert " ".join(["fanq", *command]) in text.partition("Examples:")[2], command


def test_bash_completes_an_option():
    ask = "COMP_WORDS=(fanq send --ded); COMP_CWORD=2; _fanq fanq --ded send; echo $COMPREPLY"
    script = run_fanq("completions", "bash").stdout + ask
    result = subprocess.run(["bash"], input=script, text=True, capture_output=True, check=True)
    assert result.stdout == "--dedup-id\n"


def test_a_closed_pipe_ends_completions_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with spawn("completions", "zsh", stdout=writer) as process:
        os.close(writer)
        assert (process.wait(timeout=20), process.stderr.read()) == (0, "")
