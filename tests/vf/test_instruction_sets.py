"""Every instruction set gives the same bits, whatever the operands."""

import itertools

import numpy as np
import pytest

from pypto_pro import _core
from support.registers import evaluate, random_masks, samples

MODES = ["RINT", "ROUND", "FLOOR", "CEIL", "TRUNC"]
OF_NUMBERS = [
    *(f"r = vf.{op}(a, b, m)" for op in ("add", "sub", "mul", "div", "max", "min", "select", "xor")),
    *(
        f"r = vf.reduce_{op}(a, m, datablock={blocks})"
        for op in ("sum", "max", "min")
        for blocks in (False, True)
    ),
    *(f"r = vf.{op}(a, m)" for op in ("abs", "neg", "full", "squeeze")),
    *(f"r, s = vf.{op}(a, b)" for op in ("interleave", "de_interleave")),
    "r = vf.mul_add_dst_acc(c, a, b, m)",
    "k = vf.le(a, b, m)",
]
OF_FLOATS = [
    *(f"r = vf.{op}(a, m, precision={precise})" for op in ("exp", "ln", "sqrt") for precise in (False, True)),
    "r = vf.truncate(a, m)",
    "r = vf.prelu(a, b, m)",
]
OF_INTEGERS = ["r = vf.shift_left(a, b, m)", "r = vf.shift_right(a, b, m)", "r = vf.gather(a, b)"]


def casts(targets, modes=("RINT",)):
    options = itertools.product(targets.split(), modes)
    return [f"r = vf.astype(a, m, dtype=DT_{to}, round_mode=VFRoundMode.CAST_{mode})" for to, mode in options]


STATEMENTS = {
    "FP32": [
        *OF_NUMBERS,
        *OF_FLOATS,
        *casts("FP16 BF16 INT16 INT64", MODES),
        *casts("FP8E4M3FN FP8E5M2"),
        *casts("HF8", ["ROUND", "HYBRID"]),
    ],
    "FP16": [*OF_NUMBERS, *OF_FLOATS, *casts("BF16 INT32 UINT8 INT4", MODES), *casts("FP32")],
    "BF16": ["r = vf.mul_add_dst_acc(c, a, b, m)", *casts("FP16 FP4E2M1 FP8E8M0", MODES), *casts("FP32")],
    "INT16": [*OF_NUMBERS, *OF_INTEGERS, *casts("FP16", MODES), *casts("UINT8 UINT32 INT4")],
    "INT32": [*OF_NUMBERS, *OF_INTEGERS, *casts("FP32", MODES), *casts("UINT8 INT64")],
    "INT64": casts("FP32", MODES),
    **{name: casts("FP32") for name in ("HF8", "FP8E4M3FN", "FP8E5M2")},
}


@pytest.mark.parametrize("name", STATEMENTS)
def test_results_do_not_depend_on_the_instruction_set(name, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "interpreter")
    original, results = _core.active_isa(), {}
    try:
        for isa in _core.usable_isas():
            _core.use_isa(isa)
            results[isa] = evaluate(STATEMENTS[name], name, *samples(name), m=random_masks())
    finally:
        _core.use_isa(original)
    for isa, found in results.items():
        for statement, actual, expected in zip(STATEMENTS[name], found, results[original], strict=True):
            np.testing.assert_array_equal(actual, expected, err_msg=f"{statement} on {isa}")
