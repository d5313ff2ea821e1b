from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from support import formats
from support.registers import (
    FLOATS,
    INTEGERS,
    NUMPY,
    blended,
    canonical,
    check,
    evaluate,
    mask_of,
    random_masks,
    samples,
    unsigned,
)

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]
M = random_masks()


def masked(cases):
    return {statement: blended(M, canonical(values)) for statement, values in cases.items()}


def extreme(a, b, larger):
    """As np.maximum and np.minimum, with -0 below +0."""
    either_zero = unsigned(a) & unsigned(b) if larger else unsigned(a) | unsigned(b)
    return np.where(a == b, either_zero.view(a.dtype), np.maximum(a, b) if larger else np.minimum(a, b))


def flushed(values):
    return np.where(np.abs(values) < np.finfo(values.dtype).tiny, values * values.dtype.type(0), values)


def fused(a, b, c):
    """a * b + c, rounded once: the exact value goes to a float64 by rounding to odd."""
    a, b, c, dtype = *(x.astype(np.float64) for x in np.broadcast_arrays(a, b, c)), a.dtype
    sums = a * b + c
    for index in zip(*np.nonzero(np.isfinite(sums) & (unsigned(sums) % 2 == 0)), strict=True):
        error = Fraction(a[index] * b[index]) + Fraction(c[index]) - Fraction(sums[index])
        if error:
            sums[index] = np.nextafter(sums[index], np.inf if error > 0 else -np.inf)
    if dtype == ml_dtypes.bfloat16:  # whose own conversion goes through a float32
        return formats.encode_float("BF16", sums).astype(np.uint16).view(dtype)
    return sums.astype(dtype)


@pytest.mark.parametrize("name", NUMPY)
def test_operations_of_every_number(name):
    a, b, c = samples(name)
    three = np.full_like(a, 3)
    cases = {
        "r = vf.add(a, b, m)": a + b,
        "r = vf.sub(a, b, m)": a - b,
        "r = vf.max(a, b, m)": extreme(a, b, True),
        "r = vf.min(a, b, m)": extreme(a, b, False),
        "r = vf.adds(a, 3, m)": a + three,
        "r = vf.subs(a, n, m)": a - three,
        "r = vf.maxs(a, f, m)": extreme(a, three, True),
        "r = vf.mins(a, 3.0, m)": extreme(a, three, False),
        "r = vf.move(a); r = vf.sub(r, b, m)": a - b,
    }
    if a.itemsize > 1:
        cases["r = vf.mul(a, b, m)"] = a * b
    if a.itemsize > 1 and name != "BF16":
        cases["r = vf.muls(a, 3, m)"] = a * three
    merging = {
        f"r = vf.move(c); r = vf.{op}(a, b, m, mode=MergeMode.MERGING)": blended(
            M, canonical(cases[f"r = vf.{op}(a, b, m)"]), c
        )
        for op in ("add", "max", "min")
    }
    check({**masked(cases), **merging}, name, a, b, c, m=M, n=3, f=3.0)


@pytest.mark.parametrize("name", ["INT8", "INT16", "INT32", "INT64", "FP16", "FP32"])
def test_signs(name):
    a, b = samples(name, 2)
    if name in FLOATS:
        a = canonical(a)
    cases = {"r = vf.abs(a, m)": blended(M, np.abs(a)), "r = vf.neg(a, m)": blended(M, -a)}
    if name not in ("INT8", "INT16"):
        cases |= masked({"r = vf.relu(a, m)": np.where(a <= 0, 0, a)})
    if name in ("INT64", *FLOATS):
        cases |= masked({"r = vf.abs_sub(a, b, m)": np.abs(a - b)})
    if name in FLOATS:
        leaky = {
            "r = vf.leaky_relu(a, -0.3, m)": np.where(np.signbit(a), a * a.dtype.type(-0.3), a),
            "r = vf.prelu(a, b, m)": np.where(np.signbit(a), a * b, a),
        }
        cases |= masked(leaky)
    check(cases, name, a, b, m=M)


