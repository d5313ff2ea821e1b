"""What torch expects of an accelerator beyond CPU kernels: parameters that move in place, and fused recurrent cells."""

from __future__ import annotations

from typing import Any

import torch

from pypto_pro._npu import backend


def _can_swap_data(tensor: torch.Tensor, other: torch.Tensor) -> bool:
    """Otherwise `Module.to` makes new parameters, which unties weights and leaves an optimiser with the old ones."""
    return torch.ops.aten._has_compatible_shallow_copy_type.default.decompose(tensor, other) or all(
        each.device.type in ("cpu", "npu")
        and each.layout == torch.strided
        and not (each.is_nested or each.is_quantized)
        for each in (tensor, other)
    )


def _biased(gates: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    return gates if bias is None else gates + bias


def _lstm_cell(inputs: Any, hidden: Any, cell: Any, input_bias: Any = None, hidden_bias: Any = None) -> Any:
    gates = _biased(inputs, input_bias) + _biased(hidden, hidden_bias)
    admit, forget, candidate, emit = gates.chunk(4, 1)
    cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell, gates


def _gru_cell(inputs: Any, hidden: Any, state: Any, input_bias: Any = None, hidden_bias: Any = None) -> Any:
    from_input, from_state = _biased(inputs, input_bias).chunk(3, 1), _biased(hidden, hidden_bias).chunk(3, 1)
    reset, update = ((from_input[gate] + from_state[gate]).sigmoid() for gate in range(2))
    candidate = (from_input[2] + reset * from_state[2]).tanh()
    return candidate + update * (state - candidate), candidate


def register() -> None:
    key = backend.DISPATCH_KEY
    backend.implement("_has_compatible_shallow_copy_type", _can_swap_data)
    for name, cell in (("_thnn_fused_lstm_cell", _lstm_cell), ("_thnn_fused_gru_cell", _gru_cell)):
        backend.implement(name, cell)
        backend.implement(name, cell, f"Autograd{key}")
