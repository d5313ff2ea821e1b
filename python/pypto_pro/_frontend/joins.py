"""Where paths meet: one value for a name that had a different one on each.

Such a name becomes a variable, which each path assigns. Every name is joined, and the core removes
the variables that nobody reads.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pypto_pro import _core
from pypto_pro._dtypes import DTYPES, DataType
from pypto_pro._frontend import names
from pypto_pro._frontend.context import Context, Edge
from pypto_pro._frontend.values import (
    NOTHING,
    Items,
    Kind,
    Record,
    TilePointer,
    Unusable,
    Value,
    Watched,
    describe,
    dtype_of,
    has_kind,
    is_left_by_earlier_trip,
    is_register,
    is_run_time,
    is_scalar,
    may_change,
    peek,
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


@dataclass(frozen=True)
class Parts:
    """A tuple or tile pointer, joined element by element."""

    plans: tuple[Plan, ...]
    names: tuple[str, ...] = ()
    is_pointer: bool = False


# None: the part is the same on every path.
Plan = Slot | Parts | Unusable | None


def family(dtype: DataType) -> str:
    return "float" if dtype.is_float() else "int" if dtype.is_int() else "bool"


def joined_dtype(dtypes: Sequence[DataType]) -> DataType:
    """The widest of the first one's family; the others are converted to it."""
    alike = [dtype for dtype in dtypes if family(dtype) == family(dtypes[0])]
    return functools.reduce(lambda a, b: a if a is b else DTYPES[int(_core.promote(a.value, b.value))], alike)


def _is_same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, Value) and isinstance(b, Value):
        return bool(a.constant is not None and (a.dtype, repr(a.constant)) == (b.dtype, repr(b.constant)))
    return type(a) is type(b) and not is_run_time(a) and not is_run_time(b) and repr(a) == repr(b)


def _parts_of(value: Any, is_pointer: bool) -> Sequence[Any]:
    if not is_pointer:
        return tuple(value)
    return (value.tile, value.offset) if isinstance(value, TilePointer) else (value, 0)


def _common_type(values: Sequence[Value]) -> _core.Type | None:
    first = values[0].type
    if all(first.can_hold(value.type) for value in values):
        return first
    types = [value.type for value in values]
    if {(t.kind, t.dtype, t.layout, len(t.shape)) for t in types} != {
        (Kind.TENSOR, first.dtype, first.layout, len(first.shape))
    }:
        return None
    shape = [
        sizes[0] if len(set(sizes)) == 1 else -1 for sizes in zip(*(t.shape for t in types), strict=True)
    ]
    return _core.Type(Kind.TENSOR, first.dtype, shape, first.layout)


def plan_for(values: Sequence[Any], before: Any = NOTHING, *, share: bool = True) -> Plan:
    """How to join the values. `before` was made ahead of all their paths.

    Without `share`, a run-time part gets a variable even if it is the same on all of them.
    """
    values = [value for value in values if value is not NOTHING]
    values = [value for value in values if value is not None] or values
    if not values or values[0] is None:
        return None
    first = values[0]
    if unusable := next((value for value in values if isinstance(value, Unusable)), None):
        return unusable
    if share and all(_is_same(first, value) for value in values):
        # A scalar made on the way holds only for those threads that took the path last.
        holds_scalars = isinstance(first, (tuple, TilePointer)) or (
            has_kind(first, Kind.SCALAR) and first.constant is None
        )
        if first is before or not holds_scalars:
            return None
    if all(map(is_scalar, values)):
        return Slot(_core.Type(Kind.SCALAR, joined_dtype([dtype_of(value) for value in values]).value))
    is_pointer = any(isinstance(value, TilePointer) for value in values)
    if all(
        isinstance(value, TilePointer) or has_kind(value, Kind.TILE)
        if is_pointer
        else isinstance(value, (tuple, list))
        for value in values
    ):
        rows = [_parts_of(value, is_pointer) for value in values]
        if len({len(row) for row in rows}) == 1:
            plans = tuple(plan_for(column, share=share) for column in zip(*rows, strict=True))
            return Parts(plans, getattr(first, "names", ()), is_pointer)
    elif all(isinstance(value, Record) and value.layout.fields == first.layout.fields for value in values):
        return Slot(first.value.type, first.layout)
    elif all(has_kind(value, Kind.CONFIG) and value.type.tag == _ADDRESS_REGISTER for value in values):
        return Slot(first.elements[0].type, is_address=True)
    elif (
        all(has_kind(value, *_CHOOSABLE) for value in values) and (common := _common_type(values)) is not None
    ):
        return Slot(common)
    return Unusable(_difference(values))


