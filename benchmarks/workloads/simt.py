"""SIMT kernels on 32 cores, with the grid-stride loops that a device author writes."""

from __future__ import annotations

import numpy as np
import torch

import pypto_pro.language as pl
from benchmarks import peers
from benchmarks.harness import Case, Output, workload

CORES = 32
THREADS = 1024
ELEMENTS = {"small": 1 << 16, "usual": 1 << 22, "large": 10 << 22}

Floats = pl.Tensor[[pl.STATIC], pl.DT_FP32]
Integers = pl.Tensor[[pl.STATIC], pl.DT_INT32]


def _random(*shape: int) -> np.ndarray:
    """In torch's memory, which is aligned as a tensor's would be."""
    return torch.rand(*shape, generator=torch.Generator().manual_seed(shape[0])).numpy()


def _indices(count: int, limit: int) -> np.ndarray:
    return torch.randint(
        limit, (count,), dtype=torch.int32, generator=torch.Generator().manual_seed(1)
    ).numpy()


@pl.vector_function(mode="simt")
def first_index():
    return pl.simt.block_idx().x * pl.simt.block_dim().x + pl.simt.thread_idx().x


@pl.vector_function(mode="simt")
def grid_size():
    return pl.simt.grid_dim().x * pl.simt.block_dim().x


@pl.vector_function(mode="simt", max_threads=THREADS)
def saxpy_threads(a, x, y, out):
    for i in pl.range(first_index(), out.shape[0], grid_size()):
        out[i] = a * x[i] + y[i]


@pl.jit
def saxpy_kernel(a: pl.DT_FP32, x: Floats, y: Floats, out: Floats):
    with pl.section_vector():
        saxpy_threads[THREADS](a, x, y, out)


@workload("saxpy", group="SIMT", target=0.95)
def saxpy(size: str) -> Case:
    n, a = ELEMENTS[size], np.float32(1.5)
    x, y, out = _random(n), _random(n + 1)[:n], _random(n)
    tx, ty, tout = map(torch.from_numpy, (x, y, out))
    return Case(
        f"{n:,}",
        lambda: saxpy_kernel[None, CORES](1.5, tx, ty, tout),
        lambda: peers.simt.saxpy(a, x, y, out),
        [Output(out)],
        lambda: a * x + y,
        bytes_moved=12 * n,
    )


@pl.vector_function(mode="simt", max_threads=THREADS)
def gather_threads(table, index, out):
    for i in pl.range(first_index(), out.shape[0], grid_size()):
        out[i] = table[index[i]]


@pl.jit
def gather_kernel(table: Floats, index: Integers, out: Floats):
    with pl.section_vector():
        gather_threads[THREADS](table, index, out)


@workload("gather", group="SIMT", target=0.95)
def gather(size: str) -> Case:
    n = ELEMENTS[size]
    table, index, out = _random(n), _indices(n, n), _random(n)
    tensors = [torch.from_numpy(array) for array in (table, index, out)]
    return Case(
        f"{n:,}",
        lambda: gather_kernel[None, CORES](*tensors),
        lambda: peers.simt.gather(table, index, out),
        [Output(out)],
        lambda: table[index],
        bytes_moved=12 * n,
    )


@pl.vector_function(mode="simt", max_threads=THREADS)
def spmv_threads(starts, columns, values, x, out):
    for row in pl.range(first_index(), out.shape[0], grid_size()):
        total = 0.0
        for k in pl.range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        out[row] = total


@pl.jit
def spmv_kernel(starts: Integers, columns: Integers, values: Floats, x: Floats, out: Floats):
    with pl.section_vector():
        spmv_threads[THREADS](starts, columns, values, x, out)


@workload("sparse matrix times vector", group="SIMT", target=0.95)
def spmv(size: str) -> Case:
    """CSR, a thread for each row, with 8 to 24 entries a row in random columns."""
    rows = ELEMENTS[size] // 16
    starts = np.concatenate([[0], np.cumsum(8 + _indices(rows, 17))]).astype(np.int32)
    entries = int(starts[-1])
    arrays = starts, _indices(entries, rows), _random(entries), _random(rows), _random(rows)
    _, columns, values, x, out = arrays
    tensors = [torch.from_numpy(array) for array in arrays]
    return Case(
        f"{entries:,} entries",
        lambda: spmv_kernel[None, CORES](*tensors),
        lambda: peers.simt.spmv(*arrays),
        [Output(out)],
        lambda: np.add.reduceat(values.astype(np.float64) * x[columns], starts[:-1]),
        bytes_moved=8 * entries + 12 * rows,
    )


@pl.vector_function(mode="simt", max_threads=THREADS)
def histogram_threads(data, bins):
    for i in pl.range(first_index(), data.shape[0], grid_size()):
        pl.simt.atomic_add(bins[data[i]], 1)


@pl.jit
def histogram_kernel(data: Integers, bins: pl.Tensor[[256], pl.DT_INT32]):
    with pl.section_vector():
        histogram_threads[THREADS](data, bins)


