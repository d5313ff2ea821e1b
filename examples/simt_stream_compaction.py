"""Collects the positive elements of an array, in no particular order.

A warp votes on which of its lanes keep their element. One lane reserves room for all of them with a
single atomic, and each finds its own place by counting the votes below it.
"""

import numpy as np

import pypto_pro.language as pl

THREADS = 512

Floats = pl.Tensor[[pl.STATIC], pl.DT_FP32]


@pl.vector_function(mode="simt", max_threads=THREADS)
def keep_positive(x, kept, count):
    lower_lanes = pl.simt.cast(pl.simt.lanemask_lt(), pl.DT_UINT32)
    # The loop is the same for a whole block, so every lane is there to vote, even past the end.
    for start in pl.range(pl.simt.block_idx().x * THREADS, x.shape[0], pl.simt.grid_dim().x * THREADS):
        i = start + pl.simt.linear_thread_idx()
        value = x[i] if i < x.shape[0] else 0.0
        votes = pl.simt.warp_ballot(value > 0)
        first = pl.simt.cast(0, pl.DT_INT32)
        if pl.simt.lane_id() == 0:
            first = pl.simt.atomic_add(count[0], pl.simt.popcount(votes))
        first = pl.simt.warp_shfl(first, 0)
        if value > 0:
            kept[first + pl.simt.popcount(votes & lower_lanes)] = value


@pl.jit
def compact(x: Floats, kept: Floats, count: pl.Tensor[[1], pl.DT_INT32]):
    with pl.section_vector():
        keep_positive[THREADS](x, kept, count)


def main(size=50_001, cores=8):
    x = np.random.default_rng(0).standard_normal(size).astype(np.float32)
    kept, count = np.empty_like(x), np.zeros(1, np.int32)
    compact[None, cores](x, kept, count)
    np.testing.assert_array_equal(np.sort(kept[: count[0]]), np.sort(x[x > 0]))
    print(f"the {count[0]} elements that were kept agree with NumPy")


if __name__ == "__main__":
    main()
