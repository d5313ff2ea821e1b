"""The peers of `workloads.experts`."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from numba import prange
from torch import Tensor

from benchmarks.peers.tools import Peers, f32, narrow, on_arrays, parallel, widen


@parallel
def routing_loop(logits, weights, choices):
    top = weights.shape[1]
    for token in prange(len(logits)):
        best, which = weights[token], choices[token]
        for rank in range(top):
            best[rank] = -3e38
        for expert in range(logits.shape[1]):
            value, rank = logits[token, expert], top - 1
            if value > best[rank]:
                while rank > 0 and value > best[rank - 1]:
                    best[rank], which[rank] = best[rank - 1], which[rank - 1]
                    rank -= 1
                best[rank], which[rank] = value, expert
        peak, total = best[0], f32(0)
        for rank in range(top):
            best[rank] = np.exp(best[rank] - peak)
            total += best[rank]
        for rank in range(top):
            best[rank] /= total


def routing(logits: Tensor, weights: Tensor, choices: Tensor) -> Peers:
    best, which = torch.empty_like(weights), torch.empty_like(choices, dtype=torch.int64)

    def eager() -> tuple[Tensor, Tensor]:
        torch.topk(logits, best.shape[1], out=(best, which))
        return torch.softmax(best, 1, out=weights), which

    return {"torch": eager, "Numba": on_arrays(routing_loop, logits, weights, choices)}


@parallel
def combine_loop(expanded, places, weights, out):
    for token in prange(len(out)):
        total = np.zeros(out.shape[1], f32)
        for rank in range(places.shape[1]):
            if places[token, rank] >= 0:
                source, weight = expanded[places[token, rank]], weights[token, rank]
                for i in range(len(total)):
                    total[i] += weight * widen(source[i])
        for i in range(len(total)):
            out[token, i] = narrow(total[i])


def combine(expanded: Tensor, places: Tensor, weights: Tensor, out: Tensor) -> Peers:
    def eager() -> Tensor:
        kept = (weights * (places >= 0)).bfloat16()
        return F.embedding_bag(places.clamp(min=0), expanded, mode="sum", per_sample_weights=kept)

    return {"torch": eager, "Numba": on_arrays(combine_loop, expanded, places, weights, out)}
