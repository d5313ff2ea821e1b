"""Looking names up, binding them, and finding those that a statement binds."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from pypto_pro._errors import InvalidOperation, NameNotFound
from pypto_pro._frontend.context import Context, Domain
from pypto_pro._frontend.values import (
    NOTHING,
    Kind,
    Unusable,
    Value,
    Watched,
    is_left_by_earlier_trip,
    is_register,
    may_change,
    peek,
    plain,
)
from pypto_pro._operations import VF, find_operation
from pypto_pro._rejections import ParserTypeError, UndefinedVariableError, suggestion

_BUILTIN_NAMES = """len min max abs sum round int float bool list tuple range isinstance type
    pow divmod str dict any all sorted reversed zip enumerate getattr hasattr"""
BUILTINS = {name: getattr(builtins, name) for name in _BUILTIN_NAMES.split()}


def find(context: Context, name: str) -> Any:
    """The value of a name, or NOTHING."""
    frame = context.frame
    value = frame.names.get(name, NOTHING)
    if isinstance(value, Watched):
        value = value.read()
    if value is not NOTHING:
        return value
    if name == "vf" and context.domain is Domain.REGISTERS:
        return VF
    value = frame.outer_names.get(name, NOTHING)
    if value is not NOTHING:
        return plain(value)
    # These are recognised by their spelling, imported or not.
    spelled = {"vf": VF, "pl": sys.modules["pypto_pro.language"], "constexpr": find_operation("constexpr")}
    return BUILTINS.get(name) or spelled.get(name, NOTHING)


def offer_to_later_trips(context: Context, before: dict[str, Any]) -> None:
    """After an arm of a branch in a loop: what it bound first, the next arm may read on a later trip."""
    for name, bound in before.items():
        value = peek(context.frame.names[name])
        if is_left_by_earlier_trip(bound) and value is not NOTHING:
            bound.first_arm = value


def from_first_arm(context: Context, name: str) -> Any:
    bound: Any = context.frame.names.get(name)
    return bound.first_arm if is_left_by_earlier_trip(bound) and bound.first_arm is not None else NOTHING


def look_up(context: Context, name: str) -> Any:
    value = find(context, name)
    frame = context.frame
    if value is NOTHING and (earlier := from_first_arm(context, name)) is not NOTHING:
        # The same value would not do, if each trip computes it anew.
        changes = may_change(earlier) or has_other_names(context, name, earlier)
        frame.names[name].stand_ins.append(context.builder.variable(earlier.type) if changes else earlier)
        return usable(context, earlier, f"`{name}`")
    if value is NOTHING:
        hint = suggestion(name, {*frame.names, *frame.outer_names} - {name})
        if frame.caller is not None and name in frame.caller.names:
            hint = f"a helper cannot see its caller's variables: pass `{name}` as an argument"
        elif name in frame.names:
            hint = f"give `{name}` a value before the loop or branch"
        elif name == "print":
            hint = "a kernel prints with pl.printf"
        context.reject(UndefinedVariableError, NameNotFound, f"`{name}` is not defined", hint)
    return usable(context, value, f"`{name}`")


def usable(context: Context, value: Any, what: str) -> Any:
    if isinstance(value, Unusable):
        newer = NameNotFound if context.domain is Domain.THREADS else InvalidOperation
        context.reject(
            ParserTypeError,
            newer,
            f"{what} has no single type here: {value.reason}",
            "give it one type on every path through the branch or loop, or use two names",
        )
    return value


def register_named(context: Context, name: str) -> Value | None:
    value = peek(context.frame.names.get(name))
    return value if is_register(value) else None


def has_other_names(context: Context, name: str, value: Any) -> bool:
    """Whether the value is a register that this function or its callers also know by another name."""
    frame = context.frame if is_register(value) else None
    while frame is not None:
        for alias, bound in frame.names.items():
            if peek(bound) is value and (frame is not context.frame or alias != name):
                return True
        frame = frame.caller
    return False


def receives_copy(context: Context, name: str, value: Any) -> bool:
    """A register from outside the enclosing branch or loop keeps its name, and is assigned a copy.

    Not if another name would see that, as `full` would in `m = full` followed by `if last: m = tail`.
    """
    current = register_named(context, name)
    if current is None or current is value or not is_register(value) or not context.frame.enclosing:
        return False
    is_from_outside = peek(context.frame.enclosing[-1].get(name)) is current
    return is_from_outside and current.type == value.type and not has_other_names(context, name, current)


def bind(context: Context, name: str, value: Any) -> None:
    if receives_copy(context, name, value):
        context.emit("assign", register_named(context, name), value)
        return
    if isinstance(value, Value):
        context.builder.set_name(value, name)
        if value.kind is not Kind.SCALAR:
            context.bound_names.setdefault(value, {})[id(context.frame), name] = context.frame
    context.frame.names[name] = value


def assigned_in(context: Context, statements: Sequence[ast.stmt]) -> list[str]:
    """The names that the statements may bind on this side."""
    return list(
        dict.fromkeys(
            _assigned_in(statements, "section_cube" if context.side == "vector" else "section_vector")
        )
    )


def _assigned_in(statements: Sequence[ast.stmt], skipped_section: str) -> Iterator[str]:
    pending = list(reversed(statements))
    while pending:
        node = pending.pop()
        if isinstance(node, ast.With) and ast.unparse(node.items[0].context_expr).endswith(
            f".{skipped_section}()"
        ):
            continue
        for target in getattr(node, "targets", None) or [getattr(node, "target", None)]:
            yield from (name.id for name in getattr(target, "elts", [target]) if isinstance(name, ast.Name))
        pending += reversed([*getattr(node, "body", ()), *getattr(node, "orelse", ())])
