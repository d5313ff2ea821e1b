"""Random SIMT functions alone. Their sums are also read through another view."""

import random

import numpy as np

from fuzz import threads
from fuzz.threads import LIMITS, RESULTS, SMALL, SPAN, TABLE
from fuzz.ways import BLOCKS, compare, in_large_storage
from pypto_pro._rejections import ParserTypeError
from support import random_registers
from support.optimised import compiling

MUST_APPLY = [
    "batched-atomics",
    "strides",
    "outlining",
    "splitting",
    "division",
    "unrolling",
    "affine",
    "ranges",
    "interchange",
    "whole-rounds",
    "prefetch",
    "streaming",
    "private-sums",
    "serial-loops",
    "narrow-warps",
    "whole-trips",
    "block-series",
    "scalar-guards",
    "interleaving",
]
KERNEL = """
@pl.jit
def kernel(
    wide: pl.Tensor[[{TABLE}], pl.DT_INT64],
    narrow: pl.Tensor[[{TABLE}], pl.DT_INT32],
    reals: pl.Tensor[[{TABLE}], pl.DT_FP32],
    walked: pl.Tensor[[{BLOCKS}, {SPAN}], pl.DT_INT32],
    kept: pl.Tensor[[{BLOCKS}, {rows}, {count}], pl.DT_INT64],
    totals: pl.Ptr[pl.DT_INT32],
    n: pl.DT_INT64,
    m: pl.DT_INT32,
):
    shared = pl.make_tile(pl.TileType(shape=[1, 256], dtype=pl.DT_INT32), addr=0)
    with pl.section_vector():
        own = totals + 24 * {block}
        sums = pl.make_tensor(own + 8, [8])
        threads[{count}]({parameters}, pl.make_tensor(own + {start}, [2]))
"""


def _thread_count(seed):
    return random.Random(seed).choice([1, 20, 32, 45, 64, 64, 96, 128, 256])


def source(seed):
    rng, count = random.Random(~seed), _thread_count(seed)
    start = rng.choice([0, 7, 8, 12, 16])
    writer = threads.Writer(rng, count, view_of_sums=8 - start)
    fields = {"rows": len(RESULTS) + 1, "count": count, "parameters": threads.PARAMETERS, "start": start}
    # A streaming function never reads the sums, so the blocks can share them.
    fields["block"] = "pl.get_block_idx()" if seed % 8 else "0"
    write = [writer.streaming_function, writer.function, writer.function, writer.function_on_rows][seed % 4]
    return write() + KERNEL.format_map(globals() | fields)


def _launches(seed):
    rng, numbers = np.random.default_rng(seed), np.array(SMALL * 3 + LIMITS, np.int64)
    for round_ in range(3):
        place = np.copy if round_ else in_large_storage
        yield {
            "wide": rng.choice(numbers, TABLE),
            "narrow": rng.integers(0, TABLE, TABLE, np.int32),
            "reals": random_registers.awkward_bytes([seed, round_]).view(np.float32)[:TABLE],
            "walked": place(rng.integers(-99, 99, (BLOCKS, SPAN), np.int32)),
            "kept": place(np.zeros((BLOCKS, len(RESULTS) + 1, _thread_count(seed)), np.int64)),
            "totals": np.zeros(24 * BLOCKS, np.int32),
            "n": int(rng.choice(numbers)),
            "m": int(rng.choice(numbers).astype(np.int32) if round_ else rng.integers(0, 256)),
        }


def check(seed):
    try:
        with compiling() as compiled:
            return compare(seed, source(seed), _launches), list(compiled.passes_applied())
    except ParserTypeError as refusal:
        # Wild numbers can meet in a constant expression, which is folded exactly and does not wrap.
        if "an integer constant must lie between" not in str(refusal):
            raise
        return "refused"
