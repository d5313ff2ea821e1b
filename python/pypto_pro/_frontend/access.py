"""Attributes and subscripts."""

from __future__ import annotations

import ast
import operator
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from pypto_pro._dtypes import DTYPES
from pypto_pro._errors import InvalidOperation, InvalidShape, InvalidType, NotSupported, OutOfRange
from pypto_pro._frontend import names, plans, records
from pypto_pro._frontend.context import Context, Domain
from pypto_pro._frontend.values import (
    ArrayField,
    Items,
    Kind,
    Record,
    RecordArray,
    Unusable,
    Value,
    constant_of,
    describe,
    dtype_of,
    has_kind,
    is_list,
    is_run_time,
    is_same,
    is_scalar,
    plain,
)
from pypto_pro._operations import VF, Namespace, find_operation
from pypto_pro._rejections import ParserSyntaxError, ParserTypeError, UnsupportedFeatureError, suggestion


def _language_attribute(context: Context, owner: Any, prefix: str, name: str) -> Any:
    found = VF if not prefix and name == "vf" else find_operation(prefix + name) or getattr(owner, name, None)
    if found is None:
        spelled = f"{owner!r}." if prefix else "pl."
        context.reject(
            ParserSyntaxError,
            InvalidOperation,
            f"there is no {spelled}{name}",
            suggestion(name, dir(owner), spelled),
        )
    return found


def _axes(owner: Any, name: str) -> tuple[str, int] | None:
    """The operation behind `shape` or `valid_shape`, and the number of axes."""
    if name == "shape" and has_kind(owner, Kind.TENSOR, Kind.TILE):
        return "dim", len(owner.type.shape)
    if name == "valid_shape" and has_kind(owner, Kind.TILE):
        return "valid_extent", len(owner.type.shape)
    return None


def attribute(context: Context, owner: Any, name: str) -> Any:
    if isinstance(owner, Namespace):
        return _language_attribute(context, owner, owner._prefix, name)
    if isinstance(owner, ModuleType) and owner.__name__ == "pypto_pro.language":
        return _language_attribute(context, owner, "", name)
    if isinstance(owner, Record):
        return records.read_field(context, owner, name)
    if isinstance(owner, Items) and owner.names:
        if name not in owner.names:
            context.reject(
                UnsupportedFeatureError,
                InvalidShape,
                f"this named tuple has no field `{name}`",
                f"it has {', '.join(owner.names)}",
            )
        return names.usable(context, owner[owner.names.index(name)], f"the field `{name}`")
    if axes := _axes(owner, name):
        return Items.of(context.emit(axes[0], owner, axis) for axis in range(axes[1]))
    if is_run_time(owner):
        context.unsupported(
            f"{describe(owner)} has no attribute `{name}`", suggestion(name, ["shape", "valid_shape"])
        )
    try:
        return context.recorder.read(context.site(), getattr, owner, name)
    except AttributeError:
        context.unsupported(f"{describe(owner)} has no attribute `{name}`", suggestion(name, dir(owner)))


def evaluate_attribute(context: Context, node: ast.Attribute) -> Any:
    return attribute(context, context.evaluate(node.value), node.attr)


def evaluate_slice(context: Context, node: ast.Slice) -> slice:
    return slice(*(part and context.evaluate(part) for part in (node.lower, node.upper, node.step)))


def evaluate_subscript(context: Context, node: ast.Subscript) -> Any:
    if isinstance(node.value, ast.Attribute) and not isinstance(node.slice, ast.Slice):
        owner = context.evaluate(node.value.value)
        if axes := _axes(owner, node.value.attr):
            return context.emit(axes[0], owner, context.evaluate(node.slice))
        container = attribute(context, owner, node.value.attr)
    else:
        container = context.evaluate(node.value)
    return subscript(context, container, context.evaluate(node.slice))


def indices_of(index: Any) -> Sequence[Any]:
    return index if isinstance(index, (tuple, list)) else [index]


