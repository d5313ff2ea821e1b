"""Kernels that cast to and from 8 bits."""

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
    FIRST,
    FP8,
    FP16,
    FP32,
    INT8,
    LANES,
    PACK,
    PACK4,
    UNPACK,
    ceil_div,
    dynamic,
    own_share,
    slots,
    tile,
)
from benchmarks.inputs import BF16_RTOL, ELEMENTS, FP8_ATOL, FP8_RTOL, INT8_ATOL, Inputs, bytes_of
from pypto_pro.language import Vf as vf

NORM_ROWS, NORM_WIDTH = 4, 3072


@pl.vector_function
def add_norm_quantise(summed, codes, scales, x, residual, gamma, work, rows, columns, epsilon):
    every = vf.create_mask(dtype=FP32)
    for row in pl.range(rows):
        base = row * NORM_WIDTH
        squares = vf.full(0.0)
        for at in pl.range(0, columns, LANES):
            live = vf.update_mask(pl.min(LANES, columns - at))
            a = vf.astype(vf.load_align(x, base + at, dist=UNPACK), live, dtype=FP32)
            b = vf.astype(vf.load_align(residual, base + at, dist=UNPACK), live, dtype=FP32)
            total = vf.add(a, b, live)
            vf.store_align(summed + base + at, vf.astype(total, live, dtype=BF16), live, dist=PACK)
            vf.store_align(work + at, total, live)
            squares = vf.mul_add_dst(total, total, every)
        mean = vf.div(vf.full(vf.reduce_sum(squares, every), every), vf.full(columns, dtype=FP32), every)
        inverse = vf.div(vf.full(1.0), vf.sqrt(vf.adds(mean, epsilon, every), every), every)
        vf.mem_bar(pl.MemBarMode.VST_VLD)

        peak = vf.full(0.0001)
        for at in pl.range(0, columns, LANES):
            live = vf.update_mask(pl.min(LANES, columns - at))
            gain = vf.astype(vf.load_align(gamma, at, dist=UNPACK), live, dtype=FP32)
            normed = vf.mul(vf.mul(vf.load_align(work, at), inverse, live), gain, live)
            vf.store_align(work + at, normed, live)
            peak = vf.max(peak, vf.abs(normed, live), every)
        scale = vf.div(vf.full(vf.reduce_max(peak, every), every), vf.full(127.0), every)
        vf.store_align(scales + row, scale, every, dist=FIRST)
        vf.mem_bar(pl.MemBarMode.VST_VLD)

        for at in pl.range(0, columns, LANES):
            live = vf.update_mask(pl.min(LANES, columns - at))
            # No cast leads from FP32 to INT8.
            halves = vf.astype(vf.div(vf.load_align(work, at), scale, live), live, dtype=FP16)
            vf.store_align(codes + base + at, vf.astype(halves, live, dtype=INT8), live, dist=PACK4)
        vf.mem_bar(pl.MemBarMode.VLD_VST)


@pl.jit
def add_rms_norm_kernel(
    x: dynamic(BF16),
    residual: dynamic(BF16),
    gamma: dynamic(BF16),
    summed: dynamic(BF16),
    codes: dynamic(INT8),
    scales: dynamic(FP32),
    epsilon: FP32,
    keep_sum: pl.DT_BOOL,
):
    band = [NORM_ROWS, NORM_WIDTH]
    xs, residuals = slots(band, BF16, 0x00000, [0, 1]), slots(band, BF16, 0x0C000, [2, 3])
    sums, code_slots = slots(band, BF16, 0x18000, [4, 5]), slots(band, INT8, 0x24000, [6, 7])
    gains, scale_slots = slots([1, NORM_WIDTH], BF16, 0x2A000, [8]), slots([1, 8], FP32, 0x2B800, [9, 10])
    work = tile([1, NORM_WIDTH], FP32, 0x2C000)
    with pl.section_vector():
        columns, gain = x.shape[1], gains.next()
        pl.set_validshape(gain, [1, columns])
        pl.load(gain, gamma, [0, 0])
        start, end = own_share(x.shape[0])
        for first in pl.range(start, end, NORM_ROWS):
            rows = pl.min(NORM_ROWS, end - first)
            a, b, total, code, scale = (
                xs.next(),
                residuals.next(),
                sums.next(),
                code_slots.next(),
                scale_slots.next(),
            )
            pl.set_validshape(a, [rows, columns])
            pl.set_validshape(b, [rows, columns])
            pl.set_validshape(total, [rows, columns])
            pl.set_validshape(code, [rows, columns])
            pl.set_validshape(scale, [1, rows])
            pl.load(a, x, [first, 0])
            pl.load(b, residual, [first, 0])
            add_norm_quantise(total, code, scale, a, b, gain, work, rows, columns, epsilon)
            if keep_sum:
                pl.store(summed, total, [first, 0])
            pl.store(codes, code, [first, 0])
            pl.store(scales, scale, [0, first])


