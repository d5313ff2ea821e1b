"""Tiling dataclasses, which reach a kernel as C structs."""

from __future__ import annotations

import ast
import dataclasses
import inspect
import re
import textwrap
from collections import Counter
from typing import Any

from pypto_pro._dtypes import DataType
from pypto_pro._errors import InvalidArgument
from pypto_pro._record_layout import RecordLayout

_DTYPES = {"int": DataType.INT64, "float": DataType.FP32, "bool": DataType.BOOL}
_ANNOTATION = re.compile(r"(int|float|bool)(?:\[(\d+)\])?")
_MAX_LENGTH = 2048


def _repeated_fields(cls: type) -> list[str]:
    try:
        definition: Any = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0]
    except (OSError, TypeError, SyntaxError):
        return []
    written = Counter(ast.unparse(node.target) for node in definition.body if isinstance(node, ast.AnnAssign))
    return [name for name, count in written.items() if count > 1]


def layout_of(cls: Any) -> RecordLayout:
    """Raises ValueError with the rule that the dataclass breaks."""
    declared = []
    for field in dataclasses.fields(cls):
        # As text, because `int[3]` cannot be evaluated.
        kind = getattr(field.type, "__forward_arg__", field.type)
        text = kind if isinstance(kind, str) else getattr(kind, "__name__", "")
        match = _ANNOTATION.fullmatch(re.sub(r"""[\s'"]""", "", text))
        length = int(match[2]) if match and match[2] else None
        if match is None or (length is not None and not 1 <= length <= _MAX_LENGTH):
            raise InvalidArgument(
                f"its field `{field.name}` must be int, float or bool, or an array of 1 to {_MAX_LENGTH} such as int[4]"
            )
        declared.append((field.name, _DTYPES[match[1]], length))
    if not declared:
        raise InvalidArgument("it has no fields")
    if repeated := _repeated_fields(cls):
        raise InvalidArgument(f"its field `{repeated[0]}` is declared twice")
    return RecordLayout.of(cls.__name__, declared)
