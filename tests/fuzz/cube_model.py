"""The part of the language that `cube.py` writes, in NumPy: Python runs the kernel's text, and every copy is made."""

import contextlib
import itertools
import types

import numpy as np

import pypto_pro.language as pl
from support.cube import HOST, Space, up
from support.formats import decode

BOX = 16
BUFFER_BYTES = 2**19
_HF8 = decode("HF8", np.arange(256))


class NanPayloadError(Exception):
    """A NaN has left Acc, and its bits are not defined."""


class _Tile:
    def __init__(self, buffer, address, *, shape, dtype, target_memory, layout=None, compact=None):
        self.buffer, self.address, self.shape, self.valid = buffer, address, shape, shape
        self.dtype, self.space, self.compact = dtype, target_memory, compact
        self.by_columns = layout == pl.ZN or target_memory == Space.Right
        self.elements = buffer[address:].view(HOST[dtype])
        self.side = BOX if target_memory == Space.Acc else 32 // self.elements.itemsize
        self.pitch = self.oriented(shape)[0]

    def oriented(self, pair):
        """Rows and columns as lines and depth, or the reverse."""
        return pair[::-1] if self.by_columns else pair

    def _strips(self, pitch, size, first):
        (lines, depth), (line, at) = size, first
        starts = (
            (strip * pitch + line) * self.side
            for strip in range(at // self.side, up(at + depth, self.side) // self.side)
        )
        return [self.elements[start : start + lines * self.side].reshape(lines, -1) for start in starts]

    def read(self, pitch, size, first=(0, 0)):
        return np.hstack(self._strips(pitch, size, first))[:, : size[1]]

    def write(self, pitch, matrix, first=(0, 0)):
        """Zeros fill the last strip."""
        for number, strip in enumerate(self._strips(pitch, matrix.shape, first)):
            part = matrix[:, number * self.side :][:, : self.side]
            strip[:] = 0
            strip[:, : part.shape[1]] = part

    def factor(self, lines, depth):
        elements = self.read(up(lines, BOX), (up(lines, BOX), depth))
        return _HF8[elements] if self.dtype == pl.DT_HF8 else elements.astype(np.float64)


def _fused_sums(start, left, right):
    """One fused multiply-add for each term, in order."""
    is_coarse = all((factor * 16 % 1 == 0).all() for factor in (start, left, right))
    if (
        is_coarse
        and (np.abs(start) + np.abs(left) @ np.abs(right)).max() < 2**16
        and not np.signbit(start[start == 0]).any()
    ):
        return (start + left @ right).astype(np.float32)
    sums = start
    if all(
        (factor.astype(np.float16) == factor).all() for factor in (left, right)
    ):  # so each product is exact
        return sum(map(np.outer, left.T.astype(np.float32), right.astype(np.float32)), start)
    for terms in map(np.outer, left.T, right):
        # Rounding to odd first makes the second rounding harmless.
        wide = sums + terms
        lost = (sums - (wide - (wide - sums))) + (terms - (wide - sums))
        bits = wide.view(np.int64)
        bits -= lost * wide < 0
        bits |= np.abs(lost) > 0
        sums = wide.astype(np.float32)
    return sums


def _converted(sums, host_type):
    if np.isnan(sums).any():
        raise NanPayloadError
    return sums.astype(host_type)


class Block:
    """Stands for the module `pl` in one block. Of its Vector cores, only the first runs."""

    range, min = range, min
    section_cube = section_vector = contextlib.nullcontext
    TileType = dict
    system = types.SimpleNamespace(
        **dict.fromkeys(["bar_all", "set_cross_core", "wait_cross_core"], lambda **_: None)
    )

    def __init__(self, index):
        self.get_block_idx, self.get_subblock_idx = lambda: index, lambda: 0
        self.get_subblock_num = lambda: 1
        self.buffers = {}
        self.has_made_nan = False

    def __getattr__(self, name):
        return getattr(pl, name)

    def jit(self, **_):
        return lambda function: function

    def make_tile_group(self, type, addrs, mutex_ids):
        buffer = self.buffers.setdefault(type["target_memory"], np.zeros(BUFFER_BYTES, np.uint8))
        slots = itertools.cycle([_Tile(buffer, address, **type) for address in addrs])
        return types.SimpleNamespace(next=slots.__next__)

    def reinterpret(self, tile, shape, layout):
        return _Tile(
            tile.buffer, tile.address, shape=shape, dtype=tile.dtype, target_memory=tile.space, layout=layout
        )

    def set_validshape(self, tile, shape):
        tile.valid = shape

    def load(self, tile, tensor, offsets, order=(0, 1)):
        matrix = tensor[offsets[0] :, offsets[1] :].transpose(order)[: tile.valid[0], : tile.valid[1]]
        assert list(matrix.shape) == tile.valid
        if tile.space == Space.Vec or tile.shape[0] == 1:
            tile.elements[: matrix.size] = matrix.ravel()
        else:
            tile.write(tile.pitch, matrix.T if tile.by_columns else matrix)

    def move(self, dst, src, offset=(0, 0)):
        if dst.space == Space.Bias:
            dst.elements[: dst.shape[1]] = src.elements[: dst.shape[1]]
            return
        crosses = dst.by_columns != src.by_columns
        packs = dst.compact or (crosses and dst.elements.itemsize == 1)
        lines, depth = dst.oriented(dst.valid if packs else dst.shape)
        if crosses:
            unit = max(BOX, dst.side)
            matrix = src.read(src.pitch, (up(depth, unit), up(lines, unit)), src.oriented(offset)).T
        else:
            matrix = src.read(src.pitch, (up(lines, BOX), up(depth, dst.side)), src.oriented(offset))
        dst.write(up(lines, BOX), matrix)

    def _multiply(self, acc, left, right, start):
        (m, k), n = left.valid, right.valid[1]
        a, b = left.factor(m, k), right.factor(n, k).T
        old = start((len(a), b.shape[1]))
        is_integer = acc.dtype == pl.DT_INT32
        sums = old + (a @ b).astype(np.int32) if is_integer else _fused_sums(old, a, b)
        self.has_made_nan |= np.isnan(sums).any()
        acc.write(len(a), sums)

    def _read_sums(self, acc, pitch, size):
        # An integer tile may lie over a NaN that a product of floats has left.
        if self.has_made_nan and acc.dtype == pl.DT_INT32:
            raise NanPayloadError
        return acc.read(pitch, size)

    def matmul(self, acc, left, right, bias=None):
        def start(size):
            sums = np.zeros(size, acc.elements.dtype)
            if bias:
                sums[:, : right.valid[1]] = bias.elements[: right.valid[1]]
            return sums

        self._multiply(acc, left, right, start)

    def matmul_acc(self, acc, _, left, right):
        self._multiply(acc, left, right, lambda size: self._read_sums(acc, size[0], size))

    def insert(self, mat, acc, offset):
        sums = self._read_sums(acc, acc.pitch, (acc.pitch, up(acc.valid[1], mat.side)))
        mat.write(mat.pitch, _converted(sums, mat.elements.dtype), offset)

    def store(self, tensor, tile, offsets, atomic=None, relu_pre_mode=None):
        rows, cols = tile.valid
        place = tensor[offsets[0] :, offsets[1] :][:rows, :cols]
        if tile.space == Space.Vec:
            place[...] = tile.elements[: rows * cols].reshape(rows, cols)
            return
        sums = _converted(
            self._read_sums(tile, up(rows, BOX) if tile.compact else tile.pitch, tile.valid), tensor.dtype
        )
        if relu_pre_mode is not None:
            sums = np.where(sums > 0, sums, np.zeros_like(sums))
        place[...] = sums if atomic is None else _converted(place + sums, tensor.dtype)


def run(text, blocks, arguments):
    """Runs the text's `kernel`, one block after the other."""
    code = compile(text, "<model>", "exec")
    for index in range(blocks):
        names = {"pl": Block(index)}
        exec(code, names)
        with np.errstate(all="ignore"):
            names["kernel"](**arguments)
