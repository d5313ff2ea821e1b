"""Quantises each row of a matrix to FP8 E4M3, with a scale that maps its largest magnitude to 448.

A narrowing conversion does not compact: 64 floats become one byte in every four of a register. The
PACK4 store closes the gaps.
"""

import ml_dtypes
import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

ROWS, COLS = 8, 512  # of a tile
LANES = 64
LARGEST_FP8 = 448.0


def slots(shape, dtype, address, mutex_ids):
    tile = pl.TileType(shape=shape, dtype=dtype, target_memory=pl.MemorySpace.Vec)
    return pl.make_tile_group(type=tile, addrs=address, mutex_ids=mutex_ids)


@pl.vector_function
def quantise_rows(codes, scales, values, rows):
    everything = vf.create_mask(dtype=pl.DT_FP32)
    largest_code = vf.full(LARGEST_FP8, dtype=pl.DT_FP32)
    for row in pl.range(rows):
        peaks = vf.full(1e-4, dtype=pl.DT_FP32)  # a floor, for a row of zeros
        for col in pl.range(0, COLS, LANES):
            x = vf.load_align(values, row * COLS + col)
            peaks = vf.max(peaks, vf.abs(x, everything), everything)
        # The maximum arrives in lane 0, and `full` copies it to the others.
        peak = vf.full(vf.reduce_max(peaks, everything), everything)
        scale = vf.div(peak, largest_code, everything)
        vf.store_align(scales + row, scale, everything, dist=pl.StoreDist.FIRST_ELEMENT_B32)
        for col in pl.range(0, COLS, LANES):
            x = vf.load_align(values, row * COLS + col)
            spread = vf.astype(vf.div(x, scale, everything), everything, dtype=pl.DT_FP8E4M3FN)
            vf.store_align(codes + row * COLS + col, spread, everything, dist=pl.StoreDist.PACK4_B32)


@pl.jit
def quantise(
    x: pl.Tensor[[pl.DYNAMIC, COLS], pl.DT_FP32],
    codes: pl.Tensor[[pl.DYNAMIC, COLS], pl.DT_FP8E4M3FN],
    scales: pl.Tensor[[1, pl.DYNAMIC], pl.DT_FP32],
):
    with pl.section_vector():
        x_tiles = slots([ROWS, COLS], pl.DT_FP32, 0x0000, [0, 1])
        code_tiles = slots([ROWS, COLS], pl.DT_FP8E4M3FN, 0x8000, [2, 3])
        scale_tiles = slots([1, ROWS], pl.DT_FP32, 0xA000, [4, 5])
        for row in pl.range(pl.get_block_idx() * ROWS, x.shape[0], pl.get_block_num() * ROWS):
            rows = pl.min(ROWS, x.shape[0] - row)
            pl.set_validshape(x_tiles.next(), [rows, COLS])
            pl.set_validshape(code_tiles.next(), [rows, COLS])
            pl.set_validshape(scale_tiles.next(), [1, rows])
            pl.load(x_tiles.current(), x, [row, 0])
            quantise_rows(code_tiles.current(), scale_tiles.current(), x_tiles.current(), rows)
            pl.store(codes, code_tiles.current(), [row, 0])
            pl.store(scales, scale_tiles.current(), [0, row])


def main(rows=99, cores=4):
    rng = np.random.default_rng(0)
    x = (rng.standard_normal((rows, COLS)) * rng.lognormal(0, 3, (rows, 1))).astype(np.float32)
    codes, scales = np.empty(x.shape, ml_dtypes.float8_e4m3fn), np.empty((1, len(x)), np.float32)
    quantise[None, cores](x, codes, scales)
    expected_scales = np.abs(x).max(1, keepdims=True).clip(1e-4) / np.float32(LARGEST_FP8)
    np.testing.assert_array_equal(scales.T, expected_scales)
    np.testing.assert_array_equal(
        codes.view(np.uint8), (x / expected_scales).astype(codes.dtype).view(np.uint8)
    )
    print("FP8 codes and scales equal NumPy's, bit for bit")


if __name__ == "__main__":
    main()
