"""A comparison as a picture for a notebook: static HTML, with an SVG round one PNG."""

from __future__ import annotations

import base64
import math
import struct
import zlib
from html import escape

import numpy as np

from pypto_pro import _core
from pypto_pro._recording.arrays import Array

_WIDTH, _HEIGHT = 720, 400
_LEFT, _TOP = 56, 18
_LARGEST_CELL = 24
_LONGEST_ROW = 1024
_CLOSEST_LINES = 4
"""In pixels. Boundaries that would lie closer together are left out."""

_EQUAL = (247, 247, 245)
_ROUNDING = (222, 235, 247), (66, 130, 190)
_UNEXPLAINED = (244, 140, 60), (165, 15, 21)
_SHADES = 6
"""Powers of two below the largest difference."""


def _as_matrix(values: Array, padding: int) -> Array:
    """Outer axes are stacked, and one long row is wrapped."""
    if values.ndim > 1 and values.size > values.shape[-1] > 1:
        return values.reshape(-1, values.shape[-1])
    width = min(values.size, 2 ** math.ceil(math.log2(values.size) / 2 + 1), _LONGEST_ROW)
    return np.pad(values.ravel(), (0, -values.size % width), constant_values=padding).reshape(-1, width)


def _shrunk(marks: Array) -> Array:
    """Each pixel shows the worst of its elements, and is large enough to be seen."""
    for axis, most in enumerate((_HEIGHT // 2, _WIDTH // 2)):
        if marks.shape[axis] > most:
            marks = np.maximum.reduceat(marks, np.arange(most) * marks.shape[axis] // most, axis)
    return marks


def _palette(marks: Array) -> Array:
    colours = np.zeros((256, 3))
    for first, (light, dark) in ((0, _ROUNDING), (_core.UNEXPLAINED, _UNEXPLAINED)):
        levels = np.arange(first, first + _core.UNEXPLAINED)
        top = marks.max(initial=first, where=(marks >= first) & (marks <= levels[-1]))
        depth = np.clip(1 - (int(top) - levels) / _SHADES, 0, 1)[:, None]
        colours[levels] = np.array(light) * (1 - depth) + np.array(dark) * depth
    colours[0] = _EQUAL
    return colours.astype(np.uint8)


def _png(marks: Array) -> str:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows, cols = marks.shape
    parts = [
        chunk(b"IHDR", struct.pack(">IIBBBBB", cols, rows, 8, 3, 0, 0, 0)),
        chunk(b"PLTE", _palette(marks).tobytes()),
        chunk(b"IDAT", zlib.compress(np.pad(marks, ((0, 0), (1, 0))).tobytes())),
        chunk(b"IEND", b""),
    ]
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(parts)).decode()


def _boundaries(tiles: Array, length: float) -> list[tuple[int, int, int]] | None:
    """(row, first column, end) for each line between two rows; None if they are too close to draw."""
    changes = tiles[1:] != tiles[:-1]
    rows = np.flatnonzero(changes.any(1))
    if len(rows) * _CLOSEST_LINES > length:
        return None
    lines = []
    for row in rows:
        edges = np.flatnonzero(np.diff(changes[row], prepend=False, append=False)).reshape(-1, 2)
        whole = edges if len(edges) * _CLOSEST_LINES <= _WIDTH else [(edges[0, 0], edges[-1, 1])]
        lines += [(int(row) + 1, int(first), int(end)) for first, end in whole]
    return lines


def _ticks(size: int, lines: list[tuple[int, int, int]] | None, most: int) -> list[int]:
    """On tile boundaries, where those are drawn."""
    places = (
        sorted({0, *(line[0] for line in lines)})
        if lines
        else range(0, size, 2 ** max(size.bit_length() - 4, 0))
    )
    ticks = [0]
    for at in places:
        if (at - ticks[-1]) * most >= size:
            ticks.append(at)
    return ticks


def _swatch(colours: tuple[tuple[int, int, int], ...], label: str) -> str:
    stops = ",".join(f"rgb{colour}" for colour in (colours[0], colours[-1]))
    style = f"display:inline-block;width:28px;height:10px;border:1px solid #888;background:linear-gradient(90deg,{stops})"
    return f'<span style="margin-right:16px;white-space:nowrap"><span style="{style}"></span> {label}</span>'


def html(name: str, report: str, marks: Array, tiles: Array) -> str:
    shape = marks.shape
    marks, tiles = _as_matrix(marks, 0), _as_matrix(tiles, -1)
    rows, cols = marks.shape
    width, height = min(_WIDTH, cols * _LARGEST_CELL), min(_HEIGHT, rows * _LARGEST_CELL)
    x, y = width / cols, height / rows
    across, down = _boundaries(tiles, height), _boundaries(tiles.T, width)
    path = [f"M{first * x:.1f} {row * y:.1f}H{end * x:.1f}" for row, first, end in across or ()]
    path += [f"M{col * x:.1f} {first * y:.1f}V{end * y:.1f}" for col, first, end in down or ()]
    is_wrapped = shape[-1:] != (cols,)
    labels = [
        f'<text x="{col * x:.1f}" y="-5">{col}</text>' for col in _ticks(cols, down, max(width // 50, 1))
    ]
    labels += [
        f'<text x="-5" y="{row * y + 9:.1f}" text-anchor="end">{row * cols if is_wrapped else row}</text>'
        for row in _ticks(rows, across, max(height // 24, 1))
    ]
    notes = [f"{name} {list(shape)}"]
    notes += [f"in rows of {cols}"] if is_wrapped else ["with its outer axes stacked"] * (len(shape) > 2)
    notes += ["lines part what different tiles or blocks of threads stored"] * bool(path)
    notes += ["tile boundaries that lie too close together are left out"] * (across is None or down is None)
    legend = (
        _swatch((_EQUAL,), "equal") + _swatch(_ROUNDING, "rounding") + _swatch(_UNEXPLAINED, "not explained")
    )
    return (
        '<div style="font:12px sans-serif">'
        f'<pre style="white-space:pre-wrap;font-size:13px">{escape(report)}</pre>'
        f'<svg role="img" aria-label="Map of the differences" width="{width + _LEFT + 40}" '
        f'viewBox="{-_LEFT} {-_TOP} {width + _LEFT + 40} {height + _TOP + 4}" style="max-width:100%" '
        'font-size="11" fill="currentColor">'
        f'<image width="{width}" height="{height}" preserveAspectRatio="none" style="image-rendering:pixelated" '
        f'href="data:image/png;base64,{_png(_shrunk(marks))}"/>'
        f'<path d="{"".join(path)}" fill="none" stroke="#222" stroke-opacity="0.6" shape-rendering="crispEdges"/>'
        f'<rect width="{width}" height="{height}" fill="none" stroke="#888"/>{"".join(labels)}</svg>'
        f'<div style="margin-left:{_LEFT}px">{legend}darker is larger<br>{escape("; ".join(notes))}.</div></div>'
    )
