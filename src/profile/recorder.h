// Listens to one launch: counts for each site, and logs each pipe's commands with their costs.
#pragma once

#include "machine/counting_listener.h"
#include "profile/channels.h"
#include "profile/register_model.h"

namespace pypto::profile {

struct Storage {
  const void* address;
  int64_t size;
};

struct Recording {
  explicit Recording(const Sites& sites, int64_t log_memory)
      : sites(sites), store(log_memory), tallies(sites.size()), slot_uses(sites.slot_count()) {}

  int64_t cores_per_block() const { return std::ssize(cores) / blocks; }

  const Sites& sites;
  ChunkStore store;
  std::vector<CoreLog> cores;
  std::vector<Tally> tallies;
  std::vector<int64_t> slot_uses;  // commands that named each slot; see `Sites::slot`
  std::vector<Storage> storages;   // of the arguments
  int64_t blocks = 0;
  bool completed = false;
};

class Recorder final : public CountingListener {
 public:
  // Beyond `log_memory` bytes, the log goes to a temporary file.
  Recorder(const Sites& sites, int64_t log_memory);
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

  std::vector<std::unique_ptr<CoreRecorder>> cores_;
  RegisterModel register_model_;
  Repeats repeats_;
  std::mutex mutex_;  // for `recording`'s totals, and for the channels between cores
  Channels between_cores_;
  const bool has_scalar_atomics_;
  // For each element, every core's latest atomic write.
  std::unordered_map<uint64_t, std::vector<Progress>> atomic_writes_;
};

}  // namespace pypto::profile
