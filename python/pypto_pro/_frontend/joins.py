"""Where paths meet: one value for a name that had a different one on each.

Such a name becomes a variable, which each path assigns. Every name but a block's temporaries is joined,
and the core removes the variables that nobody reads.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pypto_pro._dtypes import DataType
from pypto_pro._frontend import names
from pypto_pro._frontend.context import RESULT, Context, Edge
from pypto_pro._frontend.plans import Parts, Plan, Slot, build, fill, leaves, parts_of, plan_for, snapshot
from pypto_pro._frontend.values import (
    NOTHING,
    Items,
    Kind,
    TilePointer,
    Unusable,
    Value,
    Watched,
    dtype_of,
    family,
    handles_in,
    is_left_by_earlier_trip,
    is_register,
    is_scalar,
    may_change,
    names_of,
    peek,
)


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


def _losses(joined: Any, values: Sequence[Any]) -> Iterator[tuple[DataType, DataType]]:
    """The dtypes kept and lost where a join converts a float to an integer, or either to a BOOL."""
    if isinstance(joined, Items) and joined.is_run_time:
        rows = [value for value in values if isinstance(value, (tuple, list)) and len(value) == len(joined)]
        for part, *column in zip(joined, *rows, strict=True):
            yield from _losses(part, column)
    elif is_scalar(joined):
        kept, rank = dtype_of(joined), ["bool", "int", "float"].index
        dtypes = (dtype_of(value) for value in values if is_scalar(value))
        yield from ((kept, dtype) for dtype in dtypes if rank(family(dtype)) > rank(family(kept)))


def _warning_of_loss(
    context: Context, name: str, joined: Any, values: Sequence[Any]
) -> Callable[[], None] | None:
    if (loss := next(_losses(joined, values), None)) is None:
        return None
    kept, lost = loss
    location = context.locate()

    def warn() -> None:
        context.builder.locate(location)
        subject = "the helper's result" if name == RESULT else f"`{name}`"
        subject = f"an element of {subject}" if isinstance(joined, Items) else subject
        message = f"{subject} keeps its first dtype, {kept!r}, so a {lost!r} assigned to it is converted"
        context.builder.remark(
            True, "lossy-conversion", message, "give it the same dtype on every path, as in `total = 0.0`"
        )

    return warn


def _watched(context: Context, name: str, joined: Any, bindings: Sequence[Any]) -> Any:
    """Passes reads on to the bindings that were joined, and warns then of a lossy conversion."""
    if isinstance(joined, Value):
        context.builder.set_name(joined, name)
    unread = [bound for bound in bindings if isinstance(bound, Watched) and not bound.was_read]
    warn = _warning_of_loss(context, name, joined, list(map(peek, bindings)))
    return Watched(joined, unread, warn) if unread or warn else joined


def _is_changing(handle: Value) -> bool:
    return handle.kind is Kind.RECORD or is_register(handle) or may_change(handle)


def _is_held_by_others(context: Context, name: str, values: Sequence[Any], edges: Sequence[Edge]) -> bool:
    """Whether another name on one of the edges has a changing part of the values.

    `if found: kept = tile` must then copy, because the next trip of a loop gives `tile` another slot.
    """
    changing = {handle for value in values for handle in handles_in(value) if _is_changing(handle)}

    def holders(handle: Value, edge: Edge) -> Iterator[str]:
        yield from edge.bindings.holders(handle)
        yield from (other for other in context.frame.names.holders(handle) if other not in edge.values)

    return any(other != name for edge in edges for handle in changing for other in holders(handle, edge))


def join(context: Context, edges: Sequence[Edge], name: str, before: Any = NOTHING) -> Any:
    bindings = [edge.values[name] for edge in edges]
    values = [peek(bound) for bound in bindings]
    plan = plan_for(context, values, peek(before))
    unbinding = [edge for edge, value in zip(edges, values, strict=True) if value is NOTHING or value is None]
    if _is_held_by_others(context, name, values, unbinding):
        plan = _in_variables(context, values) or plan
    joined = build(context, plan, values)
    _fill_edges(context, plan, joined, edges, name)
    for bound in filter(is_left_by_earlier_trip, bindings):
        bound.stand_ins.append(joined)
    return _watched(context, name, joined, bindings)


def join_results(context: Context, edges: Sequence[Edge], what: str) -> Any:
    """For a value that has no name, and so is read at once."""
    joined = join(context, edges, RESULT)
    return names.usable(context, joined.read() if isinstance(joined, Watched) else joined, what)


def _first_guess(context: Context, value: Any) -> Plan:
    if is_scalar(value):
        return plan_for(context, [value], share=False)
    if isinstance(value, (tuple, list, TilePointer)):
        is_pointer = isinstance(value, TilePointer)
        guesses = tuple(_first_guess(context, part) for part in parts_of(value, is_pointer))
        return Parts(guesses, names_of(value), is_pointer)
    return None


def _widened(old: Plan, new: Plan) -> Plan:
    if isinstance(old, Parts) and isinstance(new, Parts):
        return replace(old, plans=tuple(map(_widened, old.plans, new.plans)))
    return old if new is None else new


def _in_variables(context: Context, values: Sequence[Any]) -> Plan:
    """The plan that gives every part a variable, if all can have one."""
    plan = plan_for(context, values, share=False)
    return plan if all(isinstance(part, Slot) for part in leaves(plan)) else None


def _are_unlike(context: Context, values: Sequence[Any]) -> bool:
    return any(isinstance(part, Slot) for part in leaves(plan_for(context, values, values[0])))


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
        self._plan = context.lessons.get(self._key) or _first_guess(context, value)
        if isinstance(plan_for(context, [value]), Unusable) or not self._admits(value):
            self._plan = _first_guess(context, value)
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
        value = snapshot(self._context, self._plan, self._variables)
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
        if self._head.value is NOTHING:
            self._learn_if_carried(edges, was_refused)
        elif not isinstance(self._head.value, Unusable) and (closed := self._close(edges)) is not NOTHING:
            return closed
        return join(self._context, [self._entry, *edges], self._name, self._entry.values[self._name])

    def _learn_if_carried(self, edges: Sequence[Edge], was_refused: bool) -> None:
        """For a name that enters unbound. A path that does not bind it must see what the last trip left."""
        context, name, head = self._context, self._name, self._head
        ends = [peek(edge.values[name]) for edge in edges]
        values = [*head.stand_ins, *ends]
        is_carried = (
            (was_refused and head.was_read)
            or (head.stand_ins and _are_unlike(context, values))
            or (any(end is NOTHING for end in ends) and _is_held_by_others(context, name, values, edges))
        )
        if is_carried and (needed := _in_variables(context, values)):
            self._learn_once_read(needed)

    def _close(self, edges: Sequence[Edge]) -> Any:
        """Assigns the variables at the ends of a trip, and gives the binding. NOTHING if the guess was wrong."""
        context, name, head = self._context, self._name, self._head
        # The entry counts too, because another lesson may have widened it since this one was learnt.
        values = [head.value, *(peek(edge.values[name]) for edge in [self._entry, *edges])]
        needed = _widened(self._plan, plan_for(context, values, head.value, share=head.value is not None))
        if is_register(head.value) and self._plan is None and isinstance(needed, Slot):
            # A register is its own variable, unless another name would see it change.
            if self._enters_shared or names.has_other_names(context, name, head.value):
                self._learn(needed)
            _fill_edges(context, needed, head.value, edges, name)
            return head
        if needed != self._plan:
            self._learn_once_read(needed)
            return NOTHING
        unchanged = head.value if is_scalar(head.value) else NOTHING
        _fill_edges(context, needed, self._variables, edges, name, unchanged)
        after = _watched(context, name, self._variables, [head, *(edge.values[name] for edge in edges)])
        if head.was_read and isinstance(after, Watched):
            after.read()
        return after

    def _learn_once_read(self, plan: Plan) -> None:
        """The read may also come after the loop, through a path that did not bind the name."""
        self._head.on_read = functools.partial(self._learn, plan)
        if self._head.was_read:
            self._learn(plan)

    def _learn(self, plan: Plan) -> None:
        self._context.lessons[self._key] = plan
        self._context.must_retry = True
