"""What an expression in a kernel can evaluate to.

A compile-time value is the Python object itself, and a run-time one is a `Value` of the core. The
classes here hold several of those, or mark a name that needs care when it is read.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pypto_pro import _core
from pypto_pro._annotations import TileType
from pypto_pro._core import Kind as Kind
from pypto_pro._core import Value as Value
from pypto_pro._dtypes import DTYPES, DataType
from pypto_pro._frontend import limits
from pypto_pro._locking import cached_property
from pypto_pro._record_layout import Field, RecordLayout


class Items(tuple[Any, ...]):
    """A tuple or list built in a kernel; with `names`, a named tuple. No other sequence holds run-time values."""

    names: tuple[str, ...]
    is_list: bool
    """Only Python can tell."""
    # Summaries of the elements, so that nothing has to walk nested tuples.
    size: int
    is_run_time: bool
    holds_tiles: bool
    # Where it was built. A run-time index into tiles works on copies of them that are taken there.
    mark: _core.Construct | None = None
    tables: dict[tuple[int, ...], Value]

    @classmethod
    def of(cls, items: Iterable[Any], names: tuple[str, ...] = (), *, is_list: bool = False) -> Items:
        made = cls(items)
        made.names, made.is_list, made.tables = names, is_list, {}
        made.size, made.is_run_time, made.holds_tiles = len(made), False, False
        for item in made:
            if isinstance(item, Items):
                made.size += item.size
                made.is_run_time |= item.is_run_time
                made.holds_tiles |= item.holds_tiles
            elif isinstance(item, _HOLDERS):
                made.is_run_time = True
                made.holds_tiles |= has_kind(item, Kind.TILE)
            elif isinstance(item, (tuple, list)):
                made.size += limits.count_items(item)
                limits.check_items(made.size)
        limits.check_items(made.size)
        return made

    @cached_property
    def handles(self) -> frozenset[Value]:
        return frozenset().union(*map(handles_in, self)) if self.is_run_time else frozenset()


@dataclass(frozen=True, eq=False)
class Keywords:
    """The `**` parameter of a decorator's wrapper, which can only be passed on."""

    values: dict[str, Any]


@dataclass(frozen=True, eq=False)
class TilePointer:
    """`tile + offset` in a vector function."""

    tile: Value
    offset: Any


@dataclass(frozen=True, eq=False)
class Record:
    value: Value
    layout: RecordLayout


@dataclass(frozen=True, eq=False)
class RecordArray:
    value: Value
    layout: RecordLayout
    length: int


@dataclass(frozen=True, eq=False)
class ArrayField:
    value: Value
    field: Field


class LocalArray(ArrayField):
    """Made by `pl.array`."""


@dataclass(frozen=True)
class Unusable:
    """A name, or a tuple's element, whose values on different paths cannot be joined. Only reading it is an error."""

    reason: str


NO_RESULT = Unusable("it was assigned a call that has no result")


@dataclass(eq=False)
class Watched:
    """A joined name that has not been read yet. A join only matters once it is."""

    value: Any
    sources: list[Watched] = field(default_factory=list)
    on_read: Callable[[], None] | None = None
    was_read: bool = False
    # The rest is for a name that is unbound where a loop starts, but may be bound by an earlier trip.
    first_arm: Any = None
    """What the first arm of a run-time `if` bound it to."""
    stand_ins: list[Any] = field(default_factory=list)
    """What it was taken to be on paths that do not bind it."""

    def read(self) -> Any:
        pending = [self]
        while pending:
            watched = pending.pop()
            if not watched.was_read:
                watched.was_read = True
                pending += watched.sources
                if watched.on_read is not None:
                    watched.on_read()
        return self.value


def peek(bound: Any) -> Any:
    return bound.value if isinstance(bound, Watched) else bound


class _Nothing:
    def __repr__(self) -> str:
        return "nothing"


# The result of a call that has none, and the binding of a name that has none.
NOTHING = _Nothing()

_HOLDERS = (Value, TilePointer, Record, RecordArray, ArrayField, Unusable, Keywords)


class Bindings(dict[str, Any]):
    """Names and their bindings, which can also be searched by value."""

    def __init__(self, bindings: Mapping[str, Any] | None = None) -> None:
        self._holders: dict[Value, dict[str, None]] = {}
        self.assign(bindings or {})

    def __setitem__(self, name: str, bound: Any) -> None:
        for handle in handles_in(peek(self.get(name))):
            del self._holders[handle][name]
        super().__setitem__(name, bound)
        for handle in handles_in(peek(bound)):
            self._holders.setdefault(handle, {})[name] = None

    def assign(self, bindings: Mapping[str, Any]) -> None:
        for name, bound in bindings.items():
            self[name] = bound

    def holders(self, handle: Value) -> Iterable[str]:
        """The names that hold it, alone or in a tuple."""
        return self._holders.get(handle, {})

    def aliases(self, handle: Value) -> Iterator[str]:
        return (name for name in self.holders(handle) if peek(self[name]) is handle)


