"""A softmax of 128 x 128 on one core. The published cycles are those of pipe V alone."""

from __future__ import annotations

import pypto_pro.language as pl
from benchmarks.published.timing import Timing, launching, tensor, tile_type
from pypto_pro.language import Vf as vf

LANES = 64
SIDE = 128
MHZ = 1650
CALLS = 200  # so that the launch's own time does not count


def in_registers(together, rebuilds_mask):
    @pl.vector_function
    def softmax(out, x, width):
        full, registers = vf.create_mask(dtype=pl.DT_FP32), width // LANES
        mask = vf.create_mask(dtype=pl.DT_FP32)
        for row in pl.range(0, SIDE * SIDE, together * SIDE):
            a, b = vf.full(-1e30), vf.full(-1e30)
            for i in pl.range(registers):
                if pl.constexpr(rebuilds_mask):
                    mask = vf.update_mask(width - i * LANES, dtype=pl.DT_FP32)
                a = vf.max(a, vf.load_align(x, row + i * LANES), mask)
                if pl.constexpr(together == 2):
                    b = vf.max(b, vf.load_align(x, row + SIDE + i * LANES), mask)
            a = vf.full(vf.reduce_max(a, full), full)
            if pl.constexpr(together == 2):
                b = vf.full(vf.reduce_max(b, full), full)
            for i in pl.range(registers):
                at = row + i * LANES
                if pl.constexpr(rebuilds_mask):
                    mask = vf.update_mask(width - i * LANES, dtype=pl.DT_FP32)
                vf.store_align(out + at, vf.exp_sub(vf.load_align(x, at), a, mask), mask)
                if pl.constexpr(together == 2):
                    vf.store_align(out + at + SIDE, vf.exp_sub(vf.load_align(x, at + SIDE), b, mask), mask)
        vf.mem_bar(mode=pl.MemBarMode.VST_VLD)
        for row in pl.range(0, SIDE * SIDE, together * SIDE):
            a, b = vf.full(0.0), vf.full(0.0)
            for i in pl.range(registers):
                if pl.constexpr(rebuilds_mask):
                    mask = vf.update_mask(width - i * LANES, dtype=pl.DT_FP32)
                a = vf.add(a, vf.load_align(out, row + i * LANES), mask)
                if pl.constexpr(together == 2):
                    b = vf.add(b, vf.load_align(out, row + SIDE + i * LANES), mask)
            a = vf.full(vf.reduce_sum(a, full), full)
            if pl.constexpr(together == 2):
                b = vf.full(vf.reduce_sum(b, full), full)
            for i in pl.range(registers):
                at = row + i * LANES
                if pl.constexpr(rebuilds_mask):
                    mask = vf.update_mask(width - i * LANES, dtype=pl.DT_FP32)
                vf.store_align(out + at, vf.div(vf.load_align(out, at), a, mask), mask)
                if pl.constexpr(together == 2):
                    vf.store_align(out + at + SIDE, vf.div(vf.load_align(out, at + SIDE), b, mask), mask)

    @pl.jit
    def kernel(unused: tensor(pl.DT_FP32), width: pl.DT_INT64):
        x, out = (
            pl.make_tile(tile_type(SIDE, SIDE), addr=0),
            pl.make_tile(tile_type(SIDE, SIDE), addr=0x10000),
        )
        with pl.section_vector():
            for _ in pl.range(CALLS):
                softmax(out, x, width)

    return kernel


@pl.jit
def in_tiles(unused: tensor(pl.DT_FP32), width: pl.DT_INT64):
    x, spread = pl.make_tile(tile_type(1, SIDE), addr=0), pl.make_tile(tile_type(1, SIDE), addr=0x1000)
    tmp = pl.make_tile(tile_type(1, SIDE), addr=0x2000)
    column = pl.make_tile(tile_type(8, 1, layout=pl.DN, valid_shape=[1, 1]), addr=0x3000)
    with pl.section_vector():
        for _ in pl.range(10 * SIDE):
            pl.row_max(column, x, tmp)
            pl.row_expand(spread, column)
            pl.sub(x, x, spread)
            pl.exp(x, x)
            pl.row_sum(column, x, tmp)
            pl.row_expand(spread, column)
            pl.div(x, x, spread)


def timings():
    for together, rebuilds, cycles in ((1, True, 3413), (1, False, 3424), (2, True, 2197), (2, False, 1785)):
        name = f"Softmax, {('one row', 'two rows')[together - 1]} a trip, {'new masks' if rebuilds else 'one mask'}"
        launch = launching(in_registers(together, rebuilds), 1, (1, 1), SIDE)
        yield Timing(name, cycles / MHZ, launch, family="softmax", scale=1 / CALLS)
    launch = launching(in_tiles, 1, (1, 1), SIDE)
    yield Timing("Softmax, Tile operations", 44113 / MHZ, launch, True, "softmax", scale=1 / 10)
