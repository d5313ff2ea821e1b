"""The conversions of `torch_npu` that prepare a kernel's arguments."""

from __future__ import annotations

import enum

import torch

from pypto_pro import _core
from pypto_pro._dtypes import DataType
from pypto_pro._dynamo import untraced
from pypto_pro._npu.backend import on_host
from pypto_pro.runtime._streams import note_use, submit

_HF8 = DataType["HF8"]


class _StorageType(enum.Enum):
    """Formats that torch has no dtype for. Their codes travel in `uint8` tensors."""

    hifloat8 = _HF8

    @property
    def itemsize(self) -> int:
        return 1


hifloat8 = _StorageType.hifloat8

_SIGNED_8_BIT_OUTPUT = 1 << 46
_SCALE_BITS = 0xFFFFE000  # the fixpipe keeps 10 bits of the fraction
_DROPPED_BITS = 13
_OFFSET_POSITION = 37  # of 9 bits, in two's complement


@untraced
def _cast(source: torch.Tensor, held: DataType, wanted: DataType, result_dtype: torch.dtype) -> torch.Tensor:
    note_use(source)
    source = source.detach().contiguous()
    result = torch.empty_like(source, dtype=result_dtype)
    read, written = on_host(source), on_host(result)
    submit(
        lambda: _core.cast_ties_away(
            held.value, wanted.value, written.data_ptr(), read.data_ptr(), read.numel()
        )
    )
    return result


def npu_dtype_cast(
    input: torch.Tensor,
    dtype: torch.dtype | _StorageType,
    input_dtype: torch.dtype | _StorageType | None = None,
) -> torch.Tensor:
    """`input.to(dtype)`, where `dtype` may be `hifloat8`; `input_dtype=hifloat8` decodes such codes."""
    tensor = input
    if input_dtype is hifloat8:
        if tensor.dtype != torch.uint8:
            raise TypeError(f"HiFloat8 codes are held in a torch.uint8 tensor, not in {tensor.dtype}")
        tensor = _cast(tensor, _HF8, DataType.FP32, torch.float32)
    if isinstance(dtype, _StorageType):
        return _cast(tensor.float(), DataType.FP32, dtype.value, torch.uint8)
    return tensor.to(dtype)


def npu_trans_quant_param(
    scale: torch.Tensor, offset: torch.Tensor | None = None, round_mode: int | None = 0
) -> torch.Tensor:
    """Packs FP32 scales and offsets into the fixpipe's 64-bit words. `round_mode` 0 truncates a scale; 1 rounds it."""
    for name, tensor in (("scale", scale), ("offset", offset)):
        if tensor is not None and tensor.dtype != torch.float32:
            raise TypeError(f"the {name} must be a torch.float32 tensor, not {tensor.dtype}")
    if round_mode not in (None, 0, 1):
        raise ValueError(f"round_mode must be 0 (truncate) or 1 (round to nearest), not {round_mode!r}")
    bits = scale.detach().view(torch.int32).long()
    if round_mode:
        ties_to_even = bits + ((1 << _DROPPED_BITS - 1) - 1) + (bits >> _DROPPED_BITS & 1)
        bits = torch.where(scale.isnan(), bits, ties_to_even)
    words = (bits & _SCALE_BITS) | _SIGNED_8_BIT_OUTPUT
    if offset is None:
        return words
    return words | (offset.detach().round().clamp(-256, 255).long() & 0x1FF) << _OFFSET_POSITION
