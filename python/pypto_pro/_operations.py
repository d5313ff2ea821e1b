"""The objects that stand for operations in ordinary Python."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from typing import Any

from pypto_pro import _core
from pypto_pro._errors import InvalidOperation
from pypto_pro._rejections import BuildError, refusal


class Form(enum.Enum):
    """Names that are syntax, so that the frontend handles them and the operation table does not."""

    RANGE = "range"
    SECTION_VECTOR = "section_vector"
    SECTION_CUBE = "section_cube"
    STRUCT = "struct"
    STRUCT_ARRAY = "struct_array"
    ARRAY = "array"
    MAKE_TUPLE = "make_tuple"
    LAUNCH = "simt.launch"
    CONSTEXPR = "constexpr"
    REGISTER_KIND = "vf.reg_tensor"
    MASK_KIND = "vf.mask_reg"
    MASK_TENSOR_KIND = "vf.mask_tensor"


_UNLISTED_FORMS = (Form.CONSTEXPR, Form.REGISTER_KIND, Form.MASK_KIND, Form.MASK_TENSOR_KIND)
SPECIAL_FORMS = tuple(form.value for form in Form if form not in _UNLISTED_FORMS)
_SIDES: dict[Form | None, str] = {Form.SECTION_VECTOR: "vector", Form.SECTION_CUBE: "cube"}
_BUILTINS: dict[str, Callable[..., Any]] = {"min": min, "max": max}
# The parameter of an operation that prints the text of its first argument.
SOURCE_PARAMETER = "_source"


class Operation:
    """Something that a kernel calls. Kernels are compiled from their source, so Python never runs it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.record = _core.find_op(name)
        self.form = None if self.record else Form(name)
        self.side = _SIDES.get(self.form)
        """Of the section that it opens."""
        self.builtin = _BUILTINS.get(name)
        """The function of Python's that means the same."""
        params = self.record.params if self.record else []
        self.quotes_argument = any(SOURCE_PARAMETER in param.names for param in params)
        self.updates_element = bool(params) and params[0].written and self.record.domains == ["threads"]
        """As an atomic does, whose first argument is a subscript that is not read."""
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
    names = {form.value: form not in _UNLISTED_FORMS for form in Form}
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
