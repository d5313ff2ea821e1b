#include "bindings/item_format.h"

#include <algorithm>
#include <map>

namespace pypto {
namespace {

struct HostName {
  DType dtype;
  std::string_view name;
};

constexpr HostName kHostNames[] = {
    {DType::Bool, "bool"},
    {DType::Int8, "int8"},
    {DType::Int16, "int16"},
    {DType::Int32, "int32"},
    {DType::Int64, "int64"},
    {DType::UInt8, "uint8"},
    {DType::UInt16, "uint16"},
    {DType::UInt32, "uint32"},
    {DType::UInt64, "uint64"},
    {DType::Fp16, "float16"},
    {DType::Bf16, "bfloat16"},
    {DType::Fp32, "float32"},
    {DType::Fp8E4M3, "float8_e4m3fn"},
    {DType::Fp8E5M2, "float8_e5m2"},
    {DType::Fp8E8M0, "float8_e8m0fnu"},
    {DType::Fp4E2M1, "float4_e2m1fn_x2"},
};

constexpr std::string_view kPadded[] = {"int4", "uint4", "float4_e2m1fn"};
constexpr DTypeSet kFourBit = kFloat4s | DTypeSet{DType::Int4, DType::UInt4, DType::Fp4, DType::Hf4};
constexpr DTypeSet kOneByte = kInt8s | kFloat8s | kBool | kFourBit;
// Torch long had no dtype for these, so scripts carry their bits in integers.
constexpr DTypeSet kCarriedInIntegers{DType::UInt16, DType::UInt32, DType::Fp8E4M3, DType::Fp8E5M2,
                                      DType::Fp8E8M0};

// The dtype that arrays of it usually have on the host.
std::string_view host_name(DType dtype) {
  const auto* found = std::ranges::find(kHostNames, dtype, &HostName::dtype);
  return found == std::end(kHostNames) || bits(dtype) == 4 ? "uint8" : found->name;
}

bool holds(const ItemFormat& items, DTypeSet dtypes) { return items.dtype && dtypes.contains(*items.dtype); }

bool holds_integers_as_wide_as(const ItemFormat& items, DType dtype) {
  return holds(items, kIntegers) && bits(*items.dtype) == bits(dtype);
}

std::string mismatch(DType declared, const ItemFormat& items) {
  const std::string_view needed = host_name(declared);
  if (bits(declared) == 4) {
    return cat({"it needs dtype ", needed, ", not ", items.name,
                "; pack two items into each byte, the first into its low half"});
  }
  if (items.is_swapped) {
    return cat({"it needs dtype ", needed, ", not ", items.name,
                ", which has the other byte order; convert it with .astype(x.dtype.newbyteorder('='))"});
  }
  return cat({"it needs dtype ", needed, ", not ", items.name, "; convert the values, or if its bytes are ",
              declared, " already, pass a .view() of that dtype"});
}

}  // namespace

const ItemFormat& item_format(const std::string& name) {
  static auto& formats = *new std::map<std::string, ItemFormat>();
  const auto [entry, is_new] = formats.try_emplace(name);
  if (!is_new) return entry->second;
  const auto* known = std::ranges::find(kHostNames, name, &HostName::name);
  // NumPy writes the byte order only if it is not the host's.
  return entry->second = {name, known != std::end(kHostNames) ? std::optional(known->dtype) : std::nullopt,
                          name.starts_with('>'), std::ranges::count(kPadded, name) != 0};
}

std::string tensor_mismatch(DType declared, const ItemFormat& items) {
  const bool suits = items.dtype == declared ||
                     (kCarriedInIntegers.contains(declared) && holds_integers_as_wide_as(items, declared)) ||
                     (items.dtype == DType::UInt8 && (bits(declared) == 4 || declared == DType::Hf8));
  return suits ? "" : mismatch(declared, items);
}

std::string pointer_mismatch(DType declared, const ParameterUse& use, const ItemFormat& items) {
  if (items.dtype == declared) return "";
  // No view makes sense of these two.
  const DTypeSet whole_bytes = use.dtypes - kFourBit;
  if (items.is_padded && !(use.dtypes - whole_bytes).empty()) return mismatch(DType::Int4, items);
  if (items.is_swapped && !(use.dtypes - kOneByte).empty()) return mismatch(declared, items);
  const bool is_retyped = !(use.dtypes - DTypeSet{declared}).empty();
  const bool is_workspace = use.is_read && use.is_written;
  const bool suits = kInt8s.contains(declared) || holds(items, kInt8s) || is_retyped || is_workspace ||
                     (is_integer(declared) && holds_integers_as_wide_as(items, declared));
  return suits ? "" : mismatch(declared, items);
}

}  // namespace pypto
