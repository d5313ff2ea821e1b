// What the checker, the profiler and the debugger observe of a launch. Listeners never change the result of
// a launch that does not fault.
// With one attached, bodies are interpreted, except VF calls that it need not observe.
#pragma once

#include "machine/exec.h"

namespace pypto {

class Block;
class Launch;

class Listener {
 public:
  virtual ~Listener() = default;

  // Whether it wants findings.
  virtual bool checks() const { return false; }
  // Whether it stands for `jit(sanitizer=True)`, under which a stray access is reported and left out, so that
  // the launch reaches its end.
  virtual bool sanitizes() const { return false; }
  // Whether blocks may run on several threads. The events of one block never overlap.
  virtual bool is_thread_safe() const { return false; }

  virtual void launch_began(Launch& /*launch*/) {}
  virtual void launch_ended(Launch& /*launch*/, bool /*completed*/) {}
  virtual void block_began(Block& /*block*/) {}
  virtual void block_ended(Block& /*block*/) {}

  // The scalar program hands a command to its pipe. `x.serial` identifies it in later events.
  virtual void issued(Exec& /*x*/) {}
  // Around each step of a program or body, control steps included. A command's automatic locks are
  // acquired before and released after. One that waits or pauses gets both again at each attempt,
  // and `x.status` tells `ended` which it was.
  virtual void began(Exec& /*x*/) {}
  virtual void ended(Exec& /*x*/) {}

  // Before memory is touched. Returns the buffer to use, which is `buffer` except where a listener
  // runs an operation again on memory of its own.
  virtual Byte* accessing(Exec& /*x*/, const Access& /*access*/, Byte* buffer) { return buffer; }
  virtual void synchronised(Exec& /*x*/, const SyncEvent& /*event*/) {}
  virtual void found(const Finding& /*finding*/) {}
  // The kernel cannot go on; its state is still as it was.
  virtual void faulted(Block& /*block*/, const Finding& /*finding*/) {}
};

// One listener that tells several.
std::unique_ptr<Listener> fan_out(std::vector<Listener*> listeners);

}  // namespace pypto
