"""Wrappers round the functions of torch that would mishandle the device."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch

from pypto_pro._dynamo import never_compiled
from pypto_pro.runtime._streams import selected

_PINNING_FACTORIES = "empty zeros ones full rand randn randint arange tensor empty_like zeros_like"


def _wrap(owner: Any, name: str, around: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
    # `with torch.device(...)` and TorchScript know torch's functions by identity, and list them once.
    importlib.import_module("torch.utils._device")._device_constructors()
    scripting = importlib.import_module("torch.jit._builtins")
    function = getattr(owner, name)
    wrapper = functools.wraps(function)(around(function))
    if owner is torch:
        wrapper.__qualname__ = name  # where pickle looks for it
    # So do the parameters of lazy modules, which refuse every method that they have not listed.
    allowed: Any = torch.nn.parameter.UninitializedTensorMixin._allowed_methods  # type: ignore[attr-defined]
    if function in allowed:
        allowed.append(wrapper)
    # `torch.compile` now knows the wrapper in the function's place, and could not trace into it.
    never_compiled(wrapper)
    if builtin := scripting._find_builtin(function):
        scripting._register_builtin(wrapper, builtin)
    setattr(owner, name, wrapper)


@functools.cache
def accept_pinned_factories() -> None:
    """Torch would ask the device for pinned memory, which Python cannot supply and host memory does not need."""

    def unpinned(factory: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, pin_memory=False, **kwargs: factory(*args, **kwargs)

    for name in _PINNING_FACTORIES.split():
        _wrap(torch, name, unpinned)


@functools.cache
def follow_device_indices() -> None:
    """Mends the calls in which torch would take index 0, for the selected device or for a tensor's own."""

    def with_index(value: Any) -> Any:
        is_bare = isinstance(value, (str, torch.device)) and str(value) == "npu"
        return torch.device("npu", selected.device) if is_bare else value

    def following(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            return function(*map(with_index, args), **{name: with_index(kwargs[name]) for name in kwargs})

        return call

    for owner, name in ((torch.Tensor, "to"), (torch, "tensor"), (torch, "as_tensor"), (torch, "asarray")):
        _wrap(owner, name, following)
    _wrap(torch.Tensor, "new", lambda new: following(_on_own_device(new, takes_memory=True)))
    _wrap(torch.Tensor, "new_tensor", lambda new: following(_on_own_device(new, takes_memory=False)))


def _on_own_device(new: Callable[..., Any], *, takes_memory: bool) -> Callable[..., Any]:
    """With `takes_memory`, the method views a tensor or a storage that it is given, and then takes no device."""

    def call(self: torch.Tensor, /, *args: Any, **kwargs: Any) -> Any:
        if self.device.type != "npu" or kwargs.get("device") is not None:
            return new(self, *args, **kwargs)
        given = (*args, *kwargs.values())
        if not takes_memory or not any(torch.is_tensor(each) or torch.is_storage(each) for each in given):
            kwargs["device"] = self.device
        outer, selected.device = selected.device, self.device.index
        try:
            return new(self, *args, **kwargs)
        finally:
            selected.device = outer

    return call
