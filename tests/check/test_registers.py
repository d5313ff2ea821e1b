"""Mistakes inside vector functions."""

import numpy as np

import pypto_pro
import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.checking import (
    ROW,
    Floats,
    Halves,
    Integers,
    finds,
    random,
    silent,
    tile,
    zeros,
)

Bar = pl.MemBarMode


def run(body, rows=4):
    """Calls `body(src, dst)` with `src` loaded and `dst` cleared, and stores `dst`."""

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            src = tile(0, 0, [rows, 64])
            dst = tile(4096, 1, [rows, 64])
            pl.load(src, x, [0, 0])
            pl.expands(dst, 0.0)
            body(src, dst)
            pl.store(out, dst, [0, 0])

    kernel(random(rows, 64), zeros(rows, 64))


@finds("missing-mem-bar", match=r"MemBarMode.VST_VLD")
def test_a_reload(cured):
    @pl.vector_function
    def body(src, dst):
        every = vf.create_mask()
        for i in pl.range(4):
            value = vf.load_align(src, 64 * i)
            vf.store_align(dst, value, every, 64 * i)  # here
        vf.mem_bar(mode=Bar.VST_VLD if cured else Bar.VLD_VST)
        for i in pl.range(4):
            again = vf.load_align(dst, 64 * i)  # here
            vf.store_align(src, again, every, 64 * i)

    run(body)


@finds("missing-mem-bar", "warning")
def test_a_reload_in_straight_line_code_only_warns(cured):
    @pl.vector_function
    def body(src, dst):
        every = vf.create_mask()
        value = vf.load_align(src, 0)
        vf.store_align(dst, value, every)  # here
        if cured:
            vf.mem_bar()
        again = vf.load_align(dst, 0)  # here
        vf.store_align(dst, again, every, 64)

    run(body)


@finds("missing-mem-bar", match="VST_VST")
def test_two_scatters_to_one_address(cured):
    @pl.vector_function
    def body(src, dst):
        every = vf.create_mask()
        places = vf.arange(0, dtype=pl.DT_UINT32)
        first = vf.load_align(src, 0)
        second = vf.load_align(src, 64)
        vf.scatter(dst, first, places, every)  # here
        if cured:
            vf.mem_bar(mode=Bar.VST_VST)
        vf.scatter(dst, second, places, every)  # here

    run(body)


@finds("missing-mem-bar", "warning", match="VLD_VST")
def test_a_store_that_does_not_depend_on_the_load_before_it(cured):
    @pl.vector_function
    def body(src, dst):
        every = vf.create_mask()
        fresh = vf.load_align(src, 64)
        old = vf.load_align(dst, 0)  # here
        if cured:
            vf.mem_bar(mode=Bar.VV_ALL)
        vf.store_align(dst, fresh, every)  # here
        vf.store_align(dst, old, every, 64)

    run(body)


@silent
def test_chains_of_barriers_and_data_flow():
    @pl.vector_function
    def body(src, dst):
        every = vf.create_mask()
        for i in pl.range(4):
            total = vf.load_align(dst, 0)
            value = vf.load_align(src, 64 * i)
            total = vf.add(total, value, every)
            vf.store_align(dst, total, every)
            vf.mem_bar(mode=Bar.VST_VLD)

    run(body)


@silent
def test_equal_stores_and_disjoint_lanes():
    @pl.vector_function
    def body(src, dst):
        every = vf.create_mask()
        low = vf.update_mask(3)
        high = vf.not_(low, every)
        first = vf.load_align(src, 0)
        second = vf.load_align(src, 64)
        for _ in pl.range(2):
            vf.store_align(dst, first, low)
            vf.store_align(dst, second, high)

    run(body)


@finds("misaligned", match="16")
def test_a_misaligned_load(cured):
    @pl.vector_function
    def body(src, dst):
        value = vf.load_align(src, 8 if cured else 4)  # here
        vf.store_align(dst, value, vf.create_mask())

    run(body)


@finds("out-of-bounds", match="which belong to tile `victim`")
def test_an_interleaving_store_ignores_its_mask(cured):
    @pl.vector_function
    def body(pairs):
        ones = vf.full(1.0, dtype=pl.DT_FP32)
        vf.store_align(pairs, ones, ones, vf.update_mask(32), dist=pl.StoreDist.INTLV)  # here

    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            pairs = pl.make_tile(pl.TileType([2 if cured else 1, 64], pl.DT_FP32), addr=0)
            victim = pl.make_tile(ROW, addr=512 if cured else 256)  # here
            pl.expands(victim, 0.0)
            body(pairs)

    kernel(zeros(1, 1))


@finds("out-of-bounds", match="gathers index")
def test_a_gather_outside_its_tile(cured):
    @pl.vector_function
    def body(src, dst):
        lanes = vf.update_mask(56 if cured else 64)
        places = vf.arange(200, dtype=pl.DT_UINT32)
        value = vf.gather(src, places, lanes)  # here
        vf.store_align(dst, value, vf.update_mask(56))

    run(body)


