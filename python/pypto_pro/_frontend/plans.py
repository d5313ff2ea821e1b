"""How several values become one: which of their parts are shared, and which need a variable."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pypto_pro import _core
from pypto_pro._dtypes import DTYPES, DataType
from pypto_pro._frontend.context import Context
from pypto_pro._frontend.values import (
    NOTHING,
    Items,
    Kind,
    Record,
    TilePointer,
    Unusable,
    Value,
    describe,
    dtype_of,
    family,
    has_kind,
    is_register,
    is_run_time,
    is_same,
    is_scalar,
    names_of,
    plain,
)
from pypto_pro._record_layout import RecordLayout

_CHOOSABLE = (Kind.TILE, Kind.TENSOR, Kind.POINTER, Kind.REGISTER, Kind.MASK, Kind.STATE)
_ADDRESS_REGISTER = "AddrReg"


@dataclass(frozen=True)
class Slot:
    """A part that needs a variable."""

    type: _core.Type
    layout: RecordLayout | None = None
    is_address: bool = False
    """For an address register, whose one field the variable is."""
    may_be_none: bool = False
    """For a scalar or a Ptr. A second variable, in `Context.none_flags`, then says whether it is."""


@dataclass(frozen=True)
class Parts:
    """A tuple or tile pointer, joined element by element."""

    plans: tuple[Plan, ...]
    names: tuple[str, ...] = ()
    is_pointer: bool = False


# None: the part is the same on every path.
Plan = Slot | Parts | Unusable | None


def leaves(plan: Plan) -> list[Plan]:
    return [leaf for part in plan.plans for leaf in leaves(part)] if isinstance(plan, Parts) else [plan]


def parts_of(value: Any, is_pointer: bool) -> Sequence[Any]:
    if not is_pointer:
        return tuple(map(plain, value))
    return (value.tile, value.offset) if isinstance(value, TilePointer) else (value, 0)


def _is_shared(values: Sequence[Any], before: Any) -> bool:
    first = values[0]
    # A scalar made on the way holds only for those threads that took the path last.
    is_computed = has_kind(first, Kind.SCALAR) and first.constant is None
    may_hold_computed = isinstance(first, (Items, TilePointer)) and is_run_time(first)
    if (is_computed or may_hold_computed) and first is not before:
        return False
    return all(value is first if may_hold_computed else is_same(first, value) for value in values)


def _scalar_type(values: Sequence[Any]) -> _core.Type:
    """The widest dtype of the first one's family; the others are converted to it."""
    alike = [dtype for dtype in map(dtype_of, values) if family(dtype) == family(dtype_of(values[0]))]
    widest = functools.reduce(
        lambda a, b: a if a is b else DTYPES[int(_core.promote(a.value, b.value))], alike
    )
    return _core.Type(Kind.SCALAR, widest.value)


def widened_bool(context: Context, scalar: Any) -> Any:
    return context.emit("convert", scalar, DataType.INT64) if dtype_of(scalar) is DataType.BOOL else scalar


def _common_type(values: Sequence[Value]) -> _core.Type | None:
    first = values[0].type
    if all(first.can_hold(value.type) for value in values):
        return first
    types = [value.type for value in values]
    forms = {(each.kind, each.dtype, each.layout, len(each.shape)) for each in types}
    if first.kind is not Kind.TENSOR or len(forms) > 1:
        return None
    axes = zip(*(each.shape for each in types), strict=True)
    shape = [sizes[0] if len(set(sizes)) == 1 else -1 for sizes in axes]
    return _core.Type(Kind.TENSOR, first.dtype, shape, first.layout)


def _slot_for(values: Sequence[Any], may_be_none: bool) -> Slot | None:
    first = values[0]
    if all(map(is_scalar, values)):
        return Slot(_scalar_type(values), may_be_none=may_be_none)
    if all(isinstance(value, Record) and value.layout.fields == first.layout.fields for value in values):
        return Slot(first.value.type, first.layout)
    if all(has_kind(value, Kind.CONFIG) and value.type.tag == _ADDRESS_REGISTER for value in values):
        return Slot(first.elements[0].type, is_address=True)
    if all(has_kind(value, *_CHOOSABLE) for value in values) and (common := _common_type(values)) is not None:
        return Slot(common, may_be_none=may_be_none and common.kind is Kind.POINTER)
    return None


def _parts_for(context: Context, values: Sequence[Any], share: bool) -> Parts | Unusable | None:
    is_pointer = any(isinstance(value, TilePointer) for value in values)
    if is_pointer:
        have_parts = all(isinstance(value, TilePointer) or has_kind(value, Kind.TILE) for value in values)
    else:
        have_parts = all(isinstance(value, (tuple, list)) for value in values)
    rows = [parts_of(value, is_pointer) for value in values] if have_parts else []
    if len({len(row) for row in rows}) != 1:
        return None
    positions: dict[str, int] = {}
    for value in values:
        for position, name in enumerate(names_of(value)):
            if positions.setdefault(name, position) != position:
                return Unusable(f"its field `{name}` is not at the same position in all of them")
    plans = tuple(plan_for(context, column, share=share) for column in zip(*rows, strict=True))
    return Parts(plans, names_of(values[0]), is_pointer)


