"""Draws the results of `python -m benchmarks --json` as an SVG: python -m benchmarks.plot RESULTS... PICTURE"""

from __future__ import annotations

import html
import math
import sys
from pathlib import Path

from benchmarks.results import load, ratio

_LEFT, _TOP, _ROW, _OCTAVE = 320, 50, 20, 62
_LOWEST, _HIGHEST = -3, 5  # powers of two
_COLOURS = {"small": "#e69f00", "usual": "#0072b2", "large": "#009e73"}
_CAPTIONS = {"small": "cache-resident", "usual": "usual size", "large": "ten times that"}


def _x(factor: float) -> float:
    return _LEFT + _OCTAVE * (min(max(math.log2(factor), _LOWEST), _HIGHEST) - _LOWEST)


def draw(results: list[dict]) -> str:
    names = list(dict.fromkeys(result["workload"] for result in results))
    width, bottom = _x(2**_HIGHEST) + 30, _TOP + _ROW * len(names)
    parts = [f'<rect width="{width}" height="{bottom + 50}" fill="white"/>']
    sizes = {result["size"] for result in results}
    for i, (size, colour) in enumerate(each for each in _COLOURS.items() if each[0] in sizes):
        parts.append(
            f'<circle cx="{_LEFT + 140 * i}" cy="20" r="5" fill="{colour}"/><text x="{_LEFT + 140 * i + 10}" y="24">{_CAPTIONS[size]}</text>'
        )
    for row, name in enumerate(names):
        y = _TOP + _ROW * row
        parts.append(
            f'<text x="{_LEFT - 15}" y="{y + 4}" text-anchor="end">{html.escape(name)}</text><path d="M{_LEFT} {y}H{width - 30}" stroke="#eee"/>'
        )
    for power in range(_LOWEST, _HIGHEST + 1):
        x, label = _x(2**power), f"{2**power}" if power >= 0 else f"1/{2**-power}"
        parts.append(
            f'<path d="M{x} {_TOP - 12}V{bottom - 8}" stroke="{"#ddd" if power else "#333"}"/><text x="{x}" y="{bottom + 10}" text-anchor="middle">{label}</text>'
        )
    for result in results:
        x, y = _x(ratio(result)), _TOP + _ROW * names.index(result["workload"])
        parts.append(
            f'<circle cx="{x:.1f}" cy="{y}" r="{6 if result["size"] == "usual" else 4}" fill="{_COLOURS[result["size"]]}"/>'
        )
    parts.append(
        f'<text x="{_x(2)}" y="{bottom + 34}" text-anchor="middle">speed relative to the fastest peer (right of 1 is faster)</text>'
    )
    body = "\n".join(parts)
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 50}" font-family="sans-serif" font-size="12">\n{body}\n</svg>\n'


if __name__ == "__main__":
    Path(sys.argv[-1]).write_text(draw(load(sys.argv[1:-1])))
