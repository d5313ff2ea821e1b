"""For a torch that cannot have an `npu` device: the string `"npu"` means the CPU.

Scripts still run and moves still copy, but tensors report `device.type == "cpu"`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import torch

from pypto_pro._npu import device_module
from pypto_pro._npu.registration import is_npu


class _NpuMeansCpu(torch.overrides.TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if any(map(is_npu, (*args, kwargs.get("device")))):
            args = ["cpu" if is_npu(value) else value for value in args]
            kwargs = {name: "cpu" if is_npu(value) else value for name, value in kwargs.items()}
            if function is torch.Tensor.to:
                kwargs["copy"] = True
        return function(*args, **kwargs)


def register() -> None:
    device_module.default_generator = torch.default_generator
    sys.modules["torch.npu"] = torch.npu = device_module  # type: ignore[attr-defined]
    torch.Tensor.npu = lambda self, *args, **kwargs: self.clone()  # type: ignore[attr-defined]
    torch.nn.Module.npu = lambda self, device=None: self  # type: ignore[attr-defined]
    _NpuMeansCpu().__enter__()  # type: ignore[no-untyped-call]
