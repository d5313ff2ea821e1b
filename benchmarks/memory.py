"""How much memory a call takes. It needs Linux and glibc."""

from __future__ import annotations

import ctypes
import gc
import re
from collections.abc import Callable
from pathlib import Path


def _status_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def peak_growth_mib(run: Callable[[], object]) -> float:
    """How far the resident memory rises during the call, or NaN where that cannot be measured."""
    gc.collect()
    try:
        ctypes.CDLL(None).malloc_trim(0)  # or freed memory would hide the growth
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    except (OSError, AttributeError):
        run()
        return float("nan")
    before = _status_mib("VmRSS")
    run()
    return _status_mib("VmHWM") - before
