"""Runs a vector function on two tiles of known bytes."""

import numpy as np

import pypto_pro.language as pl

BYTES = 2048
WIDTHS = {
    **dict.fromkeys(["BOOL", "INT8", "UINT8", "FP8E4M3FN", "FP8E5M2", "FP8E8M0", "HF8"], 1),
    **dict.fromkeys(["FP4E2M1", "FP4E1M2", "FP4", "INT4", "UINT4"], 1),
    **dict.fromkeys(["INT16", "UINT16", "FP16", "BF16"], 2),
    **dict.fromkeys(["INT32", "UINT32", "FP32"], 4),
    **dict.fromkeys(["INT64", "UINT64"], 8),
}
SOURCE = np.random.default_rng(0).integers(0, 256, BYTES, np.uint8)
BEFORE = np.random.default_rng(1).integers(0, 256, BYTES, np.uint8)
"""What the output tile holds before the call."""


def dtype(name):
    return getattr(pl, f"DT_{name}")


def run(body, name="FP32", n=0, source=SOURCE):
    """The bytes of `out` after `body(src, out, n)`. Both tiles have four rows, and `src` starts at byte 0 of UB."""
    tile_dtype = dtype(name)
    columns = (
        BYTES // 4 // WIDTHS[name] * (2 if (name.endswith("4") and WIDTHS[name] == 1) or "FP4" in name else 1)
    )

    @pl.jit
    def kernel(memory: pl.Tensor[[1, 2 * BYTES], pl.DT_UINT8], count: pl.DT_INT64):
        whole = pl.make_tile(
            pl.TileType(shape=[1, 2 * BYTES], dtype=pl.DT_UINT8, target_memory=pl.MemorySpace.Vec), addr=0
        )
        half = pl.TileType(shape=[4, columns], dtype=tile_dtype, target_memory=pl.MemorySpace.Vec)
        src = pl.make_tile(half, addr=0)
        out = pl.make_tile(half, addr=BYTES)
        with pl.section_vector():
            pl.load(whole, memory, [0, 0])
            pl.system.bar_all()
            body(src, out, count)
            pl.system.bar_all()
            pl.store(memory, whole, [0, 0])

    memory = np.concatenate([source, BEFORE])[None]
    kernel(memory, n)
    return memory[0, BYTES:]


def assert_written(out, *pieces):
    """Each piece is a byte offset and what is there. Everything else must be as it was."""
    expected = BEFORE.copy()
    for offset, values in pieces:
        data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        expected[offset : offset + data.size] = data
    np.testing.assert_array_equal(out, expected)


def bits(data):
    return np.unpackbits(data, bitorder="little")


def packed(flags):
    return np.packbits(np.asarray(flags, bool), bitorder="little")
