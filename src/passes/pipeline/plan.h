// What a pipelined loop consists of: its stages on both sides, and the events between them.
#pragma once

#include "ir/module.h"

namespace pypto::pipeline {

struct Stage {
  std::string name;
  int64_t order;
  Side side;
  Instr* block;
  std::vector<Instr*> around;  // the constructs that hold it, outermost first
  Instr* loop = nullptr;       // whose trips are the tasks
  Instr* outermost = nullptr;  // over which tasks are numbered
  int64_t delay = 0;           // in tasks
};

struct Endpoint {
  size_t stage;
  PipeType pipe;
};

// `from` sets an event after each of its tasks, and `to` waits for it before each of its own.
struct Handshake {
  Endpoint from;
  Endpoint to;
  std::vector<int64_t> ids;  // task t uses ids[t % size]
  int64_t lead = 0;          // how many tasks `to` may be ahead
  int64_t lag = 0;           // or how many more tasks `from` does before it sets
};

// `make_tensor` with a depth. Each side has its own.
struct GmBuffer {
  Value* view;  // of its first slot
  int64_t depth;
  std::vector<int64_t> forward_ids;
  std::vector<int64_t> backward_ids;
};

struct Plan {
  std::vector<Stage> stages;
  std::vector<Handshake> handshakes;
  std::vector<GmBuffer> gm_buffers;
  int64_t preload = 0;
  std::vector<Finding> remarks;
};

// One for each pipelined loop, in the order of the text. `preloads` has one entry, or one for each.
std::vector<Plan> find_stages(const Module& module, const std::vector<int64_t>& preloads);

std::vector<GmBuffer> find_gm_buffers(const Module& module);
// Those of the stage that reach the buffer, in the order of the text.
std::vector<const Instr*> commands_on(const GmBuffer& buffer, const Stage& stage);

void find_handshakes(const Module& module, Plan& plan);

[[noreturn]] void refuse(LocationId location, Text message, Text hint = {});

}  // namespace pypto::pipeline
