"""The locals of the function in which a kernel is decorated, which its body and its helpers can see."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
import re
import sys
import weakref
from collections.abc import Iterator, Mapping
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from pypto_pro._annotations import TileType
from pypto_pro._frontend.definitions import codes_in
from pypto_pro._frontend.guards import closure_of, is_library
from pypto_pro._frontend.syntax import global_names
from pypto_pro._lazy_annotations import annotations_of

_SMALL = 256


@dataclasses.dataclass(frozen=True)
class Released:
    """Stands for a local that the kernel did not seem to use, and so did not keep alive."""

    identity: int | None
    """Its `id`, if it allows no weak reference. A helper's closure may still hold it."""


def locals_of(frame: FrameType) -> dict[str, Any]:
    view = frame.f_locals
    if view is frame.f_globals:
        return {}
    values = dict(view)
    # Before Python 3.13 a function's frame keeps this copy, which would outlive a `del`. Only if `locals()`
    # has given it away are there more references than the frame's, `view` and the argument.
    is_copy = isinstance(view, dict) and frame.f_code.co_flags & inspect.CO_OPTIMIZED
    if is_copy and sys.getrefcount(view) <= 3:
        for name in (*frame.f_code.co_varnames, *frame.f_code.co_cellvars):
            view.pop(name, None)
    return values


def _is_small(value: Any) -> bool:
    pending, room = [value], _SMALL
    while pending:
        value = pending.pop()
        if type(value) in (tuple, list, dict, str):
            if (room := room - len(value)) < 0:
                return False
            if not isinstance(value, str):
                pending += (*value, *value.values()) if isinstance(value, dict) else value
        elif isinstance(value, TileType):
            pending += value._values()
        elif value is not None and not isinstance(value, (int, float, enum.Enum, ModuleType)):
            return False
    return True


def _functions_in(value: Any, attributes: set[str]) -> Iterator[FunctionType]:
    """What calling the value, or one of these attributes of it, would compile."""
    for each in (value, *(inspect.getattr_static(value, name, None) for name in attributes)):
        while isinstance(each, (functools.partial, MethodType, staticmethod, classmethod)):
            each = each.func if isinstance(each, functools.partial) else each.__func__
        if not isinstance(each, FunctionType):
            each = inspect.getattr_static(each, "__wrapped__", None)
        if isinstance(each, FunctionType) and not is_library(each):
            yield each


def _used(kernel: FunctionType, values: Mapping[str, Any], wanted: set[str]) -> set[str]:
    """Those of the wanted names that the kernel reads, or a helper that it is known to call."""
    used: set[str] = set()
    pending, seen = [kernel], {kernel}
    while pending:
        function = pending.pop()
        code, closure = function.__code__, closure_of(function)
        mentioned = {name for inner in codes_in(code) for name in inner.co_names}
        texts = (text for text in annotations_of(function).values() if isinstance(text, str))
        used.update(code.co_freevars, *(re.findall(r"\w+", text) for text in texts))
        if mentioned & wanted:
            used.update(global_names(code))
        for scope in (values, kernel.__globals__, closure, function.__globals__):
            for name in scope.keys() & {*mentioned, *closure}:
                if not isinstance(scope[name], ModuleType) or not is_library(scope[name]):
                    attributes = mentioned.intersection(dir(scope[name]))
                    found = set(_functions_in(scope[name], attributes)) - seen
                    seen |= found
                    pending += found
    return used & wanted


class Surroundings(Mapping[str, Any]):
    """Keeps alive only what is small or used. A helper that is found later can have the rest while it lives."""

    def __init__(self, function: FunctionType, values: Mapping[str, Any]) -> None:
        large = {name for name, value in values.items() if not _is_small(value)}
        self._values = dict(values)
        self._weak: dict[str, weakref.ref[Any]] = {}
        for name in large and large - _used(function, values, large):
            try:
                self._weak[name], self._values[name] = weakref.ref(values[name]), Released(None)
            except TypeError:
                self._values[name] = Released(id(values[name]))

    def __getitem__(self, name: str) -> Any:
        alive = self._weak[name]() if name in self._weak else None
        return self._values[name] if alive is None else alive

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
