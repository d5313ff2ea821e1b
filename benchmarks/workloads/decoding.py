"""What comes before attention: positions, the cache and short convolutions."""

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
    INT8,
    INT32,
    RINT,
    ceil_div,
    dynamic,
    own_share,
    slots,
    tile,
)
from benchmarks.inputs import BF16_RTOL, ELEMENTS, INT8_ATOL, Inputs, bytes_of

HEAD, HALF = 128, 64
MAX_HEADS = 32


@pl.jit
def rotary_kernel(
    q: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC, HEAD], BF16],
    positions: dynamic(INT32, 1),
    cos: dynamic(FP32),
    sin: dynamic(FP32),
):
    block = [MAX_HEADS, HEAD]
    inputs, outputs = slots(block, BF16, 0x00000, [0, 1]), slots(block, BF16, 0x04000, [2, 3])
    cosines, sines = slots([1, HALF], FP32, 0x08000, [4, 5]), slots([1, HALF], FP32, 0x08200, [6, 7])
    wide, turned, term = (
        tile(block, FP32, 0x09000),
        tile(block, FP32, 0x0D000),
        tile([MAX_HEADS, HALF], FP32, 0x11000),
    )
    with pl.section_vector():
        heads = q.shape[1]
        pl.set_validshape(inputs, [heads, HEAD])
        pl.set_validshape(outputs, [heads, HEAD])
        pl.set_validshape(wide, [heads, HEAD])
        pl.set_validshape(turned, [heads, HEAD])
        pl.set_validshape(term, [heads, HALF])
        start, end = own_share(q.shape[0])
        for token in pl.range(start, end):
            source, result, c, s = inputs.next(), outputs.next(), cosines.next(), sines.next()
            position = positions[token]
            pl.load(source, q, [token, 0, 0])
            pl.load(c, cos, [position, 0])
            pl.load(s, sin, [position, 0])
            pl.cast(wide, source)
            first, second = wide[:heads, :HALF], wide[:heads, HALF:]
            low, high = turned[:heads, :HALF], turned[:heads, HALF:]
            pl.expand_mul(low, first, c, dim=1)
            pl.expand_mul(term, second, s, dim=1)
            pl.sub(low, low, term)
            pl.expand_mul(high, second, c, dim=1)
            pl.expand_mul(term, first, s, dim=1)
            pl.add(high, high, term)
            pl.cast(result, turned, mode=RINT)
            pl.store(q, result, [token, 0, 0])


@workload("rotary embedding", group="Model", target=1.1)
def rotary(size: str) -> Case:
    draw, heads, context = Inputs(), 28, 4096
    tokens = ELEMENTS[size] // (heads * HEAD)
    q, positions = draw.bf16(tokens, heads, HEAD), (torch.arange(tokens, dtype=torch.int32) + 1000) % context
    angles = torch.outer(torch.arange(context), 10000 ** (-torch.arange(HALF) / HALF))
    tensors = q, positions, angles.cos(), angles.sin()

    def reference() -> torch.Tensor:
        turns = torch.polar(torch.ones(()), angles[positions, None])
        turned = torch.complex(*q.float().chunk(2, 2)) * turns
        return torch.cat([turned.real, turned.imag], 2)

    return Case(
        f"{tokens} x {heads} x {HEAD}",
        lambda: rotary_kernel[None, CORES](*tensors),
        lambda: peers.decoding.rotary(*tensors),
        [Output(q, BF16_RTOL, in_place=True, peer_atol=0.04)],
        reference,
        bytes_moved=2 * q.nbytes,
    )


KV_HEADS = 8


def append_quantised(tiles, new, cache, scales, token, slot):
    source, codes, scale = tiles.inputs.next(), tiles.codes.next(), tiles.scales.next()
    pl.load(source, new, [token, 0, 0])
    pl.cast(tiles.wide, source)
    pl.abs(tiles.magnitudes, tiles.wide)
    pl.maximum(tiles.column, tiles.magnitudes, tiles.workspace, dim=0)
    pl.maximum(tiles.row, tiles.row, 0.0001)
    pl.div(scale, tiles.row, 127.0)
    pl.recip(tiles.row, scale)
    pl.quant(codes, tiles.wide, tiles.column)
    pl.store(cache, codes, [slot, 0, 0])
    pl.store(scales, scale, [slot, 0])


def kv_heads(dtype):
    return pl.Tensor[[pl.DYNAMIC, KV_HEADS, HEAD], dtype]