def _slice(context: Context, container: Value, indices: Sequence[Any]) -> Any:
    if container.kind is Kind.TENSOR:
        context.reject(
            ParserSyntaxError,
            NotSupported,
            "a Tensor cannot be sliced",
            "give offsets to pl.load or pl.store, or make a view with pl.make_tensor",
        )
    if context.domain is not Domain.KERNEL:
        indices = [slice(None)] * 2  # the core's objection to the place comes first
    if len(indices) > 2:
        context.reject(ParserTypeError, InvalidShape, f"a tile has two axes, not {len(indices)}")
    if len(indices) < 2 or not all(isinstance(index, slice) for index in indices):
        context.reject(
            ParserSyntaxError,
            InvalidShape,
            "a tile is sliced on both axes",
            "write tile[a:b, c:d]; for one row, tile[i:i + 1, :]",
        )
    if not all(index.step is None or is_same(constant_of(index.step), 1) for index in indices):
        context.reject(
            ParserSyntaxError,
            NotSupported,
            "a tile's slice cannot have a step",
            "a slice is a window of adjacent rows and columns; pick others with pl.gather or in a loop",
        )
    return context.emit(
        "slice", container, *(bound for index in indices for bound in (index.start, index.stop))
    )


def _slot(context: Context, group: Value, index: Any) -> Any:
    if context.builder.guard is not None and is_run_time(constant_of(index)):
        index = context.emit("index.check", index, None, group.type.count)  # 0 where Python would not come
    return context.emit("group.index", group, index)


def subscript(context: Context, container: Any, index: Any) -> Any:
    if has_kind(container, Kind.TILE, Kind.TENSOR):
        indices = indices_of(index)
        if any(isinstance(item, slice) for item in indices):
            return _slice(context, container, indices)
        return context.emit("element.get", container, *indices)
    if isinstance(index, slice) and is_run_time(container) and not isinstance(container, (tuple, list)):
        context.unsupported(f"{describe(container)} cannot be sliced")
    if has_kind(container, Kind.GROUP):
        return _slot(context, container, index)
    if isinstance(container, (RecordArray, ArrayField)):
        return records.element(context, container, index)
    if isinstance(container, (tuple, list)):
        return _tuple_element(context, container, constant_of(index))
    if is_run_time(container) or is_scalar(container) or is_run_time(index):
        hint = "make a view with pl.make_tensor first" if has_kind(container, Kind.POINTER) else ""
        context.reject(
            ParserTypeError,
            InvalidType,
            f"{describe(container)} cannot be indexed by {describe(index)}",
            hint,
        )
    return context.recorder.read(context.site(), operator.getitem, container, index)


def _tuple_element(context: Context, items: Sequence[Any], index: Any) -> Any:
    if isinstance(index, slice):
        bounds = map(constant_of, (index.start, index.stop, index.step))
        return Items.of(items[slice(*bounds)], is_list=is_list(items))
    if isinstance(index, (tuple, list)):
        context.reject(
            ParserSyntaxError, InvalidShape, "a tuple takes one index", "for a nested tuple write t[i][j]"
        )
    if not is_scalar(index) or dtype_of(index).is_float():
        context.reject(ParserTypeError, InvalidType, f"an index must be an integer, not {describe(index)}")
    if not items or (isinstance(index, int) and not -len(items) <= index < len(items)):
        context.reject(
            ParserSyntaxError, OutOfRange, f"index {describe(index)} is outside a tuple of {len(items)}"
        )
    if not isinstance(index, int):
        return _pick(context, items, [plain(item) for item in items], index, ())
    if index < 0:
        context.note_portability("a negative index into a tuple")
    return names.usable(context, plain(items[index]), "this element")


