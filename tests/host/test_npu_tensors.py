"""Tensors on the stand-in device. The oracle is the same torch code on the CPU."""

import copy
import gc
import io
import pickle
import threading
import weakref

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import rnn
from torch.utils.checkpoint import checkpoint

import pypto_pro  # noqa: F401

DEVICES = ["npu:0", "npu:5"]


def data(device, *shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype).to(device)


def assigned(target, index, value):
    target[index] = value
    return target


def trained(device, make, *shape):
    torch.manual_seed(0)
    model = make().to(device)
    optimiser = torch.optim.Adam(model.parameters(), foreach=True)
    out = model(data(device, *shape))
    (out[0] if isinstance(out, tuple) else out).square().sum().backward()
    gradients = [parameter.grad.clone() for parameter in model.parameters()]
    optimiser.step()
    return gradients


def autocast(x, d):
    with torch.autocast(torch.device(d).type, dtype=torch.bfloat16):
        return x @ x.T, F.linear(x, x) + 1, x.sum()


# Each takes a 4 x 6 FP32 tensor and its device.
EXACT = {
    "factories": lambda x, d: [
        torch.zeros(2, 3, device=d), torch.ones((), device=d), torch.full((2,), 7, device=d),
        torch.arange(1, 9, 2, device=d), torch.eye(3, device=d), torch.linspace(0, 1, 5, device=d),
        torch.tensor([[1, 2]], device=d), torch.as_tensor(2.5, device=d), torch.empty(0, 3, device=d),
        torch.tril_indices(3, 3, device=d), torch.empty_strided((2, 3), (1, 2), device=d).fill_(2),
    ],
    "like": lambda x, d: [
        torch.zeros_like(x), torch.ones_like(x.T), torch.full_like(x, 3, dtype=torch.int8),
        torch.empty_like(x).zero_(), torch.zeros_like(x.cpu(), device=x.device), x.new_ones(2),
        x.new_zeros(1), x.new_full((2,), 4), x.new_empty(3).zero_(),
    ],
    "moves": lambda x, d: [
        x.cpu().to(d, torch.float16), x.to("cpu", torch.int32).to(str(x.device)), x.half().to(x), x.long(),
        x.to("cpu", non_blocking=True).to(d, non_blocking=True), x.T.contiguous(), x.cpu().type_as(x.half()),
        torch.zeros_like(x).copy_(x.cpu()), torch.zeros(4, 6).copy_(x).to(d),
    ],
    "numbers": lambda x, d: [
        x + 1, 2 - x, x * 0.1, 1 / x, x**2, 2**x, x % 0.3, 7 % x, x // 2, x.half() * 1e-3, x > 0, x.fmod(2),
        x.int() % 16, x.int() % 2.5, x.int() & 15, x.int() >> 1, 1 << x.int().abs(), x.int() / 3, x.int() ^ 1,
        x.clamp(-1, 1), torch.where(x > 0, x, 0), torch.where(x > 0, 1.0, -1), x.copysign(-1), x.xlogy(2),
        x + torch.tensor(2.0), torch.tensor(2.0) * x, x.div(2, rounding_mode="floor"), x.half().double() * 0.1,
    ],
    "views": lambda x, d: [
        x[1], x[:, ::2], x.T, x.view(-1), x.reshape(3, 8), x.T.reshape(-1), x.view(torch.int16), x[None],
        x[:1].expand(3, 6), x.unfold(1, 2, 2), x.as_strided((2, 2), (1, 3), 1), *x.split(3), *x.chunk(2, 1),
        *x.unbind(), x.diagonal(), x.detach(), x.data, x.narrow(1, 1, 2), x.clone().t_(), x.clone().unsqueeze_(0),
    ],
    "in place": lambda x, d: [
        x.clone().add_(x), x.clone().mul_(2).relu_(), x.clone().masked_fill_(x > 0, 9), x.clone().triu_(),
        x.clone().remainder_(2), (y := x.clone(), y[1:, 2].zero_())[0], x.clone().resize_(5, 6)[:4],
        x.clone().resize_(2), x.new_empty(0).set_(x), x.clone().fill_(x[0, 0]),
    ],
    "out": lambda x, d: [
        torch.add(x, x, out=torch.empty_like(x)), torch.mul(x, 2, out=x.new_empty(0)),
        torch.matmul(x, x.T, out=x.new_empty(4, 4)), torch.cat([x, x], out=x.new_empty(0)),
        *torch.max(x, 1, out=(x.new_empty(0), x.new_empty(0, dtype=torch.long))),
        torch.arange(4, out=x.new_empty(0)), (y := x.clone(), torch.exp(x[0], out=y[2]))[0],
    ],
    "growing": lambda x, d: [
        *torch.max(x, 1, out=(x.new_zeros(4), x.new_empty(0, dtype=torch.long))),
        (y := x.clone(), view := y[1], y.resize_(9, 9).fill_(7), view)[-1],
        (y := x.clone(), y[2:].resize_(9, 9).fill_(7))[0],
    ],
    "indexing": lambda x, d: [
        x[x > 0], x[[0, 2]], x[:, torch.tensor([1, 1])], x[torch.tensor([3], device=d), 1:], x.nonzero(),
        x[torch.tensor(1, device=d)], assigned(x.clone(), x > 0, 0), assigned(x.clone(), (1, 2), 5),
        assigned(x.clone(), [0, 3], x[1]), assigned(x.clone(), 0, x[1].cpu()), assigned(x.clone(), ..., 1),
        x.gather(1, x.argsort()), x.scatter_add(1, x.argsort(), x), x.index_select(0, x.argmax(0)),
        x.index_put((x.argmax(0),), x[0], accumulate=True), x.masked_select(x < 0),
    ],
    "reductions": lambda x, d: [
        x.sum(), x.mean(1), *x.max(0), x.amax(), *x.sort(), *x.topk(2), x.cumsum(1), x.var(), x.norm(),
        x.softmax(1), x.logsumexp(1), (x > 0).any(), x.int().unique(), x.int().abs().view(-1).bincount(),
        x.histc(4), x.median(), x.count_nonzero(),
    ],
    "shapes": lambda x, d: [
        torch.cat([x, x]), torch.stack([x, x], 1), x.repeat(2, 1), x.repeat_interleave(2, 0), x.flip(0),
        x.roll(1), F.pad(x, (1, 2)), x.tril(), F.one_hot(x.argmax(1)), *torch.meshgrid(x[0], x[1], indexing="ij"),
    ],
    "products": lambda x, d: [
        x @ x.T, x.half() @ x.T.half(), x.bfloat16() @ x.T.bfloat16(), x.int() @ x.T.int(), x[0] @ x[1],
        torch.einsum("ij,kj->ik", x, x), x[None] @ x.T, F.linear(x, x, x[:, 0]), torch.linalg.inv(x @ x.T),
    ],
    "narrow dtypes": lambda x, d: [
        x.to(torch.float8_e4m3fn).float(), x.to(torch.float8_e5m2).view(torch.uint8), x.to(torch.uint16).int(),
        x.cpu().to(torch.float8_e4m3fn).to(d).T.contiguous().half(), x.abs().to(torch.uint32).long(),
        x.abs().to(torch.float8_e8m0fnu).float(),
    ],
    "complex": lambda x, d: [
        z := torch.complex(x, x + 1), z.conj() @ z.T, z.conj().imag + 1, torch.view_as_real(z), torch.fft.rfft(x),
        z.conj().cpu().to(d),
    ],
    "layers": lambda x, d: [
        F.conv2d(x[None, None], x[None, None, :2, :2], padding=1), F.conv1d(x[None], x[:, None, :2], groups=4),
        F.conv_transpose2d(x[None, None], x[None, None, :2, :2]), F.max_pool2d(x[None], 2), F.gelu(x), F.silu(x),
        F.layer_norm(x, (6,)), F.embedding(x.argmax(0), x), F.cross_entropy(x, x.argmax(1)),
        F.interpolate(x[None], scale_factor=2), F.unfold(x[None, None], 2), F.adaptive_avg_pool2d(x[None], 2),
    ],
    "copies": lambda x, d: [copy.deepcopy(x[1:]), copy.copy(x), pickle.loads(pickle.dumps(x.T))],
    "autocast": autocast,
    "packed sequences": lambda x, d: [rnn.pad_packed_sequence(rnn.pack_sequence([x, x[:2]]))[0]],
}  # fmt: skip

