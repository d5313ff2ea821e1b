"""Kernels whose body is itself the code of one thread: `@pl.jit(mode="simt", max_threads=N)`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from pypto_pro import _core
from pypto_pro._dynamo import untraced
from pypto_pro._errors import InvalidArgument, InvalidOperation, InvalidShape, OutOfRange
from pypto_pro._findings import KernelFault
from pypto_pro._frontend.simt import Block
from pypto_pro._rejections import Refusal, refusal
from pypto_pro.runtime import _limits
from pypto_pro.runtime._kernel import Kernel
from pypto_pro.runtime._streams import selected


def _extents(what: str, given: Any, limit: int) -> tuple[int, ...]:
    extents = tuple(given) if isinstance(given, (tuple, list)) else (given,)
    if not 1 <= len(extents) <= 3 or not all(type(extent) is int and extent > 0 for extent in extents):
        raise refusal(Refusal, InvalidShape, f"the {what} must be one to three positive ints, not {given!r}")
    if math.prod(extents) > limit:
        raise refusal(Refusal, OutOfRange, f"the {what} {given!r} is larger than the limit of {limit}")
    return extents + (1,) * (3 - len(extents))


class ThreadKernel(Kernel):
    """Launched as `kernel[grid, block](...)` or `kernel[stream, grid, block](...)`.

    Each shape of block is a variant of its own. The grid is a run-time value.
    """

    @untraced
    def __call__(self, *args: Any, **keywords: Any) -> None:
        name = self._capture.name
        raise refusal(
            Refusal,
            InvalidOperation,
            f"`{name}` is a SIMT kernel, so it needs a grid",
            f"write {name}[grid, block](...)",
        )

    @untraced
    def __getitem__(self, brackets: Any) -> Callable[..., None]:
        if not isinstance(brackets, tuple) or len(brackets) not in (2, 3):
            name = self._capture.name
            raise refusal(
                Refusal,
                InvalidArgument,
                f"{name} is launched as {name}[grid, block](...) or {name}[stream, grid, block](...)",
            )
        stream, grid, block = (None, *brackets)[-3:]
        limit = self._options.max_threads or 0
        return functools.partial(
            self._start,
            stream,
            _extents("grid", grid, _core.MAX_BLOCKS),
            Block(_extents("block", block, limit), limit),
        )

    @untraced
    def _start(
        self, stream: Any, grid: tuple[int, ...], block: Block, /, *args: Any, **keywords: Any
    ) -> None:
        try:
            if keywords or len(args) != len(self._parameters):
                args = self._bind(args, keywords)
            arguments = self._bind_tensors(args)
            key = (block, arguments.static_sizes())
            compiled = self._compiled_by_signature.get(key) or self._compile(key, arguments, {}, block)
            compiled.dependencies.check()
            arguments.complete(compiled.plan)
            hidden = [*grid, _limits.block_limit(False, True, stream)]
            if selected.capture is None:
                arguments.append(hidden)
                self._run(
                    self._capture.name, compiled.executable, math.prod(grid), args, arguments, stream=stream
                )
            else:
                self._record(compiled, math.prod(grid), args, hidden)
        except (Refusal, KernelFault) as error:
            error.__traceback__ = error.__context__ = None
            raise
