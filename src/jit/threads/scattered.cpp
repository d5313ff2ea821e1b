// The part of `Memory` for offsets that may be anything.
#include <algorithm>

#include "jit/threads/memory.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {

using Odds = Emitter::Odds;

Operand Memory::any_active(const Operand& flags) {
  return e_.compare("ne", e_.binary("and", warp_.bits_of(flags), warp_.mask()), i32(0));
}

// In 32 bits unless the container needs more. One that does not fit becomes -1, and so is still out of range.
Operand Memory::offsets_of(const Site& site) {
  const Element width = warp_.width_for(warp_.analysis.range_at(site.instr, kOffset));
  Operand offsets = e_.broadcast(warp_.get(*site.instr.args[kOffset], width), warp_.width);
  if (width == Element::I32 || declared_elements(site.instr.args[kContainer]->type) > INT32_MAX ||
      !Target::enables("ranges"))
    return offsets;
  const Operand words = e_.bitcast(offsets, {Element::I32, 2 * warp_.width});
  const Operand is_far = e_.compare("ne", e_.shuffle(words, sequence(warp_.width, 1, 2)), i32(0));
  return e_.binary("or", e_.shuffle(words, sequence(warp_.width, 0, 2)),
                   e_.resize(is_far, Element::I32, true));
}

void Memory::irregular(const Site& site) {
  const Value& offset = *site.instr.args[kOffset];
  const Fact fact = warp_.analysis.fact(offset);
  const Instr* index = site.op == ThreadOp::Atomic && !site.is_logged() && warp_.is_full && unrolls_
                           ? index_load(warp_, site.instr)
                           : nullptr;
  if (index != nullptr && is_just_loaded(site, *index) && !warp_.structure.is_result_read(site.instr))
    update_through(site, *index);

  const bool has_pattern =
      fact.form != Form::Uniform && fact.segments().lanes > 1 && Target::enables("strides");
  if (fact.form == Form::Varying && !has_pattern)
    warp_.declined(
        site.instr, "affine",
        {fact.from_memory ? "the index depends on loaded data" : "the index follows no known pattern"});
  if (has_pattern && fact.form == Form::Affine) {
    const Label otherwise = e_.label();
    strided(site, warp_.base(offset), fact.stride, otherwise);
    e_.jump(site.done);
    e_.place(otherwise);
  }
  const Operand offsets = offsets_of(site);
  if (fact.form == Form::Varying && has_pattern) speculate(site, offsets, fact.likely);
  else if (fact.form == Form::Varying && !fact.from_memory) speculate(site, offsets, {warp_.width, 1});

  const Operand limit = offsets.element() == Element::I32 ? site.limit.narrow_count : site.limit.count;
  const bool unrolls = unrolls_ && !(has_pattern && (fact.form == Form::Affine || fact.likely.are_cheap()) &&
                                     site.op == ThreadOp::Load);
  const Label inside = e_.label();
  if (unrolls) {
    // Testing only the highest of each few lanes is cheaper, and nearly always enough.
    Operand highest = offsets;
    for (int lanes = warp_.width / 2; lanes >= Target().vector_bytes() / 4; lanes /= 2) {
      highest = e_.intrinsic(
          "umax", {e_.shuffle(highest, sequence(lanes)), e_.shuffle(highest, sequence(lanes, lanes))});
    }
    e_.jump_if(e_.invert(e_.any(e_.compare("uge", highest, limit))), inside, Odds::Likely);
  }
  e_.jump_if(any_active(e_.compare("uge", offsets, limit)), site.out_of_range, Odds::Unlikely);
  e_.place(inside);
  if (site.op == ThreadOp::Load) gather(site, offsets, unrolls);
  else if (site.is_logged()) log(site, site.container.start, &offsets);
  else scatter(site, offsets, unrolls);
}

// Makes the access if the offsets follow the pattern, as those made by division usually do. Else falls
// through.
void Memory::speculate(const Site& site, const Operand& offsets, Segments segments) {
  segments.lanes = std::min(segments.lanes, warp_.width);
  const bool is_whole = segments.lanes == warp_.width;
  const bool is_run = is_whole && segments.stride == 1;
  const bool is_strided = is_whole && segments.stride != 0 && !is_run;
  const bool is_segmented = segments.stride == 1 || (segments.stride == 0 && site.op == ThreadOp::Load);
  if (!is_run && (site.op == ThreadOp::Atomic || (!is_strided && !is_segmented))) return;
  if (std::abs(segments.stride) > INT32_MAX / warp_.width) return;

  std::vector<int64_t> leaders(warp_.width);
  std::vector<int64_t> distances(warp_.width);
  for (int lane = 0; lane < warp_.width; ++lane) {
    leaders[lane] = lane - lane % segments.lanes;
    distances[lane] = lane % segments.lanes * segments.stride;
  }
  const Operand expected =
      e_.binary("add", e_.shuffle(offsets, leaders), constant_vector(offsets.element(), distances));
  const Operand differs = e_.compare("ne", offsets, expected);
  const Label otherwise = e_.label();
  e_.jump_if(warp_.is_full ? e_.any(differs) : any_active(differs), otherwise);
  // The test must not have passed by wrapping round.
  if (offsets.element() == Element::I32)
    e_.jump_if(e_.compare("ugt", site.limit.count, i64(INT32_MAX)), otherwise);
  const Operand first = e_.resize(e_.extract(offsets, i32(0)), Element::I64, true);
  if (is_run) consecutive(site, first);
  else if (is_strided) strided(site, first, segments.stride, otherwise);
  else segmented(site, offsets, segments, otherwise);
  if (!is_run)
    warp_.applied(site.instr, "strides", {"where a test finds a pattern in the indices, there is no gather"});
  e_.jump(site.done);
  e_.place(otherwise);
}

