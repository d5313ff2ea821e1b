// Adjacent element-wise Tile operations as one loop of machine code, which keeps what passes between them in
// registers. The first command does the work of all.
#pragma once

#include "ops/memory/prefetch.h"
#include "ops/tile/formula.h"

namespace pypto::tiles {

struct Chain final : Compilable {
  static constexpr size_t kMaxLinks = 12;
  static constexpr size_t kMaxOperands = 16;

  // A tile or scalar, however many links use it.
  struct Operand {
    size_t link;         // the first to use it
    const Value* value;  // null for a formula's own constant
    Formula::Input input;
    bool is_read = false;  // before any link has written it
    bool is_written = false;
  };
  struct Link {
    const Formula* formula;
    std::array<size_t, Formula::kPrevious> inputs;  // among `operands`
    size_t output;
  };

  // The argument of the machine code.
  struct Work {
    struct Place {
      const Byte* source;
      Byte* target;
      int64_t pitch;
    };
    int64_t rows;
    int64_t cols;         // a multiple of `lanes`
    int64_t is_streamed;  // the last link's output, which is then aligned to a block
    Prefetcher::Schedule prefetches;
    Place places[kMaxOperands];
  };

  // As long as it can be, which may be no links at all.
  explicit Chain(const Step& first);
  int64_t length() const override { return std::ssize(links); }

  std::vector<Operand> operands;
  std::vector<Link> links;
  int lanes = 0;  // elements in one trip

 private:
  bool append(const Instr& instr);
};

// Runs the chain that starts at this command, which may run ahead. Returns how many commands it has done:
// none until it has been compiled, or if their shapes or addresses do not suit it.
size_t run_chain(Exec& x, Extent extent);

}  // namespace pypto::tiles
