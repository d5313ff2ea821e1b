"""The Markdown of the reference."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from pypto_pro._dtypes import DTYPES, ENUMS

from .entries import NOTICE, Entry, written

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


def page_text(page: str, listed: list[Entry]) -> Iterator[str]:
    yield f"# {PAGE_TITLES[page]}\n\n<!-- {NOTICE} -->"
    for section, members in itertools.groupby(listed, lambda entry: entry.section):
        yield f"## {section}"
        for entry in members:
            name = written(entry.names[0])
            yield f"### {name}\n\n`{name}{entry.signature}`\n\n{entry.summary}"
            if entry.op:
                yield facts_of(entry.op)


def index_text(by_page: dict[str, list[Entry]]) -> Iterator[str]:
    yield f"# Reference\n\n<!-- {NOTICE} -->\n\n{INTRODUCTION}\n\n| Page | Operations |\n|---|---|"
    for page, title in PAGE_TITLES.items():
        if page in by_page:
            yield f"| [{title}]({page}.md) | {len(by_page[page])} |"
    yield "\n## Dtypes\n\n" + " ".join(f"`pl.DT_{dtype.name}`" for dtype in DTYPES)
    yield "\n## Enums\n\n| Enum | Members |\n|---|---|"
    for name, members in sorted(ENUMS.items()):
        yield f"| `pl.{name}` | {' '.join(f'`{member}`' for member in members.__members__)} |"


def docstring(entry: Entry) -> str:
    """As a literal."""
    return repr(f"{entry.summary} {facts_of(entry.op) if entry.op else ''}".strip())
