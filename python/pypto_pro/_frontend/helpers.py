"""Expanding a called function in place."""

from __future__ import annotations

import contextlib
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import replace
from types import FunctionType
from typing import Any

from pypto_pro._annotations import Ptr, Tensor, Tile
from pypto_pro._dtypes import DataType
from pypto_pro._errors import InvalidArgument, InvalidOperation, InvalidType, InvalidVal, NotSupported
from pypto_pro._frontend import aicpu, joins, limits, names
from pypto_pro._frontend.context import RESULT, Context, Domain, Edge, Frame
from pypto_pro._frontend.guards import is_library
from pypto_pro._frontend.source import Capture
from pypto_pro._frontend.values import (
    NOTHING,
    ArrayField,
    Items,
    Keywords,
    Kind,
    LocalArray,
    Record,
    RecordArray,
    Value,
    any_run_time,
    describe,
    dtype_of,
    family,
    has_kind,
    is_number,
    is_scalar,
)
from pypto_pro._functions import DeviceFunction, RegisterFunction
from pypto_pro._lazy_annotations import signature_of
from pypto_pro._rejections import ParserSyntaxError, ParserTypeError, Refusal, UnsupportedFeatureError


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
    is_variadic = declared.vararg or declared.kwarg
    if is_variadic and not capture.is_wrapper:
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
        and not is_variadic
    ):
        arguments = {parameter.arg: value for parameter, value in zip(declared.args, args, strict=True)}
    else:
        try:
            bound = signature_of(capture.function, follow_wrapped=False).bind(*args, **keywords)
        except TypeError as mismatch:
            count = len(declared.posonlyargs + declared.args)
            context.reject(
                ParserTypeError,
                InvalidVal if in_threads else InvalidArgument,
                f"{capture.name}() {mismatch}",
                f"it has {count} parameters, and {len(args) + len(keywords)} arguments were given",
            )
        given = set(bound.arguments)
        bound.apply_defaults()
        arguments = dict(bound.arguments)
        for name in arguments.keys() - given:
            arguments[name] = context.recorder.take(context.site(name), arguments[name])
        if declared.vararg:
            arguments[declared.vararg.arg] = Items.of(arguments[declared.vararg.arg])
        if declared.kwarg:
            arguments[declared.kwarg.arg] = Keywords(arguments[declared.kwarg.arg])
    if capture.is_wrapper:  # its annotations are those of the function that it wraps
        return arguments
    for name in arguments.keys() & capture.annotations.keys():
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


def _capture_of(context: Context, function: FunctionType, caller: Capture) -> Capture:
    if function not in context.helpers:
        context.helpers[function] = Capture.of_helper(function, caller)
    return context.helpers[function]


def _least_expansions(context: Context, capture: Capture, depth: int = 0) -> int:
    """A lower bound on what a call of it comes to, which shows runaway growth before any of it is compiled."""
    known = context.least_expansions
    if capture not in known and depth < limits.MAX_CALL_DEPTH:
        known[capture] = total = 1  # for a recursion, which is refused in its turn
        with contextlib.suppress(Refusal):  # its source is missing
            visible = _visible_to(context, capture)
            for node in capture.syntax.certain_calls:
                callee = names.resolve(capture, visible, node)
                if isinstance(callee, DeviceFunction):
                    total += _least_expansions(context, callee._capture, depth + 1)
                elif isinstance(callee, FunctionType) and not is_library(callee):
                    total += _least_expansions(context, _capture_of(context, callee, capture), depth + 1)
        known[capture] = total
    return known.get(capture, 1)


def expand(
    context: Context,
    capture: Capture,
    arguments: dict[str, Any],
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
    if len(caller.path) >= limits.MAX_CALL_DEPTH:
        raise limits.FinalError(f"helper calls are nested deeper than the limit of {limits.MAX_CALL_DEPTH}")
    if context.expansions + _least_expansions(context, capture) > limits.MAX_EXPANSIONS:
        raise limits.FinalError(
            f"the kernel expands more than the limit of {limits.MAX_EXPANSIONS} helper calls",
            "use a pl.range loop in place of repeated calls",
        )
    context.expansions += 1
    context.recorder.read(context.site(capture.name), getattr, capture.function, "__code__")
    frame = Frame(
        capture,
        _visible_to(context, capture),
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
        names.bind_shadowed(context)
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


def _visible_to(context: Context, capture: Capture) -> ChainMap[str, Any]:
    """On a clash, what the kernel captured wins over a helper's own closure and globals."""
    if context.domain is Domain.THREADS or capture.is_wrapper:
        return ChainMap(dict(context.constants), *capture.own_names().maps)
    return ChainMap(dict(context.constants), *context.kernel.names().maps, *capture.own_names().maps)


def _in_python(context: Context, function: FunctionType, args: list[Any], keywords: dict[str, Any]) -> Any:
    """The function's result, or None if it fails, as it does at any operation."""
    try:
        return context.recorder.call(context.site(), function, args, keywords)
    except limits.FinalError:
        raise
    except Exception:
        return None


def call_helper(context: Context, function: FunctionType, args: list[Any], keywords: dict[str, Any]) -> Any:
    capture = _capture_of(context, function, context.frame.capture)
    is_constant = not any_run_time(*args, *keywords.values())
    attempt, suites = context.mark(), len(context.transcript.open)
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
            returns = expand(context, capture, arguments)
            result = result_of(context, returns, capture.name)
    except Refusal:
        # A function that is no kernel code can still compute a constant.
        if not is_constant or (constant := _in_python(context, function, args, keywords)) is None:
            raise
    else:
        # So can one whose result is a run-time value only because loops are never unrolled.
        may_fold = is_constant and has_kind(result, Kind.SCALAR) and capture.syntax.has_while_loop
        if not may_fold or not is_number(constant := _in_python(context, function, args, keywords)):
            return result
    context.builder.discard(attempt)
    del context.transcript.open[suites:]
    return constant


@contextlib.contextmanager
def body(context: Context, name: str, max_threads: int | None) -> Iterator[None]:
    """Builds a VF function or, with `max_threads`, a SIMT one."""
    if context.on_aicpu:
        aicpu.refuse(context, f"the vector function `{name}`")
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
    if isinstance(value, LocalArray):
        context.reject(
            ParserSyntaxError,
            NotSupported,
            f"a pl.array cannot be passed to {context.domain.value}",
            "pass the elements that it needs, or a tile",
        )
    if isinstance(value, (Record, RecordArray, ArrayField)):
        return replace(value, value=context.builder.pass_argument(value.value))
    if isinstance(value, Items) and value.is_run_time:
        return Items.of((pass_into_body(context, item) for item in value), value.names)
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
        expand(context, capture, arguments, yields=False)
        return
    with body(context, capture.name, None):
        arguments = {name: pass_into_body(context, value) for name, value in arguments.items()}
        expand(context, capture, arguments, yields=False)
    context.emit("call")
