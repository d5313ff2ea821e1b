"""A kernel's parameters, and the checks that their arguments must pass."""

from __future__ import annotations

import ctypes
import dataclasses
from typing import Any, NoReturn

from pypto_pro import _core
from pypto_pro._annotations import Dimension, Ptr, Tensor
from pypto_pro._dtypes import DataType, is_storage_only
from pypto_pro._errors import InvalidArgument, InvalidShape, InvalidType
from pypto_pro._record_layout import RecordLayout
from pypto_pro.runtime import _launch, _tiling
from pypto_pro.runtime._arrays import NULL, Memory, float32_bits, inspector_for

_DYNAMIC = -1
# The host dtype that a Tensor must have. For the others it is not checked: their bytes are reinterpreted.
_HOST_DTYPES = {"FP16": "float16", "BF16": "bfloat16", "FP32": "float32", "HF8": "uint8"} | {
    name: name.lower() for name in ("BOOL", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT64")
}


class Parameter:
    def __init__(self, name: str) -> None:
        self.name = name

    def type_for(self, converted: Any) -> _core.Type | RecordLayout:
        """Only a Tensor's argument has been converted by the time that this is asked."""
        raise NotImplementedError

    def convert(self, given: Any, keep_alive: list[Any]) -> Any:
        """The argument as the core takes it."""
        raise NotImplementedError

    def _refuse_non_array(self, given: Any) -> NoReturn:
        found = type(given).__name__
        if hasattr(given, "device") and hasattr(given, "dtype"):
            found = f"this {found} of {given.dtype} on {given.device}"
        raise InvalidType(
            f"`{self.name}` needs a dense torch tensor, NumPy array or DLPack array in host memory, not {found}"
        )


class TensorParameter(Parameter):
    def __init__(self, name: str, annotation: Tensor) -> None:
        super().__init__(name)
        self._annotation = annotation
        self._open_ended = ... in annotation.shape
        self._sizes = [size for size in annotation.shape if size is not ...]
        self._host_dtype = _HOST_DTYPES.get(annotation.dtype.name)
        self._is_packed = annotation.dtype.bits() == 4
        self.selects_variant = self._open_ended or Dimension.STATIC in self._sizes
        self._checked_shape: tuple[int, ...] | None = None
        if len(self._sizes) > _core.MAX_RANK:
            raise InvalidShape(f"a Tensor has at most {_core.MAX_RANK} axes")

    def static_shape(self, memory: Memory) -> tuple[int, ...]:
        sizes = self._sizes + [Dimension.STATIC] * (len(memory[4]) - len(self._sizes)) * self._open_ended
        return tuple(
            actual if size is Dimension.STATIC else _DYNAMIC if size is Dimension.DYNAMIC else size
            for size, actual in zip(sizes, memory[4], strict=False)
        )

    def type_for(self, converted: Memory) -> _core.Type:
        return _core.Type(
            _core.Kind.TENSOR,
            self._annotation.dtype.value,
            self.static_shape(converted),
            self._annotation.layout.value,
        )

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        rank = len(self._sizes)
        problem = ""
        if not rank <= len(shape) <= (_core.MAX_RANK if self._open_ended else rank):
            problem = f"rank {len(shape)}, not {rank}"
        elif 0 in shape:
            problem = "an empty axis"
        for axis, (size, actual) in enumerate(zip(self._sizes, shape, strict=False)):
            # A 4-bit tensor's last axis may be declared in bytes or in elements.
            in_elements = self._is_packed and axis == len(shape) - 1 and size == 2 * actual
            if not problem and isinstance(size, int) and size != actual and not in_elements:
                problem = f"size {actual} on axis {axis}, not {size}"
        if problem:
            raise InvalidShape(
                f"`{self.name}` is declared {self._annotation!r}, but its argument of shape {list(shape)} has {problem}"
            )
        self._checked_shape = shape

    def convert(self, given: Any, keep_alive: list[Any]) -> Memory:
        if given is None:
            if self.selects_variant:
                raise InvalidArgument(
                    f"`{self.name}` cannot be None, because its STATIC sizes come from its argument"
                )
            return NULL
        inspected = inspector_for(given.__class__)(given, keep_alive)
        memory, dtype, is_contiguous = inspected or self._refuse_non_array(given)
        if memory[4] != self._checked_shape:
            self._check_shape(memory[4])
        if dtype != self._host_dtype and self._host_dtype is not None:
            raise InvalidType(
                f"`{self.name}` is declared {self._annotation.dtype!r}, so it needs dtype {self._host_dtype}, not {dtype}"
            )
        if not is_contiguous:
            message = f"`{self.name}` is not contiguous; as on the device, the kernel ignores its strides and sees the bytes underneath"
            _launch.warn(message)
        if self._is_packed and memory[4]:
            return (*memory[:4], (*memory[4][:-1], 2 * memory[4][-1]))
        return memory


class PointerParameter(Parameter):
    def __init__(self, name: str, annotation: Ptr) -> None:
        super().__init__(name)
        self._dtype = annotation.dtype

    def type_for(self, converted: Any) -> _core.Type:
        return _core.Type(_core.Kind.POINTER, self._dtype.value)

    def convert(self, given: Any, keep_alive: list[Any]) -> Memory:
        if given is None:
            return NULL
        return (inspector_for(given.__class__)(given, keep_alive) or self._refuse_non_array(given))[0]


class ScalarParameter(Parameter):
    def __init__(self, name: str, dtype: DataType) -> None:
        super().__init__(name)
        if is_storage_only(dtype):
            raise InvalidArgument(f"no scalar can have {dtype!r}")
        self._dtype = dtype
        self._host_type: type = float if dtype.is_float() else int if dtype.is_int() else bool

    def type_for(self, converted: Any) -> _core.Type:
        return _core.Type(_core.Kind.SCALAR, self._dtype.value)

    def convert(self, given: Any, keep_alive: list[Any]) -> int:
        if not isinstance(given, self._host_type):
            needed = self._host_type.__name__
            raise InvalidType(
                f"`{self.name}` is declared {self._dtype!r}, so it needs a Python {needed}, not {type(given).__name__}; write {needed}(...)"
            )
        if isinstance(given, float):
            return (
                float32_bits(given)
                if self._dtype is DataType.FP32
                else int(_core.encode_float(given, self._dtype.value))
            )
        return int(given)  # type: ignore[call-overload,no-any-return]


class TilingParameter(Parameter):
    def __init__(self, name: str, cls: type) -> None:
        super().__init__(name)
        self._layout = _tiling.layout_of(cls)

    def type_for(self, converted: Any) -> RecordLayout:
        return self._layout

    def convert(self, given: Any, keep_alive: list[Any]) -> bytes:
        if dataclasses.is_dataclass(given) and not isinstance(given, type):
            return _tiling.pack(self._layout, given)
        inspected = inspector_for(given.__class__)(given, keep_alive)
        if inspected is None or inspected[1] != "uint8":
            raise InvalidType(
                f"`{self.name}` needs a {self._layout.name}, or its bytes in a uint8 tensor, not {type(given).__name__}"
            )
        start, size, offset, _, _ = inspected[0]
        needed = max(
            field.offset + field.width * (field.length or 1) for field in self._layout.fields.values()
        )
        if size - offset < needed:
            raise InvalidArgument(
                f"`{self.name}` needs the {needed} bytes of a {self._layout.name}, but its tensor has {size - offset}"
            )
        return ctypes.string_at(start + offset, needed).ljust(self._layout.size, b"\0")


def parameter_for(name: str, annotation: Any) -> Parameter:
    """Raises ValueError with the reason if a kernel cannot have such a parameter."""
    if isinstance(annotation, Tensor):
        return TensorParameter(name, annotation)
    if isinstance(annotation, Ptr):
        return PointerParameter(name, annotation)
    if isinstance(annotation, DataType):
        return ScalarParameter(name, annotation)
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return TilingParameter(name, annotation)
    raise InvalidArgument(
        "use pl.Tensor[shape, dtype], pl.Ptr[dtype], a dtype such as pl.DT_INT64, or a tiling dataclass"
    )
