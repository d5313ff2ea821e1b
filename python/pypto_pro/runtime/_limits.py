"""How many cores a launch may use.

Every launch comes through `block_limit`, so this module stays free of torch.
"""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Iterator
from typing import NamedTuple

from pypto_pro._errors import InvalidType, InvalidVal
from pypto_pro.runtime._streams import Stream, current_stream
from pypto_pro.runtime.platform import get_platform_info

_has_limits = False  # until a script sets one, launches need not look for any


class CoreLimit(NamedTuple):
    """Counts of cores; `None` leaves the choice to the next level out."""

    cube: int | None = None
    vector: int | None = None

    @staticmethod
    def of(cube: object, vector: object) -> CoreLimit:
        """Checks counts given by a script, in which -1 means that there is no limit."""

        def count(kind: str, given: object) -> int | None:
            if not isinstance(given, int) or isinstance(given, bool):
                raise InvalidType(f"the limit of {kind} cores must be an int, not {type(given).__name__}")
            if given < 1 and given != -1:
                raise InvalidVal(f"the limit of {kind} cores must be at least 1, or -1 for none, not {given}")
            return None if given == -1 else given

        global _has_limits
        _has_limits = True
        return CoreLimit(count("Cube", cube), count("Vector", vector))

    def within(self, outer: CoreLimit | None) -> CoreLimit:
        return self if outer is None else CoreLimit(self.cube or outer.cube, self.vector or outer.vector)


class _Scopes(threading.local):
    entered: tuple[tuple[Stream | None, CoreLimit], ...] = ()  # outermost first


_scopes = _Scopes()
device_limits: dict[int, CoreLimit] = {}
stream_limits: weakref.WeakKeyDictionary[Stream, CoreLimit] = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def limit_core_num(
    op_aicore_num: int, op_vectorcore_num: int, stream: Stream | None = None
) -> Iterator[None]:
    """Limits the Cube and Vector cores of the launches inside; with `stream`, only of those on it."""
    outer = _scopes.entered
    _scopes.entered = (*outer, (stream, CoreLimit.of(op_aicore_num, op_vectorcore_num)))
    try:
        yield
    finally:
        _scopes.entered = outer


def core_counts(stream: Stream | None) -> tuple[int, int]:
    """The Cube and Vector cores in effect: the innermost of scope, stream, device and platform."""
    platform = get_platform_info()
    cube, vector = platform.cube_core_num, platform.vector_core_num
    stream = stream or current_stream()
    limit = stream_limits.get(stream, CoreLimit()).within(device_limits.get(stream.device_index))
    for only, scope in _scopes.entered:
        if only is None or only is stream:
            limit = scope.within(limit)
    return min(limit.cube or cube, cube), min(limit.vector or vector, vector)


def block_limit(has_cube: bool, has_vector: bool, stream: object) -> int:
    """The most blocks that a kernel with these kinds of code may run on `stream`."""
    if stream is not None and not isinstance(stream, Stream):
        raise InvalidType(
            f"the stream must be None or a torch.npu.Stream, not {type(stream).__name__}; write kernel[None, block_dim](...)"
        )
    platform = get_platform_info()
    cube, vector = core_counts(stream) if _has_limits else (platform.cube_core_num, platform.vector_core_num)
    if not has_cube:
        return vector
    if not has_vector:
        return cube
    if vector < 2:
        raise InvalidVal("a block of a mixed kernel needs 2 Vector cores, but the limit in effect is 1")
    return min(cube, vector // 2)
