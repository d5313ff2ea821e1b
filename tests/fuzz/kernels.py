"""Random whole kernels, which must leave the same bits however they are run.

Scalar code, Tile operations, a register function and a SIMT function all work on the same bytes of UB, through
tiles that overlap and have tails. Each block has its own part of GM, but for integer atomic sums.
"""

import random

import numpy as np

from fuzz import threads
from fuzz.threads import LIMITS, RESULTS, SMALL, SPAN, TABLE, indented
from fuzz.ways import BLOCKS, compare, in_large_storage
from pypto_pro._rejections import ParserTypeError
from support import random_registers
from support.unified_buffer import BYTES, WIDTHS

ROWS = 4
UB_BYTES = 4 * BYTES

REALS, WHOLE = ["FP32", "FP16"], ["INT32", "INT16"]
TILE_FORMS = {
    **{f"{op}({{d}}, {{a}}, {{b}})": REALS + WHOLE for op in ("add", "sub", "mul", "maximum", "minimum")},
    **{f"{op}({{d}}, {{a}}, {{s}})": REALS + WHOLE for op in ("add", "mul", "maximum")},
    **{f"{op}({{d}}, {{a}})": REALS for op in ("exp", "log", "sqrt", "rsqrt", "recip", "abs", "neg", "relu")},
    "div({d}, {a}, {b})": REALS,
    "axpy({d}, {a}, {s})": REALS,
    "addc({d}, {a}, {b}, {a})": REALS,
    "mul_add_dst({d}, {a}, {b})": REALS,
    "fused_mul_add({d}, {a}, {b})": REALS + WHOLE,
    "and_({d}, {a}, {b})": WHOLE,
    "shr({d}, {a}, {s})": WHOLE,
    "expands({d}, {s})": REALS + WHOLE,
    "move({d}, {a})": REALS + WHOLE,
    "row_sum({column}, {a}, {b})": REALS,
    "row_max({column}, {a}, {b})": REALS,
    "row_expand_sub({d}, {a}, {column})": REALS,
    "row_expand_mul({d}, {a}, {column})": REALS,
    "col_expand_sub({d}, {a}, {line})": REALS,
    "cast({single}, {a})": ["FP16", "INT32"],
    "cast({d}, {single})": ["FP16", "INT32"],
}

