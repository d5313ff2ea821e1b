"""Counts how often each key occurs, in a hash table that all blocks insert into at once.

`atomic_cas` claims an empty slot. A thread that finds another key there tries the next slot, so no
thread ever waits for another, and there is no lock to deadlock on.
"""

import numpy as np

import pypto_pro.language as pl

THREADS = 256
SLOTS = 4096

Table = pl.Tensor[[SLOTS], pl.DT_INT32]


@pl.vector_function(mode="simt")
def slot_for(table, key):
    """The slot that holds the key, which it claims if need be. -1 marks an empty slot."""
    slot = (key * 2654435761 >> 12) % SLOTS
    while True:
        found = pl.simt.atomic_cas(table[slot], -1, key)
        if found == -1 or found == key:
            return slot
        slot = (slot + 1) % SLOTS


@pl.vector_function(mode="simt", max_threads=THREADS)
def insert(keys, table, counts):
    first = pl.simt.block_idx().x * THREADS + pl.simt.linear_thread_idx()
    for i in pl.range(first, keys.shape[0], pl.simt.grid_dim().x * THREADS):
        pl.simt.atomic_add(counts[slot_for(table, keys[i])], 1)


@pl.jit
def count_keys(keys: pl.Tensor[[pl.STATIC], pl.DT_INT32], table: Table, counts: Table):
    with pl.section_vector():
        insert[THREADS](keys, table, counts)


def main(count=20_000, cores=8):
    rng = np.random.default_rng(0)
    keys = rng.choice(rng.integers(0, 2**31, SLOTS // 2, dtype=np.int32), count)
    table, counts = np.full(SLOTS, -1, np.int32), np.zeros(SLOTS, np.int32)
    count_keys[None, cores](keys, table, counts)
    used = np.argsort(table)[(table == -1).sum() :]
    np.testing.assert_array_equal([table[used], counts[used]], np.unique(keys, return_counts=True))
    print(f"the counts of {len(used)} keys agree with NumPy")


if __name__ == "__main__":
    main()
