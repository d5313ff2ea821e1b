// One run of a kernel: its blocks, shared out over the thread pool.
#pragma once

#include <mutex>

#include "machine/core.h"
#include "machine/listener.h"

namespace pypto {

struct Argument {
  Byte* storage = nullptr;  // all that the kernel may touch; for a record, its bytes
  int64_t size = 0;
  int64_t offset = 0;  // of the first element
  bool writable = true;
  uint64_t scalar = 0;
  std::array<int64_t, kMaxRank> shape{};
};

// What only the thread that started the launch may do.
class Host {
 public:
  virtual ~Host() = default;
  // Throws if the user pressed Ctrl-C.
  virtual void poll() = 0;
  // Sets `code.native`, if it can be compiled.
  virtual void compile(const Compilable& code, bool only_if_cached) = 0;
};

enum class Engine : uint8_t { Auto, Interpreter, Jit };

struct LaunchOptions {
  int64_t blocks = 1;
  int threads = 1;
  Engine engine = Engine::Auto;
  Listener* listener = nullptr;
};

class Launch {
 public:
  Launch(const Executable& executable, std::vector<Argument> arguments, const LaunchOptions& options,
         Host& host);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch();

  // Throws `Fault`, or what the host threw.
  void run();

  int cores_per_block() const { return executable.module().is_mixed() ? 3 : 1; }
  int64_t core_count(Side side) const;

  // State that blocks share is touched under this lock. After a change that another block may be
  // waiting for, call `wake`.
  std::mutex shared_mutex;
  Attachments shared;
  void wake();

  // Throws if the launch is to stop.
  void poll();

  // Its machine code, or null if it is to be interpreted this time. Interpreters report their
  // work, and what has had enough is compiled.
  void* native_entry(const Compilable& code);
  void interpreted(const Compilable& code, int64_t steps);

  void print(const Core& core, std::string_view text);
  std::string output() const;  // what was printed, core by core
  void add_warning(Finding finding);
  std::vector<Finding> warnings;

  const Executable& executable;
  const std::vector<Argument> arguments;
  const LaunchOptions options;
  Listener* const listener;

 private:
  class Scheduler;

  void compile_if_due(const Compilable& code);
  void compile_wanted();

  Host& host_;
  std::unique_ptr<Scheduler> scheduler_;
  std::mutex wanted_mutex_;
  std::vector<const Compilable*> wanted_;
  std::atomic<bool> wants_compiling_{false};
  std::vector<std::string> printed_;
};

}  // namespace pypto
