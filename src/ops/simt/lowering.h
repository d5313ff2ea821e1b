// What the SIMT operations lower themselves with.
#pragma once

#include "ops/scalar/lanes.h"
#include "ops/simt/instructions.h"

namespace pypto {

// The body being built; see `Builder::state`.
struct ThreadScope {
  BlockShape shape;
  Value* thread = nullptr;  // the linear index
  // Only a kernel that the host starts has a grid of three dimensions.
  std::array<Value*, 3> grid{};
  Value* cores = nullptr;  // how many of those blocks the device would run at once
};

// A scalar on which C++ operators emit the language's. A plain number takes the scalar's dtype.
class Emitted {
 public:
  Emitted(Builder& builder, Value* value) : builder_(&builder), value_(value) {}

  operator Value*() const { return value_; }
  Emitted as(DType dtype) const { return {*builder_, builder_->convert(value_, dtype)}; }
  Emitted constant(int64_t number) const { return {*builder_, builder_->integer(number, value_->dtype())}; }
  Emitted call(std::string_view op) const { return {*builder_, builder_->call(op, {value_})}; }
  Emitted call(std::string_view op, Value* other) const {
    return {*builder_, builder_->call(op, {value_, other})};
  }
  // The language treats some values that we know as run-time ones. A later pass folds them.
  Emitted at_run_time() const { return value_->is_constant() ? call("copy") : *this; }

#define PYPTO_EMITTED_OPERATOR(symbol, op)                                           \
  Emitted operator symbol(Emitted other) const { return call("scalar." op, other); } \
  Emitted operator symbol(int64_t number) const { return call("scalar." op, constant(number)); }
  PYPTO_EMITTED_OPERATOR(+, "add")
  PYPTO_EMITTED_OPERATOR(-, "sub")
  PYPTO_EMITTED_OPERATOR(*, "mul")
  PYPTO_EMITTED_OPERATOR(/, "floor_div")
  PYPTO_EMITTED_OPERATOR(%, "mod")
  PYPTO_EMITTED_OPERATOR(&, "and")
  PYPTO_EMITTED_OPERATOR(|, "or")
  PYPTO_EMITTED_OPERATOR(^, "xor")
  PYPTO_EMITTED_OPERATOR(<<, "shl")
  PYPTO_EMITTED_OPERATOR(>>, "shr")
  PYPTO_EMITTED_OPERATOR(<, "lt")
  PYPTO_EMITTED_OPERATOR(<=, "le")
  PYPTO_EMITTED_OPERATOR(==, "eq")
  PYPTO_EMITTED_OPERATOR(!=, "ne")
#undef PYPTO_EMITTED_OPERATOR

  // This integer where the BOOL holds, and 0 elsewhere.
  Emitted where(Emitted condition) const { return *this * condition.as(value_->dtype()); }

 private:
  Builder* builder_;
  Value* value_;
};

// All UINT32.
inline Emitted unsigned_constant(Builder& builder, int64_t number) {
  return {builder, builder.integer(number, DType::UInt32)};
}
inline Emitted linear_thread(Builder& builder) { return {builder, builder.state<ThreadScope>().thread}; }
inline Emitted own_lane(Builder& builder) { return linear_thread(builder) & (kWarpSize - 1); }
inline Emitted own_lane_bit(Builder& builder) { return unsigned_constant(builder, 1) << own_lane(builder); }
inline Emitted ballot(Builder& builder, Value* predicate) {
  return {builder, builder.call("simt.ballot", {builder.convert(predicate, DType::Bool)})};
}

// A carried 8- or 16-bit value gets its own width back where it is passed to a call.
inline void narrow(Call& call, size_t index) { call.convert(index, call.type(index).nominal); }

// Operands are never promoted. The first `count` must agree.
inline void require_one_dtype(Call& call, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    call.require_same_dtype(0, i);
    narrow(call, i);
  }
}

inline void require_exact_dtype(const Call& call, size_t index, DTypeSet dtypes) {
  if (dtypes.contains(call.type(index).nominal)) return;
  reject(Older::Syntax, Newer::InvalidType,
         {"'", call.op.params[index].spelling(), "' of ", call, " must be ", dtypes, ", not ",
          call.type(index).nominal},
         {"convert it with pl.simt.cast; arithmetic with a Python int gives DT_INT64"});
}

// The width of a shuffle or of a tile: a constant now, anything else when checking.
void check_group_width(Call& call, Value* width);

inline void bind_unsigned_result(Call& call) { call.result(Type::scalar(DType::UInt32)); }

template <class T>
void fill_lanes(Byte* cell, T value) {
  for (int lane = 0; lane < kWarpSize; ++lane) store(cell, lane, value);
}

constexpr DTypeSet kOnlyFp32{DType::Fp32};
constexpr DTypeSet kWords = kInt32s | kInt64s;
constexpr DTypeSet kWordsAndFp32 = kWords | kOnlyFp32;
constexpr DTypeSet kUnsignedWords{DType::UInt32, DType::UInt64};
constexpr Param kTypedValue = scalar("value").typed();
constexpr Params kOne{kTypedValue};
constexpr Params kTwo{scalar("lhs").typed(), scalar("rhs")};

constexpr OpDef thread_record(std::string_view name, std::string_view summary, Params params, Trait traits,
                              void (*bind)(Call&), void (*run)(Exec&) = nullptr) {
  return {.name = name,
          .summary = summary,
          .domain = Domain::Threads,
          .params = params,
          .traits = traits,
          .bind = bind,
          .run = run};
}

}  // namespace pypto
