"""Prints what checking mode costs on each workload: `python -m benchmarks.checking`."""

from __future__ import annotations

import argparse
import ctypes
import re
from collections.abc import Callable
from pathlib import Path

import pypto_pro
from benchmarks import harness

_SIMT_TARGET = 30
_TARGET = 10


def _checked(launch: Callable[[], object]) -> Callable[[], None]:
    def run() -> None:
        with pypto_pro.checking() as report:
            launch()
        if report.findings:
            raise AssertionError(f"a workload must be silent:\n{report}")

    return run


def _status_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _extra_mib(run: Callable[[], None]) -> float:
    """How far the resident memory rises during a call. It needs Linux and glibc."""
    try:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    except (OSError, AttributeError):
        return float("nan")
    before = _status_mib("VmRSS")
    run()
    return _status_mib("VmHWM") - before


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.checking", description=__doc__)
    parser.add_argument(
        "filters", nargs="*", help="run the workloads whose group or name contains one of these"
    )
    parser.add_argument(
        "--size", nargs="+", default=["usual"], choices=harness.SIZES, help="`usual large` shows the growth"
    )
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    print("| Workload | Size | Plain, ms | Checked, ms | Cost | Target | Extra memory, MiB |")
    print("|---|---|---|---|---|---|---|")
    for workload in harness.workloads():
        title = f"{workload.group}: {workload.name}"
        if options.filters and not any(word.lower() in title.lower() for word in options.filters):
            continue
        for size in options.size:
            case = workload.make(size)
            case.verify(harness.US)
            checked = _checked(case.ours)
            memory = _extra_mib(checked)
            times = harness.race({"plain": case.ours, "checked": checked}, options.rounds)
            target = _SIMT_TARGET if workload.group == "SIMT" else _TARGET
            cells = [f"{seconds * 1e3:.4g}" for seconds in times.values()]
            cells += [f"{times['checked'] / times['plain']:.1f}x", f"{target}x", f"{memory:.0f}"]
            print(f"| {title} | {case.shape} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
