"""Routing tokens to a mixture of experts, and combining what those return."""

from __future__ import annotations

import torch

import pypto_pro.language as pl
from benchmarks import peers
from benchmarks.harness import Case, Output, workload
from benchmarks.idioms import (
    BF16,
    CORES,
    FP32,
    INT32,
    RINT,
    dynamic,
    own_share,
    slots,
    tile,
)
from benchmarks.inputs import BF16_RTOL, ELEMENTS, Inputs, bytes_of

TOP = 4
TOKENS, MAX_EXPERTS, WARP = 128, 64, 32
LOWEST = -3.0e38


@pl.vector_function(mode="simt", max_threads=512)
def choose_experts(weights, choices, logits, tokens, experts):
    """A warp takes a token, and each of its lanes two experts."""
    lane = pl.simt.cast(pl.simt.thread_idx().x, INT32)
    for token in pl.range(pl.simt.thread_idx().y, tokens, pl.simt.block_dim().y):
        low = logits[token, lane]
        high = logits[token, lane + WARP] if lane + WARP < experts else LOWEST
        peak = pl.simt.warp_reduce_max(max(low, high))
        total, own = 0.0, 0.0
        for rank in pl.range(TOP):
            best = pl.simt.warp_reduce_max(max(low, high))
            offer = lane if low == best else (lane + WARP if high == best else MAX_EXPERTS)
            winner = pl.simt.warp_reduce_min(pl.simt.cast(offer, INT32))
            if winner == lane:
                low = LOWEST
            if winner == lane + WARP:
                high = LOWEST
            power = pl.simt.exp(best - peak)
            total += power
            if lane == rank:
                own = power
                choices[token, rank] = winner
        if lane < TOP:
            weights[token, lane] = own / total


@pl.jit
def routing_kernel(logits: dynamic(FP32), weights: dynamic(FP32), choices: dynamic(INT32)):
    inputs = slots([TOKENS, MAX_EXPERTS], FP32, 0x00000, [0, 1])
    weight_slots, choice_slots = (
        slots([TOKENS, 8], FP32, 0x10000, [2, 3]),
        slots([TOKENS, 8], INT32, 0x12000, [4, 5]),
    )
    with pl.section_vector():
        start, end = own_share(logits.shape[0])
        for first in pl.range(start, end, TOKENS):
            tokens = pl.min(TOKENS, end - first)
            source, weight, choice = inputs.next(), weight_slots.next(), choice_slots.next()
            pl.set_validshape(source, [tokens, logits.shape[1]])
            pl.set_validshape(weight, [tokens, TOP])
            pl.set_validshape(choice, [tokens, TOP])
            pl.load(source, logits, [first, 0])
            choose_experts[WARP, 16](weight, choice, source, tokens, logits.shape[1])
            pl.store(weights, weight, [first, 0])
            pl.store(choices, choice, [first, 0])


@workload("MoE routing", group="Model", target=1.1)
def routing(size: str) -> Case:
    experts = 60
    tokens = ELEMENTS[size] // experts
    logits = Inputs().normal(tokens, experts)
    # The expert's number in the lowest bits rules out ties, which torch may break either way.
    logits.view(torch.int32).bitwise_and_(-MAX_EXPERTS).bitwise_or_(torch.arange(experts, dtype=torch.int32))
    weights, choices = torch.empty(tokens, TOP), torch.empty(tokens, TOP, dtype=torch.int32)

    def reference() -> tuple[torch.Tensor, ...]:
        best, which = logits.sort(1, descending=True)
        return best[:, :TOP].softmax(1), which[:, :TOP]

    return Case(
        f"{tokens} x {experts}",
        lambda: routing_kernel[None, CORES](logits, weights, choices),
        lambda: peers.experts.routing(logits, weights, choices),
        [Output(weights), Output(choices, 0, 0)],
        reference,
        bytes_moved=bytes_of(logits, weights, choices),
    )


MAX_HIDDEN = 4096


@pl.jit
def combine_kernel(
    expanded: dynamic(BF16), places: dynamic(INT32), weights: dynamic(FP32), out: dynamic(BF16)
):
    line = [1, MAX_HIDDEN]
    inputs, outputs = slots(line, BF16, 0x0000, [0, 1]), slots(line, BF16, 0x4000, [2, 3])
    wide, total = tile(line, FP32, 0x8000), tile(line, FP32, 0xC000)
    with pl.section_vector():
        valid = [1, out.shape[1]]
        pl.set_validshape(inputs, valid)
        pl.set_validshape(outputs, valid)
        pl.set_validshape(wide, valid)
        pl.set_validshape(total, valid)
        token = pl.get_block_idx()
        while token < out.shape[0]:
            pl.expands(total, 0.0)
            for rank in pl.range(places.shape[1]):
                place = places[token, rank]
                if place < 0:  # the expert was full
                    continue
                source = inputs.next()
                pl.load(source, expanded, [place, 0])
                pl.cast(wide, source)
                pl.axpy(total, wide, weights[token, rank])
            result = outputs.next()
            pl.cast(result, total, mode=RINT)
            pl.store(out, result, [token, 0])
            token += pl.get_block_num()


@workload("MoE combine", group="Model", target=1.1)
def combine(size: str) -> Case:
    draw, hidden = Inputs(), 2880
    tokens = ELEMENTS[size] // (TOP * hidden)
    expanded, places = draw.bf16(tokens * TOP, hidden), draw.permutation(tokens * TOP).view(tokens, TOP)
    places.view(-1)[5::37] = -1
    weights, out = draw.normal(tokens, TOP).softmax(1), torch.empty(tokens, hidden, dtype=torch.bfloat16)
    tensors = expanded, places, weights, out
    return Case(
        f"{tokens} x {TOP} x {hidden}",
        lambda: combine_kernel[None, CORES](*tensors),
        lambda: peers.experts.combine(*tensors),
        [Output(out, BF16_RTOL, peer_atol=0.03)],
        lambda: (expanded[places].float() * (weights * (places >= 0))[..., None]).sum(1),
        bytes_moved=bytes_of(*tensors),
    )
