"""The calls into llvmlite. Only the worker thread makes them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

from llvmlite import binding

from pypto_pro import _core

binding.initialize_native_target()
binding.initialize_native_asmprinter()
binding.check_jit_execution()  # a security policy may forbid executable memory


def _new_machine(cpu: str) -> Any:
    # In the small model a constant is an operand; in the JIT's default one it takes two instructions and a register.
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(cpu=cpu, opt=2, reloc="pic", codemodel="small", jit=True)


_machine = functools.cache(_new_machine)


def compile_object(text: str, cpu: str, passes: Sequence[str]) -> bytes:
    machine = _machine(cpu)
    # A module must be closed before its context, even one that is refused.
    with binding.create_context() as context, contextlib.ExitStack() as stack:
        try:
            module = stack.enter_context(binding.parse_assembly(text, context))
            module.verify()  # what gets past this makes LLVM end the process
        except RuntimeError as error:
            raise _core.InternalError(
                f"the JIT printed bad code, which is a bug in pypto-pro-cpu; PYPTO_PRO_ENGINE=interpreter avoids it\n{error}"
            ) from None
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        with (
            binding.create_new_function_pass_manager() as manager,
            binding.create_pipeline_tuning_options(2) as options,
        ):
            for name in passes:
                getattr(manager, f"add_{name}_pass")()
            for function in module.functions:
                if not function.is_declaration:
                    with binding.create_pass_builder(machine, options) as builder:
                        manager.run(function, builder)
        return bytes(machine.emit_object(module))


def load(image: bytes, cpu: str) -> tuple[Any, int]:
    """The engine that keeps an object's code in memory until it is closed, and the address of its function."""
    # llvmlite's own memory manager keeps the constants within reach of the code.
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _new_machine(cpu), use_lmm=True)
    engine.add_object_file(binding.ObjectFileRef.from_data(image))
    engine.finalize_object()
    return engine, engine.get_function_address("body")
