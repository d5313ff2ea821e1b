#include "jit/threads/prefetcher.h"

#include <algorithm>
#include <cmath>

#include "jit/threads/loop_order.h"
#include "jit/threads/next_trip.h"
#include "numeric/kernels.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {
namespace {

constexpr int64_t kCachedTableBytes = 512 * kKiB;
constexpr int64_t kStreamBytesAhead = kKiB;
constexpr int kFetchesAtOnce = 4;
constexpr int64_t kRowsAhead = 16;
constexpr int64_t kMaxInnerTrips = 64;
constexpr int kMaxOffsetDepth = 8;  // to which an offset's computation is followed

constexpr double kSteepest = 0x1p40;

// By how much a value grows, on average, when another grows by 1.
struct Slope {
  double factor = 0;
  const Value* scale = nullptr;  // a uniform factor that is only known at run time

  bool is(double number) const { return factor == number && scale == nullptr; }
  int64_t times(int64_t count) const {
    return std::llround(std::clamp(factor * static_cast<double>(count), -kSteepest, kSteepest));
  }
};

// As far as sums, products and quotients tell.
Slope slope(const Warp& warp, const Value& value, const Value& counter, int depth = 0) {
  using enum ScalarFunction;
  if (&value == &counter) return {1};
  const ScalarFunction function =
      value.producer != nullptr && depth <= kMaxOffsetDepth ? scalar_function(*value.producer) : Other;
  if (function != Convert && function != Add && function != Subtract && function != Multiply &&
      function != FloorDivide)
    return {};
  const std::vector<Value*>& args = value.producer->args;
  const Slope a = args[0]->is_integer() ? slope(warp, *args[0], counter, depth + 1) : Slope{};
  if (function == Convert) return a;
  if (function == FloorDivide)
    return args[1]->is_constant() && args[1]->integer > 0
               ? Slope{a.factor / static_cast<double>(args[1]->integer), a.scale}
               : Slope{};
  const Slope b = slope(warp, *args[1], counter, depth + 1);
  const Slope& moving = a.factor != 0 ? a : b;
  if (function != Multiply) {
    const bool agree = a.factor == 0 || b.factor == 0 || a.scale == b.scale;
    return agree ? Slope{a.factor + (function == Add ? b.factor : -b.factor), moving.scale} : Slope{};
  }
  const Value& other = *args[a.factor != 0 ? 1 : 0];
  if (other.is_constant())
    return {std::clamp(moving.factor * static_cast<double>(other.integer), -kSteepest, kSteepest),
            moving.scale};
  const bool scales =
      (a.factor == 0) != (b.factor == 0) && moving.scale == nullptr && warp.form(other) == Form::Uniform;
  return scales ? Slope{moving.factor, &other} : Slope{};
}

// The innermost `for` that remains a loop, if all lanes agree on its step.
const Instr* loop_around(const Warp& warp, const Instr& instr) {
  const Instr* loop = warp.structure.parent(instr);
  while (loop != nullptr && (loop->op != &kFor || is_unrolled(*loop))) loop = warp.structure.parent(*loop);
  return loop != nullptr && warp.form(*loop->args[2]) == Form::Uniform && warp.is_at_hand(*loop->args[2])
             ? loop
             : nullptr;
}

// A load of one integer for all lanes, inside the loop, that `value` is computed from.
const Instr* uniform_load_in(const Warp& warp, const Value& value, const Instr& loop, int depth = 0) {
  const Instr* made = value.producer;
  if (made == nullptr || depth > kMaxOffsetDepth || !warp.structure.contains(loop, *made)) return nullptr;
  if (thread_op(*made) == ThreadOp::Load)
    return value.is_integer() && warp.form(value) == Form::Uniform ? made : nullptr;
  if (scalar_function(*made) == ScalarFunction::Other) return nullptr;
  for (const Value* arg : std::span(made->args).first(made->lanes->arity)) {
    if (const Instr* found = uniform_load_in(warp, *arg, loop, depth + 1)) return found;
  }
  return nullptr;
}

}  // namespace

