// The cross-core events, for the passes that look for them or insert them.
#pragma once

#include "ir/module.h"
#include "ir/op.h"

namespace pypto::cross_core {

constexpr int64_t kEventIds = 16;

constexpr std::string_view kSet = "system.set_cross_core";
constexpr std::string_view kWait = "system.wait_cross_core";
enum Arg : uint8_t { kPipe, kEvent, kMode };

inline bool is_event(const Instr& instr) { return instr.op->name == kSet || instr.op->name == kWait; }

}  // namespace pypto::cross_core