@workload("add, RMS norm and INT8 quantisation", group="Model", target=1.1)
def add_rms_norm(size: str) -> Case:
    draw, columns, epsilon = Inputs(), 2880, 1e-6
    rows = ELEMENTS[size] // columns
    x, residual, gamma = draw.bf16(rows, columns), draw.bf16(rows, columns), draw.bf16(1, columns)
    summed, codes, scales = torch.empty_like(x), torch.empty_like(x, dtype=torch.int8), torch.empty(1, rows)
    tensors = x, residual, gamma, summed, codes, scales

    def reference() -> tuple[torch.Tensor, ...]:
        total = x.float() + residual.float()
        normed = F.rms_norm(total, (columns,), gamma[0].float(), epsilon)
        scale = normed.abs().amax(1, keepdim=True) / 127
        return total, normed / scale, scale

    return Case(
        f"{rows} x {columns}",
        lambda: add_rms_norm_kernel[None, CORES](*tensors, epsilon, True),
        lambda: peers.quantisation.add_rms_norm(*tensors, epsilon),
        # The step through FP16 moves a code by up to 1/32 before it is rounded.
        [Output(summed, BF16_RTOL), Output(codes, 0, INT8_ATOL + 1 / 32), Output(scales)],
        reference,
        bytes_moved=bytes_of(*tensors),
    )


GROUP = 128  # values that share a scale
GATE_ROWS, GATE_WIDTH = 8, 1024
GATE_GROUPS = GATE_WIDTH // GROUP


@pl.vector_function
def gate_and_quantise(codes, scales, gates, ups, rows, groups):
    """A register of 128 BF16 values is computed as its even and its odd half."""
    every, halves = vf.create_mask(dtype=FP32), vf.create_mask(dtype=BF16)
    octets = vf.create_mask(dtype=INT8)
    for row in pl.range(rows):
        for group in pl.range(groups):
            at = row * GATE_WIDTH + group * GROUP
            gate, up = vf.load_align(gates, at), vf.load_align(ups, at)
            even = vf.astype(gate, halves, dtype=FP32, layout=pl.CastLayout.ZERO)
            odd = vf.astype(gate, halves, dtype=FP32, layout=pl.CastLayout.ONE)
            even = vf.div(even, vf.adds(vf.exp(vf.neg(even, every), every), 1.0, every), every)
            odd = vf.div(odd, vf.adds(vf.exp(vf.neg(odd, every), every), 1.0, every), every)
            even = vf.mul(even, vf.astype(up, halves, dtype=FP32, layout=pl.CastLayout.ZERO), every)
            odd = vf.mul(odd, vf.astype(up, halves, dtype=FP32, layout=pl.CastLayout.ONE), every)
            peak = vf.reduce_max(vf.max(vf.abs(even, every), vf.abs(odd, every), every), every)
            scale = vf.div(vf.maxs(vf.full(peak, every), 0.0001, every), vf.full(448.0), every)
            vf.store_align(scales + row * GATE_GROUPS + group, scale, every, dist=FIRST)
            low = vf.astype(vf.div(even, scale, every), every, dtype=FP8, layout=pl.CastLayout.ZERO)
            high = vf.astype(vf.div(odd, scale, every), every, dtype=FP8, layout=pl.CastLayout.TWO)
            vf.store_align(codes + at, vf.or_(low, high, octets), halves, dist=pl.StoreDist.PACK_B16)


