import runpy
from pathlib import Path

import numpy as np
import pytest

import pypto_pro
from support import assert_same_bits

attention = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "flash_attention.py"))[
    "flash_attention"
]
OPERANDS = np.random.default_rng(1).standard_normal((3, 3, 384, 128)).astype(np.float16)


def attend(blocks, causal):
    out = np.empty_like(OPERANDS[0])
    attention[None, blocks](*OPERANDS, out, causal)
    return out


@pytest.mark.parametrize("causal", [True, False])
def test_agrees_with_torch(causal, engine):
    import torch

    expected = torch.nn.functional.scaled_dot_product_attention(
        *torch.from_numpy(OPERANDS).float(), is_causal=causal
    )
    np.testing.assert_allclose(attend(32, causal), expected.numpy(), rtol=2e-3, atol=2e-3)


def test_bits_do_not_depend_on_threads_or_blocks(monkeypatch):
    results = []
    for threads, blocks in ("1", 32), ("2", 32), ("2", 2):
        monkeypatch.setenv("PYPTO_PRO_THREADS", threads)
        results.append(attend(blocks, True))
    assert_same_bits(results[1], results[0])
    assert_same_bits(results[2], results[0])


def test_is_correctly_synchronised():
    with pypto_pro.checking() as report:
        attend(2, True)
    assert not report.findings