KERNEL = """
@pl.jit
def kernel(
    memory: pl.Tensor[[{BLOCKS}, {UB_BYTES}], pl.DT_UINT8],
    wide: pl.Tensor[[{TABLE}], pl.DT_INT64],
    narrow: pl.Tensor[[{TABLE}], pl.DT_INT32],
    reals: pl.Tensor[[{TABLE}], pl.DT_FP32],
    walked: pl.Tensor[[{BLOCKS}, {SPAN}], pl.DT_INT32],
    kept: pl.Tensor[[{BLOCKS}, {kept}, {threads}], pl.DT_INT64],
    sums: pl.Tensor[[8], pl.DT_INT32],
    n: pl.DT_INT64,
    m: pl.DT_INT32,
):
    whole = pl.make_tile(pl.TileType(shape=[1, {UB_BYTES}], dtype=pl.DT_UINT8), addr=0)
    src = pl.make_tile(pl.TileType(shape=[4, {row}], dtype=pl.DT_UINT8), addr=0)
    out = pl.make_tile(pl.TileType(shape=[4, {row}], dtype=pl.DT_UINT8), addr={BYTES})
    shared = pl.make_tile(pl.TileType(shape=[1, 256], dtype=pl.DT_INT32), addr={shared})
{tiles}
    with pl.section_vector():
        core = pl.get_block_idx()
        x = n + core
        pl.load(whole, memory, [core, 0])
        pl.system.bar_all()
{body}
        pl.store(memory, whole, [core, 0])
        kept[core, 0, 0] = kept[core, 0, 0] + x
"""


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = self.rng.choice
        self.threads = self.pick([1, 20, 32, 45, 64, 64, 96, 100, 128, 256])
        self.columns = self.pick([16, 48, 64, 64])
        self.dtypes = ["FP32", self.pick(["FP16", *WHOLE])]
        self.calls = self.pick([["threads"]] * 3 + [["body"], ["threads", "body"], []])
        self.seed = seed

    def declarations(self):
        for dtype, base in zip(self.dtypes, [0, self.pick([0, 3072, 3072])], strict=True):
            size = ROWS * self.columns * WIDTHS[dtype]
            for i in range(3):
                address = self.pick([base + i * size] * 4 + [32 * self.rng.randrange(64)])
                kind = (
                    f"pl.TileType(shape=[{ROWS}, {self.columns}], dtype=pl.DT_{dtype}, valid_shape=[-1, -1])"
                )
                yield f"{dtype.lower()}_{i} = pl.make_tile({kind}, addr={address})"
            kind = f"pl.TileType(shape=[1, {self.columns}], dtype=pl.DT_{dtype})"
            yield f"{dtype.lower()}_line = pl.make_tile({kind}, addr={UB_BYTES - 512})"
            kind = f"pl.TileType(shape=[16, 1], dtype=pl.DT_{dtype}, layout=pl.DN, valid_shape=[-1, -1])"
            yield f"{dtype.lower()}_column = pl.make_tile({kind}, addr={UB_BYTES - 64})"

    def tile(self, dtype):
        return f"{dtype.lower()}_{self.rng.randrange(3)}"

    def tails(self):
        rows = self.pick([ROWS, f"1 + (x & {ROWS - 1})"])
        columns = self.pick([self.columns, self.columns, min(self.columns, 32), f"1 + x % {self.columns}"])
        lines = [f"pl.set_validshape({dtype.lower()}_column, [{rows}, 1])" for dtype in self.dtypes]
        tiles = [f"{dtype.lower()}_{i}" for dtype in self.dtypes for i in range(3)]
        return lines + [f"pl.set_validshape({tile}, [{rows}, {columns}])" for tile in tiles]

    def tile_operation(self):
        dtype = self.pick(self.dtypes)
        form = self.pick([form for form, dtypes in TILE_FORMS.items() if dtype in dtypes])
        tiles = {name: self.tile(dtype) for name in "dab"}
        tiles |= {name: f"{dtype.lower()}_{name}" for name in ("column", "line")}
        return "pl." + form.format(**tiles, s=self.pick([3, "m & 7"]), single=self.tile("FP32"))

    def scalar(self):
        operand = self.pick(
            ["n", "m", "core", f"wide[x & {TABLE - 1}]", "shared[0, x & 255]", self.pick(LIMITS)]
        )
        symbol = self.pick(["+", "-", "*", "^", "// 3 +", "% 1000 -", ">> 7 |"])
        return self.pick([f"x = x {symbol} ({operand})"] * 3 + ["whole[0, x & 1023] = x & 127"])

    def statements(self, depth):
        lines = []
        for _ in range(self.rng.randint(1, 3)):
            head = self.pick(["if x & 1 == 0:", f"for i{depth} in pl.range(m & 3):"])
            choices = [
                self.tails(),
                [self.scalar()],
                [self.tile_operation() for _ in range(self.rng.randint(1, 6))],
            ]
            lines += self.pick(choices + ([[head, *indented(self.statements(depth - 1))]] if depth else []))
            lines.append("pl.system.bar_all()")
        return lines

    def program(self):
        text, body = (
            "",
            self.tails() + [line for _ in range(1 if self.calls else 6) for line in self.statements(1)],
        )
        for name in self.calls:
            if name == "threads":
                text += threads.Writer(self.rng, self.threads).function()
                call = f"threads[{self.threads}]({threads.PARAMETERS})"
            else:
                text += random_registers.program(self.seed)
                call = "body(src, out, m & 255)"
            body += [call, "pl.system.bar_all()", *self.statements(1)]
        return text + KERNEL.format_map(
            globals()
            | {
                "row": BYTES // 4,
                "shared": 1024 * self.rng.randrange(4),
                "kept": len(RESULTS) + 1,
                "threads": self.threads,
                "tiles": "\n".join(indented(self.declarations())),
                "body": "\n".join(indented(indented(body))),
            }
        )


def source(seed):
    return _Writer(seed).program()


def _arguments(seed, round_):
    rng = np.random.default_rng([seed, round_])
    numbers = np.array(SMALL * 3 + LIMITS, np.int64)
    noise = [random_registers.awkward_bytes([seed, round_, part]) for part in range(4 * BLOCKS + 1)]
    return {
        "memory": np.concatenate(noise[1:]).reshape(BLOCKS, -1),
        "wide": rng.choice(numbers, TABLE),
        "narrow": rng.integers(0, TABLE, TABLE, np.int32),
        "reals": noise[0].view(np.float32)[:TABLE],
        "walked": rng.integers(-99, 99, (BLOCKS, SPAN), np.int32),
        "kept": np.zeros((BLOCKS, len(RESULTS) + 1, _Writer(seed).threads), np.int64),
        "sums": np.zeros(8, np.int32),
        "n": int(rng.choice(numbers)),
        "m": int(rng.choice(numbers).astype(np.int32) if round_ else rng.integers(0, 256)),
    }


def _launches(seed):
    yield from (_arguments(seed, round_) for round_ in range(3))
    arguments = _arguments(seed, 0)
    yield arguments | {name: in_large_storage(arguments[name]) for name in ("memory", "walked", "kept")}


def check(seed):
    try:
        return compare(seed, source(seed), _launches)
    except ParserTypeError as refusal:
        # Wild numbers can meet in a constant expression, which is folded exactly and does not wrap.
        if "an integer constant must lie between" not in str(refusal):
            raise
        return "refused"
