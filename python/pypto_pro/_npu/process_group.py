"""An `hccl` process group. Reductions add in the order of the ranks, so each run gives the same bits."""

# mypy: disable-error-code="override, assignment"
from __future__ import annotations

import contextlib
import datetime
import functools
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
import torch.distributed as dist

from pypto_pro._dynamo import untraced
from pypto_pro._npu import backend
from pypto_pro._npu.transport import MAX_TAG, Parcels, Transport
from pypto_pro._npu.work import Queues, Work
from pypto_pro.runtime._streams import unawaited

Tensors = Sequence[torch.Tensor]

_GRACE_SECONDS = 1
_REDUCTIONS: dict[str, Callable[..., torch.Tensor]] = {
    "SUM": torch.add,
    "AVG": torch.add,
    "PRODUCT": torch.mul,
    "MIN": torch.minimum,
    "MAX": torch.maximum,
    "BAND": torch.bitwise_and,
    "BOR": torch.bitwise_or,
    "BXOR": torch.bitwise_xor,
}


def _host(tensors: Tensors) -> list[torch.Tensor]:
    for tensor in tensors:
        if tensor.device.type not in ("npu", "cpu") or tensor.layout != torch.strided:
            raise TypeError(f"hccl takes dense npu tensors, not a {tensor.layout} tensor on {tensor.device}")
    return [backend.on_host(tensor) for tensor in tensors]


def _flat(tensor: torch.Tensor) -> torch.Tensor:
    if not tensor.is_contiguous():
        raise ValueError("this collective splits its tensor, which must be contiguous; pass .contiguous()")
    return _host([tensor])[0].view(-1)


def _reduction(options: Any) -> str:
    name: str = "SUM" if options is None else getattr(options, "reduceOp", options).op.name
    if name not in _REDUCTIONS:
        raise NotImplementedError(f"ReduceOp.{name} is not supported by the stand-in for hccl")
    return name


def _reduced(name: str, terms: Tensors) -> torch.Tensor:
    dtype = terms[0].dtype
    if dtype.is_floating_point and dtype.itemsize < 4:
        terms = [term.float() for term in terms]
    elif dtype in (torch.uint16, torch.uint32):  # which the CPU cannot add
        terms = [term.long() for term in terms]
    total = functools.reduce(_REDUCTIONS[name], terms)
    if name == "AVG":
        is_inexact = dtype.is_floating_point or dtype.is_complex
        total = torch.div(total, len(terms), rounding_mode=None if is_inexact else "trunc")
    return total.to(dtype)


