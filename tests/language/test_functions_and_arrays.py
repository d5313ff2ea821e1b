"""`abs`, `ceil`, `floor`, `ceildiv` and `pl.array`."""

import math
from fractions import Fraction

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro._errors import (
    InvalidArgument,
    InvalidOperation,
    InvalidType,
    InvalidVal,
    NotSupported,
    OutOfRange,
)
from support import assert_same_bits, faults, rejected
from support.checking import Floats, Integers, finds, tile, zeros
from support.registers import FLOATS, INTEGERS, NUMPY
from support.sources import run_body


def applied(name, function, a, b):
    row = pl.Tensor[[len(a)], getattr(pl, f"DT_{name}")]

    @pl.jit
    def kernel(a: row, b: row, out: row):
        with pl.section_vector():
            for i in pl.range(a.shape[0]):
                out[i] = function(a[i], b[i])

    out = np.zeros_like(a)
    kernel(a, b, out)
    return out


def ceildiv(a, b):
    return pl.ceildiv(a, b)


def magnitude(a, _):
    return abs(a)


def up(a, _):
    return pl.ceil(a)


def down(a, _):
    return pl.floor(a)


@pytest.mark.parametrize("name", INTEGERS)
def test_integers(name, engine):
    limits = np.iinfo(NUMPY[name])
    values = [value for value in (limits.min + 1, -7, -2, 1, 2, 6, 7, limits.max) if value >= limits.min]
    a, b = (
        np.repeat(np.array(values, limits.dtype), len(values)),
        np.array(values * len(values), limits.dtype),
    )
    exact = [math.ceil(Fraction(int(x), int(y))) for x, y in zip(a, b, strict=True)]
    assert applied(name, ceildiv, a, b).tolist() == exact
    assert_same_bits(applied(name, up, a, b), a)
    if limits.min < 0:
        assert_same_bits(applied(name, magnitude, a, b), np.abs(a))


@pytest.mark.parametrize("name", FLOATS)
def test_floats(name, engine):
    a = np.array([-7.5, -2, -0.25, -0.0, 0.25, 3, 7.5, 100.5], NUMPY[name])
    b = np.array([2, -0.5, 4, 1, 2, 1.5, -2, 8], NUMPY[name])
    for function, rule in ((magnitude, np.abs), (up, np.ceil), (down, np.floor)):
        assert_same_bits(applied(name, function, a, b), rule(a))
    np.testing.assert_array_equal(applied(name, ceildiv, a, b), np.ceil(a.astype(float) / b.astype(float)))


def test_constants_fold_and_floats_stay_floats(engine, tmp_path):
    body = """
        sizes = pl.array(pl.ceildiv(7, 2) + pl.scalar_abs(-1), dtype=pl.DT_INT8)
        sizes[4] = 200
        out[0] = sizes[4]
        real[0, 0] = pl.ceil(x) / 2 + pl.floor(-0.5)
        real[0, 1] = pl.ceildiv(n, 2.0)
    """
    out, real = run_body(tmp_path, body)
    assert (out[0], real[:2]) == (200 - 256, [0.5, 3])


