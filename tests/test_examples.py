"""Each example checks its own results, so running it is the test."""

import runpy
from pathlib import Path

import pytest

from support.host import python

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
WITH_TORCH = [path for path in EXAMPLES if "import torch" in path.read_text()]


@pytest.mark.parametrize("example", sorted({*EXAMPLES} - {*WITH_TORCH}), ids=lambda path: path.stem)
def test_example_runs(example, engine, monkeypatch):
    monkeypatch.syspath_prepend(example.parent)
    runpy.run_path(str(example), run_name="__main__")


@pytest.mark.parametrize("script", WITH_TORCH, ids=lambda path: path.stem)
def test_example_with_torch_runs(script, tmp_path):
    python(script, cwd=tmp_path)
