"""Calls of pipeline stages. The core skews and synchronises them."""

from __future__ import annotations

from types import FunctionType
from typing import Any

from pypto_pro._errors import InvalidOperation, InvalidVal
from pypto_pro._frontend import helpers
from pypto_pro._frontend.context import Context
from pypto_pro._frontend.values import NOTHING, RecordArray
from pypto_pro._rejections import ParserSyntaxError

_RESERVED_PREFIX = "_pl_"


def is_stage(context: Context, function: Any) -> bool:
    return context.is_pipelined and getattr(function, "_is_pipeline_stage", False)


def starts_stage(context: Context, function: Any) -> bool:
    """A decorator's wrapper inherits the mark, and the function that it wraps is then part of it."""
    return (
        is_stage(context, function)
        and getattr(context.frame.capture.function, "__wrapped__", None) is not function
    )


def call(context: Context, function: FunctionType, args: list[Any], keywords: dict[str, Any]) -> Any:
    def refuse(problem: str, hint: str = "") -> None:
        context.reject(
            ParserSyntaxError, InvalidOperation, f"the stage `{function.__name__}` {problem}", hint
        )

    frame = context.frame
    while frame.caller is not None:
        if is_stage(context, frame.capture.function):
            refuse(
                f"is called from the stage `{frame.capture.name}`", "call every stage from the loop itself"
            )
        frame = frame.caller
    if not context.builder.in_section:
        refuse(
            "is called outside a section",
            "put the call inside `with pl.section_cube():` or `with pl.section_vector():`",
        )
    if any(isinstance(value, RecordArray) for value in (*args, *keywords.values())):
        refuse("cannot take a struct array", "pass one struct; each task keeps its own copy")
    for name in context.kernel.function.__code__.co_varnames:
        if name.startswith(_RESERVED_PREFIX):
            context.reject(
                ParserSyntaxError,
                InvalidVal,
                f"`{name}` starts with {_RESERVED_PREFIX}, which a pipelined kernel reserves",
                "rename it",
            )
    with context.inside(context.mark()):
        context.emit("pipeline.stage", function.__name__, context.section_order)
        result = helpers.call_helper(context, function, args, keywords)
    if result is not NOTHING and result is not None:
        refuse("returns a value", "pass results on through a tile group")
    return NOTHING
