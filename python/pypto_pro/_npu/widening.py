"""Dtypes that are at home on the device, but that torch's CPU kernels lack or take slowly."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch

# The CPU multiplies matrices of these some 50 times more slowly. The device sums in FP32 too.
_HALVES = dict.fromkeys((torch.float16, torch.bfloat16), torch.float32)
_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm"}

_UNSIGNED = {getattr(torch, name): torch.int64 for name in ("uint16", "uint32") if hasattr(torch, name)}
# Besides elementwise operators, these give values of their first operand's dtype, and no indices.
_KEEP_DTYPE = {
    "arange",
    "flip",
    "gather",
    "scatter",
    "index_select",
    "max",
    "min",
    "amax",
    "amin",
    "tril",
    "triu",
}


def _in_wider_dtype(
    run: Callable[..., Any],
    wider: Mapping[torch.dtype, torch.dtype],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """The result, or None if the call has none of the narrow dtypes."""
    tensors = [value for value in args if isinstance(value, torch.Tensor)]
    narrow: Any = kwargs.get("dtype") or next(
        (tensor.dtype for tensor in tensors if tensor.dtype in wider), None
    )
    if narrow not in wider:
        return None
    wide = wider[narrow]
    widened = [
        value.to(wide) if isinstance(value, torch.Tensor) and value.dtype == narrow else value
        for value in args
    ]
    result = run(*widened, **(kwargs | {"dtype": wide} if kwargs.get("dtype") else kwargs))
    values, *indices = result if isinstance(result, tuple) else (result,)
    values = values.to(narrow) if values.dtype == wide else values
    return (values, *indices) if indices else values


def with_device_dtypes(operator: Any, name: str, run: Callable[..., Any]) -> Callable[..., Any]:
    """`run`, which is the CPU's kernel of the operator, for the device's dtypes."""

    def product(*args: Any, **kwargs: Any) -> Any:
        has_one_dtype = len({value.dtype if isinstance(value, torch.Tensor) else None for value in args}) == 1
        result = _in_wider_dtype(run, _HALVES, args, kwargs) if has_one_dtype else None
        return run(*args, **kwargs) if result is None else result

    def on_unsigned(*args: Any, **kwargs: Any) -> Any:
        try:
            return run(*args, **kwargs)
        except NotImplementedError:
            if (result := _in_wider_dtype(run, _UNSIGNED, args, kwargs)) is None:
                raise
            return result

    def in_place_on_unsigned(target: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return run(target, *args, **kwargs)
        except NotImplementedError:
            if getattr(target, "dtype", None) not in _UNSIGNED:
                raise
            return target.copy_(_in_wider_dtype(run, _UNSIGNED, (target, *args), kwargs))

    if operator._schema.is_mutable:
        return in_place_on_unsigned if operator._schema.arguments[0].is_write else run
    if name in _PRODUCTS:
        return product
    is_elementwise = torch.Tag.pointwise in operator.tags or name in (
        "__lshift__",
        "__rshift__",
        "floor_divide",
    )
    return on_unsigned if is_elementwise or name in _KEEP_DTYPE else run
