"""The peers of the kernels that are kept aside."""

from __future__ import annotations

import numba
import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from benchmarks.peers.tools import Peers, compiled, f32, narrow, on_arrays, parallel, widen


def modulated_norm(
    x: Tensor, modulation: Tensor, codes: Tensor, scales: Tensor, inverses: Tensor, epsilon: float
) -> Peers:
    wide, outputs = torch.empty(x.shape), [codes, scales.view(-1, 1), inverses.view(-1, 1)]

    def eager() -> None:
        value, _, inverse = torch.native_layer_norm(
            wide.copy_(x), x.shape[1:], 1 + modulation[0], modulation[1], epsilon
        )
        scale = (
            torch.amax(torch.abs(value, out=wide), 1, keepdim=True, out=outputs[1]).clamp_(min=1e-4).div_(448)
        )
        codes.copy_(value.div_(scale))
        outputs[2].copy_(inverse)

    def formula(x: Tensor, modulation: Tensor) -> tuple[Tensor, ...]:
        wide = x.float()
        mean = wide.mean(1, keepdim=True)
        inverse = (wide.square().mean(1, keepdim=True) - mean * mean + epsilon).rsqrt()
        value = (wide - mean) * inverse * (1 + modulation[0]) + modulation[1]
        scale = value.abs().amax(1, keepdim=True).clamp(min=1e-4) / 448
        return value / scale, scale, inverse

    return {"torch": eager, "torch.compile": compiled(formula, outputs, x, modulation)}


