#include "interp/native_threads.h"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include "interp/registers.h"
#include "interp/windows.h"
#include "ir/control.h"
#include "machine/launch.h"
#include "machine/native.h"
#include "ops/simt/instructions.h"

namespace pypto {
namespace {

using Packed = NativeThreads::Packed;

constexpr int64_t kBlocksPerPoll = 4;  // in a series

template <class T>
void count_up(Byte* cell, uint64_t first, uint64_t stride) {
  for (int lane = 0; lane < kWarpSize; ++lane) store(cell, lane, static_cast<T>(first + lane * stride));
}

void unpack(const Packed& packed, Byte* cell) {
  if (packed.form == Packed::Form::Narrowed) {
    for (int lane = kWarpSize; lane-- > 0;) store<int64_t>(cell, lane, load<int32_t>(cell, lane));
    return;
  }
  // By the logarithm of the width.
  static constexpr std::array kCounters{count_up<uint8_t>, count_up<uint16_t>, count_up<uint32_t>,
                                        count_up<uint64_t>};
  kCounters[std::countr_zero(static_cast<uint64_t>(width(packed.value->dtype())))](cell, load<uint64_t>(cell),
                                                                                   packed.stride);
}

// Gives a step that is called back the cells that the interpreter would, and shows it to the windows.
class BlockCall : public NativeCall {
 public:
  BlockCall(Exec& body, const NativeThreads& details, Windows& windows)
      : NativeCall(body), details_(details), windows_(windows), plain_step_(run_step) {
    run_step = [](NativeCall* base, uint32_t pc, uint32_t active, int32_t warp) {
      auto& self = *static_cast<BlockCall*>(base);
      self.prepare(pc, active);
      return self.plain_step_(base, pc, active, warp);
    };
  }

 private:
  void prepare(uint32_t pc, uint32_t active) {
    const Code& code = *x->caller->step->callee;
    x->step = &code.steps[pc];
    x->active = active;
    for (size_t arg = 0; arg < x->step->arg_count; ++arg) {
      if (!x->has(arg) || !x->type(arg).has_cell()) continue;
      if (x->value(arg).role == Role::Constant) {
        std::memcpy(x->cell(arg), code.image.data() + x->step->cells[arg],
                    cell_bytes(x->type(arg), kWarpSize));
      } else if (x->value(arg).role == Role::Parameter) {
        const std::vector<Value*>& parameters = code.function.parameters;
        const auto number = std::ranges::find(parameters, &x->value(arg)) - parameters.begin();
        copy_cell(x->type(arg), x->cell(arg), x->caller->cell(number), kWarpSize);
      }
    }
    for (const Packed& packed : details_.packed_operands.at(&x->instr()))
      unpack(packed, x->frame + code.cell(*packed.value));
    windows_.before_step(*x);
  }

  const NativeThreads& details_;
  Windows& windows_;
  decltype(run_step) plain_step_;
};

// The step at which the lanes of the mask wait.
uint32_t waiting_place(const Code& code, const NativeThreads::Mask& mask) {
  if (mask.is_else) return std::ranges::find(code.steps, mask.construct, &Step::instr)->target;
  std::unordered_set<const Instr*> inside{mask.construct};
  for (const Region& region : mask.construct->regions)
    walk(region, [&](const Instr& instr) { inside.insert(&instr); });
  auto pc = static_cast<uint32_t>(code.steps.size() - 1);
  while (!inside.contains(code.steps[pc - 1].instr)) --pc;
  return pc;
}

class NativeBlock final : public ThreadBlock {
 public:
  void start(Exec& first_call, void* entry) {
    code_ = first_call.step->callee;
    details_ = static_cast<const NativeThreads*>(code_->native_details.get());
    entry_ = entry;
    rank_ = static_cast<uint32_t>(first_call.core->index);
    const size_t bytes = code_->image.size() + details_->state_bytes;
    if (frame_.size() < bytes) frame_ = AlignedBytes(bytes);
    for (size_t i = 0; i < code_->parameters.size(); ++i) {
      const auto [kind, cell] = code_->parameters[i];
      if (kind == Kind::Scalar) store(frame_.data() + cell, 0, first_call.as<uint64_t>(i));
    }
    rewind();
  }

