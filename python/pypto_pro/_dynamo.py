"""Keeps `torch.compile` from tracing code that handles real memory.

`torch.compiler.disable` would do, but it imports the compiler and wraps each call. These marks cost a call nothing.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

_REASON = "pypto-pro-cpu runs it eagerly; for a graph without breaks, call it in a torch.library.custom_op"
_unannounced: set[CodeType] = set()


def untraced(function: _Function) -> _Function:
    """A call of the function is a graph break, and neither it nor what it calls is compiled."""
    vars(function).update(_torchdynamo_disable=True, _torchdynamo_disable_msg=_REASON)
    never_compiled(function)
    return function


def never_compiled(function: Callable[..., Any]) -> None:
    """When code that runs eagerly calls the function, neither it nor what it calls is compiled."""
    _unannounced.add(function.__code__)
    announce()


def announce() -> None:
    """Tells torch's frame hook of the functions that were marked before torch was imported."""
    frames: Any = getattr(sys.modules.get("torch._C._dynamo"), "eval_frame", None)
    while _unannounced and hasattr(frames, "set_code_exec_strategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(_unannounced.pop(), frames._FrameExecStrategy(skip, skip))
