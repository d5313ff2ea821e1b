"""Layer normalisation of FP16 rows whose length is no multiple of a register.

The statistics are FP32. The last register of a row is only partly filled, so every step runs under a
mask made from the number of elements that are left. A masked-off result lane is 0, which is just what
the running sums need.
"""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

MAX_COLS = 1024
LANES = 64  # of FP32
EPSILON = 1e-5

Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16]


def row_slots(address, mutex_ids):
    # A load moves a whole register even from the row's end, so the tile has room to spare.
    row = pl.TileType(
        shape=[1, MAX_COLS + LANES], dtype=pl.DT_FP16, target_memory=pl.MemorySpace.Vec, valid_shape=[-1, -1]
    )
    return pl.make_tile_group(type=row, addrs=address, mutex_ids=mutex_ids)


@pl.vector_function
def load_widened(wide, tile, at, live):
    """Fills `wide`: registers are passed by reference, and assignment writes them in place."""
    # UNPK_B16 puts 64 halves into the even lanes, where a widening conversion reads them.
    halves = vf.load_align(tile, at, dist=pl.LoadDist.UNPK_B16)
    wide = vf.astype(halves, live, dtype=pl.DT_FP32)  # noqa: F841


@pl.vector_function
def average_lanes(sums, count):
    """Turns per-lane sums into their mean over `count` elements, in every lane."""
    everything = vf.create_mask(dtype=pl.DT_FP32)
    total = vf.reduce_sum(sums, everything)
    sums = vf.div(vf.full(total, everything), vf.full(count, dtype=pl.DT_FP32), everything)


@pl.vector_function
def normalise(out, row, scale, shift, cols):
    everything = vf.create_mask(dtype=pl.DT_FP32)
    x = vf.full(0.0, dtype=pl.DT_FP32)
    parameter = vf.full(0.0, dtype=pl.DT_FP32)

    mean = vf.full(0.0, dtype=pl.DT_FP32)
    for at in pl.range(0, cols, LANES):
        load_widened(x, row, at, vf.update_mask(cols - at, dtype=pl.DT_FP32))
        mean = vf.add(mean, x, everything)  # under the tail's mask, the other lanes' sums would be lost
    average_lanes(mean, cols)

    variance = vf.full(0.0, dtype=pl.DT_FP32)
    for at in pl.range(0, cols, LANES):
        live = vf.update_mask(cols - at, dtype=pl.DT_FP32)
        load_widened(x, row, at, live)
        x = vf.sub(x, mean, live)
        variance = vf.mul_add_dst(x, x, everything)
    average_lanes(variance, cols)
    deviation = vf.sqrt(vf.adds(variance, EPSILON, everything), everything)

    for at in pl.range(0, cols, LANES):
        live = vf.update_mask(cols - at, dtype=pl.DT_FP32)
        load_widened(x, row, at, live)
        x = vf.div(vf.sub(x, mean, live), deviation, live)
        load_widened(parameter, scale, at, live)
        x = vf.mul(x, parameter, live)
        load_widened(parameter, shift, at, live)
        halves = vf.astype(vf.add(x, parameter, live), live, dtype=pl.DT_FP16)
        vf.store_align(out + at, halves, live, dist=pl.StoreDist.PACK_B32)


@pl.jit
def layer_norm(x: Matrix, gamma: Matrix, beta: Matrix, out: Matrix):
    with pl.section_vector():
        cols = x.shape[1]
        rows, results = row_slots(0x0000, [0, 1]), row_slots(0x2000, [2, 3])
        scale, shift = row_slots(0x4000, [4]).next(), row_slots(0x5000, [5]).next()
        pl.set_validshape(scale, [1, cols])
        pl.set_validshape(shift, [1, cols])
        pl.load(scale, gamma, [0, 0])
        pl.load(shift, beta, [0, 0])
        for i in pl.range(pl.get_block_idx(), x.shape[0], pl.get_block_num()):
            row, result = rows.next(), results.next()
            pl.set_validshape(row, [1, cols])
            pl.set_validshape(result, [1, cols])
            pl.load(row, x, [i, 0])
            normalise(result, row, scale, shift, cols)
            pl.store(out, result, [i, 0])


def main(rows=50, cols=1000, cores=8):
    rng = np.random.default_rng(0)
    x = rng.normal(3, 2, (rows, cols)).astype(np.float16)
    gamma, beta = rng.normal(1, 0.2, (2, 1, cols)).astype(np.float16)
    out = np.empty_like(x)
    layer_norm[None, cores](x, gamma, beta, out)
    exact = x.astype(np.float64)
    normal = (exact - exact.mean(1, keepdims=True)) / np.sqrt(exact.var(1, keepdims=True) + EPSILON)
    np.testing.assert_allclose(out, normal * gamma + beta, rtol=1e-3, atol=1e-5)
    print("layer norm agrees with NumPy")


if __name__ == "__main__":
    main()
