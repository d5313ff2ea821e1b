"""`torch.npu`, `torch_npu` and `pypto`."""

import csv
import gc
import importlib
import inspect
import json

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


def test_quantisation_offsets_and_rounding():
    scales = torch.tensor([1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-11 + 2**-20]).npu()
    packed = torch_npu.npu_trans_quant_param(scales, torch.tensor([-1.0, 2.6, 999.0]).npu(), round_mode=1)
    fields = [(0x3F800000, 0x1FF), (0x3F804000, 3), (0x3F802000, 255)]
    assert packed.tolist() == [scale + (offset << 37) + 2**46 for scale, offset in fields]
    with pytest.raises(ValueError, match="round_mode"):
        torch_npu.npu_trans_quant_param(scales, round_mode=2)


def test_the_options_of_a_format_cast():
    plain = torch.ones(16, 16, dtype=torch.float16).npu()
    nz = torch_npu.npu_format_cast(input=plain, acl_format=29, customize_dtype=torch.bfloat16)
    casts = [nz, torch_npu.npu_format_cast(plain, nz), torch_npu.npu_format_cast(nz, torch_npu.Format.NCHW)]
    assert list(map(torch_npu.get_npu_format, casts)) == [29, 29, 2]
    with pytest.raises(NotImplementedError, match="customize_dtype"):
        torch_npu.npu_format_cast(plain, 29, customize_dtype=torch.int8)


@pytest.mark.parametrize(("dynamic", "scale"), [(True, 4.0), (False, 8.0)])
def test_mixed_precision(dynamic, scale):
    amp = importlib.import_module("torch_npu.npu.amp")
    assert amp is npu.amp is importlib.import_module("torch.npu.amp")
    weight = torch.ones(1, 1, device="npu", requires_grad=True)
    optimiser, scaler = torch.optim.SGD([weight], lr=0.25), amp.GradScaler(8.0, dynamic=dynamic)
    for factor in (2.0, 60000.0):  # the second gradient overflows, and its step is skipped
        optimiser.zero_grad()
        with amp.autocast(True, torch.float16):
            loss = weight @ torch.full((1, 1), factor, device="npu")
        scaler.scale(loss.sum()).backward()
        scaler.step(optimiser)
        scaler.update()
    assert (loss.dtype, weight.item(), scaler.get_scale()) == (torch.float16, 0.5, scale)
    with amp.autocast(False):
        assert (weight @ weight).dtype == torch.float32


def test_a_profile_with_metadata_and_no_first_wait(tmp_path):
    profiler = torch_npu.profiler
    schedule = profiler.schedule(wait=2, active=1, skip_first=1, skip_first_wait=1)
    handler = profiler.tensorboard_trace_handler(tmp_path)
    with npu.device(3), profiler.profile(schedule=schedule, on_trace_ready=handler) as running:
        running.add_metadata("model", "tiny")
        running.add_metadata_json("sizes", "[1, 2]")
        for _ in range(5):
            blocks_run(count_mixed_blocks[2])
            running.step()
    files = sorted(tmp_path.rglob("kernel_details.csv"))
    rows = [row for file in files for row in csv.DictReader(file.read_text().splitlines())]
    columns = ("Step Id", "Device_id", "Block Num", "Mix Block Num")
    assert [[row[name] for name in columns] for row in rows] == [[step, "3", "2", "4"] for step in "14"]
    metadata = json.loads(next(tmp_path.rglob("profiler_metadata.json")).read_text())
    assert metadata == {"model": "tiny", "sizes": [1, 2]}


def test_the_count_of_devices(monkeypatch):
    for name in ("ASCEND_RT_VISIBLE_DEVICES", "TILE_FWK_DEVICE_ID", "LOCAL_WORLD_SIZE"):
        monkeypatch.delenv(name, raising=False)
    assert npu.device_count() == 2
    for name, value, count in (("ASCEND_RT_VISIBLE_DEVICES", "5", 1), ("LOCAL_WORLD_SIZE", "4", 4)):
        monkeypatch.setenv(name, value)
        assert npu.device_count() == count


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
    for module in (pypto, torch_npu, npu, npu.NPUGraph(), torch_npu.profiler, torch_npu.profiler.profile()):
        with pytest.raises(AttributeError, match=r"something_else` is not supported"):
            module.something_else  # noqa: B018


def test_a_copy_on_the_device_keeps_the_nz_format():
    nz = torch_npu.npu_format_cast(torch.arange(32 * 64, device="npu").to(torch.uint8).view(32, 64), 29)
    expected = nz.cpu().view(32, 2, 32).transpose(0, 1).flatten().tolist()
    for same in (nz, nz.clone(), nz.to("npu:1")):
        assert bytes_seen(same, 32 * 64).tolist() == expected
    for plain in (nz.cpu(), nz[1:].clone(), torch_npu.npu_format_cast(nz, 2)):
        assert torch_npu.get_npu_format(plain) == 2
