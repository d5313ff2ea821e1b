"""The ways to run a kernel, which must all leave the same bits."""

import contextlib
import os
import random
import re
from pathlib import Path
from unittest import mock

import numpy as np

import pypto_pro
from pypto_pro import _core
from support.simt import define

BLOCKS = 3
LARGE_BYTES = 2**26
SOURCES = Path(__file__).parents[2] / "src"
PASSES = sorted(set(re.findall(r'"([\w-]+)", \w+, kOptional', (SOURCES / "opt" / "passes.cpp").read_text())))
OPTIMISATIONS = PASSES + sorted(
    {
        name
        for path in SOURCES.rglob("*.cpp")
        for name in re.findall(r'(?:enables|is_switched_on)\("([\w-]+)"\)', path.read_text())
    }
)


def in_large_storage(array):
    """An aligned copy, in a storage so large that stores to it go past the caches."""
    storage = np.zeros(LARGE_BYTES, np.uint8)
    copy = storage[-storage.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def _ways(seed):
    """Each seed goes without one optimisation, so they take turns."""
    rng = random.Random(seed)
    best, isas = _core.active_isa(), _core.usable_isas()
    yield "interpreter", "", best, 1
    yield "jit", "", best, 2
    yield (
        "jit",
        [*OPTIMISATIONS, "all"][seed % (len(OPTIMISATIONS) + 1)],
        rng.choice(isas),
        rng.choice([1, 3]),
    )
    yield "interpreter", "", rng.choice(isas), 3


@contextlib.contextmanager
def running(engine, without, isa, host_threads):
    settings = {"ENGINE": engine, "JIT_WITHOUT": without, "THREADS": str(host_threads)}
    before = _core.active_isa()
    _core.use_isa(isa)
    try:
        with mock.patch.dict(os.environ, {f"PYPTO_PRO_{name}": value for name, value in settings.items()}):
            yield
    finally:
        _core.use_isa(before)


def _outcome(kernel, arguments):
    try:
        kernel[None, BLOCKS](**arguments)
    except pypto_pro.KernelFault as fault:
        # Which block gets there first, and what the others have written by then, is left open.
        arguments = {"fault": fault.findings[0].code}
    return {name: np.array(value) for name, value in arguments.items()}


def compare(seed, text, launches, expected=None):
    """Runs the text's `kernel` in each way, on each set of arguments that `launches(seed)` yields.

    `expected` lists what each launch leaves in its arguments. By default that is what the first way leaves.
    """
    for way in _ways(seed):
        with running(*way):
            kernel = define(text)["kernel"]
            outcomes = [_outcome(kernel, arguments) for arguments in launches(seed)]
        expected = expected or outcomes
        for number, (actual, wanted) in enumerate(zip(outcomes, expected, strict=True)):
            where = f"{way}, in launch {number},"
            assert actual.keys() == wanted.keys(), (
                f"{where} differs in whether it faults: {actual.get('fault')}"
            )
            for name, array in actual.items():
                same = array.tobytes() == wanted[name].tobytes()
                assert same, (
                    f"{where} differs in {name}, at {np.argwhere(array != wanted[name])[:4].tolist()}"
                )
    return "faulted" if any("fault" in outcome for outcome in expected) else "ran"
