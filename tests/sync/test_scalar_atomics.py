"""Atomics on GM in kernel code: their values, waiting on them, and what the tools make of them."""

import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from pypto_pro._errors import InvalidType, NotSupported
from support import assert_same_bits, faults, rejected
from support.checking import MTE3, Floats, S, assert_silent, finds, order, random, tile, zeros
from support.profiling import profiled
from support.registers import NUMPY
from support.sources import run_body

Words = pl.Tensor[[pl.DYNAMIC], pl.DT_INT32]
INTEGERS = ["INT32", "UINT32", "INT64", "UINT64"]
RULES = {
    "add": np.add,
    "sub": np.subtract,
    "max": np.maximum,
    "min": np.minimum,
    "exch": lambda old, value: value,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
}
DTYPES = dict.fromkeys(["and", "or", "xor"], INTEGERS) | dict.fromkeys(["inc", "dec"], INTEGERS[1::2])


@pytest.fixture(params=[1, 3])
def host_threads(request, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", str(request.param))


def operands(name):
    """Two rows, with every pair of some small and some extreme values."""
    kind = NUMPY[name]
    extremes = [-2.5, 1e30] if name == "FP32" else [np.iinfo(kind).min, np.iinfo(kind).max]
    values = np.array([0, 1, 5, 6, *extremes], kind)
    return np.repeat(values, 6), np.tile(values, 6)


@pytest.mark.parametrize(
    ("op", "name"), [(op, name) for op in RULES for name in DTYPES.get(op, [*INTEGERS, "FP32"])]
)
def test_updates(op, name, engine):
    atomic, row = getattr(pl, f"atomic_{op}"), pl.Tensor[[36], getattr(pl, f"DT_{name}")]

    @pl.jit
    def kernel(target: row, values: row, before: row):
        with pl.section_vector():
            for i in pl.range(36):
                before[i] = atomic(target, i, values[i])

    old, values = operands(name)
    target, before = old.copy(), np.zeros_like(old)
    kernel(target, values, before)
    assert_same_bits(before, old)
    assert_same_bits(target, RULES[op](old, values).astype(old.dtype))


@pytest.mark.parametrize("name", [*INTEGERS, "FP32"])
def test_compare_and_swap_load_and_store(name, engine):
    row = pl.Tensor[[36], getattr(pl, f"DT_{name}")]

    @pl.jit
    def kernel(target: row, compares: row, before: row, after: row):
        with pl.section_cube():
            for i in pl.range(36):
                before[i] = pl.atomic_cas(tensor=target, offset=i, compare=compares[i], value=77)
                pl.atomic_store(after, i, pl.atomic_load(target, i))

    old, compares = operands(name)
    before, after = np.zeros_like(old), np.zeros_like(old)
    kernel(old.copy(), compares, before, after)
    assert_same_bits(before, old)
    assert_same_bits(after, np.where(old == compares, 77, old).astype(old.dtype))


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("pl.atomic_add(out, 0, 1.5)", InvalidType),
        ("pl.atomic_add(real, 0, n)", InvalidType),
        ("pl.atomic_cas(out, 0, pl.astype(n, pl.DT_INT32), 1)", InvalidType),
        ("pl.atomic_add(tile, 0, 1.0)", InvalidType),
        ("pl.atomic_or(real, 0, 1)", NotSupported),
        ("pl.atomic_inc(out, 0, 1)", NotSupported),
        ("pl.atomic_store(pl.make_tensor(ptr, [4], dtype=pl.DT_FP16), 0, 1)", NotSupported),
    ],
)
def test_rejections(statement, error, tmp_path):
    with rejected(error):
        run_body(tmp_path, f"{statement}  # refused")


def test_threads_have_their_own_atomics(tmp_path):
    threads = (
        '@pl.vector_function(mode="simt", max_threads=1)\ndef f(t):\n    pl.atomic_add(t, 0, 1)  # refused'
    )
    with rejected(NotSupported):
        run_body(tmp_path, "f[1](out)", threads)


def test_stray_and_misaligned_elements_fault(tmp_path):
    with faults("out-of-bounds"):
        run_body(tmp_path, "pl.atomic_add(out, n * 4, 1)  # faults")
    with faults("misaligned"):
        run_body(tmp_path, "pl.atomic_load(pl.make_tensor(ptr + 1, [2], dtype=pl.DT_INT64), 0)  # faults")


@pl.jit
def draw_tickets(counter: Words, owners: Words):
    ticket = pl.atomic_add(counter, 0, 1)
    while ticket < owners.shape[0]:
        pl.atomic_add(owners, ticket, 1)
        ticket = pl.atomic_add(counter, 0, 1)


def test_each_ticket_is_drawn_once_by_the_cores_of_both_kinds(engine, host_threads):
    counter, owners = np.zeros(1, np.int32), np.zeros(20_000, np.int32)
    draw_tickets[None, 8](counter, owners)
    assert (owners == 1).all()
    assert counter[0] == 20_000 + 24


def test_a_lock_guards_plain_accesses(engine, host_threads):
    @pl.jit
    def kernel(lock: Words, total: Words, trips: pl.DT_INT64):
        with pl.section_vector():
            for _ in pl.range(trips):
                while pl.atomic_cas(lock, 0, 0, 1) != 0:
                    pl.system.nop(50)
                pl.system.dcci(total)
                total[0] = total[0] + 1
                pl.system.dcci(total)
                pl.system.dsb()
                pl.atomic_store(lock, 0, 0)

    lock, total = np.zeros(1, np.int32), np.zeros(1, np.int32)
    kernel[None, 6](lock, total, 2000)
    assert total[0] == 12_000
    assert_silent(kernel[None, 6], lock, total, 5)


