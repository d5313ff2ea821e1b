"""A script for three cards. Like many, it imports neither `torch_npu` nor, at first, `pypto_pro`.

Each rank runs every check in order, and prints its name. The last one kills a rank.
"""

import contextlib
import datetime
import multiprocessing
import os
import sys
import time

import torch
import torch.distributed as dist

SIZE = 3
CHECKS = []
check = CHECKS.append


def values(rank, dtype=torch.float32):
    return (torch.arange(7) * (rank + 1) % 5 + rank).to(dtype)


def everyones(dtype=torch.float32):
    return torch.stack([values(rank, dtype) for rank in range(SIZE)])


def same(tensor, expected):
    assert tensor.device == torch.device("npu", dist.get_rank())
    assert tensor.dtype == expected.dtype and tensor.cpu().tolist() == expected.tolist(), (tensor, expected)


@contextlib.contextmanager
def raises(kind, text):
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no error with {text!r}")


@check
def reductions(rank):
    op, table = dist.ReduceOp, everyones(torch.int64)
    expected = {
        op.SUM: table.sum(0),
        op.PRODUCT: table.prod(0),
        op.MIN: table.amin(0),
        op.MAX: table.amax(0),
        op.BXOR: table[0] ^ table[1] ^ table[2],
    }
    for kind, total in expected.items():
        floats = () if kind == op.BXOR else (torch.float32, torch.bfloat16, torch.float16)
        for dtype in (torch.int16, torch.int64, *floats):
            tensor = values(rank, dtype).npu()
            dist.all_reduce(tensor, kind)
            same(tensor, total.to(dtype))
    number = torch.tensor(3.0 * rank, device="npu")
    dist.all_reduce(number, op.AVG)
    same(number, torch.tensor(3.0))
    tensor = values(rank).npu()
    dist.reduce(tensor, dst=1)
    same(tensor, everyones().sum(0) if rank == 1 else values(rank))
    tensor = values(rank).npu()
    dist.all_reduce(tensor[::2])
    same(tensor, torch.where(torch.arange(7) % 2 == 0, everyones().sum(0), values(rank)))
    share = torch.empty(7, device="npu")
    dist.reduce_scatter_single(share, everyones().npu() * (rank + 1))
    same(share, 6 * values(rank))
    dist.reduce_scatter(share, list(everyones().npu() + rank), op.MAX)
    same(share, values(rank) + 2)


@check
def movements(rank):
    for dtype in (torch.float32, torch.float8_e4m3fn, torch.bool):
        tensor, table = values(rank, dtype).npu(), torch.empty(SIZE, 7, dtype=dtype, device="npu")
        dist.all_gather_single(table, tensor)
        same(table, everyones(dtype))
        dist.broadcast(tensor, src=2)
        same(tensor, values(2, dtype))
    uneven = [torch.empty(peer, device="npu") for peer in range(SIZE)]
    dist.all_gather(uneven, values(rank)[:rank].npu())
    same(torch.cat(uneven), torch.cat([values(peer)[:peer] for peer in range(SIZE)]))
    tensor, table = values(rank).npu(), torch.zeros(SIZE, 7, device="npu")
    dist.gather(tensor, list(table) if rank == 0 else None, dst=0)
    same(table, everyones() * (rank == 0))
    dist.scatter(tensor, list(table + 1) if rank == 0 else None, src=0)
    same(tensor, values(rank) + 1)
    dist.all_to_all(list(table), list(everyones().npu() * rank))
    same(table, torch.outer(torch.arange(3.0), values(rank)))
    received = torch.empty(SIZE * (rank + 1), device="npu")
    dist.all_to_all_single(received, torch.full((6,), 1.0 * rank).npu(), [rank + 1] * SIZE, [1, 2, 3])
    same(received, torch.arange(3.0).repeat_interleave(rank + 1))
    names = [None] * SIZE
    dist.all_gather_object(names, "x" * rank)
    assert names == ["", "x", "xx"]
    dist.barrier(device_ids=[rank])


@check
def transfers(rank):
    after, before = (rank + 1) % SIZE, (rank - 1) % SIZE
    tensor = torch.empty(7, device="npu")
    ring = [dist.P2POp(dist.isend, values(rank).npu(), after), dist.P2POp(dist.irecv, tensor, before)]
    for work in dist.batch_isend_irecv(ring):
        work.wait()
    same(tensor, values(before))
    if rank == 0:
        for _ in range(2):
            sender = dist.recv(tensor, tag=5)
            same(tensor, values(sender))
    else:
        dist.send(values(rank).npu(), dst=0, tag=5)


@check
def asynchrony(rank):
    tensor = values(rank).npu()
    works = [dist.all_reduce(tensor, async_op=True) for _ in range(2)]
    same(works[1].get_future().wait()[0], SIZE * everyones().sum(0))
    assert all(work.wait(datetime.timedelta(minutes=1)) and work.is_completed() for work in works)


