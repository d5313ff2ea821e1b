"""Transfers that leave an axis of their tensor, but not its argument."""

import numpy as np
import pytest

import pypto_pro.language as pl
from support.checking import (
    Acc,
    Floats,
    Halves,
    Left,
    Mat,
    Right,
    assert_silent,
    findings_of,
    finds,
    operands,
    random,
    silent,
    tile,
    zeros,
)

Batches = pl.Tensor[[pl.STATIC, pl.STATIC, pl.STATIC], pl.DT_FP32]


@pytest.mark.parametrize(
    ("offsets", "axis"),
    [((1, 12, 0), 1), ((1, -1, 0), 1), ((0, 0, 64), 2), ((1, 1, -64), 2), ((1, 11, 0), None)],
)
def test_an_offset_outside_its_axis(offsets, axis):
    @pl.jit
    def kernel(x: Batches, i: pl.DT_INT64, j: pl.DT_INT64, k: pl.DT_INT64):
        with pl.section_vector():
            pl.load(tile(0, 0), x, [i, j, k])

    found = [
        (finding.code, finding.severity, f"axis {axis} of" in finding.message)
        for finding in findings_of(kernel, random(3, 12, 64), *offsets)
    ]
    assert found == [("out-of-bounds", "error", True)] * (axis is not None)


@finds("out-of-bounds", "warning", match="index 127 of axis 1 .* has 100, and so into the next row")
def test_a_store_that_runs_into_the_next_row(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            pl.expands(row, 1.0)
            pl.set_validshape(row, [1, 36 if cured else 64])
            pl.store(out, row, [1, 64])  # here

    kernel(zeros(4, 100))


@finds("out-of-bounds", "warning", match="index 31 of axis 1")
def test_a_product_that_is_stored_into_the_next_batch(cured):
    @pl.jit
    def kernel(a: Halves, out: Batches):
        with pl.section_cube():
            left, right = operands(a, a)
            acc = tile(0, 0, [32, 32], space=Acc)
            pl.matmul(acc, left, right)
            pl.store(out, acc, [0, 0, 0])  # here

    kernel(random(32, 32, dtype=np.float16), zeros(2, 32 if cured else 24, 32))


@finds("out-of-bounds", "note", match="index 31 of axis 1", notes=True)
def test_a_transposed_load_into_l1_that_takes_rows_of_the_next_batch(cured):
    @pl.jit
    def kernel(x: pl.Tensor[[2, pl.STATIC, 64], pl.DT_FP16]):
        with pl.section_cube():
            kind = pl.TileType([64, 32], pl.DT_FP16, Mat, layout=pl.ZN)
            pl.load(pl.make_tile(kind, addr=0), x, [0, 0, 0], order=[2, 1])  # here

    kernel(random(2, 32 if cured else 24, 64, dtype=np.float16))


def test_a_transfer_that_leaves_the_argument_is_reported_once():
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            rows = tile(0, 0, [4, 8])
            pl.expands(rows, 1.0)
            pl.store(out, rows, [2, 0])

    assert [finding.severity for finding in findings_of(kernel, zeros(4, 8))] == ["error"]


@pytest.mark.parametrize("shape", [(16, 1), (1, 16)])
def test_a_vector_may_be_declared_either_way_round(shape):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            kind = pl.TileType([8, 1], pl.DT_FP32, layout=pl.DN)
            column, row = pl.make_tile_group(type=kind, addrs=0, mutex_ids=[0]).next(), tile(0, 0, [1, 8])
            pl.load(column, x, [0, 0])
            pl.store(out, row, [0, 0])

    assert_silent(kernel, random(*shape), zeros(*shape), notes=True)


@finds("out-of-bounds", "warning", match="past the end of an axis of `x` reaches tensor `out`")
def test_rows_of_the_next_batch_reach_a_sum(cured):
    @pl.jit
    def kernel(x: Batches, out: Floats):
        with pl.section_vector():
            rows, total, work = tile(0, 0, [8, 64]), tile(0x1000, 1), tile(0x2000, 2, [8, 64])
            pl.set_validshape(rows, [4 if cured else 8, 64])
            pl.load(rows, x, [0, 8, 0])  # here
            pl.sum(total, rows, work, dim=1)
            pl.store(out, total, [0, 0])  # here

    kernel(random(2, 12, 64), zeros(1, 64))


@finds("out-of-bounds", "warning")
def test_columns_of_the_next_row_reach_a_product(cured):
    @pl.jit
    def kernel(a: Halves, out: Floats):
        with pl.section_cube():
            in_l1, acc = tile(0, 0, [32, 32], pl.DT_FP16, Mat), tile(0, 3, [32, 32], space=Acc)
            left, right = tile(0, 1, [32, 32], pl.DT_FP16, Left), tile(0, 2, [32, 32], pl.DT_FP16, Right)
            pl.load(in_l1, a, [0, 0])  # here
            pl.move(left, in_l1)
            pl.move(right, in_l1)
            pl.matmul(acc, left, right)
            pl.store(out, acc, [0, 0])  # here

    kernel(random(40, 32 if cured else 24, dtype=np.float16), zeros(32, 32))


@silent
def test_extra_columns_that_the_store_leaves_out():
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            rows = tile(0, 0, [2, 64])
            pl.load(rows, x, [0, 0])
            pl.exp(rows, rows)
            pl.set_validshape(rows, [2, 40])
            pl.store(out, rows, [0, 0])

    kernel(random(3, 40), zeros(2, 40))


def test_rows_that_are_crossed_on_purpose_do_not_pass_for_the_garbage_beside_them():
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            flat, ones = tile(0, 0), tile(256, 1)
            pl.expands(ones, 1.0)
            pl.set_validshape(flat, [1, 48])
            pl.load(flat, x, [0, 0])
            pl.add(ones, ones, flat)
            pl.set_validshape(ones, [1, 48])
            pl.store(out, ones, [0, 0])

    assert_silent(kernel, random(6, 8), zeros(1, 48))


@finds("suspicious", "warning", match=r"valid shape of .* is \[-4, 64\]")
def test_a_core_beyond_the_last_row_has_a_negative_valid_shape(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            band, first = tile(0, 0, [8, 64]), pl.get_block_idx() * 8
            rows = pl.min(8, x.shape[0] - first)
            pl.set_validshape(band, [pl.max(rows, 0) if cured else rows, 64])
            pl.load(band, x, [first, 0])  # here
            pl.store(out, band, [first, 0])  # here

    kernel[None, 3](random(12, 64), zeros(12, 64))