def _pick(
    context: Context, whole: Sequence[Any], choices: list[Any], index: Value, path: tuple[int, ...]
) -> Any:
    """Chooses by a run-time index among `choices`, which are at `path` within each element of `whole`."""
    if all(map(is_scalar, choices)) and any(dtype_of(item).is_int() for item in choices):
        # Or the join would cut the integers down to a BOOL that comes first.
        choices = [plans.widened_bool(context, item) for item in choices]
    plan = plans.plan_for(context, choices, share=False)
    has_none = any(item is None for item in choices)
    mixes_families = all(map(is_scalar, choices)) and len({dtype_of(item).is_float() for item in choices}) > 1
    if isinstance(plan, plans.Parts) and not plan.is_pointer and not has_none:
        columns = enumerate(zip(*(map(plain, choice) for choice in choices), strict=True))
        return Items.of(
            (_pick(context, whole, list(column), index, (*path, i)) for i, column in columns), plan.names
        )
    if not isinstance(plan, plans.Slot) or mixes_families or has_none:
        if path and all(item is choices[0] for item in choices):
            return choices[0]
        reason = "one of its elements is None" if has_none else "its elements differ in type"
        reason = plan.reason if isinstance(plan, Unusable) else reason
        context.reject(
            ParserTypeError,
            InvalidType,
            f"this tuple cannot take a run-time index: {reason}",
            "all elements must be scalars of one dtype, tiles of one type, or structs",
        )
    if plan.type.kind is Kind.TILE and context.domain is Domain.KERNEL:
        return _slot(context, _tile_table(context, whole, choices, path), index)
    if plan.may_be_none:
        return _pick_by_branches(context, plan, choices, index)
    if plan.type.kind is Kind.SCALAR:
        choices = [context.emit("convert", item, DTYPES[int(plan.type.dtype)]) for item in choices]
    elif context.domain is not Domain.KERNEL:
        return _pick_by_branches(context, plan, choices, index)
    elif plan.type.kind is Kind.TENSOR:
        widened = context.builder.variable(plan.type)
        context.emit("assign", widened, context.emit("pick", index, None, *choices))
        return widened
    picked = context.emit("pick", index, None, *choices)
    return Record(picked, plan.layout) if plan.layout else picked


def _pick_by_branches(context: Context, plan: plans.Slot, choices: list[Any], index: Value) -> Any:
    """As an `if` for each choice would, which is how the bodies of vector functions choose."""
    checked = context.emit("pick", index, None, *range(len(choices)))
    chosen = plans.build(context, plan, choices)
    plans.fill(context, plan, chosen, choices[0])
    for number, choice in enumerate(choices[1:], 1):
        with context.inside(context.builder.add_if(context.emit("scalar.eq", checked, number))):
            plans.fill(context, plan, chosen, choice)
    return chosen


def _tile_table(context: Context, whole: Sequence[Any], tiles: list[Value], path: tuple[int, ...]) -> Value:
    if not isinstance(whole, Items) or whole.mark is None:
        return context.emit("group.from_tiles", *tiles)
    if path not in whole.tables:
        with context.inside(whole.mark):
            whole.tables[path] = context.emit("group.from_tiles", *tiles)
    return whole.tables[path]


def store_subscript(context: Context, container: Any, index: Any, value: Any) -> None:
    if has_kind(container, Kind.TILE, Kind.TENSOR):
        indices = indices_of(index)
        if any(isinstance(item, slice) for item in indices):
            context.reject(
                ParserSyntaxError,
                NotSupported,
                "a slice cannot be assigned to",
                "copy with pl.move, or fill with pl.expands",
            )
        context.emit("element.set", container, value, *indices)
    elif isinstance(container, ArrayField) and not isinstance(index, slice):
        records.write_element(context, container, index, value)
    else:
        hint = (
            "assign its fields one by one"
            if isinstance(container, RecordArray)
            else "for an array that can change, use pl.array"
        )
        context.reject(
            ParserTypeError, InvalidType, f"an element of {describe(container)} cannot be assigned to", hint
        )


def store_attribute(context: Context, owner: Any, name: str, value: Any) -> None:
    if not isinstance(owner, Record):
        older = ParserSyntaxError if isinstance(owner, Items) else ParserTypeError
        context.reject(
            older,
            InvalidOperation,
            f"a field of {describe(owner)} cannot be assigned to",
            "only the fields of a pl.struct can change",
        )
    records.write_field(context, owner, name, value)
