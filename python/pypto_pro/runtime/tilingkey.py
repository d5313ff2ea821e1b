"""Tiling keys: small integers that a launch fixes and that the body sees as constants."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from pypto_pro._errors import InvalidArgument, InvalidVal

__all__ = ["TilingKeyField", "TilingKeySchema"]

_MAX_BITS = 64


class TilingKeyField:
    """One field of a key class: it takes one of `values`, whose position is packed into `bits` bits."""

    def __init__(self, *, bits: int, values: Iterable[int]) -> None:
        self.bits = bits
        self.values = tuple(values)
        self.name = ""
        self.offset = 0

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def _problem(self) -> str:
        if not isinstance(self.bits, int) or self.bits <= 0:
            return f"bits must be positive, not {self.bits!r}"
        if not self.values or not all(
            isinstance(value, int) and not isinstance(value, bool) for value in self.values
        ):
            return f"values must be one or more ints, not {self.values!r}"
        if len(set(self.values)) < len(self.values):
            return f"values must not repeat: {self.values!r}"
        if (len(self.values) - 1).bit_length() > self.bits:
            return f"{len(self.values)} values do not fit in {self.bits} bits"
        return ""


class TilingKeySchema:
    """A checked key class."""

    def __init__(self, cls: type) -> None:
        if not isinstance(cls, type):
            raise InvalidArgument(f"tiling_key must be a class of TilingKeyFields, not {cls!r}")
        self._class = cls
        self._fields = {name: field for name, field in vars(cls).items() if isinstance(field, TilingKeyField)}
        if not self._fields:
            raise InvalidArgument(f"the tiling key {cls.__name__} has no TilingKeyField")
        offset = 0
        for name, field in self._fields.items():
            if problem := field._problem():
                raise InvalidVal(f"{cls.__name__}.{name}: {problem}")
            field.name, field.offset = name, offset
            offset += field.bits
        if offset > _MAX_BITS:
            raise InvalidArgument(f"the fields of {cls.__name__} take {offset} bits; a key has {_MAX_BITS}")
        if hasattr(cls, "is_valid") and not callable(cls.is_valid):
            raise InvalidArgument(f"{cls.__name__}.is_valid must be callable")

    def field_names(self) -> list[str]:
        return list(self._fields)

    def _allows(self, values: tuple[int, ...]) -> bool:
        instance: Any = object.__new__(self._class)
        return not hasattr(instance, "is_valid") or bool(instance.is_valid(values))

    def validate_concrete(self, key: Mapping[str, int]) -> None:
        if not isinstance(key, dict) or key.keys() != self._fields.keys():
            raise InvalidArgument(
                f"the tiling key must be a dict with exactly the fields {self.field_names()}, not {key!r}"
            )
        for name, field in self._fields.items():
            if key[name] not in field.values:
                raise InvalidVal(
                    f"the tiling key's {name} must be one of {list(field.values)}, not {key[name]!r}"
                )
        if not self._allows(tuple(key[name] for name in self._fields)):
            raise InvalidVal(f"{self._class.__name__}.is_valid refuses the tiling key {key!r}")

    def enumerate_valid(self) -> list[tuple[int, ...]]:
        return list(
            filter(self._allows, itertools.product(*(field.values for field in self._fields.values())))
        )

    def pack(self, key: Mapping[str, int]) -> int:
        self.validate_concrete(key)
        return sum(field.values.index(key[name]) << field.offset for name, field in self._fields.items())
