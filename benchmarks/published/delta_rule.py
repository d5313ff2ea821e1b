"""The local value gradient of a gated delta rule: a production kernel in PyPTO Pro, with FP32 matmuls."""

from __future__ import annotations

import ml_dtypes

import pypto_pro.language as pl
from benchmarks.published.timing import Timing, group, launching, tensor, tile_type
from pypto_pro.language import Vf as vf

Space, FP32, BF16 = pl.MemorySpace, pl.DT_FP32, pl.DT_BF16
CHUNK, HALF, HEAD, HEADS, CHUNKS = 64, 32, 128, 8, 8
FIRST, OPERANDS, SECOND = 0, 2, 4  # each says "ready", and the next event "free"


def signal(pipe, event):
    pl.system.set_cross_core(pipe=pipe, event_id=event)


def wait(event):
    pl.system.wait_cross_core(pipe=pl.PipeType.S, event_id=event)


@pl.vector_function
def running_sum(sums, gates):
    one, total = vf.update_mask(1, dtype=FP32), vf.full(0.0)
    for i in pl.range(CHUNK):
        total = vf.add(total, vf.load_align(gates, i, dist=pl.LoadDist.BRC_B32), one)
        vf.store_align(sums + i, total, one, dist=pl.StoreDist.FIRST_ELEMENT_B32)


@pl.vector_function
def widen(wide, narrow):
    every = vf.create_mask(dtype=FP32)
    for at in pl.range(0, HALF * HEAD, 64):
        value = vf.load_align(narrow, at, dist=pl.LoadDist.UNPK_B16)
        vf.store_align(wide + at, vf.astype(value, every, dtype=FP32), every)


@pl.vector_function
def decay(out, product, sums):
    every, columns, zero = vf.create_mask(dtype=FP32), vf.load_align(sums), vf.full(0.0)
    lanes = vf.arange(0, dtype=pl.DT_INT32)
    for row in pl.range(HALF):
        gate = vf.neg(vf.load_align(sums, row, dist=pl.LoadDist.BRC_B32), every)
        factor = vf.select(vf.exp_sub(columns, gate, every), zero, vf.ge(lanes, row, every))
        vf.store_align(out + row * CHUNK, vf.mul(factor, vf.load_align(product, row * CHUNK), every), every)


def locate(chunk, tokens):
    chunks = (tokens + CHUNK - 1) // CHUNK
    return chunk % chunks * CHUNK + chunk // chunks // HEADS * tokens, chunk // chunks % HEADS


def insert_strips(target, strip, width):
    for col in pl.range(0, width, 8):
        pl.insert(target, strip, [pl.get_subblock_idx() * HALF, col])


