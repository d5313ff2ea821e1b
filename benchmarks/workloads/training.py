"""The loss and the optimiser's step."""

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
    FP32,
    INT32,
    LANES,
    MTE2,
    MTE3,
    PACK,
    UNPACK,
    V,
    dynamic,
    order,
    ping_pong,
    set_flag,
    slots,
    tile,
    wait_flag,
)
from benchmarks.inputs import BF16_RTOL, ELEMENTS, Inputs, bytes_of
from pypto_pro.language import Vf as vf

CHUNK = 4096


@pl.vector_function
def start_row(state):
    every = vf.create_mask(dtype=FP32)
    vf.store_align(state, vf.full(-3.0e38), every)
    vf.store_align(state + LANES, vf.full(0.0), every)


@pl.vector_function
def fold_chunk(state, logits, count):
    """`state` holds a register of running maxima, and one of sums of exponentials."""
    every = vf.create_mask(dtype=FP32)
    old_peak = vf.load_align(state)
    peak = vf.move(old_peak)
    for at in pl.range(0, count, LANES):
        live = vf.update_mask(pl.min(LANES, count - at))
        value = vf.astype(vf.load_align(logits, at, dist=UNPACK), live, dtype=FP32)
        peak = vf.max(peak, value, live, mode=pl.MergeMode.MERGING)
    peak = vf.full(vf.reduce_max(peak, every), every)
    total = vf.mul(vf.load_align(state, LANES), vf.exp_sub(old_peak, peak, every), every)
    for at in pl.range(0, count, LANES):
        live = vf.update_mask(pl.min(LANES, count - at))
        value = vf.astype(vf.load_align(logits, at, dist=UNPACK), live, dtype=FP32)
        total = vf.add(total, vf.exp_sub(value, peak, live), every)
    vf.store_align(state, peak, every)
    vf.store_align(state + LANES, total, every)


@pl.vector_function
def finish_row(loss, state, chosen):
    """Leaves the logarithm of the sum of exponentials in place of the maxima."""
    every = vf.create_mask(dtype=FP32)
    total = vf.full(vf.reduce_sum(vf.load_align(state, LANES), every), every)
    log_sum = vf.add(vf.ln(total, every), vf.load_align(state), every)
    vf.store_align(state, log_sum, every)
    vf.store_align(loss, vf.sub(log_sum, vf.full(chosen, dtype=FP32), every), every, dist=FIRST)


@pl.vector_function
def chunk_gradient(out, logits, state, count, label):
    log_sum = vf.load_align(state)
    for at in pl.range(0, count, LANES):
        live = vf.update_mask(pl.min(LANES, count - at))
        value = vf.astype(vf.load_align(logits, at, dist=UNPACK), live, dtype=FP32)
        chance = vf.exp_sub(value, log_sum, live)
        hit = vf.eq(vf.arange(at, dtype=INT32), label, live)
        chance = vf.select(vf.adds(chance, -1.0, live), chance, hit)
        vf.store_align(out + at, vf.astype(chance, live, dtype=BF16), live, dist=PACK)


@pl.jit
def cross_entropy_kernel(
    logits: dynamic(BF16), labels: dynamic(INT32, 1), losses: dynamic(FP32), gradient: dynamic(BF16)
):
    inputs, outputs = slots([1, CHUNK], BF16, 0x0000, [0, 1]), slots([1, CHUNK], BF16, 0x4000, [2, 3])
    loss_slots, state = slots([1, 8], FP32, 0x8000, [4, 5]), tile([2, LANES], FP32, 0x8100)
    with pl.section_vector():
        classes = logits.shape[1]
        pl.set_validshape(loss_slots, [1, 1])
        for row in pl.range(pl.get_block_idx(), logits.shape[0], pl.get_block_num()):
            start_row(state)
            for column in pl.range(0, classes, CHUNK):
                count, chunk = pl.min(CHUNK, classes - column), inputs.next()
                pl.set_validshape(chunk, [1, count])
                pl.load(chunk, logits, [row, column])
                fold_chunk(state, chunk, count)
            label, loss = labels[row], loss_slots.next()
            finish_row(loss, state, pl.astype(logits[row, label], FP32))
            pl.store(losses, loss, [0, row])
            for column in pl.range(0, classes, CHUNK):
                count, chunk, result = pl.min(CHUNK, classes - column), inputs.next(), outputs.next()
                pl.set_validshape(chunk, [1, count])
                pl.set_validshape(result, [1, count])
                pl.load(chunk, logits, [row, column])
                chunk_gradient(result, chunk, state, count, label - column)
                pl.store(gradient, result, [row, column])


