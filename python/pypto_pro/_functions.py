"""The decorators of functions that kernels call."""

from __future__ import annotations

import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from pypto_pro import _core
from pypto_pro._dynamo import untraced
from pypto_pro._errors import InvalidOperation, InvalidVal, NotSupported, OutOfRange
from pypto_pro._frontend.source import Capture
from pypto_pro._frontend.surroundings import locals_of
from pypto_pro._rejections import BuildError, ParserSyntaxError, Refusal, refusal

_Function = TypeVar("_Function", bound=Callable[..., Any])


class DeviceFunction:
    """A function whose body is compiled where a kernel calls it."""

    __test__ = False  # as for a kernel

    def __init__(self, function: Callable[..., Any], capture: Capture) -> None:
        functools.update_wrapper(self, function)
        self._capture = capture

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        message = f"`{self._capture.name}` is a vector function, so only a kernel can call it"
        raise refusal(
            BuildError,
            InvalidOperation,
            message,
            "call it inside `with pl.section_vector():` in a @pl.jit kernel",
        )


class RegisterFunction(DeviceFunction):
    pass


class ThreadFunction(DeviceFunction):
    """A SIMT entry, or without `max_threads` a SIMT helper."""

    def __init__(self, function: Callable[..., Any], capture: Capture, max_threads: int | None) -> None:
        super().__init__(function, capture)
        self.max_threads = max_threads

    def __getitem__(self, threads: object) -> Callable[..., None]:
        return self


def check_max_threads(max_threads: object, older: type[Refusal], for_no_int: type[Exception]) -> None:
    """The language refuses it when a function is decorated, with other classes for each decorator."""
    if not isinstance(max_threads, int) or isinstance(max_threads, bool):
        raise refusal(older, for_no_int, f"max_threads must be an int, not {max_threads!r}")
    if not 1 <= max_threads <= _core.MAX_THREADS:
        raise refusal(older, OutOfRange, f"max_threads must be in 1..{_core.MAX_THREADS}, not {max_threads}")


class _EmptyParentheses(Refusal, TypeError):
    pass


def _decorate(function: Any, mode: str | None, max_threads: int | None) -> Any:
    if function is None and mode is None and max_threads is None:
        raise refusal(
            _EmptyParentheses, NotSupported, "this decorator cannot take empty parentheses", "leave them out"
        )
    if mode not in (None, "simd", "simt"):
        raise refusal(Refusal, InvalidVal, f"mode must be 'simd' or 'simt', not {mode!r}")
    if max_threads is not None and mode != "simt":
        raise refusal(Refusal, InvalidVal, "max_threads needs mode='simt'")
    if max_threads is not None:
        check_max_threads(max_threads, ParserSyntaxError, InvalidVal)
    surroundings = locals_of(sys._getframe(2))

    @untraced
    def decorate(body: Callable[..., Any]) -> DeviceFunction:
        capture = Capture.of_decorated(body, surroundings)
        return (
            ThreadFunction(body, capture, max_threads) if mode == "simt" else RegisterFunction(body, capture)
        )

    return decorate if function is None else decorate(function)


@untraced
def vector_function(
    fn: Callable[..., Any] | None = None, *, mode: str | None = None, max_threads: int | None = None
) -> Any:
    """Marks a function on registers or, with `mode="simt"`, one that each thread runs.

    A SIMT function with `max_threads` is an entry, started as `f[threads](...)`; one without is a helper.
    """
    return _decorate(fn, mode, max_threads)


@untraced
def simt_function(fn: Callable[..., Any] | None = None, *, max_threads: int | None = None) -> Any:
    """The older spelling of `vector_function(mode="simt")`."""
    return _decorate(fn, None if fn is None and max_threads is None else "simt", max_threads)


def inline(fn: _Function) -> _Function:
    """Deprecated: every plain function that a kernel calls is expanded in place."""
    warnings.warn(
        "@pl.inline is not needed: helpers are always expanded in place", DeprecationWarning, stacklevel=2
    )
    return fn
