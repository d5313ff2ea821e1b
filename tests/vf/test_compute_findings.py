"""What checking mode says about register arithmetic."""

import numpy as np
import pytest

import pypto_pro
from support.registers import evaluate

ONES = np.ones((1, 64), np.int32)
ZERO_IN_LANE_5 = (np.arange(64) != 5).astype(np.int32)[None]


def findings(statement, m=None):
    with pypto_pro.checking(notes=True) as report:
        evaluate([statement], ["INT32", "INT32", "FP16"], ONES, ZERO_IN_LANE_5, ONES, m=m)
    return [finding for finding in report.findings if statement in finding.locations[0].source]


@pytest.mark.parametrize(
    ("call", "code", "severity", "words"),
    [
        ("vf.div(a, b, m)", "division-by-zero", "error", "lane 5"),
        ("vf.shift_left(a, -1, m)", "undefined-operation", "error", "shift by -1"),
        ("vf.adds(a, 2**31, m)", "portability", "note", "outside the range of DT_INT32"),
        ("vf.muls(c, 1e6, m)", "portability", "note", "outside the range of DT_FP16"),
        ("vf.full(2e-8)", "portability", "warning", "six decimal places"),
        ("vf.arange(0, dtype=DT_INT64)", "portability", "note", "64-bit lanes"),
        ("vf.truncate(c, m)", "portability", "warning", "to nearest in the latest"),
        ("vf.move_acc(a, b, m)", "portability", "note", "latest toolchain"),
    ],
)
def test_findings(call, code, severity, words):
    (finding,) = findings(f"r = {call}")
    assert (finding.code, finding.severity) == (code, severity)
    assert words in finding.message


@pytest.mark.parametrize(
    "call",
    [
        "vf.div(a, b, m)",
        "vf.shift_left(a, 40, m)",
        "vf.adds(a, -(2**31), m)",
        "vf.full(1e-6)",
    ],
)
def test_their_correct_neighbours_are_silent(call):
    assert findings(f"r = {call}", m=np.arange(256)[None] < 20) == []
