"""How well `explore` finds and shrinks planted bugs, beside plain Hypothesis on the same budget.

python -m benchmarks.exploring [--seeds N] [--no-hypothesis] [NAME ...]
"""

from __future__ import annotations

import argparse
import contextlib
import io
import math
import os
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from unittest import mock

import numpy as np

import pypto_pro
from benchmarks.planted import Case, development, held_out

RUNS = 200
SETS = {"development": development.CASES, "held out": held_out.CASES}


@dataclass
class Result:
    calls: list[dict[str, int]]
    smallest: dict[str, int] | None
    seconds: float
    seconds_in_runs: float


def _recorded(
    function: Callable[..., None], search: Callable[[Callable[..., None]], dict[str, int] | None]
) -> Result:
    result = Result([], None, 0, 0)

    def call(**sizes: int) -> None:
        result.calls.append(sizes)
        start = time.thread_time()
        try:
            function(**sizes)
        finally:
            result.seconds_in_runs += time.thread_time() - start

    start = time.thread_time()
    result.smallest = search(call)
    result.seconds = time.thread_time() - start
    return result


def explored(case: Case, bug: bool, seed: int) -> Result:
    def search(call: Callable[..., None]) -> dict[str, int] | None:
        try:
            pypto_pro.explore(**case.domains, max_runs=RUNS, seed=seed)(call)()
        except pypto_pro.Counterexample as failure:
            return failure.arguments
        return None

    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.redirect_stderr(io.StringIO()),
        mock.patch.dict(os.environ, PYPTO_PRO_CACHE_DIR=folder),
    ):  # so that nothing is remembered
        return _recorded(case.make(bug), search)


def fails(function: Callable[..., None], sizes: dict[str, int]) -> bool:
    """Under the checker."""
    try:
        with pypto_pro.checking() as report:
            function(**sizes)
    except (AssertionError, pypto_pro.KernelFault):
        return True
    return bool(report.errors)


def with_hypothesis(case: Case, seed: int) -> Result:
    import hypothesis
    from hypothesis import strategies

    def strategy(values: Sequence[int]) -> strategies.SearchStrategy[int]:
        is_dense = isinstance(values, range) and values.step == 1
        return strategies.integers(values[0], values[-1]) if is_dense else strategies.sampled_from(values)

    def search(call: Callable[..., None]) -> dict[str, int] | None:
        with contextlib.suppress(hypothesis.errors.NoSuchExample):
            return hypothesis.find(
                strategies.fixed_dictionaries(
                    {name: strategy(values) for name, values in case.domains.items()}
                ),
                lambda sizes: fails(call, sizes),
                settings=hypothesis.settings(max_examples=RUNS, database=None, deadline=None),
                random=random.Random(seed),
            )
        return None

    return _recorded(case.make(True), search)


def least_volume(case: Case) -> int:
    return int(np.prod(case.failing()[1], axis=0, dtype=np.int64).min())


def is_small(case: Case, result: Result) -> bool:
    return result.smallest is not None and math.prod(result.smallest.values()) <= 2 * least_volume(case)


def runs_to_find(case: Case, result: Result) -> int:
    return next(run for run, sizes in enumerate(result.calls, 1) if case.shows(**sizes))


def _audit(case: Case) -> float:
    """Holds the stated condition of the bug to the kernels, at some sizes of both kinds. Gives its share."""
    share, failing = case.failing()
    draw, buggy, cured = random.Random(0), case.make(True), case.make(False)
    for _ in range(4):
        at = draw.randrange(len(failing[0]))
        bad = {name: int(axis[at]) for name, axis in zip(case.domains, failing, strict=True)}
        other = {name: draw.choice(values) for name, values in case.domains.items()}
        assert fails(buggy, bad) and not fails(cured, bad), (case.name, bad)
        assert fails(buggy, other) == bool(case.shows(**other)), (case.name, other)
    return share


def _cells(case: Case, results: list[Result]) -> list[int]:
    return [
        sum(result.smallest is not None for result in results),
        sum(is_small(case, result) for result in results),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the names of kernels or sets")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--no-hypothesis", action="store_true")
    options = parser.parse_args()
    seeds = range(options.seeds)
    print(
        "| Kernel | Kind | Share | Median runs | Found | Small | Hypothesis found | Small | Twin passes | Search's time |"
    )
    print("|---" * 10 + "|")
    for title, cases in SETS.items():
        rows = []
        for case in cases:
            if options.names and not any(name in case.name or name in title for name in options.names):
                continue
            share, ours, twin = (
                _audit(case),
                [explored(case, True, seed) for seed in seeds],
                explored(case, False, 0),
            )
            theirs = [] if options.no_hypothesis else [with_hypothesis(case, seed) for seed in seeds]
            runs = [runs_to_find(case, result) if result.smallest else math.inf for result in ours]
            rows.append([*_cells(case, ours), *_cells(case, theirs), int(twin.smallest is None)])
            cells = case.name, case.kind, f"{share:.3%}", f"{statistics.median(runs):g}", *rows[-1]
            print(
                "|",
                " | ".join(map(str, cells)),
                f"| {twin.seconds / twin.seconds_in_runs - 1:+.0%} |",
                flush=True,
            )
        if rows:
            totals = " | ".join(str(sum(column)) for column in zip(*rows, strict=True))
            print(f"| **{title}: {len(rows) * len(seeds)} searches** | | | | {totals} | |")


if __name__ == "__main__":
    main()
