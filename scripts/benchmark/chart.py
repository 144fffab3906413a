"""Draws the comparisons with the peers as an SVG bar chart."""

from html import escape

from .report import Report
from .results import Figure
from .servers import Fanq

WIDTH, MARGIN, BAR_LEFT, LONGEST_BAR, LINE = 760, 20, 100, 470, 22

# The chart has a background of its own, since a page's theme need not be the system's.
STYLE = """
  text { font: 13px system-ui, sans-serif; fill: #1f2328 }
  .work { font-weight: 600 }
  .small { font-size: 11px }
  .page { fill: #ffffff }
  .ours { fill: #2f81f7 }
  .peer { fill: #8c959f }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 }
    .page { fill: #0d1117 }
  }
"""


def draw(report: Report) -> str:
    shapes, y = [], MARGIN
    for work, figures in _panels(report).items():
        shapes.append(_text(MARGIN, y, work, "work"))
        longest = max(figure.value for figure in figures.values())
        for name, figure in figures.items():
            y += LINE
            length = max(1, round(LONGEST_BAR * figure.value / longest))
            kind = "ours" if name == Fanq.name else "peer"
            shapes += [
                _text(MARGIN, y, name),
                f'<rect class="{kind}" x="{BAR_LEFT}" y="{y}" width="{length}" height="16"/>',
                _text(BAR_LEFT + length + 8, y, str(figure)),
            ]
        y += LINE + 14
    for line in (f"{', '.join(report.versions)}. Each group has its own scale.", report.hardware):
        shapes.append(_text(MARGIN, y, line, "small"))
        y += 16
    height = y + MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            f'viewBox="0 0 {WIDTH} {height}" role="img">',
            "<title>fanq beside RabbitMQ</title>",
            f"<style>{STYLE}</style>",
            f'<rect class="page" width="{WIDTH}" height="{height}" rx="6"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _panels(report: Report) -> dict[str, dict[str, Figure]]:
    panels: dict[str, dict[str, Figure]] = {}
    for result in report.results:
        if result.is_headline and result.baseline:
            is_shorter_better = result.goal and result.goal.at_most
            title = result.work + (" (shorter is better)" if is_shorter_better else "")
            panel = panels.setdefault(title, {Fanq.name: result.fanq})
            panel[result.baseline.subject] = result.baseline
    return panels


def _text(x: int, top: int, content: str, kind: str = "label") -> str:
    return f'<text class="{kind}" x="{x}" y="{top + 13}">{escape(content)}</text>'
