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

US = "pypto-pro"
SIZES = ("small", "usual", "large")
"""Cache-resident, the size that the targets are stated for, and ten times that."""

# Thread pools spin for a while after their work. A pause keeps one contestant's out of the next one's turn.
_PAUSE = 0.03


@dataclass
class Case:
    """One workload at one size. Every contestant writes `output`, which is allocated beforehand."""

    shape: str
    ours: Callable[[], object]
    peers: Mapping[str, Callable[[], object]]
    """A peer that cannot write `output` returns its result instead."""
    output: np.ndarray
    expected: np.ndarray
    rtol: float = 1e-5
    atol: float = 1e-6
    bytes_moved: int = 0
    """For work that memory bounds: what any implementation must read and write."""
    flops: int = 0
    """For work that arithmetic bounds."""

    def verify(self, name: str) -> None:
        """A contestant that accumulates must clear `output` itself, as part of its work."""
        self.output.view(np.uint8)[...] = 0xFF
        returned = self.contestants()[name]()
        result = self.output if returned is None else _as_array(returned)
        np.testing.assert_allclose(
            result.astype(np.float32).reshape(self.expected.shape),
            self.expected.astype(np.float32),
            self.rtol,
            self.atol,
            err_msg=name,
        )

    def contestants(self) -> dict[str, Callable[[], object]]:
        return {US: self.ours, **self.peers}


def _as_array(result: object) -> np.ndarray:
    return result.float().numpy() if hasattr(result, "numpy") else np.asarray(result)


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    target: float
    """The ratio to the fastest peer that we aim for, at the usual size."""
    make: Callable[[str], Case] = field(repr=False)

    @property
    def title(self) -> str:
        return f"{self.group}: {self.name}"


_workloads: list[Workload] = []


def workload(
    name: str, *, group: str, target: float
) -> Callable[[Callable[[str], Case]], Callable[[str], Case]]:
    """Registers a function from one of `SIZES` to a `Case`."""

    def register(make: Callable[[str], Case]) -> Callable[[str], Case]:
        _workloads.append(Workload(name, group, target, make))
        return make

    return register


def workloads(filters: Sequence[str] = ()) -> list[Workload]:
    """Those whose title contains one of the filters, or all if there are none."""
    package = importlib.import_module("benchmarks.workloads")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
    return [
        each
        for each in _workloads
        if not filters or any(word.lower() in each.title.lower() for word in filters)
    ]


def compiled_peer(
    formula: Callable[..., torch.Tensor], out: torch.Tensor, *operands: object
) -> Callable[[], object]:
    """`torch.compile` fuses the copy into the formula, so it too writes `out` directly."""

    def write(out: torch.Tensor, *operands: object) -> None:
        out.copy_(formula(*operands))

    torch.compiler.reset()
    compiled = torch.compile(write, dynamic=False)
    return lambda: compiled(out, *operands)


def _turn(run: Callable[[], object], seconds: float) -> float:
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
    contestants: Mapping[str, Callable[[], object]], rounds: int = 5, seconds: float = 0.1
) -> dict[str, float]:
    """Seconds for one call of each: the median call of its best turn, since other load only ever adds time."""
    turns = [{name: _turn(run, seconds) for name, run in contestants.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in turns) for name in contestants}
