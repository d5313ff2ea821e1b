"""What `why` returns."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pypto_pro._dtypes import DTYPES
from pypto_pro._recording import text
from pypto_pro._recording.arrays import Array
from pypto_pro._text import printable


class _Node(NamedTuple):
    """See src/recording/history/tree.h."""

    value: float | None
    dtype: int
    role: str
    what: str
    line: text.Line | None
    where: str
    moves: list[text.Line]
    children: list[tuple[Any, ...]]
    is_cut: bool

    @property
    def number(self) -> str:
        return "" if self.value is None else text.number(self.value, DTYPES[self.dtype])


def _moves(node: _Node, file: str) -> str:
    places = [str(line[1]) if line[0] == file else text.place(line) for line in node.moves]
    return f"moved by line{'s' * (len(places) > 1)} {', '.join(places)}" if places else ""


def _branch(node: _Node, first: str, rest: str, file: str, above: _Node) -> Iterator[str]:
    """Names a line, and who ran it, only where that differs from the node above."""
    head = " ".join(filter(None, [node.role, node.number]))
    head = printable(f"{head}{(', ' if node.line else ' = ') if node.what and head else ''}{node.what}")
    details = [printable(node.where) if node.where != above.where else "", _moves(node, file)]
    remark = f"  ({'; '.join(filter(None, details))})" if any(details) else ""
    line = f"  {text.quoted(node.line)}" if node.line and node.line != above.line else ""
    yield f"{first}{head}{line}{remark}"
    if node.is_cut:
        yield f"{rest}└─ ..."
    for count, child in enumerate(node.children, 1):
        fork, stem = ("└─ ", "   ") if count == len(node.children) else ("├─ ", "│  ")
        yield from _branch(_Node(*child), rest + fork, rest + stem, file, node if node.line else above)


def _extent(name: str, indices: Array) -> str:
    """As `x[3, 0:64]`."""
    low, high = indices.min(0), indices.max(0) + 1
    box = ", ".join(str(a) if b == a + 1 else f"{a}:{b}" for a, b in zip(low, high, strict=True))
    is_whole = len(indices) == math.prod(int(size) for size in high - low)
    return f"{name}[{box}]" if is_whole else f"{len(indices):,} elements of {name}[{box}]"


class History(text.Report):
    """How one element came about. `str()` is a tree."""

    def __init__(self, element: str, found: Sequence[Any]) -> None:
        root, self._sources, self._stored, lines, inputs = found
        self._element, self._root = element, _Node(*root)
        self._file = (self._root.moves[-1] if self._root.moves else self._root.line or ("", 0))[0]
        self.value: float = self._root.value or 0.0
        self.lines: set[int] = {number for _, number in lines}
        """The lines that its value passed through, with those of the indices and masks that steered it."""
        self._indices: dict[str, Array] = {}
        addresses: dict[str, int] = {}
        for launch, name, address, flat, rank in inputs:
            if addresses.setdefault(name, address) != address:
                name = f"{name} of launch {launch + 1}"
            indices = np.frombuffer(flat, np.int64).reshape(-1, rank) if rank else np.zeros((1, 0), np.int64)
            if name in self._indices:
                indices = np.unique(np.concatenate([self._indices[name], indices]), axis=0)
            self._indices[name] = indices

    @functools.cached_property
    def inputs(self) -> dict[str, set[tuple[int, ...]]]:
        """For each parameter that it depends on, the indices of those elements."""
        return {name: set(map(tuple, indices.tolist())) for name, indices in self._indices.items()}

    def sources(self) -> list[str]:
        """Where a NaN or an infinity in it arose."""
        lines: list[str] = []
        for node in map(_Node._make, self._sources):
            kind = "The NaN" if math.isnan(node.value or 0) else "The infinity"
            subject = f"{kind} behind that" if lines else f"{kind} in {self._element}"
            if node.line is None:
                lines.append(printable(f"{subject} is {node.what}."))
                continue
            operands = " and ".join(filter(None, (_Node(*child).number for child in node.children)))
            lines.append(
                printable(f"{subject} arose{f' from {operands}' if operands else ''} ({node.where}) at")
            )
            lines.append(f"  {text.quoted(node.line)}")
        return lines

    def _lines(self) -> Iterator[str]:
        root = self._root
        title = printable(f"{self._element} = {root.number}")
        if root.line is None and not root.moves:
            yield f"{title}, as it was before: the kernel has not written it."
            return
        yield f"{title}, stored by {printable(self._stored)}" if self._stored else title
        yield from self.sources()
        yield from _branch(root, "└─ ", "   ", self._file, root._replace(line=None, where=self._stored))
        extents = [_extent(name, indices) for name, indices in self._indices.items()]
        yield printable(f"It depends on {', '.join(extents) or 'no element of an argument'}.")

    def __str__(self) -> str:
        return "\n".join(self._lines())
