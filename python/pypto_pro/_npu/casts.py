"""The conversions of `torch_npu` that prepare a kernel's arguments."""

from __future__ import annotations

import enum

import torch

from pypto_pro import _core
from pypto_pro._dtypes import DataType

_HF8 = DataType["HF8"]


class _StorageType(enum.Enum):
    """Formats that torch has no dtype for. Their codes travel in `uint8` tensors."""

    hifloat8 = _HF8


hifloat8 = _StorageType.hifloat8

_SIGNED_8_BIT_OUTPUT = 1 << 46
_SCALE_BITS = 0xFFFFE000  # the fixpipe keeps 10 bits of the fraction


def _cast(source: torch.Tensor, held: DataType, wanted: DataType, result_dtype: torch.dtype) -> torch.Tensor:
    source = source.detach().contiguous()
    result = torch.empty_like(source, dtype=result_dtype)
    _core.cast_ties_away(held.value, wanted.value, result.data_ptr(), source.data_ptr(), source.numel())
    return result


def npu_dtype_cast(
    tensor: torch.Tensor,
    dtype: torch.dtype | _StorageType,
    input_dtype: torch.dtype | _StorageType | None = None,
) -> torch.Tensor:
    """`tensor.to(dtype)`, where `dtype` may be `hifloat8`; `input_dtype=hifloat8` decodes such codes."""
    if input_dtype is hifloat8:
        if tensor.dtype != torch.uint8:
            raise TypeError(f"HiFloat8 codes are held in a torch.uint8 tensor, not in {tensor.dtype}")
        tensor = _cast(tensor, _HF8, DataType.FP32, torch.float32)
    if isinstance(dtype, _StorageType):
        return _cast(tensor.float(), DataType.FP32, dtype.value, torch.uint8)
    return tensor.to(dtype)


def npu_trans_quant_param(scale: torch.Tensor, offset: torch.Tensor | None = None) -> torch.Tensor:
    """Packs FP32 scales into the 64-bit quantisation parameters of the fixpipe."""
    if offset is not None:
        raise NotImplementedError("npu_trans_quant_param with an offset is not supported yet")
    if scale.dtype != torch.float32:
        raise TypeError(f"the scale must be a torch.float32 tensor, not {scale.dtype}")
    return (scale.detach().view(torch.int32).long() & _SCALE_BITS) | _SIGNED_8_BIT_OUTPUT
