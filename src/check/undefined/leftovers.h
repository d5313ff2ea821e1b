// What a load or a Tile operation leaves behind in its tile is stale from then on.
#pragma once

#include "check/races/races.h"
#include "check/undefined/marks.h"
#include "check/undefined/touched.h"

namespace pypto::check {

// One core's part.
class Leftovers {
 public:
  Leftovers(const Context& context, Origins& origins, BlockMarks& marks, BufferShadows& shadows)
      : context_(context), origins_(origins), marks_(marks), shadows_(shadows) {}

  // After any command on MTE2.
  void after_load(const Exec& x, std::span<const Touched> touched);
  // After any command on V that has no body.
  void after_tile_operation(const Exec& x, std::span<const Touched> touched);
  // After a command that was to write `meant`.
  void after_partial_write(const Exec& x, const Access& meant, std::span<const Touched> touched);

 private:
  // The latest operation that wrote a slot without reading it.
  struct Making {
    const Instr* instr = nullptr;
    Box box;
  };

  void spoil_used_results(const Exec& x, const Touched& written, const Box& earlier);
  void gather_written(std::span<const Touched> touched);
  bool is_stale(const Exec& x, const Touched& loaded, const Stamp& writer, Range part) const;
  Mark mark(const Exec& x, size_t arg, Cause cause);

  const Context& context_;
  Origins& origins_;
  BlockMarks& marks_;
  BufferShadows& shadows_;
  std::unordered_map<int64_t, std::vector<Range>> last_loads_;  // by declaration and slot
  std::vector<std::vector<Making>> makings_;                    // likewise
  std::unordered_map<const Instr*, bool> recurrences_;          // see `is_recurrence`
  std::vector<Range> written_;                                  // in the order of their addresses
};

}  // namespace pypto::check
