import numpy as np
import pytest

import pypto_pro.language as pl
import support
from pypto_pro.language import Vf as vf
from support.unified_buffer import SOURCE, WIDTHS, assert_written, bits, dtype, packed, run

pytestmark = pytest.mark.usefixtures("engine")
A, B, P = (bits(SOURCE[start : start + 32]) for start in (0, 32, 64))


def lanes_on(width, is_on):
    bit = np.arange(256)
    return packed((bit % width == 0) & is_on(bit // width))


@pytest.mark.parametrize("name", WIDTHS)
def test_patterns(name):
    element, width = dtype(name), WIDTHS[name]

    @pl.vector_function
    def body(src, out, n):
        vf.store_align(out, vf.create_mask(dtype=element))
        vf.store_align(out + 32 // width, vf.create_mask(pl.MaskPattern.ALLF, element))
        vf.store_align(out + 64 // width, vf.create_mask(pl.MaskPattern.VL3, element))
        vf.store_align(out + 96 // width, vf.create_mask(pl.MaskPattern.VL128, element))
        vf.store_align(out + 128 // width, vf.create_mask(pl.MaskPattern.M3, element))
        vf.store_align(out + 160 // width, vf.create_mask(pl.MaskPattern.M4, element))
        vf.store_align(out + 192 // width, vf.create_mask(pl.MaskPattern.H, element))
        vf.store_align(out + 224 // width, vf.create_mask(pl.MaskPattern.Q, element))
        vf.store_align(out + 256 // width, vf.update_mask(n, element))

    lanes = 256 // width
    first = [lambda i, count=count: i < count for count in (lanes, 0, 3, 128, lanes // 2, lanes // 4, 21)]
    rules = [*first[:4], lambda i: i % 3 == 0, lambda i: i % 4 == 0, *first[4:]]
    assert_written(run(body, name, 21), (0, [lanes_on(width, rule) for rule in rules]))


@pytest.mark.parametrize(
    ("count", "active"), [(0, 0), (63, 63), (64, 64), (1000, 64), (-1, 64), (2**32 + 5, 5)]
)
def test_a_count_is_unsigned_and_is_not_decremented(count, active):
    @pl.vector_function
    def body(src, out, n):
        for _ in pl.range(2):
            mask = vf.update_mask(n)
        vf.store_align(out, mask)

    assert_written(run(body, n=count), (0, lanes_on(4, lambda i: i < active)))


def test_mask_loads_and_stores():
    @pl.vector_function
    def body(src, out, n):
        mask = vf.create_mask()
        mask = vf.load_align(src, 32)
        vf.store_align(out, mask, 32, post_update=True)
        vf.store_align(out, mask, 32, post_update=True, dist=pl.StoreDist.PACK)
        mask = vf.load_align(src, 16, dist=pl.LoadDist.US)
        vf.store_align(out, mask, 32, post_update=True)
        mask = vf.load_align(src, dist=pl.LoadDist.DS)
        vf.store_align(out + 24, mask, 640)  # the device ignores this offset

    doubled, halved = np.repeat(A[128:], 2), bits(SOURCE[:64])[::2]
    assert_written(
        run(body), (0, packed(B)), (32, packed(B[::2])), (64, packed(doubled)), (96, packed(halved))
    )


@pl.vector_function
def load_mask(mask, src, offset):
    mask = vf.load_align(src, offset)  # noqa: F841


def test_operations_on_masks():
    @pl.vector_function
    def body(src, out, n):
        a, b, p = vf.create_mask(), vf.create_mask(), vf.create_mask()
        load_mask(a, src, 0)
        load_mask(b, src, 32)
        load_mask(p, src, 64)
        vf.store_align(out, vf.and_(a, b, p))
        vf.store_align(out + 8, vf.or_(a, b, p))
        vf.store_align(out + 16, vf.xor(a, b, p))
        vf.store_align(out + 24, vf.not_(a, p))
        vf.store_align(out + 32, vf.select(a, b, p))
        vf.store_align(out + 40, vf.move(a))
        vf.store_align(out + 48, vf.move(a, p))
        vf.store_align(out + 56, vf.pack(a, part=pl.PackPart.UPPER))
        a = vf.unpack(a, part=pl.PackPart.UPPER)
        vf.store_align(out + 64, a)

    zeros = np.zeros(128, np.uint8)
    logic = [A & B & P, (A | B) & P, (A ^ B) & P, (1 - A) & P, np.where(P, A, B), A, A & P]
    moved = [np.concatenate([zeros, A[::2]]), np.stack([A[128:], zeros], 1).ravel()]
    assert_written(run(body), (0, [packed(mask) for mask in logic + moved]))


@pytest.mark.parametrize("name", ["UINT8", "UINT16", "UINT32"])
def test_interleaving_masks(name):
    element = dtype(name)

    @pl.vector_function
    def body(src, out, n):
        a, b = vf.create_mask(), vf.create_mask()
        load_mask(a, src, 0)
        load_mask(b, src, 32)
        low, high = vf.interleave(a, b, dtype=element)
        a, b = vf.de_interleave(a, b, dtype=element)
        vf.store_align(out, low)
        vf.store_align(out + 8, high)
        vf.store_align(out + 16, a)
        vf.store_align(out + 24, b)

    a, b = (mask.reshape(-1, WIDTHS[name]) for mask in (A, B))
    joined = np.concatenate([a, b])
    assert_written(run(body), (0, packed(np.stack([a, b], 1))), (64, packed([joined[::2], joined[1::2]])))


@pytest.mark.parametrize("name", [name for name, width in WIDTHS.items() if width in (2, 4)])
def test_a_mask_from_the_bits_of_a_register(name):
    @pl.vector_function
    def body(src, out, n):
        data = vf.load_align(src)
        vf.store_align(out, vf.mask_gen_with_reg_tensor(data, offset=5))

    lanes = 256 // WIDTHS[name]
    assert_written(run(body, name), (0, packed(np.repeat(bits(SOURCE)[5 * lanes : 6 * lanes], WIDTHS[name]))))


def test_a_mask_from_the_tile_mask():
    @pl.vector_function
    def read(out):
        vf.store_align(out, vf.get_mask_spr())
        vf.store_align(out + 8, vf.get_mask_spr(pl.MaskWidth.B16))

    def body(src, out, n):
        pl.set_vec_mask(0x0F0F, 0x1234_5678_9ABC)
        read(out)

    state = bits(np.array([0x1234_5678_9ABC, 0x0F0F], np.uint64).view(np.uint8))
    assert_written(run(body), (0, packed([np.repeat(state[:64], 4), np.repeat(state, 2)])))


def test_the_offset_of_a_register_s_bits_is_limited():
    @pl.vector_function
    def body(src, out, n):
        vf.store_align(out, vf.mask_gen_with_reg_tensor(vf.load_align(src), offset=16))  # refused

    with support.rejected(RuntimeError, match="0..15"):
        run(body, "FP16")


def test_is_reg_makes_a_new_name_a_mask():
    @pl.vector_function
    def body(src, out, n):
        mask = vf.load_align(src, 32, is_reg=False)
        vf.store_align(out, mask)

    assert_written(run(body, "UINT8"), (0, [SOURCE[32:64]]))


@pytest.mark.parametrize(
    "options", [{"dist": pl.LoadDist.DINTLV_B8}, {"data_copy_mode": pl.DataCopyMode.DATA_BLOCK_COPY}]
)
def test_a_mask_is_loaded_whole(options):
    dist, mode = options.get("dist"), options.get("data_copy_mode")

    @pl.vector_function
    def body(src, out, n):
        vf.store_align(out, vf.load_align(src, 0, is_reg=False, dist=dist, data_copy_mode=mode))  # refused

    with support.rejected(ValueError):
        run(body, "UINT8")
