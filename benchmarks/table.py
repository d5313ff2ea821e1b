"""Prints the results of `python -m benchmarks --json` as Markdown tables: python -m benchmarks.table RESULTS..."""

from __future__ import annotations

import sys

from benchmarks.results import load, markdown, ratio, summary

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


def rows(results: list[dict]) -> list[list[str]]:
    found = {(result["workload"], result["size"]): result for result in results}
    table = [_HEADS]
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
                f"**{ratio(usual):.2f}**",
                f"{usual['target']:g}",
                *(
                    f"{ratio(found[name, size]):.2f}" if (name, size) in found else ""
                    for size in ("small", "large")
                ),
            ]
        )
    filled = [column for column in range(len(_HEADS)) if any(row[column] for row in table[1:])]
    return [[row[column] for column in filled] for row in table]


if __name__ == "__main__":
    loaded = load(sys.argv[1:])
    print(markdown(rows(loaded)), markdown(summary(loaded)), sep="\n\n")
