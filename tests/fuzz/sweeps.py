"""Random chains of Tile operations between loads and stores, in every dtype, which aim at fusion and forwarding."""

from fuzz.launches import compare
from fuzz.programs import Program, width

MUST_APPLY = [
    *("lower", "assume-full-registers", "fuse-sweeps", "forward-loads", "forward-stores"),
    *("insert-prefetches", "remove-dead-writes", "peel-tails", "sample-guards"),
]

REAL = {"FP32", "FP16"}
MIDDLE = {"INT16", "INT32", "UINT16", "UINT32"}
NARROW, WIDE = {"INT8", "UINT8"}, {"INT64", "UINT64"}
WHOLE = MIDDLE | NARROW | WIDE
ALL = WHOLE | REAL | {"BF16"}

# `d` is the result, `a` the latest value, `b` another tile and `s` a scalar.
ELEMENTWISE = {
    **{f"{op}({{d}}, {{a}}, {{{b}}})": ALL for op in ("add", "sub", "maximum", "minimum") for b in "bs"},
    **{f"mul({{d}}, {{a}}, {{{b}}})": ALL - NARROW for b in "bs"},
    **{f"div({{d}}, {{a}}, {{{b}}})": REAL | MIDDLE | WIDE for b in "bs"},
    **{f"{op}({{d}}, {{a}}, {{{b}}})": WHOLE for op in ("and_", "or_", "shl", "shr") for b in "bs"},
    **{f"{op}({{d}}, {{a}})": REAL for op in ("exp", "log", "sqrt", "rsqrt", "recip", "abs", "relu")},
    **{f"{op}({{d}}, {{a}}, {{b}})": ALL for op in ("partadd", "partmax")},
    **{f"{op}({{d}}, {{a}}, {{b}})": REAL | MIDDLE for op in ("mul_add_dst", "fused_mul_add")},
    "rem({d}, {a}, {b})": MIDDLE,
    "add_relu({d}, {a}, {b})": REAL | {"INT32"},
    "neg({d}, {a})": ALL - NARROW,
    "not_({d}, {a})": WHOLE,
    "axpy({d}, {a}, {s})": REAL,
    "addc({d}, {a}, {b}, {a})": REAL,
    "expands({d}, {s})": ALL,
    "move({d}, {a})": ALL - WIDE,
    "move({d}, {a}, [0, 0])": REAL | {"BF16", "INT8", "INT32"},
    "fill_index({d}, {s})": MIDDLE,
}
REDUCTIONS = {
    "row_sum": REAL | WIDE | {"INT16", "INT32"},
    "row_max": ALL - {"BF16"},
    "row_min": ALL - {"BF16"},
    **dict.fromkeys(["col_sum", "col_max", "col_min"], ALL),
    "col_prod": REAL | MIDDLE | {"BF16"},
}
EXPANSIONS = {
    **dict.fromkeys(["add", "sub", "max", "min"], ALL - WIDE),
    "mul": REAL | MIDDLE | {"BF16"},
    "div": REAL | MIDDLE,
    "expdif": REAL,
}
CASTS = {
    "FP32": ["FP32", "FP16", "BF16", "INT16", "INT32", "INT64", "FP8E4M3FN", "FP8E5M2", "HF8"],
    "FP16": ["FP32", "INT32", "INT16", "INT8", "UINT8", "HF8"],
    "BF16": ["FP32", "FP16", "INT32"],
    "INT8": ["FP16", "INT16", "INT32"],
    "UINT8": ["FP16", "UINT16"],
    "INT16": ["FP16", "FP32", "UINT8", "INT32", "UINT32"],
    "INT32": ["FP32", "INT16", "UINT16", "UINT8", "INT64"],
    "UINT32": ["UINT8", "UINT16", "INT16"],
    "INT64": ["FP32", "INT32"],
    **{dtype: ["FP32"] for dtype in ("FP8E4M3FN", "FP8E5M2", "HF8")},
}
MODES = ["RINT", "ROUND", "FLOOR", "CEIL", "TRUNC", "ODD", "NONE"]
# Of a tile of one column, which must be whole blocks in any dtype.
COLUMN_ROWS = 32


