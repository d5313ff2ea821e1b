"""The operators of the `npu` device: each runs torch's CPU kernel on the same memory."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from pypto_pro import _observers
from pypto_pro._dynamo import untraced
from pypto_pro._npu import backend, formats, generator, recording, widening, wrappers
from pypto_pro._npu.backend import CPU, on_device, on_host
from pypto_pro.runtime._streams import current_stream, selected

# Besides elementwise operators, these refuse a mix of CPU and device operands. The rest accept one: many
# take CPU indices or lengths on a device too, and refusing by mistake would stop a correct script.
_SAME_DEVICE = {"mm", "bmm", "addmm", "baddbmm", "mv", "dot", "cat", "stack", "equal", "convolution"}
# They deal only in sizes, strides and storages, although their schema does not call them views.
_UNDECLARED_VIEWS = {
    *("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "set_", "is_set_to"),
    *("as_strided_", "squeeze_", "unsqueeze_", "t_", "transpose_", "detach_"),
}
# One of their results belongs on the CPU. Torch's own kernel for any device puts it there.
_WITH_HOST_RESULTS = {"_pack_padded_sequence"}


@functools.cache
def _npu(index: int) -> torch.device:
    if index != 0:
        wrappers.follow_device_indices()
    return torch.device("npu", index)


class _Operands:
    """Moves the arguments of one call to the host, and its results back."""

    __slots__ = ("copies", "device", "has_host_array", "originals", "storages")

    def __init__(self) -> None:
        self.device: torch.device | None = None  # of the results; None leaves them on the CPU
        self.has_host_array = False
        self.originals: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}  # by the id of each alias
        # Views of one storage stay so, or torch could not refuse an output that overlaps an input.
        self.storages: dict[int, torch.UntypedStorage] = {}
        self.copies: dict[
            int, tuple[torch.UntypedStorage, torch.UntypedStorage]
        ] = {}  # by that of each storage

    def to_host(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            if value.is_cpu:
                self.has_host_array |= value.dim() > 0
                return value
            if value.is_meta:
                return value
            self.device = self.device or value.device
            storage = value.untyped_storage()
            if id(storage) not in self.storages:
                self.storages[id(storage)] = backend.relabel(storage, CPU)
            alias = backend.view_on_host(value, self.storages[id(storage)])
            self.originals[id(alias)] = (value, alias)
            return alias
        if type(value) is list:
            return [self.to_host(item) for item in value]
        return value

    def as_captured(self, value: Any, numbers_by_value: bool) -> Any:
        """An operand of the CPU under its present shape, or its present value if it holds a number."""
        if type(value) is list:
            return [self.as_captured(item, False) for item in value]
        if not isinstance(value, torch.Tensor) or id(value) in self.originals:
            return value
        return value.clone() if numbers_by_value and not value.dim() else value.detach()

    def to_device(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            if pair := self.originals.get(id(value)):
                return pair[0]
            if self.device is None:
                return value
            if value.layout != torch.strided:
                raise NotImplementedError(f"{value.layout} tensors are not supported on the npu stand-in")
            return on_device(value, self.device)
        if isinstance(value, (list, tuple)):
            return type(value)(map(self.to_device, value))
        return value

    def adopt_new_shapes(self) -> None:
        for original, alias in self.originals.values():
            if alias.shape != original.shape or alias.stride() != original.stride():
                backend.set_view(original, original.untyped_storage(), alias)

    def make_resizable(self, value: Any) -> Any:
        """For an output that may be too small, the same view of a copy of its storage."""
        if type(value) is list:
            return [self.make_resizable(item) for item in value]
        if pair := self.originals.pop(id(value), None):
            value = on_host(pair[0])
            storage = pair[0].untyped_storage()
            _, copy = self.copies.setdefault(id(storage), (storage, value.untyped_storage().clone()))
            backend.set_view(value, copy, value)
            self.originals[id(value)] = (pair[0], value)
        return value

    def adopt_copies(self) -> bool:
        """Does nothing, and returns False, if none has grown."""
        if all(copy.nbytes() == storage.nbytes() for storage, copy in self.copies.values()):
            return False
        for storage, copy in self.copies.values():
            if copy.nbytes() == storage.nbytes():
                backend.relabel(storage, CPU).copy_(copy)
            else:
                backend.replace_memory(storage, copy)
        return True


class _HostKernel:
    """Runs one operator on the CPU for tensors on the device."""

    def __init__(self, operator: Any) -> None:
        schema = operator._schema
        self.operator = operator
        self.gives_a_number = torch.Tag.data_dependent_output in operator.tags
        self.name = schema.name.partition("::")[2]
        self.run = widening.with_device_dtypes(operator, self.name, operator._op)
        if torch.Tag.nondeterministic_seeded in operator.tags:
            self.run = functools.partial(generator.drawing_from_it, self.run)
        self.needs_one_device = self.name in _SAME_DEVICE or torch.Tag.pointwise in operator.tags
        self.resizes_self = self.name in ("resize_", "resize_as_", "_resize_output_")
        self.is_copy = self.name in ("clone", "_to_copy")
        self.outputs = [argument.name for argument in schema.arguments if argument.is_out]
        self.writes = schema.is_mutable
        self.writes_first = self.writes and schema.arguments[0].is_write
        self.leaves_garbage = self.name in recording.EMPTY_FACTORIES and not self.writes
        self.written = [
            (position, argument.name)
            for position, argument in enumerate(schema.arguments)
            if argument.is_write or self.name == recording.UNDECLARED_WRITER
        ]
        takes_numbers = torch._C._should_allow_numbers_as_tensors(self.name)
        self.tensor_positions = [
            position
            for position, argument in enumerate(schema.arguments)
            if not (takes_numbers or argument.kwarg_only) and str(argument.type) == "Tensor"
        ]

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not _observers.active and selected.capture is None:
            return self._call(args, kwargs)
        for position, name in self.written:
            value = args[position] if position < len(args) else kwargs.get(name)
            for item in value if isinstance(value, (list, tuple)) else [value]:
                if isinstance(item, torch.Tensor):
                    backend.announce_write(item)
        result = self._call(args, kwargs)
        if self.leaves_garbage and result.device.type == "npu":
            for observer in _observers.active:
                observer.allocated(result.untyped_storage())
        if selected.capture is not None and recording.is_recorded(self.name):
            recording.note_uses((args, kwargs, result))
        return result

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        operands = _Operands()
        host_args = [operands.to_host(value) for value in args]
        host_kwargs = {name: operands.to_host(value) for name, value in kwargs.items()}
        if operands.has_host_array and self.needs_one_device:
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but `{self.name}` found at least two devices, "
                f"{operands.device} and cpu!"
            )
        if kwargs:
            self._place_results(operands, host_kwargs)
        for position in self.tensor_positions:
            if isinstance(host_args[position], (int, float, complex)):
                host_args[position] = _number_as_tensor(host_args[position], host_args)
        run = self.run
        if self.gives_a_number or self._is_blocking_copy(operands, args, kwargs):
            current_stream().synchronize()
        if selected.capture is not None and recording.is_recorded(self.name):
            if self._is_blocking_copy(operands, args, kwargs):
                raise recording.refuse_waiting("to" if self.name == "_to_copy" else self.name)
            run = functools.partial(recording.record, self.operator, run)
            host_args = [operands.as_captured(value, self.name != "copy_") for value in host_args]
        if self.is_copy:
            return formats.pass_on_format(args[0], operands.to_device(run(*host_args, **host_kwargs)))
        if not self.writes:
            return operands.to_device(run(*host_args, **host_kwargs))
        result = self._write(run, operands, host_args, host_kwargs)
        operands.adopt_new_shapes()
        if self.writes_first and type(args[0]) is list:  # autograd leaves lists to the operator's kernel
            torch.autograd.graph.increment_version(args[0])
        if operands.copies and run is not self.run and selected.capture:
            selected.capture.tasks.pop()  # it was recorded on copies; the outputs are large enough now
            return self(args, kwargs)
        if self.writes_first and result is host_args[0]:
            return args[0]  # which may be on the CPU, as in `copy_`
        return operands.to_device(result)

    @staticmethod
    def _place_results(operands: _Operands, kwargs: dict[str, Any]) -> None:
        device = kwargs.get("device")
        if device is not None and device.type == "npu":
            operands.device = _npu(selected.device if device.index is None else device.index)
            kwargs["device"] = CPU
        elif device is not None:
            operands.device = None
        kwargs.pop("non_blocking", None)

    def _is_blocking_copy(self, operands: _Operands, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether the host waits for values from the device."""
        if self.name == "_to_copy":
            return operands.device is None and not kwargs.get("non_blocking")
        return self.name == "copy_" and args[0].is_cpu and not any(args[2:])

    def _write(
        self, run: Callable[..., Any], operands: _Operands, args: list[Any], kwargs: dict[str, Any]
    ) -> Any:
        """Relabelled memory cannot grow, so a call that fails is tried again on copies that can."""
        try:
            return run(*args, **kwargs)
        except RuntimeError as error:
            if not self.outputs and not self.resizes_self:
                raise
            failure = error
        for name in self.outputs:
            kwargs[name] = operands.make_resizable(kwargs[name])
        if self.resizes_self:
            args[0] = operands.make_resizable(args[0])
        result = run(*args, **kwargs)
        if not operands.adopt_copies():
            raise failure
        return result


