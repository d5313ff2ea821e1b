"""Explores every example whose kernel takes more than one shape.

python -m benchmarks.exploring_examples [--runs N] [NAME ...]
"""

from __future__ import annotations

import argparse
import contextlib
import io
import runpy
import sys
from pathlib import Path
from unittest import mock

import pypto_pro

_CORES = [1, 3, 8, 32]
# The keywords of each example's `main`. Where an example says that it needs whole tiles, the range has that step.
DOMAINS = {
    "convolution": {
        "inputs": range(1, 141),
        "outputs": range(1, 261),
        "height": range(1, 11),
        "width": range(1, 65),
    },
    "flash_attention": {"heads": range(1, 4), "tokens": range(128, 641, 128), "cores": _CORES},
    "flash_attention_pipelined": {"heads": range(1, 4), "tokens": range(128, 641, 128), "cores": _CORES},
    "fp8_quantisation": {"rows": range(1, 301), "cores": _CORES},
    "fused_gemm": {"rows": range(1, 601), "cols": range(128, 385, 128), "cores": _CORES},
    "layer_norm": {"rows": range(1, 101), "cols": range(1, 1025), "cores": _CORES},
    "matmul": {"m": range(1, 401), "k": range(1, 301), "n": range(1, 601), "cores": _CORES},
    "matmul_int8": {"rows": range(1, 601), "cores": _CORES},
    "matmul_mx": {"depth": range(128, 1025, 128)},
    "matmul_silu": {"rows": range(1, 1001), "cores": _CORES},
    "register_softmax": {"rows": range(1, 201), "columns": range(1, 1025), "cores": _CORES},
    "rotary_embedding": {"tokens": range(1, 1001), "cores": _CORES},
    "simt_block_scan": {"rows": range(1, 41), "cores": _CORES},
    "simt_gather": {"rows": range(1, 301), "cols": range(1, 131), "cores": _CORES},
    "simt_hash_table": {"count": range(1, 9001), "cores": _CORES},
    "simt_histogram": {"size": range(1, 20001), "cores": _CORES},
    "simt_sparse_matvec": {"height": range(1, 101), "width": range(1, 1501)},
    "simt_stream_compaction": {"size": range(1, 20001), "cores": _CORES},
    "simt_with_registers": {"rows": range(1, 41), "cores": _CORES},
    "top_k": {"rows": range(1, 101), "cores": _CORES},
    "work_queue": {"segments": range(1, 101), "cores": _CORES},
}


def explore(name: str, runs: int) -> None:
    folder = Path(__file__).parents[1] / "examples"
    with mock.patch.object(sys, "path", [str(folder), *sys.path]):  # some import others
        example = runpy.run_path(str(folder / f"{name}.py"))
    with contextlib.redirect_stdout(io.StringIO()):
        pypto_pro.explore(**DOMAINS[name], max_runs=runs)(example["main"])()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(DOMAINS))
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    status = 0
    for name in options.names:
        print(f"== {name}", file=sys.stderr)
        try:
            explore(name, options.runs)
        except pypto_pro.Counterexample as failure:
            if isinstance(failure, KeyboardInterrupt):
                raise
            print(failure, file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
