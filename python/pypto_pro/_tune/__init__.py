"""`tune`: searches a launch's arguments for those with the least estimated time."""

from __future__ import annotations

import contextlib
import inspect
import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pypto_pro import _core
from pypto_pro._profile.part import DEFAULT, load_part
from pypto_pro._tune import result, space, trials
from pypto_pro._tune.result import Tuning
from pypto_pro._tune.trials import Trial

_SECONDS_BETWEEN_LINES = 5


def _domain(name: str, values: Any) -> Sequence[Any]:
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, range):
        # A set has no order, and a generator may have no end.
        if isinstance(values, (str, bytes, Mapping, set, frozenset)) or not hasattr(values, "__len__"):
            raise TypeError(
                f"the values of `{name}` must be a list or a range, as in {name}=[1, 2], not {values!r:.40}"
            )
        values = list(values)
    if not values:
        raise ValueError(f"there is nothing to try: the values of `{name}` are empty")
    return values  # type: ignore[no-any-return]


def _size(values: Sequence[Any]) -> int:
    """`len` overflows on a huge range."""
    return values.index(values[-1]) + 1 if isinstance(values, range) else len(values)


def _check_function(launch: Any, names: Iterable[str]) -> None:
    if not callable(launch) or inspect.iscoroutinefunction(launch) or inspect.isgeneratorfunction(launch):
        raise TypeError(f"tune() needs a plain function that launches a kernel, not {launch!r:.60}")
    try:
        inspect.signature(launch).bind(**dict.fromkeys(names))
    except TypeError as mismatch:
        name = getattr(launch, "__name__", "the function")
        raise TypeError(
            f"tune() calls {name}({', '.join(f'{key}=' for key in names)}), but: {mismatch}"
        ) from None


class _Progress:
    """A terminal gets one line that is rewritten, and a log a line every few seconds."""

    def __init__(self, total: int, *, is_shown: bool) -> None:
        self._total = total
        self._is_shown = is_shown and sys.stderr is not None
        self._rewrites = self._is_shown and sys.stderr.isatty()
        self._last = -math.inf

    def write(self, text: str) -> None:
        if self._is_shown:
            with contextlib.suppress(OSError):
                print("\r\x1b[K" * self._rewrites + text, end="", file=sys.stderr, flush=True)

    def update(self, done: Sequence[Trial]) -> None:
        if not self._rewrites and time.monotonic() - self._last < _SECONDS_BETWEEN_LINES:
            return
        self._last = time.monotonic()
        best = "".join(f", the fastest {trial.device_time_us:.2f} us" for trial in result.ranking(done)[:1])
        self.write(f"tune: {len(done)} of {self._total} tried{best}" + "\n" * (not self._rewrites))


def tune(
    launch: Callable[..., object],
    /,
    *,
    max_trials: int = 200,
    part: str | os.PathLike[str] = DEFAULT,
    warm_l2: bool = False,
    progress: bool = True,
    **domains: Sequence[Any],
) -> Tuning:
    """Calls `launch` once for each candidate, under the checker, and finds the one with the least estimated time.

    Each keyword gives the values of one of its parameters, as a list or a range. A candidate that is refused, faults,
    raises or has a checker error never wins; if all do, `ValueError` gives their reasons. L2 starts empty for each, or
    with `warm_l2` as an earlier call would have left it. `progress` shows how far it is, and a table, on standard error.
    The arrays that a candidate's kernels write are put back when it ends.
    """
    for name, option in {"part": part, "warm_l2": warm_l2, "progress": progress}.items():
        if isinstance(option, (list, tuple, range)):
            raise TypeError(
                f"`{name}` is an option of tune(), and takes one value; to search it, rename the parameter"
            )
    if not domains:
        raise ValueError(
            "there is nothing to try: give values for a parameter, as in tune(launch, rows=[4, 8, 16])"
        )
    if type(max_trials) is not int or max_trials < 1:
        raise ValueError(f"max_trials must be an int of at least 1, not {max_trials!r}")
    values = {name: _domain(name, given) for name, given in domains.items()}
    _check_function(launch, values)
    figures = load_part(part)
    sizes = [_size(domain) for domain in values.values()]
    candidates = math.prod(sizes)
    shown = _Progress(min(candidates, max_trials), is_shown=progress)
    arrays = _core.SavedArrays()
    done: list[Trial] = []
    times: dict[space.Point, float] = {}
    for point in space.candidates(sizes, max_trials, times):
        arguments = {name: domain[place] for (name, domain), place in zip(values.items(), point, strict=True)}
        done.append(trials.run(launch, arguments, figures, arrays, warm_l2=warm_l2))
        times[point] = math.inf if done[-1].device_time_us is None else done[-1].device_time_us
        shown.update(done)
    if not (ranked := result.ranking(done)):
        shown.write("")
        lines = ["every candidate failed", *result.failures(done), result.coverage(len(done), candidates)]
        raise ValueError("\n".join(lines))
    least = min(times.values())
    close = [trial for trial in ranked[1:] if (trial.device_time_us or 0) <= (1 + result.TOO_CLOSE) * least]
    found = Tuning(dict(ranked[0].arguments), least, done, close, candidates)
    if progress:
        shown.write(f"{found}\n")
    return found
