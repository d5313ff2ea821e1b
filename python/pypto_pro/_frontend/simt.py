"""Starting SIMT entries, and calling SIMT helpers."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from pypto_pro import _core
from pypto_pro._dtypes import DataType
from pypto_pro._errors import InvalidArgument, InvalidOperation, InvalidType, InvalidVal, NotSupported
from pypto_pro._frontend import access, helpers
from pypto_pro._frontend.context import RESULT, Context, Domain, Edge
from pypto_pro._frontend.values import (
    NOTHING,
    Kind,
    constant_of,
    describe,
    dtype_of,
    family,
    has_kind,
    is_run_time,
    is_scalar,
)
from pypto_pro._functions import ThreadFunction
from pypto_pro._rejections import ParserSyntaxError, ParserTypeError


class Block(NamedTuple):
    """The threads that the host starts a SIMT kernel with."""

    extents: tuple[int, ...]
    max_threads: int


def _check_call(
    context: Context, function: ThreadFunction, args: list[Any], keywords: dict[str, Any]
) -> None:
    name, declared = function._capture.name, function._capture.definition.args
    if declared.defaults or declared.posonlyargs or declared.kwonlyargs or declared.vararg or declared.kwarg:
        context.reject(
            ParserSyntaxError,
            NotSupported,
            f"the SIMT function `{name}` may only have plain parameters, without defaults",
        )
    if keywords:
        context.reject(
            ParserSyntaxError,
            InvalidArgument,
            f"the SIMT function `{name}` takes its arguments by position only",
        )
    for value in args:
        if not is_scalar(value) and not has_kind(value, Kind.TILE, Kind.TENSOR):
            context.reject(
                ParserTypeError,
                InvalidVal,
                f"the SIMT function `{name}` cannot take {describe(value)}",
                "pass scalars, Vec tiles and Tensors",
            )


def _by_first_signature(
    context: Context, function: ThreadFunction, arguments: dict[str, Any]
) -> dict[str, Any]:
    """The first call in a kernel fixes a function's signature, and later scalars are converted to it."""
    name = function._capture.name
    signature: list[tuple[Any, DataType, list[int]]] = [
        (Kind.SCALAR, dtype_of(value), [])
        if is_scalar(value)
        else (value.kind, dtype_of(value), value.type.shape)
        for value in arguments.values()
    ]
    first_function, first = context.thread_signatures.setdefault(name, (function, signature))
    if first_function is not function:
        context.reject(
            ParserSyntaxError,
            InvalidOperation,
            f"this kernel uses two different SIMT functions named `{name}`",
            "rename one",
        )
    converted = {}
    for (parameter, value), (kind, dtype, shape), (first_kind, first_dtype, first_shape) in zip(
        arguments.items(), signature, first, strict=True
    ):
        if kind is not first_kind or family(dtype) != family(first_dtype):
            context.reject(
                ParserTypeError,
                InvalidVal,
                f"`{parameter}` of {name}() is {describe(value)} here, unlike in its first call",
            )
        if shape != first_shape:
            context.locate()
            context.builder.remark(
                True,
                "portability",
                f"`{parameter}` of {name}() has the shape {shape} here, but the device keeps that of the first call, {first_shape}",
                "pass one shape, or write a function for each",
            )
        if kind is Kind.SCALAR:
            value = context.emit("convert", value, first_dtype)
            # A parameter is a run-time value, whatever it is given.
            value = value if is_run_time(constant_of(value)) else context.emit("copy", value)
        converted[parameter] = value
    return converted


def _expand(context: Context, function: ThreadFunction, args: list[Any]) -> list[Edge]:
    capture = function._capture
    arguments = _by_first_signature(context, function, helpers.bind_arguments(context, capture, args, {}))
    return helpers.expand(context, capture, arguments, yields=function.max_threads is None)


def start(context: Context, function: Any, threads: Any, args: list[Any], keywords: dict[str, Any]) -> None:
    if not isinstance(function, ThreadFunction):
        context.reject(
            ParserSyntaxError,
            NotSupported,
            f"only a SIMT entry can be started with threads, not {describe(function)}",
        )
    name = function._capture.name
    if context.domain is not Domain.KERNEL:
        context.reject(
            ParserSyntaxError,
            NotSupported,
            f"`{name}` cannot be started inside {context.domain.value}",
            "start it from the kernel",
        )
    if function.max_threads is None:
        context.reject(
            ParserTypeError,
            InvalidVal,
            f"`{name}` is a SIMT helper, so it cannot be started",
            "give it max_threads to make it an entry",
        )
    returns = function._capture.definition.returns
    if returns is not None and ast.unparse(returns).strip("'") != "None":
        context.reject(
            ParserSyntaxError,
            NotSupported,
            f"the SIMT entry `{name}` cannot return a value",
            "write results to a tile or Tensor",
        )
    _check_call(context, function, args, keywords)
    with helpers.body(context, name, function.max_threads):
        parameters = [helpers.pass_into_body(context, value) for value in args]
        context.emit("simt.begin", *access.indices_of(threads))
        _expand(context, function, parameters)
    context.emit("simt.start")


