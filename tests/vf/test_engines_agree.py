"""Seeded random vector functions must leave the same bytes under both engines, whatever the JIT optimises."""

import os

import numpy as np
import pytest

from support import random_registers
from support.unified_buffer import run

SEEDS = int(os.environ.get("PYPTO_PRO_FUZZ_SEEDS", "24"))
SWITCHES = ["", "lockstep", "rare-values", "peel-tails", "loose-nans", "", "float-facts", "all"]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_function(seed, tmp_path, monkeypatch):
    text = random_registers.program(seed)
    body = random_registers.imported(text, tmp_path / f"program_{seed}.py").body
    monkeypatch.setenv("PYPTO_PRO_JIT_WITHOUT", SWITCHES[seed % len(SWITCHES)])
    for count in (200, 37):
        results = []
        for engine in ("interpreter", "jit"):
            monkeypatch.setenv("PYPTO_PRO_ENGINE", engine)
            results.append(run(body, "UINT8", count, random_registers.awkward_bytes(seed)))
        np.testing.assert_array_equal(*results, err_msg=text)
