// One synchronising statement of a cure. Messages and `check --fix` spell it in the same way.
#pragma once

#include <string>
#include <vector>

#include "ir/module.h"

namespace pypto::check {

struct SyncCall {
  enum class Kind : uint8_t {
    SetFlag,
    WaitFlag,
    SetEvent,
    WaitEvent,
    Barrier,  // of the pipe `to`, which may be ALL
    SyncAll,
    Flush,  // of the scalar cache
    MemBar,
    SyncThreads,
    BlockFence,
    Fence,
  };

  bool sets() const { return kind == Kind::SetFlag || kind == Kind::SetEvent; }
  bool waits() const { return kind == Kind::WaitFlag || kind == Kind::WaitEvent; }
  bool is_flag() const { return kind == Kind::SetFlag || kind == Kind::WaitFlag; }
  bool is_event() const { return kind == Kind::SetEvent || kind == Kind::WaitEvent; }
  // Of a set.
  SyncCall matching_wait() const;
  bool operator==(const SyncCall&) const = default;

  Kind kind = Kind::Barrier;
  PipeType from = PipeType::ALL;
  PipeType to = PipeType::ALL;
  int id = 0;
  CrossCoreSyncMode mode = CrossCoreSyncMode::INTRA_BLOCK;
  SyncCoreType cores = SyncCoreType::MIX;
  MemBarMode accesses = MemBarMode::VST_VLD;
  std::string tensor;  // that a flush names
};

// The narrowest statements that, side by side, order one pipe of a core before another, or before itself.
std::vector<SyncCall> order_pipes(Side side, PipeType from, PipeType to, int id = 0);
// The barrier over all blocks that takes in cores of these two kinds.
SyncCall sync_all_of(Side first, Side second);

// What the user's file calls things.
struct Names {
  std::string language = "pl";
  std::string registers = "vf";
  std::string turn;  // a variable that is added to a flag's id, if there is one
};
std::string spell(const SyncCall& call, const Names& names);
inline std::string to_string(const SyncCall& call) { return spell(call, {}); }
std::string spell_all(const std::vector<SyncCall>& calls);  // "a and then b"

// The ids that a kernel already has.
class TakenIds {
 public:
  void add(const Module& module);  // as far as its text tells
  void add(const TakenIds& other);
  void add_flag(PipeType from, PipeType to, int64_t id) { flags_[index(from, to)] |= 1U << id; }
  void add_event(int64_t id) { events_ |= 1U << id; }
  void add_sync_all();

  // These give -1 if there is none.
  int free_flag(PipeType from, PipeType to, int count = 1) const;  // the first of so many in a row
  int free_event() const;

 private:
  static size_t index(PipeType from, PipeType to) {
    return static_cast<size_t>(from) * kPipeCount + static_cast<size_t>(to);
  }

  std::array<uint8_t, kPipeCount * kPipeCount> flags_{};
  uint16_t events_ = 0;
};

}  // namespace pypto::check