# Torch picks another algorithm for these on any device but the CPU.
CLOSE = {
    "attention": lambda x, d: [F.scaled_dot_product_attention(*[x[None, None]] * 3, is_causal=True)],
    "rms norm": lambda x, d: [F.rms_norm(x, (6,), x[0])],
    "convolutional": lambda x, d: trained(
        d,
        lambda: nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.GroupNorm(2, 4)),
        2,
        2,
        6,
        6,
    ),
    "transformer": lambda x, d: trained(d, lambda: nn.TransformerEncoderLayer(8, 2, 8, dropout=0), 3, 2, 8),
    "lstm": lambda x, d: trained(d, lambda: nn.LSTM(4, 3), 3, 2, 4),
    "gru": lambda x, d: trained(d, lambda: nn.GRU(4, 3), 3, 2, 4),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", [*EXACT, *CLOSE])
def test_operations_give_the_cpus_results(name, device):
    compute, tolerance = (EXACT[name], 0) if name in EXACT else (CLOSE[name], 1e-4)
    expected, actual = (compute(data(place, 4, 6), place) for place in ("cpu", device))
    assert [str(tensor.device) for tensor in actual] == [device] * len(expected)
    actual = [tensor.cpu() for tensor in actual]
    torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32])
def test_unsigned_operators_that_the_cpu_lacks(dtype):
    top = torch.iinfo(dtype).max
    x = torch.arange(top - 3, top + 1, dtype=dtype, device="npu")
    assert (x + 2).dtype == (x >> 1).dtype == dtype
    assert (x + 2).tolist() == [top - 1, top, 0, 1]
    assert (x > top - 1).tolist() == [False, False, False, True]
    assert [part.item() for part in x.flip(0).max(0)] == [top, 0]


