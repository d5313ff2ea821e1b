"""What `check` concludes: its exit status, incomplete runs, child processes and `ignore` comments."""

import json
import os
import runpy
import subprocess
import sys

import pytest

import pypto_pro
from pypto_pro._check.codes import CODES, explanation
from support.host import in_forked_children, python, write_program

RACE = explanation("pipe-race")


def check(folder, *arguments, status):
    return python("-m", "pypto_pro", "check", *arguments, cwd=folder, status=status)


def test_strict_fails_on_a_warning_and_not_on_a_note(tmp_path):
    check(tmp_path, "--strict", write_program(tmp_path, explanation("raised-flag").wrong), status=3)
    script = write_program(tmp_path, explanation("unused-slot").wrong)
    assert "1 note" in check(tmp_path, "--strict", "--notes", script, status=0).stderr


@pytest.mark.parametrize(
    ("script", "status", "gap"), [("pass", 3, "launched no kernel"), (RACE.cured + "exit(5)", 5, "status 5")]
)
def test_an_incomplete_check_does_not_look_clean(script, status, gap, tmp_path):
    script = write_program(tmp_path, script)
    shown = check(tmp_path, "-o", "report.txt", script, status=status).stderr
    for text in (shown, (tmp_path / "report.txt").read_text()):
        assert gap in text and "no findings" not in text
    assert json.loads(check(tmp_path, "--format=json", script, status=status).stdout)["complete"] is False


def test_children_of_every_kind_join_one_report(tmp_path):
    write_program(tmp_path, RACE.wrong, name="racy.py")
    script = """
        import concurrent.futures, multiprocessing, os, runpy, subprocess, sys, time

        def launch(delay=0):
            time.sleep(delay)
            runpy.run_path(os.path.abspath("racy.py"))

        if __name__ == "__main__":
            if (child := os.fork()) == 0:
                sys.exit(launch())
            os.waitpid(child, 0)
            subprocess.run([sys.executable, "racy.py"])
            executor = concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            executor.submit(launch)  # and never shut down
            multiprocessing.get_context("spawn").Process(target=launch, args=(0.3,)).start()  # nor joined
    """
    done = check(tmp_path, "--format=json", write_program(tmp_path, script), status=3)
    report = json.loads(done.stdout)
    assert (report["launches"], report["complete"], done.stderr.count("pypto-pro check:")) == (4, True, 1)
    assert [(finding["code"], finding["count"]) for finding in report["findings"]] == [("pipe-race", 4)]


def test_nested_blocks_hear_of_children_with_their_own_options(tmp_path, monkeypatch):
    script = write_program(tmp_path, explanation("unused-slot").wrong)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    environment = dict(os.environ)
    with pypto_pro.checking() as outer, pypto_pro.checking(notes=True) as inner:
        python(script)
        in_forked_children(lambda: runpy.run_path(str(script)))
    assert (outer.summary(), inner.summary()) == ("no findings in 2 launches", "1 note in 2 launches")
    assert (os.environ, list(tmp_path.iterdir())) == (environment, [script])


def test_a_child_outlives_the_check(tmp_path):
    script = write_program(tmp_path, "import pypto_pro\nprint(flush=True)\ninput()", RACE.wrong)
    with pypto_pro.checking() as report:
        child = subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        child.stdout.readline()
    child.communicate(b"\n")
    assert (child.returncode, report.launches) == (0, 0)


@pytest.mark.parametrize(
    ("comment", "codes"),
    [
        ("pypto-pro: ignore", []),
        ("pypto-pro: ignore -- the row is dead", []),
        ("pypto-pro: ignore [core-race,pipe-race] since it is dead", []),
        ("pypto-pro：ignore【core-race，pipe-race】", []),
        ("pypto-pro: ignore［pipe-race］", []),
        ("pypto-pro: ignore【core-race】", ["pipe-race"]),
        ("pypto-pro would ignore this", ["pipe-race"]),
        ("pypto-pro: ignore[pipe-race, core-rase]", ["bad-ignore"]),
        *(
            (typed, ["pipe-race", "bad-ignore"])
            for typed in (
                "pypto-pro: ignore(pipe-race)",
                "pypto-pro: ignore pipe-race",
                "pypto-pro: ignore: pipe-race",
                "pypto-pro: ignore[pipe-race",
                "pypto-pro: ignore[pipe_race]",
                "pypto-pro: ignore[]",
                "pypto-pro: ignored",
                "pypto_pro: ignore",
            )
        ),
    ],
)
def test_an_ignore_comment_means_what_it_says(comment, codes, tmp_path):
    script, load = tmp_path / "kernel.py", "pl.load(row, x, [0, 0])"
    script.write_text(RACE.wrong.replace(load, f"{load}  # {comment}"), encoding="utf-8")
    with pypto_pro.checking() as report:
        runpy.run_path(str(script))
    assert [finding.code for finding in report.findings] == codes


def test_sarif_has_what_code_scanning_needs(tmp_path):
    ending = "import os\nos.chdir('/')\nos.system('echo from a child')\nraise RuntimeError"
    runs = []
    for blank_lines in ("", "\n\n"):
        script = write_program(tmp_path, blank_lines, RACE.wrong, ending)
        runs += json.loads(check(tmp_path, "--format=sarif", script, status=3).stdout)["runs"]
    rules, (result,) = runs[0]["tool"]["driver"]["rules"], runs[0]["results"]
    assert [rule["id"] for rule in rules] == list(CODES)
    assert all(0 < len(rule["fullDescription"]["text"]) <= 1024 and rule["help"]["text"] for rule in rules)
    assert rules[result["ruleIndex"]]["defaultConfiguration"] == {"level": "error"}
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "program.py"
    assert "elements [0, 0]" in result["message"]["text"] and result["message"]["text"].endswith("](1)")
    assert result["partialFingerprints"] == runs[1]["results"][0]["partialFingerprints"]
    assert runs[0]["invocations"][0]["executionSuccessful"] is False
