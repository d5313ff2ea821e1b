"""Each kind of advice is followed by hand, and must save what it said."""

import importlib
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from pypto_pro import _observers
from pypto_pro._profile.part import DEFAULT, load_part
from pypto_pro._profile.profile import Profiler
from pypto_pro.language import Vf as vf
from support.profiling import Matrix, advice_codes, doubling, line_of, ones, profiled, published, tile_type

Pipe, Space, simt = pl.PipeType, pl.MemorySpace, pl.simt
Flat = pl.Tensor[[pl.STATIC], pl.DT_FP32]
Counts = pl.Tensor[[pl.STATIC], pl.DT_INT32]


def advice_of(launch, code):
    found = [advice for advice in launch.advice if advice.code == code]
    assert found, f"only {advice_codes(launch)}"
    return found[0]


def assert_saves(code, before, after):
    advice = advice_of(before, code)
    assert before.device_time_us - after.device_time_us == pytest.approx(advice.saving_us, rel=0.2)
    assert advice.share == pytest.approx(advice.saving_us / before.device_time_us)
    return advice


def warm(kernel, blocks, *arguments):
    return profiled(kernel, blocks, *arguments, launches=2)


def warm_and_dry(kernel, blocks, *arguments):
    """Without the arithmetic, which takes a long launch long."""
    with _observers.observing(Profiler(load_part(DEFAULT), is_dry=True)) as profiler:
        for _ in range(2):
            kernel[None, blocks](*arguments)
    return profiler.profile.launches[-1]


def group(rows, cols, address, first, slots, dtype=pl.DT_FP32, space=Space.Vec):
    ids = [first + i for i in range(slots)]
    return pl.make_tile_group(type=tile_type(rows, cols, dtype, space), addrs=address, mutex_ids=ids)


def rows_of(count):
    return ones(count, 1024), ones(count, 1024)


@pytest.mark.parametrize(("blocks", "rows"), [(1, 256), (8, 2048), (32, 4096)])
def test_two_slots_that_pay_only_together(blocks, rows):
    before, after = (warm(doubling(slots), blocks, *rows_of(rows)) for slots in (1, 2))
    advice = assert_saves("single-slot", before, after)
    assert {change.line for change in advice.changes} == {
        line_of(doubling(), text) for text in ("pl.load", "pl.add")
    }
    assert "`inputs`" in advice.message and "`outputs`" in advice.message
    assert [one.code for one in before.advice].count("single-slot") == 1
    assert "single-slot" not in advice_codes(after)


def test_a_slot_that_saves_nothing_is_not_advised():
    x, y = rows_of(8192)
    before, after = (profiled(doubling(slots), 64, x, y) for slots in (1, 2))
    assert after.cycles > 0.97 * before.cycles
    assert advice_codes(before) == {"cold-l2"}


def test_a_long_launch_is_judged_by_a_window():
    x, y = ones(60_000, 64), ones(60_000, 64)
    assert_saves("single-slot", *(warm(doubling(slots, rows=1, cols=64), 1, x, y) for slots in (1, 2)))


def in_phases(first, second, blocks=32):
    """The first loop alone is longer than a window of the trace."""

    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        a, b = group(1, 64, 0, 0, first), group(1, 64, 0x1000, 2, first)
        c, d = group(4, 64, 0x2000, 4, second), group(4, 64, 0x3000, 6, second)
        with pl.section_vector():
            for trip in pl.range(pl.get_block_idx(), 48_000, pl.get_block_num()):
                pl.load(a.next(), x, [trip % 1024, 0])
                pl.exp(b.next(), a.current())
                pl.store(y, b.current(), [trip % 1024, 0])
            for trip in pl.range(pl.get_block_idx(), 32_000, pl.get_block_num()):
                pl.load(c.next(), x, [trip % 256 * 4, 0])
                pl.sqrt(d.next(), c.current())
                pl.store(y, d.current(), [1024 + trip % 256 * 4, 0])

    return warm_and_dry(kernel, blocks, ones(1024, 64), ones(2048, 64))


