// The cross-core events, for the passes that look for them or insert them.
#pragma once

#include "ir/module.h"
#include "ir/op.h"

namespace pypto::cross_core {

constexpr int64_t kEventIds = 16;

constexpr std::string_view kSet = "system.set_cross_core";
constexpr std::string_view kWait = "system.wait_cross_core";
enum Arg : uint8_t { kPipe, kEvent, kMode };

inline bool is_event(const Instr& instr) {
  static const OpDef& kSetter = required_op(kSet);
  static const OpDef& kWaiter = required_op(kWait);
  return instr.op == &kSetter || instr.op == &kWaiter;
}

}  // namespace pypto::cross_core
