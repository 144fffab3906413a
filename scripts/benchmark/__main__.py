"""Measures fanq beside RabbitMQ, and compares the figures with fanq's goals.

The exit status is 1 if a row could not be measured, and 0 if it only missed its goal.
"""

import re
import signal
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from . import chart, machine
from .process import BenchError
from .programs import ROOT, TARGET
from .report import Report
from .rows import ROWS
from .servers import Running
from .session import Session, progress

CHART = ROOT / "docs/performance.svg"
PAGE = ROOT / "docs/performance.md"
FIGURES_START, FIGURES_END = "<!-- figures -->\n", "<!-- /figures -->"
FAILURES = (BenchError, OSError, subprocess.SubprocessError)


def parse_arguments() -> Namespace:
    parser = ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)} (default: all)")
    add("--runs", type=int, default=3, metavar="N", help="runs for each median (default: 3)")
    add("--no-peers", action="store_true", help="measure fanq alone")
    add(
        "--peer",
        action="append",
        default=[],
        metavar="NAME=URL",
        help="a further AMQP broker that is running: LavinMQ=amqp://guest:guest@localhost:5673",
    )
    add("--scale", type=float, default=1, metavar="F", help="shrink the work, as a trial: 0.05")
    add("--json", type=Path, metavar="FILE", help="for the figures (default: target/bench.json)")
    add("--chart", action="store_true", help="rewrite the figures and the chart in docs/")
    arguments = parser.parse_args()
    if unknown := [row for row in arguments.rows if row not in ROWS]:
        parser.error(f"unknown row {unknown[0]}; choose from {', '.join(ROWS)}")
    if not all(re.fullmatch(r".+=amqps?://.+", peer) for peer in arguments.peer):
        parser.error("--peer takes a name, = and an amqp:// URL")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if not 0 < arguments.scale <= 10:
        parser.error("--scale must be above 0 and at most 10")
    if arguments.chart and (arguments.no_peers or arguments.scale != 1):
        parser.error("--chart needs the peers and the full sizes")
    return arguments


def write_figures(table: str) -> None:
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(FIGURES_START)
    _, _, after = rest.partition(FIGURES_END)
    PAGE.write_text(f"{before}{FIGURES_START}{table}\n{FIGURES_END}{after}", encoding="utf-8")


def main() -> int:
    arguments = parse_arguments()
    further = [Running(*peer.split("=", 1)) for peer in arguments.peer]
    session = Session(arguments.runs, not arguments.no_peers, arguments.scale, further)
    TARGET.mkdir(exist_ok=True)
    versions = machine.versions(session.peers)
    report = Report(machine.hardware(), versions, session.runs, session.scale)
    for name, measure in ROWS.items():
        if arguments.rows and name not in arguments.rows:
            continue
        progress(name)
        try:
            report.results += measure(session)
        except FAILURES as error:
            progress(f"  failed: {error}")
            report.failures[name] = str(error)
    print(report.table())
    (arguments.json or TARGET / "bench.json").write_text(report.json())
    if arguments.chart and not report.failures:
        CHART.write_text(chart.draw(report), encoding="utf-8")
        write_figures(report.table(has_goals=False))
    return 1 if report.failures else 0


if __name__ == "__main__":
    # The servers are in sessions of their own, so only our unwinding ends them.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        sys.exit(main())
    except FAILURES as failure:
        sys.exit(f"scripts/bench: {failure}")
    except KeyboardInterrupt:
        sys.exit("scripts/bench: interrupted")
