"""A quantised linear layer: INT8 operands, an INT32 bias, and a scale for each output channel.

The sum is exact in INT32. The fixpipe multiplies each column by its own scale on the way out, and
rounds and saturates to INT8.
"""

import numpy as np

import pypto_pro.language as pl

ROWS, DEPTH, CHANNELS = 64, 256, 128
SIGNED_OUTPUT = 1 << 46


def tile(space, shape, dtype, address, mutex, layout=None):
    kind = pl.TileType(shape=shape, dtype=dtype, target_memory=space, layout=layout, compact=1)
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=[mutex]).next()


@pl.jit
def linear(
    x: pl.Tensor[[pl.DYNAMIC, DEPTH], pl.DT_INT8],
    weights: pl.Tensor[[CHANNELS, DEPTH], pl.DT_INT8],
    bias: pl.Tensor[[1, CHANNELS], pl.DT_INT32],
    words: pl.Tensor[[1, CHANNELS], pl.DT_INT64],
    out: pl.Tensor[[pl.DYNAMIC, CHANNELS], pl.DT_INT8],
):
    with pl.section_cube():
        # Weights are stored [out, in]. A ZN tile and a descending order transpose them for free.
        weights_l1 = tile(pl.MemorySpace.Mat, [DEPTH, CHANNELS], pl.DT_INT8, 0x0000, 0, pl.ZN)
        right = tile(pl.MemorySpace.Right, [DEPTH, CHANNELS], pl.DT_INT8, 0, 1)
        pl.load(weights_l1, weights, [0, 0], order=[1, 0])
        pl.move(right, weights_l1)

        bias_l1 = tile(pl.MemorySpace.Mat, [1, CHANNELS], pl.DT_INT32, 0x8000, 2)
        bias_row = tile(pl.MemorySpace.Bias, [1, CHANNELS], pl.DT_INT32, 0, 3)
        pl.load(bias_l1, bias, [0, 0])
        pl.move(bias_row, bias_l1)

        words_l1 = tile(pl.MemorySpace.Mat, [1, CHANNELS], pl.DT_INT64, 0x9000, 4, pl.ND)
        scales = tile(pl.MemorySpace.Scaling, [1, CHANNELS], pl.DT_INT64, 0, 5)
        pl.load(words_l1, words, [0, 0])
        pl.move(scales, words_l1)

        x_l1 = tile(pl.MemorySpace.Mat, [ROWS, DEPTH], pl.DT_INT8, 0xA000, 6)
        left = tile(pl.MemorySpace.Left, [ROWS, DEPTH], pl.DT_INT8, 0, 7)
        acc = tile(pl.MemorySpace.Acc, [ROWS, CHANNELS], pl.DT_INT32, 0, 8)
        for row in pl.range(pl.get_block_idx() * ROWS, x.shape[0], pl.get_block_num() * ROWS):
            rows = pl.min(ROWS, x.shape[0] - row)
            pl.set_validshape(x_l1, [rows, DEPTH])
            pl.set_validshape(left, [rows, DEPTH])
            pl.set_validshape(acc, [rows, CHANNELS])
            pl.load(x_l1, x, [row, 0])
            pl.move(left, x_l1)
            pl.matmul(acc, left, right, bias_row)
            pl.store(out, acc, [row, 0], scale=scales)


def main(rows=500, cores=4):
    rng = np.random.default_rng(0)
    x = rng.integers(-128, 128, (rows, DEPTH), np.int8)
    weights = rng.integers(-128, 128, (CHANNELS, DEPTH), np.int8)
    bias = rng.integers(-50_000, 50_000, (1, CHANNELS), np.int32)
    # A word holds the scale's FP32 bits, of which the hardware ignores the lowest 13.
    scale_bits = rng.uniform(2e-4, 1e-3, (1, CHANNELS)).astype(np.float32).view(np.uint32) & 0xFFFFE000
    out = np.empty((len(x), CHANNELS), np.int8)
    linear[None, cores](x, weights, bias, scale_bits.astype(np.int64) | SIGNED_OUTPUT, out)

    sums = x.astype(np.int32) @ weights.T + bias
    scaled = sums.astype(np.float32) * scale_bits.view(np.float32)
    np.testing.assert_array_equal(out, np.clip(np.rint(scaled), -128, 127))
    print("the INT8 layer equals NumPy's")


if __name__ == "__main__":
    main()
