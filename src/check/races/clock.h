// Vector clocks. An agent is a pipe of a core; its time counts the commands that touched memory.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "ir/enums.h"

namespace pypto::check {

// After a core's pipes comes its scalar cache, whose time counts the calls of `dcci`.
constexpr size_t kCacheAgent = kPipeCount;
constexpr size_t kAgentsPerCore = kPipeCount + 1;
constexpr size_t kAgentsPerBlock = 3 * kAgentsPerCore;

// A point in one agent's history. Time 0 is before everything.
struct Moment {
  uint32_t time = 0;
  uint16_t block = 0;
  uint8_t agent = 0;  // in its block

  size_t core() const { return agent / kAgentsPerCore; }
  PipeType pipe() const { return static_cast<PipeType>(agent % kAgentsPerCore); }
  bool shares_core(const Moment& other) const { return block == other.block && core() == other.core(); }
  bool shares_agent(const Moment& other) const { return block == other.block && agent == other.agent; }
};

// For each agent, the time up to which its commands are known to have ended.
//
// Nearly all synchronisation stays inside a block, so what is known of other blocks is an immutable
// table that clocks share, and that most launches never make.
struct Clock {
  using Table = std::shared_ptr<const std::vector<uint32_t>>;

  // `block` is the one that this clock belongs to.
  bool has_seen(const Moment& moment, int64_t block) const {
    if (moment.block == block) return moment.time <= near[moment.agent];
    const size_t index = moment.block * kAgentsPerBlock + moment.agent;
    return far && index < far->size() && moment.time <= (*far)[index];
  }

  // With a clock of the same block.
  void join(const Clock& other);
  // To and from the form in which other blocks can use it.
  Table exported(int64_t block) const;
  void import(const Table& table, int64_t block);

  std::array<uint32_t, kAgentsPerBlock> near{};
  Table far;
};

Clock::Table joined(const Clock::Table& a, const Clock::Table& b);

}  // namespace pypto::check
