import pathlib
import re
import runpy

import pytest

import pypto_pro
from pypto_pro._check.codes import CODES

GUIDE = (pathlib.Path(__file__).parents[2] / "docs/guides/checking.md").read_text()


def test_the_walk_through(tmp_path):
    racy, cure = re.findall(r"```python\n(.*?)```", GUIDE, re.S)[:2]
    script = tmp_path / "square.py"
    script.write_text(racy)
    with pypto_pro.checking() as report:
        runpy.run_path(str(script))
    assert any(f"{finding.message} ({finding.count} times)" in GUIDE for finding in report.errors)
    with pypto_pro.schedule(1), pytest.raises(AssertionError):
        runpy.run_path(str(script))

    store = "pl.store(out, row, [i, 0])\n"
    cured = tmp_path / "cured.py"
    cured.write_text(racy.replace(store, store + cure))
    with pypto_pro.checking() as report, pypto_pro.schedule(1):
        runpy.run_path(str(cured))
    assert not report.findings


def test_every_code_has_a_row():
    assert [code for code in CODES if f"`{code}`" not in GUIDE] == []
