"""Reading a kernel's parameters off its definition."""

from __future__ import annotations

import ast
from typing import NoReturn

from pypto_pro._annotations import Ptr, Tensor
from pypto_pro._dtypes import DataType
from pypto_pro._errors import InvalidArgument, InvalidType, NotSupported
from pypto_pro._frontend.source import Capture
from pypto_pro._rejections import ParserSyntaxError, ParserTypeError, Refusal, refusal
from pypto_pro.runtime._arguments import Parameter, parameter_for


def is_kernel(capture: Capture) -> bool:
    """Whether any parameter is annotated with a Tensor, a Ptr or a dtype."""
    found = False
    for name in capture.annotations.keys() - {"return"}:
        try:
            annotation = capture.annotation(name)
        except (NameError, AttributeError):
            found = True  # it may be defined by the time of the launch
        else:
            found |= (
                isinstance(annotation, (Tensor, Ptr, DataType)) or annotation is Tensor or annotation is Ptr
            )
    return found


def parameters_of(capture: Capture, *, takes_tiling: bool) -> list[Parameter]:
    def refuse(
        node: ast.arg | ast.expr, older: type[Refusal], newer: type[Exception], message: str, hint: str
    ) -> NoReturn:
        raise refusal(
            older,
            newer,
            message,
            hint,
            capture.location(node),
        )

    declared, returns = capture.definition.args, capture.definition.returns
    if starred := declared.vararg or declared.kwarg:
        refuse(
            starred,
            ParserSyntaxError,
            NotSupported,
            "a kernel cannot have * or ** parameters",
            "list its parameters",
        )
    if returns is not None and ast.unparse(returns).strip("'") != "None":
        refuse(
            returns,
            ParserSyntaxError,
            NotSupported,
            "a kernel returns nothing",
            "write results to a Tensor, and annotate `-> None` or not at all",
        )
    parameters = []
    nodes = [*declared.posonlyargs, *declared.args, *declared.kwonlyargs]
    for node in nodes:
        try:
            annotation = capture.annotation(node.arg)
            parameters.append(parameter_for(node.arg, annotation))
        except (ValueError, NameError, AttributeError) as problem:
            mistake = (
                f"cannot have the annotation `{ast.unparse(node.annotation)}`"
                if node.annotation
                else "has no annotation"
            )
            refuse(
                node,
                ParserTypeError,
                InvalidType,
                f"the kernel parameter `{node.arg}` {mistake}",
                str(problem),
            )
        if parameters[-1].layout is not None and not takes_tiling:
            refuse(
                node,
                ParserSyntaxError,
                NotSupported,
                f"a kernel for the AI CPU cannot have the tiling parameter `{node.arg}`",
                "pass its fields as scalars",
            )
        if parameters[-1].layout is not None and node is not nodes[-1]:
            refuse(
                node,
                ParserSyntaxError,
                InvalidArgument,
                f"the tiling parameter `{node.arg}` must be the last, and the only one",
                "move it to the end",
            )
    return parameters
