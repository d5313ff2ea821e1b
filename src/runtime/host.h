#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>

namespace pypto {

using Duration = std::chrono::nanoseconds;

// LLVM IR, and what becomes of it.
struct MachineCode {
  explicit MachineCode(std::string llvm_ir);

  const Duration cost;  // of compiling it, as far as its length tells
  std::atomic<void*> entry{nullptr};
  // The time spent in the interpreter at which the host is next to be asked for it.
  std::atomic<Duration> due{Duration{0}};

  // The host's own.
  std::string text;
  std::shared_ptr<void> request;
};

// What only the thread that started the launch may do.
class Host {
 public:
  virtual ~Host() = default;
  // Throws if the user pressed Ctrl-C.
  virtual void poll() = 0;
  // Has the code loaded from the cache, or else compiled, on another thread. Waits for that for so long, or
  // to the end.
  virtual void request(const std::shared_ptr<MachineCode>& code, bool only_if_cached,
                       std::optional<Duration> patience) = 0;
};

}  // namespace pypto
