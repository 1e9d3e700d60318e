"""Draws timings as an SVG of horizontal bars, which follows a light or dark theme."""

from collections.abc import Mapping
from html import escape

from measure import Run, summarise
from report import Timings
from setting import OURS

WIDTH = 720
MARGIN = 20
BARS_LEFT = 216
LONGEST_BAR = 350
BAR_HEIGHT = 16
LINE = 24
# The chart brings its own background, so it stays readable on a page of the other theme.
STYLE = """
text { fill: #1f2328; font-family: "Segoe UI", Helvetica, Arial, sans-serif; font-size: 13px }
.paper { fill: #fff; stroke: #d1d9e0 }
.title { font-size: 14px; font-weight: 600 }
.faint, text.limit { fill: #59636e; font-weight: 400 }
text.ours { font-weight: 600 }
rect.ours { fill: #0969da }
rect.peer { fill: #afb8c1 }
rect.limit { fill: none; stroke: #818b98; stroke-dasharray: 3 2 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc }
  .paper { fill: #0d1117; stroke: #3d444d }
  .faint, text.limit { fill: #9198a1 }
  rect.ours { fill: #4493f8 }
  rect.peer { fill: #59636e }
}
"""


def draw(panels: Mapping[str, Timings], caption: str) -> str:
    """One panel for each title, all on one scale. A run without a peak is a yardstick."""
    typical = {
        title: {name: summarise(own) for name, own in runs.items()}
        for title, runs in panels.items()
    }
    scale = LONGEST_BAR / max(run.seconds for runs in typical.values() for run in runs.values())
    shapes, y = [], 8
    for title, runs in typical.items():
        y += LINE
        shapes.append(f'<text class="title" x="{MARGIN}" y="{y}">{escape(title)}</text>')
        y += 2
        for name, run in sorted(runs.items(), key=lambda item: item[1].seconds):
            y += LINE
            shapes += _bar(name, run, scale, y)
        y += 12
    y += LINE - 6
    shapes.append(f'<text class="faint" x="{MARGIN}" y="{y}">{escape(caption)}</text>')
    height = y + MARGIN - 2
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img">',
        "<title>Seconds and peak memory of loads from PostgreSQL into Delta Lake</title>",
        f"<style>{STYLE}</style>",
        f'<rect class="paper" x=".5" y=".5" width="{WIDTH - 1}" height="{height - 1}" rx="6"/>',
        *shapes,
        "</svg>\n",
    ]
    return "\n".join(lines)


def _bar(name: str, run: Run, scale: float, y: int) -> list[str]:
    kind = "ours" if name == OURS else "peer" if run.peak_mb else "limit"
    length = max(run.seconds * scale, 2)
    seconds = f"{run.seconds:.2f}" if run.seconds < 2 else f"{run.seconds:.1f}"
    memory = f'<tspan class="faint" dx="10">{run.peak_mb:,.0f} MB</tspan>' if run.peak_mb else ""
    return [
        f'<text class="{kind}" x="{BARS_LEFT - 10}" y="{y}" text-anchor="end">'
        f"{escape(name)}</text>",
        f'<rect class="{kind}" x="{BARS_LEFT}" y="{y - 12.5}" width="{length:.1f}" '
        f'height="{BAR_HEIGHT}" rx="2"/>',
        f'<text class="{kind}" x="{BARS_LEFT + length + 8:.1f}" y="{y}">{seconds} s{memory}</text>',
    ]
