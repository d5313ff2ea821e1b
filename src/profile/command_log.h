// What each pipe was given to do, in order, for the replay. Synchronisation is already resolved: a
// wait names the entry of another pipe that it needs. Long logs go to a temporary file, so memory
// stays bounded.
#pragma once

#include <cstdio>
#include <mutex>

#include "ops/memory/l2_hints.h"
#include "profile/sites.h"

namespace pypto::profile {

// The first `count` works and waits of a pipe.
struct Progress {
  int32_t core = 0;
  PipeType pipe = PipeType::S;
  int64_t count = 0;
  int64_t command = -1;  // the last of them, by its place in the program's order
};

// When the scalar program issued a command: so many cycles after so many entries of pipe S.
struct IssueTime {
  int64_t after = 0;
  float cycles = 0;
};

enum class EntryKind : uint8_t { Work, Wait, L2Access, Demand };

// What a command takes, in cycles, if L2 holds its data and keeps up.
struct Cost {
  float cycles = 0;       // for which it occupies the pipe
  float setup = 0;        // those of them that do not grow with its size
  float latency = 0;      // after that, until it has ended
  float missing = 0;      // the cycles that it takes more if all its reads miss L2
  float queued = 0;       // for which its atomics hold sectors of GM
  float queued_from = 0;  // the share of its cycles that pass before the first of those
};

struct Work {
  EntryKind kind = EntryKind::Work;
  bool is_marker = false;  // only synchronises
  SiteId site = 0;
  Cost cost;
  IssueTime issued;
  int64_t command = -1;  // its place in the core's trace, or among the weights of a changed launch
};

struct Wait {
  EntryKind kind = EntryKind::Wait;
  SiteId site = 0;
  Progress until;
};

// GM that the next work goes through L2 for.
struct L2Access {
  EntryKind kind = EntryKind::L2Access;
  bool writes = false;
  L2Policy policy = L2Policy::Normal;
  uint16_t argument = 0;
  uint32_t rows = 1;
  int64_t start = 0;
  int64_t bytes = 0;
  int64_t pitch = 0;
  int64_t traffic = 0;  // the bytes that it moves
};

// The cycles for which a command keeps busy what all cores share.
struct MemoryDemand {
  float l2 = 0;
  float gm = 0;
  float atomics = 0;
  float missed = 0;  // the share of its reads that were not in L2

  bool empty() const { return l2 == 0 && gm == 0 && atomics == 0; }
};

// In place of the next work's `L2Access` entries, where an earlier replay has worked out what they come to.
struct KnownDemand {
  EntryKind kind = EntryKind::Demand;
  MemoryDemand demand;
};

// Holds the full chunks of all logs of a launch. Thread-safe.
class ChunkStore {
 public:
  struct Chunk {
    std::vector<Byte> bytes;  // empty while it is in the file
    int64_t position = 0;
    size_t size = 0;
  };

  explicit ChunkStore(int64_t memory_budget) : room_(memory_budget) {}
  ChunkStore(const ChunkStore&) = delete;
  ChunkStore& operator=(const ChunkStore&) = delete;
  ~ChunkStore();

  Chunk put(std::vector<Byte> bytes);
  // One that is in the file is read into `buffer`.
  std::span<const Byte> get(const Chunk& chunk, std::vector<Byte>& buffer);

 private:
  std::mutex mutex_;
  int64_t room_;
  std::FILE* file_ = nullptr;
  int64_t file_size_ = 0;
};

// Written from start to end, and then read.
class PipeLog {
 public:
  template <class Entry>
  void push(ChunkStore& store, const Entry& entry) {
    if (at_ + sizeof(Entry) > open_.size()) make_room(store);
    std::memcpy(open_.data() + at_, &entry, sizeof(Entry));
    at_ += sizeof(Entry);
    if (entry.kind <= EntryKind::Wait) ++count_;
  }
  int64_t count() const { return count_; }
  void close(ChunkStore& store);  // ends the writing

  class Reader {
   public:
    explicit Reader(const PipeLog* log = nullptr) : log_(log) {}

    // Null at the end. What it points to begins with its kind.
    const Byte* peek(ChunkStore& store) { return rest_.empty() ? next_chunk(store) : rest_.data(); }
    void skip(size_t bytes) { rest_ = rest_.subspan(bytes); }

   private:
    const Byte* next_chunk(ChunkStore& store);

    const PipeLog* log_;
    size_t chunks_read_ = 0;
    std::span<const Byte> rest_;
    std::vector<Byte> buffer_;
  };

 private:
  void make_room(ChunkStore& store);

  std::vector<ChunkStore::Chunk> chunks_;
  std::vector<Byte> open_;
  size_t at_ = 0;
  int64_t count_ = 0;
};

struct CoreLog {
  Side side = Side::Vector;
  int64_t index = 0;
  std::array<PipeLog, kPipeCount> pipes;

  PipeLog& operator[](PipeType pipe) { return pipes[static_cast<size_t>(pipe)]; }
};

struct Logs {
  Logs(int64_t memory_budget, size_t cores) : store(memory_budget), cores(cores) {}

  ChunkStore store;
  std::vector<CoreLog> cores;
};

}  // namespace pypto::profile
