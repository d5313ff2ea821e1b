"""Expanding a called function in place."""

from __future__ import annotations

import ast
import contextlib
import inspect
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from pypto_pro._annotations import Ptr, Tensor, Tile
from pypto_pro._dtypes import DataType
from pypto_pro._errors import InvalidArgument, InvalidOperation, InvalidType, InvalidVal, NotSupported
from pypto_pro._frontend import joins, names
from pypto_pro._frontend.context import RESULT, Context, Domain, Edge, Frame
from pypto_pro._frontend.source import Capture
from pypto_pro._frontend.values import (
    NOTHING,
    ArrayField,
    Items,
    Kind,
    Record,
    RecordArray,
    Value,
    describe,
    dtype_of,
    family,
    has_kind,
    is_number,
    is_run_time,
    is_scalar,
    plain,
)
from pypto_pro._functions import RegisterFunction
from pypto_pro._rejections import ParserSyntaxError, ParserTypeError, Refusal, UnsupportedFeatureError

MAX_CALL_DEPTH = 100
MAX_EXPANSIONS = 50_000


def _fits_annotation(annotation: Any, value: Any, in_threads: bool) -> bool:
    """Annotations never convert, and are only checked loosely."""
    if isinstance(annotation, DataType):
        return is_scalar(value) and family(annotation) == family(dtype_of(value))
    kind = {Tensor: Kind.TENSOR, Tile: Kind.TILE, Ptr: Kind.POINTER}.get(type(annotation))
    if kind is None:
        return True
    value = getattr(value, "tile", value)
    if not has_kind(value, kind) or family(annotation.dtype) != family(dtype_of(value)):
        return False
    if in_threads or kind is not Kind.TENSOR or all(isinstance(size, int) for size in annotation.shape):
        return True
    shape = value.type.shape
    sizes = [size for size in annotation.shape if size is not ...]
    has_rank = len(shape) == len(sizes) or (... in annotation.shape and len(shape) > len(sizes))
    has_sizes = all(
        size == actual for size, actual in zip(sizes, shape, strict=False) if isinstance(size, int)
    )
    return annotation.dtype is dtype_of(value) and has_rank and has_sizes


def bind_arguments(
    context: Context, capture: Capture, args: list[Any], keywords: dict[str, Any]
) -> dict[str, Any]:
    declared = capture.definition.args
    if declared.vararg or declared.kwarg:
        context.reject(
            ParserSyntaxError, NotSupported, f"`{capture.name}` has * or ** parameters", "list its parameters"
        )
    if keywords or declared.kwonlyargs or declared.posonlyargs:
        context.note_portability("keyword arguments, or `*` and `/` among the parameters, of a helper")
    in_threads = context.domain is Domain.THREADS
    if (
        not keywords
        and len(args) == len(declared.args)
        and not declared.posonlyargs
        and not declared.kwonlyargs
    ):
        arguments = {parameter.arg: value for parameter, value in zip(declared.args, args, strict=True)}
    else:
        try:
            bound = inspect.signature(capture.function).bind(*args, **keywords)
        except TypeError as mismatch:
            count = len(declared.posonlyargs + declared.args)
            context.reject(
                ParserTypeError,
                InvalidVal if in_threads else InvalidArgument,
                f"{capture.name}() {mismatch}",
                f"it has {count} parameters, and {len(args) + len(keywords)} arguments were given",
            )
        bound.apply_defaults()
        arguments = {name: plain(value) for name, value in bound.arguments.items()}
    for name in arguments.keys() & capture.function.__annotations__.keys():
        try:
            annotation = capture.annotation(name)
        except Exception:  # an annotation is optional, so one that cannot be evaluated says nothing
            continue
        if arguments[name] is not None and not _fits_annotation(annotation, arguments[name], in_threads):
            context.reject(
                ParserTypeError,
                InvalidVal if in_threads else InvalidType,
                f"`{name}` of {capture.name}() is annotated {annotation!r}, but is given {describe(arguments[name])}",
                "annotations never convert: change the argument, or leave the annotation out",
            )
    return arguments


def expand(
    context: Context,
    capture: Capture,
    arguments: dict[str, Any],
    outer_names: Mapping[str, Any],
    *,
    yields: bool = True,
) -> list[Edge]:
    """Compiles a function's body here. Returns the paths that leave it, with their results under RESULT."""
    caller, node = context.frame, context.node
    frame: Frame | None = caller
    while frame is not None:
        if frame.capture.function is capture.function:
            context.reject(
                ParserSyntaxError,
                NotSupported,
                f"`{capture.name}` calls itself",
                "write the recursion as a loop",
            )
        frame = frame.caller
    context.expansions += 1
    if len(caller.path) >= MAX_CALL_DEPTH:
        context.unsupported(f"helper calls are nested deeper than the limit of {MAX_CALL_DEPTH}")
    if context.expansions > MAX_EXPANSIONS:
        context.unsupported(
            f"the kernel expands more than the limit of {MAX_EXPANSIONS} helper calls",
            "use a pl.range loop in place of repeated calls",
        )
    frame = Frame(
        capture,
        outer_names,
        caller,
        context.locate(),
        (*caller.path, id(node)),
        context.mark(),
        may_return_value=yields,
    )
    context.frame = frame
    try:
        for name, value in arguments.items():
            names.bind(context, name, value)
        with context.inside(frame.block):
            context.execute(capture.definition.body)
            if context.reachable:
                frame.returns.append(Edge(frame.block, {RESULT: NOTHING}))
    finally:
        context.frame, context.node, context.reachable = caller, node, True
    return frame.returns


