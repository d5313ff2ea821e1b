"""The peers of `workloads.decoding`."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from benchmarks.peers.tools import Peers, f32, narrow, on_arrays, parallel, widen


@parallel
def rotary_loop(q, positions, cos, sin):
    half = cos.shape[1]
    for token in prange(len(q)):
        c, s = cos[positions[token]], sin[positions[token]]
        for head in range(q.shape[1]):
            low, high = q[token, head, :half], q[token, head, half:]
            for i in range(half):
                first, second = widen(low[i]), widen(high[i])
                low[i], high[i] = narrow(first * c[i] - second * s[i]), narrow(second * c[i] + first * s[i])


def rotary(q: Tensor, positions: Tensor, cos: Tensor, sin: Tensor) -> Peers:
    (first, second), cosines, sines = q.chunk(2, 2), cos.bfloat16()[:, None], sin.bfloat16()[:, None]
    spare = torch.empty(first.shape, dtype=q.dtype)

    def eager() -> None:
        c, s = cosines[positions], sines[positions]
        torch.mul(first, s, out=spare)
        first.mul_(c).addcmul_(second, s, value=-1)
        torch.addcmul(spare, second, c, out=second)

    return {"torch": eager, "Numba": on_arrays(rotary_loop, q, positions, cos, sin)}


@parallel
def kv_cache_loop(new, places, caches, scales):
    for token in prange(len(places)):
        slot = places[token]
        if slot >= 0:
            for kind in range(2):
                for head in range(new.shape[2]):
                    source, codes, peak = new[kind, token, head], caches[kind, slot, head], np.uint16(0)
                    for i in range(len(source)):
                        peak = max(peak, np.uint16(source[i] & 0x7FFF))
                    scale = max(widen(peak), f32(1e-4)) / f32(127)
                    scales[kind, slot, head], factor = scale, f32(1) / scale
                    for i in range(len(source)):
                        codes[i] = np.int32(np.rint(widen(source[i]) * factor))


def kv_cache(new: Tensor, places: Tensor, caches: Tensor, scales: Tensor) -> Peers:
    work, codes = torch.empty(new.shape), torch.empty(new.shape, dtype=torch.int8)

    def eager() -> None:
        scale = work.copy_(new).abs_().amax(3).clamp_(min=1e-4).div_(127)
        codes.copy_(work.copy_(new).div_(scale[..., None]).round_())
        real = (places >= 0).nonzero()[:, 0]
        slots = places[real].long()
        caches.index_copy_(1, slots, codes.index_select(1, real))
        scales.index_copy_(1, slots, scale.index_select(1, real))

    return {"torch": eager, "Numba": on_arrays(kv_cache_loop, new, places, caches, scales)}


@parallel
def convolution_loop(x, weight, bias, out):
    for step in prange(len(out)):
        for channel in range(out.shape[1]):
            total = bias[0, channel]
            for tap in range(4):
                total += weight[tap, channel] * x[np.int64(step) + tap, channel]
            out[step, channel] = total


def convolution(x: Tensor, weight: Tensor, bias: Tensor, out: Tensor) -> Peers:
    # As an image with its channels last, which oneDNN convolves without a transpose.
    image, taps = x[None, None].permute(0, 3, 1, 2), weight.T[:, None, None].contiguous()
    return {
        "torch": lambda: F.conv2d(image, taps, bias[0], groups=len(taps)).permute(0, 2, 3, 1),
        "Numba": on_arrays(convolution_loop, x, weight, bias, out),
    }
