"""Running sums along rows, one thread for each element.

Each warp scans its own 32 values with shuffles. The warps' totals go through a tile, where the first
warp scans them in turn.
"""

import numpy as np

import pypto_pro.language as pl

COLS = 1024

Matrix = pl.Tensor[[pl.STATIC, COLS], pl.DT_INT32]


@pl.vector_function(mode="simt")
def warp_scan(value):
    for step in pl.range(0, 5):
        distance = pl.simt.cast(1 << step, pl.DT_UINT32)
        # Outside the `if`: a shuffle can only read lanes that execute it too.
        below = pl.simt.warp_shfl_up(value, distance)
        if pl.simt.lane_id() >= distance:
            value = value + below
    return value


@pl.vector_function(mode="simt", max_threads=COLS)
def scan_rows(x, out, totals):
    t = pl.simt.linear_thread_idx()
    warp = t // 32
    # Every thread of the block makes the same trips, so the barriers may stand in the loop.
    for row in pl.range(pl.simt.block_idx().x, x.shape[0], pl.simt.grid_dim().x):
        value = warp_scan(x[row, t])
        if pl.simt.lane_id() == 31:
            totals[0, warp] = value
        pl.simt.syncthreads()
        if warp == 0:
            totals[0, t] = warp_scan(totals[0, t])
        pl.simt.syncthreads()
        if warp > 0:
            value = value + totals[0, warp - 1]
        out[row, t] = value
        pl.simt.syncthreads()  # before the next row overwrites the totals


@pl.jit
def running_sums(x: Matrix, out: Matrix):
    totals = pl.make_tile(
        pl.TileType(shape=[1, 32], dtype=pl.DT_INT32, target_memory=pl.MemorySpace.Vec), addr=0
    )
    with pl.section_vector():
        scan_rows[COLS](x, out, totals)


def main(rows=20, cores=8):
    x = np.random.default_rng(0).integers(-100, 100, (rows, COLS), dtype=np.int32)
    out = np.empty_like(x)
    running_sums[None, cores](x, out)
    np.testing.assert_array_equal(out, x.cumsum(axis=1))
    print("the scan agrees with NumPy")


if __name__ == "__main__":
    main()