class ProcessGroupHCCL(dist.ProcessGroup):
    """Torch calls these methods by name, from Python and from C++."""

    def __init__(self, description: Any) -> None:
        store, timeout = description.store, description.timeout
        rank, size = description.group_rank, description.group_size
        super().__init__(rank, size)  # type: ignore[call-arg]
        self._store = store
        if isinstance(world := dist.group.WORLD, ProcessGroupHCCL):
            world._transport.await_members(store, description.global_ranks_in_group, timeout)
        self._transport: Transport = Transport(store, rank, size, timeout)
        self._queues: Queues = {}
        # Torch keeps a group's name, and looks for its devices, in its backends.
        for device in ("cpu", "npu"):
            self._register_backend(torch.device(device), self.BackendType.CUSTOM, self._transport.gloo)
        self._set_default_backend(self.BackendType.CUSTOM)

    def getBackendName(self) -> str:
        return "hccl"

    def get_group_store(self) -> Any:
        return self._store

    def shutdown(self) -> None:
        for work in list(unawaited):
            with contextlib.suppress(dist.DistBackendError):  # cleaning up after a failure must work
                work.finish(self._queues)
        super().shutdown()

    def _start(self, job: Callable[[], Any], results: Tensors, queue: Hashable = None) -> Work:
        return Work(self._queues, queue, job, list(results))

    def _exchange(self, what: str, sent: Parcels, received: Parcels, results: Tensors) -> Work:
        return self._start(lambda: self._transport.exchange(what, sent, received), results)

    def _only(self, rank: int, tensors: Tensors) -> Parcels:
        if not 0 <= rank < self.size():
            raise ValueError(f"a group of {self.size()} has no rank {rank}")
        return [tensors if peer == rank else [] for peer in range(self.size())]

    def _by_rank(self, lists: Sequence[Tensors]) -> Parcels:
        """From lists that each hold a tensor for every rank."""
        for tensors in lists:
            if len(tensors) != self.size():
                raise ValueError(
                    f"a group of {self.size()} needs a list of as many tensors, not of {len(tensors)}"
                )
        return [_host([tensors[peer] for tensors in lists]) for peer in range(self.size())]

    def _split(self, wholes: Tensors, parts: Tensors) -> list[Tensors]:
        for whole, part in zip(wholes, parts, strict=True):
            if whole.numel() != part.numel() * self.size():
                raise ValueError(
                    f"in a group of {self.size()}, a part of {part.numel()} elements needs a whole of "
                    f"{part.numel() * self.size()}, not of {whole.numel()}"
                )
        return [_flat(whole).tensor_split(self.size()) for whole in wholes]

    def _reduce_into(self, what: str, name: str, sent: Parcels, totals: Tensors) -> None:
        terms = [[torch.empty_like(total) for total in totals] for _ in range(self.size())]
        self._transport.exchange(f"{what}({name})", sent, terms)
        for total, own in zip(totals, zip(*terms, strict=True), strict=True):
            total.copy_(_reduced(name, own))

    @untraced
    def barrier(self, opts: Any = None) -> Work:
        nothing: Parcels = [[]] * self.size()
        timeout, start = getattr(opts, "timeout", datetime.timedelta()).total_seconds(), time.monotonic()

        def watch() -> None:
            if 0 < timeout < time.monotonic() - start:
                raise dist.DistBackendError(f"not all ranks reached the barrier within {timeout} s")

        return Work(
            self._queues, None, lambda: self._transport.exchange("barrier", nothing, nothing), [], watch
        )

    @untraced
    def broadcast(self, tensors: Any, opts: Any = 0) -> Work:
        tensors = [tensors] if isinstance(tensors, torch.Tensor) else tensors
        root, own = getattr(opts, "rootRank", opts), _host(tensors)
        is_root = self.rank() == root
        sent = [own if is_root and peer != root else [] for peer in range(self.size())]
        return self._exchange(
            f"broadcast from {root}", sent, self._only(root, [] if is_root else own), tensors
        )

    @untraced
    def allreduce(self, tensors: Any, opts: Any = None) -> Work:
        tensors = [tensors] if isinstance(tensors, torch.Tensor) else tensors
        name, own = _reduction(opts), _host(tensors)

        def job() -> None:
            """Each rank reduces a share, and then tells the others."""
            flat = [tensor.contiguous().view(-1) for tensor in own]
            shares = list(zip(*(tensor.tensor_split(self.size()) for tensor in flat), strict=True))
            totals = [torch.empty_like(share) for share in shares[self.rank()]]
            self._reduce_into(f"all_reduce of {sum(map(len, flat))} elements ", name, shares, totals)
            self._transport.exchange("all_reduce", [totals] * self.size(), shares)
            for tensor, values in zip(own, flat, strict=True):
                tensor.copy_(values.view(tensor.shape))

        return self._start(job, tensors)

    allreduce_coalesced = allreduce

    @untraced
    def reduce(self, tensors: Tensors, opts: Any) -> Work:
        root, name, own = opts.rootRank, _reduction(opts), _host(tensors)
        sent, totals = self._only(root, own), own if self.rank() == root else []
        return self._start(lambda: self._reduce_into(f"reduce to {root} ", name, sent, totals), tensors)

    @untraced
    def allgather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any = None) -> Work:
        results = [tensor for tensors in outputs for tensor in tensors]
        return self._exchange("all_gather", [_host(inputs)] * self.size(), self._by_rank(outputs), results)

    @untraced
    def allgather_coalesced(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any = None) -> Work:
        return self.allgather(list(zip(*outputs, strict=True)), inputs)

    @untraced
    def all_gather_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work:
        received = self._by_rank(self._split(outputs, inputs))
        return self._exchange("all_gather", [_host(inputs)] * self.size(), received, outputs)

    @untraced
    def all_gather_single(self, output: torch.Tensor, input: torch.Tensor, opts: Any = None) -> Work:
        return self.all_gather_single_coalesced([output], [input])

    @untraced
    def gather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any) -> Work:
        sent, results = self._only(opts.rootRank, _host(inputs)), [t for tensors in outputs for t in tensors]
        return self._exchange(f"gather to {opts.rootRank}", sent, self._by_rank(outputs), results)

    @untraced
    def scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Any) -> Work:
        received = self._only(opts.rootRank, _host(outputs))
        return self._exchange(f"scatter from {opts.rootRank}", self._by_rank(inputs), received, outputs)

    @untraced
    def reduce_scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Any = None) -> Work:
        name, sent, totals = _reduction(opts), self._by_rank(inputs), _host(outputs)
        return self._start(lambda: self._reduce_into("reduce_scatter ", name, sent, totals), outputs)

    @untraced
    def reduce_scatter_single_coalesced(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work:
        return self.reduce_scatter(outputs, self._split(inputs, outputs), opts)

    @untraced
    def reduce_scatter_single(self, output: torch.Tensor, input: torch.Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter_single_coalesced([output], [input], opts)

    @untraced
    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work:
        return self._exchange("all_to_all", self._by_rank([inputs]), self._by_rank([outputs]), outputs)

    def _split_rows(self, tensor: torch.Tensor, counts: Sequence[int]) -> Parcels:
        counts = counts or [len(tensor) // self.size()] * self.size()
        if len(counts) != self.size() or min(counts) < 0 or sum(counts) != len(tensor):
            raise ValueError(
                f"{len(tensor)} rows cannot be split among {self.size()} ranks as {list(counts)}"
            )
        return self._by_rank([_host([tensor])[0].split_with_sizes(list(counts))])

    @untraced
    def all_to_all_single(
        self,
        output: torch.Tensor,
        input: torch.Tensor,
        output_split_sizes: Sequence[int],
        input_split_sizes: Sequence[int],
        opts: Any = None,
    ) -> Work:
        sent, received = (
            self._split_rows(input, input_split_sizes),
            self._split_rows(output, output_split_sizes),
        )
        return self._exchange("all_to_all", sent, received, [output])

    # Torch's earlier names, which libraries still call.
    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single

    def _check_transfer(self, peer: int | None, tag: int) -> None:
        if peer is not None and (peer == self.rank() or not 0 <= peer < self.size()):
            raise ValueError(
                f"rank {self.rank()} of {self.size()} needs another rank as its peer, not {peer}"
            )
        if not 0 <= tag <= MAX_TAG:
            raise ValueError(f"a tag must be in 0..{MAX_TAG}, not {tag}")

    @untraced
    def send(self, tensors: Tensors, peer: int, tag: int) -> Work:
        self._check_transfer(peer, tag)
        job = functools.partial(self._transport.send, _host(tensors), peer, tag)
        return self._start(job, tensors, ("send", peer, tag))

    @untraced
    def recv(self, tensors: Tensors, peer: int, tag: int) -> Work:
        self._check_transfer(peer, tag)
        job = functools.partial(self._transport.receive, _host(tensors), peer, tag)
        return self._start(job, tensors, ("recv", peer, tag))

    @untraced
    def recv_anysource(self, tensors: Tensors, tag: int) -> Work:
        self._check_transfer(None, tag)
        peers, arrived = set(range(self.size())) - {self.rank()}, threading.Event()

        def watch() -> None:
            """Gloo goes on waiting when the last peer exits. That peer may have sent just before."""
            if all(map(self._transport.has_exited, peers)) and not arrived.wait(_GRACE_SECONDS):
                raise dist.DistBackendError(
                    f"recv failed on rank {self.rank()}, because all other ranks have exited"
                )

        job = functools.partial(self._transport.receive, _host(tensors), None, tag, arrived.set)
        return Work(self._queues, ("recv", None, tag), job, list(tensors), watch)
