"""The manual names all that the binary has, and nothing else.

tests/cli/test_settings.py holds the table of settings to `fanq serve --help`, and
tests/oci/test_metrics.py that of metrics to a server's and a node's `/metrics`.
"""

import re

from tests.cli.test_help import helps
from tests.harness import ROOT

from .pages import PAGES, blocks, name_of, sections, spans

OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
OF_OTHER_PROGRAMS = {"--endpoint", "--peer"}
SHARED_SECTIONS = ("What all commands share", "Signing in")


def options_by_command():
    # A description is indented further, and may itself begin with an option.
    listed = re.compile(r"^(?:  -\w, | {6})(--[a-z-]+)", re.MULTILINE)
    return {command: set(listed.findall(text)) for command, text in helps()}


def undocumented(options):
    """An option belongs in a section that names its command, or in one for all commands."""
    reference = sections(ROOT / "docs/command-line.md")
    shared = {"--help", *OPTION.findall("".join(reference[name] for name in SHARED_SECTIONS))}
    for command in options.keys() - {command[:-1] for command in options} - {("serve",)}:
        naming = re.compile(rf"`(fanq )?{' '.join(command)}\b")
        text = "".join(
            text for name, text in reference.items() if naming.search(text) and "JSON" not in name
        )
        if not text:
            yield command
        if "(settings.md" in text:
            settings = set(OPTION.findall((ROOT / "docs/settings.md").read_text()))
            text += " ".join([*settings, *(f"--no-{it[2:]}" for it in settings)])
        for option in options[command] - shared - set(OPTION.findall(text)):
            yield *command, option


def invented(options, text):
    for span in spans(text):
        if span.startswith("--"):
            yield from set(OPTION.findall(span)).difference(OF_OTHER_PROGRAMS, *options.values())
    for code in spans(text) + blocks(text, "sh", "console", ""):
        for line in re.findall(r"(?:^|[$|] )fanq (\S[^|&;#\n]*)", code.replace("\\\n", ""), re.M):
            if not is_accepted(options, line):
                yield f"fanq {line}"


def is_accepted(options, line):
    words = re.sub(r"^(--\S+ \S+ )+", "", line).split()
    command = max((it for it in options if list(it) == words[: len(it)]), key=len)
    rest = words[len(command) :]
    wants_a_subcommand = any(it[:-1] == command for it in options if it)
    if wants_a_subcommand and rest and rest[0].isalpha() and rest[0].islower():
        return False
    return set(OPTION.findall(line)) <= options[command]


def test_commands_and_options_are_those_of_the_binary():
    options = options_by_command()
    assert "--filter" in options["group", "create"]
    assert list(undocumented(options)) == []
    assert [(name_of(p), it) for p in PAGES for it in invented(options, p.read_text())] == []


def test_other_pages_name_only_metrics_that_are_listed():
    def metrics(page):
        return {name for span in spans(page.read_text()) for name in re.findall(r"^fanq_\w+", span)}

    named = set().union(*map(metrics, PAGES)) - {"fanq_only"}
    assert named == metrics(ROOT / "docs/metrics.md")


def test_every_alert_is_listed():
    rules = re.findall(r"alert: (\w+)", (ROOT / "deploy/alerts.yml").read_text())
    listed = re.findall(r"`(Fanq\w+)`", (ROOT / "docs/metrics.md").read_text())
    assert sorted(listed) == sorted(rules)


def test_the_limits_are_the_settings_defaults():
    def table(page, row):
        found = re.findall(row, (ROOT / "docs" / page).read_text())
        return [[re.sub(r"[ ,]", "", cell) for cell in cells] for cells in found]

    defaults = dict(table("configuration.md", r"\| `(--[a-z-]+)[^|]*\| `([^`]+)` \|"))
    limits = table("limits.md", r"\| (None|[\d,]+(?: MiB| m)?)[a-z ]* \(`(--[a-z-]+)`\)")
    stated = {flag: "off" if value == "None" else value for value, flag in limits}
    assert stated.items() <= defaults.items()
    assert {flag for flag in defaults if flag.startswith("--max-")} <= stated.keys()


def test_the_routes_are_those_of_the_server(server):
    def shapes(text):
        return {re.sub(r"{\w+}", "{}", path) for path in re.findall(r"/v1/[\w/{}.]+", text)}

    served = server.request("GET", "/v1/openapi.json").json["paths"]
    assert shapes((ROOT / "docs/api.md").read_text()) == shapes(" ".join(served))
