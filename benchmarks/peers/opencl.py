"""PoCL as a peer, where `pyopencl` and an OpenCL driver for the CPU are installed."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np


@functools.cache
def _queue() -> Any:
    try:
        import pyopencl

        devices = [
            device
            for platform in pyopencl.get_platforms()
            for device in platform.get_devices(pyopencl.device_type.CPU)
        ]
        return pyopencl.CommandQueue(pyopencl.Context(devices[:1]))
    except Exception as error:
        warnings.warn(f"PoCL is left out: {error}", stacklevel=1)
        return None


def pocl_peer(
    source: str, threads: int, group: int | None, *args: Any, before: Callable[[], object] = lambda: None
) -> dict[str, Callable[[], None]]:
    """Runs the one kernel of `source` on the arrays in place. Empty if there is no PoCL."""
    queue = _queue()
    if queue is None:
        return {}
    import pyopencl

    flags = pyopencl.mem_flags.READ_WRITE | pyopencl.mem_flags.USE_HOST_PTR
    buffers = [
        pyopencl.Buffer(queue.context, flags, hostbuf=arg) if isinstance(arg, np.ndarray) else arg
        for arg in args
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        (kernel,) = pyopencl.Program(queue.context, source).build().all_kernels()
    kernel.set_args(*buffers)

    def run(_keep_alive: object = buffers) -> None:
        before()
        pyopencl.enqueue_nd_range_kernel(queue, kernel, (threads,), group and (group,)).wait()

    return {"PoCL": run}
