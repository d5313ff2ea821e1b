"""Register kernels that are kept aside, so that nothing is tuned to them."""

from __future__ import annotations

import torch
import torch.nn.functional as F

import pypto_pro.language as pl
from benchmarks import peers
from benchmarks.harness import Case, Output, workload
from benchmarks.idioms import (
    BF16,
    CORES,
    FIRST,
    FP8,
    FP32,
    INT32,
    LANES,
    MTE2,
    MTE3,
    PACK,
    PACK4,
    UNPACK,
    V,
    ceil_div,
    dynamic,
    order,
    own_share,
    ping_pong,
    set_flag,
    slots,
    tile,
    wait_flag,
)
from benchmarks.inputs import BF16_RTOL, ELEMENTS, FP8_ATOL, FP8_RTOL, Inputs, bytes_of
from pypto_pro.language import Vf as vf

BAND, WIDTH = 8, 1280


@pl.vector_function
def modulate_rows(codes, scales, inverses, x, gain, shift, work, rows, columns, epsilon):
    every = vf.create_mask(dtype=FP32)
    count = vf.full(columns, dtype=FP32)
    for row in pl.range(rows):
        base = row * WIDTH
        sums, squares = vf.full(0.0), vf.full(0.0)
        for at in pl.range(0, columns, LANES):
            live = vf.update_mask(pl.min(LANES, columns - at))
            value = vf.astype(vf.load_align(x, base + at, dist=UNPACK), live, dtype=FP32)
            sums = vf.add(sums, value, every)
            squares = vf.mul_add_dst(value, value, every)
        mean = vf.div(vf.full(vf.reduce_sum(sums, every), every), count, every)
        squares = vf.div(vf.full(vf.reduce_sum(squares, every), every), count, every)
        variance = vf.adds(vf.sub(squares, vf.mul(mean, mean, every), every), epsilon, every)
        inverse = vf.div(vf.full(1.0), vf.sqrt(variance, every), every)
        vf.store_align(inverses + row, inverse, every, dist=FIRST)

        peak = vf.full(0.0001)
        for at in pl.range(0, columns, LANES):
            live = vf.update_mask(pl.min(LANES, columns - at))
            value = vf.astype(vf.load_align(x, base + at, dist=UNPACK), live, dtype=FP32)
            value = vf.mul(vf.sub(value, mean, live), inverse, live)
            value = vf.mul_dst_add(
                vf.adds(vf.load_align(gain, at), 1.0, live), vf.load_align(shift, at), live
            )
            vf.store_align(work, value, live, at)
            peak = vf.max(peak, vf.abs(value, live), every)
        scale = vf.div(vf.full(vf.reduce_max(peak, every), every), vf.full(448.0), every)
        vf.store_align(scales + row, scale, every, dist=FIRST)
        factor = vf.div(vf.full(1.0), scale, every)
        vf.mem_bar(pl.MemBarMode.VST_VLD)

        for at in pl.range(0, columns, LANES):
            live = vf.update_mask(pl.min(LANES, columns - at))
            code = vf.astype(vf.mul(vf.load_align(work, at), factor, live), live, dtype=FP8)
            vf.store_align(codes, code, live, base + at, dist=PACK4)
        vf.mem_bar(pl.MemBarMode.VLD_VST)


@pl.jit
def modulated_norm_kernel(
    x: dynamic(BF16),
    modulation: dynamic(FP32),
    codes: dynamic(FP8),
    scales: dynamic(FP32),
    inverses: dynamic(FP32),
    epsilon: FP32,
    training: INT32,
):
    inputs, outputs = slots([BAND, WIDTH], BF16, 0x00000, [0, 1]), slots([BAND, WIDTH], FP8, 0x0A000, [2, 3])
    lines, work = slots([1, WIDTH], FP32, 0x10000, [4, 5]), tile([1, WIDTH], FP32, 0x13000)
    scale_slots, inverse_slots = (
        slots([1, BAND], FP32, 0x15000, [6, 7]),
        slots([1, BAND], FP32, 0x15100, [8, 9]),
    )
    with pl.section_vector():
        columns = x.shape[1]
        pl.set_validshape(lines, [1, columns])
        pl.load(lines[0], modulation, [0, 0])
        pl.load(lines[1], modulation, [1, 0])
        for band in pl.range(pl.get_block_idx(), ceil_div(x.shape[0], BAND), pl.get_block_num()):
            first = band * BAND
            rows = pl.min(BAND, x.shape[0] - first)
            source, code, scale, inverse = (
                inputs.next(),
                outputs.next(),
                scale_slots.next(),
                inverse_slots.next(),
            )
            pl.set_validshape(source, [rows, columns])
            pl.set_validshape(code, [rows, columns])
            pl.set_validshape(scale, [1, rows])
            pl.load(source, x, [first, 0])
            modulate_rows(code, scale, inverse, source, lines[0], lines[1], work, rows, columns, epsilon)
            pl.store(codes, code, [first, 0])
            pl.store(scales, scale, [0, first])
            if training != 0:
                pl.set_validshape(inverse, [1, rows])
                pl.store(inverses, inverse, [0, first])


