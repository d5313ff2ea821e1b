"""What working kernels do all the time. False alarms make people turn a checker off."""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.checking import (
    FIX,
    MTE1,
    MTE2,
    MTE3,
    ROW,
    Acc,
    Floats,
    Halves,
    Integers,
    Left,
    M,
    Mat,
    Right,
    S,
    V,
    operands,
    order,
    random,
    silent,
    slots,
    tile,
    zeros,
)


@silent
def test_a_column_viewed_as_a_row_and_a_live_tile_as_workspace():
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            rows, result = tile(0, 0, [8, 64]), tile(2048, 1, [8, 64])
            column = pl.make_tile(pl.TileType([8, 1], pl.DT_FP32), addr=4096)
            as_row = tile(4096, 2, [1, 8])
            for first in pl.range(0, 13, 8):
                count = pl.min(8, 13 - first)
                pl.set_validshape(rows, [count, 64])
                pl.set_validshape(result, [count, 64])
                pl.set_validshape(column, [count, 1])
                pl.load(rows, x, [first, 0])
                pl.sum(column, rows, result)
                pl.rsqrt(as_row, as_row)
                pl.expand_mul(result, rows, column)
                pl.store(out, result, [first, 0])

    kernel(random(13, 64), zeros(13, 64))


@silent
def test_garbage_lanes_that_are_thrown_away():
    @pl.vector_function
    def body(src, dst, count):
        every, tail = vf.create_mask(), vf.update_mask(count)
        value = vf.load_align(src, 0)
        grown = vf.exp(value, every)
        total = vf.full(vf.reduce_sum(grown, tail), every)
        above = vf.gt(grown, value, every)
        chosen = vf.select(grown, value, above)
        vf.store_align(dst, vf.div(chosen, total, every), every)

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            small, result = slots(0, [0, 1], [1, 40]), tile(512, 2)
            pl.set_validshape(small, [1, 37])
            pl.set_validshape(result, [1, 37])
            for i in pl.range(4):
                pl.load(small.next(), x, [i, 0])
                body(small.current(), result, 37)
                pl.store(out, result, [i, 0])

    kernel(random(4, 37), zeros(4, 37))


@silent
def test_garbage_that_a_bit_mask_selects_away_and_stale_numbers_times_zero():
    @pl.jit
    def kernel(x: Floats, keep: Floats, out: Floats):
        with pl.section_vector():
            row, weights, result = tile(0, 0), tile(256, 1), tile(512, 2)
            bits = tile(768, 3, [1, 32], pl.DT_UINT8)
            pl.load(weights, keep, [0, 0])
            pl.load(row, keep, [0, 0])
            pl.system.bar_mte2()
            pl.set_validshape(row, [1, 13])
            pl.load(row, x, [0, 0])
            pl.set_validshape(row, [1, 64])
            pl.mul(result, row, weights)
            pl.store(out, result, [0, 0])
            pl.gt(bits, row, 1.5)
            pl.select(result, bits, weights, -1.0, row)
            pl.set_validshape(result, [1, 13])
            pl.store(out, result, [1, 0])

    kernel(random(1, 13), (np.arange(64) < 13).astype(np.float32)[None], zeros(2, 64))


@silent
def test_a_narrow_load_into_a_cleared_tile():
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            pl.expands(row, 0.0)
            for i in pl.range(2):
                pl.set_validshape(row, [1, 40])
                pl.load(row, x, [i, 0])
                pl.set_validshape(row, [1, 64])
                pl.store(out, row, [i, 0])

    kernel(random(2, 40), zeros(2, 64))


