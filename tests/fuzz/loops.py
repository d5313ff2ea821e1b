"""Random loops of many trips, which must leave the same bits however they are run.

They aim at the JIT's proofs about a run of trips: that a register loop's offsets and counts move steadily, and
that every thread has a trip to make in a round of a grid-stride loop. UB starts as the last launch left it.
"""

import random

import numpy as np

from fuzz.threads import cast, indented
from fuzz.ways import BLOCKS, compare, in_large_storage

WIDTH = 1024
# The tiles lie amid these, so that most stray accesses are legal, and show.
UB_ELEMENTS = 48 * WIDTH
BINS = 512
LAUNCHES = 14

READS = [
    *["vf.load_align({tile}, {offset})"] * 6,
    "vf.load_align({tile}, {step}, post_update=True)",
    "vf.load({tile} + ({offset} + 3))",
    "vf.load_align({tile}, {offset} + i, dist=pl.LoadDist.BRC)",
    "vf.load_align({tile} + {offset}, every, {blocks}, block_stride=2)",
    "vf.gather({tile} + {offset}, indices, every)",
]
WRITES = [
    *["vf.store_align({tile}, value, {mask}, {offset})"] * 6,
    "vf.store_align({tile}, value, {mask}, {step}, post_update=True)",
    "vf.store_align({tile}, value, every, {offset}, dist=pl.StoreDist.PACK)",
    "vf.store_align({tile} + {offset}, value, other, every, dist=pl.StoreDist.INTLV)",
    "vf.store_align({tile} + {offset}, value, {mask}, {stride}, {blocks})",
]
# Machine code calls back for these.
CALL_BACKS = ["other = vf.squeeze(value, vf.gt(value, other, every))", "other = vf.div(value, other, every)"]

KERNEL = """
Rows = pl.Tensor[[{BLOCKS}, {WIDTH}], pl.DT_INT32]

@pl.vector_function
def body(source, target, spare, n, a, b, narrow, unsigned, narrow_step, unsigned_step):
    every = vf.create_mask(dtype=pl.DT_INT32)
    indices = vf.arange(0, dtype=pl.DT_UINT32)
    other = vf.full(n, dtype=pl.DT_INT32)
    cursor = a
{register_loop}
    vf.store_align(spare, vf.adds(other, cursor, every), every)

@pl.vector_function(mode="simt", max_threads=128)
def threads(x, walked, bins, n, a, b):
    t = simt.linear_thread_idx()
    block = simt.block_idx().x
{grid_stride_loop}

@pl.jit
def kernel(
    x: Rows,
    y: Rows,
    walked: Rows,
    bins: pl.Tensor[[{BINS}], pl.DT_INT32],
    left: pl.Tensor[[{BLOCKS}, {UB_ELEMENTS}], pl.DT_INT32],
    n: pl.DT_INT64,
    a: pl.DT_INT64,
    b: pl.DT_INT64,
    narrow: pl.DT_INT32,
    unsigned: pl.DT_UINT32,
):
    line = pl.TileType(shape=[1, {WIDTH}], dtype=pl.DT_INT32)
    whole = pl.make_tile(pl.TileType(shape=[1, {UB_ELEMENTS}], dtype=pl.DT_INT32), addr=0)
    source, target, spare = (pl.make_tile(line, addr={tiles[0]}), pl.make_tile(line, addr={tiles[1]}),
                             pl.make_tile(line, addr={tiles[2]}))
    with pl.section_vector():
        core = pl.get_block_idx()
{calls}
"""

