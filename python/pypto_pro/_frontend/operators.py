"""Arithmetic, comparisons, logic and conditional expressions."""

from __future__ import annotations

import ast
import contextlib
import operator
from collections.abc import Callable
from typing import Any

from pypto_pro._errors import InvalidArgument, InvalidOperation, InvalidType, NotSupported
from pypto_pro._frontend import joins, names, plans, records
from pypto_pro._frontend.context import RESULT, Context, Domain, Edge
from pypto_pro._frontend.values import (
    NOTHING,
    Items,
    Kind,
    TilePointer,
    any_run_time,
    constant_of,
    describe,
    dtype_of,
    has_kind,
    is_list,
    is_number,
    is_run_time,
    is_scalar,
)
from pypto_pro._operations import Form, Operation
from pypto_pro._rejections import ParserSyntaxError, ParserTypeError

_Rule = tuple[Callable[..., Any], str]

_BINARY: dict[type, _Rule] = {
    ast.Add: (operator.add, "scalar.add"),
    ast.Sub: (operator.sub, "scalar.sub"),
    ast.Mult: (operator.mul, "scalar.mul"),
    ast.Div: (operator.truediv, "scalar.div"),
    ast.FloorDiv: (operator.floordiv, "scalar.floor_div"),
    ast.Mod: (operator.mod, "scalar.mod"),
    ast.BitAnd: (operator.and_, "scalar.and"),
    ast.BitOr: (operator.or_, "scalar.or"),
    ast.BitXor: (operator.xor, "scalar.xor"),
    ast.LShift: (operator.lshift, "scalar.shl"),
    ast.RShift: (operator.rshift, "scalar.shr"),
    ast.Pow: (operator.pow, ""),
    ast.MatMult: (operator.matmul, ""),
}
_COMPARISONS: dict[type, _Rule] = {
    ast.Eq: (operator.eq, "scalar.eq"),
    ast.NotEq: (operator.ne, "scalar.ne"),
    ast.Lt: (operator.lt, "scalar.lt"),
    ast.LtE: (operator.le, "scalar.le"),
    ast.Gt: (operator.gt, "scalar.gt"),
    ast.GtE: (operator.ge, "scalar.ge"),
}


def _as_tuple(value: Any) -> Any:
    return tuple(map(_as_tuple, value)) if isinstance(value, (tuple, list)) else value


def _require_results(context: Context, *operands: Any) -> None:
    if any(operand is NOTHING for operand in operands):
        context.reject(ParserTypeError, InvalidType, "a call here has no result to use")


def _fold(context: Context, op: ast.operator, left: Any, right: Any) -> Any:
    function, name = _BINARY[type(op)]
    try:
        result = context.operate(function, left, right)
    except (ZeroDivisionError, ValueError):
        if not name:
            raise
        return context.emit(name, left, right)
    return int(result) if isinstance(result, bool) else result


def binary(context: Context, op: ast.operator, left: Any, right: Any) -> Any:
    _require_results(context, left, right)
    if isinstance(left, (tuple, list)) and isinstance(right, (tuple, list)) and isinstance(op, ast.Add):
        return Items.of((*left, *right), is_list=is_list(left))
    if not is_run_time(left) and not is_run_time(right):
        result = _fold(context, op, left, right)
        is_repeated = isinstance(result, tuple) and (is_list(left) or is_list(right))
        return Items.of(result, is_list=True) if is_repeated else result
    if has_kind(left, Kind.POINTER) or has_kind(right, Kind.POINTER):
        if not isinstance(op, ast.Add) or not has_kind(left, Kind.POINTER):
            context.unsupported(
                "the only operator on a Ptr is `ptr + offset`", "to move back, add a negative offset"
            )
        return context.emit("pointer.add", left, right)
    if (
        isinstance(op, ast.Add)
        and (has_kind(left, Kind.TILE) or isinstance(left, TilePointer))
        and is_scalar(right)
    ):
        return _tile_pointer(context, left, right)
    name = _BINARY[type(op)][1]
    if not name:
        symbol = "**" if isinstance(op, ast.Pow) else "@"
        context.unsupported(
            f"`{symbol}` needs compile-time operands",
            "write the product out" if symbol == "**" else "use pl.matmul",
        )
    return context.emit(name, left, right)


def _tile_pointer(context: Context, base: Any, offset: Any) -> TilePointer:
    if context.domain is not Domain.REGISTERS:
        context.reject(
            ParserSyntaxError,
            InvalidOperation,
            "`tile + offset` can only be used inside a vector function",
            "slice the tile, as in tile[a:b, c:d]; to add a number to its elements use pl.add",
        )
    if dtype_of(offset).is_float():
        context.reject(
            ParserSyntaxError, InvalidType, f"a tile's offset must be an integer, not {describe(offset)}"
        )
    offset = constant_of(offset)
    if is_run_time(offset):
        offset = context.emit("convert", offset, dtype_of(0))
    if isinstance(base, TilePointer):
        return TilePointer(base.tile, binary(context, ast.Add(), base.offset, offset))
    return TilePointer(base, offset)