// Separate loads beat the gather instructions of most CPUs, and work for every width.
void Memory::gather(const Site& site, const Operand& offsets, bool unrolls) {
  const Operand spilled = warp_.spill(
      warp_.is_full ? offsets : e_.select(warp_.mask_lanes(), offsets, constant(offsets.shape, 0)));
  const Element stored = stored_element(site.element);
  const auto load_lane = [&](const Operand& lane) {
    const Operand offset =
        e_.load_volatile({offsets.element()}, warp_.lane_address(spilled, offsets.element(), lane));
    return e_.load({stored}, address(site, e_.cast("zext", offset, Element::I64)));
  };
  if (!unrolls) return set_loaded(site, warp_.map_lanes(stored, load_lane));
  Operand loaded{{stored, warp_.width}, "poison"};
  for (int lane = 0; lane < warp_.width; ++lane) {
    prefetcher_.next_warp(site.instr, lane);
    loaded = e_.insert(loaded, load_lane(i32(lane)), i32(lane));
  }
  set_loaded(site, loaded);
}

void Memory::scatter(const Site& site, const Operand& offsets, bool unrolls) {
  const Element width = offsets.element();
  const Operand spilled = warp_.spill(offsets);
  const auto reload = [&](Element element, const Operand& lane) {
    return e_.load_volatile({element}, warp_.lane_address(spilled, width, lane));
  };
  if (unrolls && !warp_.structure.is_result_read(site.instr) && !written(site).compare) {
    const Label partial = e_.label();
    e_.jump_if(e_.compare("ne", warp_.mask(), warp_.full_mask()), partial);
    const Warp::LaneArray values = warp_.lane_array(written(site).value);
    for (int lane = 0; lane < warp_.width; ++lane) {
      // One load for two offsets leaves more room for the elements' own loads and stores.
      const Operand word = reload(Element::I64, i32(lane));
      write_lane(site, e_.cast("zext", e_.resize(word, width, false), Element::I64), {values(i32(lane)), {}});
      if (width == Element::I32)
        write_lane(site, e_.binary("lshr", word, i64(32)), {values(i32(++lane)), {}});
    }
    e_.jump(site.done);
    e_.place(partial);
  }
  write_lanes(site, [&](const Operand& lane) { return e_.cast("zext", reload(width, lane), Element::I64); });
}

void Memory::write_lanes(const Site& site, const std::function<Operand(const Operand&)>& offset_of) {
  const Written operands = written(site);
  const Warp::LaneArray values = warp_.lane_array(operands.value);
  const Warp::LaneArray compares = operands.compare ? warp_.lane_array(*operands.compare) : nullptr;
  const bool wants_old = warp_.structure.is_result_read(site.instr);
  const Operand olds = wants_old ? e_.variable({site.element, warp_.width}) : Operand{};
  warp_.for_each_lane([&](const Operand& lane) {
    const Operand old = write_lane(site, offset_of(lane),
                                   {values(lane), compares ? std::optional(compares(lane)) : std::nullopt});
    if (wants_old) e_.store(old, warp_.lane_address(olds, site.element, lane));
  });
  if (wants_old) warp_.set(*site.instr.results[0], e_.load_volatile({site.element, warp_.width}, olds));
}

// Whether the site's offsets still lie, one after the other, where `index` has loaded them.
bool Memory::is_just_loaded(const Site& site, const Instr& index) const {
  const Instr* parent = warp_.structure.parent(index);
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
void Memory::update_through(const Site& site, const Instr& index) {
  const Container& indices = containers_.of(index);
  const DType dtype = index.results[0]->dtype();
  const Operand first = warp_.base(*index.args[kOffset]);
  const Label otherwise = e_.label();
  e_.jump_if(e_.compare("uge", first, indices.readable.warp_starts), otherwise, Odds::Unlikely);
  const Operand start = warp_.lane_address(indices.start, element_of(dtype), first);
  const Written operands = written(site);
  if (operands.compare) return e_.place(otherwise);
  const Operand rest = e_.variable({Element::I32});
  const Label out_of_range = e_.label();
  for (int lane = 0; lane < warp_.width; ++lane) {
    const Operand loaded =
        e_.load({element_of(dtype)}, warp_.lane_address(start, element_of(dtype), i32(lane)));
    const Operand offset = e_.resize(loaded, Element::I64, is_signed(dtype));
    e_.store(e_.binary("and", i32(~uint32_t{0} << lane), warp_.full_mask()), rest);
    e_.jump_if(e_.compare("uge", offset, site.limit.count), out_of_range, Odds::Unlikely);
    write_lane(site, offset, {e_.extract(operands.value, i32(lane)), {}});
  }
  e_.jump(site.done);
  e_.place(out_of_range);
  warp_.call_back(site.instr, e_.load({Element::I32}, rest));
  e_.jump(site.done);
  e_.place(otherwise);
}

}  // namespace pypto::jit