@parallel
def observer_loop(x, statistics, threads):
    rows, columns = x.shape
    partial = np.empty((threads, 3, columns), f32)
    for thread in prange(threads):
        # A minimum that is updated in place becomes a slow masked store, so two copies take turns.
        ends, squares = np.empty((2, 2, columns), f32), np.zeros(columns, f32)
        for i in range(columns):
            ends[0, 0, i], ends[0, 1, i] = statistics[0, i], statistics[1, i]
        turn = 0
        for row in range(thread * rows // threads, (thread + 1) * rows // threads):
            low, high, lower, higher = ends[turn, 0], ends[turn, 1], ends[1 - turn, 0], ends[1 - turn, 1]
            for i in range(columns):
                value = widen(x[row, i])
                lower[i], higher[i] = min(low[i], value), max(high[i], value)
                squares[i] += value * value
            turn = 1 - turn
        for i in range(columns):
            partial[thread, 0, i], partial[thread, 1, i] = ends[turn, 0, i], ends[turn, 1, i]
            partial[thread, 2, i] = squares[i]
    for thread in range(threads):
        for i in range(columns):
            statistics[0, i] = min(statistics[0, i], partial[thread, 0, i])
            statistics[1, i] = max(statistics[1, i], partial[thread, 1, i])
            statistics[2, i] += partial[thread, 2, i]


def observer(x: Tensor, statistics: Tensor) -> Peers:
    (low, high, squares), wide = statistics, torch.empty(x.shape)

    def eager() -> None:
        wide.copy_(x)
        low.clamp_(max=wide.amin(0))
        high.clamp_(min=wide.amax(0))
        squares.add_(wide.square_().sum(0))

    return {"torch": eager, "Numba": on_arrays(observer_loop, x, statistics, numba.get_num_threads())}


def swiglu_backward(dy: Tensor, x: Tensor, dx: Tensor) -> Peers:
    (gate, up), (dgate, dup), spare = x.chunk(2, 1), dx.chunk(2, 1), torch.empty_like(dy)

    def eager() -> None:
        torch.mul(torch.ops.aten.silu.out(gate, out=spare), dy, out=dup)
        torch.ops.aten.silu_backward.grad_input(torch.mul(dy, up, out=spare), gate, grad_input=dgate)

    def formula(dy: Tensor, x: Tensor) -> Tensor:
        gate, up = x.float().chunk(2, 1)
        sigmoid = gate.sigmoid()
        halves = dy * up * sigmoid * (1 + gate * (1 - sigmoid)), dy * gate * sigmoid
        return torch.cat([half.bfloat16() for half in halves], 1)

    # A concatenation that is returned is written once, and one that is copied to `dx` twice.
    return {"torch": eager, "torch.compile": compiled(formula, [], dy, x)}


@parallel
def adagrad_loop(master, squares, gradient, weight, rate, epsilon):
    for i in prange(len(master)):
        g = widen(gradient[i])
        total = squares[i] + g * g
        updated = master[i] - rate * g / (np.sqrt(total) + epsilon)
        squares[i], master[i], weight[i] = total, updated, narrow(updated)


def adagrad(
    master: Tensor, squares: Tensor, gradient: Tensor, weight: Tensor, rate: float, epsilon: float
) -> Peers:
    wide, steps = torch.empty_like(master), [torch.tensor(1.0)]

    def eager() -> None:
        torch._fused_adagrad_(
            [master],
            [wide.copy_(gradient)],
            [squares],
            steps,
            lr=rate,
            lr_decay=0,
            weight_decay=0,
            eps=epsilon,
            maximize=False,
        )
        weight.copy_(master)

    flat = master[0], squares[0], gradient[0], weight[0]
    return {"torch": eager, "Numba": on_arrays(adagrad_loop, *flat, f32(rate), f32(epsilon))}


@parallel
def softmax_backward_loop(y, dy, dx):
    for row in prange(len(y)):
        dot = f32(0)
        for i in range(y.shape[1]):
            dot += y[row, i] * dy[row, i]
        for i in range(y.shape[1]):
            dx[row, i] = y[row, i] * (dy[row, i] - dot)


def softmax_backward(y: Tensor, dy: Tensor, dx: Tensor) -> Peers:
    return {
        "torch": lambda: torch.ops.aten._softmax_backward_data.out(dy, y, 1, y.dtype, grad_input=dx),
        "Numba": on_arrays(softmax_backward_loop, y, dy, dx),
    }


def gated_norm(x: Tensor, z: Tensor, gamma: Tensor, out: Tensor, epsilon: float) -> Peers:
    gain = gamma[0].bfloat16()

    def formula(x: Tensor, z: Tensor, gamma: Tensor) -> Tensor:
        return F.rms_norm(x.float(), x.shape[1:], gamma, epsilon) * F.silu(z.float())

    return {
        "torch": lambda: torch.ops.aten.silu.out(z, out=out).mul_(F.rms_norm(x, x.shape[1:], gain, epsilon)),
        "torch.compile": compiled(formula, [out], x, z, gamma[0]),
    }


@parallel
def propagation_loop(features, sources, targets, weights, out, threads):
    """Each thread owns a range of the nodes, and so needs no atomics."""
    for thread in prange(threads):
        start, end = thread * len(out) // threads, (thread + 1) * len(out) // threads
        for edge in range(len(weights)):
            if start <= targets[edge] < end:
                source, target, weight = features[sources[edge]], out[targets[edge]], weights[edge]
                for i in range(len(target)):
                    target[i] += weight * source[i]


def propagation(features: Tensor, sources: Tensor, targets: Tensor, weights: Tensor, out: Tensor) -> Peers:
    messages, wide_targets = torch.empty(len(weights), out.shape[1]), targets.long()

    def eager() -> None:
        torch.index_select(features, 0, sources, out=messages).mul_(weights[:, None])
        out.index_add_(0, wide_targets, messages)

    return {
        "torch": eager,
        "Numba": on_arrays(
            propagation_loop, features, sources, targets, weights, out, numba.get_num_threads()
        ),
    }


@parallel
def interaction_loop(embeddings, values, out):
    for sample in prange(len(out)):
        total, squares = np.zeros(out.shape[1], f32), np.zeros(out.shape[1], f32)
        for field in range(values.shape[1]):
            value = values[sample, field]
            for i in range(len(total)):
                term = widen(embeddings[sample, field, i]) * value
                total[i] += term
                squares[i] += term * term
        for i in range(len(total)):
            out[sample, i] = f32(0.5) * (total[i] * total[i] - squares[i])


def interaction(embeddings: Tensor, values: Tensor, out: Tensor) -> Peers:
    by_field = embeddings.view(*values.shape, -1)
    terms = torch.empty(by_field.shape)

    def eager() -> None:
        torch.sum(terms.copy_(by_field).mul_(values[..., None]), 1, out=out).square_()
        out.sub_(terms.square_().sum(1)).mul_(0.5)

    return {"torch": eager, "Numba": on_arrays(interaction_loop, by_field, values, out)}
