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
class HistType(Enum): ACCUMULATE = ...; FREQUENCY = ...
class IndexOrder(Enum): INCREASE_ORDER = ...; DECREASE_ORDER = ...
Input: Any
Layout = TensorLayout
class LoadDist(Enum): NORM = ...; BRC = ...; BRC_B8 = ...; BRC_B16 = ...; BRC_B32 = ...; US = ...; US_B8 = ...; US_B16 = ...; DS = ...; DS_B8 = ...; DS_B16 = ...; UNPK = ...; UNPK_B8 = ...; UNPK_B16 = ...; UNPK_B32 = ...; UNPK4 = ...; BLK = ...; E2B = ...; E2B_B16 = ...; E2B_B32 = ...; DINTLV_B8 = ...; DINTLV_B16 = ...; DINTLV_B32 = ...
class MaskPattern(Enum): ALL = ...; ALLF = ...; VL1 = ...; VL2 = ...; VL3 = ...; VL4 = ...; VL8 = ...; VL16 = ...; VL32 = ...; VL64 = ...; VL128 = ...; M3 = ...; M4 = ...; H = ...; Q = ...
class MaskWidth(Enum): B32 = ...; B16 = ...
class MemBarMode(Enum): VST_VLD = ...; VLD_VST = ...; VST_VST = ...; VST_LD = ...; VST_ST = ...; VLD_ST = ...; ST_VLD = ...; ST_VST = ...; LD_VST = ...; VV_ALL = ...; VS_ALL = ...; SV_ALL = ...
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
class SqueezeMode(Enum): STORE_REG = ...; NO_STORE_REG = ...
class StoreDist(Enum): NORM = ...; NORM_B8 = ...; NORM_B16 = ...; NORM_B32 = ...; FIRST_ELEMENT = ...; FIRST_ELEMENT_B8 = ...; FIRST_ELEMENT_B16 = ...; FIRST_ELEMENT_B32 = ...; PACK = ...; PACK_B16 = ...; PACK_B32 = ...; PACK_B64 = ...; PACK4 = ...; PACK4_B32 = ...; INTLV = ...; INTLV_B8 = ...; INTLV_B16 = ...; INTLV_B32 = ...
class SyncAllMode(Enum): HARD = ...; SOFT = ...
class SyncCoreType(Enum): AIV_ONLY = ...; AIC_ONLY = ...; MIX = ...
from pypto_pro._annotations import Tensor as Tensor
class TensorLayout(Enum): ND = ...; DN = ...; NZ = ...; ZN = ...; NN = ...; ZZ = ...; NC1HWC0 = ...; NDC1HWC0 = ...; FRACTAL_Z = ...; FRACTAL_Z_3D = ...; NCHW = ...; NCDHW = ...
from pypto_pro._annotations import Tile as Tile
class TilePad(Enum): null = ...; zero = ...; max = ...; min = ...
from pypto_pro._frontend.lowering import TileType as TileType
class VFRoundMode(Enum): CAST_ROUND = ...; CAST_RINT = ...; CAST_FLOOR = ...; CAST_CEIL = ...; CAST_TRUNC = ...; CAST_ODD = ...; CAST_HYBRID = ...
class _Vf:
    def clear_spr(_self) -> None: """Sets AR, the count of bytes that squeeze stores have appended, to 0. Where: vector function."""
    def create_addr_reg(_self, *strides: int, dtype: DataType | None = None) -> Any: """An offset for aligned loads and stores that follows the enclosing loops: the sum of each loop's trip number times its stride, in elements of `dtype` (FP32 if omitted). Where: vector function."""
    def create_mask(_self, pattern: MaskPattern = MaskPattern.ALL, dtype: DataType | None = None) -> Any: """A new mask with a fixed pattern of lanes of `dtype` (32 bits if omitted). Where: vector function. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4."""
    def get_mask_spr(_self, width: MaskWidth = MaskWidth.B32, *, dtype: DataType | None = None) -> Any: """A new mask from the bits of the last `pl.set_vec_mask`, one for each lane of `width`. Where: vector function."""
    def load(_self, tile: Any, stride: int | None = None, *, post_update: bool | None = None, repeat_stride: int | None = None, count: int | None = None, dtype: DataType | None = None) -> Any: """Loads a whole register from any element's address. With `stride` it loads at the pointer's cursor and advances that. `post_update`, `repeat_stride` and `count` have no effect. Where: vector function. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `src=` for `tile=`, `src_ptr=` for `tile=`, `base_ptr=` for `tile=`."""
    def load_align(_self, tile: Any, offset: Any = None, *, dist: LoadDist | None = None, dtype: DataType | None = None, post_update: bool = False, data_copy_mode: DataCopyMode | None = None, block_stride: int = 0, repeat_stride: int = 0) -> Any: """Loads a register, two registers or a mask from an aligned UB address, spread out as `dist` says. `offset` is a count of the tile's elements (bytes for a mask), `[row, col]` or an address register; with `post_update` it is the step of the pointer's cursor, and in block mode the mask. Where: vector function. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `src=` for `tile=`, `src_ptr=` for `tile=`, `base_ptr=` for `tile=`, `preg=` for `offset=`, `mask=` for `offset=`."""
    def load_unalign(_self, align_reg: State, tile: Any, stride: int | None = None, *, post_update: bool | None = None, dtype: DataType | None = None) -> Any: """Loads a whole register through a primed state register. With `stride` it loads at the pointer's cursor and advances that. Where: vector function. Writes: `align_reg`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `ureg=` for `align_reg=`, `src=` for `tile=`, `src_ptr=` for `tile=`, `base_ptr=` for `tile=`."""
    def load_unalign_init(_self, *, dtype: DataType | None = None) -> Any: """A state register for `vf.load_unalign_pre` and `vf.load_unalign`. Where: vector function."""
    def load_unalign_pre(_self, align_reg: State, tile: Any) -> None: """Primes a state register for unaligned loads that start at this pointer. Where: vector function. Writes: `align_reg`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `ureg=` for `align_reg=`, `src=` for `tile=`, `src_ptr=` for `tile=`, `base_ptr=` for `tile=`."""
    def mask_gen_with_reg_tensor(_self, src: Register, offset: int = 0, *, dtype: DataType | None = None) -> Any: """A new mask from the bits of a register, one for each lane, starting at bit `offset * lanes`. Where: vector function. Dtypes: INT16 INT32 UINT16 UINT32 FP16 BF16 FP32."""
    def mem_bar(_self, mode: MemBarMode = MemBarMode.VST_VLD) -> None: """Orders this call's earlier UB accesses of one class before its later ones of another. It changes no value on a CPU; the checker reports where one is missing. Where: vector function."""
    def scatter(_self, tile: Any, src: Register, index: Register, preg: Mask) -> None: """Stores each active lane at its own unsigned index, in elements from an aligned pointer. Of an 8-bit register only the even lanes are stored. Where: vector function. Writes: `tile`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `dst=` for `tile=`, `dst_ptr=` for `tile=`, `base_ptr=` for `tile=`, `indices=` for `index=`, `mask=` for `preg=`."""
    def squeeze_store_unalign(_self, tile: Any, src: Register, align_reg: State) -> None: """Appends the lanes that the last recording `vf.squeeze` kept, AR bytes past the pointer, and adds their size to AR. Where: vector function. Writes: `tile`, `align_reg`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `dst=` for `tile=`, `dst_ptr=` for `tile=`, `base_ptr=` for `tile=`, `ureg=` for `align_reg=`."""
    def squeeze_store_unalign_post(_self, tile: Any, align_reg: State) -> None: """Writes the bytes that squeeze stores left waiting in `align_reg`. Where: vector function. Writes: `tile`, `align_reg`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `dst=` for `tile=`, `dst_ptr=` for `tile=`, `base_ptr=` for `tile=`, `ureg=` for `align_reg=`."""
    def store(_self, tile: Any, src: Register, count: int | None = None, *, post_update: bool | None = None, repeat_stride: int | None = None) -> None: """Stores the first `count` lanes (all if omitted) at the pointer's cursor, and always advances that, so two calls append. The keywords have no effect. Where: vector function. Writes: `tile`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `dst=` for `tile=`, `dst_ptr=` for `tile=`, `base_ptr=` for `tile=`."""
    def store_align(_self, tile: Any, src: Register | Mask, *args: Any, preg: Mask | None = None, offset: Any = None, dist: StoreDist | None = None, data_copy_mode: DataCopyMode | None = None, block_stride: int | None = None, repeat_stride: int | None = None, post_update: bool | None = None) -> None: """Stores at an aligned UB address, packed as `dist` says. After the tile come `src, preg[, offset]`; `even, odd, preg` to interleave; `src, preg[, block_stride[, repeat_stride]]` in block mode; or a mask alone. With `post_update` the offset is the step of the pointer's cursor. Where: vector function. Writes: `tile`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `dst=` for `tile=`, `dst_ptr=` for `tile=`, `base_ptr=` for `tile=`, `mask=` for `preg=`."""
    def store_unalign(_self, tile: Any, src: Register | Mask, align_reg: State, stride: Any = None, post_update: bool | None = None) -> None: """Appends the first `stride` lanes of a register, or one bit for each lane of a mask, at the pointer's cursor. Bytes after the last 32-byte boundary wait in `align_reg` for `vf.store_unalign_post`. Where: vector function. Writes: `tile`, `align_reg`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `dst=` for `tile=`, `dst_ptr=` for `tile=`, `base_ptr=` for `tile=`, `ureg=` for `align_reg=`."""
    def store_unalign_post(_self, tile: Any, align_reg: State, stride: Any = None, post_update: bool | None = None) -> None: """Writes the bytes that wait in `align_reg`. With `post_update` the cursor then moves by `stride`. Where: vector function. Writes: `tile`, `align_reg`. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4. Also spelt: `dst=` for `tile=`, `dst_ptr=` for `tile=`, `base_ptr=` for `tile=`, `ureg=` for `align_reg=`."""
    def unalign_reg_for_store(_self, *, dtype: DataType | None = None) -> Any: """An empty state register for one stream of unaligned stores. Where: vector function."""
    def update_mask(_self, scalar: float, dtype: DataType | None = None) -> Any: """A new mask of the first `scalar` lanes of `dtype` (32 bits if omitted). The count is taken modulo 2**32, so a negative one turns every lane on. It is not decremented. Where: vector function. Dtypes: BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32 INT4 UINT4 FP8E4M3FN FP8E5M2 HF8 FP8E8M0 FP4E2M1 FP4E1M2 FP4."""