  bool run_turn() override {
    open();
    int32_t status = 0;
    try {
      status = native_->enter(entry_, x_.frame);
    } catch (...) {
      windows_.publish();
      throw;
    }
    windows_.publish();
    call->core->poll();  // short loops do not, and many of them take long
    return status == NativeThreads::kSuspended;
  }

  void open() {
    x_ = body_exec(*call, frame_.data());
    context_ = windows_.open(*call, *details_);
    context_.block_rank = rank_;
    native_.emplace(x_, *details_, windows_);
    native_->facts = &context_;
  }

  void run_in_series(int64_t block) {
    rank_ = context_.block_rank = static_cast<uint32_t>(block);
    windows_.start_next_block(*call->core);
    rewind();
    try {
      if (native_->enter(entry_, x_.frame) != NativeThreads::kSuspended || finish_long_block()) return;
    } catch (const Fault&) {
      // A step faults before it has any effect, so it can do so again on a core that has the block's name.
      const Block named(call->core->launch, block);
      x_.core = named.cores.front().get();
      x_.step->run(x_);
      throw;
    }
    const Block named(call->core->launch, block);
    call->core = named.cores.front().get();
    report_deadlock(*call, find_poller());
  }

  void publish() { windows_.publish(); }

  Snapshot snapshot() override {
    Snapshot state;
    state.add(frame_.data() + code_->image.size(), sizeof(NativeThreads::Phase));
    for (int64_t warp = 0; warp < warps(); ++warp) {
      const uint32_t point = word(details_->resume_point, warp);
      state.add(point);
      if (point == 0) continue;
      for (const NativeThreads::Mask& mask : details_->resume_points[point - 1].masks)
        state.add(lanes_of(mask, warp));
      const uint32_t back_edge = word(details_->back_edge, warp);
      state.add(back_edge);
      if (back_edge == 0) continue;
      const uint32_t inside =
          lanes_inside(*code_->steps[back_edge].instr, details_->resume_points[point - 1], warp);
      for (const NativeThreads::Variable& variable : details_->loop_states.at(back_edge))
        add_lanes(state, variable, warp, inside);
    }
    return state;
  }

  void forget_back_edges() override {
    std::memset(place(details_->back_edge, 0), 0, warps() * details_->back_edge.bytes);
  }

  Poller find_poller() const override {
    int64_t warp = 0;
    while (word(details_->back_edge, warp) == 0) ++warp;
    const auto& masks = details_->resume_points[word(details_->resume_point, warp) - 1].masks;
    Poller poller{warp, {word(details_->back_edge, warp), lanes_of(masks.front(), warp)}, {}};
    for (const NativeThreads::Mask& mask : std::span(masks).subspan(1)) {
      const LaneGroup waiting{waiting_place(*code_, mask), lanes_of(mask, warp) & ~poller.running.lanes};
      if (!poller.masked && waiting.lanes != 0 && code_->steps[waiting.pc].kind != StepKind::End)
        poller.masked = waiting;
    }
    return poller;
  }

 private:
  uint32_t lanes_inside(const Instr& loop, const NativeThreads::ResumePoint& point, int64_t warp) const {
    uint32_t lanes = lanes_of(point.masks.front(), warp);
    walk(loop.regions[0], [&](const Instr& inner) {
      for (const NativeThreads::Mask& mask : point.masks)
        lanes |= mask.construct == &inner ? lanes_of(mask, warp) : 0;
    });
    return lanes;
  }

