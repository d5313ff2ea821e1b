"""Prints each spelling's time for an element against the best one's: `python -m benchmarks.spelling`."""

from __future__ import annotations

import argparse

from benchmarks import harness, selection
from benchmarks.results import markdown
from benchmarks.workloads.spelling import KERNELS, SPELLINGS, spelt_case


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.spelling", description=__doc__)
    parser.add_argument("--size", default="usual", choices=selection.SIZES)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    table = [["Kernel", "Spelling", "ns for an element", "Against the best"]]
    for name in KERNELS:
        cases = {spelling: spelt_case(name, spelling, options.size) for spelling in SPELLINGS}
        for case in cases.values():
            case.verify()
        times = harness.race({spelling: case.ours for spelling, case in cases.items()}, options.rounds)
        costs = {
            spelling: times[spelling] / case.outputs[0].tensor.numel() for spelling, case in cases.items()
        }
        best = min(costs.values())
        table += [
            [name, spelling, f"{cost * 1e9:.3f}", f"{cost / best:.2f}x"] for spelling, cost in costs.items()
        ]
    print(markdown(table))


if __name__ == "__main__":
    main()
