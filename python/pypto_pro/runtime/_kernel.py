"""Kernel objects: their variants, and the checks between the brackets and the launch."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pypto_pro import _core
from pypto_pro._dtypes import DataType
from pypto_pro._dynamo import untraced
from pypto_pro._errors import InvalidArgument, InvalidType, InvalidVal
from pypto_pro._findings import KernelFault
from pypto_pro._frontend.compiler import Variant, compile_variant, statement_hooks
from pypto_pro._frontend.dependencies import Dependencies
from pypto_pro._frontend.simt import Block
from pypto_pro._frontend.source import Capture
from pypto_pro._lazy_annotations import signature_of
from pypto_pro._locking import cached_property
from pypto_pro._rejections import Refusal
from pypto_pro.runtime import _launch, _limits, _signature, sanitizer_replay
from pypto_pro.runtime._arguments import Parameter
from pypto_pro.runtime._sk_cap import SkCap
from pypto_pro.runtime._streams import selected, submit
from pypto_pro.runtime.pipeline import PipelineConfig
from pypto_pro.runtime.tilingkey import TilingKeySchema

# Each is told the name and the code of every variant that is compiled.
compile_hooks: list[Callable[[str, _core.Executable], None]] = []


@dataclass(frozen=True)
class Options:
    arch: str | None = None
    auto_mutex: bool = True
    name: str | None = None
    tiling_key: type | None = None
    datatype: Mapping[str, str] | None = None
    pipeline: PipelineConfig | None = None
    compile_timeout: float | None = None
    sanitizer: bool = False
    mode: str | None = None
    max_threads: int | None = None
    sk_cap: SkCap | None = None
    schedmode: int | None = None

    @property
    def on_aicpu(self) -> bool:
        return self.mode == "aicpu_kernel"


def _check_arch(arch: str | None) -> None:
    name = str(arch or os.environ.get("PYPTOPRO_JIT_ARCH") or "auto").strip().lower()
    if name in ("a2", "a3"):
        warnings.warn(
            f"arch={name!r} is run as 'a5', the only chip that this implementation models", stacklevel=5
        )
    elif name not in ("a5", "3510", "auto"):
        raise InvalidVal(f"arch must be 'a5', '3510' or None, not {name!r}")


@dataclass(frozen=True)
class _Compiled:
    executable: _core.Executable
    plan: _core.LaunchPlan
    has_cube: bool
    has_vector: bool
    dependencies: Dependencies


class Kernel:
    """Launched as `kernel[stream, block_dim](...)`. Each variant is compiled at its first launch."""

    __test__ = False  # pytest would take one named `test_...` for the function that it wraps

    def __init__(self, capture: Capture, options: Options) -> None:
        functools.update_wrapper(self, capture.function)
        self._capture = capture
        self._options = options
        self._run = sanitizer_replay.run if options.sanitizer else _launch.run
        self._signature = signature_of(capture.function)
        self.arch = options.arch
        self.tilingkey_schema = None if options.tiling_key is None else TilingKeySchema(options.tiling_key)
        self.datatype_schema = options.datatype
        self._check_specialisation()
        self._dict_count = (self.tilingkey_schema is not None) + (self.datatype_schema is not None)
        # Existing scripts count and clear these two.
        self._compiled_by_signature: dict[Any, _Compiled] = {}
        self._kernel_def_by_static_signature: dict[Any, Variant] = {}

    def _check_specialisation(self) -> None:
        taken = set(self._signature.parameters)
        visible = self._capture.names()
        for field in self.tilingkey_schema.field_names() if self.tilingkey_schema else ():
            if field in taken or (field in visible and not callable(visible[field])):
                raise InvalidArgument(
                    f"the tiling key field `{field}` has the name of a parameter or variable that the kernel sees"
                )
            taken.add(field)
        if self.datatype_schema is None:
            return
        if not isinstance(self.datatype_schema, dict) or not self.datatype_schema:
            raise InvalidArgument("datatype must be a non-empty dict from parameter names to variable names")
        for parameter, variable in self.datatype_schema.items():
            if parameter not in self._signature.parameters:
                raise InvalidArgument(
                    f"datatype names {parameter!r}, which is not a parameter of {self._capture.name}()"
                )
            if not isinstance(variable, str) or not variable.isidentifier() or variable in taken:
                raise InvalidArgument(
                    f"the datatype variable {variable!r} must be an identifier that no parameter or tiling key field has"
                )

    @cached_property
    def _parameters(self) -> list[Parameter]:
        return _signature.parameters_of(self._capture, takes_tiling=not self._options.on_aicpu)

    @cached_property
    def _bind_tensors(self) -> Callable[[tuple[Any, ...]], _core.Arguments]:
        return _core.Signature([parameter.declared for parameter in self._parameters]).bind  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<kernel {self._capture.name}>"

    def __reduce__(self) -> str:
        """By name, as a function is pickled."""
        return self._capture.function.__qualname__

    @untraced
    def __call__(self, /, *args: Any, **keywords: Any) -> None:
        try:
            self[(None, 1)](*args, **keywords)
        except (Refusal, KernelFault) as error:
            error.__traceback__ = None
            raise

    @untraced
    def __getitem__(self, brackets: Any) -> Callable[..., None]:
        items = brackets if isinstance(brackets, tuple) else (None, brackets)
        if len(items) != 2 + self._dict_count:
            dicts = ", tiling_key" * (self.tilingkey_schema is not None) + ", dtypes" * (
                self.datatype_schema is not None
            )
            name = self._capture.name
            raise InvalidArgument(
                f"{name} is launched as {name}[stream, block_dim{dicts}](...), with {2 + self._dict_count} items in the brackets"
            )
        if not self._dict_count:
            return functools.partial(self._launch, items[0], items[1], ())
        if self.tilingkey_schema is not None:
            self.tilingkey_schema.validate_concrete(items[2])
        if self.datatype_schema is not None and not isinstance(items[-1], dict):
            raise InvalidArgument(
                f"the last item in the brackets must be a dict of dtypes, not {items[-1]!r}"
            )
        return functools.partial(self._launch, items[0], items[1], [dict(item) for item in items[2:]])

    def _constants(self, dicts: Sequence[dict[str, Any]]) -> dict[str, Any]:
        constants = (
            {name: int(dicts[0][name]) for name in self.tilingkey_schema.field_names()}
            if self.tilingkey_schema
            else {}
        )
        if self.datatype_schema is None:
            return constants
        given = dicts[-1]
        if given.keys() != self.datatype_schema.keys():
            raise InvalidArgument(
                f"the dtypes must be given for exactly {list(self.datatype_schema)}, not for {list(given)}"
            )
        dtypes: dict[str, Any] = {}
        for parameter, variable in self.datatype_schema.items():
            if not isinstance(given[parameter], DataType):
                raise InvalidType(
                    f"the dtype of `{parameter}` must be one such as pl.DT_FP16, not {given[parameter]!r}"
                )
            if dtypes.setdefault(variable, given[parameter]) is not given[parameter]:
                raise InvalidArgument(
                    f"`{variable}` is given two dtypes: {dtypes[variable]!r} and {given[parameter]!r}"
                )
        return constants | dtypes

    def _compile(
        self, key: Any, arguments: _core.Arguments, constants: dict[str, Any], block: Block | None = None
    ) -> _Compiled:
        _check_arch(self.arch)
        types = {
            parameter.name: parameter.layout or arguments.type_in_variant(index)
            for index, parameter in enumerate(self._parameters)
        }
        preloads = self._options.pipeline._preloads() if self._options.pipeline else []
        variant = Variant(
            self._capture,
            self._capture.name,
            types,
            constants,
            bool(self._options.auto_mutex),
            preloads,
            block,
            self._options.on_aicpu,
        )
        executable, dependencies = compile_variant(variant)
        if executable.breakpoints and not statement_hooks:
            from pypto_pro._debug import inline

            executable, dependencies = inline.compile_marked(variant)
        for hook in compile_hooks:
            hook(self._capture.name, executable)
        self._kernel_def_by_static_signature[key] = variant
        compiled = self._compiled_by_signature[key] = _Compiled(
            executable, _core.LaunchPlan(executable), executable.has_cube, executable.has_vector, dependencies
        )
        return compiled

    def _bind(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = self._signature.bind(*args, **keywords)
        except TypeError as mismatch:
            raise InvalidType(f"{self._capture.name}(): {mismatch}") from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def _record(
        self,
        compiled: _Compiled,
        blocks: int,
        args: tuple[Any, ...],
        hidden: Sequence[int] = (),
        asked: int = 0,
    ) -> None:
        """Adds a launch to the graph that is being captured. `hidden` scalars follow the arguments."""
        args = tuple(
            parameter.captured(value) for parameter, value in zip(self._parameters, args, strict=True)
        )

        def replay() -> None:
            arguments = self._bind_tensors(args)
            arguments.complete(compiled.plan)
            if asked > blocks:
                arguments.note_lowered(compiled.plan, asked, blocks)
            if hidden:
                arguments.append(hidden)
            self._run(self._capture.name, compiled.executable, blocks, args, arguments)

        submit(replay)

    @untraced
    def _launch(
        self, stream: Any, block_dim: Any, dicts: Sequence[dict[str, Any]], /, *args: Any, **keywords: Any
    ) -> None:
        """Programs that expect an error rely on the order of the checks here."""
        try:
            if keywords or len(args) != len(self._parameters):
                args = self._bind(args, keywords)
            if not isinstance(block_dim, int) or block_dim is True or block_dim < 1:
                raise InvalidArgument(f"block_dim must be an int of at least 1, not {block_dim!r}")
            arguments = self._bind_tensors(args)
            constants = self._constants(dicts) if dicts else {}
            key = (arguments.static_sizes(), *constants.values()) if dicts else arguments.static_sizes()
            compiled = self._compiled_by_signature.get(key) or self._compile(key, arguments, constants)
            compiled.dependencies.check()
            arguments.complete(compiled.plan)
            blocks = _limits.block_limit(compiled.has_cube, compiled.has_vector, stream)
            if block_dim > blocks:
                _launch.warn(
                    f"block_dim {block_dim} is lowered to {blocks}, the most that this kernel can have"
                )
                arguments.note_lowered(compiled.plan, block_dim, blocks)
            else:
                blocks = block_dim
            if selected.capture is None:
                self._run(self._capture.name, compiled.executable, blocks, args, arguments, stream=stream)
            else:
                self._record(compiled, blocks, args, asked=block_dim)
        except (Refusal, KernelFault) as error:
            # The message shows the user's line; our own frames would only bury it.
            error.__traceback__ = error.__context__ = None
            raise
