"""The row-wise work that the Register and Tile groups share."""

from __future__ import annotations

from collections.abc import Callable

import torch
import torch.nn.functional as F

from benchmarks import peers
from benchmarks.harness import Case, Output

COLUMNS = 1024
EPSILON = 1e-5
ROWS = {"small": 256, "usual": 8192, "large": 81920}
TOLERANCES = {torch.float32: 1e-4, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}


def chain_torch(x, weight, bias):
    a = x * 1.5 + 0.25
    return torch.relu((a * a - x).abs().clamp(max=6.0) * x + a) * 0.5


FORMULAS = {
    "softmax": lambda x, weight, bias: torch.softmax(x, 1),
    "RMS norm": lambda x, weight, bias: F.rms_norm(x, (COLUMNS,), weight, EPSILON),
    "SiLU": lambda x, weight, bias: F.silu(x),
    "layer norm": lambda x, weight, bias: F.layer_norm(x, (COLUMNS,), weight, bias, EPSILON),
    "10-operation chain": chain_torch,
}


def row_case(name: str, dtype: torch.dtype, size: str, ours: Callable[..., object]) -> Case:
    """`ours` takes `x`, `weight`, `bias` and `y`."""
    generator = torch.Generator().manual_seed(0)
    x, weight, bias = (
        torch.randn(rows, COLUMNS, generator=generator).to(dtype) for rows in (ROWS[size], 1, 1)
    )
    y = torch.empty_like(x)
    formula, operands = FORMULAS[name], (x, weight[0], bias[0])
    return Case(
        f"{ROWS[size]} x {COLUMNS}",
        lambda: ours(x, weight, bias, y),
        lambda: peers.rows.row_work(name, formula, operands, y, EPSILON),
        [Output(y, rtol=TOLERANCES[dtype], atol=1e-7 if name == "softmax" else 1e-5)],
        lambda: formula(*(tensor.float() for tensor in operands)),
        bytes_moved=2 * x.nbytes,
    )
