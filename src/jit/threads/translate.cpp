// A SIMT function as vector code for one warp at a time. Where lanes may diverge, both ways are run
// in turn under a mask; elsewhere control flow is plain branches.
#include "jit/translate.h"

#include <algorithm>
#include <utility>

#include "analysis/loops.h"
#include "interp/native_threads.h"
#include "ir/control.h"
#include "jit/threads/compute.h"
#include "jit/threads/division.h"
#include "jit/threads/guards.h"
#include "jit/threads/loop_order.h"
#include "jit/threads/outlining.h"
#include "jit/threads/steady_state.h"
#include "jit/threads/warp_scheduler.h"
#include "jit/threads/warp_width.h"
#include "jit/threads/whole_trips.h"
#include "numeric/kernels.h"
#include "ops/simt/instructions.h"
#include "support/reversed.h"

namespace pypto::jit {
namespace {

// A branch this short costs less to run with no lane active than to test and mispredict.
constexpr size_t kMaxUntestedInstructions = 8;
constexpr size_t kMaxSteps = 20000;
constexpr int64_t kMaxUnpolledTrips = 65536;
// An outlined part counts its loops' trips from 0 in each call, so the caller allows for some.
constexpr int64_t kTripsPerPart = 16;

class ThreadTranslator {
 public:
  ThreadTranslator(const Code& code, const Structure& structure, const DivergenceAnalysis& analysis,
                   NativeThreads& details, std::set<opt::Remark>& remarks, bool is_long)
      : details_(details),
        analysis_(analysis),
        warp_(code, structure, analysis, details, remarks),
        e_(warp_.e),
        memory_(warp_, details),
        is_long_(is_long) {}

  std::string translate() {
    outlines_ = is_long_ && Target::enables("outlining");
    emit_invariants();
    steady_state_.emplace(
        warp_, [&] { start_warp(); }, [&](std::span<Instr* const> instrs) { emit(instrs); });
    scheduler_.emplace(warp_, details_);
    start_warp();
    emit(warp_.code.function.body);
    scheduler_->finish();
    warp_.call_backs.finish();
    return e_.finish();
  }

 private:
  // A construct that is being emitted.
  struct Open {
    const Instr* construct;
    Label end;
    bool diverges;
    // The lanes that will go on after it. If no exit escapes it, those are the ones that entered.
    Warp::Slot waiting;
    bool was_full;
    std::optional<Warp::Slot> others;  // the lanes of an `else` that is still to come
  };

  void start_warp() {
    for (const Value* value : warp_.structure.values()) {
      if (value->role == Role::Variable && warp_.structure.occurrences(*value).may_be_unassigned)
        warp_.set(*value, constant(warp_.slot(*value).shape, 0));
    }
  }

  void emit_invariants() {
    warp_.is_full = true;
    e_.store(i32(0), warp_.index_slot);
    for (const Value* parameter : warp_.code.function.parameters) {
      if (!parameter->is(Kind::Scalar)) continue;
      const Element element = element_of(parameter->dtype());
      warp_.set(*parameter,
                from_stored(
                    e_, e_.load({stored_element(element)}, e_.offset(e_.frame, warp_.code.cell(*parameter))),
                    element));
    }
    walk(warp_.code.function.body, [&](const Instr& instr) {
      if (warp_.is_invariant(instr)) emit_computation(warp_, instr);
    });
  }

  void emit(std::span<Instr* const> instrs) {
    if (!outlines_ || warp_.is_serial()) return emit_inline(instrs);
    while (!instrs.empty()) {
      const Part part = first_part(warp_, instrs);
      if (part.is_outlined) emit_outlined(part.instrs);
      else emit_inline(part.instrs);
      instrs = instrs.subspan(part.instrs.size());
    }
  }

  void emit_outlined(std::span<Instr* const> instrs) {
    const PartInterface interface(warp_, instrs);
    interface.store_inputs(warp_);
    const Label done = e_.label();
    {
      ThreadTranslator callee(warp_.code, warp_.structure, analysis_, details_, warp_.remarks, is_long_);
      callee.warp_.is_full = warp_.is_full;
      interface.load_inputs(callee.warp_);
      callee.emit_inline(instrs);
      interface.store_outputs(callee.warp_);
      callee.warp_.call_backs.finish();
      e_.jump_if(e_.compare("eq", e_.call_function(callee.e_), i32(0)), done, Emitter::Odds::Likely);
    }
    e_.leave(i32(1));
    e_.place(done);
    warp_.applied(*instrs.front(), "outlining", {"a part of the long function is compiled on its own"});
    warp_.call_backs.count_trip(i32(kTripsPerPart));
    interface.load_outputs(warp_);
  }

