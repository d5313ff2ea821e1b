"""Compiles a kernel: its body once for each side, and again when a loop has taught it something."""

from __future__ import annotations

import ast
import contextlib
import sys
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any

from pypto_pro import _core, _locking
from pypto_pro._errors import InvalidType, InvalidVal
from pypto_pro._frontend import access, calls, limits, names, operators, records, simt, statements
from pypto_pro._frontend.context import Context, Domain, Frame, Node
from pypto_pro._frontend.dependencies import Dependencies
from pypto_pro._frontend.source import Capture
from pypto_pro._frontend.syntax import global_names
from pypto_pro._frontend.transcript import Suite
from pypto_pro._frontend.values import NOTHING, Record, any_run_time
from pypto_pro._record_layout import RecordLayout
from pypto_pro._rejections import ParserSyntaxError, Refusal

_PYTHON_FRAMES_PER_LEVEL = 6
_MAX_ATTEMPTS = 64

# Called before each statement is compiled. The debugger marks statements here.
statement_hooks: list[Callable[[Context, ast.stmt], None]] = []


@dataclass(frozen=True)
class Variant:
    """Everything that one compilation of a kernel depends on."""

    capture: Capture
    name: str
    parameters: Mapping[str, _core.Type | RecordLayout]
    constants: Mapping[str, Any]
    auto_mutex: bool
    preloads: Sequence[int] = ()
    """Of the pipelined loops, if the kernel has `pipeline=`."""
    block: simt.Block | None = None
    """Set if the body is the code of one thread."""
    on_aicpu: bool = False


def _evaluate(code: CodeType, /, **values: Any) -> Any:
    return eval(code, values)


def _evaluate_in_python(context: Context, node: ast.expr) -> Any:
    """Whatever kernels have no syntax for may still compute a constant."""
    unfit = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
    code = None
    if not isinstance(node, ast.Starred) and not any(isinstance(part, unfit) for part in ast.walk(node)):
        code = compile(ast.Expression(node), context.frame.capture.source.file, "eval", dont_inherit=True)
    values = {name: names.look_up(context, name) for name in global_names(code)} if code else {}
    if code is None or any_run_time(*values.values()):
        context.unsupported(
            f"`{context.text_of(node)[:60]}` cannot be computed at run time",
            "this kind of expression only works on compile-time values",
        )
    return context.recorder.call(context.site(), _evaluate, [code], values)


def _evaluate_display(context: Context, node: ast.Tuple | ast.List) -> Any:
    if any(isinstance(item, ast.Starred) for item in node.elts):
        return _evaluate_in_python(context, node)
    items = [context.evaluate(item) for item in node.elts]
    return records.make_items(context, items, is_list=isinstance(node, ast.List))


def _refuse_statement(context: Context, node: ast.stmt) -> None:
    word = context.text_of(node).split()[0].rstrip(":")
    hints = {
        "assert": "use pl.pto_assert",
        "raise": "use pl.trap()",
        "def": "define helpers outside the kernel",
    }
    context.unsupported(f"`{word}` statements cannot be used in {context.domain.value}", hints.get(word, ""))


_RULES: dict[type, Callable[[Context, Any], Any]] = {
    ast.Constant: lambda _, node: node.value,
    ast.Name: lambda context, node: names.look_up(context, node.id),
    ast.Tuple: _evaluate_display,
    ast.List: _evaluate_display,
    ast.BinOp: operators.evaluate_binary,
    ast.UnaryOp: operators.evaluate_unary,
    ast.BoolOp: operators.evaluate_logic,
    ast.Compare: operators.evaluate_comparison,
    ast.IfExp: operators.evaluate_conditional,
    ast.Attribute: access.evaluate_attribute,
    ast.Subscript: access.evaluate_subscript,
    ast.Slice: access.evaluate_slice,
    ast.Call: calls.evaluate_call,
    ast.Assign: statements.assign,
    ast.AnnAssign: statements.assign_annotated,
    ast.AugAssign: statements.assign_augmented,
    ast.If: statements.branch,
    ast.For: statements.for_loop,
    ast.While: statements.while_loop,
    ast.Break: statements.leave_trip,
    ast.Continue: statements.leave_trip,
    ast.Return: statements.leave_function,
    ast.With: statements.section,
    ast.Expr: lambda context, node: context.evaluate(node.value),
    ast.Pass: lambda _, node: NOTHING,
}