def test_a_later_phase_of_a_long_launch():
    before = in_phases(2, 1)
    assert "`c`" in assert_saves("single-slot", before, in_phases(2, 2)).message
    assert_saves("idle-cores", before, in_phases(2, 1, 64))


def test_a_saving_is_not_stretched_over_a_later_phase():
    assert_saves("serial-stages", *(product_and_exp(slots, 15, 22, tail=600) for slots in (1, 2)))


def test_a_slot_that_is_never_used():
    assert_saves("unused-slot", *(warm(doubling(2, rotates), 4, *rows_of(1024)) for rotates in (False, True)))


def in_place(slots, rows=8):
    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        tiles = group(rows, 1024, 0, 0, slots)
        with pl.section_vector():
            for row in pl.range(0, x.shape[0], rows):
                tile = tiles.next()
                pl.load(tile, x, [row, 0])
                pl.rsqrt(tile, tile)
                pl.store(y, tile, [row, 0])

    return kernel


def test_a_third_slot_for_three_pipes():
    assert_saves("few-slots", *(warm(in_place(slots), 1, *rows_of(512)) for slots in (2, 3)))


def test_a_slot_without_room_says_so():
    assert "no room" in advice_of(warm(in_place(1, 32), 1, *rows_of(512)), "single-slot").help
    assert "no room" not in advice_of(warm(in_place(1, 16), 1, *rows_of(512)), "single-slot").help


def flag(source, target, event):
    pl.system.sync_src(set_pipe=source, wait_pipe=target, event_id=event)
    pl.system.sync_dst(set_pipe=source, wait_pipe=target, event_id=event)


def by_flags(waits_for_store):
    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        source, out = pl.make_tile(tile_type(8, 1024), addr=0), pl.make_tile(tile_type(8, 1024), addr=0x10000)
        with pl.section_vector():
            for row in pl.range(0, x.shape[0], 8):
                pl.load(source, x, [row, 0])
                flag(Pipe.MTE2, Pipe.V, 0)
                flag(Pipe.MTE3, Pipe.V, 0)
                pl.add(out, source, source)
                flag(Pipe.V, Pipe.MTE3, 0)
                pl.store(y, out, [row, 0])
                flag(Pipe.MTE3 if waits_for_store else Pipe.V, Pipe.MTE2, 0)

    return kernel


def test_slots_for_tiles_that_flags_guard():
    assert_saves("single-slot", warm(by_flags(True), 1, *rows_of(512)), warm(doubling(2), 1, *rows_of(512)))


def test_a_flag_that_waits_for_too_much():
    advice = assert_saves("broad-wait", *(warm(by_flags(broad), 1, *rows_of(512)) for broad in (True, False)))
    assert f"called from line {line_of(by_flags(True), 'if waits_for_store')}" in advice.message


def with_barrier(slots, barrier):
    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        inputs, outputs = group(8, 1024, 0, 0, slots), group(8, 1024, 0x10000, 2, slots)
        with pl.section_vector():
            for row in pl.range(8 * pl.get_block_idx(), x.shape[0], 8 * pl.get_block_num()):
                pl.load(inputs.next(), x, [row, 0])
                pl.exp(outputs.next(), inputs.current())
                pl.store(y, outputs.current(), [row, 0])
                if pl.constexpr(barrier == "core"):
                    pl.system.bar_all()
                elif pl.constexpr(barrier == "grid"):
                    pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)

    return kernel


def test_a_barrier_gone():
    before, after = (warm(with_barrier(2, barrier), 4, *rows_of(1024)) for barrier in ("core", None))
    assert assert_saves("barrier", before, after).line == line_of(with_barrier(2, None), "bar_all")


