"""The limits that keep a short program from taking endless time or memory to compile."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from pypto_pro._errors import NotSupported, OutOfRange
from pypto_pro._findings import Location
from pypto_pro._rejections import ParserTypeError, Refusal, UnsupportedFeatureError, refusal

MAX_NESTING = 1000
MAX_CALL_DEPTH = 100
MAX_EXPANSIONS = 50_000
MAX_NODES = 5_000_000
MAX_ITEMS = 1 << 20
MAX_BITS = 1 << 16

_SEQUENCES = (tuple, list, str, bytes, bytearray)
_CONTAINERS = (*_SEQUENCES, dict, set, frozenset)


class FinalError(Exception):
    """Ends the compilation. It is no `Refusal`, because the frontend answers some of those by trying another way."""

    classes: tuple[type[Refusal], type[Exception]] = UnsupportedFeatureError, NotSupported

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.location: Location | None = None

    def as_refusal(self) -> Refusal:
        message, hint = self.args
        return refusal(*self.classes, message, hint, self.location)


class _IntegerTooLarge(FinalError):
    classes = ParserTypeError, OutOfRange


def check_bits(count: int) -> None:
    if count > MAX_BITS:
        raise _IntegerTooLarge(
            f"this constant has more than the limit of {MAX_BITS} bits", "an operand has at most 64"
        )


def check_items(count: int) -> None:
    if count > MAX_ITEMS:
        raise FinalError(
            f"this value has more than the limit of {MAX_ITEMS} items, counting nested ones",
            "pass large data as a Tensor",
        )


def count_items(container: Any, counted: dict[int, int] | None = None) -> int:
    """With those of the containers in it, each as often as it occurs."""
    if isinstance(container, (str, bytes, bytearray)):
        return len(container)
    counted = {} if counted is None else counted
    if id(container) not in counted:
        counted[id(container)] = MAX_ITEMS + 1  # if it holds itself
        parts = (*container, *container.values()) if isinstance(container, dict) else container
        nested = [count_items(part, counted) for part in parts if isinstance(part, _CONTAINERS)]
        counted[id(container)] = len(container) + sum(nested)
    return counted[id(container)]


def check_result(value: Any) -> None:
    """For a value that Python has computed."""
    if isinstance(value, int):
        check_bits(value.bit_length())
    elif isinstance(value, _CONTAINERS):
        check_items(count_items(value))
    elif hasattr(type(value), "__array__") and getattr(value, "base", None) is None:
        check_items(math.prod(getattr(value, "shape", ())))


def check_operands(function: Callable[..., Any], operands: tuple[Any, ...]) -> None:
    """For the functions that Python would spend minutes in, or all memory, before there is a result to check."""
    if function not in (len, bool, operator.contains, operator.eq, operator.ne):
        for operand in operands:
            if isinstance(operand, range):
                check_items(len(operand))
    if len(operands) != 2:
        return
    left, right = operands
    if function is operator.mul:
        for sequence, times in ((left, right), (right, left)):
            if isinstance(sequence, _SEQUENCES) and isinstance(times, int):
                check_items(len(sequence) * times)
    elif isinstance(left, int) and isinstance(right, int) and left:
        if function is operator.pow or function is pow:
            check_bits((left.bit_length() - 1) * right)
        elif function is operator.lshift:
            check_bits(right)
