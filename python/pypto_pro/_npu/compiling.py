"""`torch.compile` on the device. Inductor has no code generator for it, so its graphs run as they were traced."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.utils._pytree import tree_leaves


def _uses_npu(traced: torch.fx.GraphModule) -> bool:
    graphs = [module.graph for module in traced.modules() if isinstance(module, torch.fx.GraphModule)]
    values = tree_leaves([node.meta.get("example_value") for graph in graphs for node in graph.nodes])
    return any(isinstance(value, torch.Tensor) and value.device.type == "npu" for value in values)


def extend_default_backend() -> None:
    """Graphs without a tensor on the device still go to Inductor."""
    backend: Any = torch._TorchCompileInductorWrapper
    inductor = backend.__call__

    @functools.wraps(inductor)
    def compile_graph(self: Any, traced: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> Any:
        return traced.forward if _uses_npu(traced) else inductor(self, traced, *args, **kwargs)

    backend.__call__ = compile_graph
