#include "jit/threads/memory.h"

#include <algorithm>

#include "jit/threads/compute.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {
namespace {

using Odds = Emitter::Odds;

constexpr int kMaxUnrolledAccesses = 8;
constexpr int64_t kLeastPageBytes = 4 * kKiB;

bool is_indexed_by_counter(const Instr& instr, const Instr& loop) {
  return thread_op(instr) == ThreadOp::Load && instr.args[kOffset] == loop.results[0];
}

}  // namespace

Memory::Memory(Warp& warp, NativeThreads& details)
    : warp_(warp), e_(warp.e), containers_(warp, details), prefetcher_(warp, containers_) {
  int count = 0;
  walk(warp.code.function.body, [&](const Instr& instr) {
    if (accesses_memory(instr) && !warp.analysis.fact(*instr.args[kOffset]).segments().are_cheap()) ++count;
  });
  unrolls_ = count <= kMaxUnrolledAccesses;
}

std::optional<Operand> Memory::highest_safe_stop(const Instr& loop) {
  std::optional<Operand> highest;
  walk(loop.regions[0], [&](const Instr& instr) {
    if (!is_indexed_by_counter(instr, loop)) return;
    const Operand room =
        e_.binary("sub", containers_.of(instr).readable.count, i64(ThreadPrefetcher::kTripsAhead));
    highest = highest ? e_.intrinsic("smin", {*highest, room}) : room;
  });
  return highest;
}

void Memory::prefetch_streams(const Instr& loop) {
  walk(loop.regions[0], [&](const Instr& instr) {
    if (is_indexed_by_counter(instr, loop)) prefetcher_.later_lanes(instr, loop);
  });
}

bool Memory::suits_one_lane(const Instr& instr) const {
  return thread_op(instr) != ThreadOp::Atomic || containers_.of(instr).atomics == Container::Atomics::Inline;
}

Operand Memory::address(const Site& site, const Operand& offset) {
  return warp_.lane_address(site.container.start, site.element, offset);
}

Memory::Written Memory::written(const Site& site) {
  const Value* compare = site.op == ThreadOp::Atomic ? site.instr.args[kCompare] : nullptr;
  return {warp_.get_exact_behind_test(*site.instr.args[kValue]),
          compare != nullptr ? std::optional(warp_.get_exact(*compare)) : std::nullopt};
}

void Memory::set_loaded(const Site& site, const Operand& stored) {
  warp_.set(*site.instr.results[0], from_stored(e_, stored, site.element));
}

Memory::Site Memory::site_of(const Instr& instr) {
  const Container& container = containers_.of(instr);
  const ThreadOp op = thread_op(instr);
  return {instr,
          op,
          element_of(instr.args[kContainer]->dtype()),
          container,
          op == ThreadOp::Load ? container.readable : container.writable,
          e_.label(),
          e_.label()};
}

bool Memory::check_ahead(const Instr& instr, bool is_offset_known, bool may_load, const Label& failed) {
  CheckedAhead& checked = checked_.emplace_back(CheckedAhead{&instr});
  const Site site = site_of(instr);
  const Fact fact = warp_.analysis.fact(*instr.args[kOffset]);
  const bool is_uniform = fact.form == Form::Uniform && site.op != ThreadOp::Atomic;
  if (!is_offset_known || site.is_locked() || (!is_uniform && fact.stride != 1)) return false;
  if (!is_uniform && !warp_.is_full && site.op != ThreadOp::Load) return false;
  checked.offset = warp_.base(*instr.args[kOffset]);
  e_.jump_if(e_.compare("uge", *checked.offset, is_uniform ? site.limit.count : site.limit.warp_starts),
             failed, Odds::Unlikely);
  if (!is_uniform || site.op != ThreadOp::Load || !may_load || !instr.results[0]->is_integer()) return false;
  checked.loaded = e_.load({site.element}, address(site, *checked.offset));
  set_loaded(site, *checked.loaded);
  return true;
}

void Memory::emit_checked(const Site& site, const CheckedAhead& checked) {
  if (checked.loaded) return set_loaded(site, *checked.loaded);
  if (warp_.form(*site.instr.args[kOffset]) == Form::Uniform) return uniform(site, *checked.offset);
  consecutive(site, *checked.offset);
  if (site.op == ThreadOp::Store) e_.place(site.done);
}

