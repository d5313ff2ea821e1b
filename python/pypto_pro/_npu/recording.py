"""Records one of torch's operators in a graph: its results get their memory now, and their values at each replay."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from pypto_pro._npu import generator
from pypto_pro._npu.backend import CPU, relabel, view_on_host
from pypto_pro.runtime._streams import note_use, submit

# They only allocate. A replay must leave alone what the script has put there since.
EMPTY_FACTORIES = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
_ALLOCATING = {*EMPTY_FACTORIES, "resize_", "resize_as_", "_resize_output_"}
# Its schema does not say that it writes the running statistics.
UNDECLARED_WRITER = "native_batch_norm"


def is_recorded(name: str) -> bool:
    return name not in _ALLOCATING


def refuse_waiting(name: str) -> RuntimeError:
    return RuntimeError(
        f"`{name}` makes the host wait for a tensor's values, which do not exist while a graph is captured; "
        "move the call (such as .item(), .cpu(), print or indexing by a mask) out of the capture"
    )


def _tensors(values: Any) -> list[torch.Tensor]:
    return [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]


def note_uses(values: Any) -> None:
    for tensor in _tensors(values):
        if tensor.dim() or not tensor.is_cpu:  # a number is passed by value
            note_use(tensor)


def _needs_values(operator: Any, args: list[Any], kwargs: dict[str, Any]) -> bool:
    """Whether the host gets a number, or a shape, that depends on the contents of a tensor."""
    if operator.overloadpacket is torch.ops.aten.index:
        return any(index.dtype in (torch.bool, torch.uint8) for index in _tensors(args[1]))
    if torch.Tag.dynamic_output_shape in operator.tags:
        return kwargs.get("output_size") is None
    return torch.Tag.data_dependent_output in operator.tags


def _dry_run(operator: Any, run: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
    """Results of the right shapes, from a call that may write to its arguments."""
    given = [value for value in tree_leaves((args, kwargs)) if isinstance(value, torch.Generator)]
    states = [(source, source.get_state()) for source in (generator.default_generator, *given)]
    try:
        return run(*args, **kwargs)
    except (RuntimeError, IndexError) as error:
        # The operands hold no values yet, so an index may well be out of range. Their shapes alone decide.
        stand_ins = {id(tensor): (tensor.to("meta"), tensor) for tensor in _tensors((args, kwargs))}
        args, kwargs = tree_map_only(torch.Tensor, lambda tensor: stand_ins[id(tensor)][0], (args, kwargs))
        try:
            results = operator(*args, **kwargs)
        except Exception:
            raise error from None
        originals = {id(meta): tensor for meta, tensor in stand_ins.values()}
        return tree_map_only(
            torch.Tensor,
            lambda meta: originals[id(meta)].resize_(meta.shape) if id(meta) in originals else meta,
            results,
        )
    finally:
        for source, state in states:
            source.set_state(state)


def record(operator: Any, run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Stands for `run(*args, **kwargs)`, the operator's kernel on tensors of the host."""
    name = operator.overloadpacket.__name__
    if _needs_values(operator, list(args), kwargs):
        raise refuse_waiting(name)
    writes = operator._schema.is_mutable or name == UNDECLARED_WRITER
    originals: dict[int, torch.Tensor] = {}

    def scratch(tensor: torch.Tensor) -> torch.Tensor:
        copy = tensor.clone() if writes else tensor
        originals[id(copy)] = tensor
        return copy

    def allocate(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        if (original := originals.get(id(value))) is None:
            return torch.zeros_like(value, device=CPU)
        return original if original.shape == value.shape else original.resize_(value.shape)

    scratch_args, scratch_kwargs = tree_map_only(torch.Tensor, scratch, (list(args), kwargs))
    results = tree_map(allocate, _dry_run(operator, run, scratch_args, scratch_kwargs))
    # Through a label, a new result follows its tensor if that grows later in the capture.
    given = set(map(id, originals.values()))
    targets = [
        result if id(result) in given else view_on_host(result, relabel(result.untyped_storage(), CPU))
        for result in _tensors(results)
    ]

    def replay() -> None:
        for target, value in zip(targets, _tensors(run(*args, **kwargs)), strict=True):
            if value is not target:
                target.copy_(value)

    submit(replay)
    return results
