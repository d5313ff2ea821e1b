#include "jit/threads/memory.h"

#include <algorithm>

#include "jit/lanes.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {
namespace {

using Odds = Emitter::Odds;

bool is_indexed_by_counter(const Instr& instr, const Instr& loop) {
  return thread_op(instr) == ThreadOp::Load && instr.args[kOffset] == loop.results[0];
}

}  // namespace

struct Memory::Site {
  const Instr& instr;
  ThreadOp op;
  Element element;
  Operand start;
  const Container::Limit& limit;
  Label stray;
  Label done;
};

std::optional<Operand> Memory::highest_trusted_stop(const Instr& loop) {
  std::optional<Operand> highest;
  walk(loop.regions[0], [&](const Instr& instr) {
    if (!is_indexed_by_counter(instr, loop)) return;
    const Operand room = e_.binary("sub", containers_.of(instr).readable.count, i64(Lookahead::kTripsAhead));
    highest = highest ? e_.intrinsic("smin", {*highest, room}) : room;
  });
  return highest;
}

void Memory::prefetch_streams(const Instr& loop) {
  walk(loop.regions[0], [&](const Instr& instr) {
    if (is_indexed_by_counter(instr, loop)) lookahead_.later_lanes(instr, loop);
  });
}

bool Memory::always_calls_back(const Instr& instr) const {
  return thread_op(instr) == ThreadOp::Atomic && !(is_sum(instr) && containers_.of(instr).is_private);
}

void Memory::emit(const Instr& instr) {
  if (always_calls_back(instr)) return warp_.call_back(instr);
  const Container& container = containers_.of(instr);
  const ThreadOp op = thread_op(instr);
  const Site site{instr,
                  op,
                  element_of(instr.args[kContainer]->dtype()),
                  container.start,
                  op == ThreadOp::Load ? container.readable : container.writable,
                  e_.label(),
                  e_.label()};
  const Value& offset = *instr.args[kOffset];
  const Fact fact = warp_.analysis.fact(offset);
  if (warp_.is_serial() || (fact.form == Form::Uniform && op != ThreadOp::Atomic)) {
    uniform(site);
  } else if (fact.stride == 1 && op != ThreadOp::Atomic) {
    consecutive(site, warp_.base(offset));
  } else {
    const Instr* index = op == ThreadOp::Atomic && warp_.is_full ? index_load(warp_, instr) : nullptr;
    if (index != nullptr && is_just_loaded(site, *index) && !warp_.outline.is_result_read(instr))
      sum_through(site, *index);
    scattered(site);
  }
  e_.jump(site.done);
  e_.place(site.stray);
  warp_.call_back(instr);
  e_.place(site.done);
}

// A store or a sum. `old` is where a sum's result goes, if it is wanted.
void Memory::write_lane(const Site& site, const Operand& offset, const Operand& value, const Operand* old) {
  const Operand address = warp_.lane_address(site.start, site.element, offset);
  if (site.op == ThreadOp::Store) return e_.store(to_stored(e_, value), address);
  const DType dtype = site.instr.args[kContainer]->dtype();
  const bool adds = *static_cast<const AtomicKind*>(site.instr.plan.get()) == AtomicKind::Add;
  const std::array operands{e_.load({site.element}, address), value};
  const Operand sum = find_inline_lanes(lane_kernel(adds ? "add" : "sub", dtype))->emit(dtype, operands);
  e_.store(is_float(dtype) ? canonical(sum, dtype) : sum, address);
  if (old != nullptr) e_.store(operands[0], *old);
}

void Memory::uniform(const Site& site) {
  const Operand offset = warp_.base(*site.instr.args[kOffset]);
  if (site.op != ThreadOp::Load || site.instr.args[kOffset] != trusted_counter)
    e_.jump_if(e_.compare("uge", offset, site.limit.count), site.stray, Odds::Unlikely);
  if (site.op == ThreadOp::Load) {
    if (warp_.is_serial()) lookahead_.later_trip(site.instr, trusted_counter);
    const Operand stored =
        e_.load({stored_element(site.element)}, warp_.lane_address(site.start, site.element, offset));
    return warp_.set(*site.instr.results[0], from_stored(e_, stored, site.element));
  }
  const Operand bits = warp_.mask();
  const Operand highest =
      e_.binary("sub", i32(kWarpSize - 1), e_.intrinsic("ctlz", {bits.shape}, &bits.shape, {bits, i1(true)}));
  const Operand* old = site.op == ThreadOp::Atomic ? &warp_.slot(*site.instr.results[0]).address : nullptr;
  write_lane(site, offset, e_.extract(warp_.get_exact(*site.instr.args[kValue]), highest), old);
}

