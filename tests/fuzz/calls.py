"""Calls each record of the operation table in turn, with arguments that are mostly of the right kind but wild."""

import random

import numpy as np

from fuzz.threads import indented
from fuzz.verdict import judge
from pypto_pro import _core
from pypto_pro._dtypes import DTYPES
from support.simt import define

OPS = sorted(
    (op for _, _, family in _core.op_families() for op in family if not op.internal), key=lambda op: op.name
)
ENUMS = dict(_core.enums())
NUMBERS = [0, 1, 2, 3, 4, 8, 16, 32, 64]
WILD = [-1, -32, 33, 255, 4096, 65535, 65536, 2**31 - 1, -(2**31), 2**32, 2**40, 2**62, 2**63 - 1, -(2**63)]
NONSENSE = [
    *(
        "None",
        "()",
        "[]",
        "[[1], 2]",
        "(None, 1)",
        "[1] * 9",
        "'text'",
        "''",
        "...",
        "True",
        "pl",
        "pl.add",
        "{}",
    ),
    *(
        "1.5",
        "1e400",
        "-0.0",
        str(2**64),
        str(-(2**70)),
        "pl.DT_FP4",
        "pl.DT_BOOL",
        "pl.PipeType.V",
        "[n, 1.5]",
    ),
]
# In the order of the bits of `Param.kinds`.
KINDS = (
    "tile group tensor pointer record register mask state config scalar integer integers flag dtype enum text"
)

