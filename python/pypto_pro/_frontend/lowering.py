"""Frontend values as the core's values, and back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pypto_pro import _annotations, _core, _errors
from pypto_pro._dtypes import ENUM_NUMBERS, DataType, LanguageEnum
from pypto_pro._frontend import limits
from pypto_pro._frontend.values import NOTHING, Items, Record, TilePointer, Value, describe, dtype_of, plain

_UNTYPED = (DataType.BOOL.value, DataType.INT64.value, DataType.FP32.value)


@dataclass(frozen=True)
class TileType(_annotations.TileType):
    """The type of a tile: its shape, dtype, buffer and layout. It allocates nothing."""

    def __post_init__(self) -> None:
        _check_on_host("TileType", *self._values())


class Img2ColConfig(NamedTuple):
    kernel: Sequence[int]
    stride: Sequence[int]
    dilation: Sequence[int]
    padding: Sequence[int]
    pad_value: int = 0


def make_img2col_config(**fields: Any) -> Img2ColConfig:
    """`pl.Img2ColConfig` outside a kernel."""
    config = Img2ColConfig(**fields)
    _check_on_host("Img2ColConfig", **config._asdict())
    return config


def _check_on_host(operation: str, *args: Any, **keywords: Any) -> None:
    builder = _core.Builder("", False)
    builder.begin_program(False)
    try:
        positional, named = ([lower(builder, value) for value in each] for each in (args, keywords.values()))
        builder.call(_core.find_op(operation), positional, list(keywords), named, [])
    except _core.Rejection as rejection:
        _, newer, message, hint, _ = rejection.args
        raise getattr(_errors, newer)(f"{message}; {hint}" if hint else message) from None


def _reject(newer: str, message: str, hint: str = "") -> Exception:
    error: Exception = _core.Rejection("ParserTypeError", newer, message, hint, 0)
    return error


def lower(builder: _core.Builder, value: Any) -> Value | None:
    if value is None or isinstance(value, Value):
        return value
    value = plain(value)
    if isinstance(value, int):
        if not -(2**63) <= value < 2**64:
            raise _reject("OutOfRange", "an integer constant must lie between -2**63 and 2**64 - 1")
        return builder.integer(int(value - 2**64 if value >= 2**63 else value), dtype_of(value).value)
    if isinstance(value, float):
        return builder.real(value)
    if isinstance(value, (tuple, list, range)):
        limits.check_items(len(value) if isinstance(value, range) else 0)
        description = describe(value) if isinstance(value, Items) and value.names else ""
        return builder.tuple([lower(builder, item) for item in value], description)
    if isinstance(value, DataType):
        return builder.dtype(value.value)
    if isinstance(value, LanguageEnum):
        return builder.member(ENUM_NUMBERS[type(value)], value.value)
    if isinstance(value, str):
        return builder.text(value.encode(errors="replace").decode())
    if isinstance(value, _annotations.TileType):
        return builder.config("TileType", [lower(builder, field) for field in value._values()])
    if isinstance(value, TilePointer):
        return builder.config("TilePointer", [value.tile, lower(builder, value.offset)])
    if isinstance(value, Record):
        return value.value
    if value is NOTHING:
        raise _reject("InvalidType", "this call has no result to use")
    raise _reject(
        "InvalidType",
        f"{describe(value)} cannot be an operand in a kernel",
        "pass a number, a list of numbers or a dtype",
    )


def lift(value: Value | None) -> Any:
    """Constants of the types that Python's numbers have become Python's numbers."""
    if value is None:
        return NOTHING
    constant = value.constant
    if constant is not None:
        return constant if value.dtype in _UNTYPED else value
    return Items.of(map(lift, value.elements)) if value.kind is _core.Kind.TUPLE else value
