"""What `compare` returns."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pypto_pro import _core
from pypto_pro._dtypes import DTYPES
from pypto_pro._recording import history, text
from pypto_pro._recording.arrays import Array, Output
from pypto_pro._text import printable


class _Mismatch(NamedTuple):
    flat: int
    actual: float
    exact: float
    expected: float
    allowed: float
    store: text.Line | None
    occasion: str


class _Found(NamedTuple):
    """See `Comparison` in src/recording/compare.h."""

    unexplained: int
    different: int
    unknown: int
    largest: float
    rtol: float
    atol: float
    remaining: float
    worst: list[tuple[Any, ...]]
    out_of_range: int
    range_losses: list[tuple[text.Line, int]]
    clues: list[str]


def _rounded_up(value: float) -> float:
    """To two digits."""
    if not math.isfinite(value) or float(f"{value:.2g}") == value:
        return value
    exponent = math.floor(math.log10(value)) - 1
    return float(f"{math.floor(value / 10.0**exponent) + 1}e{exponent}")


class Comparison(text.Report):
    """True if it is `explained`. `str()` says where and by how much it is not."""

    def __init__(
        self, output: Output, found: _Found, marks: Array, sources: list[str], tiles: Callable[[], Array]
    ) -> None:
        self._output, self._found, self._marks, self._sources, self._tiles = (
            output,
            found,
            marks,
            sources,
            tiles,
        )
        self.explained = found.unexplained == 0
        """Whether rounding accounts for every difference."""
        self.rtol = _rounded_up(found.rtol)
        """With `atol`, the tolerance that rounding alone needs."""
        self.atol = _rounded_up(found.atol)

    def __bool__(self) -> bool:
        return self.explained

    @functools.cached_property
    def unexplained(self) -> Array:
        """A bool for each element."""
        return np.asarray(self._marks >= _core.UNEXPLAINED)

    def _verdict(self) -> str:
        found, name, size = self._found, f"`{self._output.name}`", self._output.size
        if not self.explained:
            return f"Not explained: {found.unexplained:,} of the {size:,} elements of {name} differ by more than rounding."
        if not found.different:
            return f"Explained: {name} equals the reference."
        return (
            f"Explained: {found.different:,} of the {size:,} elements of {name} differ, "
            f"by up to {found.largest:.2g}, and rounding accounts for all."
        )

    def _mismatch(self, each: _Mismatch) -> Iterator[str]:
        dtype = self._output.dtype
        element = self._output.element(np.unravel_index(each.flat, self._output.shape))
        difference = abs(each.actual - each.expected)
        by = (
            f": off by {difference:.3g}, where rounding explains {each.allowed:.2g}"
            if math.isfinite(difference)
            else ""
        )
        yield f"  {element} is {text.number(each.actual, dtype)}, not {text.number(each.expected, dtype)}{by}"
        if each.store is not None:
            yield f"    stored by {text.place(each.store)}, {printable(each.occasion)}"

    def _lines(self) -> Iterator[str]:
        found = self._found
        yield self._verdict()
        if found.clues:
            yield "They lie"
            yield from (f"  {clue}" for clue in found.clues)
        elif not self.explained and found.unexplained < self._output.size:
            yield "They keep to no core, tile, tail or lane."
        if found.worst:
            yield "The worst:"
        for each in found.worst:
            yield from self._mismatch(_Mismatch(*each))
        yield from self._sources
        if found.out_of_range:
            yield f"{found.out_of_range:,} of them would be right if no number overflowed, saturated or became NaN, as at"
            yield from (
                f"  {text.quoted(line)}  ({DTYPES[dtype].name})" for line, dtype in found.range_losses
            )
        if found.unknown:
            yield (
                f"{found.unknown:,} that differ could not be judged, and count as explained: "
                "they depend on a comparison, an index or bits that rounding has changed."
            )
        if found.remaining and self.explained:
            yield (
                f"Without any rounding the kernel would still differ by up to {found.remaining:.2g}. "
                "That is within its noise, but its formula or a constant is not quite the reference's."
            )
        if found.different:
            yield f"Rounding alone needs rtol={self.rtol:g}, atol={self.atol:g}."

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        from pypto_pro._recording import error_map

        return error_map.html(self._output.name, str(self), self._marks, self._tiles())


def _reference(expected: Any, output: Output) -> tuple[Array, str]:
    """As a NumPy array, with the name of the dtype that it had."""
    name = str(getattr(expected, "dtype", "")).removeprefix("torch.")
    if hasattr(expected, "detach"):
        expected = expected.detach().cpu()
        expected = (
            (expected.double() if expected.is_floating_point() else expected)
            .resolve_conj()
            .resolve_neg()
            .numpy()
        )
    values = np.asarray(expected)
    if values.dtype.kind not in "biuf" and not np.can_cast(values.dtype, np.float64):
        raise TypeError(f"a reference must hold real numbers, not {values.dtype}")
    if values.shape != output.shape:
        raise ValueError(
            f"the reference has the shape {values.shape}, but `{output.name}` has {output.shape}; "
            "reshape it, or compare a view of the output"
        )
    return values, name or values.dtype.name


def compare(core: _core.Recording, output: Output, expected: Any, tiles: Callable[[], Array]) -> Comparison:
    values, dtype = _reference(expected, output)
    are_long = values.dtype.kind in "iu" and output.dtype.bits() == 64
    marks = np.empty(output.shape, np.uint8)
    found = _Found(
        *core.compare(
            output.core,
            np.ascontiguousarray(values, np.float64),
            np.ascontiguousarray(values, np.int64) if are_long else None,
            dtype,
            marks,
        )
    )
    sources = []
    if first := next(
        (each for each in map(_Mismatch._make, found.worst) if not math.isfinite(each.actual)), None
    ):
        element = output.element(np.unravel_index(first.flat, output.shape))
        try:
            sources = history.History(element, core.why(output.core, first.flat)).sources()
        except _core.RecordingTooLarge as error:
            sources = [f"{element} is not traced: {error}"]
    return Comparison(output, found, marks, sources, tiles)


def number_tiles(core: _core.Recording, output: Output) -> Array:
    numbers = np.empty(output.shape, np.int32)
    core.number_tiles(output.core, numbers)
    return numbers
