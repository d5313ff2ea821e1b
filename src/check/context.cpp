#include "check/context.h"

#include "check/analysis.h"
#include "check/cures/sync_log.h"
#include "check/footprint.h"
#include "machine/launch.h"

namespace pypto::check {
namespace {

// Below this a launch is over in moments, and one thread names the same example on every run.
constexpr int64_t kLeastBytesForThreads = 1024 * kKiB;

bool uses_fences(const Module& module, const KnownOps& ops) {
  bool found = false;
  for (const Function* function : module.functions()) {
    if (function->kind != FunctionKind::Threads) continue;
    walk(function->body,
         [&](const Instr& instr) { found |= instr.op == ops.fence || instr.op == ops.block_fence; });
  }
  return found;
}

std::vector<Range> ranges_of_slots(const Module& module) {
  std::vector<Range> ranges;
  for (const TileDeclaration& declared : module.tiles) {
    for (int64_t slot = 0; slot < std::ssize(declared.addresses); ++slot)
      ranges.push_back(slot_range(declared, slot));
  }
  return ranges;
}

std::vector<uint32_t> first_slots_of(const Module& module) {
  std::vector<uint32_t> firsts{0};
  for (const TileDeclaration& declared : module.tiles)
    firsts.push_back(firsts.back() + static_cast<uint32_t>(declared.addresses.size()));
  return firsts;
}

bool is_worth_threads(const Launch& launch) {
  int64_t bytes = 0;
  for (const Argument& argument : launch.arguments) bytes += argument.size;
  return launch.options.threads > 1 && bytes >= kLeastBytesForThreads;
}

}  // namespace

Context::Context(Launch& launch, Findings& findings, SyncLog& log, const Options& options, bool listens_alone)
    : launch(launch),
      module(launch.executable.module()),
      findings(findings),
      log(log),
      options(options),
      listens_alone(listens_alone),
      slot_ranges(ranges_of_slots(module)),
      first_slots(first_slots_of(module)),
      reshaped(reshaped_tiles(module)),
      tickets(ticket_atomics(module)),
      signalling(module),
      has_fences(uses_fences(module, ops)),
      has_scalar_atomics(has_trait(module, Trait::ScalarAtomic)),
      // With these, the order of accesses decides what is ordered, so they must be observed in that order.
      is_parallel(!has_fences && !has_scalar_atomics && signalling.flag_polls.empty() &&
                  is_worth_threads(launch)),
      gm(launch, options.notes || log.is_for_cures) {}

std::string Context::core_name(const Moment& moment) const {
  if (moment.core() == 0 && module.cube_program != nullptr) return cat({"cube core ", moment.block});
  return cat({"vector core ", module.is_mixed() ? 2 * moment.block + moment.core() - 1 : moment.block});
}

}  // namespace pypto::check
