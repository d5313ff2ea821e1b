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
BRACKETED = (language.Ptr, language.Tensor, language.Tile)

# A kernel's annotations hold shapes and dtypes, which are values, so a checker must be kept from reading them as
# types. mypy skips the brackets of `Any`, and pyright those of a class with `__class_getitem__`. A dtype must pass
# both as a type and as a `DataType`: mypy goes by its metaclass, and pyright by its decorator.
HELPERS = """\
MYPY: Final = False
class _IsDataType(type, DataType): ...
def _untyped(cls: type) -> Any: 'Hides the class from pyright.'"""


def bracketed_types() -> Iterator[str]:
    yield "if MYPY:"
    yield from (f"    from typing import Any as {kind.__name__}" for kind in BRACKETED)
    yield "else:"
    for kind in BRACKETED:
        yield f"    class {kind.__name__}(Any):\n        {kind.__doc__!r}"
        yield "        def __class_getitem__(cls, items: Any) -> Any: 'The annotation.'"


def function(name: str, operation: Operation, entry: Entry, is_method: bool) -> Iterator[str]:
    signatures = [entry.typed_signature]
    if operation.updates_element:  # whose subscript stands for the offset
        signatures.insert(0, entry.typed_signature.replace("offset: Any, ", ""))
    for signature in dict.fromkeys(signatures):
        if is_method:
            signature = f"(_self, {signature[1:]}".replace(", )", ")")
        yield "@overload\n" * (len(set(signatures)) > 1) + f"def {name}{signature}: {pages.docstring(entry)}"


def declarations(members: dict[str, Any], by_name: dict[str, Entry], is_method: bool) -> Iterator[str]:
    for name, value in sorted(members.items()):
        if name.startswith("_") or value in BRACKETED:
            continue
        if isinstance(value, Operation):
            yield from function(name, value, by_name[value.name], is_method)
        elif isinstance(value, Namespace):
            body = "\n".join(declarations(vars(value), by_name, True))
            yield f"class _{name.title()}:\n{textwrap.indent(body, '    ')}\n{name}: _{name.title()}"
        elif isinstance(value, enum.EnumMeta) and value not in (DataType, language.SkCap):
            if name != value.__name__:
                yield f"{name} = {value.__name__}"
            elif name not in ENUMS:
                yield f"class {name}(Enum): " + "; ".join(f"{member} = ..." for member in value.__members__)
            else:
                yield f"class {name}(LanguageEnum):\n    {pages.enum_docstring(name)}"
                for member in value.__members__:
                    yield f"    {member} = ...; {pages.member_docstring(name, member)}"
        elif isinstance(value, DataType):  # which also annotates a scalar
            yield f"@_untyped\nclass {name}(Any, metaclass=_IsDataType): ..."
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
    yield "from enum import Enum\nfrom typing import Any, Final, overload, type_check_only"
    for name in KERNEL_ONLY_TYPES:
        yield f"@type_check_only\nclass {name}(Any): ..."
    yield "from pypto_pro._dtypes import DataType as DataType, LanguageEnum"
    yield HELPERS
    yield from bracketed_types()
    members = {name: value for name, value in vars(language).items() if value is not DataType}
    # Only so does a stub export what it imports under another name.
    yield f"__all__ = {sorted(name for name in vars(language) if not name.startswith('_'))}"
    yield from declarations(members, {name: entry for entry in all_entries for name in entry.names}, False)
