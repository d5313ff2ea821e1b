"""Writes the type stub and the reference pages. Run it with `make reference`."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from .entries import entries
from .pages import enums_text, index_text, page_text
from .stub import stub_text

STUB = Path("python/pypto_pro/language/__init__.pyi")
REFERENCE = Path("docs/reference")


def generated_files() -> dict[Path, str]:
    """The text of each file, by its path from the root of the repository."""
    all_entries = entries()
    by_page = defaultdict(list)
    for entry in all_entries:
        by_page[entry.page].append(entry)
    files = {REFERENCE / f"{page}.md": "\n\n".join(page_text(page, by_page[page])) for page in by_page}
    files[REFERENCE / "README.md"] = "\n".join(index_text(by_page))
    files[REFERENCE / "enums.md"] = "\n\n".join(enums_text())
    files[STUB] = "\n".join(stub_text(all_entries))
    return {path: text + "\n" for path, text in files.items()}
