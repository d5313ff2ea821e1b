"""Puts chosen garbage into torch's empty tensors, on the host and on `npu`."""

from __future__ import annotations

import ctypes
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# A mode sees torch's own functions, which the npu stand-in may have wrapped.
_FACTORIES = {
    *(inspect.unwrap(getattr(torch, name)) for name in ("empty", "empty_like", "empty_strided")),
    torch.Tensor.new_empty,
    torch.Tensor.new_empty_strided,
}


class Filling(TorchFunctionMode):
    def __init__(self, garbage: int) -> None:
        self._garbage = garbage

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), keywords: Any = None
    ) -> Any:
        result = function(*args, **(keywords or {}))
        if function in _FACTORIES and not torch.compiler.is_compiling() and "out" not in (keywords or ()):
            is_plain = type(result) is torch.Tensor and result.layout is torch.strided
            if is_plain and result.device.type in ("cpu", "npu"):
                # Behind torch's back, so that the checker still takes it for unwritten.
                storage = result.untyped_storage()
                ctypes.memset(storage.data_ptr(), self._garbage, storage.nbytes())
        return result