@workload("cross entropy and its gradient", group="Model", target=1.1)
def cross_entropy(size: str) -> Case:
    draw, classes = Inputs(), 5003 if size == "small" else 50257
    rows = ELEMENTS[size] // classes
    logits, labels = draw.bf16(rows, classes) * 2, draw.integers(0, classes, rows)
    losses, gradient = torch.empty(1, rows), torch.empty_like(logits)
    tensors = logits, labels, losses, gradient

    def reference() -> tuple[torch.Tensor, ...]:
        leaf = logits.double().requires_grad_()
        loss = F.cross_entropy(leaf, labels.long(), reduction="none")
        return loss.detach(), *torch.autograd.grad(loss.sum(), leaf)

    return Case(
        f"{rows} x {classes}",
        lambda: cross_entropy_kernel[None, CORES](*tensors),
        lambda: peers.training.cross_entropy(*tensors),
        [Output(losses, peer_atol=0.1), Output(gradient, BF16_RTOL, 0)],
        reference,
        bytes_moved=bytes_of(*tensors),
    )


PIECE = 1024


@pl.vector_function
def adamw_step(
    weights, means, squares, gradients, count, beta1, beta2, shrink, step_size, correction, epsilon
):
    for at in pl.range(0, count, LANES):
        live = vf.update_mask(pl.min(LANES, count - at))
        gradient = vf.load_align(gradients, at)
        mean = vf.muls(vf.load_align(means, at), beta1, live)
        mean = vf.axpy(gradient, 1.0 - beta1, live)
        square = vf.muls(vf.load_align(squares, at), beta2, live)
        square = vf.axpy(vf.mul(gradient, gradient, live), 1.0 - beta2, live)
        spread = vf.adds(vf.muls(vf.sqrt(square, live), correction, live), epsilon, live)
        change = vf.muls(vf.div(mean, spread, live), step_size, live)
        weight = vf.sub(vf.muls(vf.load_align(weights, at), shrink, live), change, live)
        vf.store_align(means + at, mean, live)
        vf.store_align(squares + at, square, live)
        vf.store_align(weights + at, weight, live)


@pl.jit(auto_mutex=False)
def adamw_kernel(
    weight: dynamic(FP32),
    mean: dynamic(FP32),
    square: dynamic(FP32),
    gradient: dynamic(FP32),
    beta1: FP32,
    beta2: FP32,
    shrink: FP32,
    step_size: FP32,
    correction: FP32,
    epsilon: FP32,
):
    weights, means = ping_pong([1, PIECE], FP32, 0x0000), ping_pong([1, PIECE], FP32, 0x2000)
    squares, gradients = ping_pong([1, PIECE], FP32, 0x4000), ping_pong([1, PIECE], FP32, 0x6000)
    with pl.section_vector():
        set_flag(MTE3, MTE2, 0)
        set_flag(MTE3, MTE2, 1)
        at, slot = pl.get_block_idx() * PIECE, 0
        while at < weight.shape[1]:
            count = pl.min(PIECE, weight.shape[1] - at)
            w, m, v, g = weights[slot], means[slot], squares[slot], gradients[slot]
            pl.set_validshape(w, [1, count])
            pl.set_validshape(m, [1, count])
            pl.set_validshape(v, [1, count])
            pl.set_validshape(g, [1, count])
            wait_flag(MTE3, MTE2, slot)
            pl.load(w, weight, [0, at])
            pl.load(m, mean, [0, at])
            pl.load(v, square, [0, at])
            pl.load(g, gradient, [0, at])
            order(MTE2, V, slot)
            adamw_step(w, m, v, g, count, beta1, beta2, shrink, step_size, correction, epsilon)
            order(V, MTE3, slot)
            pl.store(weight, w, [0, at])
            pl.store(mean, m, [0, at])
            pl.store(square, v, [0, at])
            set_flag(MTE3, MTE2, slot)
            at += pl.get_block_num() * PIECE
            slot = 1 - slot
        wait_flag(MTE3, MTE2, 0)
        wait_flag(MTE3, MTE2, 1)


@workload("AdamW", group="Model", target=1.1)
def adamw(size: str) -> Case:
    draw, count = Inputs(), ELEMENTS[size] + 77
    tensors = weight, mean, square, gradient = (
        draw.normal(1, count),
        draw.normal(1, count),
        draw.uniform(1, count),
        draw.normal(1, count),
    )
    step, rate, beta1, beta2, decay, epsilon = 10, 1e-2, 0.9, 0.95, 0.1, 1e-8
    scalars = beta1, beta2, 1 - rate * decay, rate / (1 - beta1**step), (1 - beta2**step) ** -0.5, epsilon

    def reference() -> tuple[torch.Tensor, ...]:
        m, v = beta1 * mean + (1 - beta1) * gradient, beta2 * square + (1 - beta2) * gradient**2
        change = m / (1 - beta1**step) / ((v / (1 - beta2**step)).sqrt() + epsilon)
        return weight - rate * (change + decay * weight), m, v

    return Case(
        f"{count:,}",
        lambda: adamw_kernel[None, CORES](*tensors, *scalars),
        lambda: peers.training.adamw(tensors, scalars, step, rate, decay),
        [Output(each, in_place=True) for each in tensors[:3]],
        reference,
        bytes_moved=7 * weight.nbytes,
    )
