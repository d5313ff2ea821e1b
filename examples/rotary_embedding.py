"""Rotary position embedding with Tile operations: slices, double buffering and a ragged last band."""

import numpy as np

import pypto_pro.language as pl

BAND, HEAD, HALF = 32, 128, 64
BAND_BYTES = BAND * HEAD * 4

Heads = pl.Tensor[[pl.DYNAMIC, HEAD], pl.DT_FP32]
Angles = pl.Tensor[[pl.DYNAMIC, HALF], pl.DT_FP32]


def double_buffer(index, columns):
    """Two slots with a mutex each, so that one band is transferred while another is computed."""
    band = pl.TileType(shape=[BAND, columns], dtype=pl.DT_FP32)
    return pl.make_tile_group(type=band, addrs=2 * index * BAND_BYTES, mutex_ids=[2 * index, 2 * index + 1])


@pl.jit(auto_mutex=True)
def rotate(x: Heads, cos: Angles, sin: Angles, out: Heads):
    inputs, outputs = double_buffer(0, HEAD), double_buffer(1, HEAD)
    cosines, sines = double_buffer(2, HALF), double_buffer(3, HALF)
    # Only the V pipe touches this one, so it needs no mutex.
    term = pl.make_tile(pl.TileType(shape=[BAND, HALF], dtype=pl.DT_FP32), addr=8 * BAND_BYTES)

    with pl.section_vector():
        for row in pl.range(pl.get_block_idx() * BAND, x.shape[0], pl.get_block_num() * BAND):
            rows = pl.min(BAND, x.shape[0] - row)
            source, result, c, s = inputs.next(), outputs.next(), cosines.next(), sines.next()
            # A transfer moves the tile's valid shape, whatever is left of the tensor.
            pl.set_validshape(source, [rows, HEAD])
            pl.set_validshape(result, [rows, HEAD])
            pl.set_validshape(c, [rows, HALF])
            pl.set_validshape(s, [rows, HALF])
            pl.set_validshape(term, [rows, HALF])
            pl.load(source, x, [row, 0])
            pl.load(c, cos, [row, 0])
            pl.load(s, sin, [row, 0])

            # Slices copy nothing, and keep their parent's mutex.
            first, second = source[:rows, :HALF], source[:rows, HALF:]
            low, high = result[:rows, :HALF], result[:rows, HALF:]
            pl.mul(low, first, c)
            pl.mul(term, second, s)
            pl.sub(low, low, term)
            pl.mul(high, second, c)
            pl.mul(term, first, s)
            pl.add(high, high, term)
            pl.store(out, result, [row, 0])


def main(tokens=1000, cores=8):
    x = np.random.default_rng(0).standard_normal((tokens, HEAD), np.float32)
    angles = np.outer(np.arange(tokens), 10000.0 ** (-np.arange(HALF) / HALF))
    cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    out = np.empty_like(x)

    rotate[None, cores](x, cos, sin, out)

    first, second = x[:, :HALF], x[:, HALF:]
    np.testing.assert_array_equal(out, np.hstack([first * cos - second * sin, second * cos + first * sin]))
    print(f"rotated {tokens} tokens")


if __name__ == "__main__":
    main()
