#include "jit/registers/body.h"

#include <algorithm>

#include "ir/control.h"
#include "ops/scalar/lanes.h"

namespace pypto::jit {
namespace registers {
namespace {

// Longer loop bodies are not worth compiling twice.
constexpr size_t kMaxDoubledInstructions = 400;
// In the unit of Tile operations, which count elements.
constexpr int64_t kWorkPerInstruction = 16;

std::map<std::string_view, Inliner>& inliners() {
  static std::map<std::string_view, Inliner> table;
  return table;
}

}  // namespace

Inliners::Inliners(std::initializer_list<std::pair<std::string_view, Inliner>> entries) {
  inliners().insert(entries.begin(), entries.end());
}

Body::Body(const Code& code)
    : values(e, code),
      code_(code),
      call_backs_(e, code),
      prefetcher_(e, e.offset(call_backs_.facts(), offsetof(RegisterFacts, prefetches))) {
  ub = e.load({Element::Pointer}, e.offset(call_backs_.facts(), offsetof(RegisterFacts, ub)), 8);
  take_tiles();
  std::map<const Value*, std::vector<const Instr*>> makers;
  survey(code.function.body, {}, makers);
}

void Body::take_tiles() {
  const std::vector<Value*>& parameters = code_.function.parameters;
  const Operand windows = e.offset(call_backs_.facts(), offsetof(RegisterFacts, windows));
  for (const Value* parameter : parameters) {
    if (!parameter->is(Kind::Tile)) continue;
    tile_addresses_.emplace(parameter, tile_address(parameter));
    windows_.emplace(parameter, e.offset(windows, std::ssize(windows_) * int64_t{sizeof(UbWindow)}));
  }
  details->has_windows =
      Target::enables("elision") && parameters.size() <= 64 && windows_.size() <= RegisterFacts::kMaxWindows;
  walk(code_.function.body, [&](const Instr& instr) {
    for (size_t i = 0; details->has_windows && i < instr.args.size(); ++i) {
      if (instr.args[i] == nullptr || !instr.args[i]->is(Kind::Tile)) continue;
      const auto found = std::ranges::find(parameters, instr.args[i]);
      details->has_windows = found != parameters.end();
      if (!details->has_windows) return;
      const uint64_t bit = uint64_t{1} << (found - parameters.begin());
      const Use use = instr.op->params[i].use;
      if (use == Use::Writes) details->tiles.written |= bit;
      if (use == Use::Reads || use == Use::Updates) details->tiles.read |= bit;
    }
  });
}

bool Body::may_stream_to(const Value* tile) const {
  if (!details->has_windows) return false;
  const std::vector<Value*>& parameters = code_.function.parameters;
  return ((details->tiles.read >> (std::ranges::find(parameters, tile) - parameters.begin())) & 1) == 0;
}

// `around` are the enclosing constructs, and `makers` has those of each value that is written once.
void Body::survey(const Region& region, const std::vector<const Instr*>& around,
                  std::map<const Value*, std::vector<const Instr*>>& makers) {
  for (const Instr* instr : region) {
    for (const Value* arg : instr->args) {
      if (!is_tracked(arg)) continue;
      for (const Instr* construct : makers[arg]) {
        if (std::ranges::count(around, construct) == 0) constructs_[construct].escaping.insert(arg);
      }
    }
    std::vector<const Instr*> inner = around;
    if (!instr->regions.empty()) inner.push_back(instr);
    for (const Instr* outer : inner) {
      Construct& construct = constructs_[outer];
      construct.has_loop |= outer != instr && is_loop(*instr);
      construct.has_exit |= instr->op == &kExit;
      for (const Value* value : defined_by(*instr)) {
        if (!is_tracked(value)) continue;
        construct.written.insert(value);
        if (value->role == Role::Result) makers[value] = inner;
        else construct.escaping.insert(value);
      }
    }
    for (const Region& nested : instr->regions) survey(nested, inner, makers);
  }
}

Translation Body::translate() {
  for (const Instr* instr : code_.function.body) emit(*instr);
  prefetcher_.finish();
  call_backs_.finish();
  return {e.finish(), details};
}

Operand Body::tile_address(const Value* tile) {
  if (const auto found = tile_addresses_.find(tile); found != tile_addresses_.end()) return found->second;
  const Operand cell = values.cell(tile);
  const Operand descriptor =
      e.offset(e.offset(cell, offsetof(TileCell, own)), e.load({Element::I64}, cell, 8));
  return e.load({Element::I64}, e.offset(descriptor, offsetof(Tile, address)), 8);
}

void Body::call_back(const Instr& instr) {
  for (const Value* arg : instr.args) {
    if (is_tracked(arg)) values.write_cell(arg);
  }
  // An operation may read the register that it writes.
  for (const Value* result : instr.results) {
    if (is_tracked(result) && result->role == Role::Variable) values.write_cell(result);
  }
  call_backs_.run_step(instr);
  for (const Value* result : defined_by(instr)) {
    if (is_tracked(result)) values.read_cell(result);
  }
}

Label Body::rehearse_unless(const Operand& fine, const Instr& load) {
  const Label rest = e.label();
  e.jump_if(fine, rest, Emitter::Odds::Likely);
  const Values::Known before = values.known;
  for (const Value* arg : load.args) {
    if (is_tracked(arg)) values.write_cell(arg);
  }
  call_backs_.run_step(load);
  values.known = before;
  return rest;
}

Label Body::call_back_unless(const Operand& fine, const Instr& instr) {
  const Label usual = e.label();
  const Label done = e.label();
  // What only one of the paths has fetched would not be known after them.
  for (const Value* arg : instr.args) {
    if (is_tracked(arg)) values.fetch(arg);
  }
  e.jump_if(fine, usual, Emitter::Odds::Likely);
  const Values::Known before = values.known;
  call_back(instr);
  e.jump(done);
  values.known = before;
  e.place(usual);
  return done;
}

void Body::emit(const Instr& instr) {
  if (instr.op->has(Trait::OnlyObserved)) return;
  if (!instr.regions.empty()) return emit_construct(instr);
  if (instr.op == &kExit) {
    values.save(constructs_.at(instr.target).escaping);
    return e.jump(constructs_.at(instr.target).end);
  }
  if (!emit_inline(instr)) call_back(instr);
}

bool Body::emit_inline(const Instr& instr) {
  const auto found = inliners().find(instr.op->run == run_scalar_lanes ? kScalarLanes : instr.op->spelling());
  return found != inliners().end() && Target::enables("inlining") && found->second(*this, instr);
}

void Body::emit_construct(const Instr& instr) {
  Construct& construct = constructs_.at(&instr);
  construct.end = e.label();
  if (instr.op == &kFor) return emit_for(instr);
  const Operand condition = instr.op == &kIf ? values.scalar(instr.args[0]) : i1(true);
  values.save(construct.written);
  values.forget(construct.written);
  const Label first = e.label();
  if (instr.op == &kIf) {
    const Label otherwise = e.label();
    e.branch(condition, first, otherwise);
    e.place(otherwise);
    emit_region(instr, 1);
    e.jump(construct.end);
  }
  e.place(first);
  emit_region(instr, 0);
  if (instr.op == &kLoop) {
    call_backs_.tick();
    e.jump(first);
  }
  e.place(construct.end);
}

void Body::emit_region(const Instr& construct, size_t index) {
  const Values::Known before = values.known;
  for (const Instr* instr : construct.regions[index]) emit(*instr);
  values.save(constructs_.at(&construct).escaping);
  values.known = before;
}

// The registers whose NaNs can stay loose from one trip to the next.
ValueSet Body::loose_accumulators(const Instr& loop) {
  ValueSet loose;
  if (constructs_.at(&loop).has_exit) return loose;
  for (const Value* value : constructs_.at(&loop).written) {
    if (value->is(Kind::Register) && !values.saved_loose.contains(value) &&
        values.data(value).loose == value->dtype())
      loose.insert(value);
  }
  walk(loop.regions[0], [&](const Instr& instr) {
    if (leaves_canonical_nans(instr)) return;
    for (const Value* value : defined_by(instr)) loose.erase(value);
  });
  return loose;
}

void Body::emit_trip(const Instr& loop, const Operand& counter, const Values::Known& before) {
  if (!constructs_.at(&loop).has_loop) prefetcher_.work(std::ssize(loop.regions[0]) * kWorkPerInstruction);
  values.known = before;
  values.set(loop.results[0], Data{counter});
  emit_region(loop, 0);
}

// The trip that was tested and the further ones that its test covers. Returns the counter of the last.
Operand Body::emit_usual_trips(const Instr& loop, const Operand& first, const Values::Known& before) {
  const Operand further = trip.begin(*this);
  if (further == i64(0)) {
    emit_trip(loop, first, before);
    return first;
  }
  const Operand step = values.scalar(loop.args[2]);
  const auto counter_at = [&](const Operand& index) {
    return e.binary("add", first, e.binary("mul", index, step));
  };
  const Operand index = e.variable({Element::I64});
  e.store(i64(0), index);
  const Label again = e.label();
  e.place(again);
  trip.index = e.load({Element::I64}, index);
  emit_trip(loop, counter_at(trip.index), before);
  e.store(e.binary("add", trip.index, i64(1)), index);
  e.jump_if(e.compare("ne", trip.index, further), again, Emitter::Odds::Likely);
  call_backs_.count_trip(e.resize(further, Element::I32, false));
  return counter_at(further);
}

void Body::emit_for(const Instr& loop) {
  const Construct& construct = constructs_.at(&loop);
  const Region& region = loop.regions[0];
  const Operand start = values.scalar(loop.args[0]);
  const Operand stop = values.scalar(loop.args[1]);
  const Operand step = values.scalar(loop.args[2]);
  const auto in_range = [&](const Operand& counter) {
    return e.select(e.compare("sgt", step, i64(0)), e.compare("slt", counter, stop),
                    e.binary("and", e.compare("slt", step, i64(0)), e.compare("sgt", counter, stop)));
  };

  const ValueSet loose = loose_accumulators(loop);
  values.saved_loose.insert(loose.begin(), loose.end());
  values.save(construct.written);
  values.forget(construct.written);
  const Values::Known before = values.known;

  const Operand variable = e.variable({Element::I64});
  const Label head = e.label();
  e.store(start, variable);
  e.branch(in_range(start), head, construct.end);
  e.place(head);
  const Operand counter = e.load({Element::I64}, variable);
  const auto go_on_after = [&](const Operand& last) {
    // From a constant start there are at most 65535 trips.
    if (construct.has_loop || !start.is_constant()) call_backs_.tick();
    else call_backs_.count_trip();
    const Operand next =
        step.text == "1" ? e.binary("add", last, step) : e.intrinsic("sadd.sat", {last, step});
    e.store(next, variable);
    e.branch(in_range(next), head, construct.end);
  };

  if (!construct.has_loop && region.size() <= kMaxDoubledInstructions && Target::enables("usual-trips")) {
    values.set(loop.results[0], Data{counter});
    trip.probe(*this, loop, construct.written);
    if (trip.condition()) {
      const Label unusual = e.label();
      e.jump_if(e.invert(*trip.condition()), unusual, Emitter::Odds::Unlikely);
      go_on_after(emit_usual_trips(loop, counter, before));
      e.place(unusual);
    }
    trip = {};
  }
  emit_trip(loop, counter, before);
  go_on_after(counter);
  values.known = before;
  e.place(construct.end);

  for (const Value* value : loose) {
    values.copy(value, value);
    values.saved_loose.erase(value);
  }
}

}  // namespace registers

std::optional<Translation> translate_registers(const Code& code) { return registers::Body(code).translate(); }

}  // namespace pypto::jit
