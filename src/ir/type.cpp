#include "ir/type.h"

#include <cctype>

#include "support/bytes.h"
#include "support/text.h"

namespace pypto {
namespace {

std::string short_name(DType dtype) {
  std::string name(info(dtype).name);
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return name;
}

std::string extents(const Type& type, std::string_view separator) {
  std::vector<std::string> sizes;
  for (const int64_t size : type.shape) sizes.push_back(size == kDynamic ? "?" : std::to_string(size));
  return join(sizes, separator);
}

std::string array_parameters(const Type& type) {
  std::string text = cat({extents(type, "x"), ",", short_name(type.dtype)});
  if (type.layout != TensorLayout::ND) text += cat({",", type.layout});
  if (type.compact != 0) text += cat({",compact=", type.compact});
  if (type.pad != TilePad::null) text += cat({",pad=", type.pad});
  return text;
}

}  // namespace

Type Type::of(Kind kind, DType dtype) { return {.kind = kind, .dtype = dtype, .nominal = dtype}; }

int64_t Type::elements() const {
  int64_t count = 1;
  for (const int64_t size : shape) count = far_mul(count, size);
  return count;
}

bool Type::can_hold(const Type& other) const {
  Type adapted = *this;
  if (kind == Kind::Mask) adapted.dtype = adapted.nominal = other.dtype;
  adapted.fixed_valid = other.fixed_valid;
  adapted.pad = other.pad;
  return adapted == other;
}

std::string to_string(const Type& type) {
  switch (type.kind) {
    case Kind::Scalar: return short_name(type.dtype);
    case Kind::Integers: return cat({"list<", type.count, ">"});
    case Kind::Pointer: return cat({"ptr<", short_name(type.dtype), ">"});
    case Kind::Tensor: return cat({"tensor<", array_parameters(type), ">"});
    case Kind::Tile: return cat({"tile<", type.space, ",", array_parameters(type), ">"});
    case Kind::Group: return cat({"group<", type.count, ",", type.space, ",", array_parameters(type), ">"});
    case Kind::Record: return cat({"record<", type.bytes, ">"});
    case Kind::Register:
      return cat({"reg<", type.count > 0 ? cat({type.count, "x"}) : "", short_name(type.dtype), ">"});
    case Kind::Mask: return "mask";
    case Kind::State:
    case Kind::Config: return type.tag;
    case Kind::Tuple: return "tuple";
    case Kind::DataType: return "dtype";
    case Kind::Enum: return "enum";
    case Kind::Text: return "string";
  }
  return {};
}

std::string describe(const Type& type) {
  const std::string array = cat({"[", extents(type, ", "), "] of ", type.dtype});
  switch (type.kind) {
    case Kind::Scalar: return cat({"a ", type.nominal, " scalar"});
    case Kind::Integers: return "a list of integers";
    case Kind::Pointer: return cat({"a Ptr to ", type.dtype});
    case Kind::Tensor: return cat({"a Tensor ", array});
    case Kind::Tile: return cat({"a ", type.space, " tile ", array});
    case Kind::Group: return cat({"a group of ", type.space, " tiles ", array});
    case Kind::Record: return "a struct";
    case Kind::Register: return cat({"a register of ", type.dtype});
    case Kind::Enum: return "an enum member";
    default: return cat({"a ", to_string(type)});
  }
}

DType promote(DType left, DType right) {
  if (left == DType::Bool) left = DType::Int64;
  if (right == DType::Bool) right = DType::Int64;
  if (is_float(left) != is_float(right)) return DType::Fp32;
  return bits(right) > bits(left) ? right : left;
}

}  // namespace pypto
