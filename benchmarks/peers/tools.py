"""Makes contestants of torch formulas and Numba loops."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numba
import numpy as np
import torch
from torch import Tensor

from benchmarks.harness import Run

Peers = dict[str, Run]

parallel = numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)
f32 = np.float32


@numba.njit(inline="always")
def widen(bits):
    """Numba has no BF16, but these two shifts vectorise."""
    return np.uint32(np.uint32(bits) << np.uint32(16)).view(np.float32)


@numba.njit(inline="always")
def narrow(value):
    bits = np.float32(value).view(np.uint32)
    return np.uint16(np.uint32(bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)


@numba.njit
def add_rows(out, partial):
    """Sums what the threads have each summed. It is too little work to share out."""
    out[:] = 0
    for row in partial:
        for i in range(len(out)):
            out[i] += row[i]


def on_arrays(loop: Callable[..., object], *arguments: object) -> Run:
    """Calls `loop` with each tensor as a NumPy array; one of BF16 holds its bits."""
    arrays = [
        (each.view(torch.uint16) if each.dtype is torch.bfloat16 else each).numpy()
        if isinstance(each, Tensor)
        else each
        for each in arguments
    ]
    return lambda: loop(*arrays)


def compiled(formula: Callable[..., object], outputs: Sequence[Tensor], *operands: object) -> Run:
    """`torch.compile` fuses the copies into the formula, so it too writes `outputs`, if any, directly."""

    def write(outputs: Sequence[Tensor], *operands: object) -> None:
        results = formula(*operands)
        for output, result in zip(
            outputs, results if isinstance(results, tuple) else (results,), strict=True
        ):
            output.copy_(result)

    @functools.cache
    def build() -> Callable[..., object]:
        torch.compiler.reset()
        return torch.compile(write if outputs else formula, dynamic=False)

    arguments = (outputs, *operands) if outputs else operands
    return lambda: build()(*arguments)
