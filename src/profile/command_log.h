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
};

// When the scalar program issued a command: so many cycles after so many entries of pipe S.
struct IssueTime {
  int64_t after = 0;
  float cycles = 0;
};

enum class EntryKind : uint8_t { Work, Wait, L2Access };

struct Work {
  EntryKind kind = EntryKind::Work;
  bool is_marker = false;  // only synchronises
  SiteId site = 0;
  float cycles = 0;   // for which it occupies the pipe, if memory keeps up
  float latency = 0;  // after that, until it has ended
  IssueTime issued;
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
  std::vector<Byte> take(Chunk& chunk);

 private:
  std::mutex mutex_;
  int64_t room_;
  std::FILE* file_ = nullptr;
  int64_t file_size_ = 0;
};

// Written from start to end, and then read once.
class PipeLog {
 public:
  template <class Entry>
  void push(ChunkStore& store, const Entry& entry) {
    if (at_ + sizeof(Entry) > open_.size()) make_room(store);
    std::memcpy(open_.data() + at_, &entry, sizeof(Entry));
    at_ += sizeof(Entry);
    if (entry.kind != EntryKind::L2Access) ++count_;
  }
  int64_t count() const { return count_; }

  void close(ChunkStore& store);  // ends the writing
  // Null at the end. What it points to begins with its kind.
  const Byte* peek(ChunkStore& store) { return at_ < open_.size() ? open_.data() + at_ : next_chunk(store); }
  void skip(size_t bytes) { at_ += bytes; }

 private:
  void make_room(ChunkStore& store);
  const Byte* next_chunk(ChunkStore& store);

  std::vector<ChunkStore::Chunk> chunks_;
  size_t chunks_read_ = 0;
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

}  // namespace pypto::profile
