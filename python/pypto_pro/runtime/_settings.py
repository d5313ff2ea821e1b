"""The environment variables that steer a launch. They are read each time, so a test may change them."""

from __future__ import annotations

import functools
import os

from pypto_pro import _core

ENGINES = ("auto", "interpreter", "jit")  # in the core's order
_MAX_THREADS = 1024


@functools.cache
def _usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def engine() -> int:
    name = _core.getenv("PYPTO_PRO_ENGINE").strip().lower() or "auto"
    if name not in ENGINES:
        raise ValueError(f"PYPTO_PRO_ENGINE must be auto, interpreter or jit, not {name!r}")
    return ENGINES.index(name)


def threads() -> int:
    text = _core.getenv("PYPTO_PRO_THREADS").strip()
    if not text:
        return _usable_cpus()
    if not text.isdecimal() or not 1 <= int(text) <= _MAX_THREADS:
        raise ValueError(f"PYPTO_PRO_THREADS must be a whole number from 1 to {_MAX_THREADS}, not {text!r}")
    return int(text)
