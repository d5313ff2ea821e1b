"""A sparse matrix in CSR form times a vector, with one warp for each row.

Here the kernel itself is the code of a thread, and the host chooses the grid. The lanes of a warp
leave the loop at different times and meet again at its end, where they add up their sums.
"""

import numpy as np

import pypto_pro.language as pl

ROWS_PER_BLOCK = 8

Floats = pl.Tensor[[pl.STATIC], pl.DT_FP32]
Indices = pl.Tensor[[pl.STATIC], pl.DT_INT32]


@pl.jit(mode="simt", max_threads=32 * ROWS_PER_BLOCK)
def sparse_matvec(row_starts: Indices, columns: Indices, values: Floats, x: Floats, y: Floats):
    lane, warp, _ = pl.simt.thread_idx()
    row = pl.simt.block_idx().x * ROWS_PER_BLOCK + warp
    if row >= y.shape[0]:
        return
    total = 0.0
    for k in pl.range(row_starts[row] + lane, row_starts[row + 1], 32):
        total = pl.simt.fma(values[k], x[columns[k]], total)
    total = pl.simt.warp_reduce_add(total)
    if lane == 0:
        y[row] = total


def main(height=301, width=900):
    rng = np.random.default_rng(0)
    dense = (rng.standard_normal((height, width)) * (rng.random((height, width)) < 0.05)).astype(np.float32)
    dense[0, 0] = 1  # a tensor cannot be empty
    rows, columns = dense.nonzero()
    row_starts = np.searchsorted(rows, np.arange(height + 1)).astype(np.int32)
    x, y = rng.standard_normal(width).astype(np.float32), np.empty(height, np.float32)
    blocks = -(-len(y) // ROWS_PER_BLOCK)
    sparse_matvec[blocks, (32, ROWS_PER_BLOCK)](
        row_starts, columns.astype(np.int32), dense[rows, columns], x, y
    )
    np.testing.assert_allclose(y, dense.astype(np.float64) @ x, atol=1e-5)
    print("the sparse product agrees with NumPy")


if __name__ == "__main__":
    main()
