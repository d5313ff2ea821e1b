"""Large matmuls on 32 Cube cores: C++ kernels, timed cold."""

from __future__ import annotations

import ml_dtypes
import numpy as np

import pypto_pro.language as pl
from benchmarks.published.timing import Timing, group, launching, tensor, tile_type

Space = pl.MemorySpace
FP8, SCALE = pl.DT_FP8E4M3FN, pl.DT_FP8E8M0


def half_matmul(phased):
    """A core makes 256 x 256 at a time. The cores lie in 4 rows and 8 columns."""
    half = pl.DT_FP16
    partial, final = (pl.AccPhase.Partial, pl.AccPhase.Final) if phased else (pl.AccPhase.Unspecified,) * 2
    drain = pl.STPhase.Final if phased else pl.STPhase.Unspecified

    @pl.jit
    def kernel(a: tensor(half), b: tensor(half), c: tensor(half)):
        height, width, depth = a.shape[0] // 4, b.shape[0] // 8, a.shape[1]
        with pl.section_cube():
            a_l1 = group(tile_type(256, 256, half, Space.Mat), 0, 0, 2)
            b_l1 = group(tile_type(256, 256, half, Space.Mat, layout=pl.ZN), 0x40000, 2, 2)
            lefts = group(tile_type(256, 64, half, Space.Left), 0, 4, 2)
            rights = group(tile_type(64, 256, half, Space.Right), 0, 6, 2)
            acc = group(tile_type(256, 256, pl.DT_FP32, Space.Acc), 0, 8, 1).next()
            top, left = pl.get_block_idx() % 4 * height, pl.get_block_idx() // 4 * width
            for row in pl.range(top, top + height, 256):
                for col in pl.range(left, left + width, 256):
                    for k in pl.range(0, depth, 256):
                        pl.load(a_l1.next(), a, [row, k])
                        pl.load(b_l1.next(), b, [col, k], order=[1, 0])
                        for step in pl.range(0, 256, 64):
                            pl.move(lefts.next(), a_l1.current(), [0, step])
                            pl.move(rights.next(), b_l1.current(), [step, 0])
                            if k + step == 0:
                                pl.matmul(acc, lefts.current(), rights.current(), phase=partial)
                            elif k + step == depth - 64:
                                pl.matmul_acc(acc, acc, lefts.current(), rights.current(), phase=final)
                            else:
                                pl.matmul_acc(acc, acc, lefts.current(), rights.current(), phase=partial)
                    pl.store(c, acc, [row, col], phase=drain)

    return kernel


@pl.jit
def scaled_matmul(
    a: tensor(FP8),
    b: tensor(FP8),
    a_scales: tensor(SCALE, 3),
    b_scales: tensor(SCALE, 3),
    c: tensor(pl.DT_BF16),
):
    height, width = a.shape[0] // 4, b.shape[0] // 8
    with pl.section_cube():
        a_l1 = group(tile_type(128, 512, FP8, Space.Mat), 0, 0, 2)
        b_l1 = group(tile_type(512, 256, FP8, Space.Mat, layout=pl.ZN), 0x20000, 2, 2)
        as_l1 = group(tile_type(128, 16, SCALE, Space.Mat, layout=pl.ZZ), 0x60000, 4, 2)
        bs_l1 = group(tile_type(16, 256, SCALE, Space.Mat, layout=pl.NN), 0x62000, 6, 2)
        lefts = group(tile_type(128, 128, FP8, Space.Left), [0, 0x8000], 8, 2)
        rights = group(tile_type(128, 256, FP8, Space.Right), [0, 0x8000], 10, 2)
        left_scales = group(tile_type(128, 4, SCALE, Space.ScaleLeft), [0, 0x800], 12, 2)
        right_scales = group(tile_type(4, 256, SCALE, Space.ScaleRight), [0, 0x800], 14, 2)
        sums = group(tile_type(128, 256, pl.DT_FP32, Space.Acc), 0, 16, 2)
        top, first = pl.get_block_idx() % 4 * height, pl.get_block_idx() // 4 * width
        for row in pl.range(top, top + height, 128):
            for col in pl.range(first, first + width, 256):
                acc = sums.next()
                for k in pl.range(0, a.shape[1], 512):
                    pl.load(a_l1.next(), a, [row, k])
                    pl.load(as_l1.next(), a_scales, [row, k // 64, 0])
                    pl.load(b_l1.next(), b, [col, k], order=[1, 0])
                    pl.load(bs_l1.next(), b_scales, [k // 64, col, 0])
                    for step in pl.range(0, 512, 128):
                        left, right = lefts.next(), rights.next()
                        scale_a, scale_b = left_scales.next(), right_scales.next()
                        pl.move(left, a_l1.current(), [0, step])
                        pl.move(scale_a, as_l1.current(), [0, step // 32])
                        pl.move(right, b_l1.current(), [step, 0])
                        pl.move(scale_b, bs_l1.current(), [step // 32, 0])
                        if k + step == 0:
                            pl.matmul_mx(acc, left, right, scale_a, scale_b)
                        else:
                            pl.matmul_mx_acc(acc, acc, left, right, scale_a, scale_b)
                pl.store(c, acc, [row, col])


def timings():
    for name, published, phased in (("with", 2572.0, True), ("without", 2589.1, False)):
        shapes = (1024, 8192, np.float16), (4096, 8192, np.float16), (1024, 4096, np.float16)
        launch = launching(half_matmul(phased), 32, *shapes)
        yield Timing(f"FP16 matmul of 8192, {name} unit flags", published, launch, held_out=True, scale=16)
    for n, published, scale in ((2048, 38.3, 1), (4096, 187.9, 1), (6144, 602.0, 3), (8192, 1474.9, 4)):
        fp8, scales, m = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e8m0fnu, n // scale
        shapes = (m, n, fp8), (n, n, fp8), (m, n // 64, 2, scales), (n // 64, n, 2, scales)
        launch = launching(scaled_matmul, 32, *shapes, (m, n, ml_dtypes.bfloat16))
        yield Timing(f"MX FP8 matmul of {n}", published, launch, held_out=True, scale=scale)
