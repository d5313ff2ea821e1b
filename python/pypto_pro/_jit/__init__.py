"""Machine code for the LLVM IR that the core prints."""

from __future__ import annotations

import functools
import importlib
import math
import platform
import sys
import threading
import time
import weakref
from collections.abc import Callable
from types import ModuleType

from pypto_pro import _core
from pypto_pro._jit import cache, worker

# Only `sroa` and `instcombine` matter for this code; the full -O2 pipeline gains nothing on them.
PASSES = ("sroa", "instruction_combine", "simplify_cfg")
# Ctrl-C does not end a wait on Windows, and a signal may go to another thread.
_LONGEST_WAIT = 0.05
_X86_LEVEL = _core.x86_level()


def _cpu() -> str:
    """Named by instruction set, not by model, so that machines can share a cache."""
    level = {"avx512": 4, "avx2": 3}.get(_core.active_isa())
    # The CPU's own level is lower only where AVX-512 is emulated.
    return f"x86-64-v{min(level, _X86_LEVEL)}" if level else ""


@functools.cache
def _load(module: str) -> ModuleType | None:
    """Without it, all launches go on in the interpreter."""
    try:
        return importlib.import_module(module)
    except Exception as error:
        _core.give_up_jit()
        # Not a `warnings.warn`, which a filter could turn into the failure of a launch.
        print(
            f"warning: LLVM cannot be loaded, so kernels run in the interpreter, which is slower: {error}\n"
            "   = help: `pip install --force-reinstall llvmlite` may mend it; PYPTO_PRO_ENGINE=interpreter silences this",
            file=sys.stderr,
        )
        return None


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
            # Only now, as loading LLVM takes longer than most small kernels run.
            if _load("pypto_pro._jit.llvm") is not None:
                self._compile_and_deliver()
        except Exception as failure:
            self._failure = failure
        self._text, self._image, self._is_done = "", None, True
        self._pending.release()

    def _compile_and_deliver(self) -> None:
        from pypto_pro._jit import llvm

        if self._image is None:
            self._image = llvm.compile_object(self._text, _cpu(), PASSES)
            cache.write(self._key, self._image)
        engine, address = llvm.load(self._image, _cpu())
        # Not at exit, when a daemon thread may still be running the code.
        weakref.finalize(self, worker.submit_lazily, engine.close).atexit = False
        self._deliver(address)


def request(text: str, only_if_cached: bool, deliver: Callable[[int], None]) -> Request | None:
    llvmlite = _load("llvmlite")
    if llvmlite is None:
        return None
    key = cache.key_of(text, platform.system(), platform.machine(), _cpu(), llvmlite.__version__, *PASSES)
    image = cache.read(key)
    return None if image is None and only_if_cached else Request(text, key, image, deliver)
