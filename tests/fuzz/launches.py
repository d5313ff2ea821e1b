"""Launches one compiled Vector program many times, and compares each launch with the interpreter's.

The code is specialised to the first launch, which is usually plain. Each later one changes a few things: shapes,
strides, aliasing or values. The guards must notice all that matters.
"""

import contextlib
import ctypes
import functools
import io
import mmap
import random
import re
import warnings
from dataclasses import dataclass, replace

import numpy as np

import pypto_pro
from fuzz.programs import OWNED_BYTES, TENSORS, width
from fuzz.ways import OPTIMISATIONS, PASSES, running
from pypto_pro import _core
from support.optimised import compiling
from support.simt import define
from support.tiles import NUMPY

LAUNCHES = 40
MOST_CORES = 4
# Stores to so large a storage go past the caches.
LARGE_BYTES = 2**25
AWKWARD = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1e-40, 6e-8, 2.5, -0.5, 88.7, 65504, 3e38]


@dataclass(frozen=True)
class Launch:
    rows: int
    columns: int
    trips: int = 3
    n: int = 1
    left: int = 0  # the columns of a tensor before those that are used, and after them
    right: int = 0
    blocks: int = 1
    threads: int = 1
    spare_rows: int = 0  # without any, the last transfer ends where the storage does
    sharing: tuple = ()  # a tensor, the one whose storage it lies in, and by how many elements it is shifted
    is_large: bool = False
    values: str = "normal"


