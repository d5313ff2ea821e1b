"""Decides when torch gets the `npu` device: at once, when a program asks for it, or never.

Torch has one slot for a foreign device, and its C++ code takes whatever fills it for the accelerator. That
breaks `backward` on a GPU and cannot be undone, so beside a GPU the slot stays empty until it is needed.
This module must load on any torch.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from pypto_pro import _locking
from pypto_pro.runtime._streams import is_npu

_C: Any = torch._C
_METHOD_OWNERS = (torch.Tensor, torch.nn.Module)

_is_registered = False
_is_watching = False


def obstacle() -> str | None:
    """Why this torch cannot have the device."""
    if not (hasattr(_C, "_acc") and hasattr(_C, "_construct_storage_from_data_pointer")):
        return (
            f"the npu device needs a newer torch than {torch.__version__}, one with devices written in Python; "
            "install torch 2.13, or pass CPU tensors, which work on any torch"
        )
    if not _is_registered and (owner := _C._get_privateuse1_backend_name()) != "privateuseone":
        return f"the npu device needs torch's one slot for a foreign device, which `{owner}` has taken; pass CPU tensors"
    return None


def require() -> None:
    """Registers the device, or raises with the reason."""
    global _is_registered
    if _is_registered:
        return
    if reason := obstacle():
        raise RuntimeError(reason)
    from pypto_pro._npu import device

    with _locking.lock:
        if _is_registered:
            return
        if isinstance(vars(torch).get("npu"), _Placeholder):
            for owner in (torch, *_METHOD_OWNERS):
                delattr(owner, "npu")
        _is_registered = True
        device.add_to_torch()


class _Placeholder(ModuleType):
    """`torch.npu` until the device is registered. To use it is to ask for the device."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "is_available" and obstacle():
            return lambda: False
        # Tools that scan every module for a name of their own are not asking.
        value = getattr(importlib.import_module("pypto_pro._npu.device_module"), name)
        require()
        return value


def _move_to_npu(moved: Any, /, *args: Any, **keywords: Any) -> Any:
    require()
    return moved.npu(*args, **keywords)


def _watch_for_the_name() -> None:
    """Makes `device="npu"` a way to ask too, in this thread. Each call of torch then takes a little longer."""
    global _is_watching
    if _is_watching or not hasattr(torch.overrides, "TorchFunctionMode"):
        return

    class Watcher(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self,
            function: Callable[..., Any],
            types: Any,
            args: Any = (),
            kwargs: dict[str, Any] | None = None,
        ) -> Any:
            kwargs = kwargs or {}
            if not _is_registered and any(map(is_npu, (*args, kwargs.get("device")))):
                require()
            return function(*args, **kwargs)

    _is_watching = True
    Watcher().__enter__()  # type: ignore[no-untyped-call]


def offer(*, expects_npu: bool) -> None:
    """`expects_npu` says that the program was written for the chip, or may have been."""
    if not hasattr(torch, "npu"):
        # Counting devices does not start their driver, which a forked child could then not use.
        if not obstacle() and torch.accelerator.device_count() == 0:
            return require()
        sys.modules["torch.npu"] = torch.npu = _Placeholder("torch.npu")  # type: ignore[attr-defined]
        for owner in _METHOD_OWNERS:
            owner.npu = _move_to_npu  # type: ignore[union-attr]
    if isinstance(vars(torch)["npu"], _Placeholder) and (expects_npu or obstacle()):
        _watch_for_the_name()
