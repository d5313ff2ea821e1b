import pytest

import support
from pypto_pro._errors import InvalidArgument, InvalidType, OutOfRange
from pypto_pro.language.parser import ParserSyntaxError, ParserTypeError
from support.registers import evaluate

TYPES = ["FP32", "FP16", "INT32"]


@pytest.mark.parametrize(
    ("call", "newer", "message"),
    [
        ("vf.add(a, b, m)", InvalidType, "needs one dtype"),
        ("vf.add(a, a, m, dtype=DT_FP16)", InvalidType, "gives DT_FP32 here"),
        ("vf.exp(c, m)", InvalidType, "does not support DT_INT32"),
        ("vf.muls(vf.bit_cast(b, dtype=DT_BF16), 2, m)", InvalidType, "does not support DT_BF16"),
        ("vf.reduce_sum(vf.bit_cast(b, dtype=DT_BF16), m)", InvalidType, "does not support DT_BF16"),
        ("vf.reduce_max(a, m, dtype=DT_INT32)", InvalidType, "gives DT_FP32 here"),
        ("vf.reduce_max(a, m, merge_mode=MergeMode.MERGING)", InvalidArgument, "MERGING"),
        ("vf.mul(a, a, m, mode=MergeMode.MERGING)", InvalidArgument, "MERGING"),
        ("vf.move(a, m, mode=MergeMode.ZEROING)", InvalidArgument, "ZEROING"),
        ("vf.truncate(a, m, round_mode=VFRoundMode.CAST_ODD)", InvalidArgument, "CAST_ODD"),
        ("vf.exp_sub(b, b, m, layout=CastLayout.TWO)", InvalidArgument, "CastLayout.TWO"),
        ("vf.muls_cast(a, 2, m, dtype=DT_BF16)", InvalidType, "gives DT_FP16 here"),
        ("vf.and_(a, m, m)", InvalidType, "not one of each"),
        ("vf.shift_left(c, a, m)", InvalidType, "does not support DT_FP32"),
        ("vf.lt(a, b, m)", InvalidType, "one width"),
        ("vf.select(a, b, m)", InvalidType, "one width"),
        ("vf.select(a, c, m, dtype=DT_FP16)", InvalidType, "widths differ"),
        ("vf.full(1.0, dtype=DT_HF8)", InvalidType, "does not support DT_HF8"),
        ("vf.pack(c, dtype=DT_UINT8)", InvalidType, "lanes of 16 bits"),
        ("vf.unpack(b, dtype=DT_UINT16)", InvalidType, "lanes of 32 bits"),
        ("vf.gather(a, c, m)", InvalidArgument, "takes no mask"),
        ("vf.gather(a, c, data_copy_mode=DataCopyMode.NORM)", InvalidArgument, "data_copy_mode"),
        ("vf.gather(b, c)", InvalidType, "one width"),
        ("vf.histograms(c, m)", InvalidType, "does not support DT_INT32"),
        ("vf.astype(a, m, dtype=DT_FP32)", InvalidType, "both are DT_FP32"),
        ("vf.astype(a, m, dtype=DT_INT8)", InvalidType, "cannot convert DT_FP32 to DT_INT8"),
        ("vf.astype(c, m, dtype=DT_FP16)", InvalidType, "cannot convert"),
        ("vf.astype(c, m, dtype=DT_UINT32)", InvalidType, "cannot convert"),
        ("vf.astype(a, m, dtype=DT_INT32, layout=CastLayout.ONE)", InvalidArgument, "CastLayout.ONE"),
        ("vf.astype(a, m, dtype=DT_BF16, round_mode=VFRoundMode.CAST_ODD)", InvalidArgument, "CAST_ODD"),
        ("vf.astype(a, m, dtype=DT_HF8, round_mode=VFRoundMode.CAST_RINT)", InvalidArgument, "CAST_RINT"),
        ("vf.astype(b, m, dtype=DT_FP32, saturate=SaturateMode.ON)", InvalidArgument, "cannot saturate"),
        ("vf.astype(a, m, dtype=DT_FP16, mode=MergeMode.MERGING)", InvalidArgument, "MERGING"),
    ],
)
def test_what_the_device_lacks(call, newer, message):
    with support.rejected(RuntimeError, newer, match=message):
        evaluate([f"x = {call}"], TYPES)


@pytest.mark.parametrize(
    "call",
    [
        "vf.astype(a, m)",
        "vf.muls_cast(a, 2, m)",
        "vf.bit_cast(a)",
        "vf.pack(c)",
        "vf.unpack(c)",
        "vf.arange(0)",
        "vf.full(3)",
    ],
)
def test_a_missing_dtype(call):
    with support.rejected(ParserTypeError, InvalidType, match="needs dtype="):
        evaluate([f"x = {call}"], TYPES)


@pytest.mark.parametrize(
    ("call", "older"),
    [
        ("vf.add(a, a, m, mode=1)", ParserTypeError),
        ("vf.add(a, a, m, merge=True)", ParserSyntaxError),
        ("vf.select(a, 0.0, m)", ParserSyntaxError),
        ("vf.reg_tensor(DT_FP32)", ParserSyntaxError),
        ("vf.mask_reg()", ParserSyntaxError),
        ("pl.get_ctrl_spr(0, 63)", ParserSyntaxError),
    ],
)
def test_malformed_calls(call, older):
    with support.rejected(older):
        evaluate([f"x = {call}"], TYPES)


@pytest.mark.parametrize(
    ("call", "newer", "message"),
    [
        ("pl.set_ctrl_spr(48, 50, 0)", InvalidArgument, "bit 49"),
        ("pl.get_ctrl_spr(60, 64)", OutOfRange, "no bits from 60 to 64"),
        ("pl.reset_ctrl_spr(10, 6)", OutOfRange, "no bits from 10 to 6"),
    ],
)
def test_bits_of_the_control_word(call, newer, message):
    with support.rejected(ParserSyntaxError, newer, match=message):
        evaluate(["pass"], TYPES, before=f"{call}  # refused")
