import json
import runpy
import subprocess
import sys
from pathlib import Path

import coverage
import pytest

SCRIPT = Path(__file__).parent / "scripts" / "paths.py"
LINES = SCRIPT.read_text().splitlines()
FIRST = LINES.index("# From here on both are compared.")


def compared(report):
    (file,) = json.loads(report.read_text())["files"].values()
    lines = {key: [n for n in file[key] if n > FIRST] for key in ("executed_lines", "missing_lines")}
    arcs = {
        key: [arc for arc in file.get(key, ()) if arc[0] > FIRST]
        for key in ("executed_branches", "missing_branches")
    }
    return lines | arcs


def measured(folder, monkeypatch, *argv, branch=True):
    monkeypatch.setattr(sys, "argv", ["paths.py", *map(str, argv)])
    measurement = coverage.Coverage(data_file=None, branch=branch, include=[str(SCRIPT)], config_file=False)
    with measurement.collect():
        runpy.run_path(str(SCRIPT))
    assert measurement.get_data().measured_files() == {str(SCRIPT)}
    measurement.json_report(outfile=str(folder / "report.json"))
    return compared(folder / "report.json")


@pytest.mark.parametrize("sizes", [[0], [1], [2], [3], [5], [9], [0, 3, 9]], ids=str)
def test_a_kernel_counts_as_the_same_code_does_in_python(sizes, engine, tmp_path, monkeypatch):
    expected = measured(tmp_path, monkeypatch, "plain", *sizes)
    assert expected["executed_branches"] and expected["missing_lines"]
    assert measured(tmp_path, monkeypatch, "kernel", *sizes) == expected


def test_lines_count_without_branches(tmp_path, monkeypatch):
    expected = measured(tmp_path, monkeypatch, "plain", 3, branch=False)
    assert measured(tmp_path, monkeypatch, "kernel", 3, branch=False) == expected


def test_coverage_run(tmp_path, monkeypatch):
    for command in (
        ["run", "--branch", f"--include={SCRIPT}", SCRIPT, "kernel", "3"],
        ["json", "-o", "run.json"],
    ):
        subprocess.run([sys.executable, "-m", "coverage", *command], cwd=tmp_path, check=True)
    assert compared(tmp_path / "run.json") == measured(tmp_path, monkeypatch, "plain", 3)


def test_pytest_cov_gives_each_test_its_lines(tmp_path):
    (tmp_path / "paths.py").write_text(SCRIPT.read_text().replace("sys.argv[2:]", "()"))
    tests = (f"def test_{n}():\n    kernel(np.zeros(64, np.int64), {n})\n" for n in (0, 1))
    (tmp_path / "test_it.py").write_text("from paths import kernel, np\n" + "".join(tests))
    options = ["--cov=paths", "--cov-branch", "--cov-context=test", "-p", "no:hypothesispytest"]
    subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, check=True)
    data = coverage.CoverageData(str(tmp_path / ".coverage"))
    data.read()
    contexts = data.contexts_by_lineno(str(tmp_path / "paths.py"))
    assert contexts[LINES.index("        out[1] = 1") + 1] == ["test_it.py::test_0|run"]
    assert len(contexts[LINES.index("        out[0] = total") + 1]) == 2
