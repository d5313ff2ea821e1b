"""The peers of `workloads.embeddings`."""

from __future__ import annotations

import numba
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from benchmarks.peers.tools import Peers, f32, on_arrays, parallel


@parallel
def embedding_bag_loop(table, ids, starts, out):
    for bag in prange(len(out)):
        total = out[bag]
        total[:] = 0
        for k in range(starts[bag], starts[bag + 1]):
            row = table[ids[k]]
            for i in range(len(total)):
                total[i] += row[i]
        share = f32(1) / f32(max(starts[bag + 1] - starts[bag], 1))
        for i in range(len(total)):
            total[i] *= share


def embedding_bag(table: Tensor, ids: Tensor, starts: Tensor, out: Tensor) -> Peers:
    def eager() -> Tensor:
        # Only the sum has a fast path.
        sums = F.embedding_bag(ids, table, starts, mode="sum", include_last_offset=True)
        return sums.div_(starts.diff().clamp_(min=1)[:, None])

    return {"torch": eager, "Numba": on_arrays(embedding_bag_loop, table, ids, starts, out)}


@parallel
def embedding_gradient_loop(dy, ids, table, threads):
    """Each thread owns a range of the table's rows, and so needs no atomics."""
    for thread in prange(threads):
        start, end = thread * len(table) // threads, (thread + 1) * len(table) // threads
        for token in range(len(ids)):
            if start <= ids[token] < end:
                row = table[ids[token]]
                for i in range(len(row)):
                    row[i] += dy[token, i]


def embedding_gradient(dy: Tensor, ids: Tensor, table: Tensor) -> Peers:
    wide_ids = ids.long()
    return {
        "torch": lambda: table.index_add_(0, wide_ids, dy),
        "Numba": on_arrays(embedding_gradient_loop, dy, ids, table, numba.get_num_threads()),
    }


@parallel
def transpose_loop(x, out):
    side = 64
    for band in prange((len(x) + side - 1) // side):
        source = x[band * side : (band + 1) * side]
        for column in range(x.shape[1]):
            target = out[column, band * side : (band + 1) * side]
            for row in range(len(source)):
                target[row] = source[row, column]


def transpose(x: Tensor, out: Tensor) -> Peers:
    return {"torch": lambda: out.copy_(x.T), "Numba": on_arrays(transpose_loop, x, out)}
