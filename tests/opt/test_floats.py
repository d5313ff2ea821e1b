"""The JIT leaves out the special cases that cannot arise, or that cannot be seen, and tests for the rare ones."""

import re

import ml_dtypes
import numpy as np
import pytest

from pypto_pro import _jit
from support.optimised import WIDTH, RowKernel
from support.tiles import canonical

CALL = "pl.load(a, x, [i, 0]); function(a, b, c); pl.store(y, b, [i, 0])"
FUNCTION = """
@pl.vector_function
def function(source, target, work):
    every = vf.create_mask()
    for j in pl.range(4):
        value = vf.load_align(source, j * 64)
        {}
        vf.store_align(target, value, every, j * 64)
"""


@pytest.fixture
def printed(monkeypatch):
    """The LLVM text of what is compiled."""
    texts, request = [], _jit.request
    monkeypatch.setattr(_jit, "request", lambda text, *rest: texts.append(text) or request(text, *rest))
    return texts


def run(lines, x):
    return RowKernel(CALL, preamble=FUNCTION.format(lines))(x)


def with_rare_values(*values):
    """Each is alone in its register."""
    x = np.random.default_rng(0).standard_normal((len(values), WIDTH), np.float32)
    x[:, 70] = values
    return x


def assert_same_bits(actual, expected):
    np.testing.assert_array_equal(actual.view(np.uint32), canonical(expected).view(np.uint32))


def flushed(x):
    return np.where(abs(x) < np.finfo(np.float32).tiny, np.copysign(np.float32(0), x), x)


def test_a_maximum_of_magnitudes_compares_integers(printed):
    x = with_rare_values(-np.nan, -np.inf, -0.0, 1e-40)
    assert_same_bits(run("value = vf.maxs(vf.abs(value, every), 0.5, every)", x), np.maximum(abs(x), 0.5))
    assert "umax.v64i32" in printed[-1]


def test_what_is_divided_by_at_least_one_is_not_flushed(printed):
    x = with_rare_values(1e-40, -1e-40, 2e-38, np.nan, np.inf)
    with np.errstate(invalid="ignore"):
        expected = flushed(flushed(x) / (abs(x) + 2))
    assert_same_bits(
        run("value = vf.div(value, vf.adds(vf.abs(value, every), 2.0, every), every)", x), expected
    )
    assert "fdiv <64 x float> " + re.search(r"(%v\d+) = load <64 x float>", printed[-1])[1] in printed[-1]


@pytest.mark.parametrize(
    ("dtype", "host"),
    [
        ("BF16", ml_dtypes.bfloat16),
        ("FP16", np.float16),
        ("FP8E4M3FN", ml_dtypes.float8_e4m3fn),
        ("FP8E5M2", ml_dtypes.float8_e5m2),
    ],
)
def test_a_cast_tests_for_rare_values_once(dtype, host, printed):
    x = with_rare_values(np.nan, -np.inf, 463.9, 464, 464.1, 61440, 65519, 65520, 3.4e38, 2**-10, 1e-40)
    narrow = f"vf.astype(value, every, dtype=pl.DT_{dtype}, saturate=pl.SaturateMode.OFF)"
    with np.errstate(all="ignore"):
        expected = x.astype(host).astype(np.float32)
    assert_same_bits(run(f"value = vf.astype({narrow}, every, dtype=pl.DT_FP32)", x), expected)
    assert printed[-1].count("call i1 @llvm.vector.reduce.or") == 2  # and once for the store


@pytest.mark.parametrize("use", ["vf.adds({}, 1.0, every)", "vf.neg({}, every)"])
def test_a_nan_in_ub_is_canonical_only_if_its_bits_can_be_seen(use, printed):
    x = with_rare_values(np.uint32(0xFFC12345).view(np.float32))
    lines = f"vf.store_align(work, vf.muls(value, 2.0, every), every); value = {use.format('vf.load_align(work)')}"
    expected = canonical(2 * x + 1) if "adds" in use else -canonical(2 * x)
    np.testing.assert_array_equal(run(lines, x).view(np.uint32), expected.view(np.uint32))
    assert printed[-1].count("call i1 @llvm.vector.reduce.or") == 1  # before the store to GM, or that to UB


def test_lanes_in_which_zero_is_known_to_be_divided_by_zero(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_JIT_WITHOUT", "rare-values")
    tiny = "vf.bit_cast(vf.astype(value, vf.update_mask(41), dtype=pl.DT_FP16), dtype=pl.DT_FP32)"
    quotient = "vf.div(tiny, vf.full(value, every), vf.update_mask(41))"
    x = with_rare_values(1.0)
    assert_same_bits(run(f"tiny = {tiny}; value = vf.div({quotient}, tiny, every)", x), x * np.nan)
