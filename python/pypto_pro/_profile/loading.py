"""Reads a profile back from its JSON form, and checks it, so that presenting it cannot fail."""

from __future__ import annotations

import dataclasses
import functools
import json
import types
import typing
from typing import Any

from pypto_pro import _files
from pypto_pro._profile.formats import FORMAT, VERSION
from pypto_pro._profile.results import PIPES, SIDES, SPAN_KINDS, LaunchProfile, launch_from_fields

_MOST_MIB = 1024
_LARGEST_NUMBER = 1e100  # so that no sum or ratio overflows

_annotations = functools.cache(typing.get_type_hints)


def _require_type(value: Any, expected: Any, what: str) -> None:
    origin, inner = typing.get_origin(expected) or expected, typing.get_args(expected)
    if origin is types.UnionType:
        if value is not None:
            _require_type(value, inner[0], what)
    elif not isinstance(value, (int, float) if origin is float else origin) or (
        origin in (int, float) and not abs(value) < _LARGEST_NUMBER
    ):
        raise ValueError(f"{what} is {value!r:.40}")
    elif isinstance(value, (list, dict)) and inner:
        for item in value.values() if isinstance(value, dict) else value:
            _require_type(item, inner[-1], what)
    elif dataclasses.is_dataclass(origin):
        for name, annotation in _annotations(expected).items():
            if name != "timeline":
                _require_type(getattr(value, name), annotation, f"`{name}`")


def _check_launch(launch: LaunchProfile) -> None:
    if launch.clock_mhz <= 0 or launch.cycles < 0 or any(buffer.capacity <= 0 for buffer in launch.buffers):
        raise ValueError("`clock_mhz`, `cycles` or a buffer's `capacity` is not positive")
    for entries in (launch.lines, launch.callers, launch.pipes):
        for entry in entries:
            if entry.side not in SIDES or entry.pipe not in PIPES:
                raise ValueError(f"there is no pipe {entry.pipe!r:.40} on the side {entry.side!r:.40}")
    cores, lines = range(len(launch.cores)), range(len(launch.lines))
    if any(step.core not in cores or step.pipe not in PIPES for step in launch.critical_path):
        raise ValueError("`critical_path` names a core or a pipe that the launch does not have")
    for span in launch.timeline:  # too many for `_require_type`
        if span.core not in cores or span.line not in lines or (span.awaited_core or 0) not in cores:
            raise ValueError("`timeline` names a core or a line that the launch does not have")
        if (
            span.pipe not in PIPES
            or span.kind not in SPAN_KINDS
            or not abs(span.start) + abs(span.end) < _LARGEST_NUMBER
        ):
            raise ValueError(f"`timeline` holds {list(span)!r:.80}")


def _fields_of(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it was not written by `pypto-pro profile --json`")
    if document.get("version") != VERSION:
        raise ValueError(f"it has version {document.get('version')!r:.40}, and only {VERSION} can be read")
    launches = list(map(launch_from_fields, document["launches"]))
    _require_type(launches, list[LaunchProfile], "`launches`")
    document.setdefault("tables", "")
    expected = {"part": str, "tables": str, "figures": dict[str, dict], "sources": dict[str, list[str]]}  # type: ignore[type-arg]
    for key, annotation in expected.items():
        _require_type(document[key], annotation, f"`{key}`")
    for launch in launches:
        _check_launch(launch)
    return {key: document[key] for key in expected} | {"launches": launches}


def read_json(path: _files.StrPath) -> dict[str, Any]:
    """The fields of a `Profile`."""
    try:
        return _fields_of(json.loads(_files.read_bytes(path, _MOST_MIB)))
    except KeyError as missing:
        reason = f"{missing} is missing"
    except json.JSONDecodeError as error:
        reason = f"it is not valid JSON: {error}"
    except MemoryError:
        reason = "it does not fit in memory"
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        reason = str(error)
    raise ValueError(f"{path} is no profile that can be read: {reason}")
