"""The peers of `workloads.training`."""

from __future__ import annotations

import numpy as np
import torch
from numba import prange
from torch import Tensor

from benchmarks.peers.tools import Peers, compiled, f32, on_arrays, parallel


def cross_entropy(logits: Tensor, labels: Tensor, losses: Tensor, gradient: Tensor) -> Peers:
    chosen, minus_one = labels.long()[:, None], torch.full((len(labels), 1), -1, dtype=gradient.dtype)

    def eager() -> None:
        torch.softmax(logits, 1, out=gradient)
        losses.copy_(gradient.gather(1, chosen).T).log_().neg_()
        gradient.scatter_add_(1, chosen, minus_one)

    def formula(logits: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
        wide = logits.float()
        log_sum, hit = wide.logsumexp(1, keepdim=True), torch.arange(wide.shape[1]) == chosen
        return (log_sum - wide.gather(1, chosen)).T, (wide - log_sum).exp() - hit.float()

    return {"torch": eager, "torch.compile": compiled(formula, [losses, gradient], logits, chosen)}


@parallel
def adamw_loop(weight, mean, square, gradient, beta1, beta2, shrink, step_size, correction, epsilon):
    for i in prange(len(weight)):
        g = gradient[i]
        m, v = beta1 * mean[i] + (f32(1) - beta1) * g, beta2 * square[i] + (f32(1) - beta2) * g * g
        weight[i] = weight[i] * shrink - step_size * m / (np.sqrt(v) * correction + epsilon)
        mean[i], square[i] = m, v


def adamw(
    tensors: tuple[Tensor, ...], scalars: tuple[float, ...], step: int, rate: float, decay: float
) -> Peers:
    weight, mean, square, gradient = flat = [each[0] for each in tensors]
    lists = [weight], [gradient], [mean], [square], [], [torch.tensor(float(step))]
    options = {
        "lr": rate,
        "beta1": scalars[0],
        "beta2": scalars[1],
        "weight_decay": decay,
        "eps": scalars[-1],
    }
    return {
        # What `torch.optim.AdamW(fused=True)` calls, without its bookkeeping.
        "torch": lambda: torch._fused_adamw_(*lists, **options, amsgrad=False, maximize=False),
        "Numba": on_arrays(adamw_loop, *flat, *map(f32, scalars)),
    }
