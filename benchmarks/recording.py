"""Prints what a recording and its questions cost on each workload: `python -m benchmarks.recording`."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable

import torch

import pypto_pro
from benchmarks import harness, selection

_RECORDING_TARGET = 1.5
_WHY_TARGET = 50
_COMPARE_TARGET = 300


def _recorded(case: harness.Case) -> pypto_pro.Recording:
    with pypto_pro.recording() as run:
        case.ours()
    return run


def _copy_arguments(run: pypto_pro.Recording) -> Callable[[], object]:
    arrays = {id(given): given for launch in run._recorder.launches for given in launch.arguments}
    tensors = [torch.as_tensor(given) for given in arrays.values() if hasattr(given, "shape")]
    # NumPy asks for huge pages and torch does not, so this is the faster copy.
    raw = [tensor.contiguous().view(-1).view(torch.uint8).numpy() for tensor in tensors]
    return lambda: [each.copy() for each in raw]


def _best(question: Callable[[], object], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        question()
        times.append(time.perf_counter() - start)
    return min(times)


def _row(case: harness.Case, rounds: int) -> list[str]:
    case.verify()
    case.restore()
    run = _recorded(case)
    out = case.outputs[0].array
    # The time does not depend on the reference, as long as that explains every element.
    expected = case.outputs[0].tensor.double().numpy() * (
        1 + 2**-50 * case.outputs[0].tensor.is_floating_point()
    )
    contestants = {"plain": case.ours, "copy": _copy_arguments(run), "recorded": lambda: _recorded(case)}
    plain, copy, recorded = harness.race(contestants, rounds, 0.05, case.restore).values()
    why = _best(lambda: run.why(out, tuple(size * 2 // 3 for size in out.shape)), rounds)
    compare = _best(lambda: run.compare(out, expected), rounds)
    costs = [f"{max(recorded - copy, 0) / plain:.1f}x", f"{why / plain:.0f}x", f"{compare / plain:.0f}x"]
    return [case.shape, *(f"{seconds * 1e3:.3g}" for seconds in (plain, copy, recorded)), *costs]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recording", description=__doc__)
    selection.add_arguments(parser)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()

    print(
        f"| Workload | Size | Plain, ms | A copy, ms | Recorded, ms | Less the copy (goal {_RECORDING_TARGET}x) "
        f"| `why` ({_WHY_TARGET}x) | `compare` ({_COMPARE_TARGET}x) |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for workload in harness.workloads(options.filters, options.group):
        for size in options.size:
            print(
                f"| {workload.title} | {' | '.join(_row(workload.make(size), options.rounds))} |", flush=True
            )


if __name__ == "__main__":
    main()
