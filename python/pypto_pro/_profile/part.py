"""Reads the data file of a part. The core knows which figures there are, and checks their ranges."""

from __future__ import annotations

import functools
import hashlib
import json
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pypto_pro import _core, _files

DEFAULT = "950pr"
_FOLDER = Path(__file__).with_name("parts")
_VERSION = 1
_MOST_MIB = 16
_SOURCES = ("published", "fitted", "guessed")
_NOUNS: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}


class PartError(ValueError):
    """A part's data file cannot be used."""


@dataclass(frozen=True)
class Part:
    name: str
    path: Path
    figures: dict[str, dict[str, Any]]
    """Each with its `value`, its `source` and perhaps a `note`."""
    tables: str
    """A digest of them."""
    model: _core.Part


def built_in() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.json"))


def _expect(value: Any, kind: type, what: str) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"{what} must be {_NOUNS[kind]}, not {value!r:.40}")
    return value


def _number(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        raise ValueError(f"{what} must be a number, not {value!r:.40}")
    return float(value)


def _check_source(entry: dict[str, Any], what: str) -> None:
    if entry.setdefault("source", "guessed") not in _SOURCES:
        raise ValueError(f"the source of {what} must be one of {', '.join(_SOURCES)}")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would let the last one win, and a section written twice would lose half its figures."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key `{key}` appears {count} times in one object; merge them")
    return dict(pairs)


def _pass_on(rows: dict[str, Any], known: dict[str, Any]) -> None:
    """What a file says of a row, or of its patterns, also holds for the special cases that refine it."""
    for name, special in list(known.items()):
        general = special.get("refines")
        if general not in known or name in rows:
            continue
        patterns = (
            pattern for row in rows.values() for pattern in _expect(row.get("matches", []), list, "`matches`")
        )
        if any(pattern in known[general]["matches"] for pattern in patterns):
            del known[name]
        elif general in rows:
            known[name] = special | {key: value for key, value in rows[general].items() if key != "matches"}


def _read(path: Path) -> dict[str, Any]:
    """The file's contents, laid over those of the part that it extends."""
    given = _expect(
        json.loads(_files.read_bytes(path, _MOST_MIB), object_pairs_hook=_without_repeats), dict, "the file"
    )
    for key in given.keys() - {"version", "name", "extends", "figures", "tables"}:
        raise ValueError(f"there is no key `{key}`; a part has version, name, extends, figures and tables")
    if given.get("version", _VERSION) != _VERSION:
        raise ValueError(f"it has version {given['version']!r}, and only version {_VERSION} can be read")
    merged: dict[str, Any] = {"figures": {}, "tables": {}}
    if "extends" in given:
        if given["extends"] not in built_in():
            raise ValueError(f"`extends` must be one of {', '.join(built_in())}")
        merged = _read(_FOLDER / f"{given['extends']}.json")
    merged["name"] = _expect(given.get("name", path.stem), str, "`name`")
    for name, figure in _expect(given.get("figures", {}), dict, "`figures`").items():
        entry = figure if isinstance(figure, dict) else {"value": figure}
        _check_source(entry, f"`{name}`")
        merged["figures"][name] = entry
    for table, rows in _expect(given.get("tables", {}), dict, "`tables`").items():
        known = merged["tables"].setdefault(table, {})
        for name, row in _expect(rows, dict, f"the table `{table}`").items():
            _check_source(_expect(row, dict, f"the row `{name}`"), f"`{name}`")
        _pass_on(rows, known)
        for name, row in rows.items():
            # Later rows win a pattern, so a changed one goes to the end.
            known[name] = known.pop(name, {}) | row
    return merged


def _optional_figures() -> dict[str, dict[str, Any]]:
    """A file that extends no part may leave these out, and then has the default part's."""
    figures = _read(_FOLDER / f"{DEFAULT}.json")["figures"]
    return {name: entry for name, entry in figures.items() if entry.get("optional")}


def _timing_row(table: str, name: str, row: dict[str, Any]) -> _core.TimingRow:
    patterns = _expect(row.get("matches"), list, f"`matches` of `{name}`")
    return _core.TimingRow(
        table,
        name,
        _expect(row.get("unit", "arithmetic"), str, f"the unit of `{name}`"),
        [_expect(pattern, str, f"a pattern of `{name}`") for pattern in patterns],
        {
            column: _number(value, f"`{column}` of `{name}`")
            for column, value in row.items()
            if column not in ("matches", "unit", "source", "note", "refines")
        },
    )


def load_part(part: str | os.PathLike[str]) -> Part:
    """Takes the name of a built-in part or the path of a data file."""
    return _load_built_in(part) if part in built_in() else _load(part, Path(part))


@functools.cache
def _load_built_in(name: str) -> Part:
    return _load(name, _FOLDER / f"{name}.json")


def _load(part: str | os.PathLike[str], path: Path) -> Part:
    try:
        data = _read(path)
        data["figures"] |= {
            name: entry for name, entry in _optional_figures().items() if name not in data["figures"]
        }
        values = {name: _number(entry.get("value"), f"`{name}`") for name, entry in data["figures"].items()}
        rows = [_timing_row(table, *row) for table, rows in data["tables"].items() for row in rows.items()]
        digest = hashlib.sha256(json.dumps(data["tables"], sort_keys=True).encode()).hexdigest()[:16]
        return Part(data["name"], path, data["figures"], digest, _core.Part(values, rows))
    except OSError as error:
        raise PartError(
            f"cannot read the part {str(part)!r}: {error.strerror}; the built-in ones are {', '.join(built_in())}"
        ) from None
    except json.JSONDecodeError as error:
        raise PartError(f"{path}: it is not valid JSON: {error}") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise PartError(f"{path}: {error}") from None
