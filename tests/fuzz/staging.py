"""Random kernels that load, compute and store, so that the copies through UB may be left out.

Their tensors alias each other, their tiles overlap, are reused and have tails, and other code comes between.
Elements are integers that each operation mixes, so that a stale or misplaced one never goes unnoticed.
"""

import random

import numpy as np

from fuzz.threads import indented
from fuzz.ways import BLOCKS, compare, in_large_storage

WIDTH = 512
TILE_ROWS = 2
TILE_BYTES = 4 * WIDTH * TILE_ROWS
TILE_COUNT = 4
UB_ELEMENTS = (TILE_COUNT + 4) * TILE_BYTES // 4
# Each block works on the first few of its rows, so that it stays among them through a shifted view too.
OWNED_ROWS = 8
SHIFTS = [0, 0, 0, 0, 1, 8, 64, WIDTH // 2, WIDTH, WIDTH + 8]
TENSORS = ["x", "y", "z"]

PLAIN_READ = "vf.load_align({tile}, at)"
READS = [
    "vf.load_align({tile}, last - at)",
    "vf.load_align({tile} + 96, at)",
    "vf.load_align({tile}, 64, post_update=True)",
    "vf.load({tile} + (at + 3))",
    "vf.load_align({tile}, at + 5, dist=pl.LoadDist.BRC)",
    "vf.load_align({tile}, at, dist=pl.LoadDist.DS)",
    "vf.load_align({tile} + at, every, data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY, block_stride=2)",
    "vf.gather({tile} + at, indices, mask)",
]
PLAIN_WRITE = "vf.store_align({tile}, value, mask, at)"
WRITES = [
    "vf.store_align({tile}, value, every, at)",
    "vf.store_align({tile}, value, every, at // 128 * 64)",
    "vf.store_align({tile}, value, every, at * 3 // 2)",
    "vf.store_align({tile}, value, mask, last - at)",
    "vf.store_align({tile} + 8, value, mask, at)",
    "vf.store_align({tile}, value, vf.gt(value, other, mask), at)",
    "vf.store_align({tile}, value, mask, 64, post_update=True)",
    "vf.store_align({tile}, value, every, at // 2, dist=pl.StoreDist.PACK)",
    "vf.store_align({tile}, value, every, at // 64, dist=pl.StoreDist.FIRST_ELEMENT)",
    "vf.store_align({tile} + at, value, other, every, dist=pl.StoreDist.INTLV)",
    "vf.store_align({tile} + at, value, every, 1, data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY)",
    "vf.store({tile} + at, value, 64)",
    "vf.store({tile} + (at + 1), value, 7)",
    "vf.scatter({tile} + at, value, indices, mask)",
]

FUNCTION = """
@pl.vector_function
def {name}(a, b, c, d, count):
    every = vf.create_mask(dtype=pl.DT_INT32)
    indices = vf.muls(vf.arange(0, dtype=pl.DT_UINT32), 3, every)
    other = vf.full(count, dtype=pl.DT_INT32)
    last = (count - 1) // 64 * 64
"""

KERNEL = """
Rows = pl.Tensor[[pl.DYNAMIC, {WIDTH}], pl.DT_INT32]

@pl.jit(auto_mutex={auto_mutex})
def kernel(
    x: Rows,
    y: Rows,
    z: Rows,
    left: pl.Tensor[[{BLOCKS}, {UB_ELEMENTS}], pl.DT_INT32],
    rows: pl.DT_INT64,
    columns: pl.DT_INT64,
    n: pl.DT_INT64,
):
    whole = pl.make_tile(pl.TileType(shape=[1, {UB_ELEMENTS}], dtype=pl.DT_INT32), addr=0)
    kind = pl.TileType(shape=[{TILE_ROWS}, {WIDTH}], dtype=pl.DT_INT32, valid_shape=[-1, -1])
    group = pl.make_tile_group(type=kind, addrs={group}, mutex_ids=[0, 1])
{tiles}
    with pl.section_vector():
        core = pl.get_block_idx()
        first = core * {OWNED_ROWS}
        k = n
        for i in pl.range(3):
{body}
        if n & 1 == 0:
            pl.store(left, whole, [core, 0])
        left[core, 0] = left[core, 0] + k
"""


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = self.rng.choice
        # Most departures from the plain form force the copy to be made after all, so some seeds have few.
        self.oddness = self.pick([0.05, 0.15, 0.4])
        self.tiles = [f"t{i}" for i in range(TILE_COUNT)]
        self.last_place = None
        self.has_chains = self.pick([False, True])

    def usually(self, plain, *others):
        return self.pick(others) if self.rng.random() < self.oddness else plain

    def loop(self, targets):
        lines = ["mask = vf.update_mask(pl.min(64, count - at), dtype=pl.DT_INT32)"]
        for target in targets:
            read = self.usually(PLAIN_READ, *READS).format(tile=self.usually(self.pick("ab"), "c", "d"))
            lines += [f"value = vf.add(vf.muls({read}, 3, every), other, every)"]
            lines += [self.usually(PLAIN_WRITE, *WRITES).format(tile=self.usually(target, *"abcd"))]
            lines += ["other = vf.xor(other, value, every)"]
        return ["for at in pl.range(0, count, 64):", *indented(lines)]

    def function(self, name):
        lines = self.loop(self.pick(["c", "c", "cd"]))
        if self.rng.random() < 0.3:
            lines += [
                "vf.mem_bar(pl.MemBarMode.VST_VLD)",
                "other = vf.load_align(c, 64)",
                *self.loop(self.pick("cd")),
            ]
        return FUNCTION.format(name=name) + "\n".join(indented(lines)) + "\n"

    def place(self):
        """A tensor and offsets, often those of the transfer before."""
        if self.last_place is None or self.rng.random() < 0.7:
            row = self.pick(["0", "2", "i", "(k & 3)"])
            self.last_place = self.pick(TENSORS), f"[first + {row}, {self.usually(0, 0, 8, 3, WIDTH // 2)}]"
        return self.last_place

    def load(self, tile):
        tensor, offsets = self.place()
        return f"pl.load({tile}, {tensor}, {offsets})"

    def store(self, tile):
        tensor, offsets = self.place()
        return (
            f"pl.store({tensor}, {tile}, {offsets}{self.usually('', '', ', atomic=pl.AtomicType.AtomicAdd')})"
        )

    def shape(self, tile):
        shapes = [
            f"[{TILE_ROWS}, {WIDTH}]",
            f"[1, {WIDTH}]",
            "[1, columns]",
            f"[1 + (k & 1), {WIDTH}]",
            "[2, columns]",
        ]
        return f"pl.set_validshape({tile}, {self.usually('[rows, columns]', *shapes)})"

    def interruption(self):
        a, b, c = (self.pick(self.tiles) for _ in range(3))
        element = f"{self.pick(TENSORS)}[first + (k & 3), k & {WIDTH - 1}]"
        return self.pick(
            [
                *["k = k + 1", "k += 1", "k = k * 5 + i", self.shape(a), self.shape(a)],
                *[f"k = k + {element}", f"{element} = k", f"k = k + {a}[0, k & 255]", f"{a}[0, k & 255] = k"],
                *[f"pl.add({a}, {b}, {c})", f"pl.expands({a}, k & 255)", self.load(a), self.store(a)],
                *["pl.system.bar_all()", f"{a} = group.next()", f"{a} = group.current()"],
            ]
        )

    def chain(self, a, b, c, d):
        """Tile operations that end in `c`."""
        lines, latest = [], a
        for target in [*self.rng.choices([a, c, d, d], k=self.rng.randrange(4)), c]:
            other = self.pick([a, b, b, self.usually(b, c, d), 3, "n"])
            lines.append(f"pl.{self.pick(['add', 'sub', 'mul'])}({target}, {latest}, {other})")
            latest = self.usually(target, a, b)
        return lines

    def round(self):
        tiles = [self.usually(tile, *self.tiles) for tile in self.rng.sample(self.tiles, 4)]
        a, b, c, d = tiles
        given = [self.usually(tile, tile, tile, f"{tile}[rows - 1:, :]", f"{tile}[:, 64:]") for tile in tiles]
        count = self.usually("rows * columns", TILE_ROWS * WIDTH, WIDTH, "columns - 64", "(k & 1023)")
        steps = [f"{tile} = group.next()" for tile in self.pick([[], [], [a], [c]])]
        steps += [*map(self.shape, tiles), *map(self.load, self.pick([[a, b], [a, b], [a], [b, c, a], []]))]
        call = f"{self.pick(['f', 'g'])}({', '.join(given)}, {count})"
        steps += self.pick([[call], self.chain(a, b, c, d)]) if self.has_chains else [call]
        steps += map(self.store, self.pick([[c], [c], [c, d], [d, c], [c, c], [a, c], [b, c], []]))
        if self.rng.random() < 0.15:
            steps += [f"pl.set_validshape({c}, [{TILE_ROWS}, {WIDTH}])", self.store(c)]
        lines = []
        for step in steps:
            lines += self.usually([step], [step, self.interruption()], [step, self.interruption()], [step])
        return self.usually(lines, ["if (k + i) & 1 == 0:", *indented(lines)])

    def address(self, slot):
        return self.usually(
            slot * TILE_BYTES, *(slot * TILE_BYTES + by for by in (32, 1024, TILE_BYTES // 2, TILE_BYTES))
        )

    def program(self):
        tiles = [
            f"{tile} = pl.make_tile_group(type=kind, addrs={self.address(i)}, mutex_ids=[{2 + i}]).next()"
            for i, tile in enumerate(self.tiles)
        ]
        body = [line for _ in range(self.rng.randint(1, 3)) for line in self.round()]
        fields = {
            "auto_mutex": self.pick([True, False]),
            "group": self.address(TILE_COUNT),
            "tiles": "\n".join(indented(tiles)),
            "body": "\n".join(indented(indented(indented(body)))),
        }
        return self.function("f") + self.function("g") + KERNEL.format_map(globals() | fields)


def source(seed):
    return _Writer(seed).program()


def _launches(seed):
    rng = np.random.default_rng(seed)
    size = BLOCKS * OWNED_ROWS * WIDTH
    for launch in range(12):
        storages = [
            rng.integers(-(2**31), 2**31, size + max(SHIFTS), np.int32) for _ in range(rng.integers(1, 4))
        ]
        if launch % 4 == 1:
            storages = list(map(in_large_storage, storages))
        views = [
            storages[i % len(storages)][rng.choice(SHIFTS) :][:size].reshape(-1, WIDTH) for i in range(3)
        ]
        rows = int(rng.integers(1, TILE_ROWS + 1))
        tails = [WIDTH, WIDTH, 448, 300, 256, 70] if rows == 1 else [WIDTH] * 5 + [320]
        numbers = {"rows": rows, "columns": int(rng.choice(tails)), "n": int(rng.integers(1000))}
        yield dict(
            zip(TENSORS, views, strict=True), left=np.zeros((BLOCKS, UB_ELEMENTS), np.int32), **numbers
        )


def check(seed):
    return compare(seed, source(seed), _launches)
