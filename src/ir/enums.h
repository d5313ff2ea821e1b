// The enums of the language. Python's classes are made from this list.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace pypto {

#define PYPTO_ENUMS(X)                                                                                     \
  X(MemorySpace, DDR, Vec, Mat, Left, Right, Acc, Bias, Scaling, ScaleLeft, ScaleRight)                    \
  X(TensorLayout, ND, DN, NZ, ZN, NN, ZZ, NC1HWC0, NDC1HWC0, FRACTAL_Z, FRACTAL_Z_3D, NCHW, NCDHW)         \
  X(TilePad, null, zero, max, min)                                                                         \
  X(PipeType, S, V, M, MTE1, MTE2, MTE3, FIX, ALL)                                                         \
  X(FillPadMode, NORMAL, EXPAND, INPLACE)                                                                  \
  X(ReluPreMode, NormalRelu)                                                                               \
  X(AtomicType, AtomicNone, AtomicAdd)                                                                     \
  X(STPhase, Unspecified, Partial, Final)                                                                  \
  X(AccPhase, Unspecified, Partial, Final)                                                                 \
  X(AccToVecMode, SingleModeVec0, SingleModeVec1, DualModeSplitM, DualModeSplitN)                          \
  X(HF32RoundMode, NEAREST_AWAY, NEAREST_EVEN)                                                             \
  X(RoundMode, CAST_NONE, CAST_RINT, CAST_ROUND, CAST_FLOOR, CAST_CEIL, CAST_TRUNC, CAST_ODD)              \
  X(QuantMode, SYM, ASYM)                                                                                  \
  X(CrossCoreSyncMode, INTER_BLOCK, INTER_SUBBLOCK, INTRA_BLOCK, UNICAST_BLOCK)                            \
  X(SyncCoreType, AIV_ONLY, AIC_ONLY, MIX)                                                                 \
  X(SyncAllMode, HARD, SOFT)                                                                               \
  X(CacheLine, SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE)                                                       \
  X(DcciDst, AUTO, CACHELINE_OUT, CACHELINE_UB, CACHELINE_ALL, CACHELINE_ATOMIC)                           \
  X(MemDsb, ALL, DDR, UB)                                                                                  \
  X(TLoadL2Hint, NormalFirstVictim, NormalLastVictim, NormalPersistent, NotAllocKeep, NotAllocClean,       \
    NotAllocDrop)                                                                                          \
  X(TStoreL2Hint, NormalFirstVictim, NormalLastVictim, NormalPersistent, NotAllocClean)                    \
  X(SaturationFlagMode, FLOAT, FLOAT8, INT, CAST)                                                          \
  X(MaskPattern, ALL, ALLF, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q)                \
  X(MergeMode, ZEROING, MERGING)                                                                           \
  X(ReduceMode, SUM, MAX, MIN)                                                                             \
  X(CompareMode, EQ, NE, LT, LE, GT, GE)                                                                   \
  X(DuplicatePos, LOWEST, HIGHEST)                                                                         \
  X(CastLayout, ZERO, ONE, TWO, THREE)                                                                     \
  X(VFRoundMode, CAST_ROUND, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_TRUNC, CAST_ODD, CAST_HYBRID)          \
  X(SaturateMode, OFF, ON)                                                                                 \
  X(BinType, BIN0, BIN1)                                                                                   \
  X(HistType, ACCUMULATE, FREQUENCY)                                                                       \
  X(SqueezeMode, STORE_REG, NO_STORE_REG)                                                                  \
  X(PackPart, LOWER, UPPER)                                                                                \
  X(MaskWidth, B32, B16)                                                                                   \
  X(IndexOrder, INCREASE_ORDER, DECREASE_ORDER)                                                            \
  X(LoadDist, NORM, BRC, BRC_B8, BRC_B16, BRC_B32, US, US_B8, US_B16, DS, DS_B8, DS_B16, UNPK, UNPK_B8,    \
    UNPK_B16, UNPK_B32, UNPK4, BLK, E2B, E2B_B16, E2B_B32, DINTLV_B8, DINTLV_B16, DINTLV_B32)              \
  X(StoreDist, NORM, NORM_B8, NORM_B16, NORM_B32, FIRST_ELEMENT, FIRST_ELEMENT_B8, FIRST_ELEMENT_B16,      \
    FIRST_ELEMENT_B32, PACK, PACK_B16, PACK_B32, PACK_B64, PACK4, PACK4_B32, INTLV, INTLV_B8, INTLV_B16,   \
    INTLV_B32)                                                                                             \
  X(DataCopyMode, NORM, DATA_BLOCK_COPY, DATA_BLOCK_LOAD)                                                  \
  X(MemBarMode, VST_VLD, VLD_VST, VST_VST, VST_LD, VST_ST, VLD_ST, ST_VLD, ST_VST, LD_VST, VV_ALL, VS_ALL, \
    SV_ALL)

struct EnumDef {
  std::string_view name;
  std::string_view members;  // comma-separated, in value order from 0
};

#define PYPTO_DECLARE_ENUM(Name, ...)                         \
  enum class Name : uint8_t { __VA_ARGS__ };                  \
  inline constexpr EnumDef k##Name##Def{#Name, #__VA_ARGS__}; \
  constexpr const EnumDef& definition(Name) { return k##Name##Def; }
PYPTO_ENUMS(PYPTO_DECLARE_ENUM)
#undef PYPTO_DECLARE_ENUM

template <class E>
concept LanguageEnum = requires(E member) { definition(member); };

std::span<const EnumDef* const> all_enums();
std::string_view member_name(const EnumDef& enumeration, int64_t value);

template <LanguageEnum E>
std::string to_string(E member) {
  return std::string(member_name(definition(member), static_cast<int64_t>(member)));
}

// The layouts of a convolution's tiles, and those of its tensors.
constexpr bool is_feature_map(TensorLayout layout) {
  return layout == TensorLayout::NC1HWC0 || layout == TensorLayout::NDC1HWC0;
}
constexpr bool is_filter(TensorLayout layout) {
  return layout == TensorLayout::FRACTAL_Z || layout == TensorLayout::FRACTAL_Z_3D;
}
constexpr bool is_channels_first(TensorLayout layout) {
  return layout == TensorLayout::NCHW || layout == TensorLayout::NCDHW;
}

constexpr size_t kPipeCount = static_cast<size_t>(PipeType::ALL);
constexpr size_t kSpaceCount = static_cast<size_t>(MemorySpace::ScaleRight) + 1;

}  // namespace pypto