void Memory::consecutive(const Site& site, const Operand& first) {
  e_.jump_if(e_.compare("uge", first, site.limit.warp_starts), site.stray, Odds::Unlikely);
  const Operand address = warp_.lane_address(site.start, site.element, first);
  const Shape shape{stored_element(site.element), kWarpSize};
  if (site.op == ThreadOp::Load) {
    lookahead_.next_trip(site.instr, address);
    return warp_.set(*site.instr.results[0], from_stored(e_, e_.load(shape, address), site.element));
  }

  const Operand value = e_.broadcast(to_stored(e_, warp_.get_exact(*site.instr.args[kValue])), kWarpSize);
  const Label partial = e_.label();
  e_.jump_if(e_.compare("ne", warp_.mask(), i32(-1)), partial);
  if (const std::optional<Operand>& mask = containers_.of(site.instr).streaming_mask) {
    const Label cached = e_.label();
    e_.jump_if(e_.compare("ne", e_.binary("and", e_.cast("ptrtoint", address, Element::I64), *mask), i64(0)),
               cached);
    warp_.applied.emplace("streaming");
    e_.stream(value, address, kCacheLine);
    e_.jump(site.done);
    e_.place(cached);
  }
  lookahead_.next_trip(site.instr, address);
  e_.store(value, address);
  e_.jump(site.done);
  e_.place(partial);
  if (site.instr.args[kContainer]->is(Kind::Tile)) {
    // No other thread of the host shares UB, so the inactive lanes may be written back.
    e_.store(e_.select(warp_.mask_lanes(), value, e_.load(shape, address)), address);
  } else if (Target{}.isa == Isa::avx512 || bits(shape.element) >= 32) {
    e_.masked_store(value, address, warp_.mask_lanes());
  } else {
    e_.jump(site.stray);
  }
}

// Separate loads beat the gather instructions of most CPUs, and work for every width.
Operand Memory::gather(const Site& site, const Operand& offsets) {
  const Operand spilled = warp_.spill(
      warp_.is_full ? offsets : e_.select(warp_.mask_lanes(), offsets, constant(offsets.shape, 0)));
  const Element stored = stored_element(site.element);
  Operand loaded{{stored, kWarpSize}, "poison"};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    lookahead_.next_warp(site.instr, lane);
    const Operand offset =
        e_.load_volatile({offsets.element()}, warp_.lane_address(spilled, offsets.element(), i32(lane)));
    loaded = e_.insert(
        loaded,
        e_.load({stored}, warp_.lane_address(site.start, stored, e_.cast("zext", offset, Element::I64))),
        i32(lane));
  }
  return from_stored(e_, loaded, site.element);
}

// Whether the site's offsets still lie, one after the other, where `index` has loaded them.
bool Memory::is_just_loaded(const Site& site, const Instr& index) const {
  const Instr* parent = warp_.outline.parent(index);
  if (parent == nullptr || !index.args[kContainer]->is(Kind::Tensor) ||
      warp_.analysis.fact(*index.args[kOffset]).stride != 1)
    return false;
  // No cast on the way may change a number, even if a later one restores the range.
  const Value* const loaded = index.results[0];
  for (const Value* cast = site.instr.args[kOffset]; cast != loaded; cast = cast->producer->args[0]) {
    if (!cast->is_integer() || warp_.analysis.fact(*cast).range != warp_.analysis.fact(*loaded).range)
      return false;
  }
  const Region& region = parent->regions[0];
  const auto first = std::ranges::find(region, &index);
  const auto last = std::find(first, region.end(), &site.instr);
  return last != region.end() && std::all_of(first, last, [](const Instr* between) {
           return between->lanes != nullptr ? !accesses_memory(*between)
                                            : thread_op(*between) == ThreadOp::Load;
         });
}

// `bins[index[k]] += value`, as in a histogram. Taking each offset from memory again is
// quicker than taking it out of a vector. Falls through unless all of `index[k]` are there to be read.
void Memory::sum_through(const Site& site, const Instr& index) {
  const Container& indices = containers_.of(index);
  const DType dtype = index.results[0]->dtype();
  const Operand first = warp_.base(*index.args[kOffset]);
  const Label otherwise = e_.label();
  e_.jump_if(e_.compare("uge", first, indices.readable.warp_starts), otherwise, Odds::Unlikely);
  const Operand start = warp_.lane_address(indices.start, element_of(dtype), first);
  const Operand values = warp_.get_exact(*site.instr.args[kValue]);
  const Operand rest = e_.variable({Element::I32});
  const Label stray = e_.label();
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const Operand loaded =
        e_.load({element_of(dtype)}, warp_.lane_address(start, element_of(dtype), i32(lane)));
    const Operand offset = e_.resize(loaded, Element::I64, is_signed(dtype));
    e_.store(i32(~uint32_t{0} << lane), rest);
    e_.jump_if(e_.compare("uge", offset, site.limit.count), stray, Odds::Unlikely);
    write_lane(site, offset, e_.extract(values, i32(lane)), nullptr);
  }
  e_.jump(site.done);
  e_.place(stray);
  warp_.call_back(site.instr, e_.load({Element::I32}, rest));
  e_.jump(site.done);
  e_.place(otherwise);
}

