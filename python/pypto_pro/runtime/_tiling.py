"""Tiling dataclasses, which reach a kernel as C structs."""

from __future__ import annotations

import ast
import dataclasses
import inspect
import operator
import re
import struct
import textwrap
from collections import Counter
from typing import Any

from pypto_pro._dtypes import DataType
from pypto_pro._errors import InvalidArgument, InvalidShape, InvalidType
from pypto_pro._record_layout import Field, RecordLayout
from pypto_pro.runtime._arrays import float32_bits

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
        text = field.type if isinstance(field.type, str) else getattr(field.type, "__name__", "")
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


def _items(field: Field, value: Any) -> list[Any]:
    if field.length is None:
        return [value]
    if (
        isinstance(value, (str, bytes, dict))
        or not hasattr(value, "__getitem__")
        or not hasattr(value, "__len__")
    ):
        raise InvalidType(
            f"the tiling field `{field.name}` needs a sequence of {field.length}, not {value!r}"
        )
    if len(value) != field.length:
        raise InvalidShape(f"the tiling field `{field.name}` needs {field.length} items, not {len(value)}")
    return [value[index] for index in range(field.length)]


def pack(layout: RecordLayout, instance: Any) -> bytes:
    image = bytearray(layout.size)
    for field in layout.fields.values():
        if not hasattr(instance, field.name):
            raise InvalidType(f"the tiling argument has no field `{field.name}`")
        items = _items(field, getattr(instance, field.name))
        try:
            if field.dtype is DataType.INT64:
                code, encoded = "Q", [operator.index(item) % 2**64 for item in items]
            elif field.dtype is DataType.FP32:
                code, encoded = "I", [float32_bits(item) for item in items]
            else:
                code, encoded = "?", items
            struct.pack_into(f"<{len(items)}{code}", image, field.offset, *encoded)
        except (TypeError, struct.error):
            raise InvalidType(
                f"the tiling field `{field.name}` is {field.dtype!r}, so it cannot take {getattr(instance, field.name)!r}"
            ) from None
    return bytes(image)
