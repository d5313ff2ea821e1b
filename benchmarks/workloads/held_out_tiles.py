"""Tile kernels that are kept aside, so that nothing is tuned to them."""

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
    MTE2,
    MTE3,
    RINT,
    V,
    ceil_div,
    dynamic,
    order,
    own_share,
    slots,
    tile,
)
from benchmarks.inputs import BF16_RTOL, ELEMENTS, Inputs, bytes_of

PIECE = 2048


@pl.jit(auto_mutex=False)
def adagrad_kernel(
    master: dynamic(FP32),
    squares: dynamic(FP32),
    gradient: dynamic(BF16),
    weight: dynamic(BF16),
    rate: FP32,
    epsilon: FP32,
):
    piece = [1, PIECE]
    w, total, halves = tile(piece, FP32, 0x0000), tile(piece, FP32, 0x2000), tile(piece, BF16, 0x4000)
    g, term, rounded = tile(piece, FP32, 0x6000), tile(piece, FP32, 0x8000), tile(piece, BF16, 0xA000)
    with pl.section_vector():
        start, end = own_share(ceil_div(master.shape[1], PIECE))
        at, stop = start * PIECE, pl.min(end * PIECE, master.shape[1])
        while at < stop:
            if stop - at < PIECE:
                tail = [1, stop - at]
                pl.set_validshape(w, tail)
                pl.set_validshape(total, tail)
                pl.set_validshape(halves, tail)
                pl.set_validshape(g, tail)
                pl.set_validshape(term, tail)
                pl.set_validshape(rounded, tail)
            pl.load(halves, gradient, [0, at])
            pl.load(total, squares, [0, at])
            pl.load(w, master, [0, at])
            order(MTE2, V)
            pl.cast(g, halves)
            pl.mul(term, g, g)
            pl.add(total, total, term)
            pl.sqrt(term, total)
            pl.add(term, term, epsilon)
            pl.div(term, g, term)
            pl.axpy(w, term, -rate)
            pl.cast(rounded, w, mode=RINT)
            order(V, MTE3)
            pl.store(squares, total, [0, at])
            pl.store(master, w, [0, at])
            pl.store(weight, rounded, [0, at])
            order(MTE3, MTE2)
            at += PIECE


@workload("Adagrad with FP32 master weights", group="Held out", target=1.1)
def adagrad(size: str) -> Case:
    draw, count, rate, epsilon = Inputs(), ELEMENTS[size] - 300, 0.05, 1e-8
    master, squares, gradient = draw.normal(1, count), draw.uniform(1, count), draw.bf16(1, count)
    weight = torch.empty_like(gradient)
    tensors = master, squares, gradient, weight

    def reference() -> tuple[torch.Tensor, ...]:
        total = squares + gradient.float() ** 2
        updated = master - rate * gradient.float() / (total.sqrt() + epsilon)
        return updated, total, updated

    return Case(
        f"{count:,}",
        lambda: adagrad_kernel[None, CORES](*tensors, rate, epsilon),
        lambda: peers.held_out.adagrad(*tensors, rate, epsilon),
        [Output(master, in_place=True), Output(squares, in_place=True), Output(weight, BF16_RTOL)],
        reference,
        bytes_moved=bytes_of(*tensors, master, squares),
    )


WIDE_ROWS, CHUNK = 8, 512


def load_pair(tiles, y, dy, row, column, rows):
    valid = [rows, pl.min(CHUNK, y.shape[1] - column)]
    chance, gradient = tiles.chances.next(), tiles.gradients.next()
    pl.set_validshape(chance, valid)
    pl.set_validshape(gradient, valid)
    pl.load(chance, y, [row, column])
    pl.load(gradient, dy, [row, column])
    return chance, gradient, valid