void Memory::scattered(const Site& site) {
  const Value& offset = *site.instr.args[kOffset];
  const Element width = warp_.width_for(warp_.analysis.range_at(site.instr, kOffset));
  const Operand offsets = e_.broadcast(warp_.get(offset, width), kWarpSize);
  const auto any_active = [&](const Operand& flags) {
    return e_.compare("ne", e_.binary("and", warp_.bits_of(flags), warp_.mask()), i32(0));
  };

  if (warp_.form(offset) == Form::Varying && !warp_.analysis.fact(offset).from_memory &&
      site.op != ThreadOp::Atomic) {
    // Such as row * width + column, with both made by division.
    const Operand first = e_.resize(e_.extract(offsets, i32(0)), Element::I64, true);
    const Label apart = e_.label();
    e_.jump_if(any_active(e_.compare("ne", offsets,
                                     e_.binary("add", e_.resize(first, width, true),
                                               constant_vector(width, sequence(kWarpSize))))),
               apart);
    if (width == Element::I32) e_.jump_if(e_.compare("sgt", first, i64(INT32_MAX - kWarpSize)), apart);
    consecutive(site, first);
    e_.jump(site.done);
    e_.place(apart);
  }
  const Operand limit = width == Element::I32 ? site.limit.narrow_count : site.limit.count;
  // Testing only the highest of each few lanes is cheaper, and nearly always enough.
  Operand highest = offsets;
  for (int lanes = kWarpSize / 2; lanes >= Target().vector_bytes() / 4; lanes /= 2) {
    highest = e_.intrinsic(
        "umax", {e_.shuffle(highest, sequence(lanes)), e_.shuffle(highest, sequence(lanes, lanes))});
  }
  const Label inside = e_.label();
  e_.jump_if(e_.invert(e_.any(e_.compare("uge", highest, limit))), inside, Odds::Likely);
  e_.jump_if(any_active(e_.compare("uge", offsets, limit)), site.stray, Odds::Unlikely);
  e_.place(inside);
  if (site.op == ThreadOp::Load) return warp_.set(*site.instr.results[0], gather(site, offsets));

  const Operand values = warp_.get_exact(*site.instr.args[kValue]);
  const Operand spilled_offsets = warp_.spill(offsets);
  const Operand spilled_values = values.is_vector() ? warp_.spill(values) : Operand{};
  const bool wants_old = site.op == ThreadOp::Atomic && warp_.outline.is_result_read(site.instr);
  const Operand olds = wants_old ? e_.variable({site.element, kWarpSize}) : Operand{};
  const auto reload = [&](Element element, const Operand& lane) {
    return e_.load_volatile({element}, warp_.lane_address(spilled_offsets, width, lane));
  };
  const auto write = [&](const Operand& lane, const Operand& at) {
    const Operand value = values.is_vector()
                              ? from_stored(e_,
                                            e_.load({stored_element(site.element)},
                                                    warp_.lane_address(spilled_values, site.element, lane)),
                                            site.element)
                              : values;
    const Operand old = wants_old ? warp_.lane_address(olds, site.element, lane) : Operand{};
    write_lane(site, e_.cast("zext", at, Element::I64), value, wants_old ? &old : nullptr);
  };
  const Label written = e_.label();
  if (site.op == ThreadOp::Atomic && !wants_old) {
    const Label partial = e_.label();
    e_.jump_if(e_.compare("ne", warp_.mask(), i32(-1)), partial);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      // One load for two offsets leaves more room for the sums' own loads and stores.
      const Operand word = reload(Element::I64, i32(lane));
      write(i32(lane), e_.resize(word, width, false));
      if (width == Element::I32) write(i32(++lane), e_.binary("lshr", word, i64(32)));
    }
    e_.jump(written);
    e_.place(partial);
  }
  warp_.for_each_lane([&](const Operand& lane) { write(lane, reload(width, lane)); });
  e_.place(written);
  if (wants_old) warp_.set(*site.instr.results[0], e_.load({site.element, kWarpSize}, olds));
}

}  // namespace pypto::jit
