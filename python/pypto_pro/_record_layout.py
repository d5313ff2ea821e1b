"""Structs and tiling dataclasses as C lays them out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from pypto_pro._dtypes import DataType


@dataclass(frozen=True)
class Field:
    name: str
    dtype: DataType
    length: int | None
    """None unless it is an array."""
    offset: int

    @property
    def width(self) -> int:
        return self.dtype.bits() // 8


@dataclass(frozen=True)
class RecordLayout:
    name: str
    fields: dict[str, Field]
    size: int

    @classmethod
    def of(cls, name: str, declared: Iterable[tuple[str, DataType, int | None]]) -> RecordLayout:
        fields, end = {}, 0
        for field_name, dtype, length in declared:
            field = Field(field_name, dtype, length, end + -end % (dtype.bits() // 8))
            fields[field_name] = field
            end = field.offset + field.width * (length or 1)
        return cls(name, fields, end + -end % max(field.width for field in fields.values()))
