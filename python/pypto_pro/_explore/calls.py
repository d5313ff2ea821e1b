"""A call of an explored function, and the source that makes it again in the function's module."""

from __future__ import annotations

import ast
import contextlib
import enum
import inspect
import math
import os
import re
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_LONGEST = 200


def _is_literal(text: str) -> bool:
    with contextlib.suppress(SyntaxError, ValueError, TypeError, RecursionError):
        ast.literal_eval(text)
        return True
    return False


def _global_name(value: object, name: str, names: Mapping[str, Any]) -> str | None:
    """Of the value itself, or of a module that has it under this name."""
    names = {known: held for known, held in names.items() if known.isidentifier()}  # pytest adds others
    for known, held in names.items():
        if isinstance(held, types.ModuleType) and name in vars(held) and vars(held)[name] is value:
            return f"{known}.{name}"
    return next((known for known, held in names.items() if held is value and known != "_"), None)


def _spell(value: Any, names: Mapping[str, Any]) -> str | None:
    """None for what has no short spelling, such as an array or most fixtures."""
    text = repr(value)
    if _is_literal(text):
        return text
    if type(value) is float and not math.isfinite(value):
        return f"float('{text}')"
    if type(value) in (list, tuple):
        items = [item for part in value if (item := _spell(part, names))]
        inside = ", ".join(items)
        whole = f"[{inside}]" if type(value) is list else f"({inside}{',' * (len(items) == 1)})"
        return whole if len(items) == len(value) else None
    name = getattr(value, "__name__", text.rpartition(".")[2])
    if found := _global_name(value, str(name), names):
        return found
    if isinstance(value, enum.Enum):
        return f"{_spell(type(value), names)}.{value.name}"
    if isinstance(value, (type, types.FunctionType)):
        return f"{value.__module__}.{value.__qualname__}".removeprefix("builtins.")
    if len(text) > _LONGEST or re.search(r"<|\n|\.\.\.| at 0x", text):
        return None
    for kind in type(value).__mro__:  # as in `dtype('float32')`
        if text.startswith(f"{kind.__name__}(") and (found := _global_name(kind, kind.__name__, names)):
            return found + text.removeprefix(kind.__name__)
    return None if re.match(r"\w+\(", text) else text


@dataclass(frozen=True)
class Call:
    """The function, with the arguments that are not explored."""

    function: Callable[..., Any]
    unnamed: Sequence[Any]
    others: Mapping[str, Any]

    def __call__(self, sizes: Mapping[str, Any]) -> None:
        __tracebackhide__ = True
        self.function(*self.unnamed, **self.others, **sizes)

    def spell(self, value: Any) -> str | None:
        return _spell(value, getattr(inspect.unwrap(self.function), "__globals__", {}))

    def keywords(self, values: Mapping[str, Any]) -> str:
        return ", ".join(f"{name}={self.spell(value) or repr(value)}" for name, value in values.items())

    def source(self, sizes: Mapping[str, Any], under: Mapping[str, Any]) -> str:
        """A fixture that has no spelling goes by its name."""
        name = self.function.__qualname__.rpartition("<locals>.")[2]
        arguments = [
            *(self.spell(value) or "..." for value in self.unnamed),
            *(f"{name}={self.spell(value) or name}" for name, value in self.others.items()),
            self.keywords(sizes),
        ]
        return name + f".under({self.keywords(under)})" * bool(under) + f"({', '.join(arguments)})"

    def identity(self) -> tuple[Any, ...]:
        """The same in every process. So paths are left out, as pytest makes new ones each time."""
        given = (*enumerate(self.unnamed), *self.others.items())
        code = getattr(inspect.unwrap(self.function), "__code__", self.function.__code__)
        return (
            os.path.abspath(code.co_filename),
            self.function.__qualname__,
            [(key, self.spell(value)) for key, value in given if not isinstance(value, os.PathLike)],
        )
