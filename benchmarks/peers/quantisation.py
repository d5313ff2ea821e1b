"""The peers of `workloads.quantisation`."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from benchmarks.peers.tools import Peers, compiled, f32, narrow, on_arrays, parallel, widen


@parallel
def add_rms_norm_loop(x, residual, gamma, summed, codes, scales, epsilon):
    columns = x.shape[1]
    for row in prange(len(x)):
        work, squares, peak = np.empty(columns, f32), f32(0), np.int32(0)
        for i in range(columns):
            total = widen(x[row, i]) + widen(residual[row, i])
            summed[row, i] = narrow(total)
            squares += total * total
            work[i] = total * widen(gamma[i])
        # Magnitudes order as their bits do, and the maximum of integers vectorises.
        bits = work.view(np.int32)
        for i in range(columns):
            peak = max(peak, np.int32(bits[i] & 0x7FFFFFFF))
        largest = np.int32(peak).view(f32)
        scales[row] = largest / np.sqrt(squares / columns + epsilon) / 127
        factor = f32(127) / largest
        for i in range(columns):
            codes[row, i] = np.int32(np.rint(work[i] * factor))


def add_rms_norm(
    x: Tensor, residual: Tensor, gamma: Tensor, summed: Tensor, codes: Tensor, scales: Tensor, epsilon: float
) -> Peers:
    work, spare, gain, scale = torch.empty(x.shape), torch.empty(x.shape), gamma.float(), scales.view(-1, 1)

    def eager() -> None:
        summed.copy_(work.copy_(x).add_(spare.copy_(residual)))
        squares = torch.linalg.vector_norm(work, dim=1, keepdim=True).square_()
        torch.amax(torch.abs(work.mul_(gain), out=spare), 1, keepdim=True, out=scale).div_(127)
        codes.copy_(work.div_(scale).round_())
        scale.mul_(squares.div_(x.shape[1]).add_(epsilon).rsqrt_())

    return {
        "torch": eager,
        "Numba": on_arrays(add_rms_norm_loop, x, residual, gamma[0], summed, codes, scales[0], epsilon),
    }


def swiglu(x: Tensor, codes: Tensor, scales: Tensor) -> Peers:
    grouped, scale = codes.view(*scales.shape, -1), scales[..., None]
    gate, up = (half.unflatten(1, grouped.shape[1:]) for half in x.chunk(2, 1))
    work, spare = torch.empty(grouped.shape), torch.empty(grouped.shape)

    def eager() -> None:
        F.silu(work.copy_(gate), inplace=True).mul_(spare.copy_(up))
        torch.amax(torch.abs(work, out=spare), 2, keepdim=True, out=scale).clamp_(min=1e-4).div_(448)
        grouped.copy_(work.div_(scale))

    def formula(gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
        product = F.silu(gate.float()) * up.float()
        scale = product.abs().amax(2, keepdim=True).clamp(min=1e-4) / 448
        return product / scale, scale

    return {"torch": eager, "torch.compile": compiled(formula, [grouped, scale], gate, up)}


@parallel
def dequantise_loop(codes, scales, out):
    for group in prange(len(codes)):
        scale = scales[group, 0]
        for i in range(codes.shape[1]):
            out[group, i] = narrow(f32(codes[group, i]) * scale)


def dequantise(codes: Tensor, scales: Tensor, out: Tensor) -> Peers:
    return {
        "torch": lambda: out.copy_(codes).mul_(scales.bfloat16()),
        "Numba": on_arrays(dequantise_loop, codes, scales, out),
    }
