#include "jit/threads/warp.h"

#include <algorithm>
#include <utility>

#include "ir/constants.h"
#include "jit/lanes.h"
#include "jit/steering.h"

namespace pypto::jit {
namespace {

bool makes_raw_nans(const Instr* instr) {
  const InlineLanes* lanes =
      instr != nullptr && instr->lanes != nullptr ? find_inline_lanes(*instr->lanes) : nullptr;
  return lanes != nullptr && lanes->makes_canonical_nans;
}

}  // namespace

Element stored_element(Element element) { return element == Element::I1 ? Element::I8 : element; }

Operand to_stored(Emitter& e, const Operand& value) {
  return e.cast("zext", value, stored_element(value.element()));
}

Operand from_stored(Emitter& e, const Operand& stored, Element element) {
  return element == Element::I1 ? e.compare("ne", stored, constant(stored.shape, 0)) : stored;
}

Warp::Warp(const Code& code, const Structure& structure, const DivergenceAnalysis& analysis,
           NativeThreads& details, std::set<opt::Remark>& remarks)
    : code(code),
      structure(structure),
      analysis(analysis),
      width(analysis.width()),
      count(ceil_div(block_shape(code.function).threads(), width)),
      call_backs(e, code),
      mask_slot{e.variable({Element::I32}), {Element::I32}},
      index_slot(e.variable({Element::I32})),
      remarks(remarks),
      details_(details) {}

bool Warp::has_raw_nans(const Value& value) {
  if (value.role != Role::Variable) {
    const Instr* made = value.producer;
    return made != nullptr && made->op->has(Trait::Copies) ? has_raw_nans(*made->args[0])
                                                           : makes_raw_nans(made);
  }
  // NaNs may stay raw only where no other path brings one whose bits must be kept.
  const auto may_leave_raw = [](const Instr* assign) {
    const Value& assigned = *assign->args[1];
    return makes_raw_nans(assigned.producer) || (assigned.is_constant() && assigned.real == assigned.real);
  };
  const auto [entry, is_new] = raw_nans_.try_emplace(&value);
  if (is_new)
    entry->second =
        is_float(value.dtype()) && std::ranges::all_of(structure.occurrences(value).writes, may_leave_raw);
  return entry->second;
}

const Warp::Slot& Warp::slot(const Value& value) {
  auto& slots = is_serial() ? lane_slots_ : slots_;
  if (const auto found = slots.find(&value); found != slots.end()) return found->second;
  Shape shape{element_of(value.dtype())};
  if (form(value) == Form::Affine) shape.element = Element::I64;
  if (form(value) == Form::Varying) {
    shape = {shape.element == Element::I64 ? width_for(analysis.fact(value).range) : shape.element, width};
  }
  if (bits(shape.element) < bits(element_of(value.dtype())) && value.producer != nullptr)
    applied(*value.producer, "ranges", {"an INT64 is held in 32 bits"});
  return slots[&value] = {e.variable(shape), shape};
}

Operand Warp::get(const Value& value, Element element) {
  const bool is_narrowed = bits(value.dtype()) == 64;
  const Operand held = value.is_constant() ? constant({element_of(value.dtype())}, encoded(value))
                                           : e.load(slot(value).shape, slot(value).address);
  Operand resized = e.resize(held, element, is_signed(value.dtype()) || is_narrowed);
  if (form(value) != Form::Affine) return resized;
  return e.binary("add", resized, constant_vector(element, sequence(width, 0, analysis.fact(value).stride)));
}

Operand Warp::get_exact(const Value& value) {
  return has_raw_nans(value) ? canonical(get(value), value.dtype()) : get(value);
}

Operand Warp::get_exact_behind_test(const Value& value) {
  return has_raw_nans(value) && value.dtype() == DType::Fp32 ? canonical_behind_test(get(value))
                                                             : get_exact(value);
}

Operand Warp::base(const Value& value) {
  return form(value) == Form::Affine ? e.load({Element::I64}, slot(value).address) : get(value, Element::I64);
}

void Warp::set(const Value& value, Operand operand) {
  const Slot& target = slot(value);
  // Lanes may agree without the operands showing it.
  if (operand.is_vector() && target.shape.lanes == 0) operand = e.extract(operand, lowest_lane(mask()));
  e.store(e.broadcast(e.resize(operand, target.shape.element, true), target.shape.lanes), target.address);
  refresh_loose(value);
}

const Operand* Warp::loose_copy(const Value& value) {
  const bool is_moved =
      value.role == Role::Variable || (value.producer != nullptr && value.producer->op->has(Trait::Copies));
  if (!is_moved || !is_float(value.dtype()) || form(value) != Form::Varying || has_raw_nans(value))
    return nullptr;
  const auto [entry, is_new] = loose_copies_.try_emplace(&value);
  if (is_new) entry->second = e.variable(slot(value).shape);
  return &entry->second;
}

void Warp::refresh_loose(const Value& value) {
  if (const Operand* copy = loose_copy(value)) e.store(get(value), *copy);
}

Operand Warp::get_loose(const Value& value) {
  const Operand* copy = loose_copy(value);
  return copy != nullptr ? e.load(slot(value).shape, *copy) : get(value);
}

void Warp::assign(const Value& to, const Value& from, bool is_masked) {
  if (form(to) == Form::Affine) return set(to, base(from));
  const Slot& target = slot(to);
  const Operand value = has_raw_nans(to) ? get_loose(from) : get_exact(from);
  const Operand loose = get_loose(from);
  const Operand* const copy = loose_copy(to);
  const auto put = [&](const Operand& exact_lanes, const Operand& loose_lanes) {
    set(to, exact_lanes);
    if (copy != nullptr) e.store(e.broadcast(loose_lanes, width), *copy);
  };
  if (!is_masked || is_full || form(to) == Form::Uniform) return put(value, loose);

  const Operand old = e.load(target.shape, target.address);
  const Label done = e.label();
  if (Target().isa == Isa::avx2) {
    // Spreading the mask over the lanes is slow, and in a loop each trip would wait for it.
    put(value, loose);
    e.jump_if(e.compare("eq", mask(), full_mask()), done);
  }
  set(to, e.select(mask_lanes(), e.resize(value, target.shape.element, true), old));
  e.place(done);
}

Operand Warp::mask_lanes() {
  if (is_full || Target().isa == Isa::avx512)
    return e.bitcast(e.resize(mask(), integer_element(width), false), {Element::I1, width});
  // Without mask registers, LLVM would take the bits out one by one.
  std::vector<int64_t> lane_bits(width);
  for (int lane = 0; lane < width; ++lane) lane_bits[lane] = int64_t{1} << lane;
  const Operand own = constant_vector(Element::I32, lane_bits);
  return e.compare("eq", e.binary("and", mask(), own), own);
}

Operand Warp::mask() {
  if (serial_lane_) return e.binary("shl", i32(1), *serial_lane_);
  return is_full ? full_mask() : e.load(mask_slot.shape, mask_slot.address);
}

Operand Warp::lowest_lane(const Operand& bits) {
  return e.intrinsic("cttz", {bits.shape}, &bits.shape, {bits, i1(true)});
}

Operand Warp::highest_lane(const Operand& bits) {
  return e.binary("sub", i32(kWarpSize - 1),
                  e.intrinsic("ctlz", {bits.shape}, &bits.shape, {bits, i1(true)}));
}

Operand Warp::context_member(Element element, size_t offset) {
  return e.load({element}, e.offset(call_backs.facts(), static_cast<int64_t>(offset)));
}

Operand Warp::window_member(const Value& parameter, Element element, size_t offset) {
  const std::vector<Value*>& parameters = code.function.parameters;
  const size_t number = std::ranges::find(parameters, &parameter) - parameters.begin();
  return e.load({element}, e.offset(context_member(Element::Pointer, offsetof(ThreadContext, windows)),
                                    static_cast<int64_t>(number * sizeof(Window) + offset)));
}

Operand Warp::bits_of(const Operand& flags) {
  if (!flags.is_vector()) return e.resize(flags, Element::I32, true);
  if (Target().isa != Isa::avx2) return e.resize(e.bitmask(flags), Element::I32, false);
  Operand bits = i32(0);
  int first = 0;
  for (const Operand& words : flags_as_words(flags)) {
    const Operand part = e.resize(e.bitmask(e.compare("slt", words, i32(0))), Element::I32, false);
    bits = e.binary("or", bits, e.binary("shl", part, i32(std::exchange(first, first + words.lanes()))));
  }
  return bits;
}

bool Warp::counts_lanes(const Value& value, const Interval& range) const {
  return form(value) == Form::Affine && analysis.fact(value).stride == 1 &&
         range.within({-kFarAway, kFarAway});
}

Operand Warp::lanes_below(const Operand& base, const Operand& limit) {
  const Operand room = e.binary("sub", e.intrinsic("smax", {limit, base}), base);
  const Operand others = e.binary("shl", i64(-1), e.intrinsic("umin", {room, i64(kWarpSize)}));
  return e.invert(e.resize(others, Element::I32, false));
}

void Warp::call_back(const Instr& instr, const Operand& lanes) {
  using Packed = NativeThreads::Packed;
  std::vector<Packed>& packed = details_.packed_operands[&instr] = {};
  // The step runs on a whole warp of the language.
  const Operand thread = e.binary("mul", index(), i32(width));
  const Operand first = width == kWarpSize ? i32(0) : e.binary("and", thread, i32(kWarpSize - 1));
  const Operand active = e.binary("shl", lanes, first);
  std::unordered_set<const Value*> seen;
  for (const Value* arg : instr.args) {
    if (arg == nullptr || !arg->is(Kind::Scalar) || arg->role == Role::Constant ||
        arg->role == Role::Parameter || !seen.insert(arg).second)
      continue;
    Operand held = is_float(arg->dtype()) ? get_exact(*arg) : e.load(slot(*arg).shape, slot(*arg).address);
    const int64_t stride = analysis.fact(*arg).stride;
    if (form(*arg) == Form::Affine)
      held = e.binary("sub", held, e.binary("mul", e.cast("zext", first, Element::I64), i64(stride)));
    e.store(to_stored(e, held),
            held.is_vector() ? lane_address(cell(*arg), held.element(), first) : cell(*arg));
    if (form(*arg) == Form::Affine) packed.push_back({arg, Packed::Form::Affine, stride});
    else if (form(*arg) == Form::Uniform) packed.push_back({arg, Packed::Form::Uniform});
    else if (held.element() != element_of(arg->dtype())) packed.push_back({arg, Packed::Form::Narrowed});
  }
  call_backs.run_step(instr, active, width == kWarpSize ? index() : e.binary("udiv", thread, i32(kWarpSize)));
  for (const Value* result : instr.results) {
    const Element element = element_of(result->dtype());
    const Element stored = stored_element(element);
    // Volatile, or LLVM merges it with the load that it stands in for, which then cannot be an operand.
    const Operand value =
        form(*result) == Form::Uniform
            ? e.load_volatile({stored}, lane_address(cell(*result), stored, lowest_lane(active)))
            : e.load({stored, width}, lane_address(cell(*result), stored, first));
    set(*result, from_stored(e, value, element));
  }
}

Operand Warp::spill(const Operand& vector) {
  const Operand stored = to_stored(e, vector);
  const Operand address = e.variable(stored.shape);
  e.store(stored, address, kWarpSize);
  return address;
}

Operand Warp::lane_address(const Operand& spilled, Element element, const Operand& lane) {
  return e.emit({Element::Pointer, lane.lanes()},
                {"getelementptr ", Shape{stored_element(element)}, ", ", spilled, ", ", lane});
}

Warp::LaneArray Warp::lane_array(const Operand& value) {
  if (!value.is_vector()) return [value](const Operand& /*lane*/) { return value; };
  return [this, element = value.element(), spilled = spill(value)](const Operand& lane) {
    return from_stored(e, e.load_volatile({stored_element(element)}, lane_address(spilled, element, lane)),
                       element);
  };
}

Operand Warp::map_lanes(Element element, const LaneArray& compute) {
  constexpr int kLanesPerTrip = 2;
  const Operand results = e.variable({element, width});
  const Operand next = e.variable({Element::I64});
  const Label head = e.label();
  e.store(i64(0), next);
  e.place(head);
  const Operand first = e.load({Element::I64}, next);
  for (int i = 0; i < kLanesPerTrip; ++i) {
    const Operand lane = e.binary("add", first, i64(i));
    e.store(compute(lane), lane_address(results, element, lane));
  }
  e.store(e.binary("add", first, i64(kLanesPerTrip)), next);
  e.jump_if(e.compare("ne", first, i64(width - kLanesPerTrip)), head);
  return e.load({element, width}, results);
}

Warp::LaneLoop Warp::begin_lane_loop() {
  LaneLoop loop{e.variable({Element::I32}), {}, e.label()};
  e.store(mask(), loop.remaining);
  e.place(loop.head);
  loop.lane = lowest_lane(e.load({Element::I32}, loop.remaining));
  return loop;
}

void Warp::end_lane_loop(const LaneLoop& loop) {
  const Operand lanes = e.load({Element::I32}, loop.remaining);
  const Operand rest = e.binary("and", lanes, e.binary("sub", lanes, i32(1)));
  e.store(rest, loop.remaining);
  e.jump_if(e.compare("ne", rest, i32(0)), loop.head);
}

std::vector<Warp::LiveValue> Warp::spill_live_values(const Instr& loop) {
  std::vector<LiveValue> live_values;
  std::vector<const Value*> mentioned;
  std::unordered_set<const Value*> seen;
  std::unordered_set<const Value*> written;
  const auto note = [&](const Instr& instr) {
    for (const Value* arg : instr.args) {
      if (arg != nullptr && arg->is(Kind::Scalar) && !arg->is_constant() && seen.insert(arg).second)
        mentioned.push_back(arg);
    }
    written.insert(defined_by(instr).begin(), defined_by(instr).end());
  };
  note(loop);
  walk(loop.regions[0], note);
  for (const Value* value : mentioned) {
    // An invariant is computed before the loop, wherever it is written.
    const bool is_assigned = !analysis.fact(*value).invariant && written.contains(value);
    if (is_assigned && (value->role != Role::Variable || structure.is_local_to(*value, loop))) continue;
    // Each lane of a variable gets its own copy to assign, however uniform it is.
    const Operand before = is_assigned ? e.broadcast(get(*value), width) : get(*value);
    live_values.push_back({value, before, before.is_vector() ? spill(before) : Operand{}, is_assigned});
  }
  return live_values;
}

void Warp::enter_lane(const std::vector<LiveValue>& live_values, const Operand& lane) {
  was_full_ = std::exchange(is_full, false);
  serial_lane_ = lane;
  for (const LiveValue& live : live_values) {
    const Element element = live.before.element();
    set(*live.value,
        live.before.is_vector()
            ? from_stored(e, e.load({stored_element(element)}, lane_address(live.spilled, element, lane)),
                          element)
            : live.before);
  }
}

void Warp::leave_lane(const std::vector<LiveValue>& live_values, const Operand& lane) {
  for (const LiveValue& live : live_values) {
    if (live.is_assigned)
      e.store(to_stored(e, get(*live.value)), lane_address(live.spilled, live.before.element(), lane));
  }
  serial_lane_.reset();
  is_full = was_full_;
}

void Warp::reload_live_values(const std::vector<LiveValue>& live_values) {
  for (const LiveValue& live : live_values) {
    if (!live.is_assigned) continue;
    const Value& value = *live.value;
    const Element element = live.before.element();
    Operand lanes = from_stored(e, e.load({stored_element(element), width}, live.spilled), element);
    if (form(value) == Form::Affine) {
      const Operand offsets = constant_vector(Element::I64, sequence(width, 0, analysis.fact(value).stride));
      lanes = e.binary("sub", e.resize(lanes, Element::I64, is_signed(value.dtype())), offsets);
    }
    set(value, lanes);
  }
}

}  // namespace pypto::jit
