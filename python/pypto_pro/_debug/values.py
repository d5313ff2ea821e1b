"""A stopped kernel's variables, as the Python and NumPy values that expressions work on."""

from __future__ import annotations

import builtins
import functools
import math
from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import CodeType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pypto_pro import _core
from pypto_pro._debug.scopes import Cell, Compound, Scope
from pypto_pro._dtypes import DTYPES, DataType, is_storage_only
from pypto_pro._frontend.values import ArrayField, Record, RecordArray, describe
from pypto_pro._record_layout import Field, RecordLayout

Array = NDArray[Any]


def _numpy_dtype(dtype: DataType) -> np.dtype[Any] | None:
    return (
        None
        if is_storage_only(dtype) or dtype.name == "BF16"
        else np.dtype(dtype.name.lower().replace("fp", "float"))
    )


def array_from_core(dtype: int, shape: Sequence[int], elements: bytes) -> Array:
    return np.frombuffer(elements, _numpy_dtype(DTYPES[dtype])).reshape(shape)


def _decoded(dtype: DataType, shape: Sequence[int], elements: bytes) -> Array:
    return array_from_core(*_core.widen(dtype.value, shape, elements))


class Memory(np.lib.mixins.NDArrayOperatorsMixin):
    """A tile or tensor. Indexing it, or passing it to NumPy, gives its elements in logical order."""

    description: str

    def elements(self, key: Any = ()) -> Array:
        raise NotImplementedError

    def writer(self, index: Sequence[int]) -> tuple[Any, ...] | None:
        raise NotImplementedError

    def address(self, index: Sequence[int]) -> tuple[int, int, int, int]:
        """The block or -1, the buffer, the bit and the dtype, as a recording names an element."""
        raise NotImplementedError

    def watch(self, number: int, index: Sequence[int]) -> None:
        raise NotImplementedError

    def __getitem__(self, key: Any) -> Any:
        return self.elements(key)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.elements(), dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.elements(), name)

    def __repr__(self) -> str:
        return f"<{self.description}>"

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        return getattr(ufunc, method)(*map(np.asarray, inputs), **keywords)


class Tile(Memory):
    def __init__(self, debugger: _core.Debugger, view: _core.TileView, description: str) -> None:
        self._debugger, self._view, self.description = debugger, view, description

    def elements(self, key: Any = ()) -> Array:
        return array_from_core(*self._debugger.read_tile(self._view))[key]  # type: ignore[no-any-return]

    def writer(self, index: Sequence[int]) -> tuple[Any, ...] | None:
        return self._debugger.tile_writer(self._view, list(index))  # type: ignore[no-any-return]

    def address(self, index: Sequence[int]) -> tuple[int, int, int, int]:
        return self._debugger.tile_element(self._view, list(index))  # type: ignore[no-any-return]

    def watch(self, number: int, index: Sequence[int]) -> None:
        self._debugger.watch_tile(number, self._view, list(index))


