"""Runs `fanq demo`, and saves the flow picture and the charts of its billing queue."""

import argparse
import tempfile
import time
from pathlib import Path

from tests.harness import ROOT
from tests.harness.browser import chromium
from tests.harness.demo import demo

WIDTH = 1200
MARGIN = 12


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/screenshot", description=__doc__)
    parser.add_argument(
        "--seconds", type=float, default=115, help="how long the charts fill (default: 115)"
    )
    parser.add_argument(
        "--output", type=Path, default=ROOT / "docs/console.png", help="default: docs/console.png"
    )
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as temporary,
        chromium() as browser,
        demo(Path(temporary)) as address,
    ):
        time.sleep(options.seconds)
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, device_scale_factor=1.5)
        page.goto(address)
        with page.expect_navigation():
            page.get_by_role("link", name="billing").click()
        charts = page.get_by_role("region", name="Charts").bounding_box()
        assert charts, "the page has no charts"
        height = charts["y"] + charts["height"] + MARGIN
        page.screenshot(
            path=options.output,
            full_page=True,
            clip={"x": 0, "y": 0, "width": WIDTH, "height": height},
        )
    print(f"Saved {options.output}")


if __name__ == "__main__":
    main()
