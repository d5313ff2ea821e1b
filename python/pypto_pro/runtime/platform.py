"""The part that kernels appear to run on."""

from __future__ import annotations

import enum
import os
from dataclasses import dataclass

__all__ = ["NpuArch", "PlatformInfo", "get_platform_info"]

_CORE_COUNTS = ("28", "32")


class NpuArch(enum.IntEnum):
    """The generations of the chip. Kernels here run on `DAV_3510`."""

    DAV_1001 = 1001
    DAV_2201 = 2201
    DAV_3003 = 3003
    DAV_3113 = 3113
    DAV_3510 = 3510

    def __str__(self) -> str:
        return str(self.value)


@dataclass
class PlatformInfo:
    """The name and core counts of the simulated part."""

    soc_version: str = "DAV_3510"
    arch: str = "a5"
    core_num: int = 32
    cube_core_num: int = 32
    vector_core_num: int = 64


_cached: PlatformInfo | None = None


def get_platform_info(force_refresh: bool = False) -> PlatformInfo:
    """Describes the part that `PYPTO_PRO_CORES` selects; `force_refresh` reads that variable again."""
    global _cached
    if _cached is None or force_refresh:
        setting = os.environ.get("PYPTO_PRO_CORES") or "32"
        if setting not in _CORE_COUNTS:
            raise ValueError(f"PYPTO_PRO_CORES must be {' or '.join(_CORE_COUNTS)}, not {setting!r}")
        cores = int(setting)
        _cached = PlatformInfo(core_num=cores, cube_core_num=cores, vector_core_num=2 * cores)
    return _cached
