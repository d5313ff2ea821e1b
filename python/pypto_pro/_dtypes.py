"""`DataType` and the language's enums, made from the core's tables."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING

from pypto_pro import _core

_ROWS = _core.dtypes()


class _DataTypeMethods(enum.Enum):
    def bits(self) -> int:
        return int(_ROWS[self.value][1])

    def is_float(self) -> bool:
        return bool(_ROWS[self.value][2] == "float")

    def is_signed(self) -> bool:
        return bool(_ROWS[self.value][2] == "signed")

    def is_unsigned(self) -> bool:
        return bool(_ROWS[self.value][2] == "unsigned")

    def is_int(self) -> bool:
        return self.is_signed() or self.is_unsigned()

    def to_string(self) -> str:
        return "bfloat16" if self.name == "BF16" else self.name.lower()

    def to_c_type_string(self) -> str:
        return str(_ROWS[self.value][3])

    get_bit = bits
    is_signed_int = is_signed
    is_unsigned_int = is_unsigned

    def __str__(self) -> str:
        return self.to_string()

    def __repr__(self) -> str:
        return f"DT_{self.name}"


if TYPE_CHECKING:

    class DataType(_DataTypeMethods):
        BOOL = enum.auto()
        INT64 = enum.auto()
        UINT64 = enum.auto()
        FP32 = enum.auto()

else:
    DataType = _DataTypeMethods(
        "DataType",
        [(row[0], number) for number, row in enumerate(_ROWS)]
        + [("INDEX", [row[0] for row in _ROWS].index("INT64"))],
        module="pypto_pro",
    )

DTYPES = list(DataType)
DTYPES_BY_NAME = {f"DT_{dtype.name}": dtype for dtype in DTYPES}


def is_storage_only(dtype: DataType) -> bool:
    return bool(_ROWS[dtype.value][4])


class LanguageEnum(enum.Enum):
    def __int__(self) -> int:
        return int(self.value)

    def __repr__(self) -> str:
        return str(self)


def _make_enum(name: str, members: list[str]) -> type[LanguageEnum]:
    return LanguageEnum(name, members, start=0, module="pypto_pro.language")  # type: ignore[call-arg,return-value]


ENUMS = {name: _make_enum(name, members) for name, members in _core.enums()}
ENUM_NUMBERS = {enumeration: number for number, enumeration in enumerate(ENUMS.values())}
