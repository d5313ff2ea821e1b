"""SIMT kernels that are kept aside, so that nothing is tuned to them."""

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
    dynamic,
    slots,
    static,
)
from benchmarks.inputs import ELEMENTS, Inputs, bytes_of


@pl.vector_function(mode="simt", max_threads=1024)
def propagate(features, sources, targets, weights, out):
    first = pl.simt.block_idx().x * pl.simt.block_dim().y + pl.simt.thread_idx().y
    for edge in pl.range(first, weights.shape[0], pl.simt.grid_dim().x * pl.simt.block_dim().y):
        source, target, weight = sources[edge], targets[edge], weights[edge]
        for channel in pl.range(pl.simt.thread_idx().x, out.shape[1], pl.simt.block_dim().x):
            pl.simt.atomic_add(out[target, channel], weight * features[source, channel])


@pl.jit
def propagation_kernel(
    features: static(FP32),
    sources: static(INT32, 1),
    targets: static(INT32, 1),
    weights: static(FP32, 1),
    out: static(FP32),
):
    with pl.section_vector():
        propagate[32, 32](features, sources, targets, weights, out)


@workload("LightGCN propagation", group="Held out", target=1.1)
def propagation(size: str) -> Case:
    """It adds one layer's messages, along unsorted edges, to the sum of the earlier layers."""
    draw, width = Inputs(), 72
    edges = ELEMENTS[size] // width
    nodes = edges // 8
    features, out, weights = draw.normal(nodes, width), draw.normal(nodes, width), draw.uniform(edges)
    sources, targets = draw.popular(nodes, edges), draw.integers(0, nodes, edges)
    tensors = features, sources, targets, weights, out
    return Case(
        f"{edges:,} edges of {width}",
        lambda: propagation_kernel[None, CORES](*tensors),
        lambda: peers.held_out.propagation(*tensors),
        [Output(out, atol=1e-5, in_place=True)],
        lambda: out.double().index_put_(
            (targets,), weights[:, None] * features[sources].double(), accumulate=True
        ),
        bytes_moved=bytes_of(*tensors, out),
    )


SAMPLES, MAX_FIELDS, FACTORS = 16, 40, 32


@pl.vector_function(mode="simt", max_threads=SAMPLES * FACTORS)
def interact(out, embeddings, values, samples, fields):
    factor, sample = pl.simt.thread_idx().x, pl.simt.thread_idx().y
    if sample < samples:
        total, squares = 0.0, 0.0
        for field in pl.range(fields):
            term = pl.simt.cast(embeddings[sample, field * FACTORS + factor], FP32) * values[sample, field]
            total += term
            squares += term * term
        out[sample, factor] = 0.5 * (total * total - squares)


@pl.jit
def interaction_kernel(embeddings: dynamic(BF16), values: dynamic(FP32), out: dynamic(FP32)):
    inputs = slots([SAMPLES, MAX_FIELDS * FACTORS], BF16, 0x00000, [0, 1])
    value_slots, outputs = (
        slots([SAMPLES, MAX_FIELDS], FP32, 0x14000, [2, 3]),
        slots([SAMPLES, FACTORS], FP32, 0x16000, [4, 5]),
    )
    with pl.section_vector():
        fields = values.shape[1]
        for first in pl.range(pl.get_block_idx() * SAMPLES, out.shape[0], pl.get_block_num() * SAMPLES):
            samples = pl.min(SAMPLES, out.shape[0] - first)
            source, value, result = inputs.next(), value_slots.next(), outputs.next()
            pl.set_validshape(source, [samples, fields * FACTORS])
            pl.set_validshape(value, [samples, fields])
            pl.set_validshape(result, [samples, FACTORS])
            pl.load(source, embeddings, [first, 0])
            pl.load(value, values, [first, 0])
            interact[FACTORS, SAMPLES](result, source, value, samples, fields)
            pl.store(out, result, [first, 0])


@workload("factorisation machine pooling", group="Held out", target=1.1)
def interaction(size: str) -> Case:
    draw, fields = Inputs(), 39
    samples = ELEMENTS[size] // (fields * FACTORS)
    embeddings, values, out = (
        draw.bf16(samples, fields * FACTORS),
        draw.uniform(samples, fields),
        torch.empty(samples, FACTORS),
    )

    def reference() -> torch.Tensor:
        terms = embeddings.view(samples, fields, FACTORS).double() * values[..., None]
        return (terms[:, 1:] * terms.cumsum(1)[:, :-1]).sum(1)

    return Case(
        f"{samples} x {fields} x {FACTORS}",
        lambda: interaction_kernel[None, CORES](embeddings, values, out),
        lambda: peers.held_out.interaction(embeddings, values, out),
        [Output(out, atol=2e-5)],
        reference,
        bytes_moved=bytes_of(embeddings, values, out),
    )
