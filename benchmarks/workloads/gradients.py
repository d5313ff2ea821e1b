"""Kernels of the backward pass."""

from __future__ import annotations

import torch
import torch.nn.functional as F

import pypto_pro.language as pl
from benchmarks import peers
from benchmarks.harness import Case, Output, workload
from benchmarks.idioms import (
    BF16,
    BROADCAST,
    CORES,
    FP32,
    LANES,
    MTE2,
    MTE3,
    RINT,
    V,
    dynamic,
    order,
    slots,
    tile,
)
from benchmarks.inputs import BF16_RTOL, ELEMENTS, Inputs, bytes_of
from pypto_pro.language import Vf as vf

STRIP_ROWS, STRIP = 64, 128


@pl.jit
def bias_gradient_kernel(dy: dynamic(FP32), out: dynamic(FP32)):
    blocks, totals = (
        slots([STRIP_ROWS, STRIP], FP32, 0x00000, [0, 1]),
        slots([1, STRIP], FP32, 0x10000, [2, 3]),
    )
    partial, workspace = tile([1, STRIP], FP32, 0x10400), tile([STRIP_ROWS, STRIP], FP32, 0x11000)
    with pl.section_vector():
        for column in pl.range(pl.get_block_idx() * STRIP, dy.shape[1], pl.get_block_num() * STRIP):
            columns, total = pl.min(STRIP, dy.shape[1] - column), totals.next()
            pl.set_validshape(total, [1, columns])
            pl.set_validshape(partial, [1, columns])
            pl.expands(total, 0.0)
            for row in pl.range(0, dy.shape[0], STRIP_ROWS):
                block = blocks.next()
                pl.set_validshape(block, [pl.min(STRIP_ROWS, dy.shape[0] - row), columns])
                pl.load(block, dy, [row, column])
                pl.sum(partial, block, workspace, dim=1)
                pl.add(total, total, partial)
            pl.store(out, total, [0, column])


@workload("bias gradient", group="Model", target=1.1)
def bias_gradient(size: str) -> Case:
    columns = 4304
    rows = ELEMENTS[size] // columns
    dy, out = Inputs().normal(rows, columns), torch.empty(1, columns)
    return Case(
        f"{rows} x {columns}",
        lambda: bias_gradient_kernel[None, CORES](dy, out),
        lambda: peers.gradients.bias_gradient(dy, out),
        [Output(out, atol=1e-6 * rows)],
        lambda: dy.sum(0, dtype=torch.float64),
        bytes_moved=dy.nbytes,
    )


NORM_ROWS, NORM_WIDTH = 8, 1024


@pl.vector_function
def layer_norm_gradients(dx, dgamma, dbeta, dy, x, gamma, means, inverses, rows, columns):
    every = vf.create_mask(dtype=FP32)
    count = vf.full(columns, dtype=FP32)
    for row in pl.range(rows):
        mean, inverse = (
            vf.load_align(means, row, dist=BROADCAST),
            vf.load_align(inverses, row, dist=BROADCAST),
        )
        plain, weighted = vf.full(0.0), vf.full(0.0)
        for at in pl.range(0, columns, LANES):
            live = vf.update_mask(pl.min(LANES, columns - at))
            normed = vf.mul(vf.sub(vf.load_align(x, [row, at]), mean, live), inverse, live)
            gradient = vf.load_align(dy, [row, at])
            scaled = vf.mul(gradient, vf.load_align(gamma, at), live)
            plain = vf.add(plain, scaled, every)
            weighted = vf.mul_add_dst(scaled, normed, every)
            running = vf.load_align(dgamma, at)
            running = vf.mul_add_dst(gradient, normed, live)
            vf.store_align(dgamma, running, live, at)
            vf.store_align(dbeta, vf.add(vf.load_align(dbeta, at), gradient, live), live, at)
        plain = vf.div(vf.full(vf.reduce_sum(plain, every), every), count, every)
        weighted = vf.div(vf.full(vf.reduce_sum(weighted, every), every), count, every)
        for at in pl.range(0, columns, LANES):
            live = vf.update_mask(pl.min(LANES, columns - at))
            normed = vf.mul(vf.sub(vf.load_align(x, [row, at]), mean, live), inverse, live)
            scaled = vf.mul(vf.load_align(dy, [row, at]), vf.load_align(gamma, at), live)
            scaled = vf.sub(vf.sub(scaled, plain, live), vf.mul(normed, weighted, live), live)
            vf.store_align(dx, vf.mul(scaled, inverse, live), live, [row, at])
        vf.mem_bar(pl.MemBarMode.VST_VLD)


