"""Writes random vector functions `body(src, out, n)` for `unified_buffer.run` on UINT8 tiles.

They mix dtypes and mask widths, have tails, loops, branches and exits, and store over what they load.
"""

import importlib.util
import random

import numpy as np

from support.unified_buffer import BYTES, WIDTHS

FLOATS = ["FP32", "FP16", "BF16"]
INTEGERS = ["INT32", "UINT32", "INT16", "UINT16", "INT8", "UINT8"]
SINGLE_AND_HALF = FLOATS[:2]
WORDS = SINGLE_AND_HALF + INTEGERS[:4]
ALL = FLOATS + INTEGERS

# `a` and `b` are registers of the result's dtype, `m` is a mask and `s` a scalar.
FORMS = {
    "add({a}, {b}, {m})": ALL,
    "add({a}, {b}, {m}, mode=pl.MergeMode.MERGING)": ALL,
    "sub({a}, {b}, {m})": ALL,
    "mul({a}, {b}, {m})": FLOATS + INTEGERS[:4],
    "div({a}, {b}, {m})": WORDS,
    "max({a}, {b}, {m})": ALL,
    "mins({a}, {s}, {m})": ALL,
    "muls({a}, {s}, {m})": WORDS,
    "mul_add_dst({a}, {b}, {m})": FLOATS,
    "abs({a}, {m})": [*SINGLE_AND_HALF, "INT32"],
    "neg({a}, {m})": [*SINGLE_AND_HALF, "INT8"],
    "relu({a}, {m})": SINGLE_AND_HALF,
    "leaky_relu({a}, {s}, {m})": SINGLE_AND_HALF,
    "exp({a}, {m})": SINGLE_AND_HALF,
    "exp_sub({a}, {b}, {m})": ["FP32"],
    "ln({a}, {m})": SINGLE_AND_HALF,
    "sqrt({a}, {m})": SINGLE_AND_HALF,
    "truncate({a}, {m})": FLOATS,
    "xor({a}, {b}, {m})": ALL,
    "shift_right({a}, {s}, {m})": INTEGERS,
    "select({a}, {b}, {m})": ALL,
    "move({a}, {m})": ALL,
    "full({a}, {m})": ALL,
    "full({s}, dtype={dtype})": ALL,
    "arange({s}, dtype={dtype})": WORDS,
    "reduce_sum({a}, {m}, datablock={flag})": [*SINGLE_AND_HALF, "INT32"],
    "reduce_max({a}, {m}, datablock={flag})": WORDS,
    "reduce_min({a}, {m}, datablock={flag})": WORDS,
    "squeeze({a}, {m})": WORDS,
    "bit_cast({other}, dtype={dtype})": ALL,
    "load_align({pointer}, {offset})": ALL,
    "load_align({pointer}, {offset}, dist=pl.LoadDist.{load})": ALL,
    "load_align({tile}, 32, post_update=True)": ALL,
    "load({pointer} + {skew}, dtype={dtype})": ALL,
    "load_align({pointer}, {m}, data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY, block_stride=2)": ALL,
}
# From, to, and whether it rounds.
CASTS = [
    *[("FP32", to, True) for to in ("FP16", "BF16", "INT32", "INT16")],
    *[("FP16", to, True) for to in ("INT8", "UINT8", "INT32")],
    *[(source, "FP32", False) for source in ("FP16", "BF16", "INT16")],
    *[("BF16", "FP16", True), ("INT32", "FP32", True), ("INT16", "FP16", True), ("UINT8", "FP16", False)],
    *[
        ("INT32", "UINT8", False),
        ("UINT32", "INT16", False),
        ("INT8", "INT32", False),
        ("INT16", "UINT32", False),
    ],
]
LOADS = ["BRC", "BRC_B8", "US", "DS", "UNPK", "UNPK4", "BLK", "E2B"]
STORES = ["NORM", "NORM", "NORM_B8", "PACK", "PACK4", "FIRST_ELEMENT"]
MASKS = ["m0", "m1", "m2"]


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.cast = self.pick(CASTS)
        self.dtypes = sorted({*self.cast[:2], self.pick(FLOATS)})
        self.lines = []
        self.counters = []

    def line(self, text):
        self.lines.append("    " * (1 + self.depth) + text)

    def register(self, name):
        return f"{name.lower()}_{self.random.randrange(2)}"

    def fields(self, name):
        counter = self.pick(["0", *self.counters])
        return {
            "a": self.register(name),
            "b": self.register(name),
            "other": self.register(self.pick(self.dtypes)),
            "m": self.pick([*MASKS, "every", "every"]),
            "p": self.pick(MASKS),
            "q": self.pick(MASKS),
            "s": self.pick(["3", "n % 7", f"{counter} + 1"]),
            "dtype": f"pl.DT_{name}",
            "flag": self.pick([True, False]),
            "tile": self.pick(["src", "out"]),
            "pointer": f"{self.pick(['src', 'out'])} + {32 * self.random.randrange(8)}",
            # `vf.store` advances its pointer by whole elements, so each width keeps to pointers of its own.
            "skew": 4 * WIDTHS[name],
            "offset": f"{counter} * {self.pick([32, 256])}",
            "load": self.pick(LOADS),
            "store": self.pick(STORES),
            "count": f"pl.max(0, n - {counter} * {self.pick([16, 64])})",
            "test": self.pick(["eq", "ne", "lt", "ge"]),
            "logic": self.pick(["and_", "or_", "xor", "select"]),
        }

    def conversion(self):
        source, to, rounds = self.cast
        ratio = max(WIDTHS[source], WIDTHS[to]) // min(WIDTHS[source], WIDTHS[to])
        options = f"layout=pl.CastLayout.{self.pick(['ZERO', 'ONE', 'TWO', 'THREE'][:ratio])}"
        if rounds:
            options += (
                f", round_mode=pl.VFRoundMode.CAST_{self.pick(['RINT', 'ROUND', 'FLOOR', 'CEIL', 'TRUNC'])}"
            )
        return f"{self.register(to)} = vf.astype({self.register(source)}, {{m}}, dtype=pl.DT_{to}, {options})"

    def statement(self):
        name = self.pick(self.dtypes)
        computed = f"{self.register(name)} = vf.{self.pick([form for form in FORMS if name in FORMS[form]])}"
        pair = f"{name.lower()}_0, {name.lower()}_1"
        others = [
            self.conversion(),
            self.conversion(),
            "{p} = vf.update_mask({count}, dtype={dtype})",
            "{p} = vf.update_mask({count}, dtype={dtype})",
            "{p} = vf.{test}({a}, {b}, {m})",
            "{p} = vf.{logic}({p}, {q}, {m})",
            "{p} = vf.not_({q}, {m})",
            "{p} = vf.load_align({pointer})",
            pair + self.pick([" = vf.interleave({a}, {b})", " = vf.de_interleave({a}, {b})"]),
            "vf.store_align({pointer}, {a}, {m}, {offset}, dist=pl.StoreDist.{store})",
            "vf.store_align({pointer}, {a}, {m}, {offset})",
            "vf.store_align({pointer}, {a}, {b}, {m}, dist=pl.StoreDist.INTLV)",
            "vf.store_align({pointer}, {a}, {m}, 2, data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY)",
            "vf.store_align({pointer}, {q})",
            "vf.store({pointer} + {skew}, {a}, n % 9)",
        ]
        self.line(
            (computed if self.random.random() < 0.55 else self.pick(others)).format(**self.fields(name))
        )

    def block(self, depth, length):
        for _ in range(length):
            self.depth, chance = depth, self.random.random()
            if depth < 3 and chance < 0.18 / (1 + 2 * depth):
                self.counters.append(f"i{depth}")
                self.line(f"for i{depth} in pl.range({self.pick(['3', 'n // 64', '1, 4, 2'])}):")
                self.block(depth + 1, 8)
                self.counters.pop()
            elif depth < 3 and chance > 0.94:
                self.line(f"if ({self.pick(['0', *self.counters])} + n) % 2 == 0:")
                self.block(depth + 1, 2)
                if self.counters and self.random.random() < 0.5:
                    self.depth = depth + 1
                    self.line(self.pick(["break", "continue"]))
            else:
                self.statement()

    def program(self):
        registers = [(f"{name.lower()}_{i}", name) for name in self.dtypes for i in range(2)]
        self.depth = 0
        self.line("every = vf.create_mask(dtype=pl.DT_UINT8)")
        for mask in MASKS:
            self.line(
                f"{mask} = vf.create_mask(pl.MaskPattern.{self.pick(['ALL', 'M3', 'H'])}, pl.DT_{self.pick(self.dtypes)})"
            )
        for i, (register, name) in enumerate(registers):
            loaded = f"vf.load_align(src, {256 * i}, dtype=pl.DT_{name})"
            self.line(f"{register} = {self.pick([loaded, loaded, f'vf.full(1, dtype=pl.DT_{name})'])}")
        self.block(0, 16)
        self.depth = 0
        for i, (register, _) in enumerate(registers):
            self.line(f"vf.store_align(out, {register}, every, {BYTES - 256 * (i + 1)})")
        return "\n".join(
            [
                "import pypto_pro.language as pl",
                "@pl.vector_function",
                "def body(src, out, n):",
                *self.lines,
                "",
            ]
        )


def program(seed):
    return _Writer(seed).program()


def imported(text, path):
    path.write_text(text)
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def awkward_bytes(seed):
    """Ordinary numbers in each float format, with NaNs of any payload, infinities, zeros and subnormals."""
    generator = np.random.default_rng(seed)
    halves = generator.normal(0, 4, BYTES // 2).astype(np.float16).view(np.uint16)
    special = generator.choice([0, 0x8000, 1, 0x7C00, 0xFC00, 0x7F80, 0xFF80, 0xFFC1, 0x7D01], halves.size)
    return np.where(generator.random(halves.size) < 0.2, special, halves).astype(np.uint16).view(np.uint8)
