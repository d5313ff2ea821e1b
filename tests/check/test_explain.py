import pathlib
import re
import runpy

import pytest

import pypto_pro
from pypto_pro._check.codes import CODES, explanation
from pypto_pro._cli import main

ROOT = pathlib.Path(__file__).parents[2]
GUIDE = (ROOT / "docs/guides/checking.md").read_text()


def findings_of(script, path, **options):
    path.write_text(script)
    with pypto_pro.checking(**options) as report:
        try:
            runpy.run_path(str(path))
        except pypto_pro.KernelFault as fault:
            assert fault.findings[0] in report.findings
    assert report.launches >= 1
    return report.findings


@pytest.mark.filterwarnings("ignore:block_dim")
@pytest.mark.parametrize("code", CODES)
def test_the_wrong_example_has_the_finding_and_the_cured_one_has_none(code, tmp_path):
    explained = explanation(code)
    severity, meaning = re.search(rf"^\|[^|]*`{code}`[^|]*\| (\w+) \|(.*)", GUIDE, re.M).groups()
    options = {"notes": severity == "note", "numerics": "--numerics" in meaning}
    found = findings_of(explained.wrong, tmp_path / "wrong.py", **options)
    assert severity == explained.severity
    assert (code, severity) in {(finding.code, finding.severity) for finding in found}
    assert list(map(str, findings_of(explained.cured, tmp_path / "cured.py", **options))) == []


def test_every_code_in_the_source_is_explained():
    call = r'(?:fault\(|Severity::\w+,\s*)"([a-z-]+)"|"([a-z-]+)",\s*Severity::'
    sources = (ROOT / "src").rglob("*.cpp")
    used = {"".join(match) for source in sources for match in re.findall(call, source.read_text())}
    assert len(used) > 10
    assert used <= CODES.keys()


def test_explain_prints_both_examples(capsys):
    assert main(["explain", "pipe-race"]) == 0
    wrong, cured = capsys.readouterr().out.split("Wrong:")[1].split("Cured:")
    assert "sync_src" in cured
    assert "sync_src" not in wrong


def test_explain_alone_lists_the_codes(capsys):
    assert main(["explain"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(CODES)


@pytest.mark.parametrize(
    ("typed", "nearest"),
    [("pipe-rase", "pipe-race"), ("race", "core-race, pipe-race, stream-race, thread-race")],
)
def test_an_unknown_code_gets_the_nearest_ones(typed, nearest, capsys):
    assert main(["explain", typed]) == 2
    assert f"the nearest are {nearest}" in capsys.readouterr().err
