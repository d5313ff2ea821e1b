// Listens to one launch: counts for each site, and logs each pipe's commands with their costs.
#pragma once

#include "machine/counting_listener.h"
#include "profile/atomic_queues.h"
#include "profile/channels.h"
#include "profile/register_model.h"
#include "profile/trace.h"

namespace pypto::profile {

struct Storage {
  const void* address;
  int64_t size;
  uint16_t first_argument;  // that has it
};

struct Recording {
  explicit Recording(const Sites& sites)
      : sites(sites), tallies(sites.size()), slot_uses(sites.slot_count()) {}

  const Sites& sites;
  std::unique_ptr<Logs> logs;
  std::vector<CoreTrace> traces;  // of the first cores
  LongestCalls longest_calls;
  AtomicQueues atomic_queues;
  std::vector<Tally> tallies;
  std::vector<int64_t> slot_uses;  // commands that named each slot; see `Sites::slot`
  std::vector<Storage> storages;   // of the arguments
  int64_t blocks = 0;
  int64_t cores_per_block = 1;
  bool completed = false;
};

struct RecorderOptions {
  int64_t log_memory = 0;  // beyond so many bytes, the log goes to a temporary file
  bool traces = true;      // which advice needs
  // Skips the arithmetic and leaves GM alone. Only for a kernel that `is_oblivious`, with no other listener.
  bool is_dry = false;
};

class Recorder final : public CountingListener {
 public:
  Recorder(const Sites& sites, RecorderOptions options);
  ~Recorder() override;

  // The order of scalar atomics decides who does what, and host threads must not show in the result.
  bool is_thread_safe() const override { return !has_scalar_atomics_; }
  void launch_began(Launch& launch) override;
  void launch_ended(Launch& launch, bool completed) override;
  void block_began(Block& block) override;
  void block_ended(Block& block) override;
  void issued(Exec& x) override;
  void began(Exec& x) override;
  void ended(Exec& x) override;
  Byte* accessing(Exec& x, const Access& access, Byte* buffer) override;
  void synchronised(Exec& x, const SyncEvent& event) override;
  bool knows(const Exec& call) override;
  void ran(const Exec& call, std::span<const StepCount> steps) override;

  Recording recording;

 private:
  class CoreRecorder;

  void close(int64_t core);
  std::unique_ptr<Byte[]> take_sink();

  std::vector<std::unique_ptr<CoreRecorder>> cores_;
  RegisterModel register_model_;
  Repeats repeats_;
  std::mutex mutex_;  // for `recording`'s totals, and for the channels between cores
  Channels between_cores_;
  const bool has_scalar_atomics_;
  const RecorderOptions options_;
  // Each block of a dry run borrows one, and writes to that in place of GM.
  std::vector<std::unique_ptr<Byte[]>> spare_sinks_;
  // For each element, every core's latest atomic write.
  std::unordered_map<uint64_t, std::vector<Progress>> atomic_writes_;
};

}  // namespace pypto::profile
