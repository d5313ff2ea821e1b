#include "jit/threads/lookahead.h"

#include "numeric/kernels.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {
namespace {

constexpr int64_t kCachedTableBytes = 512 * kKiB;
constexpr int64_t kStreamBytesAhead = kKiB;
constexpr int kFetchesAtOnce = 4;

// By how much `value` grows when `counter` grows by 1, as far as sums and constant factors tell.
int64_t slope(const Value& value, const Value& counter, int depth = 0) {
  if (&value == &counter) return 1;
  const Instr* made = value.producer;
  if (made == nullptr || made->lanes == nullptr || depth > 8) return 0;
  const auto of = [&](size_t arg) { return slope(*made->args[arg], counter, depth + 1); };
  if (made->lanes->name.starts_with("to_")) return of(0);
  if (made->lanes->name == "add") return far_add(of(0), of(1));
  if (made->lanes->name == "sub") return far_add(of(0), -of(1));
  return made->lanes->name == "mul"
             ? far_add(far_mul(of(0), made->args[1]->integer), far_mul(of(1), made->args[0]->integer))
             : 0;
}

}  // namespace

const Instr* index_load(const Warp& warp, const Instr& access) {
  const Instr* index = access.args[kOffset]->producer;
  while (index != nullptr && index->lanes != nullptr && index->lanes->name.starts_with("to_"))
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
  while (loop != nullptr && loop->op != &kFor) loop = warp_.outline.parent(*loop);
  if (!is_wanted(access) || loop == nullptr || warp_.form(*loop->args[2]) != Form::Uniform) return;
  const int64_t size = width(access.args[kContainer]->dtype());
  const int64_t bytes = far_mul(slope(*access.args[kOffset], *loop->results[0]), size);
  if (bytes == 0 ||
      (loop->args[2]->is_constant() && std::abs(far_mul(bytes, loop->args[2]->integer)) <= kWarpSize * size))
    return;
  const Operand next = e_.offset(address, e_.binary("mul", warp_.base(*loop->args[2]), i64(bytes)));
  for (int64_t at = 0; at < kWarpSize * size; at += kCacheLine) fetch(e_.offset(next, at), 1);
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
