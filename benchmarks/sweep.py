"""Time per element of each Tile and register operation, on one core with its data in UB, to find outliers.

python -m benchmarks.sweep [--engine jit] [WORD ...]
"""

from __future__ import annotations

import argparse
import linecache
import os
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass

import ml_dtypes
import numpy as np

import pypto_pro.language as pl
from pypto_pro import KernelFault, _core
from pypto_pro._errors import PyptoProError
from pypto_pro.language import Vf

ROWS, COLUMNS = 32, 128
WIDTHS = {"FP32": 4, "FP16": 2, "BF16": 2, "INT32": 4, "INT16": 2, "INT8": 1, "UINT16": 2}
OUTLIER = 6
"""Times the median of the Tile operations, or of the register operations."""

# An operation is timed in the first form that compiles. One whose operands are special has a form of its own.
TILE_FORMS = [
    "{}(out, a, b)",
    "{}(out, a)",
    "{}(out, a, b, b)",
    "{}(out, a, 3)",
    "{}(out, 3)",
]
REGISTER_FORMS = [
    "r = {}(p, q, m)",
    "r = {}(p, m)",
    "r = {}(p, 3, m)",
    "r = {}(p, q, q, m)",
    "r, s = {}(p, q)",
    "r = {}(p)",
]
OWN_FORMS = {
    **{f"pl.{name}": [f"{{}}({column}, a, b, dim=0)", f"{{}}({row}, a, b, dim=1)"]
       for names, column, row in [("sum prod", "column", "out"), ("argmax argmin", "places", "words")] for name in names.split()},
    **{f"pl.{name}": ["{}(out, a, b)", "{}(column, a, b, dim=0)", "{}(out, a, b, dim=1)"] for name in ["maximum", "minimum"]},
    **{f"pl.expand_{name}": ["{}(out, a, column)", "{}(out, a, b, dim=1)"] for name in ["add", "sub", "mul", "div", "max", "min", "expdif"]},
    **{f"pl.{name}": ["{}(halves, a, b, pl.DT_FP16)"] for name in ["add_relu_cast", "sub_relu_cast", "mul_cast"]},
    "pl.cast": ["{}(singles, a)", "{}(halves, a)", "{}(words, a)", "{}(brains, a)", "{}(eights, a)"],
    **{f"pl.{name}": ["{}(mask, a, b)"] for name in ["eq", "ne", "lt", "le", "gt", "ge"]},
    "pl.quant": ["{}(bytes_, a, scales)"],
    "pl.dequant": ["{}(singles, a, scales, scales)"],
    "pl.select": ["{}(out, mask, a, b, b)"],
    "pl.gather": ["{}(out, a, indices)"],
    "pl.gatherb": ["{}(out, a, offsets)"],
    "pl.gathermask": ["{}(out, a, pattern_mode=1)"],
    "pl.scatter": ["{}(out, a, indices)", "{}(out, a, short_indices)"],
    "pl.transpose": ["{}(turned, a)"],
    "pl.sort32": ["{}(records, a, indices)"],
    "pl.mrgsort": ["{}(flat_out, flat, block_len=256)"],
    "pl.mrgsort2": ["{}(flat_out, flat[:, :2048], records, flat[:, 2048:])"],
    "pl.histogram": ["{}(counts, a, mask, is_msb=True)"],
    "pl.fill_index": ["{}(flat_out, 0)"],
    "pl.move": ["{}(out, a)", "{}(boxed, a)"],
    "pl.fillpad": ["{}(out, a)"],
    **{f"vf.{name}": ["k, r = {}(p, q, m, m)"] for name in ["addc", "subc"]},
    "vf.pack": ["k = {}(p, dtype=pl.DT_UINT16)"],
    "vf.unpack": ["k = {}(p, dtype=pl.DT_INT32)"],
    "vf.mull": ["r, s = {}(p, q, m)"],
    "vf.arange": ["r = {}(3, dtype=DTYPE)"],
    "vf.axpy_acc": ["r = {}(q, p, 3, m)"],
    "vf.muls_cast": ["k = {}(p, 3, m, dtype=pl.DT_FP16)"],
    "vf.unsqueeze": ["r = {}(m, dtype=DTYPE)"],
    "vf.gather": ["r = {}(a, vf.bit_cast(q, dtype=INDEX), m)", "r = {}(p, vf.bit_cast(q, dtype=INDEX))"],
    "vf.scatter": ["{}(out, p, vf.bit_cast(q, dtype=INDEX), m)"],
    "vf.histograms": ["k = vf.full(0, dtype=pl.DT_UINT16); k = {}(vf.bit_cast(p, dtype=pl.DT_UINT8), m)"],
    "vf.load": ["r = {}(a + 1)"],
    "vf.store": ["{}(out + 1, p)"],
    "vf.astype": [f"k = {{}}(p, m, dtype=pl.DT_{name})" for name in ["FP32", "FP16", "BF16", "INT32"]],
}  # fmt: skip

