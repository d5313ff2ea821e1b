"""Graph capture. Eager runs and torch's CPU operators are the oracle."""

import contextlib
import copy
import gc
import importlib
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import pypto_pro
import pypto_pro.language as pl
from support.host import copy_bytes, count_vector_blocks

torch_npu = importlib.import_module("torch_npu")
npu = torch.npu
Vector = pl.Tensor[[pl.DYNAMIC], pl.DT_FP32]


@dataclass
class Plan:
    gain: float


@pl.jit
def scale(x: Vector, out: Vector, shift: pl.DT_FP32, plan: Plan):
    with pl.section_vector():
        for i in pl.range(x.shape[0]):
            out[i] = x[i] * plan.gain + shift


@contextlib.contextmanager
def captured():
    graph = npu.NPUGraph()
    with npu.graph(graph):
        yield graph


def test_launches_and_operators_run_at_each_replay_and_not_before(engine):
    x, total, plan = torch.zeros(3, device="npu"), torch.zeros(3, device="npu"), Plan(2.0)
    with pypto_pro.checking() as report, captured() as graph:
        assert npu.is_current_stream_capturing() and npu.current_stream() is not npu.default_stream()
        scaled = torch.empty_like(x)
        scale(x + 1, scaled, 0.5, plan)
        total += scaled
        out = total.flip(0)
    assert not npu.is_current_stream_capturing() and report.launches == 0 and total.tolist() == [0, 0, 0]
    plan.gain = 100.0
    del scaled
    gc.collect()
    x.copy_(torch.tensor([1.0, 2.0, 3.0]))
    with pypto_pro.checking() as report:
        graph.replay()
        graph.replay()
    assert out.tolist() == [17, 13, 9] and report.launches == 2


def test_a_launch_keeps_its_blocks_and_its_grid(engine):
    @pl.jit(mode="simt", max_threads=4)
    def count(out: pl.Tensor[[1], pl.DT_INT32]):
        pl.simt.atomic_add(out[0], 1)

    blocks, threads = torch.zeros(1, dtype=torch.int64).npu(), torch.zeros(1, dtype=torch.int32).npu()
    with captured() as graph:
        count_vector_blocks[5](blocks)
        count[3, 4](threads)
    with npu.npugraph_ex.scope.limit_core_num(1, 1):
        graph.replay()
    assert (blocks.item(), threads.item()) == (5, 12)


def test_format_and_dtype_casts_are_replayed(engine):
    x, seen = torch.zeros(16, 64, dtype=torch.uint8).npu(), torch.zeros(1024, dtype=torch.uint8).npu()
    with captured() as graph:
        copy_bytes(torch_npu.npu_format_cast(x, 29), seen, 1024)
        code = torch_npu.npu_dtype_cast(x[0, 1].float(), torch_npu.hifloat8)
    values = torch.arange(1024).to(torch.uint8).view(16, 64)
    x.copy_(values)
    graph.replay()
    assert torch.equal(seen.cpu(), values.view(16, 2, 32).transpose(0, 1).flatten()) and code.item() == 0x08


OPERATIONS = {
    "several results": lambda x, i: x.sort(1),
    "out of no size": lambda x, i: (torch.add(x, 1, out=x.new_empty(0)),),
    "one out of two grows": lambda x, i: torch.max(x, 1, out=(x.new_empty(3), i.new_empty(0))),
    "views": lambda x, i: (x.T.contiguous()[1:].mul_(2), x.to(torch.int32) % 3),
    "lists": lambda x, i: torch._foreach_mul([x, x[0]], 2),
    "factories": lambda x, i: (
        torch.arange(4, device=x.device).add_(1),
        torch.tensor([1], device=x.device).add_(1),
    ),
    "indices that are wrong until the replay": lambda x, i: (x[i - 1], x.index_select(0, i - 1), 6 // i),
    "assignment": lambda x, i: (x.clone().index_put_((i - 1,), x[0]), x.masked_fill(x > 0, 2)),
    "attention": lambda x, i: (torch.nn.functional.scaled_dot_product_attention(x[None], x[None], x[None]),),
}


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_operators_agree_with_the_cpu(operation):
    x, indices = torch.zeros(3, 4, device="npu"), torch.zeros(2, dtype=torch.int64, device="npu")
    with captured() as graph:
        results = operation(x, indices)
    for seed in range(2):
        given = torch.randn(3, 4, generator=torch.Generator().manual_seed(seed)), torch.tensor([3 - seed, 1])
        x.copy_(given[0])
        indices.copy_(given[1])
        graph.replay()
        torch.testing.assert_close([result.cpu() for result in results], list(operation(*given)))


def test_a_training_step():
    torch.manual_seed(0)
    on_cpu = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.BatchNorm1d(3), torch.nn.Tanh())
    model, x = copy.deepcopy(on_cpu).npu(), torch.ones(5, 4, device="npu")

    def step(model, x):
        model.zero_grad()
        model(x)[0].sum().backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter -= 0.1 * parameter.grad

    with captured() as graph:
        step(model, x)
    for batch in torch.randn(3, 5, 4):
        x.copy_(batch)
        graph.replay()
        step(on_cpu, batch)
    torch.testing.assert_close(model.cpu().state_dict(), on_cpu.state_dict())