def evaluate_binary(context: Context, node: ast.BinOp) -> Any:
    return binary(context, node.op, context.evaluate(node.left), context.evaluate(node.right))


def evaluate_unary(context: Context, node: ast.UnaryOp) -> Any:
    value = context.evaluate(node.operand)
    _require_results(context, value)
    if isinstance(node.op, ast.Not):
        return negation(context, truth(context, value))
    if isinstance(node.op, ast.UAdd):
        return value
    if is_run_time(value):
        return context.emit("scalar.neg" if isinstance(node.op, ast.USub) else "scalar.invert", value)
    function = operator.neg if isinstance(node.op, ast.USub) else operator.invert
    return context.operate(function, int(value) if isinstance(value, bool) else value)


def truth(context: Context, value: Any) -> Any:
    """A Python bool, or a run-time BOOL."""
    _require_results(context, value)
    value = constant_of(value)
    if not is_run_time(value):
        return bool(value if isinstance(value, (int, tuple, list)) else context.operate(bool, value))
    if not is_scalar(value):
        context.reject(ParserTypeError, InvalidType, f"a condition must be a scalar, not {describe(value)}")
    return context.emit("convert", value, dtype_of(True))


def negation(context: Context, condition: Any) -> Any:
    return not condition if isinstance(condition, bool) else context.emit("logical.not", condition)


def _combine(context: Context, is_and: bool, left: Any, right: Any) -> Any:
    if isinstance(left, bool):
        return right if left == is_and else left
    return context.emit("logical.and" if is_and else "logical.or", left, right)


def evaluate_logic(context: Context, node: ast.BoolOp) -> Any:
    is_and = isinstance(node.op, ast.And)
    builder = context.builder
    outer_guard = builder.guard
    result: Any = is_and
    try:
        for operand in node.values:
            if not isinstance(result, bool):
                # Both sides run, but a read that Python would have skipped must not fault.
                needed = result if is_and else negation(context, result)
                builder.guard = (
                    needed if outer_guard is None else _combine(context, True, outer_guard, needed)
                )
            result = _combine(context, is_and, result, truth(context, context.evaluate(operand)))
            if result is (not is_and):
                break
    finally:
        builder.guard = outer_guard
    return result


def _equality_with_none(context: Context, op: ast.cmpop, left: Any, right: Any) -> Any:
    """For `==` and `!=` between scalars of which one may be None. That is held as 0, but differs from it."""
    is_equality = isinstance(op, (ast.Eq, ast.NotEq))
    if not is_equality or not all(side is None or is_scalar(side) for side in (left, right)):
        return None
    flags = context.none_flag(left), context.none_flag(right)
    if all(flag is False for flag in flags):
        return None
    context.note_portability("a comparison with a scalar that may be None")
    same = _compare(context, op, *flags)
    if left is None or right is None:
        return same
    return _combine(
        context, isinstance(op, ast.Eq), same, context.emit(_COMPARISONS[type(op)][1], left, right)
    )


def _compare(context: Context, op: ast.cmpop, left: Any, right: Any) -> Any:
    _require_results(context, left, right)
    function, name = _COMPARISONS[type(op)]
    if is_run_time(left) or is_run_time(right):
        result = _equality_with_none(context, op, left, right)
        return context.emit(name, left, right) if result is None else result
    try:
        return context.operate(function, _as_tuple(left), _as_tuple(right))
    except TypeError:
        context.unsupported(
            f"{describe(left)} and {describe(right)} have no order", "compare them with == or !="
        )


def _in_range(context: Context, value: Any, call: ast.Call) -> Any:
    start, stop, step = range_arguments(context, call)
    inside = _combine(
        context, True, _compare(context, ast.GtE(), value, start), _compare(context, ast.Lt(), value, stop)
    )
    if is_number(step) and step == 1:
        return inside
    remainder = binary(context, ast.Mod(), binary(context, ast.Sub(), value, start), step)
    return _combine(context, True, inside, _compare(context, ast.Eq(), remainder, 0))


def _contains(context: Context, value: Any, container: ast.expr) -> Any:
    if isinstance(container, ast.Call) and is_form(context, container, Form.RANGE):
        return _in_range(context, value, container)
    items = records.as_list(context, context.evaluate(container))
    if not is_run_time(value) and not is_run_time(items):
        return context.operate(operator.contains, _as_tuple(items), _as_tuple(value))
    if not isinstance(items, (tuple, list)):
        context.reject(
            ParserSyntaxError,
            InvalidType,
            f"`in` needs a tuple, a list or pl.range(...), not {describe(items)}",
        )
    found: Any = False
    for item in items:
        found = _combine(context, False, found, _compare(context, ast.Eq(), value, item))
    return found