def result_of(context: Context, returns: list[Edge], name: str) -> Any:
    # A lone `return` outside all loops and branches leaves no mark: its value needs no variable.
    if len(returns) == 1 and returns[0].mark is None:
        return returns[0].values[RESULT]
    if any(edge.values[RESULT] is not NOTHING for edge in returns):
        for edge in returns:  # as in Python, a path without a result gives None
            if edge.values[RESULT] is NOTHING:
                edge.values[RESULT] = None
    return joins.join_results(context, returns, f"the result of {name}()")


def _visible_to(context: Context, capture: Capture) -> Mapping[str, Any]:
    """On a clash, what the kernel captured wins over a helper's own closure and globals."""
    if context.domain is Domain.THREADS:
        return ChainMap(dict(context.constants), capture.own_names())
    return ChainMap(dict(context.constants), *context.kernel.names().maps, *capture.own_names().maps)


def _has_while_loop(capture: Capture) -> bool:
    return any(isinstance(node, ast.While) for node in ast.walk(capture.definition))


def _in_python(function: Callable[..., Any], args: list[Any], keywords: dict[str, Any]) -> Any:
    """The function's result, or None if it fails, as it does at any operation."""
    try:
        return plain(function(*args, **keywords))
    except Exception:
        return None


def call_helper(
    context: Context, function: Callable[..., Any], args: list[Any], keywords: dict[str, Any]
) -> Any:
    if function not in context.helpers:
        context.helpers[function] = Capture(function)
    capture = context.helpers[function]
    is_constant = not is_run_time([*args, *keywords.values()])
    attempt = context.mark()
    try:
        with context.inside(attempt):
            if context.domain is Domain.REGISTERS:
                context.reject(
                    ParserSyntaxError,
                    NotSupported,
                    f"a vector function cannot call the plain function `{capture.name}`",
                    "mark it @pl.vector_function, or call it in the kernel and pass the result",
                )
            arguments = bind_arguments(context, capture, args, keywords)
            returns = expand(context, capture, arguments, _visible_to(context, capture))
            result = result_of(context, returns, capture.name)
    except Refusal:
        # A function that is no kernel code can still compute a constant.
        may_fold = is_constant and context.expansions <= MAX_EXPANSIONS
        if not may_fold or (constant := _in_python(function, args, keywords)) is None:
            raise
    else:
        # So can one whose result is a run-time value only because loops are never unrolled.
        may_fold = is_constant and has_kind(result, Kind.SCALAR) and _has_while_loop(capture)
        if not may_fold or not is_number(constant := _in_python(function, args, keywords)):
            return result
    context.builder.discard(attempt)
    return constant


@contextlib.contextmanager
def body(context: Context, name: str, max_threads: int | None) -> Iterator[None]:
    """Builds a VF function or, with `max_threads`, a SIMT one."""
    context.locate()
    guard, context.builder.guard = context.builder.guard, None
    context.builder.begin_body(name, max_threads)
    context.domain = Domain.REGISTERS if max_threads is None else Domain.THREADS
    try:
        yield
    finally:
        context.domain = Domain.KERNEL
        context.builder.end_body()
        context.builder.guard = guard


def pass_into_body(context: Context, value: Any) -> Any:
    if isinstance(value, Value):
        passed = value if value.constant is not None else context.builder.pass_argument(value)
        if value in context.none_flags:
            context.none_flags[passed] = context.builder.pass_argument(context.none_flags[value])
        return passed
    if isinstance(value, (Record, RecordArray, ArrayField)):
        return replace(value, value=context.builder.pass_argument(value.value))
    if isinstance(value, (tuple, list)) and is_run_time(value):
        return Items.of((pass_into_body(context, item) for item in value), getattr(value, "names", ()))
    return value


def call_register_function(
    context: Context, function: RegisterFunction, args: list[Any], keywords: dict[str, Any]
) -> None:
    capture = function._capture
    if context.domain is Domain.THREADS:
        context.reject(
            UnsupportedFeatureError,
            InvalidOperation,
            f"a SIMT function cannot call the register function `{capture.name}`",
            "call the two one after the other from the kernel",
        )
    if keywords or capture.definition.args.kwonlyargs:
        context.reject(
            ParserSyntaxError,
            InvalidArgument,
            f"the vector function `{capture.name}` takes its arguments by position only",
        )
    arguments = bind_arguments(context, capture, args, keywords)
    if context.domain is Domain.REGISTERS:
        expand(context, capture, arguments, _visible_to(context, capture), yields=False)
        return
    with body(context, capture.name, None):
        arguments = {name: pass_into_body(context, value) for name, value in arguments.items()}
        expand(context, capture, arguments, _visible_to(context, capture), yields=False)
    context.emit("call")
