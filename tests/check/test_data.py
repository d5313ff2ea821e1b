"""Undefined data, NaN hunting, and accesses outside a tile or tensor."""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.checking import (
    ROW,
    Acc,
    Floats,
    Halves,
    Integers,
    Left,
    Mat,
    Right,
    finds,
    operands,
    random,
    tile,
    zeros,
)


@finds("uninitialized", match="undefined data of `carry` reaches tensor `out`")
def test_a_carry_fetched_with_next(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            carry = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0, 1])
            row = tile(512, 2)
            pl.expands(carry.next(), 0.0)
            pl.load(row, x, [0, 0])
            pl.add(row, row, carry.current() if cured else carry.next())  # here
            pl.exp(row, row)
            pl.store(out, row, [0, 0])  # here

    kernel(random(1, 64), zeros(1, 64))


@finds("uninitialized", "warning", match=r"stale data.*elements \[0, 104\] to \[0, 127\]")
def test_a_tail_set_on_the_input_only(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row, result = tile(0, 0), tile(256, 1)
            for start in pl.range(0, 104, 64):
                pl.set_validshape(row, [1, pl.min(64, 104 - start)])
                if cured:
                    pl.set_validshape(result, [1, row.valid_shape[1]])
                pl.load(row, x, [0, start])  # here
                pl.exp(result, row)
                pl.store(out, result, [0, start])  # here

    kernel(random(1, 104), zeros(1, 128))


@finds("uninitialized", match="this reduction takes it in")
def test_pad_without_fillpad(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            rows, total = tile(0, 0, [8, 64]), tile(4096, 1, [8, 1])
            kind = pl.TileType([8, 64], pl.DT_FP32, pad=pl.TilePad.zero)
            padded = pl.make_tile(kind, addr=2048)
            pl.set_validshape(rows, [8, 40])
            pl.load(rows, x, [0, 0])
            if cured:
                pl.fillpad(padded, rows)
            else:
                pl.move(padded, rows)
            pl.sum(total, padded, rows)  # here
            pl.store(out, total, [0, 0])  # here

    kernel(random(8, 40), zeros(8, 1))


@finds("uninitialized", match="start a sum with pl.matmul")
def test_a_first_product_that_accumulates(cured):
    @pl.jit
    def kernel(a: Halves, out: Floats):
        with pl.section_cube():
            left, right = operands(a, a)
            product = tile(0, 0, [32, 32], space=Acc)
            if cured:
                pl.matmul(product, left, right, phase=pl.AccPhase.Partial)
            pl.matmul_acc(product, product, left, right, phase=pl.AccPhase.Final)  # here
            pl.store(out, product, [0, 0], phase=pl.STPhase.Final)  # here

    kernel(random(32, 32, dtype=np.float16), zeros(32, 32))


@finds("suspicious", "warning", match="already been taken out")
def test_a_product_added_to_a_drained_sum(cured):
    @pl.jit
    def kernel(a: Halves, out: Floats):
        with pl.section_cube():
            left, right = operands(a, a)
            product = tile(0, 0, [32, 32], space=Acc)
            pl.matmul(product, left, right)
            pl.store(out, product, [0, 0])  # here
            if cured:
                pl.matmul(product, left, right)
            pl.matmul_acc(product, product, left, right)  # here

    kernel(random(32, 32, dtype=np.float16), zeros(32, 32))


@finds("pitch-mismatch")
def test_a_tail_of_rows_without_compact(cured):
    @pl.jit
    def kernel(a: Halves, out: Floats):
        with pl.section_cube():
            left, right = operands(a, a)
            product = tile(0, 0, [32, 32], space=Acc, compact=int(cured))
            pl.set_validshape(left, [16, 16])
            pl.set_validshape(product, [16, 32])
            pl.matmul(product, left, right)  # here
            pl.expands(tile(65536, 1, [32, 32], pl.DT_FP16, Mat), 0.0)
            pl.move(tile(0, 2, [32, 32]), product, [0, 0])  # here
        with pl.section_vector():
            pass

    kernel(random(32, 32, dtype=np.float16), zeros(16, 32))


@finds("uninitialized", match="stale data of `staged` is mixed into a result")
def test_a_product_over_the_unloaded_part_of_k(cured):
    @pl.jit
    def kernel(a: Halves, out: Floats):
        with pl.section_cube():
            staged = tile(0, 0, [32, 32], pl.DT_FP16, Mat)
            left, right = tile(0, 1, [32, 32], pl.DT_FP16, Left), tile(0, 2, [32, 32], pl.DT_FP16, Right)
            product = tile(0, 3, [32, 32], space=Acc)
            pl.set_validshape(staged, [20, 32])
            pl.load(staged, a, [0, 0])
            pl.move(right, staged)  # here
            pl.move(left, staged)
            if cured:
                pl.set_validshape(left, [32, 20])
            pl.matmul(product, left, right)  # here
            pl.set_validshape(product, [20, 25])
            pl.store(out, product, [0, 0])  # here

    kernel(random(20, 32, dtype=np.float16), zeros(20, 25))


@finds("uninitialized", match="used as a condition")
def test_a_branch_on_garbage(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            row[0, 0] = 1.0
            value = row[0, 0 if cured else 1]  # here
            if value * 2 > 1:  # here
                out[0, 0] = 1.0

    kernel(zeros(1, 1))


@finds("uninitialized", match="used as an index, offset or size")
def test_an_offset_from_garbage(cured):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            offsets = tile(0, 0, dtype=pl.DT_INT32)
            if cured:
                pl.expands(offsets, 0)
            first = offsets[0, 0]  # here
            pl.load(tile(256, 1), x, [first, 0])  # here

    kernel(random(1, 64))


@finds("uninitialized", match="`last`")
def test_a_variable_from_a_loop_of_no_trips(cured):
    @pl.jit
    def kernel(out: Floats, trips: pl.DT_INT32):
        with pl.section_vector():
            for i in pl.range(trips):
                last = i * 2
            out[0, 0] = last  # here

    kernel(zeros(1, 1), int(cured))


@finds("uninitialized", match="data from beyond a tile")
def test_lanes_from_beyond_a_tile_in_a_reduction(cured):
    @pl.vector_function
    def body(src, dst):
        value = vf.load_align(src, 0)  # here
        total = vf.reduce_sum(value, vf.update_mask(32 if cured else 64))  # here
        vf.store_align(dst, total, vf.create_mask())

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            src, neighbour, dst = tile(0, 0, [1, 32]), tile(128, 1, [1, 32]), tile(256, 2)
            pl.load(src, x, [0, 0])
            pl.load(neighbour, x, [0, 32])
            body(src, dst)
            pl.store(out, dst, [0, 0])  # here

    kernel(random(1, 64), zeros(1, 64))


@finds("out-of-bounds", match="reaches element 127, outside its 104 elements")
def test_a_tail_load_that_leaves_a_slice_of_a_larger_array(cured):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            if cured:
                pl.set_validshape(row, [1, 40])
            pl.load(row, x, [0, 64])  # here
            pl.set_validshape(row, [1, 40])

    kernel(random(8, 104)[:1])


@finds("out-of-bounds", "note", match="into the next row", notes=True)
def test_a_load_that_runs_into_the_next_row(cured):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            pl.load(tile(0, 0), x, [0, 40 if cured else 64])  # here

    kernel(random(2, 104))


@finds("ignored-argument", "warning", match="names tensor axes")
def test_an_order_that_names_the_outer_axes(cured):
    @pl.jit
    def kernel(x: pl.Tensor[[16, 16, 16], pl.DT_FP32]):
        with pl.section_vector():
            square = pl.make_tile(pl.TileType([8, 8], pl.DT_FP32, layout=pl.DN), addr=0)
            pl.load(square, x, [0, 0, 0], order=[2, 1] if cured else [1, 0])  # here

    kernel(random(16, 16, 16))


@finds("out-of-bounds", match="which belong to tile `neighbour`")
def test_a_valid_shape_beyond_the_declared_one(cured):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            neighbour = pl.make_tile(ROW, addr=256)  # here
            pl.set_validshape(row, [1 if cured else x.shape[0] + pl.get_block_idx(), 64])
            pl.load(row, x, [0, 0])  # here
            pl.set_validshape(neighbour, [1, 64])

    kernel(random(2, 64))


@finds("out-of-bounds", match="only 253952 belong to the kernel")
def test_a_write_to_the_reserved_end_of_ub(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            pl.expands(tile(248 * 1024 - (256 if cured else 128), 0), 0.0)  # here

    kernel(zeros(1, 1))


@finds("not-finite", "warning", match=r"reaches tensor `out`, element \[0, 7\]", numerics=True)
def test_the_first_line_that_makes_an_infinity(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row, vanishing = tile(0, 0), tile(256, 1)
            pl.expands(vanishing, float("-inf"))
            pl.exp(vanishing, vanishing)
            pl.load(row, x, [0, 0])
            pl.exp(row, row)  # here
            pl.add(row, row, vanishing)
            pl.store(out, row, [0, 0])  # here

    x = random(1, 64)
    x[0, 7] = 1 if cured else 100
    kernel(x, zeros(1, 64))


@finds("unwritten-output", "warning", match=r"64 of the 192 elements.*\[2, 0\] to \[2, 63\]", numerics=True)
def test_a_row_that_no_core_writes(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            pl.expands(row, 1.0)
            pl.store(out, row, [pl.get_block_idx(), 0])  # here

    kernel[None, 3 if cured else 2](zeros(3, 64))


@finds("uninitialized", "warning", match="reaches tensor `out`")
def test_a_tail_that_passes_through_a_workspace(cured):
    @pl.jit
    def kernel(x: Floats, work: Floats, out: Floats):
        with pl.section_vector():
            row, again = tile(0, 0), tile(256, 1)
            pl.load(row[:, :40], x, [0, 0])
            pl.store(work, row, [0, 0])  # here
            pl.system.bar_all()
            pl.load(again, work, [0, 0])
            pl.set_validshape(again, [1, 40 if cured else 41])
            pl.store(out, again, [0, 0])  # here

    kernel(random(1, 40), zeros(1, 64), zeros(1, 64))


@finds("uninitialized")
def test_a_tile_cleared_by_a_factor_of_zero(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            total = tile(0, 0)
            if cured:
                pl.expands(total, 0.0)
            pl.mul(total, total, 0.0)  # here
            pl.store(out, total, [0, 0])  # here

    kernel(zeros(1, 64))


@finds("uninitialized", match="used as a condition")
def test_garbage_compared_with_one_value(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            keys = tile(0, 0, dtype=pl.DT_INT32)
            keys[0, 0] = 1
            key = keys[0, 0 if cured else 1]  # here
            if key == 5:  # here
                out[0, 0] = 1.0

    kernel(zeros(1, 1))


@finds("division-by-zero")
def test_a_zero_divisor_counts_only_outside_the_garbage(cured):
    @pl.jit
    def kernel(x: Integers, out: Integers):
        with pl.section_vector():
            divisors, result = tile(0, 0, dtype=pl.DT_INT32), tile(256, 1, dtype=pl.DT_INT32)
            pl.load(divisors[:, :24], x, [0, 0])
            pl.div(result, divisors, divisors)  # here
            pl.store(out, result[:, :24], [0, 0])

    kernel(np.arange(24, dtype=np.int32)[None] + int(cured), zeros(1, 24, dtype=np.int32))


@finds("out-of-bounds", "warning", match="index 8 is outside axis 1 of tensor `x`")
def test_a_subscript_that_runs_into_the_next_row(cured):
    @pl.jit
    def kernel(x: Floats, column: pl.DT_INT32):
        with pl.section_vector():
            x[0, 0] = x[0, column]  # here

    kernel(random(2, 8), 7 if cured else 8)


@finds("out-of-bounds", "warning", match="this view has 768 bytes, but tensor `x` only 512")
def test_a_view_larger_than_its_source(cured):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            view = pl.make_tensor(x, [2 if cured else 3, 64])  # here
            pl.load(tile(0, 0), view, [0, 0])

    kernel(random(1, 128))
