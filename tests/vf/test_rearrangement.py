import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.registers import (
    BYTES,
    FLOATS,
    INTEGERS,
    NIBBLES,
    NUMPY,
    ROWS,
    blended,
    check,
    random_masks,
    samples,
    unsigned,
)

pytestmark = pytest.mark.usefixtures("engine")
M = random_masks()
UP_TO_32_BITS = [name for name in [*NUMPY, *BYTES] if "64" not in name]


@pytest.mark.parametrize("name", [*NUMPY, *BYTES, *NIBBLES])
def test_full(name):
    a, b = samples(name, 2)
    cases = {
        "r = vf.full(a, m, dtype=T)": blended(M, a[:, :1].repeat(a.shape[1], 1)),
        "r = vf.full(a, pos=DuplicatePos.HIGHEST)": a[:, -1:].repeat(a.shape[1], 1),
    }
    if name in NUMPY:
        cases |= {
            "r = vf.full(5, dtype=T)": np.full_like(a, 5),
            "r = vf.move(b); r = vf.full(n, m, mode=MergeMode.MERGING)": blended(M, np.full_like(a, 7), b),
            "r = vf.full(0.25)": np.full((ROWS, 64), 0.25, np.float32),
        }
    check(cases, name, a, b, m=M, n=7)


@pytest.mark.parametrize("name", [*INTEGERS, "FP16", "FP32"])
def test_arange(name):
    dtype = NUMPY[name]
    steps = np.arange(256 // dtype.itemsize)[None]
    falling = -steps if dtype.itemsize == 8 else steps[:, ::-1]
    cases = {
        "r = vf.arange(0, dtype=T)": steps.astype(dtype),
        "r = vf.arange(n, dtype=T)": (2040 + steps).astype(dtype),
        "r = vf.arange(9, dtype=T, index_order=IndexOrder.DECREASE_ORDER)": (9 + falling).astype(dtype),
    }
    check(cases, name, n=2040)


def dealt(a, b):
    both = np.hstack([a, b])
    return both[:, 0::2], both[:, 1::2]


@pytest.mark.parametrize("name", [*NUMPY, *BYTES, *NIBBLES])
def test_interleaving(name):
    a, b = map(unsigned, samples(name, 2))
    cases = {
        "r, s = vf.de_interleave(a, b)": dealt(a, b),
        "r = vf.bit_cast(a, dtype=T); r, s = vf.de_interleave(r, r)": dealt(a, a),
        "r, s = vf.de_interleave(a, b, dtype=DT_UINT16)": dealt(a.view(np.uint16), b.view(np.uint16)),
    }
    if name not in NIBBLES:
        cases["r, s = vf.interleave(a, b)"] = np.stack([a, b], axis=2).reshape(ROWS, -1)
    check(cases, name, a, b)


@pytest.mark.parametrize("name", [name for name in NUMPY if NUMPY[name].itemsize > 1])
def test_pack_keeps_the_low_halves(name):
    a = unsigned(samples(name, 1)[0])
    low = a.astype(f"u{a.itemsize // 2}")
    call = f"r = vf.pack(a, dtype=DT_UINT{4 * a.itemsize}"
    check({f"{call})": (low, low * 0), f"{call}, part=PackPart.UPPER)": (low * 0, low)}, name, a)


@pytest.mark.parametrize("name", [name for name in NUMPY if "64" not in name and name != "FP32"])
def test_unpack_extends(name):
    (a,) = samples(name, 1)
    numbers = unsigned(a) if name in FLOATS else a
    wide = numbers.astype(f"{numbers.dtype.kind}{2 * a.itemsize}")
    call = f"r = vf.unpack(a, dtype=DT_{wide.dtype.name.upper()}"
    check(
        dict(zip([f"{call})", f"{call}, part=PackPart.UPPER)"], np.split(wide, 2, axis=1), strict=True)),
        name,
        a,
    )


def squeezed(lanes):
    active = M[:, :: lanes.itemsize]
    return np.take_along_axis(blended(M, lanes), np.argsort(~active, axis=1, kind="stable"), axis=1)


@pytest.mark.parametrize("name", UP_TO_32_BITS)
def test_squeeze_and_gather(name):
    a = unsigned(samples(name, 1)[0])
    indices = samples(f"INT{8 * a.itemsize}")[2]
    cases = {
        "r = vf.squeeze(a, m, dtype=DT_UINT16, gather_mode=SqueezeMode.NO_STORE_REG)": squeezed(
            a.view(np.uint16)
        ),
        "r = vf.gather(a, b)": np.take_along_axis(a, indices.astype(np.int64) % a.shape[1], axis=1),
    }
    if name in (*INTEGERS, "FP16", "FP32"):
        cases["r = vf.move(a); r = vf.squeeze(r, m)"] = squeezed(a)
    check(cases, [name, indices.dtype.name.upper()], a, indices, m=M)


@pytest.mark.parametrize("name", ["INT64", "UINT64", *NIBBLES])
def test_dtypes_that_only_a_tile_gathers(name):
    element, per_row = getattr(pl, f"DT_{name}"), 32 if "64" in name else 512

    @pl.vector_function
    def reverse_blocks(out, table):
        on = vf.create_mask(dtype=pl.DT_UINT8)
        offsets = vf.muls(vf.arange(-56, dtype=pl.DT_INT32, index_order=pl.IndexOrder.DECREASE_ORDER), 32, on)
        blocks = vf.gather(
            table,
            vf.bit_cast(offsets, dtype=pl.DT_UINT32),
            on,
            data_copy_mode=pl.DataCopyMode.DATA_BLOCK_LOAD,
        )
        vf.store_align(out, vf.bit_cast(blocks, dtype=pl.DT_UINT8), on)

    @pl.jit(auto_mutex=False)
    def kernel(data: pl.Tensor[[1, 256], pl.DT_UINT8]):
        with pl.section_vector():
            raw = pl.make_tile(pl.TileType(shape=[1, 256], dtype=pl.DT_UINT8), addr=0, size=256)
            table = pl.make_tile(pl.TileType(shape=[1, per_row], dtype=element), addr=0, size=256)
            pl.load(raw, data, [0, 0])
            pl.system.bar_all()
            reverse_blocks(raw, table)
            pl.system.bar_all()
            pl.store(data, raw, [0, 0])

    data = np.arange(256, dtype=np.uint8)[None]
    kernel(data)
    np.testing.assert_array_equal(data.reshape(8, 32), np.arange(256).reshape(8, 32)[::-1])


def test_unsqueeze_is_an_exclusive_prefix_count():
    def counts(dtype):
        active = M[:, :: dtype.itemsize]
        return (active.cumsum(1) - active).astype(dtype)

    cases = {
        f"r = vf.unsqueeze(m, dtype=DT_{name})": counts(NUMPY[name]) for name in INTEGERS if "64" not in name
    }
    cases["r = vf.unsqueeze(m)"] = counts(NUMPY["UINT16"])
    cases["r = vf.unsqueeze(vf.eq(a, a, m))"] = counts(NUMPY["INT32"])
    check(cases, "INT32", np.zeros((ROWS, 64), np.int32), m=M)
