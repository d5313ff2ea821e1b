"""What the random Vector programs share: a loop that loads, computes and stores, and all that may come between.

The passes assume the plain form, and most departures from it make one decline. So each seed has an oddness, which is
how often it departs. A subclass says what is computed.
"""

import random

from fuzz.threads import indented
from support.tiles import NUMPY

# A core stays in this much of each storage, through a shifted view too, so no core sees another's writes.
OWNED_BYTES = 2**17
TILES_PER_DTYPE = 4
TENSORS = "xyz"
PIPES = [("MTE2", "V"), ("V", "MTE3"), ("MTE3", "MTE2"), ("MTE2", "MTE3"), ("MTE3", "V")]

KERNEL = """
from pypto_pro.language import Vf as vf

@pl.vector_function(mode="simt", max_threads=32)
def bump(words):
    thread = pl.simt.linear_thread_idx()
    words[0, thread * 8] = words[0, thread * 8 + 1]

@pl.jit(auto_mutex={auto_mutex})
def kernel(
{tensors}
    table: pl.Tensor[[16], pl.DT_INT32],
    notes: pl.Tensor[[pl.DYNAMIC, 16], pl.DT_INT32],
    masks: pl.Tensor[[pl.DYNAMIC, 64], pl.DT_UINT8],
    trips: pl.DT_INT64,
    rows: pl.DT_INT64,
    columns: pl.DT_INT64,
    left: pl.DT_INT64,
    n: pl.DT_INT64,
):
{declarations}
    with pl.section_vector():
        core = pl.get_block_idx()
        k = n
        state = pl.struct("State", count=n, seen=[0, 1])
{body}
        notes[core, 0] = k + state.count + state.seen[1]
"""


def width(dtype):
    return NUMPY[dtype].itemsize


def flag(kind, pipes, event):
    return f"pl.system.sync_{kind}(set_pipe=pl.PipeType.{pipes[0]}, wait_pipe=pl.PipeType.{pipes[1]}, event_id={event})"


