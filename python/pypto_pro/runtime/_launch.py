"""Running a compiled variant, and passing on what the launch has to say."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from typing import Any

from pypto_pro import _core, _observers
from pypto_pro._findings import KernelFault, finding_from_core
from pypto_pro._reach import coverage_py
from pypto_pro._text import printable
from pypto_pro.runtime import _failures
from pypto_pro.runtime._streams import Stream

_warned: dict[Any, Any] = {}


def warn(message: str) -> None:
    """Warns on the user's line that makes the launch."""
    level = 2
    while sys._getframe(level - 1).f_globals.get("__package__") == __package__:
        level += 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)


def _print(printed: bytes) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(
        printed.decode(errors="replace").encode(encoding, "backslashreplace").decode(encoding),
        end="",
        flush=True,
    )


def _deliver(outcome: tuple[bytes, list[Any], Any]) -> None:
    printed, found, fault = outcome
    if printed:
        _print(printed)
    for finding in map(finding_from_core, found):
        if finding.severity == "error":
            _failures.defer(finding)
            continue
        place = finding.locations[0]
        registry = _warned.setdefault(place.file, {})
        warnings.warn_explicit(
            printable(f"{finding.message}; {finding.help}"),
            RuntimeWarning,
            place.file,
            place.line,
            registry=registry,
        )
    if fault is not None:
        raise KernelFault([finding_from_core(fault)])


def run(
    name: str,
    executable: _core.Executable,
    blocks: int,
    given: Sequence[Any],
    arguments: _core.Arguments,
    *own: _observers.Observer,
    stream: Stream | None = None,
) -> None:
    """`own` observers watch this launch only."""
    if "coverage" in sys.modules:
        own += coverage_py.observers(executable)
    if executable.breakpoints:
        from pypto_pro._debug import inline

        own += inline.observers()
    try:
        if not _observers.active and not own:
            outcome = executable.launch(arguments, blocks, (), _print)
        else:
            launch = _observers.LaunchInfo(
                name, executable, blocks, given, arguments.findings, stream, arguments
            )
            watching = [(observer, observer.listener(launch)) for observer in (*_observers.active, *own)]
            listeners = [listener for _, listener in watching if listener is not None]
            outcome = executable.launch(arguments, blocks, listeners, _print)
            fault = finding_from_core(outcome[2]) if outcome and outcome[2] else None
            for observer, listener in watching:
                observer.finished(launch, listener, fault)
    finally:
        for copy in arguments.staged:
            copy.write_back()
    if outcome is not None:
        _deliver(outcome)
