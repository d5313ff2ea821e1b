"""Reading a DLPack capsule. NumPy's reader refuses BF16 and FP8, and takes older capsules as read-only."""

from __future__ import annotations

import ctypes
import math
from typing import Any, NamedTuple

_HOST_DEVICES = (1, 3, 11)  # CPU, and the pinned memory of CUDA and ROCm
_READ_ONLY = 1
_TYPE_NAMES = {0: "int{}", 1: "uint{}", 2: "float{}", 4: "bfloat{}", 5: "complex{}", 6: "bool"}


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def open_capsule(capsule: object) -> tuple[Tensor, bool]:
    """The descriptor inside, valid while the capsule lives, and whether its data may be written."""
    if _name_of(capsule) == b"dltensor":
        return Tensor.from_address(_pointer_of(capsule, b"dltensor")), True
    versioned = _VersionedTensor.from_address(_pointer_of(capsule, b"dltensor_versioned"))
    return versioned.tensor, not versioned.flags & _READ_ONLY


class Exported(NamedTuple):
    capsule: object  # keeps the memory alive
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    item_size: int
    dtype: str
    is_writable: bool
    is_contiguous: bool


def export(array: Any) -> Exported | None:
    """None if the array is not in host memory, or its items are not whole bytes."""
    if hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] not in _HOST_DEVICES:
        return None
    try:
        capsule = array.__dlpack__(max_version=(1, 0), copy=False)
    except TypeError:
        capsule = array.__dlpack__()
    tensor, is_writable = open_capsule(capsule)
    item_size, spare_bits = divmod(tensor.bits * tensor.lanes, 8)
    if tensor.device_type not in _HOST_DEVICES or spare_bits:
        return None
    shape = tuple(tensor.shape[: tensor.rank])
    dense = tuple(math.prod(shape[axis + 1 :]) for axis in range(tensor.rank))
    strides = tuple(tensor.strides[: tensor.rank]) if tensor.strides else dense
    return Exported(
        capsule,
        tensor.data + tensor.byte_offset,
        shape,
        tuple(stride * item_size for stride in strides),
        item_size,
        _TYPE_NAMES.get(tensor.type_code, "a narrow float of {} bits").format(tensor.bits),
        is_writable,
        all(size == 1 or stride == step for size, stride, step in zip(shape, strides, dense, strict=True)),
    )
