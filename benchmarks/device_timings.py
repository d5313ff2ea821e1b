"""The profiler's estimates against times that kernel authors published: `python -m benchmarks.device_timings [WORD...]`."""

from __future__ import annotations

import itertools
import statistics
import sys

from benchmarks.published import attention, delta_rule, matmuls, rows, simt, softmax, transfers

TIMINGS = [
    timing
    for module in (rows, transfers, softmax, matmuls, attention, delta_rule, simt)
    for timing in module.timings()
]


def pairs(timings):
    """Versions of one kernel whose published times differ by a tenth or more, the faster first."""
    for fast, slow in itertools.permutations(timings, 2):
        if fast.family and fast.family == slow.family and slow.published_us >= 1.1 * fast.published_us:
            yield fast, slow


def main(words):
    estimates = {}
    print("| Kernel | Published, us | Estimate, us | Error | Left out of the fit |\n|---|--:|--:|--:|---|")
    for timing in TIMINGS:
        if words and not any(word in timing.name for word in words):
            continue
        estimate = estimates[timing] = timing.estimate_us()
        times = (f"{time:.3g}" if time < 999 else f"{time:,.0f}" for time in (timing.published_us, estimate))
        cells = timing.name, *times, f"{estimate / timing.published_us - 1:+.0%}", "yes" * timing.held_out
        print("|", " | ".join(cells), "|", flush=True)

    print("\n| Timings | Count | Within 25% | Median error |\n|---|--:|--:|--:|")
    for name, kinds in (("Fitted to", [False]), ("Left out of the fit", [True]), ("All", [False, True])):
        errors = [
            abs(time / one.published_us - 1) for one, time in estimates.items() if one.held_out in kinds
        ]
        if errors:
            close = sum(error <= 0.25 for error in errors)
            print(f"| {name} | {len(errors)} | {close} | {statistics.median(errors):.1%} |")
    ranked = list(pairs(estimates))
    wrong = [(fast, slow) for fast, slow in ranked if estimates[fast] >= estimates[slow]]
    print(f"\n{len(ranked) - len(wrong)} of {len(ranked)} pairs are ranked right.")
    for fast, slow in wrong:
        print(f"- Faster on the device: {fast.name}. Faster here: {slow.name}.")


if __name__ == "__main__":
    main(sys.argv[1:])
