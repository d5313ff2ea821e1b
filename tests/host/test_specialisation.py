"""Tiling dataclasses, tiling keys and datatype dicts."""

from __future__ import annotations

import dataclasses
import struct

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language.parser.diagnostics import ParserTypeError
from pypto_pro.runtime.tilingkey import TilingKeyField, TilingKeySchema
from support.host import Counts


@dataclasses.dataclass(frozen=True)
class Plan:
    last: bool = True
    rows: int = -5
    gain: float = 2
    starts: int[3] = (10, 20, 30)


def start_of(plan, index):
    return plan.starts[index]


@pl.jit
def unpack(out: Counts, gain: pl.Tensor[[1], pl.DT_FP32], plan: Plan):
    with pl.section_vector():
        starts = plan.starts
        out[0] = plan.rows if plan.last else 0
        out[1] = starts[2]
        for i in pl.range(2):
            out[2 + i] = start_of(plan, i)
        gain[0] = plan.gain


def unpacked(plan):
    out, gain = np.zeros(4, np.int64), np.zeros(1, np.float32)
    unpack(out, gain, plan)
    return [*out, *gain]


def test_tiling_values_are_read_at_each_launch(engine):
    assert unpacked(Plan()) == [-5, 30, 10, 20, 2]
    assert unpacked(Plan(False, 1, 0.5, np.arange(3))) == [0, 2, 0, 1, 0.5]
    assert len(unpack._compiled_by_signature) == 1


def test_a_tiling_record_may_come_as_bytes_or_as_another_class():
    image = np.frombuffer(struct.pack("<?7xqf4x3q", True, 9, 1.5, 1, 2, 3), np.uint8)
    lookalike = dataclasses.make_dataclass("Other", ["last", "rows", "gain", "starts"])
    assert unpacked(image) == unpacked(lookalike(True, 9, 1.5, [1, 2, 3])) == [9, 3, 1, 2, 1.5]
    with pytest.raises(ValueError, match="48 bytes"):
        unpacked(image[:40].copy())


@pytest.mark.parametrize(
    ("plan", "error"),
    [
        (Plan(starts=[1, 2]), ValueError),
        (Plan(starts="abc"), TypeError),
        (Plan(starts=3), TypeError),
        (Plan(rows=1.0), TypeError),
        (Plan(gain="1"), TypeError),
        (Plan, TypeError),
        (None, TypeError),
    ],
)
def test_bad_tiling_values(plan, error):
    with pytest.raises(error, match=r"tiling field|`plan`"):
        unpacked(plan)


def test_each_core_has_its_own_tiling_record(engine):
    @pl.jit
    def kernel(out: Counts, plan: Plan):
        with pl.section_vector():
            plan.rows = plan.rows + pl.get_block_idx()
            out[16 * pl.get_block_idx()] = plan.rows

    out = np.zeros(64, np.int64)
    kernel[4](out, Plan(rows=100))
    assert out[::16].tolist() == [100, 101, 102, 103]


@dataclasses.dataclass
class Twice:
    rows: int
    rows: int  # noqa: PIE794


@pytest.mark.parametrize(
    "annotation", ["str", "int[0]", "int[2049]", "int[N]", "Plan", "pl.DT_INT32", None, Twice]
)
def test_a_class_that_breaks_the_rules_is_an_unknown_annotation(annotation):
    fields = [("field", annotation)] if annotation else []
    Bad = Twice if annotation is Twice else dataclasses.make_dataclass("Bad", fields)

    @pl.jit
    def kernel(out: Counts, plan: Bad):
        pass

    with pytest.raises(ParserTypeError, match="`plan`"):
        kernel(np.zeros(1, np.int64), None)


class Key:
    Rows = TilingKeyField(bits=2, values=[32, 96, 48])
    Taps = TilingKeyField(bits=1, values=[3, 5])

    def __init__(self):
        raise AssertionError("a key class is never initialised")

    def is_valid(self, combination):
        return combination != (96, 5)


def taps():
    return Taps  # noqa: F821


