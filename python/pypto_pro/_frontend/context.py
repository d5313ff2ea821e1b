"""The state of one compilation, which the other modules of the frontend work on."""

from __future__ import annotations

import abc
import ast
import contextlib
import enum
import os
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from pypto_pro import _core
from pypto_pro._errors import NotSupported
from pypto_pro._findings import Location, location_from_core
from pypto_pro._frontend.dependencies import Recorder, Site
from pypto_pro._frontend.lowering import lift, lower
from pypto_pro._frontend.source import Capture
from pypto_pro._frontend.transcript import Transcript
from pypto_pro._frontend.values import Bindings, Value, Watched
from pypto_pro._locking import cached_property
from pypto_pro._rejections import (
    ParserSyntaxError,
    Refusal,
    UnsupportedFeatureError,
    refusal,
    refusal_from_core,
)

Node = ast.stmt | ast.expr | ast.arg
# What an `Edge` calls the value of a helper or of a conditional expression.
RESULT = ""


class Domain(enum.Enum):
    KERNEL = "a kernel"
    REGISTERS = "a vector function"
    THREADS = "a SIMT function"


@dataclass
class Edge:
    """A path into a join: the values that it brings, and the place for the copies that they need."""

    mark: _core.Construct
    values: dict[str, Any]

    @cached_property
    def bindings(self) -> Bindings:
        return Bindings(self.values)


@dataclass
class Loop:
    names: Sequence[str]
    construct: _core.Construct
    body: _core.Construct
    edges: list[Edge] = field(default_factory=list)


@dataclass
class Guess:
    """What an open loop does not know yet: the types of the names that enter it unbound, or as None."""

    untyped: list[Watched]
    refusal: Refusal | None = None
    """The first that reading one of them may have caused."""


class Targets(NamedTuple):
    """The call whose results are being assigned, and the registers that they are assigned to."""

    call: ast.expr | None
    registers: list[Value | None]
    of_load: list[Value | None]
    """The same if it is a load, which takes its target's dtype unless that name has had several."""


@dataclass
class Frame:
    """One expansion of a function."""

    capture: Capture
    outer_names: ChainMap[str, Any]
    caller: Frame | None
    call_site: int
    """The location of the call, for the core."""
    path: tuple[int, ...]
    """Identifies the expansion from one attempt at compiling to the next."""
    block: _core.Construct | None = None
    names: Bindings = field(default_factory=Bindings)
    loops: list[Loop] = field(default_factory=list)
    guesses: list[Guess] = field(default_factory=list)
    # For each run-time branch or loop that is open, what the names that it assigns were before it.
    enclosing: list[dict[str, Any]] = field(default_factory=list)
    retyped: set[str] = field(default_factory=set)
    """Names that have gone from a register of one dtype to one of another."""
    returns: list[Edge] = field(default_factory=list)
    may_return_value: bool = True
    locations: dict[Node, int] = field(default_factory=dict)
    assigned: dict[ast.stmt, list[str]] = field(default_factory=dict)
    """What `names.assigned_in` has found."""


