"""Writes random SIMT functions that have no race, and that aim at what the JIT must prove about values.

Names keep to a kind, so that the proofs often succeed: `u*` get numbers that a warp agrees on, `a*` numbers
that grow evenly from lane to lane, and the others anything. Where they are assigned decides whether that lasts.
"""

TABLE = 256  # elements in each of the tensors that threads only read
SPAN = 600  # elements of `walked` that a block owns
PARAMETERS = "wide, narrow, reals, walked, kept, sums, shared, n, m"

INTEGERS = {"v0": "INT64", "v1": "INT64", "v2": "INT32", "v3": "UINT32", "v4": "UINT64", "v5": "INT16"}
INTEGERS |= {"u0": "INT64", "u1": "INT32", "a0": "INT64", "a1": "INT32", "a2": "UINT32"}
REALS = {"f0": "FP32", "f1": "FP32", "f2": "FP16"}
RESULTS = [*INTEGERS, *REALS, "flag", "trace"]

SMALL = [0, 1, 1, 2, 3, 5, 7, 31, 32, 32, 33, 63, 64, 96, -1, -2, -32, -64]
LIMITS = [sign * 2**bits + nudge for bits in (31, 32, 40, 62) for sign in (1, -1) for nudge in (-33, -1, 0)]
LIMITS += [2**63 - 1, 2**63 - 40, -(2**63), -(2**63) + 40]
COMPARISONS = ["<", "<", "<=", ">", ">=", "==", "!="]

HELPERS = """
@pl.vector_function(mode="simt")
def first_multiple(start, divisor):
    for i in pl.range(start, start + 4):
        if i % divisor == 0:
            return i
    return start - 1
"""


def cast(text, dtype="INT64"):
    return f"simt.cast({text}, pl.DT_{dtype})"


def indented(lines):
    return [f"    {line}" for line in lines]


