"""Machine code for the LLVM IR that the core prints."""

from __future__ import annotations

import math
import platform
import threading
import time
import weakref
from collections.abc import Callable

from pypto_pro import _core
from pypto_pro._jit import cache, worker

# Only `sroa` and `instcombine` matter for this code; the full -O2 pipeline gains nothing on them.
PASSES = ("sroa", "instruction_combine", "simplify_cfg")
# Ctrl-C does not end a wait on Windows, and a signal may go to another thread.
_LONGEST_WAIT = 0.05


def _cpu() -> str:
    """Named by instruction set, not by model, so that machines can share a cache."""
    return {"avx512": "x86-64-v4", "avx2": "x86-64-v3"}.get(_core.active_isa(), "")


class Request:
    """Compiles or loads one function on the worker thread, and keeps its code in memory."""

    def __init__(self, text: str, key: str, image: bytes | None, deliver: Callable[[int], None]) -> None:
        self._text, self._key, self._image, self._deliver = text, key, image, deliver
        self._is_done = False
        self._failure: BaseException | None = None
        self._pending = threading.Lock()
        self._pending.acquire()

    def wait(self, seconds: float | None) -> None:
        """Returns once the code is delivered, or after so long. Ctrl-C ends the wait."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        # Each time, since Ctrl-C or a fork may have lost the job.
        worker.submit(self._run)
        while not self._is_done and (left := deadline - time.monotonic()) > 0:
            self._pending.acquire(timeout=min(left, _LONGEST_WAIT))
        if self._failure is not None:
            raise self._failure

    def _run(self) -> None:
        if self._is_done:
            return
        try:
            from pypto_pro._jit import llvm  # loading LLVM takes longer than most small kernels run

            if self._image is None:
                self._image = llvm.compile_object(self._text, _cpu(), PASSES)
                cache.write(self._key, self._image)
            engine, address = llvm.load(self._image, _cpu())
            # Not at exit, when a daemon thread may still be running the code.
            weakref.finalize(self, worker.submit_lazily, engine.close).atexit = False
            self._deliver(address)
        except Exception as failure:
            self._failure = failure
        self._text, self._image, self._is_done = "", None, True
        self._pending.release()


def request(text: str, only_if_cached: bool, deliver: Callable[[int], None]) -> Request | None:
    import llvmlite

    key = cache.key_of(text, platform.system(), platform.machine(), _cpu(), llvmlite.__version__, *PASSES)
    image = cache.read(key)
    return None if image is None and only_if_cached else Request(text, key, image, deliver)
