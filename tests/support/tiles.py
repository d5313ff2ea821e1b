"""Runs lines of a kernel on a UB of known bytes, and compares all of it with what NumPy makes of them."""

import contextlib
import itertools
import linecache
import textwrap

import ml_dtypes
import numpy as np

import pypto_pro
import pypto_pro.language as pl
from pypto_pro import _errors
from pypto_pro.language.parser import ParserSyntaxError, ParserTypeError
from support import rejected

NUMPY = {
    **{
        name: np.dtype(name.lower())
        for name in ["INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64"]
    },
    "FP16": np.dtype(np.float16),
    "BF16": np.dtype(ml_dtypes.bfloat16),
    "FP32": np.dtype(np.float32),
    "FP8E4M3FN": np.dtype(ml_dtypes.float8_e4m3fn),
    "FP8E5M2": np.dtype(ml_dtypes.float8_e5m2),
    **dict.fromkeys(["HF8", "FP8E8M0", "FP4E2M1", "FP4E1M2"], np.dtype(np.uint8)),
}
I8, I16, I32, I64 = ([f"INT{bits}", f"UINT{bits}"] for bits in (8, 16, 32, 64))
F = ["FP16", "FP32"]
INTEGERS = I8 + I16 + I32 + I64
ALL = [*INTEGERS, *F, "BF16"]
FP8 = ["FP8E4M3FN", "FP8E5M2", "HF8", "FP8E8M0"]

SYNTAX, TYPE, BUILD = ParserSyntaxError, ParserTypeError, RuntimeError

_NOISE = np.random.default_rng(0).integers(0, 256, 224 * 1024, np.uint8)
_SERIAL = itertools.count()


def raw(values):
    return values.view(f"u{values.itemsize}")


def canonical(values):
    """With the NaN that the device's arithmetic gives."""
    values = np.array(values)
    if values.dtype.kind not in "iub":
        raw(values)[np.isnan(values)] = (1 << (8 * values.itemsize - 1)) - 1
    return values


def compile_kernel(source, **names):
    filename = f"<kernel {next(_SERIAL)}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    scope = {"pl": pl, "__name__": __name__, **names}
    exec(compile(source, filename, "exec"), scope)
    return scope["kernel"]


class Bench:
    """Each declaration returns a NumPy view of what its bytes are expected to be. The rest of UB is noise."""

    def __init__(self):
        self.rng = np.random.default_rng(1)
        self._expected = _NOISE.copy()
        self._actual = None
        self._end = 0
        self._lines = []
        self._parameters = []
        self._arguments = []
        self.addresses = {}

    def random(self, shape, dtype):
        if dtype in (*F, "BF16"):
            return (self.rng.standard_normal(shape) * 4).astype(NUMPY[dtype])
        return self.rng.integers(0, 256, (*shape[:-1], shape[-1] * NUMPY[dtype].itemsize), np.uint8).view(
            NUMPY[dtype]
        )

    def tile(self, name, shape, dtype="FP32", valid=None, at=None, values=None, options=""):
        """`at` is the name of a tile or an address. A 4-bit tile's view holds bytes."""
        stored = [shape[0], shape[1] // 2] if dtype.startswith("FP4") else shape
        size = stored[0] * stored[1] * NUMPY[dtype].itemsize
        address = self.addresses[name] = self._end + 32 if at is None else self.addresses.get(at, at)
        self._end = max(self._end, address + size)
        self._lines.append(
            f"{name} = pl.make_tile(pl.TileType(shape={shape}, dtype=pl.DT_{dtype}, {options}), addr={address})"
        )
        if valid is not None:
            self._lines.append(f"pl.set_validshape({name}, {valid})")
        view = self._expected[address : address + size].view(NUMPY[dtype]).reshape(stored)
        if values is not None or at is None:
            view[...] = self.random(stored, dtype) if values is None else values
        return view

    def tiles(self, names, *args, **keywords):
        return [self.tile(name, *args, **keywords) for name in names.split()]

    def argument(self, name, annotation, value):
        self._parameters.append(f"{name}: {annotation}")
        self._arguments.append(value)
        return value

    def tensor(self, name, shape, dtype="FP32", declared=None, layout=""):
        return self.argument(
            name, f"pl.Tensor[{declared or shape}, pl.DT_{dtype}, {layout}]", self.random(shape, dtype)
        )

    def run(self, lines, blocks=1, **names):
        """Commands of one core run in program order, so only checked kernels need barriers in `lines`."""
        size = -(-(self._end + 1024) // 32) * 32
        body = [
            f"all_of_ub = pl.make_tile(pl.TileType(shape=[1, {size}], dtype=pl.DT_UINT8), addr=0)",
            *self._lines,
            "pl.load(all_of_ub, memory, [0, 0])",
            "pl.system.bar_all()",
            textwrap.dedent(lines),
            "pl.system.bar_all()",
            "pl.store(after, all_of_ub, [0, 0])",
        ]
        image = f"pl.Tensor[[1, {size}], pl.DT_UINT8]"
        header = f"@pl.jit\ndef kernel(memory: {image}, after: {image}, {', '.join(self._parameters)}):\n    with pl.section_vector():\n"
        kernel = compile_kernel(header + textwrap.indent("\n".join(body), " " * 8) + "\n", **names)
        self._actual = np.zeros(size, np.uint8)
        kernel[None, blocks](self._expected[None, :size], self._actual[None], *self._arguments)

    def actual(self, view):
        offset = view.ctypes.data - self._expected.ctypes.data
        return np.ndarray(view.shape, view.dtype, self._actual, offset, view.strides)

    @contextlib.contextmanager
    def running(self, lines, **keywords):
        """The block does to the views what the lines should do to UB."""
        self.run(lines, **keywords)
        with np.errstate(all="ignore"):
            yield
        wrong = np.flatnonzero(self._actual != self._expected[: self._actual.size])
        assert wrong.size == 0, f"{lines}: {wrong.size} bytes differ, from {wrong[0]}\n" + "\n".join(
            self._lines
        )

    def refuses(self, lines, older, newer, match):
        with rejected(older, getattr(_errors, newer), match=match):
            self.run(lines if "# refused" in lines else lines + "  # refused")

    def findings(self, lines):
        """The severity and code of each. The bench's own barriers need not order anything."""
        with pypto_pro.checking(notes=True) as report:
            self.run(lines)
        return {(finding.severity, finding.code) for finding in report.findings} - {
            ("note", "needless-sync"),
            ("note", "not-reached"),
        }
