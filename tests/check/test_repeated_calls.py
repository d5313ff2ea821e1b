"""A vector function call that repeats an earlier one is not followed step by step, yet hides nothing."""

import re

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.checking import (
    MTE2,
    MTE3,
    ROW,
    Floats,
    Integers,
    V,
    effort_of,
    findings_of,
    finds,
    order,
    random,
    tile,
    zeros,
)

LAST = 3


@finds("pipe-race", match="read on V before being written on MTE2")
def test_a_race_of_the_last_call(cured):
    @pl.vector_function
    def copy(src, dst):
        value = vf.load_align(src, 0)  # here
        vf.store_align(dst, value, vf.create_mask())

    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            src, dst = pl.make_tile(ROW, addr=0), pl.make_tile(ROW, addr=256)
            for i in pl.range(LAST + 1):
                pl.load(src, x, [i, 0])  # here
                if cured or i < LAST:
                    order(MTE2, V)
                copy(src, dst)
                order(V, MTE2)

    kernel(random(LAST + 1, 64))


@finds("uninitialized", "warning", match="stale data")
def test_garbage_in_the_last_call(cured):
    @pl.vector_function
    def copy(src, dst):
        vf.store_align(dst, vf.load_align(src, 0), vf.create_mask())

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            src, dst = tile(0, 0), tile(256, 1)
            for i in pl.range(LAST + 1):
                pl.set_validshape(src, [1, 64 if cured or i < LAST else 40])
                pl.load(src, x, [i, 0])  # here
                pl.set_validshape(src, [1, 64])
                copy(src, dst)
                pl.store(out, dst, [i, 0])  # here

    kernel(random(LAST + 1, 64), zeros(LAST + 1, 64))


@finds("out-of-bounds", match="gathers index 64")
def test_an_index_that_only_the_last_call_loads(cured):
    @pl.vector_function
    def look_up(table, indices, dst):
        every = vf.create_mask()
        places = vf.load_align(indices, 0, dtype=pl.DT_UINT32)
        vf.store_align(dst, vf.gather(table, places, every), every)  # here

    @pl.jit
    def kernel(where: Integers):
        with pl.section_vector():
            table, indices, dst = tile(0, 0), tile(512, 1, dtype=pl.DT_INT32), tile(1024, 2)
            pl.expands(table, 1.0)
            for i in pl.range(LAST + 1):
                pl.load(indices, where, [i, 0])
                look_up(table, indices, dst)

    where = zeros(LAST + 1, 64, dtype=np.int32)
    where[LAST, 5] = 63 if cured else 64
    kernel(where)


