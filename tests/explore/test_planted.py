"""A sample of `python -m benchmarks.exploring`, and a short search of each example."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(*command):
    done = subprocess.run([sys.executable, "-m", *command], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_bugs_of_each_kind_are_found_and_shrunk_and_their_twins_pass():
    names = [
        "third_slot",
        "hangs",
        "lone_row",
        "from_the_host",
        "two_dimensional",
        "static",
        "unrolled",
        "left_over",
    ]
    table = run("benchmarks.exploring", "--seeds=1", "--no-hypothesis", *names)
    rows = [line.split(" | ") for line in table.splitlines()[2:] if "**" not in line]
    assert {row[1] for row in rows} == {"tile", "register", "SIMT", "Cube"}
    for _, _, share, _, found, small, _, _, twin, _ in rows:
        assert float(share.rstrip("%")) < 0.3
        assert (found, small, twin) == ("1", "1", "1"), table


def test_the_examples_pass_at_other_shapes():
    assert run("benchmarks.exploring_examples", "--runs=8") == ""
