"""An embedding lookup: each thread copies elements from a row that only an index array knows.

The smallest useful SIMT kernel. Threads read and write Tensors directly, so it needs no tile and no
synchronisation.
"""

import numpy as np

import pypto_pro.language as pl

ROWS_AT_ONCE = 8

# Threads need shapes that are known at compile time. STATIC compiles a variant for each.
Matrix = pl.Tensor[[pl.STATIC, pl.STATIC], pl.DT_FP16]


@pl.vector_function(mode="simt", max_threads=32 * ROWS_AT_ONCE)
def copy_rows(table, ids, out):
    thread = pl.simt.thread_idx()
    first = pl.simt.block_idx().x * ROWS_AT_ONCE + thread.y
    for row in pl.range(first, out.shape[0], pl.simt.grid_dim().x * ROWS_AT_ONCE):
        source = ids[row]
        # The 32 threads of a warp differ only in x, so they touch neighbouring elements.
        for col in pl.range(thread.x, out.shape[1], 32):
            out[row, col] = table[source, col]


@pl.jit
def gather(table: Matrix, ids: pl.Tensor[[pl.STATIC], pl.DT_INT32], out: Matrix):
    with pl.section_vector():
        copy_rows[32, ROWS_AT_ONCE](table, ids, out)  # each core starts one block


def main(rows=777, cols=100, cores=8):
    rng = np.random.default_rng(0)
    table = rng.standard_normal((5000, cols)).astype(np.float16)
    ids = rng.integers(0, 5000, rows, dtype=np.int32)
    out = np.empty((rows, cols), np.float16)
    gather[None, cores](table, ids, out)
    np.testing.assert_array_equal(out, table[ids])
    print("the gather agrees with NumPy")


if __name__ == "__main__":
    main()
