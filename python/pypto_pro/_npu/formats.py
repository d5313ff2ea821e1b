"""Tensors in the fractal NZ format.

Torch must go on seeing their values in row-major order, so that is how they are stored. The storage carries
a tag, and a launch is given a reordered copy, which is written back afterwards.
"""

from __future__ import annotations

import enum
import math
from copy import copy as shallow_copy
from typing import NamedTuple

import torch

from pypto_pro import _observers
from pypto_pro._dynamo import untraced
from pypto_pro._npu.backend import CPU, relabel

_FRACTAL_ROWS = 16
_FRACTAL_ROW_BYTES = 32


class Format(enum.IntEnum):
    NCHW = 0  # row-major, as ND and NCDHW are
    ND = 2
    FRACTAL_NZ = 29
    NCDHW = 30


class _NzOrder:
    """The order in which a kernel sees a storage that holds a tensor of this shape."""

    def __init__(self, tensor: torch.Tensor) -> None:
        *batches, self._rows, columns = tensor.shape
        self._batches = math.prod(batches)
        self._row_bytes = columns * tensor.element_size()
        self._padded_rows = -(-self._rows // _FRACTAL_ROWS) * _FRACTAL_ROWS
        self._strips = -(-self._row_bytes // _FRACTAL_ROW_BYTES)

    def _row_major(self, storage: torch.UntypedStorage) -> torch.Tensor:
        everything = torch.empty(0, dtype=torch.uint8, device=CPU).set_(relabel(storage, CPU))
        return everything.view(self._batches, self._rows, self._row_bytes)

    def gather(self, storage: torch.UntypedStorage) -> torch.Tensor:
        padding = (0, self._strips * _FRACTAL_ROW_BYTES - self._row_bytes, 0, self._padded_rows - self._rows)
        padded = torch.nn.functional.pad(self._row_major(storage), padding)
        return padded.view(*padded.shape[:2], self._strips, _FRACTAL_ROW_BYTES).transpose(1, 2).contiguous()

    def scatter(self, storage: torch.UntypedStorage, fractals: torch.Tensor) -> None:
        padded = fractals.transpose(1, 2).flatten(2)
        self._row_major(storage).copy_(padded[:, : self._rows, : self._row_bytes])

    def stage(
        self, storage: torch.UntypedStorage, offset: int, copies: list[_Staged]
    ) -> tuple[int, int, int]:
        """The address and size of the copy for one launch, and where a view at `offset` starts in it."""
        staged = next((copy for copy in copies if copy.order is self), None)
        if staged is None:
            staged = _Staged(self, storage, self.gather(storage))
            copies.append(staged)
        size = staged.fractals.numel()
        batch, within = divmod(offset, self._rows * self._row_bytes)
        return staged.fractals.data_ptr(), size, batch * (size // self._batches) + within


class _Staged(NamedTuple):
    order: _NzOrder
    storage: torch.UntypedStorage
    fractals: torch.Tensor

    def write_back(self) -> None:
        self.order.scatter(self.storage, self.fractals)
        for observer in _observers.active:
            observer.written(self.storage, 0, self.storage.nbytes())


@untraced
def npu_format_cast(
    input: torch.Tensor,
    acl_format: int | torch.Tensor,
    customize_dtype: torch.dtype | None = None,
    input_dtype: torch.dtype | None = None,
) -> torch.Tensor:
    """A copy that kernels see in NZ order (29) or row-major (2). Its shape and values stay the same."""
    if isinstance(acl_format, torch.Tensor):
        acl_format = get_npu_format(acl_format)
    if acl_format not in tuple(Format):
        raise NotImplementedError(f"format {acl_format} is not supported; use 29 (FRACTAL_NZ) or 2 (ND)")
    for name, dtype in (("customize_dtype", customize_dtype), ("input_dtype", input_dtype)):
        if dtype is not None and getattr(dtype, "itemsize", None) != input.element_size():
            raise NotImplementedError(
                f"npu_format_cast with {name}={dtype} is not supported for a {input.dtype} tensor, since the "
                "widths differ; view the tensor as the dtype that the kernel reads"
            )
    copy = input.clone(memory_format=torch.contiguous_format)
    vars(copy.untyped_storage()).pop("nz_order", None)
    if acl_format == Format.FRACTAL_NZ:
        if input.dim() < 2:
            raise ValueError(f"the NZ format needs at least 2 axes, but the tensor has {input.dim()}")
        vars(copy.untyped_storage())["nz_order"] = _NzOrder(copy)
    return copy


def pass_on_format(source: torch.Tensor, copy: torch.Tensor) -> torch.Tensor:
    """A copy on the device of a whole NZ tensor is in that order too, or a kernel would misread it."""
    if source.is_cpu or not copy.is_npu or copy.dtype != source.dtype:  # type: ignore[attr-defined]
        return copy
    order = getattr(source.untyped_storage(), "nz_order", None)
    if (
        order
        and source.is_contiguous()
        and copy.is_contiguous()
        and source.nbytes == source.untyped_storage().nbytes()
    ):
        vars(copy.untyped_storage())["nz_order"] = shallow_copy(order)
    return copy


@untraced
def get_npu_format(tensor: torch.Tensor) -> Format:
    return Format.FRACTAL_NZ if hasattr(tensor.untyped_storage(), "nz_order") else Format.ND