def test_functions_in_register_and_thread_code(engine):
    @pl.vector_function
    def fill(row, n):
        for i in pl.range(pl.ceildiv(abs(n), 64)):
            vf.store_align(row + 64 * i, vf.full(1.0), vf.create_mask())  # noqa: F821

    @pl.vector_function(mode="simt", max_threads=32)
    def halve(out):
        t = pl.simt.cast(pl.simt.linear_thread_idx(), pl.DT_INT64)
        out[1, t] = pl.ceildiv(abs(t - 9), 2) + pl.floor(t / 4)

    @pl.jit
    def kernel(out: Floats, n: pl.DT_INT64):
        with pl.section_vector():
            row = tile(0, 0, [1, 256])
            pl.expands(row, 0.0)
            fill(row, n)
            pl.store(out, row, [0, 0])
            halve[32](out)

    out, t = zeros(2, 256), np.arange(32)
    kernel(out, -129)
    assert out[0].tolist() == [1] * 192 + [0] * 64
    np.testing.assert_array_equal(out[1, :32], np.ceil(abs(t - 9) / 2) + t // 4)


@pytest.mark.parametrize("name", [*INTEGERS, *FLOATS, "BOOL"])
def test_an_array_holds_what_it_was_given(name, engine):
    dtype = getattr(pl, f"DT_{name}")

    def reverse(into, x):
        for i in pl.range(5):
            into[4 - i] = x[i]

    @pl.jit
    def kernel(x: pl.Tensor[[5], dtype], out: pl.Tensor[[2, 5], dtype]):
        kept = pl.array(5, dtype=dtype)
        reverse(kept, x)
        alias = kept
        with pl.section_cube():
            alias[0] = x[0]
            for i in pl.range(5):
                out[0, i] = kept[i]
        with pl.section_vector():
            for i in pl.range(5):
                out[1, i] = kept[i]

    x = np.array([0, 1, 2, 0, 100]).astype(NUMPY.get(name, bool))
    out = np.zeros((2, 5), x.dtype)
    kernel(x, out)
    assert_same_bits(out, x[[[0, 3, 2, 1, 0], [4, 3, 2, 1, 0]]])


@pytest.mark.parametrize("size", [8, 1000])
def test_counting_in_an_array(size, engine):
    @pl.jit
    def kernel(keys: Integers, out: Integers):
        with pl.section_vector():
            counts = pl.array(size, dtype=pl.DT_INT32)
            for i in pl.range(size):
                counts[i] = 0
            for i in pl.range(keys.shape[1]):
                counts[keys[0, i]] += 1
            for i in pl.range(size):
                out[0, i] = counts[i]

    keys, out = np.random.default_rng(0).integers(0, size, (1, 500), np.int32), np.zeros((1, size), np.int32)
    kernel(keys, out)
    np.testing.assert_array_equal(out[0], np.bincount(keys[0], minlength=size))


@pytest.mark.parametrize("statement", ["a[n] = 1", "out[0] = a[-n]"])
def test_an_index_outside_an_array_faults(statement, engine, tmp_path):
    with faults("out-of-bounds"):
        run_body(tmp_path, f"a = pl.array(5, dtype=pl.DT_INT64)\n{statement}  # faults")


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("v = abs(pl.astype(n, pl.DT_UINT32))", InvalidType),
        ("v = pl.scalar_abs(tile)", InvalidType),
        ("v = pl.ceil(x=x)", InvalidArgument),
        ("v = pl.ceildiv(n, 0)", InvalidVal),
        ("v = pl.ceildiv(-2**63, -1)", OutOfRange),
        ("a = pl.array(n, dtype=pl.DT_INT32)", InvalidType),
        ("a = pl.array(0, dtype=pl.DT_INT32)", InvalidVal),
        ("a = pl.array(4, pl.DT_INT32)", InvalidArgument),
        ("a = pl.array(4, dtype=pl.DT_FP8E5M2)", InvalidType),
        ("pl.array(4, dtype=pl.DT_INT32)", InvalidOperation),
        ("a = pl.array(4, dtype=pl.DT_INT32); a[4] = 0", OutOfRange),
        ("a = pl.array(4, dtype=pl.DT_INT32); v = a[-1]", OutOfRange),
        ("a = pl.array(4, dtype=pl.DT_INT32); v = a[0, 1]", InvalidType),
        ("a = pl.array(4, dtype=pl.DT_INT32); v = a[x]", InvalidType),
        ("a = pl.array(4, dtype=pl.DT_INT32); registers(a)", NotSupported),
        ("makes_an_array()", NotSupported),
        ("divides(x)", InvalidType),
    ],
)
def test_rejections(statement, error, tmp_path):
    functions = """
        @pl.vector_function
        def registers(a): pass
        @pl.vector_function
        def makes_an_array(): a = pl.array(4, dtype=pl.DT_INT32)  # refused
        @pl.vector_function
        def divides(x): v = pl.ceildiv(x, 2)  # refused
    """
    with rejected(error):
        run_body(tmp_path, f"{statement}  # refused", functions)


@finds("uninitialized", match="`kept`")
def test_each_new_array_starts_undefined(cured):
    @pl.jit
    def kernel(out: Integers):
        with pl.section_vector():
            for i in pl.range(2):
                kept = pl.array(2, dtype=pl.DT_INT32)
                kept[0 if cured else i] = 7
                value = kept[0]  # here
                out[0, i] = value  # here

    kernel(np.zeros((1, 2), np.int32))


@finds("uninitialized")
def test_garbage_is_followed_through_an_array(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            kept = pl.array(2, dtype=pl.DT_FP32)
            kept[0] = 1.0
            kept[1] = tile(0, 0)[0, 0]  # here
            out[0, 0] = kept[0 if cured else 1]  # here

    kernel(zeros(1, 1))


@finds("portability", "warning", match="INT64")
def test_arithmetic_on_elements_that_wraps_is_noted(cured):
    @pl.jit
    def kernel(x: Integers, out: pl.Tensor[[1], pl.DT_INT64]):
        with pl.section_vector():
            left = pl.astype(x[0, 0], pl.DT_INT64) if cured else x[0, 0]
            small = x[0, 0] + x[0, 0]
            out[0] = left * small  # here

    kernel(np.full((1, 1), 70_000, np.int32), np.zeros(1, np.int64))


def test_a_call_without_a_result_can_be_assigned_but_not_read(engine, tmp_path):
    assert run_body(tmp_path, "for i in pl.range(n):\n    _ = pl.setval(out, i, 3)")[0][:6] == [3] * 5 + [0]
    with rejected(InvalidType, match="`done` has no value"):
        run_body(tmp_path, "done = pl.setval(out, 0, 3)\nout[1] = done  # refused")