const Instr* index_load(const Warp& warp, const Instr& access) {
  const Instr* index = access.args[kOffset]->producer;
  while (index != nullptr && scalar_function(*index) == ScalarFunction::Convert)
    index = index->args[0]->producer;
  const bool is_load = index != nullptr && thread_op(*index) == ThreadOp::Load &&
                       is_integer(index->results[0]->dtype()) && warp.is_at_hand(*index->args[kOffset]);
  return is_load && warp.structure.parent(*index) == warp.structure.parent(access) ? index : nullptr;
}

bool has_long_stride(const Warp& warp, const Instr& access, const Instr& loop) {
  const Slope pace = slope(warp, *access.args[kOffset], *loop.results[0]);
  const int64_t reach =
      warp.width * std::max<int64_t>(1, std::abs(warp.analysis.fact(*access.args[kOffset]).stride));
  return pace.factor != 0 && (pace.scale != nullptr || !loop.args[2]->is_constant() ||
                              std::abs(pace.times(loop.args[2]->integer)) > reach);
}

bool ThreadPrefetcher::is_wanted(const Instr& access) const {
  return access.args[kContainer]->is(Kind::Tensor) && Target::enables("prefetch");
}

void ThreadPrefetcher::fetch(const Instr& access, const Operand& address, int cache_level) {
  warp_.applied(access, "prefetch", {"later elements are fetched ahead"});
  e_.prefetch(address, cache_level);
}

// It may start anywhere in a line.
void ThreadPrefetcher::fetch_run(const Instr& access, const Operand& start, int64_t bytes, int cache_level) {
  for (int64_t at = 0; at < bytes; at += kCacheLine) fetch(access, e_.offset(start, at), cache_level);
  fetch(access, e_.offset(start, bytes - 1), cache_level);
}

void ThreadPrefetcher::next_trip(const Instr& access, const Operand& address, int64_t vectors) {
  const int64_t size = width(access.args[kContainer]->dtype());
  const int64_t bytes = vectors * warp_.width * size;
  const Instr* loop = loop_around(warp_, access);
  if (!is_wanted(access) || loop == nullptr) return;
  if (!has_long_stride(warp_, access, *loop) && later_row(access, *loop, address)) return;
  // The next trip of a short inner loop comes too soon, and its last has none.
  const Instr* outer = loop_around(warp_, *loop);
  if (outer != nullptr && most_trips(warp_, *loop) <= kMaxInnerTrips) {
    if (has_long_stride(warp_, access, *outer)) loop = outer;
    else if (recomputed(access, *outer, address, bytes)) return;
  }
  if (recomputed(access, *loop, address, bytes) || !has_long_stride(warp_, access, *loop)) return;
  const Slope pace = slope(warp_, *access.args[kOffset], *loop->results[0]);
  Operand distance = e_.binary("mul", warp_.base(*loop->args[2]), i64(pace.times(size)));
  if (pace.times(size) == 0 || (pace.scale != nullptr && !warp_.is_at_hand(*pace.scale))) return;
  if (pace.scale != nullptr) distance = e_.binary("mul", distance, warp_.base(*pace.scale));
  const Operand next = e_.offset(address, distance);
  for (int64_t at = 0; at < bytes; at += kCacheLine) fetch(access, e_.offset(next, at), 1);
}

// For an offset that jumps about from trip to trip, as that of a tile of a matrix or of a row of a table
// does.
bool ThreadPrefetcher::recomputed(const Instr& access, const Instr& loop, const Operand& address,
                                  int64_t bytes) {
  const Type& type = access.args[kContainer]->type;
  const Value& offset = *access.args[kOffset];
  NextTrip next(warp_, containers_, loop);
  if (declared_elements(type) < kCachedTableBytes / width(type.dtype) || !next.jumps(offset)) return false;
  const Operand distance = e_.binary("sub", next.value_of(offset), warp_.base(offset));
  const Operand later = e_.offset(address, e_.binary("mul", distance, i64(width(type.dtype))));
  fetch_run(access, later, bytes, 2);
  e_.place(next.given_up);
  return true;
}

