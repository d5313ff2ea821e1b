"""Prints us beside the peers, as a Markdown table."""

from __future__ import annotations

import argparse
import json
import os
from pathlib import Path

from benchmarks import selection
from benchmarks.results import markdown, summary


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    selection.add_arguments(parser)
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for every contestant")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--skip", nargs="+", default=[], metavar="PEER", help="leave peers out, for a quick look"
    )
    parser.add_argument("--ours-only", action="store_true", help="leave all peers out, and build none")
    parser.add_argument(
        "--no-verify", action="store_true", help="compute no reference, for use under a profiler"
    )
    parser.add_argument(
        "--limits", action="store_true", help="also measure copy bandwidth and the peak FMA rate"
    )
    parser.add_argument(
        "--json", type=Path, help="also write the results here, for `benchmarks.plot` and `benchmarks.table`"
    )
    return parser.parse_args()


def main() -> None:
    options = _arguments()
    # Before the libraries load, since that is when they read these.
    for variable in (
        "PYPTO_PRO_THREADS",
        "OMP_NUM_THREADS",
        "MKL_NUM_THREADS",
        "NUMBA_NUM_THREADS",
        "POCL_MAX_PTHREAD_COUNT",
    ):
        os.environ[variable] = str(options.threads)
    from benchmarks import harness

    print(
        "| Workload | Size | Ours, ms | Peers, ms | Ratio | Target | Limit, ms |\n|---|---|---|---|---|---|---|"
    )
    results = []
    for workload in harness.workloads(options.filters, options.group):
        for size in options.size:
            case = workload.make(size)
            peers = {} if options.ours_only else case.peers()
            peers = {name: run for name, run in peers.items() if name not in options.skip}
            if not options.no_verify:
                case.verify(peers)
            times = harness.race({harness.US: case.ours, **peers}, options.rounds, before_turn=case.restore)
            ours = times.pop(harness.US)
            limit = None
            if options.limits and (case.bytes_moved or case.flops):
                from benchmarks import limits

                limit = (
                    case.flops / limits.peak_flops() if case.flops else limits.copy_seconds(case.bytes_moved)
                )
            ratio = f"{min(times.values()) / ours:.2f}" if times else ""
            peer_times = ", ".join(
                f"{name} {seconds * 1e3:.3g}"
                for name, seconds in sorted(times.items(), key=lambda item: item[1])
            )
            target = f"{workload.target:g}" if size == "usual" and workload.target else ""
            print(
                f"| {workload.title} | {case.shape} | {ours * 1e3:.3g} | {peer_times} | {ratio} | {target} | {f'{limit * 1e3:.3g}' if limit else ''} |",
                flush=True,
            )
            results.append(
                {
                    "workload": workload.title,
                    "size": size,
                    "shape": case.shape,
                    "target": workload.target,
                    "ours": ours,
                    "peers": times,
                    "limit": limit,
                }
            )
    print(f"\n{markdown(summary(results))}")
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
