"""Where a tensor's or an array's bytes are. Nothing is ever copied."""

from __future__ import annotations

import importlib
import math
import struct
import sys
from typing import Any

# What the core takes: the storage's address and size, the offset of the first element, whether it may
# be written, and the shape.
Memory = tuple[int, int, int, bool, tuple[int, ...]]
NULL: Memory = (0, 0, 0, True, (0,) * 8)

_dtype_names: dict[Any, str] = {}


def float32_bits(value: float) -> int:
    try:
        packed = struct.pack("<f", value)
    except OverflowError:
        packed = struct.pack("<f", math.copysign(math.inf, value))
    return int.from_bytes(packed, "little")


def _dtype_name(dtype: Any) -> str:
    name = _dtype_names.get(dtype)
    if name is None:
        name = _dtype_names[dtype] = str(dtype).removeprefix("torch.")
    return name


def _inspect_numpy(array: Any, ndarray: type) -> tuple[Memory, str, bool]:
    address, read_only = array.__array_interface__["data"]
    owner = array
    while isinstance(owner.base, ndarray):
        owner = owner.base
    start = end = address if owner is array else owner.__array_interface__["data"][0]
    if owner.size:
        for size, stride in zip(owner.shape, owner.strides, strict=True):
            start, end = start + min(stride, 0) * (size - 1), end + max(stride, 0) * (size - 1)
        end += owner.itemsize
    return (
        (start, end - start, address - start, not read_only, array.shape),
        _dtype_name(array.dtype),
        array.flags.c_contiguous,
    )


def inspect_array(given: Any, keep_alive: list[Any]) -> tuple[Memory, str, bool] | None:
    """Its memory, its dtype's name and whether it is contiguous; None if it is no array in host memory."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(given, torch.Tensor):
        storage = given.untyped_storage()
        start = storage.data_ptr()
        if not start or given.is_cuda:
            return (
                ((*NULL[:4], tuple(given.shape)), _dtype_name(given.dtype), True)
                if given.numel() == 0
                else None
            )
        offset = given.data_ptr() - start if given.numel() else 0
        return (
            (start, storage.nbytes(), offset, True, given.shape),
            _dtype_name(given.dtype),
            given.is_contiguous(),
        )
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(given, numpy.ndarray):
        return _inspect_numpy(given, numpy.ndarray)
    if not hasattr(given, "__dlpack__"):
        return None
    keep_alive.append(importlib.import_module("numpy").from_dlpack(given))
    return inspect_array(keep_alive[-1], keep_alive)
