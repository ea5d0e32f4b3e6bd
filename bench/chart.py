#!/usr/bin/python3
"""Draws docs/performance.svg from the figures in docs/performance.md."""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
ROW = re.compile(r"^\| ([\w-]+) \| [\d.]+ \(.*?\) \| (.+?) \| .+? \| ([\d.]+) \| ([\d.]+):", re.M)
LEFT, WIDTH, STEP, TOP = 290, 420, 22, 44


def bar(number: int, case: str, peer: str, ratio: float, target: float) -> str:
    y, end, mark = TOP + number * STEP, LEFT + ratio * WIDTH, LEFT + target * WIDTH
    colour = "#2a7ab0" if ratio <= target else "#c8553d"
    return (f'<text x="{LEFT - 8}" y="{y + 12}" text-anchor="end">{escape(case)} / {escape(peer)}'
            f'</text><rect x="{LEFT}" y="{y}" width="{WIDTH}" height="16" fill="#e6e6e6"/>'
            f'<rect x="{LEFT}" y="{y}" width="{end - LEFT:.1f}" height="16" fill="{colour}"/>'
            f'<path d="M{mark:.1f} {y}v16" stroke="#000"/>'
            f'<text x="{LEFT + WIDTH + 8}" y="{y + 12}">{ratio:.3f}</text>\n')


def main() -> None:
    rows = [(case, peer, float(ratio), float(target))
            for case, peer, ratio, target in ROW.findall((DOCS / "performance.md").read_text())
            if float(target) <= 1]
    (DOCS / "performance.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 60}" '
        f'height="{TOP + len(rows) * STEP + 8}" font-family="sans-serif" font-size="12">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n'
        f'<text x="{LEFT}" y="26">Share of the peer\'s time; the tick is the target</text>\n'
        + "".join(bar(number, *row) for number, row in enumerate(rows)) + "</svg>\n")


if __name__ == "__main__":
    main()
