"""A second product, by the identity, brings the Mat tile back out."""

import numpy as np
import pytest

import pypto_pro.language as pl
from support.checking import assert_silent, finds
from support.cube import HOST, Space, matrix, operands, random_product, sum_dtype, tile

FP16, FP32, INT8 = pl.DT_FP16, pl.DT_FP32, pl.DT_INT8
RELU = pl.ReluPreMode.NormalRelu
GAINS = 2.0 ** -(np.arange(64) % 5)
WORDS = GAINS.astype(np.float32).view(np.int32).astype(np.int64)[None] | 1 << 46


def in_l1(transfer, size, dtype, source=FP16, phase=None):
    """The product of 64 x 64, and a square Mat tile of ones after `transfer(mat, acc, words)`."""
    sums = sum_dtype(dtype)

    @pl.jit
    def kernel(
        a: matrix(source),
        b: matrix(source),
        words: matrix(pl.DT_INT64),
        ones: matrix(dtype),
        identity: matrix(dtype),
        out: matrix(sums),
    ):
        with pl.section_cube():
            left, right = operands(a, b, 64, 64, 64, source)
            acc = tile(Space.Acc, [64, 64], sum_dtype(source), 0, 4)
            pl.matmul(acc, left, right, phase=phase)
            row, scaling = (
                tile(Space.Mat, [1, 64], pl.DT_INT64, 0x40000, 5, pl.ND),
                tile(Space.Scaling, [1, 64], pl.DT_INT64, 0, 6),
            )
            pl.load(row, words, [0, 0])
            pl.move(scaling, row)
            left, right = operands(ones, identity, size, size, size, dtype)
            mat, second = (
                tile(Space.Mat, [size, size], dtype, 0, 0),
                tile(Space.Acc, [size, size], sums, 0x4000, 7),
            )
            transfer(mat, acc, scaling)
            pl.move(left, mat)
            pl.matmul(second, left, right)
            pl.store(out, second, [0, 0])

    a, b, product = random_product(64, 64, 64, source)
    if source == INT8:
        a, b = a // 32, b // 32
        product = a.astype(np.int32) @ b
    out = np.zeros((size, size), HOST[sums])
    assert_silent(
        kernel, a, b, WORDS, np.ones((size, size), HOST[dtype]), np.eye(size).astype(HOST[dtype]), out
    )
    return product.astype(np.float64), out


def converted(values, dtype):
    return (
        np.clip(np.rint(values), -128, 127)
        if dtype == INT8
        else values.astype(HOST[dtype]).astype(np.float64)
    )


@pytest.mark.parametrize("way", ["insert", "larger", "equal", "smaller"])
@pytest.mark.parametrize(
    ("source", "dtype", "scale", "relu"),
    [
        (FP16, FP32, None, RELU),
        (FP16, FP32, "columns", None),
        (FP16, pl.DT_BF16, 0.25, RELU),
        (FP16, pl.DT_FP8E4M3FN, 0.5, None),
        (FP16, INT8, "columns", RELU),
        (INT8, FP16, "columns", None),
        (INT8, INT8, 0.5, None),
    ],
    ids=str,
)
def test_every_way_takes_every_option(way, source, dtype, scale, relu, engine):
    size, offset = {"equal": (64, None), "smaller": (32, [24, 16])}.get(way, (96, [16, 32]))
    operation = pl.insert if way == "insert" else pl.move

    def transfer(mat, acc, words):
        operation(mat, acc, offset, scale=words if scale == "columns" else scale, relu_pre_mode=relu)

    product, actual = in_l1(transfer, size, dtype, source)
    values = converted(
        (product.clip(0) if relu else product) * (GAINS if scale == "columns" else scale or 1), dtype
    )
    expected = np.ones((size, size))
    if way == "smaller":
        expected = values[24:56, 16:48]
    else:
        row, col = offset or (0, 0)
        expected[row : row + 64, col : col + 64] = values
    np.testing.assert_array_equal(actual, expected)


def test_a_part_has_the_valid_shape_of_the_destination():
    def transfer(mat, acc, words):
        pl.set_validshape(mat, [5, 16])
        pl.move(mat, acc, [7, 48])

    product, actual = in_l1(transfer, 64, FP32)
    expected = np.ones((64, 64))
    expected[:5, :16] = product[7:12, 48:]
    np.testing.assert_array_equal(actual, expected)


def test_a_phased_product_is_read_twice():
    def transfer(mat, acc, words):
        pl.move(mat, acc, [32, 0], phase=pl.STPhase.Partial)
        pl.system.sync_src(set_pipe=pl.PipeType.FIX, wait_pipe=pl.PipeType.MTE1, event_id=0)
        pl.system.sync_dst(set_pipe=pl.PipeType.FIX, wait_pipe=pl.PipeType.MTE1, event_id=0)
        pl.move(mat, acc, [32, 32], scale=words, phase=pl.STPhase.Final)

    product, actual = in_l1(transfer, 32, FP32, phase=pl.AccPhase.Final)
    np.testing.assert_array_equal(actual, (product * GAINS)[32:, 32:])


@finds("uninitialized")
def test_garbage_is_followed_through_a_part(cured):
    @pl.jit
    def kernel(a: matrix(FP16), b: matrix(FP16), out: matrix(FP32)):
        with pl.section_cube():
            left, right = operands(a, b, 32, 32, 32, FP16)
            wide, mat = tile(Space.Acc, [32, 64], FP32, 0, 4), tile(Space.Mat, [32, 32], FP16, 0x40000, 5)
            acc = tile(Space.Acc, [32, 32], FP32, 0, 4)
            pl.matmul(acc, left, right)
            pl.move(mat, wide, [0, 0 if cured else 16], scale=0.5)  # here
            pl.move(left, mat)
            pl.matmul(acc, left, right)  # here
            pl.store(out, acc, [0, 0])  # here

    kernel(*random_product(32, 32, 32))