  void emit_inline(std::span<Instr* const> instrs) {
    for (size_t i = 0; i < instrs.size(); ++i) {
      const Instr* const instr = instrs[i];
      const Splits::Range split = analysis_.splits.starting_at(*instr);
      if (!split.empty() && !warp_.is_serial() && analysis_.divides_consecutive(*instr)) {
        emit_split(split);
        i += split.size() - 1;
      } else if (instr->op == &kIf) emit_if(*instr, instrs.first(i));
      else if (is_loop(*instr)) emit_loop(*instr);
      else if (instr->op == &kBlock) emit_block(*instr);
      else if (instr->op == &kExit) emit_exit(*instr);
      else if (accesses_memory(*instr)) i += emit_access(instrs.subspan(i));
      else if (thread_op(*instr) == ThreadOp::SyncThreads) scheduler_->wait_at_barrier(*instr, held_masks());
      else if (!warp_.is_invariant(*instr)) emit_computation(warp_, *instr);
    }
  }

  // Returns how many of the instructions after it have been emitted too.
  size_t emit_access(std::span<Instr* const> instrs) {
    const std::span<Instr* const> group = memory_.interleaved_stores(instrs);
    if (group.empty()) {
      memory_.emit(*instrs.front());
      return 0;
    }
    std::vector<const Instr*> stores;
    for (const Instr* instr : group) {
      if (accesses_memory(*instr)) stores.push_back(instr);
      else if (!warp_.is_invariant(*instr)) emit_computation(warp_, *instr);
    }
    memory_.emit_interleaved(stores);
    return group.size() - 1;
  }

  void emit_split(Splits::Range range) {
    warp_.applied(*range.front(), "splitting", {"the threads of a warp that have one quotient run together"});
    const Operand entered = warp_.mask();
    const bool was_full = std::exchange(warp_.is_full, false);
    const Label again = e_.label();
    warp_.set_mask(entered);
    e_.place(again);
    const Operand part = lanes_with_first_quotient(warp_, *range.front());
    const Operand rest = e_.binary("and", warp_.mask(), e_.invert(part));
    warp_.set_mask(e_.binary("and", warp_.mask(), part));
    if (!warp_.is_invariant(*range.front())) emit_computation(warp_, *range.front());
    emit(range.subspan(1));
    warp_.set_mask(rest);
    e_.jump_if(e_.compare("ne", rest, i32(0)), again);
    warp_.set_mask(entered);
    warp_.is_full = was_full;
  }

  std::vector<HeldMask> held_masks() const {
    std::vector<HeldMask> masks;
    for (const Open& open : reversed(open_)) {
      if (open.others) masks.push_back({open.others, open.construct, true});
      if (open.diverges)
        masks.push_back(
            {gives_back_full_mask(open) ? std::nullopt : std::optional(open.waiting), open.construct, false});
    }
    return masks;
  }

  bool gives_back_full_mask(const Open& open) const {
    return open.was_full && !warp_.structure.is_escaped(*open.construct);
  }
  Warp::Slot new_mask() { return {e_.variable({Element::I32}), {Element::I32}}; }
  Operand load(const Warp::Slot& slot) { return e_.load(slot.shape, slot.address); }

  void begin(const Instr& construct) {
    begin(construct, !warp_.is_serial() && analysis_.diverges(construct));
  }

  void begin(const Instr& construct, bool diverges) {
    open_.push_back(
        {&construct, e_.label(), diverges, diverges ? new_mask() : Warp::Slot{}, warp_.is_full, {}});
    if (!diverges) return;
    e_.store(warp_.structure.is_escaped(construct) ? i32(0) : warp_.mask(), open_.back().waiting.address);
    warp_.set_mask(warp_.mask());
    warp_.is_full = false;
  }

  // Lanes that have reached the end of the construct.
  void arrive(const Open& open, const Operand& lanes) {
    if (warp_.structure.is_escaped(*open.construct))
      e_.store(e_.binary("or", load(open.waiting), lanes), open.waiting.address);
  }

  void end() {
    const Open open = open_.back();
    open_.pop_back();
    e_.place(open.end);
    if (!open.diverges) return;
    warp_.is_full = open.was_full;
    if (!gives_back_full_mask(open)) warp_.set_mask(load(open.waiting));
    if (warp_.structure.is_escaped(*open.construct)) leave_if_empty();
  }

  // With no lane left, execution goes on where some may be waiting.
  const Label& when_empty() const {
    return std::find_if(open_.rbegin(), open_.rend(), [](const Open& open) { return open.diverges; })->end;
  }