  // The code also updates lanes that have no use for the value, and those may never repeat.
  void add_lanes(Snapshot& state, const NativeThreads::Variable& variable, int64_t warp,
                 uint32_t lanes) const {
    const Byte* const bytes = place(variable.row, warp);
    if (variable.lanes == 0) return state.add(bytes, variable.row.bytes);
    if (variable.lane_bits == 1) return state.add(word(variable.row, warp) & lanes);
    const int size = variable.lane_bits / 8;
    for (int lane = 0; lane < variable.lanes; ++lane) {
      if (((lanes >> lane) & 1U) != 0) state.add(bytes + lane * size, size);
    }
  }

  void rewind() {
    store(frame_.data() + code_->image.size(), 0, NativeThreads::Phase::Fresh);
    if (!details_->loop_states.empty()) forget_back_edges();
  }

  // No loop of it polls, so nobody else need have a turn meanwhile. False if it would never end.
  bool finish_long_block() {
    using enum LivelockDetector::Verdict;
    publish();
    LivelockDetector detector;
    LivelockDetector::Verdict verdict = Moving;
    while (verdict == Moving) verdict = detector.run(*call->core, *this);
    open();
    return verdict == Stopped;
  }

  int64_t warps() const { return block_shape(code_->function).warps(); }
  Byte* place(NativeThreads::Row row, int64_t warp) const {
    return frame_.data() + row.offset + warp * row.bytes;
  }
  uint32_t word(NativeThreads::Row row, int64_t warp) const { return load<uint32_t>(place(row, warp)); }
  uint32_t lanes_of(const NativeThreads::Mask& mask, int64_t warp) const {
    return mask.row ? word(*mask.row, warp) : ~0U;
  }

  const Code* code_ = nullptr;
  const NativeThreads* details_ = nullptr;
  void* entry_ = nullptr;
  uint32_t rank_ = 0;
  AlignedBytes frame_;
  Windows windows_;
  // Of the turn, or the series.
  Exec x_;
  ThreadContext context_{};
  std::optional<BlockCall> native_;
};

// Kept on the core that serves them. What they have deferred lands when that ends.
struct Series {
  Series() = default;
  Series(const Series&) = delete;
  Series& operator=(const Series&) = delete;
  ~Series() {
    if (!block) return;
    static_cast<NativeBlock&>(*block).publish();
    spare_block(true) = std::move(block);
  }

  Exec call;
  std::unique_ptr<ThreadBlock> block;
};

}  // namespace

void start_native_threads(Exec& call, void* entry, std::unique_ptr<ThreadBlock>& block) {
  if (!block) block = std::make_unique<NativeBlock>();
  static_cast<NativeBlock&>(*block).start(call, entry);
}

const Step* lone_launch_of_threads(const Code& program) {
  static const OpDef& kBlockIndex = required_op("get_block_idx");
  const auto step = std::ranges::find_if_not(program.steps, [](const Step& each) {
    return each.kind == StepKind::Op && each.instr->op != &kBlockIndex &&
           (each.instr->op->has(Trait::Pure) || each.instr->op->has(Trait::OnlyObserved));
  });
  const bool starts = step->callee != nullptr && step->callee->function.kind == FunctionKind::Threads;
  return starts && step[1].kind == StepKind::End ? &*step : nullptr;
}

void run_in_series(Core& host, const Step& start, void* entry, int64_t block) {
  auto& series = host.attachments.get<Series>();
  if (!series.block) {
    Exec& x = series.call = {.core = &host, .frame = host.frame(), .control = &host.control};
    for (x.step = host.code.steps.data(); x.step != &start; ++x.step) x.step->run(x);
    x.pipe = *start.instr->pipe;
    std::unique_ptr<ThreadBlock> threads = std::move(spare_block(true));
    start_native_threads(x, entry, threads);
    threads->call = &x;
    static_cast<NativeBlock&>(*threads).open();
    series.block = std::move(threads);
  }
  static_cast<NativeBlock&>(*series.block).run_in_series(block);
  if (block % kBlocksPerPoll == 0) host.poll();
}

}  // namespace pypto
