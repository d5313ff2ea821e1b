"""Tiles that share bytes, by mistake and on purpose."""

import re

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.checking import (
    MTE2,
    Floats,
    Halves,
    V,
    assert_silent,
    findings_of,
    finds,
    order,
    random,
    silent,
    slots,
    tile,
    zeros,
)


def bare(address, shape, dtype=pl.DT_FP32, layout=pl.ND):
    return pl.make_tile(pl.TileType(shape, dtype, layout=layout), addr=address)


@pl.vector_function
def double(dst, src):
    every = vf.create_mask()
    for at in pl.range(0, 128, 64):
        vf.store_align(dst + at, vf.muls(vf.load_align(src, at), 2.0, every), every)


def square_plus_twice(address):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            io = tile(0, 0, [2, 64])
            square, twice, blocker = bare(0x1000, [2, 64]), bare(address, [2, 64]), bare(0x1300, [2, 64])
            pl.load(io, x, [0, 0])
            pl.mul(square, io, io)
            pl.add(twice, io, io)
            pl.abs(blocker, io)
            pl.add(io, square, twice)
            pl.store(out, io, [0, 0])

    x, out = random(2, 64), zeros(2, 64)
    return findings_of(kernel, x, out), np.array_equal(out, x * x + 2 * x)


@pytest.mark.parametrize("address", [0x1000, 0x1020, 0x1100])
def test_the_free_address_cures_it(address):
    (finding,), is_right = square_plus_twice(address)
    assert (finding.code, finding.severity, is_right) == ("tile-overlap", "error", False)
    assert square_plus_twice(int(re.search(r"addr=(\w+)", finding.help)[1], 16)) == ([], True)


