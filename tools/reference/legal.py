"""Tables of the combinations that an operation accepts, found by offering each one to its binder."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

from pypto_pro import _core
from pypto_pro._dtypes import DTYPES, ENUMS
from pypto_pro._frontend.lowering import lower
from pypto_pro._operations import find_operation

_Row = tuple[tuple[int, ...], ...]
"""For each axis, the positions of some of its values."""
_FEW = 5
_CONSTANTS: dict[str, Any] = {
    **ENUMS,
    **ENUMS["MemorySpace"].__members__,
    **ENUMS["TensorLayout"].__members__,
    **{dtype.name: dtype for dtype in DTYPES},
    # The two that are left out are only names: no tile or register operation computes with them.
    "DTYPES": [dtype for dtype in DTYPES if dtype.name not in ("FP4", "HF4")],
}


class _Probe:
    """Has each operation as an attribute, and makes operands."""

    def __init__(self, builder: _core.Builder) -> None:
        self._builder = builder

    def __getattr__(self, name: str) -> Any:
        return functools.partial(self._call, name)

    def _call(self, name: str, /, *args: Any, **keywords: Any) -> Any:
        operation = find_operation(name)
        assert operation is not None, name
        given, named = ([lower(self._builder, value) for value in each] for each in (args, keywords.values()))
        return next(iter(self._builder.call(operation.record, given, list(keywords), named, [])), None)

    def tile(
        self, dtype: Any, space: Any = None, layout: Any = None, shape: Any = (64, 64), pad: Any = None
    ) -> Any:
        fields = (shape, dtype, space, None, layout, None, pad, None)
        tile_type = self._builder.config("TileType", [lower(self._builder, field) for field in fields])
        return self.make_tile(tile_type, addr=0)

    def tensor(self, dtype: Any, layout: Any = _CONSTANTS["ND"], shape: Any = (64, 64)) -> Any:
        return self._builder.add_parameter(
            _core.Type(_core.Kind.TENSOR, dtype.value, shape, layout.value), "x"
        )

    def value(self, kind: Any, dtype: Any) -> Any:
        return self._builder.variable(_core.Type(kind, dtype.value))


def _accepts(call: CodeType, operation: str, values: dict[str, Any], on_cube: bool) -> bool:
    builder = _core.Builder("", False)
    builder.begin_program(on_cube)
    probe = _Probe(builder)
    scope = {
        "op": getattr(probe, operation),
        "Tile": probe.tile,
        "Tensor": probe.tensor,
        "Register": functools.partial(probe.value, _core.Kind.REGISTER),
        "Mask": functools.partial(probe.value, _core.Kind.MASK),
        "Scalar": functools.partial(probe.value, _core.Kind.SCALAR),
    }
    in_body = operation.startswith(("vf.", "simt."))
    if in_body:
        tiles = {dtype: probe.tile(dtype) for dtype in values.values() if "Tile" in call.co_names}
        builder.begin_body("", _core.WARP_SIZE if operation.startswith("simt.") else None)
        scope["Tile"] = lambda dtype: builder.pass_argument(tiles[dtype])
    with contextlib.suppress(_core.Rejection):
        eval(call, _CONSTANTS | scope | values | {"pl": probe})
        if in_body:
            builder.end_body()
        return builder.end_program() is None
    return False


def _merged(rows: list[_Row]) -> list[_Row]:
    """Joins rows that differ in one axis only, from the last axis to the first."""
    for axis in reversed(range(len(rows[0]))):
        groups: dict[_Row, list[int]] = {}
        for row in rows:
            groups.setdefault(row[:axis] + row[axis + 1 :], []).extend(row[axis])
        rows = [(*rest[:axis], tuple(members), *rest[axis:]) for rest, members in groups.items()]
    return rows


def listed(values: list[Any]) -> str:
    """Of dtypes it names those that are missing, if they are few."""
    missing = [dtype for dtype in _CONSTANTS["DTYPES"] if dtype not in values]
    if len(missing) > _FEW:
        return ", ".join(map(_name, values))
    return f"any but {', '.join(map(_name, missing))}" if missing else "any"


def _name(value: Any) -> str:
    if isinstance(value, tuple):
        return " ".join(map(_name, value))
    return getattr(value, "name", None) or f"`{value}`"


@dataclass(frozen=True)
class Table:
    caption: str
    text: str
    """A line `NAME = VALUES  # HEADING` for each column, and then the call, of `op` or of a `pl.` name."""

    def lines(self, operation: str) -> Iterator[str]:
        *columns, last = self.text.splitlines()
        call, axes, headings = compile(last, self.caption, "eval"), {}, []
        for column in columns:
            definition, _, heading = column.partition("  # ")
            name, _, values = definition.partition(" = ")
            axes[name] = list(eval(values, dict(_CONSTANTS)))
            headings.append(heading or f"`{name}`")
        sides = [False] if operation.startswith(("vf.", "simt.")) else [False, True]
        accepted: list[_Row] = []
        for choice in itertools.product(*map(enumerate, axes.values())):
            chosen = {name: value for name, (_, value) in zip(axes, choice, strict=True)}
            if any(_accepts(call, operation, chosen, on_cube) for on_cube in sides):
                accepted.append(tuple((index,) for index, _ in choice))
        assert accepted, f"nothing is accepted by {last}"
        rows = [
            [
                listed([values[index] for index in chosen])
                for values, chosen in zip(axes.values(), row, strict=True)
            ]
            for row in _merged(accepted)
        ]
        if len(axes) == 1:
            yield f"{self.caption}: {rows[0][0]}."
            return
        yield f"{self.caption}:\n\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|"
        yield from (f"| {' | '.join(row)} |" for row in rows)


@functools.cache
def markdown_of(table: Table, operation: str) -> str:
    return "\n".join(table.lines(operation))
