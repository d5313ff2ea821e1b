// The effects of a part of a launch, in the order in which they ran.
#pragma once

#include "recording/flow/tracer.h"

namespace pypto::recording {

// A space, with the block or core whose it is.
struct Home {
  auto operator<=>(const Home&) const = default;

  int64_t owner = 0;
  Area area = Area::None;
  int32_t index = 0;
};

struct Event {
  Home home_of(const Port& port) const {
    const Area area = port.space.area;
    return {area == Area::Global ? 0 : (area == Area::Buffer ? block : core), area, port.space.index};
  }

  // It is our own bookkeeping, and no line of the kernel does it.
  bool only_passes_on() const {
    return passes_arguments || facts->shape == Shape::Assignment ||
           (facts->shape == Shape::Control && carries_value);
  }

  const Instr* instr = nullptr;
  const Facts* facts = nullptr;
  Occasion occasion;
  int64_t block = 0;
  int64_t core = 0;     // see `Core::id`
  int64_t command = 0;  // see `command_number`
  int64_t sequence = 0;
  uint32_t active = 1;
  bool passes_arguments = false;
  bool enters_body = false;
  std::vector<Port> ports;
  // Null for a command that was not traced. Its ports are then what it wrote.
  std::shared_ptr<const Wiring> wiring;

  // From slicing: whether the element's value went through it, and its steering ports that depend on an
  // argument.
  bool carries_value = false;
  std::vector<int32_t> informed;
};

// Tracing a block's every command would take far more memory than the launch has.
struct TapePlan {
  bool traces(const Exec& command) const;

  std::map<int64_t, std::vector<int64_t>> marks;  // by block: commands, in ascending order
  std::map<int64_t, uint64_t> warps;              // by block: a bit for each that is traced, unless all are
  int64_t reach = 0;  // so many commands up to each, and the first loads of each block
};

// Throws `TooLarge` past `limit` bytes.
std::vector<Event> make_tape(Replayer& replayer, int launch, const TapePlan& plan, int64_t limit);

}  // namespace pypto::recording
