"""Machine code for the LLVM IR that the core prints."""

from __future__ import annotations

import platform
import time
import weakref
from collections.abc import Callable

from pypto_pro import _core
from pypto_pro._jit import cache, worker

# Only `sroa` and `instcombine` matter for this code; the full -O2 pipeline gains nothing on them.
PASSES = ("sroa", "instruction_combine", "simplify_cfg")


def _cpu() -> str:
    """Named by instruction set, not by model, so that machines can share a cache."""
    return {"avx512": "x86-64-v4", "avx2": "x86-64-v3"}.get(_core.active_isa(), "")


class Request:
    """Compiles or loads one function on the worker thread, and keeps its code in memory."""

    def __init__(self, text: str, key: str, image: bytes | None, deliver: Callable[[int], None]) -> None:
        self._text, self._key, self._image, self._deliver = text, key, image, deliver
        self._is_done = False
        self._failure: BaseException | None = None

    def start(self) -> None:
        worker.submit(self._run)

    def wait(self, seconds: float | None) -> None:
        """Returns once the code is delivered, or after so long. Ctrl-C is heard meanwhile."""
        deadline = None if seconds is None else time.monotonic() + seconds
        worker.wait_until(lambda: self._is_done, deadline)
        if self._failure is not None:
            raise self._failure

    def _run(self) -> None:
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


def request(text: str, only_if_cached: bool, deliver: Callable[[int], None]) -> Request | None:
    import llvmlite

    key = cache.key_of(text, platform.system(), platform.machine(), _cpu(), llvmlite.__version__, *PASSES)
    image = cache.read(key)
    return None if image is None and only_if_cached else Request(text, key, image, deliver)