void Memory::emit(const Instr& instr) {
  Site site = site_of(instr);
  const ThreadOp op = site.op;
  if (!checked_.empty() && checked_.front().instr == &instr) {
    const CheckedAhead checked = checked_.front();
    checked_.pop_front();
    site.is_checked = checked.offset.has_value();
    if (site.is_checked) return emit_checked(site, checked);
  }
  const Value& offset = *instr.args[kOffset];
  const Fact fact = warp_.analysis.fact(offset);
  if (site.is_locked()) {
    update_under_lock(site);
  } else if (warp_.is_serial() || (fact.form == Form::Uniform && op != ThreadOp::Atomic)) {
    uniform(site, warp_.base(offset));
  } else if (fact.form == Form::Uniform && !site.is_logged() && is_integer_sum(instr) &&
             !warp_.structure.is_result_read(instr)) {
    add_up(site, warp_.base(offset));
  } else if (fact.stride == 1) {
    warp_.applied(instr, "affine", {"a warp's elements follow each other, and are one vector"});
    consecutive(site, warp_.base(offset));
  } else {
    irregular(site);
  }
  e_.jump(site.done);
  e_.place(site.out_of_range);
  warp_.call_back(instr);
  e_.place(site.done);
}

void Memory::uniform(const Site& site, const Operand& offset) {
  if (!site.is_checked && (site.op != ThreadOp::Load || site.instr.args[kOffset] != checked_counter))
    e_.jump_if(e_.compare("uge", offset, site.limit.count), site.out_of_range, Odds::Unlikely);
  if (site.op == ThreadOp::Load) {
    if (warp_.is_serial()) prefetcher_.later_trip(site.instr, checked_counter);
    return set_loaded(site, e_.load({stored_element(site.element)}, address(site, offset)));
  }
  Written operands = written(site);
  operands.value = e_.extract(operands.value, warp_.highest_lane(warp_.mask()));
  const Operand old = write_lane(site, offset, operands);
  if (warp_.structure.is_result_read(site.instr)) warp_.set(*site.instr.results[0], old);
}

void Memory::consecutive(const Site& site, const Operand& first) {
  if (site.op == ThreadOp::Load) return load_run(site, first);
  const Label at_edge = e_.label();
  if (!site.is_checked)
    e_.jump_if(e_.compare("uge", first, site.limit.warp_starts), warp_.is_full ? site.out_of_range : at_edge,
               Odds::Unlikely);
  if (site.op == ThreadOp::Store) store_run(site, first);
  else if (site.is_logged()) log(site, address(site, first), nullptr);
  else update_run(site, first);
  if (warp_.is_full) return;

  const Label by_lanes = e_.label();
  // `store_run` falls through if it has no instruction for these lanes.
  e_.jump(site.op == ThreadOp::Store ? by_lanes : site.done);
  e_.place(at_edge);
  check_active_ends(site, first);
  e_.place(by_lanes);
  if (site.is_logged()) return log(site, address(site, first), nullptr);
  write_lanes(site, [&](const Operand& lane) {
    return e_.binary("add", first, e_.cast("zext", lane, Element::I64));
  });
}

void Memory::check_active_ends(const Site& site, const Operand& first) {
  for (const Operand& lane : {warp_.lowest_lane(warp_.mask()), warp_.highest_lane(warp_.mask())}) {
    const Operand offset = e_.binary("add", first, e_.cast("zext", lane, Element::I64));
    e_.jump_if(e_.compare("uge", offset, site.limit.count), site.out_of_range, Odds::Unlikely);
  }
}

void Memory::check_run(const Site& site, const Operand& first, const Operand& start) {
  const Label inside = e_.label();
  e_.jump_if(e_.compare("ult", first, site.limit.warp_starts), inside, Odds::Likely);
  if (warp_.is_full) {
    e_.jump(site.out_of_range);
  } else {
    // The inactive lanes may read past a ragged end, as long as they stay on the page of the active ones.
    check_active_ends(site, first);
    const Operand in_page =
        e_.binary("and", e_.cast("ptrtoint", start, Element::I64), i64(kLeastPageBytes - 1));
    const int64_t bytes = warp_.width * width(site.instr.args[kContainer]->dtype());
    e_.jump_if(e_.compare("ugt", in_page, i64(kLeastPageBytes - bytes)), site.out_of_range, Odds::Unlikely);
  }
  e_.place(inside);
}

void Memory::load_run(const Site& site, const Operand& first) {
  const Operand start = address(site, first);
  if (!site.is_checked) check_run(site, first, start);
  prefetcher_.next_trip(site.instr, start);
  set_loaded(site, e_.load({stored_element(site.element), warp_.width}, start));
}

