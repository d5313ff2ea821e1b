// Finds where an instruction puts its operands by running it again, on private copies that hold their own
// positions. So no layout, distribution or shuffle is stated twice.
#pragma once

#include "machine/listener.h"
#include "recording/flow/wiring.h"

namespace pypto::recording {

class Probe final : private Listener {
 public:
  // For an instruction that only moves bits.
  Wiring moves(const Exec& x, Ports ports);
  // For a way out of the accumulator: one rule for each written port, with the accumulator's element and then
  // the quantisation word's, if those are in a tile.
  std::vector<Rule> drained(const Exec& x, Ports ports);
  Wiring sorted(const Exec& x, Ports ports, const SortKeys& keys);

 private:
  // Private memory for one operand, from the lowest of its addresses to the highest.
  struct Scratch {
    size_t operand = 0;
    Space space;
    int64_t origin = 0;
    Range range;
    std::unique_ptr<Byte[]> bytes;
    int64_t capacity = 0;

    Byte* at(int64_t byte) const;
  };
  // For each written port, the number that reached each of its elements; 0 if none did.
  using Numbers = std::vector<std::vector<uint32_t>>;

  Byte* accessing(Exec& x, const Access& access, Byte* buffer) override;

  void begin(const Exec& x, Ports ports);
  void lay_out_cells();
  void reserve(const Port& port);
  template <class Visit>
  void for_each_piece(size_t port, const Visit& visit);
  void run();
  Numbers number_units(int64_t unit);
  Numbers number_drained(MemorySpace numbered);

  const Exec* x_ = nullptr;
  Ports ports_;
  std::vector<std::vector<Byte>> bytes_;  // by port: what `run` is to read, and what it wrote
  std::vector<uint32_t> cells_;
  AlignedBytes frame_;
  std::vector<Scratch> scratch_;
  size_t scratch_count_ = 0;
};

}  // namespace pypto::recording