class _Sweeps(Program):
    def choose_tiles(self):
        first = self.pick(["FP32"] * 6 + ["FP16"] * 4 + ["BF16"] * 2 + sorted(ALL))
        second = self.pick(CASTS.get(first, ["FP32"]))
        dtypes = list(
            dict.fromkeys([first, second, *self.pick([[], [self.pick(CASTS.get(second, ["FP16"]))]])])
        )
        shapes = [(1, 512), (2, 256), (2, 320), (3, 192), (4, 128), (5, 96), (8, 64), (7, 32)]
        return dtypes, *self.pick(shapes)

    def declare_tiles(self, dtype):
        name = dtype.lower()
        if dtype in ALL:
            address = self.declare(f"{name}_column", [COLUMN_ROWS, 1], dtype, ", layout=pl.DN")
            self.declare(f"{name}_across", [1, COLUMN_ROWS], dtype, address=address)
            self.declare(f"{name}_blocks", [self.rows, 32 // width(dtype)], dtype)
            self.declare(f"{name}_line", [1, self.columns], dtype)
            pad = "zero" if dtype in WIDE else self.pick(["zero", "min", "max"])
            self.declare(f"{name}_padded", [self.rows, self.columns], dtype, f", pad=pl.TilePad.{pad}")
        if dtype == self.dtypes[0]:
            self.declare("bits", [self.rows, 64], "UINT8")
        return super().declare_tiles(dtype)

    def shapes(self):
        lines = super().shapes()
        for name in (dtype.lower() for dtype in self.dtypes if dtype in ALL):
            lines += [
                f"pl.set_validshape({name}_column, [rows, 1])",
                f"pl.set_validshape({name}_across, [1, rows])",
            ]
            lines += [f"pl.set_validshape({name}_line, [1, columns])"]
        return lines

    def view(self, tile, dtype):
        """Another name for some of its bytes."""
        block = 32 // width(dtype)
        views = [f"{tile}[rows - 1:, :]", f"{tile}[:, :{self.columns // 2}]", f"{tile}[:rows, :columns]"]
        views += [f"{tile}[:, {block}:]"] * (block < self.columns)
        other, its_dtype = self.any_tile()
        if width(its_dtype) >= width(dtype):
            views += [
                f"pl.reinterpret({other}, dtype=pl.DT_{dtype}, shape=[{self.rows}, {self.columns}])"
            ] * 2
        return self.usually(tile, tile, tile, self.pick(views))

    def scalar(self, dtype):
        return self.pick([3, 1, "n & 7"] if dtype in WHOLE else [0.5, -0.0, 3.0, "n & 7"])

    def among(self, table, dtype):
        return self.pick([key for key, dtypes in table.items() if dtype in dtypes])

    def reduction(self, dtype):
        op, name = self.among(REDUCTIONS, dtype), dtype.lower()
        axis = op[:3]
        vector = f"{name}_{'line' if axis == 'col' else self.pick(['column', 'column', 'blocks'])}"
        lines = [f"{op}({vector}, {{a}}, {{b}})"]
        if not self.stores_alike and self.chance(0.4):
            moved = self.pick([vector, vector.replace("column", "across")])
            offsets = f"[first_{name} + i * rows, left]"
            stored = [*lines, f"store({self.pick('yz')}_{name}, {moved}, {offsets})"]
            lines = self.pick([stored, stored, [f"load({moved}, {self.pick('xz')}_{name}, {offsets})"]])
        if self.chance(0.3):
            alias = vector.replace("column", "across")
            lines.append(f"add({alias}, {alias}, {{s}})")
        if dtype in WIDE or self.chance(0.2):
            return [*lines, f"{axis}_expand({{d}}, {vector})"]
        expansion = f"{axis}_expand_{self.among(EXPANSIONS, dtype)}({{d}}, {{a}}, {vector})"
        return self.pick([[*lines, expansion]] * 3 + [[expansion, *lines]])

    def forms(self, dtype):
        name = dtype.lower()
        comparison = f"{self.pick(['eq', 'ne', 'lt', 'le', 'gt', 'ge'])}(bits, {{a}}, {{{self.pick('bs')}}})"
        selection = f"select({{d}}, bits, {{a}}, {{{self.pick('bs')}}}, {{b}})"
        elementwise = [self.among(ELEMENTWISE, dtype)]
        others = [self.reduction(dtype)] * 3 + [
            [comparison, selection],
            [comparison, *elementwise],
            [selection],
        ]
        if self.columns % (64 // width(dtype)) == 0:
            half, source = self.columns // 2, self.pick(self.tiles[dtype])
            whole, other = self.pick(self.tiles[dtype]), self.pick(self.tiles[dtype])
            halves = [f"{tile}[:, :{half}]" for tile in (whole, other)] + [
                f"{tile}[:, {half}:]" for tile in (whole, other)
            ]
            low, other_low, high, other_high = halves
            by_halves = [f"add({other_low}, {high}, {low})", f"sub({other_high}, {low}, {{s}})"]
            others.append([f"add({whole}, {{a}}, {source})", *by_halves, f"add({{d}}, {other}, {{s}})"])
        if dtype not in WIDE:
            others.append([f"fillpad({name}_padded, {{a}})", f"add({{d}}, {name}_padded, {{s}})"])
        return elementwise if self.chance(0.6) else self.pick(others)

    def compute(self, loaded):
        live = dict(loaded or [self.any_tile()])
        latest, lines = next(iter(live)), []
        for _ in range(self.pick([1, 2, 3, 4, 6, 9])):
            dtype = to = live[latest]
            targets = [each for each in CASTS.get(dtype, []) if each in self.dtypes]
            if targets and (dtype not in ALL or self.chance(0.25)):
                to, forms = (
                    self.pick(targets),
                    [f"cast({{d}}, {{a}}, mode=pl.RoundMode.CAST_{self.pick(MODES)})"],
                )
            else:
                forms = self.forms(dtype) if dtype in ALL else []
            result = self.pick(self.tiles[to])
            other = self.usually(
                self.pick([tile for tile in live if live[tile] == dtype]), *self.tiles[dtype]
            )
            views = {"d": self.view(result, to), "a": self.view(latest, dtype), "b": self.view(other, dtype)}
            lines += ["pl." + form.format(**views, s=self.scalar(dtype)) for form in forms]
            live[result] = to
            latest = result if self.chance(0.85) else self.pick(list(live))
        if self.chance(0.5) and any("bits" in line for line in lines):
            lines = ["pl.load(bits, masks, [core * 8, 0])", *lines, "pl.store(masks, bits, [core * 8, 0])"]
        results = [result, *self.pick([[], [], [self.pick(list(live))]])]
        return lines, [(tile, live[tile]) for tile in results]


def source(seed):
    return _Sweeps(seed).text


def check(seed):
    return compare(seed, _Sweeps(seed))
