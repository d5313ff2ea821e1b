"""Cheap tests that Python objects have not changed. `_core.guards_hold` makes them."""

from __future__ import annotations

import array
import builtins
import collections
import contextlib
import enum
import functools
import math
import numbers
import sys
from collections.abc import Callable, Iterable, Iterator
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from pypto_pro import _core
from pypto_pro._frontend.definitions import codes_in

# A function, its arguments and what it must return. Or None, a list or a dict, and a copy of that.
Guard = tuple[Callable[..., Any] | None, tuple[Any, ...], Any]

_LIBRARIES = sys.stdlib_module_names | {"numpy", "torch", "ml_dtypes", "pypto_pro"}
_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, _core.Value})
# How many entries of a container, and how many bytes of an array, take as long to compare as one guard.
_ENTRIES_PER_GUARD = 4
_BYTES_PER_GUARD = 256


@functools.cache
def _is_library_module(name: str) -> bool:
    package = name.partition(".")[0]
    if package not in _LIBRARIES or package not in sys.modules:
        return False
    # A user's module may have the name of a standard one.
    file = getattr(sys.modules[package], "__file__", None)
    standard = (functools.__file__ or "").rpartition("functools")[0]
    return package not in sys.stdlib_module_names or file is None or file.startswith(standard)


def is_library(owner: FunctionType | ModuleType | type) -> bool:
    """Whether it is no code of the user's, so that it holds no kernel code and none of the user's constants."""
    if isinstance(owner, FunctionType):
        return _is_library_module(str(owner.__globals__.get("__name__")))
    return _is_library_module(owner.__name__ if isinstance(owner, ModuleType) else str(owner.__module__))


def closure_of(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return values


def is_array(value: Any) -> bool:
    return hasattr(type(value), "__array__") and hasattr(value, "tolist") and hasattr(value, "shape")


def content_of(values: Any) -> Any:
    """Of a NumPy array or a torch tensor."""
    return (
        tuple(values.shape),
        str(values.dtype),
        values.tobytes() if hasattr(values, "tobytes") else values.tolist(),
    )


def _array_bytes(values: Any) -> Any:
    return values.shape, values.tobytes()


def guard_of_call(function: Callable[..., Any], *args: Any) -> Guard:
    return function, args, function(*args)


def guard_of_content(value: Any) -> Guard | None:
    """For a container that can change; not for the objects in it."""
    if isinstance(value, (list, dict)):
        return None, (value,), list.copy(value) if isinstance(value, list) else dict(dict.items(value))
    if isinstance(value, (set, collections.deque, bytearray, array.array)):
        return guard_of_call(list, value)
    if is_array(value) and not isinstance(value, numbers.Number):
        with contextlib.suppress(Exception):  # as for a tensor that has no data
            return guard_of_call(_array_bytes if hasattr(value, "tobytes") else content_of, value)
    return None


def _cost(value: Any) -> float:
    """Of guarding its content, in guards. A list's is a memcmp, which is made for its own sake anyway."""
    if isinstance(value, (dict, set, collections.deque, bytearray, array.array)):
        return len(value) / _ENTRIES_PER_GUARD
    if is_array(value):
        return float(value.nbytes / _BYTES_PER_GUARD if hasattr(value, "tobytes") else math.prod(value.shape))
    return 0


def _function_guards(function: FunctionType) -> Iterator[Guard]:
    yield from (
        guard_of_call(getattr, function, name) for name in ("__code__", "__defaults__", "__kwdefaults__")
    )
    names = function.__globals__
    for name in {name for code in codes_in(function.__code__) for name in code.co_names}:
        if name in names or name in vars(builtins):  # which a global may come to shadow
            yield guard_of_call(dict.get, names, name)


def _attribute_guards(value: Any) -> Iterator[Guard]:
    if isinstance(value, FunctionType):
        yield from () if is_library(value) else _function_guards(value)
    elif isinstance(value, (type, ModuleType)):
        names = {} if is_library(value) else vars(value)
        for name in list(names):
            if not name.startswith("__") or isinstance(names[name], FunctionType):
                yield guard_of_call(names.get, name)
        if names:  # a new attribute may shadow a base's, or the default of a `getattr`
            yield guard_of_call(len, names)
    else:
        for cls in type(value).__mro__:
            slots = vars(cls).items() if "__slots__" in vars(cls) else ()
            for name, member in slots:
                if isinstance(member, MemberDescriptorType):
                    yield guard_of_call(getattr, value, name, None)


def _parts(value: Any) -> Iterable[Any]:
    """What it refers to, other than by a guarded attribute."""
    if isinstance(value, FunctionType):
        # The cells themselves have no guards, since an enclosing function's locals may be rebound.
        return *closure_of(value).values(), None if is_library(value) else vars(value)
    if isinstance(value, (MethodType, BuiltinFunctionType)):
        return value.__self__, getattr(value, "__func__", None)
    if isinstance(value, (staticmethod, classmethod, property)):
        return [value.fget if isinstance(value, property) else value.__func__]
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, (type, ModuleType)):
        return getattr(value, "__bases__", ())
    if isinstance(value, enum.Enum):
        return () if is_library(type(value)) else (type(value), value.value)
    parts: list[Any] = [type(value)]
    if isinstance(value, (tuple, list, set, frozenset, collections.deque, dict)):
        items = (*value, *value.values()) if isinstance(value, dict) else value
        parts += () if _ATOMS.issuperset(map(type, items)) else items
    if not isinstance(value, tuple) and isinstance(attributes := getattr(value, "__dict__", None), dict):
        parts.append(attributes)
    return parts


def is_atom(value: Any) -> bool:
    return type(value) in _ATOMS


def guards_of(root: Any, budget: float) -> list[Guard] | None:
    """For all that Python code can reach from `root`. None if they would cost more than `budget` guards."""
    guards: list[Guard] = []
    pending, seen = [root], {}
    while pending:
        value = pending.pop()
        if is_atom(value) or id(value) in seen:
            continue
        seen[id(value)] = value
        if len(guards) > (budget := budget - _cost(value)):
            return None
        attributes = list(_attribute_guards(value))
        guards += filter(None, [guard_of_content(value), *attributes])
        pending += (*_parts(value), *(expected for _, _, expected in attributes))
    return guards