@silent
def test_garbage_in_a_workspace_or_overwritten_in_an_output():
    @pl.jit
    def kernel(x: Floats, work: Floats, out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            pl.load(row[:, :40], x, [0, 0])
            pl.store(work, row, [0, 0])
            pl.store(out, row, [0, 0])
            pl.set_validshape(row, [1, 40])
            pl.load(row, work, [0, 0])
            pl.store(out, row, [0, 40])

    kernel(random(1, 40), zeros(1, 64), zeros(1, 80))


@silent
def test_disjoint_columns_of_one_address_under_different_ids():
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            one, other = tile(0, 0, [4, 64]), tile(0, 1, [4, 64])
            pl.load(one[:, :32], x, [0, 0])
            pl.expands(other[:, 32:], 1.0)
            pl.store(out, one[:, :32], [0, 0])
            pl.store(out, other[:, 32:], [0, 32])

    kernel(random(4, 32), zeros(4, 64))


@silent
def test_an_address_reused_after_its_last_read_and_dead_loads():
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            first, second, as_bytes = tile(0, 0), tile(0, 0), tile(0, 0, [1, 256], pl.DT_UINT8)
            pl.load(first, x, [0, 0])
            pl.store(out, first, [0, 0])
            pl.load(second, x, [1, 0])
            pl.store(pl.make_tensor(out, [2, 256], dtype=pl.DT_UINT8), as_bytes, [1, 0])
            for i in pl.range(2):
                pl.load(first, x, [i, 0])

    kernel(random(2, 64), zeros(2, 64))


@silent
def test_cores_store_disjoint_bytes_of_one_block_and_idle_cores_skip():
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            pl.set_validshape(row, [1, 1])
            pl.expands(row, pl.get_block_idx())
            if pl.get_block_idx() < 6:
                pl.store(out, row, [0, pl.get_block_idx()])

    kernel[None, 8](zeros(1, 6))


@silent
def test_every_core_stores_the_same_scalars():
    @pl.jit
    def kernel(x: Floats, out: Floats):
        for i in pl.range(4):
            out[0, i] = x[0, i] + 1

    kernel[None, 2](random(1, 4), zeros(1, 4))


@silent
def test_fill_index_is_ordered_against_either_pipe():
    def fill_and_store(out, row, pipe):
        indices = pl.make_tile(pl.TileType([1, 64], pl.DT_INT32), addr=256 * row)
        pl.fill_index(indices, 0)
        order(pipe, MTE3)
        pl.store(out, indices, [row, 0])

    @pl.jit
    def kernel(out: Integers):
        with pl.section_vector():
            fill_and_store(out, 0, S)
            fill_and_store(out, 1, V)

    kernel(zeros(2, 64, dtype=np.int32))


@silent
def test_phases_need_no_flags_and_may_end_set():
    @pl.jit
    def kernel(a: Halves, out: Floats):
        with pl.section_cube():
            left, right = operands(a, a)
            products = slots(0, [0, 1, 2], [32, 32], space=Acc)
            for i in pl.range(7):
                product = products.next()
                pl.matmul(product, left, right, phase=pl.AccPhase.Partial)
                pl.matmul_acc(product, product, left, right, phase=pl.AccPhase.Final)
                pl.store(out, product, [32 * i, 0], phase=pl.STPhase.Partial)
                if i < 6:
                    pl.store(out, product, [32 * i, 0], phase=pl.STPhase.Final)

    kernel(random(32, 32, dtype=np.float16), zeros(7 * 32, 32))


@silent
def test_a_k_loop_on_two_slots_with_tails_on_every_axis():
    @pl.jit
    def kernel(a: Halves, b: Halves, out: Floats):
        with pl.section_cube():
            a_l1, b_l1 = (
                slots(0, [0, 1], [32, 32], pl.DT_FP16, Mat),
                slots(8192, [2, 3], [32, 32], pl.DT_FP16, Mat),
            )
            left, right = (
                slots(0, [4, 5], [32, 32], pl.DT_FP16, Left),
                slots(0, [6, 7], [32, 32], pl.DT_FP16, Right),
            )
            product = tile(0, 8, [32, 32], space=Acc)
            for k in pl.range(0, 150, 32):
                depth = pl.min(32, 150 - k)
                pl.set_validshape(a_l1, [21, depth])
                pl.set_validshape(b_l1, [depth, 19])
                pl.set_validshape(left, [32, depth])
                pl.load(a_l1.next(), a, [0, k])
                pl.load(b_l1.next(), b, [k, 0])
                pl.move(left.next(), a_l1.current())
                pl.move(right.next(), b_l1.current())
                if k == 0:
                    pl.matmul(product, left.current(), right.current())
                else:
                    pl.matmul_acc(product, product, left.current(), right.current())
            pl.set_validshape(product, [21, 19])
            pl.store(out, product, [0, 0])

    a, b, out = random(21, 150, dtype=np.float16), random(150, 19, dtype=np.float16), zeros(21, 19)
    kernel(a, b, out)
    np.testing.assert_allclose(out, a.astype(np.float32) @ b.astype(np.float32), rtol=1e-5)


@silent
def test_a_scaling_tile_is_moved_and_used_on_one_pipe():
    @pl.jit(auto_mutex=False)
    def kernel(a: Halves, scales: pl.Tensor[[1, 32], pl.DT_INT64], out: pl.Tensor[[32, 32], pl.DT_INT8]):
        with pl.section_cube():
            staged = tile(0, 0, [32, 32], pl.DT_FP16, Mat)
            factors_l1 = pl.make_tile(pl.TileType([1, 32], pl.DT_INT64, Mat, layout=pl.ND), addr=4096)
            factors = pl.make_tile(pl.TileType([1, 32], pl.DT_INT64, pl.MemorySpace.Scaling), addr=0)
            left, right = tile(0, 1, [32, 32], pl.DT_FP16, Left), tile(0, 2, [32, 32], pl.DT_FP16, Right)
            product = tile(0, 3, [32, 32], space=Acc)
            pl.load(staged, a, [0, 0])
            pl.load(factors_l1, scales, [0, 0])
            order(MTE2, MTE1)
            pl.move(left, staged)
            pl.move(right, staged)
            order(MTE1, FIX)
            pl.move(factors, factors_l1)
            order(MTE1, M)
            pl.matmul(product, left, right)
            order(M, FIX)
            pl.store(out, product, [0, 0], scale=factors)

    kernel(random(32, 32, dtype=np.float16), zeros(1, 32, dtype=np.int64), zeros(32, 32, dtype=np.int8))


@silent
def test_two_vector_cores_insert_halves_of_one_tile_for_the_section_after_them():
    @pl.jit
    def kernel(a: Halves, out: Floats):
        shared = tile(0, 0, [32, 32], pl.DT_FP16, Mat)
        with pl.section_cube():
            left, right = tile(0, 1, [32, 32], pl.DT_FP16, Left), tile(0, 2, [32, 32], pl.DT_FP16, Right)
            product = tile(0, 3, [32, 32], space=Acc)
            pl.system.wait_cross_core(pipe=MTE1, event_id=15)
            pl.move(left, shared)
            pl.move(right, shared)
            pl.matmul(product, left, right)
            pl.store(out, product, [0, 0])
        with pl.section_vector():
            half = tile(0, 1, [16, 32], pl.DT_FP16)
            strips = pl.make_tile_group(
                type=pl.TileType([16, 32], pl.DT_FP16, layout=pl.NZ), addrs=1024, mutex_ids=[2]
            )
            pl.load(half, a, [16 * pl.get_subblock_idx(), 0])
            pl.move(strips.next(), half)
            pl.insert(shared, strips.current(), [16 * pl.get_subblock_idx(), 0])
            pl.system.set_cross_core(pipe=MTE3, event_id=15)

    kernel(random(32, 32, dtype=np.float16), zeros(32, 32))


@silent
def test_a_wait_that_is_issued_before_its_set():
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row = pl.make_tile(ROW, addr=0)
            pl.system.sync_dst(set_pipe=MTE2, wait_pipe=MTE3, event_id=0)
            pl.store(out, row, [0, 0])
            pl.load(row, x, [0, 0])
            pl.system.sync_src(set_pipe=MTE2, wait_pipe=MTE3, event_id=0)

    kernel(random(1, 64), zeros(1, 64))
