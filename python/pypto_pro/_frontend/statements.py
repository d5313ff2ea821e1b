"""Assignments and control flow."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pypto_pro import _core
from pypto_pro._errors import InvalidArgument, InvalidType, InvalidVal, NotSupported
from pypto_pro._frontend import access, aicpu, joins, names, operators, records, registers
from pypto_pro._frontend.context import RESULT, Context, Domain, Edge, Guess, Loop
from pypto_pro._frontend.syntax import global_names
from pypto_pro._frontend.values import NO_RESULT, NOTHING, describe, plain
from pypto_pro._operations import Form
from pypto_pro._rejections import ParserSyntaxError, ParserTypeError


def _require_settled_names(context: Context, node: ast.expr) -> None:
    """Python would run such an expression with what its names hold then. Here it gets what they hold now."""
    for name in global_names(compile(ast.Expression(node), "", "eval")):
        if context.frame.capture.syntax.is_assigned_after(name, node):
            context.unsupported(
                f"this reads `{name}` later, and `{name}` is assigned again below", "use two names"
            )


def _result(context: Context, node: ast.expr, targets: Sequence[ast.expr] = ()) -> Any:
    """Evaluates the right side of an assignment. A `vf` operation writes its targets in place."""
    is_in_place = context.domain is Domain.REGISTERS and isinstance(node, ast.Call)
    name = targets[0].id if len(targets) == 1 and isinstance(targets[0], ast.Name) else None
    if name is not None:
        context.assignment = node, name
    value = registers.evaluate_into(context, node, targets) if is_in_place else context.evaluate(node)
    if value is NOTHING and name is not None:
        return NO_RESULT
    if value is NOTHING:
        context.reject(
            ParserTypeError, InvalidType, "this call has no result to assign", names.NO_RESULT_HINT
        )
    if isinstance(value, set) or value is ... or isinstance(node, (ast.Dict, ast.DictComp)):
        context.reject(
            ParserTypeError,
            InvalidType,
            f"{describe(value)} cannot be a value in a kernel",
            "use a tuple or pl.make_tuple",
        )
    if isinstance(node, (ast.Lambda, ast.GeneratorExp)):
        _require_settled_names(context, node)
    return value


def _store(context: Context, target: ast.expr, value: Any) -> None:
    if isinstance(target, ast.Name):
        names.bind(context, target.id, value)
    elif isinstance(target, ast.Subscript):
        access.store_subscript(context, context.evaluate(target.value), context.evaluate(target.slice), value)
    elif isinstance(target, ast.Attribute):
        access.store_attribute(context, context.evaluate(target.value), target.attr, value)
    else:
        context.reject(
            ParserSyntaxError,
            NotSupported,
            "this cannot be assigned to",
            "unpack into plain names: `a, b = pair`",
        )


def _unpack(context: Context, targets: Sequence[ast.expr], source: ast.expr) -> None:
    target_names = [target.id for target in targets if isinstance(target, ast.Name)]
    if len(target_names) != len(targets):
        context.reject(
            ParserSyntaxError,
            NotSupported,
            "only plain names can be unpacked into",
            "unpack one level at a time, without *",
        )
    values = records.as_list(context, _result(context, source, targets))
    if not isinstance(values, (tuple, list)) or len(values) != len(targets):
        context.reject(
            ParserTypeError, InvalidVal, f"{describe(values)} cannot be unpacked into {len(targets)} names"
        )
    # Registers that are copied into may also be the sources, as in a swap.
    copies = [names.receives_copy(context, *pair) for pair in zip(target_names, values, strict=True)]
    values = [
        context.emit("copy", value) if copy else plain(value)
        for copy, value in zip(copies, values, strict=True)
    ]
    # Copies come last, when it is known which registers have gained a name.
    for index in sorted(range(len(values)), key=copies.__getitem__):
        names.bind(context, target_names[index], values[index])


def assign(context: Context, node: ast.Assign) -> None:
    if len(node.targets) > 1:
        context.reject(
            ParserSyntaxError, NotSupported, "assignments cannot be chained", "write one for each name"
        )
    target = node.targets[0]
    if isinstance(target, ast.Tuple):
        _unpack(context, target.elts, node.value)
    else:
        _store(context, target, _result(context, node.value, [target]))


def assign_annotated(context: Context, node: ast.AnnAssign) -> None:
    if node.value is None:
        context.unsupported(
            "an annotation needs a value in a kernel", "write `name = value`; the annotation converts nothing"
        )
    if not isinstance(node.target, ast.Name):
        context.reject(ParserSyntaxError, NotSupported, "only a plain name can be annotated")
    _store(context, node.target, _result(context, node.value, [node.target]))


def assign_augmented(context: Context, node: ast.AugAssign) -> None:
    def updated(old: Any) -> Any:
        return operators.binary(context, node.op, old, context.evaluate(node.value))

    target = node.target
    if isinstance(target, ast.Name):
        names.bind(context, target.id, updated(names.look_up(context, target.id)))
    elif isinstance(target, ast.Subscript):
        container, index = context.evaluate(target.value), context.evaluate(target.slice)
        access.store_subscript(
            context, container, index, updated(access.subscript(context, container, index))
        )
    else:
        owner = context.evaluate(target.value)
        access.store_attribute(
            context, owner, target.attr, updated(access.attribute(context, owner, target.attr))
        )


def _bindings(context: Context, assigned: Sequence[str]) -> dict[str, Any]:
    return {name: context.frame.names.get(name, NOTHING) for name in assigned}


@contextlib.contextmanager
def _pushed(stack: list[Any], item: Any) -> Iterator[None]:
    stack.append(item)
    try:
        yield
    finally:
        stack.pop()


def branch(context: Context, node: ast.If) -> None:
    test = operators.condition(context, node.test)
    if isinstance(test, bool):
        context.execute(node.body if test else node.orelse)
        return
    assigned = names.assigned_in(context, node)
    before = _bindings(context, assigned)
    context.locate()
    construct = context.builder.add_if(test)
    edges = []
    for region, statements in enumerate((node.body, node.orelse)):
        context.frame.names.assign(before)
        context.reachable = True
        with context.inside(construct, region), _pushed(context.frame.enclosing, before), context.path():
            context.execute(statements)
            if context.reachable:
                edges.append(Edge(context.mark(), _bindings(context, assigned)))
        names.offer_to_later_trips(context, before)
    context.reachable = bool(edges)
    if len(edges) == 1:
        context.frame.names.assign(edges[0].values)
    elif edges:
        context.frame.names.assign(
            {name: joins.join(context, edges, name, before[name]) for name in assigned}
        )


def _loop(
    context: Context,
    node: ast.For | ast.While,
    open_loop: Callable[[], Any],
    start_trip: Callable[[Any], None],
) -> None:
    if node.orelse:
        context.reject(
            ParserSyntaxError,
            NotSupported,
            "a loop cannot have an `else` in a kernel",
            "set a flag before `break`, and test it afterwards",
        )
    frame = context.frame
    assigned = names.assigned_in(context, node)
    entry = Edge(context.mark(), _bindings(context, assigned))
    carried = {name: joins.Carried(context, name, entry) for name in assigned}
    context.locate()
    construct = open_loop()
    with context.inside(construct), _pushed(frame.enclosing, entry.values):
        heads = {name: variable.at_top() for name, variable in carried.items()}
        frame.names.assign(heads)
        guess = Guess([head for head in heads.values() if head.value is None or head.value is NOTHING])
        start_trip(construct)
        loop = Loop(assigned, construct, context.mark())
        with (
            _pushed(frame.loops, loop),
            _pushed(frame.guesses, guess),
            context.inside(loop.body),
            context.path(),
        ):
            context.execute(node.body)
            if context.reachable:
                loop.edges.append(Edge(context.mark(), _bindings(context, assigned)))
    context.reachable = True
    was_refused = guess.refusal is not None
    frame.names.assign({name: variable.after(loop.edges, was_refused) for name, variable in carried.items()})
    if guess.refusal is not None and not context.must_retry:
        raise guess.refusal


def for_loop(context: Context, node: ast.For) -> None:
    if not isinstance(node.iter, ast.Call) or not operators.is_form(context, node.iter, Form.RANGE):
        is_builtin = isinstance(node.iter, ast.Call) and ast.unparse(node.iter.func) == "range"
        context.reject(
            ParserSyntaxError,
            NotSupported,
            "a `for` loop in a kernel must run over pl.range(...)",
            "write pl.range in place of range"
            if is_builtin
            else "loop over pl.range(n), and index the sequence",
        )
    if not isinstance(node.target, ast.Name):
        context.reject(ParserSyntaxError, NotSupported, "a loop's variable must be one plain name")
    counter = node.target.id
    bounds = operators.range_arguments(context, node.iter)
    if any(bound is None for bound in bounds):
        context.reject(ParserTypeError, InvalidType, "pl.range needs integers, not None")
    builder = context.builder
    _loop(
        context,
        node,
        lambda: builder.add_for(*map(context.lower, bounds)),
        lambda loop: names.bind(context, counter, builder.counter(loop)),
    )


def while_loop(context: Context, node: ast.While) -> None:
    if context.domain is Domain.REGISTERS:
        context.reject(
            ParserSyntaxError,
            NotSupported,
            "a vector function cannot have a `while` loop",
            "use `for` over pl.range",
        )

    def leave_unless_true(loop: _core.Construct) -> None:
        done = operators.negation(context, operators.truth(context, context.evaluate(node.test)))
        if done is not False:
            context.locate()
            with context.inside(context.builder.add_if(context.lower(done))):
                context.builder.add_exit(loop)

    _loop(context, node, context.builder.add_loop, leave_unless_true)


def leave_trip(context: Context, node: ast.Break | ast.Continue) -> None:
    loop = context.frame.loops[-1]
    loop.edges.append(Edge(context.mark(), _bindings(context, loop.names)))
    context.builder.add_exit(loop.construct if isinstance(node, ast.Break) else loop.body)
    context.reachable = False


def leave_function(context: Context, node: ast.Return) -> None:
    frame = context.frame
    value = NOTHING if node.value is None else context.evaluate(node.value)
    if context.on_aicpu and frame.caller is None:
        aicpu.return_status(context, value)
    elif not frame.may_return_value and value is not NOTHING and value is not None:
        context.reject(
            ParserSyntaxError,
            NotSupported,
            f"`{frame.capture.name}` cannot return a value",
            "write results to a tile or a Tensor",
        )
    if context.domain is Domain.REGISTERS:
        context.note_portability("`return` in a vector function")
    is_only_way_out = not frame.enclosing and not frame.returns
    frame.returns.append(Edge(None if is_only_way_out else context.mark(), {RESULT: value}))
    if not is_only_way_out:
        context.builder.add_exit(frame.block)
    context.reachable = False


def section(context: Context, node: ast.With) -> None:
    if context.on_aicpu:
        aicpu.refuse(context, "`with`")
    call = node.items[0].context_expr
    opened = operators.operation_called(context, call)
    side = opened.side if opened else None
    if side is None or not isinstance(call, ast.Call):
        context.unsupported("`with` can only open pl.section_vector() or pl.section_cube() in a kernel")
    if len(node.items) > 1 or call.args or call.keywords or node.items[0].optional_vars:
        context.reject(
            ParserSyntaxError, InvalidArgument, "a `with` opens one section, without arguments or `as`"
        )
    context.require_kernel_code(f"pl.section_{side}")
    builder = context.builder
    if side == context.side or not builder.in_section:
        context.sections.add(side)
    order = context.section_orders.setdefault((context.frame.path, node), len(context.section_orders))
    if side == context.side:
        context.section_order = order
        outer, builder.in_section = builder.in_section, True
        try:
            context.execute(node.body)
        finally:
            builder.in_section = outer
        context.left_section_early |= not context.reachable
