"""Runs the functions that `joins.py` writes in plain Python, and finds the occasions on which a line fails."""

import contextlib
import re
import types
from typing import NamedTuple

import numpy as np

import pypto_pro.language as pl

# Two tensors, and what the pointer points to.
MEMORY = np.arange(100, 107), np.arange(200, 207), np.arange(300, 1300)
_READS = re.compile(r"^ .*\b([abc]|helper|once)\d+\b")
_LINE = re.compile(r"( +)(?:(if|elif|while) (.*):|(.*))")


class Outcome(NamedTuple):
    lines: list
    """For the kernel. A line that fails at times asks `allowed` first, and one that never succeeds is left out."""
    logs: list
    """For each run, the values that it noted."""
    tapes: list
    """For each run, the answers that `allowed` must give."""


class _Tile(dict):
    def __init__(self, mark, rows=4):
        super().__init__({(0, 0): mark})
        self.valid_shape = rows, 8


class _Group(list):
    turns = 0

    def next(self):
        self.turns += 1
        return self[(self.turns - 1) % len(self)]


class _Ptr:
    def __init__(self, elements):
        self.elements = elements

    def __add__(self, offset):
        return _Ptr(self.elements[offset:])


def _fields(*_, **fields):
    return types.SimpleNamespace(**fields)


def _converted(value, _):
    return value


_LANGUAGE = types.SimpleNamespace(
    **{name: getattr(pl, name) for name in dir(pl) if name.startswith("DT_")},
    range=range,
    astype=_converted,
    simt=types.SimpleNamespace(cast=_converted),
    struct=_fields,
    make_tuple=_fields,
    make_tensor=lambda ptr, shape: ptr.elements[: shape[0]],
)


class _Run:
    def __init__(self, main, bits):
        self.log, self.attempts, self.group = [], [], _Group(map(_Tile, (30, 31, 32)))
        main(self, int(bits), _Tile(10), _Tile(20, 3), *MEMORY[:2], self.group, _Ptr(MEMORY[2]), None)

    def note(self, value):
        self.log.append(int(value))

    @contextlib.contextmanager
    def attempt(self, number):
        """Undoes what the line has done if it fails."""
        notes, attempts, turns = len(self.log), len(self.attempts), self.group.turns
        self.attempts.append((number, True))
        try:
            yield
        except (NameError, TypeError, AttributeError):
            self.log[notes:], self.attempts[attempts:], self.group.turns = [], [(number, False)], turns

    def test(self, number, condition):
        with self.attempt(number):
            return bool(condition())
        return False


def _attempted(number, line):
    margin, keyword, test, statement = _LINE.match(line).groups()
    if keyword:
        return f"{margin}{keyword} log.test({number}, lambda: {test}):"
    return f"{margin}with log.attempt({number}): {statement}"


def _guarded(line, has_succeeded):
    margin, keyword, test, statement = _LINE.match(line).groups()
    if keyword:
        return f"{margin}{keyword} ({test if has_succeeded else 'NO'}) if allowed(log) else NO:"
    return f"{margin}if allowed(log): {statement}" if has_succeeded else f"{margin}allowed(log)"


def run(lines, choices):
    """Calls `main` once for each of the choices."""
    reading = {number for number, line in enumerate(lines) if _READS.match(line)}
    names = {"pl": _LANGUAGE, "note": _Run.note, "YES": True, "NO": False}
    exec("\n".join(_attempted(n, line) if n in reading else line for n, line in enumerate(lines)), names)
    runs = [_Run(names["main"], bits) for bits in choices]
    seen = {attempt for each in runs for attempt in each.attempts}
    guarded = {n for n in reading if (n, False) in seen or (n, True) not in seen}
    return Outcome(
        [_guarded(line, (n, True) in seen) if n in guarded else line for n, line in enumerate(lines)],
        [each.log for each in runs],
        [[succeeded for n, succeeded in each.attempts if n in guarded] for each in runs],
    )
