// The stretches of a kernel that are compiled whole, and the versions that there are of each.
//
// A Vector program starts as one region. It is cut at each instruction that proves to be an obstacle. A
// vector function is a region as well, for the calls that the reference machine makes.
#pragma once

#include <mutex>
#include <unordered_map>

#include "opt/unit.h"
#include "runtime/host.h"

namespace pypto {

// Code for one set of assumptions.
struct Version {
  std::shared_ptr<MachineCode> code;
  uint64_t control_word = 0;
  bool has_commands = false;
  int64_t scratch_bytes = 0;
  uint64_t pages_written = 0;
  uint64_t pages_exposed = 0;
  Duration work_before{0};  // of its region, when it was last without need of it

  std::string lowered;  // as text
  std::set<opt::Remark> remarks;
  mutable std::atomic<bool> has_run{false};
};

struct CompiledRegion {
  static constexpr size_t kMaxVersions = 4;

  explicit CompiledRegion(const opt::Subject& subject);
  std::span<const std::unique_ptr<Version>> versions() const {
    return std::span(all_versions).first(version_count.load(std::memory_order_acquire));
  }

  const opt::Subject subject;
  uint32_t first = 0;  // its steps
  uint32_t end = 0;
  int64_t length = 0;  // in instructions, with those of the functions that it calls

  // The most optimistic comes first.
  std::array<std::unique_ptr<Version>, kMaxVersions> all_versions;
  std::atomic<size_t> version_count{0};
  std::atomic<bool> is_settled{false};  // no further version will be planned

  // How the entries went since the last plan. Hits are not counted beyond a few.
  std::atomic<int64_t> hits{0};
  std::atomic<int64_t> misses{0};
  std::atomic<int64_t> work{0};  // nanoseconds in the reference machine
  std::atomic<Duration> work_at_last_plan{Duration{0}};

  // Under `CompiledKernel::mutex`.
  opt::Assumptions refuted;
  int plans = 0;
};

// Once published, it does not change.
struct Partition {
  std::vector<Byte> starts;  // for each step
  std::vector<CompiledRegion*> regions;
};

// What is known of a SIMT function.
struct CompiledThreads {
  std::atomic<int64_t> work{0};  // nanoseconds in the interpreter
  std::atomic<bool> is_translated{false};
  std::atomic<bool> has_remark_on_series{false};
  std::shared_ptr<MachineCode> code;  // if it could be
};

// Kept on an `Executable`, and shared by its launches.
class CompiledKernel {
 public:
  // Not thread-safe the first time.
  static CompiledKernel& of(const Executable& executable);

  const Partition& partition() const { return *partition_.load(std::memory_order_acquire); }
  CompiledRegion& function(const Code& code) const { return *functions_.at(&code); }
  CompiledThreads& threads(const Code& code) { return threads_.at(&code); }

  // The rest is used under this.
  std::mutex mutex;
  // Publishes a partition that leaves these to the reference machine.
  void cut_at(std::span<const opt::Obstacle> obstacles);
  const std::vector<std::unique_ptr<CompiledRegion>>& regions() const { return regions_; }
  std::set<opt::Remark> remarks;  // on what is not compiled, and on SIMT functions

 private:
  void split(const Region& instrs, bool is_outermost, Partition& partition);
  void add_region(std::span<Instr* const> instrs, bool is_outermost, Partition& partition);
  void publish_partition();

  const Code* program_ = nullptr;
  std::set<const Instr*> obstacles_;
  std::vector<std::unique_ptr<CompiledRegion>> regions_;
  std::vector<std::unique_ptr<Partition>> partitions_;  // launches may still use earlier ones
  std::atomic<const Partition*> partition_{nullptr};
  std::unordered_map<const Code*, CompiledRegion*> functions_;
  std::unordered_map<const Code*, CompiledThreads> threads_;
  std::unordered_map<const Instr*, std::pair<uint32_t, uint32_t>>
      steps_;  // the first, and the one after the last
};

}  // namespace pypto
