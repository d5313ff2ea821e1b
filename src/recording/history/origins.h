// Follows single numbers back through the events of a history.
#pragma once

#include "recording/history/history.h"

namespace pypto::recording {

// An element of an event's port, by its highest bit. `event` may be one past the last, for the target.
struct Operand {
  int64_t event;
  int32_t port;
  int64_t bit;
  std::optional<double> value;
  DType dtype;
};

// Where a number was made.
struct Origin {
  enum class Kind : uint8_t { Computed, Input, Constant, Parameter, Filled, Unwritten };

  const Meaning* meaning() const;  // of the one step that computes it, if there is no more
  int lane() const;

  Kind kind = Kind::Unwritten;
  Operand operand;               // the number as it was asked for
  const Event* event = nullptr;  // that computed it or filled it in, or else the first that took it
  int64_t place = -1;            // of that event
  const Rule* rule = nullptr;
  int64_t result = 0;               // of the rule
  int64_t bit = 0;                  // in the event's port
  int64_t row_bits = 1;             // of that port
  int last_lane = 0;                // of the latest move
  std::string name;                 // of an input or a parameter
  std::vector<const Event*> moves;  // that it has gone through since, the latest first
  std::vector<Operand> steering;    // what decided about those, and depends on an argument
};

class Origins {
 public:
  Origins(const Recording& recording, const History& history, const Target& target);

  Operand target() const { return {std::ssize(history_.events), 0, 0, history_.value, target_.dtype}; }
  Origin of(const Operand& operand) const;
  // The elements that a computed number took from one term of its rule.
  std::vector<Operand> operands(const Origin& origin, size_t term) const;

 private:
  struct Write {
    int64_t event = -1;
    int32_t port = 0;
    int64_t bit = 0;
  };

  Write last_write(Home home, int64_t address, int64_t before, int launch) const;
  void end_at_source(Origin& origin, const Port* port, Home home, int64_t address, int launch) const;
  void note_steering(Origin& origin, const Write& write, const std::optional<Operand>& source) const;
  Operand operand_at(int64_t event, int32_t port, int64_t bit, DType dtype) const;

  const Recording& recording_;
  const History& history_;
  const Target& target_;
  std::map<std::pair<Home, int64_t>, std::vector<int64_t>> writers_;  // by page: events, in ascending order
};

}  // namespace pypto::recording