@pytest.mark.parametrize("name", [name for name in INTEGERS if "8" not in name])
def test_integer_division_truncates_and_never_traps(name):
    a, b, c = samples(name)
    quotient = np.frompyfunc(lambda x, y: (int(Fraction(x, y)) if y else -1) % 2 ** (8 * a.itemsize), 2, 1)
    cases = {
        "r = vf.div(a, b, m)": quotient(a.astype(object), b.astype(object)).astype(unsigned(a).dtype),
        "r = vf.move(c); r = vf.mul_add_dst(a, b, m)": a * b + c,
        "r = vf.mul_add_dst_acc(c, a, b, m)": a * b + c,
    }
    check(masked(cases), name, a, b, c, m=M)


@pytest.mark.parametrize("name", ["FP16", "FP32"])
def test_division_and_roots_flush_unless_precise(name):
    a, b = samples(name, 2)
    cases = {
        "r = vf.div(a, b, m)": flushed(flushed(a) / flushed(b)),
        "r = vf.div(a, b, m, precision=True)": a / b,
        "r = vf.sqrt(a, m)": np.sqrt(flushed(a)),
        "r = vf.sqrt(a, m, precision=True)": np.sqrt(a),
    }
    check(masked(cases), name, a, b, m=M)


@pytest.mark.parametrize("name", FLOATS)
def test_fused_operations_round_once(name):
    a, b, c = samples(name)
    c[6:8] = -(a * b)[6:8]
    onto, scaled = fused(a, b, c), fused(c, a, b)
    cases = {
        "r = vf.move(c); r = vf.mul_add_dst(a, b, m)": onto,
        "r = vf.mul_add_dst_acc(c, a, b, m)": onto,
        "r = vf.move(c); r = vf.mul_dst_add(a, b, m)": scaled,
        "r = vf.mul_dst_add_acc(c, a, b, m)": scaled,
        "r = vf.add(vf.mul(a, b, m), c, m)": a * b + c,
    }
    if name != "BF16":
        axpy = fused(a, a.dtype.type(0.3), c)
        cases |= {"r = vf.move(c); r = vf.axpy(a, 0.3, m)": axpy, "r = vf.axpy_acc(c, a, f, m)": axpy}
    check(masked(cases), name, a, b, c, m=M, f=0.3)


@pytest.mark.parametrize("name", FLOATS)
def test_truncate(name):
    (a,) = samples(name, 1)
    modes = {"TRUNC": np.trunc, "RINT": np.rint, "FLOOR": np.floor, "CEIL": np.ceil}
    modes["ROUND"] = lambda x: np.copysign(np.floor(np.abs(x.astype(float)) + 0.5), x.astype(float)).astype(
        x.dtype
    )
    cases = {
        f"r = vf.truncate(a, m, round_mode=VFRoundMode.CAST_{mode})": rule(a) for mode, rule in modes.items()
    }
    check(masked({**cases, "r = vf.truncate(a, m)": np.trunc(a)}), name, a, m=M)


def sweep(name):
    """Every FP16 value, or FP32 values from every binade."""
    if name == "FP16":
        return np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(-1, 128)
    rng = np.random.default_rng(2)
    parts = [
        rng.integers(0, 1 << 32, 1 << 15, np.uint32).view(np.float32),
        rng.uniform(-105, 90, 1 << 15),
        rng.uniform(0.5, 2, 1 << 14),
        samples(name)[0].ravel(),
    ]
    return np.concatenate(parts, dtype=np.float32).reshape(-1, 64)


def assert_within_one_ulp(actual, exact, flushes):
    nearest = exact.astype(actual.dtype)
    close = np.abs(actual - exact) <= np.spacing(np.abs(nearest))
    if flushes:
        close &= actual == flushed(actual)
        nearest = flushed(nearest)
    assert (close | (unsigned(actual) == unsigned(canonical(nearest)))).all()