def _difference(values: Sequence[Any]) -> str:
    descriptions = list(dict.fromkeys(map(describe, values)))
    if len(descriptions) > 1:
        return f"it is {descriptions[0]} on one path and {descriptions[1]} on another"
    if has_kind(values[0], Kind.TILE):
        return "its tiles differ in layout, or in their number of mutex ids"
    return f"{descriptions[0]} cannot be chosen at run time"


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
        return _held_in(context, plan, context.builder.variable(plan.type))
    if isinstance(plan, Parts):
        rows = [_parts_of(value, plan.is_pointer) for value in present]
        return _assemble(
            plan, [build(context, part, [row[i] for row in rows]) for i, part in enumerate(plan.plans)]
        )
    if plan is None:
        return present[0] if present else None if any(value is None for value in values) else NOTHING
    return plan


def fill(context: Context, plan: Plan, joined: Any, value: Any) -> None:
    """Assigns one path's value to the variables of the joined one."""
    if value is NOTHING or value is None or value is joined:
        return
    if isinstance(plan, Slot) and plan.is_address:
        context.emit("assign", joined.elements[0], value.elements[0])
    elif isinstance(plan, Slot):
        context.emit("assign", joined, value)
    elif isinstance(plan, Parts):
        for part, variable, item in zip(
            plan.plans, _parts_of(joined, plan.is_pointer), _parts_of(value, plan.is_pointer), strict=True
        ):
            fill(context, part, variable, item)


def _fill_edges(
    context: Context, plan: Plan, joined: Any, edges: Sequence[Edge], name: str, unchanged: Any = NOTHING
) -> None:
    if not isinstance(plan, (Slot, Parts)):
        return
    for edge in edges:
        value = peek(edge.values[name])
        if value is not unchanged:
            with context.inside(edge.mark):
                fill(context, plan, joined, value)


def _watched(context: Context, name: str, joined: Any, bindings: Sequence[Any]) -> Any:
    """Passes reads on to the bindings that were joined, and warns then of a lossy conversion."""
    if isinstance(joined, Value):
        context.builder.set_name(joined, name)
    watched = Watched(
        joined, [bound for bound in bindings if isinstance(bound, Watched) and not bound.was_read]
    )
    order = ["bool", "int", "float"]
    dtypes = (
        [dtype_of(peek(bound)) for bound in bindings if is_scalar(peek(bound))] if is_scalar(joined) else []
    )
    if lost := [
        dtype for dtype in dtypes if order.index(family(dtype)) > order.index(family(dtype_of(joined)))
    ]:
        location = context.locate()

        def warn() -> None:
            context.builder.locate(location)
            subject = f"`{name}`" if name else "the helper's result"
            message = f"{subject} keeps its first dtype, {dtype_of(joined)!r}, so a {lost[0]!r} assigned to it is converted"
            context.builder.remark(
                True, "suspicious", message, "give it the same dtype on every path, as in `total = 0.0`"
            )

        watched.on_read = warn
    return watched if watched.sources or watched.on_read else joined


def _changing_parts(value: Any) -> set[Value]:
    if isinstance(value, (tuple, list)):
        return {part for item in value for part in _changing_parts(item)}
    if isinstance(value, Record):
        return {value.value}
    return {value} if is_register(value) or (may_change(value) and not is_scalar(value)) else set()


def _is_held_by_others(context: Context, name: str, values: Sequence[Any], edges: Sequence[Edge]) -> bool:
    """Whether another name on one of the edges has a changing part of the values.

    `if found: kept = tile` must then copy, because the next trip of a loop gives `tile` another slot.
    """
    parts = _changing_parts(values) if edges else set()
    return bool(parts) and any(
        parts & _changing_parts(peek(bound))
        for edge in edges
        for other, bound in {**context.frame.names, **edge.values}.items()
        if other != name
    )


def join(context: Context, edges: Sequence[Edge], name: str, before: Any = NOTHING) -> Any:
    bindings = [edge.values[name] for edge in edges]
    values = [peek(bound) for bound in bindings]
    plan = plan_for(values, peek(before))
    unbinding = [edge for edge, value in zip(edges, values, strict=True) if value is NOTHING or value is None]
    if _is_held_by_others(context, name, values, unbinding):
        plan = _in_variables(values) or plan
    joined = build(context, plan, values)
    _fill_edges(context, plan, joined, edges, name)
    for bound in filter(is_left_by_earlier_trip, bindings):
        bound.stand_ins.append(joined)
    return _watched(context, name, joined, bindings)


def _first_guess(value: Any) -> Plan:
    if is_scalar(value):
        return plan_for([value], share=False)
    if isinstance(value, (tuple, list, TilePointer)):
        is_pointer = isinstance(value, TilePointer)
        return Parts(
            tuple(map(_first_guess, _parts_of(value, is_pointer))), getattr(value, "names", ()), is_pointer
        )
    return None


def _widened(old: Plan, new: Plan) -> Plan:
    if isinstance(old, Parts) and isinstance(new, Parts):
        return replace(old, plans=tuple(map(_widened, old.plans, new.plans)))
    return old if new is None else new


def _leaves(plan: Plan) -> list[Plan]:
    return [leaf for part in plan.plans for leaf in _leaves(part)] if isinstance(plan, Parts) else [plan]


