"""Random register functions between loads and stores, which aim at the forwarding of copies and the trimming of tails.

Elements are integers that each operation mixes, so that a stale or misplaced one never goes unnoticed.
"""

from fuzz.launches import compare
from fuzz.programs import Program
from fuzz.threads import indented

MUST_APPLY = [
    *(
        "lower",
        "normalise-loops",
        "assume-full-registers",
        "trim-accesses",
        "forward-loads",
        "forward-stores",
    ),
    *("insert-prefetches", "remove-dead-writes", "fold-masks", "peel-tails", "sample-guards"),
]

PLAIN_READ = "vf.load_align({tile}, at)"
READS = [
    "vf.load_align({tile}, last - at)",
    "vf.load_align({tile} + 96, at)",
    "vf.load_align({tile}, at - 64 * pl.min(j, 1))",
    "vf.load_align({tile}, j * 64)",
    "vf.load_align({tile}, 64, post_update=True)",
    "vf.load({tile} + (at + 3))",
    "vf.load_align({tile}, at + 5, dist=pl.LoadDist.BRC)",
    "vf.load_align({tile}, at, dist=pl.LoadDist.BLK)",
    "vf.load_align({tile}, at, dist=pl.LoadDist.E2B)",
    "vf.load_align({tile}, at, dist=pl.LoadDist.DS)",
    "vf.load_align({tile}, at // 2, dist=pl.LoadDist.UNPK_B16)",
    "vf.load_align({tile}, at // 2, dist=pl.LoadDist.US_B16)",
    "vf.load_align({tile}, at // 4, dist=pl.LoadDist.UNPK4)",
    "vf.load_align({tile} + at, mask, data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY, block_stride=2)",
    "vf.gather({tile} + at, indices, mask)",
]
NARROW_READ = "vf.astype(vf.load_align({tile}, at, dist=pl.LoadDist.UNPK_B16), mask, dtype=pl.DT_INT32)"
MIXES = [
    "vf.add(vf.muls(value, 3, {mask}), other, {mask})",
    "vf.xor(value, vf.adds(other, 7, {mask}), {mask})",
    "vf.adds(value, n, {mask})",
    "vf.add(value, vf.reduce_sum(value, {mask}, datablock=True), {mask})",
    "vf.astype(vf.bit_cast(value, dtype=pl.DT_INT16), {mask}, dtype=pl.DT_INT32, layout=pl.CastLayout.ONE)",
    "vf.bit_cast(vf.astype(value, {mask}, dtype=pl.DT_UINT8, layout=pl.CastLayout.TWO), dtype=pl.DT_INT32)",
    "vf.bit_cast(vf.adds(vf.bit_cast(value, dtype=pl.DT_INT64), -1, {mask}), dtype=pl.DT_INT32)",
    "vf.bit_cast(vf.exp(vf.bit_cast(value, dtype=pl.DT_FP32), {mask}), dtype=pl.DT_INT32)",
    "vf.bit_cast(vf.neg(vf.bit_cast(value, dtype=pl.DT_FP16), {mask}), dtype=pl.DT_INT32)",
    "vf.add(other, value, {mask}, mode=pl.MergeMode.MERGING)",
    "vf.select(value, other, vf.gt(value, other, {mask}))",
    "vf.select(value, other, {mask})",
    "vf.gather(value, indices)",
    "vf.gather(other, value)",
    "vf.squeeze(value, vf.gt(value, other, {mask}), gather_mode=pl.SqueezeMode.NO_STORE_REG)",
    "vf.unsqueeze(vf.gt(value, other, {mask}), dtype=pl.DT_INT32)",
    "vf.select(value, other, vf.pack({mask}, part=pl.PackPart.UPPER))",
    "vf.bit_cast(vf.adds(vf.bit_cast(value, dtype=pl.DT_INT16), 5, vf.pack({mask})), dtype=pl.DT_INT32)",
    *(
        f"vf.adds(value, 9, {mask})"
        for mask in ("low", "high", "vf.unpack({mask})", "vf.unpack({mask}, part=pl.PackPart.UPPER)")
    ),
    "vf.bit_cast(vf.adds(vf.bit_cast(value, dtype=pl.DT_INT8), 5, low), dtype=pl.DT_INT32)",
    "vf.select(value, other, vf.unpack(vf.gt(value, other, {mask})))",
    "vf.add(value, vf.full(vf.reduce_max(value, {mask}), every), {mask})",
    "vf.astype(vf.muls(vf.astype(value, {mask}, dtype=pl.DT_FP32), 0.37, {mask}), {mask}, dtype=pl.DT_INT32)",
    "vf.bit_cast(vf.adds(vf.bit_cast(value, dtype=pl.DT_INT16), 77, {mask}), dtype=pl.DT_INT32)",
]
PLAIN_WRITE = "vf.store_align({tile}, value, mask, at)"
WRITES = [
    "vf.store_align({tile}, value, every, at)",
    "vf.store_align({tile}, value, halves, at)",
    "vf.store_align({tile}, value, front, at)",
    "vf.store_align({tile}, value, every, at // 128 * 64)",
    "vf.store_align({tile}, value, every, at * 3 // 2)",
    "vf.store_align({tile}, value, mask, last - at)",
    "vf.store_align({tile} + 8, value, mask, at)",
    "vf.store_align({tile}, value, vf.gt(value, other, mask), at)",
    "vf.store_align({tile}, value, mask, 64, post_update=True)",
    "vf.store_align({tile}, value, mask, at // 2, dist=pl.StoreDist.PACK)",
    "vf.store_align({tile}, value, mask, at // 4, dist=pl.StoreDist.PACK4)",
    "vf.store_align({tile}, value, mask, at // 64, dist=pl.StoreDist.FIRST_ELEMENT)",
    "vf.store_align({tile} + at, value, other, mask, dist=pl.StoreDist.INTLV)",
    "vf.store_align({tile} + at, value, mask, 1, data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY)",
    "vf.store({tile} + at, value, pl.min(64, count - j * 64))",
    "vf.store({tile} + (at + 1), value, 7)",
    *["vf.store_unalign({tile}, value, stream, pl.min(64, count - j * 64), post_update=True)"] * 2,
    *["vf.store_unalign({tile}, value, stream, 3, post_update=True)"] * 2,
    "vf.scatter({tile} + at, value, indices, mask)",
    "if j & 1: vf.store_align({tile}, value, mask, at)",
    "if n & 2: vf.store_align({tile}, value, mask, at)",
]
NARROW_WRITE = (
    "vf.store_align({tile}, vf.astype(value, mask, dtype=pl.DT_INT16), mask, at, dist=pl.StoreDist.PACK_B32)"
)

