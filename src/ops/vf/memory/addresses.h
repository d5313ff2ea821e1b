// Addresses in a vector function. Tile pointers, offsets, cursors and address registers all become
// scalar code while the call is bound, so the instructions that touch UB keep no state of their own.
#pragma once

#include <utility>

#include "ops/prelude.h"

namespace pypto::vf {

constexpr DTypeSet kTransferTypes =
    kScalars | kFloat8s | kFloat4s | DTypeSet{DType::Fp4, DType::Int4, DType::UInt4};

// A tile, or `tile + k`.
constexpr Param kSourceTile = reads("tile src src_ptr base_ptr", Takes::Tile | Takes::Config).typed();
constexpr Param kTargetTile = writes("tile dst dst_ptr base_ptr", Takes::Tile | Takes::Config).typed();

// The tile's address, plus `elements` of its dtype, plus `bytes`. These are the first three arguments
// of each instruction that touches UB.
struct Address {
  Value* tile;
  Value* elements;
  Value* bytes;

  Args with(const Args& rest) const;
};
enum AddressArg : uint8_t { kTile, kElements, kBytes, kAfterAddress };

constexpr Param kElementsParam = integer("elements");
constexpr Param kBytesParam = integer("bytes");

// The record of an instruction that calls are lowered to.
constexpr OpDef lowered(std::string_view name, Params params, Flow flow, void (*run)(Exec&),
                        void (*bind_results)(Call&) = nullptr, Trait traits = Trait::None) {
  return {.name = name,
          .domain = Domain::Registers,
          .params = params,
          .traits = traits | Trait::Internal | (bind_results != nullptr ? Trait::Yields : Trait::None),
          .flow = flow,
          .bind = bind_results,
          .run = run};
}

// One that only checks.
constexpr OpDef observer(std::string_view name, Params params, void (*run)(Exec&)) {
  return lowered(name, params, Flow::Opaque, run, nullptr, Trait::OnlyObserved);
}

// The pointer in argument 0 of a call, and the ways to make an address of it.
class TilePointer {
 public:
  explicit TilePointer(Call& call);

  DType dtype() const { return tile_->dtype(); }

  Address plain();
  // `offset` is null, a count of `unit` bytes, `[row, col]` or an address register.
  Address plus(Value* offset, int64_t unit);
  // Where the pointer's cursor stands, which then moves on by `count` times `unit` bytes.
  Address at_cursor(Value* count = nullptr, int64_t unit = 0);
  // The same for the tile's plain address, which is what the two-register load moves.
  Address moving_tile(Value* count, int64_t unit);

  // An offset that may be `[row, col]`, as an INT64.
  Value* linear(Value* offset);

 private:
  Value* advance(Value* variable, Value* bytes);

  Call& call_;
  Value* tile_;
  Value* offset_;
};

bool is_address_register(const Value* value);
inline Value* bytes_of(const Value* address_register) { return address_register->elements.front(); }

// INT64 arithmetic that emits nothing where a constant makes it needless.
Value* sum(Builder& builder, Value* a, Value* b);
Value* product(Builder& builder, Value* a, Value* b);
inline Value* scaled(Builder& builder, Value* count, int64_t unit) {
  return product(builder, count, builder.integer(unit));
}

// The dtype that a load gives its next result: `dtype=`, else its target's, else the tile's.
DType loaded_dtype(const Call& call, const Value* requested, DType tile);

// A misuse that the vendor's toolchain finds while it generates code.
[[noreturn]] void refuse(Text message, Text hint = {});

// From the tile's start. It wraps as the device's arithmetic does; the access is checked afterwards.
inline int64_t byte_offset(const Exec& x) {
  return static_cast<int64_t>(x.as<uint64_t>(kElements) * width(x.dtype(kTile)) + x.as<uint64_t>(kBytes));
}
inline int64_t ub_address(const Exec& x) { return far_add(x.tile(kTile).address, byte_offset(x)); }

[[noreturn]] void fault_misaligned(const Exec& x, int64_t address, int64_t alignment);

inline int64_t aligned_offset(const Exec& x, int64_t alignment) {
  if ((ub_address(x) & (alignment - 1)) != 0) fault_misaligned(x, ub_address(x), alignment);
  return byte_offset(x);
}

}  // namespace pypto::vf