def _identical(context: Context, left: Any, right: Any) -> Any:
    if (has_kind(left, Kind.POINTER) or (context.on_aicpu and has_kind(left, Kind.TENSOR))) and right is None:
        return _combine(context, False, context.none_flag(left), context.emit("pointer.is_null", left))
    if is_run_time(context.none_flag(left)) and right is None:
        context.note_portability("a comparison with a scalar that may be None")
        return context.none_flag(left)
    if is_run_time(left) or is_run_time(right):
        context.reject(
            ParserTypeError,
            InvalidType,
            "at run time, `is` can only test a Ptr against None",
            "compare values with ==",
        )
    if left is not right and isinstance(left, (tuple, list)) and isinstance(right, (tuple, list)):
        context.unsupported("`is` cannot compare lists or tuples, which are values in a kernel", "use ==")
    return left is right


def evaluate_comparison(context: Context, node: ast.Compare) -> Any:
    left = context.evaluate(node.left)
    if len(node.ops) > 1:
        operands = [left, *map(context.evaluate, node.comparators)]
        if any_run_time(*operands) or not all(type(op) in _COMPARISONS for op in node.ops):
            context.reject(
                ParserSyntaxError, NotSupported, "comparisons cannot be chained", "write `a < b and b < c`"
            )
        return all(_compare(context, op, *operands[i : i + 2]) for i, op in enumerate(node.ops))
    op, right = node.ops[0], node.comparators[0]
    if type(op) in _COMPARISONS:
        return _compare(context, op, left, context.evaluate(right))
    is_membership = isinstance(op, (ast.In, ast.NotIn))
    result = (
        _contains(context, left, right)
        if is_membership
        else _identical(context, left, context.evaluate(right))
    )
    return negation(context, result) if isinstance(op, (ast.NotIn, ast.IsNot)) else result


def operation_called(context: Context, node: ast.expr) -> Operation | None:
    """If the node is a call of an operation, however that is spelled."""
    if not isinstance(node, ast.Call):
        return None
    root = node.func
    while isinstance(root, ast.Attribute):
        root = root.value
    owner = names.find(context, root.id) if isinstance(root, ast.Name) else NOTHING
    if owner is NOTHING or is_run_time(owner):
        return None
    callee = context.evaluate(node.func)
    return callee if isinstance(callee, Operation) else None


def is_form(context: Context, node: ast.expr, form: Form) -> bool:
    operation = operation_called(context, node)
    return operation is not None and operation.form is form


def range_arguments(context: Context, call: ast.Call) -> list[Any]:
    if call.keywords or not 1 <= len(call.args) <= 3:
        context.reject(
            ParserSyntaxError,
            InvalidArgument,
            "pl.range takes (stop), (start, stop) or (start, stop, step), by position",
        )
    bounds = [context.evaluate(argument) for argument in call.args]
    return [0, bounds[0], 1] if len(bounds) == 1 else [*bounds, 1][:3]


def condition(context: Context, test: ast.expr) -> Any:
    """The truth of the test of an `if` or a conditional expression."""
    if not isinstance(test, ast.Call) or not is_form(context, test, Form.CONSTEXPR):
        return truth(context, context.evaluate(test))
    value = constant_of(context.evaluate(test.args[0])) if len(test.args) == 1 and not test.keywords else None
    if not isinstance(value, int):
        context.reject(
            ParserSyntaxError,
            InvalidType,
            "pl.constexpr needs one compile-time bool or int",
            "for a run-time condition leave it out",
        )
    return bool(value)


def evaluate_conditional(context: Context, node: ast.IfExp) -> Any:
    test = condition(context, node.test)
    if isinstance(test, bool):
        return context.evaluate(node.body if test else node.orelse)
    if context.domain is Domain.REGISTERS:
        context.note_portability("a run-time conditional expression in a vector function")
    context.locate()
    branch = context.builder.add_if(test)
    edges: list[Edge] = []
    for region, side in enumerate((node.body, node.orelse)):
        # One arm may be a dead end for now, but the expression needs the other's value.
        is_last_hope = region == 1 and not edges
        with context.inside(branch, region), contextlib.nullcontext() if is_last_hope else context.path():
            value = context.evaluate(side)
            edges.append(Edge(context.mark(), {RESULT: value}))
    context.reachable = True
    first, second = edges[0].values[RESULT], edges[-1].values[RESULT]
    if is_scalar(first) and is_scalar(second) and dtype_of(first).is_float() != dtype_of(second).is_float():
        context.reject(
            ParserTypeError,
            InvalidType,
            f"this chooses between {describe(first)} and {describe(second)}",
            "make both integers or both floats",
        )
    if is_scalar(first) and is_scalar(second) and dtype_of(second).is_int():
        with context.inside(edges[0].mark):  # or the join would cut the integer down to a BOOL
            edges[0].values[RESULT] = plans.widened_bool(context, first)
    return joins.join_results(context, edges, "this expression")