def is_left_by_earlier_trip(bound: Any) -> bool:
    return isinstance(bound, Watched) and bound.value is NOTHING


def is_run_time(value: Any) -> bool:
    return value.is_run_time if isinstance(value, Items) else isinstance(value, _HOLDERS)


def any_run_time(*values: Any) -> bool:
    return any(map(is_run_time, values))


def handles_in(value: Any) -> Collection[Value]:
    """The run-time values in it that are no scalars, and so may have several names."""
    if isinstance(value, Items):
        return value.handles
    if isinstance(value, Record):
        return (value.value,)
    return (value,) if isinstance(value, Value) and value.kind is not Kind.SCALAR else ()


def is_list(value: Any) -> bool:
    return value.is_list if isinstance(value, Items) else isinstance(value, list)


def names_of(value: Any) -> tuple[str, ...]:
    """The fields of a named tuple, be it the language's or Python's."""
    return value.names if isinstance(value, Items) else getattr(value, "_fields", ())


def is_same(a: Any, b: Any) -> bool:
    """Whether one can stand for the other. Python's `==` takes 0.0 for -0.0 and 1 for True."""
    if a is b:
        return True
    if isinstance(a, Value) and isinstance(b, Value):
        return a.constant is not None and a.dtype == b.dtype and is_same(a.constant, b.constant)
    if type(a) is type(b) and isinstance(a, TileType):
        return is_same(a._values(), b._values())
    if isinstance(a, (tuple, list)) and isinstance(b, (tuple, list)):
        return len(a) == len(b) and names_of(a) == names_of(b) and all(map(is_same, a, b))
    return bool(_core.is_same(plain(a), plain(b)))


def has_kind(value: Any, *kinds: Kind) -> bool:
    return isinstance(value, Value) and value.kind in kinds


def is_register(value: Any) -> bool:
    return has_kind(value, Kind.REGISTER, Kind.MASK)


def may_change(value: Any) -> bool:
    """Whether each trip of a loop may give it another content. A register is written in place instead."""
    return has_kind(value, Kind.SCALAR, Kind.TILE, Kind.TENSOR, Kind.POINTER) and not value.invariant


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float))


def is_scalar(value: Any) -> bool:
    return is_number(value) or has_kind(value, Kind.SCALAR)


def constant_of(value: Any) -> Any:
    """The number behind a typed constant, such as `pl.const(1, pl.DT_INT32)`; anything else as it is."""
    constant = value.constant if isinstance(value, Value) else None
    return value if constant is None else constant


def dtype_of(value: Any) -> DataType:
    if isinstance(value, Value):
        return DTYPES[int(value.dtype)]
    if isinstance(value, bool):
        return DataType.BOOL
    if isinstance(value, float):
        return DataType.FP32
    return DataType.INT64 if value < 2**63 else DataType.UINT64


def family(dtype: DataType) -> str:
    return "float" if dtype.is_float() else "int" if dtype.is_int() else "bool"


def plain(value: Any) -> Any:
    """Turns the numbers of NumPy and the like into Python's."""
    if isinstance(value, (int, float, Value, tuple, list)):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    return (
        bool(value)
        if type(value).__module__ == "numpy" and type(value).__name__.startswith("bool")
        else value
    )


def describe(value: Any) -> str:
    if isinstance(value, Value):
        return str(value)
    if isinstance(value, Items) and value.names:
        return f"a named tuple with the fields .{', .'.join(value.names)}"
    if isinstance(value, (tuple, list)):
        return f"a tuple of {len(value)}"
    if isinstance(value, Unusable):
        return f"a value without a single type ({value.reason})"
    nouns = {
        TilePointer: "a tile pointer",
        Record: "a struct",
        RecordArray: "a struct array",
        ArrayField: "an array field",
        LocalArray: "an array",
        Keywords: "a ** parameter",
    }
    if type(value) in nouns:
        return nouns[type(value)]
    text = repr(value) if not isinstance(value, (dict, set)) else ""
    return f"`{text}`" if 0 < len(text) <= 40 else f"a {type(value).__name__}"
