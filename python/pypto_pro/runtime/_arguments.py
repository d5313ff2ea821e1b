"""Describes a kernel's parameters to the core, which checks their arguments (src/bindings/arguments.h)."""

from __future__ import annotations

import copy
import dataclasses
import sys
from typing import Any, NamedTuple

from pypto_pro import _core
from pypto_pro._annotations import Dimension, Ptr, Tensor
from pypto_pro._dtypes import DataType, is_storage_only
from pypto_pro._errors import InvalidArgument, InvalidShape
from pypto_pro._record_layout import RecordLayout
from pypto_pro.runtime import _tiling
from pypto_pro.runtime._streams import note_use

_SIZES = {Dimension.DYNAMIC: _core.DYNAMIC_SIZE, Dimension.STATIC: _core.STATIC_SIZE}


class Parameter(NamedTuple):
    name: str
    declared: _core.Parameter
    layout: RecordLayout | None = None
    """Of a tiling dataclass."""

    def captured(self, argument: Any) -> Any:
        """What a graph keeps: a tensor's memory under its present shape, and a tiling's present values."""
        if hasattr(argument, "untyped_storage"):
            note_use(argument)
            return argument.detach()
        if (numpy := sys.modules.get("numpy")) and isinstance(argument, numpy.ndarray):
            return argument.view()
        return copy.deepcopy(argument) if self.layout and dataclasses.is_dataclass(argument) else argument


def _tensor(name: str, annotation: Tensor) -> Parameter:
    sizes = [_SIZES.get(size, size) for size in annotation.shape if size is not ...]
    if len(sizes) > _core.MAX_RANK:
        raise InvalidShape(f"a Tensor has at most {_core.MAX_RANK} axes")
    if any(size >= 2**63 for size in sizes):
        raise InvalidShape("a size must be below 2**63")
    declared = _core.Type(_core.Kind.TENSOR, annotation.dtype.value, sizes, annotation.layout.value)
    return Parameter(
        name, _core.Parameter(name, declared, repr(annotation), is_open_ended=... in annotation.shape)
    )


def _record(name: str, layout: RecordLayout) -> Parameter:
    fields = [(field.name, field.dtype.value, field.length, field.offset) for field in layout.fields.values()]
    declared = _core.Type(_core.Kind.RECORD, size=layout.size)
    return Parameter(name, _core.Parameter(name, declared, layout.name, fields=fields), layout)


def parameter_for(name: str, annotation: Any) -> Parameter:
    """Raises ValueError with the reason if a kernel cannot have such a parameter."""
    if isinstance(annotation, Tensor):
        return _tensor(name, annotation)
    if isinstance(annotation, Ptr):
        return Parameter(name, _core.Parameter(name, _core.Type(_core.Kind.POINTER, annotation.dtype.value)))
    if isinstance(annotation, DataType):
        if is_storage_only(annotation):
            raise InvalidArgument(f"no scalar can have {annotation!r}")
        return Parameter(name, _core.Parameter(name, _core.Type(_core.Kind.SCALAR, annotation.value)))
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        return _record(name, _tiling.layout_of(annotation))
    raise InvalidArgument(
        "use pl.Tensor[shape, dtype], pl.Ptr[dtype], a dtype such as pl.DT_INT64, or a tiling dataclass"
    )
