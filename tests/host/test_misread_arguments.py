"""What a device would misread in silence is refused by name. Its honest twin still runs."""

import ctypes
import dataclasses

import ml_dtypes
import numpy as np
import pytest
import torch

import pypto_pro.language as pl
import support
from support.arrays import LIBRARIES, Foreign
from support.checking import findings_of
from support.host import Counts, copy_bytes

Grid = pl.Tensor[[2, 3], pl.DT_INT64]
GRID = np.arange(12).reshape(4, 3)
STRIDED = {
    "transposed": lambda whole: whole[:3, :2].T,
    "every second row": lambda whole: whole[::2],
}


def loading(annotation, dtype):
    """It reads its argument through a view of `dtype`."""

    @pl.jit
    def kernel(given: annotation):
        with pl.section_vector():
            view = pl.make_tensor(given, [1, 64], dtype=dtype)
            pl.load(pl.make_tile(pl.TileType([1, 64], dtype), addr=0), view, [0, 0])

    return kernel


def as_each_library(name):
    if hasattr(torch, name):
        tensor = torch.zeros(512, dtype=torch.uint8).view(getattr(torch, name))
        yield from (tensor, Foreign(tensor))
    if name != "float4_e2m1fn_x2":
        yield np.zeros(512, getattr(ml_dtypes, name, name))


@pytest.mark.parametrize(
    ("declared", "accepted", "refused"),
    [
        ("UINT16", "uint16 int16", "int32 uint8 float16 bfloat16 >u2"),
        ("UINT32", "uint32 int32", "int64 uint16 float32 >i4"),
        ("FP8E4M3FN", "float8_e4m3fn uint8 int8", "float8_e5m2 float8_e4m3fnuz float16 bool int4"),
        ("FP8E5M2", "float8_e5m2 uint8", "float8_e4m3fn float32"),
        ("FP8E8M0", "float8_e8m0fnu uint8", "float8_e5m2 int32"),
        ("FP4E2M1", "uint8 float4_e2m1fn_x2", "float4_e2m1fn int8 float32"),
        ("FP4E1M2", "uint8", "float4_e2m1fn_x2 float4_e2m1fn"),
        ("INT4", "uint8", "int8 int32"),
    ],
)
def test_the_items_of_a_tensor(declared, accepted, refused):
    @pl.jit
    def kernel(given: pl.Tensor[[pl.DYNAMIC], getattr(pl, f"DT_{declared}")]):
        pass

    for name in accepted.split():
        assert all(kernel(array) is None for array in as_each_library(name))
    for name in refused.split():
        for array in [np.zeros(8, ml_dtypes.int4)] if name == "int4" else as_each_library(name):
            with pytest.raises(
                TypeError, match=f"`given` is declared DT_{declared}, so it needs .*not {name}"
            ):
                kernel(array)


@pytest.mark.parametrize(
    ("declared", "viewed", "accepted", "refused"),
    [
        (pl.DT_FP32, None, "float32 uint8 int8", "float64 float16 int32 bool >f4"),
        (pl.DT_FP16, None, "float16", "bfloat16 int16 float32"),
        (pl.DT_UINT32, None, "uint32 int32", "int64 float32"),
        (pl.DT_UINT8, None, "float64 bool >f4", ""),
        (pl.DT_FP16, pl.DT_FP32, "float32 float16", ">f4"),
        (pl.DT_UINT8, pl.DT_FP4E2M1, "uint8", "float4_e2m1fn"),
    ],
)
def test_the_items_behind_a_pointer(declared, viewed, accepted, refused):
    kernel = loading(pl.Ptr[declared], viewed or declared)
    for name in accepted.split():
        assert all(kernel(array) is None for array in as_each_library(name))
    for name in refused.split():
        for array in as_each_library(name):
            with pytest.raises(TypeError, match=f"`given` is a Ptr to .*not {name}"):
                kernel(array)


