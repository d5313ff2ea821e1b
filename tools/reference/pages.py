"""The Markdown of the reference, which is also what editors show on hover."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any

from pypto_pro._dtypes import DTYPES, ENUMS

from .entries import NOTICE, Entry, written
from .examples import Example
from .legal import listed, markdown_of
from .notes import read_notes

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
# A word for each bit of `Takes` in src/ir/op.h, from the lowest. For the empty ones the parameter's text says it.
KINDS = (
    *("tile", "tile group", "Tensor", "Ptr", "struct", "register", "mask", "state register", ""),
    *("scalar", "integer", "list of integers", "bool", "dtype", "", "string", ""),
)


@functools.cache
def all_examples() -> list[tuple[str, Example]]:
    """Each with its page."""
    return [
        (page, example)
        for page in PAGE_TITLES
        for note in read_notes(page).sections
        for example in note.examples
    ]


def parameters_of(entry: Entry) -> dict[str, Any]:
    """Their records by name, in the order of the signature. Those of syntax have none."""
    records = {param.names[0]: param for param in entry.op.params} if entry.op else {}
    return {name: records.get(name) for name in re.findall(r"(?:^\(|, )\**(\w+)", entry.signature)}


def _traits(param: Any) -> str:
    kinds = [word for bit, word in enumerate(KINDS) if word and param.kinds >> bit & 1]
    kinds += [f"[`pl.{param.enum}`](enums.md#pl{param.enum.lower()})"] * bool(param.enum)
    spellings = " or ".join(f"`{name}=`" for name in param.names[1:])
    traits = [" or ".join(kinds), "written" * param.written, spellings and f"also spelt {spellings}"]
    return f" ({'; '.join(filter(None, traits))})" * any(traits)


def _items(entry: Entry) -> dict[str, str]:
    """The text for each parameter, and for a fact that the record gets only roughly right."""
    notes = read_notes(entry.page)
    items = dict(notes.common)
    for note in notes.on(entry.names[0]):
        items |= note.items
    return items


def _parameter_lines(entry: Entry) -> Iterator[str]:
    meanings = _items(entry)
    for name, param in parameters_of(entry).items():
        assert name in meanings, (
            f"describe `{name}` of {entry.names[0]} in tools/reference/text/{entry.page}.md"
        )
        yield f"- `{name}`{_traits(param) if param else ''}: {meanings[name]}"


def _facts(entry: Entry) -> str:
    op, items = entry.op, _items(entry)
    facts = {
        "Where": ", ".join(DOMAINS[domain] for domain in op.domains),
        "Pipe": op.pipe.rpartition(".")[2],
        "Dtypes": listed([DTYPES[number] for number in op.dtypes]),
        "Also spelt": ", ".join(f"`{written(name)}`" for name in op.names[1:]),
    }
    facts |= {label: items[label] for label in facts.keys() & items.keys()}
    typed = next((param.names[0] for param in op.params if param.typed), "dtype")
    labels = {"Dtypes": f"Dtypes of `{typed}`"} if typed != "dtype" else {}
    sentences = [f"{labels.get(label, label)}: {text}." for label, text in facts.items() if text]
    return " ".join(sentences + ["The name exists only inside kernels."] * op.unlisted)


def _description(entry: Entry) -> Iterator[str]:
    notes = read_notes(entry.page).on(entry.names[0])
    yield entry.summary
    yield from (note.prose for note in notes)
    yield "\n".join(_parameter_lines(entry))
    yield _facts(entry) if entry.op else ""
    yield from (markdown_of(table, entry.names[0]) for note in notes for table in note.tables)


def _own_examples(entry: Entry) -> list[Example]:
    return [example for _, example in all_examples() if example.owner == entry.names[0]]


def _shared_example(entry: Entry) -> str:
    """A link to an example that calls the operation: a relative's if there is one."""
    name = written(entry.names[0])
    calling = [(page, example) for page, example in all_examples() if f"{name}(" in example.program]
    assert calling, f"call {name} in an example of tools/reference/text/{entry.page}.md"
    related = [each for note in read_notes(entry.page).on(entry.names[0]) for each in note.examples]
    page, example = min(calling, key=lambda found: (found[1] not in related, found[0] != entry.page))
    owner = written(example.owner)
    return f"Example: under [`{owner}`]({page}.md#{owner.replace('.', '').lower()})."


