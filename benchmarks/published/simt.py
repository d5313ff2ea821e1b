"""SIMT kernels in C++, timed cold. Those that ran on 72 cores get 64 here, with the same work for each."""

from __future__ import annotations

import numpy as np

import pypto_pro.language as pl
from benchmarks.published.timing import Timing, launching, tensor, tile_type

simt = pl.simt
FP32, INT32, INT64, UINT32 = pl.DT_FP32, pl.DT_INT32, pl.DT_INT64, pl.DT_UINT32
SIDE = 1024
helper = pl.vector_function(mode="simt")


@helper
def place():
    return simt.block_idx().x * simt.block_dim().x + simt.thread_idx().x


@helper
def grid():
    return simt.grid_dim().x * simt.block_dim().x


def flat(dtype):
    return tensor(dtype, 1)


@pl.jit(mode="simt", max_threads=2048)
def copy(x: flat(FP32), y: flat(FP32)):
    for i in pl.range(place(), x.shape[0], grid()):
        y[i] = x[i]


@pl.jit(mode="simt", max_threads=2048)
def transpose(x: flat(FP32), y: flat(FP32), side: UINT32):
    for i in pl.range(place(), x.shape[0], grid()):
        at = simt.cast(i, UINT32)
        y[at % side * side + at // side] = x[at]


def through_ub(threads, pitch):
    """With a pitch of 34, two buffers are used in turn and one barrier is enough."""
    squares, buffers = threads // 1024, 2 if pitch == 34 else 1

    @pl.vector_function(mode="simt", max_threads=threads)
    def turn(x, y, tile):
        t = simt.linear_thread_idx()
        row, col = t // 32 % 32, t % 32
        for trip in pl.range(1024 // squares // 64):
            square = (trip * 64 + simt.block_idx().x) * squares + t // 1024
            base = (t // 1024 + trip % buffers) * 32 * pitch
            tile[0, base + row * pitch + col] = x[square // 32 * 32 + row, square % 32 * 32 + col]
            simt.syncthreads()
            y[square % 32 * 32 + row, square // 32 * 32 + col] = tile[0, base + col * pitch + row]
            if pl.constexpr(buffers == 1):
                simt.syncthreads()

    @pl.jit
    def kernel(x: tensor(FP32), y: tensor(FP32)):
        tile = pl.make_tile(tile_type(1, 2 * 32 * 34), addr=0)
        with pl.section_vector():
            turn[threads](x, y, tile)

    return kernel


@pl.jit(mode="simt", max_threads=1024)
def add(x: flat(FP32), y: flat(FP32), z: flat(FP32)):
    for i in pl.range(place(), x.shape[0], grid()):
        z[i] = x[i] + y[i]


@pl.jit(mode="simt", max_threads=2048)
def gather(table: flat(FP32), indices: flat(UINT32), out: flat(FP32)):
    for i in pl.range(place(), indices.shape[0], grid()):
        index = indices[i]
        if index < table.shape[0]:
            out[i] = table[index]


@pl.jit(mode="simt", max_threads=2048)
def empty(x: flat(FP32)):
    pass


@pl.jit(mode="simt", max_threads=2048)
def count_in_gm(data: flat(pl.DT_UINT8), counts: flat(INT32)):
    for i in pl.range(place(), data.shape[0], grid()):
        simt.atomic_add(counts[data[i]], 1)


def hybrid(function, threads, data_type, counters):
    @pl.jit
    def kernel(data: flat(data_type), counts: flat(INT32)):
        own = pl.make_tile(tile_type(1, counters, INT32), addr=0)
        with pl.section_vector():
            function[threads](data, counts, own)

    return kernel


@pl.vector_function(mode="simt", max_threads=2048)
def count_in_ub(data, counts, own):
    t = simt.linear_thread_idx()
    if t < 256:
        own[0, t] = 0
    simt.syncthreads()
    for i in pl.range(place(), data.shape[0], grid()):
        simt.atomic_add(own[0, data[i]], 1)
    simt.syncthreads()
    if t < 256:
        simt.atomic_add(counts[t], own[0, t])


def histogram(threads, together):
    """Each warp has 100 counters of its own. A thread takes `together` neighbouring elements."""

    @pl.vector_function(mode="simt", max_threads=threads)
    def count(data, counts, own):
        t = simt.linear_thread_idx()
        for i in pl.range(t, threads // 32 * 100, threads):
            own[0, i] = 0
        simt.syncthreads()
        for first in pl.range(place() * together, data.shape[0], grid() * together):
            for i in pl.range(together):
                value = data[first + i]
                if value >= 0.0 and value < 1.0:
                    simt.atomic_add(own[0, t // 32 * 100 + simt.cast((value - 0.0) * 100.0 / 1.0, INT32)], 1)
        simt.syncthreads()
        if t < 100:
            total = simt.cast(0, INT32)
            for warp in pl.range(threads // 32):
                total = total + own[0, warp * 100 + t]
            simt.atomic_add(counts[t], total)

    return hybrid(count, threads, FP32, 3200)


def one_counter_in_ub(threads, keeps=False, merges=False):
    @pl.vector_function(mode="simt", max_threads=threads)
    def count(olds, counts, own):
        old = simt.atomic_add(own[0, 0], 1)
        if pl.constexpr(keeps):
            olds[place()] = old
        if pl.constexpr(merges):
            simt.syncthreads()
            if simt.linear_thread_idx() == 0:
                simt.atomic_add(counts[0], own[0, 0])

    return hybrid(count, threads, INT32, 8)


def counters_in_gm(dtype, keeps):
    @pl.jit(mode="simt", max_threads=2048)
    def kernel(counts: flat(dtype), olds: flat(dtype)):
        old = simt.atomic_add(counts[place() % counts.shape[0]], 1)
        if pl.constexpr(keeps):
            olds[place()] = old

    return kernel


def random(count, end, dtype):
    return lambda: (np.random.default_rng(0).random(count) * end).astype(dtype)


def copies():
    square, both = ((SIDE, SIDE),) * 2, ((SIDE * SIDE,),) * 2
    yield Timing("SIMT copy, 64 x 2048", 6.26, launching(copy, (64, 2048), *both), family="copy")
    yield Timing("SIMT copy, 64 x 1024", 8.65, launching(copy, (64, 1024), *both), family="copy")
    yield Timing("Transpose in GM", 36.3, launching(transpose, (64, 2048), *both, SIDE), True, "transpose")
    yield Timing(
        "Transpose through UB", 27.1, launching(through_ub(2048, 32), 64, *square), family="transpose"
    )
    yield Timing(
        "Transpose through UB, padded", 12.1, launching(through_ub(1024, 34), 64, *square), family="transpose"
    )
    yield Timing("SIMT sum of two arrays", 45.4, launching(add, (64, 1024), *[(8 << 20,)] * 3))


def gathers():
    table = 2_100_000
    for blocks, threads, published in (
        (4, 2048, 12.1),
        (8, 2048, 7.81),
        (16, 1024, 5.49),
        (32, 512, 4.81),
        (72, 228, 5.15),
    ):
        count = 16384 * min(blocks, 64) // blocks
        launch = launching(
            gather, (min(blocks, 64), threads), (table,), random(count, table, np.uint32), (count,)
        )
        yield Timing(
            f"Gather of 16384, {blocks} x {threads}", published, launch, blocks == 72, "short gather"
        )
    for blocks, published in ((32, 7734), (72, 3491)):
        count = 154_700_000 // 64 * min(blocks, 64) // blocks
        launch = launching(
            gather, (min(blocks, 64), 2048), (table,), random(count, table, np.uint32), (count,)
        )
        yield Timing(
            f"Gather of 154.7M, {blocks} x 2048", published, launch, blocks == 72, "long gather", scale=64
        )
    for blocks, published in ((1, 1.72), (32, 1.77), (72, 2.56), (128, 3.26), (1024, 16.4)):
        launch = launching(empty, (blocks * 64 // 72 if blocks > 64 else blocks, 2048), (1,))
        yield Timing(f"Empty kernel, {blocks} x 2048", published, launch, family="empty")


def histograms():
    data = random(262144, 256, np.uint8), (256, np.int32)
    yield Timing("Histogram of bytes in GM", 424.2, launching(count_in_gm, (64, 2048), *data), family="bytes")
    launch = launching(hybrid(count_in_ub, 2048, pl.DT_UINT8, 256), 64, *data)
    yield Timing("Histogram of bytes in UB", 7.95, launch, True, "bytes")
    data = random(10**6, 0.999, np.float32), (100, np.int32)
    yield Timing(
        "Histogram of floats, 4 x 1024", 255.8, launching(histogram(1024, 1), 4, *data), family="floats"
    )
    for blocks, published in ((2, 481.9), (4, 245.9), (8, 128.1), (16, 69.9), (32, 40.5), (64, 46.1)):
        launch = launching(histogram(512, 4), blocks, *data)
        yield Timing(f"Histogram of floats, {blocks} x 512", published, launch, True, "floats")


def atomics():
    arrays = (8192, np.int32), (1, np.int32)
    for name, published, blocks, kernel, family, held_out in (
        ("1 x 1024", 1.84, 1, one_counter_in_ub(1024), "1024 on one", False),
        ("1 x 2048", 2.76, 1, one_counter_in_ub(2048), "2048 on one", False),
        ("1 x 2048, result used", 3.17, 1, one_counter_in_ub(2048, keeps=True), "2048 on one", False),
        ("8 x 1024, then to GM", 2.25, 8, one_counter_in_ub(1024, merges=True), "8192 on one", True),
    ):
        yield Timing(
            f"Atomics in UB, {name}", published, launching(kernel, blocks, *arrays), held_out, family
        )
    for shape, counters, wide, keeps, published in (
        ((1, 1024), 1, False, False, 87.6),
        ((1, 2048), 1, False, False, 159.9),
        ((1, 2048), 1, False, True, 421.6),
        ((8, 1024), 1, False, False, 351.5),
        ((48, 256), 12288, False, True, 15.5),
        ((48, 256), 12288, True, True, 9.29),
        ((48, 256), 1024, False, False, 1.89),
        ((48, 256), 1024, True, False, 58.5),
        ((48, 256), 1024, False, True, 111.3),
        ((48, 256), 1024, True, True, 57.7),
        ((48, 256), 32, False, True, 2234),
        ((48, 256), 32, True, True, 1120),
        ((48, 256), 1, False, True, 2136),
        ((48, 256), 1, True, True, 2136),
    ):
        dtype, threads = np.int64 if wide else np.int32, shape[0] * shape[1]
        name = (
            "Atomics in GM, {} x {} on {}".format(*shape, counters)
            + ", INT64" * wide
            + ", result used" * keeps
        )
        kernel = counters_in_gm(INT64 if wide else INT32, keeps)
        launch = launching(kernel, shape, (counters, dtype), (threads, dtype))
        yield Timing(name, published, launch, wide, f"{threads} on one" if shape[0] < 48 else "48 x 256")


def timings():
    for kind in (copies, gathers, histograms, atomics):
        yield from kind()