@finds("out-of-bounds", "warning", match="a write leaves tile")
def test_an_offset_that_only_the_last_call_gets(cured):
    @pl.vector_function
    def fill(dst, value, row):
        vf.store_align(dst, vf.full(value, dtype=pl.DT_FP32), vf.create_mask(), 64 * row)  # here

    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            dst = tile(0, 0)
            for i in pl.range(LAST + 1):
                fill(dst, i * 0.5, 0 if cured else i // LAST)

    kernel(zeros(1, 1))


@finds("missing-mem-bar", match="VST_VST")
def test_two_stores_that_differ_only_in_the_last_call(cured):
    @pl.vector_function
    def store_twice(src, dst):
        every = vf.create_mask()
        zero, value = vf.full(0.0), vf.load_align(src, 0)
        for _ in pl.range(1):
            vf.store_align(dst, zero, every)  # here
            vf.store_align(dst, value, every)  # here

    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            src, dst = tile(0, 0), tile(256, 1)
            for i in pl.range(LAST + 1):
                pl.expands(src, 0 if cured else i // LAST)
                store_twice(src, dst)

    kernel(zeros(1, 1))


def test_every_core_gets_the_results_and_the_definitions(engine):
    @pl.vector_function
    def even_lanes(src, dst):
        every = vf.create_mask()
        even, _ = vf.de_interleave(vf.load_align(src, 0), vf.full(0.0))
        vf.store_align(dst, vf.muls(even, 2.0, every), vf.update_mask(32))

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            src, dst = tile(0, 0), pl.make_tile(ROW, addr=256)
            pl.load(src, x, [pl.get_block_idx(), 0])
            even_lanes(src, dst)
            order(V, MTE3)
            pl.set_validshape(dst, [1, 33 if pl.get_block_idx() == LAST else 32])
            pl.store(out, dst, [pl.get_block_idx(), 0])

    x, plain, checked = random(LAST + 1, 64), zeros(LAST + 1, 64), zeros(LAST + 1, 64)
    kernel[None, LAST + 1](x, plain)
    (finding,) = findings_of(kernel[None, LAST + 1], x, checked)
    assert f"element [{LAST}, 32]" in finding.message
    assert finding.count == 1
    np.testing.assert_array_equal(checked[:, :32], 2 * x[:, ::2])
    np.testing.assert_array_equal(checked, plain)


@finds("out-of-bounds", "warning", match="a write leaves tile")
def test_a_count_in_an_element_of_a_struct_array(cured):
    @pl.vector_function
    def fill(dst, task):
        for i in pl.range(task.count):
            vf.store_align(dst, vf.full(task.value), vf.create_mask(), 64 * i)  # here

    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            dst, tasks = tile(0, 0), pl.struct_array(2, "Task", count=0, value=0.0)
            for i in pl.range(LAST + 1):
                tasks[1].count = 1 if cured else 1 + i // LAST
                fill(dst, tasks[1])

    kernel(zeros(1, 1))


@finds("uninitialized")
def test_a_tile_that_only_the_last_call_picks(cured):
    @pl.vector_function
    def copy(dst, filled, unwritten, which):
        value = vf.load_align((filled, unwritten)[which], 0)  # here
        vf.store_align(dst, value, vf.create_mask())

    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            dst, filled, unwritten = tile(0, 0), tile(256, 1), tile(512, 2)
            pl.expands(filled, 1.0)
            for i in pl.range(LAST + 1):
                copy(dst, filled, unwritten, 0 if cured else i // LAST)
            pl.store(out, dst, [0, 0])  # here

    kernel(zeros(1, 64))


def tail_of(row, x, i):
    pl.set_validshape(row, [1, 40])
    pl.load(row, x, [i, 0])
    pl.set_validshape(row, [1, 64])


def spoilt_rows(kernel, *arguments):
    """The first row of `out` that gets garbage, and how many do."""
    (finding,) = findings_of(kernel, *arguments)
    return int(re.search(r"`out`, elements? \[(\d+),", finding.message)[1]), finding.count


MANY = 12


@pytest.mark.parametrize("in_registers", [False, True])
@pytest.mark.parametrize("kept_in", [[MANY - 1], [0], range(MANY - 1)], ids=str)
def test_garbage_that_loaded_data_selects_in_some_repeats(in_registers, kept_in):
    @pl.vector_function
    def choose(dst, src, keep):
        every = vf.create_mask()
        wanted = vf.gt(vf.load_align(keep), 0.5, every)
        vf.store_align(dst, vf.select(vf.load_align(src), vf.full(0.0), wanted), every)

    @pl.jit
    def kernel(x: Floats, keep: Floats, out: Floats):
        with pl.section_vector():
            row, weights, result, scratch = tile(0, 0), tile(256, 1), tile(512, 2), tile(1024, 4)
            bits = tile(768, 3, [1, 32], pl.DT_UINT8)
            for i in pl.range(MANY):
                tail_of(row, x, i)
                pl.load(weights, keep, [i, 0])
                if in_registers:
                    choose(result, row, weights)
                else:
                    pl.gt(bits, weights, 0.5)
                    pl.select(result, bits, row, 0.0, scratch)
                pl.store(out, result, [i, 0])

    keep = zeros(MANY, 64)
    keep[list(kept_in), 50] = 1
    assert spoilt_rows(kernel, random(MANY, 40), keep, zeros(MANY, 64)) == (kept_in[0], len(kept_in))


def test_stale_numbers_that_only_the_last_repeat_gives_a_weight():
    @pl.jit
    def kernel(x: Floats, weights: Floats, out: Floats):
        with pl.section_vector():
            row, factors, result = tile(0, 0), tile(256, 1), tile(512, 2)
            pl.load(row, weights, [0, 0])
            for i in pl.range(MANY):
                pl.system.bar_mte2()
                tail_of(row, x, i)
                pl.load(factors, weights, [i, 0])
                pl.mul(result, row, factors)
                pl.store(out, result, [i, 0])

    weights = zeros(MANY, 64)
    weights[-1, 50] = 2
    assert spoilt_rows(kernel, random(MANY, 40), weights, zeros(MANY, 64)) == (MANY - 1, 1)


def test_a_mask_that_only_the_last_call_widens_over_garbage():
    @pl.vector_function
    def keep_first(dst, src, count):
        every = vf.create_mask()
        wanted = vf.lt(vf.arange(0, dtype=pl.DT_INT32), count, every)
        vf.store_align(dst, vf.select(vf.load_align(src), vf.full(0.0), wanted), every)

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row, result = tile(0, 0), tile(256, 1)
            for i in pl.range(MANY):
                tail_of(row, x, i)
                keep_first(result, row, 40 + i // (MANY - 1))
                pl.store(out, result, [i, 0])

    assert spoilt_rows(kernel, random(MANY, 40), zeros(MANY, 64)) == (MANY - 1, 1)


@pytest.mark.parametrize("seed", range(12))
def test_repeats_leave_the_same_garbage_as_replays(seed):
    """Notes switch the memo off. Tiles of four rows go through random steps, with tails of two widths."""
    rng = np.random.default_rng(seed)
    steps = rng.integers([0, 1, 0, 0], [5, 3, 3, 3], (5, 4)).tolist()

    @pl.vector_function
    def first_lanes(dst, src, count):
        for row in pl.range(4):
            mask = vf.update_mask(count)
            vf.store_align(dst, vf.muls(vf.load_align(src, 64 * row), 0.5, mask), vf.create_mask(), 64 * row)

    def step(tiles, width, choice):
        kind, to, a, b = choice
        if kind == 0:
            pl.add(tiles[to], tiles[a], tiles[b])
        elif kind == 1:
            pl.abs(tiles[to][:, :32], tiles[a][:, 32:] if to != a else tiles[a][:, :32])
        elif kind == 2:
            pl.expands(tiles[to][:2, :], 1.0)
        else:
            first_lanes(tiles[to], tiles[a], width + 3 * (kind - 3))

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            tiles = [tile(0, 0, [4, 64]), tile(1024, 1, [4, 64]), tile(2048, 2, [4, 64])]
            for i in pl.range(MANY):
                width = 24 if i % 3 == 0 else 40
                pl.expands(tiles[1], 2.0)
                pl.expands(tiles[2], 2.0)
                pl.set_validshape(tiles[0], [4, width])
                pl.load(tiles[0], x, [4 * i, 0])
                pl.set_validshape(tiles[0], [4, 64])
                step(tiles, width, steps[0])
                step(tiles, width, steps[1])
                step(tiles, width, steps[2])
                step(tiles, width, steps[3])
                step(tiles, width, steps[4])
                pl.store(out, tiles[0], [12 * i, 0])
                pl.store(out, tiles[1], [12 * i + 4, 0])
                pl.store(out, tiles[2], [12 * i + 8, 0])

    def verdict(**options):
        found = findings_of(kernel, random(4 * MANY, 40), zeros(12 * MANY, 64), **options)
        return sorted((one.severity, one.message, one.count) for one in found if one.code == "uninitialized")

    assert verdict() == verdict(notes=True) != []


@pytest.mark.parametrize("width", [64, 40])
def test_more_tiles_take_no_more_observing_or_replays(width):
    @pl.vector_function
    def scale(dst, src, task):
        every = vf.create_mask()
        codes = vf.load_align(src, 0, dist=pl.LoadDist.UNPK4, dtype=pl.DT_INT8)
        vf.store_align(
            dst + 64, vf.astype(vf.astype(codes, every, dtype=pl.DT_FP16), every, dtype=pl.DT_FP32), every
        )
        vf.store_align(dst, vf.muls(vf.load_align(src, 0), task.factor, every), vf.update_mask(task.count))

    @pl.jit
    def kernel(
        x: pl.Tensor[[pl.DYNAMIC, width], pl.DT_FP32], out: pl.Tensor[[pl.DYNAMIC, width], pl.DT_FP32]
    ):
        with pl.section_vector():
            row, result, task = tile(0, 0), tile(256, 1, [1, 128]), pl.struct("Task", factor=0.0, count=64)
            for i in pl.range(x.shape[0]):
                pl.load(row[:, :width], x, [i, 0])
                pl.exp(row, row)
                task.factor = task.factor + 1.0
                scale(result, row, task)
                pl.store(out, result[:, :width], [i, 0])

    first, few, many = (effort_of(kernel, random(rows, width), zeros(rows, width)) for rows in (8, 8, 64))
    assert few == many
    assert many.observed_calls < first.observed_calls <= 3
    assert (many.replayed_steps > 0) == (width < 64)