@finds("tile-overlap", match=r"elements \[1, 0\] to \[1, 63\]")
def test_a_repeated_vector_function_spoils_a_neighbour_in_a_later_trip(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            io = tile(0, 0, [2, 64])
            kept, other = bare(0x1000, [2, 64]), bare(0x1200 if cured else 0x1100, [2, 64])
            pl.load(io, x, [0, 0])
            for trip in pl.range(3):
                double(other, io)  # here
                if trip == 1:
                    double(kept, io)  # here
            double(io, kept)  # here
            pl.store(out, io, [0, 0])

    kernel(random(2, 64), zeros(2, 64))


@finds("tile-overlap")
def test_a_small_tile_inside_a_large_one(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            rows, result = tile(0, 0, [8, 64]), tile(0x2000, 1, [8, 64])
            top = bare(0x800 if cured else 0x200, [8, 1], layout=pl.DN)
            pl.load(rows, x, [0, 0])  # here
            order(MTE2, V)
            pl.expands(top, 1.0)  # here
            pl.expand_sub(result, rows, top)  # here
            pl.store(out, result, [0, 0])

    kernel(random(8, 64), zeros(8, 64))


@finds("tile-overlap", "warning")
def test_a_row_inside_a_tile_that_is_read_for_its_own_sake(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            rows, row = tile(0, 0, [8, 64]), tile(0x800 if cured else 0x100, 0)
            pl.load(rows, x, [0, 0])  # here
            pl.expands(row, 1.0)  # here
            pl.store(out, rows, [0, 0])  # here
            pl.store(out, row, [8, 0])

    kernel(random(8, 64), zeros(9, 64))


@finds("tile-overlap")
def test_weights_under_a_large_tile(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            weights, rows = tile(0x800 if cured else 0x700, 0), tile(0, 0, [8, 64])
            pl.expands(weights, 2.0)  # here
            pl.load(rows, x, [0, 0])  # here
            pl.store(out, weights, [0, 0])  # here

    kernel(random(8, 64), zeros(1, 64))


def test_a_move_that_pads_past_its_tile_matters_only_if_the_neighbour_is_read():
    @pl.jit
    def kernel(x: Halves, out: Halves, reads: pl.DT_INT32):
        with pl.section_vector():
            rows, neighbour = tile(0x4000, 0, [8, 64], pl.DT_FP16), tile(0x400, 1, [8, 64], pl.DT_FP16)
            pl.load(rows, x, [0, 0])
            pl.load(neighbour, x, [0, 0])
            pl.abs(neighbour, neighbour)
            pl.move(bare(0, [8, 64], pl.DT_FP16, pl.NZ), rows)
            if reads > 0:
                pl.abs(rows, neighbour)

    x = random(8, 64, dtype=np.float16)
    errors = [[f.code for f in findings_of(kernel, x, x, reads) if f.severity == "error"] for reads in (0, 1)]
    assert errors == [[], ["tile-overlap"]]


@silent
def test_a_column_that_is_updated_as_a_row():
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            rows, work = tile(0, 0, [8, 64]), bare(0x1000, [8, 64])
            column, row = bare(0x2000, [8, 1], layout=pl.DN), bare(0x2000, [1, 8])
            pl.expands(row, 0.0)
            for first in pl.range(0, 24, 8):
                pl.load(rows, x, [first, 0])
                pl.sum(column, rows, work, dim=0)
                pl.sqrt(row, row)
                pl.expand_div(rows, rows, column)
                pl.store(out, rows, [first, 0])

    kernel(random(24, 64), zeros(24, 64))


@silent
def test_an_address_is_reused_after_its_last_read():
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            io, early, late = tile(0, 0, [2, 64]), bare(0x1000, [2, 64]), bare(0x1100, [2, 64])
            for first in pl.range(0, 8, 2):
                pl.load(io, x, [first, 0])
                double(early, io)
                double(io, early)
                pl.abs(late, io)
                pl.add(io, late, io)
                pl.store(out, io, [first, 0])

    kernel(random(8, 64), zeros(8, 64))


@pytest.mark.parametrize("shape", [[1, 32], [4, 64]], ids=["inside", "shifted"])
def test_a_tile_is_patched_through_another(shape):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            rows, right_half = tile(0, 0, [4, 64]), bare(128, shape)
            pl.set_validshape(right_half, [shape[0], 32])
            for first in pl.range(0, 8, 4):
                pl.load(rows, x, [first, 0])
                pl.abs(rows, rows)
                pl.expands(right_half, 1.0)
                pl.add(right_half, right_half, 1.0)
                pl.abs(rows, rows)
                pl.store(out, rows, [first, 0])

    assert_silent(kernel, random(8, 64), zeros(8, 64))


@silent
def test_halves_are_swapped_through_views():
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            both, low, high, spare = tile(0, 0, [2, 64]), tile(0, 0), tile(256, 0), bare(0x1000, [1, 64])
            for first in pl.range(0, 8, 2):
                pl.load(both, x, [first, 0])
                pl.abs(spare, low)
                pl.abs(low, high)
                pl.abs(high, spare)
                pl.add(low, low, high)
                pl.store(out, both, [first, 0])

    kernel(random(8, 64), zeros(8, 64))


def scale_rows(weights_at, result_ids):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            weights, row, results = bare(weights_at, [1, 64]), tile(0x1000, 2), slots(0, result_ids)
            pl.load(weights, x, [0, 0])
            for i in pl.range(4):
                pl.load(row, x, [i, 0])
                pl.system.bar_all()
                pl.mul(row, row, weights)
                pl.abs(results.next(), row)
                pl.store(out, results.current(), [i, 0])

    x, out = random(4, 64), zeros(4, 64)
    return findings_of(kernel, x, out), np.array_equal(out, x * x[0])


@pytest.mark.parametrize(
    ("weights_at", "result_ids", "severity"),
    [(0, [0, 1], "error"), (256, [0, 1], "error"), (0, [0], "warning")],
)
def test_weights_are_overwritten_after_their_first_use(weights_at, result_ids, severity):
    findings, is_right = scale_rows(weights_at, result_ids)
    assert {finding.code for finding in findings} == {"tile-overlap"}
    assert severity in {finding.severity for finding in findings}
    assert not is_right
    assert scale_rows(0x200, result_ids) == ([], True)


@finds("tile-overlap")
def test_a_saved_copy_lies_on_what_is_then_updated(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row, top, old = tile(0, 0), bare(0x100, [1, 64]), bare(0x200 if cured else 0x100, [1, 64])
            pl.load(row, x, [0, 0])
            pl.expands(top, 0.0)
            pl.abs(old, top)  # here
            pl.maximum(top, top, row)  # here
            pl.sub(row, old, top)  # here
            pl.store(out, row, [0, 0])

    kernel(random(1, 64), zeros(1, 64))


@silent
def test_an_alias_of_every_slot_is_updated_and_read():
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            bands, flats = slots(0, [0, 1], [2, 64]), slots(0, [0, 1], [1, 128])
            spare, result = bare(0x1000, [1, 128]), bare(0x2000, [2, 64])
            for first in pl.range(0, 8, 2):
                band, flat = bands.next(), flats.next()
                pl.load(band, x, [first, 0])
                pl.abs(result, band)
                pl.expands(flat, 1.0)
                pl.abs(spare, flat)
                pl.store(out, band, [first, 0])

    kernel(random(8, 64), zeros(8, 64))


def test_a_race_through_two_tiles_names_a_free_address():
    def findings(address):
        @pl.jit
        def kernel(x: Floats, out: Floats):
            with pl.section_vector():
                firsts, seconds = slots(0, [0, 1]), slots(address, [2, 3])
                for i in pl.range(4):
                    pl.load(firsts.next(), x, [i, 0])
                    pl.load(seconds.next(), x, [3 - i, 0])
                    pl.add(firsts.current(), firsts.current(), seconds.current())
                    pl.store(out, firsts.current(), [i, 0])

        return findings_of(kernel, random(4, 64), zeros(4, 64))

    (address,) = {re.search(r"addrs=(\w+)", finding.help)[1] for finding in findings(0x100)}
    assert findings(int(address, 16)) == []
