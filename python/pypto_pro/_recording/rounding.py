"""What `rounding` returns."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from pypto_pro import _core
from pypto_pro._dtypes import DTYPES, DataType
from pypto_pro._recording import text
from pypto_pro._recording.arrays import Output

_MOST_SHOWN = 12


@dataclass(frozen=True)
class RoundingLine:
    file: str
    line: int
    share: float
    """Of the squared error. The shares add up to 1."""
    error: float
    """The largest that this line alone leaves in an element."""
    dtype: DataType
    """What it rounds to."""
    notes: tuple[str, ...]
    """On double rounding, saturation, overflow and flushed subnormals."""


class _Error(NamedTuple):
    changed: int
    not_finite: int
    squares: float
    largest: float

    def describe(self, output: Output) -> str:
        if not self.changed:
            return "no error"
        if self.not_finite:
            return f"{self.not_finite:,} of {output.size:,} elements that are not finite"
        if not output.dtype.is_float():
            return f"{self.changed:,} of {output.size:,} elements off, by up to {self.largest:.3g}"
        return f"errors of up to {self.largest:.2g}, {math.sqrt(self.squares / output.size):.2g} rms"


class Rounding(text.Report, list[RoundingLine]):
    """The lines, the worst first. `str()` is a table."""

    _output: Output
    _total: _Error
    _without_worst: _Error

    def _lines(self) -> Iterator[str]:
        name = f"`{self._output.name}`"
        if not self:
            yield f"No line's rounding changes {name}."
            return
        yield f"Rounding leaves {name} with {self._total.describe(self._output)}."
        yield f"{'share':>7}  {'alone':<8} {'to':<5} line"
        for each in self[:_MOST_SHOWN]:
            yield f"{each.share:7.1%}  {each.error:<8.2g} {each.dtype.name:<5} {text.quoted((each.file, each.line))}"
            yield from (f"{'':24}{note}" for note in each.notes)
        if len(self) > _MOST_SHOWN:
            yield f"{sum(each.share for each in self[_MOST_SHOWN:]):7.1%}  in {len(self) - _MOST_SHOWN} more"
        worst = self[0]
        wider = "in a type wider than FP32" if worst.dtype.name == "FP32" else "in FP32"
        yield f"With line {worst.line} {wider}, the others would leave {self._without_worst.describe(self._output)}."

    def __str__(self) -> str:
        return "\n".join(self._lines())


def _notes(
    dtype: DataType, counts: list[int], twice: int, second: text.Line | None, final: int
) -> Iterator[str]:
    if second is not None:
        yield (
            f"double rounding: line {second[1]} rounds again, to {DTYPES[final].name}, "
            f"and {twice:,} of its results land on the wrong neighbour"
        )
    _, overflowed, saturated, flushed = counts
    if overflowed:
        yield f"overflow: {overflowed:,} of its results leave the range of {dtype.name}"
    if saturated:
        yield f"saturation: {saturated:,} of its results are clamped to the range of {dtype.name}"
    if flushed:
        yield f"flushed subnormals: {flushed:,} of its results become 0"


def _line(line: text.Line, share: float, dtype: int, effect: tuple[Any, ...], *losses: Any) -> RoundingLine:
    error = _Error(*effect)
    largest = math.inf if error.not_finite else error.largest
    return RoundingLine(*line, share, largest, DTYPES[dtype], tuple(_notes(DTYPES[dtype], *losses)))


def rank(core: _core.Recording, output: Output) -> Rounding:
    lines, total, without_worst = core.rounding(output.core)
    ranking = Rounding(_line(*each) for each in lines)
    ranking._output, ranking._total, ranking._without_worst = output, _Error(*total), _Error(*without_worst)
    return ranking
