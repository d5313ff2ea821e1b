"""The one thread that calls LLVM.

LLVM cannot be interrupted, so on a thread of its own it keeps no launch from going on or from stopping at Ctrl-C. The
process neither forks nor ends in the middle of a job: a child would inherit llvmlite's lock as held, and LLVM's
globals would be destroyed under it.

Ctrl-C may strike between any two lines of a caller, so a caller takes no lock.
"""

from __future__ import annotations

import atexit
import os
import queue
import threading
from collections.abc import Callable

_Job = Callable[[], object]

_jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
_busy = threading.RLock()
_is_serving = False
_exiting_thread: int | None = None


def submit(job: _Job) -> None:
    global _is_serving
    if threading.get_ident() == _exiting_thread:
        job()  # for a later exit handler
        return
    _jobs.put(job)
    if not _is_serving:
        threading.Thread(target=_serve, name="pypto-pro compiler", daemon=True).start()
        _is_serving = True


def submit_lazily(job: _Job) -> None:
    """This starts no thread, so a finaliser may call it."""
    _jobs.put(job)


def _serve() -> None:
    while True:
        _run(_jobs.get())


def _run(job: _Job) -> None:
    with _busy:
        if _exiting_thread is None:
            job()


def _start_anew() -> None:
    global _jobs, _is_serving
    _jobs, _is_serving = queue.SimpleQueue(), False
    _busy.release()


def _finish() -> None:
    global _exiting_thread
    _exiting_thread = threading.get_ident()
    _busy.acquire()


os.register_at_fork(before=_busy.acquire, after_in_parent=_busy.release, after_in_child=_start_anew)
atexit.register(_finish)
