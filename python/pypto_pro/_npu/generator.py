"""The device's random numbers. One generator serves all indices, and leaves the CPU's sequence alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from pypto_pro import _locking

default_generator = torch._C.Generator().manual_seed(torch.initial_seed())


def drawing_from_it(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Many random operators have no `generator` parameter, so torch's default one is given the device's state."""
    host = torch.default_generator
    with _locking.lock:
        saved = host.get_state()
        host.set_state(default_generator.get_state())
        try:
            return function(*args, **kwargs)
        finally:
            default_generator.set_state(host.get_state())
            host.set_state(saved)
