// Garbage in a tail takes the same way through every tile. Once a command has been replayed, and its way
// found not to depend on the data, what it did to the marks stands for each later command with the same
// operands and the same marks.
#pragma once

#include <shared_mutex>

#include "check/undefined/marks.h"

namespace pypto::check {

struct FlowEffect {
  std::vector<const Pattern*> patterns;   // that the chunks of its key end with
  std::vector<std::vector<Spot>> stored;  // by each of its writes to GM
};

// Names a command with the marks that it meets.
class FlowKey {
 public:
  explicit FlowKey(Patterns& patterns) : patterns_(patterns) {}

  void clear();
  template <class T>
  void add(const T& value) {
    add_bytes(&value, sizeof(T));
  }
  void add_bytes(const void* bytes, size_t size) { text_.append(static_cast<const char*>(bytes), size); }
  // What a write covers whole does not count.
  void add_marks(BufferMarks& marks, Range range, bool is_read);
  void finish();
  // False if the marks are too varied to be named.
  bool is_complete() const { return is_complete_; }
  const std::string& text() const { return text_; }

  // From, and to, the marks that were added.
  bool record(FlowEffect& effect) const;
  void apply(const FlowEffect& effect) const;

 private:
  // Chunks that had one pattern.
  struct Run {
    BufferMarks* marks;
    const Pattern* pattern;
    int64_t first;
    int64_t end;
  };

  Patterns& patterns_;
  std::string text_;
  std::vector<Run> runs_;
  bool is_complete_ = true;
};

// Of one launch. Thread-safe.
class FlowMemo {
 public:
  struct Lookup {
    const FlowEffect* effect = nullptr;  // which lasts as long as the memo
    bool is_worth_recording = false;
  };
  // Recording costs several replays more, so with `waits_for_repeat` a new key is only noted.
  Lookup find(const FlowKey& key, bool waits_for_repeat);
  // Without an effect, the key is not recorded again.
  void add(const FlowKey& key, std::optional<FlowEffect> effect);

  Patterns patterns;

 private:
  struct Entry {
    std::optional<FlowEffect> effect;
    bool is_recorded = false;
  };

  std::shared_mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
  size_t bytes_ = 0;
};

}  // namespace pypto::check
