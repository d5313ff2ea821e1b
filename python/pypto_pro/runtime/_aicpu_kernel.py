"""Scalar programs that run once: `@pl.jit(mode="aicpu_kernel")`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from pypto_pro._dynamo import untraced
from pypto_pro._errors import InvalidArgument
from pypto_pro._rejections import Refusal, refusal
from pypto_pro.runtime._kernel import Kernel


class AicpuKernel(Kernel):
    """Launched as `kernel(...)` or `kernel[stream](...)`."""

    @untraced
    def __call__(self, /, *args: Any, **keywords: Any) -> None:
        self[None](*args, **keywords)

    @untraced
    def __getitem__(self, stream: Any) -> Callable[..., None]:
        if isinstance(stream, (int, tuple)):
            name = self._capture.name
            raise refusal(
                Refusal,
                InvalidArgument,
                f"`{name}` runs once on the AI CPU, so it takes no block count",
                f"write {name}(...) or {name}[stream](...)",
            )
        return functools.partial(self._launch, stream, 1, ())
