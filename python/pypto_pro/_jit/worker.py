"""The one thread that calls LLVM.

LLVM cannot be interrupted, so on a thread of its own it keeps no launch from going on or from hearing Ctrl-C. The
process neither forks nor ends in the middle of a job: a child would inherit llvmlite's lock as held, and LLVM's
globals would be destroyed under it.
"""

from __future__ import annotations

import atexit
import collections
import os
import threading
import time
from collections.abc import Callable

# Windows hears no Ctrl-C in a wait, and a signal may go to another thread.
_LONGEST_WAIT = 0.05

_jobs: collections.deque[Callable[[], object]] = collections.deque()
_busy = threading.Lock()
_changed = threading.Condition()
_thread: threading.Thread | None = None


def submit(job: Callable[[], object]) -> None:
    _jobs.append(job)
    _wake()


def submit_lazily(job: Callable[[], object]) -> None:
    """It runs before the next other job. This takes no lock, so a finaliser may call it."""
    _jobs.append(job)


def wait_until(is_done: Callable[[], bool], deadline: float | None) -> None:
    _wake()
    with _changed:
        while not is_done():
            left = _LONGEST_WAIT if deadline is None else deadline - time.monotonic()
            if left <= 0:
                return
            _changed.wait(min(left, _LONGEST_WAIT))


def _wake() -> None:
    global _thread
    with _changed:
        if _thread is None:
            _thread = threading.Thread(target=_serve, name="pypto-pro compiler", daemon=True)
            _thread.start()
        _changed.notify_all()


def _serve() -> None:
    while True:
        with _changed:
            _changed.notify_all()
            _changed.wait_for(lambda: _jobs)
        with _busy:
            _jobs.popleft()()


def _start_anew() -> None:
    """The child has the jobs that were waiting, and no thread."""
    global _changed, _thread
    _changed, _thread = threading.Condition(), None
    _busy.release()


def _finish() -> None:
    _jobs.clear()
    _busy.acquire()


os.register_at_fork(before=_busy.acquire, after_in_parent=_busy.release, after_in_child=_start_anew)
atexit.register(_finish)
