"""Writes the type stub and the reference pages from the operation table. Run it with `make reference`."""

from __future__ import annotations

import enum
import itertools
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pypto_pro import _core, language
from pypto_pro._dtypes import DTYPES, ENUMS, DataType
from pypto_pro._operations import SPECIAL_FORMS, Namespace, Operation

ROOT = Path(__file__).resolve().parents[1]
STUB = Path("python/pypto_pro/language/__init__.pyi")
REFERENCE = Path("docs/reference")
NOTICE = "Generated from the operation table by `make reference`. Do not edit."
INTRODUCTION = """\
Every operation that a kernel can call. *Where* is the code that may call it, *Pipe* the pipe that runs it, and
*Writes* the operands that it changes. `pl.jit` and the annotations are in [the language guide](../guides/language.md),
`pl.TileType` in [the tile guide](../guides/tiles.md), and our own additions in
[the public interface](../guides/interface.md)."""

PAGE_TITLES = {
    "scalar": "Scalars and control flow",
    "memory": "Tensors, tiles and transfers",
    "sync": "Synchronisation",
    "tile": "Tile operations",
    "vf": "Register operations",
    "simt": "Thread operations",
    "cube": "Cube operations",
    "debug": "Printing and assertions",
}
DOMAINS = {
    "vector": "Vector core",
    "cube": "Cube core",
    "registers": "vector function",
    "threads": "SIMT function",
}
# The annotation for each bit of `Takes` in src/ir/op.h, from the lowest. An enum goes by its own name.
ANNOTATIONS = (
    *("Tile", "TileGroup", "Tensor", "Ptr", "Struct", "Register", "Mask", "State", "Any"),
    *("float", "int", "Sequence[int]", "bool", "DataType", "", "str", "Any"),
)
KERNEL_ONLY_TYPES = ("TileGroup", "Struct", "Register", "Mask", "State")


@dataclass(frozen=True)
class Entry:
    """What the stub and the pages say of one operation."""

    page: str
    section: str
    names: tuple[str, ...]
    signature: str
    summary: str
    facts: str = ""
    typed_signature: str = ""


def syntax(page: str, name: str, signature: str, summary: str) -> Entry:
    return Entry(page, "Syntax", (name,), signature, summary, typed_signature=f"{signature} -> Any")


# The frontend handles these itself, so they have no record in the table.
SYNTAX = (
    syntax(
        "scalar",
        "range",
        "(start, stop=..., step=1, /)",
        "The integers of a `for` loop, as Python's `range`.",
    ),
    syntax("scalar", "section_vector", "()", "In a `with`: code that runs on the Vector cores."),
    syntax("scalar", "section_cube", "()", "In a `with`: code that runs on the Cube cores."),
    syntax("scalar", "struct", "(name, /, **fields)", "A mutable record of scalars, private to the core."),
    syntax(
        "scalar", "struct_array", "(count, name, /, **fields)", "`count` records with equal first values."
    ),
    syntax(
        "scalar",
        "array",
        "(size, /, *, dtype)",
        "`size` mutable scalars, private to the core. They start undefined, and the call must be assigned to a name.",
    ),
    syntax("scalar", "make_tuple", "(**fields)", "An immutable named tuple, whose fields may hold anything."),
    syntax("simt", "simt.launch", "(function, *, threads, args=())", "The older `function[threads](*args)`."),
)


def written(name: str) -> str:
    return name if name.startswith("vf.") else f"pl.{name}"


def annotation_of(param: Any) -> str:
    kinds = [name for bit, name in enumerate(ANNOTATIONS) if name and param.kinds >> bit & 1]
    kinds += [param.enum] * bool(param.enum) + ["None"] * (param.optional and param.default == "None")
    return "Any" if "Any" in kinds else " | ".join(kinds[:-1] if param.variadic else kinds)


def signature_of(op: Any, typed: bool) -> str:
    def declared(param: Any, default: str) -> str:
        name: str = "*" * param.variadic + param.names[0]
        if typed:
            return f"{name}: {annotation_of(param)}" + (default and f" = {default}")
        return name + (default and f"={default}")

    # A name with an underscore is there for the frontend, or to catch a mistake.
    params = [param for param in op.params if not param.names[0].startswith("_")]
    positional = [param for param in params if not param.keyword_only and not param.variadic]
    keywords = [param for param in params if param.keyword_only]
    parts, follows_default = [], False
    for param in positional:
        parts.append(declared(param, param.default if param.optional else "..." * follows_default))
        follows_default |= param.optional
    if only := [index for index, param in enumerate(positional) if param.positional_only]:
        parts.insert(only[-1] + 1, "/")
    parts += [declared(param, "") for param in params if param.variadic] or ["*"] * bool(keywords)
    parts += [declared(param, param.default * param.optional) for param in keywords]
    return f"({', '.join(parts)})" + typed * f" -> {'Any' if op.yields else 'None'}"


