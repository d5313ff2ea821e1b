// Turns the steps of a replay into effects: ports, and the wiring between them.
#pragma once

#include "recording/flow/wiring.h"
#include "recording/replay.h"
#include "recording/threads.h"

namespace pypto::recording {

// An instruction that has just run, or the passing of a command's arguments. Those of a call come as it
// begins, and the frames of bodies are then new.
class Effect {
 public:
  Effect(const Exec& x, const Facts& facts, Ports ports, Wirer& wirer,
         std::shared_ptr<const Wiring> given = {})
      : x(x),
        facts(facts),
        ports(ports),
        wirer(wirer),
        passes_arguments(given != nullptr),
        given_(std::move(given)) {}

  // Worked out on request, since that may take several runs of the instruction.
  const std::shared_ptr<const Wiring>& wiring() const {
    return given_ ? given_ : wirer.wire(x, facts, ports);
  }

  const Exec& x;
  const Facts& facts;
  const Ports ports;
  Wirer& wirer;
  const bool passes_arguments;
  bool enters_body = false;

 private:
  std::shared_ptr<const Wiring> given_;
};

// Which of a steering port's bits decide about some bits of another port. `active` are the warp's lanes.
Range steering_bits(const Port& steer, const Port& steered, Range bits, uint32_t active);
// Whether a steering port goes by the elements that an instruction takes, and not by those that it writes.
inline bool steers_sources(const Port& steer, const Port& out) {
  return out.is_memory() && (out.is_indexed || !steer.is_memory());
}

// Where a scalar of a frame lies.
inline int64_t cell_address(uint32_t cell) { return cell / 8 * kPageBits; }

class Tracer : public ReplayListener {
 public:
  Tracer();
  ~Tracer() override;

  Byte* accessing(Exec& x, const Access& access, Byte* buffer) final;

 protected:
  enum class Interest : uint8_t { None, Writes, Effects };

  // Asked once for each command, as it first begins, and for each other step of a program.
  virtual Interest interest_in(const Exec& /*x*/) { return Interest::Effects; }
  // Of a SIMT call whose effects are wanted, the other warps only tell their writes.
  virtual bool follows_warp(const Exec& /*x*/) { return true; }
  virtual void took_effect(const Effect& effect) = 0;
  // For `Interest::Writes`, in place of that. The port has no bytes.
  virtual void wrote(const Exec& /*x*/, const Port& /*port*/) {}

  void step_began(Exec& x) final;
  void step_ended(Exec& x) final;
  void running_ahead(const Exec& command) final;

  // While this is false, there are no effects for steps on whole scalars, and no ports for guards or for the
  // index of an element.
  std::atomic<bool> minds_whole_scalars = true;

 private:
  class Worker;

  Interest interest(const Exec& x);
  void enter_body(const Exec& call);

  std::unique_ptr<PerThread<Worker>> workers_;
};

}  // namespace pypto::recording