@pl.vector_function(mode="simt", max_threads=32)
def count_threads(plain, atomic):
    plain[0] = 1
    pl.simt.atomic_add(atomic[0], 1)


@pl.jit
def scratch(
    plain: pl.Ptr[pl.DT_INT32],
    atomic: pl.Ptr[pl.DT_INT32],
    work: pl.Ptr[pl.DT_INT32],
    unused: pl.Ptr[pl.DT_INT32],
):
    with pl.section_vector():
        pl.make_tensor(work + 1, [1])[0] = 7
        count_threads[32](pl.make_tensor(plain, [2]), pl.make_tensor(atomic, [1]))
        pl.make_tensor(plain, [2])[1] = pl.make_tensor(work, [2])[1]


def test_a_workspace_or_an_unused_pointer_takes_anything_and_an_output_does_not(engine):
    plain, atomic, other = np.zeros(2, np.int32), np.zeros(1, np.int32), np.zeros(4)
    scratch(plain, atomic, other, other[::2])
    assert [*plain, *atomic] == [1, 7, 32]
    with pytest.raises(TypeError, match="`plain`"):
        scratch(other, atomic, other, None)
    with pytest.raises(TypeError, match="`atomic`"):
        scratch(plain, other, other, None)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("view", STRIDED)
@pytest.mark.parametrize("annotation", [Grid, pl.Ptr[pl.DT_INT64]], ids=["Tensor", "Ptr"])
def test_strides_are_refused_unless_the_kernel_has_them(library, view, annotation):
    @pl.jit(datatype={"given": "io"})
    def kernel(given: annotation, out: Grid, rows: pl.DT_INT64, columns: pl.DT_INT64):
        with pl.section_vector():
            tile = pl.make_tile(pl.TileType([1, 4], pl.DT_INT64), addr=0)
            pl.set_validshape(tile, [1, 1])
            if io == pl.DT_INT64:  # noqa: F821
                source = pl.make_tensor(given, [2, 3, 1], [rows, columns, 1])
            else:
                source = pl.make_tensor(given, [2, 3, 1])
            for i in pl.range(6):
                pl.load(tile, source, [i // 3, i % 3, 0])
                pl.store(out, tile, [i // 3, i % 3])

    expected, out = STRIDED[view](GRID), np.zeros((2, 3), np.int64)
    given = STRIDED[view](LIBRARIES[library](GRID)) if library == "npu" else LIBRARIES[library](expected)
    strides = [stride // 8 for stride in expected.strides]
    with pytest.raises(ValueError, match="`given` is not contiguous"):
        kernel[None, 1, {"given": pl.DT_BOOL}](given, out, *strides)
    assert not out.any()
    kernel[None, 1, {"given": pl.DT_INT64}](given, out, *strides)
    np.testing.assert_array_equal(out, expected)


@pl.jit
def second_row(
    given: pl.Tensor[[2, 4], pl.DT_INT64], out: pl.Tensor[[2, 4], pl.DT_INT64], pitch: pl.DT_INT64
):
    with pl.section_vector():
        tile = pl.make_tile(pl.TileType([2, 4], pl.DT_INT64), addr=0)
        pl.set_stride(given, [pitch, 1])
        pl.load(tile, given, [0, 0])
        pl.store(out, tile, [0, 0])


def test_set_stride_serves_only_the_tensor_that_it_names():
    whole, out = np.arange(16).reshape(2, 8), np.zeros((2, 8), np.int64)
    with pytest.raises(ValueError, match=r"`out` is not contiguous.*copy the result back"):
        second_row(whole[:, 4:], out[:, :4], 8)
    second_row(whole[:, 4:], dense := np.zeros((2, 4), np.int64), 8)
    np.testing.assert_array_equal(dense, whole[:, 4:])


@pytest.mark.parametrize(
    "given",
    [
        np.broadcast_to(np.uint8(1), 4),
        np.arange(4, dtype=np.uint8)[::-1],
        torch.ones(1).expand(4),
        torch._neg_view(torch.ones(1)),
    ],
    ids=["broadcast", "reversed", "expanded", "negated"],
)
def test_other_views_whose_bytes_are_not_their_values(given):
    with pytest.raises(ValueError, match="`source` is n"):
        copy_bytes(given, np.zeros(4, np.uint8), 4)


def test_the_stride_of_an_axis_of_one_does_not_matter():
    column, seen = np.arange(4, dtype=np.uint8)[None].T, np.zeros(4, np.uint8)
    for wrap in LIBRARIES.values():
        copy_bytes(wrap(column), seen, 4)
        assert seen.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("name", [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)])
def test_an_integer_must_fit_with_one_signedness_or_the_other(name):
    dtype, out = getattr(pl, f"DT_{name}"), np.zeros(1, name.lower())

    @pl.jit
    def kernel(out: pl.Tensor[[1], dtype], given: dtype):
        with pl.section_vector():
            out[0] = given

    lowest, highest = -(2 ** (dtype.bits() - 1)), 2 ** dtype.bits() - 1
    for value in (True, -1, lowest, -lowest, highest):
        assert not findings_of(kernel, out, value)
        assert out[0] == np.array(value % 2**64, np.uint64).astype(out.dtype)
    for value in (lowest - 1, highest + 1, 10**5000):
        with pytest.raises(ValueError, match=f"`given` .* does not fit in {dtype.bits()} bits"):
            kernel(out, value)


def test_checking_warns_of_arithmetic_on_the_other_signedness():
    @pl.jit
    def kernel(out: Counts, given: pl.DT_INT32):
        with pl.section_vector():
            out[0] = given // 2

    out = np.zeros(1, np.int64)
    assert not findings_of(kernel, out, 2**31 - 1)
    (finding,) = findings_of(kernel, out, 2**31)
    assert (finding.severity, finding.locations[0].source.strip()) == ("warning", "out[0] = given // 2")
    assert "`given` was given 2147483648" in finding.message


@dataclasses.dataclass
class Plan:
    rows: int = 0
    last: bool = False


def test_tiling_arguments():
    @pl.jit
    def kernel(out: Counts, plan: Plan):
        with pl.section_vector():
            out[0] = plan.rows

    out = np.zeros(1, np.int64)
    for wrong, error in [
        (Plan(2**64), ValueError),
        (Plan(last="False"), TypeError),
        (np.zeros(32, np.uint8)[::2], ValueError),
    ]:
        with pytest.raises(error, match=r"`rows`|`last`|`plan`"):
            kernel(out, wrong)
    kernel(out, Plan(2**64 - 2))
    assert out[0] == -2


class Tampered:
    """Exports its array with a word of the DLPack header changed."""

    def __init__(self, array, offset, word):
        self._array, self._offset, self._word = array, offset, word

    def __dlpack__(self, *, max_version):
        capsule = self._array.__dlpack__(max_version=max_version)
        pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        header = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
        ctypes.c_uint32.from_address(header + self._offset).value = self._word
        return capsule


def test_the_header_of_a_dlpack_capsule():
    major, minor, flags = 0, 4, 24
    source, target = np.ones(1, np.uint8), np.zeros(1, np.uint8)
    with pytest.raises(TypeError, match=r"`source` is exported as DLPack version 2\."):
        copy_bytes(Tampered(source, major, 2), target, 1)
    for read_only_or_copied in (1, 2):
        with support.faults("read-only"):
            copy_bytes(source, Tampered(target, flags, read_only_or_copied), 1)
    assert target[0] == 0
    copy_bytes(source, Tampered(target, minor, 99), 1)
    assert target[0] == 1


def test_an_array_that_refuses_to_be_exported():
    with pytest.raises(TypeError, match="`source` cannot be exported"):
        copy_bytes(Foreign(np.zeros(1, ">i4")), np.zeros(1, np.uint8), 1)