def facts_of(op: Any) -> str:
    facts = {
        "Where": ", ".join(DOMAINS[domain] for domain in op.domains),
        "Pipe": op.pipe.rpartition(".")[2],
        "Writes": ", ".join(f"`{param.names[0]}`" for param in op.params if param.written),
        "Dtypes": " ".join(DTYPES[number].name for number in op.dtypes),
        "Also spelt": ", ".join(
            [f"`{written(name)}`" for name in op.names[1:]]
            + [f"`{name}=` for `{param.names[0]}=`" for param in op.params for name in param.names[1:]]
        ),
    }
    sentences = [f"{label}: {text}." for label, text in facts.items() if text]
    return " ".join(sentences + ["The name exists only inside kernels."] * op.unlisted)


def entries() -> list[Entry]:
    assert {entry.names[0] for entry in SYNTAX} == set(SPECIAL_FORMS)
    found = [
        Entry(
            page,
            title,
            tuple(op.names),
            signature_of(op, False),
            op.summary,
            facts_of(op),
            signature_of(op, True),
        )
        for page, title, ops in _core.op_families()
        for op in ops
        if not op.internal
    ]
    # Families register in link order, which must not show.
    return sorted([*found, *SYNTAX], key=lambda entry: (entry.page, entry.section, entry.names))


def page_text(page: str, listed: list[Entry]) -> Iterator[str]:
    yield f"# {PAGE_TITLES[page]}\n\n<!-- {NOTICE} -->"
    for section, members in itertools.groupby(listed, lambda entry: entry.section):
        yield f"## {section}"
        for entry in members:
            name = written(entry.names[0])
            yield f"### {name}\n\n`{name}{entry.signature}`\n\n{entry.summary}"
            if entry.facts:
                yield entry.facts


def index_text(by_page: dict[str, list[Entry]]) -> Iterator[str]:
    yield f"# Reference\n\n<!-- {NOTICE} -->\n\n{INTRODUCTION}\n\n| Page | Operations |\n|---|---|"
    for page, title in PAGE_TITLES.items():
        if page in by_page:
            yield f"| [{title}]({page}.md) | {len(by_page[page])} |"
    yield "\n## Dtypes\n\n" + " ".join(f"`pl.DT_{dtype.name}`" for dtype in DTYPES)
    yield "\n## Enums\n\n| Enum | Members |\n|---|---|"
    for name, members in sorted(ENUMS.items()):
        yield f"| `pl.{name}` | {' '.join(f'`{member}`' for member in members.__members__)} |"


def declarations(members: dict[str, Any], by_name: dict[str, Entry], is_method: bool) -> Iterator[str]:
    for name, value in sorted(members.items()):
        if name.startswith("_"):
            continue
        if isinstance(value, Operation):
            entry = by_name[value.name]
            signature = entry.typed_signature
            if is_method:
                signature = f"(_self, {signature[1:]}".replace(", )", ")")
            docstring = f"{entry.summary} {entry.facts}".strip().replace("\\", "\\\\").replace('"', '\\"')
            yield f'def {name}{signature}: """{docstring}"""'
        elif isinstance(value, Namespace):
            body = "\n".join(declarations(vars(value), by_name, True))
            yield f"class _{name.title()}:\n{textwrap.indent(body, '    ')}\n{name}: _{name.title()}"
        elif isinstance(value, enum.EnumMeta) and value not in (DataType, language.SkCap):
            if name != value.__name__:
                yield f"{name} = {value.__name__}"
            else:
                yield f"class {name}(Enum): " + "; ".join(f"{member} = ..." for member in value.__members__)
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


def generated_files() -> dict[Path, str]:
    """The text of each file, by its path from the root of the repository."""
    all_entries = entries()
    by_page = defaultdict(list)
    for entry in all_entries:
        by_page[entry.page].append(entry)
    files = {REFERENCE / f"{page}.md": "\n\n".join(page_text(page, by_page[page])) for page in by_page}
    files[REFERENCE / "README.md"] = "\n".join(index_text(by_page))
    files[STUB] = "\n".join(stub_text(all_entries))
    return {path: text + "\n" for path, text in files.items()}


if __name__ == "__main__":
    for path, text in generated_files().items():
        (ROOT / path).write_text(text, encoding="utf-8")