def _in_variables(values: Sequence[Any]) -> Plan:
    """The plan that gives every part a variable, if all can have one."""
    plan = plan_for(values, share=False)
    return plan if all(isinstance(part, Slot) for part in _leaves(plan)) else None


def _are_unlike(values: Sequence[Any]) -> bool:
    return any(isinstance(part, Slot) for part in _leaves(plan_for(values, values[0])))


def _snapshot(context: Context, plan: Plan, variables: Any) -> Any:
    if isinstance(plan, Parts):
        parts = _parts_of(variables, plan.is_pointer)
        return _assemble(plan, [_snapshot(context, *pair) for pair in zip(plan.plans, parts, strict=True)])
    if not isinstance(plan, Slot):
        return variables
    if not plan.is_address and not is_register(variables):
        return _held_in(context, plan, context.emit("copy", variables))
    copy = build(context, plan, [])  # a variable, since operations write it in place
    fill(context, plan, copy, variables)
    return copy


class Carried:
    """A name that a loop assigns.

    Its type at the top of the loop depends on the body, which is compiled after it. So the first
    guess is the type that it enters with. If that proves wrong for a name that is read, the whole
    kernel is compiled again with what was learnt.
    """

    def __init__(self, context: Context, name: str, entry: Edge) -> None:
        self._context = context
        self._name = name
        self._entry = entry
        self._key = (context.side, context.frame.path, id(context.node), name)
        value = peek(entry.values[name])
        self._plan = context.lessons.get(self._key) or _first_guess(value)
        if isinstance(plan_for([value]), Unusable) or not self._admits(value):
            self._plan = _first_guess(value)
        self._variables = build(context, self._plan, [value])
        _fill_edges(context, self._plan, self._variables, [entry], name)
        self._enters_shared = names.has_other_names(context, name, value)
        self._head = Watched(NOTHING)

    def _admits(self, value: Any) -> bool:
        """Whether a lesson still fits the value that enters, which another lesson may have changed."""
        if isinstance(self._plan, Slot) and is_scalar(value):
            return bool(self._plan.type.kind is Kind.SCALAR)
        if isinstance(self._plan, Parts) and isinstance(value, (tuple, list)):
            return len(value) == len(self._plan.plans)
        return True

    def at_top(self) -> Any:
        """Its binding when a trip starts. A copy, because the trip assigns the variables at its end."""
        entering = self._entry.values[self._name]
        value = _snapshot(self._context, self._plan, self._variables)
        if isinstance(value, Value):
            self._context.builder.set_name(value, self._name)
        self._head = Watched(value, [entering] if isinstance(entering, Watched) else [])
        if is_left_by_earlier_trip(entering):
            self._head.first_arm, self._head.stand_ins = entering.first_arm, entering.stand_ins
        return self._head

    def after(self, edges: Sequence[Edge], was_refused: bool) -> Any:
        """Closes the loop over the edges that end a trip, and gives the binding after it.

        `was_refused` says that a path was dropped, perhaps because it read this name too early.
        """
        context, name, head = self._context, self._name, self._head
        bindings = [edge.values[name] for edge in edges]
        if head.value is NOTHING:
            # A path that does not bind it must see what the last trip left.
            values = [*head.stand_ins, *map(peek, bindings)]
            is_carried = (was_refused and head.was_read) or (head.stand_ins and _are_unlike(values))
            if any(peek(bound) is NOTHING for bound in bindings):
                is_carried = is_carried or _is_held_by_others(context, name, values, edges)
            if is_carried and (needed := _in_variables(values)):
                self._learn_once_read(needed)
        elif not isinstance(head.value, Unusable):
            found = plan_for([head.value, *map(peek, bindings)], head.value, share=head.value is not None)
            needed = _widened(self._plan, found)
            if is_register(head.value) and self._plan is None and isinstance(needed, Slot):
                # A register is its own variable, unless another name would see it change.
                if self._enters_shared or names.has_other_names(context, name, head.value):
                    self._learn(needed)
                _fill_edges(context, needed, head.value, edges, name)
                return head
            if needed == self._plan:
                _fill_edges(
                    context,
                    needed,
                    self._variables,
                    edges,
                    name,
                    head.value if is_scalar(head.value) else NOTHING,
                )
                after = _watched(context, name, self._variables, [head, *bindings])
                if head.was_read and isinstance(after, Watched):
                    after.read()
                return after
            self._learn_once_read(needed)
        return join(context, [self._entry, *edges], name, self._entry.values[name])

    def _learn_once_read(self, plan: Plan) -> None:
        """The read may also come after the loop, through a path that did not bind the name."""
        self._head.on_read = functools.partial(self._learn, plan)
        if self._head.was_read:
            self._learn(plan)

    def _learn(self, plan: Plan) -> None:
        self._context.lessons[self._key] = plan
        self._context.must_retry = True
