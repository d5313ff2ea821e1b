"""Threads and registers on one tile: `out = exp(table[ids]) * weights`.

Threads do the irregular part, a gather from GM into a tile, and a register function does the regular
arithmetic. Both run on pipe V, so they need no synchronisation with each other. The transfers around
them are ordered by the mutexes of the tile groups, which a SIMT launch locks like any other operation.
"""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

COLS = 512
LANES = 64  # of FP32

Floats = pl.Tensor[[pl.STATIC, COLS], pl.DT_FP32]


@pl.vector_function(mode="simt", max_threads=COLS)
def look_up(values, table, ids, row):
    t = pl.simt.linear_thread_idx()
    values[0, t] = table[ids[row, t]]


@pl.vector_function
def weigh_exponentials(values, weights):
    everything = vf.create_mask(dtype=pl.DT_FP32)
    for at in pl.range(0, COLS, LANES):
        power = vf.exp(vf.load_align(values, at), everything)
        vf.store_align(values + at, vf.mul(power, vf.load_align(weights, at), everything), everything)


@pl.jit
def weighted_lookup(
    table: pl.Tensor[[pl.STATIC], pl.DT_FP32],
    ids: pl.Tensor[[pl.STATIC, COLS], pl.DT_INT32],
    weights: Floats,
    out: Floats,
):
    row_type = pl.TileType(shape=[1, COLS], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec)
    value_slots = pl.make_tile_group(type=row_type, addrs=0x0000, mutex_ids=[0, 1])
    weight_slots = pl.make_tile_group(type=row_type, addrs=0x1000, mutex_ids=[2, 3])
    with pl.section_vector():
        for row in pl.range(pl.get_block_idx(), out.shape[0], pl.get_block_num()):
            values, row_weights = value_slots.next(), weight_slots.next()
            pl.load(row_weights, weights, [row, 0])
            look_up[COLS](values, table, ids, row)
            weigh_exponentials(values, row_weights)
            pl.store(out, values, [row, 0])


def main(rows=30, cores=4):
    rng = np.random.default_rng(0)
    table = rng.standard_normal(10_000).astype(np.float32)
    ids = rng.integers(0, len(table), (rows, COLS), dtype=np.int32)
    weights = rng.random((rows, COLS), dtype=np.float32)
    out = np.empty_like(weights)
    weighted_lookup[None, cores](table, ids, weights, out)
    np.testing.assert_allclose(out, np.exp(table[ids]) * weights, rtol=1e-6)
    print("threads and registers together agree with NumPy")


if __name__ == "__main__":
    main()
