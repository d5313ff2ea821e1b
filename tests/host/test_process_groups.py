"""`hccl`. Ranks are dear, so one run of `scripts/ranks.py` serves all tests that need several."""

import contextlib
import importlib
import re
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

from support.host import python

importlib.import_module("torch_npu")

SCRIPT = Path(__file__).parent / "scripts" / "ranks.py"


def test_the_ranks_that_a_script_spawns(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "0,1,2")
    monkeypatch.delenv("GLOO_SOCKET_IFNAME", raising=False)  # so the ranks use the loopback address
    done = python("-m", "pypto_pro", "run", "--schedule", "7", SCRIPT, tmp_path / "rendezvous")
    checks = re.findall(r"^@check\ndef (\w+)", SCRIPT.read_text(), re.MULTILINE)
    for rank, passed in enumerate((checks, checks, checks[:-1])):
        assert re.findall(rf"^{rank}:(\w+)", done.stdout, re.MULTILINE) == passed, done.stderr
    assert "statuses: 0 0 9" in done.stdout, done.stderr


@contextlib.contextmanager
def group_of_one(**options):
    dist.init_process_group(store=dist.HashStore(), rank=0, world_size=1, **options)
    try:
        yield
    finally:
        dist.destroy_process_group()


@pytest.mark.parametrize(
    "options", [{}, {"backend": "npu:hccl"}, {"backend": "hccl", "device_id": torch.device("npu:0")}], ids=str
)
def test_ways_to_ask_for_the_backend(options):
    with group_of_one(**options):
        gathered = torch.zeros(2, device="npu")
        dist.all_gather_single(gathered, torch.tensor([1.0, 2.0]).npu())
        dist.barrier()
    assert gathered.tolist() == [1, 2]


def test_bad_calls_are_refused_at_once():
    tensor = torch.ones(2, 2, device="npu")
    with group_of_one(backend="hccl"):
        for call, kind, text in (
            (lambda: dist.all_gather([tensor, tensor], tensor), ValueError, "not of 2"),
            (lambda: dist.all_gather_single(tensor.T, tensor), ValueError, "contiguous"),
            (lambda: dist.all_to_all_single(tensor, tensor, [1], [2]), ValueError, "2 rows"),
            (lambda: dist.broadcast(tensor, src=1), ValueError, "no rank 1"),
            (
                lambda: torch.nn.parallel.DistributedDataParallel(
                    torch.nn.Linear(1, 1).npu(), find_unused_parameters=True
                ),
                NotImplementedError,
                "find_unused_parameters",
            ),
            (lambda: dist.irecv(tensor, src=0), ValueError, "another rank"),
            (lambda: dist.all_reduce(tensor.to("meta")), TypeError, "meta"),
            (
                lambda: dist.all_reduce(tensor, dist._make_nccl_premul_sum(2.0)),
                NotImplementedError,
                "PREMUL_SUM",
            ),
        ):
            with pytest.raises(kind, match=text):
                call()


def test_kernels_across_cards_are_out_of_scope():
    with pytest.raises(ImportError, match=r"language\.distribute.*not supported"):
        importlib.import_module("pypto_pro.language.distribute")
