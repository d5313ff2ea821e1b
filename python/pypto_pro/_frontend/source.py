"""A function's syntax tree, and the names that it can see."""

from __future__ import annotations

import ast
import inspect
from collections import ChainMap
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

from pypto_pro._errors import NotSupported
from pypto_pro._findings import Location
from pypto_pro._frontend.definitions import Source
from pypto_pro._frontend.guards import closure_of
from pypto_pro._frontend.surroundings import Surroundings
from pypto_pro._frontend.syntax import Syntax
from pypto_pro._lazy_annotations import annotations_of
from pypto_pro._locking import cached_property
from pypto_pro._rejections import UnsupportedFeatureError, refusal


class Capture:
    """A function, with its source and its surroundings as they were when it was decorated."""

    def __init__(self, function: FunctionType, source: Source, surroundings: Mapping[str, Any]) -> None:
        self.function = function
        self.name = function.__name__
        self.source = source
        self.is_wrapper = hasattr(function, "__wrapped__")
        """Whether a decorator made it, to stand for another function."""
        self.annotations = annotations_of(function)
        """Evaluated now, before a loop's variables move on."""
        self._code = function.__code__
        self._closure = closure_of(function)
        self._surroundings: Any = surroundings
        self._drops_decorator = False

    @classmethod
    def of_decorated(cls, given: Callable[..., Any], local_values: Mapping[str, Any]) -> Capture:
        """For a kernel or a vector function."""
        function = inspect.unwrap(given) if callable(given) or isinstance(given, staticmethod) else given
        if not isinstance(function, FunctionType):
            raise TypeError(f"expected a function written with `def`, not {given!r}")
        capture = cls(function, Source(function), Surroundings(function, local_values))
        while isinstance(given, staticmethod):
            given = given.__func__
        inner = None if isinstance(given, FunctionType) else getattr(given, "_capture", None)
        capture._drops_decorator = inner._drops_decorator if inner else given is not function
        return capture

    @classmethod
    def of_helper(cls, function: FunctionType, caller: Capture) -> Capture:
        """The caller may have read their file before it was edited."""
        source, earlier = Source(function), caller.source
        was_edited = source.file == earlier.file and source.lines is not earlier.lines
        return cls(function, earlier if was_edited and earlier.compiles_to(function.__code__) else source, {})

    def names(self) -> ChainMap[str, Any]:
        """Globals are read late, so that helpers and constants may be defined below a kernel."""
        return ChainMap(
            self._closure, self._surroundings, closure_of(self.function), self.function.__globals__
        )

    def own_names(self) -> ChainMap[str, Any]:
        """As `names`, but what Python itself would find comes first."""
        return ChainMap(closure_of(self.function), self.function.__globals__, self._surroundings)

    @cached_property
    def definition(self) -> ast.FunctionDef:
        code, source = self._code, self.source
        found = source.definition_of(code)
        if self._drops_decorator:
            problem = "is wrapped by another decorator, which cannot be compiled with it"
            cure = "remove that decorator, or move it to a plain helper"
        elif found is not None and (source.is_trusted or source.compiles_to(code)):
            return found
        elif code.co_name == "<lambda>" or code.co_flags & (
            inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
        ):
            problem, cure = "is a lambda or a coroutine", "write it with a plain `def`"
        elif source.lines:
            problem = f"is no longer what line {code.co_firstlineno} of {source.file} says"
            cure = "the file was edited after its import: run the program again, or reload the module"
        else:
            problem = f"has no source file (it comes from {source.file})"
            cure = "kernels are compiled from their source: put the code in a .py file or a notebook cell"
        place = self.location(found) if found and self._drops_decorator else None
        raise refusal(UnsupportedFeatureError, NotSupported, f"`{self.name}` {problem}", cure, place)

    @cached_property
    def syntax(self) -> Syntax:
        return Syntax(self.definition)

    def location(self, node: ast.stmt | ast.expr | ast.arg) -> Location:
        return Location(self.source.file, node.lineno, self.source.column(node), self.name)

    def _names_in_annotations(self) -> ChainMap[str, Any]:
        annotate = getattr(self.function, "__annotate__", None)
        return self.names().new_child(closure_of(annotate) if isinstance(annotate, FunctionType) else {})

    def annotation(self, name: str) -> Any:
        """Raises whatever evaluating it raises, if it is a string."""
        value = self.annotations.get(name, inspect.Parameter.empty)
        for _ in range(2):  # a quoted annotation under `from __future__ import annotations`
            if isinstance(value, str):
                value = eval(value, self.function.__globals__, self._names_in_annotations())
        return value
