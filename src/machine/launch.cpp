#include "machine/launch.h"

#include <algorithm>

#include "support/switches.h"

namespace pypto {
namespace {

constexpr size_t kMaxPrintedBytesPerCore = size_t{64} << 20;
// What a core can count on. Systems report a whole socket's, which on a server is mostly out of reach.
constexpr int64_t kLastLevelCache = 32 * kKiB * kKiB;

int64_t least_streamed_size(const Module& module, const std::vector<Argument>& arguments) {
  int64_t total = 0;
  for (const Argument& each : arguments) total += each.size;
  // In a mixed kernel the other side usually reads the bytes at once.
  const bool streams = total >= kLastLevelCache && !module.is_mixed() && is_switched_on("streaming");
  return streams ? kLastLevelCache / 4 : INT64_MAX;
}

std::vector<Byte> bound_frame(const Code& code, const std::vector<Argument>& arguments) {
  std::vector<Byte> frame(code.image.data(), code.image.data() + code.image.size());
  for (size_t i = 0; i < code.function.parameters.size(); ++i) {
    const Type& type = code.function.parameters[i]->type;
    const Argument& argument = arguments[i];
    Byte* cell = frame.data() + code.cell(*code.function.parameters[i]);
    if (type.kind == Kind::Scalar) {
      store(cell, 0, argument.scalar);
    } else if (type.kind == Kind::Record) {
      std::memcpy(reinterpret_cast<RecordCell*>(cell)->own(), argument.storage, type.bytes);
    } else {
      *reinterpret_cast<Pointer*>(cell) = {static_cast<int64_t>(i), argument.offset};
    }
    if (type.kind != Kind::Tensor) continue;
    auto& tensor = *reinterpret_cast<Tensor*>(cell);
    int64_t stride = 1;
    for (size_t axis = type.shape.size(); axis-- > 0;) {
      tensor.shape[axis] = type.shape[axis] == kDynamic ? argument.shape[axis] : type.shape[axis];
      tensor.stride[axis] = stride;
      stride = far_mul(stride, tensor.shape[axis]);
    }
  }
  return frame;
}

}  // namespace

Launch::Launch(const Executable& executable, std::vector<Argument> arguments, const LaunchOptions& options)
    : executable(executable),
      arguments(std::move(arguments)),
      options(options),
      listener(options.listener),
      first_control{options.saturates_fp16 ? ControlState::kResetWord : ControlState::kLaunchWord},
      least_streamed(least_streamed_size(executable.module(), this->arguments)) {
  for (const Side side : {Side::Vector, Side::Cube}) {
    if (const Code* code = executable.program(side))
      first_frames_[static_cast<size_t>(side)] = bound_frame(*code, this->arguments);
  }
}

int64_t Launch::core_count(Side side) const {
  if (executable.program(side) == nullptr) return 0;
  return options.blocks * (side == Side::Vector && executable.module().is_mixed() ? 2 : 1);
}

const Value& Launch::parameter_of(int64_t argument) const {
  const Code* program =
      executable.program(executable.program(Side::Vector) != nullptr ? Side::Vector : Side::Cube);
  return *program->function.parameters[parameter_number(argument)];
}

std::string Launch::name_of(int64_t argument) const {
  const std::string& name = parameter_of(argument).name;
  return arguments[argument].list < 0 ? name : cat({name, "[", arguments[argument].entry, "]"});
}

void Launch::print(const Core& core, std::string_view text) {
  const std::lock_guard lock(shared_mutex);
  printed_.resize(std::max<size_t>(printed_.size(), core.id + 1));
  std::string& printed = printed_[core.id];
  if (printed.size() > kMaxPrintedBytesPerCore) return;
  printed += text;
  if (printed.size() > kMaxPrintedBytesPerCore)
    printed += cat({"\n[further output of ", core.name(), " was dropped]\n"});
}

std::string Launch::output() const { return join(printed_, ""); }

void Launch::add_warning(Finding finding) {
  const std::lock_guard lock(shared_mutex);
  const auto same_place = [&](const Finding& other) {
    return other.parties[0].location == finding.parties[0].location;
  };
  if (std::ranges::none_of(warnings, same_place)) warnings.push_back(std::move(finding));
}

}  // namespace pypto