def test_slots_pay_only_once_the_barrier_is_gone():
    before, after = (
        warm(with_barrier(1, "core"), 4, *rows_of(1024)),
        warm(with_barrier(2, None), 4, *rows_of(1024)),
    )
    advice = assert_saves("barrier", before, after)
    assert "single-slot" not in advice_codes(before)
    assert sorted(change.code for change in advice.changes) == ["barrier", "single-slot", "single-slot"]


def test_a_barrier_of_the_grid_stays():
    assert advice_codes(warm(with_barrier(2, "grid"), 4, *rows_of(1024))) == {"idle-cores"}


def test_a_barrier_that_data_in_gm_needs_saves_nothing():
    @pl.jit
    def kernel(x: Matrix):
        tiles = group(8, 1024, 0, 0, 2)
        with pl.section_vector():
            for row in pl.range(0, x.shape[0] - 8, 8):
                pl.load(tiles.next(), x, [row, 0])
                pl.store(x, tiles.current(), [row + 8, 0])
                pl.system.bar_all()

    assert not advice_codes(warm(kernel, 1, ones(256, 1024)))


def product_and_exp(slots, rounds=1, blocks=1, tail=0):
    half = pl.DT_FP16
    Halves = pl.Tensor[[pl.STATIC, pl.STATIC], half]

    @pl.jit
    def kernel(a: Halves, y: Matrix):
        products = group(64, 128, 0, 0, slots)
        with pl.section_cube():
            staged, sums = (
                group(128, 128, 0, 2, 2, half, Space.Mat),
                group(128, 128, 0, 8, 2, space=Space.Acc),
            )
            lefts, rights = (
                group(128, 128, 0, 4, 2, half, Space.Left),
                group(128, 128, 0, 6, 2, half, Space.Right),
            )
            for row in pl.range(0, rounds * a.shape[0], 128):
                pl.load(staged.next(), a, [row % a.shape[0], 0])
                pl.move(lefts.next(), staged.current())
                pl.move(rights.next(), staged.current())
                pl.matmul(sums.next(), lefts.current(), rights.current())
                pl.system.wait_cross_core(pipe=Pipe.FIX, event_id=1)
                pl.move(products.next(), sums.current(), acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
                pl.system.set_cross_core(pipe=Pipe.FIX, event_id=0)
        with pl.section_vector():
            outputs = group(64, 128, 0x10000, 2, 3)
            for _ in pl.range(slots):
                pl.system.set_cross_core(pipe=Pipe.V, event_id=1)
            for row in pl.range(0, rounds * a.shape[0], 128):
                pl.system.wait_cross_core(pipe=Pipe.V, event_id=0)
                pl.rsqrt(outputs.next(), products.next())
                pl.system.set_cross_core(pipe=Pipe.V, event_id=1)
                pl.store(y, outputs.current(), [row % a.shape[0] + 64 * pl.get_subblock_idx(), 0])
            for _ in pl.range(tail):
                pl.sqrt(outputs.current(), outputs.current())

    return warm_and_dry(kernel, blocks, np.ones((4096, 128), np.float16), ones(4096, 128))


def test_overlapping_two_stages():
    before, after = product_and_exp(1), product_and_exp(2)
    assert_saves("serial-stages", before, after)
    assert "serial-stages" not in advice_codes(after)


def test_pipelining_attention(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    example = importlib.import_module("flash_attention_pipelined")
    arrays = np.zeros((4, 1, 768, 128), np.float16)

    def with_preload(preload):
        kernel = pl.jit(pipeline=pl.pipeline.PipelineConfig(preload=preload))(
            example.flash_attention.__wrapped__
        )
        return warm(kernel, 1, *arrays)

    serial = with_preload(0)
    advice = advice_of(serial, "serial-stages")
    pipelined = with_preload(2 if "`preload=2`" in advice.help else 1)
    assert_saves("serial-stages", serial, pipelined)
    assert "pl.pipeline" in advice.help
    assert "serial-stages" not in advice_codes(pipelined)


def test_attention_that_is_pipelined_by_hand_and_has_tasks_of_several_lengths(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    kernel = importlib.import_module("flash_attention").flash_attention
    before, after = (
        warm(kernel, blocks, *np.zeros((4, 2, 512, 128), np.float16), True) for blocks in (3, 32)
    )
    assert "serial-stages" not in advice_codes(before)
    assert_saves("idle-cores", before, after)


@pytest.mark.parametrize(("blocks", "rows"), [(1, 1024), (8, 4096), (40, 2048), (4, 96)])
def test_more_cores(blocks, rows):
    assert_saves("idle-cores", *(warm(doubling(), count, *rows_of(rows)) for count in (blocks, 64)))


def test_more_cores_for_a_long_launch():
    x, y = ones(96_000, 64), ones(96_000, 64)
    assert_saves("idle-cores", *(warm(doubling(rows=1, cols=64), blocks, x, y) for blocks in (16, 64)))


@pytest.mark.parametrize("unit", [4, 1500])
def test_equal_shares(unit):
    @pl.jit
    def kernel(x: Matrix, slope: pl.DT_INT64):
        tile = pl.make_tile(tile_type(8, 1024), addr=0)
        with pl.section_vector():
            for _ in pl.range(unit * (65 + slope * (2 * pl.get_block_idx() - 63)) // 32):
                pl.add(tile, tile, tile)

    assert_saves("imbalance", *(profiled(kernel, 64, ones(1, 1), slope) for slope in (1, 0)))


def carrying(stores):
    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        inputs, states = group(1, 1024, 0, 0, 2), group(1, 1024, 0x8000, 2, 1)
        with pl.section_vector():
            state = states.next()
            pl.load(state, x, [0, 0])
            for row in pl.range(1, x.shape[0]):
                pl.load(inputs.next(), x, [row, 0])
                pl.add(state, state, inputs.current())
                if pl.constexpr(stores):
                    pl.store(y, state, [row, 0])
            pl.store(y, state, [0, 0])

    return warm(kernel, 1, *rows_of(128))


def test_a_recurrence_is_not_cut_up_though_a_reduction_is():
    assert not {"idle-cores", "small-tiles"} & advice_codes(carrying(stores=True))
    assert "combined at the end" in advice_of(carrying(stores=False), "idle-cores").help


@pytest.mark.parametrize("kind", ["compaction", "prefix sum", "copy"])
def test_scalar_loops_whose_trips_need_each_other_are_not_shared_out(kind):
    @pl.jit
    def kernel(x: Counts, y: Counts):
        with pl.section_vector():
            kept = 0
            for i in pl.range(1, x.shape[0]):
                if pl.constexpr(kind == "prefix sum"):
                    y[i] = y[i - 1] + x[i]
                elif pl.constexpr(kind == "copy"):
                    y[i] = x[i]
                elif x[i] > 0:
                    y[kept] = x[i]
                    kept += 1

    launch = warm(kernel, 1, *np.ones((2, 500), np.int32))
    assert ("idle-cores" in advice_codes(launch)) == (kind == "copy")


@pl.vector_function
def scaled_exp(tile, count):
    mask = vf.create_mask(dtype=pl.DT_FP32)
    for at in pl.range(0, count, 64):
        vf.store_align(tile + at, vf.exp(vf.muls(vf.load_align(tile, at), 0.5, mask), mask), mask)


@pytest.mark.parametrize(
    ("rows", "cols", "width", "slots", "blocks", "in_registers"),
    [
        (1, 128, 128, 3, 64, False),
        (1, 64, 64, 1, 2, True),
        (4, 64, 256, 2, 40, True),
        (2, 1024, 1024, 1, 8, False),
    ],
)
def test_larger_tiles(rows, cols, width, slots, blocks, in_registers):
    def with_rows(rows):
        @pl.jit
        def kernel(x: Matrix, y: Matrix):
            tiles = group(rows, cols, 0, 0, slots)
            with pl.section_vector():
                for row in pl.range(rows * pl.get_block_idx(), x.shape[0], rows * pl.get_block_num()):
                    tile = tiles.next()
                    pl.load(tile, x, [row, 0])
                    if pl.constexpr(in_registers):
                        scaled_exp(tile, rows * cols)
                    else:
                        pl.exp(tile, tile)
                    pl.store(y, tile, [row, 0])

        return warm(kernel, blocks, ones(4096, width), ones(4096, width))

    before = with_rows(rows)
    times = int(re.search(r"(\d+) times as large", advice_of(before, "small-tiles").help)[1])
    assert_saves("small-tiles", before, with_rows(rows * times))


def test_tiles_that_fill_ub_are_not_enlarged():
    assert "small-tiles" not in advice_codes(warm(in_place(1, 32), 1, *rows_of(512)))


def test_more_cores_do_not_help_when_memory_is_the_limit():
    assert "idle-cores" not in advice_codes(profiled(doubling(), 48, *rows_of(8192)))


def test_tiles_that_every_core_gets_a_share_of():
    before, after = (warm(doubling(rows=rows), 64, *rows_of(128)) for rows in (8, 2))
    assert_saves("imbalance", before, after)


def test_a_warm_l2():
    x, y = rows_of(2048)
    assert_saves("cold-l2", profiled(doubling(), 64, x, y), warm(doubling(), 64, x, y))


def test_longer_bursts():
    def loads(rows, cols):
        @pl.jit
        def kernel(x: Matrix):
            tiles = group(rows, cols, 0, 0, 2)
            with pl.section_vector():
                for row in pl.range(0, 32 * rows, rows):
                    pl.load(tiles.next(), x, [row, 0])

        return warm(kernel, 1, ones(32 * rows, 2 * cols))

    assert_saves("short-bursts", loads(512, 8), loads(32, 128))


def calling(function, calls=20):
    @pl.jit
    def kernel(x: Matrix, count: pl.DT_INT64):
        source, out = pl.make_tile(tile_type(64, 128), addr=0), pl.make_tile(tile_type(64, 128), addr=0x10000)
        with pl.section_vector():
            for _ in pl.range(calls):
                function(out, source, count)

    return profiled(kernel, 1, ones(1, 1), 8192)


def test_fusing_tile_operations():
    def in_tiles(out, source, count):
        pl.mul(out, source, source)
        pl.add(out, out, 1.0)
        pl.exp(out, out)
        pl.mul(out, out, source)

    @pl.vector_function
    def in_registers(out, source, count):
        mask = vf.create_mask(dtype=pl.DT_FP32)
        for at in pl.range(0, 8192, 64):
            value = vf.load_align(source, at)
            grown = vf.exp(vf.adds(vf.mul(value, value, mask), 1.0, mask), mask)
            vf.store_align(out + at, vf.mul(grown, value, mask), mask)

    assert_saves("ub-round-trips", calling(in_tiles), calling(in_registers))


def test_a_padded_stride():
    before, after = (published(f"Gather of 4M elements, stride {stride}").profile() for stride in (64, 65))
    assert_saves("bank-conflict", before, after)


def test_a_hoisted_mask():
    before, after = (
        published(f"Elementwise, 2046 x 4096, mask {how}").profile() for how in ("rebuilt", "hoisted")
    )
    assert_saves("mask-in-loop", before, after)


def squaring(barrier=False, lanes=64, registers=128):
    @pl.vector_function
    def function(out, source, count):
        mask = vf.update_mask(lanes, dtype=pl.DT_FP32)
        for at in pl.range(0, 64 * registers, 64):
            value = vf.load_align(source, at)
            for _ in pl.range(6):
                value = vf.mul(value, value, mask)
            vf.store_align(out + at, value, mask)
            if pl.constexpr(barrier):
                vf.mem_bar(mode=pl.MemBarMode.VST_VLD)

    return function


def test_a_barrier_out_of_a_register_loop():
    assert_saves("barrier-in-loop", calling(squaring(barrier=True)), calling(squaring()))


def test_rows_packed_into_full_registers():
    assert_saves("idle-lanes", calling(squaring(lanes=16)), calling(squaring(registers=32)))


def test_a_loop_moved_into_the_function():
    assert_saves("short-calls", calling(squaring(registers=2), 64), calling(squaring(), 1))


def test_two_rows_in_a_trip():
    before, after = (
        published(f"Softmax, {rows} a trip, one mask").profile() for rows in ("one row", "two rows")
    )
    assert_saves("dependent-chain", before, after)


def test_the_slots_of_a_matmul():
    def product(slots):
        half = pl.DT_FP16
        Halves = pl.Tensor[[pl.STATIC, pl.STATIC], half]

        @pl.jit
        def kernel(a: Halves, b: Halves, c: Matrix):
            with pl.section_cube():
                a_l1, b_l1 = (
                    group(128, 128, 0, 0, slots, half, Space.Mat),
                    group(128, 128, 0x10000, 2, slots, half, Space.Mat),
                )
                lefts, rights = (
                    group(128, 128, 0, 4, slots, half, Space.Left),
                    group(128, 128, 0, 6, slots, half, Space.Right),
                )
                sums = group(128, 128, 0, 8, slots, space=Space.Acc)
                for row in pl.range(0, a.shape[0], 128):
                    acc = sums.next()
                    for k in pl.range(0, 512, 128):
                        pl.load(a_l1.next(), a, [row, k])
                        pl.load(b_l1.next(), b, [k, 0])
                        pl.move(lefts.next(), a_l1.current())
                        pl.move(rights.next(), b_l1.current())
                        if k == 0:
                            pl.matmul(acc, lefts.current(), rights.current())
                        else:
                            pl.matmul_acc(acc, acc, lefts.current(), rights.current())
                    pl.store(c, acc, [row, 0])

        return warm(
            kernel, 1, np.ones((1024, 512), np.float16), np.ones((512, 128), np.float16), ones(1024, 128)
        )

    assert_saves("single-slot", product(1), product(2))


def test_two_accumulators():
    def summing(both):
        @pl.vector_function
        def function(out, source, count):
            mask = vf.create_mask(dtype=pl.DT_FP32)
            a, b = vf.full(0.0), vf.full(0.0)
            for at in pl.range(0, 8192, 128):
                a = vf.add(a, vf.load_align(source, at), mask)
                if pl.constexpr(both):
                    b = vf.add(b, vf.load_align(source, at + 64), mask)
                else:
                    a = vf.add(a, vf.load_align(source, at + 64), mask)
            vf.store_align(out, vf.add(a, b, mask), mask)

        return calling(function)

    assert_saves("dependent-chain", summing(False), summing(True))


def in_grid(kernel, blocks, threads, *arguments):
    with pypto_pro.profiling() as profile:
        for _ in range(2):
            kernel[blocks, threads](*arguments)
    return profile.launches[-1]


@pl.vector_function(mode="simt")
def place():
    return simt.block_idx().x * simt.block_dim().x + simt.thread_idx().x


@pl.vector_function(mode="simt")
def grid():
    return simt.grid_dim().x * simt.block_dim().x


def test_fewer_threads_that_spill_nothing():
    def mixing(max_threads):
        @pl.jit(mode="simt", max_threads=max_threads)
        def kernel(x: Flat, y: Flat):
            for i in pl.range(place(), y.shape[0], grid()):
                v = x[i]
                a, b, c, d, e, f, g, h = v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7, v + 8
                j, k, m, n, o, p, q, r = a * b, b * c, c * d, d * e, e * f, f * g, g * h, h * a
                y[i] = (a * j + b * k) * (c * m + d * n) + (e * o + f * p) * (g * q + h * r) + v

        return in_grid(kernel, 1, 1024, ones(32768), ones(32768))

    assert_saves("register-spill", mixing(2048), mixing(1024))


def test_warps_that_stay_together():
    def branching(width):
        @pl.jit(mode="simt", max_threads=1024)
        def kernel(y: Flat):
            for i in pl.range(place(), y.shape[0], grid()):
                value = simt.cast(i, pl.DT_FP32)
                if i // width % 2 == 0:
                    for _ in pl.range(8):
                        value = simt.exp(value) * 0.5
                else:
                    for _ in pl.range(8):
                        value = simt.sqrt(value) + 0.5
                y[i] = value

        return in_grid(kernel, 1, 1024, ones(16384))

    assert_saves("divergence", branching(1), branching(32))


def copying(stride):
    @pl.jit(mode="simt", max_threads=1024)
    def kernel(x: Flat, y: Flat):
        for i in pl.range(place(), x.shape[0], grid()):
            y[i % stride * (x.shape[0] // stride) + i // stride] = x[i]

    return kernel


def test_neighbouring_threads_on_neighbouring_elements():
    assert_saves(
        "uncoalesced", *(in_grid(copying(stride), 4, 1024, ones(65536), ones(65536)) for stride in (256, 1))
    )


def test_more_blocks_of_threads():
    x, y = ones(1 << 18), ones(1 << 18)
    assert_saves("idle-cores", *(in_grid(copying(1), blocks, 1024, x, y) for blocks in (2, 64)))


@pytest.mark.parametrize(("blocks", "threads"), [(64, 32), (4, 128)])
def test_more_threads_in_a_block(blocks, threads):
    def with_threads(count):
        @pl.jit(mode="simt", max_threads=count)
        def kernel(x: Flat, y: Flat):
            for i in pl.range(place(), x.shape[0], grid()):
                y[i] = x[i] * 2

        return in_grid(kernel, blocks, count, ones(1 << 17), ones(1 << 17))

    before = with_threads(threads)
    count = int(re.search(r"launch (\d+) threads", advice_of(before, "few-threads").help)[1])
    assert_saves("few-threads", before, with_threads(count))


def test_atomics_in_ub():
    before, after = (published(f"Histogram of bytes in {where}").profile() for where in ("GM", "UB"))
    assert "UB" in assert_saves("atomic-contention", before, after).help


def test_a_reduction_within_the_warp():
    def counting(by_warp):
        @pl.vector_function(mode="simt", max_threads=1024)
        def count(data, own):
            for i in pl.range(simt.linear_thread_idx(), data.shape[0], 1024):
                if pl.constexpr(by_warp):
                    total = simt.warp_reduce_add(data[i])
                    if simt.lane_id() == 0:
                        simt.atomic_add(own[0, 0], total)
                else:
                    simt.atomic_add(own[0, 0], data[i])

        @pl.jit
        def kernel(data: Counts):
            own = pl.make_tile(tile_type(1, 8, pl.DT_INT32), addr=0)
            with pl.section_vector():
                count[1024](data, own)

        return warm(kernel, 1, np.ones(32768, np.int32))

    assert "warp" in assert_saves("atomic-contention", counting(False), counting(True)).help


def test_the_largest_saving_comes_first():
    savings = [advice.saving_us for advice in warm(by_flags(True), 1, *rows_of(512)).advice]
    assert len(savings) > 2 and savings == sorted(savings, reverse=True)


def test_advice_is_worked_out_once_for_repeats_and_only_when_read(monkeypatch):
    kernel, arrays, calls = doubling(1), rows_of(256), []
    advise = pypto_pro._core.Recorder.advice
    monkeypatch.setattr(pypto_pro._core.Recorder, "advice", lambda *given: calls.append(1) or advise(*given))
    with pypto_pro.profiling(cold_l2=True) as profile:
        for _ in range(5):
            kernel[None, 2](*arrays)
    assert not calls
    copy = pickle.loads(pickle.dumps(profile))
    assert len(calls) == 1
    assert copy.launches[4].advice == profile.launches[0].advice != []