FUNCTION = """
@pl.vector_function
def {name}(a, b, c, d, lines, count, n):
    every = vf.create_mask(dtype=pl.DT_INT32)
    indices = vf.muls(vf.arange(0, dtype=pl.DT_UINT32), 3, every)
    front = vf.create_mask(pattern=pl.MaskPattern.VL8, dtype=pl.DT_INT32)
    other = vf.full(n, dtype=pl.DT_INT32)
    stream = vf.unalign_reg_for_store()
    last = (lines - 1) * {pitch} + (count - 1) // 64 * 64
    for row in pl.range(lines):
"""


class _Staging(Program):
    def choose_tiles(self):
        shape = self.pick([(1, 1024), (2, 512), (3, 448), (4, 256), (6, 128), (8, 64), (5, 96)])
        return self.pick([["INT32"], ["INT32"], ["INT32", "INT16"]]), *shape

    def trips(self):
        """A loop's head, which gives `j`, `at` and `remaining`."""
        start, registers = f"row * {self.columns}", "pl.range((count + 63) // 64)"
        return self.pick(
            [
                [f"for j in {registers}:", f"    at, remaining = {start} + j * 64, count - j * 64"],
                [
                    "for col in pl.range(0, count, 64):",
                    f"    j, at, remaining = col // 64, {start} + col, count - col",
                ],
                [
                    *[f"cursor, rest = {start}, count", f"for j in {registers}:"],
                    *["    at, remaining = cursor, rest", "    cursor += 64", "    rest -= 64"],
                ],
            ]
        )

    def register_loop(self, sources, targets, dtypes):
        lanes = self.usually(
            self.pick(["remaining", "pl.min(64, remaining)"]), "64", "remaining - 1", "n", "j * 16"
        )
        lines = [f"mask = vf.update_mask({lanes}, dtype=pl.DT_INT32)"]
        lines += ["halves = vf.update_mask(remaining, dtype=pl.DT_INT16)"]
        pair = ", ".join(self.pick(["halves", "halves", "mask", "front"]) for _ in range(2))
        lines += [
            f"low, high = vf.{self.pick(['interleave', 'interleave', 'de_interleave'])}({pair}, dtype=pl.DT_INT{self.pick([8, 16, 16, 32])})"
        ]
        for target in targets:
            for source in sources:
                source = self.usually(source, *"abcd")
                read = self.usually(PLAIN_READ, *READS) if dtypes[source] == "INT32" else NARROW_READ
                mix = self.pick(MIXES).format(mask=self.usually("mask", "every", "halves", "front"))
                pair = f"value, other = vf.load_align({source}, 2 * at, dist=pl.LoadDist.DINTLV_B32)"
                plain = f"value = {read.format(tile=source)}"
                lines += [
                    self.usually(plain, plain, pair) if dtypes[source] == "INT32" else plain,
                    f"value = {mix}",
                ]
                merges = "other = vf.add(other, value, mask, mode=pl.MergeMode.MERGING)"
                lines += self.usually(
                    self.pick([[], [merges], ["other = value"]]), ["other = vf.xor(other, value, every)"]
                )
            target = self.usually(target, *"abcd")
            write = self.usually(PLAIN_WRITE, *WRITES) if dtypes[target] == "INT32" else NARROW_WRITE
            lines.append(write.format(tile=target))
        return [*self.trips(), *indented(lines)]

    def compute(self, loaded):
        tiles = {tile: dtype for dtype, names in self.tiles.items() for tile in names}
        sources = list(loaded) or [self.pick(list(tiles))]
        results = self.rng.sample(list(tiles), 2)
        given = dict(zip("abcd", [sources[0], sources[-1], *results], strict=True))
        dtypes = {parameter: tiles[tile] for parameter, tile in given.items()}
        targets = self.pick(["c", "c", "cd"])
        lines = self.register_loop(self.pick(["a", "ab"]), targets, dtypes)
        if self.chance(0.3):
            # The output serves as scratch.
            lines += [
                "vf.mem_bar(pl.MemBarMode.VST_VLD)",
                *self.register_loop(self.pick(["c", "ca"]), "c", dtypes),
            ]
        flush = ["vf.store_unalign_post(c, stream, 0, post_update=True)"] * self.chance(0.9)
        lines = [*indented(lines), *self.pick([flush, indented(flush)])]
        name = f"function_{len(self.functions)}"
        self.functions.append(FUNCTION.format(name=name, pitch=self.columns) + "\n".join(indented(lines)))
        views = [
            self.usually(tile, tile, tile, f"{tile}[rows - 1:, :]", f"{tile}[:, 32:]")
            for tile in given.values()
        ]
        extent = self.usually("rows, columns", "1, rows * columns", f"rows, {self.columns}", "rows, k & 63")
        lines = [f"{name}({', '.join(views)}, {extent}, n)"]
        if self.chance(0.1):
            lines.insert(0, f"if n & 2: {lines[0]}")
        if self.chance(0.2):
            lines.insert(self.pick([0, 1]), f"pl.add({given['c']}, {given['c']}, 3)")
        return lines, [(given[target], dtypes[target]) for target in targets]


def source(seed):
    return _Staging(seed).text


def check(seed):
    return compare(seed, _Staging(seed))
