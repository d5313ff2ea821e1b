// The state of a warp in generated code: its values, and its active lanes. It may be a half or a quarter of
// one of the language's warps (warp_width.h).
#pragma once

#include <functional>

#include "analysis/threads/divergence.h"
#include "interp/native_threads.h"
#include "jit/translate.h"

namespace pypto::jit {

class Warp {
 public:
  Warp(const Code& code, const Structure& structure, const DivergenceAnalysis& analysis,
       NativeThreads& details, std::set<opt::Remark>& remarks);

  // An optimisation has the name of its switch.
  void applied(const Instr& instr, std::string_view optimisation, Text what) const {
    remarks.insert({instr.location, optimisation, true, cat(what)});
  }
  void declined(const Instr& instr, std::string_view optimisation, Text why) const {
    if (Target::enables(optimisation)) remarks.insert({instr.location, optimisation, false, cat(why)});
  }

  // In a serial loop, code is for one lane, so everything is uniform.
  Form form(const Value& value) const { return is_serial() ? Form::Uniform : analysis.fact(value).form; }
  bool is_serial() const { return serial_lane_.has_value(); }
  bool is_invariant(const Instr& instr) const {
    return instr.results.size() == 1 && analysis.fact(*instr.results[0]).invariant;
  }

  // An instruction's own operands always are. What they were computed from may lie in an outlined part.
  bool is_at_hand(const Value& value) const {
    return value.is_constant() || (is_serial() ? lane_slots_ : slots_).contains(&value);
  }

  // A scalar if it is uniform, else a vector. An integer can be had in another width.
  Operand get(const Value& value) { return get(value, element_of(value.dtype())); }
  Operand get(const Value& value, Element element);
  Operand get_exact(const Value& value);              // with its NaNs canonical
  Operand get_exact_behind_test(const Value& value);  // the same, with a branch in place of most of the work
  Operand get_loose(const Value& value);              // with any bits in its NaNs
  Operand base(const Value& value);                   // of a uniform or affine integer, as INT64
  // Whether its NaNs are only right after `canonical`.
  bool has_raw_nans(const Value& value);
  // The narrowest of 32 and 64 bits that holds an INT64 with this range.
  Element width_for(const Interval& range) const {
    return range.fits(DType::Int32) && !is_serial() ? Element::I32 : Element::I64;
  }

  // Takes what `get` gives, in any width, or the base of an affine value.
  void set(const Value& value, Operand operand);
  // Of a variable or a copy. If `is_masked`, the inactive lanes keep what they have.
  void assign(const Value& to, const Value& from, bool is_masked);
  // The local variable that holds it.
  struct Slot {
    Operand address;
    Shape shape;
  };
  const Slot& slot(const Value& value);
  // After the slot has been restored from memory.
  void refresh_loose(const Value& value);

  // As an i32 with a bit for each lane; never 0.
  Operand mask();
  Operand full_mask() const { return i32((int64_t{1} << width) - 1); }
  Operand mask_lanes();
  void set_mask(const Operand& bits) { e.store(bits, mask_slot.address); }
  Operand index() { return e.load({Element::I32}, index_slot); }
  Operand lowest_lane(const Operand& bits);
  Operand highest_lane(const Operand& bits);
  // From BOOLs, or one BOOL for all, to an i32 like the mask.
  Operand bits_of(const Operand& flags);
  // Whether the value counts up by 1 from lane to lane, far from wrapping.
  bool counts_lanes(const Value& value, const Interval& range) const;
  // The bits of the lanes in which such a value, with this base, is less than the INT64 `limit`.
  Operand lanes_below(const Operand& base, const Operand& limit);

  Operand cell(const Value& value) { return e.offset(e.frame, code.cell(value)); }
  // A member of the `ThreadContext`, or of a parameter's `Window`.
  Operand context_member(Element element, size_t offset);
  Operand window_member(const Value& parameter, Element element, size_t offset);

  // Runs the instruction through its precompiled `run`, and takes its results.
  void call_back(const Instr& instr) { call_back(instr, mask()); }
  void call_back(const Instr& instr, const Operand& lanes);

  // Runs `body` once for each active lane, lowest first, with that lane's number.
  template <class Body>
  void for_each_lane(const Body& body) {
    const LaneLoop loop = begin_lane_loop();
    body(loop.lane);
    end_lane_loop(loop);
  }
  // Runs `body` for each active lane on scalars. It is a loop that no exit leaves. `then` may narrow the mask
  // to the lanes that have not finished it, which are the ones that agree on its uniform variables.
  template <class Body, class Then>
  void serially(const Instr& loop, const Body& body, const Then& then) {
    const std::vector<LiveValue> live_values = spill_live_values(loop);
    for_each_lane([&](const Operand& lane) {
      enter_lane(live_values, lane);
      body();
      leave_lane(live_values, lane);
    });
    then();
    reload_live_values(live_values);
  }

  // A vector in memory, so that lanes can be addressed. BOOLs become bytes.
  Operand spill(const Operand& vector);
  Operand lane_address(const Operand& spilled, Element element, const Operand& lane);

  // Takes a lane's number, and gives its scalar.
  using LaneArray = std::function<Operand(const Operand&)>;
  LaneArray lane_array(const Operand& value);
  // A loop over all lanes, active or not. The element is not BOOL.
  Operand map_lanes(Element element, const LaneArray& compute);

  Emitter e;
  const Code& code;
  const Structure& structure;
  const DivergenceAnalysis& analysis;
  const int width;      // in lanes
  const int64_t count;  // of warps in the block
  CallBacks call_backs;
  const Slot mask_slot;
  const Operand index_slot;
  bool is_full = false;  // all lanes are known to be active
  std::set<opt::Remark>& remarks;

 private:
  struct LaneLoop {
    Operand remaining;
    Operand lane;
    Label head;
  };
  // A value from outside a serial loop that the loop reads or assigns.
  struct LiveValue {
    const Value* value;
    Operand before;   // as `get` gave it
    Operand spilled;  // if that is a vector
    bool is_assigned;
  };

  LaneLoop begin_lane_loop();
  void end_lane_loop(const LaneLoop& loop);
  std::vector<LiveValue> spill_live_values(const Instr& loop);
  void enter_lane(const std::vector<LiveValue>& live_values, const Operand& lane);
  void leave_lane(const std::vector<LiveValue>& live_values, const Operand& lane);
  void reload_live_values(const std::vector<LiveValue>& live_values);
  // A variable that must keep some NaN's bits has a second copy for arithmetic to read, so that a running sum
  // need not be made canonical at each step. Null for any other value.
  const Operand* loose_copy(const Value& value);

  NativeThreads& details_;
  std::unordered_map<const Value*, Slot> slots_;
  std::unordered_map<const Value*, Slot> lane_slots_;
  std::unordered_map<const Value*, Operand> loose_copies_;
  std::unordered_map<const Value*, bool> raw_nans_;  // of variables
  bool was_full_ = false;
  std::optional<Operand> serial_lane_;
};

// Memory holds a BOOL as a byte.
Element stored_element(Element element);
Operand to_stored(Emitter& e, const Operand& value);
Operand from_stored(Emitter& e, const Operand& stored, Element element);

}  // namespace pypto::jit