class Context(abc.ABC):
    """Abstract only so that the modules which `compiler.py` dispatches to need not import it."""

    def __init__(
        self, builder: _core.Builder, kernel: Capture, constants: Mapping[str, Any], lessons: dict[Any, Any]
    ) -> None:
        self.builder = builder
        self.kernel = kernel
        self.constants = constants
        """Tiling-key fields and datatype variables."""
        self.lessons = lessons
        """What earlier attempts found out about the names that loops carry."""
        self.must_retry = False
        self.side = "vector"
        self.sections: set[str] = set()
        self.section_orders: dict[Any, int] = {}
        """Ranks the sections of both sides as they stand in the expanded text."""
        self.section_order = 0
        self.left_section_early = False
        """Whether a section ends in `return`, `break` or `continue`, which hides later text from this side."""
        self.is_pipelined = False
        self.on_aicpu = False
        self.domain = Domain.KERNEL
        self.reachable = True
        self.frame = Frame(kernel, ChainMap(), None, 0, ())
        self.node: Node = kernel.definition
        self.targets = Targets(None, [], [])
        self.assignment: tuple[ast.expr, str] | None = None
        """The expression that was last evaluated for a plain name, and that name."""
        self.recorder = Recorder()
        self.transcript = Transcript()
        self.joins_temporaries = False
        """For the debugger, which shows names that nothing reads any more."""
        self.breakpoints: dict[tuple[str, int], None] = {}
        """The lines that call `breakpoint()`."""
        self.none_flags: dict[Value, Value] = {}
        """For each scalar or Ptr that is None on some paths, the BOOL that is true on those."""
        self.expansions = 0
        self.helpers: dict[Any, Capture] = {}
        self.least_expansions: dict[Capture, int] = {}
        self.thread_signatures: dict[str, Any] = {}

    @abc.abstractmethod
    def evaluate(self, node: ast.expr) -> Any: ...

    @abc.abstractmethod
    def execute(self, statements: Sequence[ast.stmt]) -> None: ...

    def locate(self) -> int:
        """Gives the builder the place of the current node."""
        frame, node = self.frame, self.node
        location = frame.locations.get(node)
        if location is None:
            source, name = frame.capture.source, frame.capture.name
            location = frame.locations[node] = self.builder.new_location(
                os.fsencode(source.file), node.lineno, source.column(node), name, frame.call_site
            )
        self.builder.locate(location)
        return location

    def location(self, number: int = 0) -> Location:
        return location_from_core(self.builder.frames(number or self.locate()))

    def reject(self, older: type[Refusal], newer: type[Exception], message: str, hint: str = "") -> NoReturn:
        raise refusal(older, newer, message, hint, self.location())

    def unsupported(self, message: str, hint: str = "") -> NoReturn:
        self.reject(UnsupportedFeatureError, NotSupported, message, hint)

    def from_core(self, rejection: Sequence[Any]) -> Refusal:
        older, newer, message, hint, location = rejection
        return refusal_from_core(older, newer, message, hint, self.location(location))

    def require_kernel_code(self, what: str) -> None:
        if self.domain is not Domain.KERNEL:
            older = UnsupportedFeatureError if self.domain is Domain.THREADS else ParserSyntaxError
            self.reject(
                older,
                NotSupported,
                f"{what} cannot be used inside {self.domain.value}",
                "do this in the kernel, and pass the result as an argument",
            )

    def note_portability(self, what: str, hint: str = "") -> None:
        self.locate()
        self.builder.remark(False, "portability", f"not every toolchain accepts {what}", hint)

    def site(self, name: str = "") -> Site:
        return Site(self.frame.capture, self.node, name)

    def operate(self, function: Callable[..., Any], *operands: Any) -> Any:
        """Applies one of Python's operators to compile-time values."""
        self.transcript.fold(self.node, function, operands)
        return self.recorder.operate(self.site(), function, *operands)

    def text_of(self, node: Node) -> str:
        return self.frame.capture.source.text_of(node)

    def none_flag(self, value: Any) -> Any:
        """Whether the value is None: a Python bool, or a run-time BOOL if that depends on the path."""
        return self.none_flags.get(value, False) if isinstance(value, Value) else value is None

    def lower(self, value: Any) -> Value | None:
        return lower(self.builder, value)

    def emit(self, op: str, *args: Any) -> Any:
        """Calls one of the core's operations, on the current line."""
        self.locate()
        builder = self.builder
        return lift(builder.emit(op, [lower(builder, arg) for arg in args]))

    @contextlib.contextmanager
    def path(self) -> Iterator[None]:
        """For code that only some trips of a loop may run, and that may read what an earlier trip left.

        If it is refused while such a name has no type, it counts as a dead end. The other paths then
        give the type to the next attempt.
        """
        try:
            yield
        except Refusal as error:
            guess = next((g for g in self.frame.guesses if any(head.was_read for head in g.untyped)), None)
            if guess is None:
                raise
            guess.refusal = guess.refusal or error
            self.reachable = False

    def mark(self) -> _core.Construct:
        """A place to add instructions to later."""
        self.locate()
        return self.builder.add_block()

    @contextlib.contextmanager
    def inside(self, construct: _core.Construct, region: int = 0) -> Iterator[None]:
        self.builder.enter(construct, region)
        try:
            yield
        finally:
            self.builder.leave()