def _entry_text(entry: Entry) -> Iterator[str]:
    name = written(entry.names[0])
    yield f"### {name}\n\n`{name}{entry.signature}`"
    yield from filter(None, _description(entry))
    for example in _own_examples(entry):
        yield f"```python\n{example.program}\n```\n\n```text\n{example.run()}\n```"
    if not _own_examples(entry):
        yield _shared_example(entry)


def page_text(page: str, entries: list[Entry]) -> Iterator[str]:
    yield f"# {PAGE_TITLES[page]}\n\n<!-- {NOTICE} -->\n\n{read_notes(page).introduction}"
    sections = {
        title: list(members) for title, members in itertools.groupby(entries, lambda entry: entry.section)
    }
    rows = ["| Section | Operations |\n|---|---|"]
    for title, members in sections.items():
        names = [written(entry.names[0]) for entry in members]
        links = [f"[`{name.rpartition('.')[2]}`](#{name.replace('.', '').lower()})" for name in names]
        rows.append(f"| {title} | {' '.join(links)} |")
    yield "\n".join(rows)
    for title, members in sections.items():
        yield f"## {title}"
        for entry in members:
            yield from _entry_text(entry)


def _enum_description(name: str) -> Iterator[str]:
    (note,) = read_notes("enums").on(name)
    assert note.items.keys() == ENUMS[name].__members__.keys(), f"describe each member of {name}"
    summary, _, pictures = note.prose.partition("\n\n")
    yield summary
    rows = ["| Member | Meaning |\n|---|---|"]
    for meaning, members in itertools.groupby(note.items, note.items.get):
        rows.append(f"| {', '.join(f'`{member}`' for member in members)} | {meaning} |")
    yield "\n".join(rows)
    yield pictures


def enums_text() -> Iterator[str]:
    yield f"# Enums\n\n<!-- {NOTICE} -->\n\n{read_notes('enums').introduction}"
    for name in sorted(ENUMS):
        yield f"## pl.{name}"
        yield from filter(None, _enum_description(name))


def index_text(by_page: dict[str, list[Entry]]) -> Iterator[str]:
    notes = read_notes("README")
    yield f"# Reference\n\n<!-- {NOTICE} -->\n\n{notes.introduction}\n\n| Page | Entries | Examples |\n|---|---|---|"
    for page, title in PAGE_TITLES.items():
        examples = sum(home == page for home, _ in all_examples())
        yield f"| [{title}]({page}.md) | {len(by_page[page])} | {examples} |"
    yield f"| [Enums](enums.md) | {len(ENUMS)} | |"
    (note,) = notes.on("Dtypes")
    yield f"\n## Dtypes\n\n{note.prose}\n\n| Dtype | Bits | Meaning |\n|---|---|---|"
    for dtype in DTYPES:
        yield f"| `pl.DT_{dtype.name}` | {dtype.bits()} | {note.items[dtype.name]} |"


def _literal(paragraphs: list[str]) -> str:
    """An editor cannot follow links between pages."""
    return repr(re.sub(r"\[(`[^`]*`|[\w ]+)\]\([\w./#-]+\)", r"\1", "\n\n".join(filter(None, paragraphs))))


def docstring(entry: Entry) -> str:
    examples = [f"```python\n{example.body}\n```" for example in _own_examples(entry) if example.body]
    return _literal([*_description(entry), *(examples or [_shared_example(entry)])])


def enum_docstring(name: str) -> str:
    return _literal(list(_enum_description(name)))


def member_docstring(name: str, member: str) -> str:
    return _literal([read_notes("enums").on(name)[0].items[member]])