@pl.jit
def value_gradient(
    k: tensor(FP32),
    q: tensor(FP32),
    gates: tensor(FP32),
    do: tensor(BF16),
    out: tensor(FP32),
    tokens: pl.DT_INT64,
):
    firsts, seconds = group(tile_type(HALF, CHUNK), 0, 0, 2), group(tile_type(HALF, HEAD), 0x4000, 2, 2)
    scores = group(tile_type(CHUNK, CHUNK, FP32, Space.Mat), 0, 4, 1).next()
    gradients = group(tile_type(CHUNK, HEAD, FP32, Space.Mat), 0x4000, 5, 1).next()
    with pl.section_cube():
        keys = group(tile_type(CHUNK, HEAD, FP32, Space.Mat), 0x10000, 6, 2)
        queries = group(tile_type(HEAD, CHUNK, FP32, Space.Mat, layout=pl.ZN), 0x20000, 8, 2)
        left = group(tile_type(CHUNK, HEAD, FP32, Space.Left), 0, 10, 1).next()
        right = group(tile_type(HEAD, CHUNK, FP32, Space.Right), 0, 11, 1).next()
        other_left = group(tile_type(CHUNK, CHUNK, FP32, Space.Left), 0x8000, 12, 1).next()
        other_right = group(tile_type(CHUNK, HEAD, FP32, Space.Right), 0x8000, 13, 1).next()
        squares = group(tile_type(CHUNK, CHUNK, FP32, Space.Acc), 0, 14, 2)
        results = group(tile_type(CHUNK, HEAD, FP32, Space.Acc), 0x8000, 16, 2)
        first = pl.get_block_idx() * CHUNKS
        signal(pl.PipeType.MTE1, OPERANDS + 1)
        row, head = locate(first, tokens)
        pl.load(keys.next(), k, [row, head * HEAD])
        pl.load(queries.next(), q, [row, head * HEAD], order=[1, 0])
        for chunk in pl.range(first, first + CHUNKS):
            pl.move(left, keys.current())
            pl.move(right, queries.current())
            pl.matmul(squares.next(), left, right)
            if chunk + 1 < first + CHUNKS:
                row, head = locate(chunk + 1, tokens)
                pl.load(keys.next(), k, [row, head * HEAD])
                pl.load(queries.next(), q, [row, head * HEAD], order=[1, 0])
            wait(FIRST + 1)
            pl.move(firsts.next(), squares.current(), acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
            signal(pl.PipeType.FIX, FIRST)
            pl.system.bar_all()
            wait(OPERANDS)
            pl.move(other_left, scores)
            pl.move(other_right, gradients)
            signal(pl.PipeType.MTE1, OPERANDS + 1)
            pl.matmul(results.next(), other_left, other_right)
            wait(SECOND + 1)
            pl.move(seconds.next(), results.current(), acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
            signal(pl.PipeType.FIX, SECOND)
    with pl.section_vector():
        gate, sums = (
            group(tile_type(1, CHUNK), 0xC000, 6, 1).next(),
            group(tile_type(1, CHUNK), 0xC400, 7, 1).next(),
        )
        narrow = group(tile_type(HALF, HEAD, BF16), 0xD000, 8, 1).next()
        wide, decayed = (
            group(tile_type(HALF, HEAD), 0x10000, 9, 1).next(),
            group(tile_type(HALF, CHUNK), 0x14000, 10, 1).next(),
        )
        wide_boxed = group(tile_type(HALF, HEAD, layout=pl.NZ), 0x18000, 11, 1).next()
        wide_strip = group(tile_type(HALF, 8, layout=pl.NZ), 0x18000, 11, 1).next()
        boxed = group(tile_type(HALF, CHUNK, layout=pl.NZ), 0x1C000, 12, 1).next()
        strip = group(tile_type(HALF, 8, layout=pl.NZ), 0x1C000, 12, 1).next()
        first = pl.get_block_idx() // 2 * CHUNKS
        for _ in pl.range(2):
            signal(pl.PipeType.V, FIRST + 1)
            signal(pl.PipeType.MTE3, SECOND + 1)
        for chunk in pl.range(first, first + CHUNKS):
            row, head = locate(chunk, tokens)
            own = row + pl.get_subblock_idx() * HALF
            pl.load(gate, gates, [head, row])
            running_sum(sums, gate)
            pl.load(narrow, do, [own, head * HEAD])
            widen(wide, narrow)
            pl.move(wide_boxed, wide)
            wait(OPERANDS + 1)
            insert_strips(gradients, wide_strip, HEAD)
            wait(FIRST)
            decay(decayed, firsts.next(), sums)
            signal(pl.PipeType.V, FIRST + 1)
            pl.move(boxed, decayed)
            insert_strips(scores, strip, CHUNK)
            pl.system.bar_all()
            signal(pl.PipeType.MTE3, OPERANDS)
            wait(SECOND)
            pl.store(out, seconds.next(), [own, head * HEAD])
            signal(pl.PipeType.MTE3, SECOND + 1)


def timings():
    rows = (2048, HEADS * HEAD)
    launch = launching(value_gradient, 32, rows, rows, (HEADS, 2048), (*rows, ml_dtypes.bfloat16), rows, 2048)
    yield Timing("Gated delta rule, local value gradient", 42.8, launch, held_out=True, warm=True)
