// What a load or a Tile operation leaves behind in its tile is stale from then on.
#pragma once

#include "check/races/races.h"
#include "check/undefined/marks.h"
#include "check/undefined/recurrences.h"
#include "check/undefined/touched.h"

namespace pypto::check {

// One core's part.
class Leftovers {
 public:
  Leftovers(const Context& context, Origins& origins, Recurrences& recurrences, BlockMarks& marks,
            BufferShadows& shadows)
      : context_(context), origins_(origins), recurrences_(recurrences), marks_(marks), shadows_(shadows) {}

  // After any command on MTE2.
  void after_load(const Exec& x, std::span<const Touched> touched);
  // After any command on V that has no body.
  void after_tile_operation(const Exec& x, std::span<const Touched> touched);
  // After a command that was to write `meant`.
  void after_partial_write(const Exec& x, const Access& meant, std::span<const Touched> touched);

 private:
  // The latest run of a computation that writes a slot without reading it.
  struct Making {
    const Instr* instr = nullptr;
    Box box;
  };
  struct History {
    std::vector<Range> last_load;
    std::vector<Making> makings;
    const Instr* maker = nullptr;  // the latest of those, or the latest load
  };

  History& history_of(const Tile& tile);
  void note_narrowing(const Tile& tile);
  void spoil_used_results(const Exec& x, const Touched& written, const Box& earlier);
  void gather_written(std::span<const Touched> touched);
  bool is_stale(const Exec& x, const Touched& loaded, const Stamp& writer, Range part) const;
  Mark mark(const Exec& x, size_t arg, Cause cause);

  const Context& context_;
  Origins& origins_;
  Recurrences& recurrences_;
  BlockMarks& marks_;
  BufferShadows& shadows_;
  std::vector<History> histories_;  // by slot
  std::vector<Range> written_;      // in the order of their addresses
};

}  // namespace pypto::check
