"""Moves tensors of the host between the ranks of a group, over gloo.

Gloo ends the process when a message is longer than its receiver expects, and knows few dtypes. So tensors travel
as bytes, and each is announced first.
"""

from __future__ import annotations

import contextlib
import datetime
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch.distributed as dist

from pypto_pro._npu.backend import CPU

POLL_SECONDS = 0.2
_ANNOUNCEMENT_BYTES = 256
MAX_TAG = 2**30 - 2
_PAYLOAD = 2**30  # added to the tag of an announcement
_PROBE_TAG = MAX_TAG + 1  # nothing is ever sent with it

Parcels = Sequence[Sequence[torch.Tensor]]
"""For each rank, the tensors that go to it or come from it."""


def _pack(tensors: Sequence[torch.Tensor]) -> torch.Tensor:
    flat = [
        tensor.resolve_conj().resolve_neg().contiguous().flatten() for tensor in tensors if tensor.numel()
    ]
    return torch.cat(
        [_buffer(0), *(tensor.as_strided(tensor.shape, [1]).view(torch.uint8) for tensor in flat)]
    )


def _unpack(packed: torch.Tensor, tensors: Sequence[torch.Tensor]) -> None:
    for tensor, part in zip(
        tensors, packed.split_with_sizes([tensor.nbytes for tensor in tensors]), strict=True
    ):
        if tensor.numel():
            aligned = part.clone() if part.storage_offset() % tensor.itemsize else part
            tensor.copy_(aligned.view(tensor.dtype).view(tensor.shape))


def _buffer(size: int) -> torch.Tensor:
    return torch.empty(size, dtype=torch.uint8, device=CPU)


def _size(tensors: Sequence[torch.Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def _describe(tensors: Sequence[torch.Tensor]) -> str:
    dtypes = sorted({str(tensor.dtype).removeprefix("torch.") for tensor in tensors if tensor.numel()})
    return f"{_size(tensors)} bytes of {'/'.join(dtypes)}" if dtypes else "nothing"


def _encode(texts: Sequence[str]) -> torch.Tensor:
    padded = b"".join(text.encode()[:_ANNOUNCEMENT_BYTES].ljust(_ANNOUNCEMENT_BYTES) for text in texts)
    return torch.frombuffer(bytearray(padded), dtype=torch.uint8)


def _decode(encoded: torch.Tensor) -> list[str]:
    return [bytes(row).decode().rstrip() for row in encoded.view(-1, _ANNOUNCEMENT_BYTES).tolist()]


class Transport:
    def __init__(self, store: Any, rank: int, size: int, timeout: datetime.timedelta) -> None:
        gloo: Any = dist.ProcessGroupGloo
        self.rank, self.size = rank, size
        if os.environ.get("GLOO_SOCKET_IFNAME"):
            self.gloo = gloo(store, rank, size, timeout)
        else:
            # Gloo would listen on the network, which ranks on one machine do not need.
            options = gloo._Options()
            options._devices = [gloo.create_device(hostname="127.0.0.1")]
            options._timeout = timeout
            self.gloo = gloo(store, rank, size, options)

    @contextlib.contextmanager
    def _explaining(self, what: str) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise dist.DistBackendError(
                f"{what} failed on rank {self.rank}, because another rank has exited or did not take part in time"
            ) from error

    def has_exited(self, peer: int) -> bool:
        """Gloo refuses to start a receive once the peer's connection is closed."""
        try:
            self.gloo.recv([_buffer(1)], peer, _PROBE_TAG)
        except RuntimeError:
            return True
        return False

    def await_members(self, store: Any, members: Sequence[int], timeout: datetime.timedelta) -> None:
        """Before they connect as a new group, for which gloo would wait on a dead one until the timeout."""
        store.set(f"arrived/{self.rank}", "")
        deadline = time.monotonic() + timeout.total_seconds()
        for peer in members:
            pause = 0.001
            while not store.check([f"arrived/{peer}"]):
                if self.has_exited(peer) or time.monotonic() > deadline:
                    raise dist.DistBackendError(f"rank {peer} has exited, or did not call new_group in time")
                time.sleep(pause)
                pause = min(2 * pause, POLL_SECONDS)

    def _all_to_all(
        self, what: str, sent: torch.Tensor, sizes: list[int], expected: list[int]
    ) -> torch.Tensor:
        received = _buffer(sum(expected))
        with self._explaining(what):
            self.gloo.alltoall_base(received, sent, expected, sizes).wait()
        return received

    def exchange(self, what: str, sent: Parcels, received: Parcels) -> None:
        """Every collective is made of this. If the ranks disagree on it, they all raise, and nothing is written."""
        each = [2 * _ANNOUNCEMENT_BYTES] * self.size
        announced = _encode([text for parcel in sent for text in (what, _describe(parcel))])
        calls = _decode(self._all_to_all(what, announced, each, each))
        complaint = ""
        for peer, parcel in enumerate(received):
            call, content = calls[2 * peer : 2 * peer + 2]
            if call != what:
                complaint = f"rank {self.rank} is in {what}, but rank {peer} is in {call}"
                break
            if content != _describe(parcel):
                complaint = f"rank {self.rank} expects {_describe(parcel)}, but rank {peer} sends {content}"
        each = [_ANNOUNCEMENT_BYTES] * self.size
        if complaints := list(
            filter(None, _decode(self._all_to_all(what, _encode([complaint] * self.size), each, each)))
        ):
            raise dist.DistBackendError(
                f"{what}: {complaints[0]}; all ranks must make the same calls in the same order, on matching tensors"
            )
        packed = _pack([tensor for parcel in sent for tensor in parcel])
        packed = self._all_to_all(what, packed, list(map(_size, sent)), list(map(_size, received)))
        _unpack(packed, [tensor for parcel in received for tensor in parcel])

    def send(self, tensors: Sequence[torch.Tensor], peer: int, tag: int) -> None:
        packed = _pack(tensors)
        with self._explaining(f"send to rank {peer}"):
            self.gloo.send([_encode([str(len(packed)), _describe(tensors)])], peer, tag).wait()
            self.gloo.send([packed], peer, tag + _PAYLOAD).wait()

    def receive(
        self,
        tensors: Sequence[torch.Tensor],
        peer: int | None,
        tag: int,
        on_announcement: Callable[[], None] = lambda: None,
    ) -> int:
        """From any rank if `peer` is None. Returns the sender."""
        announced = _buffer(2 * _ANNOUNCEMENT_BYTES)
        with self._explaining("recv" if peer is None else f"recv from rank {peer}"):
            work = (
                self.gloo.recv_anysource([announced], tag)
                if peer is None
                else self.gloo.recv([announced], peer, tag)
            )
            work.wait()
            on_announcement()
            sender: int = work._source_rank()
            size, content = _decode(announced)
            packed = _buffer(int(size))
            self.gloo.recv([packed], sender, tag + _PAYLOAD).wait()
        if content != _describe(tensors):
            raise dist.DistBackendError(
                f"recv: rank {self.rank} expects {_describe(tensors)}, but rank {sender} sends {content}"
            )
        _unpack(packed, tensors)
        return sender
