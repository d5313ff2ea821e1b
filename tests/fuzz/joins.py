"""Random control flow over names of every kind, which must mean what it does when Python runs the same text.

A name may be unbound or None on some paths, and be read above its assignment; the kernel skips a read just where
Python fails on it. Some programs are the body of a kernel, and others that of threads that diverge.
"""

import os
import random
import re
from unittest import mock

import numpy as np

from fuzz import joins_model
from fuzz.threads import indented
from pypto_pro._rejections import Refusal
from support.simt import define

# Each decides the conditions of one run, or of one thread.
RUNS = 12
# A kind is a word, or a tuple of kinds. A `bit` is 0 or 1 in any dtype, so no conversion changes it.
# A `tally` is a struct that changes, and so never has two names.
SCALARS = ["int", "float", "bool", "bit"]
THREAD_KINDS = [*SCALARS, "int", "tile", "tensor", "word"]
KERNEL_KINDS = [*THREAD_KINDS, "tile", "ptr", "ptr", "struct", "tally", "named"]
FIXED = "log, bits, tile0, tile1, tensor0, tensor1"

PROGRAM = """
YES, NO = True, False
Table = pl.Tensor[[{RUNS}, pl.STATIC], pl.DT_INT64]

def note(log, value):
    logs, _, run = log
    logs[run, 0] += 1
    logs[run, logs[run, 0] % logs.shape[1]] = value

def allowed(log):
    _, tapes, run = log
    tapes[run, 0] += 1
    return tapes[run, tapes[run, 0] % tapes.shape[1]] != 0

{functions}

@pl.vector_function(mode="simt", max_threads={RUNS})
def threads(logs, tapes, choices, tile0, tile1, tensor0, tensor1):
    run = pl.simt.linear_thread_idx()
    main((logs, tapes, run), choices[run], tile0, tile1, tensor0, tensor1, None, None, None)

@pl.jit
def kernel(
    logs: Table,
    tapes: Table,
    choices: pl.Tensor[[{RUNS}], pl.DT_INT64],
    tensor0: pl.Tensor[[7], pl.DT_INT64],
    tensor1: pl.Tensor[[{size}], pl.DT_INT64],
    ptr: pl.Ptr[pl.DT_INT64],
    null: pl.Ptr[pl.DT_INT64],
    run: pl.DT_INT64,
):
    kind = pl.TileType(shape=[4, 8], dtype=pl.DT_INT32)
    tile0 = pl.make_tile_group(type=kind, addrs=0, mutex_ids=[0]).next()
    tile1 = pl.make_tile_group(type=kind, addrs=128, mutex_ids=[1]).next()
    group = pl.make_tile_group(type=kind, addrs=256, mutex_ids=[2, 3, 4])
    with pl.section_vector():
        tile0[0, 0] = 10
        tile1[0, 0] = 20
        pl.set_validshape(tile1, [3, 8])
        for slot in pl.range(3):
            group[slot][0, 0] = 30 + slot
        {start}
"""
START_THREADS = f"threads[{RUNS}](logs, tapes, choices, tile0, tile1, tensor0, tensor1)"
START_MAIN = "main((logs, tapes, run), choices[run], tile0, tile1, tensor0, tensor1, group, ptr, null)"


