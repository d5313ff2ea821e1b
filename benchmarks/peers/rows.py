"""The row-wise work, for torch, torch.compile and Numba."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from numba import prange
from torch import Tensor

from benchmarks.peers.tools import Peers, compiled, on_arrays, parallel


@parallel
def softmax_loop(x, weight, bias, y, epsilon):
    for row in prange(x.shape[0]):
        peak, total = x[row, 0], np.float32(0)
        for i in range(x.shape[1]):
            peak = max(peak, x[row, i])
        for i in range(x.shape[1]):
            y[row, i] = np.exp(x[row, i] - peak)
            total += y[row, i]
        for i in range(x.shape[1]):
            y[row, i] /= total


@parallel
def rms_norm_loop(x, weight, bias, y, epsilon):
    for row in prange(x.shape[0]):
        total = np.float32(0)
        for i in range(x.shape[1]):
            total += x[row, i] * x[row, i]
        scale = np.float32(1 / np.sqrt(total / x.shape[1] + epsilon))
        for i in range(x.shape[1]):
            y[row, i] = x[row, i] * scale * weight[i]


@parallel
def layer_norm_loop(x, weight, bias, y, epsilon):
    for row in prange(x.shape[0]):
        total, squares = np.float32(0), np.float32(0)
        for i in range(x.shape[1]):
            total += x[row, i]
        mean = total / np.float32(x.shape[1])
        for i in range(x.shape[1]):
            squares += (x[row, i] - mean) * (x[row, i] - mean)
        scale = np.float32(1 / np.sqrt(squares / x.shape[1] + epsilon))
        for i in range(x.shape[1]):
            y[row, i] = (x[row, i] - mean) * scale * weight[i] + bias[i]


@parallel
def silu_loop(x, weight, bias, y, epsilon):
    for row in prange(x.shape[0]):
        for i in range(x.shape[1]):
            y[row, i] = x[row, i] / (np.float32(1) + np.exp(-x[row, i]))


@parallel
def chain_loop(x, weight, bias, y, epsilon):
    for row in prange(x.shape[0]):
        for i in range(x.shape[1]):
            a = x[row, i] * np.float32(1.5) + np.float32(0.25)
            c = min(abs(a * a - x[row, i]), np.float32(6)) * x[row, i] + a
            y[row, i] = max(c, np.float32(0)) * np.float32(0.5)


LOOPS = {
    "softmax": softmax_loop,
    "RMS norm": rms_norm_loop,
    "SiLU": silu_loop,
    "layer norm": layer_norm_loop,
    "10-operation chain": chain_loop,
}
# The others have no form that writes a given tensor.
IN_PLACE = {
    "softmax": lambda x, y: torch.softmax(x, 1, out=y),
    "SiLU": lambda x, y: torch.ops.aten.silu.out(x, out=y),
}


def row_work(
    name: str, formula: Callable[..., Tensor], operands: tuple[Tensor, ...], y: Tensor, epsilon: float
) -> Peers:
    peers = {
        "torch": (lambda: IN_PLACE[name](operands[0], y)) if name in IN_PLACE else lambda: formula(*operands),
        "torch.compile": compiled(formula, [y], *operands),
    }
    if y.dtype is torch.float32:
        peers["Numba"] = on_arrays(LOOPS[name], *operands, y, epsilon)
    return peers
