"""Compares what the tests' launches leave in their arrays with what they left on another machine or build."""

import json
import os
import time
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from pypto_pro import _core
from pypto_pro.runtime._kernel import Kernel

# These call the C library, whose last bit may differ.
EXCEPTED = {op.name for _, title, ops in _core.op_families() if title == "Special functions" for op in ops}


def add_options(parser):
    parser.addoption(
        "--record-bits", type=Path, metavar="FILE", help="write a digest of each launch's arrays"
    )
    parser.addoption(
        "--compare-bits", type=Path, metavar="FILE", help="fail where a launch leaves other bits"
    )
    parser.addoption(
        "--sweep",
        action="store_true",
        help="with --compare-bits, run only quick tests that between them launch each operation in each dtype",
    )


def _digest(arguments):
    digest = 0
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            digest = zlib.crc32(argument.tobytes(), digest)
    return digest


def _sweep(tests):
    """A greedy cover of all that the recorded tests launched."""
    left, chosen = {use for test in tests.values() for use in test["uses"]}, set()
    while left:
        best = max(
            tests, key=lambda name: len(left.intersection(tests[name]["uses"])) / tests[name]["seconds"]
        )
        left.difference_update(tests[best]["uses"])
        chosen.add(best)
    return chosen


class Bits:
    def __init__(self, config):
        self._options = config.option
        self._expected = (
            json.loads(self._options.compare_bits.read_text()) if self._options.compare_bits else {}
        )
        self._tests = {}
        self._tally = Counter()
        self._is_worker = hasattr(config, "workerinput")
        os.environ["PYPTO_PRO_THREADS"] = "1"  # which fixes the order of atomics

    def pytest_collection_modifyitems(self, items):
        if self._options.sweep:
            chosen = _sweep(
                {item.nodeid: self._expected[item.nodeid] for item in items if item.nodeid in self._expected}
            )
            items[:] = [item for item in items if item.nodeid in chosen or "example" in item.fixturenames]

    @pytest.fixture(autouse=True)
    def _watch_launches(self, request, monkeypatch, record_property):
        if "engine" not in request.fixturenames:
            yield
            return
        engine, launches, uses, used = request.getfixturevalue("engine"), {}, set(), []
        launch_kernel, launch_executable = Kernel._launch, _core.Executable.launch

        def noting_uses(executable, *args):
            used[:] = executable.uses
            return launch_executable(executable, *args)

        def digesting(kernel, stream, blocks, dicts, /, *args, **keywords):
            before = _digest([*args, *keywords.values()])
            launch_kernel(kernel, stream, blocks, dicts, *args, **keywords)
            is_excepted = any(op in EXCEPTED for op, _ in used)
            # Not by position: a test may go through a set, whose order changes from run to run.
            key = str(zlib.crc32(repr(sorted(map(str, used))).encode(), before))
            launches.setdefault(key, []).append([_digest([*args, *keywords.values()]), is_excepted])
            uses.update(f"{op} {dtype} {engine}" for op, dtype in used)

        monkeypatch.setattr(Kernel, "_launch", digesting)
        monkeypatch.setattr(_core.Executable, "launch", noting_uses)
        monkeypatch.setattr(np, "empty", np.zeros)
        monkeypatch.setattr(np, "empty_like", np.zeros_like)
        start = time.process_time()
        yield
        seconds = time.process_time() - start + 1e-3
        record_property("bits", {"launches": launches, "uses": sorted(uses), "seconds": seconds})

    def pytest_runtest_logreport(self, report):
        if report.when == "teardown" and (test := dict(report.user_properties).get("bits")):
            self._tests[report.nodeid] = test

    def _differences(self):
        for name in sorted(self._tests.keys() & self._expected.keys()):
            for key, ours in self._tests[name]["launches"].items():
                theirs = self._expected[name]["launches"].get(key, [])
                if len(ours) != len(theirs):  # NumPy's own results depend on the machine
                    self._tally["had other inputs"] += len(ours)
                elif sorted(ours) == sorted(theirs):
                    self._tally["left the same bits"] += len(ours)
                elif any(is_excepted for _, is_excepted in ours):
                    self._tally["differ in special functions"] += len(ours)
                else:
                    yield f"FAILED {name}: a launch leaves other bits"

    def pytest_sessionfinish(self, session):
        if self._is_worker:
            return
        if self._options.record_bits:
            self._options.record_bits.write_text(json.dumps(self._tests))
        self._failures = list(self._differences())
        if self._expected and (self._failures or not self._tally["left the same bits"]):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        if self._expected:
            counts = ", ".join(f"{count} {what}" for what, count in self._tally.most_common())
            for line in (*self._failures, f"Of the launches, {counts or 'none were compared'}."):
                terminalreporter.write_line(line)