@pytest.mark.parametrize("name", ["FP16", "FP32"])
@pytest.mark.parametrize("precise", [False, True])
def test_transcendentals_are_within_one_ulp(name, precise):
    a = sweep(name)
    statements = [f"r = vf.{op}(a, on, precision={precise})" for op in ("exp", "ln", "log", "log2", "log10")]
    exp, ln, log, log2, log10 = (result.view(a.dtype) for result in evaluate(statements, name, a))
    operands = (a if precise else flushed(a)).astype(np.float64)
    assert_within_one_ulp(exp, np.exp(operands), not precise)
    assert_within_one_ulp(ln, np.log(operands), not precise)
    for actual, factor in ((log, 1), (log2, np.log2(np.e)), (log10, np.log10(np.e))):
        np.testing.assert_array_equal(unsigned(actual), unsigned(canonical(ln * a.dtype.type(factor))))


@pytest.mark.parametrize("name", ["FP16", "FP32"])
@pytest.mark.parametrize("layout", [0, 1])
def test_exp_sub(name, layout):
    a, b = samples(name, 2)
    statement = f"r = vf.exp_sub(a, b, m, layout=CastLayout.{('ZERO', 'ONE')[layout]}, dtype=DT_FP32)"
    actual = evaluate([statement], name, a, b, m=M)[0].view(np.float32)
    read = np.s_[:, layout::2] if name == "FP16" else np.s_[:]
    difference = a[read].astype(np.float32) - b[read].astype(np.float32)
    active = M[:, :: a.itemsize][read]
    assert_within_one_ulp(actual, np.where(active, np.exp(difference.astype(np.float64)), 0), True)


def test_muls_cast_rounds_ties_away():
    (a,) = samples("FP32", 1)
    a[5] = 2 + np.arange(64) / 1024
    halves = formats.convert("FP32", "FP16", unsigned(blended(M, a * np.float32(0.5))), "ROUND").astype(
        np.uint32
    )
    cases = {
        "r = vf.muls_cast(a, 0.5, m, dtype=DT_FP16)": halves,
        "r = vf.muls_cast(a, f, m, dtype=DT_FP16, layout=CastLayout.ONE)": halves << 16,
    }
    check(cases, "FP32", a, m=M, f=0.5)


@pytest.mark.parametrize("name", ["INT32", "UINT32"])
def test_long_multiplication_and_carries(name):
    a, b = samples(name, 2)
    p = random_masks(seed=1)[::-1]
    product = a.astype(name.lower().replace("32", "64")) * b
    cases = {
        "r, s = vf.mull(a, b, m)": tuple(
            blended(M, part.astype(np.uint32)) for part in (product, product >> 32)
        )
    }
    for op, addend in (("addc", b), ("subc", ~b)):
        total = unsigned(a).astype(np.uint64) + unsigned(addend) + p[:, ::4]
        expected = (mask_of(M[:, ::4] & (total >> 32 == 1)), blended(M, total.astype(np.uint32)))
        cases[f"k, r = vf.{op}(a, b, p, m)"] = expected
        cases[f"k = vf.move(m); r = vf.move(a); k, r = vf.{op}(r, b, p, k)"] = expected
    check(cases, name, a, b, m=M, p=p)


def test_scalars_are_converted_by_value():
    zeros = np.zeros((1, 256), np.int8)
    cases = {
        "r = vf.adds(a, 300, m)": zeros + 44,
        "r = vf.adds(a, n, m)": zeros - 1,
        "r = vf.adds(a, f, m)": zeros - 2,
    }
    check(cases, "INT8", zeros, n=2**40 - 1, f=-2.9)


def test_a_second_name_is_the_same_register():
    a, b = samples("INT32", 2)
    cases = {
        "r = vf.move(a); s = r; r = vf.add(r, b, m)": (a + b, a + b),
        "r = vf.move(a); s = vf.bit_cast(r, dtype=T); r = vf.add(r, b, m)": (a + b, a),
        "pair = vf.mull(a, b, m); r = pair[0]": a * b,
    }
    check(cases, "INT32", a, b)
