"""What profiling costs, against a plain run of each workload: `python -m benchmarks.profiling [WORD...]`."""

from __future__ import annotations

import sys
from collections.abc import Callable

import pypto_pro
from benchmarks.harness import race, workloads
from pypto_pro import _observers
from pypto_pro._profile.part import DEFAULT, load_part
from pypto_pro._profile.profile import Profiler


def _profiled(run: Callable[[], object]) -> Callable[[], None]:
    """As one launch among many inside `pypto_pro.profiling()`."""
    profiler = Profiler(load_part(DEFAULT))

    def profiled_run() -> None:
        with _observers.observing(profiler):
            run()

    return profiled_run


def starts_threads(run: Callable[[], object]) -> bool:
    with pypto_pro.profiling() as profile:
        run()
    return bool(profile.launches[0].counters()["warp_instructions"])


def main(words: list[str]) -> None:
    print("| Workload | Plain, ms | Profiled, ms | Ratio | Limit |\n|---|--:|--:|--:|--:|")
    for workload in workloads():
        if words and not any(word in f"{workload.group} {workload.name}" for word in words):
            continue
        run = workload.make("usual").ours
        limit = 30 if starts_threads(run) else 10
        plain, profiled = race({"plain": run, "profiled": _profiled(run)}, rounds=3).values()
        print(
            f"| {workload.name} | {plain * 1e3:.2f} | {profiled * 1e3:.2f} | {profiled / plain:.1f} | {limit} |",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:])