  void leave_if_empty() {
    if (std::ranges::any_of(open_, &Open::diverges))
      e_.jump_if(e_.compare("eq", warp_.mask(), i32(0)), when_empty());
  }

  void emit_exit(const Instr& exit) {
    const Open& target = *std::ranges::find(open_.rbegin(), open_.rend(), exit.target, &Open::construct);
    if (target.diverges) arrive(target, warp_.mask());
    e_.jump(target.diverges ? when_empty() : target.end);
  }

  void emit_block(const Instr& block) {
    begin(block);
    emit(block.regions[0]);
    if (open_.back().diverges) arrive(open_.back(), warp_.mask());
    end();
  }

  // Nothing in it looks for an active lane.
  bool runs_untested(const Region& region) const {
    return region.size() <= kMaxUntestedInstructions && std::ranges::all_of(region, [](const Instr* instr) {
             return instr->op == &kExit || is_plain_computation(*instr);
           });
  }

  void emit_if(const Instr& branch, std::span<Instr* const> before) {
    const Operand condition = warp_.get(*branch.args[0]);
    begin(branch);
    if (open_.back().diverges) {
      const Operand taken = lanes_that_take(warp_, branch, before);
      const Warp::Slot later = open_.back().others.emplace(new_mask());
      e_.store(e_.binary("and", warp_.mask(), e_.invert(taken)), later.address);
      emit_masked(branch.regions[0], e_.binary("and", warp_.mask(), taken));
      open_.back().others.reset();
      emit_masked(branch.regions[1], load(later));
      open_.back().end = e_.label();
    } else {
      const Label otherwise = e_.label();
      e_.jump_if(e_.invert(condition), otherwise);
      emit(branch.regions[0]);
      e_.jump(open_.back().end);
      e_.place(otherwise);
      emit(branch.regions[1]);
    }
    end();
  }

  void emit_masked(const Region& region, const Operand& lanes) {
    open_.back().end = e_.label();
    warp_.set_mask(lanes);
    if (!runs_untested(region)) leave_if_empty();
    emit(region);
    arrive(open_.back(), warp_.mask());
    e_.place(open_.back().end);
  }

  void emit_unrolled(const Instr& loop) {
    warp_.applied(loop, "unrolling", {"the trips are written out"});
    begin(loop);
    for (const int64_t counter : unrolled_counters(loop)) {
      warp_.set(*loop.results[0], i64(counter));
      emit(loop.regions[0]);
    }
    if (open_.back().diverges) arrive(open_.back(), warp_.mask());
    end();
  }

  void emit_loop(const Instr& loop) {
    if (is_unrolled(loop)) return emit_unrolled(loop);
    const bool yields = !warp_.is_serial() && is_interchanged(warp_, loop);
    const bool spends = !warp_.is_serial() && is_open_ended(loop);
    if (yields)
      warp_.applied(loop, "interchange", {"warps take turns after each trip, and so walk GM in order"});
    // Many short searches in a row are no reason to end a turn.
    if (spends && open_ended_loops_ == 0) scheduler_->renew_budget();
    if (!yields && runs_serially(warp_, memory_, loop)) {
      warp_.applied(loop, "serial-loops", {"it does little but gather, so threads run it one by one"});
      if (loop.op == &kLoop) return emit_serial_while(loop);
      const bool counts_up = loop.args[2]->is_constant() && loop.args[2]->integer == 1;
      const std::optional<Operand> highest_stop = counts_up ? memory_.highest_safe_stop(loop) : std::nullopt;
      return warp_.serially(loop, [&] { emit_serial_loop(loop, highest_stop); }, [] {});
    }
    const std::optional<Operand> resumed = yields || spends ? std::nullopt : make_whole_trips(loop);
    begin(loop);
    if (loop.op == &kFor) count(loop, false, resumed);
    const Label head = e_.label();
    e_.place(head);
    const size_t pauses = details_.resume_points.size();
    open_ended_loops_ += spends ? 1 : 0;
    emit(loop.regions[0]);
    open_ended_loops_ -= spends ? 1 : 0;
    if (loop.op == &kFor) count(loop, true);
    if (details_.resume_points.size() != pauses) scheduler_->note_back_edge(loop);
    if (yields) scheduler_->yield(loop, held_masks());
    else if (spends) scheduler_->spend(i32(trip_cost(may_poll(loop))), loop, held_masks());
    // A `while` loop that can pause does so often enough, and each round of turns polls.
    const bool pauses_often = loop.op == &kLoop && !warp_.is_serial();
    if (!pauses_often && (!yields || ends_soon(loop))) count_trip(loop);
    e_.jump(head);
    end();
  }

