"""The type stub of `pypto_pro.language`."""

from __future__ import annotations

import enum
import textwrap
from collections.abc import Iterator
from typing import Any

from pypto_pro import language
from pypto_pro._dtypes import ENUMS, DataType
from pypto_pro._operations import Namespace, Operation

from . import pages
from .entries import NOTICE, Entry

KERNEL_ONLY_TYPES = ("TileGroup", "Struct", "Register", "Mask", "State")


def declarations(members: dict[str, Any], by_name: dict[str, Entry], is_method: bool) -> Iterator[str]:
    for name, value in sorted(members.items()):
        if name.startswith("_"):
            continue
        if isinstance(value, Operation):
            entry = by_name[value.name]
            signature = entry.typed_signature
            if is_method:
                signature = f"(_self, {signature[1:]}".replace(", )", ")")
            yield f"def {name}{signature}: {pages.docstring(entry)}"
        elif isinstance(value, Namespace):
            body = "\n".join(declarations(vars(value), by_name, True))
            yield f"class _{name.title()}:\n{textwrap.indent(body, '    ')}\n{name}: _{name.title()}"
        elif isinstance(value, enum.EnumMeta) and value not in (DataType, language.SkCap):
            if name != value.__name__:
                yield f"{name} = {value.__name__}"
            elif name not in ENUMS:
                yield f"class {name}(Enum): " + "; ".join(f"{member} = ..." for member in value.__members__)
            else:
                yield f"class {name}(Enum):\n    {pages.enum_docstring(name)}"
                for member in value.__members__:
                    yield f"    {member} = ...; {pages.member_docstring(name, member)}"
        elif isinstance(value, enum.Enum):
            kind = type(value).__name__
            yield f"{name}: {kind if hasattr(language, kind) else 'Any'}"
        elif not callable(value):  # a module
            yield f"from {value.__name__.rpartition('.')[0]} import {name} as {name}"
        elif is_method:
            yield f"from {value.__module__} import {value.__name__} as _{name}\n{name} = staticmethod(_{name})"
        else:
            yield f"from {value.__module__} import {value.__name__} as {name}"


def stub_text(all_entries: list[Entry]) -> Iterator[str]:
    yield f'# {NOTICE}\n# mypy: ignore-errors\n"""{language.__doc__}"""'
    yield "from builtins import bool, float, int, str\nfrom collections.abc import Sequence"
    yield "from enum import Enum\nfrom typing import Any, type_check_only"
    for name in KERNEL_ONLY_TYPES:
        yield f"@type_check_only\nclass {name}(Any): ..."
    yield "from pypto_pro._dtypes import DataType as DataType"
    members = {name: value for name, value in vars(language).items() if value is not DataType}
    yield from declarations(members, {name: entry for entry in all_entries for name in entry.names}, False)
