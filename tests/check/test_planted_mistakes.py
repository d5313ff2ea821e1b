"""Plants ordinary mistakes in the examples. Those that make a result depend on garbage or on the schedule
must get an error.

The test takes a sample. `cd tests && python -m check.test_planted_mistakes [EXAMPLE...]` takes them all.
"""

import ast
import collections
import contextlib
import hashlib
import io
import pathlib
import random
import runpy
import signal
import sys
import tempfile
import unittest.mock
import warnings

import numpy as np
import pytest

import pypto_pro
from pypto_pro import _core, _observers
from pypto_pro._rejections import Refusal
from support.mistakes import KINDS, mistakes, with_mistake

FOLDER = pathlib.Path(__file__).parents[2] / "examples"
EXAMPLES = sorted(path for path in FOLDER.glob("*.py") if "@pl." in path.read_text())
LEAST_SHARE = 0.98
SAMPLE = 6
CPU_SECONDS = 10

# A byte to fill the buffers with, and the seed of a schedule. 0x7B is large in every format, and 0xFF a NaN.
CONDITIONS = [(0xFF, None), (0x7B, 1), (0, 2)]


class Run(_observers.Observer):
    """Runs a script, and keeps a digest of what its launches leave in their arrays."""

    def __init__(self, path, garbage=None):
        self.path, self.garbage, self.digest = path, garbage, hashlib.sha1()

    def listener(self, launch):
        return _core.garbage_filler(self.garbage)

    def finished(self, launch, listener, fault):
        for array in launch.arguments:
            if isinstance(array, np.ndarray):
                self.digest.update(array.tobytes())

    def outcome(self):
        with contextlib.ExitStack() as stack:
            stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore")
            stack.enter_context(time_limit())
            stack.enter_context(unittest.mock.patch.multiple(np, empty=np.zeros, empty_like=np.zeros_like))
            if self.garbage is not None:
                stack.enter_context(_observers.observing(self))
            try:
                runpy.run_path(str(self.path), run_name="__main__")
            except AssertionError:
                return "wrong"
            except pypto_pro.KernelFault:
                return "fault"
            except TimeoutError:
                return "endless"
        return "right"


@contextlib.contextmanager
def time_limit():
    def stop(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def varies(path, compares_bits):
    """The oracle, which knows nothing of the checker."""

    def result(garbage, seed):
        run = Run(path, garbage)
        with contextlib.nullcontext() if seed is None else pypto_pro.schedule(seed):
            outcome = run.outcome()
        return outcome, run.digest.digest() if compares_bits and outcome in ("right", "wrong") else None

    usual = result(0, None)
    return usual[0] != "endless" and any(result(*condition) != usual for condition in CONDITIONS)


def verdicts(example, choose=list):
    """For each mistake that matters, its report."""
    tree = ast.parse(example.read_text())
    # Where the order of atomics decides the bits, only the example's own comparison can tell.
    compares_bits = not varies(example, True)
    with tempfile.TemporaryDirectory() as folder:
        for number, mistake in enumerate(choose(mistakes(tree))):
            path = pathlib.Path(folder, f"mutant_{number}.py")
            path.write_text(with_mistake(tree, mistake))
            with contextlib.suppress(Refusal):
                if varies(path, compares_bits):
                    with pypto_pro.checking() as report:
                        Run(path).outcome()
                    yield mistake, report


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_a_sample_of_mistakes(example, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    rng = random.Random(example.stem)
    for mistake, report in verdicts(example, lambda all_: rng.sample(all_, min(SAMPLE, len(all_)))):
        # Loads that are a row short look like groups of rows that are padded.
        may_be_meant = mistake.kind == "off by one" and "leaves the rest of" in str(report)
        assert report.errors or may_be_meant, f"{mistake}\n{report}"


def main(names):
    sys.path.append(str(FOLDER))
    mattering, caught = collections.Counter(), collections.Counter()
    for example in EXAMPLES:
        for mistake, report in verdicts(example) if example.stem in (names or [example.stem]) else ():
            mattering[mistake.kind] += 1
            caught[mistake.kind] += bool(report.errors)
            if not report.errors:
                said = "; ".join(f"{one.severity}: {one.message}" for one in report.findings[:2]) or "nothing"
                print(f"{example.stem}, {mistake}\n    {said}", flush=True)
    for kind in KINDS:
        print(f"{kind}: {caught[kind]} of {mattering[kind]}")
    print(f"{caught.total()} of {mattering.total()} get an error")
    return caught.total() < LEAST_SHARE * mattering.total()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
