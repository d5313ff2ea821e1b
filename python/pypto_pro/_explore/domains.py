"""A parameter's values, and the integers that stand for them in the core."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Sequence
from typing import Any

from pypto_pro import _core

_LIMIT = 2**60


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and abs(int(value)) <= _LIMIT


def _is_plain(value: Any) -> bool:
    """Whether its `repr` is the same in every process."""
    return value is None or isinstance(value, (numbers.Number, str))


class Domain:
    """Integers count as smaller by their value, and other things by their place in the list."""

    def __init__(self, name: str, values: Sequence[Any]) -> None:
        if not isinstance(values, (range, list, tuple)):
            raise TypeError(f"the domain of `{name}` must be a range or a list, not {values!r}")
        if not values:
            raise ValueError(f"the domain of `{name}` is empty: {values!r}")
        self._listed: dict[int, Any] = {}
        self.keys: Sequence[int]
        if isinstance(values, range):
            if not _is_number(values[0]) or not _is_number(values[-1]):
                raise ValueError(
                    f"the domain of `{name}` must lie between -2**60 and 2**60, unlike {values!r}"
                )
            self.keys = values if values.step > 0 else values[::-1]
            self.is_numeric = True
        else:
            self.is_numeric = all(map(_is_number, values))
            self._listed = (
                {int(value): value for value in values} if self.is_numeric else dict(enumerate(values))
            )
            self.keys = sorted(self._listed)

    def __getitem__(self, key: int) -> Any:
        return self._listed[key] if self._listed else key

    def to_core(self) -> _core.Domain:
        first, count = self.keys[0], len(self.keys)
        step = self.keys[1] - first if count > 1 else 1
        is_even = not self._listed or list(range(first, first + count * step, step)) == self.keys
        return _core.Domain(first, step, count, [] if is_even else self.keys, self.is_numeric)

    def identity(self) -> str:
        return repr([value if _is_plain(value) else None for value in self._listed.values()] or self.keys)

    def describe(self, tried: Collection[int]) -> str:
        if len(tried) == len(self.keys):
            return f"all {len(tried):,} values" if len(tried) > 1 else repr(self[self.keys[0]])
        share = f"{len(tried):,} of {len(self.keys):,} values"
        return f"{share}, from {min(tried)} to {max(tried)}" if self.is_numeric and tried else share