def _number_as_tensor(number: Any, args: list[Any]) -> torch.Tensor:
    """Torch unwraps the 16 of `t % 16` on its way to Python, and most operators will not take it back."""
    tensor = torch.tensor(number, dtype=torch.float64 if isinstance(number, float) else None, device=CPU)
    other = next((value for value in args if isinstance(value, torch.Tensor)), None)
    return tensor if other is None else tensor.to(torch.result_type(other, number))


_host_kernel = functools.cache(_HostKernel)


@untraced
def _fallback(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _host_kernel(operator)(args, kwargs)


def _computing_kernel(name: str) -> Callable[..., Any]:
    kernel = None  # made at the first call, because few of the thousands are ever used

    @untraced
    def run(*args: Any, **kwargs: Any) -> Any:
        nonlocal kernel
        kernel = kernel or _host_kernel(backend.find_operator(name))
        return kernel(args, kwargs)

    return run


def _set_to_nothing(tensor: torch.Tensor) -> torch.Tensor:
    """The CPU's kernel would give it a storage of the CPU."""
    empty = tensor.new_empty(0)
    backend.set_view(tensor, empty.untyped_storage(), empty)
    return tensor


def _is_view(schema: Any) -> bool:
    if schema.name.partition("::")[2] in _UNDECLARED_VIEWS:
        return True
    return any(result.alias_info is not None and not result.is_write for result in schema.returns)


def register() -> None:
    """Registers a kernel for every operator.

    A fallback alone would do, but it is reached only after torch has split an operator into allocation
    and arithmetic. Taking the call whole is several times faster, and gives the CPU's very bits.
    """
    for name, schema, is_cpu_only in backend.host_operators():
        if name in _WITH_HOST_RESULTS:
            continue
        if name == "set_":
            backend.implement(name, _set_to_nothing)
        elif not _is_view(schema):
            backend.implement(name, _computing_kernel(name))
        elif is_cpu_only:
            # It only rearranges sizes and strides, so it works on the device's tensors as they are.
            backend.implement(name, backend.cpu_kernel(name))
    backend.implement_the_rest(_fallback)