@finds("uninitialized", match="stale data of `indices` is used as the index of an active lane")
def test_stale_lanes_as_indices(cured):
    @pl.vector_function
    def body(table, indices, dst, count):
        places = vf.load_align(indices, 0, dtype=pl.DT_UINT32)
        value = vf.gather(table, places, vf.update_mask(count if cured else 64))  # here
        vf.store_align(dst, value, vf.update_mask(count))

    @pl.jit
    def kernel(x: Floats, where: Integers):
        with pl.section_vector():
            table = tile(0, 0)
            indices = pl.make_tile_group(type=pl.TileType([1, 64], pl.DT_INT32), addrs=256, mutex_ids=[1])
            pl.load(table, x, [0, 0])
            for start in pl.range(0, 104, 64):
                count = pl.min(64, 104 - start)
                pl.set_validshape(indices, [1, count])
                pl.load(indices.next(), where, [0, start])  # here
                body(table, indices.current(), tile(512, 2), count)

    kernel(random(1, 64), zeros(1, 104, dtype=np.int32))


def run_on_halves(body):
    @pl.jit
    def kernel(x: Halves):
        with pl.section_vector():
            src = tile(0, 0, [1, 128], pl.DT_FP16)
            pl.load(src, x, [0, 0])
            body(src, tile(256, 1))

    kernel(random(1, 128, dtype=np.float16))


@finds("mask-width", "warning", match="32-bit lanes governs 16-bit")
def test_a_wide_mask_on_an_odd_layout_cast(cured):
    @pl.vector_function
    def body(src, dst):
        wide = vf.create_mask()  # here
        narrow = vf.create_mask(dtype=pl.DT_FP16)
        value = vf.load_align(src, 0)
        even = vf.astype(value, wide, dtype=pl.DT_FP32, layout=pl.CastLayout.ZERO)
        if cured:
            odd = vf.astype(value, narrow, dtype=pl.DT_FP32, layout=pl.CastLayout.ONE)
        else:
            odd = vf.astype(value, wide, dtype=pl.DT_FP32, layout=pl.CastLayout.ONE)  # here
        vf.store_align(dst, vf.add(even, odd, narrow), wide)

    run_on_halves(body)


@finds("mask-width", "warning", match="16-bit lanes governs 32-bit")
def test_a_narrow_count_on_wide_lanes(cured):
    @pl.vector_function
    def body(src, dst):
        tail = vf.update_mask(40, dtype=pl.DT_FP32 if cured else pl.DT_FP16)  # here
        value = vf.load_align(src, 0)
        vf.store_align(dst, value, tail)  # here

    run(body)


@silent
def test_a_wide_mask_on_data_in_even_lanes():
    @pl.vector_function
    def body(src, dst):
        wide = vf.create_mask()
        spread = vf.load_align(src, 0, dist=pl.LoadDist.UNPK_B16)
        doubled = vf.add(spread, spread, wide)
        vf.store_align(dst, vf.astype(doubled, wide, dtype=pl.DT_FP32), wide)

    run_on_halves(body)


@finds("suspicious", "note", match="partial mask reset to 0", notes=True)
def test_a_running_maximum_under_a_partial_mask(cured):
    @pl.vector_function
    def body(src, dst):
        every = vf.create_mask()
        tail = vf.update_mask(10)
        best = vf.load_align(src, 0)
        value = vf.load_align(src, 64)
        if cured:  # noqa: SIM108
            best = vf.select(vf.max(best, value, tail), best, tail)
        else:
            best = vf.max(best, value, tail)  # here
        vf.store_align(dst, best, every)

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            src, dst = tile(0, 0, [2, 64]), tile(512, 1)
            pl.load(src, x, [0, 0])
            body(src, dst)
            pl.store(out, dst, [0, 0])  # here

    kernel(random(2, 64), zeros(1, 64))


@finds("missing-mem-bar", "note", match="loaded by a later one", notes=True)
def test_a_barrier_between_calls_is_only_a_note(cured):
    @pl.vector_function
    def fill(row):
        vf.store_align(row, vf.full(1.0), vf.create_mask())  # here
        if cured:
            vf.mem_bar()

    @pl.vector_function
    def copy(row, src):
        value = vf.load_align(row, 0)  # here
        vf.store_align(src, value, vf.create_mask())

    def body(src, dst):
        fill(dst)
        copy(dst, src)

    run(body)


@silent
def test_nested_blocks_do_not_confuse_each_other():
    @pl.vector_function
    def body(src, dst):
        vf.store_align(dst, vf.load_align(src, 0), vf.create_mask())

    with pypto_pro.checking() as inner:
        run(body)
    assert not inner.findings
