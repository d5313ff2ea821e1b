"""Random Cube kernels, which must leave the bits that a NumPy model of the buffers does.

They aim at whatever puts a copy off or leaves it out. Between a load, its move and its product, the tiles are
reused, overwritten or seen as another type, and the tensor is written by a store, a scalar or a Vector core.
"""

import dataclasses
import functools
import random

import numpy as np

import pypto_pro.language as pl
from fuzz import cube_model
from fuzz.threads import indented
from fuzz.ways import BLOCKS, compare, in_large_storage
from support.cube import HOST, random_operand, sum_dtype

FLOATS = [pl.DT_FP16, pl.DT_BF16, pl.DT_FP32]
DTYPES = [*FLOATS, *FLOATS, pl.DT_INT8, pl.DT_INT8, pl.DT_FP8E4M3FN, pl.DT_FP8E5M2, pl.DT_HF8]
# The most that one tile takes. L1 has room for five, and each other buffer for two.
SLOT_BYTES = {"Mat": 96 * 1024, "Left": 32 * 1024, "Right": 32 * 1024, "Acc": 128 * 1024}
MAX_OFFSET = 32
# Each block stays among its own rows through a shifted view too.
SPARE_ROWS = 4
LAUNCHES = 6

KERNEL = """
@pl.jit(auto_mutex={auto_mutex})
def kernel(
{parameters}
    m: pl.DT_INT64,
    k: pl.DT_INT64,
    n: pl.DT_INT64,
    bits: pl.DT_INT64,
):
{body}
"""


@dataclasses.dataclass
class _Tile:
    name: str
    space: str
    shape: list
    dtype: object
    layout: str = ""


@dataclasses.dataclass
class _Family:
    """Tiles and tensors that go together in a product. Different families lie in the same bytes."""

    dtype: object
    unit: int
    sizes: dict
    mats: list
    lefts: list
    rights: list
    accs: list
    bias: list
    inputs: list
    shared: str
    output: str


