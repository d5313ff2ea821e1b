"""Assigning the results of `vf` operations, which write a name's register in place."""

from __future__ import annotations

import ast
import functools
from collections.abc import Sequence
from typing import Any

from pypto_pro._errors import InvalidOperation
from pypto_pro._frontend import names
from pypto_pro._frontend.context import Context, Frame, Targets
from pypto_pro._frontend.values import Kind, Value, Watched, has_kind, is_register
from pypto_pro._rejections import ParserSyntaxError


def _register_for(context: Context, name: str) -> Value | None:
    if name == "_":
        return None
    earlier = names.from_first_arm(context, name)
    return earlier if is_register(earlier) else names.register_named(context, name)


def _warn_of_alias(context: Context, alias: str, written: str, line: int, is_warning: bool) -> None:
    context.locate()
    context.builder.remark(
        is_warning,
        "portability",
        f"`{alias}` is the register that line {line} overwrites as `{written}`; the latest toolchain keeps its old value",
        "copy with vf.move where both values are needed, and otherwise use one name",
    )


def _watch_aliases(context: Context, register: Value, written: str, line: int) -> None:
    """Reading another name of a register after it was overwritten is where the generations differ."""
    frame: Frame | None = context.frame
    while frame is not None:
        for alias in list(frame.names.aliases(register)):
            if frame is not context.frame or alias != written:
                # Writing a parameter is how a nested function gives a result, so that is only a note.
                warn = functools.partial(
                    _warn_of_alias, context, alias, written, line, frame is context.frame
                )
                bound = frame.names[alias]
                frame.names[alias] = Watched(register, [bound] if isinstance(bound, Watched) else [], warn)
        frame = frame.caller


def evaluate_into(context: Context, call: ast.expr, targets: Sequence[ast.expr]) -> Any:
    target_names = [target.id if isinstance(target, ast.Name) else "" for target in targets]
    if len(targets) == 2 and target_names[0] == target_names[1] != "_":
        context.reject(
            ParserSyntaxError,
            InvalidOperation,
            f"both results are assigned to `{target_names[0]}`",
            "give each a name of its own; `_` will do for one that is not needed",
        )
    registers = [_register_for(context, name) for name in target_names]
    registers = [None if register in registers[:i] else register for i, register in enumerate(registers)]
    retyped = context.frame.retyped
    loaded = [
        None if name in retyped else register for name, register in zip(target_names, registers, strict=True)
    ]
    context.targets = Targets(call, registers, loaded)
    result = context.evaluate(call)
    for name, register in zip(target_names, registers, strict=True):
        if register is not None and register in (result if isinstance(result, tuple) else [result]):
            _watch_aliases(context, register, name, call.lineno)
        elif has_kind(register, Kind.REGISTER) and not has_kind(result, Kind.MASK):
            retyped.add(name)
    return result
