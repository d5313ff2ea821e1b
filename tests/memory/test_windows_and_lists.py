"""`pl.tensor_view`, and lists of tensors."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pypto_pro.language as pl
from pypto_pro import KernelFault, runtime
from pypto_pro._errors import InvalidArgument, InvalidShape, InvalidType
from support import faults, rejected
from support.checking import Floats, findings_of, finds, random, tile, zeros
from support.profiling import profiled
from support.sources import run_body


@pl.jit
def copy_window(
    x: pl.Tensor[[pl.DYNAMIC] * 3, pl.DT_FP32],
    out: Floats,
    plane: pl.DT_INT64,
    row: pl.DT_INT64,
    col: pl.DT_INT64,
):
    with pl.section_vector():
        outer = pl.tensor_view(x, [plane, row, 0], [1, 8, x.shape[2]])
        inner = pl.tensor_view(outer, col, [1, 4, 8])
        rows = tile(0, 0, [2, 8])
        for i in pl.range(0, inner.shape[1], 2):
            pl.load(rows, inner, [0, i, 0])
            pl.store(pl.tensor_view(out, [i + 1, 8], [2, 8]), rows, [0, 0])


@given(st.integers(0, 2), st.integers(0, 5), st.integers(0, 12))
def test_windows_keep_the_strides_of_their_source(engine, plane, row, col):
    x, out, expected = random(3, 9, 20), zeros(6, 24), zeros(6, 24)
    copy_window(x, out, plane, row, col)
    expected[1:5, 8:16] = x[plane, row : row + 4, col : col + 8]
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("pl.tensor_view(real, [0, 0, 0], [1, 8])", InvalidShape),
        ("pl.tensor_view(real, 0, [8])", InvalidShape),
        ("pl.tensor_view(real, 0, [0, 8])", InvalidShape),
        ("pl.tensor_view(ptr, 0, [8])", InvalidType),
        ("pl.dynamic_input_ptr(pl.make_ptr(ptr, dtype=pl.DT_INT4), 0)", InvalidType),
        ("pl.dynamic_input_dim(ptr, i=0, axis=0)", InvalidArgument),
    ],
)
def test_rejections(call, error, tmp_path):
    with rejected(error):
        run_body(tmp_path, f"v = {call}  # refused")


@finds("ignored-argument", "warning", match="strides")
def test_a_subscript_does_not_follow_a_window(cured):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            window = pl.tensor_view(x, [1, 0], [2, 8 if cured else 4])
            window[1, 0] = 1.0  # here

    kernel(zeros(4, 8))


def test_the_words_of_a_list():
    assert pl.make_list_tensor_desc([64, 128]).tolist() == [24, 2 << 32, 0xFFFFFFFF, 64, 128]
    same = runtime.make_list_tensor_desc([64, 128], [3, 4])
    assert (same.dtype, same.tolist()) == (torch.int64, [56, 2 << 32 | 2, 3, 4, 0, 3, 4, 64, 128])
    assert pl.make_list_tensor_desc([64, 128], [[3], [5]]).tolist() == [40, 2 << 32 | 1, 3, 0, 5, 64, 128]


@pytest.mark.parametrize(
    ("addresses", "shape", "error"),
    [
        ([], None, InvalidArgument),
        ([8, 16], [[1]], InvalidArgument),
        ([np.zeros(1)], None, InvalidType),
        *[([8, 16], shape, InvalidShape) for shape in ([], [[1], [1, 2]], [0], [True], [1.0], [[], []])],
    ],
)
def test_bad_lists(addresses, shape, error):
    with pytest.raises(error):
        pl.make_list_tensor_desc(addresses, shape)


@pl.jit
def double_each(
    inputs: pl.Ptr[pl.DT_FP32], outputs: pl.Ptr[pl.DT_FP32], count: pl.DT_INT64, axis: pl.DT_INT64
):
    with pl.section_vector():
        row = tile(0, 0)
        for i in pl.range(pl.get_block_idx(), count, pl.get_block_num()):
            rows = pl.dynamic_input_dim(inputs, i, axis)  # faults
            x = pl.make_tensor(pl.dynamic_input_ptr(inputs, i), [rows, 64])  # faults
            out = pl.make_tensor(pl.dynamic_input_ptr(outputs, i), [rows, 64])
            for j in pl.range(rows):
                pl.load(row, x, [j, 0])  # faults
                pl.add(row, row, row)
                pl.store(out, row, [j, 0])


def listed(tensors, shapes=True):
    words = pl.make_list_tensor_desc(
        [t.data_ptr() for t in tensors], [t.shape for t in tensors] if shapes else None
    )
    return words.to(tensors[0].device)


@pytest.mark.parametrize("device", ["cpu", "npu"])
def test_listed_tensors_are_read_and_written(device, engine):
    for _ in range(2):  # the second launch has new tensors
        inputs = [torch.randn(rows, 64, device=device) for rows in (3, 1, 7)]
        inputs.append(inputs[2][2:5])
        outputs = [torch.zeros_like(x) for x in inputs]
        double_each[None, 2](listed(inputs), listed(outputs, shapes=False), 4, 0)
        assert all(torch.equal(out, 2 * x) for x, out in zip(inputs, outputs, strict=True))


def test_a_list_can_name_the_arrays_of_its_launch(engine):
    @pl.jit
    def kernel(words: pl.Ptr[pl.DT_FP32], x: Floats):
        with pl.section_vector():
            pl.setval(pl.make_tensor(pl.dynamic_input_ptr(words, 1), [4]), 1, 5.0)

    x = zeros(2, 4)
    kernel(np.array([24, 2 << 32, 0xFFFFFFFF, 0, x[1].ctypes.data]), x)
    assert x.tolist() == [[0, 0, 0, 0], [0, 5, 0, 0]]


def test_stray_indices_and_addresses_fault(engine):
    x = [torch.zeros(2, 64, device="npu")]
    with faults("out-of-bounds", match="outside the 1 tensors"):
        double_each(listed(x), listed(x), 2, 0)
    with faults("out-of-bounds", match="outside the 2 axes"):
        double_each(listed(x), listed(x), 1, 2)
    with faults("out-of-bounds", match="outside the 0 axes"):
        double_each(listed(x, shapes=False), listed(x), 1, 0)
    large = [torch.zeros(2**14, 64)]
    with faults("out-of-bounds", match=r"inputs\[0\]"), pytest.warns(RuntimeWarning):
        double_each(pl.make_list_tensor_desc([x[0].data_ptr()], [2**14, 64]), listed(large), 1, 0)
    freed = listed([torch.zeros(2**18, 64, device="npu")])
    with faults("out-of-bounds", match="no live tensor"):
        double_each(freed, listed(x), 1, 0)


def test_the_tools_see_listed_tensors():
    inputs, outputs = [torch.randn(2, 64) for _ in range(2)], [torch.zeros(2, 64) for _ in range(2)]
    assert findings_of(double_each[None, 2], listed(inputs), listed(outputs), 2, 0) == []
    (race,) = findings_of(double_each[None, 2], listed(inputs), listed(outputs[:1] * 2), 2, 0)
    assert race.code == "core-race" and "outputs[" in race.message
    launch = profiled(double_each, 2, listed(inputs), listed(outputs), 2, 0)
    assert launch.counters()["gm_write_bytes"] == 2 * 2 * 64 * 4


def test_a_dump_of_an_nz_tensor_in_logical_order(capsys):
    @pl.jit
    def kernel(x: pl.Tensor[[16, 16], pl.DT_INT32, pl.NZ]):
        with pl.section_vector():
            pl.dump_data(x, [3, 7], [1, 2], logical_order=True)

    logical = np.arange(256, dtype=np.int32).reshape(16, 16)
    kernel(logical.reshape(16, 2, 8).transpose(1, 0, 2).reshape(16, 16).copy())
    assert capsys.readouterr().out.split()[-2:] == list(map(str, logical[3, 7:9]))


def test_windows_and_lists_do_not_keep_a_program_from_being_compiled(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "jit")
    inputs, outputs = [torch.randn(3, 64) for _ in range(2)], [torch.zeros(3, 64) for _ in range(2)]
    launches = {
        pl.jit(double_each): (listed(inputs), listed(outputs), 2, 0),
        pl.jit(copy_window): (random(3, 9, 20), zeros(6, 24), 1, 1, 1),
    }
    for kernel, arguments in launches.items():
        kernel(*arguments)
        (compiled,) = kernel._compiled_by_signature.values()
        *versions, (_, obstacles, _) = compiled.executable.optimised()
        assert not obstacles and any(has_run for _, _, has_run in versions)


def test_a_listed_tensor_may_be_one_that_steers_the_kernel(engine):
    @pl.jit
    def kernel(words: pl.Ptr[pl.DT_INT64], place: pl.Tensor[[1], pl.DT_INT64], out: Floats):
        with pl.section_vector():
            for i in pl.range(2):
                out[0, place[0]] = 1.0
                pl.setval(pl.make_tensor(pl.dynamic_input_ptr(words, 0), [1]), 0, 10**9 + i)

    place = torch.zeros(1, dtype=torch.int64)
    with pytest.raises(KernelFault, match="out-of-bounds"):
        kernel(listed([place]), place, zeros(1, 4))
