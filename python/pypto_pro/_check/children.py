"""Carries what child processes find back to the check that they were started under.

The parent names a private file in the environment. A child appends a line of JSON to it after each launch, so
nothing is lost when the child is killed, or leaves through `os._exit`.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pypto_pro import _locking
from pypto_pro._findings import Finding, Location

_VARIABLE = "_PYPTO_PRO_CHECKS"


class Sighting(NamedTuple):
    """A finding of one launch."""

    finding: Finding
    variant: int
    is_silenced: bool


def inherited() -> dict[str, dict[str, bool]]:
    """The options of each check that is under way, by the path of its file."""
    return dict(json.loads(os.environ.get(_VARIABLE) or "{}"))


def _pass_on(checks: dict[str, dict[str, bool]]) -> None:
    if checks:
        os.environ[_VARIABLE] = json.dumps(checks)
    else:
        os.environ.pop(_VARIABLE, None)


def send(path: str, sightings: Sequence[Sighting]) -> bool:
    """Tells of one launch. False if the check is over."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    except FileNotFoundError:
        return False
    # One write, so that the lines of several children do not mix.
    with open(descriptor, "ab", buffering=0) as file:
        file.write(json.dumps(sightings, default=dataclasses.asdict).encode() + b"\n")
    return True


def _location(fields: dict[str, Any]) -> Location:
    callers = tuple(map(_location, fields.pop("callers")))
    return Location(**fields, callers=callers)


def _finding(fields: dict[str, Any]) -> Finding:
    locations = tuple(map(_location, fields.pop("locations")))
    return Finding(**fields, locations=locations)


class Inbox:
    """The parent's end. Children that start before `close` check their launches with `options`."""

    def __init__(self, options: dict[str, bool]) -> None:
        descriptor, self.path = tempfile.mkstemp(prefix="pypto-pro-check-")
        self._file = open(descriptor, "rb")  # noqa: SIM115
        self._unfinished = b""
        with _locking.lock:
            _pass_on(inherited() | {self.path: options})

    def take(self) -> Iterator[list[Sighting]]:
        """Each launch that has been told of since the last call."""
        for piece in self._file:
            self._unfinished += piece
            if piece.endswith(b"\n"):
                line, self._unfinished = self._unfinished, b""
                yield [Sighting(_finding(fields), *rest) for fields, *rest in json.loads(line)]

    def close(self) -> None:
        with _locking.lock:
            _pass_on({path: options for path, options in inherited().items() if path != self.path})
        self._file.close()
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self.path)
