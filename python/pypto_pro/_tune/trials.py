"""One candidate: it runs once under the checker, and is timed on the model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pypto_pro import _core, _observers
from pypto_pro._check.checker import Checker
from pypto_pro._explore.trials import Discarded
from pypto_pro._findings import Finding, KernelFault
from pypto_pro._profile.part import Part
from pypto_pro._profile.profile import Model, chip_blocks
from pypto_pro._rejections import Refusal


@dataclass(frozen=True)
class Trial:
    arguments: dict[str, Any]
    device_time_us: float | None = None
    """Of all its launches together. None if it failed."""
    reason: str | None = None
    """Why it failed."""
    findings: list[Finding] = field(default_factory=list, repr=False)
    """The checker's errors."""


class _Timer(_observers.Observer):
    """A kernel whose time no value bears on is recorded in a dry run of its own, which is much quicker."""

    def __init__(self, part: Part, *, warm_l2: bool) -> None:
        self._model = Model(part)
        self._warm_l2 = warm_l2
        self._recorded: list[tuple[_core.Recorder, int]] = []
        self.cold_times: list[float] = []

    def listener(self, launch: _observers.LaunchInfo) -> _core.Listener | None:
        return None if self._model.sites(launch).is_oblivious else self._model.recorder(launch)

    def finished(
        self, launch: _observers.LaunchInfo, listener: _core.Listener | None, fault: Finding | None
    ) -> None:
        if fault is not None:
            return
        if listener is None:
            listener = self._model.recorder(launch, is_dry=True)
            outcome = launch.executable.launch(launch.bound, launch.blocks, [listener], lambda printed: None)
            if outcome and outcome[2]:
                raise _core.InternalError(f"a dry run of {launch.name} faulted, though the real one did not")
        assert isinstance(listener, _core.Recorder)
        self.cold_times.append(self._model.time_us(listener, chip_blocks(launch)))
        if self._warm_l2:
            self._recorded.append((listener, chip_blocks(launch)))

    def time_us(self) -> float:
        return sum([self._model.time_us(*launch) for launch in self._recorded] or self.cold_times)


class _Saver(_observers.Observer):
    def __init__(self, arrays: _core.SavedArrays) -> None:
        self._arrays = arrays

    def listener(self, launch: _observers.LaunchInfo) -> None:
        self._arrays.save(launch.executable, launch.bound, launch.arguments)


def _of_finding(finding: Finding) -> str:
    where = "".join(f" (line {place.line})" for place in finding.locations[:1])
    return f"{finding.code}: {finding.message}{where}"


def _of_error(error: Exception) -> str:
    text = next((line.strip() for line in str(error).splitlines() if line.strip()), "")
    if isinstance(error, Refusal):
        return f"refused: {text}"
    if isinstance(error, Discarded):
        return "discarded by pypto_pro.assume()"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def run(
    launch: Callable[..., object],
    arguments: dict[str, Any],
    part: Part,
    arrays: _core.SavedArrays,
    *,
    warm_l2: bool,
) -> Trial:
    """What its kernels write is put back: a later candidate could otherwise live off it."""
    try:
        with _observers.observing(_Saver(arrays)):
            return _judge(launch, arguments, part, warm_l2=warm_l2)
    finally:
        arrays.restore()


def _judge(launch: Callable[..., object], arguments: dict[str, Any], part: Part, *, warm_l2: bool) -> Trial:
    checker, timer = Checker(), _Timer(part, warm_l2=warm_l2)
    reason = None
    with _observers.observing(checker), _observers.observing(timer):
        try:
            launch(**arguments)
        except KernelFault as fault:
            return Trial(arguments, None, f"fault: {_of_finding(fault.findings[0])}", list(fault.findings))
        except _core.InternalError:
            raise
        except Exception as error:
            reason = _of_error(error)
    # What the checker has found may be why the host's code broke.
    if errors := checker.report.errors:
        return Trial(arguments, None, f"checker error: {_of_finding(errors[0])}", errors)
    if reason or not timer.cold_times:
        return Trial(arguments, None, reason or "it launched no kernel")
    return Trial(arguments, timer.time_us())