def test_moves_copy_and_views_do_not():
    host = torch.zeros(4)
    moved = host.npu()
    back = moved.cpu()
    moved[1:][0] += 1
    assert (moved.tolist(), host.sum(), back.sum()) == ([0, 1, 0, 0], 0, 0)
    assert moved.to("npu:0") is moved
    assert moved.is_npu and moved.device.type == "npu"


def test_memory_lives_as_long_as_a_view_of_it():
    whole = torch.arange(1 << 20, device="npu")
    tail, storage = whole[-2:], weakref.ref(whole.untyped_storage())
    del whole
    gc.collect()
    assert tail.tolist() == [(1 << 20) - 2, (1 << 20) - 1]
    del tail
    assert storage() is None


@pytest.mark.parametrize("device", DEVICES)
def test_a_module_keeps_its_parameters_when_it_moves(device):
    def train(device):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3), nn.LazyLinear(2))
        model[1].weight = model[0].weight
        optimiser = torch.optim.SGD(model[:2].parameters(), lr=0.5)
        model[:2](data("cpu", 2, 3)).sum().backward()
        model.to(device)[:2](data(device, 4, 3)).sum().backward()
        optimiser.step()
        assert model[2](data(device, 4, 3)).device == model[0].weight.grad.device == torch.device(device)
        assert model.cpu()[1].weight is model[0].weight
        return model[0].weight

    assert torch.equal(train(device), train("cpu"))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_widens_what_could_overflow(dtype):
    x = torch.full((4, 256), 512, dtype=dtype, device="npu")
    with torch.autocast("npu", dtype=dtype):
        wide = [x.sum(), x.pow(2), 2 ** (x / 16), x.cumsum(1), x.norm(), x[0].dot(x[0].float())]
        narrow = [
            torch.addmv(x[:, 0], x.float(), x[0]),
            x.sum(dtype=dtype),
            x.norm(dtype=dtype),
            x.addcmul(x, x),
        ]
        assert x.long().sum().dtype == torch.int64
    assert [result.max().item() for result in wide] == [2**19, 2**18, 2**32, 2**17, 2**14, 2**26]
    assert {result.dtype for result in wide} == {torch.float32}
    assert {result.dtype for result in narrow} == {dtype}


