"""In a loop's tail, the old rows of a result are stale, but not those of a state or under a patch."""

import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.checking import Floats, findings_of, random, slots, tile, zeros

FULL = [8, 64]


def tiles():
    return pl.make_tuple(
        rows=tile(0, 0, FULL),
        result=tile(2048, 1, FULL),
        other=tile(4096, 2, FULL),
        scratch=tile(6144, 3, FULL),
        pair=slots(8192, [4, 5], FULL),
        sums=tile(12288, 6),
    )


def narrow(t, rows, columns=64):
    pl.set_validshape(t.rows, [rows, columns])
    pl.set_validshape(t.result, [rows, columns])
    pl.set_validshape(t.other, [rows, columns])
    pl.set_validshape(t.pair[0], [rows, columns])
    pl.set_validshape(t.pair[1], [rows, columns])


def sum_up(t, out, row):
    pl.sum(t.sums, t.result, t.scratch, dim=1)
    pl.store(out, t.sums, [row, 0])


def verdict(kernel):
    return {(found.code, found.severity) for found in findings_of(kernel, random(24, 64), zeros(24, 64))}


def verdict_of_a_tail(step, sums_whole_tile):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            t = tiles()
            pl.load(t.result, x, [0, 0])
            pl.load(t.other, x, [0, 0])
            pl.load(t.pair[0], x, [0, 0])
            for trip in pl.range(3):
                narrow(t, 8 if trip < 2 else 5)
                step(t, x, trip)
                if sums_whole_tile:
                    pl.set_validshape(t.result, FULL)
                sum_up(t, out, trip)

    return verdict(kernel)


def reuse_of_the_input(t, x, trip):
    pl.load(t.rows, x, [trip, 0])
    pl.exp(t.result, t.rows)
    pl.mul(t.rows, t.result, 2.0)


def reuse_of_the_sums(t, x, trip):
    pl.load(t.rows, x, [trip, 0])
    pl.sum(t.sums, t.rows, t.scratch, dim=1)
    pl.expand_sub(t.other, t.rows, t.sums, dim=1)
    pl.mul(t.result, t.other, t.other)


def reuse_of_a_slot(t, x, trip):
    rows = t.pair.next()
    pl.load(rows, x, [trip, 0])
    pl.exp(t.result, rows)
    pl.mul(rows, t.result, 2.0)


def a_load_on_either_way(t, x, trip):
    if trip == 0:
        pl.expands(t.rows, 1.0)
    else:
        pl.load(t.rows, x, [trip, 0])
    for _ in pl.range(trip):
        pl.add(t.other, t.other, t.rows)
    pl.exp(t.result, t.rows)
    pl.mul(t.rows, t.result, 2.0)


@pytest.mark.parametrize(
    "step", [reuse_of_the_input, reuse_of_the_sums, reuse_of_a_slot, a_load_on_either_way]
)
def test_a_tile_that_is_filled_afresh_makes_no_running_value(step):
    assert verdict_of_a_tail(step, sums_whole_tile=True) == {("uninitialized", "error")}
    assert not verdict_of_a_tail(step, sums_whole_tile=False)


def cleared_in_the_first_trip(t, x, trip):
    if trip == 0:
        pl.expands(t.other, 0.0)
    pl.add(t.result, t.other, 1.0)
    pl.move(t.other, t.result)


def cleared_before_an_inner_loop(t, x, trip):
    pl.expands(t.other, 0.0)
    for _ in pl.range(2):
        pl.add(t.result, t.other, 1.0)
        pl.move(t.other, t.result)


def added_to_new_rows(t, x, trip):
    pl.load(t.rows, x, [trip, 0])
    pl.add(t.rows, t.rows, t.result)
    pl.mul(t.result, t.rows, 0.5)


def kept_in_the_other_slot(t, x, trip):
    pl.load(t.pair[1], x, [trip, 0])
    pl.add(t.result, t.pair[0], t.pair[1])
    pl.move(t.pair[0], t.result)


def kept_beside_a_slice(t, x, trip):
    pl.expands(t.other[:1, :], 1.0)
    pl.mul(t.result, t.other, 0.5)
    pl.move(t.other, t.result)


def kept_beside_an_insertion(t, x, trip):
    pl.load(t.rows, x, [trip, 0])
    pl.insert(t.other, t.rows[:1, :], [1, 0])
    t.other[0, 0] = 1.0
    pl.mul(t.result, t.other, 0.5)
    pl.move(t.other, t.result)


@pl.vector_function
def copy_first_row(dst, src):
    vf.store_align(dst, vf.load_align(src), vf.create_mask(dtype=pl.DT_FP32))


def passed_by_a_vector_function(t, x, trip):
    pl.load(t.rows, x, [trip, 0])
    copy_first_row(t.rows, t.result)
    pl.mul(t.result, t.rows, 0.5)


@pytest.mark.parametrize(
    "step",
    [
        cleared_in_the_first_trip,
        cleared_before_an_inner_loop,
        added_to_new_rows,
        kept_in_the_other_slot,
        kept_beside_a_slice,
        kept_beside_an_insertion,
        passed_by_a_vector_function,
    ],
)
def test_a_running_value_keeps_its_other_rows(step):
    assert not verdict_of_a_tail(step, sums_whole_tile=True)


def compute(t, x):
    pl.exp(t.result, t.rows)


def load_and_scale(t, x):
    pl.load(t.result, x, [0, 0])
    pl.mul(t.result, t.result, 0.5)


def mask(t):
    pl.expands(t.result, 0.0)


def negate(t):
    pl.neg(t.result, t.rows)


@pytest.mark.parametrize("make", [compute, load_and_scale])
@pytest.mark.parametrize(("patch", "most"), [(mask, 8), (mask, 6), (negate, 6)])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_patch_may_shrink(make, patch, most, axis):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            t = tiles()
            pl.load(t.rows, x, [0, 0])
            for trip in pl.range(3):
                make(t, x)
                sum_up(t, out, trip)
                narrow(t, most - trip if axis == 0 else 8, 64 if axis == 0 else 8 * (most - trip))
                patch(t)
                narrow(t, 8)
                sum_up(t, out, 3 + trip)

    assert not verdict(kernel)


@pytest.mark.parametrize("rows", [5, 8])
def test_a_total_that_is_cleared_only_in_part(rows):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            t = tiles()
            for trip in pl.range(2):
                pl.expands(t.result[: 8 if trip == 0 else rows, :], 0.0)
                pl.load(t.rows, x, [trip, 0])
                pl.add(t.result, t.result, t.rows)
                sum_up(t, out, trip)

    assert verdict(kernel) == ({("uninitialized", "error")} if rows < 8 else set())
