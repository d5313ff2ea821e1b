"""Where a tensor's or an array's bytes are. Only a tensor in the NZ format is ever copied."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

from pypto_pro import _core
from pypto_pro._dtypes import DataType
from pypto_pro.runtime import _dlpack

# What the core takes: the storage's address and size, the offset of the first element, whether it may
# be written, and the shape.
Memory = tuple[int, int, int, bool, tuple[int, ...]]
NULL: Memory = (0, 0, 0, True, (0,) * 8)

# Its memory, its dtype's name, and whether it is contiguous.
Inspection = tuple[Memory, str, bool]


def float32_bits(value: float) -> int:
    return int(_core.encode_float(value, DataType.FP32.value))


@functools.cache
def _dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _extent(address: int, shape: Sequence[int], strides: Sequence[int], item_size: int) -> tuple[int, int]:
    """The lowest address of a strided array, and the bytes from there to its end."""
    if 0 in shape:
        return address, 0
    reaches = [stride * (size - 1) for size, stride in zip(shape, strides, strict=True)]
    return address + sum(reach for reach in reaches if reach < 0), sum(map(abs, reaches)) + item_size


def _inspect_numpy(array: Any, keep_alive: list[Any]) -> Inspection | None:
    dtype, flags = array.dtype, array.flags
    if dtype.hasobject:
        return None  # its bytes are pointers that Python follows
    address = _core.address_of(array)
    owner = array
    while owner.base is not None and isinstance(owner.base, sys.modules["numpy"].ndarray):
        owner = owner.base
    start = address if owner is array else _core.address_of(owner)
    size = owner.nbytes
    if not owner.flags.c_contiguous:
        start, size = _extent(start, owner.shape, owner.strides, owner.itemsize)
    memory = (start, size, address - start, flags.writeable, array.shape)
    return memory, _dtype_name(dtype), flags.c_contiguous


def _inspect_torch(tensor: Any, keep_alive: list[Any]) -> Inspection | None:
    try:
        storage = tensor.untyped_storage()
    except NotImplementedError:  # sparse
        return None
    start, size = storage.data_ptr(), storage.nbytes()
    offset = tensor.data_ptr() - start
    if offset < 0 or not start:  # torch gives an empty tensor no address
        if tensor.numel():
            return None
        start = size = offset = 0
    elif marks := storage.__dict__:  # left by the npu stand-in
        if "nz_order" in marks:
            start, size, offset = marks["nz_order"].stage(storage, offset, keep_alive)
        elif not (tensor.is_cpu or "owner" in marks):
            return None
    elif not tensor.is_cpu:
        return None
    return (start, size, offset, True, tensor.shape), _dtype_name(tensor.dtype), tensor.is_contiguous()


def _inspect_dlpack(given: Any, keep_alive: list[Any]) -> Inspection | None:
    array = _dlpack.export(given) if hasattr(given, "__dlpack__") else None
    if array is None:
        return None
    keep_alive.append(array)
    start, size = _extent(array.address, array.shape, array.strides, array.item_size)
    return (
        (start, size, array.address - start, array.is_writable, array.shape),
        array.dtype,
        array.is_contiguous,
    )


@functools.lru_cache(maxsize=64)
def inspector_for(kind: type) -> Callable[[Any, list[Any]], Inspection | None]:
    """The function that inspects an argument of this type.

    It gives None for what is no dense array in host memory. Its second argument is a list of things to keep
    alive during the launch, which goes to `finish` afterwards.
    """
    for module, name, inspector in (
        ("torch", "Tensor", _inspect_torch),
        ("numpy", "ndarray", _inspect_numpy),
    ):
        if issubclass(kind, getattr(sys.modules.get(module), name, ())):
            return inspector
    return _inspect_dlpack


def finish(keep_alive: list[Any]) -> None:
    """Passes on what a kernel wrote to copies of its arguments."""
    for kept in keep_alive:
        if hasattr(kept, "write_back"):
            kept.write_back()
