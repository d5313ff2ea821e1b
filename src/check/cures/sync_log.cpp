#include "check/cures/sync_log.h"

#include <algorithm>

#include "machine/launch.h"

namespace pypto::check {

void SyncLog::launch_began(const Launch& launch, const Options& options) {
  if (is_for_cures || (options.notes && has_trait(launch.executable.module(), Trait::Synchronises)))
    trace = std::make_shared<Trace>(launch, is_for_cures);
}

void SyncLog::launch_ended(Findings& findings, bool completed) {
  if (traffic) traffic->finish();
  if (trace) trace->finish(completed);
  const auto is_error = [](const Finding& finding) { return finding.severity == Severity::Error; };
  // A launch with mistakes may lack the very access that a barrier is there for.
  if (findings.wants(Severity::Note) && completed && std::ranges::none_of(findings.sorted(), is_error)) {
    needed = barriers.report_needless(findings);
    if (trace && trace->is_whole())
      std::ranges::copy(report_needless(*trace, findings), std::back_inserter(needed));
  }
  if (!is_for_cures) trace.reset();
}

}  // namespace pypto::check
