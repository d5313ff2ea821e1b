"""Prints the results of `python -m benchmarks --json` as one Markdown table: python -m benchmarks.table RESULTS"""

from __future__ import annotations

import json
import sys
from pathlib import Path

_HEADS = [
    "Workload",
    "Usual size",
    "Ours, ms",
    "Fastest peer, ms",
    "Limit, ms",
    "Ratio",
    "Goal",
    "Small",
    "Large",
]


def _ratio(result: dict) -> str:
    return f"{min(result['peers'].values()) / result['ours']:.2f}"


def rows(results: list[dict]) -> list[list[str]]:
    found = {(result["workload"], result["size"]): result for result in results}
    table = [_HEADS, ["---"] * len(_HEADS)]
    for usual in (result for result in results if result["size"] == "usual"):
        name = usual["workload"]
        peer = min(usual["peers"], key=usual["peers"].get)
        table.append(
            [
                name,
                usual["shape"],
                f"{usual['ours'] * 1e3:.3g}",
                f"{peer} {usual['peers'][peer] * 1e3:.3g}",
                f"{usual['limit'] * 1e3:.3g}" if usual["limit"] else "",
                f"**{_ratio(usual)}**",
                f"{usual['target']:g}",
                *(_ratio(found[name, size]) if (name, size) in found else "" for size in ("small", "large")),
            ]
        )
    return table


if __name__ == "__main__":
    for row in rows(json.loads(Path(sys.argv[1]).read_text())):
        print(f"| {' | '.join(row)} |")
