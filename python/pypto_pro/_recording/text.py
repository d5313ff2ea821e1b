"""Pieces that the answers of a recording share."""

from __future__ import annotations

import linecache
import math
import os
from typing import Any

import numpy as np

from pypto_pro._dtypes import DataType
from pypto_pro._text import printable

Line = tuple[str, int]
_LONGEST_SOURCE = 90


class Report:
    """Shows its text at a prompt too."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def place(line: Line) -> str:
    return printable(f"{os.path.basename(line[0])}:{line[1]}")


def source(line: Line) -> str:
    text = printable(linecache.getline(*line).partition("  # ")[0].strip())
    return text if len(text) <= _LONGEST_SOURCE else text[: _LONGEST_SOURCE - 3] + "..."


def quoted(line: Line) -> str:
    return f"{place(line)}  {source(line)}".rstrip()


def number(value: float, dtype: DataType) -> str:
    """With as many digits as tell it from its neighbours in FP32."""
    if math.isfinite(value) and not dtype.is_float():
        return str(int(value)) if value == int(value) else f"{value:.9g}"
    with np.errstate(over="ignore"):
        is_single = float(np.float32(value)) == value
    return str(np.float32(value)) if is_single else f"{value:.9g}"