@pytest.mark.parametrize("device", ["cpu", *DEVICES])
def test_an_output_may_not_overlap_an_input_in_part(device):
    x, order = torch.arange(4.0, device=device), torch.tensor([3, 0, 1, 2], device=device)
    for call in (
        lambda: assigned(x, slice(1, None), x[:-1]),
        lambda: assigned(x, order, x),
        lambda: x[1:].add_(x[:-1]),
        lambda: x.view(2, 2).copy_(x.view(2, 2).T),
        lambda: torch.cat([x[2:], x[:2]], out=x),
        lambda: torch.gather(x, 0, order, out=x),
    ):
        with pytest.raises(RuntimeError, match="single memory location"):
            call()
    x[:2] += x[2:]
    assert x.mul_(x).tolist() == [4, 16, 4, 9]


@pytest.mark.parametrize("device", ["cpu", *DEVICES])
def test_backward_notices_a_write_through_a_list(device):
    weight = torch.ones(2, device=device, requires_grad=True)
    loss = weight.sin().sum()
    with torch.no_grad():
        torch._foreach_add_([weight], 1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("reentrant", [True, False])
def test_a_checkpoint_repeats_its_dropout(reentrant, device):
    x = torch.ones(100, device=device, requires_grad=True)
    kept = checkpoint(F.dropout, x, use_reentrant=reentrant)
    kept.sum().backward()
    assert torch.equal(x.grad, kept)


def test_storages_can_be_made_on_the_device():
    storage = torch.UntypedStorage([1, 2, 3], device="npu:1")
    assert (str(storage.device), storage.clone().cpu().tolist()) == ("npu:1", [1, 2, 3])


def test_comparing_and_printing():
    x = torch.tensor([1.5, 2.0], device="npu:0")
    assert repr(x) == "tensor([1.5000, 2.0000], device='npu:0')"
    assert (f"{x[0]:.1f}", x.sum().item(), int(x[1]), bool(x[0])) == ("1.5", 3.5, 2, True)
    assert torch.equal(x, x.clone()) and torch.allclose(x, x + 1e-7)
    with pytest.raises(AssertionError, match="Mismatched elements: 2 / 2"):
        torch.testing.assert_close(x, x + 1)


def test_what_a_device_refuses():
    x = torch.ones(2, device="npu")
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(2)
    with pytest.raises(TypeError, match="npu:0"):
        x.numpy()


def test_random_factories_follow_the_devices_own_seed():
    def draw():
        x = torch.empty(8, device="npu")
        drawn = [torch.rand(8, device="npu"), torch.randn_like(x), torch.randint(9, (8,), device="npu")]
        return torch.stack([*drawn, x.uniform_(), torch.randperm(8, device="npu"), F.dropout(x)])

    torch.manual_seed(1)
    host_state = torch.get_rng_state()
    first = draw()
    assert not torch.equal(first, draw())
    torch.npu.manual_seed(1)
    assert torch.equal(first, draw())
    assert torch.equal(host_state, torch.get_rng_state())


def test_generators():
    generator = torch.Generator(device="npu:0").manual_seed(3)
    drawn = torch.randn(5, generator=generator, device="npu:0")
    assert torch.equal(drawn.cpu(), torch.randn(5, generator=torch.Generator().manual_seed(3)))
    assert isinstance(generator, torch.Generator) and isinstance(torch.default_generator, torch.Generator)


def test_a_bare_npu_is_the_selected_device():
    host = torch.ones(1)
    with torch.npu.device("npu:2"):
        made = [torch.ones(1, device="npu"), host.to("npu"), host.npu(), torch.tensor([1], device="npu")]
        assert [tensor.device.index for tensor in made] == [2] * 4
        assert made[0].new_tensor([1]).device.index == 2
        assert host.to("npu:0").device.index == 0
    assert host.to("npu").device.index == 0


@pytest.mark.parametrize(("selected", "index"), [(0, 1), (1, 1), (1, 0)])
@pytest.mark.parametrize(
    "call",
    [
        *("x.new()", "x.new(2, 3).zero_()", "x.new(size=x.shape).zero_()", "x.new([1, 2])", "x.new(x)"),
        *("x.new(x.untyped_storage())", "x.new_tensor([1])", "x.new_tensor([1], device=None)", "x.set_()"),
        "x.set_(x.untyped_storage().new())",
    ],
)
def test_new_tensors_are_on_the_device_of_the_old(call, selected, index):
    with torch.npu.device(selected):
        made = eval(call, {"x": torch.ones(3, device=f"npu:{index}")})
        assert torch.npu.current_device() == selected
    assert made.device == made.untyped_storage().device == torch.device("npu", index)
    assert torch.equal(made.cpu(), eval(call, {"x": torch.ones(3)}))


def test_the_device_as_the_default():
    with torch.device("npu:0"):
        assert (nn.Linear(2, 2)(torch.randn(2)) % 2).device.type == "npu"


@pytest.mark.parametrize("device", DEVICES)
def test_saving_and_loading(device):
    x, file = data(device, 3, 2), io.BytesIO()
    torch.save({"x": x}, file)
    for place in (None, "cpu", "npu:1"):
        loaded = torch.load(io.BytesIO(file.getvalue()), map_location=place)["x"]
        assert (str(loaded.device), loaded.tolist()) == (place or device, x.tolist())


@pytest.mark.parametrize("device", DEVICES)
def test_backward_of_a_custom_function_runs_on_the_calling_thread(device):
    threads = []

    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x * 3

        @staticmethod
        def backward(context, gradient):
            threads.append(threading.current_thread())
            return gradient * 3

    host = torch.ones(2, requires_grad=True)
    Triple.apply(host.to(device))[1:].sum().backward()
    assert (host.grad.tolist(), threads) == ([0, 3], [threading.current_thread()])


def test_inference_mode():
    outside = torch.ones(2, device="npu")
    with torch.inference_mode():
        assert (outside[1:] + torch.ones(1, device="npu").mul_(2)).tolist() == [3]


def test_custom_operators():
    @torch.library.custom_op("host_tests::double_into", mutates_args=["out"], device_types="npu")
    def double_into(x: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
        assert x.device.type == "npu"
        out.copy_(2 * x)
        return x + 1

    double_into.register_fake(lambda x, out: torch.empty_like(x))
    x, out = torch.ones(2, device="npu"), torch.empty(2, device="npu")
    assert (torch.ops.host_tests.double_into(x, out).tolist(), out.tolist()) == ([2, 2], [2, 2])
    assert double_into(x.to("meta"), out.to("meta")).is_meta
    with torch._subclasses.FakeTensorMode() as mode:
        assert double_into(mode.from_tensor(x), mode.from_tensor(out)).device.type == "npu"


@pytest.mark.filterwarnings("ignore:.*pin_memory")
def test_pinned_memory_is_ordinary_memory():
    assert torch.ones(2).pin_memory().npu(non_blocking=True).tolist() == [1, 1]
    loader = torch.utils.data.DataLoader(torch.arange(4), batch_size=2, pin_memory=True)
    assert [batch.npu().tolist() for batch in loader] == [[0, 1], [2, 3]]