KERNEL = """
@pl.jit
def kernel(memory: pl.Ptr[pl.DT_UINT8], n: pl.DT_INT64, m: pl.DT_INT64, x: pl.DT_FP32):
    with pl.section_{side}():
"""


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = self.rng.choice
        self.op = OPS[seed % len(OPS)]
        self.domain = self.pick(
            self.op.domains if self.chance(0.95) else ["vector", "cube", "registers", "threads"]
        )
        self.dtype = self.pick([repr(DTYPES[code]) for code in self.op.dtypes] or ["DT_FP32", "DT_FP16"])
        self.shape = self.pick([[16, 64], [32, 32], [64, 64], [1, 256]])
        self.spaces = self.pick(
            [
                ["Acc", "Left", "Right"],
                ["Acc", "Acc", "Left", "Right"],
                ["Mat"],
                ["Left", "Mat"],
                ["Acc"],
                ["Mat", "Acc"],
            ]
        )
        self.outside = []  # lines of the kernel
        self.passed = ["n", "m", "x"]
        self.inside = []  # lines of the function that holds the call

    def chance(self, probability):
        return self.rng.random() < probability

    def declare(self, text):
        name = f"p{len(self.outside)}"
        self.outside.append(f"{name} = {text}")
        self.passed.append(name)
        return name

    def some_dtype(self):
        other = self.pick(
            ["DT_FP32", "DT_FP16", "DT_INT32", "DT_UINT32", "DT_UINT8", repr(self.pick(DTYPES))]
        )
        return "pl." + (self.dtype if self.chance(0.8) else other).rpartition(".")[2]

    def tile_type(self):
        space = self.spaces.pop(0) if self.domain == "cube" and self.spaces else "Vec"
        shape = self.shape if self.chance(0.8) else self.pick([[1, 64], [64, 1], [16, 16], [128, 32], [1, 1]])
        dtype = self.pick(["pl.DT_FP32", "pl.DT_INT32"]) if space == "Acc" else self.some_dtype()
        options = ["layout=pl.DN", "layout=pl.NZ", "layout=pl.ZN", "compact=1", "pad=pl.TilePad.min"]
        option = self.pick(options) if self.chance(0.15) else ""
        return f"pl.TileType(shape={shape}, dtype={dtype}, target_memory=pl.MemorySpace.{space}, valid_shape=[-1, -1], {option})"

    def address(self):
        return self.pick([0, 32, 16384, 32768])

    def tile(self):
        name = self.declare(f"pl.make_tile({self.tile_type()}, addr={self.address()})")
        if self.chance(0.3):
            self.outside.append(f"pl.set_validshape({name}, [{self.pick('1nm')}, {self.pick('1nm')}])")
        if self.chance(0.1):
            return self.declare(f"{name}[{self.integer()}:, {self.integer()}:]")
        return f"{name} + {self.integer()}" if self.domain == "registers" and self.chance(0.3) else name

    def group(self):
        return self.declare(f"pl.make_tile_group(type={self.tile_type()}, addrs=0, mutex_ids=[0, 1])")

    def pointer(self):
        return self.declare(f"pl.make_ptr(memory, dtype={self.some_dtype()})")

    def tensor(self):
        layout = self.pick(["[64, 64]", "[64, 64]", "[n, m]", "[64, 64], [n, 1]", "[4096]", "[2, m, 64]"])
        return self.declare(f"pl.make_tensor({self.pointer()}, {layout})")

    def register(self):
        name = f"r{len(self.inside)}"
        self.inside.append(f"{name} = vf.load_align({self.tile()}, 0)")
        return name

    def mask(self):
        return f"vf.update_mask({self.pick(['64', 'n'])}, dtype={self.some_dtype()})"

    def state(self):
        made = [
            f"vf.create_addr_reg({self.integer()}, dtype={self.some_dtype()})",
            "vf.unalign_reg_for_store()",
        ]
        return self.pick([*made, "vf.load_unalign_init()"])

    def scalar(self):
        if self.domain == "threads" and self.chance(0.8):
            return f"{self.tensor()}[0, {self.pick(['simt.linear_thread_idx()', '0', 'n'])}]"
        return self.pick([self.integer(), "x", "2.5"])

    def integer(self):
        return str(self.pick(["n", "m", self.pick(NUMBERS), self.pick(NUMBERS), self.pick(NUMBERS + WILD)]))

    def integers(self):
        return f"[{', '.join(self.integer() for _ in range(self.pick([2, 2, 2, 2, 1, 3])))}]"

    def of_kind(self, kind, enum=""):
        if kind == "enum":
            enum = enum or self.pick(list(ENUMS))
            return f"pl.{enum}.{self.pick(ENUMS[enum])}"
        if kind == "text":
            return repr(self.pick(["text", "%d", "%s %n", "%999999999d %f", "%", "add"]))
        if kind == "flag":
            return self.pick(["True", "False"])
        if kind == "record":
            return "pl.struct('Pair', a=n, b=1)"
        return getattr(self, {"dtype": "some_dtype", "config": "tile_type"}.get(kind, kind))()

    def argument(self, param):
        kinds = [kind for bit, kind in enumerate(KINDS.split()) if param.kinds >> bit & 1]
        if self.chance(0.06):
            return self.pick(NONSENSE)
        if self.chance(0.04):
            return self.of_kind(self.pick(KINDS.split()))
        usual = {"registers": ["tile", "tile", "state"], "threads": ["scalar"] * 3}.get(
            self.domain, ["tile", "tensor"]
        )
        return self.of_kind(self.pick(kinds or [*usual, "integer", "integers", "scalar"]), param.enum)

    def call(self):
        arguments, by_name = [], False
        for param in self.op.params:
            if self.chance(0.6 if param.optional else 0.01):
                by_name = True
            elif param.variadic:
                arguments += [] if by_name else [self.argument(param) for _ in range(self.rng.randint(1, 3))]
            else:
                by_name |= param.keyword_only
                arguments.append(f"{self.pick(param.names)}=" * by_name + self.argument(param))
        name = self.pick(self.op.names)
        return f"{'' if name.startswith('vf.') else 'pl.'}{name}({', '.join(arguments)})"

    def use_of_result(self):
        if self.domain == "registers":
            return f"vf.store_align({self.tile()}, result, {self.mask()})"
        return f"{self.tensor()}[0, 0] = result" if self.domain == "threads" else "pl.printf('%d', result)"

    def program(self):
        call = self.call()
        lines = [call]
        if self.op.yields:
            lines = [
                f"result{', second' * self.chance(0.1)} = {call}",
                *[self.use_of_result()] * self.chance(0.8),
            ]
        lines, function = self.inside + lines, []
        if self.domain in ("registers", "threads"):
            used = ", ".join(name for name in self.passed if name in " ".join(lines)) or "n"
            is_simt = self.domain == "threads"
            function = [
                "@pl.vector_function" + '(mode="simt", max_threads=64)' * is_simt,
                f"def function({used}):",
            ]
            function += indented(lines)
            lines = [f"function{'[40]' * is_simt}({used})"]
        kernel = KERNEL.format(side="cube" if self.domain == "cube" else "vector").splitlines()
        return "\n".join([*function, *kernel, *indented(indented(self.outside + lines)), ""])


def source(seed):
    return _Writer(seed).program()


def check(seed):
    rng, kernel = random.Random(seed), define(source(seed))["kernel"]
    verdict = "refused"
    for numbers in (NUMBERS, NUMBERS + WILD, WILD, WILD):
        memory = np.random.default_rng(seed).integers(0, 256, 2**15, np.uint8)
        arguments = (
            memory,
            rng.choice(numbers),
            rng.choice(numbers),
            rng.choice([1.5, np.nan, -np.inf, 1e30]),
        )
        verdict = judge(rng, lambda arguments=arguments: kernel[None, 2](*arguments))
        if verdict == "refused":
            break
    return verdict