void Memory::store_run(const Site& site, const Operand& first) {
  const Operand start = address(site, first);
  const Operand value = e_.broadcast(to_stored(e_, written(site).value), warp_.width);
  const Label partial = e_.label();
  if (!warp_.is_full) e_.jump_if(e_.compare("ne", warp_.mask(), warp_.full_mask()), partial);
  if (const std::optional<Operand>& mask = site.container.streaming_mask) {
    const Label cached = e_.label();
    e_.jump_if(e_.compare("ne", e_.binary("and", e_.cast("ptrtoint", start, Element::I64), *mask), i64(0)),
               cached);
    warp_.applied(site.instr, "streaming",
                  {"if the Tensor is too large for the caches, it is written past them"});
    e_.stream(value, start, kCacheLine);
    e_.jump(site.done);
    e_.place(cached);
  }
  prefetcher_.next_trip(site.instr, start);
  e_.store(value, start);
  if (warp_.is_full) return;
  e_.jump(site.done);

  e_.place(partial);
  if (site.instr.args[kContainer]->is(Kind::Tile)) {
    // No other thread of the host shares UB, so the inactive lanes may be written back.
    e_.store(e_.select(warp_.mask_lanes(), value, e_.load(value.shape, start)), start);
  } else {
    if (Target{}.isa != Isa::avx512) store_whole_groups(site, value, start);
    if (Target{}.isa != Isa::avx512 && bits(value.element()) < 32) return;
    e_.masked_store(value, start, warp_.mask_lanes());
  }
  e_.jump(site.done);
}

// Rows mostly end on a multiple of 8, and masked stores are slow or missing. Falls through unless each 8
// lanes are all active or all idle.
void Memory::store_whole_groups(const Site& site, const Operand& value, const Operand& start) {
  constexpr int kGroup = 8;
  const Label otherwise = e_.label();
  const Operand leaders = e_.binary("and", warp_.mask(), i32(0x01010101));
  e_.jump_if(e_.compare("ne", e_.binary("mul", leaders, i32(0xFF)), warp_.mask()), otherwise);
  const Operand nowhere = e_.variable({value.element(), kGroup});
  for (int lane = 0; lane < warp_.width; lane += kGroup) {
    const Operand is_active = e_.compare("ne", e_.binary("and", leaders, i32(int64_t{1} << lane)), i32(0));
    const Operand place = e_.select(is_active, warp_.lane_address(start, site.element, i32(lane)), nowhere);
    e_.store(e_.shuffle(value, sequence(kGroup, lane)), place);
  }
  e_.jump(site.done);
  e_.place(otherwise);
}

void Memory::strided(const Site& site, const Operand& first, int64_t stride, const Label& otherwise) {
  const bool is_dense = site.op == ThreadOp::Load && std::abs(stride) <= Segments::kMaxDenseStride;
  if (site.op == ThreadOp::Atomic || (!is_dense && !unrolls_)) return e_.jump(otherwise);
  warp_.applied(site.instr, "strides", {"the elements are ", stride, " apart, and need no gather"});
  const int64_t last = (warp_.width - 1) * stride;
  for (const int64_t end : {int64_t{0}, last})
    e_.jump_if(e_.compare("uge", e_.binary("add", first, i64(end)), site.limit.count), otherwise,
               Odds::Unlikely);
  const Element stored = stored_element(site.element);
  const Operand start = address(site, first);
  const auto at = [&](int64_t offset) { return warp_.lane_address(start, stored, i64(offset)); };
  if (is_dense) {
    // The last load ends at the last lane's element, so it overlaps the one before.
    const int64_t lowest = std::min<int64_t>(last, 0);
    const int64_t loads = std::abs(stride);
    Operand result;
    for (int64_t part = 0; part < loads; ++part) {
      const int64_t from = lowest + std::min(part * warp_.width, std::abs(last) + 1 - warp_.width);
      const Operand loaded = e_.load({stored, warp_.width}, at(from));
      prefetcher_.next_trip(site.instr, at(from));
      std::vector<int64_t> order = sequence(warp_.width);
      for (int lane = 0; lane < warp_.width; ++lane) {
        if ((lane * stride - lowest) / warp_.width == part) order[lane] = warp_.width + lane * stride - from;
      }
      result = e_.shuffle(part == 0 ? loaded : result, loaded, order);
    }
    return set_loaded(site, result);
  }
  if (site.op == ThreadOp::Load) {
    Operand result{{stored, warp_.width}, "poison"};
    for (int lane = 0; lane < warp_.width; ++lane)
      result = e_.insert(result, e_.load_volatile({stored}, at(lane * stride)), i32(lane));
    return set_loaded(site, result);
  }
  e_.jump_if(e_.compare("ne", warp_.mask(), warp_.full_mask()), otherwise);
  const Operand value = to_stored(e_, written(site).value);
  for (int lane = 0; lane < warp_.width; ++lane) e_.store(e_.extract(value, i32(lane)), at(lane * stride));
}

