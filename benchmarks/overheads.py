"""What does not show in a kernel's throughput: start-up, launches, compilation, memory, threads, checking."""

from __future__ import annotations

import importlib.util
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch

import pypto_pro.language as pl
from benchmarks import checking_cases, harness, peers, rows
from benchmarks.checking import checked
from benchmarks.memory import peak_growth_mib
from benchmarks.workloads import registers, simt

Row = tuple[str, str, str]


def _once(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def _numba_softmax(x, out):
    for row in range(x.shape[0]):
        peak, total = x[row].max(), np.float32(0)
        for i in range(x.shape[1]):
            out[row, i] = np.exp(x[row, i] - peak)
            total += out[row, i]
        for i in range(x.shape[1]):
            out[row, i] /= total


def first_result() -> Row:
    """Both have already compiled another kernel, and our disk cache is empty."""
    x, out = np.ones((2, 64, rows.COLUMNS), np.float32)
    simt.saxpy_kernel(1.0, x[0], x[0], out[0])
    peers.simt.saxpy_loop(1.0, x[0], x[0], out[0])
    kernel = registers.row_kernel(registers.vector_functions(pl.DT_FP32)["softmax"], pl.DT_FP32)
    ours = _once(lambda: kernel[None, 8](x, x[:1], x[:1], out))
    theirs = _once(lambda: numba.njit(_numba_softmax)(x, out))
    return (
        "First result of a 64 x 1024 register softmax",
        f"{ours * 1e3:.3g} ms; Numba {theirs * 1e3:.0f} ms",
        f"{theirs / ours:.0f}x sooner",
    )


@pl.vector_function(mode="simt", max_threads=1024)
def _add_threads(a, b, out):
    t = pl.simt.thread_idx().x
    if t < out.shape[0]:
        out[t] = a[t] + b[t]


@pl.jit
def _add(a: simt.Floats, b: simt.Floats, out: simt.Floats):
    with pl.section_vector():
        _add_threads[1024](a, b, out)


def launch_cost() -> Row:
    a, b, out = torch.ones(3, 64)
    times = harness.race(
        {"ours": lambda: _add[None, 1](a, b, out), "torch": lambda: torch.add(a, b, out=out)}
    )
    measured = f"{times['ours'] * 1e6:.3g} us; `torch.add` {times['torch'] * 1e6:.3g} us"
    return "Launch of 1,024 threads on 64 elements", measured, f"{times['ours'] / times['torch']:.1f} calls"


def _long_kernel(folder: Path, statements: int) -> Any:
    groups = [
        f"v{i} = total + {i}\n        if v{i} > n:\n            total = v{i} // 2\n        for _ in pl.range(n):\n            pl.add(tile, tile, v{i})"
        for i in range(statements // 5)
    ]
    path = folder / f"long_{statements}.py"
    path.write_text(
        "import pypto_pro.language as pl\n@pl.jit\ndef kernel(n: pl.DT_INT64):\n    total = n\n"
        "    tile = pl.make_tile(pl.TileType([1, 8], pl.DT_FP32), addr=0)\n    with pl.section_vector():\n        "
        + "\n        ".join(groups)
    )
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.kernel


def compilation(folder: Path) -> Iterator[Row]:
    costs = []
    for statements in (1000, 10_000):
        kernel, seconds = _long_kernel(folder, statements), []
        grown = peak_growth_mib(
            lambda kernel=kernel, seconds=seconds: seconds.append(_once(lambda: kernel(0)))
        )
        costs.append((seconds[0], grown))
    (short, small), (long, large) = costs
    yield "Compiling 1,000 and 10,000 statements", f"{short:.2f} s and {long:.2f} s", f"{long / short:.1f}x"
    yield "Memory for that", f"{small:.0f} MiB and {large:.0f} MiB", f"{large / max(small, 1):.1f}x"


def _case(name: str, size: str) -> harness.Case:
    return next(workload for workload in harness.workloads() if name in workload.name).make(size)


def memory() -> Row:
    grown = []
    for size in ("usual", "large"):
        case = _case("SiLU", size)
        case.verify()
        grown.append(peak_growth_mib(case.ours))
    return (
        "Memory beyond the arguments: SiLU, usual and ten times that",
        f"{grown[0]:.1f} MiB and {grown[1]:.1f} MiB",
        "",
    )


def two_threads(name: str) -> Row:
    case = _case(name, "usual")

    def on(threads: int) -> None:
        os.environ["PYPTO_PRO_THREADS"] = str(threads)
        case.ours()

    times = harness.race({"one": lambda: on(1), "two": lambda: on(2)})
    return (
        f"One host thread and two: {name}",
        f"{times['one'] * 1e3:.3g} ms and {times['two'] * 1e3:.3g} ms",
        f"{times['one'] / times['two']:.2f}x",
    )


def _ratio(what: str, first: Callable[[], object], second: Callable[[], object]) -> Row:
    one, other = harness.race({"first": first, "second": second}, rounds=3).values()
    return what, f"{one * 1e3:.3g} ms and {other * 1e3:.3g} ms", f"{other / one:.1f}x"


def checking(folder: Path) -> Iterator[Row]:
    """On two threads. `benchmarks.checking` has every workload."""
    os.environ["PYPTO_PRO_THREADS"] = "2"
    for group in ("Register", "Tile", "Cube", "SIMT"):
        workload = harness.workloads(groups=[group])[0]
        launch = workload.make("usual").ours
        yield _ratio(f"Plain and checked: {workload.title}", launch, checked(launch))
    for name, make in checking_cases.WITH_TAILS.items():
        launch = make()
        yield _ratio(f"Plain and checked, with garbage in every tile: {name}", launch, checked(launch))
    small, large = (checked(checking_cases.one_row_of(count)) for count in (1, 1 << 18))
    yield _ratio("Checking one row of a storage of 4 KiB and of 1 GiB", small, large)
    short, long = (checked(checking_cases.long_vector_function(folder, count)) for count in (1000, 10_000))
    yield _ratio("Checking a vector function of 1,000 and of 10,000 statements", short, long)


def main() -> None:
    print("| What | Measured | Ratio |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PYPTO_PRO_CACHE_DIR"] = folder
        for row in (
            first_result(),
            launch_cost(),
            *compilation(Path(folder)),
            memory(),
            two_threads("Mandelbrot"),
            two_threads("matmul"),
            *checking(Path(folder)),
        ):
            print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
