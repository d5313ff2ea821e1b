"""A few seeds of each fuzzer; `make fuzz` goes on from a random one."""

from pathlib import Path

import pytest

from support.host import python


@pytest.mark.parametrize(
    ("fuzzer", "count"),
    [
        ("kernels", 18),
        ("simt", 12),
        ("waits", 12),
        ("staging", 14),
        ("sweeps", 14),
        ("floats", 10),
        ("loops", 24),
        ("cube", 13),
        ("joins", 80),
        ("structs", 20),
        ("calls", 450),
        ("mutants", 100),
    ],
)
def test_the_first_seeds(fuzzer, count):
    summary = python(
        "-m", "fuzz", fuzzer, "--seed=0", f"--count={count}", cwd=Path(__file__).parents[1]
    ).stdout
    tally = {
        verdict: int(n)
        for n, verdict in (part.split(" ", 1) for part in summary.splitlines()[0].split(": ")[1].split(", "))
    }
    # A generator whose kernels are all refused would find nothing.
    assert sum(tally.values()) == count and tally["ran"] > count / 10, summary
