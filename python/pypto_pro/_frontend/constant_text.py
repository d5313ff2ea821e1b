"""A short text for a compile-time value."""

from __future__ import annotations

import enum
import numbers
from types import FunctionType
from typing import Any

from pypto_pro._annotations import TileType
from pypto_pro._dtypes import DataType, LanguageEnum

_MOST_ITEMS = 16
_MOST_CHARACTERS = 60


def _text(value: Any, depth: int) -> str | None:
    if isinstance(value, int) and value.bit_length() > 128:
        return None
    if value is None or isinstance(value, (numbers.Real, str)):
        return repr(value) if isinstance(value, str) else str(value)
    if isinstance(value, (enum.Enum, DataType, LanguageEnum)):
        return str(value.name)
    if isinstance(value, FunctionType):
        return value.__name__
    if isinstance(value, TileType):
        return _text(value.shape, depth)
    if not isinstance(value, (tuple, list)) or len(value) > _MOST_ITEMS or depth == 0:
        return None
    items = [_text(item, depth - 1) for item in value]
    return None if None in items else f"[{', '.join(map(str, items))}]"


def constant_text(value: Any) -> str | None:
    """None unless it is a number, a name or a short list of those."""
    text = _text(value, 2)
    return text if text is not None and len(text) <= _MOST_CHARACTERS else None
