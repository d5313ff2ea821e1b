"""Machine code for the LLVM IR that the core prints."""

from __future__ import annotations

import platform
from typing import TYPE_CHECKING

from pypto_pro import _core
from pypto_pro._jit import cache, guard

if TYPE_CHECKING:
    from pypto_pro._jit.llvm import LoadedCode

# Only `sroa` and `instcombine` matter for this code; the full -O2 pipeline gains nothing on them.
PASSES = ("sroa", "instruction_combine", "simplify_cfg")


def _cpu() -> str:
    """Named by instruction set, not by model, so that machines can share a cache."""
    return {"avx512": "x86-64-v4", "avx2": "x86-64-v3"}.get(_core.active_isa(), "")


def load(text: str, only_if_cached: bool) -> LoadedCode | None:
    import llvmlite

    key = cache.key_of(text, platform.system(), platform.machine(), _cpu(), llvmlite.__version__, *PASSES)
    image = cache.read(key)
    if image is None and only_if_cached:
        return None
    with guard.undisturbed():
        from pypto_pro._jit import llvm  # loading LLVM takes longer than most small kernels run

        if image is None:
            image = llvm.compile_object(text, _cpu(), PASSES)
            cache.write(key, image)
        return llvm.LoadedCode(image, _cpu())
