"""A mixed kernel: silu(x @ w), with the product on the Cube core and the epilogue in registers.

The result never visits GM in between. The fixpipe hands each Vector core of the block half of the
rows, and two cross-core events pass the UB slots back and forth.
"""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

ROWS, DEPTH, COLS = 128, 128, 128
HALF = ROWS // 2
LANES = 64
FILLED, FREED = 0, 1  # cross-core events


def slots(space, shape, dtype, address, mutex_ids):
    tile = pl.TileType(shape=shape, dtype=dtype, target_memory=space)
    return pl.make_tile_group(type=tile, addrs=address, mutex_ids=mutex_ids)


@pl.vector_function
def silu(out, sums):
    everything = vf.create_mask(dtype=pl.DT_FP32)
    for at in pl.range(0, HALF * COLS, LANES):
        x = vf.load_align(sums, at)
        decay = vf.exp(vf.neg(x, everything), everything)
        vf.store_align(out, vf.div(x, vf.adds(decay, 1.0, everything), everything), everything, at)


@pl.jit
def matmul_silu(
    x: pl.Tensor[[pl.DYNAMIC, DEPTH], pl.DT_FP16],
    w: pl.Tensor[[DEPTH, COLS], pl.DT_FP16],
    out: pl.Tensor[[pl.DYNAMIC, COLS], pl.DT_FP32],
):
    # Both sides declare this group and call next() equally often, so they agree on the slot.
    handoff = slots(pl.MemorySpace.Vec, [HALF, COLS], pl.DT_FP32, 0, [0, 1])
    stride = pl.get_block_num() * ROWS

    with pl.section_cube():
        x_l1 = slots(pl.MemorySpace.Mat, [ROWS, DEPTH], pl.DT_FP16, 0x0000, [2, 3])
        w_l1 = slots(pl.MemorySpace.Mat, [DEPTH, COLS], pl.DT_FP16, 0x10000, [4]).next()
        x_l0 = slots(pl.MemorySpace.Left, [ROWS, DEPTH], pl.DT_FP16, 0, [5, 6])
        w_l0 = slots(pl.MemorySpace.Right, [DEPTH, COLS], pl.DT_FP16, 0, [7]).next()
        sums = slots(pl.MemorySpace.Acc, [ROWS, COLS], pl.DT_FP32, 0, [8, 9])
        pl.load(w_l1, w, [0, 0])
        pl.move(w_l0, w_l1)
        for row in pl.range(pl.get_block_idx() * ROWS, x.shape[0], stride):
            pl.set_validshape(x_l1.next(), [pl.min(ROWS, x.shape[0] - row), DEPTH])
            pl.load(x_l1.current(), x, [row, 0])
            pl.set_validshape(x_l1.current(), [ROWS, DEPTH])  # rows past the end are never stored
            pl.move(x_l0.next(), x_l1.current())
            pl.matmul(sums.next(), x_l0.current(), w_l0)
            pl.system.wait_cross_core(pipe=pl.PipeType.FIX, event_id=FREED)
            pl.move(handoff.next(), sums.current(), acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
            pl.system.set_cross_core(pipe=pl.PipeType.FIX, event_id=FILLED)
        for _ in pl.range(2):  # leaves the counter at zero for the next kernel
            pl.system.wait_cross_core(pipe=pl.PipeType.FIX, event_id=FREED)

    with pl.section_vector():
        results = slots(pl.MemorySpace.Vec, [HALF, COLS], pl.DT_FP32, 0x10000, [2, 3])
        for _ in pl.range(2):  # both slots start free
            pl.system.set_cross_core(pipe=pl.PipeType.V, event_id=FREED)
        # The Vector cores of block b are numbers 2b and 2b + 1. Both answer every event, even for an empty half.
        for first in pl.range(pl.get_block_idx() // 2 * ROWS, x.shape[0], stride):
            row = first + pl.get_block_idx() % 2 * HALF
            pl.system.wait_cross_core(pipe=pl.PipeType.V, event_id=FILLED)
            silu(results.next(), handoff.next())
            pl.system.set_cross_core(pipe=pl.PipeType.V, event_id=FREED)
            if row < x.shape[0]:
                pl.set_validshape(results.current(), [pl.min(HALF, x.shape[0] - row), COLS])
                pl.store(out, results.current(), [row, 0])


def main(rows=11 * ROWS, cores=3):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, DEPTH)).astype(np.float16)
    w = (rng.standard_normal((DEPTH, COLS)) / 8).astype(np.float16)
    out = np.empty((len(x), COLS), np.float32)
    matmul_silu[None, cores](x, w, out)
    product = x.astype(np.float64) @ w
    np.testing.assert_allclose(out, product / (1 + np.exp(-product)), rtol=1e-4, atol=1e-5)
    print("silu(x @ w) agrees with NumPy")


if __name__ == "__main__":
    main()
