"""The array that a question is about."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pypto_pro import _core
from pypto_pro._dtypes import DTYPES, DataType
from pypto_pro._recording.recorder import Recorder, layout_of

Array = NDArray[Any]


@dataclass(frozen=True)
class Output:
    core: _core.RecordedArray
    shape: tuple[int, ...]

    @property
    def name(self) -> str:
        """That of the parameter."""
        return str(self.core.name)

    @property
    def dtype(self) -> DataType:
        return DTYPES[int(self.core.dtype)]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def element(self, index: Sequence[Any]) -> str:
        return f"{self.name}[{', '.join(map(str, index))}]"

    def flat(self, index: Sequence[int]) -> int:
        return int(np.ravel_multi_index(tuple(index), self.shape)) if self.shape else 0

    def checked_index(self, index: Any) -> list[int]:
        parts = index if isinstance(index, (tuple, list)) or getattr(index, "ndim", 0) == 1 else (index,)
        try:
            numbers = [operator.index(part) for part in parts]
        except TypeError:
            raise TypeError(
                f"an element is named by an int for each axis, as in (3, 17), not by {index!r}"
            ) from None
        if len(numbers) != len(self.shape):
            raise IndexError(
                f"`{self.name}` has the shape {self.shape}, so {index!r} does not have an int for each axis"
            )
        if not all(-size <= i < size for i, size in zip(numbers, self.shape, strict=True)):
            raise IndexError(f"{tuple(numbers)} is outside `{self.name}`, whose shape is {self.shape}")
        return [i % size for i, size in zip(numbers, self.shape, strict=True)]


def find(recorder: Recorder, array: Any) -> Output:
    layout = layout_of(array)
    if layout is None:
        raise TypeError(f"expected an array or tensor that a kernel was given, not {type(array).__name__}")
    if 0 in layout[0]:
        raise ValueError(f"an array of shape {layout[0]} has no element to ask about")
    found = recorder.core.find(array, layout)
    if found is None:
        raise ValueError(
            f"this array of shape {layout[0]} was no argument of {' or '.join(recorder.names)} in this recording; "
            "pass the very array that the kernel was given, or a view of it, not a copy such as .cpu() or .float()"
        )
    return Output(found, layout[0])