@pl.jit
def softmax_backward_kernel(y: dynamic(FP32), dy: dynamic(FP32), dx: dynamic(FP32)):
    block = [WIDE_ROWS, CHUNK]
    tiles = pl.make_tuple(
        chances=slots(block, FP32, 0x00000, [0, 1]), gradients=slots(block, FP32, 0x08000, [2, 3])
    )
    outputs, product, workspace = (
        slots(block, FP32, 0x10000, [4, 5]),
        tile(block, FP32, 0x18000),
        tile(block, FP32, 0x1C000),
    )
    # Each of the two is seen as a column and as a row.
    part_column, part_row = tile([WIDE_ROWS, 1], FP32, 0x20000), tile([1, WIDE_ROWS], FP32, 0x20000)
    dot_column, dot_row = tile([WIDE_ROWS, 1], FP32, 0x20020), tile([1, WIDE_ROWS], FP32, 0x20020)
    with pl.section_vector():
        start, end = own_share(y.shape[0])
        for row in pl.range(start, end, WIDE_ROWS):
            rows = pl.min(WIDE_ROWS, end - row)
            pl.set_validshape(part_column, [rows, 1])
            pl.set_validshape(dot_column, [rows, 1])
            pl.set_validshape(part_row, [1, rows])
            pl.set_validshape(dot_row, [1, rows])
            pl.expands(dot_row, 0.0)
            for column in pl.range(0, y.shape[1], CHUNK):
                chance, gradient, valid = load_pair(tiles, y, dy, row, column, rows)
                pl.set_validshape(product, valid)
                pl.mul(product, chance, gradient)
                pl.sum(part_column, product, workspace, dim=0)
                pl.add(dot_row, dot_row, part_row)
            for column in pl.range(0, y.shape[1], CHUNK):
                chance, gradient, valid = load_pair(tiles, y, dy, row, column, rows)
                result = outputs.next()
                pl.set_validshape(result, valid)
                pl.expand_sub(result, gradient, dot_column)
                pl.mul(result, result, chance)
                pl.store(dx, result, [row, column])


@workload("softmax backward over long rows", group="Held out", target=1.1)
def softmax_backward(size: str) -> Case:
    draw, columns = Inputs(), 2100 if size == "small" else 16400
    rows = ELEMENTS[size] // columns
    y, dy = draw.normal(rows, columns).softmax(1), draw.normal(rows, columns)
    dx = torch.empty_like(y)
    return Case(
        f"{rows} x {columns}",
        lambda: softmax_backward_kernel[None, CORES](y, dy, dx),
        lambda: peers.held_out.softmax_backward(y, dy, dx),
        [Output(dx, atol=1e-9)],
        lambda: y * (dy - (y.double() * dy).sum(1, keepdim=True)),
        bytes_moved=bytes_of(y, dy, dx),
    )


HEADS, HEAD = 16, 96


@pl.jit
def gated_norm_kernel(
    x: dynamic(BF16), z: dynamic(BF16), gamma: dynamic(FP32), out: dynamic(BF16), epsilon: FP32
):
    block = [HEADS, HEAD]
    xs, zs, outputs = (
        slots(block, BF16, 0x0000, [0, 1]),
        slots(block, BF16, 0x1800, [2, 3]),
        slots(block, BF16, 0x3000, [4, 5]),
    )
    value, gate, work = tile(block, FP32, 0x4800), tile(block, FP32, 0x6000), tile(block, FP32, 0x7800)
    column, row = tile([HEADS, 1], FP32, 0x9000), tile([1, HEADS], FP32, 0x9000)
    gains = slots([1, HEAD], FP32, 0x9100, [6])
    with pl.section_vector():
        gain = gains.next()
        pl.load(gain, gamma, [0, 0])
        for token in pl.range(pl.get_block_idx(), x.shape[0] // HEADS, pl.get_block_num()):
            pl.load_tile(xs.next(), x, [token, 0])
            pl.load_tile(zs.next(), z, [token, 0])
            pl.cast(value, xs.current())
            pl.mul(gate, value, value)
            pl.sum(column, gate, work, dim=0)
            pl.div(row, row, float(HEAD))
            pl.add(row, row, epsilon)
            pl.rsqrt(row, row)
            pl.expand_mul(value, value, column, dim=0)
            pl.expand_mul(value, value, gain, dim=1)
            pl.cast(gate, zs.current())
            pl.neg(work, gate)
            pl.exp(work, work)
            pl.add(work, work, 1.0)
            pl.div(gate, gate, work)
            pl.mul(value, value, gate)
            pl.cast(outputs.next(), value, mode=RINT)
            pl.store_tile(out, outputs.current(), [token, 0])


@workload("gated RMS norm of each head", group="Held out", target=1.1)
def gated_norm(size: str) -> Case:
    draw, rows, epsilon = Inputs(), ELEMENTS[size] // (HEADS * HEAD) * HEADS, 1e-6
    x, z, gamma = draw.bf16(rows, HEAD), draw.bf16(rows, HEAD), draw.uniform(1, HEAD) + 0.5
    out = torch.empty_like(x)
    return Case(
        f"{rows} x {HEAD}",
        lambda: gated_norm_kernel[None, CORES](x, z, gamma, out, epsilon),
        lambda: peers.held_out.gated_norm(x, z, gamma, out, epsilon),
        [Output(out, BF16_RTOL, peer_atol=0.15)],
        lambda: F.rms_norm(x.float(), (HEAD,), gamma[0], epsilon) * F.silu(z.float()),
        bytes_moved=bytes_of(x, z, out),
    )