SOURCE = """
def tile(slot, shape, dtype=DTYPE, layout=None):
    return pl.make_tile(pl.TileType(shape=shape, dtype=dtype, layout=layout, pad=pl.TilePad.zero), addr=slot * R * C * 4)

@pl.vector_function
def registers(out, a, b):
    m = vf.create_mask(dtype=DTYPE)
    for i in pl.range(R * C // LANES):
        p = vf.load_align(a, i * LANES)
        q = vf.load_align(b, i * LANES)
        r = vf.load_align(b, i * LANES)
        {register_line}
        {register_store}

@pl.jit
def kernel(data: pl.Tensor[[R, C], DTYPE], order: pl.Tensor[[R, C], pl.DT_INT32], repeats: pl.DT_INT64):
    a, b, out, indices = tile(0, [R, C]), tile(1, [R, C]), tile(2, [R, C]), tile(4, [R, C], pl.DT_INT32)
    singles, halves, brains = tile(2, [R, C], pl.DT_FP32), tile(2, [R, C], pl.DT_FP16), tile(2, [R, C], pl.DT_BF16)
    words, bytes_, eights = tile(2, [R, C], pl.DT_INT32), tile(2, [R, C], pl.DT_INT8), tile(2, [R, C], pl.DT_FP8E4M3FN)
    turned, boxed, flat, flat_out = tile(2, [C, R]), tile(2, [R, C], DTYPE, pl.NZ), tile(0, [1, R * C]), tile(2, [1, R * C])
    short_indices, offsets, mask = tile(5, [R, C], pl.DT_INT16), tile(6, [R, C], pl.DT_INT32), tile(7, [R, C], pl.DT_UINT8)
    column, places, scales = tile(8, [R, 1]), tile(8, [R, 1], pl.DT_INT32), tile(8, [R, 1], pl.DT_FP32)
    records, counts = tile(9, [R, C * 8 // WIDTH]), tile(9, [R, 256], pl.DT_UINT32)
    with pl.section_vector():
        pl.load(a, data, [0, 0]); pl.load(b, data, [0, 0]); pl.load(indices, order, [0, 0])
        pl.system.bar_all()
        pl.cast(short_indices, indices); pl.and_(offsets, indices, -32); pl.expands(column, 3)
        for _ in pl.range(repeats):
            {line}
"""