@pl.jit
def kv_cache_kernel(
    k: kv_heads(BF16),
    v: kv_heads(BF16),
    places: dynamic(INT32, 1),
    k_cache: kv_heads(INT8),
    v_cache: kv_heads(INT8),
    k_scales: dynamic(FP32),
    v_scales: dynamic(FP32),
):
    block = [KV_HEADS, HEAD]
    tiles = pl.make_tuple(
        inputs=slots(block, BF16, 0x0000, [0, 1]),
        codes=slots(block, INT8, 0x1000, [2, 3]),
        scales=slots([1, KV_HEADS], FP32, 0x1800, [4, 5]),
        column=tile([KV_HEADS, 1], FP32, 0x1900),
        row=tile([1, KV_HEADS], FP32, 0x1900),  # the same eight values
        wide=tile(block, FP32, 0x2000),
        magnitudes=tile(block, FP32, 0x3000),
        workspace=tile(block, FP32, 0x4000),
    )
    with pl.section_vector():
        for token in pl.range(pl.get_block_idx(), k.shape[0], pl.get_block_num()):
            slot = places[token]
            if slot >= 0:  # padding has no place
                append_quantised(tiles, k, k_cache, k_scales, token, slot)
                append_quantised(tiles, v, v_cache, v_scales, token, slot)


@workload("INT8 KV-cache scatter", group="Model", target=1.1)
def kv_cache(size: str) -> Case:
    draw, tokens = Inputs(), ELEMENTS[size] // (2 * KV_HEADS * HEAD)
    new, places = draw.bf16(2, tokens, KV_HEADS, HEAD), draw.permutation(2 * tokens)[:tokens]
    places[7::29] = -1
    caches = draw.integers(-127, 128, 2, 2 * tokens, KV_HEADS, HEAD, dtype=torch.int8)
    scales = draw.uniform(2, 2 * tokens, KV_HEADS)
    tensors = *new, places, *caches, *scales

    def reference() -> tuple[torch.Tensor, ...]:
        real, codes, factors = places >= 0, caches.float(), scales.clone()
        values = new[:, real].float()
        scale = values.abs().amax(3) / 127
        codes[:, places[real]], factors[:, places[real]] = values / scale[..., None], scale
        return codes, factors

    return Case(
        f"2 x {tokens} x {KV_HEADS} x {HEAD}",
        lambda: kv_cache_kernel[None, CORES](*tensors),
        lambda: peers.decoding.kv_cache(new, places, caches, scales),
        [Output(caches, 0, INT8_ATOL, in_place=True), Output(scales, in_place=True)],
        reference,
        bytes_moved=3 * new.numel(),
    )


TAPS, STEPS, CHANNELS = 4, 32, 256


@pl.vector_function(mode="simt", max_threads=1024)
def convolve(out, x, taps, bias, steps, channels):
    for step in pl.range(pl.simt.thread_idx().y, steps, pl.simt.block_dim().y):
        for channel in pl.range(pl.simt.thread_idx().x, channels, pl.simt.block_dim().x):
            total = bias[0, channel]
            for tap in pl.range(TAPS):
                total += taps[tap, channel] * x[step + tap, channel]
            out[step, channel] = total


@pl.jit
def convolution_kernel(x: dynamic(FP32), weight: dynamic(FP32), bias: dynamic(FP32), out: dynamic(FP32)):
    """`x` starts with the three steps that came before."""
    inputs = slots([STEPS + TAPS - 1, CHANNELS], FP32, 0x00000, [0, 1])
    outputs = slots([STEPS, CHANNELS], FP32, 0x12000, [2, 3])
    weights, biases = (
        slots([TAPS, CHANNELS], FP32, 0x22000, [4, 5]),
        slots([1, CHANNELS], FP32, 0x24000, [6, 7]),
    )
    with pl.section_vector():
        across = ceil_div(out.shape[1], CHANNELS)
        for task in pl.range(pl.get_block_idx(), ceil_div(out.shape[0], STEPS) * across, pl.get_block_num()):
            step, channel = task // across * STEPS, task % across * CHANNELS
            steps, channels = pl.min(STEPS, out.shape[0] - step), pl.min(CHANNELS, out.shape[1] - channel)
            source, result, taps, shift = inputs.next(), outputs.next(), weights.next(), biases.next()
            pl.set_validshape(source, [steps + TAPS - 1, channels])
            pl.set_validshape(result, [steps, channels])
            pl.set_validshape(taps, [TAPS, channels])
            pl.set_validshape(shift, [1, channels])
            pl.load(source, x, [step, channel])
            pl.load(taps, weight, [0, channel])
            pl.load(shift, bias, [0, channel])
            convolve[64, 16](result, source, taps, shift, steps, channels)
            pl.store(out, result, [step, channel])


@workload("causal convolution", group="Model", target=1.1)
def convolution(size: str) -> Case:
    draw, channels = Inputs(), 1440
    steps = ELEMENTS[size] // channels
    x, weight, bias = (
        draw.normal(steps + TAPS - 1, channels),
        draw.normal(TAPS, channels),
        draw.normal(1, channels),
    )
    out = torch.empty(steps, channels)
    return Case(
        f"{steps} x {channels}",
        lambda: convolution_kernel[None, CORES](x, weight, bias, out),
        lambda: peers.decoding.convolution(x, weight, bias, out),
        [Output(out, atol=4e-6)],
        lambda: F.conv1d(x.T, weight.T[:, None], bias[0], groups=channels).T,
        bytes_moved=bytes_of(x, out),
    )
