"""Offsets that compiled threads treat specially, at the ends of their arrays and with some lanes inactive."""

from itertools import cycle

import numpy as np
import pytest

from support import faults
from support.simt import BF16, F32, I32, I64, U8, U32, U64, assert_same_numbers, run_threads, samples

pytestmark = pytest.mark.usefixtures("engine")
COUNT = 300
OFFSETS = [
    "i",
    "299 - i",
    "2 * i + 1",
    "3 * i",
    "1196 - 4 * i",
    "i * 7",
    "i // 16 * 20 + i % 16",
    "i // 8 * 9 + i % 8",
    "i // 100 * 101 + i % 100",
    "i // n * 50 + i % n",
    "i % 96 + i // 96 * 97",
    "i % 96 * 5 + i // 96",
]


def places(offset):
    return eval(offset, {"i": np.arange(COUNT), "n": 45})


@pytest.mark.parametrize(
    ("offset", "dtype"), list(zip([*OFFSETS, "i // 16", "i // 40", "i % n"], cycle([BF16, F32, U8, I64])))
)
def test_loads(offset, dtype):
    x, out = samples(dtype, places(offset).max() + 1), np.zeros(COUNT, dtype)
    body = f"for i in pl.range(t, {COUNT}, 64):\n    out[i] = x[{offset}]"
    run_threads(body, 64, x=x, out=out, n=np.int64(45))
    assert out.tobytes() == x[places(offset)].tobytes()


@pytest.mark.parametrize(("offset", "dtype"), list(zip(OFFSETS, cycle([BF16, I32]))))
def test_stores_and_sums_touch_only_their_lanes(offset, dtype):
    x = (np.arange(COUNT) % 100).astype(dtype)
    stored, summed, expected = np.ones((3, places(offset).max() + 1), dtype)
    body = f"""
        for i in pl.range(t, {COUNT}, 64):
            if i < 200 or i % 3 != 0:
                stored[{offset}] = x[i] + x[1]
                simt.atomic_add(summed[{offset}], x[i])
    """
    run_threads(body, 64, x=x, stored=stored, summed=summed, n=np.int64(45))
    active = (np.arange(COUNT) < 200) | (np.arange(COUNT) % 3 != 0)
    expected[places(offset)[active]] += x[active]
    assert_same_numbers(stored, expected)
    assert_same_numbers(summed, expected)


@pytest.mark.parametrize("access", ["out[0] = x[{}]", "x[{}] = 1", "simt.atomic_max(x[{}], 1)"])
@pytest.mark.parametrize("offset", ["i", "3 * i", "i // 16 * 20 + i % 16"])
def test_one_element_too_few_faults(offset, access):
    body = f"for i in pl.range(t, {COUNT}, 64):\n    {access.format(offset)}  # faults"
    with faults("out-of-bounds", f"thread {places(offset).argmax() % 64} "):
        run_threads(body, 64, x=np.zeros(places(offset).max(), I32), out=np.zeros(1, I32))


def test_a_run_may_start_before_its_array():
    x, out = np.arange(1, 41, dtype=I32), np.zeros(40, I32)
    run_threads("if t >= 9 and t < 49:\n    out[t - 9] = x[t - 9]", 64, x=x, out=out)
    np.testing.assert_array_equal(out, x)


@pytest.mark.parametrize("dtype", [I32, U32, I64, U64])
def test_division_by_a_run_time_number(dtype):
    divisors = np.array([0, 1, 7, 31, 32, 45, -1, -45, 2**31 - 1, -(2**31), 2**32 - 1, 2**40])
    x, out = samples(dtype, 96), np.zeros((len(divisors), 4, 96), I64)
    body = "block = simt.block_idx().x\nn = divisors[block]\nfor i in pl.range(t, 96, 64):\n"
    for row, expression in enumerate(["x[i] // n", "x[i] % n", "(i - 50) // n", "(i - 50) % n"]):
        body += f"    out[block, {row}, i] = {expression}\n"
    run_threads(body, 64, len(divisors), x=x, out=out, divisors=divisors)
    for n, rows in zip(divisors.tolist(), out.view(U64), strict=True):
        for first, dividends, divisor in [
            (0, x.tolist(), n % 2**64 if dtype == U64 else n),
            (2, range(-50, 46), n),
        ]:
            expected = [divmod(each, divisor) if divisor else (0, 0) for each in dividends]
            assert rows[first : first + 2].T.tolist() == [[q % 2**64, r % 2**64] for q, r in expected]
