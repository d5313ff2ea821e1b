"""A stand-in for the parts of `torch_npu` that PyPTO Pro scripts use. Part of pypto-pro-cpu."""

from __future__ import annotations

import importlib
import sys

import torch  # noqa: F401  (first, because importing it imports the modules below)

from pypto_pro._npu import registration

if _reason := registration.obstacle():
    raise ImportError(_reason, name=__name__)
registration.require()

from pypto_pro._npu import device_module as npu  # noqa: E402
from pypto_pro._npu import wrappers  # noqa: E402
from pypto_pro._npu.casts import hifloat8, npu_dtype_cast, npu_trans_quant_param  # noqa: E402
from pypto_pro._npu.formats import Format, get_npu_format, npu_format_cast  # noqa: E402

__all__ = [
    "Format",
    "get_npu_format",
    "hifloat8",
    "npu",
    "npu_dtype_cast",
    "npu_format_cast",
    "npu_trans_quant_param",
]

__version__ = "0+pypto.pro.cpu"

sys.modules[f"{__name__}.npu"] = npu
sys.modules[f"{__name__}.npu.amp"] = npu.amp
wrappers.accept_pinned_factories()


def __getattr__(name: str) -> object:
    if name == "profiler":
        return importlib.import_module(f"{__name__}.profiler")
    raise AttributeError(f"`torch_npu.{name}` is not supported by the stand-in of pypto-pro-cpu")