@workload("modulated layer norm to FP8", group="Held out", target=1.1)
def modulated_norm(size: str) -> Case:
    draw, columns, epsilon = Inputs(), 1176, 1e-6
    rows = ELEMENTS[size] // columns
    x, modulation = draw.bf16(rows, columns), draw.normal(2, columns) / 4
    codes, scales, inverses = (
        torch.empty_like(x, dtype=torch.float8_e4m3fn),
        torch.empty(1, rows),
        torch.empty(1, rows),
    )
    tensors = x, modulation, codes, scales, inverses

    def reference() -> tuple[torch.Tensor, ...]:
        wide = x.float()
        inverse = (wide.var(1, correction=0, keepdim=True) + epsilon).rsqrt()
        value = (wide - wide.mean(1, keepdim=True)) * inverse * (1 + modulation[0]) + modulation[1]
        scale = value.abs().amax(1, keepdim=True) / 448
        return value / scale, scale, inverse

    return Case(
        f"{rows} x {columns}",
        lambda: modulated_norm_kernel[None, CORES](*tensors, epsilon, 1),
        lambda: peers.held_out.modulated_norm(*tensors, epsilon),
        [Output(codes, FP8_RTOL, FP8_ATOL), Output(scales, atol=0), Output(inverses)],
        reference,
        bytes_moved=bytes_of(*tensors),
    )


STRIP_ROWS, STRIP = 128, 64


@pl.vector_function
def observe_strip(state, x, rows, columns):
    live = vf.update_mask(columns)
    low, high, squares = (
        vf.load_align(state, [0, 0]),
        vf.load_align(state, [1, 0]),
        vf.load_align(state, [2, 0]),
    )
    for row in pl.range(rows):
        value = vf.astype(vf.load_align(x, row * STRIP, dist=UNPACK), live, dtype=FP32)
        low = vf.min(low, value, live)
        high = vf.max(high, value, live)
        squares = vf.mul_add_dst(value, value, live)
    vf.store_align(state, low, live, [0, 0])
    vf.store_align(state, high, live, [1, 0])
    vf.store_align(state, squares, live, [2, 0])


@pl.jit(auto_mutex=False)
def observer_kernel(x: dynamic(BF16), statistics: dynamic(FP32)):
    blocks, state = ping_pong([STRIP_ROWS, STRIP], BF16, 0x0000), tile([3, STRIP], FP32, 0x8000)
    with pl.section_vector():
        set_flag(V, MTE2, 0)
        set_flag(V, MTE2, 1)
        for column in pl.range(pl.get_block_idx() * STRIP, x.shape[1], pl.get_block_num() * STRIP):
            columns = pl.min(STRIP, x.shape[1] - column)
            pl.set_validshape(state, [3, columns])
            pl.load(state, statistics, [0, column])
            for step in pl.range(ceil_div(x.shape[0], STRIP_ROWS)):
                slot, rows = step % 2, pl.min(STRIP_ROWS, x.shape[0] - step * STRIP_ROWS)
                block = blocks[slot]
                pl.set_validshape(block, [rows, columns])
                wait_flag(V, MTE2, slot)
                pl.load(block, x, [step * STRIP_ROWS, column])
                order(MTE2, V, slot)
                observe_strip(state, block, rows, columns)
                set_flag(V, MTE2, slot)
            order(V, MTE3)
            pl.store(statistics, state, [0, column])
            order(MTE3, MTE2)
        wait_flag(V, MTE2, 0)
        wait_flag(V, MTE2, 1)