def test_each_replay_draws_new_random_numbers():
    npu.manual_seed(3)
    expected = [torch.rand(2, device="npu").tolist() for _ in range(2)]
    npu.manual_seed(3)
    with captured() as graph:
        drawn = torch.rand(2, device="npu")
    assert [graph.replay() or drawn.tolist() for _ in range(2)] == expected


def test_what_a_graph_keeps_of_the_host():
    source, factor, target = torch.zeros(2), torch.tensor(3.0), torch.zeros(2)
    with torch.inference_mode(), captured() as graph:
        filled_later = torch.empty(2, device="npu")
        target.copy_(source.npu(non_blocking=True) * factor + filled_later, non_blocking=True)
    with torch.inference_mode():
        filled_later.fill_(1)
    source += 2
    factor += 100
    graph.replay()
    assert target.tolist() == [7, 7]


MOVES = [
    "x.resize_(1000)",
    "x[1:].resize_(1000)",
    "torch.ones(1000, device=x.device, out=x.resize_(0))",
    "x.set_(torch.ones(4, device=x.device))",
    "x.set_(x.untyped_storage(), 1, [3])",
    "x.set_()",
    "x.data = torch.ones(4, device=x.device)",
]


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize(
    ("device", "work"),
    [
        ("npu", "scale(x, out, 0.0, Plan(1.0))"),
        ("npu", "scale(out, x, 0.0, Plan(1.0))"),
        ("cpu", "scale(x, out, 0.0, Plan(1.0))"),
        ("npu", "torch.stack([out, x])"),
        ("npu", "x.view(2, 2).t() + 1"),
        ("npu", "torch.neg(out, out=x)"),
        ("npu", "torch_npu.npu_dtype_cast(x, torch_npu.hifloat8)"),
        ("cpu", "out.copy_(x, non_blocking=True)"),
    ],
)
def test_a_replay_is_refused_once_a_tensor_has_moved(device, work, move):
    first = torch.zeros(1, device="npu")
    names = globals() | {"x": torch.ones(4, device=device), "out": torch.zeros(4, device="npu")}
    with captured() as graph:
        first += 1
        exec(work, names)
    graph.replay()
    exec(move, names)
    with pytest.raises(RuntimeError, match=r"float32 tensor of shape .* capture the graph again"):
        graph.replay()
    assert first.item() == 1


def test_a_result_or_the_base_of_a_view_that_has_moved():
    x = torch.ones(4, device="npu")
    with captured() as viewing:
        x[1:].neg_()
    with captured() as computing:
        y = x + 1
    y.resize_(1000)
    with captured() as outer:
        computing.replay()
    for graph in (computing, outer):
        with pytest.raises(RuntimeError, match="other memory"):
            graph.replay()
    x.resize_(1000)
    with pytest.raises(RuntimeError, match="other memory"):
        viewing.replay()


def test_a_new_shape_over_the_same_memory_changes_nothing(engine):
    source, array = torch.arange(4.0), np.zeros(4, np.float32)
    x, out = torch.zeros(4, device="npu"), torch.zeros(4, device="npu")
    with captured() as graph:
        x.copy_(source, non_blocking=True)
        scale(x, out, 1.0, Plan(2.0))
        scale(out, array, 1.0, Plan(1.0))
    for tensor in (source, x, out):
        tensor.resize_(1)
    array.shape = 2, 2
    graph.replay()
    assert out.resize_(4).tolist() == [1, 3, 5, 7] and array.tolist() == [[2, 4], [6, 8]]


def test_tensors_may_grow_during_the_capture(engine):
    def step(x, scratch):
        scale(x, scratch, 1.0, Plan(2.0))
        scratch.mul_(3)
        result = scratch + x
        for grown in (x, scratch, result):
            grown.resize_(1000)[4:] = 1
        scale(result, result, 0.5, Plan(1.0))
        return result + scratch

    x = torch.zeros(4, device="npu")
    with captured() as graph:
        total = step(x, torch.zeros(4, device="npu"))
    x[:4] = torch.arange(4.0)
    graph.replay()
    assert torch.equal(total.cpu(), step(torch.arange(4.0), torch.zeros(4)))


@pytest.mark.parametrize(
    "call", ["x.item()", "x.cpu()", "x.tolist()", "x[x > 0]", "x.nonzero()", "torch.ones(1).copy_(x)"]
)
def test_the_host_cannot_wait_for_values(call):
    with pytest.raises(RuntimeError, match="out of the capture"), captured() as graph:
        eval(call, {"x": torch.ones(1, device="npu"), "torch": torch})
    assert not npu.is_current_stream_capturing() and npu.current_stream() is npu.default_stream()
    with pytest.raises(RuntimeError, match="holds no graph"):
        graph.replay()


def test_mistakes_are_found_while_capturing():
    x = torch.ones(3, device="npu")
    with captured() as graph:
        with pytest.raises(RuntimeError, match="must match"):
            x.add_(x[:2])
        with pytest.raises(TypeError, match="shift"):
            scale(x, x, "1", Plan(1.0))
        with pytest.raises(RuntimeError, match="captured already"):
            npu.NPUGraph().capture_begin()
    with pytest.raises(RuntimeError, match="reset"):
        graph.capture_begin()
    with pytest.raises(RuntimeError, match="capture_begin"):
        graph.capture_end()
    graph.reset()
    graph.capture_begin(pool=npu.graph_pool_handle())
    x += 1
    graph.capture_end()
    graph.replay()
    assert x.tolist() == [2, 2, 2]
