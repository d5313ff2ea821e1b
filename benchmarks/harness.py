"""Times us and the peers on the same work, in turns, in one process."""

from __future__ import annotations

import importlib
import pkgutil
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from benchmarks.selection import GROUPS, ON_REQUEST

US = "pypto-pro"

# Thread pools spin for a while after their work. A pause keeps one contestant's out of the next one's turn.
_PAUSE = 0.03

Run = Callable[[], object]


@dataclass
class Output:
    """An array that every contestant writes, and how near the reference it must come."""

    array: torch.Tensor | np.ndarray
    rtol: float = 1e-5
    atol: float = 1e-6
    in_place: bool = False
    """The work also reads it, or writes only a part."""
    peer_atol: float = 0
    """Further room for the peers alone, where eager torch rounds each step to 16 bits."""

    def __post_init__(self) -> None:
        self.tensor = torch.as_tensor(self.array)
        self.initial = self.tensor.clone() if self.in_place else None


@dataclass
class Case:
    """One workload at one size. Peers and the reference cost nothing until they are asked for."""

    shape: str
    ours: Run
    peers: Callable[[], Mapping[str, Run]]
    """A peer that cannot write the outputs returns its result, or a tuple of them, instead."""
    outputs: Sequence[Output]
    reference: Callable[[], object]
    """The result, or a tuple of them, before it is rounded to the output's dtype."""
    bytes_moved: int = 0
    """For work that memory bounds: what any implementation must read and write."""
    flops: int = 0
    """For work that arithmetic bounds."""

    def restore(self) -> None:
        """Undoes work in place, whose values would otherwise drift over thousands of calls."""
        for output in self.outputs:
            if output.in_place:
                output.tensor.copy_(output.initial)

    def verify(self, peers: Mapping[str, Run] | None = None) -> None:
        """Checks us and `peers`. One that accumulates from zero must clear the output as part of its work."""
        self.restore()
        expected = _as_floats(self.reference())
        tensors = tuple(output.tensor for output in self.outputs)
        for name, run in {US: self.ours, **(peers or {})}.items():
            for tensor in tensors:
                tensor.view(torch.uint8).fill_(0xFF)
            self.restore()
            returned = run()
            results = _as_floats(tensors if returned is None else returned)
            for index, (output, result, wanted) in enumerate(
                zip(self.outputs, results, expected, strict=True)
            ):
                atol = output.atol + (0 if name == US else output.peer_atol)
                np.testing.assert_allclose(
                    result, wanted, output.rtol, atol, equal_nan=False, err_msg=f"{name}, output {index}"
                )


def _as_floats(results: object) -> list[np.ndarray]:
    each = results if isinstance(results, tuple) else (results,)
    return [torch.as_tensor(result).to(torch.float32, copy=True).reshape(-1).numpy() for result in each]


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    target: float | None
    """The ratio to the fastest peer that we aim for, at the usual size."""
    make: Callable[[str], Case] = field(repr=False)

    @property
    def title(self) -> str:
        return f"{self.group}: {self.name}"


_workloads: list[Workload] = []


def workload(
    name: str, *, group: str, target: float | None
) -> Callable[[Callable[[str], Case]], Callable[[str], Case]]:
    """Registers a function from one of `selection.SIZES` to a `Case`."""

    def register(make: Callable[[str], Case]) -> Callable[[str], Case]:
        _workloads.append(Workload(name, group, target, make))
        return make

    return register


def workloads(filters: Sequence[str] = (), groups: Sequence[str] = ()) -> list[Workload]:
    """Those of the groups whose title contains one of the filters. No groups means all but `ON_REQUEST`."""
    package = importlib.import_module("benchmarks.workloads")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
    return [
        each
        for group in groups or [group for group in GROUPS if group not in ON_REQUEST]
        for each in _workloads
        if each.group == group
        and (not filters or any(word.lower() in each.title.lower() for word in filters))
    ]


def _turn(run: Run, seconds: float, before: Run) -> float:
    before()
    time.sleep(_PAUSE)
    run()
    times = []
    deadline = time.perf_counter() + seconds
    while len(times) < 2 or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def race(
    contestants: Mapping[str, Run], rounds: int = 5, seconds: float = 0.1, before_turn: Run = lambda: None
) -> dict[str, float]:
    """Seconds for one call of each: the median call of its best turn, since other load only ever adds time."""
    turns = [
        {name: _turn(run, seconds, before_turn) for name, run in contestants.items()} for _ in range(rounds)
    ]
    return {name: min(turn[name] for turn in turns) for name in contestants}
