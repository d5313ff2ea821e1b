import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.profiling import (
    Matrix,
    advice_codes,
    doubling,
    in_registers,
    in_threads,
    line_of,
    ones,
    profiled,
    tile_type,
)

Space = pl.MemorySpace
threads = pl.vector_function(mode="simt", max_threads=1024)


def test_bytes_for_each_line_pipe_and_path():
    kernel, x = doubling(), np.random.default_rng(0).random((64, 1024), np.float32)
    y = np.empty_like(x)
    launch = profiled(kernel, 4, x, y)
    np.testing.assert_array_equal(y, 2 * x)
    assert launch.paths == {"GM>UB": x.nbytes, "UB>GM": x.nbytes}
    add = launch.counters(line=line_of(kernel, "pl.add"))
    assert (add["commands"], add["vector_flops"]) == (8, x.size)
    assert (add["ub_read_bytes"], add["ub_write_bytes"]) == (2 * x.nbytes, x.nbytes)
    load = launch.counters(pipe="MTE2")
    assert (load["gm_read_bytes"], load["gm_write_bytes"], load["bursts"]) == (x.nbytes, 0, 8)
    (ub,) = launch.buffers
    assert (ub.name, ub.used, ub.capacity) == ("UB", 4 * 32768, 248 * 1024)
    assert [(slot.name, slot.uses) for slot in ub.slots[:2]] == [("inputs[0]", 8), ("inputs[1]", 8)]


def test_each_row_of_a_narrow_tile_is_a_burst():
    launch = profiled(doubling(rows=256, cols=8), 1, ones(1024, 64), ones(1024, 64))
    assert launch.counters(pipe="MTE2")["bursts"] == 1024
    assert "short-bursts" in advice_codes(launch)


@pytest.mark.parametrize(("distance", "conflicts"), [(0x1000, 16), (0x1100, 0)])
def test_two_streams_avoid_each_other_an_odd_multiple_of_256_bytes_apart(distance, conflicts):
    @pl.jit
    def kernel(x: Matrix):
        a = pl.make_tile(tile_type(1, 1024), addr=0)
        b = pl.make_tile(tile_type(1, 1024), addr=distance)
        with pl.section_vector():
            pl.add(a, a, b)

    assert profiled(kernel, 1, ones(1, 1)).counters()["stream_conflicts"] == conflicts


def test_a_matmul_counts_its_valid_shape_and_every_path():
    @pl.jit
    def kernel(a: pl.Tensor[[32, 64], pl.DT_FP16], b: pl.Tensor[[64, 48], pl.DT_FP16], out: Matrix):
        with pl.section_cube():
            a_l1 = pl.make_tile(tile_type(32, 64, pl.DT_FP16, Space.Mat), addr=0)
            b_l1 = pl.make_tile(tile_type(64, 48, pl.DT_FP16, Space.Mat), addr=0x2000)
            left = pl.make_tile(tile_type(32, 64, pl.DT_FP16, Space.Left), addr=0)
            right = pl.make_tile(tile_type(64, 48, pl.DT_FP16, Space.Right), addr=0)
            acc = pl.make_tile(tile_type(32, 48, pl.DT_FP32, Space.Acc), addr=0)
            pl.load(a_l1, a, [0, 0])
            pl.load(b_l1, b, [0, 0])
            pl.move(left, a_l1)
            pl.move(right, b_l1)
            pl.matmul(acc, left, right)
            pl.store(out, acc, [0, 0])

    launch = profiled(kernel, 1, np.ones((32, 64), np.float16), np.ones((64, 48), np.float16), ones(32, 48))
    assert launch.counters(pipe="M", side="cube")["cube_macs"] == 32 * 64 * 48
    assert launch.paths == {"GM>L1": 4096 + 6144, "L1>L0A": 4096, "L1>L0B": 6144, "L0C>GM": 32 * 48 * 4}
    assert launch.cube_macs_per_cycle == 16**3


def test_register_instructions_lanes_and_live_registers():
    @pl.vector_function
    def function(out, source):
        mask = vf.create_mask(pattern=pl.MaskPattern.VL16, dtype=pl.DT_FP32)
        for i in pl.range(10):
            a = vf.load_align(source, 64 * i)
            b = vf.load_align(source, 64 * i + 64)
            c = vf.exp_sub(a, b, mask)
            vf.store_align(out + 64 * i, c, mask)

    launch = in_registers(function)
    counts = launch.counters(line=line_of(function, "exp_sub"))
    assert (counts["register_instructions"], counts["lanes"], counts["active_lanes"]) == (10, 640, 160)
    assert launch.counters()["register_instructions"] == 1 + 4 * 10
    assert launch.counters()["ub_read_bytes"] == 20 * 256
    (body,) = launch.functions
    assert (body.calls, body.live_registers, body.register_budget, body.live_masks) == (1, 2, 32, 1)