Vf: _Vf
ZN: TensorLayout
ZZ: TensorLayout
def add(out: Tile, lhs: Tile, rhs: Tile) -> None: """`out = lhs + rhs`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
def addptr(ptr: Ptr, offset: int) -> Any: """A Ptr moved by `offset` elements, as `ptr + offset`. Where: Vector core, Cube core."""
def astype(x: float, dtype: DataType, /) -> Any: """Converts a scalar as C does. A float saturates on its way to an integer, and NaN gives 0. Where: Vector core, Cube core."""
def const(value: float, dtype: DataType, /) -> Any: """A compile-time scalar of the given dtype, from a number written in the call. Where: Vector core, Cube core, vector function."""
def get_block_idx() -> Any: """This core's number. The Vector cores of block `b` of a mixed kernel are `2*b` and `2*b + 1`. Where: Vector core, Cube core."""
def get_block_num() -> Any: """The number of blocks in the launch. Where: Vector core, Cube core."""
def get_spr() -> Any: """AR: the number of bytes that this core's squeezes have kept since `vf.clear_spr`. Where: Vector core."""
def get_subblock_idx() -> Any: """0 or 1 on the Vector cores of a mixed kernel; otherwise 0. Where: Vector core, Cube core."""
def get_subblock_num() -> Any: """2 on the Vector cores of a mixed kernel; otherwise 1. Where: Vector core, Cube core."""
def getval(container: Any, offset: int) -> Any: """The element at a flat index of a Tensor or Vec tile. Where: Vector core, Cube core. Pipe: S."""
from pypto_pro._functions import inline as inline
from pypto_pro.runtime._kernel import jit as jit
def load(dst_tile: Tile, src_tensor: Tensor, offsets: Sequence[int], *, order: Sequence[int] | None = None) -> None: """Copies a tile's valid shape from GM into a Vec or Mat tile. `order` names the tensor axes that its rows and columns run along; a descending one transposes. Where: Vector core, Cube core. Pipe: MTE2. Writes: `dst_tile`."""
def load_tile(dst_tile: Tile, src_tensor: Tensor, tile_offsets: Sequence[int], *, order: Sequence[int] | None = None) -> None: """As `load`, with the two tiled offsets counted in tiles. Where: Vector core, Cube core. Pipe: MTE2. Writes: `dst_tile`."""
def make_ptr(ptr: Tensor | Ptr, dtype: DataType | None = None) -> Any: """A Ptr to the address of a Ptr or Tensor, optionally retyped. Where: Vector core, Cube core."""
def make_tensor(ptr: Tensor | Ptr, shape: Sequence[int], stride: Sequence[int] | None = None, dtype: DataType | None = None) -> Any: """A view at the address of a Ptr or Tensor. Strides count elements and default to dense; `dtype` reinterprets the bytes. Where: Vector core, Cube core."""
def make_tile(tile_type: Any, _: Any = None, /, *, addr: Any = None, size: Any = None, shape: Any = None, dtype: Any = None, target_memory: Any = None, valid_shape: Any = None, layout: Any = None, fractal: Any = None, pad: Any = None, compact: Any = None) -> Any: """Declares a tile at a byte address. It has no mutex: the kernel synchronises it by hand. Fields of the type may be overridden by keyword. Where: Vector core, Cube core."""
def make_tile_group(*, type: Any = None, addrs: Any = None, mutex_ids: Any = None, depth: Any = None, fwd_ids: Any = None, bwd_ids: Any = None) -> Any: """Declares slots of one type. `next()`, `current()`, `previous()` and `[i]` choose one; the cursor starts on the last. `auto_mutex` locks a slot's `mutex_ids` round each operation on it. Where: Vector core, Cube core."""
def make_tuple(**fields) -> Any: """An immutable named tuple, whose fields may hold anything."""
def max(lhs: float, rhs: float, /) -> Any: """The larger of two scalars, after promotion. A NaN operand is ignored. Where: Vector core, Cube core, vector function."""
def min(lhs: float, rhs: float, /) -> Any: """The smaller of two scalars, after promotion. A NaN operand is ignored. Where: Vector core, Cube core, vector function."""
class _Mutex:
    def mutex_lock(_self, *, pipe: PipeType, mutex_id: float, mode: Any = None, max_mutex_id: Any = None, mutex_ids: Any = None) -> None: """Holds `pipe` until the previous lock of `mutex_id` (0 to 31), in program order, is unlocked. Where: Vector core, Cube core. Also spelt: `pl.mutex.mutex_lock`."""
    def mutex_unlock(_self, *, pipe: PipeType, mutex_id: float, mode: Any = None, max_mutex_id: Any = None, mutex_ids: Any = None) -> None: """Unlocks `mutex_id` once everything earlier on `pipe` has ended. Where: Vector core, Cube core. Also spelt: `pl.mutex.mutex_unlock`."""
