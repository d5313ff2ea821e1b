// Checking mode: a listener that names races, stray accesses and undefined data.
// docs/contributing/adding-a-check.md says how its parts fit together.
#pragma once

#include "check/options.h"
#include "machine/counting_listener.h"

namespace pypto::check {

class KnownGarbage;
struct SyncLog;

// For one launch.
class Checker : public CountingListener {
 public:
  // Complete once the launch has ended.
  virtual std::vector<Finding> findings() const = 0;
  virtual SyncLog& sync_log() = 0;
  // May be called from any thread.
  virtual int64_t finished_blocks() const = 0;

  // The work that no memo has saved.
  struct Effort {
    int64_t observed_calls = 0;  // of vector and SIMT functions
    int64_t replayed_steps = 0;
    int64_t thread_visits = 0;  // a warp's accesses to tiles that were compared with others
  };
  virtual Effort effort() const = 0;

  // It is told of launches, blocks and the steps that the checker observes. Unlike a second listener, it does
  // not make the checker observe more.
  CountingListener* companion = nullptr;
};

// The launch starts from `garbage`, and leaves its own there.
std::unique_ptr<Checker> make_checker(const Executable& executable, const Options& options,
                                      std::shared_ptr<KnownGarbage> garbage);

}  // namespace pypto::check
