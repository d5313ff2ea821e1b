"""Every private or experimental torch call that the `npu` device rests on.

A tensor on the device is host memory under another label. Relabelling copies nothing.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import torch
from torch.utils import backend_registration

from pypto_pro import _core, _observers
from pypto_pro._dynamo import untraced
from pypto_pro._npu.memory import Allocation
from pypto_pro.runtime._streams import note_use, selected
from pypto_pro.runtime._tensor_lists import device_storages

_C: Any = torch._C
CPU = torch.device("cpu")
DISPATCH_KEY = "PrivateUse1"

# Torch keeps bare pointers to what is registered with it.
_registered: list[Any] = []


def name_device(module: ModuleType) -> None:
    """Makes `"npu"` a device string and `module` its `torch.npu`.

    A named device would also become torch's accelerator, in place of a GPU, and change what data loaders
    and optimisers do in programs that never use it. So the answer to that question is kept as it was.
    """
    for question in ("_accelerator_getAccelerator", "_get_accelerator"):
        answer = getattr(_C, question)()
        setattr(_C, question, lambda *_, answer=answer: answer)
    backend_registration.rename_privateuse1_backend("npu")
    backend_registration.generate_methods_for_privateuse1_backend()
    torch._register_device_module("npu", module)  # type: ignore[no-untyped-call]

    class Hooks(_C._acc.PrivateUse1Hooks):  # type: ignore[misc]
        def is_available(self) -> bool:
            return True

        def is_built(self) -> bool:
            return True

        def has_primary_context(self, index: int) -> bool:
            return True

    _registered.append(Hooks())
    _C._acc.register_python_privateuseone_hook(_registered[-1])
    # Torch now asks this device for pinned memory, which Python cannot supply and host memory does not need.
    implement("_pin_memory", lambda tensor, device=None: tensor.clone(), "CPU")


def start_device() -> None:
    """Lets tensors exist on the device."""
    device_type = _C._autograd.DeviceType.PrivateUse1

    class Guard(_C._acc.DeviceGuard):  # type: ignore[misc]
        def type_(self) -> object:
            return device_type

    _registered.append(Guard())
    _C._acc.register_python_privateuseone_device_guard(_registered[-1])

    # Autograd has a worker thread for index 0 at most, and none if it has run before. On the calling thread
    # every index works, and launches in a `backward` see the caller's streams and checking mode.
    autograd: Any = torch.autograd
    run_backward = autograd._engine_run_backward

    @functools.wraps(run_backward)
    def run_backward_here(*args: Any, **kwargs: Any) -> Any:
        with autograd.set_multithreading_enabled(False):
            return run_backward(*args, **kwargs)

    autograd._engine_run_backward = run_backward_here


@functools.cache
def _library(namespace: str) -> Any:
    """A place to register kernels. They last as long as it does."""
    return _C._dispatch_library("IMPL", namespace, "")


def implement(name: str, kernel: Callable[..., Any], key: str = DISPATCH_KEY) -> None:
    """Registers the kernel of an ATen operator, named as `add.Tensor` is."""
    _library("aten").impl(name, key, kernel, False)


def implement_the_rest(kernel: Callable[..., Any]) -> None:
    """Registers the kernel of every operator without one. It takes the operator first."""
    _library("_").fallback(DISPATCH_KEY, kernel, False)


def pass_through(key: str) -> None:
    _library("_").fallback(key, torch.library.fallthrough_kernel, False)


def host_operators() -> Iterator[tuple[str, Any, bool]]:
    """Each ATen operator that the CPU runs below autograd: name, schema, and whether its kernel is CPU-only."""
    listed = _C._dispatch_get_registrations_for_dispatch_key
    cpu_only = set(listed("CPU"))
    generic = {*listed("CompositeExplicitAutograd"), *listed("CompositeExplicitAutogradNonFunctional")}
    for qualified in cpu_only | generic:
        namespace, _, name = qualified.partition("::")
        if namespace == "aten":
            base, _, overload = qualified.partition(".")
            yield name, _C._dispatch_find_schema_or_throw(base, overload).schema(), qualified in cpu_only


def has_autograd_kernel(qualified_name: str) -> bool:
    keys = (f"Autograd{DISPATCH_KEY}", "Autograd", "CompositeImplicitAutograd")
    return any(_C._dispatch_has_kernel_for_dispatch_key(qualified_name, key) for key in keys)


@contextlib.contextmanager
def without_autograd_fallback() -> Iterator[None]:
    """An operator without an autograd kernel then gives its results as its own kernel made them."""
    mode = _C._get_autograd_fallback_mode()
    _C._set_autograd_fallback_mode("nothing")
    try:
        yield
    finally:
        _C._set_autograd_fallback_mode(mode)


def forget_fake_results() -> None:
    """Torch caches the fake tensor of each call, with the index that a bare `"npu"` meant then."""
    torch._subclasses.FakeTensorMode.cache.clear()


def find_operator(name: str) -> Any:
    base, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, base), overload or "default")


@functools.cache
def cpu_kernel(name: str) -> Callable[..., Any]:
    """An operator's CPU kernel, to be called on tensors of any device."""
    keys = _C.DispatchKeySet(_C.DispatchKey.CPU)
    return functools.partial(find_operator(name)._handle.redispatch_boxed, keys)