@pl.jit
def swiglu_kernel(x: dynamic(BF16), codes: dynamic(FP8), scales: dynamic(FP32)):
    block = [GATE_ROWS, GATE_WIDTH]
    gates, ups = slots(block, BF16, 0x00000, [0, 1]), slots(block, BF16, 0x08000, [2, 3])
    code_slots, scale_slots = (
        slots(block, FP8, 0x10000, [4, 5]),
        slots([GATE_ROWS, GATE_GROUPS], FP32, 0x14000, [6, 7]),
    )
    with pl.section_vector():
        tokens, hidden = codes.shape[0], codes.shape[1]
        across = ceil_div(hidden, GATE_WIDTH)
        for task in pl.range(pl.get_block_idx(), ceil_div(tokens, GATE_ROWS) * across, pl.get_block_num()):
            row, column = task // across * GATE_ROWS, task % across * GATE_WIDTH
            rows, columns = pl.min(GATE_ROWS, tokens - row), pl.min(GATE_WIDTH, hidden - column)
            gate, up, code, scale = gates.next(), ups.next(), code_slots.next(), scale_slots.next()
            pl.set_validshape(gate, [rows, columns])
            pl.set_validshape(up, [rows, columns])
            pl.set_validshape(code, [rows, columns])
            pl.set_validshape(scale, [rows, columns // GROUP])
            pl.load(gate, x, [row, column])
            pl.load(up, x, [row, hidden + column])
            gate_and_quantise(code, scale, gate, up, rows, columns // GROUP)
            pl.store(codes, code, [row, column])
            pl.store(scales, scale, [row, column // GROUP])


@workload("SwiGLU to FP8", group="Model", target=1.1)
def swiglu(size: str) -> Case:
    hidden = 5504
    rows = ELEMENTS[size] // hidden
    x = Inputs().bf16(rows, 2 * hidden)
    codes, scales = torch.empty(rows, hidden, dtype=torch.float8_e4m3fn), torch.empty(rows, hidden // GROUP)

    def reference() -> tuple[torch.Tensor, ...]:
        gate, up = x.float().chunk(2, 1)
        product = (gate * gate.sigmoid() * up).view(-1, GROUP)
        scale = product.abs().amax(1, keepdim=True) / 448
        return product / scale, scale

    return Case(
        f"{rows} x {hidden}",
        lambda: swiglu_kernel[None, CORES](x, codes, scales),
        lambda: peers.quantisation.swiglu(x, codes, scales),
        [Output(codes, FP8_RTOL, FP8_ATOL), Output(scales, atol=0)],
        reference,
        bytes_moved=bytes_of(x, codes, scales),
    )


WEIGHT_GROUPS = 128  # in a tile


@pl.vector_function
def dequantise(out, codes, scales, groups):
    every = vf.create_mask(dtype=FP32)
    for group in pl.range(groups):
        scale = vf.load_align(scales, group, dist=BROADCAST)
        for part in pl.range(GROUP // LANES):
            at = group * GROUP + part * LANES
            halves = vf.astype(vf.load_align(codes, at, dist=pl.LoadDist.UNPK4), every, dtype=FP16)
            value = vf.mul(vf.astype(halves, every, dtype=FP32), scale, every)
            vf.store_align(out + at, vf.astype(value, every, dtype=BF16), every, dist=PACK)


@pl.jit
def dequantise_kernel(codes: pl.Ptr[INT8], scales: pl.Ptr[FP32], out: pl.Ptr[BF16], groups: pl.DT_INT64):
    code_slots = slots([WEIGHT_GROUPS, GROUP], INT8, 0x00000, [0, 1])
    out_slots = slots([WEIGHT_GROUPS, GROUP], BF16, 0x08000, [2, 3])
    scale_slots = slots([1, WEIGHT_GROUPS], FP32, 0x18000, [4, 5])
    with pl.section_vector():
        code_rows, out_rows = pl.make_tensor(codes, [groups, GROUP]), pl.make_tensor(out, [groups, GROUP])
        scale_row = pl.make_tensor(scales, [1, groups])
        first, end = own_share(groups)
        while first < end:
            count = pl.min(WEIGHT_GROUPS, end - first)
            code, scale, result = code_slots.next(), scale_slots.next(), out_slots.next()
            pl.set_validshape(code, [count, GROUP])
            pl.set_validshape(scale, [1, count])
            pl.set_validshape(result, [count, GROUP])
            pl.load(code, code_rows, [first, 0])
            pl.load(scale, scale_row, [0, first])
            dequantise(result, code, scale, count)
            pl.store(out_rows, result, [first, 0])
            first += count


@workload("INT8 weights to BF16", group="Model", target=1.1)
def dequantisation(size: str) -> Case:
    draw, groups = Inputs(), ELEMENTS[size] // GROUP + 5
    codes, scales = draw.integers(-127, 128, groups, GROUP, dtype=torch.int8), draw.uniform(groups, 1)
    out = torch.empty_like(codes, dtype=torch.bfloat16)
    return Case(
        f"{groups} x {GROUP}",
        lambda: dequantise_kernel[None, CORES](codes, scales, out, groups),
        lambda: peers.quantisation.dequantise(codes, scales, out),
        [Output(out, BF16_RTOL, peer_atol=0.3)],
        lambda: codes.float() * scales,
        bytes_moved=bytes_of(codes, scales, out),
    )