@pl.jit
def layer_norm_backward_kernel(
    dy: dynamic(FP32),
    x: dynamic(FP32),
    gamma: dynamic(FP32),
    mean: dynamic(FP32),
    inverse: dynamic(FP32),
    dx: dynamic(FP32),
    dgamma: dynamic(FP32),
    dbeta: dynamic(FP32),
):
    band = [NORM_ROWS, NORM_WIDTH]
    dys, xs, dxs = (
        slots(band, FP32, 0x00000, [0, 1]),
        slots(band, FP32, 0x10000, [2, 3]),
        slots(band, FP32, 0x20000, [4, 5]),
    )
    lines = slots([1, NORM_WIDTH], FP32, 0x30000, [6, 7, 8])
    means, inverses = (
        slots([1, NORM_ROWS], FP32, 0x33000, [9, 10]),
        slots([1, NORM_ROWS], FP32, 0x33100, [11, 12]),
    )
    with pl.section_vector():
        columns = x.shape[1]
        pl.set_validshape(lines, [1, columns])
        gain, own_dgamma, own_dbeta = lines[0], lines[1], lines[2]
        pl.load(gain, gamma, [0, 0])
        pl.expands(own_dgamma, 0.0)
        pl.expands(own_dbeta, 0.0)
        for first in pl.range(pl.get_block_idx() * NORM_ROWS, x.shape[0], pl.get_block_num() * NORM_ROWS):
            rows = pl.min(NORM_ROWS, x.shape[0] - first)
            gradient, source, result, centre, spread = (
                dys.next(),
                xs.next(),
                dxs.next(),
                means.next(),
                inverses.next(),
            )
            pl.set_validshape(gradient, [rows, columns])
            pl.set_validshape(source, [rows, columns])
            pl.set_validshape(result, [rows, columns])
            pl.set_validshape(centre, [1, rows])
            pl.set_validshape(spread, [1, rows])
            pl.load(gradient, dy, [first, 0])
            pl.load(source, x, [first, 0])
            pl.load(centre, mean, [0, first])
            pl.load(spread, inverse, [0, first])
            layer_norm_gradients(
                result, own_dgamma, own_dbeta, gradient, source, gain, centre, spread, rows, columns
            )
            pl.store(dx, result, [first, 0])
        pl.store(dgamma, own_dgamma, [0, 0], atomic=pl.AtomicType.AtomicAdd)
        pl.store(dbeta, own_dbeta, [0, 0], atomic=pl.AtomicType.AtomicAdd)


@workload("layer norm backward", group="Model", target=1.1)
def layer_norm_backward(size: str) -> Case:
    draw, columns = Inputs(), 1000
    rows = ELEMENTS[size] // columns
    dy, x, gamma = draw.normal(rows, columns), draw.normal(rows, columns), draw.normal(1, columns)
    mean, inverse = x.mean(1)[None], (x.var(1, correction=0) + 1e-5).rsqrt()[None]
    dx, both = torch.empty_like(x), torch.empty(2, 1, columns)
    tensors = dy, x, gamma, mean, inverse, dx, *both
    cleared = both.numpy()

    def ours() -> None:
        cleared.fill(0)
        layer_norm_backward_kernel[None, CORES](*tensors)

    def reference() -> tuple[torch.Tensor, ...]:
        leaves = [each.double().requires_grad_() for each in (x, gamma[0], torch.zeros(columns))]
        return torch.autograd.grad(F.layer_norm(leaves[0], (columns,), *leaves[1:]), leaves, dy.double())

    return Case(
        f"{rows} x {columns}",
        ours,
        lambda: peers.gradients.layer_norm_backward(*tensors),
        [Output(dx), *(Output(sums, atol=1e-6 * rows) for sums in both)],
        reference,
        bytes_moved=bytes_of(*tensors),
    )


PIECE = 1024
# The tanh form of GELU is x * sigmoid(LINEAR * x + CUBIC * x**3).
LINEAR, CUBIC = 1.595769, 0.071355


@pl.jit(auto_mutex=False)
def gelu_backward_kernel(dy: dynamic(BF16), x: dynamic(BF16), dx: dynamic(BF16)):
    piece = [1, PIECE]
    source, gradient, result = tile(piece, BF16, 0x0000), tile(piece, BF16, 0x0800), tile(piece, BF16, 0x1000)
    value, square = tile(piece, FP32, 0x2000), tile(piece, FP32, 0x3000)
    gate, slope = tile(piece, FP32, 0x4000), tile(piece, FP32, 0x5000)
    with pl.section_vector():
        for row in pl.range(pl.get_block_idx(), x.shape[0], pl.get_block_num()):
            for column in pl.range(0, x.shape[1], PIECE):
                valid = [1, pl.min(PIECE, x.shape[1] - column)]
                pl.set_validshape(source, valid)
                pl.set_validshape(gradient, valid)
                pl.set_validshape(result, valid)
                pl.set_validshape(value, valid)
                pl.set_validshape(square, valid)
                pl.set_validshape(gate, valid)
                pl.set_validshape(slope, valid)
                pl.load(source, x, [row, column])
                pl.load(gradient, dy, [row, column])
                order(MTE2, V)
                pl.cast(value, source)
                pl.mul(square, value, value)
                pl.mul(gate, square, -CUBIC)
                pl.add(gate, gate, -LINEAR)
                pl.mul(gate, gate, value)
                pl.exp(gate, gate)
                pl.add(gate, gate, 1.0)
                pl.recip(gate, gate)
                pl.mul(slope, square, 0.214065)  # 3 * CUBIC
                pl.add(slope, slope, LINEAR)
                pl.mul(slope, slope, value)
                pl.mul(square, gate, gate)
                pl.sub(square, gate, square)
                pl.mul(slope, slope, square)
                pl.add(slope, slope, gate)
                pl.cast(value, gradient)
                pl.mul(slope, slope, value)
                pl.cast(result, slope, mode=RINT)
                order(V, MTE3)
                pl.store(dx, result, [row, column])
                order(MTE3, MTE2)


@workload("GELU backward", group="Model", target=1.1)
def gelu_backward(size: str) -> Case:
    draw, columns = Inputs(), 3420
    rows = ELEMENTS[size] // columns
    dy, x = draw.bf16(rows, columns), draw.bf16(rows, columns)
    dx = torch.empty_like(x)
    return Case(
        f"{rows} x {columns}",
        lambda: gelu_backward_kernel[None, CORES](dy, x, dx),
        lambda: peers.gradients.gelu_backward(dy, x, dx),
        [Output(dx, BF16_RTOL, 1e-5)],
        lambda: torch.ops.aten.gelu_backward(dy.float(), x.float(), approximate="tanh"),
        bytes_moved=bytes_of(dy, x, dx),
    )
