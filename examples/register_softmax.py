"""Row softmax in registers, with rows of any width up to 1024, on 8 Vector cores."""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

LANES = 64  # FP32 values in a register
TILE_ROWS, TILE_COLUMNS = 8, 1024
Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]


@pl.vector_function
def softmax_rows(x, y, rows, columns):
    every = vf.create_mask()
    steps = (columns + LANES - 1) // LANES
    for row in pl.range(rows):
        peak = vf.full(-3.0e38)
        for i in pl.range(steps):
            # Loads have no mask, so the last one brings garbage. MERGING keeps it out of `peak`.
            mask = vf.update_mask(pl.min(LANES, columns - i * LANES))
            value = vf.load_align(x, [row, i * LANES])
            peak = vf.max(peak, value, mask, mode=pl.MergeMode.MERGING)
        peak = vf.reduce_max(peak, every)
        peak = vf.full(peak, every)  # lane 0 in every lane

        total = vf.full(0.0)
        for i in pl.range(steps):
            mask = vf.update_mask(pl.min(LANES, columns - i * LANES))
            value = vf.load_align(x, [row, i * LANES])
            value = vf.exp_sub(value, peak, mask)  # inactive lanes become 0
            total = vf.add(total, value, every)
            vf.store_align(y, value, mask, [row, i * LANES])
        total = vf.reduce_sum(total, every)
        total = vf.full(total, every)

        vf.mem_bar(pl.MemBarMode.VST_VLD)  # the loads below read the stores above
        for i in pl.range(steps):
            mask = vf.update_mask(pl.min(LANES, columns - i * LANES))
            value = vf.load_align(y, [row, i * LANES])
            value = vf.div(value, total, mask)
            vf.store_align(y, value, mask, [row, i * LANES])


@pl.jit(auto_mutex=True)
def softmax(x: Matrix, y: Matrix):
    block = pl.TileType(
        shape=[TILE_ROWS, TILE_COLUMNS],
        dtype=pl.DT_FP32,
        target_memory=pl.MemorySpace.Vec,
        valid_shape=[-1, -1],
    )
    inputs = pl.make_tile_group(type=block, addrs=0x00000, mutex_ids=[0, 1])
    outputs = pl.make_tile_group(type=block, addrs=0x10000, mutex_ids=[2, 3])
    with pl.section_vector():
        for first in pl.range(pl.get_block_idx() * TILE_ROWS, x.shape[0], pl.get_block_num() * TILE_ROWS):
            rows = pl.min(TILE_ROWS, x.shape[0] - first)
            source = inputs.next()
            target = outputs.next()
            pl.set_validshape(source, [rows, x.shape[1]])
            pl.set_validshape(target, [rows, x.shape[1]])
            pl.load(source, x, [first, 0])
            softmax_rows(source, target, rows, x.shape[1])
            pl.store(y, target, [first, 0])


def main(rows=203, columns=1000, cores=8):
    x = np.random.default_rng(0).normal(size=(rows, columns)).astype(np.float32)
    y = np.empty_like(x)
    softmax[None, cores](x, y)
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    np.testing.assert_allclose(y, powers / powers.sum(axis=1, keepdims=True), rtol=1e-5)
    print("softmax matches NumPy")


if __name__ == "__main__":
    main()
