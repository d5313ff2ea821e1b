"""Refusing a program with an exception that both generations of the language would catch."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Iterable
from typing import Any, cast

from pypto_pro import _errors
from pypto_pro._findings import Location, excerpt
from pypto_pro._text import printable_lines


class Refusal(Exception):
    """A program that is refused before it runs."""

    def __init__(
        self,
        message: str,
        span: dict[str, Any] | None = None,
        hint: str | None = None,
        note: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.hint = hint
        self.note = note
        self._excerpt: list[str] = []

    def place(self, location: Location) -> None:
        self.span = {"filename": location.file, "line": location.line, "column": location.column}
        self._excerpt = excerpt(location)

    def __str__(self) -> str:
        lines = [self.message, *self._excerpt, *([f"  help: {self.hint}"] if self.hint else [])]
        return printable_lines("\n".join(lines))

    def __reduce__(self) -> tuple[Any, ...]:
        return refusal, (*type(self).__bases__[:2], self.message), self.__dict__


class ParserError(Refusal):
    """The base of every error that the older generation raises while it reads a kernel."""


class ParserSyntaxError(ParserError): ...


class ParserTypeError(ParserError): ...


class FinalRejectionError(ParserTypeError): ...


class UndefinedVariableError(ParserError): ...


class UnsupportedFeatureError(ParserError): ...


class InvalidOperationError(ParserError): ...


class SSAViolationError(ParserError): ...


class ScopeIsolationError(ParserError): ...


class BuildError(Refusal, RuntimeError):
    """A program that the older generation reads, but fails to build."""


@functools.cache
def _both(older: type, newer: type) -> type[Refusal]:
    named_after = newer if older is Refusal else older
    # Some revisions raise CommonExternal in place of any other ValueError.
    also = (
        [_errors.CommonExternal]
        if issubclass(newer, _errors.PyptoProError) and issubclass(newer, ValueError)
        else []
    )
    return type(named_after.__name__, (older, newer, *also), {"__module__": "pypto_pro"})


def refusal(
    older: type[Refusal],
    newer: type[Exception],
    message: str,
    hint: str = "",
    location: Location | None = None,
) -> Refusal:
    error = _both(cast(type, older), cast(type, newer))(message, hint=hint or None)
    if location is not None:
        error.place(location)
    return error


def refusal_from_core(older: str, newer: str, message: str, hint: str, location: Location | None) -> Refusal:
    return refusal(globals()[older or "Refusal"], getattr(_errors, newer), message, hint, location)


def suggestion(name: str, known: Iterable[str], prefix: str = "") -> str:
    near = difflib.get_close_matches(name, list(known), n=1, cutoff=0.7)
    return f"did you mean `{prefix}{near[0]}`?" if near else ""
