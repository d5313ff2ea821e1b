"""The same row-wise work, written for torch, torch.compile and Numba."""

from __future__ import annotations

from collections.abc import Callable

import ml_dtypes
import numba
import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.harness import Case, compiled_peer

COLUMNS = 1024
EPSILON = 1e-5
ROWS = {"small": 256, "usual": 8192, "large": 81920}
TOLERANCES = {torch.float32: 1e-4, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}

_numba = numba.njit(parallel=True, fastmath=True)


@_numba
def softmax_numba(x, weight, bias, y):
    for row in numba.prange(x.shape[0]):
        peak, total = x[row, 0], np.float32(0)
        for i in range(x.shape[1]):
            peak = max(peak, x[row, i])
        for i in range(x.shape[1]):
            y[row, i] = np.exp(x[row, i] - peak)
            total += y[row, i]
        for i in range(x.shape[1]):
            y[row, i] /= total


@_numba
def rms_norm_numba(x, weight, bias, y):
    for row in numba.prange(x.shape[0]):
        total = np.float32(0)
        for i in range(x.shape[1]):
            total += x[row, i] * x[row, i]
        scale = np.float32(1 / np.sqrt(total / x.shape[1] + EPSILON))
        for i in range(x.shape[1]):
            y[row, i] = x[row, i] * scale * weight[i]


@_numba
def layer_norm_numba(x, weight, bias, y):
    for row in numba.prange(x.shape[0]):
        total, squares = np.float32(0), np.float32(0)
        for i in range(x.shape[1]):
            total += x[row, i]
        mean = total / np.float32(x.shape[1])
        for i in range(x.shape[1]):
            squares += (x[row, i] - mean) * (x[row, i] - mean)
        scale = np.float32(1 / np.sqrt(squares / x.shape[1] + EPSILON))
        for i in range(x.shape[1]):
            y[row, i] = (x[row, i] - mean) * scale * weight[i] + bias[i]


@_numba
def silu_numba(x, weight, bias, y):
    for row in numba.prange(x.shape[0]):
        for i in range(x.shape[1]):
            y[row, i] = x[row, i] / (np.float32(1) + np.exp(-x[row, i]))


@_numba
def chain_numba(x, weight, bias, y):
    for row in numba.prange(x.shape[0]):
        for i in range(x.shape[1]):
            a = x[row, i] * np.float32(1.5) + np.float32(0.25)
            c = min(abs(a * a - x[row, i]), np.float32(6)) * x[row, i] + a
            y[row, i] = max(c, np.float32(0)) * np.float32(0.5)


def chain_torch(x, weight, bias):
    a = x * 1.5 + 0.25
    return torch.relu((a * a - x).abs().clamp(max=6.0) * x + a) * 0.5


FORMULAS = {
    "softmax": (lambda x, weight, bias: torch.softmax(x, 1), softmax_numba),
    "RMS norm": (lambda x, weight, bias: F.rms_norm(x, (COLUMNS,), weight, EPSILON), rms_norm_numba),
    "SiLU": (lambda x, weight, bias: F.silu(x), silu_numba),
    "layer norm": (
        lambda x, weight, bias: F.layer_norm(x, (COLUMNS,), weight, bias, EPSILON),
        layer_norm_numba,
    ),
    "10-operation chain": (chain_torch, chain_numba),
}
# The others have no form that writes a given tensor.
IN_PLACE = {
    "softmax": lambda x, y: torch.softmax(x, 1, out=y),
    "SiLU": lambda x, y: torch.ops.aten.silu.out(x, out=y),
}


def row_case(name: str, dtype: torch.dtype, size: str, ours: Callable[..., object]) -> Case:
    """`ours` takes `x`, `weight`, `bias` and `y`."""
    generator = torch.Generator().manual_seed(0)
    x, weight, bias = (
        torch.randn(rows, COLUMNS, generator=generator).to(dtype) for rows in (ROWS[size], 1, 1)
    )
    y = torch.empty_like(x)
    formula, jitted = FORMULAS[name]
    operands = (x, weight[0], bias[0])
    peers = {
        "torch": (lambda: IN_PLACE[name](x, y)) if name in IN_PLACE else lambda: formula(*operands),
        "torch.compile": compiled_peer(formula, y, *operands),
    }
    if dtype is torch.float32:
        arrays = [tensor.numpy() for tensor in (*operands, y)]
        peers["Numba"] = lambda: jitted(*arrays)
    output = y.view(torch.int16).numpy().view(ml_dtypes.bfloat16) if dtype is torch.bfloat16 else y.numpy()
    return Case(
        f"{ROWS[size]} x {COLUMNS}",
        lambda: ours(x, weight, bias, y),
        peers,
        output,
        formula(*(tensor.float() for tensor in operands)).numpy(),
        rtol=TOLERANCES[dtype],
        atol=1e-7 if name == "softmax" else 1e-5,
        bytes_moved=2 * x.nbytes,
    )
