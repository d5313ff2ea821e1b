"""`torch.npu`, `torch_npu` and `pypto`."""

import gc
import importlib
import inspect

import numpy as np
import pytest
import torch

from pypto_pro.runtime import _limits
from support.host import (
    blocks_run,
    bytes_seen,
    copy_bytes,
    count_cube_blocks,
    count_mixed_blocks,
    count_vector_blocks,
)

torch_npu = importlib.import_module("torch_npu")
pypto = importlib.import_module("pypto")
npu = torch.npu


def test_the_device_describes_itself():
    assert npu is torch_npu.npu is torch.get_device_module("npu") is importlib.import_module("torch_npu.npu")
    assert "Ascend950" in npu.get_device_name() and "Ascend950" in npu.get_device_name("npu:3")
    properties = npu.get_device_properties(0)
    assert (properties.name, properties.cube_core_num, properties.vector_core_num) == (
        npu.get_device_name(),
        32,
        64,
    )
    assert npu.is_available() and npu.is_initialized() and not npu.is_current_stream_capturing()
    assert (npu.get_soc_version(), npu.synchronize(), npu.empty_cache()) == (260, None, None)


@pytest.mark.parametrize("device", [6, "npu:6", torch.device("npu", 6)])
def test_selecting_a_device(device):
    with npu.device(1):
        npu.set_device(device)
        assert npu.current_device() == 6 < npu.device_count()
        assert npu.current_stream().device == torch.device("npu:6")
    assert npu.current_device() == 0
    with pytest.raises(ValueError, match="npu"):
        npu.set_device("cpu")


def test_memory_statistics_follow_live_tensors():
    gc.collect()
    npu.reset_peak_memory_stats()
    before = npu.memory_allocated()
    tensor = torch.zeros(1000, device="npu")
    view = tensor[1:].add_(1)
    del tensor
    assert npu.memory_allocated() == before + 4096
    del view
    assert (npu.memory_allocated(), npu.max_memory_allocated()) == (before, before + 4096)


def test_staging_through_pinned_memory():
    staged = torch.ones(3, pin_memory=True).to("npu", non_blocking=True)
    staged.record_stream(npu.current_stream())
    assert torch.empty(3, pin_memory=True).copy_(staged).tolist() == [1, 1, 1]


def test_unsigned_tensors_change_in_place():
    tensor = torch.arange(4, dtype=torch.uint32, device="npu")
    tensor -= 1
    tensor[tensor == 1] = 7
    assert tensor.tolist() == [2**32 - 1, 0, 7, 2]


def test_streams_and_events():
    default, side = npu.current_stream(), npu.Stream()
    start, end = default.record_event(), npu.Event(enable_timing=True)
    with npu.stream(side):
        assert npu.current_stream() is side
    assert npu.current_stream() is default is npu.default_stream(0)
    with pytest.raises(RuntimeError, match="recorded"):
        start.elapsed_time(end)
    end.record()
    assert start.elapsed_time(end) >= 0


@pytest.mark.filterwarnings("ignore:block_dim")
def test_the_innermost_core_limit_holds(monkeypatch):
    def blocks(stream):
        return [
            blocks_run(k[stream, 99]) for k in (count_cube_blocks, count_vector_blocks, count_mixed_blocks)
        ]

    monkeypatch.setattr(_limits, "device_limits", {})
    stream = npu.Stream()
    npu.set_device_limit(0, cube_num=8, vector_num=12)
    assert blocks(None) == blocks(stream) == [8, 12, 6]
    assert blocks(npu.Stream(1)) == [32, 64, 32]
    npu.set_stream_limit(stream, vector_num=40)
    assert (blocks(None), blocks(stream)) == ([8, 12, 6], [8, 40, 8])
    with npu.stream(stream):
        assert blocks(None) == [8, 40, 8]
    with npu.npugraph_ex.scope.limit_core_num(2, 3):
        assert blocks(None) == blocks(stream) == [2, 3, 1]
        with npu.npugraph_ex.scope.limit_core_num(20, 100, stream=stream):
            assert (blocks(None), blocks(stream)) == ([2, 3, 1], [20, 64, 20])
    npu.reset_stream_limit(stream)
    assert blocks(stream) == [8, 12, 6]
    with pytest.raises(ValueError, match="at least 1"):
        npu.set_stream_limit(stream, cube_num=0)


