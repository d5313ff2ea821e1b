"""Reads what `python -m benchmarks --json` wrote."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path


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
