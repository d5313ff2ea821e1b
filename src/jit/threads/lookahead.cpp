#include "jit/threads/lookahead.h"

#include "jit/threads/schedule.h"
#include "numeric/kernels.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {
namespace {

constexpr int64_t kCachedTableBytes = 512 * kKiB;
constexpr int64_t kStreamBytesAhead = kKiB;
constexpr int kFetchesAtOnce = 4;
constexpr int64_t kRowsAhead = 16;
constexpr int kMaxDepth = 8;  // to which an offset's computation is followed

// By how much `value` grows when `counter` grows by 1, as far as sums and constant factors tell.
int64_t slope(const Value& value, const Value& counter, int depth = 0) {
  if (&value == &counter) return 1;
  const Instr* made = value.producer;
  if (made == nullptr || made->lanes == nullptr || depth > kMaxDepth) return 0;
  const ScalarFunction function = scalar_function(*made);
  const auto of = [&](size_t arg) { return slope(*made->args[arg], counter, depth + 1); };
  if (function == ScalarFunction::Convert) return of(0);
  if (function == ScalarFunction::Add) return far_add(of(0), of(1));
  if (function == ScalarFunction::Subtract) return far_add(of(0), -of(1));
  return function == ScalarFunction::Multiply
             ? far_add(far_mul(of(0), made->args[1]->integer), far_mul(of(1), made->args[0]->integer))
             : 0;
}

// A load of one integer for all lanes, inside the loop, that `value` is computed from.
const Instr* uniform_load_in(const Warp& warp, const Value& value, const Instr& loop, int depth = 0) {
  const Instr* made = value.producer;
  if (made == nullptr || depth > kMaxDepth || !warp.outline.contains(loop, *made)) return nullptr;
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
  const bool is_load =
      index != nullptr && thread_op(*index) == ThreadOp::Load && is_integer(index->results[0]->dtype());
  return is_load && warp.outline.parent(*index) == warp.outline.parent(access) ? index : nullptr;
}

bool Lookahead::is_wanted(const Instr& access) const {
  return access.args[kContainer]->is(Kind::Tensor) && Target::enables("prefetch");
}

void Lookahead::fetch(const Operand& address, int cache_level) {
  warp_.applied.emplace("prefetch");
  e_.prefetch(address, cache_level);
}

void Lookahead::next_trip(const Instr& access, const Operand& address) {
  const Instr* loop = warp_.outline.parent(access);
  while (loop != nullptr && (loop->op != &kFor || is_unrolled(*loop))) loop = warp_.outline.parent(*loop);
  if (!is_wanted(access) || loop == nullptr || warp_.form(*loop->args[2]) != Form::Uniform) return;
  const int64_t size = width(access.args[kContainer]->dtype());
  const int64_t bytes = far_mul(slope(*access.args[kOffset], *loop->results[0]), size);
  if (bytes == 0) return later_row(access, *loop, address);
  if ((loop->args[2]->is_constant() && std::abs(far_mul(bytes, loop->args[2]->integer)) <= kWarpSize * size))
    return;
  const Operand next = e_.offset(address, e_.binary("mul", warp_.base(*loop->args[2]), i64(bytes)));
  for (int64_t at = 0; at < kWarpSize * size; at += kCacheLine) fetch(e_.offset(next, at), 1);
}

// For `table[index[k], column]` with one `k` for all lanes: the same columns of the row of a later trip.
void Lookahead::later_row(const Instr& access, const Instr& loop, const Operand& address) {
  const Instr* index = uniform_load_in(warp_, *access.args[kOffset], loop);
  if (index == nullptr) return;
  const int64_t size = width(access.args[kContainer]->dtype());
  const int64_t pitch = far_mul(slope(*access.args[kOffset], *index->results[0]), size);
  const int64_t pace = slope(*index->args[kOffset], *loop.results[0]);
  if (pitch == 0 || pace == 0) return;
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
  for (int64_t at = 0; at <= kWarpSize * size; at += kCacheLine) fetch(e_.offset(next, at), 1);
  e_.place(done);
}

void Lookahead::next_warp(const Instr& load, int lane) {
  const Instr* index = lane % kFetchesAtOnce == 0 && is_wanted(load) ? index_load(warp_, load) : nullptr;
  if (index != nullptr && warp_.analysis.fact(*index->args[kOffset]).stride == 1)
    through(load, *index, kWarpSize + lane, kFetchesAtOnce, false);
}

void Lookahead::later_trip(const Instr& load, const Value* trusted_counter) {
  const Instr* index = is_wanted(load) ? index_load(warp_, load) : nullptr;
  const Instr* loop = warp_.outline.parent(load);
  if (index != nullptr && loop->op == &kFor && slope(*index->args[kOffset], *loop->results[0]) == 1)
    through(load, *index, kTripsAhead, 1, index->args[kOffset] == trusted_counter);
}

void Lookahead::later_lanes(const Instr& load, const Instr& loop) {
  if (!is_wanted(load)) return;
  const Operand first = warp_.lane_address(
      containers_.of(load).start, element_of(load.args[kContainer]->dtype()), warp_.base(*loop.args[0]));
  for (const int64_t line : {0, 1}) fetch(e_.offset(first, kStreamBytesAhead + line * kCacheLine), 1);
}

// Fetches `table[index[k + ahead + i]]` for each i below `count`. Unlike a load, that holds up nothing.
void Lookahead::through(const Instr& load, const Instr& index, int64_t ahead, int count, bool is_trusted) {
  const Container& table = containers_.of(load);
  const Container& indices = containers_.of(index);
  const DType dtype = load.args[kContainer]->dtype();
  const Element element = element_of(index.results[0]->dtype());
  const Operand first = e_.binary("add", warp_.base(*index.args[kOffset]), i64(ahead));
  const Label done = e_.label();
  if (!is_trusted) {
    e_.jump_if(e_.compare("ult", table.readable.count, i64(kCachedTableBytes / width(dtype))), done);
    e_.jump_if(e_.compare("uge", first, indices.readable.warp_starts), done, Emitter::Odds::Unlikely);
  }
  const Operand start = warp_.lane_address(indices.start, element, first);
  for (int i = 0; i < count; ++i) {
    const Operand later = e_.load({element}, warp_.lane_address(start, element, i32(i)));
    fetch(warp_.lane_address(table.start, element_of(dtype), e_.resize(later, Element::I64, false)), 2);
  }
  e_.place(done);
}

}  // namespace pypto::jit
