"""A 3 x 3 convolution with a padding of 1, as a matrix product on the Cube cores.

A task is a band of output rows and a group of output channels. `img2col` unfolds the band's input on its way
to L0A, so that each output position is a row, and each tap of each input channel a column.
"""

import numpy as np

import pypto_pro.language as pl

CORES = 32
C0 = 16  # FP16 channels in a block
TAPS = 3 * 3
BAND, MAX_WIDTH = 4, 64
INPUTS, OUTPUTS = 64, 128  # channels at a time
TILE_M, TILE_K = BAND * MAX_WIDTH, 64

Space = pl.MemorySpace
Halves = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC, pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16, pl.NCHW]
Floats = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC, pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32, pl.NCHW]


def two_slots(shape, dtype, space, address, mutex, layout=None, compact=None):
    tile = pl.TileType(shape=shape, dtype=dtype, target_memory=space, layout=layout, compact=compact)
    return pl.make_tile_group(type=tile, addrs=address, mutex_ids=[mutex, mutex + 1])


def cdiv(a, b):
    return (a + b - 1) // b


@pl.jit
def convolution(x: Halves, weights: Halves, out: Floats):
    channels, height, width = x.shape[1], x.shape[2], x.shape[3]
    bands, groups = cdiv(height, BAND), cdiv(out.shape[1], OUTPUTS)
    with pl.section_cube():
        map_shape = [1, INPUTS // C0, BAND + 2, MAX_WIDTH, C0]
        filter_shape = [INPUTS // C0 * TAPS, OUTPUTS // 16, 16, C0]
        maps = two_slots(map_shape, pl.DT_FP16, Space.Mat, 0x00000, 0, layout=pl.NC1HWC0)
        filters = two_slots(filter_shape, pl.DT_FP16, Space.Mat, 0x20000, 2, layout=pl.FRACTAL_Z)
        lefts = two_slots([TILE_M, TILE_K], pl.DT_FP16, Space.Left, 0, 4, compact=1)
        rights = two_slots([TILE_K, OUTPUTS], pl.DT_FP16, Space.Right, 0, 6, compact=1)
        sums = two_slots([TILE_M, OUTPUTS], pl.DT_FP32, Space.Acc, 0, 8, compact=1)

        for task in pl.range(pl.get_block_idx(), x.shape[0] * groups * bands, pl.get_block_num()):
            image, group, row = task // bands // groups, task // bands % groups, task % bands * BAND
            rows, outputs = pl.min(BAND, height - row), pl.min(OUTPUTS, out.shape[1] - group * OUTPUTS)
            # Only the first and the last band are padded above and below; the others load their neighbours' rows.
            top, bottom = 1 if row == 0 else 0, 1 if row + rows == height else 0
            window = pl.Img2ColConfig(
                kernel=[3, 3], stride=[1, 1], dilation=[1, 1], padding=[top, bottom, 1, 1]
            )
            acc = sums.next()
            for channel in pl.range(0, channels, INPUTS):
                blocks = cdiv(pl.min(INPUTS, channels - channel), C0)
                feature_map, kernels = maps.next(), filters.next()
                pl.set_validshape(feature_map, [1, blocks, rows + 2 - top - bottom, width, C0])
                pl.set_validshape(kernels, [blocks * TAPS, cdiv(outputs, 16), 16, C0])
                pl.load(feature_map, x, [image, channel, row - 1 + top, 0])
                pl.load(kernels, weights, [group * OUTPUTS, channel, 0, 0])
                for k in pl.range(0, blocks * TAPS * C0, TILE_K):
                    depth = pl.min(TILE_K, blocks * TAPS * C0 - k)
                    left, right = lefts.next(), rights.next()
                    pl.set_validshape(left, [rows * width, depth])
                    pl.set_validshape(right, [depth, outputs])
                    pl.img2col(left, feature_map, config=window, pos_m=0, pos_k=k)
                    pl.move(right, kernels, [k, 0])
                    if channel == 0 and k == 0:
                        pl.matmul(acc, left, right)
                    else:
                        pl.matmul_acc(acc, acc, left, right)
            pl.set_validshape(acc, [rows * width, outputs])
            pl.store(out, acc, [image, group * OUTPUTS, row, 0])


def main(inputs=70, outputs=150, height=15, width=30):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2, inputs, height, width)).astype(np.float16)  # at most MAX_WIDTH wide
    weights = rng.standard_normal((outputs, inputs, 3, 3)).astype(np.float16)
    out = np.empty((2, outputs, height, width), np.float32)
    convolution[None, CORES](x, weights, out)
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    expected = np.einsum("nchwij,ocij->nohw", windows, weights, optimize=True)
    np.testing.assert_allclose(out, expected, rtol=1e-4, atol=1e-3)
    print(f"a 3 x 3 convolution from {inputs} to {outputs} channels agrees with NumPy")


if __name__ == "__main__":
    main()
