"""A function's latest failure, kept beside the disk cache. Losing it only costs a search."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pypto_pro import _files
from pypto_pro._explore.domains import Domain, is_plain
from pypto_pro._explore.trials import Conditions
from pypto_pro._jit import cache


class Remembered(NamedTuple):
    point: list[int]
    conditions: Conditions
    is_shrunk: bool


class Memory:
    def __init__(
        self, function: Callable[..., Any], others: Mapping[str, Any], domains: Mapping[str, Domain]
    ) -> None:
        identity = (
            os.path.abspath(function.__code__.co_filename),
            function.__qualname__,
            {name: value for name, value in others.items() if is_plain(value)},
            {name: domain.identity() for name, domain in domains.items()},
        )
        self._path = (
            cache.directory() / "explored" / f"{hashlib.sha256(ascii(identity).encode()).hexdigest()}.json"
        )
        self._domains = list(domains.values())

    def recall(self) -> Remembered | None:
        with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
            if cache.is_exposed() or not self._path.is_file():
                return None
            point, (schedule, garbage), is_shrunk = json.loads(_files.read_bytes(self._path, 1))
            are_ints = all(
                type(number) is int for number in (*point, garbage, 0 if schedule is None else schedule)
            )
            if (
                are_ints
                and 0 <= garbage < 256
                and all(key in domain.keys for key, domain in zip(point, self._domains, strict=True))
            ):
                return Remembered(point, Conditions(schedule, garbage), is_shrunk is True)
        return None

    def keep(self, failure: Remembered) -> None:
        with contextlib.suppress(OSError):
            if not cache.is_exposed():
                for folder in (self._path.parent.parent, self._path.parent):
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                _files.replace(self._path, json.dumps(failure).encode())

    def forget(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()