  void count_trip(const Instr& loop) {
    if (ends_soon(loop)) warp_.call_backs.count_trip();
    else warp_.call_backs.tick();
  }

  // Returns where the counter then stands.
  std::optional<Operand> make_whole_trips(const Instr& loop) {
    if (is_long_ || !has_whole_trips(warp_, loop)) return std::nullopt;
    return emit_whole_trips(warp_, memory_, loop, first_counter(loop), [&] {
      emit(loop.regions[0]);
      count_trip(loop);
    });
  }

  // Each lane makes the trips of one turn at most. Those that want more go on in the warp's next turn.
  void emit_serial_while(const Instr& loop) {
    begin(loop, true);
    const Label again = e_.label();
    e_.place(again);
    const Warp::Slot unfinished = new_mask();
    e_.store(i32(0), unfinished.address);
    const auto run_lane = [&] {
      const Operand trips = e_.variable({Element::I32});
      e_.store(i32(ceil_div(kWarpTurnBudget, trip_cost(may_poll(loop)))), trips);
      begin(loop);
      const Label head = e_.label();
      e_.place(head);
      emit(loop.regions[0]);
      const Operand left = e_.binary("sub", e_.load({Element::I32}, trips), i32(1));
      e_.store(left, trips);
      e_.repeat_if(e_.compare("ne", left, i32(0)), head);
      e_.store(e_.binary("or", load(unfinished), warp_.mask()), unfinished.address);
      end();
    };
    const auto has_finished = [&] { return e_.compare("eq", load(unfinished), i32(0)); };
    warp_.serially(loop, run_lane,
                   [&] { warp_.set_mask(e_.select(has_finished(), warp_.mask(), load(unfinished))); });
    warp_.call_backs.count_trip(i32(kWarpSize));
    e_.jump_if(has_finished(), open_.back().end, Emitter::Odds::Likely);
    scheduler_->spend(i32(kWarpTurnBudget), loop, held_masks());
    e_.jump(again);
    end();
  }

  // Twice, if one test before it can stand for the range checks and the polling of every trip.
  void emit_serial_loop(const Instr& loop, const std::optional<Operand>& highest_stop) {
    const Label done = e_.label();
    if (highest_stop) {
      const Operand start = warp_.base(*loop.args[0]);
      const Operand stop = warp_.base(*loop.args[1]);
      const Operand trips = e_.binary("sub", stop, start);
      const Label checked = e_.label();
      for (const Operand& unfit :
           {e_.compare("slt", e_.binary("or", start, stop), i64(0)), e_.compare("sgt", stop, *highest_stop),
            e_.compare("uge", e_.binary("sub", trips, i64(1)), i64(kMaxUnpolledTrips))})
        e_.jump_if(unfit, checked, Emitter::Odds::Unlikely);
      warp_.call_backs.count_trip(e_.resize(trips, Element::I32, false));
      memory_.prefetch_streams(loop);
      emit_unchecked_loop(loop);
      e_.jump(done);
      e_.place(checked);
    }
    emit_loop(loop);
    e_.place(done);
  }

  // It makes at least one trip.
  void emit_unchecked_loop(const Instr& loop) {
    const Value& counter = *loop.results[0];
    memory_.checked_counter = &counter;
    begin(loop);
    warp_.set(counter, warp_.base(*loop.args[0]));
    const Label head = e_.label();
    e_.place(head);
    emit(loop.regions[0]);
    warp_.set(counter, e_.binary("add", warp_.base(counter), i64(1)));
    e_.repeat_if(e_.compare("slt", warp_.base(counter), warp_.base(*loop.args[1])), head);
    end();
    memory_.checked_counter = nullptr;
  }

  bool ends_soon(const Instr& loop) const {
    if (loop.op != &kFor) return false;
    bool has_loop = false;
    walk(loop.regions[0], [&](const Instr& instr) { has_loop |= is_loop(instr) && !is_unrolled(instr); });
    return !has_loop && most_trips(warp_, loop) <= kMaxUnpolledTrips;
  }

  Operand first_counter(const Instr& loop) {
    return steady_state_ ? steady_state_->first_counter(loop) : warp_.base(*loop.args[0]);
  }