@dataclass(frozen=True)
class Probe:
    call: str
    dtype: str

    def compile(self):
        """Returns a function of the number of repeats, or None if the language refuses this call."""
        in_registers = "vf." in self.call
        dtype, width = getattr(pl, f"DT_{self.dtype}"), WIDTHS[self.dtype]
        is_comparison = self.call.split("(")[0].endswith((".eq", ".ne", ".lt", ".le", ".gt", ".ge"))
        source = SOURCE.format(
            register_line=self.call.replace("r = ", "k = ") if is_comparison else self.call,
            register_store="vf.store_align(out + i * LANES, {})".format(
                "p, k" if is_comparison else "k, m" if self.call.startswith("k = ") else "r, m"
            ),
            line="registers(out, a, b)" if in_registers else self.call,
        )
        filename = f"<{self.call} on {self.dtype}>"
        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
        scope = {
            "pl": pl,
            "vf": Vf,
            "R": ROWS,
            "C": COLUMNS,
            "DTYPE": dtype,
            "WIDTH": width,
            "INDEX": pl.DT_UINT32 if width == 4 else pl.DT_UINT16,
            "LANES": 256 // width,
        }
        exec(compile(source, filename, "exec"), scope)
        rng = np.random.default_rng(0)
        data, order = (
            _ordinary(rng, self.dtype),
            rng.permutation(ROWS * COLUMNS).astype(np.int32).reshape(ROWS, COLUMNS),
        )
        try:
            scope["kernel"][None, 1](data, order, 1)
        except (PyptoProError, KernelFault):  # floats make wild indices
            return None
        return lambda repeats: scope["kernel"][None, 1](data, order, repeats)


def _ordinary(rng: np.random.Generator, dtype: str) -> np.ndarray:
    if "INT" in dtype:
        return rng.integers(1, 100, (ROWS, COLUMNS)).astype(dtype.lower())
    return rng.uniform(0.5, 2, (ROWS, COLUMNS)).astype(
        {"FP32": np.float32, "FP16": np.float16, "BF16": ml_dtypes.bfloat16}[dtype]
    )


def _nanoseconds(run, repeats: int = 40) -> float:
    def best(count: int) -> float:
        times = []
        for _ in range(4):
            start = time.thread_time_ns()
            run(count)
            times.append(time.thread_time_ns() - start)
        return min(times)

    return (best(repeats) - best(0)) / (repeats * ROWS * COLUMNS)


def _operations() -> Iterator[str]:
    for page, _, family in _core.op_families():
        for op in family:
            name = op.name if page == "vf" else f"pl.{op.name}"
            if name in OWN_FORMS or (page in ("tile", "vf") and not op.internal and not op.unlisted):
                yield name


def _rows(name: str) -> dict[str, dict[str, float]]:
    """For each form, the time in each dtype that it takes."""
    rows = {}
    for form in OWN_FORMS.get(name, REGISTER_FORMS if name.startswith("vf.") else TILE_FORMS):
        runs = {dtype: Probe(form.format(name), dtype).compile() for dtype in WIDTHS}
        if times := {dtype: _nanoseconds(run) for dtype, run in runs.items() if run}:
            rows[form.format(name)] = times
            if name not in OWN_FORMS:
                break
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="only operations whose names hold one of these")
    parser.add_argument("--engine", default="interpreter", choices=["interpreter", "jit"])
    options = parser.parse_args()
    os.environ["PYPTO_PRO_ENGINE"] = options.engine

    names = [
        name for name in _operations() if not options.words or any(word in name for word in options.words)
    ]
    found = {name: _rows(name) for name in names}
    rows = {call: times for forms in found.values() for call, times in forms.items()}
    families: dict[bool, list[float]] = {}
    for call, times in rows.items():
        families.setdefault("vf." in call, []).extend(times.values())
    print(f"| ns for each element | {' | '.join(WIDTHS)} |\n|{'---|' * (len(WIDTHS) + 1)}")
    for call, times in rows.items():
        limit = OUTLIER * statistics.median(families["vf." in call])
        cells = {
            dtype: f"**{value:.2f}**" if value > limit else f"{value:.2f}" for dtype, value in times.items()
        }
        print(f"| `{call}` | {' | '.join(cells.get(dtype, '') for dtype in WIDTHS)} |")
    print(
        f"\nBold: over {OUTLIER} times the median. Not timed: {', '.join(name for name in names if not found[name])}"
    )


if __name__ == "__main__":
    main()
