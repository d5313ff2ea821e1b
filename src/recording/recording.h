// What is kept of launches so that they can run again. Memory is named by the addresses that it had on the
// host.
#pragma once

#include <functional>
#include <unordered_map>

#include "machine/launch.h"
#include "recording/flow/facts.h"
#include "recording/flow/ports.h"
#include "recording/pages.h"

namespace pypto::recording {

// The elements of a host array, in row-major order.
struct View {
  int64_t size() const;
  int64_t address_of(int64_t flat) const;
  Range hull() const;
  // Of the element at or before an address. Past the array's end, the outermost index is too large.
  std::vector<int64_t> index_at(int64_t byte) const;
  // Calls `visit(flat, address, count)` for runs of at most `longest` neighbours among those elements.
  void for_each_run(Range flats, int64_t longest,
                    const std::function<void(int64_t, int64_t, int64_t)>& visit) const;

  int64_t address = 0;
  DType dtype = DType::UInt8;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  // in bytes
};

// A copy of some of the host's memory, aligned as the original.
class Copy {
 public:
  explicit Copy(Range range) : range(range), bytes_(range.size() + kAlignment) {}

  Byte* at(int64_t address) const {
    return bytes_.data() + range.first % kAlignment + (address - range.first);
  }
  void fill(const Byte* from, int threads) const;

  const Range range;

 private:
  static constexpr int64_t kAlignment = 64;
  HostPages bytes_;
};

using Memory = std::vector<std::shared_ptr<const Copy>>;
const Copy* find_copy(const Memory& memory, Range range);  // null if none holds it all

struct RecordedLaunch {
  const Module& module() const { return executable->module(); }
  int64_t origin(int64_t argument) const { return reinterpret_cast<intptr_t>(arguments[argument].storage); }
  std::string name_of(int64_t argument) const;
  int64_t argument_with(Range range) const;
  bool writes(Range range) const;  // perhaps

  const Executable* executable = nullptr;
  std::vector<Argument> arguments;
  std::vector<View> views;                     // by argument
  std::vector<std::optional<double>> written;  // the same: a float before it was rounded
  int64_t blocks = 1;
  bool saturates_fp16 = false;
  std::optional<uint64_t> schedule;
  std::optional<int64_t> last_write;  // for one that a debugger has stopped: how many it has made
  Memory before;                      // the arguments' storages, joined where they overlap
  std::vector<bool> is_written;       // for each of those
};

// What decides how a kernel may be run again.
struct Repeatability {
  static const Repeatability& of(const Executable& executable);

  std::vector<bool> writes;       // by parameter; to the tensors that it lists, for a list
  bool shares_memory = false;     // its blocks update the same bytes, or wait for each other's
  bool depends_on_order = false;  // it reads what an atomic found, so only one order gives its results again
};

struct TooLarge : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Recording {
 public:
  explicit Recording(int64_t limit) : limit_(limit) {}

  // Copies the launch's memory, unless the last copy still holds. Throws `TooLarge` before it copies any.
  void add(RecordedLaunch launch, int threads);

  // The last launch that may write those bytes, or else the last that had them; -1 if none had.
  int last_launch_with(Range range) const;
  const KernelFacts& facts(const RecordedLaunch& launch);

  std::vector<RecordedLaunch> launches;
  Lines lines;

 private:
  std::shared_ptr<const Copy> unchanged_copy(Range range) const;

  int64_t limit_;
  int64_t bytes_ = 0;
  std::map<int64_t, std::shared_ptr<const Copy>> latest_;  // by first address
  std::unordered_map<const Executable*, KernelFacts> facts_;
};

}  // namespace pypto::recording
