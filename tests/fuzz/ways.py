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
OPTIMISATIONS = sorted(
    {
        name
        for path in (Path(__file__).parents[2] / "src").rglob("*.cpp")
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
    """The first is the reference. Each seed goes without one optimisation, so they take turns."""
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
def _running(engine, without, isa, host_threads):
    settings = {"ENGINE": engine, "JIT_WITHOUT": without, "THREADS": str(host_threads)}
    before = _core.active_isa()
    _core.use_isa(isa)
    try:
        with mock.patch.dict(os.environ, {f"PYPTO_PRO_{name}": value for name, value in settings.items()}):
            yield
    finally:
        _core.use_isa(before)


def _results(kernel, launches):
    results = {}
    for number, arguments in enumerate(launches):
        try:
            kernel[None, BLOCKS](**arguments)
        except pypto_pro.KernelFault as fault:
            # Which block gets there first, and what the others have written by then, is left open.
            arguments = {"fault": fault.findings[0].code}
        results |= {f"{name} of launch {number}": np.asarray(value) for name, value in arguments.items()}
    return results


def compare(seed, text, launches):
    """Runs the text's `kernel` in each way, on each set of arguments that `launches(seed)` yields."""
    expected = None
    for way in _ways(seed):
        with _running(*way):
            actual = _results(define(text)["kernel"], launches(seed))
        expected = expected or actual
        assert actual.keys() == expected.keys(), f"only one of the interpreter and {way} faults"
        for name, array in actual.items():
            same = array.tobytes() == expected[name].tobytes()
            assert same, f"{way} differs in {name}, at {np.argwhere(array != expected[name])[:4].tolist()}"
    return "faulted" if any(name.startswith("fault") for name in expected) else "ran"
