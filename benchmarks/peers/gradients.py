"""The peers of `workloads.gradients`."""

from __future__ import annotations

import numba
import numpy as np
import torch
from numba import prange
from torch import Tensor

from benchmarks.peers.tools import Peers, add_rows, compiled, f32, on_arrays, parallel


@parallel
def bias_gradient_loop(dy, out, threads):
    partial = np.empty((threads, dy.shape[1]), f32)
    for thread in prange(threads):
        own = partial[thread]
        own[:] = 0
        for row in range(thread * len(dy) // threads, (thread + 1) * len(dy) // threads):
            for i in range(dy.shape[1]):
                own[i] += dy[row, i]
    add_rows(out, partial)


def bias_gradient(dy: Tensor, out: Tensor) -> Peers:
    return {
        "torch": lambda: torch.sum(dy, 0, keepdim=True, out=out),
        "Numba": on_arrays(bias_gradient_loop, dy, out[0], numba.get_num_threads()),
    }


@parallel
def layer_norm_backward_loop(dy, x, gamma, means, inverses, dx, dgamma, dbeta, threads):
    rows, columns = x.shape
    partial = np.empty((2, threads, columns), f32)
    for thread in prange(threads):
        own_dgamma, own_dbeta = np.zeros(columns, f32), np.zeros(columns, f32)
        for row in range(thread * rows // threads, (thread + 1) * rows // threads):
            mean, inverse, plain, weighted = means[row], inverses[row], f32(0), f32(0)
            for i in range(columns):
                normed, gradient = (x[row, i] - mean) * inverse, dy[row, i]
                plain += gradient * gamma[i]
                weighted += gradient * gamma[i] * normed
                own_dgamma[i] += gradient * normed
                own_dbeta[i] += gradient
            shift, slope = plain / f32(columns), weighted / f32(columns)
            for i in range(columns):
                dx[row, i] = (dy[row, i] * gamma[i] - shift - (x[row, i] - mean) * inverse * slope) * inverse
        partial[0, thread], partial[1, thread] = own_dgamma, own_dbeta
    add_rows(dgamma, partial[0])
    add_rows(dbeta, partial[1])


def layer_norm_backward(dy: Tensor, x: Tensor, *others: Tensor) -> Peers:
    gamma, mean, inverse, dx, dgamma, dbeta = (each.squeeze(0) for each in others)
    beta = torch.zeros_like(gamma)
    return {
        "torch": lambda: torch.ops.aten.native_layer_norm_backward(
            dy, x, gamma.shape, mean, inverse, gamma, beta, [True] * 3
        ),
        "Numba": on_arrays(
            layer_norm_backward_loop, dy, x, gamma, mean, inverse, dx, dgamma, dbeta, numba.get_num_threads()
        ),
    }


def gelu_backward(dy: Tensor, x: Tensor, dx: Tensor) -> Peers:
    def formula(dy: Tensor, x: Tensor) -> Tensor:
        value, factor = x.float(), (8 / np.pi) ** 0.5
        square = 0.044715 * value * value
        gate = torch.sigmoid(factor * value * (1 + square))
        return dy.float() * (gate + gate * (1 - gate) * factor * value * (1 + 3 * square))

    return {
        "torch": lambda: torch.ops.aten.gelu_backward.grad_input(dy, x, approximate="tanh", grad_input=dx),
        "torch.compile": compiled(formula, [dx], dy, x),
    }
