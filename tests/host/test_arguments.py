"""Tensor, Ptr and scalar arguments, from NumPy, torch and DLPack."""

import ml_dtypes
import numpy as np
import pytest
import torch

import pypto_pro
import pypto_pro.language as pl
import support
from support.arrays import LIBRARIES, Foreign
from support.host import Counts, bytes_seen, copy_bytes


def sizes_kernel(shape, dtype=pl.DT_FP32):
    @pl.jit
    def kernel(x: pl.Tensor[shape, dtype], out: Counts):
        with pl.section_vector():
            out[0] = x.shape[0]
            out[1] = x.shape[-1]

    def sizes(x):
        out = np.full(2, -1, np.int64)
        kernel(x, out)
        return out.tolist()

    return sizes


@pytest.mark.parametrize("library", LIBRARIES)
def test_results_come_back_in_place(library, engine):
    target = LIBRARIES[library](np.zeros(4, np.uint8))
    copy_bytes(LIBRARIES[library](np.arange(4, dtype=np.uint8)), target, 4)
    assert bytes_seen(target, 4).tolist() == [0, 1, 2, 3]
    with support.faults("out-of-bounds"):
        bytes_seen(target, 4096)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("shape", "given", "complaint"),
    [
        ([2, 3], (6,), "rank 1, not 2"),
        ([2, 3], (2, 4), "size 4 on axis 1, not 3"),
        ([pl.DYNAMIC, 3], (0, 3), "empty"),
        ([2, 3, ...], (2,), "rank 1"),
        ([...], (1,) * 9, "rank 9"),
    ],
)
def test_a_wrong_shape_names_the_parameter(library, shape, given, complaint):
    with pytest.raises(ValueError, match=f"`x`.*{complaint}"):
        sizes_kernel(shape)(LIBRARIES[library](np.zeros(given, np.float32)))


@pytest.mark.parametrize("shape", [[2, 5], [pl.DYNAMIC, pl.STATIC], [2, ...], [...]])
def test_axes_take_the_arguments_sizes(shape):
    assert sizes_kernel(shape)(np.zeros((2, 5), np.float32)) == [2, 5]


CHECKED = {"FP16": "float16", "BF16": "bfloat16", "FP32": "float32", "HF8": "uint8", "BOOL": "bool"} | {
    name: name.lower() for name in ["INT8", "INT16", "INT32", "INT64", "UINT8", "UINT64"]
}


@pytest.mark.parametrize("name", CHECKED)
def test_checked_dtypes(name):
    sizes = sizes_kernel([2], getattr(pl, f"DT_{name}"))
    tensor = torch.zeros(2, dtype=getattr(torch, CHECKED[name]))
    array = np.zeros(2, getattr(ml_dtypes, CHECKED[name], CHECKED[name]))
    assert sizes(tensor) == sizes(array) == sizes(Foreign(tensor)) == [2, 2]
    for wrong in (torch.zeros(2, dtype=torch.float64), np.zeros(2), Foreign(np.zeros(2))):
        with pytest.raises(TypeError, match=f"`x`.*{CHECKED[name]}, not float64"):
            sizes(wrong)


@pytest.mark.parametrize(("declared", "reported"), [(pl.DYNAMIC, 64), (pl.STATIC, 64), (64, 64), (32, 32)])
def test_the_last_axis_of_a_four_bit_tensor(declared, reported):
    assert sizes_kernel([3, declared], pl.DT_FP4E2M1)(np.zeros((3, 32), np.uint8)) == [3, reported]


@pytest.mark.parametrize(
    "given",
    [[1.0], 4096, np.float32(1), np.array([None]), torch.ones(1, device="meta"), torch.ones(1).to_sparse()],
    ids=["list", "address", "scalar", "objects", "meta", "sparse"],
)
def test_what_is_no_array_in_host_memory(given):
    with pytest.raises(TypeError, match="`x` needs"):
        sizes_kernel([1])(given)
    with pytest.raises(TypeError, match="`source` needs"):
        bytes_seen(given, 1)


def test_the_other_byte_order_is_refused():
    with pytest.raises(TypeError, match="float32"):
        sizes_kernel([1])(np.zeros(1, np.dtype(np.float32).newbyteorder()))


def test_none_is_a_null_address(engine):
    assert sizes_kernel([pl.DYNAMIC, 4])(None) == [0, 4]
    for shape in ([pl.STATIC], [2, ...]):
        with pytest.raises(ValueError, match="cannot be None"):
            sizes_kernel(shape)(None)
    with support.faults("out-of-bounds"):
        bytes_seen(None, 1)


@pytest.mark.parametrize("library", ["numpy", "torch", "npu"])
def test_a_pointer_reaches_the_rest_of_its_storage(library):
    whole = LIBRARIES[library](np.arange(8, dtype=np.uint8))
    assert bytes_seen(whole[5:6], 3).tolist() == [5, 6, 7]


def test_arguments_may_overlap():
    x = np.arange(5, dtype=np.uint8)
    copy_bytes(x[1:], x, 4)
    assert x.tolist() == [1, 2, 3, 4, 4]


@pytest.mark.parametrize("wrap", [lambda array: array, Foreign])
def test_a_read_only_array_can_be_read_but_not_written(wrap, engine):
    frozen = np.frombuffer(b"abcd", np.uint8)
    assert bytes_seen(wrap(frozen), 4).tobytes() == b"abcd"
    with pytest.raises(pypto_pro.KernelFault, match=r"read-only"):
        copy_bytes(np.zeros(4, np.uint8), wrap(frozen), 4)
    assert frozen.tobytes() == b"abcd"


@pytest.mark.parametrize("device", ["cpu", "npu:0"])
def test_tensors_that_require_gradients(device):
    weight = torch.nn.Parameter(torch.zeros(2, device=device))
    copy_bytes(torch.ones(2, device=device, requires_grad=True) * 3, weight, 8)
    assert weight.tolist() == [3, 3]


def stored(dtype, value, host_dtype):
    @pl.jit
    def kernel(out: pl.Tensor[[1], dtype], scalar: dtype):
        with pl.section_vector():
            out[0] = scalar

    out = np.zeros(1, host_dtype)
    kernel(out, value)
    return out[0]


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("dtype", "host"), [(pl.DT_FP32, np.float32), (pl.DT_FP16, np.float16), (pl.DT_BF16, ml_dtypes.bfloat16)]
)
def test_floats_round_to_nearest_even(dtype, host):
    for value in (0.1, 1 + 2**-24, 1 + 3 * 2**-24, -1e300, 1e-40):
        assert stored(dtype, value, host) == host(value)


@pytest.mark.parametrize(
    ("dtype", "host", "refused"),
    [
        (pl.DT_INT32, np.int32, [1.0, np.int32(1), torch.tensor(1), None, "1"]),
        (pl.DT_FP32, np.float32, [1, True, np.float32(1), torch.tensor(1.0)]),
        (pl.DT_BOOL, np.bool_, [1, np.True_]),
    ],
)
def test_scalars_of_another_type(dtype, host, refused):
    for value in refused:
        with pytest.raises(TypeError, match="`scalar`"):
            stored(dtype, value, host)
