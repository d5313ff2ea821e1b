# Generated from the operation table by `make reference`. Do not edit.
# mypy: ignore-errors
"""The PyPTO Pro kernel language, usually imported as `pl`."""
from builtins import bool, float, int, str
from collections.abc import Sequence
from enum import Enum
from typing import Any, type_check_only
@type_check_only
class TileGroup(Any): ...
@type_check_only
class Struct(Any): ...
@type_check_only
class Register(Any): ...
@type_check_only
class Mask(Any): ...
@type_check_only
class State(Any): ...
from pypto_pro._dtypes import DataType as DataType
class AccPhase(Enum): Unspecified = ...; Partial = ...; Final = ...
class AccToVecMode(Enum): SingleModeVec0 = ...; SingleModeVec1 = ...; DualModeSplitM = ...; DualModeSplitN = ...
class AtomicType(Enum): AtomicNone = ...; AtomicAdd = ...
class BinType(Enum): BIN0 = ...; BIN1 = ...
class CacheLine(Enum): SINGLE_CACHE_LINE = ...; ENTIRE_DATA_CACHE = ...
class CastLayout(Enum): ZERO = ...; ONE = ...; TWO = ...; THREE = ...
class CompareMode(Enum): EQ = ...; NE = ...; LT = ...; LE = ...; GT = ...; GE = ...
class CrossCoreSyncMode(Enum): INTER_BLOCK = ...; INTER_SUBBLOCK = ...; INTRA_BLOCK = ...; UNICAST_BLOCK = ...
DN: TensorLayout
DT_BF16: DataType
DT_BOOL: DataType
DT_FP16: DataType
DT_FP32: DataType
DT_FP4: DataType
DT_FP4E1M2: DataType
DT_FP4E2M1: DataType
DT_FP8E4M3FN: DataType
DT_FP8E5M2: DataType
DT_FP8E8M0: DataType
DT_HF4: DataType
DT_HF8: DataType
DT_INT16: DataType
DT_INT32: DataType
DT_INT4: DataType
DT_INT64: DataType
DT_INT8: DataType
DT_UINT16: DataType
DT_UINT32: DataType
DT_UINT4: DataType
DT_UINT64: DataType
DT_UINT8: DataType
DYNAMIC: Any
class DataCopyMode(Enum): NORM = ...; DATA_BLOCK_COPY = ...; DATA_BLOCK_LOAD = ...
class DcciDst(Enum): AUTO = ...; CACHELINE_OUT = ...; CACHELINE_UB = ...; CACHELINE_ALL = ...; CACHELINE_ATOMIC = ...
class DuplicatePos(Enum): LOWEST = ...; HIGHEST = ...
FRACTAL_Z: TensorLayout
FRACTAL_Z_3D: TensorLayout
class FillPadMode(Enum): NORMAL = ...; EXPAND = ...; INPLACE = ...
class FunctionType(Enum): Opaque = ...; Orchestration = ...; InCore = ...
class HF32RoundMode(Enum): NEAREST_AWAY = ...; NEAREST_EVEN = ...
class HistType(Enum): ACCUMULATE = ...; FREQUENCY = ...
def Img2ColConfig(*, kernel: Any, stride: Any, dilation: Any, padding: Any, pad_value: Any = None) -> Any: """The window of `img2col`: three `[h, w]` pairs, the padding `[top, bottom, left, right]`, which alone may be run-time values, and the integer that fills it (by default 0). It also works on the host. Where: Vector core, Cube core."""
class IndexOrder(Enum): INCREASE_ORDER = ...; DECREASE_ORDER = ...
Input: Any
Layout = TensorLayout
class LoadDist(Enum): NORM = ...; BRC = ...; BRC_B8 = ...; BRC_B16 = ...; BRC_B32 = ...; US = ...; US_B8 = ...; US_B16 = ...; DS = ...; DS_B8 = ...; DS_B16 = ...; UNPK = ...; UNPK_B8 = ...; UNPK_B16 = ...; UNPK_B32 = ...; UNPK4 = ...; BLK = ...; E2B = ...; E2B_B16 = ...; E2B_B32 = ...; DINTLV_B8 = ...; DINTLV_B16 = ...; DINTLV_B32 = ...
class MaskPattern(Enum): ALL = ...; ALLF = ...; VL1 = ...; VL2 = ...; VL3 = ...; VL4 = ...; VL8 = ...; VL16 = ...; VL32 = ...; VL64 = ...; VL128 = ...; M3 = ...; M4 = ...; H = ...; Q = ...
class MaskWidth(Enum): B32 = ...; B16 = ...
class MemBarMode(Enum): VST_VLD = ...; VLD_VST = ...; VST_VST = ...; VST_LD = ...; VST_ST = ...; VLD_ST = ...; ST_VLD = ...; ST_VST = ...; LD_VST = ...; VV_ALL = ...; VS_ALL = ...; SV_ALL = ...
class MemDsb(Enum): ALL = ...; DDR = ...; UB = ...
from pypto_pro._annotations import MemRef as MemRef
class MemorySpace(Enum): DDR = ...; Vec = ...; Mat = ...; Left = ...; Right = ...; Acc = ...; Bias = ...; Scaling = ...; ScaleLeft = ...; ScaleRight = ...
class MergeMode(Enum): ZEROING = ...; MERGING = ...
NC1HWC0: TensorLayout
NCDHW: TensorLayout
NCHW: TensorLayout
ND: TensorLayout
NDC1HWC0: TensorLayout
NN: TensorLayout
NZ: TensorLayout
Output: Any
class PackPart(Enum): LOWER = ...; UPPER = ...
class PipeType(Enum): S = ...; V = ...; M = ...; MTE1 = ...; MTE2 = ...; MTE3 = ...; FIX = ...; ALL = ...
from pypto_pro._annotations import Ptr as Ptr
class QuantMode(Enum): SYM = ...; ASYM = ...
class ReduceMode(Enum): SUM = ...; MAX = ...; MIN = ...
class ReluPreMode(Enum): NormalRelu = ...
class RoundMode(Enum): CAST_NONE = ...; CAST_RINT = ...; CAST_ROUND = ...; CAST_FLOOR = ...; CAST_CEIL = ...; CAST_TRUNC = ...; CAST_ODD = ...
STATIC: Any
class STPhase(Enum): Unspecified = ...; Partial = ...; Final = ...
class SaturateMode(Enum): OFF = ...; ON = ...
class SaturationFlagMode(Enum): FLOAT = ...; FLOAT8 = ...; INT = ...; CAST = ...
from pypto_pro._annotations import Scalar as Scalar
from pypto_pro.runtime._sk_cap import SkCap as SkCap
class SqueezeMode(Enum): STORE_REG = ...; NO_STORE_REG = ...
class StoreDist(Enum): NORM = ...; NORM_B8 = ...; NORM_B16 = ...; NORM_B32 = ...; FIRST_ELEMENT = ...; FIRST_ELEMENT_B8 = ...; FIRST_ELEMENT_B16 = ...; FIRST_ELEMENT_B32 = ...; PACK = ...; PACK_B16 = ...; PACK_B32 = ...; PACK_B64 = ...; PACK4 = ...; PACK4_B32 = ...; INTLV = ...; INTLV_B8 = ...; INTLV_B16 = ...; INTLV_B32 = ...
class SyncAllMode(Enum): HARD = ...; SOFT = ...
class SyncCoreType(Enum): AIV_ONLY = ...; AIC_ONLY = ...; MIX = ...
class TLoadL2Hint(Enum): NormalFirstVictim = ...; NormalLastVictim = ...; NormalPersistent = ...; NotAllocKeep = ...; NotAllocClean = ...; NotAllocDrop = ...
class TStoreL2Hint(Enum): NormalFirstVictim = ...; NormalLastVictim = ...; NormalPersistent = ...; NotAllocClean = ...
from pypto_pro._annotations import Tensor as Tensor
class TensorLayout(Enum): ND = ...; DN = ...; NZ = ...; ZN = ...; NN = ...; ZZ = ...; NC1HWC0 = ...; NDC1HWC0 = ...; FRACTAL_Z = ...; FRACTAL_Z_3D = ...; NCHW = ...; NCDHW = ...
from pypto_pro._annotations import Tile as Tile
class TilePad(Enum): null = ...; zero = ...; max = ...; min = ...
from pypto_pro._frontend.lowering import TileType as TileType
class VFRoundMode(Enum): CAST_ROUND = ...; CAST_RINT = ...; CAST_FLOOR = ...; CAST_CEIL = ...; CAST_TRUNC = ...; CAST_ODD = ...; CAST_HYBRID = ...
class _Vf:
    def abs(_self, src: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """The magnitude. The most negative integer stays as it is. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 INT64 FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def abs_sub(_self, src0: Register, src1: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`abs(src0 - src1)`. Where: vector function. Pipe: V. Dtypes: INT64 FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def add(_self, src0: Register, src1: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src0 + src1`. Inactive lanes become 0, or stay with `mode=MERGING`. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `mask=` for `preg=`."""
    def addc(_self, src0: Register, src1: Register, carry_src: Mask, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`carry, sum = ...`: `src0 + src1 + carry_src`. The carries are masks. Where: vector function. Pipe: V. Dtypes: INT32 UINT32. Also spelt: `carry_in=` for `carry_src=`, `mask=` for `preg=`."""
    def adds(_self, src: Register, scalar: float, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src + scalar`. The scalar is first converted to the register's dtype. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `src0=` for `src=`, `scaler=` for `scalar=`, `alpha=` for `scalar=`, `mask=` for `preg=`."""
    def and_(_self, src0: Register | Mask, src1: Register | Mask, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src0 & src1`, on the bits of two registers or two masks. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0. Also spelt: `mask=` for `preg=`."""
    def arange(_self, start: float, dtype: DataType | None = None, index_order: IndexOrder = IndexOrder.INCREASE_ORDER) -> Any: """`start + i` in lane `i`; with `DECREASE_ORDER`, the same values in reverse. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 FP32."""
    def astype(_self, src: Register, preg: Mask, dtype: DataType | None = None, layout: CastLayout = CastLayout.ZERO, round_mode: VFRoundMode | None = None, saturate: SaturateMode | None = None, mode: MergeMode | None = None) -> Any: """Converts as many values as the wider dtype has lanes. The narrow ones lie in every second or fourth lane, starting at `layout`, and the mask is tested at the source's lanes. Ties go to even by default. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 FP16 BF16 FP32 INT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2. Also spelt: `mask=` for `preg=`."""
    def axpy(_self, src: Register, scalar: float, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src * scalar + old`, rounded once. `old` is what the assigned register held. Where: vector function. Pipe: V. Dtypes: FP16 FP32. Also spelt: `src0=` for `src=`, `scaler=` for `scalar=`, `alpha=` for `scalar=`, `mask=` for `preg=`."""
    def axpy_acc(_self, dst: Register, src: Register, scalar: float, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src * scalar + dst`, rounded once. Where: vector function. Pipe: V. Dtypes: FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def bit_cast(_self, src: Register, dtype: DataType | None = None) -> Any: """The same 256 bytes under another dtype. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4."""
    def clear_spr(_self) -> None: """Sets AR, the count of bytes that squeeze stores have appended, to 0. Where: vector function."""
    def create_addr_reg(_self, *strides: int, dtype: DataType | None = None) -> Any: """An offset for aligned loads and stores that follows the enclosing loops: the sum of each loop's trip number times its stride, in elements of `dtype` (FP32 if omitted). Where: vector function."""
    def create_mask(_self, pattern: MaskPattern = MaskPattern.ALL, dtype: DataType | None = None) -> Any: """A new mask with a fixed pattern of lanes of `dtype` (32 bits if omitted). Where: vector function. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4."""
    def de_interleave(_self, src0: Register | Mask, src1: Register | Mask, dtype: DataType | None = None) -> Any: """`even, odd = ...`: the even and the odd lanes of `src0` followed by `src1`, registers or masks. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4."""
    def div(_self, src0: Register, src1: Register, preg: Mask, mode: MergeMode | None = None, precision: bool = False, dtype: DataType | None = None) -> Any: """`src0 / src1`. Integers truncate. Floats flush subnormals unless `precision=True`. Where: vector function. Pipe: V. Dtypes: INT16 INT32 INT64 UINT16 UINT32 UINT64 FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def eq(_self, src0: Register, src1: Register | float, preg: Mask, cmp_dtype: DataType | None = None, dtype: DataType | None = None) -> Any: """The mask of the active lanes where `src0 == src1`; `src1` may be a scalar. `cmp_dtype` views both registers in another dtype, which BOOL and the 8-bit floats need. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0. Also spelt: `a=` for `src0=`, `b=` for `src1=`, `mask=` for `preg=`."""
    def exp(_self, src: Register, preg: Mask, mode: MergeMode | None = None, precision: bool = False, dtype: DataType | None = None) -> Any: """The exponential. It flushes subnormals unless `precision=True`. Where: vector function. Pipe: V. Dtypes: FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def exp_sub(_self, src0: Register, src1: Register, preg: Mask, layout: CastLayout = CastLayout.ZERO, dtype: DataType | None = None) -> Any: """`exp(src0 - src1)` in FP32. Of FP16 sources it takes the even lanes, or with `layout=ONE` the odd ones. Where: vector function. Pipe: V. Dtypes: FP16 FP32. Also spelt: `src=` for `src0=`, `max_val=` for `src1=`, `mask=` for `preg=`."""
    def full(_self, src: Register | float, preg: Mask | None = None, dtype: DataType | None = None, mode: MergeMode | None = None, pos: DuplicatePos = DuplicatePos.LOWEST) -> Any: """A scalar, or the lowest or highest lane of a register, in every active lane. It supports `mode=MERGING`. Floats of 8 bits or fewer need a register. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `scalar_or_src=` for `src=`, `mask=` for `preg=`."""
    def gather(_self, src: Any, indices: Register, preg: Mask | None = None, data_copy_mode: DataCopyMode | None = None, dtype: DataType | None = None) -> Any: """`src[indices[i]]` in lane `i`. From a register, indices wrap round and there is no mask. From a tile it needs a mask, and `DATA_BLOCK_LOAD` fetches blocks of 32 bytes at byte offsets. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `index=` for `indices=`, `mask=` for `preg=`."""
    def ge(_self, src0: Register, src1: Register | float, preg: Mask, cmp_dtype: DataType | None = None, dtype: DataType | None = None) -> Any: """The mask of the active lanes where `src0 >= src1`. The operands are as in `vf.eq`. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0. Also spelt: `a=` for `src0=`, `b=` for `src1=`, `mask=` for `preg=`."""
    def get_mask_spr(_self, width: MaskWidth = MaskWidth.B32, *, dtype: DataType | None = None) -> Any: """A new mask from the bits of the last `pl.set_vec_mask`, one for each lane of `width`. Where: vector function."""
    def gt(_self, src0: Register, src1: Register | float, preg: Mask, cmp_dtype: DataType | None = None, dtype: DataType | None = None) -> Any: """The mask of the active lanes where `src0 > src1`. The operands are as in `vf.eq`. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0. Also spelt: `a=` for `src0=`, `b=` for `src1=`, `mask=` for `preg=`."""
    def histogram_acc(_self, dst: Register, src: Register, preg: Mask, bin_type: BinType = BinType.BIN0, hist_type: HistType = HistType.ACCUMULATE, dtype: DataType | None = None) -> Any: """As `vf.histograms`, starting from the counters in `dst`. Where: vector function. Pipe: V. Dtypes: UINT8. Also spelt: `mask=` for `preg=`."""
    def histograms(_self, src: Register, preg: Mask, bin_type: BinType = BinType.BIN0, hist_type: HistType = HistType.ACCUMULATE, dtype: DataType | None = None) -> Any: """Adds to the 128 UINT16 counters in the assigned register how many active bytes equal each bin (`FREQUENCY`) or do not exceed it (`ACCUMULATE`). `BIN1` stands for the values from 128. Where: vector function. Pipe: V. Dtypes: UINT8. Also spelt: `mask=` for `preg=`."""
    def interleave(_self, src0: Register | Mask, src1: Register | Mask, dtype: DataType | None = None) -> Any: """`low, high = ...`: lanes taken in turn from two registers, or from two masks. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0."""
    def le(_self, src0: Register, src1: Register | float, preg: Mask, cmp_dtype: DataType | None = None, dtype: DataType | None = None) -> Any: """The mask of the active lanes where `src0 <= src1`. The operands are as in `vf.eq`. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0. Also spelt: `a=` for `src0=`, `b=` for `src1=`, `mask=` for `preg=`."""
    def leaky_relu(_self, src: Register, scalar: float, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src * scalar` where the sign bit is set, otherwise `src`. Where: vector function. Pipe: V. Dtypes: FP16 FP32. Also spelt: `src0=` for `src=`, `scaler=` for `scalar=`, `alpha=` for `scalar=`, `mask=` for `preg=`."""
    def ln(_self, src: Register, preg: Mask, mode: MergeMode | None = None, precision: bool = False, dtype: DataType | None = None) -> Any: """The natural logarithm. It flushes subnormals unless `precision=True`. Where: vector function. Pipe: V. Dtypes: FP16 FP32. Also spelt: `vf.log`, `mask=` for `preg=`."""
    def load(_self, tile: Any, stride: int | None = None, *, post_update: bool | None = None, repeat_stride: int | None = None, count: int | None = None, dtype: DataType | None = None) -> Any: """Loads a whole register from any element's address. With `stride` it loads at the pointer's cursor and advances that. `post_update`, `repeat_stride` and `count` have no effect. Where: vector function. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `src=` for `tile=`, `src_ptr=` for `tile=`, `base_ptr=` for `tile=`."""
    def load_align(_self, tile: Any, offset: Any = None, *, dist: LoadDist | None = None, dtype: DataType | None = None, post_update: bool = False, data_copy_mode: DataCopyMode | None = None, block_stride: int = 0, repeat_stride: int = 0, is_reg: bool = True) -> Any: """Loads a register, two registers or a mask from an aligned UB address, spread out as `dist` says. `offset` is a count of the tile's elements (bytes for a mask), `[row, col]` or an address register; with `post_update` it is the step of the pointer's cursor, and in block mode the mask. It loads a mask with `is_reg=False`, or if the assigned name is one. Where: vector function. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `src=` for `tile=`, `src_ptr=` for `tile=`, `base_ptr=` for `tile=`, `preg=` for `offset=`, `mask=` for `offset=`."""
    def load_unalign(_self, align_reg: State, tile: Any, stride: int | None = None, *, post_update: bool | None = None, dtype: DataType | None = None) -> Any: """Loads a whole register through a primed state register. With `stride` it loads at the pointer's cursor and advances that. Where: vector function. Writes: `align_reg`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `ureg=` for `align_reg=`, `src=` for `tile=`, `src_ptr=` for `tile=`, `base_ptr=` for `tile=`."""
    def load_unalign_init(_self, *, dtype: DataType | None = None) -> Any: """A state register for `vf.load_unalign_pre` and `vf.load_unalign`. Where: vector function."""
    def load_unalign_pre(_self, align_reg: State, tile: Any) -> None: """Primes a state register for unaligned loads that start at this pointer. Where: vector function. Writes: `align_reg`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `ureg=` for `align_reg=`, `src=` for `tile=`, `src_ptr=` for `tile=`, `base_ptr=` for `tile=`."""
    def log(_self, src: Register, preg: Mask, mode: MergeMode | None = None, precision: bool = False, dtype: DataType | None = None) -> Any: """The natural logarithm. It flushes subnormals unless `precision=True`. Where: vector function. Pipe: V. Dtypes: FP16 FP32. Also spelt: `vf.log`, `mask=` for `preg=`."""
    def log10(_self, src: Register, preg: Mask, mode: MergeMode | None = None, precision: bool = False, dtype: DataType | None = None) -> Any: """`ln(src) * log10(e)`, rounded after each step. Where: vector function. Pipe: V. Dtypes: FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def log2(_self, src: Register, preg: Mask, mode: MergeMode | None = None, precision: bool = False, dtype: DataType | None = None) -> Any: """`ln(src) * log2(e)`, rounded after each step. Where: vector function. Pipe: V. Dtypes: FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def lt(_self, src0: Register, src1: Register | float, preg: Mask, cmp_dtype: DataType | None = None, dtype: DataType | None = None) -> Any: """The mask of the active lanes where `src0 < src1`. The operands are as in `vf.eq`. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0. Also spelt: `a=` for `src0=`, `b=` for `src1=`, `mask=` for `preg=`."""
    def mask_gen_with_reg_tensor(_self, src: Register, offset: int = 0, *, dtype: DataType | None = None) -> Any: """A new mask from the bits of a register, one for each lane, starting at bit `offset * lanes`. Where: vector function. Dtypes: INT16 INT32 UINT16 UINT32 FP16 BF16 FP32."""
    def max(_self, src0: Register, src1: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """The larger operand, or NaN if either is one. It supports `mode=MERGING`. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `mask=` for `preg=`."""
    def maxs(_self, src: Register, scalar: float, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """The larger of `src` and a scalar. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `src0=` for `src=`, `scaler=` for `scalar=`, `alpha=` for `scalar=`, `mask=` for `preg=`."""
    def mem_bar(_self, mode: MemBarMode = MemBarMode.VST_VLD) -> None: """Orders this call's earlier UB accesses of one class before its later ones of another. It changes no value on a CPU; the checker reports where one is missing. Where: vector function."""
    def min(_self, src0: Register, src1: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """The smaller operand, or NaN if either is one. It supports `mode=MERGING`. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `mask=` for `preg=`."""
    def mins(_self, src: Register, scalar: float, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """The smaller of `src` and a scalar. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `src0=` for `src=`, `scaler=` for `scalar=`, `alpha=` for `scalar=`, `mask=` for `preg=`."""
    def move(_self, src: Register | Mask, preg: Mask | None = None, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """A copy of a register or a mask. Under a mask, a register's inactive lanes keep what the target held. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `mask=` for `preg=`."""
    def move_acc(_self, dst: Register, src: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src` in the active lanes and `dst` in the others. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `vf.move_merg`, `mask=` for `preg=`."""
    def move_merg(_self, dst: Register, src: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src` in the active lanes and `dst` in the others. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `vf.move_merg`, `mask=` for `preg=`."""
    def mul(_self, src0: Register, src1: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src0 * src1`; of integers, the low half. Where: vector function. Pipe: V. Dtypes: INT16 INT32 INT64 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `mask=` for `preg=`."""
    def mul_add_dst(_self, src0: Register, src1: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src0 * src1 + old`, rounded once. `old` is what the assigned register held. Where: vector function. Pipe: V. Dtypes: INT16 INT32 INT64 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `mask=` for `preg=`."""
    def mul_add_dst_acc(_self, dst: Register, src0: Register, src1: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src0 * src1 + dst`, rounded once. Where: vector function. Pipe: V. Dtypes: INT16 INT32 INT64 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `mask=` for `preg=`."""
    def mul_dst_add(_self, src0: Register, src1: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`old * src0 + src1`, rounded once. `old` is what the assigned register held. Where: vector function. Pipe: V. Dtypes: FP16 BF16 FP32. Also spelt: `mask=` for `preg=`."""
    def mul_dst_add_acc(_self, dst: Register, src0: Register, src1: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`dst * src0 + src1`, rounded once. Where: vector function. Pipe: V. Dtypes: FP16 BF16 FP32. Also spelt: `mask=` for `preg=`."""
    def mull(_self, src0: Register, src1: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`low, high = ...`: the two halves of the 64-bit product. Where: vector function. Pipe: V. Dtypes: INT32 UINT32. Also spelt: `mask=` for `preg=`."""
    def muls(_self, src: Register, scalar: float, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src * scalar`. Where: vector function. Pipe: V. Dtypes: INT16 INT32 INT64 UINT16 UINT32 UINT64 FP16 FP32. Also spelt: `src0=` for `src=`, `scaler=` for `scalar=`, `alpha=` for `scalar=`, `mask=` for `preg=`."""
    def muls_cast(_self, src: Register, scalar: float, preg: Mask, dtype: DataType | None = None, layout: CastLayout = CastLayout.ZERO) -> Any: """`src * scalar` as FP16, with ties away from zero, in the even lanes or with `layout=ONE` the odd ones. Where: vector function. Pipe: V. Dtypes: FP32. Also spelt: `mask=` for `preg=`."""
    def ne(_self, src0: Register, src1: Register | float, preg: Mask, cmp_dtype: DataType | None = None, dtype: DataType | None = None) -> Any: """The mask of the active lanes where `src0 != src1`, which is true of a NaN. The operands are as in `vf.eq`. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0. Also spelt: `a=` for `src0=`, `b=` for `src1=`, `mask=` for `preg=`."""
    def neg(_self, src: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`-src`. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 INT64 FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def not_(_self, src: Register | Mask, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`~src`, on the bits of a register or a mask. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def or_(_self, src0: Register | Mask, src1: Register | Mask, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src0 | src1`, on the bits of two registers or two masks. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0. Also spelt: `mask=` for `preg=`."""
    def pack(_self, src: Register | Mask, dtype: DataType | None = None, part: PackPart = PackPart.LOWER, mode: MergeMode | None = None) -> Any: """The low half of each lane, side by side in one half of the result; the other half is 0. It also packs a mask. Where: vector function. Pipe: V. Dtypes: INT16 INT32 INT64 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
    def pair_reduce_sum(_self, src: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """The sums of adjacent lanes, in the lower half of the result. Where: vector function. Pipe: V. Dtypes: FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def prelu(_self, src: Register, slope: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src * slope` where the sign bit is set, otherwise `src`. Where: vector function. Pipe: V. Dtypes: FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def reduce_max(_self, src: Register, preg: Mask, datablock: bool = False, merge_mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """The largest active lane in lane 0 and its index, as raw bits, in lane 1; with `datablock=True`, the largest of each 32 bytes in lanes 0 to 7. A NaN wins. Where: vector function. Pipe: V. Dtypes: INT16 INT32 INT64 UINT16 UINT32 UINT64 FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def reduce_min(_self, src: Register, preg: Mask, datablock: bool = False, merge_mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """As `vf.reduce_max`, for the smallest. Where: vector function. Pipe: V. Dtypes: INT16 INT32 INT64 UINT16 UINT32 UINT64 FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def reduce_sum(_self, src: Register, preg: Mask, datablock: bool = False, merge_mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """The sum of the active lanes in lane 0, added as a tree of adjacent pairs; with `datablock=True`, the sum of each 32 bytes in lanes 0 to 7. 16-bit integers give 32-bit sums. Where: vector function. Pipe: V. Dtypes: INT16 INT32 INT64 UINT16 UINT32 UINT64 FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def relu(_self, src: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`max(src, 0)`. Where: vector function. Pipe: V. Dtypes: INT32 INT64 FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def scatter(_self, tile: Any, src: Register, index: Register, preg: Mask) -> None: """Stores each active lane at its own unsigned index, in elements from an aligned pointer. Of an 8-bit register only the even lanes are stored. Where: vector function. Writes: `tile`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `dst=` for `tile=`, `dst_ptr=` for `tile=`, `base_ptr=` for `tile=`, `indices=` for `index=`, `mask=` for `preg=`."""
    def select(_self, src0: Register | Mask, src1: Register | Mask, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src0` in the active lanes and `src1` in the others, of two registers or two masks. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `src_true=` for `src0=`, `src_false=` for `src1=`, `mask=` for `preg=`."""
    def shift_left(_self, src: Register, shift: Register | int, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src << shift`, by a scalar or lane by lane. A count of the width or more gives 0. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64. Also spelt: `mask=` for `preg=`."""
    def shift_right(_self, src: Register, shift: Register | int, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src >> shift`, by a scalar or lane by lane; arithmetic for signed dtypes. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64. Also spelt: `mask=` for `preg=`."""
    def sqrt(_self, src: Register, preg: Mask, mode: MergeMode | None = None, precision: bool = False, dtype: DataType | None = None) -> Any: """The square root. It flushes subnormals unless `precision=True`. Where: vector function. Pipe: V. Dtypes: FP16 FP32. Also spelt: `mask=` for `preg=`."""
    def squeeze(_self, src: Register, preg: Mask, gather_mode: SqueezeMode = SqueezeMode.STORE_REG, dtype: DataType | None = None) -> Any: """The active lanes, in order, followed by zeros. `STORE_REG` records their size for a squeeze store. Other floats than FP16 and FP32 need an integer `dtype=`. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 UINT8 UINT16 UINT32 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0. Also spelt: `mask=` for `preg=`."""
    def squeeze_store_unalign(_self, tile: Any, src: Register, align_reg: State) -> None: """Appends the lanes that the last recording `vf.squeeze` kept, AR bytes past the pointer, and adds their size to AR. Where: vector function. Writes: `tile`, `align_reg`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `dst=` for `tile=`, `dst_ptr=` for `tile=`, `base_ptr=` for `tile=`, `ureg=` for `align_reg=`."""
    def squeeze_store_unalign_post(_self, tile: Any, align_reg: State) -> None: """Writes the bytes that squeeze stores left waiting in `align_reg`. Where: vector function. Writes: `tile`, `align_reg`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `dst=` for `tile=`, `dst_ptr=` for `tile=`, `base_ptr=` for `tile=`, `ureg=` for `align_reg=`."""
    def store(_self, tile: Any, src: Register, count: int | None = None, *, post_update: bool | None = None, repeat_stride: int | None = None) -> None: """Stores the first `count` lanes (all if omitted) at the pointer's cursor, and always advances that, so two calls append. `post_update` and `repeat_stride` have no effect. Where: vector function. Writes: `tile`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `dst=` for `tile=`, `dst_ptr=` for `tile=`, `base_ptr=` for `tile=`."""
    def store_align(_self, tile: Any, src: Register | Mask, *args: Any, preg: Mask | None = None, offset: Any = None, dist: StoreDist | None = None, data_copy_mode: DataCopyMode | None = None, block_stride: int | None = None, repeat_stride: int | None = None, post_update: bool | None = None) -> None: """Stores at an aligned UB address, packed as `dist` says. After the tile come `src, preg[, offset]`; `even, odd, preg` to interleave; `src, preg[, block_stride[, repeat_stride]]` in block mode; or a mask alone. With `post_update` the offset is the step of the pointer's cursor. Where: vector function. Writes: `tile`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `dst=` for `tile=`, `dst_ptr=` for `tile=`, `base_ptr=` for `tile=`, `mask=` for `preg=`."""
    def store_unalign(_self, tile: Any, src: Register | Mask, align_reg: State, stride: Any = None, post_update: bool | None = None) -> None: """Appends the first `stride` lanes of a register, or one bit for each lane of a mask, at the pointer's cursor. Bytes after the last 32-byte boundary wait in `align_reg` for `vf.store_unalign_post`. Where: vector function. Writes: `tile`, `align_reg`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `dst=` for `tile=`, `dst_ptr=` for `tile=`, `base_ptr=` for `tile=`, `ureg=` for `align_reg=`."""
    def store_unalign_post(_self, tile: Any, align_reg: State, stride: Any = None, post_update: bool | None = None) -> None: """Writes the bytes that wait in `align_reg`. With `post_update` the cursor then moves by `stride`. Where: vector function. Writes: `tile`, `align_reg`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `dst=` for `tile=`, `dst_ptr=` for `tile=`, `base_ptr=` for `tile=`, `ureg=` for `align_reg=`."""
    def sub(_self, src0: Register, src1: Register, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src0 - src1`. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `mask=` for `preg=`."""
    def subc(_self, src0: Register, src1: Register, borrow_src: Mask, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`carry, difference = ...`: `src0 + ~src1 + borrow_src`. A set bit means no borrow, in and out. Where: vector function. Pipe: V. Dtypes: INT32 UINT32. Also spelt: `borrow_in=` for `borrow_src=`, `mask=` for `preg=`."""
    def subs(_self, src: Register, scalar: float, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src - scalar`. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32. Also spelt: `src0=` for `src=`, `scaler=` for `scalar=`, `alpha=` for `scalar=`, `mask=` for `preg=`."""
    def truncate(_self, src: Register, preg: Mask, mode: MergeMode | None = None, round_mode: VFRoundMode | None = None, dtype: DataType | None = None) -> Any: """Rounds to an integral value of the same dtype, by default toward zero. Where: vector function. Pipe: V. Dtypes: FP16 BF16 FP32. Also spelt: `mask=` for `preg=`."""
    def unalign_reg_for_store(_self, *, dtype: DataType | None = None) -> Any: """An empty state register for one stream of unaligned stores. Where: vector function."""
    def unpack(_self, src: Register | Mask, dtype: DataType | None = None, part: PackPart = PackPart.LOWER, mode: MergeMode | None = None) -> Any: """The lanes of one half of `src`, extended to twice their width. It also unpacks a mask. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 UINT8 UINT16 UINT32 FP16 BF16."""
    def unsqueeze(_self, preg: Mask, dtype: DataType | None = None) -> Any: """In every lane, the number of active lanes before it. Where: vector function. Pipe: V. Dtypes: INT8 INT16 INT32 UINT8 UINT16 UINT32. Also spelt: `mask=` for `preg=`."""
    def update_mask(_self, scalar: float, dtype: DataType | None = None) -> Any: """A new mask of the first `scalar` lanes of `dtype` (32 bits if omitted). The count is taken modulo 2**32, so a negative one turns every lane on. It is not decremented. Where: vector function. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4."""
    def xor(_self, src0: Register | Mask, src1: Register | Mask, preg: Mask, mode: MergeMode | None = None, dtype: DataType | None = None) -> Any: """`src0 ^ src1`, on the bits of two registers or two masks. Where: vector function. Pipe: V. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0. Also spelt: `mask=` for `preg=`."""
Vf: _Vf
ZN: TensorLayout
ZZ: TensorLayout
def abs(out: Tile, src: Tile) -> None: """`out = |src|`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 FP16 FP32."""
def add(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`out = lhs + rhs`, over the valid shape of `out`. `rhs` may be a scalar. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def add_relu(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`lhs = lhs + rhs; out = relu(lhs)`. `lhs` is overwritten. Where: Vector core. Pipe: V. Writes: `out`, `lhs`. Dtypes: INT32 FP16 FP32."""
def add_relu_cast(out: Tile, lhs: Tile, rhs: Tile | float, target_type: DataType, *, mode: RoundMode = RoundMode.CAST_ROUND) -> None: """`lhs = relu(lhs + rhs); out = cast(lhs)`. `lhs` is overwritten. Where: Vector core. Pipe: V. Writes: `out`, `lhs`. Dtypes: INT32 FP16 FP32."""
def addc(out: Tile, a: Tile, b: Tile | float, c: Tile) -> None: """`out = (a + b) + c`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: FP16 FP32."""
def addptr(ptr: Ptr, offset: int) -> Any: """A Ptr moved by `offset` elements, as `ptr + offset`. Where: Vector core, Cube core."""
def adds(out: Tile, src: Tile, scalar: float) -> None: """`add` with a scalar. Where: Vector core, Cube core. Pipe: V. Writes: `out`."""
def and_(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`out = lhs & rhs`. `rhs` may be a scalar. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64."""
def argmax(out: Tile, src: Tile, tmp: Tile, *, dim: int = 0) -> None: """The position of the first largest element of each row (`dim=0`; FP16 and FP32 only) or column, as INT32 or UINT32. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 UINT8 UINT16 UINT32 FP16 BF16 FP32."""
def argmin(out: Tile, src: Tile, tmp: Tile, *, dim: int = 0) -> None: """As `argmax`, for the smallest. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 UINT8 UINT16 UINT32 FP16 BF16 FP32."""
def array(size, /, *, dtype) -> Any: """`size` mutable scalars, private to the core. They start undefined, and the call must be assigned to a name."""
def astype(x: float, dtype: DataType, /) -> Any: """Converts a scalar as C does. A float saturates on its way to an integer, and NaN gives 0. Where: Vector core, Cube core."""
def atomic_add(tensor: Tensor, offset: int, value: float) -> Any: """Adds to the element at a flat index, and returns what it held. Every atomic goes past the scalar cache, and one that reads another's write comes after all that pipe S knew of at that write. Where: Vector core, Cube core. Pipe: S. Writes: `tensor`. Dtypes: INT32 INT64 UINT32 UINT64 FP32."""
def atomic_and(tensor: Tensor, offset: int, value: float) -> Any: """Stores `old & value` and returns `old`. Where: Vector core, Cube core. Pipe: S. Writes: `tensor`. Dtypes: INT32 INT64 UINT32 UINT64."""
def atomic_cas(tensor: Tensor, offset: int, compare: float, value: float) -> Any: """Stores `value` if the element has the bits of `compare`, and returns what it held. Where: Vector core, Cube core. Pipe: S. Writes: `tensor`. Dtypes: INT32 INT64 UINT32 UINT64 FP32."""
def atomic_dec(tensor: Tensor, offset: int, limit: float) -> Any: """Stores `limit if old == 0 or old > limit else old - 1` and returns `old`. Where: Vector core, Cube core. Pipe: S. Writes: `tensor`. Dtypes: UINT32 UINT64."""
def atomic_exch(tensor: Tensor, offset: int, value: float) -> Any: """Replaces an element, and returns what it held. Where: Vector core, Cube core. Pipe: S. Writes: `tensor`. Dtypes: INT32 INT64 UINT32 UINT64 FP32."""
def atomic_inc(tensor: Tensor, offset: int, limit: float) -> Any: """Stores `0 if old >= limit else old + 1` and returns `old`. Where: Vector core, Cube core. Pipe: S. Writes: `tensor`. Dtypes: UINT32 UINT64."""
def atomic_load(tensor: Tensor, offset: int) -> Any: """The element at a flat index, as it is in GM now. Where: Vector core, Cube core. Pipe: S. Dtypes: INT32 INT64 UINT32 UINT64 FP32."""
def atomic_max(tensor: Tensor, offset: int, value: float) -> Any: """Keeps the larger value, and returns the old one. Where: Vector core, Cube core. Pipe: S. Writes: `tensor`. Dtypes: INT32 INT64 UINT32 UINT64 FP32."""
def atomic_min(tensor: Tensor, offset: int, value: float) -> Any: """Keeps the smaller value, and returns the old one. Where: Vector core, Cube core. Pipe: S. Writes: `tensor`. Dtypes: INT32 INT64 UINT32 UINT64 FP32."""
def atomic_or(tensor: Tensor, offset: int, value: float) -> Any: """Stores `old | value` and returns `old`. Where: Vector core, Cube core. Pipe: S. Writes: `tensor`. Dtypes: INT32 INT64 UINT32 UINT64."""
def atomic_store(tensor: Tensor, offset: int, value: float) -> None: """Replaces an element, and does not wait for that: to read it back, call `pl.system.dsb` first. Where: Vector core, Cube core. Pipe: S. Writes: `tensor`. Dtypes: INT32 INT64 UINT32 UINT64 FP32."""
def atomic_sub(tensor: Tensor, offset: int, value: float) -> Any: """Subtracts from an element, and returns what it held. Where: Vector core, Cube core. Pipe: S. Writes: `tensor`. Dtypes: INT32 INT64 UINT32 UINT64 FP32."""
def atomic_xor(tensor: Tensor, offset: int, value: float) -> Any: """Stores `old ^ value` and returns `old`. Where: Vector core, Cube core. Pipe: S. Writes: `tensor`. Dtypes: INT32 INT64 UINT32 UINT64."""
def axpy(out: Tile, src: Tile, alpha: float) -> None: """`out = out + alpha * src`, rounded once. `src` may be FP16 where `out` is FP32. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: FP16 FP32."""
def cast(out: Tile, src: Tile, *, mode: RoundMode = RoundMode.CAST_ROUND) -> None: """Converts `src` to the dtype of `out`. By default ties round **away from zero**; `CAST_RINT` matches NumPy and torch. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT32 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP4E2M1 FP4E1M2."""
def ceil(x: float, /) -> Any: """A float rounded up, which stays a float. An integer is unchanged. Where: Vector core, Cube core, vector function, SIMT function."""
def ceildiv(a: float, b: float, /) -> Any: """The least integer that is not below `a / b`, in the dtype of `a // b`. A vector function can divide only integers. Where: Vector core, Cube core, vector function, SIMT function."""
def const(value: float, dtype: DataType, /) -> Any: """A compile-time scalar of the given dtype, from a number written in the call. Where: Vector core, Cube core, vector function."""
def dequant(out: Tile, src: Tile, scale: Tile, offset: Tile) -> None: """`out = (src - offset) * scale` in FP32, with a scale and an offset for each row. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16."""
def div(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`out = lhs / rhs`. Integers truncate toward zero; subnormal floats count as zero. `rhs` may be a scalar. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT16 INT32 INT64 UINT16 UINT32 UINT64 FP16 FP32."""
def dump_data(data: Tile | Tensor, offsets: Sequence[int] | None = None, shapes: Sequence[int] | None = None, *, workspace: Tensor | None = None, loc: bool = False, flag: str | None = None, logical_order: bool = False) -> None: """Waits for this core's pipes, then prints a Tensor, a Vec tile or an Acc tile, or the window of it that `offsets` and `shapes` give. An Acc tile is also written to `workspace`, if there is one. `logical_order=True` prints an NZ Tensor by its indices, as tiles always are, and not as it is stored. For the checker it is no synchronisation. Where: Vector core, Cube core. Pipe: S. Writes: `workspace`."""
def dynamic_input_dim(p: Ptr, i: int, axis: int, /) -> Any: """The size along `axis` of tensor `i` of the list at `p`. Where: Vector core, Cube core."""
def dynamic_input_ptr(p: Ptr, i: int, /) -> Any: """A Ptr of the dtype of `p` to tensor `i` of the list at `p`, which `pl.make_list_tensor_desc` made. Where: Vector core, Cube core."""
def eq(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`lhs == rhs`, as one **bit** for each element at the start of each row of a UINT8 tile. `rhs` may be a scalar. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def exp(out: Tile, src: Tile) -> None: """`out = e ** src`. Subnormal results become zero. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: FP16 FP32."""
def expand_add(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None: """`out = src + v`. With `dim=0`, `v` is the row's element of the column vector `scalar`; with `dim=1`, the column's element of its first row. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 UINT8 UINT16 UINT32 FP16 BF16 FP32."""
def expand_div(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None: """`out = src / v`, with `v` as in `expand_add`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT16 INT32 UINT16 UINT32 FP16 FP32."""
def expand_expdif(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None: """`out = exp(src - v)`, with `v` as in `expand_add`. The difference is rounded first. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: FP16 FP32."""
def expand_max(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None: """`out = max(src, v)`, with `v` as in `expand_add`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 UINT8 UINT16 UINT32 FP16 BF16 FP32."""
def expand_min(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None: """`out = min(src, v)`, with `v` as in `expand_add`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 UINT8 UINT16 UINT32 FP16 BF16 FP32."""
def expand_mul(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None: """`out = src * v`, with `v` as in `expand_add`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT16 INT32 UINT16 UINT32 FP16 BF16 FP32."""
def expand_sub(out: Tile, src: Tile, scalar: Tile, *, dim: int = 0) -> None: """`out = src - v`, with `v` as in `expand_add`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 UINT8 UINT16 UINT32 FP16 BF16 FP32."""
def expands(out: Tile, scalar: float) -> None: """Fills the valid shape of `out` with a scalar. In a Cube section `out` is a Mat tile, and the pipe is MTE2. Where: Vector core, Cube core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def fill_index(out: Tile, start: int) -> None: """`out[0, j] = start + j`, over the valid columns. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT16 INT32 UINT16 UINT32."""
def fillpad(out: Tile, src: Tile, *, mode: FillPadMode = FillPadMode.NORMAL) -> None: """Copies the valid shape of `src`, and fills the rest of the valid rows of `out`, to their declared width, with its `pad` value. `EXPAND` allows a larger `out`; `INPLACE` copies nothing. A Mat tile is zeroed outside its valid shape, on MTE2. Where: Vector core, Cube core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 UINT8 UINT16 UINT32 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0."""
def floor(x: float, /) -> Any: """A float rounded down, which stays a float. An integer is unchanged. Where: Vector core, Cube core, vector function, SIMT function."""
def fused_mul_add(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`lhs = lhs * out; out = lhs + rhs`, rounded twice. `lhs` is overwritten. Where: Vector core. Pipe: V. Writes: `out`, `lhs`. Dtypes: INT16 INT32 UINT16 UINT32 FP16 FP32. Also spelt: `a=` for `lhs=`, `b=` for `rhs=`."""
def fused_mul_add_relu(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`lhs = lhs * out + rhs; out = relu(lhs)`. `lhs` is overwritten. Where: Vector core. Pipe: V. Writes: `out`, `lhs`. Dtypes: INT32 FP16 FP32. Also spelt: `a=` for `lhs=`, `b=` for `rhs=`."""
def gather(out: Tile, src: Tile, idx: Tile, cdst: Tile | None = None, tmp: Tile | None = None, *, cmp_mode: int | None = None, offset: int = 0) -> None: """`out[i, j] = src.flat[idx[i, j]]`. With five operands, `(out, src, k_value, cdst, tmp)`, it lists in each row of `out` the positions whose element equals the row's `k_value` (`cmp_mode=4`: exceeds it), and `cdst` gets each list's length in bytes. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0. Also spelt: `indices_or_k_value=` for `idx=`, `k_value=` for `idx=`, `tmp_or_cdst=` for `cdst=`."""
def gatherb(out: Tile, src: Tile, offsets: Tile) -> None: """Block `b` of row `i` of `out` is the 32 bytes at byte `offsets[i, b]` of `src`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 UINT8 UINT16 UINT32 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0."""
def gathermask(out: Tile, src: Tile, *, pattern_mode: int) -> None: """Keeps the columns `0::2`, `1::2`, `0::4`, `1::4`, `2::4`, `3::4` or all (`pattern_mode` 1 to 7), packed at the start of `out`. It copies bits, which is how sort records are split. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0."""
def ge(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`lhs >= rhs`, as in `eq`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def gemm(acc: Tile, l1a: Tile, l1b: Tile, /, *, l0a: Tile | TileGroup, l0b: Tile | TileGroup, m: Any = None, n: Any = None, k: Any = None, init: bool = True, splitn: Any = None, splitk: Any = None, trans_a: bool = False, trans_b: bool = False, bias: Tile | None = None) -> None: """Moves two Mat tiles to `l0a` and `l0b` (a tile, or the next of a group) and multiplies them into `acc`, which it adds to unless `init`. It sets the valid shapes of all three to `m`, `n` and `k`, by default the declared sizes in L1. `splitk` or `splitn` works in slices of that size. Where: Cube core. Writes: `acc`, `l0a`, `l0b`."""
def gemm_mx(acc: Tile, l1a: Tile, l1b: Tile, l1a_scale: Tile, l1b_scale: Tile, /, *, l0a: Tile | TileGroup, l0b: Tile | TileGroup, scale_a: Tile | TileGroup, scale_b: Tile | TileGroup, m: Any = None, n: Any = None, k: Any = None, init: bool = True, trans_a: bool = False, trans_b: bool = False) -> None: """As `gemm`, for `matmul_mx`: it also moves the two Mat tiles of scales to `scale_a` and `scale_b`. Where: Cube core. Writes: `acc`, `l0a`, `l0b`, `scale_a`, `scale_b`. Also spelt: `bias=` for `_bias=`, `splitn=` for `_splitn=`, `splitk=` for `_splitk=`."""
def get_block_idx() -> Any: """This core's number. The Vector cores of block `b` of a mixed kernel are `2*b` and `2*b + 1`. Where: Vector core, Cube core."""
def get_block_num() -> Any: """The number of blocks in the launch. Where: Vector core, Cube core."""
def get_ctrl_spr(start_bit: int, end_bit: int, /) -> Any: """An inclusive range of bits of the core's control word, shifted down. Where: Vector core, Cube core. Pipe: S."""
def get_cycle() -> Any: """This core's clock, as INT64. Here it only rises from each call to the next, and with `pl.system.nop`; for times, use the profiler. Where: Vector core, Cube core."""
def get_saturation_flag(*, mode: SaturationFlagMode) -> Any: """Whether one kind of saturation is on. Where: Vector core, Cube core. Pipe: S."""
def get_spr() -> Any: """AR: the number of bytes that this core's squeezes have kept since `vf.clear_spr`. Where: Vector core."""
def get_subblock_idx() -> Any: """0 or 1 on the Vector cores of a mixed kernel; otherwise 0. Where: Vector core, Cube core."""
def get_subblock_num() -> Any: """2 on the Vector cores of a mixed kernel; otherwise 1. Where: Vector core, Cube core."""
def getval(container: Any, offset: int) -> Any: """The element at a flat index of a Tensor or Vec tile. Where: Vector core, Cube core. Pipe: S."""
def gt(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`lhs > rhs`, as in `eq`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def histogram(dst: Tile, src: Tile, idx: Tile, *, is_msb: int | bool) -> None: """For each row, 256 **cumulative** counts of one byte of its elements: the top one, or without `is_msb` the bottom one of those whose other bytes equal `idx`. Where: Vector core. Pipe: V. Writes: `dst`. Dtypes: UINT16 UINT32."""
def img2col(dst_tile: Tile, src_tile: Tile, /, *, config: Any, pos_m: int, pos_k: int) -> None: """Fills the valid shape of a Left tile from row `pos_m` and column `pos_k` of an unfolded feature map, which has a row for each output position and a column for each `[C1, Kh, Kw, C0]`. Where: Cube core. Pipe: MTE1. Writes: `dst_tile`."""
def init_output(tensor: Tensor, *, offset: int = 0, size: int, value: float = 0) -> None: """Sets `size` elements of a Tensor, from the flat index `offset` on, to `value`. Vector cores run it, and it takes no locks. Where: Vector core, Cube core. Pipe: MTE3. Writes: `tensor`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
from pypto_pro._functions import inline as inline
def insert(dst_tile: Tile, src_tile: Tile, offset: Sequence[int], *, relu_pre_mode: ReluPreMode | None = None, scale: Any = None, phase: STPhase = STPhase.Unspecified) -> None: """Copies the valid shape of a Vec or Acc tile to `[row, column]` of a Vec or Mat tile. The pipe is that of `move`. From Acc to Mat it takes the fixpipe's options. Where: Vector core, Cube core. Pipe: MTE3. Writes: `dst_tile`."""
from pypto_pro.runtime._decorator import jit as jit
def le(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`lhs <= rhs`, as in `eq`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def load(dst_tile: Tile, src_tensor: Tensor, offsets: Sequence[int], *, order: Sequence[int] | None = None, l2_cache_mode: TLoadL2Hint | None = None) -> None: """Copies a tile's valid shape from GM into a Vec or Mat tile. `order` names the tensor axes that its rows and columns run along; a descending one transposes. The tiles of a convolution are filled from NCHW or NCDHW. Where: Vector core, Cube core. Pipe: MTE2. Writes: `dst_tile`."""
def load_tile(dst_tile: Tile, src_tensor: Tensor, tile_offsets: Sequence[int], *, order: Sequence[int] | None = None, l2_cache_mode: TLoadL2Hint | None = None) -> None: """As `load`, with the two tiled offsets counted in tiles. Where: Vector core, Cube core. Pipe: MTE2. Writes: `dst_tile`."""
def log(out: Tile, src: Tile) -> None: """The natural logarithm. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: FP16 FP32."""
def lt(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`lhs < rhs`, as in `eq`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
from pypto_pro.runtime._tensor_lists import make_list_tensor_desc as make_list_tensor_desc
def make_ptr(ptr: Tensor | Ptr, dtype: DataType | None = None) -> Any: """A Ptr to the address of a Ptr or Tensor, optionally retyped. Where: Vector core, Cube core."""
def make_tensor(ptr: Tensor | Ptr, shape: Sequence[int], stride: Sequence[int] | None = None, dtype: DataType | None = None, depth: int | None = None, fwd_ids: Sequence[int] | None = None, bwd_ids: Sequence[int] | None = None) -> Any: """A view at the address of a Ptr or Tensor. Strides count elements and default to dense; `dtype` reinterprets the bytes. In a pipelined kernel, `depth` makes it a buffer of that many slots, which stages hand over with the events `fwd_ids` and `bwd_ids`. Where: Vector core, Cube core."""
def make_tile(tile_type: Any, *, addr: Any = None, size: Any = None, shape: Any = None, dtype: Any = None, target_memory: Any = None, valid_shape: Any = None, layout: Any = None, fractal: Any = None, pad: Any = None, compact: Any = None) -> Any: """Declares a tile at a byte address. It has no mutex: the kernel synchronises it by hand. Fields of the type may be overridden by keyword. Where: Vector core, Cube core."""
def make_tile_group(*, type: Any = None, addrs: Any = None, mutex_ids: Any = None, depth: Any = None, fwd_ids: Any = None, bwd_ids: Any = None) -> Any: """Declares slots of one type. `next()`, `current()`, `previous()` and `[i]` choose one; the cursor starts on the last. `auto_mutex` locks a slot's `mutex_ids` round each operation on it. Where: Vector core, Cube core."""
def make_tuple(**fields) -> Any: """An immutable named tuple, whose fields may hold anything."""
def mark_stamp(pipe: PipeType, id: float) -> None: """A mark on a pipe's timeline in a profile. Each call on one kind of core has its own `id`, from 0 to 4095. Where: Vector core, Cube core."""
def matmul(dst_tile: Tile, lhs_tile: Tile, rhs_tile: Tile, bias_tile: Tile | None = None, /, *, phase: AccPhase = AccPhase.Unspecified) -> None: """Writes a Left tile times a Right tile, plus a Bias row, to an Acc tile of FP32 (INT32 for INT8). The extents are the operands' valid shapes. Where: Cube core. Pipe: M. Writes: `dst_tile`. Dtypes: INT8 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8."""
def matmul_acc(dst_tile: Tile, acc_tile: Tile, lhs_tile: Tile, rhs_tile: Tile, *, phase: AccPhase = AccPhase.Unspecified) -> None: """As `matmul`, but adds to `dst_tile`. Pass that as `acc_tile` too, which is never read. Where: Cube core. Pipe: M. Writes: `dst_tile`. Dtypes: INT8 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8."""
def matmul_mx(dst_tile: Tile, lhs_tile: Tile, rhs_tile: Tile, scale_a: Tile, scale_b: Tile, *, phase: AccPhase = AccPhase.Unspecified) -> None: """As `matmul`, for two FP8 or two FP4 operands with an E8M0 scale for each 32 terms. Each scale tile lies at its operand's address `>> 4`. Where: Cube core. Pipe: M. Writes: `dst_tile`."""
def matmul_mx_acc(dst_tile: Tile, acc_tile: Tile, lhs_tile: Tile, rhs_tile: Tile, scale_a: Tile, scale_b: Tile, *, phase: AccPhase = AccPhase.Unspecified) -> None: """As `matmul_mx`, but adds to `dst_tile`. Where: Cube core. Pipe: M. Writes: `dst_tile`."""
def max(lhs: float, rhs: float, /) -> Any: """The larger of two scalars, after promotion. A NaN operand is ignored. Where: Vector core, Cube core, vector function."""
def maximum(out: Tile, lhs: Tile, rhs: Tile | float, *, dim: int | None = None) -> None: """The larger of `lhs` and `rhs`, or NaN if either is. `rhs` may be a scalar. With `dim` it reduces `lhs` as `sum` does, and `rhs` is the workspace. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def min(lhs: float, rhs: float, /) -> Any: """The smaller of two scalars, after promotion. A NaN operand is ignored. Where: Vector core, Cube core, vector function."""
def minimum(out: Tile, lhs: Tile, rhs: Tile | float, *, dim: int | None = None) -> None: """The smaller of `lhs` and `rhs`, or NaN if either is. `rhs` may be a scalar. With `dim` it reduces `lhs` as `sum` does, and `rhs` is the workspace. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def move(dst_tile: Tile, src_tile: Tile, offset: Sequence[int] | None = None, *, acc_to_vec_mode: AccToVecMode | None = None, relu_pre_mode: ReluPreMode | None = None, scale: Any = None, phase: STPhase = STPhase.Unspecified) -> None: """Copies between on-chip tiles, keeping logical indices: Vec to Vec (on V), Vec to Mat (MTE3), Mat to the Cube's operand buffers (MTE1), and Acc to Vec or Mat (FIX). With an `offset` it extracts from a larger source, or inserts into a larger destination. Where: Vector core, Cube core. Pipe: V. Writes: `dst_tile`."""
def mrgsort(dst: Tile, src: Tile, *, block_len: int) -> None: """Merges each four consecutive sorted lists of records in one row. `block_len` is a list's length in tile elements. Where: Vector core. Pipe: V. Writes: `dst`. Dtypes: FP16 FP32."""
def mrgsort2(dst: Tile, src0: Tile, tmp: Tile, src1: Tile, src2: Tile | None = None, src3: Tile | None = None, *, exhausted: bool = False) -> None: """Merges two to four sorted lists of records into `tmp`, and copies as much as `dst` holds. `exhausted` stops when any list ends. The operands are in the order in which the device takes them, which is not its manual's. Where: Vector core. Pipe: V. Writes: `dst`, `tmp`. Dtypes: FP16 FP32."""
def mul(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`out = lhs * rhs`. `rhs` may be a scalar. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT16 INT32 INT64 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def mul_add_dst(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`lhs = lhs * rhs; out = lhs + out`, rounded twice. `lhs` is overwritten. Where: Vector core. Pipe: V. Writes: `out`, `lhs`. Dtypes: INT16 INT32 UINT16 UINT32 FP16 FP32. Also spelt: `a=` for `lhs=`, `b=` for `rhs=`."""
def mul_cast(out: Tile, lhs: Tile, rhs: Tile | float, target_type: DataType, *, mode: RoundMode = RoundMode.CAST_ROUND) -> None: """`lhs = lhs * rhs; out = cast(lhs)`. `lhs` is overwritten. Where: Vector core. Pipe: V. Writes: `out`, `lhs`. Dtypes: INT16 INT32 INT64 UINT32 FP16 BF16 FP32."""
def muls(out: Tile, src: Tile, scalar: float) -> None: """`mul` with a scalar. Where: Vector core, Cube core. Pipe: V. Writes: `out`."""
class _Mutex:
    def mutex_lock(_self, *, pipe: PipeType, mutex_id: float, mode: Any = None, max_mutex_id: Any = None, mutex_ids: Any = None) -> None: """Holds `pipe` until the previous lock of `mutex_id` (0 to 31), in program order, is unlocked. Where: Vector core, Cube core. Also spelt: `pl.mutex.mutex_lock`."""
    def mutex_unlock(_self, *, pipe: PipeType, mutex_id: float, mode: Any = None, max_mutex_id: Any = None, mutex_ids: Any = None) -> None: """Unlocks `mutex_id` once everything earlier on `pipe` has ended. Where: Vector core, Cube core. Also spelt: `pl.mutex.mutex_unlock`."""
mutex: _Mutex
def ne(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`lhs != rhs`, as in `eq`. It is the only comparison that a NaN passes. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def neg(out: Tile, src: Tile) -> None: """`out = src * -1`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT16 INT32 INT64 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def not_(out: Tile, src: Tile) -> None: """`out = ~src`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64."""
def numel(tensor: Tensor, /) -> Any: """The product of a Tensor's shape. Only a kernel for the AI CPU has it. Where: Vector core, Cube core."""
def or_(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`out = lhs | rhs`. `rhs` may be a scalar. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64."""
from pypto_pro.language import parser as parser
def partadd(out: Tile, src0: Tile, src1: Tile) -> None: """Adds where both sources are valid, and copies where only one is. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def partmax(out: Tile, src0: Tile, src1: Tile) -> None: """The larger where both sources are valid, and a copy where only one is. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def partmin(out: Tile, src0: Tile, src1: Tile) -> None: """The smaller where both sources are valid, and a copy where only one is. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def partmul(out: Tile, src0: Tile, src1: Tile) -> None: """Multiplies where both sources are valid, and copies where only one is. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 UINT8 UINT16 UINT32 FP16 BF16 FP32."""
from pypto_pro.runtime import pipeline as pipeline
def printf(format_str: str, *args: Any, loc: bool = False) -> None: """Prints as C does, with `%d %i %u %x %f %p`. Output appears core by core when the launch ends. Inside threads it is an extension, and names the block and thread. Where: Vector core, Cube core, SIMT function. Pipe: S."""
def prod(out: Tile, src: Tile, tmp: Tile, *, dim: int = 0) -> None: """As `sum`, but multiplies, in index order. Rows take INT16, INT32, FP16 and FP32. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT16 INT32 UINT16 UINT32 FP16 BF16 FP32."""
def pto_assert(condition: float, format_str: str | None = None, *args: Any, loc: bool = False) -> None: """Prints the condition and the message if the condition is false. The kernel goes on, and the host sees no exception; when checking it is an error. Inside threads it is an extension. Where: Vector core, Cube core, SIMT function. Pipe: S."""
def quant(out: Tile, src: Tile, scale: Tile, *, mode: QuantMode = QuantMode.SYM, offset: Tile | None = None) -> None: """`out = clip(rint(src * scale + offset))`, with a scale and an offset for each row: INT8 without the offset (`SYM`), UINT8 with it (`ASYM`). Where: Vector core. Pipe: V. Writes: `out`. Dtypes: FP32."""
def range(start, stop=..., step=1, /) -> Any: """The integers of a `for` loop, as Python's `range`."""
def recip(out: Tile, src: Tile) -> None: """`out = 1 / src`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: FP16 FP32."""
def reinterpret(tile: Tile | TileGroup, *, dtype: DataType | None = None, shape: Any = None, layout: TensorLayout | None = None) -> Any: """Another view of a tile's or group's bytes, with the same mutex ids. No data moves. Its valid shape starts full, and a group shares its cursor with the original. Where: Vector core, Cube core, vector function."""
def relu(out: Tile, src: Tile) -> None: """`out = max(src, 0)`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT32 FP16 FP32."""
def rem(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`out = lhs % rhs`, with the sign of `rhs`. `rhs` may be a scalar. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT16 INT32 UINT16 UINT32 FP16 FP32."""
def reset_ctrl_spr(start_bit: int, end_bit: int, /) -> None: """Gives the writable bits in a range their reset values. That of bit 48 turns FP16 saturation on. Where: Vector core, Cube core. Pipe: S."""
def reset_mask() -> None: """Sets every bit of the mask register. Where: Vector core. Pipe: S."""
def rsqrt(out: Tile, src: Tile) -> None: """`out = 1 / sqrt(src)`, rounded twice. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: FP16 FP32."""
def scalar_abs(x: float, /) -> Any: """The magnitude of a signed integer or a float, as the builtin `abs` gives it. Where: Vector core, Cube core, vector function, SIMT function."""
def scatter(out: Tile, src: Tile, idx: Tile) -> None: """**Zeroes all of `out`**, then `out.flat[idx[i, j]] = src[i, j]` over the valid shape of `idx`, which has 16 bits for data of up to 16, and 32 otherwise. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0."""
def section_cube() -> Any: """In a `with`: code that runs on the Cube cores."""
def section_vector() -> Any: """In a `with`: code that runs on the Vector cores."""
def select(out: Tile, mask: Tile, lhs: Tile, rhs: Tile | float, tmp: Tile) -> None: """Copies `lhs` where the element's bit in `mask` is set, and `rhs`, which may be a scalar, elsewhere. `tmp` is not touched. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def set_ctrl_spr(start_bit: int, end_bit: int, value: int, /) -> None: """Writes an inclusive range of bits of the core's control word: 6 to 10, 45, 48, 50, 53, 59 or 60. Where: Vector core, Cube core. Pipe: S."""
def set_mask_count() -> None: """Puts the mask register in counter mode, which changes no result on this device. Where: Vector core. Pipe: S."""
def set_mask_norm() -> None: """Puts the mask register in bit mode, which changes no result on this device. Where: Vector core. Pipe: S."""
def set_saturation_flag(*, mode: SaturationFlagMode, enable: int) -> None: """Turns one kind of saturation on or off for the core's later register and Tile operations. Where: Vector core, Cube core. Pipe: S."""
def set_stride(tensor: Tensor, stride: Sequence[int]) -> None: """Replaces the step between rows, or columns, in this core's later transfers. Offsets keep the original strides. Where: Vector core, Cube core."""
def set_validshape(tile: Tile | TileGroup, shape: Sequence[int]) -> None: """Sets the valid shape of a tile, or of every slot of a group. It moves no data and stays until it is set again. Where: Vector core, Cube core."""
def set_vec_mask(mask_high: int, mask_low: int) -> None: """Sets the two halves of the mask register. Only `vf.get_mask_spr` reads it: Tile operations are limited by valid shapes alone. Where: Vector core. Pipe: S."""
def setval(container: Any, offset: int, value: float) -> None: """Stores a scalar, converted as in C, at a flat index of a Tensor or Vec tile. Where: Vector core, Cube core. Pipe: S."""
def shl(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`out = lhs << rhs`. `rhs` may be a scalar. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64."""
def shr(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`out = lhs >> rhs`, arithmetic for signed dtypes. `rhs` may be a scalar. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64."""
class _Simt:
    def abs(_self, value: float) -> Any: """The magnitude. The most negative integer stays as it is. Where: SIMT function. Dtypes: INT32 INT64 FP16 BF16 FP32."""
    def acos(_self, value: float) -> Any: """The inverse cosine. Where: SIMT function. Dtypes: FP32."""
    def acosh(_self, value: float) -> Any: """The inverse hyperbolic cosine. Where: SIMT function. Dtypes: FP32."""
    def asin(_self, value: float) -> Any: """The inverse sine. Where: SIMT function. Dtypes: FP32."""
    def asinh(_self, value: float) -> Any: """The inverse hyperbolic sine. Where: SIMT function. Dtypes: FP32."""
    def atan(_self, value: float) -> Any: """The inverse tangent. Where: SIMT function. Dtypes: FP32."""
    def atan2(_self, y: float, x: float) -> Any: """The angle of the point `(x, y)`. Where: SIMT function. Dtypes: FP32."""
    def atanh(_self, value: float) -> Any: """The inverse hyperbolic tangent. Where: SIMT function. Dtypes: FP32."""
    def atomic_add(_self, target: Any, offset: Any, value: float) -> Any: """Adds to an element and returns what it held. Every atomic is written `atomic_add(t[i, j], value)` or `atomic_add(t, [i, j], value)`. 64-bit targets must be Tensors, and 16-bit floats give no result. Where: SIMT function. Writes: `target`. Dtypes: INT32 INT64 UINT32 UINT64 FP16 BF16 FP32."""
    def atomic_and(_self, target: Any, offset: Any, value: float) -> Any: """Bitwise AND into an element; returns what it held. Where: SIMT function. Writes: `target`. Dtypes: INT32 INT64 UINT32 UINT64."""
    def atomic_cas(_self, target: Any, offset: Any, compare: float, value: float) -> Any: """Replaces an element by `value` if it has the bits of `compare`, and returns what it held. Where: SIMT function. Writes: `target`. Dtypes: INT32 INT64 UINT32 UINT64 FP32."""
    def atomic_dec(_self, target: Any, offset: Any, limit: float) -> Any: """Stores `limit if old == 0 or old > limit else old - 1` and returns `old`. Where: SIMT function. Writes: `target`. Dtypes: UINT32 UINT64."""
    def atomic_exch(_self, target: Any, offset: Any, value: float) -> Any: """Replaces an element and returns what it held. Where: SIMT function. Writes: `target`. Dtypes: INT32 INT64 UINT32 UINT64 FP32."""
    def atomic_inc(_self, target: Any, offset: Any, limit: float) -> Any: """Stores `0 if old >= limit else old + 1` and returns `old`. Where: SIMT function. Writes: `target`. Dtypes: UINT32 UINT64."""
    def atomic_max(_self, target: Any, offset: Any, value: float) -> Any: """Keeps the larger value in an element and returns what it held. Where: SIMT function. Writes: `target`. Dtypes: INT32 INT64 UINT32 UINT64 FP16 BF16 FP32."""
    def atomic_min(_self, target: Any, offset: Any, value: float) -> Any: """Keeps the smaller value in an element and returns what it held. Where: SIMT function. Writes: `target`. Dtypes: INT32 INT64 UINT32 UINT64 FP16 BF16 FP32."""
    def atomic_or(_self, target: Any, offset: Any, value: float) -> Any: """Bitwise OR into an element; returns what it held. Where: SIMT function. Writes: `target`. Dtypes: INT32 INT64 UINT32 UINT64."""
    def atomic_sub(_self, target: Any, offset: Any, value: float) -> Any: """Subtracts from an element and returns what it held. Where: SIMT function. Writes: `target`. Dtypes: INT32 INT64 UINT32 UINT64 FP32."""
    def atomic_xor(_self, target: Any, offset: Any, value: float) -> Any: """Bitwise XOR into an element; returns what it held. Where: SIMT function. Writes: `target`. Dtypes: INT32 INT64 UINT32 UINT64."""
    def binary_partition(_self, parent: Any, predicate: float) -> Any: """Those members of a tile or a coalesced group whose predicate is as true as this thread's. Where: SIMT function."""
    def bitcast(_self, value: float, dtype: DataType) -> Any: """The same bits as another dtype: a float as an integer of its width, or the reverse. Where: SIMT function. Dtypes: INT16 INT32 UINT16 UINT32 FP16 BF16 FP32."""
    def block_dim(_self) -> Any: """The block's size: `.x`, `.y` and `.z`, each UINT32. Where: SIMT function."""
    def block_idx(_self) -> Any: """The block's position in the grid. `.x` is the Vector core's `pl.get_block_idx()`. Where: SIMT function."""
    def brev(_self, value: float) -> Any: """The bits in reverse order. Where: SIMT function. Dtypes: UINT32 UINT64."""
    def byte_perm(_self, lhs: float, rhs: float, selector: float) -> Any: """Byte `k` of the result is byte `(selector >> 4*k) & 7` of the eight, those of `lhs` first. Where: SIMT function. Dtypes: UINT32."""
    def cast(_self, value: float, dtype: DataType, *, mode: RoundMode = RoundMode.CAST_NONE) -> Any: """Converts a scalar. A float saturates on its way to an integer. `CAST_NONE` truncates FP32 to an integer and rounds to the nearest float; most pairs with a 16-bit float need another `mode`. Where: SIMT function. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
    def cbrt(_self, value: float) -> Any: """The cube root. Where: SIMT function. Dtypes: FP32."""
    def ceil(_self, value: float) -> Any: """The smallest integral value that is not below it. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def clz(_self, value: float) -> Any: """The number of leading zero bits, as INT32. Where: SIMT function. Dtypes: INT32 INT64."""
    def coalesced_threads(_self) -> Any: """The warp's active lanes as a group, with the methods of a tile except `shfl_xor`. Where: SIMT function."""
    def copysign(_self, magnitude: float, sign: float) -> Any: """`magnitude` with the sign bit of `sign`. Where: SIMT function. Dtypes: FP32."""
    def cos(_self, value: float) -> Any: """The cosine, for an argument of any size. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def cosh(_self, value: float) -> Any: """The hyperbolic cosine. Where: SIMT function. Dtypes: FP32."""
    def cospi(_self, value: float) -> Any: """`cos(pi * value)`, exact at multiples of 0.5. Where: SIMT function. Dtypes: FP32."""
    def cyl_bessel_i0(_self, value: float) -> Any: """The modified Bessel function of order 0. Where: SIMT function. Dtypes: FP32."""
    def cyl_bessel_i1(_self, value: float) -> Any: """The modified Bessel function of order 1. Where: SIMT function. Dtypes: FP32."""
    def equ(_self, lhs: float, rhs: float) -> Any: """`lhs == rhs`, or either is NaN. Where: SIMT function. Dtypes: FP16 BF16."""
    def erf(_self, value: float) -> Any: """The error function. Where: SIMT function. Dtypes: FP32."""
    def erfc(_self, value: float) -> Any: """`1 - erf(value)`, without cancellation. Where: SIMT function. Dtypes: FP32."""
    def erfcinv(_self, value: float) -> Any: """The inverse of `erfc`. Where: SIMT function. Dtypes: FP32."""
    def erfcx(_self, value: float) -> Any: """`exp(value ** 2) * erfc(value)`. Where: SIMT function. Dtypes: FP32."""
    def erfinv(_self, value: float) -> Any: """The inverse of `erf`. Where: SIMT function. Dtypes: FP32."""
    def exp(_self, value: float) -> Any: """`e ** value`. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def exp10(_self, value: float) -> Any: """`10 ** value`. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def exp2(_self, value: float) -> Any: """`2 ** value`. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def expm1(_self, value: float) -> Any: """`e ** value - 1`, accurate near 0. Where: SIMT function. Dtypes: FP32."""
    def fdim(_self, lhs: float, rhs: float) -> Any: """`lhs - rhs` if that is positive, and otherwise 0. Where: SIMT function. Dtypes: FP32."""
    def ffs(_self, value: float) -> Any: """The position of the lowest set bit, from 1, as INT32; 0 for 0. Where: SIMT function. Dtypes: INT32 INT64."""
    def floor(_self, value: float) -> Any: """The largest integral value that is not above it. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def fma(_self, lhs: float, rhs: float, addend: float) -> Any: """`lhs * rhs + addend`, rounded once. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def fma_relu(_self, lhs: float, rhs: float, addend: float) -> Any: """`fma`, with 0 in place of a negative result. Where: SIMT function. Dtypes: FP16 BF16."""
    def fmod(_self, lhs: float, rhs: float) -> Any: """The exact remainder, with the sign of `lhs`. Where: SIMT function. Dtypes: FP32."""
    from pypto_pro._functions import simt_function as _function
    function = staticmethod(_function)
    def geu(_self, lhs: float, rhs: float) -> Any: """`lhs >= rhs`, or either is NaN. Where: SIMT function. Dtypes: FP16 BF16."""
    def grid_dim(_self) -> Any: """The grid's size. `.x` is the number of Vector cores that run the kernel. Where: SIMT function."""
    def gtu(_self, lhs: float, rhs: float) -> Any: """`lhs > rhs`, or either is NaN. Where: SIMT function. Dtypes: FP16 BF16."""
    def hadd(_self, lhs: float, rhs: float) -> Any: """`(lhs + rhs) // 2`, without overflow. Where: SIMT function. Dtypes: INT32 UINT32."""
    def hypot(_self, lhs: float, rhs: float) -> Any: """The length of a vector of two, without overflow on the way. Where: SIMT function. Dtypes: FP32."""
    def ilogb(_self, value: float) -> Any: """`floor(log2(abs(value)))` as INT32. 0 and NaN give `-2**31`, an infinity `2**31 - 1`. Where: SIMT function. Dtypes: FP32."""
    def isfinite(_self, value: float) -> Any: """Whether it is neither a NaN nor an infinity. Where: SIMT function. Dtypes: FP16 FP32."""
    def isinf(_self, value: float) -> Any: """Whether it is an infinity. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def isnan(_self, value: float) -> Any: """Whether it is a NaN. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def j0(_self, value: float) -> Any: """The Bessel function of the first kind and order 0. Where: SIMT function. Dtypes: FP32."""
    def j1(_self, value: float) -> Any: """The Bessel function of the first kind and order 1. Where: SIMT function. Dtypes: FP32."""
    def jn(_self, order: float, value: float) -> Any: """The Bessel function of the first kind, for an INT32 order. Where: SIMT function. Dtypes: FP32."""
    def lane_id(_self) -> Any: """The thread's number in its warp, as INT32. Where: SIMT function."""
    def lanemask_eq(_self) -> Any: """An INT32 with the bit of this lane set. Where: SIMT function."""
    def lanemask_ge(_self) -> Any: """An INT32 with the bits of this lane and the higher ones set. Where: SIMT function."""
    def lanemask_gt(_self) -> Any: """An INT32 with the bits of the higher lanes set, active or not. Where: SIMT function."""
    def lanemask_le(_self) -> Any: """An INT32 with the bits of this lane and the lower ones set. Where: SIMT function."""
    def lanemask_lt(_self) -> Any: """An INT32 with the bits of the lower lanes set, active or not. Where: SIMT function."""
    def launch(_self, function, *, threads, args=()) -> Any: """The older `function[threads](*args)`."""
    def ldexp(_self, value: float, exponent: float) -> Any: """`value * 2 ** exponent`, for an INT32 exponent. Where: SIMT function. Dtypes: FP32."""
    def leu(_self, lhs: float, rhs: float) -> Any: """`lhs <= rhs`, or either is NaN. Where: SIMT function. Dtypes: FP16 BF16."""
    def lgamma(_self, value: float) -> Any: """The logarithm of the gamma function's magnitude. Where: SIMT function. Dtypes: FP32."""
    def linear_thread_idx(_self) -> Any: """The thread's number in its block, `x` fastest, as UINT32. Where: SIMT function."""
    def log(_self, value: float) -> Any: """The natural logarithm. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def log10(_self, value: float) -> Any: """The logarithm to base 10. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def log1p(_self, value: float) -> Any: """`log(1 + value)`, accurate near 0. Where: SIMT function. Dtypes: FP32."""
    def log2(_self, value: float) -> Any: """The logarithm to base 2. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def logb(_self, value: float) -> Any: """`floor(log2(abs(value)))`, as a float. Where: SIMT function. Dtypes: FP32."""
    def ltu(_self, lhs: float, rhs: float) -> Any: """`lhs < rhs`, or either is NaN. Where: SIMT function. Dtypes: FP16 BF16."""
    def max(_self, lhs: float, rhs: float) -> Any: """The larger of two values of one dtype. A NaN operand is ignored. Where: SIMT function. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
    def max_nan(_self, lhs: float, rhs: float) -> Any: """The larger value, or NaN if either is NaN. Where: SIMT function. Dtypes: FP16 BF16."""
    def min(_self, lhs: float, rhs: float) -> Any: """The smaller of two values of one dtype. A NaN operand is ignored. Where: SIMT function. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
    def min_nan(_self, lhs: float, rhs: float) -> Any: """The smaller value, or NaN if either is NaN. Where: SIMT function. Dtypes: FP16 BF16."""
    def mul24(_self, lhs: float, rhs: float) -> Any: """The low 32 bits of the product of the operands' low 24 bits. Where: SIMT function. Dtypes: INT32 UINT32."""
    def mul_hi(_self, lhs: float, rhs: float) -> Any: """The high half of the exact product. Where: SIMT function. Dtypes: INT32 INT64 UINT32 UINT64."""
    def mul_i32_to_i64(_self, lhs: float, rhs: float) -> Any: """The exact product, as INT64 or UINT64. Where: SIMT function. Dtypes: INT32 UINT32."""
    def nextafter(_self, value: float, direction: float) -> Any: """The next float from `value` towards `direction`; `value` itself if they are equal. Where: SIMT function. Dtypes: FP32."""
    def norm3d(_self, x: float, y: float, z: float) -> Any: """The length of a vector of three. Where: SIMT function. Dtypes: FP32."""
    def norm4d(_self, x: float, y: float, z: float, w: float) -> Any: """The length of a vector of four. Where: SIMT function. Dtypes: FP32."""
    def normcdf(_self, value: float) -> Any: """The standard normal distribution function. Where: SIMT function. Dtypes: FP32."""
    def normcdfinv(_self, value: float) -> Any: """The inverse of `normcdf`. Where: SIMT function. Dtypes: FP32."""
    def popcount(_self, value: float) -> Any: """The number of set bits, as INT32. Where: SIMT function. Dtypes: UINT32 UINT64."""
    def pow(_self, lhs: float, rhs: float) -> Any: """`lhs ** rhs`, as in C. Where: SIMT function. Dtypes: FP32."""
    def rcbrt(_self, value: float) -> Any: """`1 / cbrt(value)`. Where: SIMT function. Dtypes: FP32."""
    def rcp(_self, value: float) -> Any: """`1 / value`. Where: SIMT function. Dtypes: FP16 BF16."""
    def remainder(_self, lhs: float, rhs: float) -> Any: """The exact remainder of the quotient rounded to nearest. Where: SIMT function. Dtypes: FP32."""
    def rhadd(_self, lhs: float, rhs: float) -> Any: """`(lhs + rhs + 1) // 2`, without overflow. Where: SIMT function. Dtypes: INT32 UINT32."""
    def rhypot(_self, lhs: float, rhs: float) -> Any: """`1 / hypot(lhs, rhs)`. Where: SIMT function. Dtypes: FP32."""
    def rint(_self, value: float, *, dtype: DataType | None = None) -> Any: """The nearest integral value, ties to even. `dtype=pl.DT_INT64` converts an FP32 result, saturating. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def rnorm3d(_self, x: float, y: float, z: float) -> Any: """`1 / norm3d(x, y, z)`. Where: SIMT function. Dtypes: FP32."""
    def rnorm4d(_self, x: float, y: float, z: float, w: float) -> Any: """`1 / norm4d(x, y, z, w)`. Where: SIMT function. Dtypes: FP32."""
    def round(_self, value: float, *, dtype: DataType | None = None) -> Any: """The nearest integral value, ties away from zero. `dtype=pl.DT_INT64` converts an FP32 result, saturating. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def rsqrt(_self, value: float) -> Any: """`1 / sqrt(value)`. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def sad(_self, lhs: float, rhs: float, addend: float) -> Any: """`abs(lhs - rhs) + addend`. The addend and the result are UINT32. Where: SIMT function. Dtypes: INT32 UINT32."""
    def saturate(_self, value: float) -> Any: """Clamps to [0, 1]; NaN gives 0. Where: SIMT function. Dtypes: FP32."""
    def scalbn(_self, value: float, exponent: float) -> Any: """`value * 2 ** exponent`, for an INT32 or INT64 exponent. Where: SIMT function. Dtypes: FP32."""
    def signbit(_self, value: float) -> Any: """The sign bit, as INT32. Where: SIMT function. Dtypes: FP32."""
    def sin(_self, value: float) -> Any: """The sine, for an argument of any size. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def sinh(_self, value: float) -> Any: """The hyperbolic sine. Where: SIMT function. Dtypes: FP32."""
    def sinpi(_self, value: float) -> Any: """`sin(pi * value)`, exact at multiples of 0.5. Where: SIMT function. Dtypes: FP32."""
    def sqrt(_self, value: float) -> Any: """The square root. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def syncthreads(_self) -> None: """Waits for every thread of the block; what they wrote before is then visible to all of them. Every thread must reach the same call. Where: SIMT function."""
    def tan(_self, value: float) -> Any: """The tangent. Where: SIMT function. Dtypes: FP32."""
    def tanh(_self, value: float) -> Any: """The hyperbolic tangent. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def tanpi(_self, value: float) -> Any: """`tan(pi * value)`, exact at multiples of 0.5. Where: SIMT function. Dtypes: FP32."""
    def tgamma(_self, value: float) -> Any: """The gamma function. Where: SIMT function. Dtypes: FP32."""
    def this_grid(_self) -> Any: """All threads of a `mode=\"simt\"` kernel as a group, with `block_rank()`, `num_blocks()`, `block_index()`, `group_dim()` and `is_valid()`. Its `sync()` needs no more blocks than there are Vector cores. Where: SIMT function."""
    def this_thread_block(_self) -> Any: """The block as a group. Every group has `size()`, `thread_rank()` and `sync()`; this one also has `thread_index()`, `group_index()` and `group_dim()`. Where: SIMT function."""
    def thread_idx(_self) -> Any: """The thread's position in its block: `.x`, `.y` and `.z`, each UINT32. Where: SIMT function."""
    def threadfence(_self) -> None: """The thread's earlier accesses become visible to all blocks before its later ones. It does not wait. Where: SIMT function."""
    def threadfence_block(_self) -> None: """The thread's earlier accesses become visible to its block before its later ones. It does not wait. Where: SIMT function."""
    def tiled_partition(_self, parent: Any, size: float) -> Any: """The group of `size` consecutive ranks of a block or a tile that holds this thread. It has `shfl`, `shfl_up`, `shfl_down`, `shfl_xor`, `any`, `all`, `ballot`, `meta_group_rank` and `meta_group_size`, all by rank. Where: SIMT function."""
    def trunc(_self, value: float) -> Any: """The integral part. Where: SIMT function. Dtypes: FP16 BF16 FP32."""
    def warp_active_mask(_self) -> Any: """A UINT32 with the bits of the lanes that execute this call together. Where: SIMT function."""
    def warp_all(_self, predicate: float) -> Any: """1 if the predicate holds in every active lane, and otherwise 0, as INT32. Where: SIMT function."""
    def warp_any(_self, predicate: float) -> Any: """1 if the predicate holds in any active lane, and otherwise 0, as INT32. Where: SIMT function."""
    def warp_ballot(_self, predicate: float) -> Any: """A UINT32 with the bits of the active lanes whose BOOL or INT32 predicate holds. Where: SIMT function."""
    def warp_reduce_add(_self, value: float) -> Any: """The sum over the active lanes, as a tree of adjacent pairs. Where: SIMT function. Dtypes: INT32 UINT32 FP16 FP32."""
    def warp_reduce_max(_self, value: float) -> Any: """The largest value of the active lanes. NaNs are ignored. Where: SIMT function. Dtypes: INT32 UINT32 FP16 FP32."""
    def warp_reduce_min(_self, value: float) -> Any: """The smallest value of the active lanes. NaNs are ignored. Where: SIMT function. Dtypes: INT32 UINT32 FP16 FP32."""
    def warp_shfl(_self, value: float, src_lane: float, width: float = 32) -> Any: """The value of lane `src_lane % width` in this lane's group of `width`. Where: SIMT function. Dtypes: INT32 INT64 UINT32 UINT64 FP16 BF16 FP32."""
    def warp_shfl_down(_self, value: float, delta: float, width: float = 32) -> Any: """The value of the lane `delta` above, or the lane's own at the end of its group. Where: SIMT function. Dtypes: INT32 INT64 UINT32 UINT64 FP16 BF16 FP32."""
    def warp_shfl_up(_self, value: float, delta: float, width: float = 32) -> Any: """The value of the lane `delta` below, or the lane's own at the start of its group. Where: SIMT function. Dtypes: INT32 INT64 UINT32 UINT64 FP16 BF16 FP32."""
    def warp_shfl_xor(_self, value: float, lane_mask: float, width: float = 32) -> Any: """The value of lane `lane_id() ^ lane_mask`. Where: SIMT function. Dtypes: INT32 INT64 UINT32 UINT64 FP16 BF16 FP32."""
    def warp_size(_self) -> Any: """32, as a run-time INT32. Where: SIMT function."""
    def y0(_self, value: float) -> Any: """The Bessel function of the second kind and order 0. Where: SIMT function. Dtypes: FP32."""
    def y1(_self, value: float) -> Any: """The Bessel function of the second kind and order 1. Where: SIMT function. Dtypes: FP32."""
    def yn(_self, order: float, value: float) -> Any: """The Bessel function of the second kind, for an INT32 order. Where: SIMT function. Dtypes: FP32."""
simt: _Simt
def sort32(dst: Tile, src: Tile, idx: Tile, tmp: Tile | None = None) -> None: """Sorts each run of 32 columns in descending order, into 8-byte records of a value and its index from `idx`. A shorter last run is sorted only if `tmp` is given, which it clobbers. Where: Vector core. Pipe: V. Writes: `dst`, `tmp`. Dtypes: FP16 FP32."""
def sqrt(out: Tile, src: Tile) -> None: """The square root. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: FP16 FP32."""
def ssbuf_load(struct_var: Struct, offset: int) -> None: """Overwrites a struct from byte `offset` of the buffer that the cores of a block share. Where: Vector core, Cube core. Pipe: S. Writes: `struct_var`."""
def ssbuf_store(struct_var: Struct, offset: int) -> None: """Copies a struct to byte `offset` of the buffer that the cores of a block share. Where: Vector core, Cube core. Pipe: S."""
def store(dst_tensor: Tensor, src_tile: Tile, offsets: Sequence[int], *, order: Sequence[int] | None = None, atomic: AtomicType = AtomicType.AtomicNone, relu_pre_mode: ReluPreMode | None = None, scale: Any = None, phase: STPhase = STPhase.Unspecified, l2_cache_mode: TStoreL2Hint | None = None) -> None: """Copies the valid shape of a Vec or Acc tile to GM. From Acc it runs on FIX, and can convert, scale and apply ReLU. In an NCHW or NCDHW tensor its columns are the channels. Where: Vector core, Cube core. Pipe: MTE3. Writes: `dst_tensor`."""
def store_tile(dst_tensor: Tensor, src_tile: Tile, tile_offsets: Sequence[int], *, order: Sequence[int] | None = None, atomic: AtomicType = AtomicType.AtomicNone, relu_pre_mode: ReluPreMode | None = None, scale: Any = None, phase: STPhase = STPhase.Unspecified, l2_cache_mode: TStoreL2Hint | None = None) -> None: """As `store`, with the two tiled offsets counted in tiles. Where: Vector core, Cube core. Pipe: MTE3. Writes: `dst_tensor`."""
def struct(name, /, **fields) -> Any: """A mutable record of scalars, private to the core."""
def struct_array(count, name, /, **fields) -> Any: """`count` records with equal first values."""
def sub(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`out = lhs - rhs`. `rhs` may be a scalar. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def sub_relu(out: Tile, lhs: Tile, rhs: Tile | float) -> None: """`lhs = lhs - rhs; out = relu(lhs)`. `lhs` is overwritten. Where: Vector core. Pipe: V. Writes: `out`, `lhs`. Dtypes: INT32 FP16 FP32."""
def sub_relu_cast(out: Tile, lhs: Tile, rhs: Tile | float, target_type: DataType, *, mode: RoundMode = RoundMode.CAST_ROUND) -> None: """`lhs = relu(lhs - rhs); out = cast(lhs)`. `lhs` is overwritten. Where: Vector core. Pipe: V. Writes: `out`, `lhs`. Dtypes: INT32 FP16 FP32."""
def subs(out: Tile, src: Tile, scalar: float) -> None: """`sub` with a scalar. Where: Vector core, Cube core. Pipe: V. Writes: `out`."""
def sum(out: Tile, src: Tile, tmp: Tile, *, dim: int = 0) -> None: """Sums the valid shape of `src`: `dim=0` gives a value for each **row**, `dim=1` one for each column. Every addition rounds, in the device's order. `tmp` is not touched. Rows take INT16, INT32, 64-bit integers, FP16 and FP32. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
class _System:
    def bar_all(_self) -> None: """Stops the program until every pipe of this core is idle. Where: Vector core, Cube core. Pipe: S."""
    def bar_fix(_self) -> None: """Later commands on this pipe start only when the earlier ones have ended. Where: Cube core. Pipe: FIX."""
    def bar_m(_self) -> None: """Later commands on this pipe start only when the earlier ones have ended. Where: Cube core. Pipe: M."""
    def bar_mte1(_self) -> None: """Later commands on this pipe start only when the earlier ones have ended. Where: Cube core. Pipe: MTE1."""
    def bar_mte2(_self) -> None: """Later commands on this pipe start only when the earlier ones have ended. Where: Vector core, Cube core. Pipe: MTE2."""
    def bar_mte3(_self) -> None: """Later commands on this pipe start only when the earlier ones have ended. Where: Vector core, Cube core. Pipe: MTE3."""
    def dcci(_self, target: Tile | Tensor, offset: int | Sequence[int] | None = None, *, cache_line: CacheLine = CacheLine.ENTIRE_DATA_CACHE, dst: DcciDst = DcciDst.AUTO) -> None: """Writes back and invalidates this core's scalar data cache, or the 64-byte line at `offset`. It orders nothing. Where: Vector core, Cube core. Pipe: S."""
    def disable_hf32(_self) -> None: """Gives FP32 factors their whole mantissa again, as at the start of a launch. Where: Cube core. Pipe: S."""
    def dsb(_self, *, scope: MemDsb = MemDsb.ALL) -> None: """This core's earlier scalar accesses to that memory take effect before its later ones. It waits for no other pipe or core. Where: Vector core, Cube core. Pipe: S."""
    def enable_hf32(_self) -> None: """Makes this core's later products round each FP32 factor to 10 bits of mantissa, which is faster on the device. Sums stay FP32. Put `bar_m` before a change. Where: Cube core. Pipe: S."""
    def icache_preload(_self, prefetch_len: int) -> None: """Fetches the next `prefetch_len` units of 2 KiB of the program: up to 7 on a Vector core, and 15 on a Cube core. Where: Vector core, Cube core."""
    def mutex_lock(_self, *, pipe: PipeType, mutex_id: float, mode: Any = None, max_mutex_id: Any = None, mutex_ids: Any = None) -> None: """Holds `pipe` until the previous lock of `mutex_id` (0 to 31), in program order, is unlocked. Where: Vector core, Cube core. Also spelt: `pl.mutex.mutex_lock`."""
    def mutex_unlock(_self, *, pipe: PipeType, mutex_id: float, mode: Any = None, max_mutex_id: Any = None, mutex_ids: Any = None) -> None: """Unlocks `mutex_id` once everything earlier on `pipe` has ended. Where: Vector core, Cube core. Also spelt: `pl.mutex.mutex_unlock`."""
    def nop(_self, n: float) -> None: """Idles for about `n` cycles. In a polling loop it lets the other cores run sooner. Where: Vector core, Cube core. Pipe: S."""
    def set_cross_core(_self, *, pipe: PipeType, event_id: float, sync_mode: CrossCoreSyncMode = CrossCoreSyncMode.INTRA_BLOCK) -> None: """Adds one to the counter `event_id` (0 to 15) of the cores that `sync_mode` names, once everything earlier on `pipe` has ended. By default those are the cores of the other kind in this block. Where: Vector core, Cube core."""
    def set_hf32_round_mode(_self, mode: int | HF32RoundMode) -> None: """Chooses how HF32 rounds ties. A launch starts with `NEAREST_EVEN`. Where: Cube core. Pipe: S."""
    def set_mm_layout_transform(_self, *, enabled: bool) -> None: """Makes products finish their boxes along N first. It changes only the device's timing. Where: Vector core, Cube core. Pipe: S."""
    def set_next_task_start(_self, *, force: bool = True) -> None: """In a fused graph, the point from which the next kernel may overlap this one. Where: Vector core, Cube core."""
    def sync_all(_self, workspaces: Any = None, *, core_type: SyncCoreType = SyncCoreType.MIX, mode: SyncAllMode = SyncAllMode.HARD) -> None: """Stops the program until every core of `core_type` has come here and its pipes are idle. Where: Vector core, Cube core. Pipe: S."""
    def sync_dst(_self, *, set_pipe: PipeType, wait_pipe: PipeType, event_id: float) -> None: """Holds `wait_pipe` until the matching `sync_src`, and lowers the flag. Where: Vector core, Cube core."""
    def sync_src(_self, *, set_pipe: PipeType, wait_pipe: PipeType, event_id: float) -> None: """Raises flag `event_id` (0 to 7) once everything earlier on `set_pipe` has ended. Where: Vector core, Cube core."""
    def wait_cross_core(_self, *, pipe: PipeType, event_id: float, sync_mode: CrossCoreSyncMode = CrossCoreSyncMode.INTRA_BLOCK) -> None: """Holds `pipe` until each core that `sync_mode` names has set `event_id`, and consumes those sets. Where: Vector core, Cube core."""
    def wait_pre_task_end(_self, *, force: bool = True) -> None: """In a fused graph, the point up to which this kernel may overlap the one before it. Where: Vector core, Cube core."""
system: _System
def tensor_view(tensor: Tensor, offset: int | Sequence[int], shape: Sequence[int]) -> Any: """A window of a Tensor, with its dtype, rank and strides. `offset` is one coordinate for each axis, or a flat count of elements. Where: Vector core, Cube core."""
def transpose(out: Tile, src: Tile, *, axis1: int | None = None, axis2: int | None = None) -> None: """`out[j, i] = src[i, j]`, over the valid shape of `src`. The two keywords are ignored. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 UINT8 UINT16 UINT32 FP16 BF16 FP32 FP8E4M3FN FP8E5M2 HF8 FP8E8M0."""
def trap() -> None: """Stops the launch, which raises `KernelFault`. Where: Vector core, Cube core. Pipe: S."""
from pypto_pro.language import typing as typing
from pypto_pro._functions import vector_function as vector_function
def xor(out: Tile, lhs: Tile, rhs: Tile | float, tmp: Tile) -> None: """`out = lhs ^ rhs`. `rhs` may be a scalar. `tmp` is not touched. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64."""
