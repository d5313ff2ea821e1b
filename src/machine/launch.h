// One run of a kernel, as its cores see it. `src/runtime` schedules them, and compiles what they run often.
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
  bool is_contended = true;  // the two Vector cores of a block take turns at it; see docs/fidelity/sync.md
  uint64_t scalar = 0;
  std::array<int64_t, kMaxRank> shape{};

  // After the parameters' arguments come the tensors that their lists name, each list's in its order.
  int64_t first_listed = 0;  // of a list
  int64_t listed_count = 0;
  int64_t list = -1;     // of a listed tensor: the parameter,
  int64_t entry = 0;     // its place there,
  uint64_t address = 0;  // and the word that names it
};

enum class Engine : uint8_t { Auto, Interpreter, Jit };

struct LaunchOptions {
  int64_t blocks = 1;
  int threads = 1;
  Engine engine = Engine::Auto;
  Listener* listener = nullptr;
  // The device's documents leave open how a launch starts; see docs/fidelity/registers.md.
  bool saturates_fp16 = false;
};

class Launch {
 public:
  Launch(const Executable& executable, std::vector<Argument> arguments, const LaunchOptions& options);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  virtual ~Launch() = default;

  int cores_per_block() const { return executable.module().is_mixed() ? 3 : 1; }
  int64_t core_count(Side side) const;
  // The parameter that an argument is passed for, or listed in.
  size_t parameter_number(int64_t argument) const {
    return arguments[argument].list < 0 ? argument : arguments[argument].list;
  }
  const Value& parameter_of(int64_t argument) const;
  std::string name_of(int64_t argument) const;  // "x", "inputs[2]"
  // How each core's frame starts: with the arguments bound.
  const Byte* first_frame(Side side) const { return first_frames_[static_cast<size_t>(side)].data(); }

  // State that blocks share is touched under this lock. After a change that another block may be
  // waiting for, call `wake`.
  std::mutex shared_mutex;
  Attachments shared;
  virtual void wake() = 0;

  // Throws if the launch is to stop.
  virtual void poll() = 0;

  // For each step of the Vector program, whether a region starts there. Null if none will be compiled.
  virtual const Byte* region_starts() = 0;
  // These run its machine code, if it has any that suits. `body` is a vector function, with its frame.
  virtual RegionVisit enter_region(Core& core, uint32_t pc) = 0;
  virtual RegionVisit enter_function(Exec& body) = 0;
  virtual void leave_region(const RegionVisit& visit) = 0;

  // The machine code of a SIMT function, or null if it is to be interpreted this time. The interpreter
  // reports its work, and what has had enough is compiled.
  virtual void* native_entry(const Code& code) = 0;
  virtual void interpreted(const Code& code, int64_t steps) = 0;

  void print(const Core& core, std::string_view text);
  std::string output() const;  // what was printed, core by core
  void add_warning(Finding finding);
  std::vector<Finding> warnings;

  const Executable& executable;
  const std::vector<Argument> arguments;
  const LaunchOptions options;
  Listener* const listener;
  const ControlState first_control;
  // Stores to a storage of this size or more go past the host's caches, which could not keep its data anyway.
  const int64_t least_streamed;

 private:
  std::array<std::vector<Byte>, 2> first_frames_;
  std::vector<std::string> printed_;
};

}  // namespace pypto