def _is_in_threads(seed):
    return seed % 4 == 3


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = self.rng.choice
        self.in_threads = _is_in_threads(seed)
        # With few kinds, a program's statements concern each other.
        simple = self.rng.sample(THREAD_KINDS if self.in_threads else KERNEL_KINDS, self.pick([1, 1, 2]))
        parts = [kind for kind in simple if kind != "tally"] + ["int"]
        pair = (self.pick(parts), self.pick(parts))
        self.kinds = [*simple, *self.pick([[], [], [pair], [pair], [(self.pick(parts), pair)]])]
        self.none_rate = self.pick([0, 0, 0.1, 0.25])
        self.helpers = []
        self.temporaries = 0

    def chance(self, rate):
        return self.rng.random() < rate

    def name(self, kind):
        return f"{self.pick('aabbc')}{self.kinds.index(kind)}"

    def number(self):
        """A small run-time integer that changes from trip to trip."""
        return f"(bits >> ({' + '.join([str(self.rng.randrange(40)), *self.counters])}) & 3)"

    def test(self):
        kind = self.pick(self.kinds)
        name = self.name(kind)
        choices = [f"{self.number()} {self.pick(['< 2', '== 0', '!= 0'])}"] * 8 + [self.pick(["YES", "NO"])]
        choices += [f"{counter} {self.pick(['==', '>'])} {self.pick('001')}" for counter in self.counters * 2]
        if name in self.bound:
            choices += [
                f"{self.pick(self.readings(kind, name))} > 11",
                *[name, f"not {name}", f"{name} != 0", f"{name} == {self.value(kind, 0)}"]
                * (kind in SCALARS),
            ]
            if kind == "ptr" or self.chance(self.none_rate):
                choices += [f"{name} is None", f"{name} is not None"] * 2
        return self.pick(choices)

    def fresh(self, kind, depth):
        if isinstance(kind, tuple):
            return f"({', '.join(self.value(part, depth) for part in kind)})"
        number = self.number()
        integer = self.value("int", depth - 1) if depth > 0 else self.pick([number, "2"])
        cast = "pl.simt.cast" if self.in_threads else "pl.astype"
        old = self.name(kind) if kind in self.kinds else None
        old = old if old in self.bound else None
        fields = ", ".join([f"v={integer} + {number}", f"w={number}"][:: -1 if self.chance(0.03) else 1])
        choices = {
            "int": ["0", "7", "2**40 + 1", f"{number} + 10", f"({old or 1} * 3 + {integer}) % 97", f"{cast}({number}, pl.DT_INT32)", f"{cast}(5, pl.DT_INT16)"],
            "float": ["0.5", "4097.5", f"{number} * 4.5", f"({old or 1.0} + 1.5) * 1.0", f"{cast}(1.5, pl.DT_FP16)"],
            "bool": ["True", "False", f"{number} > 1", f"(not {old or 'NO'})"],
            "bit": ["0", "True", "1.0", f"({number} & 1)", f"{number} > 1", f"({number} & 1) * 1.0"],
            "word": ["'one'"] * 9 + ["'two'"],
            "tile": ["tile0", "tile1", *["group.next()", "group.next()", "group[1]", f"group[{number} % 3]"] * (not self.in_threads)],
            "tensor": ["tensor0", "tensor1", *[f"pl.make_tensor(ptr + {number}, [{size}])" for size in (5, f"{number} + 1") if not self.in_threads]],
            "ptr": ["ptr", "null", "ptr + 9", f"ptr + {number}", f"{old or 'ptr'} + 1"],
            "struct": [f"pl.struct('S', v={integer} + {number}, w=[{number}, 4])"],
            "tally": [f"pl.struct('T', v={number})"],
            "named": [f"pl.make_tuple({fields})"],
        }  # fmt: skip
        return self.pick(choices[kind])

    def value(self, kind, depth=1):
        choices = [lambda: self.fresh(kind, depth)] * 3
        if kind == "tally":
            return choices[0]()
        for whole in self.kinds:
            if (name := self.name(whole)) in self.bound:
                choices += [lambda name=name: name] * 3 * (whole == kind)
                parts = enumerate(whole if isinstance(whole, tuple) else ())
                choices += [lambda name=name, i=i: f"{name}[{i}]" for i, part in parts if part == kind]
        # An expression may not choose between an integer and a float.
        if depth > 0 and "bit" not in str(kind):
            a, b = self.value(kind, depth - 1), self.value(kind, depth - 1)
            choices += [lambda: f"({a} if {self.test()} else {self.optional(b)})"]
            choices += [lambda: f"({a}, {b})[{self.number()} & 1]"] * (
                "word" not in str(kind) and self.chance(0.5)
            )
        if depth > 0:
            choices += [lambda each=each: self.call(*each) for each in self.helpers if each[2] == kind] * 2
        return self.pick(choices)()

    def optional(self, value):
        return "None" if self.chance(self.none_rate) else value

    def call(self, name, parameters, _):
        arguments = "".join(f", {self.optional(self.value(kind, 0))}" for kind in parameters)
        return f"{name}({FIXED}, group, ptr, null{arguments})"

    def readings(self, kind, text):
        """Numbers that tell which value `text` has."""
        if isinstance(kind, tuple):
            return [reading for i, part in enumerate(kind) for reading in self.readings(part, f"{text}[{i}]")]
        return {
            "int": [text],
            "float": [f"{text} * 2.0"],
            "bool": [f"(1 if {text} else 0)"],
            "bit": [f"({text} + 2)"],
            "word": [f"(1 if {text} == 'one' else 2)"],
            "tile": [f"{text}[0, 0]", *[f"{text}.valid_shape[0]"] * (not self.in_threads)],
            "tensor": [f"{text}[0]", f"{text}.shape[0]"],
            "ptr": [f"(-1 if {text} is None else pl.make_tensor({text}, [1])[0])"],
            "struct": [f"{text}.v", f"{text}.w[0]"],
            "tally": [f"{text}.v"],
            "named": [f"{text}.v", f"{text}.w"],
        }[kind]

    def notes(self, kind, name):
        return [f"note(log, {reading})" for reading in self.readings(kind, name)]

    def assignment(self):
        kinds = self.rng.choices(self.kinds, k=self.pick([1, 1, 1, 2]))
        values = [self.optional(self.value(kind)) for kind in kinds]
        names = [self.name(kind) for kind in kinds]
        self.bound.update(names)
        return [f"{', '.join(names)} = {', '.join(values)}"]

    def temporary(self, depth):
        """A name that is assigned once and only read in its block, which the frontend does not join."""
        kind = self.pick(self.kinds)
        if kind == "tally":
            return self.assignment()
        self.temporaries += 1
        name, target = f"once{self.temporaries}", self.name(kind)
        lines = [f"{name} = {self.value(kind)}", *self.block(depth, self.pick([0, 1]))]
        copy = self.pick([[f"{target} = {name}"], [f"if {self.test()}:", f"    {target} = {name}"]])
        self.bound.add(target)
        return lines + copy

    def use(self):
        kind = self.pick(self.kinds)
        name = self.name(kind)
        if name not in self.bound:
            return self.assignment()
        if kind in ("int", "tally") and self.chance(0.4):
            return [f"{name}{'.v' * (kind == 'tally')} ^= {self.number()}"]
        if self.chance(0.15):  # a name that has another kind each time
            return ["; ".join([f"spare = {name}", *self.notes(kind, "spare")])]
        return self.notes(kind, name)

    def leave(self):
        result = "" if self.result is None else self.optional(self.value(self.result))
        ways = [f"return {result}"] * (1 + 2 * (self.result is not None)) + ["break", "continue"] * 3 * len(
            self.counters
        )
        return [f"if {self.test()}:", *indented([*self.block(0, self.pick([0, 1])), self.pick(ways)])]

    def branch(self, depth):
        lines = [f"if {self.test()}:", *indented(self.block(depth))]
        for header in self.pick([[], [], ["else"], ["else"], ["elif"], ["elif", "else"]]):
            lines += [f"elif {self.test()}:" if header == "elif" else "else:", *indented(self.block(depth))]
        return lines

    def loop(self, depth):
        counter, trips = f"i{len(self.counters)}", self.pick(["2", "3", self.number()])
        headers = [
            [f"for {counter} in pl.range({trips}):"],
            [f"for {counter} in pl.range({trips}):"],
            [
                f"{counter} = -1",
                f"while {self.pick(['YES', self.test()])} if {counter} < 2 else NO:",
                f"    {counter} += 1",
            ],
            [
                f"{counter} = -1",
                "while True:",
                f"    {counter} += 1",
                f"    if {counter} == {trips}:",
                "        break",
            ],
        ]
        self.counters.append(counter)
        ending = self.assignment() if self.chance(0.5) else []  # so that the body may read it first
        lines = [*self.pick(headers), *indented([*self.block(depth), *ending])]
        self.counters.pop()
        return lines

    def block(self, depth, length=None):
        makers = [self.assignment] * 4 + [self.use] * 3 + [self.leave] * (depth > 0 or bool(self.counters))
        makers += [lambda: self.branch(depth - 1), lambda: self.loop(depth - 1)] * 2 * (depth > 0)
        makers += [lambda: self.temporary(depth)]
        count = self.rng.randint(1, 3) if length is None else length
        return [line for _ in range(count) for line in self.pick(makers)()]

    def function(self, name, kinds, result, depth):
        parameters = [f"{letter}{self.kinds.index(kind)}" for letter, kind in zip("ab", kinds, strict=False)]
        self.bound, self.counters, self.result = set(parameters), [], result
        body = [line for _ in range(self.pick([0, 1, 3])) for line in self.assignment()]
        body += [*self.pick([self.loop, self.loop, self.branch])(depth), *self.block(depth)]
        for bound in sorted(self.bound):
            body += self.notes(self.kinds[int(bound[1])], bound)
        if result is not None and not self.chance(self.none_rate):
            body.append(f"return {self.value(result)}")
        return [f"def {name}({', '.join([FIXED, 'group, ptr, null', *parameters])}):", *indented(body)]

    def functions(self):
        lines, passable = [], [kind for kind in self.kinds if kind != "tally"]
        for number in range(self.pick([0, 0, 1, 2]) if passable else 0):
            helper = (
                f"helper{number}",
                self.rng.choices(passable, k=self.pick([0, 1, 2])),
                self.pick(passable),
            )
            lines += self.function(*helper, depth=1)
            self.helpers.append(helper)
        return lines + self.function("main", [], None, depth=2)


