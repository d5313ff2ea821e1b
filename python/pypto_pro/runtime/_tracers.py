"""Torch's tracers record operators, so their graphs would leave a launch out. The core asks here if one may be active."""

from __future__ import annotations

import sys
from types import FrameType

from pypto_pro._errors import InvalidOperation


def _is_in_autograd_function() -> bool:
    """Inside the innermost `torch.jit.trace`, which records the call of such a function and runs it again."""
    torch = sys.modules["torch"]
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals is not vars(torch.jit._trace):
        if frame.f_code is torch.autograd.Function.apply.__code__:
            return True
        frame = frame.f_back
    return False


def refuse_if_tracing() -> None:
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if proxies is not None and proxies.get_proxy_mode() is not None:
        tracer = "make_fx and torch.export record"
    elif sys.modules["torch"]._C._is_tracing() and not _is_in_autograd_function():
        tracer = "torch.jit.trace records"
    else:
        return
    raise InvalidOperation(
        f"{tracer} only torch's operators, so the graph would leave this launch out; "
        "make the launch in a torch.library.custom_op"
    )