mutex: _Mutex
from pypto_pro.language import parser as parser
from pypto_pro.runtime import pipeline as pipeline
def range(start, stop=..., step=1, /) -> Any: """The integers of a `for` loop, as Python's `range`."""
def section_cube() -> Any: """In a `with`: code that runs on the Cube cores."""
def section_vector() -> Any: """In a `with`: code that runs on the Vector cores."""
def set_stride(tensor: Tensor, stride: Sequence[int]) -> None: """Replaces the step between rows, or columns, in this core's later transfers. Offsets keep the original strides. Where: Vector core, Cube core."""
def set_validshape(tile: Tile | TileGroup, shape: Sequence[int]) -> None: """Sets the valid shape of a tile, or of every slot of a group. It moves no data and stays until it is set again. Where: Vector core, Cube core."""
def setval(container: Any, offset: int, value: float) -> None: """Stores a scalar, converted as in C, at a flat index of a Tensor or Vec tile. Where: Vector core, Cube core. Pipe: S."""
class _Simt:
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
    def block_dim(_self) -> Any: """The block's size: `.x`, `.y` and `.z`, each UINT32. Where: SIMT function."""
    def block_idx(_self) -> Any: """The block's position in the grid. `.x` is the Vector core's `pl.get_block_idx()`. Where: SIMT function."""
    from pypto_pro._functions import simt_function as _function
    function = staticmethod(_function)
    def grid_dim(_self) -> Any: """The grid's size. `.x` is the number of Vector cores that run the kernel. Where: SIMT function."""
    def launch(_self, function, *, threads, args=()) -> Any: """The older `function[threads](*args)`."""
    def linear_thread_idx(_self) -> Any: """The thread's number in its block, `x` fastest, as UINT32. Where: SIMT function."""
    def syncthreads(_self) -> None: """Waits for every thread of the block; what they wrote before is then visible to all of them. Every thread must reach the same call. Where: SIMT function."""
    def thread_idx(_self) -> Any: """The thread's position in its block: `.x`, `.y` and `.z`, each UINT32. Where: SIMT function."""
    def threadfence(_self) -> None: """The thread's earlier accesses become visible to all blocks before its later ones. It does not wait. Where: SIMT function."""
    def threadfence_block(_self) -> None: """The thread's earlier accesses become visible to its block before its later ones. It does not wait. Where: SIMT function."""