def _difference(values: Sequence[Any]) -> Unusable:
    descriptions = list(dict.fromkeys(map(describe, values)))
    if len(descriptions) > 1:
        return Unusable(f"it is {descriptions[0]} on one path and {descriptions[1]} on another")
    if has_kind(values[0], Kind.TILE):
        return Unusable("its tiles differ in layout, or in their number of mutex ids")
    return Unusable(f"{descriptions[0]} cannot be chosen at run time")


def plan_for(context: Context, values: Sequence[Any], before: Any = NOTHING, *, share: bool = True) -> Plan:
    """How to join the values. `before` was made ahead of all their paths.

    Without `share`, a part gets a variable even if it is the same on all of them.
    """
    present = [value for value in values if value is not NOTHING and value is not None]
    if not present:
        return None
    if unusable := next((value for value in present if isinstance(value, Unusable)), None):
        return unusable
    first, has_none = present[0], any(value is None for value in values)
    # What meets None must not stay a constant, or a test of it would be folded.
    is_constant = not any(map(is_run_time, present))
    if has_none and (is_constant or has_kind(first, Kind.SCALAR, Kind.POINTER)):
        share = False
    if share and _is_shared(present, before):
        return None
    may_be_none = any(context.none_flag(value) is not False for value in values)
    plan = _slot_for(present, may_be_none) or _parts_for(context, present, share)
    if has_none and is_constant and not any(leaves(plan)):
        return _difference([first, None])
    return plan or _difference(present)


def _assemble(plan: Parts, parts: Sequence[Any]) -> Any:
    return TilePointer(*parts) if plan.is_pointer else Items.of(parts, plan.names)


def _held_in(context: Context, slot: Slot, variable: Value) -> Any:
    if slot.is_address:
        return context.builder.config(_ADDRESS_REGISTER, [variable])
    return Record(variable, slot.layout) if slot.layout else variable


def build(context: Context, plan: Plan, values: Sequence[Any]) -> Any:
    """The joined value, made of new variables and of the parts that the paths share."""
    present = [value for value in values if value is not NOTHING and value is not None]
    if isinstance(plan, Slot):
        variable = context.builder.variable(plan.type)
        if plan.may_be_none:
            context.none_flags[variable] = context.builder.variable(
                _core.Type(Kind.SCALAR, DataType.BOOL.value)
            )
        return _held_in(context, plan, variable)
    if isinstance(plan, Parts):
        # With no value to take them from, the only shared parts are those that are always None.
        rows = [parts_of(value, plan.is_pointer) for value in present] or [[None] * len(plan.plans)]
        return _assemble(
            plan, [build(context, part, [row[i] for row in rows]) for i, part in enumerate(plan.plans)]
        )
    if isinstance(plan, Unusable):
        return plan
    if present:
        return present[0]
    return None if any(value is None for value in values) else NOTHING


def fill(context: Context, plan: Plan, joined: Any, value: Any) -> None:
    """Assigns one path's value to the variables of the joined one."""
    if value is NOTHING or value is joined:
        return
    if isinstance(plan, Slot) and plan.may_be_none:
        context.emit("assign", context.none_flags[joined], context.none_flag(value))
        if value is None and is_scalar(joined):
            value = 0  # which is as false as None
    if value is None:
        return
    if isinstance(plan, Slot) and plan.is_address:
        context.emit("assign", joined.elements[0], value.elements[0])
    elif isinstance(plan, Slot):
        context.emit("assign", joined, value)
    elif isinstance(plan, Parts):
        variables, items = parts_of(joined, plan.is_pointer), parts_of(value, plan.is_pointer)
        for part, variable, item in zip(plan.plans, variables, items, strict=True):
            fill(context, part, variable, item)


def snapshot(context: Context, plan: Plan, joined: Any) -> Any:
    """A copy that later assignments to the variables leave alone."""
    if isinstance(plan, Parts):
        parts = parts_of(joined, plan.is_pointer)
        return _assemble(plan, [snapshot(context, *pair) for pair in zip(plan.plans, parts, strict=True)])
    if not isinstance(plan, Slot):
        return joined
    if plan.is_address or is_register(joined):
        variable = build(context, plan, [])  # not a `copy`, since operations write it in place
        fill(context, plan, variable, joined)
        return variable
    copy = context.emit("copy", joined)
    if plan.may_be_none:
        context.none_flags[copy] = context.emit("copy", context.none_flags[joined])
    return _held_in(context, plan, copy)
