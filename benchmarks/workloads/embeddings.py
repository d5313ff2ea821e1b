"""Embedding tables: pooled look-ups, their gradient, and the transpose for a tied output layer."""

from __future__ import annotations

import torch
import torch.nn.functional as F

import pypto_pro.language as pl
from benchmarks import peers
from benchmarks.harness import Case, Output, workload
from benchmarks.idioms import (
    BF16,
    CORES,
    FP32,
    INT32,
    ceil_div,
    dynamic,
    slots,
    static,
)
from benchmarks.inputs import ELEMENTS, Inputs


@pl.vector_function(mode="simt", max_threads=512)
def pool_bags(table, ids, starts, out):
    first = pl.simt.block_idx().x * pl.simt.block_dim().y + pl.simt.thread_idx().y
    for bag in pl.range(first, out.shape[0], pl.simt.grid_dim().x * pl.simt.block_dim().y):
        start, end = starts[bag], starts[bag + 1]
        for channel in pl.range(pl.simt.thread_idx().x, out.shape[1], pl.simt.block_dim().x):
            total = 0.0
            for k in pl.range(start, end):
                total += table[ids[k], channel]
            out[bag, channel] = total / max(end - start, 1)


@pl.jit
def bag_kernel(table: static(FP32), ids: static(INT32, 1), starts: static(INT32, 1), out: static(FP32)):
    with pl.section_vector():
        pool_bags[32, 16](table, ids, starts, out)


@workload("embedding bag", group="Model", target=1.1)
def embedding_bag(size: str) -> Case:
    """The mean of bags of 1 to 39 rows."""
    draw, width = Inputs(), 80
    rows = ELEMENTS[size] // width
    lengths = draw.integers(1, 40, rows // 20)
    starts = F.pad(lengths.cumsum(0), (1, 0)).int()
    table, ids, out = (
        draw.normal(rows, width),
        draw.popular(rows, int(starts[-1])),
        torch.empty(len(lengths), width),
    )
    return Case(
        f"{len(ids):,} rows of {width}",
        lambda: bag_kernel[None, CORES](table, ids, starts, out),
        lambda: peers.embeddings.embedding_bag(table, ids, starts, out),
        [Output(out)],
        lambda: torch.segment_reduce(table[ids].double(), "mean", lengths=lengths),
        bytes_moved=len(ids) * table[0].nbytes + out.nbytes,
    )


@pl.vector_function(mode="simt", max_threads=1024)
def scatter_gradient(dy, ids, table):
    width = dy.shape[1]
    first = pl.simt.block_idx().x * pl.simt.block_dim().x + pl.simt.thread_idx().x
    for i in pl.range(first, dy.shape[0] * width, pl.simt.grid_dim().x * pl.simt.block_dim().x):
        token, channel = i // width, i % width
        pl.simt.atomic_add(table[ids[token], channel], dy[token, channel])


@pl.jit
def gradient_kernel(dy: static(FP32), ids: static(INT32, 1), table: static(FP32)):
    with pl.section_vector():
        scatter_gradient[1024](dy, ids, table)


@workload("embedding gradient", group="Model", target=1.1)
def embedding_gradient(size: str) -> Case:
    """It adds to the gradient of earlier batches."""
    draw, width = Inputs(), 192
    tokens = ELEMENTS[size] // width
    dy, ids, table = (
        draw.normal(tokens, width),
        draw.popular(tokens // 2, tokens),
        draw.normal(tokens // 2, width),
    )
    return Case(
        f"{tokens} x {width}",
        lambda: gradient_kernel[None, CORES](dy, ids, table),
        lambda: peers.embeddings.embedding_gradient(dy, ids, table),
        # The commonest row gets thousands of terms, in any order.
        [Output(table, atol=1e-6 * int(ids.bincount().max()), in_place=True)],
        lambda: table.double().index_put_((ids,), dy.double(), accumulate=True),
        bytes_moved=dy.nbytes + 2 * table.nbytes,
    )


SIDE = 64


@pl.vector_function(mode="simt", max_threads=256)
def transpose_block(out, x, rows, columns):
    for column in pl.range(pl.simt.thread_idx().y, columns, pl.simt.block_dim().y):
        for row in pl.range(pl.simt.thread_idx().x, rows, pl.simt.block_dim().x):
            out[column, row] = x[row, column]


@pl.jit
def transpose_kernel(x: dynamic(BF16), out: dynamic(BF16)):
    inputs, outputs = slots([SIDE, SIDE], BF16, 0x0000, [0, 1]), slots([SIDE, SIDE], BF16, 0x4000, [2, 3])
    with pl.section_vector():
        across = ceil_div(x.shape[1], SIDE)
        for task in pl.range(pl.get_block_idx(), ceil_div(x.shape[0], SIDE) * across, pl.get_block_num()):
            row, column = task // across * SIDE, task % across * SIDE
            rows, columns = pl.min(SIDE, x.shape[0] - row), pl.min(SIDE, x.shape[1] - column)
            source, result = inputs.next(), outputs.next()
            pl.set_validshape(source, [rows, columns])
            pl.set_validshape(result, [columns, rows])
            pl.load(source, x, [row, column])
            transpose_block[32, 8](result, source, rows, columns)
            pl.store(out, result, [column, row])


@workload("transpose", group="Model", target=1.1)
def transpose(size: str) -> Case:
    columns = 1200
    rows = ELEMENTS[size] // columns
    x, out = Inputs().bf16(rows, columns), torch.empty(columns, rows, dtype=torch.bfloat16)
    return Case(
        f"{rows} x {columns}",
        lambda: transpose_kernel[None, CORES](x, out),
        lambda: peers.embeddings.transpose(x, out),
        [Output(out, 0, 0)],
        lambda: x.T,
        bytes_moved=2 * x.nbytes,
    )