simt: _Simt
def ssbuf_load(struct_var: Struct, offset: int) -> None: """Overwrites a struct from byte `offset` of the buffer that the cores of a block share. Where: Vector core, Cube core. Pipe: S. Writes: `struct_var`."""
def ssbuf_store(struct_var: Struct, offset: int) -> None: """Copies a struct to byte `offset` of the buffer that the cores of a block share. Where: Vector core, Cube core. Pipe: S."""
def store(dst_tensor: Tensor, src_tile: Tile, offsets: Sequence[int], *, order: Sequence[int] | None = None, atomic: AtomicType = AtomicType.AtomicNone, relu_pre_mode: ReluPreMode | None = None, scale: Any = None, phase: STPhase = STPhase.Unspecified) -> None: """Copies the valid shape of a Vec or Acc tile to GM. From Acc it runs on FIX, and can convert, scale and apply ReLU. Where: Vector core, Cube core. Pipe: MTE3. Writes: `dst_tensor`."""
def store_tile(dst_tensor: Tensor, src_tile: Tile, tile_offsets: Sequence[int], *, order: Sequence[int] | None = None, atomic: AtomicType = AtomicType.AtomicNone, relu_pre_mode: ReluPreMode | None = None, scale: Any = None, phase: STPhase = STPhase.Unspecified) -> None: """As `store`, with the two tiled offsets counted in tiles. Where: Vector core, Cube core. Pipe: MTE3. Writes: `dst_tensor`."""
def struct(name, /, **fields) -> Any: """A mutable record of scalars, private to the core."""
def struct_array(count, name, /, **fields) -> Any: """`count` records with equal first values."""
def sub(out: Tile, lhs: Tile, rhs: Tile) -> None: """`out = lhs - rhs`. Where: Vector core. Pipe: V. Writes: `out`. Dtypes: INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 BF16 FP32."""
class _System:
    def bar_all(_self) -> None: """Stops the program until every pipe of this core is idle. Where: Vector core, Cube core. Pipe: S."""
    def bar_fix(_self) -> None: """Later commands on this pipe start only when the earlier ones have ended. Where: Cube core. Pipe: FIX."""
    def bar_m(_self) -> None: """Later commands on this pipe start only when the earlier ones have ended. Where: Cube core. Pipe: M."""
    def bar_mte1(_self) -> None: """Later commands on this pipe start only when the earlier ones have ended. Where: Cube core. Pipe: MTE1."""
    def bar_mte2(_self) -> None: """Later commands on this pipe start only when the earlier ones have ended. Where: Vector core, Cube core. Pipe: MTE2."""
    def bar_mte3(_self) -> None: """Later commands on this pipe start only when the earlier ones have ended. Where: Vector core, Cube core. Pipe: MTE3."""
    def dcci(_self, target: Tile | Tensor, offset: int | Sequence[int] | None = None, *, cache_line: CacheLine = CacheLine.ENTIRE_DATA_CACHE, dst: DcciDst = DcciDst.AUTO) -> None: """Writes back and invalidates this core's scalar data cache, or the 64-byte line at `offset`. It orders nothing. Where: Vector core, Cube core. Pipe: S."""
    def mutex_lock(_self, *, pipe: PipeType, mutex_id: float, mode: Any = None, max_mutex_id: Any = None, mutex_ids: Any = None) -> None: """Holds `pipe` until the previous lock of `mutex_id` (0 to 31), in program order, is unlocked. Where: Vector core, Cube core. Also spelt: `pl.mutex.mutex_lock`."""
    def mutex_unlock(_self, *, pipe: PipeType, mutex_id: float, mode: Any = None, max_mutex_id: Any = None, mutex_ids: Any = None) -> None: """Unlocks `mutex_id` once everything earlier on `pipe` has ended. Where: Vector core, Cube core. Also spelt: `pl.mutex.mutex_unlock`."""
    def set_cross_core(_self, *, pipe: PipeType, event_id: float, sync_mode: CrossCoreSyncMode = CrossCoreSyncMode.INTRA_BLOCK) -> None: """Adds one to the counter `event_id` (0 to 15) of the cores that `sync_mode` names, once everything earlier on `pipe` has ended. By default those are the cores of the other kind in this block. Where: Vector core, Cube core."""
    def sync_all(_self, workspaces: Any = None, *, core_type: SyncCoreType = SyncCoreType.MIX, mode: SyncAllMode = SyncAllMode.HARD) -> None: """Stops the program until every core of `core_type` has come here and its pipes are idle. Where: Vector core, Cube core. Pipe: S."""
    def sync_dst(_self, *, set_pipe: PipeType, wait_pipe: PipeType, event_id: float) -> None: """Holds `wait_pipe` until the matching `sync_src`, and lowers the flag. Where: Vector core, Cube core."""
    def sync_src(_self, *, set_pipe: PipeType, wait_pipe: PipeType, event_id: float) -> None: """Raises flag `event_id` (0 to 7) once everything earlier on `set_pipe` has ended. Where: Vector core, Cube core."""
    def wait_cross_core(_self, *, pipe: PipeType, event_id: float, sync_mode: CrossCoreSyncMode = CrossCoreSyncMode.INTRA_BLOCK) -> None: """Holds `pipe` until each core that `sync_mode` names has set `event_id`, and consumes those sets. Where: Vector core, Cube core."""
system: _System
from pypto_pro.language import typing as typing
from pypto_pro._functions import vector_function as vector_function
