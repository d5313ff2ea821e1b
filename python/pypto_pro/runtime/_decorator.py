"""`pl.jit`."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from typing import Any

from pypto_pro._dynamo import untraced
from pypto_pro._errors import InvalidArgument, InvalidType, InvalidVal, NotSupported
from pypto_pro._frontend.source import Capture
from pypto_pro._frontend.surroundings import locals_of
from pypto_pro._functions import check_max_threads
from pypto_pro._rejections import Refusal, refusal, suggestion
from pypto_pro.runtime import _signature
from pypto_pro.runtime._aicpu_kernel import AicpuKernel
from pypto_pro.runtime._kernel import Kernel, Options
from pypto_pro.runtime._sk_cap import SkCap
from pypto_pro.runtime._thread_kernel import ThreadKernel
from pypto_pro.runtime.pipeline import PipelineConfig
from pypto_pro.runtime.tilingkey import TilingKeySchema


def _refuse_options(options: Options, *names: str) -> None:
    for name in names:
        if (value := getattr(options, name)) is not None and value is not False:
            raise refusal(Refusal, NotSupported, f"a kernel with mode={options.mode!r} cannot have {name}=")


def _check_mode(options: Options) -> None:
    if options.mode not in (None, "simd", "simt", "aicpu_kernel"):
        raise refusal(
            Refusal, InvalidArgument, f"mode must be 'simd', 'simt' or 'aicpu_kernel', not {options.mode!r}"
        )
    if options.on_aicpu:
        _refuse_options(options, "tiling_key", "datatype", "pipeline", "sanitizer", "sk_cap", "schedmode")
        return
    if options.mode != "simt":
        if options.max_threads is not None:
            raise refusal(Refusal, NotSupported, "max_threads needs mode='simt'")
        return
    if options.max_threads is None:
        raise refusal(Refusal, InvalidArgument, "a kernel with mode='simt' needs max_threads")
    check_max_threads(options.max_threads, Refusal, InvalidType)
    _refuse_options(options, "tiling_key", "datatype", "pipeline", "sanitizer")


def _check_hints(options: Options) -> None:
    if not isinstance(options.sk_cap, (SkCap, type(None))):
        raise refusal(
            Refusal, InvalidType, f"sk_cap must be members of pl.SkCap, joined by |, not {options.sk_cap!r}"
        )
    if options.schedmode is not None and (
        type(options.schedmode) is not int or options.schedmode not in (0, 1)
    ):
        newer = InvalidVal if type(options.schedmode) is int else InvalidType
        raise refusal(Refusal, newer, f"schedmode must be 0, 1 or None, not {options.schedmode!r}")


def _checked_options(given: dict[str, Any]) -> Options:
    known = Options.__dataclass_fields__
    for unknown in given.keys() - known.keys():
        hint = "it is now `compile_timeout`" if unknown == "timeout" else suggestion(unknown, known)
        raise InvalidType(
            f"jit() got an unexpected keyword argument {unknown!r}" + (f"; {hint}" if hint else "")
        )
    options = Options(**given)
    _check_mode(options)
    _check_hints(options)
    if options.tiling_key is not None:
        TilingKeySchema(options.tiling_key)  # a bad class is refused here, before any function is decorated
    if not isinstance(options.pipeline, (PipelineConfig, type(None))):
        raise InvalidType(f"pipeline must be a pl.pipeline.PipelineConfig, not {options.pipeline!r}")
    return options


def _warn_if_meant_as_kernel(capture: Capture) -> None:
    """Otherwise the first sign would be Python's "'function' object is not subscriptable"."""
    code = capture.function.__code__
    if {"section_vector", "section_cube"} & set(code.co_names):
        warnings.warn_explicit(
            f"@pl.jit leaves `{capture.name}` a plain function, which cannot be launched; a kernel needs a "
            "parameter annotated with pl.Tensor[shape, dtype], pl.Ptr[dtype] or a dtype",
            RuntimeWarning,
            capture.source.file,
            code.co_firstlineno,
        )


@untraced
def jit(fn: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Makes a function a kernel: `@pl.jit` or `@pl.jit(**options)`.

    The options are `arch`, `auto_mutex`, `name`, `tiling_key`, `datatype`, `pipeline`, `compile_timeout`,
    `sanitizer`, `sk_cap` and `schedmode`. A function with no Tensor, Ptr or dtype parameter is returned as it is.
    With `mode="simt"` and `max_threads`, the body is the code of one thread. With `mode="aicpu_kernel"` it is
    scalar code that runs once.
    """
    checked = _checked_options(options)
    surroundings = locals_of(sys._getframe(1))

    @untraced
    def decorate(function: Callable[..., Any]) -> Any:
        capture = Capture.of_decorated(function, surroundings)
        if checked.mode == "simt":
            return ThreadKernel(capture, checked)
        if checked.on_aicpu:
            return AicpuKernel(capture, checked)
        if _signature.is_kernel(capture):
            return Kernel(capture, checked)
        _warn_if_meant_as_kernel(capture)
        return function

    return decorate if fn is None else decorate(fn)
