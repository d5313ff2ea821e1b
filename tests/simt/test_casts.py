"""`pl.simt.cast`, `pl.simt.bitcast` and converting stores, against exact fractions."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from pypto_pro._errors import NotSupported
from support import assert_same_bits, rejected
from support.simt import (
    BF16,
    BOOL,
    F16,
    F32,
    FLOATS,
    I8,
    I16,
    I32,
    I64,
    INTEGERS,
    U8,
    U16,
    U32,
    U64,
    assert_same_numbers,
    elementwise,
    run_threads,
    samples,
    spelled,
    wrapped,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

MODES = dict(zip("NRAFCZO", ["NONE", "RINT", "ROUND", "FLOOR", "CEIL", "TRUNC", "ODD"], strict=True))
HALVES, WORDS = (F16, BF16), (I32, U32, I64, U64)
TABLE = [
    (INTEGERS, INTEGERS, "N"),
    ((I16, U16), HALVES, "RFCZ"),
    (WORDS, HALVES, "RAFCZ"),
    (WORDS, (F32,), "NRAFCZ"),
    (HALVES, (F32,), "N"),
    (HALVES, HALVES + WORDS, "RAFCZ"),
    (HALVES, (I16, U16), "RFCZ"),
    (HALVES, (I8, U8), "Z"),
    ((F32,), (F16,), "NRAFCZO"),
    ((F32,), (BF16, *WORDS), "NRAFCZ"),
]


def modes_of(source, target):
    rows = (modes for sources, targets, modes in TABLE if source in sources and target in targets)
    return "N" if source == target else next(rows, "")


def whole(x, mode):
    if mode == "A":
        return math.floor(abs(x) + Fraction(1, 2)) * (1 if x > 0 else -1)
    if mode == "O":
        return (math.trunc(abs(x)) | (x.denominator != 1)) * (1 if x > 0 else -1)
    return {"N": round, "R": round, "F": math.floor, "C": math.ceil, "Z": math.trunc}[mode](x)


def to_float(x, dtype, mode):
    if x == 0 or not math.isfinite(x):
        return float(x)
    info = ml_dtypes.finfo(dtype)
    exponent = abs(x).bit_length() - 1 if isinstance(x, int) else math.frexp(x)[1] - 1
    quantum = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    result = abs(float(whole(Fraction(x) / quantum, mode) * quantum))
    if result > float(info.max):
        result = float(info.max) if mode in ("ZOF" if x > 0 else "ZOC") else math.inf
    return math.copysign(result, x)


def converted(values, target, mode):
    source = values.dtype
    numbers = (values.astype(float) if source in FLOATS else values).tolist()
    if target in FLOATS:
        if source in (I64, U64) and target in HALVES:
            numbers = [to_float(x, F32, "R" if (source, target) == (U64, BF16) else mode) for x in numbers]
        return np.array([to_float(x, target, mode) for x in numbers]).astype(target)
    if source in FLOATS:
        info = np.iinfo(target)
        clamped = [0 if x != x else min(max(x, info.min), info.max) for x in numbers]
        numbers = [whole(Fraction(x), mode.replace("N", "Z")) for x in clamped]
    return wrapped(numbers, target)


def cast(target, mode):
    return f"simt.cast(x, {spelled(target)}, mode=pl.RoundMode.CAST_{MODES[mode]})"


@pytest.mark.parametrize("source", INTEGERS + FLOATS)
def test_every_listed_cast(engine, source):
    x = samples(source, 240)
    cases = [(target, mode) for target in INTEGERS + FLOATS for mode in modes_of(source, target)]
    results = elementwise({cast(*case): case[0] for case in cases}, x=x)
    for result, case in zip(results, cases, strict=True):
        assert_same_numbers(result, converted(x, *case))


@pytest.mark.parametrize("source", (BOOL, I8, I16, U64, F16, BF16, F32))
def test_other_casts_are_refused(source):
    for target in (BOOL, U8, I16, I32, *FLOATS):
        for mode in set("NAO") - set("" if source == BOOL else modes_of(source, target)):
            with rejected(NotSupported, match="pl.simt.cast"):
                run_threads(f"x = a[0]\n{cast(target, mode)}  # refused", a=np.zeros(1, source))


@pytest.mark.parametrize(
    ("real", "integer"), [(F16, I16), (F16, U16), (BF16, I16), (BF16, U16), (F32, I32), (F32, U32)]
)
def test_bitcasts_keep_every_bit(engine, real, integer):
    x = np.concatenate([samples(real), (np.array([np.inf], real).view(integer) + 1).view(real)])
    there, back = elementwise(
        {f"simt.bitcast(x, {spelled(integer)})": integer, f"simt.bitcast(n, {spelled(real)})": real},
        x=x,
        n=x.view(integer),
    )
    assert_same_bits(there, x.view(integer))
    assert_same_bits(back, x)


def test_a_store_converts_as_c_does(engine):
    x = np.array([-2.75, 0.0, 0.25, 300.5], F32)
    outputs = {
        name: np.zeros(4, dtype)
        for name, dtype in {"whole": I32, "low": U8, "half": F16, "flag": BOOL, "one": F32}.items()
    }
    body = """
        whole[t] = x[t]
        low[t] = t * 100 - 1
        half[t] = t + 2049
        flag[t] = x[t]
        one[t] = x[t] > 0
    """
    run_threads(body, 4, x=x, **outputs)
    assert [array.tolist() for array in outputs.values()] == [
        [-2, 0, 0, 300],
        [255, 99, 199, 43],
        [2048, 2050, 2052, 2052],
        [True, False, True, True],
        [0, 0, 1, 1],
    ]


def test_the_root_of_a_negative_number_stays_the_canonical_nan_through_casts(engine):
    narrowed = "simt.cast(simt.cast(simt.sqrt(x), pl.DT_FP16), pl.DT_FP32)"
    (result,) = elementwise({narrowed: F32}, x=np.full(32, -1, F32))
    assert (result.view(np.uint32) == 0x7FFFE000).all()
