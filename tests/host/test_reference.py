"""The generated stub and reference pages."""

import ast
import re
import sys
from pathlib import Path

import jedi

import pypto_pro
import pypto_pro.language as pl
from pypto_pro import _core
from tools.reference import generated_files

ROOT = Path(__file__).parents[2]
STUB = ROOT / "python/pypto_pro/language/__init__.pyi"


def test_generated_files_are_up_to_date_and_their_examples_run_clean():
    with pypto_pro.checking() as report:
        generated = generated_files()
    assert report.launches > 150
    on_purpose = {("pto_assert.py", "assertion-failed"), ("trap.py", "trap")}
    assert {(Path(found.locations[0].file).name, found.code) for found in report.findings} == on_purpose
    on_disk = {
        path.relative_to(ROOT): path.read_text("utf-8") for path in [STUB, *ROOT.glob("docs/reference/*")]
    }
    stale = [str(path) for path in {*generated, *on_disk} if generated.get(path) != on_disk.get(path)]
    assert not stale, "run `make reference`"


def test_the_stub_is_valid_python_with_documented_functions():
    tree = ast.parse(STUB.read_text("utf-8"))
    compile(tree, STUB, "exec")
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    assert functions and all(map(ast.get_docstring, functions))


def test_a_summary_can_be_read_alone():
    """The pages are sorted, and an editor shows one summary at a time."""
    ops = [op for _, _, family in _core.op_families() for op in family if not op.internal]
    parameters = {op.names[0]: {name for param in op.params for name in param.names} for op in ops}
    for op in ops:
        assert not re.search(r"and below|of these", op.summary), op.names
        cited = [op.names[0], *re.findall(r"`([\w.]+)`", op.summary)]
        known = {"mode"} if op.names[0] == "simt.this_grid" else set()  # that of pl.jit
        known = known.union(*(parameters.get(name, ()) for name in cited))
        assert set(re.findall(r"`(\w+)=(?!=)", op.summary)) <= known, op.names


def test_an_editor_completes_names_and_shows_signatures(tmp_path, monkeypatch):
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path))
    # Jedi cannot read through the finder of an editable install, which a user's install does not have.
    monkeypatch.setattr(
        sys, "meta_path", [finder for finder in sys.meta_path if "editable" not in finder.__module__]
    )

    def typed(text):
        project = jedi.Project(tmp_path, sys_path=[ROOT / "python"])
        source = f"import pypto_pro.language as pl\n{text}"
        return jedi.Script(source, project=project, environment=jedi.InterpreterEnvironment())

    public = {name for name in vars(pl) if not name.startswith("_")}
    assert public <= {completion.name for completion in typed("pl.").complete()}
    assert "sync_src" in {completion.name for completion in typed("pl.system.").complete()}
    (signature,) = typed("pl.system.sync_src(").get_signatures()
    assert [param.name for param in signature.params] == ["set_pipe", "wait_pipe", "event_id"]
    assert pl.system.sync_src.__doc__ in signature.docstring()
    (hover,) = typed("pl.histogram").help()
    assert all(
        part in hover.docstring() for part in ("- `idx` (tile): UINT8", "| UINT32 | UINT8 |", "```python")
    )
    (hover,) = typed("pl.LoadDist").infer()
    assert "a a b b c c" in hover.docstring()
    (signature,) = typed("pl.TileType(").get_signatures()
    assert [param.name for param in signature.params][:3] == ["shape", "dtype", "target_memory"]