@workload("histogram", group="SIMT", target=0.95)
def histogram(size: str) -> Case:
    """Every thread adds straight to 256 bins in GM. Numba gets private bins."""
    n = ELEMENTS[size]
    data, bins = _indices(n, 256), np.zeros(256, np.int32)
    tdata, tbins = torch.from_numpy(data), torch.from_numpy(bins)

    def ours() -> None:
        bins.fill(0)
        histogram_kernel[None, CORES](tdata, tbins)

    return Case(
        f"{n:,}",
        ours,
        lambda: peers.simt.histogram(data, bins, CORES),
        [Output(bins, rtol=0)],
        lambda: np.bincount(data, minlength=256),
        bytes_moved=4 * n,
    )


GROUP = 256


@pl.vector_function(mode="simt", max_threads=GROUP)
def sum_with_barriers(x, out, shared):
    t = pl.simt.thread_idx().x
    for group in pl.range(pl.simt.block_idx().x, out.shape[0], pl.simt.grid_dim().x):
        shared[0, t] = x[group * GROUP + t]
        pl.simt.syncthreads()
        half = GROUP // 2
        while half > 0:
            if t < half:
                shared[0, t] += shared[0, t + half]
            pl.simt.syncthreads()
            half //= 2
        if t == 0:
            out[group] = shared[0, 0]
        pl.simt.syncthreads()


@pl.vector_function(mode="simt")
def warp_sum(value):
    value += pl.simt.warp_shfl_down(value, 16)
    value += pl.simt.warp_shfl_down(value, 8)
    value += pl.simt.warp_shfl_down(value, 4)
    value += pl.simt.warp_shfl_down(value, 2)
    return value + pl.simt.warp_shfl_down(value, 1)


@pl.vector_function(mode="simt", max_threads=GROUP)
def sum_with_shuffles(x, out, shared):
    t = pl.simt.thread_idx().x
    for group in pl.range(pl.simt.block_idx().x, out.shape[0], pl.simt.grid_dim().x):
        partial = warp_sum(x[group * GROUP + t])
        if t % 32 == 0:
            shared[0, t // 32] = partial
        pl.simt.syncthreads()
        if t < 32:
            total = warp_sum(shared[0, t] if t < GROUP // 32 else 0.0)
            if t == 0:
                out[group] = total
        pl.simt.syncthreads()


def _group_sums(size: str, threads: object) -> Case:
    """The sum of each 256 elements. The peer is the same algorithm, with barriers, on PoCL."""

    @pl.jit
    def kernel(x: Floats, out: Floats):
        shared = pl.make_tile(pl.TileType(shape=[1, GROUP], dtype=pl.DT_FP32), addr=0)
        with pl.section_vector():
            threads[GROUP](x, out, shared)

    n = ELEMENTS[size]
    x, out = _random(n), _random(n // GROUP)
    tensors = torch.from_numpy(x), torch.from_numpy(out)
    return Case(
        f"{n:,}",
        lambda: kernel[None, CORES](*tensors),
        lambda: peers.simt.group_sums(x, out),
        [Output(out)],
        lambda: x.reshape(-1, GROUP).sum(axis=1, dtype=np.float64),
        bytes_moved=4 * n,
    )


workload("block sum with barriers", group="SIMT", target=1)(lambda size: _group_sums(size, sum_with_barriers))
workload("block sum with shuffles", group="SIMT", target=1)(lambda size: _group_sums(size, sum_with_shuffles))

MAX_ITERATIONS = 256


@pl.vector_function(mode="simt", max_threads=THREADS)
def mandelbrot_threads(out, scale):
    side = out.shape[1]
    for pixel in pl.range(first_index(), side * side, grid_size()):
        row, col = pixel // side, pixel % side
        cx, cy = col * scale - 2.0, row * scale - 1.5
        x, y, count = 0.0, 0.0, 0
        while count < MAX_ITERATIONS and x * x + y * y <= 4.0:
            x, y = x * x - y * y + cx, 2.0 * x * y + cy
            count += 1
        out[row, col] = count


@pl.jit
def mandelbrot_kernel(out: pl.Tensor[[pl.STATIC, pl.STATIC], pl.DT_INT32], scale: pl.DT_FP32):
    with pl.section_vector():
        mandelbrot_threads[THREADS](out, scale)


def _mandelbrot_numpy(side: int, scale: np.float32) -> np.ndarray:
    rows, cols = np.divmod(np.arange(side * side), side)
    cx, cy = cols.astype(np.float32) * scale - 2, rows.astype(np.float32) * scale - 1.5
    x, y, alive, counts = np.zeros_like(cx), np.zeros_like(cx), np.arange(side * side), np.zeros(side * side)
    for _ in range(MAX_ITERATIONS):
        keep = x * x + y * y <= 4
        x, y, cx, cy, alive = x[keep], y[keep], cx[keep], cy[keep], alive[keep]
        x, y = x * x - y * y + cx, 2 * x * y + cy
        counts[alive] += 1
    return counts.reshape(side, side)


@workload("Mandelbrot", group="SIMT", target=7)
def mandelbrot(size: str) -> Case:
    side = {"small": 256, "usual": 1024, "large": 3200}[size]
    out, scale = np.zeros((side, side), np.int32), np.float32(3 / side)
    return Case(
        f"{side} x {side}",
        lambda: mandelbrot_kernel[None, CORES](out, float(scale)),
        lambda: peers.simt.mandelbrot(out, scale, MAX_ITERATIONS),
        [Output(out, rtol=0)],
        lambda: _mandelbrot_numpy(side, scale),
    )