  // Of a grid-stride loop, from scalars alone.
  Operand lanes_with_trip(const Instr& loop, bool is_next, const Operand& first) {
    const Operand stop = warp_.base(*loop.args[1]);
    const Operand step = warp_.base(*loop.args[2]);
    if (is_next && analysis_.fact(*loop.results[0]).range.high + analysis_.range_at(loop, 2).high < kFarAway)
      return warp_.lanes_below(e_.binary("add", warp_.base(*loop.results[0]), step), stop);
    if (is_next)
      return warp_.lanes_below(warp_.base(*loop.results[0]), e_.intrinsic("ssub.sat", {stop, step}));
    return e_.select(e_.compare("sgt", step, i64(0)), warp_.lanes_below(first, stop), i32(0));
  }

  // Sets the counter for the first or the next trip, and drops the lanes that make none. `resumed` stands for
  // the loop's start.
  void count(const Instr& loop, bool is_next, const std::optional<Operand>& resumed = {}) {
    const Value& counter = *loop.results[0];
    const Value& from = is_next ? counter : *loop.args[0];
    const Interval step = analysis_.range_at(loop, 2);
    const Interval reached = is_next ? *apply(ScalarFunction::Add, analysis_.fact(counter).range, step)
                                     : analysis_.range_at(loop, 0);
    const Element width =
        resumed ? Element::I64 : warp_.width_for(hull(hull(reached, step), analysis_.range_at(loop, 1)));
    const Operand stride = warp_.get(*loop.args[2], width);
    const Operand stop = warp_.get(*loop.args[1], width);
    const Operand old = resumed ? *resumed : warp_.get(from, width);
    const bool is_varying = warp_.form(counter) == Form::Varying;
    const Operand first = is_next || is_varying ? Operand{} : (resumed ? *resumed : first_counter(loop));
    const Operand now = is_next ? e_.binary("add", old, stride) : old;

    const auto is_before = [&](const char* order, bool is_possible) {
      if (!is_possible) return i1(false);
      const Operand within =
          e_.binary("and", e_.compare(order, constant({width}, 0), stride), e_.compare(order, now, stop));
      return reached.fits(DType::Int64) ? within : e_.binary("and", within, e_.compare(order, old, now));
    };
    const Operand trip = e_.binary("or", is_before("slt", step.high > 0), is_before("sgt", step.low < 0));
    const Operand lanes =
        is_grid_stride(warp_, loop) ? lanes_with_trip(loop, is_next, first) : warp_.bits_of(trip);
    if (is_varying) warp_.set(counter, now);
    else
      warp_.set(counter, is_next ? e_.binary("add", warp_.base(counter), warp_.base(*loop.args[2])) : first);

    const Open& open = open_.back();
    if (!open.diverges) return e_.jump_if(e_.invert(trip), open.end);
    arrive(open, e_.binary("and", warp_.mask(), e_.invert(lanes)));
    warp_.set_mask(e_.binary("and", warp_.mask(), lanes));
    leave_if_empty();
  }

  NativeThreads& details_;
  const DivergenceAnalysis& analysis_;
  bool outlines_ = false;
  Warp warp_;
  Emitter& e_;
  Memory memory_;
  const bool is_long_;
  std::optional<SteadyState> steady_state_;
  std::optional<WarpScheduler> scheduler_;
  std::vector<Open> open_;
  int open_ended_loops_ = 0;  // among those
};

// Output keeps the interpreter's order, and a grid's barrier needs a command that can wait.
std::optional<opt::Remark> reason_to_interpret(const Code& code) {
  static const std::array kPrinting{&required_op("printf"), &required_op("pto_assert")};
  std::optional<opt::Remark> reason;
  const auto decline = [&](LocationId location, std::string_view why) {
    if (!reason) reason = {location, "threads", false, cat({"the function is interpreted: ", why})};
  };
  walk(code.function.body, [&](const Instr& instr) {
    if (thread_op(instr) == ThreadOp::GridSync) decline(instr.location, "it waits for the grid");
    if (std::ranges::count(kPrinting, instr.op) > 0) decline(instr.location, "it may print");
  });
  if (code.steps.size() > kMaxSteps) decline(code.function.location, "it is too long");
  return reason;
}

}  // namespace

std::optional<Translation> translate_threads(const Code& code, std::set<opt::Remark>& remarks) {
  if (const std::optional<opt::Remark> reason = reason_to_interpret(code)) {
    remarks.insert(*reason);
    return std::nullopt;
  }
  const Structure structure(code.function);
  const DivergenceAnalysis analysis = analyse_at_best_width(code.function, structure, remarks);
  const auto details = std::make_shared<NativeThreads>();
  return Translation{
      ThreadTranslator(code, structure, analysis, *details, remarks, is_long(code.function)).translate(),
      details};
}

}  // namespace pypto::jit
