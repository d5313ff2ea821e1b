"""The types that kernels are annotated with, and `TileType`."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from pypto_pro._dtypes import ENUMS, DataType, LanguageEnum
from pypto_pro._errors import InvalidType

_LAYOUTS = ENUMS["TensorLayout"]


class Dimension(enum.Enum):
    DYNAMIC = enum.auto()
    STATIC = enum.auto()

    def __repr__(self) -> str:
        return self.name


class Direction(enum.Enum):
    Input = enum.auto()
    Output = enum.auto()


class MemRef:
    """Accepted in annotations, and ignored."""

    def __init__(self, *place: object, **named: object) -> None:
        self.place = (*place, *named.values())


class Scalar:
    """The kind of run-time scalars. A parameter is annotated with its dtype instead."""

    def __class_getitem__(cls, dtype: object) -> Any:
        raise InvalidType(
            "pl.Scalar takes no brackets; annotate a scalar with its dtype, as in `n: pl.DT_INT64`"
        )


def _checked_dtype(dtype: object, owner: str) -> DataType:
    if not isinstance(dtype, DataType):
        raise InvalidType(f"pl.{owner} needs a dtype such as pl.DT_FP32, not {dtype!r}")
    return dtype


def _checked_shape(shape: object) -> tuple[Any, ...]:
    if not isinstance(shape, (list, tuple)):
        raise InvalidType(f"a shape is a list or tuple, not {shape!r}")
    sizes = []
    for axis, size in enumerate(shape):
        if size is ... and axis != len(shape) - 1:
            raise InvalidType("`...` may only be the last item of a shape")
        if size is not ... and not isinstance(size, Dimension):
            if isinstance(size, bool) or not hasattr(size, "__index__") or size <= 0:
                raise InvalidType(f"a size must be a positive int, pl.DYNAMIC or pl.STATIC, not {size!r}")
            size = int(size)
        sizes.append(size)
    return tuple(sizes)


class _Array:
    def __init__(
        self,
        shape: Sequence[Any],
        dtype: DataType,
        *extras: object,
        layout: LanguageEnum | None = None,
        memref: MemRef | None = None,
    ) -> None:
        self.shape = _checked_shape(shape)
        self.dtype = _checked_dtype(dtype, type(self).__name__)
        self.layout = layout or _LAYOUTS["ND"]
        for extra in extras:
            if isinstance(extra, _LAYOUTS):
                self.layout = extra
            elif extra is not None and not isinstance(extra, (Direction, MemRef)):
                raise InvalidType(
                    f"after the dtype comes a layout, pl.Input, pl.Output or a pl.MemRef, not {extra!r}"
                )

    def __class_getitem__(cls, items: object) -> Any:
        if not isinstance(items, tuple) or len(items) < 2:
            raise InvalidType(f"write pl.{cls.__name__}[shape, dtype]")
        return cls(*items)

    def __repr__(self) -> str:
        return f"{type(self).__name__}[{list(self.shape)}, {self.dtype!r}]"


class Tensor(_Array):
    """`Tensor[shape, dtype]`: a dense, row-major view of global memory."""


class Tile(_Array):
    """`Tile[shape, dtype]`: a helper's tile parameter."""


class Ptr:
    """`Ptr[dtype]`: an address in global memory, which may be null."""

    def __init__(self, dtype: DataType) -> None:
        self.dtype = _checked_dtype(dtype, "Ptr")

    def __class_getitem__(cls, dtype: DataType) -> Any:
        return cls(dtype)

    def __repr__(self) -> str:
        return f"Ptr[{self.dtype!r}]"


@dataclass(frozen=True)
class TileType:
    """The unchecked base of `pl.TileType`, whose name it shares because messages show it.

    The fields are in the order in which the core reads them.
    """

    shape: Sequence[int]
    dtype: DataType
    target_memory: LanguageEnum = ENUMS["MemorySpace"]["Vec"]
    valid_shape: Sequence[int] | None = None
    layout: LanguageEnum | None = None
    fractal: int | None = None
    pad: LanguageEnum | int | None = None
    compact: int | None = None

    def _values(self) -> list[object]:
        return [getattr(self, field.name) for field in fields(self)]