std::span<Instr* const> Memory::interleaved_stores(std::span<Instr* const> instrs) const {
  const Instr& first = *instrs.front();
  const int64_t stride = warp_.analysis.fact(*first.args[kOffset]).stride;
  if (warp_.is_serial() || (stride != 2 && stride != 4) || !Target::enables("interleaving")) return {};
  int64_t found = 0;
  for (size_t i = 0; i < instrs.size(); ++i) {
    const Instr& instr = *instrs[i];
    if (is_plain_computation(instr) && !is_assignment(instr) &&
        warp_.analysis.splits.starting_at(instr).empty())
      continue;
    if (thread_op(instr) != ThreadOp::Store || instr.args[kContainer] != first.args[kContainer] ||
        warp_.analysis.fact(*instr.args[kOffset]).stride != stride)
      break;
    if (++found == stride) return instrs.first(i + 1);
  }
  return {};
}

void Memory::emit_interleaved(std::span<const Instr* const> stores) {
  const Site site = site_of(*stores.front());
  warp_.applied(site.instr, "interleaving", {"with the stores that fill its gaps, it is one vector"});
  const int64_t count = std::ssize(stores);
  const Operand first = warp_.base(*site.instr.args[kOffset]);
  const Label apart = e_.label();
  e_.jump_if(e_.compare("ne", warp_.mask(), warp_.full_mask()), apart);
  for (const int64_t end : {int64_t{0}, count * warp_.width - 1})
    e_.jump_if(e_.compare("uge", e_.binary("add", first, i64(end)), site.limit.count), apart, Odds::Unlikely);
  for (int64_t i = 1; i < count; ++i)
    e_.jump_if(e_.compare("ne", warp_.base(*stores[i]->args[kOffset]), e_.binary("add", first, i64(i))),
               apart, Odds::Unlikely);
  std::vector<Operand> values;
  std::vector<int64_t> order(count * warp_.width);
  for (const Instr* store : stores)
    values.push_back(e_.broadcast(to_stored(e_, warp_.get_exact(*store->args[kValue])), warp_.width));
  for (int64_t i = 0; i < std::ssize(order); ++i) order[i] = i % count * warp_.width + i / count;
  const Operand start = address(site, first);
  prefetcher_.next_trip(site.instr, start, count);
  e_.store(e_.shuffle(e_.concatenate(values), order), start);
  e_.jump(site.done);
  e_.place(apart);
  for (const Instr* store : stores) emit(*store);
  e_.place(site.done);
}

void Memory::segmented(const Site& site, const Operand& offsets, Segments segments, const Label& otherwise) {
  const bool loads = site.op == ThreadOp::Load;
  if (!loads) e_.jump_if(e_.compare("ne", warp_.mask(), warp_.full_mask()), otherwise);
  const Operand starts_limit =
      e_.intrinsic("usub.sat", {site.limit.count, i64((segments.lanes - 1) * segments.stride)});
  std::vector<Operand> parts;
  for (int lane = 0; lane < warp_.width; lane += segments.lanes) {
    const Operand first = e_.resize(e_.extract(offsets, i32(lane)), Element::I64, true);
    e_.jump_if(e_.compare("uge", first, starts_limit), otherwise, Odds::Unlikely);
    parts.push_back(address(site, first));
  }
  if (loads) {
    const Shape shape{stored_element(site.element), segments.stride == 0 ? 0 : segments.lanes};
    for (Operand& part : parts) part = e_.broadcast(e_.load(shape, part), segments.lanes);
    return set_loaded(site, e_.concatenate(parts));
  }
  const Operand value = e_.broadcast(to_stored(e_, written(site).value), warp_.width);
  for (int part = 0; part < std::ssize(parts); ++part)
    e_.store(e_.shuffle(value, sequence(segments.lanes, int64_t{part} * segments.lanes)), parts[part]);
}

}  // namespace pypto::jit