// For `table[index[k], column]` with one `k` for all lanes: the same columns of the row of a later trip.
bool ThreadPrefetcher::later_row(const Instr& access, const Instr& loop, const Operand& address) {
  const Instr* index = uniform_load_in(warp_, *access.args[kOffset], loop);
  if (index == nullptr || !warp_.is_at_hand(*index->args[kOffset]) || !warp_.is_at_hand(*index->results[0]))
    return false;
  const int64_t size = width(access.args[kContainer]->dtype());
  const int64_t pitch = slope(warp_, *access.args[kOffset], *index->results[0]).times(size);
  const int64_t pace = slope(warp_, *index->args[kOffset], *loop.results[0]).times(1);
  if (pitch == 0 || pace == 0) return false;
  const Container& indices = containers_.of(*index);
  const DType dtype = index->results[0]->dtype();
  const Operand later =
      e_.binary("add", warp_.base(*index->args[kOffset]),
                e_.binary("mul", warp_.base(*loop.args[2]), i64(far_mul(pace, kRowsAhead))));
  const Label done = e_.label();
  e_.jump_if(e_.compare("uge", later, indices.readable.count), done, Emitter::Odds::Unlikely);
  const Operand row =
      e_.resize(e_.load({element_of(dtype)}, warp_.lane_address(indices.start, element_of(dtype), later)),
                Element::I64, is_signed(dtype));
  const Operand next =
      e_.offset(address, e_.binary("mul", e_.binary("sub", row, warp_.base(*index->results[0])), i64(pitch)));
  fetch_run(access, next, warp_.width * size, 1);
  e_.place(done);
  return true;
}

void ThreadPrefetcher::logged_run(const Instr& atomic, const Operand& address) {
  const Type& type = atomic.args[kContainer]->type;
  if (!is_wanted(atomic) || declared_elements(type) < kCachedTableBytes / width(type.dtype)) return;
  for (int64_t at = 0; at < warp_.width * width(type.dtype); at += kCacheLine)
    fetch(atomic, e_.offset(address, at), 2);
}

void ThreadPrefetcher::next_warp(const Instr& load, int lane) {
  const Instr* index = lane % kFetchesAtOnce == 0 && is_wanted(load) ? index_load(warp_, load) : nullptr;
  if (index != nullptr && warp_.analysis.fact(*index->args[kOffset]).stride == 1)
    through(load, *index, warp_.width + lane, kFetchesAtOnce, false);
}

void ThreadPrefetcher::later_trip(const Instr& load, const Value* checked_counter) {
  const Instr* index = is_wanted(load) ? index_load(warp_, load) : nullptr;
  const Instr* loop = warp_.structure.parent(load);
  if (index != nullptr && loop->op == &kFor && slope(warp_, *index->args[kOffset], *loop->results[0]).is(1))
    through(load, *index, kTripsAhead, 1, index->args[kOffset] == checked_counter);
}

void ThreadPrefetcher::later_lanes(const Instr& load, const Instr& loop) {
  if (!is_wanted(load)) return;
  const Operand first = warp_.lane_address(
      containers_.of(load).start, element_of(load.args[kContainer]->dtype()), warp_.base(*loop.args[0]));
  for (const int64_t line : {0, 1}) fetch(load, e_.offset(first, kStreamBytesAhead + line * kCacheLine), 1);
}

// Fetches `table[index[k + ahead + i]]` for each i below `count`. Unlike a load, that holds up nothing.
void ThreadPrefetcher::through(const Instr& load, const Instr& index, int64_t ahead, int count,
                               bool is_checked) {
  const Container& table = containers_.of(load);
  const Container& indices = containers_.of(index);
  const DType dtype = load.args[kContainer]->dtype();
  const Element element = element_of(index.results[0]->dtype());
  const Operand first = e_.binary("add", warp_.base(*index.args[kOffset]), i64(ahead));
  const Label done = e_.label();
  if (!is_checked) {
    e_.jump_if(e_.compare("ult", table.readable.count, i64(kCachedTableBytes / width(dtype))), done);
    e_.jump_if(e_.compare("uge", first, indices.readable.warp_starts), done, Emitter::Odds::Unlikely);
  }
  const Operand start = warp_.lane_address(indices.start, element, first);
  for (int i = 0; i < count; ++i) {
    const Operand later = e_.load({element}, warp_.lane_address(start, element, i32(i)));
    fetch(load, warp_.lane_address(table.start, element_of(dtype), e_.resize(later, Element::I64, false)), 2);
  }
  e_.place(done);
}

}  // namespace pypto::jit
