"""A vector function call that repeats an earlier one is not followed step by step, yet hides nothing."""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.checking import (
    MTE2,
    MTE3,
    ROW,
    Floats,
    Integers,
    V,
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