def test_quantisation_parameters():
    packed = torch_npu.npu_trans_quant_param(torch.tensor([[1.0, -0.1]]).npu())
    assert (packed.dtype, packed.device.type) == (torch.int64, "npu")
    assert packed.tolist() == [[0x3F800000 + 2**46, 0xBDCCC000 + 2**46]]


def test_hifloat8_codes():
    codes = {0.0: 0x00, 1.0: 0x08, -0.5: 0x98, 4.5: 0x21, 32768.0: 0x6E, 2.0**-22: 0x01, float("inf"): 0x6F}
    encoded = torch_npu.npu_dtype_cast(torch.tensor([*codes, 1.0625, float("nan")]).npu(), torch_npu.hifloat8)
    assert (encoded.dtype, encoded.tolist()) == (torch.uint8, [*codes.values(), 0x09, 0x80])
    decoded = torch_npu.npu_dtype_cast(encoded, torch.float32, input_dtype=torch_npu.hifloat8)
    assert decoded[: len(codes)].tolist() == list(codes)
    assert torch_npu.npu_dtype_cast(decoded, torch.float16).dtype == torch.float16


@pytest.mark.parametrize(
    ("shape", "dtype"), [((32, 32), "int16"), ((2, 17, 9), "int32"), ((16, 16), "int16")]
)
def test_a_kernel_sees_an_nz_tensor_in_fractal_order(shape, dtype):
    values = np.arange(1, 1 + np.prod(shape), dtype=dtype).reshape(shape)
    stacked = values.reshape(-1, *shape[-2:])
    c0, rows = 32 // values.itemsize, -(-shape[-2] // 16) * 16
    batch_size = rows * -(-shape[-1] // c0) * c0
    fractals = np.zeros(len(stacked) * batch_size, dtype)
    for (batch, i, j), value in np.ndenumerate(stacked):
        fractals[batch * batch_size + (j // c0 * rows + i) * c0 + j % c0] = value

    plain = torch.from_numpy(values).npu()
    tagged, written = (torch_npu.npu_format_cast(tensor, 29) for tensor in (plain, torch.zeros_like(plain)))
    np.testing.assert_array_equal(bytes_seen(tagged, fractals.nbytes).view(dtype), fractals)
    if len(shape) == 3:
        np.testing.assert_array_equal(
            bytes_seen(tagged[1], 4 * batch_size).view(dtype), fractals[batch_size:]
        )
    copy_bytes(fractals, written, fractals.nbytes)
    assert torch.equal(tagged, plain) and torch.equal(written, plain)
    others = [plain, written.cpu(), torch_npu.npu_format_cast(written, 2)]
    assert [torch_npu.get_npu_format(tensor) for tensor in [written, *others]] == [29, 2, 2, 2]


def test_options_change_nothing():
    @pypto.options(pass_options={"anything": 1})
    def decorated(a, b=2):
        with pypto.options("scope", runtime_options={}):
            return a + b

    assert (decorated(1), str(inspect.signature(decorated))) == (3, "(a, b=2)")


def test_other_names_say_that_they_are_not_supported():
    for module in (pypto, torch_npu):
        with pytest.raises(AttributeError, match="not supported"):
            module.something_else  # noqa: B018


def test_a_copy_on_the_device_keeps_the_nz_format():
    nz = torch_npu.npu_format_cast(torch.arange(32 * 64, device="npu").to(torch.uint8).view(32, 64), 29)
    expected = nz.cpu().view(32, 2, 32).transpose(0, 1).flatten().tolist()
    for same in (nz, nz.clone(), nz.to("npu:1")):
        assert bytes_seen(same, 32 * 64).tolist() == expected
    for plain in (nz.cpu(), nz[1:].clone(), torch_npu.npu_format_cast(nz, 2)):
        assert torch_npu.get_npu_format(plain) == 2
