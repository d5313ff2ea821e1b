"""The Python values that a variant was compiled from. A launch is refused once one of them has changed.

A global, an attribute or an item is read again at each launch. For a value that Python code has computed,
the launch tests everything that the code could reach, and only if some of that has changed runs the code again.
"""

from __future__ import annotations

import ast
import dataclasses
import enum
import functools
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import BuiltinFunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from pypto_pro import _core
from pypto_pro._annotations import TileType
from pypto_pro._errors import InvalidOperation, InvalidVal
from pypto_pro._frontend import limits
from pypto_pro._frontend.constant_text import constant_text
from pypto_pro._frontend.guards import (
    Guard,
    content_of,
    guard_of_content,
    guards_of,
    is_array,
    is_atom,
    is_library,
)
from pypto_pro._frontend.source import Capture
from pypto_pro._frontend.values import Items, is_list, names_of, plain
from pypto_pro._rejections import ParserTypeError, Refusal, refusal

# With more guards than this, it is likely to be cheaper to run the code again.
_BUDGET = 256
_NANOSECONDS_PER_GUARD = 50


class SideEffect(limits.FinalError):
    classes = ParserTypeError, InvalidOperation

    def __init__(self, site: Site) -> None:
        super().__init__(
            f"`{site.capture.source.text_of(site.node)[:60]}` changes a Python object, which a kernel cannot do",
            "lists and captured objects are constants: build a new value, or keep the state in a pl.struct",
        )


class Site(NamedTuple):
    capture: Capture
    node: ast.stmt | ast.expr | ast.arg
    name: str = ""
    """Of the value, unless the node is that."""


@dataclass
class _Read:
    site: Site
    repeat: Callable[[], Any]
    value: Any
    guards: Sequence[Guard]
    inputs: tuple[Any, ...] = ()
    """What the guards were derived from, if they cover more than the value."""
    false_alarms: int = 0

    def guard_by_repeating(self) -> None:
        self.guards, self.inputs = [(self.repeat, (), self.value)], ()

    def is_unchanged(self) -> bool:
        try:
            with _core.DefaultFloats():
                return _is_equal(self.repeat(), self.value)
        except Exception:  # as when it has been deleted
            return False


def _is_equal(a: Any, b: Any) -> bool:
    """Whether a kernel can tell no difference. An object without fields to compare is only equal to itself."""
    if _core.is_same(a, b):
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, (tuple, list)):
        return len(a) == len(b) and all(map(_is_equal, a, b))
    if isinstance(a, dict):
        return _is_equal(list(a.items()), list(b.items()))
    if is_array(a):
        return bool(_core.is_same(content_of(a), content_of(b)))
    if isinstance(a, (set, frozenset)):
        return _is_equal(list(a), list(b))
    if dataclasses.is_dataclass(a) and not isinstance(a, type) and type(a).__eq__ is not object.__eq__:
        return all(_is_equal(getattr(a, f.name), getattr(b, f.name)) for f in dataclasses.fields(a))
    return isinstance(a, SimpleNamespace) and _is_equal(vars(a), vars(b))


def _copied(value: Any, copies: dict[int, Any] | None = None) -> Any:
    """With new lists; those that the kernel wrote become Python's lists."""
    if type(value) not in (tuple, list, Items) or names_of(value):
        return value
    copies = {} if copies is None else copies
    if id(value) not in copies:
        copies[id(value)] = (list if is_list(value) else tuple)([_copied(item, copies) for item in value])
    return copies[id(value)]


def _is_immutable(holder: Any) -> bool:
    is_library_module = isinstance(holder, ModuleType) and is_library(holder)
    return (
        is_library_module
        or is_atom(holder)
        or isinstance(holder, (enum.Enum, enum.EnumMeta, TileType, Items))
    )


def _hold(guards: Iterable[Guard]) -> bool:
    return bool(_core.guards_hold(tuple(guards)))


class Dependencies:
    """What a launch tests."""

    def __init__(self, kernel: str, reads: list[_Read]) -> None:
        self._kernel = kernel
        self._reads = reads
        self._collect_guards()

    def _collect_guards(self) -> None:
        guards = (guard for read in self._reads for guard in read.guards)
        self._guards = tuple({(id(guard[0]), *map(id, guard[1])): guard for guard in guards}.values())

    def check(self) -> None:
        if not _core.guards_hold(self._guards):
            self._compare_values()

    def _compare_values(self) -> None:
        for read in self._reads:
            if _hold(read.guards):
                continue
            if not read.is_unchanged():
                raise self._refusal(read)
            if read.inputs:
                # What has changed twice without mattering is likely to change before every launch.
                read.false_alarms += 1
                read.guards = (read.false_alarms < 2 and guards_of(read.inputs, _BUDGET)) or ()
                if not read.guards:
                    read.guard_by_repeating()
                self._collect_guards()

    def _refusal(self, read: _Read) -> Refusal:
        capture, node, name = read.site
        subject = f"`{name or capture.source.text_of(node)[:60]}`"
        failed = (key for guard in read.guards if read.inputs and not _hold([guard]) for key in guard[1])
        if cause := next((key for key in failed if isinstance(key, str)), ""):
            subject += f", which depends on `{cause}`,"
        return refusal(
            Refusal,
            InvalidVal,
            f"{subject} has changed since `{self._kernel}` was compiled with its old value",
            "pass it as an argument or a tiling key, or define the kernel anew for each value",
            capture.location(node),
        )