class Writer:
    def __init__(self, rng, threads, view_of_sums=None):
        """With `view_of_sums`, a last parameter `view` has the block's own `sums` from that index on."""
        self.view_of_sums = view_of_sums
        self.rng = rng
        self.threads = threads
        self.locals = []  # counters and temporaries that are in scope
        self.names = 0
        self.updates = rng.choice([["add", "add", "sub"], ["add"], ["xor"], ["max"]])  # which commute
        self.wildness = rng.choice([0, 0.05, 0.25])
        self.row = 32  # threads in a row of the block

    def pick(self, *makers):
        """One of the arguments, called if it is a function."""
        chosen = self.rng.choice(makers)
        return chosen() if callable(chosen) else chosen

    def fresh(self):
        self.names += 1
        return f"k{self.names}"

    def number(self):
        return f"({self.rng.choice(LIMITS if self.rng.random() < self.wildness else SMALL)})"

    def uniform(self):
        return self.pick(self.number, self.named_uniform, self.named_uniform)

    def named_uniform(self):
        """Never a constant, which might outgrow 64 bits."""
        leaf = self.pick("u0", "u1", "n", "m", "block", "t // 32", "t >> 6", f"wide[m & {TABLE - 1}]")
        return self.pick(f"({leaf})", f"(({leaf}) {self.rng.choice('+-*&')} {self.number()})")

    def affine(self):
        leaf = self.pick("t", "t", "a0", "a1", "a2", "(t % 32)", "(t & 63)", *self.locals)
        return self.pick(
            leaf,
            lambda: f"({leaf} {self.rng.choice('+-')} {self.uniform()})",
            lambda: f"({self.uniform()} - {leaf})",
            lambda: f"({leaf} * {self.number()} + {self.uniform()})",
            lambda: (
                f"(({leaf} + {self.named_uniform()} * 32) {self.pick('% 32', '% 64', '// 32', '& 31', '>> 5')})"
            ),
            lambda: cast(leaf, self.pick("INT32", "UINT32", "UINT64", "INT64")),
            lambda: f"(({leaf} + m) {self.pick('//', '%')} {self.pick(50, 50, 96, 'n', 'm', '(m & 63)')})",
        )

    def index(self, depth):
        return self.pick(
            lambda: f"{self.integer(depth)} & {TABLE - 1}",
            lambda: f"{cast(self.affine())} % {TABLE}",
            lambda: f"narrow[{self.integer(depth)} & {TABLE - 1}]",
            f"t % 64 + {self.rng.randrange(TABLE - 63)}",
            f"t % 64 // 8 * {self.pick(8, 9)} + t % 8",
            f"t % 32 * {self.pick(2, 3, 4, 7)} + {self.rng.randrange(39)}",
            f"{TABLE - 1} - t",
            f"(t + (m & 63)) {self.pick('//', '%')} {self.pick(16, 40, 96, '((n & 63) + 1)')}",
        )

    def guarded_read(self):
        at = cast(self.pick(self.affine, self.affine, self.uniform, "v0"))
        return f"(wide[{at}] if {at} >= 0 and {at} < {TABLE} else {self.number()})"

    def across_lanes(self, depth):
        value = cast(self.integer(depth), "INT32")
        if self.row != 32:  # it would keep the warps whole
            return value
        return self.pick(
            lambda: f"simt.warp_ballot({self.condition(depth)})",
            f"simt.warp_reduce_{self.pick('add', 'min', 'max')}({value})",
            f"simt.warp_shfl{self.pick('', '_xor', '_up', '_down')}({value}, {self.rng.randrange(32)})",
        )

    def integer(self, depth=2):
        if depth <= 0:
            return self.pick(self.uniform, self.affine, self.affine, self.pick(*INTEGERS, *self.locals))
        a, b = self.integer(depth - 1), self.integer(self.rng.randrange(depth))
        # A constant zero divisor is refused, so each is either another constant or holds a name.
        divisor = self.pick(self.pick(2, 3, 32, 64, -4, 2**31), f"({b} ^ v5)", f"({b} & 7 & t)")
        return self.pick(
            a,
            f"({a} {self.rng.choice('+-*')} {b})",
            f"({a} {self.rng.choice('+-&|^')} {b})",
            f"({a} {self.pick('//', '%')} {divisor})",
            f"({a} {self.pick('<<', '>>')} {self.pick(1, 5, 24, 31, f'({b} & 31)')})",
            f"{self.pick('min', 'max')}({cast(a)}, {cast(b)})",
            lambda: f"({cast(a)} if {self.condition(depth - 1)} else {cast(b)})",
            lambda: f"{self.pick('wide', 'narrow')}[{self.index(depth - 1)}]",
            lambda: self.pick(
                self.guarded_read,
                lambda: self.across_lanes(depth - 1),
                lambda: cast(self.real(depth - 1), self.pick("INT32", "INT64")),
                cast(a, self.pick("INT8", "UINT8", "UINT16", "INT32", "UINT32", "UINT64")),
                f"first_multiple({cast(a)}, 5)",
                f"(-{cast(a)})",
            ),
        )

    def real(self, depth=2):
        if depth <= 0:
            return self.pick("f0", "f1", cast("f2", "FP32"), lambda: f"reals[{self.index(0)}]")
        a, b = self.real(depth - 1), self.real(depth - 1)
        return self.pick(
            a,
            f"({a} {self.rng.choice('+-*/')} {self.pick(b, b, 0.5)})",
            f"simt.{self.pick('min', 'max')}({a}, {b})",
            f"simt.{self.pick('abs', 'sqrt', 'exp', 'floor', 'sin', 'warp_reduce_add' if self.row == 32 else 'tan')}({a})",
            f"(-{a})",
            lambda: cast(cast(self.integer(depth - 1)), "FP32"),
        )

    def condition(self, depth=1):
        compare = self.rng.choice(COMPARISONS)
        simple = self.pick(
            "flag",
            f"t {compare} {self.rng.randrange(self.threads + 1)}",
            lambda: f"{self.affine()} {compare} {self.uniform()}",
            lambda: f"{self.pick('u0', 'u1', 'n', 'm')} {compare} {self.uniform()}",
            lambda: f"({self.integer(depth)} + {self.pick('t', 'm')}) % {self.pick(2, 3)} == 0",
            lambda: f"{self.pick(*INTEGERS, *self.locals)} {compare} {self.integer(depth)}",
            lambda: f"{self.real(0)} {compare} {self.real(0)}",
        )
        if depth > 0 and self.rng.random() < 0.25:
            return f"({self.pick('', 'not ')}({simple}) {self.pick('and', 'or')} {self.condition(depth - 1)})"
        return simple

    def assignment(self):
        name = self.pick(*INTEGERS, *REALS, "flag")
        if name == "flag":
            return [f"flag = {self.condition()}"]
        if name in REALS:
            return [f"{name} = {cast(self.real(), REALS[name])}"]
        value = {"u": self.uniform, "a": self.affine, "v": self.integer}[name[0]]
        return [f"{name} = {cast(self.pick(value, f'{name} + {self.uniform()}'), INTEGERS[name])}"]

    def trace(self):
        return [f"trace = trace * 31 + {cast(self.integer(self.rng.randrange(3)))}"]

    def temporary(self):
        line = f"{self.fresh()} = {cast(self.pick(self.affine, self.uniform, self.integer))}"
        self.locals.append(line.split()[0])
        return [line]

    def add_to_sums(self):
        place = self.pick(lambda: f"{self.integer(1)} & 7", lambda: f"{self.uniform()} & 7", "t % 8")
        return [f"simt.atomic_{self.pick(*self.updates)}(sums[{place}], {cast(self.integer(1), 'INT32')})"]

    def keep(self):
        own = f"kept[block, {len(RESULTS)}, t]"
        return [f"{own} = {self.pick(f'{own} + ', '')}{cast(self.integer(1))}"]

    def exchange(self):
        name = self.pick("v2", "a1", "u1")
        read = f"v2 = shared[0, (t + {self.rng.randrange(70)}) % {self.threads}]"
        return [f"shared[0, t] = {name}", "simt.syncthreads()", read, "simt.syncthreads()"]

    def interleave(self):
        """Each thread stores a pair of neighbours, which the next barrier keeps from the other loops."""
        stores = [
            f"walked[block, 2 * t + {i}] = {cast(self.affine(), 'INT32')}"
            for i in self.pick("01", "01", "10")
        ]
        guarded = [f"if {self.condition()}:", *indented(stores)]
        return ["simt.syncthreads()", *self.pick(stores, guarded), "simt.syncthreads()"]

    def look_at_sums(self):
        element = f"view[(t & 7) + {self.view_of_sums}]"
        return ["simt.syncthreads()", f"trace = trace * 31 + {element}", "simt.syncthreads()"]

    def leave(self, word):
        return [f"if {self.condition()}:", *indented([*self.pick([], self.assignment), word])]

    def branch(self, depth, together, in_loop):
        """`together` says that all threads of the block come this way, so that it may hold a barrier."""
        together = together and self.rng.random() < 0.3
        test = f"m % {self.pick(2, 3)} == 0" if together else self.condition()
        lines = [f"if {test}:", *self.block(depth, together, in_loop)]
        return lines + self.pick([], lambda: ["else:", *self.block(depth, together, in_loop)])

    def bounds(self):
        """At most a few trips, even where the sum wraps."""
        start = cast(self.pick(self.uniform, self.affine, self.integer))
        step = self.pick(1, 1, -1, 3, -32, 64, "(m % 3 + 1)", "(-1 - t % 2)", self.pick(2**31, -(2**61)))
        trips = self.pick(3, "(m & 3)", "(t % 4)", lambda: f"({cast(self.integer(1))} & 3)")
        return self.pick(
            f"{trips}",
            f"{start}, {start} + {cast(trips)} * {cast(step)}, {step}",
            f"{start}, {start} + {cast(trips)} * {cast(step)}, {step}",
            f"{2**63 - 70} + t % 64, {2**63 - 1}, 33",
            f"{70 - 2**63} - t % 64, {-(2**63)}, -33",
        )

    def counted(self, bounds, body):
        counter = self.fresh()
        self.locals.append(counter)
        lines = [f"for {counter} in pl.range({bounds}):", *body(counter)]
        self.locals.remove(counter)
        return lines

    def loop(self, depth, together):
        if together and self.rng.random() < 0.4:
            bounds = self.pick("2", "m & 3", "3, 0, -1")
            return self.counted(bounds, lambda _: self.block(depth, True, False))
        if self.rng.random() < 0.75:
            return self.counted(self.bounds(), lambda _: self.block(depth, False, True))
        fuel = self.fresh()
        head = [f"{fuel} = 0", f"while {fuel} < 3 and {self.condition()}:", f"    {fuel} += 1"]
        return head + self.block(depth, False, True)

    def grid_stride_loop(self, depth):
        def body(at):
            element = f"walked[block, {at}]"
            inner = self.block(depth, False, True)
            return [*inner, f"    {element} = {element} * 3 + {cast(self.integer(1), 'INT32')}"]

        stop = self.pick(SPAN, SPAN - 13, f"(n & 511) + {SPAN - 511}")
        return self.counted(f"t, min({stop}, 9 * {self.threads}), {self.threads}", body)

    def gathering_loop(self):
        def body(at):
            gathered = f"narrow[narrow[({at} + {self.affine()}) & {TABLE - 1}]]"
            lines = [f"v1 = v1 + wide[{gathered}] + {cast(self.pick(self.uniform, self.affine))}"]
            return indented(lines + self.pick([], self.assignment, self.keep, lambda: self.leave("break")))

        return self.counted(self.pick("narrow[t % 64] & 7", "narrow[t % 64] & 7", self.bounds), body)

    def summing_loop(self):
        """An innermost loop over neighbouring elements, with a ragged end."""
        column = f"t % {self.row}"

        def body(at):
            place = self.pick(at, f"{at} + (m & 31)") if strides else f"(narrow[{at}] & 127) + {column}"
            lines = [f"v1 = v1 * 3 + wide[{place}]", f"f0 = f0 + reals[{place}]"]
            unrolled = ["for j in pl.range(2):", f"    trace = trace * 31 + wide[narrow[j] // 8 + {at}]"]
            return indented(lines + self.pick([], unrolled, self.assignment, self.keep, self.add_to_sums))

        strides = self.rng.random() < 0.6
        stop = self.pick(TABLE - 32, "(n & 127) + 90", "m & 127")
        step = self.pick(self.row, 64, "(m & 31) + 8")
        return self.counted(f"{column}, {stop}, {step}" if strides else self.pick("m & 15", "1, 30, 3"), body)

    def statements(self, depth, together, in_loop, count):
        makers = [self.assignment] * 4 + [self.trace] * 2 + [self.temporary, self.add_to_sums, self.keep]
        if together:
            makers += [self.exchange, self.interleave] + [self.look_at_sums] * (self.view_of_sums is not None)
        if in_loop:
            makers += [lambda: self.leave("break"), lambda: self.leave("continue")]
        if depth > 0:
            makers += [lambda: self.branch(depth - 1, together, in_loop)] * 3
            makers += [lambda: self.loop(depth - 1, together)] * 3
            makers += [lambda: self.grid_stride_loop(depth - 1), self.gathering_loop, self.summing_loop]
            makers += [lambda: self.leave("return")] * (self.rng.random() < 0.2)
        outer = list(self.locals)
        lines = [line for _ in range(count) for line in self.pick(*makers)]
        self.locals = outer
        return lines

    def block(self, depth, together, in_loop):
        return indented(self.statements(depth, together, in_loop, self.rng.randint(1, 3)))

    def first_lines(self):
        lines = ["t = simt.linear_thread_idx()", "block = simt.block_idx().x"]
        starts = {"u": ["m", "3", "block"], "a": ["t", "t + 32 * m"], "v": ["t * t", "wide[t % 64]", "0"]}
        lines += [f"{name} = {cast(self.pick(*starts[name[0]]), INTEGERS[name])}" for name in INTEGERS]
        lines += [f"{name} = {cast(f'reals[t % 64 + {i}]', REALS[name])}" for i, name in enumerate(REALS)]
        return [*lines, "flag = t % 3 == 0", "trace = 0"]

    def streaming_function(self):
        """One grid-stride loop that carries nothing from trip to trip."""
        at = self.fresh()
        self.locals.append(at)
        value = self.pick(lambda: self.integer(1), f"narrow[{at} & {TABLE - 1}] + {self.affine()}")
        body = [*self.first_lines()[2:], *self.add_to_sums(), f"walked[block, {at}] = {cast(value, 'INT32')}"]
        loop = f"for {at} in pl.range(t, {SPAN} - (n & 63), {self.threads}):"
        return self.with_head([*self.first_lines()[:2], loop, *indented(body)])

    def function_on_rows(self):
        """Its threads stand in rows that cut a warp."""
        self.row = self.pick(8, 16, 16, 24, 48)
        self.locals += [f"(t % {self.row})", f"(t // {self.row})"]
        parts = [self.summing_loop(), self.exchange(), self.interleave(), self.statements(1, True, False, 2)]
        self.rng.shuffle(parts)
        return self.function([line for part in parts for line in part])

    def function(self, statements=None):
        lines = [*self.first_lines(), "shared[0, t] = 0"]
        lines += statements or self.statements(3, True, False, self.rng.randint(2, 5))
        for row, name in enumerate(RESULTS):
            # A name that nothing reads afterwards is treated differently.
            if name == "trace" or self.rng.random() < 0.6:
                bits = f"simt.bitcast({cast(name, 'FP32')}, pl.DT_INT32)" if name in REALS else name
                lines.append(
                    f"kept[block, {row}, t] = {'1 if flag else 0' if name == 'flag' else cast(bits)}"
                )
        return self.with_head(lines)

    def with_head(self, lines):
        parameters = PARAMETERS + ", view" * (self.view_of_sums is not None)
        head = ['@pl.vector_function(mode="simt", max_threads=256)', f"def threads({parameters}):"]
        return "\n".join([HELPERS, *head, *indented(lines), ""])
