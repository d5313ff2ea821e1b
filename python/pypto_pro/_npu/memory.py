"""How much memory the device's tensors hold, as `torch.npu` reports it. All indices share one count."""

from __future__ import annotations

import os

from pypto_pro._dynamo import untraced

_GRANULE = 512  # as the device's allocator rounds


class Allocation:
    """Counts its bytes for as long as it lives."""

    current = 0
    peak = 0

    def __init__(self, size: int) -> None:
        self._size = size + -size % _GRANULE
        Allocation.current += self._size
        Allocation.peak = max(Allocation.peak, Allocation.current)

    def __del__(self) -> None:
        type(self).current -= self._size


@untraced
def total_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def memory_allocated(device: object = None) -> int:
    return Allocation.current


def max_memory_allocated(device: object = None) -> int:
    return Allocation.peak


def reset_peak_memory_stats(device: object = None) -> None:
    Allocation.peak = Allocation.current


def memory_stats(device: object = None) -> dict[str, int]:
    return {
        f"{kind}_bytes.all.{moment}": getattr(Allocation, moment)
        for kind in ("allocated", "reserved")
        for moment in ("current", "peak")
    }


def mem_get_info(device: object = None) -> tuple[int, int]:
    """The free and the total bytes."""
    return total_memory() - Allocation.current, total_memory()
