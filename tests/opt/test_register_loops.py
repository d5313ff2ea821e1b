"""The passes that reshape the loops of vector functions."""

import numpy as np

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
        "backwards = vf.arange(0, dtype=pl.DT_UINT32, index_order=pl.IndexOrder.DECREASE_ORDER)",
        "vf.store_align(target, vf.gather(vf.load_align(source), backwards), vf.create_mask())",
    )
    np.testing.assert_array_equal(kernel(n=64)[:, :64], X[:, 63::-1])
    assert "precompiled" in kernel.declined("lower", "vf.gather") and kernel.applied("forward-stores")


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
