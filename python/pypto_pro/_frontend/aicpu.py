"""What the body of a kernel for the AI CPU may hold."""

from __future__ import annotations

from typing import Any, NoReturn

from pypto_pro._errors import InvalidOperation, InvalidType, NotSupported
from pypto_pro._frontend.context import Context
from pypto_pro._frontend.values import NOTHING, describe, dtype_of, is_scalar
from pypto_pro._operations import Operation
from pypto_pro._rejections import ParserSyntaxError, ParserTypeError

_OPERATION_NAMES = """astype const min max scalar_abs ceil floor ceildiv getval setval make_ptr make_tensor addptr
    numel range constexpr make_tuple struct struct_array array printf pto_assert trap"""
_OPERATIONS = frozenset(_OPERATION_NAMES.split())


def refuse(context: Context, what: str) -> NoReturn:
    context.reject(
        ParserSyntaxError,
        NotSupported,
        f"{what} cannot be used in a kernel for the AI CPU",
        "it has only scalar code, with pl.getval and pl.setval; do the rest in a kernel of its own",
    )


def check_operation(context: Context, operation: Operation) -> None:
    if context.on_aicpu and operation.name not in _OPERATIONS:
        refuse(context, repr(operation))
    if not context.on_aicpu and operation.name == "numel":
        context.reject(
            ParserSyntaxError,
            InvalidOperation,
            'pl.numel exists only in a kernel with mode="aicpu_kernel"',
            "multiply the entries of the tensor's shape",
        )


def return_status(context: Context, status: Any) -> None:
    if status is NOTHING or status is None:
        return
    if not is_scalar(status) or not dtype_of(status).is_int():
        context.reject(
            ParserTypeError,
            InvalidType,
            f"a kernel for the AI CPU cannot return {describe(status)}",
            "write `return` for success, or `return 1` for bad arguments",
        )
    context.emit("aicpu.return", status)