def _text(seed, functions):
    start, size = (START_THREADS, 7) if _is_in_threads(seed) else (START_MAIN, "pl.DYNAMIC")
    return PROGRAM.format(functions="\n".join(functions), start=start, size=size, RUNS=RUNS)


def _choices(seed):
    return np.random.default_rng(seed).integers(0, 2**62, RUNS)


def _table(rows):
    """Each row starts with a cursor."""
    width = 1 + max(map(len, rows))
    return np.array([[0, *row, *[0] * (width - len(row))] for row in rows], np.int64)


def source(seed):
    return _text(seed, joins_model.run(_Writer(seed).functions(), _choices(seed)).lines)


def compare(seed, functions):
    python = joins_model.run(functions, _choices(seed))
    expected = _table(python.logs)
    logs, tapes = np.zeros_like(expected), _table(python.tapes)
    kernel = define(_text(seed, python.lines))["kernel"]
    with mock.patch.dict(os.environ, PYPTO_PRO_ENGINE="jit" if seed % 16 == 3 else "interpreter"):
        for run in range(1 if _is_in_threads(seed) else RUNS):
            kernel(logs, tapes, _choices(seed), *joins_model.MEMORY, None, run)
    expected[:, 0] = list(map(len, python.logs))
    np.testing.assert_array_equal(logs, expected)


def check(seed):
    try:
        compare(seed, _Writer(seed).functions())
    except Refusal as error:
        # Other than for a use of None, this wording is that of an accident in the frontend.
        assert not re.match(r"\w+Error: ", error.message) or "NoneType" in error.message, error.message
        return "refused"
    return "ran"
