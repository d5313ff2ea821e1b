"""Reads and summarises what `python -m benchmarks --json` wrote."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean


def ratio(result: dict) -> float:
    return min(result["peers"].values()) / result["ours"]


def load(paths: Iterable[str]) -> list[dict]:
    """Where several runs have one workload at one size, the one with the median ratio stands for them."""
    runs = defaultdict(list)
    for path in paths:
        for result in json.loads(Path(path).read_text()):
            if result["peers"]:
                runs[result["workload"], result["size"]].append(result)
    return [sorted(results, key=ratio)[(len(results) - 1) // 2] for results in runs.values()]


def summary(results: Iterable[dict]) -> list[list[str]]:
    """A head, and a row for each group and size. Means are geometric."""
    groups = defaultdict(list)
    for result in results:
        groups[result["workload"].partition(": ")[0], result["size"]].append(result)
    table = [["Group", "Size", "Workloads", "Mean of ours, ms", "Mean ratio", "Lowest ratio"]]
    for (group, size), members in groups.items():
        ours = geometric_mean(member["ours"] for member in members)
        ratios = [ratio(member) for member in members if member["peers"]]
        cells = [f"{geometric_mean(ratios):.2f}", f"{min(ratios):.2f}"] if ratios else ["", ""]
        table.append([group, size, str(len(members)), f"{ours * 1e3:.3g}", *cells])
    return table


def markdown(table: list[list[str]]) -> str:
    head, *body = table
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))
