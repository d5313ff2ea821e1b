"""`torch.compile`, the tracers and `torch.library.opcheck`."""

import importlib
import warnings

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import pypto_pro.language as pl

torch_npu = importlib.import_module("torch_npu")
Vector = pl.Tensor[[pl.DYNAMIC], pl.DT_FP32]


@pl.jit
def shift(x: Vector, out: Vector, amount: pl.DT_FP32):
    with pl.section_vector():
        for i in pl.range(x.shape[0]):
            out[i] = x[i] + amount


@pl.jit(mode="simt", max_threads=4)
def negate(x: pl.Tensor[[4], pl.DT_FP32]):
    x[pl.simt.thread_idx().x] = -x[pl.simt.thread_idx().x]


@torch.library.custom_op("test_compile::shifted", mutates_args=(), device_types="npu")
def shifted(x: torch.Tensor, amount: float) -> torch.Tensor:
    out = torch.empty_like(x)
    shift(x, out, amount)
    return out


shifted.register_fake(lambda x, amount: torch.empty_like(x))
shifted.register_autograd(lambda context, gradient: (gradient, None))


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


@pytest.mark.parametrize("device", ["cpu", "npu"])
def test_a_launch_is_a_graph_break(device, engine):
    def step(x):
        @pl.jit
        def clear_first(x: Vector):
            with pl.section_vector():
                x[0] = 0.0

        out = torch.empty_like(x)
        shift[torch.npu.current_stream(), 1](x * 2, out, 1.0)
        shift(out, out, amount=2.0)
        negate[1, 4](out)
        clear_first[1](out)
        torch.npu.synchronize()
        return out.abs()

    traced = []

    def backend(graph, inputs):
        traced.extend(getattr(node.target, "__name__", node.target) for node in graph.graph.nodes)
        return graph.forward

    compiled = torch.compile(step, backend=backend)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # as Dynamo's are, when it traces into our code
        assert compiled(torch.arange(4.0, device=device)).tolist() == [0, 5, 7, 9]
        assert compiled(torch.ones(4, device=device)).tolist() == [0, 5, 5, 5]
    assert {"mul", "abs"} <= set(traced)


def test_a_factory_in_a_loop_with_a_launch_gives_no_warning():
    def step(x):
        for _ in range(2):
            out = torch.empty_like(x)
            shift(x, out, 1.0)
            x = out
        return x

    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert torch.compile(step, backend="eager")(torch.ones(1, device="npu")).item() == 3


def test_a_full_graph_names_the_cure():
    with pytest.raises(Exception, match="custom_op"):
        torch.compile(lambda x: shift(x, x, 1.0), fullgraph=True)(torch.ones(4).npu())


@pytest.mark.parametrize("index", [0, 1])
def test_the_default_backend(index, engine):
    def loss(x):
        return (shifted(x, 1.0) * torch.arange(4, device="npu")).square().sum()

    with torch.npu.device(index):
        x = torch.ones(4, device="npu", requires_grad=True)
        torch.compile(loss, fullgraph=True, mode="reduce-overhead")(x).backward()
        assert torch.compile(lambda: torch.ones(1, device="npu") + 1)().device == x.device
    assert x.grad.tolist() == [0, 4, 16, 36]


def test_graphs_on_the_cpu_still_go_to_inductor(monkeypatch):
    monkeypatch.setattr("torch._inductor.compile_fx.compile_fx", lambda *_, **__: lambda x: [x - 1])
    assert torch.compile(lambda x: x + 1)(torch.ones(1)).item() == 0


def test_a_compiled_function_is_captured(engine):
    compiled, x, graph = (
        torch.compile(lambda x: shifted(x, 1.0) * 2),
        torch.ones(2).npu(),
        torch.npu.NPUGraph(),
    )
    with torch.npu.graph(graph):
        out = compiled(x)
    x += 1
    graph.replay()
    assert out.tolist() == [6, 6]


@pytest.mark.parametrize("requires_grad", [False, True])
def test_opcheck_passes_a_sound_operator(requires_grad, engine):
    outcome = torch.library.opcheck(shifted, (torch.ones(4, device="npu", requires_grad=requires_grad), 1.0))
    assert set(outcome.values()) == {"SUCCESS"} and "test_autograd_registration" in outcome


def test_opcheck_finds_mistakes(engine):
    def careless(x):
        shift(x, x, 1.0)
        return x.sin()

    with torch.library._scoped_library("test_opcheck", "DEF") as library:
        library.define("careless(Tensor x) -> Tensor")
        library.impl("careless", careless, "PrivateUse1")
        x = torch.ones(4, device="npu", requires_grad=True)
        for test, text in (("test_schema", "mutated"), ("test_autograd_registration", "no autograd kernel")):
            with pytest.raises(Exception, match=text):
                torch.library.opcheck(torch.ops.test_opcheck.careless.default, (x,), test_utils=test)


TRACERS = {
    "make_fx": lambda function, x: make_fx(function)(x),
    "pre-dispatch": lambda function, x: make_fx(function, pre_dispatch=True)(x),
    "jit.trace": torch.jit.trace,
}
tracing = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")


class Shift(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        out = torch.empty_like(x)
        shift(x, out, 1.0)
        return out

    @staticmethod
    def backward(context, gradient):
        negate[1, 4](gradient)
        return gradient


@tracing
@pytest.mark.parametrize("device", ["cpu", "npu"])
@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("launch", [lambda x: shift(x, x, 1.0), negate[1, 4]], ids=["cores", "threads"])
def test_a_tracer_cannot_leave_a_launch_out(launch, tracer, device):
    x = torch.ones(4, device=device)
    with pytest.raises(ValueError, match=r"leave this launch out; .*custom_op"):
        TRACERS[tracer](lambda x: launch(x) or x + 1, x)
    assert x.tolist() == [1] * 4
    with torch.device(device):  # a mode that is no tracer
        launch(x)
    assert x.tolist() != [1] * 4


def test_a_tracer_cannot_leave_a_launch_in_a_backward_out():
    x = torch.ones(4, requires_grad=True)
    y = Shift.apply(x)
    with pytest.raises(ValueError, match="leave this launch out"):
        make_fx(lambda gradient: torch.autograd.grad(y, x, gradient))(torch.ones(4))


@tracing
@pytest.mark.parametrize(
    ("tracer", "call"),
    [*((tracer, lambda x: shifted(x, 1.0)) for tracer in TRACERS), ("jit.trace", Shift.apply)],
)
def test_a_trace_repeats_a_launch_that_it_can_see(tracer, call, engine):
    traced = TRACERS[tracer](lambda x: call(x * 2), torch.ones(4, device="npu"))
    assert traced(torch.arange(4.0).npu()).tolist() == [1, 3, 5, 7]


def test_new_keeps_its_device_when_compiled():
    x = torch.ones(2, device="npu:1")
    made = torch.compile(lambda x: (x.new(2).fill_(2) + x, x.new_tensor([3, 4]) + x), backend="eager")(x)
    assert [(each.device, each.tolist()) for each in made] == [(x.device, [3, 3]), (x.device, [4, 5])]