def _spelled(dtype):
    return f"pl.DT_{dtype.name}"


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = self.rng.choice
        # Most departures from the plain form force the copy to be made after all, so some seeds have few.
        self.oddness = self.pick([0.03, 0.12, 0.3])
        self.is_mixed = self.rng.random() < 0.25
        self.has_tails = self.rng.random() < 0.6
        self.declarations, self.tensors, self.reach, self.places = [], {}, 0, []
        self.families = [self.family(name) for name in self.pick(["p", "p", "pq"])]
        self.text = self.program()

    def usually(self, plain, *others):
        return self.pick(others) if self.rng.random() < self.oddness else plain

    def declare(self, name, space, shape, dtype, slots, layout=""):
        compact = int(self.usually(self.has_tails, True, True, False))
        options = (
            f", layout=pl.{layout}"
            if layout
            else f", compact={compact}" * (space in SLOT_BYTES and shape[0] > 1)
        )
        kind = f"shape={shape}, dtype={_spelled(dtype)}, target_memory=pl.MemorySpace.{space}{options}"
        # A tile that strays lies near the start of its buffer, where it is sure to fit.
        addresses = [self.usually(slot * SLOT_BYTES.get(space, 0), 0, 1024, 2048) for slot in slots]
        if len(set(addresses)) < len(slots):
            addresses = addresses[:1]
        mutexes = [(2 * len(self.declarations) + i) % 32 for i in range(len(addresses))]
        group = f"pl.make_tile_group(type=pl.TileType({kind}), addrs={addresses}, mutex_ids={mutexes})"
        self.declarations.append([f"{name}_slots = {group}", f"{name} = {name}_slots.next()"])
        return _Tile(name, space, shape, dtype, layout)

    def family(self, name):
        dtype = self.pick(DTYPES)
        width, sums = dtype.bits() // 8, sum_dtype(dtype)
        unit = 32 if width == 1 else 16
        choices = [64, 128, 128, 256] if self.rng.random() < 0.12 else [unit, 32, 64, 3 * unit]
        while True:
            m, k, n = (self.pick(choices) for _ in range(3))
            if max(m, n) * k * width <= SLOT_BYTES["Left"] and m * n * 4 <= SLOT_BYTES["Acc"]:
                break
        self.reach = max(self.reach, max(m, k, n) + 2 * MAX_OFFSET + unit)

        def pair(role, space, shape, dtype, first=0):
            """Two tiles, or one that is double-buffered."""
            tiles = []
            for slots in self.pick([[[first], [first + 1]], [[first, first + 1]]]):
                is_mat = space == "Mat"
                size = [size + self.pick([0, 0, unit, MAX_OFFSET]) * is_mat for size in shape]
                layout = self.pick(["NZ", "NZ", "ZN"]) * is_mat
                tiles.append(self.declare(f"{name}_{role}{len(tiles)}", space, size, dtype, slots, layout))
            return tiles

        inputs, shared, output = [f"{name}_x", f"{name}_y"], f"{name}_shared", f"{name}_out"
        self.tensors |= dict.fromkeys([*inputs, shared], dtype) | {output: sums}
        return _Family(
            dtype,
            unit,
            {"m": m, "k": k, "n": n},
            [*pair("a", "Mat", [m, k], dtype), *pair("b", "Mat", [k, n], dtype, 2)],
            pair("left", "Left", [m, k], dtype),
            pair("right", "Right", [k, n], dtype),
            pair("acc", "Acc", [m, n], sums),
            [
                self.declare(f"{name}_{role}", space, [1, n], sums, [4])
                for role, space in [("row", "Mat"), ("bias", "Bias")]
            ],
            inputs,
            shared,
            output,
        )

    def offsets(self):
        """Often those of a transfer before."""
        if not self.places or self.rng.random() < 0.6:
            self.places.append(
                [
                    self.pick(["0", "0", "16", "i * 16", "t * 16", self.usually("32", "3", "(bits & 31)")])
                    for _ in "rc"
                ]
            )
        return self.pick(self.places[-3:])

    def place(self, tensor):
        row, col = self.offsets()
        first = "" if tensor.endswith("shared") else f"core * ({tensor}.shape[0] // {BLOCKS}) + "
        return f"[{first}{row}, {col}]"

    def extents(self, family, axes):
        tails = {axis: f"1 + ({axis} + {size - 1}) % {size}" for axis, size in family.sizes.items()}
        return [tails[axis] if self.has_tails else family.sizes[axis] for axis in axes]

    def shape(self, tile, extents):
        odd = [[size, 1, size - 15, f"pl.min({size}, 7 + 16 * t + i)"] for size in tile.shape]
        rows, cols = (
            self.usually(plain, plain, plain, self.pick(other))
            for plain, other in zip(extents, odd, strict=True)
        )
        return f"pl.set_validshape({tile.name}, [{rows}, {cols}])"

    def load(self, family, mat):
        tensor = self.pick([*family.inputs, family.shared])
        order = ", order=[1, 0]" * (mat.layout == "ZN" or self.rng.random() < 0.15)
        return f"pl.load({mat.name}, {tensor}, {self.place(tensor)}{order})"

    def source(self, family, l0):
        fitting = [mat for mat in family.mats if all(np.greater_equal(mat.shape, l0.shape))]
        own = [mat for mat in fitting if ("_a" in mat.name) == (l0.space == "Left")]
        return self.pick(self.usually(own, fitting))

    def move(self, family, l0, mat):
        name, shape = mat.name, mat.shape
        if all(np.greater_equal(shape[::-1], l0.shape)) and self.usually(False, True):
            shape = shape[::-1]
            name = f"pl.reinterpret({name}, shape={shape}, layout=pl.{self.pick([mat.layout[::-1]] * 3 + [mat.layout])})"
        if shape == l0.shape:
            return f"pl.move({l0.name}, {name})"
        rooms = (outer - inner for outer, inner in zip(shape, l0.shape, strict=True))
        row, col = (self.pick([0, room, f"pl.min({room}, t * {family.unit})"]) for room in rooms)
        return f"pl.move({l0.name}, {name}, [{row}, {col}])"

    def rotated(self, tile, extents):
        """The valid shape is always set on a new slot."""
        return [f"{tile.name} = {tile.name}_slots.next()"] * self.pick([0, 1]) + [self.shape(tile, extents)]

    def fetch(self, family, l0):
        """The steps that fill a Mat tile, and those that bring it to `l0`."""
        mat, extents = self.source(family, l0), self.extents(family, "mk" if l0.space == "Left" else "kn")
        loading = [
            self.rotated(mat, extents if mat.shape == l0.shape else mat.shape),
            [self.load(family, mat)],
        ]
        return loading, [self.rotated(l0, extents), [self.move(family, l0, mat)]]

    def store(self, family, acc):
        tensor = self.pick([family.output] * 4 + family.inputs * (family.dtype in FLOATS))
        options = [", relu_pre_mode=pl.ReluPreMode.NormalRelu"] + [", atomic=pl.AtomicType.AtomicAdd"] * (
            tensor == family.output
        )
        return f"pl.store({tensor}, {acc.name}, {self.place(tensor)}{self.usually('', *options)})"

    def vector_copy(self, family):
        """A Vector core overwrites an input while the Cube waits."""
        source, target = (self.pick(family.inputs) for _ in "st")
        ub = f"ub{len(self.declarations)}"
        kind = (
            f"pl.TileType(shape=[24, 32], dtype={_spelled(family.dtype)}, target_memory=pl.MemorySpace.Vec)"
        )
        copy = [
            f"{ub} = pl.make_tile_group(type={kind}, addrs=[0], mutex_ids=[0]).next()",
            f"pl.load({ub}, {source}, {self.place(source)})",
            f"pl.store({target}, {ub}, {self.place(target)})",
        ]
        return [
            "pl.system.set_cross_core(pipe=pl.PipeType.MTE2, event_id=0)",
            "with pl.section_vector():",
            "    pl.system.wait_cross_core(pipe=pl.PipeType.MTE2, event_id=0)",
            "    if pl.get_subblock_idx() == 0:",
            *indented(indented(copy)),
            "    pl.system.set_cross_core(pipe=pl.PipeType.MTE3, event_id=1)",
            "pl.system.wait_cross_core(pipe=pl.PipeType.MTE2, event_id=1)",
        ]

    def interruption(self):
        family = self.pick(self.families)
        mat, left, right, acc = map(self.pick, (family.mats, family.lefts, family.rights, family.accs))
        l0, tile = self.pick([left, right]), self.pick([mat, left, right, acc])
        scalar = self.pick([family.output] + family.inputs * (family.dtype in [*FLOATS, pl.DT_INT8]))
        choices = [
            [self.load(family, mat)],
            [self.shape(mat, [size // 2 for size in mat.shape]), self.load(family, mat)],
            [self.move(family, l0, self.source(family, l0))],
            [f"pl.matmul({acc.name}, {left.name}, {right.name})"],
            [self.store(family, acc)],
            [self.store(family, acc)],
            [f"{scalar}{self.place(scalar)} = 3"],
            self.rotated(tile, tile.shape),
            ["pl.system.bar_all()"],
        ]
        if family.dtype in FLOATS and mat.layout == "NZ" and all(np.greater_equal(mat.shape, acc.shape)):
            offset = [
                self.pick([0, outer - inner]) for outer, inner in zip(mat.shape, acc.shape, strict=True)
            ]
            choices += [[f"pl.insert({mat.name}, {acc.name}, {offset})"]] * 3
        lines = self.pick(choices + [self.vector_copy(family)] * 4 * self.is_mixed)
        return self.usually(lines, ["if (bits >> (i + t)) & 1 == 0:", *indented(lines)])

    def disturbed(self, steps):
        lines = []
        for step in steps:
            lines += self.usually(step, step, step, step, []) if len(step) == 1 else step
            lines += self.usually([], self.interruption())
        return lines

    def round(self):
        family = self.pick(self.families)
        left, right, acc = map(self.pick, (family.lefts, family.rights, family.accs))
        before, loads, moves = [], [], []
        for l0 in self.rng.sample([left, right], 2):
            # An operand may stay in L1, or in L0, for several products. Another family may have brought it.
            owner = self.usually(family, family, *self.families)
            brought = l0 if owner is family else self.pick(owner.lefts if l0 is left else owner.rights)
            loading, moving = self.fetch(owner, brought)
            stays = self.pick(["", "", "", "L1", "L0"])
            (before if stays else loads).extend(loading)
            (before if stays == "L0" else moves).extend(moving)
        operands, bias = f"{left.name}, {right.name}", ""
        if self.rng.random() < 0.2:
            row, table = family.bias
            before += [
                [f"pl.load({row.name}, {family.output}, {self.place(family.output)})"],
                [f"pl.move({table.name}, {row.name})"],
            ]
            bias = f", {table.name}"
        first, later = (
            f"pl.matmul({acc.name}, {operands}{bias})",
            f"pl.matmul_acc({acc.name}, {acc.name}, {operands})",
        )
        product = self.usually(
            ["if t == 0:", f"    {first}", "else:", f"    {later}"], [first], [later], [first, later]
        )
        # With the loads last, each product takes what the trip before it has loaded.
        trip = self.pick(
            [[*loads, *moves, product]] * 3 + [[*moves, *loads, product], [*moves, product, *loads]]
        )
        return [
            *self.disturbed([*before, self.rotated(acc, self.extents(family, "mn"))]),
            f"for t in pl.range({self.pick([1, 2, 3])}):",
            *indented(self.disturbed(trip) or ["pass"]),
            "t = 0",
            *self.disturbed([[self.store(family, acc)]]),
        ]

    def epilogue(self):
        """Shows what is left in some tiles."""
        family = self.pick(self.families)
        left, right, acc = map(self.pick, (family.lefts, family.rights, family.accs))
        lines = [f"pl.set_validshape({tile.name}, {tile.shape})" for tile in (left, right, acc)]
        lines += [self.move(family, l0, self.source(family, l0)) for l0 in (left, right) if self.pick([0, 1])]
        return [
            *lines,
            f"pl.matmul_acc({acc.name}, {acc.name}, {left.name}, {right.name})",
            self.store(family, acc),
        ]

    def program(self):
        rounds = [line for _ in range(self.rng.randint(1, 3)) for line in self.round()]
        lines = [
            *(line for pair in self.declarations for line in pair),
            "t = 0",
            f"for i in pl.range({self.pick([1, 2, 3])}):",
            *indented(rounds),
            "i = 0",
            *self.pick([[], self.epilogue()]),
        ]
        core = "core = pl.get_block_idx()"
        if any("section_vector" in line for line in lines):
            lines = [f"{core} // pl.get_subblock_num()", *_in_cube_sections(lines)]
        else:
            lines = ["with pl.section_cube():", *indented([core, *lines])]
        parameters = [
            f"{name}: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], {_spelled(dtype)}],"
            for name, dtype in self.tensors.items()
        ]
        return KERNEL.format(
            auto_mutex=self.pick([True, False]),
            parameters="\n".join(indented(parameters)),
            body="\n".join(indented(lines)),
        )


def _in_cube_sections(lines):
    """Puts each call outside a Vector section into a Cube section, so that both kinds of core share the loops."""
    vector_margin = None
    for line in lines:
        margin = line[: -len(line.lstrip())]
        if vector_margin is None or len(margin) <= len(vector_margin):
            vector_margin = margin if "section_vector" in line else None
        if vector_margin is None and not line.endswith((":", " = 0")):
            yield f"{margin}with pl.section_cube():"
            line = f"    {line}"
        yield line


def source(seed):
    return _Writer(seed).text


@functools.cache
def _bytes_of(dtype):
    """Elements whose sums are exact. For `None`, noise that is finite as any type."""
    rng = np.random.default_rng(0)
    if dtype is None:
        return rng.integers(0, 256, 2**18, np.uint8) & 0xBF | 1
    return random_operand(rng, 2**18, pl.DT_INT8 if dtype == pl.DT_INT32 else dtype)[0].view(np.uint8)


def _launches(seed, writer):
    """They fill the same storages anew, so that nothing may be remembered by its address."""
    rng = np.random.default_rng(seed)
    rows, pitch = BLOCKS * (writer.reach + SPARE_ROWS), 4 * (writer.reach + int(rng.choice([0, 0, 1, 8])))
    storages = {name: np.empty((rows + 1) * pitch, np.uint8) for name in writer.tensors}
    if seed % 8 == 0:
        storages = {name: in_large_storage(storage) for name, storage in storages.items()}
    for launch in range(LAUNCHES):
        arguments, written = {}, []
        for name, dtype in writer.tensors.items():
            storage, elements = storages[name], _bytes_of(None if launch == LAUNCHES - 1 else dtype)
            storage[:] = np.resize(elements[4 * rng.integers(1000) :], storage.size)
            if not name.endswith("shared"):
                written.append(storage)
                storage = written[rng.integers(len(written))] if launch % 2 else storage
            view = storage[rng.choice([0, 0, 0, 4, 64, pitch]) :][: rows * pitch].view(HOST[dtype])
            arguments[name] = view.reshape(rows * rng.choice([1, 4 // view.itemsize]), -1)
        numbers = {axis: int(rng.choice([0, rng.integers(768)])) for axis in "mkn"}
        yield arguments | numbers | {"bits": int(rng.integers(256))}


def check(seed):
    writer, expected = _Writer(seed), {}
    for number, arguments in enumerate(_launches(seed, writer)):
        try:
            cube_model.run(writer.text, BLOCKS, arguments)
        except cube_model.NanPayloadError:
            continue
        expected[number] = {name: np.array(value) for name, value in arguments.items()}
    if not expected:
        return "gave only NaN"

    def launches(seed):
        return (each for number, each in enumerate(_launches(seed, writer)) if number in expected)

    return compare(seed, writer.text, launches, list(expected.values()))