@workload("channel statistics for calibration", group="Held out", target=1.1)
def observer(size: str) -> Case:
    """Each channel's running minimum, maximum and sum of squares."""
    draw, columns = Inputs(), 2000
    rows = ELEMENTS[size] // columns
    x, statistics = draw.bf16(rows, columns), draw.normal(3, columns).abs() * torch.tensor([[-3], [3], [1]])

    def reference() -> torch.Tensor:
        (low, high, squares), wide = statistics, x.double()
        return torch.stack(
            [low.minimum(wide.amin(0)), high.maximum(wide.amax(0)), squares + wide.square().sum(0)]
        )

    return Case(
        f"{rows} x {columns}",
        lambda: observer_kernel[None, CORES](x, statistics),
        lambda: peers.held_out.observer(x, statistics),
        # The terms are positive and added in turn, so the error grows with their number.
        [Output(statistics, 1e-5 + 1e-8 * rows, in_place=True)],
        reference,
        bytes_moved=x.nbytes,
    )


GATE_ROWS, GATE_WIDTH = 2, 2048


@pl.vector_function
def gate_gradients(dgates, dups, dy, gates, ups, rows, columns):
    for row in pl.range(rows):
        for step in pl.range((columns + LANES - 1) // LANES):
            at, live = row * GATE_WIDTH + step * LANES, vf.update_mask(pl.min(LANES, columns - step * LANES))
            gate = vf.astype(vf.load_align(gates, at, dist=UNPACK), live, dtype=FP32)
            up = vf.astype(vf.load_align(ups, at, dist=UNPACK), live, dtype=FP32)
            gradient = vf.astype(vf.load_align(dy, at, dist=UNPACK), live, dtype=FP32)
            sigmoid = vf.div(vf.full(1.0), vf.adds(vf.exp(vf.muls(gate, -1.0, live), live), 1.0, live), live)
            silu = vf.mul(gate, sigmoid, live)
            slope = vf.sub(vf.add(sigmoid, silu, live), vf.mul(silu, sigmoid, live), live)
            dgate = vf.mul(vf.mul(gradient, up, live), slope, live)
            vf.store_align(dgates, vf.astype(dgate, live, dtype=BF16), live, at, dist=PACK)
            vf.store_align(
                dups, vf.astype(vf.mul(gradient, silu, live), live, dtype=BF16), live, at, dist=PACK
            )


@pl.jit
def swiglu_backward_kernel(dy: dynamic(BF16), x: dynamic(BF16), dx: dynamic(BF16)):
    block = [GATE_ROWS, GATE_WIDTH]
    dys, gates, ups = (
        slots(block, BF16, 0x00000, [0, 1]),
        slots(block, BF16, 0x04000, [2, 3]),
        slots(block, BF16, 0x08000, [4, 5]),
    )
    dgates, dups = slots(block, BF16, 0x0C000, [6, 7]), slots(block, BF16, 0x10000, [8, 9])
    with pl.section_vector():
        hidden = dy.shape[1]
        start, end = own_share(dy.shape[0])
        for row in pl.range(start, end, GATE_ROWS):
            rows, column = pl.min(GATE_ROWS, end - row), 0
            while column < hidden:
                columns = pl.min(GATE_WIDTH, hidden - column)
                gradient, gate, up, dgate, dup = (
                    dys.next(),
                    gates.next(),
                    ups.next(),
                    dgates.next(),
                    dups.next(),
                )
                pl.set_validshape(gradient, [rows, columns])
                pl.set_validshape(gate, [rows, columns])
                pl.set_validshape(up, [rows, columns])
                pl.set_validshape(dgate, [rows, columns])
                pl.set_validshape(dup, [rows, columns])
                pl.load(gradient, dy, [row, column])
                pl.load(gate, x, [row, column])
                pl.load(up, x, [row, hidden + column])
                gate_gradients(dgate, dup, gradient, gate, up, rows, columns)
                pl.store(dx, dgate, [row, column])
                pl.store(dx, dup, [row, hidden + column])
                column += columns


@workload("SwiGLU backward", group="Held out", target=1.1)
def swiglu_backward(size: str) -> Case:
    draw, hidden = Inputs(), 2730
    rows = ELEMENTS[size] // hidden
    dy, x = draw.bf16(rows, hidden), draw.bf16(rows, 2 * hidden)
    dx = torch.empty_like(x)

    def reference() -> tuple[torch.Tensor, ...]:
        leaf = x.float().requires_grad_()
        return torch.autograd.grad(F.silu(leaf[:, :hidden]) * leaf[:, hidden:], leaf, dy.float())

    return Case(
        f"{rows} x {hidden}",
        lambda: swiglu_backward_kernel[None, CORES](dy, x, dx),
        lambda: peers.held_out.swiglu_backward(dy, x, dx),
        [Output(dx, BF16_RTOL, peer_atol=0.07)],
        reference,
        bytes_moved=bytes_of(dy, x, dx),
    )