REGISTER_CALLS = [
    "pl.load(source, x, [core, 0])",
    "body(source, target, spare, n, a, b, narrow, unsigned, pl.astype(b, pl.DT_INT32), pl.astype(b, pl.DT_UINT32))",
    "pl.store(y, target, [core, 0])",
    "pl.store(left, whole, [core, 0])",
]


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = self.rng.choice
        self.oddness = self.pick([0.1, 0.3, 0.6])
        self.threads = self.pick([64, 64, 96, 128])

    def usually(self, plain, *others):
        return self.pick(others) if self.rng.random() < self.oddness else plain

    def offset(self, depth=2):
        if depth == 0:
            wrapping = ["(narrow & 1023)", "(unsigned & 511)", "((narrow + a) & 1023)"]
            return self.usually("i * 64", "i * 128", "i * b", "(i << 5)", "cursor", "a", *wrapping)
        inner = self.offset(depth - 1)
        return self.usually(
            inner,
            *[
                f"({inner} + {self.pick(['a', '64', self.offset(0)])})",
                f"(960 - {inner})",
                f"({inner} & 511)",
            ],
            *[f"pl.min({inner}, a)", f"pl.max({inner}, a)", f"({inner} // 16 * 8)"],
        )

    def access(self, forms, tile):
        return self.usually(forms[0], *forms).format(
            tile=self.usually(tile, tile, "source", "target", "spare"),
            offset=self.offset(),
            mask=self.pick(["mask", "every"]),
            step=self.pick([64, "b"]),
            stride=self.pick([1, 2, "n & 3", "i & 1"]),
            blocks="data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY",
        )

    def register_loop(self):
        count = self.usually("pl.min(64, 1000 - i * 64)", "a", "narrow", "unsigned", self.offset())
        lines = [f"mask = vf.update_mask({count}, dtype=pl.DT_INT32)"]
        for _ in range(self.pick([1, 1, 2, 3])):
            lines += [f"value = vf.add(vf.muls({self.access(READS, 'source')}, 3, every), other, every)"]
            lines += [
                self.access(WRITES, "target"),
                self.usually("other = vf.xor(other, value, every)", *CALL_BACKS),
            ]
        updates = [
            self.usually(
                "cursor += b", "cursor = 64 + cursor - b", "cursor = 512 - cursor", "cursor += i * 8"
            ),
            f"narrow {self.pick('+-')}= narrow_step",
            f"unsigned {self.pick('+-')}= unsigned_step",
            # Neither may change the trips that the loop makes.
            self.usually("pass", "n += 1", "n -= 1", "b += 64"),
        ]
        for update in updates:
            lines.insert(self.pick([len(lines), self.rng.randrange(len(lines))]), update)
        bounds = self.usually("n", "n, 0, -1", "1, n, 2", "0, n, 1 + (b >> 6 & 1)", "n, 0, -1 - (a >> 6 & 1)")
        return [f"for i in pl.range({bounds}):", *indented(lines)]

    def grid_stride_loop(self):
        index = "x[block, i]"
        for _ in range(self.pick([0, 0, 1, 2, 3])):
            index = cast(index, self.pick(["UINT8", "INT16", "INT32", "UINT32", "INT64", "UINT64"]))
        own = "walked[block, i]"
        work = [
            [f"{own} = {own} * 3 + {cast('i + first', 'INT32')}"],
            [f"simt.atomic_add(bins[{index}], {self.pick(['1', own])})"],
            [f"{own} = {own} + x[block, {index}]"],
            [
                f"if {self.pick(['i % 3 == 0', 't < 40', 'i > a'])}:",
                f"    {self.usually('continue', 'break')}",
            ],
            ["v = i", "if x[block, i] & 1 == 0:", "    v = first", f"{own} = {own} ^ {cast('v', 'INT32')}"],
        ]
        lines = [line for part in self.rng.choices(work, k=self.rng.randint(1, 3)) for line in part]
        start = self.usually("t", "t + (n & 7)", cast("t + n", "INT32"))
        stop = self.pick([WIDTH, f"{WIDTH} - a", f"{WIDTH} - n - t // 32 * 100"])
        step = self.usually(self.threads, f"{self.threads} + (b & 255)", f"{self.threads} << (n * 2)")
        return [
            f"first = {start}",
            f"for i in pl.range(first, {stop}, {step}):",
            *indented([*lines, *work[0]]),
            *self.pick([[], ["simt.syncthreads()", f"simt.atomic_add(bins[t], {cast('first', 'INT32')})"]]),
        ]

    def program(self):
        # A SIMT launch would keep the copies around the register function from being left out.
        calls = self.pick([REGISTER_CALLS] * 2 + [[f"threads[{self.threads}](x, walked, bins, n, a, b)"]])
        fields = {
            "register_loop": "\n".join(indented(self.register_loop())),
            "grid_stride_loop": "\n".join(indented(self.grid_stride_loop())),
            "tiles": [4 * WIDTH * slot for slot in self.rng.sample([16, 17, 18, 22], 3)],
            "calls": "\n".join(
                indented(indented(line for call in calls for line in (call, "pl.system.bar_all()")))
            ),
        }
        return KERNEL.format_map(globals() | fields)


def source(seed):
    return _Writer(seed).program()


def _launches(seed):
    rng = np.random.default_rng(seed)
    for launch in range(LAUNCHES):
        x, y, walked = rng.integers(0, BINS, (3, BLOCKS, WIDTH), np.int32)
        yield {
            "x": x.copy(),
            "y": in_large_storage(y) if launch == 1 else y.copy(),
            "walked": walked.copy(),
            "bins": np.zeros(BINS, np.int32),
            "left": np.zeros((BLOCKS, UB_ELEMENTS), np.int32),
            "n": int(rng.choice([1, 5, 8, 16, 16, 16, 17, 24])),
            "a": int(rng.choice([0, 0, 64, 456, 960])),
            "b": int(rng.choice([64, 64, 64, 128, 32, 0, 72, 4, -64])),
            "narrow": int(rng.choice([0, 256, 2**31 - 256, 256 - 2**31])),
            "unsigned": int(rng.choice([0, 256, 2**31 - 256, 2**32 - 256])),
        }


def check(seed):
    return compare(seed, source(seed), _launches)
