// A launch with its scheduler and its tiers.
//
// Everything starts in the reference machine. What has taken long enough there is planned and looked up in
// the cache, and after some more it is compiled on another thread. A launch waits for that no longer than the
// code has run so far.
#pragma once

#include <thread>

#include "machine/region_inputs.h"
#include "runtime/regions.h"
#include "runtime/scheduler.h"

namespace pypto {

class RunningLaunch final : public Launch {
 public:
  // Not on several threads at once for one executable.
  RunningLaunch(const Executable& executable, std::vector<Argument> arguments, const LaunchOptions& options,
                Host& host);

  // Throws `Fault`, or what the host threw.
  void run();

  void wake() override { scheduler_.wake(); }
  void poll() override;

  const Byte* region_starts() override;
  RegionVisit enter_region(Core& core, uint32_t pc) override;
  RegionVisit enter_function(Exec& body) override;
  void leave_region(const RegionVisit& visit) override;

  void* native_entry(const Code& code) override;
  void interpreted(const Code& code, int64_t steps) override;

 private:
  struct Wanted {
    std::shared_ptr<MachineCode> code;
    Duration work;
    bool only_if_cached;
  };

  Scheduler::Shortcut shortcut();
  Scheduler::Shortcut series(const Step& start);
  RegionVisit enter(CompiledRegion& region, Exec& x);
  RegionInputs inputs_for(const CompiledRegion& region, const Exec& x);
  bool run_compiled(CompiledRegion& region, Exec& x, RegionInputs& inputs);
  bool improve(CompiledRegion& region, Exec& x, RegionInputs inputs);
  void translate(const Code& code, CompiledThreads& threads);
  void want(const std::shared_ptr<MachineCode>& code, Duration work, bool is_fallback);
  void serve_wanted();

  Host& host_;
  const std::thread::id host_thread_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point next_host_poll_;
  CompiledKernel& compiled_;
  const bool may_compile_;
  Scheduler scheduler_{*this};

  std::mutex wanted_mutex_;
  std::vector<Wanted> wanted_;
  std::atomic<bool> has_wanted_{false};
};

}  // namespace pypto
