"""Makes a whole program of an example's three parts, and runs it."""

from __future__ import annotations

import contextlib
import functools
import io
import re
import runpy
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_WIDTH = 100
_TILE_SPACING = 0x1000
_IMPORTS = {
    r"\bcontextlib\.": "import contextlib",
    r"\bio\.": "import io",
    r"\bmath\.": "import math",
    r"\bml_dtypes\.": "import ml_dtypes",
    r"\bnp\.": "import numpy as np",
    r"\btorch\.": "import torch",
    r"\bspecial\.": "from scipy import special",
    r"\bpypto_pro\.": "import pypto_pro",
    r"\bpl\.": "import pypto_pro.language as pl",
    r"\bvf\.": "from pypto_pro.language import Vf as vf",
}
_CUBE_TILES = """\
Space = pl.MemorySpace


def tile(shape, dtype, space, address, mutex, layout=None):
    tile_type = pl.TileType(shape, dtype, space, layout=layout)
    return pl.make_tile_group(type=tile_type, addrs=address, mutex_ids=[mutex]).next()"""
_SMALL_FLOATS = {"bfloat16": "BF16", "float8_e4m3fn": "FP8E4M3FN", "float8_e8m0fnu": "FP8E8M0"}


def _imports(code: str) -> str:
    return "\n".join(line for use, line in _IMPORTS.items() if re.search(use, code))


def _type_of(array: Any) -> str:
    name = _SMALL_FLOATS.get(array.dtype.name) or array.dtype.name.replace("float", "fp").upper()
    return f"{list(array.shape)}, pl.DT_{name}"


def _function(decorator: str, name: str, parameters: list[str], body: str) -> str:
    header = f"def {name}({', '.join(parameters)}):"
    if len(header) > _WIDTH:
        header = f"def {name}(\n" + "".join(f"    {each},\n" for each in parameters) + "):"
    return f"@{decorator}\n{header}\n{textwrap.indent(body, '    ')}"


def _section(side: str, body: str) -> str:
    return f"with pl.section_{side}():\n{textwrap.indent(body, '    ')}"


def _through_tiles(arrays: dict[str, Any], inputs: list[str], outputs: list[str], body: str) -> Iterator[str]:
    for number, (name, array) in enumerate(arrays.items()):
        place = f"addrs={number * _TILE_SPACING:#06x}, mutex_ids=[{number}]"
        yield f"{name} = pl.make_tile_group(type=pl.TileType({_type_of(array)}), {place}).next()"
    loads = [f"pl.load({name}, {name}_gm, [0, 0])" for name in inputs]
    stores = [f"pl.store({name}_gm, {name}, [0, 0])" for name in outputs]
    yield _section("vector", "\n".join([*loads, body, *stores]))


def _prints(arrays: dict[str, Any], outputs: list[str]) -> Iterator[str]:
    for name in outputs:
        separator = r', sep="\n"' * (arrays[name].size > arrays[name].shape[-1])
        yield f"print({name})" if len(outputs) == 1 else f'print("{name}:", {name}{separator})'


@dataclass(frozen=True)
class Example:
    owner: str
    """The operation in whose entry it stands."""
    frame: str
    """`KIND[COUNT] INPUTS > OUTPUTS`, or nothing for a program that is written out."""
    text: str

    @property
    def body(self) -> str:
        """The lines that are its point."""
        return self.text.split("---\n")[1].strip() if self.frame else ""

    def _framed(self) -> str:
        setup, body, checks = (part.strip() for part in self.text.split("---\n"))
        head, _, written = self.frame.partition(">")
        (style, *inputs), outputs = head.split(), written.split()
        kind, _, count = style.rstrip("]").partition("[")
        scope: dict[str, Any] = {}
        exec(f"{_imports(setup)}\n{setup}", scope)
        arrays = {name: scope[name] for name in (*inputs, *outputs)}
        names, parts = ", ".join(arrays), [setup]
        if kind == "cube":
            parts.append(_CUBE_TILES)
        elif kind == "registers":
            parts.append(_function("pl.vector_function", "compute", list(arrays), body))
            kind, body = "tiles", f"compute({names})"
        elif kind == "threads":
            decorator = f'pl.vector_function(mode="simt", max_threads={count})'
            parts.append(_function(decorator, "compute", list(arrays), body))
            kind, body, count = "vector", f"compute[{count}]({names})", ""
        if kind == "tiles":
            body = "\n".join(_through_tiles(arrays, inputs, outputs, body))
        elif kind != "kernel":
            body = _section(kind, body)
        suffix = "_gm" * (kind == "tiles")
        parameters = [f"{name}{suffix}: pl.Tensor[{_type_of(array)}]" for name, array in arrays.items()]
        parts.append(_function("pl.jit", "kernel", parameters, body))
        launch = f"kernel{f'[None, {count}]' * bool(count)}({names})"
        parts.append("\n".join([launch, *(() if "print(" in checks else _prints(arrays, outputs)), checks]))
        return "\n\n\n".join(parts)

    @functools.cached_property
    def program(self) -> str:
        code = self._framed() if self.frame else self.text.strip()
        return f"{_imports(code)}\n\n{code}"

    def run(self) -> str:
        """Returns what it prints."""
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()) as printed:
            path = Path(folder, f"{self.owner}.py")
            path.write_text(self.program, encoding="utf-8")
            runpy.run_path(str(path))
        return "\n".join(line.rstrip() for line in printed.getvalue().splitlines())
