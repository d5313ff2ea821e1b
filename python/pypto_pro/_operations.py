"""The objects that stand for operations in ordinary Python."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from pypto_pro import _core
from pypto_pro._errors import InvalidOperation
from pypto_pro._rejections import BuildError, refusal

# Names that are syntax, so that the frontend handles them and the operation table does not.
SPECIAL_FORMS = (
    "range",
    "section_vector",
    "section_cube",
    "struct",
    "struct_array",
    "make_tuple",
    "simt.launch",
)
UNLISTED_FORMS = ("constexpr", "vf.reg_tensor", "vf.mask_reg", "vf.mask_tensor")


class Operation:
    """Something that a kernel calls. Kernels are compiled from their source, so Python never runs it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.record = _core.find_op(name)
        self.on_host: Callable[..., Any] | None = None
        self.__name__ = name.rpartition(".")[2]
        self.__doc__ = self.record.summary if self.record else None

    def __call__(self, *args: object, **keywords: object) -> Any:
        if self.on_host is not None:
            return self.on_host(*args, **keywords)
        raise refusal(
            BuildError,
            InvalidOperation,
            f"{self} can only be used inside a kernel",
            "call it from a function marked @pl.jit or @pl.vector_function, and launch that kernel",
        )

    def __repr__(self) -> str:
        return self.name if self.name.startswith("vf.") else f"pl.{self.name}"


@functools.cache
def _listings() -> dict[str, bool]:
    """Each name of the language, and whether it is an attribute outside kernels too."""
    names = dict.fromkeys(SPECIAL_FORMS, True) | dict.fromkeys(UNLISTED_FORMS, False)
    for _, _, ops in _core.op_families():
        names |= {name: not op.unlisted for op in ops if not op.internal for name in op.names}
    return names


@functools.cache
def find_operation(name: str) -> Operation | None:
    return Operation(name) if name in _listings() else None


def operations_under(prefix: str) -> dict[str, Any]:
    """The listed operations directly below `prefix`, such as `"vf."`, by their last name."""
    names = (
        name[len(prefix) :] for name, listed in _listings().items() if listed and name.startswith(prefix)
    )
    return {name: find_operation(prefix + name) for name in names if "." not in name}


class Namespace:
    """`pl.system`, `pl.simt`, `pl.mutex` and `pl.Vf`."""

    def __init__(self, prefix: str, **extras: object) -> None:
        self._prefix = prefix
        vars(self).update(operations_under(prefix), **extras)

    def __repr__(self) -> str:
        return "vf" if self._prefix == "vf." else f"pl.{self._prefix[:-1]}"


VF = Namespace("vf.")