@check
def subgroups(rank):
    pair, tensor = dist.new_group([0, 2]), values(rank).npu()
    if rank != 1:
        dist.broadcast(tensor, src=2, group=pair)
        assert dist.get_backend(pair) == "hccl"
    same(tensor, values(1 if rank == 1 else 2))


@check
def data_parallel(rank):
    torch.manual_seed(rank)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(7, 2).npu(), device_ids=[rank])
    torch.manual_seed(0)
    alone = torch.nn.Linear(7, 2)
    for _ in range(2):
        model(values(rank).npu()).square().sum().backward()
        (alone(everyones()).square().sum() / SIZE).backward()
    torch.testing.assert_close(model.module.weight.grad.cpu(), alone.weight.grad)


@check
def functional_collectives(rank):
    operators, name = torch.ops._c10d_functional, dist.group.WORLD.group_name
    tensor = values(rank).npu()
    same(operators.wait_tensor(operators.all_reduce(tensor, "sum", name)), everyones().sum(0))
    same(operators.wait_tensor(operators.all_gather_into_tensor(tensor, SIZE, name)), everyones().flatten())


@check
def a_graph_with_a_launch(rank):
    import pypto_pro.language as pl
    from pypto_pro import _observers

    @pl.jit
    def double(x: pl.Tensor[[7], pl.DT_FP32]):
        with pl.section_vector():
            for i in pl.range(7):
                x[i] = x[i] * 2

    assert [observer.seed for observer in _observers.active] == [7]  # from the parent's --schedule
    tensor, graph = torch.zeros(7, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        dist.all_reduce(tensor)
        double(tensor)
    for step in (1, 2):
        tensor.copy_(values(rank) * step)
        graph.replay()
        same(tensor, 2 * step * everyones().sum(0))


@check
def work_that_nobody_waits_for(rank):
    group = dist.new_group()
    for finish in (torch.npu.synchronize, lambda: dist.destroy_process_group(group)):
        tensor = values(rank).npu()
        time.sleep(0.05 * rank)
        dist.all_reduce(tensor, group=group, async_op=True)
        finish()
        same(tensor, everyones().sum(0))
    dist.all_reduce(torch.ones(1 + rank).npu(), async_op=True)
    with raises(dist.DistBackendError, "all ranks must make the same calls"):
        torch.npu.synchronize()
    torch.npu.synchronize()


@check
def lazy_modules(rank):
    assert torch.nn.LazyLinear(3).to("npu")(values(rank).npu()).device == torch.device("npu", rank)


@check
def disagreements(rank):
    tensor = torch.ones(4 + (rank == 2), device="npu")
    with raises(dist.DistBackendError, "rank 2 is in all_reduce of 5 elements"):
        dist.all_reduce(tensor)
    with raises(dist.DistBackendError, "rank 2 expects 20 bytes of float32, but rank 0 sends 16 bytes"):
        dist.broadcast(tensor, src=0)
    with raises(dist.DistBackendError, "rank 1 is in barrier"):
        dist.barrier() if rank == 1 else dist.broadcast(tensor, src=0)
    with raises(ValueError, "needs a whole of"):
        dist.all_gather_single(tensor, tensor)
    if rank == 2:
        dist.send(tensor, dst=0)
    elif rank == 0:
        with raises(dist.DistBackendError, "rank 2 sends 20 bytes"):
            dist.recv(tensor, src=2)
    assert tensor.eq(1).all()
    dist.barrier()


@check
def a_rank_dies(rank):
    if rank == 2:
        os._exit(9)
    with raises(dist.DistBackendError, "rank 2 has exited"):
        dist.new_group([0, 1, 2])
    with raises(dist.DistBackendError, "another rank has exited"):
        dist.recv(torch.ones(1).npu(), src=2)
    with raises(dist.DistBackendError, "another rank has exited"):
        dist.all_reduce(torch.ones(1).npu())
    if rank == 0:
        with raises(dist.DistBackendError, "exited"):
            dist.recv(torch.ones(1).npu())


def main(rank, rendezvous):
    torch.npu.set_device(rank)
    dist.init_process_group("hccl", f"file://{rendezvous}", rank=rank, world_size=SIZE)
    for each in CHECKS:
        each(rank)
        os.write(1, f"{rank}:{each.__name__}\n".encode())


if __name__ == "__main__":
    spawn = multiprocessing.get_context("spawn")
    ranks = [spawn.Process(target=main, args=(rank, sys.argv[1])) for rank in range(torch.npu.device_count())]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join(120)
        process.kill()
    print("statuses:", *(process.exitcode for process in ranks))
