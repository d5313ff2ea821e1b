"""Prints what checking mode costs on each workload: `python -m benchmarks.checking`."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from unittest import mock

import pypto_pro
from benchmarks import harness, selection
from benchmarks.memory import peak_growth_mib
from benchmarks.profiling import starts_threads

_SIMT_TARGET = 25
_TARGET = 5


def checked(launch: Callable[[], object]) -> Callable[[], None]:
    def run() -> None:
        with pypto_pro.checking() as report:
            launch()
        if report.findings:
            raise AssertionError(f"a workload must be silent:\n{report}")

    return run


def interpreted(launch: Callable[[], object]) -> Callable[[], object]:
    """No checked run is faster, unless it can repeat a call as machine code."""
    return mock.patch.dict(os.environ, PYPTO_PRO_ENGINE="interpreter")(launch)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.checking", description=__doc__)
    selection.add_arguments(parser)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    print(
        "| Workload | Size | Plain, ms | Checked, ms | Cost | Target | Interpreter alone | Extra memory, MiB |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for workload in harness.workloads(options.filters, options.group):
        for size in options.size:
            case = workload.make(size)
            case.verify()
            memory = peak_growth_mib(checked(case.ours))
            runs = {"plain": case.ours, "checked": checked(case.ours), "interpreted": interpreted(case.ours)}
            plain, checking, interpreting = harness.race(runs, options.rounds).values()
            target = _SIMT_TARGET if starts_threads(case.ours) else _TARGET
            cells = [f"{plain * 1e3:.4g}", f"{checking * 1e3:.4g}", f"{checking / plain:.1f}x", f"{target}x"]
            cells += [f"{interpreting / plain:.1f}x", f"{memory:.0f}"]
            print(f"| {workload.title} | {case.shape} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
