"""A histogram of bytes. Each block counts in a tile of its own, and adds that to the result once.

Atomics on a tile only contend within the block, so the Tensor gets 256 updates from each block in
place of one for each byte.
"""

import numpy as np

import pypto_pro.language as pl

BINS = 256


@pl.vector_function(mode="simt", max_threads=BINS)
def count(data, counts, own_counts):
    t = pl.simt.linear_thread_idx()
    own_counts[0, t] = 0  # UB starts with whatever was left in it
    pl.simt.syncthreads()
    for i in pl.range(pl.simt.block_idx().x * BINS + t, data.shape[0], pl.simt.grid_dim().x * BINS):
        pl.simt.atomic_add(own_counts[0, data[i]], 1)
    pl.simt.syncthreads()
    pl.simt.atomic_add(counts[t], own_counts[0, t])


@pl.jit
def histogram(data: pl.Tensor[[pl.STATIC], pl.DT_UINT8], counts: pl.Tensor[[BINS], pl.DT_INT32]):
    bins = pl.TileType(shape=[1, BINS], dtype=pl.DT_INT32, target_memory=pl.MemorySpace.Vec)
    own_counts = pl.make_tile(bins, addr=0)
    with pl.section_vector():
        count[BINS](data, counts, own_counts)


def main(size=100_000, cores=8):
    data = np.random.default_rng(0).binomial(255, 0.4, size).astype(np.uint8)
    counts = np.zeros(BINS, np.int32)
    histogram[None, cores](data, counts)
    np.testing.assert_array_equal(counts, np.bincount(data, minlength=BINS))
    print("the histogram agrees with NumPy")


if __name__ == "__main__":
    main()
