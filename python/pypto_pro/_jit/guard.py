"""Keeps other threads, `fork` and Ctrl-C out of llvmlite.

A forked child would inherit its lock as held, and an exception between two of its calls makes it free an
object twice.
"""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType

from pypto_pro import _locking


@contextlib.contextmanager
def _ctrl_c_postponed() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[FrameType | None] = []
    signal.signal(signal.SIGINT, lambda _, frame: received.append(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            handler(signal.SIGINT, received[0])


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    with _ctrl_c_postponed(), _locking.lock:
        yield
