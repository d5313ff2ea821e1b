#include "interp/threads.h"

#include <bit>

#include "interp/interpreted_threads.h"
#include "interp/native_threads.h"
#include "machine/attention.h"
#include "machine/launch.h"

namespace pypto {
namespace {

struct ThreadPlan {
  mutable std::once_flag once;
  mutable std::optional<BodyFacts> facts;
};

// The block that a core has left unfinished. Pipe V runs one command at a time.
struct Running {
  std::unique_ptr<ThreadBlock> block;
  bool is_native = false;
  LivelockDetector detector;
  std::optional<Party> stuck;
};

void start(Exec& call, Running& running) {
  void* const entry = call.listener == nullptr ? call.core->launch.native_entry(*call.step->callee) : nullptr;
  running = {std::move(spare_block(entry != nullptr)), entry != nullptr, {}};
  if (entry != nullptr) return start_native_threads(call, entry, running.block);
  const auto& plan = call.plan<ThreadPlan>();
  std::call_once(plan.once, [&] { plan.facts.emplace(*call.step->callee); });
  start_interpreted_threads(call, *plan.facts, running.block);
}

}  // namespace

std::unique_ptr<ThreadBlock>& spare_block(bool is_native) {
  thread_local std::array<std::unique_ptr<ThreadBlock>, 2> spare;
  return spare[is_native ? 1 : 0];
}

std::shared_ptr<const void> new_thread_plan() { return std::make_shared<const ThreadPlan>(); }

void report_deadlock(const Exec& call, const ThreadBlock::Poller& poller) {
  Finding finding{
      "deadlock",
      Severity::Error,
      "the kernel would hang: threads poll in a loop, and nothing is left to end it",
      "some thread must write what the loop waits for, on every path, and the loop must read it anew",
      {party_at(call, poller.warp, poller.running, {"polls here"})}};
  if (poller.masked) {
    finding.parties.push_back(party_at(call, poller.warp, *poller.masked, {"is masked off before this"}));
    finding.help =
        "a warp runs one branch at a time, so a lane cannot wait for another lane of its own warp: "
        "do the work and release a lock inside the loop that takes it, or let one lane of each warp wait";
  }
  if (call.listener != nullptr) call.listener->faulted(call.core->block, finding);
  throw Fault(std::move(finding));
}

Party party_at(const Exec& call, int64_t warp, LaneGroup group, Text doing) {
  const int64_t thread = warp * kWarpSize + std::countr_zero(group.lanes);
  return {call.step->callee->steps[group.pc].instr->location,
          cat({"block ", call.core->index, ", thread ", thread, " ", cat(doing)}), thread};
}

std::optional<Party> stuck_thread(Core& core) { return core.attachments.get<Running>().stuck; }

void run_threads(Exec& call) {
  using enum LivelockDetector::Verdict;
  if (call.listener != nullptr && Attention::of(*call.core).skips_call) {
    Exec unobserved = call;
    unobserved.listener = nullptr;
    return run_threads(unobserved);
  }
  // The core owns it while it runs, so that the debugger can still read its frames after a fault.
  auto& running = call.core->attachments.get<Running>();
  if (!running.block) start(call, running);
  running.block->call = &call;
  // The reason for a wait is asked for once no core can move. The loop then says more than the launch would.
  if (call.wait_reason != nullptr && running.detector.is_circling())
    report_deadlock(call, running.block->find_poller());

  const bool polls = call.step->callee->polls;
  LivelockDetector::Verdict verdict = Moving;
  do {
    verdict = running.detector.run(*call.core, *running.block);
  } while (verdict == Moving && !polls);
  if (verdict == Circling && call.checking()) {
    const ThreadBlock::Poller poller = running.block->find_poller();
    running.stuck = party_at(call, poller.warp, poller.running, {"polls here"});
  }
  if (verdict == Moving) call.pause();
  else if (verdict == Circling && polls) call.wait(Scope::Grid, {});
  else if (verdict == Circling) report_deadlock(call, running.block->find_poller());
  else if (call.status == Exec::Status::Done) spare_block(running.is_native) = std::move(running.block);
}

}  // namespace pypto