class _Compiler(Context):
    _depth = 0
    _nodes = 0

    def _visit(self, node: Node, otherwise: Callable[[Context, Any], Any]) -> Any:
        outer, self.node = self.node, node
        self._depth += 1
        self._nodes += 1
        try:
            if self._depth > limits.MAX_NESTING:
                raise limits.FinalError(
                    f"statements and expressions are nested deeper than the limit of {limits.MAX_NESTING}",
                    "name some of the intermediate results",
                )
            if self._nodes > limits.MAX_NODES:
                raise limits.FinalError(
                    f"the kernel expands to more than the limit of {limits.MAX_NODES} statements and expressions",
                    "each call of a helper is compiled anew: use a pl.range loop in place of repeated calls",
                )
            return _RULES.get(type(node), otherwise)(self, node)
        except limits.FinalError as error:
            error.location = error.location or self.location()
            raise
        except Refusal as error:
            if error.span is None:
                error.place(self.location())
            raise
        except _core.Rejection as rejection:
            raise self.from_core(rejection.args) from None
        except (_core.InternalError, MemoryError):
            raise
        except Exception as error:
            newer = InvalidType if isinstance(error, TypeError) else InvalidVal
            self.reject(ParserSyntaxError, newer, f"{type(error).__name__}: {error}")
        finally:
            self._depth -= 1
            self.node = outer

    def evaluate(self, node: ast.expr) -> Any:
        return self._visit(node, _evaluate_in_python)

    def execute(self, statements: Sequence[ast.stmt]) -> None:
        capture, outer = self.frame.capture, self.transcript.open
        suite = Suite(capture.source.file, capture.definition, statements, self.frame.locations)
        outer.append(suite)
        try:
            for statement in statements:
                if not self.reachable:
                    break
                for hook in statement_hooks:
                    hook(self, statement)
                self.transcript.open = []
                suite.statements.append((statement, self.transcript.open))
                self._visit(statement, _refuse_statement)
        finally:
            self.transcript.open = outer

    def program(self, variant: Variant, side: str) -> Refusal | None:
        """Builds one side's program. Returns the refusal that the core held back, if any."""
        capture, builder = variant.capture, self.builder
        self.side, self.domain, self.reachable, self.node = side, Domain.KERNEL, True, capture.definition
        self.frame = Frame(
            capture,
            ChainMap(dict(variant.constants), *capture.names().maps),
            None,
            0,
            (),
            may_return_value=False,
        )
        self.locate()
        self.transcript.open = self.transcript.programs[side] = []
        builder.begin_program(side == "cube")
        for name, declared in variant.parameters.items():
            if isinstance(declared, RecordLayout):
                value = builder.add_parameter(_core.Type(_core.Kind.RECORD, size=declared.size), name)
                self.frame.names[name] = Record(value, declared)
            else:
                self.frame.names[name] = builder.add_parameter(declared, name)
        with simt.as_threads(self, variant.block) if variant.block else contextlib.nullcontext():
            names.bind_shadowed(self)
            self.frame.block = self.mark()
            with self.inside(self.frame.block):
                self.execute(capture.definition.body)
        held = builder.end_program()
        return self.from_core(held) if held else None

    def _sections_on_cube_side(self, variant: Variant) -> set[str]:
        trial = _Compiler(_core.Builder(variant.name, variant.auto_mutex), self.kernel, self.constants, {})
        with contextlib.suppress(Refusal):
            trial.program(variant, "cube")
        return trial.sections

    def programs(self, variant: Variant) -> None:
        if variant.on_aicpu:
            self.on_aicpu, self.sections = True, {"vector"}
        # Code outside sections may only make sense on the Cube side, which is fine in a kernel
        # that turns out to have no Vector side.
        try:
            failure, is_parsed = self.program(variant, "vector"), True
        except Refusal as error:
            if "vector" in self.sections or "cube" not in self.sections:
                raise
            failure, is_parsed = error, False
        if self.sections == {"vector"} and self.left_section_early:
            self.sections |= self._sections_on_cube_side(variant)
        held = self.program(variant, "cube") if self.sections != {"vector"} else None
        if self.sections == {"cube"}:
            self.builder.drop_vector_program()
        elif failure is not None and (
            held is None or not is_parsed or isinstance(failure, ParserSyntaxError)
        ):
            raise failure
        if held is not None:
            raise held


@contextlib.contextmanager
def _room_to_recurse() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + limits.MAX_NESTING * _PYTHON_FRAMES_PER_LEVEL)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def compile_variant(variant: Variant) -> tuple[_core.Executable, Dependencies]:
    lessons: dict[Any, Any] = {}
    helpers: dict[Any, Capture] = {}
    with _locking.lock, _room_to_recurse(), _core.DefaultFloats():
        for _ in range(_MAX_ATTEMPTS):
            compiler = _Compiler(
                _core.Builder(variant.name, variant.auto_mutex), variant.capture, variant.constants, lessons
            )
            compiler.helpers, compiler.is_pipelined = helpers, bool(variant.preloads)
            compiler.joins_temporaries = bool(statement_hooks)
            try:
                compiler.programs(variant)
                if not compiler.must_retry:
                    executable = compiler.builder.finish(variant.preloads)
                    executable.transcript = compiler.transcript
                    executable.constants = compiler.recorder.constants
                    executable.breakpoints = list(compiler.breakpoints)
                    return executable, Dependencies(variant.name, compiler.recorder.reads)
            except limits.FinalError as error:
                raise error.as_refusal() from None
            except _core.Rejection as rejection:
                raise compiler.from_core(rejection.args) from None
            except Refusal:
                if not compiler.must_retry:
                    raise
        compiler.unsupported(
            "the types of the variables that loops carry here never settle",
            "give each its final dtype before its loop",
        )
