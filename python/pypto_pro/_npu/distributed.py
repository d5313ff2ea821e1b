"""Gives `torch.distributed` the backend `hccl`."""

from __future__ import annotations

import functools
import sys
from typing import Any

import torch
import torch.distributed as dist

from pypto_pro.runtime._streams import is_npu, selected


def _new_group(description: Any, options: object) -> Any:
    from pypto_pro._npu.process_group import ProcessGroupHCCL

    return ProcessGroupHCCL(description)


def _program_uses_npu() -> bool:
    return "device" in vars(selected) or bool({"torch_npu", "pypto_pro._npu.operators"} & sys.modules.keys())


def _accept_the_device() -> None:
    """Torch takes the default backend, and checks `device_id`, by its accelerator, which the stand-in is not."""
    initialise: Any = dist.init_process_group

    @functools.wraps(initialise)
    def init_process_group(
        backend: str | None = None, *args: Any, device_id: Any = None, **kwargs: Any
    ) -> None:
        if is_npu(device_id) or (_program_uses_npu() and not torch.accelerator.is_available()):
            backend = backend or "hccl"
        if "hccl" in str(backend).lower():
            device_id = None  # it only asks to connect at once, as these groups always do
        initialise(backend, *args, device_id=device_id, **kwargs)

    for module in (dist, dist.distributed_c10d, dist.device_mesh):
        vars(module)["init_process_group"] = init_process_group


def _refuse_unused_parameters() -> None:
    """To track them, torch's C++ code asks the device for pinned memory, and would fail in the first `backward`."""
    parallel: Any = torch.nn.parallel.DistributedDataParallel
    initialise = parallel.__init__

    @functools.wraps(initialise)
    def checked(self: Any, *args: Any, **kwargs: Any) -> None:
        initialise(self, *args, **kwargs)
        for option in ("find_unused_parameters", "static_graph"):
            if getattr(self, option, False) and self.device_type == "npu":
                raise NotImplementedError(
                    f"DistributedDataParallel({option}=True) is not supported by the npu stand-in of pypto-pro-cpu"
                )

    parallel.__init__ = checked


def register() -> None:
    if dist.is_available() and dist.is_gloo_available():
        dist.Backend.register_backend("hccl", _new_group, extended_api=True, devices=["npu"])
        dist.is_hccl_available = lambda: True  # type: ignore[attr-defined]
        _accept_the_device()
        _refuse_unused_parameters()
