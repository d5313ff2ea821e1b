"""Cube kernels on 32 blocks. Torch gets FP32, which is its fastest type on a CPU."""

from __future__ import annotations

import numpy as np
import torch

from benchmarks.attention import tile_attention, workspace_attention
from benchmarks.gemm import expansion, matmul_with, shorthand
from benchmarks.harness import Case, Output, workload
from examples.convolution import convolution
from examples.flash_attention import BLOCK, HEAD, flash_attention
from examples.matmul import matmul

BLOCKS = 32


def _halves(*shape: int) -> torch.Tensor:
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0)).half()


@workload("matmul", group="Cube", target=0.9)
def tiled_matmul(size: str) -> Case:
    n = {"small": 256, "usual": 1024, "large": 2304}[size]
    operands = _halves(2, n, n)
    (a, b), (wide_a, wide_b) = operands.numpy(), operands.float()
    out = torch.empty(n, n)
    result = out.numpy()
    return Case(
        f"{n} x {n} x {n}",
        lambda: matmul[None, BLOCKS](a, b, result),
        lambda: {"torch": lambda: torch.mm(wide_a, wide_b, out=out)},
        [Output(out, rtol=1e-4, atol=1e-3)],
        lambda: wide_a.double() @ wide_b.double(),
        flops=2 * n**3,
    )


@workload("gemm", group="Cube", target=1)
def gemm_beside_its_expansion(size: str) -> Case:
    n = {"small": 256, "usual": 1024, "large": 2304}[size]
    operands = _halves(2, n, n)
    (a, b), out = operands.numpy(), np.empty((n, n), np.float32)
    with_gemm, written_out = matmul_with(shorthand), matmul_with(expansion)
    return Case(
        f"{n} x {n} x {n}",
        lambda: with_gemm[None, BLOCKS](a, b, out),
        lambda: {"expansion": lambda: written_out[None, BLOCKS](a, b, out)},
        [Output(out, rtol=1e-4, atol=1e-3)],
        lambda: operands[0].double() @ operands[1].double(),
        flops=2 * n**3,
    )


@workload("3 x 3 convolution", group="Cube", target=0.7)
def padded_convolution(size: str) -> Case:
    images, channels, side = {"small": (1, 64, 28), "usual": (1, 128, 56), "large": (10, 128, 56)}[size]
    operands = _halves(images, channels, side, side), _halves(channels, channels, 3, 3)
    (x, weights), wide = (each.numpy() for each in operands), [each.float() for each in operands]
    out = np.empty(x.shape, np.float32)

    def peer() -> torch.Tensor:
        return torch.nn.functional.conv2d(*wide, padding=1)

    return Case(
        f"{images} x {channels} x {side} x {side}",
        lambda: convolution[None, BLOCKS](x, weights, out),
        lambda: {"torch": peer},
        [Output(out, rtol=1e-4, atol=1e-3)],
        peer,
        flops=2 * 9 * channels * out.size,
    )


def _attention(size: str, kernel: object, *extras: object, causal: bool = False) -> Case:
    heads, tokens = {"small": (2, 256), "usual": (8, 2048), "large": (20, 4096)}[size]
    operands = _halves(3, heads, tokens, HEAD)
    (q, k, v), wide = operands.numpy(), operands.float()[:, None]
    out = np.empty_like(q)

    def peer() -> torch.Tensor:
        return torch.nn.functional.scaled_dot_product_attention(*wide, is_causal=causal)

    return Case(
        f"{heads} heads x {tokens} x {HEAD}",
        lambda: kernel[None, BLOCKS](q, k, v, out, *extras),
        lambda: {"torch": peer},
        [Output(out, rtol=2e-3, atol=2e-3)],
        peer,
        flops=(2 if causal else 4) * heads * tokens**2 * HEAD,
    )


@workload("FlashAttention", group="Cube", target=0.9)
def full_attention(size: str) -> Case:
    return _attention(size, flash_attention, False)


@workload("causal FlashAttention", group="Cube", target=0.9)
def causal_attention(size: str) -> Case:
    return _attention(size, flash_attention, True, causal=True)


@workload("FlashAttention with a Tile softmax", group="Cube", target=0.9)
def attention_in_tiles(size: str) -> Case:
    return _attention(size, tile_attention)


@workload("FlashAttention through GM", group="Cube", target=0.9)
def attention_through_gm(size: str) -> Case:
    scores, products = torch.empty(2 * BLOCKS, BLOCK, BLOCK), torch.empty(2 * BLOCKS, BLOCK, HEAD)
    return _attention(size, workspace_attention, scores, torch.empty_like(scores, dtype=torch.half), products)
