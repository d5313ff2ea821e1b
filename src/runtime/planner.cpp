#include "runtime/planner.h"

#include <algorithm>

#include "jit/translate.h"
#include "opt/evaluate.h"
#include "opt/passes.h"

namespace pypto {
namespace {

constexpr int kMaxRounds = 32;
// Of a precondition. A later plan is made because something fails, so it looks as far as its patience goes.
constexpr int64_t kStepsForFirstPlan = 200'000;
constexpr std::chrono::nanoseconds kTimePerStep{10};

void add_version(CompiledRegion& region, opt::Unit& unit) {
  opt::simplify_merging_guards(unit, unit.precondition);
  auto version = std::make_unique<Version>();
  version->code = std::make_shared<MachineCode>(
      jit::translate_lowered(*unit.subject.code, unit.precondition, unit.function,
                             unit.subject.is_last_to_use_ub, unit.subject.may_be_polled)
          .text);
  version->control_word = unit.subject.control_word;
  version->has_commands = unit.has_commands;
  version->scratch_bytes = unit.scratch_bytes;
  version->pages_written = unit.pages_written;
  version->pages_exposed = unit.pages_exposed;
  version->work_before = region.version_count == 0 ? Duration{0} : region.work_at_last_plan.load();
  version->lowered = to_string(unit.source(), unit.precondition) + to_string(unit.source(), unit.function);
  version->remarks = std::move(unit.remarks);
  region.all_versions[region.version_count] = std::move(version);
  if (++region.version_count == CompiledRegion::kMaxVersions) region.is_settled = true;
}

void give_up(CompiledKernel& kernel, CompiledRegion& region, const opt::Unit& unit) {
  region.is_settled = true;
  if (unit.is_program()) return kernel.cut_at(unit.obstacles);
  for (const auto& [instr, reason] : unit.obstacles)
    kernel.remarks.insert({instr->location, "lower", false, cat({"its function is interpreted: ", reason})});
}

}  // namespace

bool plan(CompiledKernel& kernel, CompiledRegion& region, const RegionInputs& inputs, uint64_t control_word,
          bool may_cut, std::optional<Duration> patience) {
  opt::Subject subject = region.subject;
  subject.control_word = control_word;
  if (patience) subject.deadline = std::chrono::steady_clock::now() + *patience;
  const int64_t steps =
      region.versions().empty() ? kStepsForFirstPlan : patience.value_or(Duration::max()) / kTimePerStep;
  opt::Assumptions refuted = region.refuted;
  for (int round = 0; round < kMaxRounds; ++round) {
    opt::Unit unit(subject, refuted);
    opt::optimise(unit);
    if (!unit.obstacles.empty()) {
      give_up(kernel, region, unit);
      return true;
    }
    if (unit.is_late()) {
      region.refuted = refuted;
      return false;
    }
    const opt::Assumptions wrong =
        unit.untestable.empty() ? opt::refute(unit, inputs, steps) : unit.untestable;
    if (!may_cut && std::ranges::count(wrong, opt::Claim::Compiles, &opt::Assumption::claim) > 0) return true;
    if (!wrong.empty()) {
      refuted.insert(wrong.begin(), wrong.end());
      continue;
    }
    const bool is_new = round > 0 || std::ranges::none_of(region.versions(), [&](const auto& version) {
                          return version->control_word == control_word;
                        });
    region.refuted = refuted;
    if (is_new) add_version(region, unit);
    return true;
  }
  // The next plan goes on from here.
  region.refuted = refuted;
  return true;
}

}  // namespace pypto
