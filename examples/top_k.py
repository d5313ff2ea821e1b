"""The k largest values of each row and their positions, with the device's sort and merge operations.

Sorting works on 8-byte records of a value and its index, so an FP32 tile of records has two elements for each.
"""

import numpy as np

import pypto_pro.language as pl

COLUMNS, K = 1024, 32
RECORD = 2
SPACING = COLUMNS * RECORD * 4


def row_type(columns, dtype=pl.DT_FP32):
    return pl.TileType(shape=[1, columns], dtype=dtype)


@pl.jit(auto_mutex=True)
def top_k(
    x: pl.Tensor[[pl.DYNAMIC, COLUMNS], pl.DT_FP32],
    values: pl.Tensor[[pl.DYNAMIC, K], pl.DT_FP32],
    positions: pl.Tensor[[pl.DYNAMIC, K], pl.DT_INT32],
):
    rows = pl.make_tile_group(type=row_type(COLUMNS), addrs=0, mutex_ids=[0, 1])
    best_values = pl.make_tile_group(type=row_type(K), addrs=SPACING, mutex_ids=[2, 3])
    best_positions = pl.make_tile_group(type=row_type(K, pl.DT_INT32), addrs=2 * SPACING, mutex_ids=[4, 5])
    # Only the V pipe touches these.
    indices = pl.make_tile(row_type(COLUMNS, pl.DT_UINT32), addr=3 * SPACING)
    ping = pl.make_tile(row_type(COLUMNS * RECORD), addr=4 * SPACING)
    pong = pl.make_tile(row_type(COLUMNS * RECORD), addr=5 * SPACING)
    best = pl.make_tile(row_type(K * RECORD), addr=6 * SPACING)

    with pl.section_vector():
        pl.fill_index(indices, 0)
        for i in pl.range(pl.get_block_idx(), x.shape[0], pl.get_block_num()):
            row = rows.next()
            pl.load(row, x, [i, 0])
            pl.sort32(ping, row, indices)  # 32 sorted lists of 32
            pl.mrgsort(pong, ping, block_len=32 * RECORD)  # 8 of 128
            pl.mrgsort(ping, pong, block_len=128 * RECORD)  # 2 of 512

            # Only the head of each list can hold a winner. The operands are (dst, src0, tmp, src1).
            half = COLUMNS // 2 * RECORD
            pl.mrgsort2(best, ping[:, : K * RECORD], pong, ping[:, half : half + K * RECORD])

            pl.gathermask(best_values.next(), best, pattern_mode=1)  # the even elements
            pl.gathermask(best_positions.next(), best, pattern_mode=2)  # the odd ones
            pl.store(values, best_values.current(), [i, 0])
            pl.store(positions, best_positions.current(), [i, 0])


def main(rows=100, cores=8):
    x = np.random.default_rng(0).standard_normal((rows, COLUMNS), np.float32)
    values, positions = np.empty((rows, K), np.float32), np.empty((rows, K), np.int32)

    top_k[None, cores](x, values, positions)

    expected = np.argsort(-x, axis=1, kind="stable")[:, :K]
    np.testing.assert_array_equal(positions, expected)
    np.testing.assert_array_equal(values, np.take_along_axis(x, expected, axis=1))
    print(f"found the top {K} of {len(x)} rows")


if __name__ == "__main__":
    main()
