"""Sizes, seeded inputs and tolerances for the kernels from models."""

from __future__ import annotations

import torch

ELEMENTS = {"small": 1 << 17, "usual": 1 << 23, "large": 10 << 23}

# Half a unit in the last place, and a little for the FP32 arithmetic before the rounding.
BF16_RTOL = 2**-8 * 1.02
FP8_RTOL, FP8_ATOL = 2**-4 * 1.002, 2**-10 * 1.02
INT8_ATOL = 0.501


class Inputs:
    """Draws the same tensors on every run."""

    def __init__(self) -> None:
        self._generator = torch.Generator().manual_seed(0)

    def normal(self, *shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.randn(shape, generator=self._generator).to(dtype)

    def bf16(self, *shape: int) -> torch.Tensor:
        return self.normal(*shape, dtype=torch.bfloat16)

    def uniform(self, *shape: int) -> torch.Tensor:
        return torch.rand(shape, generator=self._generator)

    def integers(self, low: int, high: int, *shape: int, dtype: torch.dtype = torch.int32) -> torch.Tensor:
        return torch.randint(low, high, shape, dtype=dtype, generator=self._generator)

    def permutation(self, count: int) -> torch.Tensor:
        return torch.randperm(count, dtype=torch.int32, generator=self._generator)

    def popular(self, limit: int, count: int) -> torch.Tensor:
        """Indices below `limit`, of which a few come up often, as tokens and products do."""
        return self.permutation(limit)[(self.uniform(count) ** 3 * limit).long().clamp(max=limit - 1)]


def bytes_of(*tensors: torch.Tensor) -> int:
    return sum(tensor.nbytes for tensor in tensors)
