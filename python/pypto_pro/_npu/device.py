"""Gives torch the name `npu` and the module `torch.npu`. Nothing changes for tensors on the CPU."""

from __future__ import annotations

import sys
from typing import Any

import torch

from pypto_pro._npu import activation, backend, compiling, device_module, distributed, opcheck
from pypto_pro._npu.after_import import after_import
from pypto_pro.runtime._streams import device_index, is_npu


def _activated_device(name: object) -> torch.device | None:
    if not is_npu(name):
        return None
    activation.activate()
    return torch.device("npu", device_index(name))


def _accept_npu_generators() -> None:
    """`torch.Generator("npu")` gives a CPU generator, which is what the device's operators draw from."""
    base: Any = torch.Generator

    class AnyGenerator(type(base)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, base) if cls is Generator else super().__instancecheck__(instance)

    class Generator(base, metaclass=AnyGenerator):  # type: ignore[misc]
        __doc__ = base.__doc__
        __module__ = "torch"
        __qualname__ = "Generator"

        def __new__(cls, device: Any = "cpu") -> Any:
            if is_npu(device):
                return base.__new__(cls, "cpu")
            return base(device) if cls is Generator else base.__new__(cls, device)

    torch.Generator = Generator  # type: ignore[misc]


def add_to_torch() -> None:
    backend.name_device(device_module)
    backend.allocate_storages_on_the_host(_activated_device)
    _accept_npu_generators()
    compiling.extend_default_backend()
    distributed.register()
    after_import(opcheck.MODULE, opcheck.extend)
    sys.modules["torch.npu.amp"] = device_module.amp
