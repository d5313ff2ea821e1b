"""`checking()`, `sanitizer=True` and `pypto-pro check`."""

import io
import json
import subprocess
import sys
import urllib.parse

import numpy as np
import pytest
from rich.console import Console

import pypto_pro
import pypto_pro.language as pl
from pypto_pro import _observers
from pypto_pro._check import terminal
from pypto_pro._check.codes import explanation
from support.checking import ROW, Floats, findings_of, random, zeros


def copy_rows(x: Floats, out: Floats, times: pl.DT_INT32):
    with pl.section_vector():
        row = pl.make_tile(ROW, addr=0)
        pl.load(row, x, [pl.get_block_idx(), 0])
        for _ in pl.range(times):
            pl.store(out, row, [pl.get_block_idx(), 0])


racy = pl.jit(copy_rows)


def test_checking_changes_no_result_and_merges_cores_iterations_and_launches():
    x, out = random(4, 64), zeros(4, 64)
    with pypto_pro.checking() as report:
        racy[None, 4](x, out, 3)
        racy[None, 2](x, out, 5)
    (finding,) = report.findings
    assert (finding.code, finding.count) == ("pipe-race", 4 * 3 + 2 * 5)
    assert report.summary() == "1 error in 2 launches"
    np.testing.assert_array_equal(out, x)


def test_a_million_faulty_accesses_are_one_finding():
    (finding,) = findings_of(racy[None, 4], random(4, 64), zeros(4, 64), 250_000)
    assert finding.count == 1_000_000


def test_a_fault_is_raised_and_collected_with_what_came_before():
    with pypto_pro.checking() as report, pytest.raises(pypto_pro.KernelFault):
        racy[None, 8](random(8, 64), zeros(4, 64), 1)
    assert [finding.code for finding in report.findings] == ["out-of-bounds", "pipe-race"]


def test_nested_blocks_each_get_the_findings():
    with pypto_pro.checking() as outer, pypto_pro.checking() as inner:
        racy(random(1, 64), zeros(1, 64), 1)
    assert outer.findings == inner.findings != []


def test_a_comment_silences_only_its_codes():
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            rows = pl.make_tile(pl.TileType([3, 64], pl.DT_FP32), addr=0)
            pl.load(rows, x, [0, 0])
            pl.store(out, rows[:1, :], [0, 0])  # pypto-pro: ignore[core-race, pipe-race]
            pl.store(out, rows[1:2, :], [1, 0])  # pypto-pro: ignore
            pl.store(out, rows[2:, :], [2, 0])  # pypto-pro: ignore[core-race]

    with pypto_pro.checking() as report:
        kernel(random(3, 64), zeros(3, 64))
    (finding,) = report.findings
    assert "[2, 0]" in finding.locations[0].source
    assert report.suppressed == 2


def test_the_sanitizer_warns_of_races_unless_a_block_collects_them():
    sanitized = pl.jit(sanitizer=True)(copy_rows)
    with pytest.warns(RuntimeWarning, match="pipe-race"):
        sanitized(random(1, 64), zeros(1, 64), 1)
    assert [finding.code for finding in findings_of(sanitized, random(1, 64), zeros(1, 64), 1)] == [
        "pipe-race"
    ]


def test_a_long_launch_shows_a_bar(monkeypatch):
    monkeypatch.setattr(terminal, "_SECONDS_BEFORE_PROGRESS", 0)
    screen = io.StringIO()
    checker = terminal.CheckerWithProgress(
        Console(file=screen, force_terminal=True), notes=False, numerics=False
    )
    with _observers.observing(checker):
        racy[None, 4](random(4, 64), zeros(4, 64), 50_000)
    assert "checking copy_rows" in screen.getvalue()


def check(folder, script, *options, name="kernel.py"):
    (folder / name).write_text(script)
    command = [sys.executable, "-m", "pypto_pro", "check", *options, name]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


RACE = explanation("pipe-race")
LOAD, STORE = (
    1 + [call in line for line in RACE.wrong.splitlines()].index(True) for call in ("pl.load", "pl.store")
)
ODD_NAME = '[bold red]{0}\x1b[2J "<b>.py'


@pytest.mark.parametrize(
    ("script", "status"),
    [
        (RACE.cured, 0),
        (RACE.cured + "raise SystemExit(7)", 7),
        (RACE.wrong + "assert False", 3),
        (explanation("raised-flag").wrong, 0),
        (explanation("deadlock").wrong, 3),
    ],
    ids=["silent", "own status", "error, then failure", "warning", "fault"],
)
def test_exit_status(script, status, tmp_path):
    assert check(tmp_path, script).returncode == status


def test_the_terminal_shows_both_lines_as_plain_text(tmp_path):
    script = RACE.wrong.replace("pl.load(row, x, [0, 0])", "pl.load(row, x, [0, 0])  # [/red] \x1b[31m")
    shown = check(tmp_path, script, name=ODD_NAME).stderr
    assert f"{LOAD} | pl.load(row, x, [0, 0])  # [/red] \\x1b[31m" in shown
    assert f'[bold red]{{0}}\\x1b[2J "<b>.py:{STORE}' in shown
    assert "\x1b" not in shown


def test_json_has_standard_output_to_itself(tmp_path):
    document = json.loads(
        check(tmp_path, RACE.wrong + "print('done')", "--format", "json", name=ODD_NAME).stdout
    )
    (finding,) = document["findings"]
    assert (document["version"], finding["code"], finding["severity"]) == (1, "pipe-race", "error")
    assert [(place["file"], place["line"]) for place in finding["locations"]] == [
        (str(tmp_path / ODD_NAME), line) for line in (STORE, LOAD)
    ]


def test_sarif(tmp_path):
    assert (
        check(
            tmp_path, RACE.wrong, "--format", "sarif", "-o", "out.sarif", "--schedule", "5", name=ODD_NAME
        ).returncode
        == 3
    )
    document = json.loads((tmp_path / "out.sarif").read_text())
    (result,) = document["runs"][0]["results"]
    places = [place["physicalLocation"] for place in result["locations"] + result["relatedLocations"]]
    assert (document["version"], result["ruleId"], result["level"]) == ("2.1.0", "pipe-race", "error")
    assert [place["region"]["startLine"] for place in places] == [STORE, LOAD]
    assert urllib.parse.unquote(places[0]["artifactLocation"]["uri"]) == ODD_NAME


def test_a_report_that_cannot_be_written_is_wrong_usage(tmp_path):
    outcome = check(tmp_path, RACE.wrong, "-o", "missing/report.txt")
    assert (outcome.returncode, "cannot write" in outcome.stderr) == (2, True)