@contextlib.contextmanager
def as_threads(context: Context, block: Block) -> Iterator[None]:
    """Makes the body of the kernel that is being compiled a SIMT entry, which the kernel starts."""
    builder, frame = context.builder, context.frame
    unsigned = _core.Type(Kind.SCALAR, DataType["UINT32"].value)
    grid = [builder.add_parameter(unsigned, f"grid.{field}") for field in ("x", "y", "z", "cores")]
    context.sections.add("vector")
    builder.in_section = True
    with helpers.body(context, frame.capture.name, block.max_threads):
        frame.names.assign(
            {name: helpers.pass_into_body(context, value) for name, value in frame.names.items()}
        )
        context.emit("simt.begin", *block.extents)
        context.emit("simt.begin_grid", *map(builder.pass_argument, grid))
        yield
    context.emit("simt.start")


def launch(context: Context, args: list[Any], keywords: dict[str, Any]) -> None:
    """The older spelling, `pl.simt.launch(entry, threads=..., args=(...))`."""
    if len(args) != 1 or keywords.keys() != {"threads", "args"} or not isinstance(keywords["args"], tuple):
        context.reject(
            ParserSyntaxError, InvalidArgument, "write pl.simt.launch(entry, threads=..., args=(...))"
        )
    start(context, args[0], keywords["threads"], list(keywords["args"]), {})


def _check_results(context: Context, function: ThreadFunction, results: list[Any]) -> None:
    name = function._capture.name
    if wrong := [result for result in results if not is_scalar(result)]:
        context.reject(
            ParserTypeError,
            InvalidVal,
            f"the SIMT helper `{name}` can only return a scalar, not {describe(wrong[0])}",
        )
    if len(dtypes := {repr(dtype_of(result)) for result in results}) > 1:
        context.reject(
            ParserTypeError,
            InvalidType,
            f"`{name}` returns {' and '.join(sorted(dtypes))}",
            "convert with pl.simt.cast, so that each return has one dtype",
        )
    with contextlib.suppress(NameError, AttributeError):  # an annotation is optional
        declared = function._capture.annotation("return") if results else None
        if isinstance(declared, DataType) and family(declared) != family(dtype_of(results[0])):
            context.reject(
                ParserTypeError,
                InvalidVal,
                f"`{name}` is annotated to return {declared!r}, but returns {describe(results[0])}",
                "annotations never convert: use pl.simt.cast",
            )


def call(context: Context, function: ThreadFunction, args: list[Any], keywords: dict[str, Any]) -> Any:
    name = function._capture.name
    if context.domain is not Domain.THREADS:
        hint = f"start it as {name}[threads](...)" if function.max_threads else "call it from a SIMT entry"
        context.reject(
            ParserSyntaxError,
            InvalidOperation,
            f"the SIMT function `{name}` cannot be called from {context.domain.value}",
            hint,
        )
    if function.max_threads is not None:
        context.reject(
            ParserTypeError,
            InvalidVal,
            f"`{name}` is a SIMT entry, so threads cannot call it",
            "leave out max_threads to make it a helper",
        )
    _check_call(context, function, args, keywords)
    returns = _expand(context, function, args)
    results = [
        value for edge in returns if (value := edge.values[RESULT]) is not NOTHING and value is not None
    ]
    _check_results(context, function, results)
    result = helpers.result_of(context, returns, name)
    return context.emit("convert", result, dtype_of(result)) if results else NOTHING


def atomic_location(context: Context, target: ast.Subscript) -> list[Any]:
    """An atomic's first argument names an element without reading it."""
    container, indices = context.evaluate(target.value), access.indices_of(context.evaluate(target.slice))
    if any(isinstance(index, slice) for index in indices):
        context.reject(ParserSyntaxError, NotSupported, "an atomic works on one element, not on a slice")
    return [container, indices]


def check_atomic_target(context: Context, args: list[Any]) -> None:
    """Without a subscript, the first two arguments must be the container and its list of indices."""
    names_element = has_kind(args[0], Kind.TILE, Kind.TENSOR) and all(
        isinstance(offset, (tuple, list)) for offset in args[1:2]
    )
    if context.domain is Domain.THREADS and not names_element:
        context.reject(
            ParserSyntaxError,
            InvalidVal,
            f"an atomic's target must be an element of a tile or Tensor, not {describe(args[0])}",
            "write the subscript in the call, as in pl.simt.atomic_add(counts[0, k], 1)",
        )
