"""A function's latest failure, kept beside the disk cache. Losing it only costs a search."""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Mapping
from typing import NamedTuple

from pypto_pro import _files
from pypto_pro._explore.calls import Call
from pypto_pro._explore.domains import Domain
from pypto_pro._explore.trials import Conditions
from pypto_pro._jit import cache


class Remembered(NamedTuple):
    point: list[int]
    conditions: Conditions


class Memory:
    def __init__(self, call: Call, domains: Mapping[str, Domain]) -> None:
        identity = call.identity(), {name: domain.identity() for name, domain in domains.items()}
        self._path = (
            cache.directory() / "explored" / f"{hashlib.sha256(ascii(identity).encode()).hexdigest()}.json"
        )
        self._domains = list(domains.values())

    def _is_exposed(self) -> bool:
        return cache.is_exposed() or cache.is_exposed(self._path.parent)

    def recall(self) -> Remembered | None:
        with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
            if self._is_exposed() or not self._path.is_file():
                return None
            point, (schedule, garbage) = json.loads(_files.read_bytes(self._path, 1))
            are_ints = all(
                type(number) is int for number in (*point, garbage, 0 if schedule is None else schedule)
            )
            if (
                are_ints
                and 0 <= garbage < 256
                and all(key in domain.keys for key, domain in zip(point, self._domains, strict=True))
            ):
                return Remembered(point, Conditions(schedule, garbage))
        return None

    def keep(self, failure: Remembered) -> None:
        with contextlib.suppress(OSError):
            if not self._is_exposed():
                for folder in (self._path.parent.parent, self._path.parent):
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                _files.replace(self._path, json.dumps(failure).encode())

    def forget(self) -> None:
        with contextlib.suppress(OSError):
            self._path.unlink()
