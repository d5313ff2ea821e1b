"""Looking names up, binding them, and finding those that a statement binds."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from pypto_pro._errors import InvalidOperation, InvalidType, NameNotFound
from pypto_pro._frontend.context import Context, Domain
from pypto_pro._frontend.limits import FinalError
from pypto_pro._frontend.source import Capture
from pypto_pro._frontend.surroundings import Released
from pypto_pro._frontend.syntax import targets_of
from pypto_pro._frontend.values import (
    NO_RESULT,
    NOTHING,
    Unusable,
    Value,
    Watched,
    is_left_by_earlier_trip,
    is_register,
    is_same,
    may_change,
    peek,
    plain,
)
from pypto_pro._operations import VF, Operation, find_operation
from pypto_pro._rejections import ParserTypeError, UndefinedVariableError, suggestion

_BUILTIN_NAMES = """len min max abs sum round int float bool list tuple range isinstance type
    pow divmod str dict any all sorted reversed zip enumerate getattr hasattr"""
BUILTINS = {name: getattr(builtins, name) for name in _BUILTIN_NAMES.split()}
NO_RESULT_HINT = "operations write their first argument, and vector functions their tiles; an atomic on FP16 or BF16 has no result"


def _by_spelling(name: str) -> Any:
    """Builtins, and the names that are recognised whether they are imported or not."""
    spelled = {"vf": VF, "pl": sys.modules["pypto_pro.language"], "constexpr": find_operation("constexpr")}
    spelled["breakpoint"] = builtins.breakpoint
    return BUILTINS.get(name) or spelled.get(name, NOTHING)


def _captured(context: Context, name: str) -> Any:
    frame = context.frame
    scope = next((scope for scope in frame.outer_names.maps if name in scope), None)
    if scope is None:
        return NOTHING
    value, function = scope[name], frame.capture.function
    own = frame.capture.own_names().get(name, value) if frame.caller else value
    if isinstance(value, Released):
        if name not in function.__code__.co_freevars or id(own) != value.identity:
            raise FinalError(
                f"`{name}` is a local of the function that defined the kernel, and is gone by now",
                f"a kernel keeps only what it is seen to use: read `{name}` in its body, into another name",
            )
        value = own
    elif not (name in context.constants or isinstance(own, Released) or is_same(own, value)):
        context.locate()
        context.builder.remark(
            True,
            "suspicious",
            f"`{name}` is here what the kernel sees under that name, not the `{name}` of {frame.capture.name}()",
            "on a clash the kernel's variable wins, as on the device: rename one of the two",
        )
    context.recorder.name(name, value)
    if scope is function.__globals__ or scope is context.kernel.function.__globals__:
        return context.recorder.read(context.site(name), dict.get, scope, name)
    return context.recorder.take(context.site(name), value)


def _shadowed(context: Context) -> dict[str, None]:
    lesson: dict[str, None] = context.lessons.setdefault((context.side, context.frame.path), {})
    return lesson


def bind_shadowed(context: Context) -> None:
    """A name that the function both reads as a captured value and assigns starts with that value."""
    for name in _shadowed(context):
        if (value := _captured(context, name)) is not NOTHING:
            context.frame.names[name] = value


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
    is_local = name in frame.capture.syntax.locals
    may_be_carried = is_local and isinstance(plain(frame.outer_names.get(name)), (int, float, tuple, list))
    if not may_be_carried and from_first_arm(context, name) is not NOTHING:
        return NOTHING
    value = _captured(context, name)
    if may_be_carried and not frame.enclosing:
        frame.names[name] = value
    elif may_be_carried and name not in _shadowed(context):
        _shadowed(context)[name] = None
        context.must_retry = True
    if value is NOTHING and (value := _by_spelling(name)) is not NOTHING:
        context.recorder.fall_back(context.site(name), frame.capture.function.__globals__, name, value)
    return value


def resolve(capture: Capture, outer_names: Mapping[str, Any], node: ast.expr) -> Any:
    """What a captured name or an attribute of a module stands for, without evaluating anything. Or NOTHING."""
    if isinstance(node, ast.Attribute):
        owner = resolve(capture, outer_names, node.value)
        return vars(owner).get(node.attr, NOTHING) if isinstance(owner, ModuleType) else NOTHING
    if not isinstance(node, ast.Name) or node.id in capture.syntax.locals:
        return NOTHING
    return outer_names[node.id] if node.id in outer_names else _by_spelling(node.id)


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
    if value is NO_RESULT:
        context.reject(ParserTypeError, InvalidType, f"{what} has no value: {value.reason}", NO_RESULT_HINT)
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
        if any(frame is not context.frame or alias != name for alias in frame.names.aliases(value)):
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
    context.frame.names[name] = value


def _is_other_sides_section(context: Context, node: ast.stmt) -> bool:
    call = node.items[0].context_expr if isinstance(node, ast.With) else None
    if not isinstance(call, ast.Call):
        return False
    opened = resolve(context.frame.capture, context.frame.outer_names, call.func)
    return isinstance(opened, Operation) and opened.side not in (None, context.side)


def assigned_in(context: Context, node: ast.stmt) -> list[str]:
    """The names that the statement may bind on this side, and that may be read where its paths meet."""
    frame = context.frame
    if node not in frame.assigned:
        dead = () if context.joins_temporaries else frame.capture.syntax.temporaries
        found = [name for name in targets_of(node) if name not in dead]
        if not _is_other_sides_section(context, node):
            for inner in (*getattr(node, "body", ()), *getattr(node, "orelse", ())):
                found += assigned_in(context, inner)
        frame.assigned[node] = list(dict.fromkeys(found))
    return frame.assigned[node]
