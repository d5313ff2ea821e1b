"""Sums of ragged segments of rows, shared out through a queue.

Segments differ in length, so a fixed share for each core would leave most of them idle. Each core
instead draws the next segment from a counter in GM. Core 0 then waits until all are done, and adds
up their sums, with no barrier for the others to wait at.
"""

import numpy as np

import pypto_pro.language as pl

WIDTH = 256
NEXT, DONE = 0, 1  # the counters

Rows = pl.Tensor[[pl.DYNAMIC, WIDTH], pl.DT_FP32]


def add_rows(total, rows, tensor, first, end):
    pl.expands(total, 0.0)
    for i in pl.range(first, end):
        row = rows.next()
        pl.load(row, tensor, [i, 0], l2_cache_mode=pl.TLoadL2Hint.NotAllocKeep)  # it is read only once
        pl.add(total, total, row)


@pl.jit
def segment_sums(
    x: Rows,
    starts: pl.Tensor[[pl.DYNAMIC], pl.DT_INT64],
    sums: Rows,
    grand_total: Rows,
    counters: pl.Tensor[[2], pl.DT_INT64],
):
    row_type = pl.TileType(shape=[1, WIDTH], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec)
    rows = pl.make_tile_group(type=row_type, addrs=0, mutex_ids=[0, 1])
    total = pl.make_tile_group(type=row_type, addrs=8 * WIDTH, mutex_ids=[2]).current()
    segments = sums.shape[0]
    with pl.section_vector():
        segment = pl.atomic_add(counters, NEXT, 1)
        while segment < segments:
            add_rows(total, rows, x, starts[segment], starts[segment + 1])
            pl.store(sums, total, [segment, 0])
            # The counter is raised on pipe S, which must first know that the store has ended.
            pl.system.sync_src(set_pipe=pl.PipeType.MTE3, wait_pipe=pl.PipeType.S, event_id=0)
            pl.system.sync_dst(set_pipe=pl.PipeType.MTE3, wait_pipe=pl.PipeType.S, event_id=0)
            pl.atomic_add(counters, DONE, 1)
            segment = pl.atomic_add(counters, NEXT, 1)

        if pl.get_block_idx() == 0:
            while pl.atomic_load(counters, DONE) < segments:
                pl.system.nop(200)
            add_rows(total, rows, sums, 0, segments)
            pl.store(grand_total, total, [0, 0])


def main(segments=200, cores=16):
    rng = np.random.default_rng(0)
    starts = np.concatenate([[0], rng.geometric(0.05, segments).cumsum()])
    x = rng.integers(-8, 9, (starts[-1], WIDTH)).astype(np.float32)
    sums, grand_total = np.zeros((segments, WIDTH), np.float32), np.zeros((1, WIDTH), np.float32)
    segment_sums[None, cores](x, starts, sums, grand_total, np.zeros(2, np.int64))
    np.testing.assert_array_equal(sums, np.add.reduceat(x, starts[:-1]))
    np.testing.assert_array_equal(grand_total[0], x.sum(axis=0))
    print("the sums agree with NumPy")


if __name__ == "__main__":
    main()
