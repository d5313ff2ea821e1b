"""The passes that reshape the loops of vector functions."""

import numpy as np
import pytest

from support.optimised import WIDTH, RowKernel, numbers

X = numbers()
RAGGED = """
    pl.set_validshape(a, [1, n])
    pl.set_validshape(b, [1, n])
    pl.load(a, x, [i, 0])
    {}(a, b, n)
    pl.store(y, b, [i, 0])
"""


def doubled(columns):
    return 2 * X * (np.arange(WIDTH) < columns)


def with_function(*body):
    """Of `source`, `target` and `count`."""
    lines = ["@pl.vector_function", "def function(source, target, count):", *(f"    {line}" for line in body)]
    return RowKernel(RAGGED.format("function"), preamble="\n".join(lines))


def test_full_registers_are_assumed_until_a_tail_comes():
    kernel = RowKernel(RAGGED.format("double"))
    np.testing.assert_array_equal(kernel(n=192), doubled(192))
    assert kernel.applied("assume-full-registers", "update_mask") and not kernel.applied("peel-tails")
    np.testing.assert_array_equal(kernel(n=191), doubled(191))
    assert len(kernel.compiled.run_versions()) == 2


def test_a_tail_is_peeled_and_trimmed():
    kernel = RowKernel(RAGGED.format("double"))
    for columns in (200, 1, 63, 64, 65, 255, 256):
        np.testing.assert_array_equal(kernel(n=columns), doubled(columns))
    assert kernel.applied("peel-tails", "for j") and kernel.applied("trim-accesses", "load_align")
    assert kernel.applied("forward-loads") and kernel.applied("forward-stores")
    assert len(kernel.compiled.run_versions()) == 1


def test_a_read_whose_every_lane_is_used_is_not_trimmed():
    kernel = with_function(
        "total = vf.reduce_sum(vf.load_align(source), vf.create_mask())",
        "vf.store_align(target, vf.full(total, vf.create_mask()), vf.update_mask(count))",
    )
    np.testing.assert_array_equal(kernel(n=10)[:, 9], X[:, :10].sum(1))
    assert not kernel.applied("trim-accesses")
    assert "bytes that it did not bring" in kernel.declined("forward-loads")


def test_a_count_that_rises_is_not_peeled():
    kernel = with_function(
        "for j in pl.range(4):",
        "    vf.store_align(target, vf.load_align(source, j * 64), vf.update_mask(j * 16 + 8), j * 64)",
    )
    lanes = np.arange(WIDTH)
    np.testing.assert_array_equal(kernel(), X * (lanes % 64 < lanes // 64 * 16 + 8))
    assert "does not fall steadily" in kernel.declined("peel-tails")


def test_cursors_are_computed_from_the_counter():
    kernel = with_function(
        "at, rest = 0, count",
        "for j in pl.range((count + 63) // 64):",
        "    mask = vf.update_mask(rest)",
        "    vf.store_align(target, vf.muls(vf.load_align(source, at), 2.0, mask), mask, at)",
        "    at += 64",
        "    rest -= 64",
    )
    np.testing.assert_array_equal(kernel(n=200), doubled(200))
    assert kernel.applied("normalise-loops", "for j") and kernel.applied("peel-tails", "for j")


def test_three_trips_stand_for_all_only_where_offsets_are_linear():
    def reading_at(offset):
        return with_function(
            "for j in pl.range(count // 32):",
            f"    vf.store_align(target, vf.load_align(source, {offset}), vf.update_mask(32), j * 32)",
        )

    linear = reading_at("j * 32")
    np.testing.assert_array_equal(linear(), X)
    assert linear.applied("sample-guards", "for j")

    # Only the fourth trip leaves the tile, for the first bytes of the target.
    strays, expected = reading_at("256 if j == 3 else j * 32"), X.copy()
    expected[:, 96:128] = X[:, :32]
    np.testing.assert_array_equal(strays(), expected)
    assert not strays.applied("sample-guards")


STREAM = [
    "stream = vf.unalign_reg_for_store()",
    "for j in pl.range(4):",
    "    vf.store_unalign(target, vf.load(source + (9 - 3 * j)), stream, 3, post_update=True)",
]
FLUSH = "vf.store_unalign_post(target, stream, 0, post_update=True)"
STREAMED = X[:, :12].reshape(6, 4, 3)[:, ::-1].reshape(6, 12)


def test_unaligned_stores_are_compiled():
    kernel = with_function(*STREAM, FLUSH)
    np.testing.assert_array_equal(kernel(n=12)[:, :12], STREAMED)
    assert not kernel.declined("lower") and kernel.applied("forward-stores")


def test_bytes_that_a_stream_holds_back_are_missing_until_it_is_flushed():
    kernel = with_function(*STREAM)
    np.testing.assert_array_equal(kernel(n=12)[:, :12], STREAMED * (np.arange(12) < 8))
    assert "holds back" in kernel.declined("lower")

    copy = "vf.store_align(target + 64, vf.load_align(target), vf.update_mask(12))"
    kernel = with_function(*STREAM, copy, FLUSH)
    np.testing.assert_array_equal(kernel()[0, 64:76], STREAMED[0] * (np.arange(12) < 8))


def test_an_operation_on_registers_that_is_precompiled_does_not_cut_the_program():
    kernel = with_function(
        "every = vf.create_mask(dtype=pl.DT_UINT8)",
        "counts = vf.full(0, dtype=pl.DT_UINT16)",
        "counts = vf.histograms(vf.bit_cast(vf.load_align(source), dtype=pl.DT_UINT8), every, hist_type=pl.HistType.FREQUENCY)",
        "vf.store_align(target, vf.bit_cast(counts, dtype=pl.DT_FP32), every)",
    )
    expected = [np.bincount(row[:64].view(np.uint8), minlength=256)[:128] for row in X]
    np.testing.assert_array_equal(kernel(n=64)[:, :64].view(np.uint16), expected)
    assert "precompiled" in kernel.declined("lower", "vf.histograms") and kernel.applied("forward-stores")


WORDS = np.random.default_rng(0).integers(0, 2**32, X.shape, np.uint32)
A, B = WORDS[:, :64], WORDS[:, 64:128]
LESS = A < B


def narrow_gather(dtype, name):
    lanes = 256 // np.dtype(dtype).itemsize
    tables, indices = (np.ascontiguousarray(words).view(dtype) for words in (A, B))
    call = f"vf.gather(vf.bit_cast(a, dtype=pl.DT_{name}), vf.bit_cast(b, dtype=pl.DT_{name}))"
    return f"result = {call}", np.take_along_axis(tables, indices.astype(int) % lanes, 1).view(np.uint32)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("_, result = vf.mull(a, b, less)", (A.astype(np.uint64) * B >> 32) * LESS),
        ("_, result = vf.addc(a, b, less, every)", A + B + LESS),
        ("result = vf.unsqueeze(less, dtype=pl.DT_UINT32)", LESS.cumsum(1) - LESS),
        (
            "result = vf.squeeze(a, less, gather_mode=pl.SqueezeMode.NO_STORE_REG)",
            [np.pad(row[kept], (0, 64 - kept.sum())) for row, kept in zip(A, LESS, strict=True)],
        ),
        narrow_gather(np.uint32, "UINT32"),
        narrow_gather(np.uint16, "UINT16"),
        narrow_gather(np.uint8, "UINT8"),
    ],
)
def test_operations_that_move_or_widen_lanes_are_inlined(line, expected):
    kernel = with_function(
        "every = vf.create_mask()",
        "a = vf.bit_cast(vf.load_align(source), dtype=pl.DT_UINT32)",
        "b = vf.bit_cast(vf.load_align(source, 64), dtype=pl.DT_UINT32)",
        "less = vf.lt(a, b, every)",
        line,
        "vf.store_align(target, vf.bit_cast(result, dtype=pl.DT_FP32), every)",
    )
    np.testing.assert_array_equal(kernel(WORDS.view(np.float32), n=128)[:, :64].view(np.uint32), expected)
    assert not kernel.declined("lower")


