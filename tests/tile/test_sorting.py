import numpy as np
import pytest

from support.tiles import Bench, F, raw


def records(values, indices):
    return np.stack([raw(values).astype(np.uint32), np.uint32(indices)], -1).reshape(-1).view(values.dtype)


def sorted_records(values, indices):
    order = np.argsort(-values.astype(np.float64), kind="stable")
    return records(values[order], np.asarray(indices)[order])


def with_ties(bench, shape, dtype):
    return np.floor(bench.random(shape, dtype)) + 0.5


@pytest.mark.parametrize("dtype", F)
@pytest.mark.parametrize("index_rows", [1, 2])
def test_sort32_sorts_whole_runs_only(engine, dtype, index_rows):
    bench = Bench()
    a = bench.tile("a", [3, 96], dtype, valid=[3, 70], values=with_ties(bench, [3, 96], dtype))
    idx = bench.tile("idx", [2, 96], "UINT32", valid=[index_rows, 96], values=np.arange(192).reshape(2, 96))
    per = 8 // a.itemsize
    out = bench.tile("out", [3, 96 * per], dtype, valid=[2, 1])
    with bench.running("pl.sort32(out, a, idx)"):
        for row in range(2):
            for col in (0, 32):
                run = np.s_[col : col + 32]
                out[row, col * per : (col + 32) * per] = sorted_records(
                    a[row, run], idx[row % index_rows, run]
                )


@pytest.mark.parametrize("dtype", F)
def test_sort32_pads_a_ragged_run(dtype):
    bench = Bench()
    a = bench.tile("a", [1, 16], dtype)
    a[0, 3] = -np.inf
    bench.tile("idx", [1, 32], "UINT32", values=[*range(16), *[99] * 16])
    out, tmp = bench.tile("out", [1, 256 // a.itemsize], dtype), bench.tile("tmp", [1, 32], dtype)
    with bench.running("pl.sort32(out, a, idx, tmp)"):
        padding = records(np.full(16, -np.nan, a.dtype), [99] * 16)
        out[0] = np.concatenate([sorted_records(a[0], range(16)), padding])
        tmp[...] = bench.actual(tmp)


def sorted_lists(bench, dtype, lengths):
    values = [-np.sort(-with_ties(bench, [length], dtype)) for length in lengths]
    return values, np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])


@pytest.mark.parametrize("dtype", F)
def test_mrgsort_merges_fours_and_leaves_the_remainder(engine, dtype):
    bench = Bench()
    values, indices = (np.concatenate(part) for part in sorted_lists(bench, dtype, [32] * 9))
    source = records(values, indices)
    bench.tile("a", [1, source.size], dtype, values=source)
    out = bench.tile("out", [1, source.size], dtype)
    with bench.running(f"pl.mrgsort(out, a, block_len={source.size // 9})"):
        merged = np.concatenate([sorted_records(values[i : i + 128], indices[i : i + 128]) for i in (0, 128)])
        out[0, : merged.size] = merged


@pytest.mark.parametrize("length", [0, -4, 2**62])
def test_mrgsort_with_a_wild_length_does_nothing(length):
    bench = Bench()
    out, _ = bench.tiles("out a", [1, 256])
    bench.argument("n", "pl.DT_INT64", length)
    bench.run("pl.mrgsort(out, a, block_len=n)")
    assert (bench.actual(out) == out).all()


@pytest.mark.parametrize("dtype", F)
@pytest.mark.parametrize("lengths", [[32, 20], [8, 64, 12], [16, 4, 40, 8]])
@pytest.mark.parametrize("exhausted", [False, True])
def test_mrgsort2_takes_the_device_order(engine, dtype, lengths, exhausted):
    bench = Bench()
    values, indices = sorted_lists(bench, dtype, lengths)
    for i, pair in enumerate(zip(values, indices, strict=True)):
        bench.tile(f"s{i}", [1, records(*pair).size], dtype, values=records(*pair))
    merged = sorted_records(np.concatenate(values), np.concatenate(indices))
    out, tmp = bench.tile("out", [1, 64], dtype, valid=[1, 44]), bench.tile("tmp", [1, merged.size], dtype)
    more = ", ".join(f"s{i}" for i in range(1, len(lengths)))
    with bench.running(f"pl.mrgsort2(out, s0, tmp, {more}, exhausted={exhausted})"):
        if exhausted:
            count = 1 + np.isin(merged.view(np.uint32)[1::2], [part[-1] for part in indices]).argmax()
            merged = merged[: count * 8 // merged.itemsize]
        tmp[0, : merged.size] = merged
        out[0, :48] = tmp[0, :48]


def test_mrgsort2_by_keyword():
    bench = Bench()
    a, b = (
        bench.tile("a", [1, 8], values=records(np.float32([7, 5, 3, 1]), range(4))),
        bench.tile("b", [1, 8], values=records(np.float32([8, 6, 4, 2]), range(4, 8))),
    )
    out, tmp = bench.tiles("out tmp", [1, 16])
    with bench.running("pl.mrgsort2(src0=a, src1=b, dst=out, tmp=tmp)"):
        out[0] = tmp[0] = sorted_records(np.concatenate([a[0, ::2], b[0, ::2]]), range(8))


def cumulative(keys):
    return np.bincount(keys, minlength=256).cumsum()


def test_histograms_of_16_bits(engine):
    bench = Bench()
    a = bench.tile("a", [3, 304], "UINT16", valid=[2, 301], values=bench.rng.integers(0, 768, (3, 304)))
    high, low = bench.tiles("high low", [3, 256], "UINT32")
    bench.tile("idx", [32, 1], "UINT8", values=np.arange(1, 33)[:, None])
    with bench.running("pl.histogram(high, a, idx, is_msb=True); pl.histogram(low, a, idx, is_msb=False)"):
        for i, row in enumerate(a[:2, :301]):
            high[i], low[i] = cumulative(row >> 8), cumulative(row[row >> 8 == i + 1] & 255)


def test_histograms_of_32_bits(engine):
    bench = Bench()
    a = bench.tile("a", [1, 304], "UINT32")
    a[0, ::3] = a[0, ::3] & 255 | 0xF1020300
    high, low = bench.tiles("high low", [1, 256], "UINT32")
    bench.tile("idx", [3, 32], "UINT8", values=[[0xF1], [2], [3]])
    with bench.running("pl.histogram(high, a, idx, is_msb=True); pl.histogram(low, a, idx, is_msb=False)"):
        high[0], low[0] = cumulative(a[0] >> 24), cumulative(a[0, ::3] & 255)