def relabel(storage: torch.UntypedStorage, device: torch.device) -> torch.UntypedStorage:
    """The same bytes on `device`. The result cannot be resized, so no other label of them is left dangling."""
    relabelled = _C._construct_storage_from_data_pointer(storage.data_ptr(), device, storage.nbytes())
    relabelled.owner = storage
    # A graph or a collective may still use these bytes after `replace_memory` has taken them from `storage`.
    relabelled.memory = getattr(storage, "memory", storage)
    if device != CPU and not hasattr(storage, "owner"):
        relabelled.allocation = Allocation(storage.nbytes())
    if device != CPU:
        device_storages.add(relabelled)
    elif selected.capture is not None:
        selected.capture.host_labels.append(relabelled)
    return relabelled  # type: ignore[no-any-return]


def allocate_storages_on_the_host(as_npu: Callable[[object], torch.device | None]) -> None:
    """For `deepcopy`, `torch.load` and the like, which would call an allocator that the device lacks."""

    @untraced
    def new_storage(cls: type, *args: Any, **kwargs: Any) -> Any:
        device = as_npu(kwargs.get("device"))
        if device is None:
            return _C.StorageBase.__new__(cls, *args, **kwargs)
        return relabel(_C.StorageBase.__new__(cls, *args), device)

    def restore(storage: Any, location: str) -> Any:
        device = as_npu(location)
        return None if device is None else relabel(storage, device)

    torch.UntypedStorage.__new__ = staticmethod(new_storage)  # type: ignore[method-assign]
    new = torch.UntypedStorage.new
    torch.UntypedStorage.new = lambda self: (  # type: ignore[method-assign]
        new_storage(type(self), device=self.device) if self.device.type == "npu" else new(self)
    )
    torch.serialization.register_package(15, lambda storage: None, restore)  # ahead of torch's own, at 23


def _keep_lazy_signs(alias: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_conj():
        _C._set_conj(alias, True)
    if tensor.is_neg():
        _C._set_neg(alias, True)
    return alias


def announce_write(tensor: torch.Tensor) -> None:
    """Tells the observers of the bytes from its first element to its last."""
    if not _observers.active or tensor.device.type != "npu" or not tensor.numel():
        return
    first = int(tensor.storage_offset())
    last = first + sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    for observer in _observers.active:
        observer.written(tensor.untyped_storage(), first * tensor.itemsize, (last + 1) * tensor.itemsize)


def view_on_host(tensor: torch.Tensor, storage: torch.UntypedStorage) -> torch.Tensor:
    """The same view of `storage`, which is the tensor's own, relabelled for the CPU."""
    alias = torch.empty(0, dtype=tensor.dtype, device=CPU)
    alias.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    return _keep_lazy_signs(alias, tensor)


def on_host(tensor: torch.Tensor) -> torch.Tensor:
    """A CPU tensor over the memory of a device tensor."""
    announce_write(tensor)
    note_use(tensor)
    return view_on_host(tensor, relabel(tensor.untyped_storage(), CPU))


def on_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """A tensor on `device` over the memory of a CPU tensor."""
    if device.index == 0:
        alias = _C._acc.create_empty_tensor((0,), tensor.dtype)
    else:
        alias = cpu_kernel("view.dtype")(_empty_tensor_at(device.index), tensor.dtype)
    set_view(alias, relabel(tensor.untyped_storage(), device), tensor)
    return _keep_lazy_signs(alias, tensor)


def set_view(target: torch.Tensor, storage: torch.UntypedStorage, like: torch.Tensor) -> None:
    """Gives `target` a storage on its own device, and the offset, shape and strides of `like`."""
    set_storage = cpu_kernel("set_.source_Storage_storage_offset")
    set_storage(target, storage, like.storage_offset(), like.shape, like.stride())


def replace_memory(storage: torch.UntypedStorage, memory: torch.UntypedStorage) -> None:
    """Makes a storage on the device, and so every view of it, stand for other memory of the host.

    What the present capture has recorded on it moves too.
    """
    former = vars(storage)["memory"]
    _point_at(storage, memory)
    if selected.capture is not None:
        selected.capture.follow(storage)
        for label in [label for label in selected.capture.host_labels if label.memory is former]:
            _point_at(label, memory)


def _point_at(storage: torch.UntypedStorage, memory: torch.UntypedStorage) -> None:
    replacement = relabel(memory, storage.device)
    # Torch swaps storages of unequal size only if one is empty.
    for other in (relabel(torch.empty(0, device=CPU).untyped_storage(), storage.device), replacement):
        storage._swap_data_ptr_(other)  # type: ignore[attr-defined]
    storage.__dict__ = dict(vars(replacement))


@functools.cache
def _empty_tensor_at(index: int) -> torch.Tensor:
    """Torch makes tensors of a Python device at index 0 only, but imports them by DLPack at any index."""
    extension_device = 12  # kDLExtDev
    capsule = _C._to_dlpack(torch.empty(0, dtype=torch.complex128, device=CPU))
    _core.set_dlpack_device(capsule, extension_device, index)
    return _C._from_dlpack(capsule)  # type: ignore[no-any-return]
