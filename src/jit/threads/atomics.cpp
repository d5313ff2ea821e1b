// The part of `Memory` that computes atomics, or logs them.
#include "interp/atomic_log.h"
#include "jit/lanes.h"
#include "jit/threads/memory.h"
#include "ops/simt/updates.h"

namespace pypto::jit {

Operand Memory::combined(const Site& site, const Operand& old, const Written& operands) {
  const AtomicKind kind = atomic_kind(site.instr);
  const DType dtype = site.instr.args[kContainer]->dtype();
  const Operand& value = operands.value;
  if (const LaneKernel* kernel = combining_kernel(kind, dtype)) {
    const InlineLanes& lanes = *find_inline_lanes(*kernel);
    const Operand result = lanes.emit(dtype, std::array{old, value});
    return lanes.makes_canonical_nans ? canonical(result, dtype) : result;
  }
  if (kind == AtomicKind::Exch) return value;
  if (operands.compare) {
    const auto bits_of = [&](const Operand& a) {
      return e_.cast("bitcast", a, integer_element(bits(a.element())));
    };
    return e_.select(e_.compare("eq", bits_of(old), bits_of(*operands.compare)), value, old);
  }
  const Operand one = constant(old.shape, 1);
  if (kind == AtomicKind::Inc)
    return e_.select(e_.compare("uge", old, value), constant(old.shape, 0), e_.binary("add", old, one));
  return e_.intrinsic("umin", {e_.binary("sub", old, one), value});
}

Operand Memory::write_lane(const Site& site, const Operand& offset, const Written& operands) {
  const Operand element = address(site, offset);
  if (site.op == ThreadOp::Store) {
    e_.store(to_stored(e_, operands.value), element);
    return {};
  }
  Operand old = e_.load({site.element}, element);
  e_.store(combined(site, old, operands), element);
  return old;
}

void Memory::update_run(const Site& site, const Operand& first) {
  const Operand start = address(site, first);
  const Operand old = e_.load({site.element, warp_.width}, start);
  e_.store(e_.select(warp_.mask_lanes(), combined(site, old, written(site)), old), start);
  if (warp_.structure.is_result_read(site.instr)) warp_.set(*site.instr.results[0], old);
}

// All lanes add integers to one element.
void Memory::add_up(const Site& site, const Operand& offset) {
  e_.jump_if(e_.compare("uge", offset, site.limit.count), site.out_of_range, Emitter::Odds::Unlikely);
  const Shape total{site.element};
  const Operand terms = e_.select(warp_.mask_lanes(), written(site).value, constant(total, 0));
  write_lane(site, offset, {e_.intrinsic("vector.reduce.add", {terms.shape}, &total, {terms}), {}});
}

void Memory::update_under_lock(const Site& site) {
  using Call = Updates<int32_t>;
  const DType dtype = site.instr.args[kContainer]->dtype();
  const Element offset_width = warp_.width_for(warp_.analysis.range_at(site.instr, kOffset));
  const Operand offsets = e_.broadcast(warp_.get(*site.instr.args[kOffset], offset_width), warp_.width);
  const Operand misalignment =
      e_.binary("and", e_.cast("ptrtoint", site.container.start, Element::I64), i64(width(dtype) - 1));
  for (const Operand& unfit :
       {any_active(e_.compare("uge", offsets, e_.resize(site.limit.narrow_count, offset_width, false))),
        e_.compare("ne", misalignment, i64(0))})
    e_.jump_if(unfit, site.out_of_range, Emitter::Odds::Unlikely);

  const Written operands = written(site);
  const Operand call = e_.variable({Element::I8, sizeof(Call)});
  const Operand null = constant({Element::Pointer}, 0);
  const bool wants_old = warp_.structure.is_result_read(site.instr);
  const Operand previous = wants_old ? e_.variable({site.element, warp_.width}) : null;
  const auto set = [&](size_t member, const Operand& value) {
    e_.store(value, e_.offset(call, static_cast<int64_t>(member)));
  };
  set(offsetof(Call, kind), constant({Element::I8}, static_cast<uint64_t>(atomic_kind(site.instr))));
  set(offsetof(Call, dtype), constant({Element::I8}, static_cast<uint64_t>(dtype)));
  set(offsetof(Call, lanes), warp_.mask());
  set(offsetof(Call, start), site.container.start);
  set(offsetof(Call, offsets), warp_.spill(e_.resize(offsets, Element::I32, false)));
  set(offsetof(Call, operands), warp_.spill(e_.broadcast(operands.value, warp_.width)));
  set(offsetof(Call, compares),
      operands.compare ? warp_.spill(e_.broadcast(*operands.compare, warp_.width)) : null);
  set(offsetof(Call, previous), previous);
  set(offsetof(Call, count), site.limit.count);
  const Operand update = warp_.context_member(Element::Pointer, offsetof(ThreadContext, update));
  e_.statement({"call void ", update.text, "(", call, ")"});
  if (wants_old) warp_.set(*site.instr.results[0], e_.load({site.element, warp_.width}, previous));
}

// Without `offsets`, the lanes' elements follow each other from `start`.
void Memory::log(const Site& site, const Operand& start, const Operand* offsets) {
  using Entry = AtomicLog::Entry;
  constexpr Shape kWord{Element::I32};
  const Operand log = warp_.context_member(Element::Pointer, offsetof(ThreadContext, log));
  const auto member = [&](const Operand& object, size_t offset) {
    return e_.offset(object, static_cast<int64_t>(offset));
  };
  const auto item = [&](size_t array, const Operand& index, size_t bytes) {
    return e_.offset(member(log, array), e_.binary("mul", e_.cast("zext", index, Element::I64),
                                                   i64(static_cast<int64_t>(bytes))));
  };
  const Operand size = e_.load(kWord, member(log, offsetof(AtomicLog, size)));
  const Operand used = e_.load(kWord, member(log, offsetof(AtomicLog, operand_bytes)));
  const DType dtype = site.instr.args[kContainer]->dtype();
  const AtomicKind kind = atomic_kind(site.instr);
  const int64_t bytes = warp_.width * width(dtype);
  static_assert(sizeof(Entry::kind) == 1 && offsetof(Entry, dtype) == offsetof(Entry, kind) + 1);
  const Operand tag =
      constant({Element::I16}, static_cast<uint64_t>(kind) | static_cast<uint64_t>(dtype) << 8);
  const Operand null = constant({Element::Pointer}, 0);
  const Operand is_run = offsets == nullptr && combining_kernel(kind, dtype) != nullptr
                             ? e_.compare("eq", warp_.mask(), warp_.full_mask())
                             : i1(false);
  if (offsets == nullptr) prefetcher_.logged_run(site.instr, start);
  e_.store(e_.broadcast(written(site).value, warp_.width), item(offsetof(AtomicLog, operands), used, 1));
  e_.store(e_.binary("add", used, i32(bytes)), member(log, offsetof(AtomicLog, operand_bytes)));
  const Operand end_of_run = member(log, offsetof(AtomicLog, end_of_run));
  const Operand tag_of_run = member(log, offsetof(AtomicLog, tag_of_run));
  const Operand follows = e_.binary("and", e_.compare("eq", e_.load(null.shape, end_of_run), start),
                                    e_.compare("eq", e_.load(tag.shape, tag_of_run), tag));
  e_.store(e_.select(is_run, e_.offset(start, bytes), null), end_of_run);

  const Label entered = e_.label();
  const Label is_full = e_.label();
  const Label has_room = e_.label();
  e_.jump_if(e_.binary("and", is_run, follows), entered);
  const Operand entry = item(offsetof(AtomicLog, entries), size, sizeof(Entry));
  e_.store(start, member(entry, offsetof(Entry, start)));
  e_.store(offsets != nullptr ? site.limit.count : i64(0), member(entry, offsetof(Entry, count)));
  e_.store(e_.select(is_run, i32(0), warp_.mask()), member(entry, offsetof(Entry, lanes)));
  e_.store(used, member(entry, offsetof(Entry, first_operand)));
  e_.store(tag, member(entry, offsetof(Entry, kind)));
  e_.store(tag, tag_of_run);
  if (offsets != nullptr) {
    e_.store(e_.resize(*offsets, Element::I32, false),
             item(offsetof(AtomicLog, offsets), size, kWarpSize * sizeof(int32_t)));
  }
  e_.store(e_.binary("add", size, i32(1)), member(log, offsetof(AtomicLog, size)));
  e_.jump_if(e_.compare("eq", size, i32(AtomicLog::kCapacity - 1)), is_full, Emitter::Odds::Unlikely);
  e_.place(entered);
  e_.jump_if(e_.compare("slt", used, i32(AtomicLog::kOperandCapacity - bytes)), has_room,
             Emitter::Odds::Likely);
  e_.place(is_full);
  const Operand apply = e_.load({Element::Pointer}, member(log, offsetof(AtomicLog, when_full)));
  e_.statement({"call void ", apply.text, "(", log, ")"});
  e_.place(has_room);
}

}  // namespace pypto::jit
