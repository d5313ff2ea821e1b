"""Overlapping the Cube and Vector stages of a loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pypto_pro._errors import InvalidVal

__all__ = ["PipelineConfig", "stage"]

_MAX_PRELOAD = 64

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class PipelineConfig:
    """`preload` is how many tasks a core's stages lie apart; `sync_only` keeps the serial order."""

    preload: int | Sequence[int] = 2
    sync_only: bool = False

    def _preloads(self) -> list[int]:
        preloads = list(self.preload) if isinstance(self.preload, Iterable) else [self.preload]
        if not preloads or not all(
            isinstance(preload, int) and 0 <= preload <= _MAX_PRELOAD for preload in preloads
        ):
            raise InvalidVal(
                f"preload must be an int from 0 to {_MAX_PRELOAD}, or a list with one for each loop, not {self.preload!r}"
            )
        return [0] if self.sync_only else preloads


def stage(function: _Function) -> _Function:
    """Marks a helper as a stage. Without `pipeline=` on the kernel it is an ordinary helper."""
    function._is_pipeline_stage = True  # type: ignore[attr-defined]
    return function