class Recorder:
    """Every read of a Python object that can change goes through here."""

    def __init__(self) -> None:
        self.reads: list[_Read] = []
        self.constants: dict[str, str] = {}
        """What the captured names stood for, as text. A profile tells variants apart by them."""
        # These two hold the objects whose ids are their keys.
        self._sequences: dict[int, Any] = {}
        self._reachable: dict[int, tuple[Any, list[Guard] | None]] = {}
        self._known: set[tuple[Any, ...]] = set()

    def name(self, name: str, value: Any) -> None:
        if name not in self.constants and (text := constant_text(value)) not in (None, name):
            self.constants[name] = str(text)

    def take(self, site: Site, value: Any) -> Any:
        """Lists are values in a kernel, so one that is taken counts as read to its end."""
        pending, has_repeats = [value], False
        while pending:
            part = pending.pop()
            if not isinstance(part, (tuple, list, TileType)) or isinstance(part, Items):
                continue
            if id(part) in self._sequences:
                has_repeats |= part is not value or bool(pending)
                continue
            self._sequences[id(part)] = part
            if guard := guard_of_content(part):
                self.reads.append(_Read(site, part.copy, guard[2], [guard]))  # type: ignore[union-attr]
            pending += part._values() if isinstance(part, TileType) else part
        if has_repeats and not isinstance(value, TileType):
            limits.check_result(value)
        return plain(value)

    def read(self, site: Site, getter: Callable[[Any, Any], Any], holder: Any, key: Any) -> Any:
        """A global, an attribute or an item."""
        value = getter(holder, key)
        identity = getter, id(holder), id(key)
        if not _is_immutable(holder) and identity not in self._known:
            repeat = functools.partial(getter, holder, key)
            if _core.is_same(repeat(), value):
                self._known.add(identity)
                self.reads.append(_Read(site, repeat, value, [(getter, (holder, key), value)]))
            else:  # each read makes a new object
                self._record(site, lambda: plain(repeat()), plain(value), (holder, key), _BUDGET)
        return self.take(site, value)

    def fall_back(self, site: Site, scope: dict[str, Any], name: str, builtin: Any) -> None:
        """A name that means a builtin until a global shadows it."""
        identity = dict.get, id(scope), name
        if identity not in self._known:
            self._known.add(identity)
            arguments = scope, name, builtin
            repeat = functools.partial(scope.get, name, builtin)
            self.reads.append(_Read(site, repeat, builtin, [(dict.get, arguments, builtin)]))

    def operate(self, site: Site, function: Callable[..., Any], *operands: Any) -> Any:
        """An operator, which changes nothing."""
        limits.check_operands(function, operands)
        value = plain(function(*operands))
        limits.check_result(value)
        if not all(map(is_atom, operands)):
            self._record(site, lambda: plain(function(*operands)), value, operands, _BUDGET)
        return value

    def call(
        self, site: Site, function: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Any:
        """A function that Python runs. A body is compiled several times, and for paths that may not be taken,
        so the function must have no effect that the kernel could see.
        """
        given, inputs = (*args, *keywords.values()), (function, *args, *keywords.values())

        def copies() -> list[Any]:
            return [_copied(value) if isinstance(value, Items) else value for value in given]

        def apply(values: list[Any]) -> Any:
            return plain(
                function(*values[: len(args)], **dict(zip(keywords, values[len(args) :], strict=True)))
            )

        limits.check_operands(function, given)
        passed = copies()
        receivers = [function.__self__] if isinstance(function, BuiltinFunctionType) else []
        contents = [guard for guard in map(self._content_guard, (*receivers, *given)) if guard]
        guards = [guard for value in inputs for guard in self._guards_of(value) or ()]
        start = time.perf_counter_ns()
        value = apply(passed)
        budget = max(_BUDGET, (time.perf_counter_ns() - start) / _NANOSECONDS_PER_GUARD)
        limits.check_result(value)
        has_effect = not _hold(contents) or not _core.is_same(passed, copies())
        if not has_effect and not _hold(guards):  # a cache may have been filled
            has_effect = value is None or not _is_equal(apply(copies()), value)
        if has_effect:
            raise SideEffect(site)
        self._record(site, lambda: apply(copies()), value, inputs, budget)
        return value

    def _content_guard(self, value: Any) -> Guard | None:
        guards = self._guards_of(value)
        return guards[0] if guards and guards[0][1][0] is value and len(guards[0][1]) == 1 else None

    def _guards_of(self, value: Any) -> list[Guard] | None:
        if is_atom(value):
            return []
        if id(value) not in self._reachable or not _hold(self._reachable[id(value)][1] or ()):
            self._reachable[id(value)] = value, guards_of(value, _BUDGET)
        return self._reachable[id(value)][1]

    def _record(
        self, site: Site, repeat: Callable[[], Any], value: Any, inputs: tuple[Any, ...], budget: float
    ) -> None:
        each = [self._guards_of(part) for part in inputs]
        if None not in each:
            guards: list[Guard] | None = [guard for part in each for guard in part or ()]
        else:
            guards = guards_of(inputs, budget) if budget > _BUDGET else None
        if guards == []:
            return
        read = _Read(site, repeat, _copied(value), guards or (), inputs)
        if guards is None and read.is_unchanged():
            read.guard_by_repeating()
        elif guards is None:
            read.guards = guards_of(inputs, math.inf) or ()
        self.reads.append(read)
