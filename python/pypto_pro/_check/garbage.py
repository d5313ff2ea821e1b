"""Tells the core what the host does to memory that holds garbage, between the launches of one check."""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pypto_pro import _core


class _Memory(NamedTuple):
    address: int
    owner: Any
    """Frees it when it dies."""
    version: int = 0
    """Changes when the host writes it, where that can be seen no other way."""


def _memory_of_storage(storage: Any, version: int = 0) -> _Memory:
    return _Memory(storage.data_ptr(), getattr(storage, "memory", storage), version)


def _memories(arguments: Iterable[Any]) -> Iterator[_Memory]:
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    for value in arguments:
        if numpy and isinstance(value, numpy.ndarray):
            owner = value
            while isinstance(owner.base, numpy.ndarray):
                owner = owner.base
            yield _Memory(owner.ctypes.data, owner)
        elif torch and isinstance(value, torch.Tensor):
            counts_writes = value.is_cpu and not value.is_inference()
            yield _memory_of_storage(value.untyped_storage(), value._version if counts_writes else 0)


def owner_of(argument: Any) -> Any:
    """What frees a tensor's memory when it dies, or None."""
    return next((memory.owner for memory in _memories([argument])), None)


class Garbage:
    """Memory is followed only while its owner is known to live, since its address will be used again."""

    def __init__(self) -> None:
        self.known = _core.KnownGarbage()
        self._owners: dict[int, tuple[weakref.ref[Any], int]] = {}
        self._lock = threading.Lock()

    def follows_memory(self) -> bool:
        return bool(self._owners)

    def allocated(self, storage: Any) -> None:
        self._watch(_memory_of_storage(storage))
        self.known.allocated(storage.data_ptr(), storage.nbytes())

    def written(self, storage: Any, first: int, end: int) -> None:
        self.known.written(storage.data_ptr(), first, end)

    def before_launch(self, arguments: Iterable[Any]) -> None:
        self.after_launch(())  # of one that was interrupted
        for address, owner, version in _memories(arguments) if self._owners else ():
            watched = self._owners.get(address)
            if watched and (watched[0]() is not owner or watched[1] != version):
                self.known.forget(address)

    def after_launch(self, arguments: Iterable[Any]) -> None:
        with self._lock:
            addresses = self.known.take_new()
            memories = {memory.address: memory for memory in _memories(arguments)} if addresses else {}
            for address in addresses:
                if address in memories:
                    self._watch(memories[address])
                else:
                    self.known.forget(address)

    def _watch(self, memory: _Memory) -> None:
        address, this = memory.address, weakref.ref(self)

        def freed(_: object) -> None:
            if (garbage := this()) is not None:
                garbage._owners.pop(address, None)
                garbage.known.forget(address)

        self._owners[address] = (weakref.ref(memory.owner, freed), memory.version)
