"""Lists of tensors, which a kernel gets as words that hold their addresses (src/ops/memory/tensor_lists.cpp)."""

from __future__ import annotations

import bisect
import gc
import numbers
import sys
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from pypto_pro._errors import InvalidArgument, InvalidShape, InvalidType

_WORD_BYTES = 8
_NO_SHAPES = 0xFFFFFFFF

device_storages: weakref.WeakSet[Any] = weakref.WeakSet()
"""The `npu` stand-in enters each of its own."""
_host_storages: weakref.WeakSet[Any] = weakref.WeakSet()


def _is_int(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _shapes(shape: Any, count: int) -> list[Sequence[int]]:
    if not isinstance(shape, (list, tuple)) or not shape:
        raise InvalidShape(f"shape must be a list of sizes, or one such list for each tensor, not {shape!r}")
    shapes = list(shape) if all(isinstance(item, (list, tuple)) for item in shape) else [shape] * count
    if len(shapes) != count:
        raise InvalidArgument(f"there are {count} addresses, but {len(shapes)} shapes")
    for sizes in shapes:
        if not sizes or not all(_is_int(size) and 0 < size < 2**63 for size in sizes):
            raise InvalidShape(f"a shape is one or more positive ints, not {list(sizes)!r}")
        if len(sizes) != len(shapes[0]):
            raise InvalidShape(f"the tensors need one rank, but have the shapes {shapes[0]!r} and {sizes!r}")
    return shapes


def make_list_tensor_desc(addrs: Iterable[int], shape: Sequence[Any] | None = None) -> Any:
    """A CPU `int64` tensor that lists the tensors with these `data_ptr()`s, to be passed for a Ptr.

    `shape` is one list of sizes for all of them, or one for each. The list does not keep its tensors alive.
    """
    import torch

    addresses = list(addrs)
    if not addresses:
        raise InvalidArgument("a list of tensors needs at least one address")
    for address in addresses:
        if not _is_int(address) or not 0 <= address < 2**63:
            raise InvalidType(f"addrs holds the data_ptr() of each tensor, not this {type(address).__name__}")
    count = len(addresses)
    if shape is None:
        words = [count << 32, _NO_SHAPES]
    else:
        shapes = _shapes(shape, count)
        words = [word for sizes in shapes for word in (0, *sizes)]
        words[0] = count << 32 | len(shapes[0])
    return torch.tensor([_WORD_BYTES * (1 + len(words)), *words, *addresses], dtype=torch.int64, device="cpu")


def _holders(words: Sequence[int]) -> list[Any]:
    """For each word, the known storage that it points into, or None."""
    storages = {storage.data_ptr(): storage for storage in (*_host_storages, *device_storages)}
    starts = sorted(storages)

    def holder(word: int) -> Any:
        start = starts[bisect.bisect_right(starts, word) - 1] if starts else word + 1
        return storages[start] if start <= word < start + storages[start].nbytes() else None

    return list(map(holder, words))


def find_storages(addresses: Sequence[int]) -> list[Any]:
    """For each address, the storage of the live torch tensor that it points into, or None."""
    found = _holders(addresses)
    torch = sys.modules.get("torch")
    if torch is None or all(
        storage is not None for storage, address in zip(found, addresses, strict=True) if address
    ):
        return found
    # Nothing else keeps track of the tensors on the CPU.
    _host_storages.update(
        tensor.untyped_storage()
        for tensor in gc.get_objects()
        if type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.is_cpu
        and tensor.layout is torch.strided
        and torch._C._has_storage(tensor)
    )
    return _holders(addresses)