BITS = np.unpackbits(WORDS.view(np.uint8), 1, bitorder="little")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("keep = vf.load_align(source, 0, dist=pl.LoadDist.US)", BITS[:, :128].repeat(2, 1)),
        ("keep = vf.load_align(source, 0, dist=pl.LoadDist.DS)", BITS[:, :512:2]),
        (
            "keep = vf.mask_gen_with_reg_tensor(vf.load_align(source), offset=3)",
            BITS[:, 192:256].repeat(4, 1),
        ),
    ],
)
def test_masks_that_come_from_bits_are_inlined(line, expected):
    kernel = with_function("keep = vf.create_mask()", line, "vf.store_align(target, keep)")
    stored = kernel(WORDS.view(np.float32), n=64)[:, :8].view(np.uint8)
    np.testing.assert_array_equal(np.unpackbits(stored, 1, bitorder="little"), expected)
    assert not kernel.declined("lower")


def test_a_stream_of_masks_is_inlined():
    kernel = with_function(
        "stream = vf.unalign_reg_for_store()",
        "for j in pl.range(4):",
        "    vf.store_unalign(target, vf.gt(vf.load_align(source, j * 64), 0.0, vf.create_mask()), stream)",
        "vf.store_unalign_post(target, stream, 0, post_update=True)",
    )
    x = np.random.default_rng(0).standard_normal(X.shape, np.float32)
    np.testing.assert_array_equal(kernel(x)[:, :8].view(np.uint8), np.packbits(x > 0, 1, "little"))
    assert not kernel.declined("lower")


def test_the_steps_of_a_scan_are_written_out():
    kernel = with_function(
        "every, lane, sums = vf.create_mask(), vf.arange(0, dtype=pl.DT_INT32), vf.load_align(source)",
        "for step in pl.range(6):",
        "    before = vf.gather(sums, vf.adds(lane, -(1 << step), every))",
        "    sums = vf.add(sums, before, vf.ge(lane, 1 << step, every), mode=pl.MergeMode.MERGING)",
        "vf.store_align(target, sums, every)",
    )
    np.testing.assert_array_equal(kernel(n=64)[:, :64], X[:, :64].cumsum(1))
    assert kernel.applied("unroll-loops", "for step")


def test_the_mask_of_a_tail_is_followed_into_wider_lanes():
    kernel = with_function(
        "for j in pl.range((count + 127) // 128):",
        "    halves = vf.update_mask(count - j * 128, dtype=pl.DT_FP16)",
        "    low, _ = vf.interleave(halves, vf.create_mask(dtype=pl.DT_FP16))",
        "    high = vf.unpack(halves, part=pl.PackPart.UPPER)",
        "    vf.store_align(target, vf.muls(vf.load_align(source, j * 128), 2.0, low), low, j * 128)",
        "    vf.store_align(target + 64, vf.muls(vf.load_align(source + 64, j * 128), 2.0, high), high, j * 128)",
    )
    for columns in (200, 1, 130, 256):
        np.testing.assert_array_equal(kernel(n=columns), doubled(columns))
    assert kernel.applied("fold-masks", "interleave") and kernel.applied("fold-masks", "unpack")
    assert kernel.applied("forward-stores") and not kernel.declined("forward-stores")