class Program:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = self.rng.choice
        self.oddness = self.pick([0, 0.02, 0.05, 0.1, 0.25])
        self.dtypes, self.rows, self.columns = self.choose_tiles()
        self.has_tails = self.chance(0.8)
        self.has_obstacles = self.chance(0.25)
        self.has_flags = self.chance(0.4)
        self.is_mixed = self.chance(0.12)
        # Every core then does the same work, and stores the same values. It must not load what it stores.
        self.stores_alike = not self.is_mixed and self.chance(0.12)
        self.has_slots = self.chance(0.5)
        self.functions, self.declarations, self.groups = [], [], []
        self.end = 0
        self.last_place = {}
        self.has_stored = set()
        self.tiles = {dtype: self.declare_tiles(dtype) for dtype in self.dtypes}
        self.text = self.write()

    def choose_tiles(self):
        """The dtypes, and the rows and columns of a tile."""
        raise NotImplementedError

    def compute(self, loaded):
        """Statements that work on the tiles, which `loaded` maps to their dtypes, and the tiles to store."""
        raise NotImplementedError

    def chance(self, probability):
        return self.rng.random() < probability

    def usually(self, plain, *others):
        return self.pick(others) if self.chance(self.oddness) else plain

    def allocate(self, size):
        start, self.end = self.end, self.end + size
        return self.usually(start, start, max(start - 32, 0), start // 64 * 32, 0, start + 32)

    def declare(self, name, shape, dtype, options="", address=None):
        address = self.allocate(shape[0] * shape[1] * width(dtype)) if address is None else address
        kind = f"pl.TileType({shape}, pl.DT_{dtype}{options})"
        self.declarations.append(f"{name} = pl.make_tile({kind}, addr={address})")
        return address

    def declare_tiles(self, dtype):
        names = [f"{dtype.lower()}_{i}" for i in range(TILES_PER_DTYPE)]
        size = self.rows * self.columns * width(dtype)
        for name in names:
            pad = self.usually("", ", pad=pl.TilePad.zero") if dtype in self.paddable() else ""
            if not self.has_slots or self.chance(0.4):
                self.declare(name, [self.rows, self.columns], dtype, pad)
                continue
            slots = [self.allocate(size) for _ in range(self.pick([1, 2, 2, 3]))]
            ids = [(2 * len(self.groups) + i) % 24 for i in range(len(slots))]
            kind = f"pl.TileType([{self.rows}, {self.columns}], pl.DT_{dtype}{pad})"
            self.declarations.append(
                f"{name}s = pl.make_tile_group(type={kind}, addrs={slots}, mutex_ids={ids})"
            )
            self.groups.append(name)
        return names

    def paddable(self):
        return {"FP32", "FP16", "INT32", "INT16"}

    def any_tile(self):
        dtype = self.pick(self.dtypes)
        return self.pick(self.tiles[dtype]), dtype

    def shape(self, tile):
        others = [
            f"[{self.rows}, {self.columns}]",
            "[1, columns]",
            f"[rows, {self.columns}]",
            "[rows, columns // 2]",
        ]
        others += [
            "[rows - (k & 1), columns]",
            "[rows, columns + (n & 32)]",
            "[rows + (n >> 9), columns - (n & 64)]",
        ]
        return f"pl.set_validshape({tile}, {self.usually('[rows, columns]', *others)})"

    def shapes(self):
        return [self.shape(tile) for tiles in self.tiles.values() for tile in tiles]

    def part(self, tile):
        """What a transfer moves."""
        is_wide = any(tile in tiles for tiles in self.tiles.values()) and self.columns > 32
        parts = [f"{tile}[rows - 1:, :]", f"{tile}[:, 32:]", f"{tile}[:1, :32]"]
        return self.usually(tile, tile, self.pick(parts)) if is_wide else tile

    def place(self, dtype, usual):
        """A tensor and offsets, often those of the transfer before."""
        if dtype not in self.last_place or self.chance(0.75):
            row = self.usually(
                "i * rows", "0", "i", "(k & 3)", "table[i]", "(trips - 1 - i) * rows", "i * rows + 1"
            )
            column = self.usually("left", "0", "left + 8", "3", "i * columns")
            tensor = usual if self.stores_alike else self.usually(usual, *TENSORS)
            self.last_place[dtype] = f"{tensor}_{dtype.lower()}", f"[first_{dtype.lower()} + {row}, {column}]"
        return self.last_place[dtype]

    def load(self, tile, dtype):
        if self.stores_alike:
            self.last_place.clear()
        tensor, offsets = self.place(dtype, "x" if self.stores_alike else self.pick("xxz"))
        return f"pl.load({self.part(tile)}, {tensor}, {offsets})"

    def store(self, tile, dtype):
        if self.stores_alike:
            return self.store_once(tile, dtype)
        tensor, offsets = self.place(dtype, self.pick("yyz"))
        adds = ", atomic=pl.AtomicType.AtomicAdd" if dtype in self.paddable() else ""
        line = f"pl.store({tensor}, {self.part(tile)}, {offsets}{self.usually('', '', adds)})"
        guard = self.pick(["n & 1", "(k + i) & 1", "table[i] > 1", "i < trips - 1"])
        return f"if {guard}: {line}" if self.chance(0.15) else line

    def store_once(self, tile, dtype):
        free = [name for name in (f"{each}_{dtype.lower()}" for each in "yz") if name not in self.has_stored]
        self.has_stored.update(free[:1])
        store = "pl.set_validshape({1}, [rows, columns]); pl.store({0}, {1}, [i * rows, left])"
        return store.format(free[0], tile) if free else "k += 1"

    def synchronised(self, lines):
        if not self.has_flags:
            return lines
        pipes, event = self.pick(PIPES), self.pick([0, 1, "i & 1"])
        raised, awaited = flag("src", pipes, event), flag("dst", pipes, event)
        mutex = f"(pipe=pl.PipeType.{pipes[1]}, mutex_id={self.usually(30, 0, 2)})"
        locked = [f"pl.system.mutex_lock{mutex}", *lines, f"pl.system.mutex_unlock{mutex}"]
        plain = self.pick([[raised, awaited, *lines], [raised, *lines, awaited], locked, lines])
        return self.usually(plain, plain, [awaited, *lines, raised], [f"if n & 4: {raised}", *plain])

    def number(self, depth=2):
        """An integer, by way of any scalar dtype."""
        if depth == 0:
            return self.pick(
                ["k", "n", "i", "(n & 3)", "(1 - (n & 3))", "table[n & 15]", "(n << 60)", "(k + 2**31)"]
            )
        a, b = self.number(depth - 1), self.number(depth - 1)
        if self.chance(0.4):
            dtype = self.pick(["INT8", "UINT8", "INT16", "UINT16", "INT32", "UINT32", "UINT64", "FP32"])
            a, b = f"pl.astype({a}, pl.DT_{dtype})", f"pl.astype({b}, pl.DT_{dtype})"
            symbols = ["+", "-", "*", "/" if dtype == "FP32" else self.pick(["//", "%", ">>"])]
            return f"pl.astype({a} {self.pick(symbols)} {b}, pl.DT_INT64)"
        forms = [f"({{}} {symbol} {{}})" for symbol in ("+", "-", "*", "//", "%", "<<", ">>", "&", "^")]
        return self.pick([*forms, "pl.min({}, {})", "pl.max({}, {})", "({0} if {0} < {1} else 7)"]).format(
            a, b
        )

    def interruption(self):
        tile, dtype = self.any_tile()
        element = f"{self.pick(TENSORS)}_{dtype.lower()}[first_{dtype.lower()} + i * rows, left + (n & 7)]"
        mode = self.pick(["FLOAT", "INT", "CAST", "FLOAT8"])
        lines = [
            *["k += 1", "k = k * 5 + i", "k += table[k & 15]", "k += 64 // (n & 3 | 1) + k % (i + 1)"],
            *[
                "state.count += i",
                "state.seen[i & 1] = k",
                "k += state.seen[k & 1]",
                "notes[core, 1 + (i & 7)] = k",
            ],
            *[self.shape(tile), self.load(tile, dtype), "pl.system.bar_all()", "words[0, k & 255] = k"],
            *["if (k + i) & 3 == 3: continue", "if n & 24 == 24 and i == 1: break"],
            f"pl.set_saturation_flag(mode=pl.SaturationFlagMode.{mode}, enable={self.pick([True, False, 'n & 1 == 1'])})",
            'if n & 56 == 56: pl.printf("%d\\n", k)',
            "pl.pto_assert(n & 63 != 21)",
            f"pl.set_stride(x_{dtype.lower()}, [(n & 3) * columns, 1])",
            *[f"k = {self.number()}"] * 4,
            "notes[core, 9] = words[0, k & 255]",
        ]
        if not self.stores_alike:
            lines += [self.store(tile, dtype)] * 2
        if not self.stores_alike and dtype in self.paddable():
            lines += [f"{element} = {tile}[0, n & 7]", f"{tile}[0, n & 7] = {element}", f"{element} = 5"]
        if self.groups:
            group = self.pick(self.groups)
            lines += [f"{group} = {group}s.{self.pick(['next', 'current', 'previous'])}()"] * 2
        return self.pick(lines)

    def obstacle(self):
        return self.pick(
            [
                "bump[32](words)",
                "pl.gathermask(words, words, pattern_mode=7)",
                "k += words[0, k & 255] & 3",
                "k += notes[core, 1] & 3",
                'pl.printf("%d\\n", k)',
                "pl.dump_data(words, [0, 0], [1, 8])",
            ]
        )

    def round(self):
        dtype = self.pick(self.dtypes[:2])
        loaded = dict.fromkeys(
            self.rng.sample(self.tiles[dtype], self.usually(self.pick([1, 2]), 0, 3)), dtype
        )
        steps = self.synchronised([self.load(*each) for each in loaded.items()])
        lines, results = self.compute(loaded)
        steps += self.synchronised(lines)
        for result in [*results, *self.usually([], [self.any_tile()], results)]:
            whole = self.usually([], [], [f"pl.set_validshape({result[0]}, [{self.rows}, {self.columns}])"])
            after = self.usually([], [self.load(*self.any_tile())])
            steps += self.synchronised([*whole, self.store(*result), *after])
        lines = [line for step in steps for line in self.usually([step], [step, self.interruption()], [step])]
        if self.has_obstacles and self.chance(0.3):
            lines.insert(self.rng.randint(0, len(lines)), self.obstacle())
        heads = ["if (k + i) & 1 == 0:"] + ["for _ in pl.range(n & 3):"] * (not self.stores_alike)
        return self.usually(lines, [self.pick(heads), *indented(lines)])

    def loop(self):
        body = [f"{name} = {name}s.next()" for name in self.groups]
        body += self.shapes() if self.has_tails else []
        before = ["i = 0", *body]
        rounds = [line for _ in range(self.pick([1, 1, 2, 3])) for line in self.round()]
        # As with weights and totals, a load may come before the loop and a store after it.
        if rounds[0].startswith("pl.load") and self.chance(0.2):
            before.append(rounds.pop(0))
        after = ["i = 0", rounds.pop()] if rounds[-1].startswith("pl.store") and self.chance(0.2) else []
        head = self.pick(
            [["for i in pl.range(trips):"]] * 2 + [["i = -1", "while i < trips - 1:", "    i += 1"]]
        )
        lines = [*before, *head, *indented(body + rounds), *after]
        if self.has_flags and self.chance(0.5):
            # As double buffering does: one more is raised at the start, and awaited at the end.
            lines = [flag("src", PIPES[2], 0), *lines, flag("dst", PIPES[2], 0)]
        return lines

    def write(self):
        self.declare("words", [1, 256], "INT32", address=self.pick([0, self.end // 64 * 32, self.end]))
        body = [] if self.has_tails else [f"rows, columns = {self.rows}, {self.columns}"]
        for dtype in self.dtypes:
            row_bytes = f"(x_{dtype.lower()}.shape[1] * {width(dtype)})"
            first = 0 if self.stores_alike else f"(core * {OWNED_BYTES} + {row_bytes} - 1) // {row_bytes}"
            body.append(f"first_{dtype.lower()} = {first}")
        for _ in range(self.pick([1, 1, 1, 2])):
            body += [self.obstacle()] * (self.has_obstacles and self.chance(0.3)) + self.loop()
        if self.has_obstacles:
            body.append(self.pick([self.obstacle(), "notes[core, 10] = words[0, n & 255]"]))
        if self.is_mixed:
            self.declarations += ["with pl.section_cube():", "    pl.system.bar_all()"]
        tensors = [
            f"{name}_{dtype.lower()}: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_{dtype}],"
            for dtype in self.dtypes
            for name in TENSORS
        ]
        kernel = KERNEL.format(
            auto_mutex=self.chance(0.5),
            tensors="\n".join(indented(tensors)),
            declarations="\n".join(indented(self.declarations)),
            body="\n".join(indented(indented(body))),
        )
        return "\n".join([*self.functions, kernel])
