"""Seeded random programs against a model that keeps plain Python numbers for each thread.

Every piece of a program is its text and a function that runs it for a set of threads.
"""

import math
import operator
import random
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest

from support.simt import F16, F32, I16, I32, I64, U8, U32, assert_same_numbers, run_threads, spelled

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NAMES = {"a": I32, "b": U32, "c": I64, "d": I16, "e": U8, "f": F32, "h": F16}
INTEGER_NAMES = "abcde"
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
INTEGER_ONLY = {
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else 0,
}
COMPARISONS = {"<": operator.lt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}


def convert(value, dtype):
    if dtype.kind == "f":
        return float(np.array(value).astype(dtype))
    info = np.iinfo(dtype)
    if isinstance(value, float):
        return 0 if math.isnan(value) else int(min(max(value, info.min), info.max))
    return (value - info.min) % 2**info.bits + info.min


def promoted(left, right):
    if (left.kind == "f") != (right.kind == "f"):
        return F32
    return right if right.itemsize > left.itemsize else left


@dataclass
class Expression:
    text: str
    dtype: np.dtype
    values: Callable  # from the state and the active threads, to a value for each


@dataclass
class State:
    names: dict
    counts: list = field(default_factory=lambda: [0] * 8)
    left: dict = field(default_factory=lambda: {"break": set(), "continue": set(), "return": set()})


def mapped(text, dtype, function, *operands):
    def values(state, active):
        columns = [operand.values(state, active) for operand in operands]
        return {t: function(*(column[t] for column in columns)) for t in active}

    return Expression(text, dtype, values)


def variable(name, dtype):
    return Expression(name, dtype, lambda state, active: {t: state.names[name][t] for t in active})


def constant(number):
    return mapped(f"({number})", F32 if isinstance(number, float) else I64, lambda: number)


def binary(left, symbol, right):
    dtype = promoted(left.dtype, right.dtype)
    carrier = I32 if dtype.kind != "f" and dtype.itemsize < 4 else dtype

    def apply(a, b):
        a, b = (x if side.dtype == dtype else convert(x, dtype) for x, side in ((a, left), (b, right)))
        return (
            COMPARISONS[symbol](a, b)
            if symbol in COMPARISONS
            else convert((ARITHMETIC | INTEGER_ONLY)[symbol](a, b), carrier)
        )

    return mapped(f"({left.text} {symbol} {right.text})", dtype, apply, left, right)


def cast(value, dtype):
    """By a route that `pl.simt.cast` allows."""
    source = value.dtype
    if source != dtype and F16 in (source, dtype) and F32 not in (source, dtype):
        return cast(cast(value, F32), dtype)
    if F32 in (source, dtype) and any(side.kind != "f" and side.itemsize < 4 for side in (source, dtype)):
        return cast(cast(value, I32), dtype)
    return mapped(f"simt.cast({value.text}, {spelled(dtype)})", dtype, lambda x: convert(x, dtype), value)


