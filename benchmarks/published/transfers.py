"""Loads alone and the sum of two matrices: C++ kernels, timed cold."""

from __future__ import annotations

import numpy as np

import pypto_pro.language as pl
from benchmarks.published.timing import Timing, group, launching, tensor, tile_type

Halves = tensor(pl.DT_FP16)
SIDE = 12288


def loads(rows, cols, space=pl.MemorySpace.Vec, repeats=1, parts=1):
    """Each core walks its band of rows. With `parts`, it takes a part of the columns at a time."""
    section = pl.section_vector if space == pl.MemorySpace.Vec else pl.section_cube
    width = SIDE // parts

    @pl.jit
    def kernel(x: Halves):
        tile = pl.make_tile(tile_type(rows, cols, pl.DT_FP16, space), addr=0)
        band = x.shape[0] // pl.get_block_num()
        with section():
            for turn in pl.range(parts * repeats):
                first = turn // repeats * width
                for row in pl.range(band * pl.get_block_idx(), band * (pl.get_block_idx() + 1), rows):
                    for col in pl.range(first, first + width, cols):
                        if pl.constexpr(x.shape[1] != SIDE):
                            pl.set_validshape(tile, [rows, pl.min(cols, x.shape[1] - col)])
                        pl.load(tile, x, [row, col])

    return kernel


def matrix_sum(piece, slots, hint=pl.TLoadL2Hint.NormalFirstVictim, by_elements=False):
    kind, room = tile_type(1, piece, pl.DT_FP16), 2 * piece * slots

    @pl.jit
    def kernel(x: Halves, y: Halves, z: Halves):
        xs, ys, zs = group(kind, 0, 0, slots), group(kind, room, 2, slots), group(kind, 2 * room, 4, slots)
        share = x.shape[1] // pl.get_block_num()
        with pl.section_vector():
            end = share * (pl.get_block_idx() + 1)
            for first in pl.range(end - share, end, piece):
                a, b, c, count = xs.next(), ys.next(), zs.next(), pl.min(piece, end - first)
                pl.set_validshape(a, [1, count])
                pl.set_validshape(b, [1, count])
                pl.set_validshape(c, [1, count])
                pl.load(a, x, [0, first], l2_cache_mode=hint)
                pl.load(b, y, [0, first], l2_cache_mode=hint)
                if pl.constexpr(by_elements):
                    for i in pl.range(count):
                        pl.setval(c, i, pl.getval(a, i) + pl.getval(b, i))
                else:
                    pl.add(c, a, b)
                pl.store(z, c, [0, first])

    return kernel


def timings():
    whole, ragged, mat = (SIDE, SIDE, np.float16), (SIDE, SIDE - 1, np.float16), pl.MemorySpace.Mat
    launch = launching(loads(1, 64), 64, (SIDE // 16, SIDE, np.float16))
    yield Timing("Loads of [1, 64]", 884.1, launch, family="loads", scale=16)
    for name, published, kernel, cores, x, family, held_out in (
        ("[64, 64]", 208.6, loads(64, 64), 64, whole, "loads", False),
        ("[64, 1024]", 188.5, loads(64, 1024), 64, whole, "loads", False),
        ("[64, 1024], unaligned", 192.1, loads(64, 1024), 64, ragged, "", True),
        ("[64, 1024], four times", 741.6, loads(64, 1024, repeats=4), 64, whole, "reloads", True),
        (
            "[64, 1024], four times in quarters",
            355.0,
            loads(64, 1024, repeats=4, parts=4),
            64,
            whole,
            "reloads",
            False,
        ),
        ("[64, 256] to L1, unaligned", 206.6, loads(64, 256, mat), 32, ragged, "", True),
        ("[64, 1024] to L1, four times", 732.8, loads(64, 1024, mat, repeats=4), 32, whole, "", True),
    ):
        yield Timing(f"Loads of {name}", published, launching(kernel, cores, x), held_out, family)
    for name, published, kernel, cores, scale, held_out in (
        ("by elements, 1 core", 1_228_475, matrix_sum(4096, 1, by_elements=True), 1, 2048, False),
        ("1 core", 8924, matrix_sum(4096, 1), 1, 16, False),
        ("pieces of 4096", 310.5, matrix_sum(4096, 1), 64, 1, False),
        ("pieces of 21120", 251.7, matrix_sum(21120, 1), 64, 1, True),
        ("two slots", 247.7, matrix_sum(21120, 2), 64, 1, False),
        ("two slots, past L2", 182.0, matrix_sum(21120, 2, pl.TLoadL2Hint.NotAllocKeep), 64, 1, False),
    ):
        launch = launching(kernel, cores, *[(1, 8192**2 // scale, np.float16)] * 3)
        yield Timing(f"Sum, {name}", published, launch, held_out, "sum", scale=scale)
