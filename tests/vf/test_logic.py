import operator

import numpy as np
import pytest

from support.registers import BYTES, INTEGERS, NUMPY, blended, check, mask_of, random_masks, samples, unsigned

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]
M = random_masks()
COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


@pytest.mark.parametrize("name", [*NUMPY, *BYTES])
def test_bitwise_operations_and_copies_keep_every_bit(name):
    a, b, c = map(unsigned, samples(name))
    cases = {
        "r = vf.and_(a, b, m)": blended(M, a & b),
        "r = vf.or_(a, b, m)": blended(M, a | b),
        "r = vf.xor(a, b, m)": blended(M, a ^ b),
    }
    if name in (*NUMPY, "BOOL"):
        cases |= {
            "r = vf.select(a, b, m)": blended(M, a, b),
            "r = vf.move(c); r = vf.move(a, m)": blended(M, a, c),
            "r = vf.move_merg(c, a, m)": blended(M, a, c),
            "r = vf.move_acc(c, a, m); s = vf.move(c)": (blended(M, a, c), c),
        }
        if name != "BF16":
            cases["r = vf.not_(a, m)"] = blended(M, ~a)
    check(cases, name, a, b, c, m=M)


@pytest.mark.parametrize("name", INTEGERS)
def test_shifts(name):
    a, counts = samples(name, 2)
    bits = 8 * a.itemsize
    whole, by = a.astype(object), np.minimum(unsigned(counts), 100).astype(object)
    cases = {}
    for op, shift in (("shift_left", operator.lshift), ("shift_right", operator.rshift)):
        for written, count in {"b": by, "3": 3, "n": 2, bits: bits, 256: 100, -1: 100}.items():
            cases[f"r = vf.{op}(a, {written}, m)"] = blended(
                M, (shift(whole, count) % 2**bits).astype(unsigned(a).dtype)
            )
    check(cases, [name, name.lstrip("U")], a, counts, m=M, n=65538)


@pytest.mark.parametrize("name", NUMPY)
def test_comparisons(name):
    a, b = samples(name, 2)
    active = M[:, :: a.itemsize]
    cases = {f"k = vf.{op}(a, b, m)": mask_of(active & rule(a, b)) for op, rule in COMPARISONS.items()}
    cases["k = vf.move(m); k = vf.gt(a, 1, k)"] = mask_of(active & (a > 1))
    check(cases, [name, f"UINT{8 * a.itemsize}"], a, b, m=M)


@pytest.mark.parametrize("name", BYTES)
def test_cmp_dtype_views_both_registers(name):
    a, b = samples("INT16", 2)
    cases = {
        f"k = vf.{op}(a, b, m, cmp_dtype=DT_INT16)": mask_of(M[:, ::2] & rule(a, b))
        for op, rule in COMPARISONS.items()
    }
    check(cases, [name, "FP32"], a, b, m=M)


def test_a_wide_mask_enables_only_the_even_narrow_lanes():
    a, b = samples("INT16", 2)
    check(
        {"r = vf.add(a, b, vf.create_mask(dtype=DT_FP32))": (a + b) * (np.arange(128) % 2 == 0)},
        "INT16",
        a,
        b,
    )