def collective(text, dtype, operand, function):
    """`function` takes the operand of each active lane of the warp, and the thread's lane."""

    def values(state, active):
        warps = {}
        for t, value in operand.values(state, active).items():
            warps.setdefault(t // 32, {})[t % 32] = value
        return {t: function(warps[t // 32], t % 32) for t in active}

    return Expression(text, dtype, values)


def run_all(statements, state, active):
    for _, run in statements:
        active = run(state, active)
    return active


def indented(statements):
    return [f"    {line}" for lines, _ in statements for line in lines]


class Generator:
    """A statement is its lines, and a function from the threads that enter it to those that come out."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.threads = self.rng.choice([32, 45, 64, 100])
        self.loops = 0

    def expression(self, depth=3, integer=False):
        rng = self.rng
        choice = rng.random()
        if depth == 0 or choice < 0.2:
            name = rng.choice(INTEGER_NAMES if integer else list(NAMES))
            return rng.choice(
                [variable(name, NAMES[name])] * 3 + [variable("t", U32), constant(rng.randint(1, 9))]
            )
        if choice < 0.35:
            return self.warp_operation(depth - 1)
        left, right = self.expression(depth - 1, integer), self.expression(depth - 1, integer)
        symbols = list(
            ARITHMETIC if promoted(left.dtype, right.dtype).kind == "f" else ARITHMETIC | INTEGER_ONLY
        )
        symbol = rng.choice(symbols)
        # A constant zero divisor is refused, so every divisor holds a variable.
        return binary(
            left, symbol, binary(right, "^", variable("d", I16)) if symbol in ("//", "%") else right
        )

    def warp_operation(self, depth):
        value, test, k = cast(self.expression(depth), I32), self.condition(depth), self.rng.randint(1, 7)
        return self.rng.choice(
            [
                collective(
                    f"simt.warp_ballot({test.text})",
                    U32,
                    test,
                    lambda w, own: sum(v << lane for lane, v in w.items()),
                ),
                collective(f"simt.warp_all({test.text})", I32, test, lambda w, own: int(all(w.values()))),
                collective(
                    f"simt.warp_reduce_add({value.text})",
                    I32,
                    value,
                    lambda w, own: convert(sum(w.values()), I32),
                ),
                collective(f"simt.warp_reduce_max({value.text})", I32, value, lambda w, own: max(w.values())),
                collective(
                    f"simt.warp_shfl_xor({value.text}, {k})",
                    I32,
                    value,
                    lambda w, own: w.get(own ^ k, w[own]),
                ),
                collective(
                    f"simt.warp_shfl_down({value.text}, {k})",
                    I32,
                    value,
                    lambda w, own: w.get(own + k, w[own]),
                ),
            ]
        )

    def small(self, limit, depth=1):
        return binary(self.expression(depth, integer=True), "%", constant(limit))

    def condition(self, depth=1):
        if self.rng.random() < 0.3:
            return binary(self.expression(depth), self.rng.choice(list(COMPARISONS)), self.expression(depth))
        return binary(self.small(self.rng.randint(2, 5), depth), self.rng.choice(["==", "!="]), constant(0))

    def assignment(self, name=None, value=None):
        name = name or self.rng.choice(list(NAMES))
        value = value or cast(binary(self.expression(), "+", variable(name, NAMES[name])), NAMES[name])

        def run(state, active):
            state.names.setdefault(name, {}).update(value.values(state, active))
            return active

        return [f"{name} = {value.text}"], run

    def count(self):
        slot, amount = self.small(8), cast(self.expression(1), I32)

        def run(state, active):
            amounts = amount.values(state, active)
            for t, index in slot.values(state, active).items():
                state.counts[index] = convert(state.counts[index] + amounts[t], I32)
            return active

        return [f"simt.atomic_add(counts[{slot.text}], {amount.text})"], run

    def exchange(self):
        distance = self.rng.randint(1, 50)

        def run(state, active):
            state.names["shared"].update({t: state.names["c"][t] for t in active})
            state.names["c"].update({t: state.names["shared"][(t + distance) % self.threads] for t in active})
            return active

        read = f"c = shared[0, (t + {distance}) % {self.threads}]"
        return ["shared[0, t] = c", "simt.syncthreads()", read, "simt.syncthreads()"], run

    def branch(self, then, otherwise):
        test = self.condition()

        def run(state, active):
            taken = {t for t, holds in test.values(state, active).items() if holds}
            return run_all(then, state, taken) | run_all(otherwise, state, active - taken)

        return [
            f"if {test.text}:",
            *indented(then),
            *(["else:"] if otherwise else []),
            *indented(otherwise),
        ], run

    def leave(self, word):
        def run(state, active):
            state.left[word] |= active
            return set()

        return self.branch([self.assignment(), ([word], run)], [])

    def loop(self, depth, uniform):
        self.loops += 1
        counter = variable(f"k{self.loops}", I64)
        trips = constant(3) if uniform else self.small(5)
        body = [
            self.assignment("c", binary(variable("c", I64), "+", counter)),
            *self.statements(depth - 1, uniform, not uniform),
        ]

        def run(state, active):
            outer = {word: state.left[word] for word in ("break", "continue")}
            state.left.update({word: set() for word in outer})
            limits, done = trips.values(state, active), set()
            for trip in range(5):
                done |= {t for t in active if trip >= limits[t]}
                state.names[counter.text] = dict.fromkeys(active, trip)
                active = run_all(body, state, active - done) | state.left["continue"]
                state.left["continue"] = set()
            done |= state.left["break"]
            state.left.update(outer)
            return done

        k = counter.text
        if self.rng.random() < 0.6:
            return [f"for {k} in pl.range(0, {trips.text}):", *indented(body)], run
        return [
            f"{k}, last_{k} = -1, {trips.text} - 1",
            f"while {k} < last_{k}:",
            f"    {k} += 1",
            *indented(body),
        ], run

    def statements(self, depth, uniform, may_leave):
        """Only where control is `uniform` may they hold a barrier."""
        makers = [self.assignment] * 4 + [self.count] + [self.exchange] * uniform
        if may_leave:
            makers += [lambda: self.leave("break"), lambda: self.leave("continue")]
        if depth > 0:
            makers += [
                lambda: self.branch(self.statements(depth - 1, False, may_leave), []),
                lambda: self.branch(*(self.statements(depth - 1, False, may_leave) for _ in range(2))),
                lambda: self.loop(depth, False),
                lambda: self.loop(depth, uniform),
            ]
        if depth == 1 and self.rng.random() < 0.3:
            makers.append(lambda: self.leave("return"))
        return [self.rng.choice(makers)() for _ in range(self.rng.randint(2, 4))]


def check_program(seed, depth):
    generator = Generator(seed)
    threads = generator.threads
    program = [statement for _ in range(2) for statement in generator.statements(depth, True, False)]
    rng = np.random.default_rng(seed)
    arrays = {
        name: (rng.integers(-60, 60, threads) / (4 if dtype.kind == "f" else 1))
        .astype(I64 if dtype.kind != "f" else dtype)
        .astype(dtype)
        for name, dtype in NAMES.items()
    }
    state = State({name: dict(enumerate(array.tolist())) for name, array in arrays.items()})
    state.names |= {"t": {t: t for t in range(threads)}, "shared": dict.fromkeys(range(threads), 0)}
    finished = run_all(program, state, set(range(threads)))
    expected = {
        name: np.array(
            [state.names[name][t] if t in finished else array[t] for t in range(threads)], array.dtype
        )
        for name, array in arrays.items()
    }

    lines = [f"{name} = all_{name}[t]" for name in NAMES] + ["shared[0, t] = 0"]
    lines += [line for text, _ in program for line in text] + [f"all_{name}[t] = {name}" for name in NAMES]
    counts = np.zeros(8, I32)
    arguments = {f"all_{name}": array for name, array in arrays.items()}
    run_threads("\n".join(lines), threads, tiles={"shared": ((1, 128), I64)}, counts=counts, **arguments)
    for name in NAMES:
        assert_same_numbers(arrays[name], expected[name])
    assert counts.tolist() == state.counts


@pytest.mark.parametrize("seed", range(10))
def test_a_random_program_matches_the_model(engine, seed):
    check_program(seed, depth=3 if seed == 0 else 2)