def _change(launch, program, rng):
    pick, most = rng.choice, program.columns
    tensors = [f"{name}_{dtype.lower()}" for dtype in program.dtypes for name in TENSORS]
    shift = pick([0, 0, 0, 1, 8, 64, launch.columns, -8, -64, -launch.columns, launch.columns * launch.rows])
    dtype = pick(program.dtypes).lower()
    pair = pick([rng.sample(tensors, 2), [f"y_{dtype}", f"x_{dtype}"], [f"z_{dtype}", f"y_{dtype}"]])
    changes = [
        {"trips": pick([1, 2, 4, 0])},
        *[{"n": rng.randrange(1024)}] * 2,
        {"left": pick([0, 8, 32, 3]), "right": pick([0, 0, 32, 5])},
        {"blocks": pick([2, 2 if program.is_mixed else 4]), "threads": pick([1, 2, 3])},
        {"spare_rows": pick([0, 40, 40, -1])},
        {"is_large": True},
        {"values": pick(["normal", "awkward", "bits"])},
    ]
    if program.has_tails:
        changes.append({"rows": rng.randint(0 if rng.random() < 0.1 else 1, program.rows)})
        changes += [{"columns": pick([most, most // 2, most - 1, most - 8, 1, rng.randint(1, most)])}] * 2
    if not program.stores_alike:
        changes += [{"sharing": (*launch.sharing, (*pair, shift))}] * 2
    return replace(launch, **pick(changes))


def _launches(seed, program):
    rng = random.Random(~seed)
    first = Launch(
        program.rows,
        program.columns,
        n=rng.randrange(16),
        spare_rows=rng.choice([0, 40]) if program.oddness == 0 else 40,
        values=rng.choice(["normal", "awkward", "bits"]),
    )
    if program.stores_alike:
        first = replace(first, blocks=MOST_CORES, threads=2)
    for _ in range(rng.choice([0, 1, 2, 4])):
        first = _change(first, program, rng)
    yield first
    for _ in range(LAUNCHES - 1):
        yield functools.reduce(lambda old, _: _change(old, program, rng), range(rng.randint(1, 3)), first)


@functools.cache
def _fenced(_number):
    """Memory between two pages that no access survives."""
    memory = np.frombuffer(mmap.mmap(-1, LARGE_BYTES + 2 * mmap.PAGESIZE), np.uint8)
    for address in (memory.ctypes.data, memory.ctypes.data + mmap.PAGESIZE + LARGE_BYTES):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), mmap.PAGESIZE, 0) == 0
    return memoryview(memory[mmap.PAGESIZE : -mmap.PAGESIZE])


@functools.cache
def _noise(dtype, values):
    rng, count = np.random.default_rng(0), 2 * MOST_CORES * OWNED_BYTES // width(dtype)
    if values == "bits" or (NUMPY[dtype].kind in "iu" and values == "awkward"):
        return rng.integers(0, 256, count * width(dtype), np.uint8)
    numbers = rng.standard_normal(count) * 4
    if values == "awkward":
        numbers = np.where(rng.random(count) < 0.1, rng.choice(AWKWARD, count), numbers)
    with np.errstate(all="ignore"):
        return numbers.astype(NUMPY[dtype]).view(np.uint8)


def _arguments(program, launch, number):
    """Also returns the bytes that the launch may change."""
    rng = random.Random(number)
    cores = 1 if program.stores_alike else launch.blocks * (2 if program.is_mixed else 1)
    pitch = launch.left + launch.columns + launch.right
    # Aliases need room to be shifted in, and must not reach into the next core's bytes.
    margin = 2**13 if launch.sharing else 0
    arguments, watched, storages = {}, {}, {}
    shapes = {
        dtype: (
            max(
                -(-(cores - 1) * OWNED_BYTES // (pitch * width(dtype)))
                + launch.trips * launch.rows
                + launch.spare_rows,
                1,
            ),
            pitch,
        )
        for dtype in program.dtypes
    }
    sizes = {dtype: shapes[dtype][0] * pitch * width(dtype) for dtype in program.dtypes}
    tensors = [(f"{name}_{dtype.lower()}", dtype) for dtype in program.dtypes for name in TENSORS]
    for index, (name, dtype) in enumerate(tensors):
        size = -(-max(sizes.values()) // 64) * 64 + 2 * margin if margin else sizes[dtype]
        if launch.is_large:
            storages[name] = np.frombuffer(_fenced(index), np.uint8)[: size + OWNED_BYTES]
        else:
            storages[name] = np.frombuffer(
                (ctypes.c_uint8 * size).from_buffer(_fenced(index), LARGE_BYTES - size), np.uint8
            )
        watched[name] = storages[name]
        watched[name][:] = _noise(dtype, launch.values)[8 * rng.randrange(4096) :][: watched[name].size]
    sharing = {name: (other, shift) for name, other, shift in launch.sharing}
    for name, dtype in tensors:
        owner, shift = sharing.get(name, (name, 0))
        start = margin + max(-margin, min(margin, shift * width(dtype)))
        arguments[name] = storages[owner][start:][: sizes[dtype]].view(NUMPY[dtype]).reshape(shapes[dtype])
    arguments["notes"] = watched["notes"] = np.zeros((MOST_CORES, 16), np.int32)
    arguments["masks"] = watched["masks"] = np.full((MOST_CORES * 8, 64), 0xA5, np.uint8)
    arguments["table"] = np.array(rng.choices(range(4), k=16), np.int32)
    numbers = {name: getattr(launch, name) for name in ("trips", "rows", "columns", "left", "n")}
    return arguments | numbers, watched


def _outcome(kernel, program, launch, number):
    arguments, watched = _arguments(program, launch, number)
    outcome = {"fault": None}
    with warnings.catch_warnings(record=True) as warned, contextlib.redirect_stdout(io.StringIO()) as printed:
        warnings.simplefilter("always")
        try:
            kernel[None, launch.blocks](**arguments)
        except pypto_pro.KernelFault as fault:
            outcome["fault"] = _without_file(str(fault))
    outcome["printed"] = _without_file(printed.getvalue())
    outcome["warned"] = [_without_file(str(each.message)) for each in warned]
    return outcome | {name: array.tobytes() for name, array in watched.items()}


def _without_file(text):
    return re.sub(r"<simt test \d+>", "", text)


def _describe(name, actual, expected):
    if not isinstance(actual, bytes):
        return f"{name}: {actual!r}, not {expected!r}"
    ours, theirs = np.frombuffer(actual, np.uint8), np.frombuffer(expected, np.uint8)
    places = np.flatnonzero(ours != theirs)
    some = slice(places[0] // 4 * 4, places[0] // 4 * 4 + 8)
    return f"{places.size} bytes of {name}, {places[0]} to {places[-1]}: {actual[some].hex()}, not {expected[some].hex()}"


def compare(seed, program):
    """Returns a verdict, and the passes that applied to code that ran."""
    rng = random.Random(seed)
    without = rng.choice(
        ["", "", "", rng.choice(PASSES), rng.choice(PASSES), rng.choice([*OPTIMISATIONS, "all"])]
    )
    isa = rng.choice([_core.active_isa()] * 4 + [isa for isa in _core.usable_isas() if isa != "baseline"])
    # By default a launch that no code suits does not wait for any.
    later_engine = rng.choice(["jit", "jit", "auto"])
    reference, kernel = define(program.text)["kernel"], define(program.text)["kernel"]
    faults = 0
    with compiling() as compiled:
        for number, launch in enumerate(_launches(seed, program)):
            with running("interpreter", "", _core.active_isa(), 1):
                expected = _outcome(reference, program, launch, number)
            faults += expected["fault"] is not None
            # Which block faults or warns first, and what the others have written by then, is left open.
            threads = 1 if expected["fault"] or expected["warned"] else launch.threads
            with running(later_engine if number > 1 else "jit", without, isa, threads):
                actual = _outcome(kernel, program, launch, number)
            if threads > 1:
                actual["printed"], expected["printed"] = (
                    sorted(actual["printed"]),
                    sorted(expected["printed"]),
                )
            for name, wanted in expected.items():
                assert actual[name] == wanted, (
                    f"launch {number}, {launch}, on {isa} without {without!r}, differs in "
                    + _describe(name, actual[name], wanted)
                )
    return "faulted" if faults > LAUNCHES // 2 else "ran", sorted(compiled.passes_applied())
