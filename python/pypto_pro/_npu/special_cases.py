"""What torch expects of an accelerator and has no CPU kernel for: autocast and fused recurrent cells."""

from __future__ import annotations

import functools
from typing import Any

import torch

from pypto_pro._npu import backend

_IN_LOW_PRECISION = "matmul mm mv bmm addmm baddbmm linear einsum convolution scaled_dot_product_attention"
_IN_FP32 = "exp log rsqrt softmax.int log_softmax.int layer_norm group_norm cross_entropy_loss mse_loss"


def _autocast(operator: Any, is_fp32: bool, /, *args: Any, **kwargs: Any) -> Any:
    dtype = torch.float32 if is_fp32 else torch.get_autocast_dtype("npu")

    def cast(value: Any) -> Any:
        if isinstance(value, list):
            return [cast(item) for item in value]
        is_float = isinstance(value, torch.Tensor) and value.is_floating_point()
        return value.to(dtype) if is_float and value.dtype != torch.float64 else value

    with torch.autocast("npu", enabled=False):
        return operator(*map(cast, args), **kwargs)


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
    backend.pass_through(f"Autocast{key}")
    for names, is_fp32 in ((_IN_LOW_PRECISION, False), (_IN_FP32, True)):
        for name in names.split():
            kernel = functools.partial(_autocast, backend.find_operator(name), is_fp32)
            backend.implement(name, kernel, f"Autocast{key}")
    for name, cell in (("_thnn_fused_lstm_cell", _lstm_cell), ("_thnn_fused_gru_cell", _gru_cell)):
        backend.implement(name, cell)
        backend.implement(name, cell, f"Autograd{key}")