class Tensor(Memory):
    def __init__(
        self,
        debugger: _core.Debugger,
        argument: int,
        storage: memoryview,
        offset: int,
        dtype: int,
        shape: Sequence[int],
        strides: Sequence[int],
    ) -> None:
        self._debugger, self._argument, self._storage, self._offset = debugger, argument, storage, offset
        self._dtype, self._strides = DTYPES[dtype], strides
        self.shape = tuple(shape)
        self.description = f"a Tensor {list(shape)} of {self._dtype!r}"

    def elements(self, key: Any = ()) -> Array:
        storage: Any = self._storage
        dtype, offset, size = self._dtype, self._offset, self._dtype.bits() // 8
        if size == 0:
            storage, offset, size = _decoded(dtype, [2 * len(storage)], bytes(storage)), 8 * offset, 4
        raw = np.float32 if dtype.bits() == 4 else _numpy_dtype(dtype) or np.dtype(f"u{size}")
        try:
            whole = np.ndarray(self.shape, raw, storage, offset, [size * stride for stride in self._strides])
        except (ValueError, TypeError, OverflowError):
            raise IndexError("the tensor reaches outside its storage") from None
        # A copy, because the storage may go with the launch.
        chosen = np.array(whole[key])
        if dtype.bits() > 4 and _numpy_dtype(dtype) is None:
            chosen = _decoded(dtype, chosen.shape, chosen.tobytes())
        return chosen[()]

    def _bit_of(self, index: Sequence[int]) -> int:
        """From the start of the storage."""
        if len(index) != len(self.shape) or not all(
            -size <= i < size for i, size in zip(index, self.shape, strict=True)
        ):
            raise IndexError(f"{list(index)} is no element of {self.description}")
        flat = sum(
            i % size * stride for i, size, stride in zip(index, self.shape, self._strides, strict=True)
        )
        return 8 * self._offset + flat * self._dtype.bits()

    def writer(self, index: Sequence[int]) -> tuple[Any, ...] | None:
        return self._debugger.gm_writer(self._argument, self._bit_of(index) // 8)  # type: ignore[no-any-return]

    def address(self, index: Sequence[int]) -> tuple[int, int, int, int]:
        return (
            -1,
            0,
            8 * self._debugger.storage_address(self._argument) + self._bit_of(index),
            self._dtype.value,
        )

    def watch(self, number: int, index: Sequence[int]) -> None:
        self._debugger.watch_gm(number, self._argument, self._bit_of(index) // 8, -(-self._dtype.bits() // 8))


class Group(list[Tile]):
    """Has no `next()`, which would move the kernel's cursor."""

    cursor: int

    def current(self) -> Tile:
        return self[self.cursor % len(self)]

    def previous(self) -> Tile:
        return self[(self.cursor - 1) % len(self)]

    def __repr__(self) -> str:
        return (
            f"<a group of {len(self)}, now at slot {self.cursor % len(self)}: {self.current().description}>"
        )


def _field(field: Field, record: bytes) -> Any:
    shape = [] if field.length is None else [field.length]
    return _decoded(field.dtype, shape, record[field.offset :][: field.width * math.prod(shape)]).tolist()


def _record(layout: RecordLayout, record: bytes) -> SimpleNamespace:
    return SimpleNamespace(**{name: _field(field, record) for name, field in layout.fields.items()})


def from_core(debugger: _core.Debugger, found: tuple[Any, ...] | None, holder: Any = None) -> Any:
    match found:
        case ("scalar", elements):
            scalar = array_from_core(*elements)[()]
            return scalar if scalar.dtype.kind == "f" else scalar.item()
        case ("register", elements):
            return array_from_core(*elements)
        case ("tile", view):
            return Tile(debugger, *view)
        case ("tensor", *fields):
            return Tensor(debugger, *fields)
        case ("group", views, cursor):
            group = Group(Tile(debugger, *view) for view in views)
            group.cursor = cursor
            return group
        case ("record", record) if isinstance(holder, ArrayField):
            return _field(holder.field, record)
        case ("record", record) if isinstance(holder, RecordArray):
            return [_record(holder.layout, record[i * holder.layout.size :]) for i in range(holder.length)]
        case ("record", record) if isinstance(holder, Record):
            return _record(holder.layout, record)
    return Unreadable(describe(holder))


@dataclass(frozen=True, repr=False)
class Unreadable:
    description: str

    def __repr__(self) -> str:
        return f"<{self.description}>"


class Variables(Mapping[str, Any]):
    """The names of one frame, for one thread. Each is read when it is asked for."""

    def __init__(self, debugger: _core.Debugger, scope: Scope, core: int, depth: int, lane: int) -> None:
        self.scope = scope
        self._debugger = debugger
        self._frame = core, depth
        self._lane = lane

    def _read(self, binding: Any) -> Any:
        if isinstance(binding, Cell):
            found = self._debugger.variable(*self._frame, binding.index, self._lane)
            return from_core(self._debugger, found, binding.holder)
        if not isinstance(binding, Compound):
            return binding
        parts = map(self._read, binding.parts)
        return namedtuple("named", binding.names, rename=True)(*parts) if binding.names else tuple(parts)

    def __contains__(self, name: object) -> bool:
        return name in self.scope.names

    def __getitem__(self, name: str) -> Any:
        return self._read(self.scope.names[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.scope.names)

    def __len__(self) -> int:
        return len(self.scope.names)


@functools.lru_cache
def _compiled(expression: str) -> tuple[CodeType, set[str]]:
    code = compile(expression.strip(), "<expression>", "eval")
    mentioned: set[str] = set()
    pending = [code]
    while pending:
        inner = pending.pop()
        mentioned.update(inner.co_names)
        pending += (constant for constant in inner.co_consts if isinstance(constant, CodeType))
    return code, mentioned


def evaluate(expression: str, *namespaces: Mapping[str, Any]) -> Any:
    """Earlier namespaces win. Only the names that the expression mentions are read."""
    code, mentioned = _compiled(expression)
    names = {"np": np, "__builtins__": builtins}
    for name in mentioned:
        if (
            namespace := next((namespace for namespace in namespaces if name in namespace), None)
        ) is not None:
            names[name] = namespace[name]
    with np.errstate(all="ignore"):
        return eval(code, names)


def brief(value: Any) -> str:
    """On one line."""
    if isinstance(value, np.ndarray):
        if value.dtype == bool:
            return f"{brief(value.astype(int))}, {value.sum()} of {value.size} set"
        return np.array2string(value, max_line_width=10**6, threshold=8, edgeitems=3).replace("\n", "")
    if type(value) is tuple:
        return f"({', '.join(map(brief, value))}{',' * (len(value) == 1)})"
    return str(value) if isinstance(value, np.generic) else repr(value)


def kind_of(value: Any) -> str:
    if isinstance(value, (Memory, Group, Unreadable)):
        return repr(value)[1:-1]
    if isinstance(value, np.ndarray):
        return f"an array {list(value.shape)} of {value.dtype}"
    return type(value).__name__


def full(value: Any, threshold: int = 256) -> str:
    if isinstance(value, Memory):
        return f"{value.description}\n{full(value.elements(), threshold)}"
    if not isinstance(value, np.ndarray):
        return brief(value)
    return np.array2string(
        value.astype(int) if value.dtype == bool else value, max_line_width=110, threshold=threshold
    )
