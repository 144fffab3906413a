"""The long form: python -m tests.differential 1..5000"""

import argparse
import signal
import sys
import time

from .brokers import running
from .generator import generate
from .search import search


def seeds(text: str) -> range:
    first, _, last = text.partition("..")
    return range(int(first), int(last or first) + 1)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("seeds", type=seeds, help="one seed, or FIRST..LAST with both included")
    parser.add_argument("--examples", type=int, default=10, help="how many differences to shrink")
    options = parser.parse_args()
    # The brokers must end with this process.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    started = time.monotonic()
    with running() as brokers:
        report = search(brokers, generate(options.seeds), options.examples)
    print(f"{report}\nIt took {time.monotonic() - started:.0f} s")
    return 0 if report.is_clean else 1


if __name__ == "__main__":
    sys.exit(main())