@pl.jit(tiling_key=Key, datatype={"x": "io", "y": "io"})
def specialised(x: pl.Ptr[pl.DT_UINT8], y: pl.Ptr[pl.DT_UINT8]):
    with pl.section_vector():
        out = pl.make_tensor(pl.make_ptr(x, dtype=io), [2])  # noqa: F821
        out[0] = Rows + taps()  # noqa: F821
        out[1] = 16 if io == pl.DT_INT16 else 32  # noqa: F821


KEY, DTYPES = {"Taps": 5, "Rows": 48}, {"x": pl.DT_INT16, "y": pl.DT_INT16}


def test_keys_and_dtypes_are_constants_that_select_a_variant(engine):
    narrow, wide = np.zeros(2, np.int16), np.zeros(2, np.int32)
    specialised[None, 1, KEY, DTYPES](narrow, None)
    specialised[None, 1, {"Rows": 96, "Taps": 3}, dict.fromkeys("xy", pl.DT_INT32)](wide, None)
    specialised[None, 1, {"Rows": 48, "Taps": 5}, DTYPES](narrow, None)
    assert (narrow.tolist(), wide.tolist()) == ([53, 16], [99, 32])
    assert len(specialised._compiled_by_signature) == 2


@pytest.mark.parametrize(
    "key", [None, [48, 5], {"Rows": 48}, {**KEY, "More": 1}, {**KEY, "Rows": 1}, {"Rows": 96, "Taps": 5}]
)
def test_the_subscript_refuses_a_bad_key(key):
    with pytest.raises(ValueError, match="tiling key"):
        specialised[None, 1, key, DTYPES]


def test_a_specialised_kernel_needs_its_dicts():
    for launch in (
        lambda: specialised(None, None),
        lambda: specialised[1],
        lambda: specialised[None, 1, KEY],
    ):
        with pytest.raises(ValueError, match="tiling_key, dtypes"):
            launch()


@pytest.mark.parametrize(
    ("dtypes", "error"),
    [
        ({"x": pl.DT_INT16}, ValueError),
        ({**DTYPES, "z": pl.DT_INT16}, ValueError),
        ({**DTYPES, "y": pl.DT_INT32}, ValueError),
        ({**DTYPES, "y": np.int16}, TypeError),
    ],
)
def test_bad_dtype_dicts(dtypes, error):
    with pytest.raises(error, match="dtype"):
        specialised[None, 1, KEY, dtypes](None, None)


def key_class(bits=1, values=(0, 1), name="Field", **more):
    return type("Key", (), {name: TilingKeyField(bits=bits, values=values), **more})


@pytest.mark.parametrize(
    "options",
    [
        *({"tiling_key": key} for key in [
            3, type("Inherits", (Key,), {}), key_class(bits=0), key_class(values=[]), key_class(values=[1, 1]),
            key_class(values=[True]), key_class(values=[1.5]), key_class(values=[1, 2, 3]), key_class(bits=65),
            key_class(is_valid=3), key_class(name="x"), key_class(name="KEY"),
        ]),
        *({"datatype": datatype} for datatype in [{}, ["x"], {"z": "io"}, {"x": "1st"}, {"x": 1}, {"x": "x"}]),
        {"tiling_key": Key, "datatype": {"x": "Rows"}},
    ],
)  # fmt: skip
def test_bad_specialisation_is_refused_at_decoration(options):
    with pytest.raises(ValueError):
        pl.jit(**options)(specialised.__wrapped__)


def test_the_schema_of_a_key():
    schema = TilingKeySchema(Key)
    assert schema.field_names() == specialised.tilingkey_schema.field_names() == ["Rows", "Taps"]
    assert schema.enumerate_valid() == [(32, 3), (32, 5), (96, 3), (48, 3), (48, 5)]
    assert schema.pack(KEY) == 2 + (1 << 2)
    assert (Key.Taps.name, Key.Taps.offset, Key.Taps.bits, Key.Taps.values) == ("Taps", 2, 1, (3, 5))
    odd = key_class(values=[7, 10**12], is_valid=classmethod(lambda cls, values: values[0] % 2))
    assert TilingKeySchema(odd).enumerate_valid() == [(7,)]
