"""Calls: of operations, of special forms, and of Python functions."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from pypto_pro import _annotations, _core
from pypto_pro._errors import InvalidArgument, InvalidOperation, InvalidType, NotSupported
from pypto_pro._frontend import access, aicpu, helpers, records, simt, stages
from pypto_pro._frontend.context import Context, Domain
from pypto_pro._frontend.guards import is_library
from pypto_pro._frontend.lowering import TileType, lift
from pypto_pro._frontend.values import (
    NOTHING,
    Items,
    Keywords,
    Kind,
    TilePointer,
    any_run_time,
    describe,
    has_kind,
    is_number,
    plain,
)
from pypto_pro._functions import RegisterFunction, ThreadFunction
from pypto_pro._operations import SOURCE_PARAMETER, Form, Operation, find_operation
from pypto_pro._rejections import InvalidOperationError, ParserSyntaxError

_Maker = Callable[[Context, list[Any], dict[str, Any]], Any]

_MAKERS: dict[Form | None, _Maker] = {
    Form.STRUCT: records.make_struct,
    Form.STRUCT_ARRAY: records.make_struct_array,
    Form.MAKE_TUPLE: records.make_tuple,
}
_PLACES: dict[Form | None, str] = {
    Form.RANGE: "in a `for` statement, or after `in`",
    Form.CONSTEXPR: "as the whole test of an `if` or a conditional expression",
    Form.SECTION_VECTOR: "in a `with` statement",
    Form.SECTION_CUBE: "in a `with` statement",
}
_FOR_TILES = {"min": "minimum", "max": "maximum"}
_SHORTHANDS = ("gemm", "gemm_mx")
_GROUP_METHODS = {name: _core.find_op(f"group.{name}") for name in ("next", "current", "previous")}


def _unpacked(context: Context, node: ast.expr, kind: Any, error: type[Exception]) -> Any:
    """Only the wrapper of a decorator may unpack arguments, to pass them on."""
    value = context.evaluate(node) if context.frame.capture.is_wrapper else None
    if not isinstance(value, kind):
        context.reject(
            ParserSyntaxError,
            error,
            "arguments cannot be unpacked with * or ** in a kernel",
            "list them",
        )
    return value


def _arguments(
    context: Context, node: ast.Call, skip: int = 0, unpacking: type[Exception] = InvalidArgument
) -> tuple[list[Any], dict[str, Any]]:
    args: list[Any] = []
    for argument in node.args[skip:]:
        if isinstance(argument, ast.Starred):
            args += map(plain, _unpacked(context, argument.value, (tuple, list), unpacking))
        else:
            args.append(context.evaluate(argument))
    keywords: dict[str, Any] = {}
    for keyword in node.keywords:
        if keyword.arg is None:
            more = _unpacked(context, keyword.value, Keywords, unpacking).values
        else:
            more = {keyword.arg: context.evaluate(keyword.value)}
        keywords = dict(**keywords, **more)  # which refuses a repeated name
    return args, keywords


def _is_literal(node: ast.expr) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def _operand(context: Context, value: Any) -> _core.Value | None:
    return context.lower(records.as_list(context, value))


def _apply(context: Context, node: ast.Call, op: _core.Op, args: list[Any], keywords: dict[str, Any]) -> Any:
    """Calls a record of the operation table. The last of `args` are the last that the node has."""
    positional = [_operand(context, value) for value in args]
    named = [_operand(context, value) for value in keywords.values()]
    written = [*node.args, *(keyword.value for keyword in node.keywords)]
    for source, value, lowered in zip(
        written[::-1], [*args, *keywords.values()][::-1], [*positional, *named][::-1], strict=False
    ):
        if lowered is not None and is_number(value) and _is_literal(source):
            lowered.is_literal = True
    call, targets, targets_of_load = context.targets
    if any(isinstance(value, TilePointer) or has_kind(value, Kind.TILE) for value in args):
        targets = targets_of_load
    context.locate()
    results = [
        lift(value)
        for value in context.builder.call(
            op, positional, list(keywords), named, targets if call is node else []
        )
    ]
    if len(results) <= 1:
        return results[0] if results else NOTHING
    is_coordinate = len(results) == 3 and context.domain is Domain.THREADS  # as of `thread_idx()`
    return Items.of(results, ("x", "y", "z") if is_coordinate else ())


def _has_lanes(value: Any) -> bool:
    return has_kind(value, Kind.TILE, Kind.GROUP, Kind.REGISTER)


def _counterpart(context: Context, name: str, args: list[Any]) -> str:
    """A hint at the operation which does for these arguments what a function of this name does in Python."""
    if any(has_kind(value, Kind.REGISTER) for value in args):
        operation, advice = find_operation(f"vf.{name}"), "for registers use"
    elif any(map(_has_lanes, args)):
        operation, advice = find_operation(_FOR_TILES.get(name, name)), "for tiles use"
    else:
        operation = find_operation(f"simt.{name}")
        advice = (
            "use"
            if context.domain is Domain.THREADS
            else "scalar code has no such function; SIMT functions have"
        )
    return f"{advice} {operation!r}" if operation else ""


def _run_time_cure(context: Context, callee: Any, args: list[Any]) -> str:
    """For a call of a Python function that would have to wait for run time."""
    if callee in (int, float, bool):
        return f"convert a scalar with {'pl.simt.cast' if context.domain is Domain.THREADS else 'pl.astype'}"
    if callee is range:
        return "write pl.range in place of range"
    if callee is len and args and has_kind(args[0], Kind.TENSOR, Kind.TILE):
        written = context.node.args if isinstance(context.node, ast.Call) else []
        return f"write {ast.unparse(written[0]) if written else 'x'}.shape[0]"
    return _counterpart(context, getattr(callee, "__name__", ""), args)


def _extreme(context: Context, builtin: Callable[..., Any], args: list[Any], keywords: dict[str, Any]) -> Any:
    name = builtin.__name__
    counterpart = _counterpart(context, name, args) if any(map(_has_lanes, args)) else ""
    if keywords or len(args) != 2:
        context.reject(
            InvalidOperationError,
            InvalidArgument,
            f"{name} takes exactly two scalars, by position",
            counterpart or f"nest it: {name}(a, {name}(b, c))",
        )
    if wrong := [value for value in args if _has_lanes(value)]:
        context.reject(
            ParserSyntaxError, InvalidType, f"{name} takes two scalars, not {describe(wrong[0])}", counterpart
        )
    if all(map(is_number, args)) and all(value == value for value in args):
        chosen = builtin(args)
        return float(chosen) if any(isinstance(value, float) for value in args) else int(chosen)
    return context.emit(f"scalar.{name}", *args)


def _call_operation(context: Context, node: ast.Call, operation: Operation) -> Any:
    aicpu.check_operation(context, operation)
    if operation.form is Form.ARRAY:
        assigned = context.assignment
        name = assigned[1] if assigned and assigned[0] is node else None
        return records.make_array(context, name, *_arguments(context, node))
    if operation.updates_element and node.args and isinstance(node.args[0], ast.Subscript):
        location = simt.atomic_location(context, node.args[0])
        args, keywords = _arguments(context, node, skip=1)
        return _apply(context, node, operation.record, [*location, *args], keywords)
    args, keywords = _arguments(
        context, node, unpacking=NotSupported if operation.name in _SHORTHANDS else InvalidArgument
    )
    if operation.updates_element and args:
        simt.check_atomic_target(context, args)
    if (
        operation.builtin is not None
        and context.domain is not Domain.THREADS
        and (keywords or len(args) != 2 or not any_run_time(*args) or any(map(_has_lanes, args)))
    ):
        return _extreme(context, operation.builtin, args, keywords)
    if operation.quotes_argument and node.args:
        keywords[SOURCE_PARAMETER] = context.text_of(node.args[0])
    if operation.record is not None:
        return _apply(context, node, operation.record, args, keywords)
    if operation.form is Form.LAUNCH:
        simt.launch(context, args, keywords)
        return NOTHING
    if operation.form in _MAKERS:
        context.require_kernel_code(repr(operation))
        return _MAKERS[operation.form](context, args, keywords)
    if operation.form in _PLACES:
        context.reject(
            ParserSyntaxError, InvalidOperation, f"{operation!r} can only be used {_PLACES[operation.form]}"
        )
    context.reject(
        ParserSyntaxError,
        InvalidOperation,
        f"{operation!r} names a kind of register and cannot be called",
        "a register is declared by assigning to a name",
    )


def _call_method(context: Context, node: ast.Call, owner: Any, name: str) -> Any:
    op = _GROUP_METHODS.get(name) if owner.kind is Kind.GROUP else _core.find_op(f"{owner.type.tag}.{name}")
    if op is None:
        context.unsupported(
            f"{describe(owner)} has no method `{name}`",
            "it has next(), current() and previous()" if owner.kind is Kind.GROUP else "",
        )
    args, keywords = _arguments(context, node)
    return _apply(context, node, op, [owner, *args], keywords)


def _call_python(context: Context, callee: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    if type(callee) is functools.partial:
        fixed = {name: access.subscript(context, callee.keywords, name) for name in callee.keywords}
        leading = map(plain, access.attribute(context, callee, "args"))
        return _call_python(context, callee.func, [*leading, *args], fixed | keywords)
    if isinstance(callee, MethodType):
        return _call_python(
            context,
            callee.__func__,
            [context.recorder.take(context.site(), callee.__self__), *args],
            keywords,
        )
    if isinstance(callee, FunctionType) and stages.starts_stage(context, callee):
        return stages.call(context, callee, args, keywords)
    is_constant = not any_run_time(*args, *keywords.values())
    # A library's code means what it does in Python, where `a or b` is no BOOL.
    if isinstance(callee, FunctionType) and not (is_constant and is_library(callee)):
        return helpers.call_helper(context, callee, args, keywords)
    if isinstance(callee, RegisterFunction):
        helpers.call_register_function(context, callee, args, keywords)
        return NOTHING
    if isinstance(callee, ThreadFunction):
        return simt.call(context, callee, args, keywords)
    if callee is breakpoint:
        if args or keywords:
            context.unsupported("`breakpoint()` takes no arguments in a kernel", "put it under an `if`")
        context.breakpoints[context.location().file, context.location().line] = None
        return NOTHING
    if callee is TileType:
        context.require_kernel_code("pl.TileType")
        fields = _annotations.TileType(*args, **keywords)
        context.emit("TileType", *fields._values())
        return fields
    if (callee is min or callee is max) and (
        not is_constant or (len(args) == 2 and all(map(is_number, args)))
    ):
        return _extreme(context, callee, args, keywords)
    if callee is abs and len(args) == 1 and not keywords and has_kind(args[0], Kind.SCALAR):
        return context.emit("scalar_abs", args[0])
    if callee is len and len(args) == 1 and isinstance(args[0], (tuple, list)):
        return len(args[0])
    if hasattr(callee, "tilingkey_schema"):
        context.reject(
            ParserSyntaxError,
            NotSupported,
            "a kernel cannot call another kernel",
            "make the shared part a plain function",
        )
    if not callable(callee):
        context.unsupported(f"{describe(callee)} cannot be called")
    if not is_constant:
        context.unsupported(
            f"`{getattr(callee, '__name__', callee)}` can only be called with compile-time arguments",
            _run_time_cure(context, callee, args),
        )
    return context.recorder.call(context.site(), callee, args, keywords)


def evaluate_call(context: Context, node: ast.Call) -> Any:
    function = node.func
    if isinstance(function, ast.Attribute):
        owner = context.evaluate(function.value)
        if has_kind(owner, Kind.GROUP, Kind.STATE, Kind.CONFIG):
            return _call_method(context, node, owner, function.attr)
        callee = access.attribute(context, owner, function.attr)
    elif isinstance(function, ast.Subscript):
        owner, index = context.evaluate(function.value), context.evaluate(function.slice)
        if callable(owner):
            simt.start(context, owner, index, *_arguments(context, node))
            return NOTHING
        callee = access.subscript(context, owner, index)
    else:
        callee = context.evaluate(function)
    if isinstance(callee, Operation):
        return _call_operation(context, node, callee)
    return _call_python(context, callee, *_arguments(context, node))
