"""Every example against a float64 reference, as it is and with mistakes planted in its text."""

import importlib
import re
from pathlib import Path

import numpy as np
import pytest

import pypto_pro
from support.sources import import_source

EXAMPLES = Path(__file__).parents[2] / "examples"


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def attention(q, k, v, out, *_):
    scores = q @ k.swapaxes(1, 2) / np.sqrt(q.shape[2])
    return {3: softmax(np.where(np.tri(q.shape[1], dtype=bool), scores, -np.inf)) @ v}


def rotated(x, cos, sin, out):
    first, second = np.hsplit(x, 2)
    return {3: np.hstack([first * cos - second * sin, second * cos + first * sin])}


def scaled_to_fp8(x, codes, scales):
    exact = np.abs(x).max(1, keepdims=True).clip(1e-4) / 448
    return {1: x / exact, 2: exact.T}


def requantised(x, weights, bias, words, out):
    scales = (words.astype(np.int64) & 0xFFFFFFFF).astype(np.uint32).view(np.float32)
    return {4: np.clip(np.rint((x @ weights.T + bias) * scales), -128, 127)}


def counted_keys(keys, table, counts):
    return {2: (keys[:, None] == table).sum(0)}


# For those whose own reference is not in float64, or is not held against an argument as it stands: from the
# arguments after the launch, in float64, to some of them by position.
REFERENCES = {
    "flash_attention": attention,
    "flash_attention_pipelined": attention,
    "fp8_quantisation": scaled_to_fp8,
    "matmul_int8": requantised,
    "register_softmax": lambda x, y: {1: softmax(x)},
    "rotary_embedding": rotated,
    "simt_hash_table": counted_keys,
    "simt_stream_compaction": lambda x, kept, count: {1: kept, 2: np.array([(x > 0).sum()])},
    "simt_with_registers": lambda table, ids, weights, out: {3: np.exp(table[ids.astype(int)]) * weights},
}
SMALLER = {
    "convolution": {"inputs": 20, "outputs": 40, "height": 5},
    "flash_attention": {"heads": 1, "tokens": 256},
    "flash_attention_pipelined": {"heads": 1, "tokens": 256},
    "fused_gemm": {"rows": 130},
    "layer_norm": {"rows": 9},
    "matmul": {"m": 130, "n": 270},
    "matmul_int8": {"rows": 130},
    "register_softmax": {"rows": 19},
    "rotary_embedding": {"tokens": 70},
    "simt_hash_table": {"count": 2000},
    "simt_histogram": {"size": 5000},
    "simt_stream_compaction": {"size": 5001},
}
# The transformer block launches the others' kernels, with torch's own rounding between them.
NAMES = sorted({path.stem for path in EXAMPLES.glob("*.py")} - {"transformer_block"})


def outputs_of(name, module, monkeypatch):
    """Runs it. Returns the recording, and each output with its reference."""
    pairs = []
    with monkeypatch.context() as patch, pypto_pro.recording() as run:
        for check in ("assert_allclose", "assert_array_equal"):
            patch.setattr(np.testing, check, lambda out, expected, **_: pairs.append((out, expected)))
        module.main(**SMALLER.get(name, {}))
    if name in REFERENCES:
        given = run._recorder.launches[-1].arguments
        exact = REFERENCES[name](*(np.asarray(each, np.float64) for each in given))
        pairs = [(given[position], expected) for position, expected in exact.items()]
    return run, pairs


@pytest.mark.parametrize("name", NAMES)
def test_an_example_is_explained(name, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    run, pairs = outputs_of(name, importlib.import_module(name), monkeypatch)
    assert pairs and run._recorder.core.verify() == []
    for out, expected in pairs:
        compared = run.compare(out, np.asarray(expected, np.float64))
        assert compared and "Without any rounding" not in str(compared) and "judged" not in str(compared)
        middle = tuple(size // 3 for size in out.shape)
        assert run.why(out, middle).value == out[middle]


MISTAKES = {
    "flash_attention": [
        ("HEAD**-0.5", "(HEAD + 4)**-0.5"),
        ("vf.lt(query", "vf.le(query"),
        ("MASKED = -1e30", "MASKED = -30.0"),
    ],
    "fp8_quantisation": [
        ("vf.abs(x, everything)", "x"),
        ("vf.full(1e-4", "vf.full(1e-2"),
        ("vf.full(LARGEST_FP8", "vf.full(447.0"),
    ],
    "layer_norm": [
        ("average_lanes(mean, cols)", "average_lanes(mean, cols - 20)"),
        ("average_lanes(variance, cols)", "average_lanes(variance, cols + 24)"),
        ("variance, EPSILON", "variance, 0.1"),
        ("x = vf.sub(x, mean, live)\n", "x = vf.sub(x, mean, everything)\n"),
    ],
    "matmul": [
        ("pl.min(TILE_K, k - step)", "pl.min(TILE_K, k - step - 1)"),
        ("if step == 0", "if step <= TILE_K"),
    ],
    "matmul_int8": [(" | SIGNED_OUTPUT, out", ", out")],
    "register_softmax": [
        ("total = vf.full(0.0)", "total = vf.full(1e-5)"),
        ("value, peak, mask)", "value, peak, every)"),
    ],
    "simt_sparse_matvec": [("total = 0.0", "total = 1e-6"), ("[row + 1], 32", "[row + 1] - 1, 32")],
}


@pytest.mark.parametrize(
    ("name", "old", "new"), [(name, *each) for name, all in MISTAKES.items() for each in all]
)
def test_a_mistake_in_an_example_is_not_explained(name, old, new, tmp_path, monkeypatch):
    text = (EXAMPLES / f"{name}.py").read_text()
    assert len(re.findall(re.escape(old), text)) == 1
    run, pairs = outputs_of(name, import_source(tmp_path, text.replace(old, new)), monkeypatch)
    assert not all(run.compare(out, expected) for out, expected in pairs)
