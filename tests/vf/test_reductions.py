import numpy as np
import pytest

from support.registers import FLOATS, NUMPY, ROWS, blended, canonical, check, random_masks, samples, unsigned

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]
M = random_masks()
NAMES = [name for name in NUMPY if NUMPY[name].itemsize > 1 and name != "BF16"]


def padded(values):
    register = np.zeros((ROWS, 256 // values.itemsize), values.dtype)
    register[:, : values.shape[1]] = canonical(values)
    return register


def tree(values, results):
    while values.shape[1] > results:
        values = values[:, 0::2] + values[:, 1::2]
    return padded(values)


@pytest.mark.parametrize("name", NAMES)
def test_sums_are_trees_of_adjacent_pairs(name):
    (a,) = samples(name, 1)
    if name in FLOATS:
        a[7] = np.abs(a[7]) * 200  # overflows FP16 on the way
    total = name.replace("INT16", "INT32")
    terms = blended(M, a).astype(NUMPY[total])
    cases = {
        f"r = vf.move(vf.reduce_sum(a, m), dtype=DT_{total})": tree(terms, 1),
        "r = vf.move(a); r = vf.reduce_sum(r, m, datablock=True, dtype=T)": tree(terms, 8),
    }
    if name in FLOATS:
        cases["r = vf.pair_reduce_sum(a, m)"] = tree(terms, a.shape[1] // 2)
    check(cases, name, a, m=M)


def winner(lanes, active, sign):
    """The value and the index of the first extreme among the active lanes."""

    def rank(i):
        value = sign * lanes[i].item()
        return (True, 0, 0) if value != value else (False, value, np.copysign(1, float(value)))

    if not active.any():
        limits = (
            (-np.inf, np.inf)
            if lanes.dtype.kind == "f"
            else (np.iinfo(lanes.dtype).min, np.iinfo(lanes.dtype).max)
        )
        return limits[sign < 0], 0
    index = max(np.flatnonzero(active), key=rank)
    return lanes[index], index


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("op", "sign"), [("reduce_max", 1), ("reduce_min", -1)])
def test_extremes_and_their_indices(name, op, sign):
    (a,) = samples(name, 1)
    m = M.copy()
    a[9] = np.copysign(0, a[9].astype(np.float64))
    a[-2], m[-2, :40] = winner(a[0], m[-1], sign)[0], False
    active = m[:, :: a.itemsize]
    found = [winner(*row, sign) for row in zip(a, active, strict=True)]
    whole = padded(np.array([[value] for value, _ in found], a.dtype))
    unsigned(whole)[:, 1] = [index for _, index in found]
    blocks = zip(a.reshape(8 * ROWS, -1), active.reshape(8 * ROWS, -1), strict=True)
    per_block = padded(np.array([winner(*block, sign)[0] for block in blocks], a.dtype).reshape(ROWS, 8))
    check({f"r = vf.{op}(a, m)": whole, f"r = vf.{op}(a, m, datablock=True)": per_block}, name, a, m=m)


def test_histograms_add_to_their_counters():
    a, old = samples("UINT8", 1)[0], samples("UINT16", 1)[0]
    counts = np.array([np.bincount(row[on], minlength=256) for row, on in zip(a, M, strict=True)], np.uint16)
    cases = {"r = vf.move(b); r = vf.histograms(a, m)": old + counts.cumsum(1, np.uint16)[:, :128]}
    for kind, table in {"FREQUENCY": counts, "ACCUMULATE": counts.cumsum(1, np.uint16)}.items():
        for half, expected in enumerate(np.split(table, 2, axis=1)):
            cases[f"r = vf.histogram_acc(b, a, m, bin_type=BinType.BIN{half}, hist_type=HistType.{kind})"] = (
                old + expected
            )
    check(cases, ["UINT8", "UINT16"], a, old, m=M)