def gathering(stride):
    @pl.vector_function
    def function(out, source):
        mask = vf.create_mask(dtype=pl.DT_FP32)
        indices = vf.muls(vf.arange(0, dtype=pl.DT_UINT32), stride, mask)
        for i in pl.range(100):
            vf.store_align(out + 64 * i, vf.gather(source, indices, mask), mask)

    return function


# 64 lanes of 4 bytes over 32 sub-banks of 8 bytes. Lanes in one word are served together.
@pytest.mark.parametrize(("stride", "turns"), [(0, 1), (1, 1), (2, 2), (64, 64), (65, 2), (68, 4), (72, 8)])
def test_bank_conflicts_of_a_gather(stride, turns):
    launch = in_registers(gathering(stride))
    assert launch.counters()["bank_conflicts"] == 100 * (turns - 1)
    assert ("bank-conflict" in advice_codes(launch)) == (turns > 2)


# Eight blocks over the eight groups of banks.
@pytest.mark.parametrize(("stride", "turns"), [(1, 1), (2, 2), (8, 8), (9, 1), (16, 8)])
def test_bank_conflicts_of_a_strided_store(stride, turns):
    @pl.vector_function
    def function(out, source):
        mask = vf.create_mask(dtype=pl.DT_FP32)
        blocks = pl.DataCopyMode.DATA_BLOCK_COPY
        vf.store_align(out, vf.load_align(source, 0), mask, data_copy_mode=blocks, block_stride=stride)

    assert in_registers(function).counters()["bank_conflicts"] == turns - 1


def test_divergence():
    @threads
    def function(x, tile):
        t = pl.simt.linear_thread_idx()
        if t // 32 == 0:  # by warps
            x[0, t] = 1.0
        if t % 4 == 0:  # within warps
            x[1, t] = 2.0

    launch = in_threads(function, 96, ones(2, 96))
    by_warps, within = (launch.counters(line=line_of(function, text)) for text in ("by warps", "within"))
    assert (by_warps["branches"], by_warps["divergent_branches"]) == (3, 0)
    assert (within["branches"], within["divergent_branches"]) == (3, 3)
    store = launch.counters(line=line_of(function, "= 2.0"))
    assert store["active_lanes"] * 4 == store["lanes"]
    assert store["gm_write_bytes"] == 24 * 4


@pytest.mark.parametrize(("stride", "lines"), [(1, 1), (2, 2), (32, 32)])
def test_gm_lines_of_each_warp(stride, lines):
    @threads
    def function(x, tile):
        x[0, pl.simt.linear_thread_idx() * stride] = 1.0

    launch = in_threads(function, 1024, ones(1, 32768))
    counts = launch.counters()
    assert (counts["warp_gm_accesses"], counts["warp_gm_lines"]) == (32, 32 * lines)
    assert ("uncoalesced" in advice_codes(launch)) == (lines > 2)


def test_threads_at_the_banks_and_at_one_atomic():
    @threads
    def function(x, tile):
        t = pl.simt.linear_thread_idx()
        tile[0, t] = 1.0  # a row
        tile[t, 0] = 1.0  # a column
        pl.simt.atomic_add(x[0, t % 4], 1.0)

    launch = in_threads(function, 32, ones(1, 4))
    assert launch.counters(line=line_of(function, "a row"))["bank_conflicts"] == 0
    assert launch.counters(line=line_of(function, "a column"))["bank_conflicts"] == 31
    assert launch.counters()["atomic_collisions"] == 28


def test_a_million_commands_keep_exact_totals_and_a_bounded_timeline():
    @pl.jit
    def kernel(x: Matrix):
        tile = pl.make_tile_group(type=tile_type(1, 8), addrs=0, mutex_ids=[0]).next()
        with pl.section_vector():
            for _ in pl.range(300_000):
                pl.load(tile, x, [0, 0])
                pl.add(tile, tile, tile)

    launch = profiled(kernel, 2, ones(1, 8))
    assert launch.counters()["commands"] == 1_200_000
    assert launch.paths == {"GM>UB": 600_000 * 32}
    assert len(launch.timeline) < 21_000
    shown = sum(span.kind == "work" and span.pipe != "S" for span in launch.timeline)
    assert shown + launch.summarised_commands == 1_200_000


def test_a_fault_leaves_the_profile_up_to_it():
    with pypto_pro.profiling() as profile, pytest.raises(pypto_pro.KernelFault):
        doubling()[None, 1](ones(24, 1024), ones(16, 1024))
    (launch,) = profile.launches
    assert not launch.completed
    assert launch.paths == {"GM>UB": 3 * 32768, "UB>GM": 2 * 32768}
    assert "up to its fault" in profile.summary()


