"""`explore`: runs a function of sizes under the checker, and looks for those at which it fails.

The search itself is in src/explore.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, cast

from pypto_pro._explore.calls import Call
from pypto_pro._explore.domains import Domain
from pypto_pro._explore.trials import Conditions, Discarded
from pypto_pro._lazy_annotations import signature_of


class Explored(Protocol):
    """Calling it searches the domains of the sizes that are not given."""

    def __call__(self, *args: Any, **keywords: Any) -> None: ...

    def under(self, *, schedule: int | None = None, garbage: int = 0) -> Callable[..., None]:
        """The same, with this seed of a schedule and this byte of garbage in every run."""


def assume(condition: object) -> None:
    """Discards the sizes of this run of an explored function, unless the condition holds."""
    if not condition:
        raise Discarded("pypto_pro.assume() was given a false condition outside pypto_pro.explore")


def _require_int(name: str, value: object, least: int | None = None, most: int | None = None) -> None:
    if type(value) is not int:
        raise TypeError(f"{name} must be an int, not {value!r}")
    if least is not None and value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    if most is not None and value > most:
        raise ValueError(f"{name} must be at most {most}, not {value}")


def _remaining_signature(function: Callable[..., Any], names: Mapping[str, Domain]) -> inspect.Signature:
    """What is left for the caller, or for pytest, to supply."""
    if (
        not inspect.isfunction(function)
        or inspect.iscoroutinefunction(function)
        or inspect.isgeneratorfunction(function)
    ):
        raise TypeError(f"explore() needs a plain function that launches a kernel, not {function!r}")
    parameters = signature_of(function).parameters
    by_name = [name for name, p in parameters.items() if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for name in names:
        if name not in by_name and not takes_any:
            raise TypeError(
                f"explore() has a domain for `{name}`, but {function.__name__}() takes no such keyword; "
                f"it takes {', '.join(by_name) or 'none'}"
            )
    return inspect.Signature([p for name, p in parameters.items() if name not in names])


def explore(
    *bare: Any, max_runs: int = 200, seed: int = 0, **domains: Sequence[Any]
) -> Callable[[Callable[..., Any]], Explored]:
    """Decorates a function that makes arrays of the given sizes, launches a kernel and asserts.

    Each keyword gives a parameter's domain, as a range or a list. Calling the result runs the function under the
    checker up to `max_runs` times, and raises `Counterexample` with the smallest failing sizes that it can find.
    """
    if bare or not domains:
        raise TypeError(
            "explore() needs a domain for each size, as in @pypto_pro.explore(rows=range(1, 4097))"
        )
    _require_int("max_runs", max_runs, 1)
    _require_int("seed", seed)
    declared = {name: Domain(name, values) for name, values in domains.items()}

    def decorate(function: Callable[..., Any]) -> Explored:
        remaining = _remaining_signature(function, declared)
        needs_positions = any(
            p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL) for p in remaining.parameters.values()
        )

        def run(conditions: Conditions | None, /, *args: Any, **keywords: Any) -> None:
            from pypto_pro._explore.exploration import Exploration

            __tracebackhide__ = True
            given = {name: Domain(name, [keywords.pop(name)]) for name in declared if name in keywords}
            try:
                remaining.bind_partial(*args, **keywords)  # a decorator below may supply the rest
            except TypeError as mismatch:
                raise TypeError(f"{function.__name__}(): {mismatch}; sizes are given by keyword") from None
            # A size may stand before them, so arguments go by name where they can.
            unnamed = args if needs_positions else ()
            others = dict(zip(remaining.parameters, args[len(unnamed) :], strict=False)) | keywords
            exploration = Exploration(Call(function, unnamed, others), declared | given, seed, conditions)
            exploration.run(
                1 if len(given) == len(declared) else max_runs, remembers=not given and not conditions
            )

        @functools.wraps(function)
        def explored(*args: Any, **keywords: Any) -> None:
            __tracebackhide__ = True
            run(None, *args, **keywords)

        def under(*, schedule: int | None = None, garbage: int = 0) -> Callable[..., None]:
            _require_int("schedule", 0 if schedule is None else schedule)
            _require_int("garbage", garbage, 0, 255)
            return functools.partial(run, Conditions(schedule, garbage))

        vars(explored).update(__signature__=remaining, under=under)
        return cast(Explored, explored)

    return decorate
