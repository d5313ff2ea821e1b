"""Overlapping the Cube and Vector stages of a loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

__all__ = ["PipelineConfig", "stage"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class PipelineConfig:
    """`preload` is how many tasks a core's stages lie apart; `sync_only` keeps the serial order."""

    preload: int | Sequence[int] = 2
    sync_only: bool = False


def stage(function: _Function) -> _Function:
    """Marks a helper as a stage. Without `pipeline=` on the kernel it is an ordinary helper."""
    function._is_pipeline_stage = True  # type: ignore[attr-defined]
    return function