def called_often(function):
    """Calls `function(out, source, count)` on each row of `x`, with the row's number modulo 4 as the count."""

    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        sources = pl.make_tile_group(type=tile_type(1, 64), addrs=0, mutex_ids=[0, 1])
        outs = pl.make_tile_group(type=tile_type(1, 64), addrs=0x1000, mutex_ids=[2, 3])
        with pl.section_vector():
            for row in pl.range(pl.get_block_idx(), x.shape[0], pl.get_block_num()):
                source, out = sources.next(), outs.next()
                pl.load(source, x, [row, 0])
                function(out, source, row % 4)
                pl.store(y, out, [row, 0])

    return kernel


def test_calls_that_repeat_are_counted_like_the_first(engine):
    @pl.vector_function
    def function(out, source, count):
        value = vf.load_align(source, 0)
        for _ in pl.range(count):
            value = vf.adds(value, 1.0, vf.update_mask(64))
        vf.store_align(out, value, vf.update_mask(10 * count))

    x, y = np.random.default_rng(0).integers(0, 99, (2, 96, 64)).astype(np.float32)
    kernel, counts = called_often(function), np.arange(96) % 4
    launch = profiled(kernel, 3, x, y)
    assert launch.counters(line=line_of(function, "vf.adds"))["vector_flops"] == 64 * counts.sum()
    assert launch.counters(line=line_of(function, "store_align"))["ub_write_bytes"] == 4 * 10 * counts.sum()
    np.testing.assert_array_equal(y[counts > 0, :10], (x + counts[:, None])[counts > 0, :10])
    # The checker needs every step, so that nothing is taken for known.
    with pypto_pro.checking():
        heard = profiled(kernel, 3, x, y)
    assert (heard.cycles, heard.counters()) == (launch.cycles, launch.counters())


def test_counts_that_depend_on_data_follow_it(engine):
    @pl.vector_function
    def function(out, source, count):
        every = vf.create_mask()
        value = vf.load_align(source, 0)
        positive = vf.gt(value, 0.0, every)
        vf.store_align(out, vf.select(value, value, positive), every)
        vf.store_align(out, vf.muls(value, 2.0, positive), every)

    x, y = np.random.default_rng(0).standard_normal((2, 96, 64), np.float32)
    launch = profiled(called_often(function), 3, x, y)
    assert launch.counters(line=line_of(function, "vf.muls"))["vector_flops"] == (x > 0).sum()
    selection = launch.counters(line=line_of(function, "vf.select"))
    assert selection["active_lanes"] == selection["lanes"]


def test_threads_count_the_same_beside_the_checker():
    @threads
    def function(x, tile):
        t = pl.simt.linear_thread_idx()
        for i in pl.range(t % 3):  # the loop
            x[i, t] = 1.0

    alone = in_threads(function, 48, ones(2, 48))
    with pypto_pro.checking():
        assert in_threads(function, 48, ones(2, 48)).counters() == alone.counters()
    # Each of two warps parts on entering and after the first trip, and leaves as one after the second.
    loop = alone.counters(line=line_of(function, "the loop"))
    assert (loop["branches"], loop["divergent_branches"]) == (6, 4)
    assert alone.counters()["gm_write_bytes"] == 4 * 48


def test_live_registers_beyond_the_budget():
    @pl.vector_function(mode="simt", max_threads=2048)
    def function(x, tile):
        t = pl.simt.linear_thread_idx()
        a, b, c, d, e, f, g, h = t + 1, t + 2, t + 3, t + 4, t + 5, t + 6, t + 7, t + 8
        for _ in pl.range(100):
            x[0, t] = x[0, a % 64] + x[0, b % 64] + x[0, c % 64] + x[0, d % 64]
            x[0, t] = x[0, e % 64] + x[0, f % 64] + x[0, g % 64] + x[0, h % 64]

    launch = in_threads(function, 64, ones(1, 64))
    (body,) = launch.functions
    assert body.register_budget == 16 < body.live_registers
    assert "register-spill" in advice_codes(launch)


@pytest.mark.parametrize("spread", [3, 300, 300_000])
def test_atomics_in_gm_at_random_places(spread):
    Words = pl.Tensor[[pl.STATIC], pl.DT_INT32]

    @pl.jit(mode="simt", max_threads=2048)
    def kernel(places: Words, counts: Words):
        pl.simt.atomic_add(counts[places[pl.simt.thread_idx().x]], 1)

    places = np.random.default_rng(0).integers(0, spread, 2048, np.int32)
    with pypto_pro.profiling() as profile:
        kernel[1, 2048](places, np.zeros(spread, np.int32))
    counts, warps = profile.launches[0].counters(), places.reshape(-1, 32)
    assert counts["atomic_collisions"] == sum(32 - len(set(warp)) for warp in warps)
    assert counts["warp_gm_lines"] == len(warps) + sum(len(set(warp // 32)) for warp in warps)