@pytest.mark.parametrize("blocks", [2, 64])
def test_cores_can_wait_for_later_ones(blocks, engine, host_threads):
    @pl.jit
    def kernel(turn: Words, places: Words):
        with pl.section_vector():
            place = pl.get_block_num() - 1 - pl.get_block_idx()
            while pl.atomic_load(turn, 0) != place:
                pl.system.nop(10)
            pl.atomic_store(places, pl.atomic_add(turn, 0, 1), pl.astype(pl.get_block_idx(), pl.DT_INT32))

    places = np.zeros(blocks, np.int32)
    kernel[None, blocks](np.zeros(1, np.int32), places)
    assert places.tolist() == list(range(blocks))[::-1]


def test_a_long_nop_lets_a_short_wait_succeed(engine, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", "1")

    @pl.jit
    def kernel(flags: Words):
        with pl.section_vector():
            if pl.get_block_idx() == 1:
                pl.atomic_store(flags, 0, 1)
            for _ in pl.range(20):
                pl.atomic_max(flags, 1 + pl.get_block_idx(), pl.atomic_load(flags, 0))
                pl.system.nop(10_000)

    flags = np.zeros(3, np.int32)
    kernel[None, 2](flags)
    assert flags.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "wait",
    [
        "while pl.atomic_load(out, 0) == 0: pl.system.nop(100)",
        "while pl.atomic_cas(out, 0, 1, 2) == 0: pass",
        "while pl.atomic_add(out, 0, 0) == 0: pl.system.dsb()",
        "while pl.atomic_exch(out, 0, 0) == 0: now = pl.get_cycle()",
    ],
)
def test_a_wait_that_nothing_ends_is_a_deadlock(wait, engine, tmp_path):
    with faults("deadlock"):
        run_body(tmp_path, f"{wait}  # faults")
    with faults("deadlock"), pypto_pro.checking():
        run_body(tmp_path, f"{wait}  # faults")


def test_a_wait_with_a_timeout_ends(engine, tmp_path):
    body = """
        start = pl.get_cycle()
        while pl.atomic_load(out, 0) == 0 and pl.get_cycle() - start < 10**9:
            pl.system.nop(10**5)
        out[1] = pl.get_cycle() - start
    """
    assert 10**9 <= run_body(tmp_path, body)[0][1] < 2 * 10**9


def hand_over(orders_store, polls):
    @pl.jit
    def kernel(x: Floats, passed: Floats, out: Floats, ready: Words):
        with pl.section_vector():
            row = tile(0, 0)
            if pl.get_block_idx() == 0:
                for _ in pl.range(100):
                    pl.load(row, x, [0, 0])
                pl.store(passed, row, [0, 0])
                if orders_store:
                    order(MTE3, S)
                pl.atomic_add(ready, 0, 1)
            else:
                if polls:
                    while pl.atomic_load(ready, 0) == 0:
                        pl.system.nop(10)
                else:
                    pl.atomic_add(ready, 0, 0)
                pl.load(row, passed, [0, 0])
                pl.store(out, row, [0, 0])

    return kernel, (random(1, 64), zeros(1, 64), zeros(1, 64), np.zeros(1, np.int32))


@pytest.mark.parametrize(
    ("orders_store", "polls", "codes"),
    [(True, True, []), (False, True, ["core-race"]), (True, False, ["core-race"])],
)
def test_an_atomic_orders_what_pipe_s_knew_for_the_core_that_reads_it(orders_store, polls, codes):
    kernel, arguments = hand_over(orders_store, polls)
    with pypto_pro.checking() as report:
        kernel[None, 2](*arguments)
    assert [finding.code for finding in report.findings] == codes


@finds("core-race")
def test_a_plain_read_races_with_an_atomic(cured):
    @pl.jit
    def kernel(counter: Words, seen: pl.Tensor[[2, 16], pl.DT_INT32]):
        with pl.section_vector():
            pl.atomic_add(counter, 0, 1)  # here
            value = pl.atomic_load(counter, 0) if cured else counter[0]  # here
            seen[pl.get_block_idx(), 0] = value

    kernel[None, 2](np.zeros(1, np.int32), np.zeros((2, 16), np.int32))


@finds("missing-dsb", "warning")
def test_polling_for_its_own_store_only_takes_longer(cured):
    @pl.jit
    def kernel(words: Words):
        with pl.section_vector():
            pl.atomic_store(words, 0, 1)
            if cured:
                pl.system.dsb()
            while pl.atomic_load(words, 0) == 0:  # here
                pass

    kernel(np.zeros(1, np.int32))


@finds("missing-dsb", match="dsb")
def test_a_read_back_needs_a_barrier(cured):
    @pl.jit
    def kernel(words: Words):
        with pl.section_vector():
            pl.atomic_store(words, 0, 1)
            if cured:
                pl.system.dsb(scope=pl.MemDsb.DDR)
            pl.atomic_store(words, 1, pl.atomic_load(words, 0))  # here

    kernel(np.zeros(2, np.int32))


@finds("uninitialized")
def test_garbage_is_followed_into_an_atomic(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            if cured:
                pl.expands(row, 1.0)
            value = row[0, 3]  # here
            pl.atomic_add(out, 0, value)  # here

    kernel(zeros(1, 64))


def test_the_profiler_makes_a_poll_wait_for_the_write_that_it_saw():
    kernel, arguments = hand_over(True, True)
    producer, consumer = profiled(kernel, 2, *arguments).cores
    assert consumer.end_cycles > producer.end_cycles


def test_the_profiler_sees_a_queue_shared_out():
    one, eight = (
        profiled(draw_tickets, blocks, np.zeros(1, np.int32), np.zeros(240, np.int32)) for blocks in (1, 8)
    )
    assert eight.cycles < one.cycles / 4
