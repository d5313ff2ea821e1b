"""Runs the fuzzers in a child process, so that a crash or a hang is one more finding with its seed."""

import argparse
import collections
import faulthandler
import importlib
import itertools
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
import traceback
import warnings

FUZZERS = [
    "kernels",
    "simt",
    "waits",
    "staging",
    "sweeps",
    "floats",
    "loops",
    "cube",
    "joins",
    "structs",
    "calls",
    "mutants",
]
# Of processor time, for one seed. A kernel that is merely endless is interrupted long before.
HANG_SECONDS = 30
# After this many seeds, each optimisation in a fuzzer's `MUST_APPLY` has applied.
SEEDS_TO_APPLY = 12


def _work(fuzzer, seeds, deadline, pipe):
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)
    warnings.simplefilter("ignore")
    for seed in itertools.takewhile(lambda _: time.monotonic() < deadline, seeds):
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            outcome = fuzzer.check(seed)  # a verdict, perhaps with the optimisations that applied
            pipe.send(outcome if isinstance(outcome, tuple) else (outcome, []))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            pipe.send(("FAILED", f"{type(error).__name__}: {error}\n  at {place.filename}:{place.lineno}"))


def _outcomes(fuzzer, seeds, deadline):
    """A verdict and its details for each seed in turn."""
    context = multiprocessing.get_context("fork")
    while seeds:
        ours, theirs = context.Pipe(duplex=False)
        child = context.Process(target=_work, args=(fuzzer, seeds, deadline, theirs), daemon=True)
        child.start()
        theirs.close()
        try:
            while True:
                yield ours.recv()
                seeds = seeds[1:]
        except EOFError:
            child.join()
        if child.exitcode == 0:
            return
        yield "FAILED", "it hangs" if child.exitcode == -signal.SIGPROF else f"exit status {child.exitcode}"
        seeds = seeds[1:]


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument(
        "fuzzers", nargs="*", metavar="FUZZER", help=f"of {', '.join(FUZZERS)}; all by default"
    )
    parser.add_argument(
        "--seed", type=int, default=random.randrange(10**9), help="the first; random by default"
    )
    parser.add_argument("--count", type=int, default=10**9, help="seeds for each fuzzer")
    parser.add_argument("--seconds", type=float, default=200, help="for each fuzzer")
    parser.add_argument("--show", action="store_true", help="print the program of the first seed, and stop")
    options = parser.parse_args()
    failures = 0
    for name in options.fuzzers or FUZZERS:
        fuzzer = importlib.import_module(f"fuzz.{name}")
        if options.show:
            print(fuzzer.source(options.seed))
            continue
        seeds, tally = range(options.seed, options.seed + options.count), collections.Counter()
        applied = collections.Counter(dict.fromkeys(getattr(fuzzer, "MUST_APPLY", []), 0))
        outcomes = _outcomes(fuzzer, seeds, time.monotonic() + options.seconds)
        for seed, (verdict, details) in enumerate(outcomes, options.seed):
            tally[verdict] += 1
            if verdict == "FAILED":
                print(f"FAILED: {name} --seed {seed} --count 1: {details}", flush=True)
            else:
                applied.update(details)
        print(
            f"{name} from seed {options.seed}:", ", ".join(f"{n} {what}" for what, n in tally.most_common())
        )
        failures += tally["FAILED"]
        if applied:
            print("  applied", ", ".join(f"{what} in {n}" for what, n in applied.most_common()))
            failures += tally.total() >= SEEDS_TO_APPLY and not all(applied.values())
    return 1 if failures else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["PYPTO_PRO_CACHE_DIR"] = cache
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # or it spins between the small products of a model
        sys.exit(main())
