// Copy forwarding for loads. `remove_dead_writes` then removes a load that has no reader left.
#include <algorithm>

#include "opt/geometry.h"
#include "opt/passes.h"

namespace pypto::opt {
namespace {

class LoadForwarder {
 public:
  explicit LoadForwarder(Unit& unit)
      : unit_(unit), nesting_(unit.function.body), editor_(unit), coverage_(editor_) {}

  void run() {
    const auto reaching = reaching_definitions(unit_.function.body, nesting_);
    for (Instr* read : nesting_.instrs()) {
      const auto found = reaching.find(read);
      if (found == reaching.end()) continue;
      const Instr& load = *found->second.statement;
      if (load.op == &kCopy && is_in_gm(load.args[CopyArg::From]) && may_forward(*read, load))
        forward(*read, found->second);
    }
    for (const auto& [position, end] : last_uses_) guard_source(*nesting_.instrs()[position], end);
  }

 private:
  bool may_forward(const Instr& read, const Instr& load) {
    const char* reason = nullptr;
    if (!unit_.subject.is_last_to_use_ub) reason = "code that is not compiled may read the tile later";
    else if (unit_.subject.may_be_polled) reason = "a store may tell another core that it has been read";
    else if (!unit_.may_assume(about(load, Claim::Unchanged)))
      reason = "its source is written while the tile is in use";
    else if (!unit_.may_assume(about(read, Claim::Forwards)))
      reason = "a read also sees bytes that it did not bring";
    else if (read.op == &kRead && read.args[AccessArg::Stride] != nullptr)
      reason = "the tile is read in blocks";
    if (reason != nullptr) unit_.declined(load, {"copied to UB: ", reason});
    return reason == nullptr;
  }

  void forward(Instr& read, const ReachingDefinition& reaching) {
    const Instr& load = *reaching.statement;
    Value* tile = load.args[CopyArg::To];
    Value* source = load.args[CopyArg::From];
    const Term::Other pitch = field(source, RectArg::Pitch);
    Writer w = editor_.before(read);
    const Position position =
        coverage_.guard(w, read, statement_of(read, nesting_), reaching,
                        is_dense(w, tile) & is_dense(w, source), about(read, Claim::Forwards));
    const Term offset = position.row * pitch + position.col;
    if (read.op == &kRead) {
      read.args[AccessArg::Place] = source;
      read.args[AccessArg::Offset] = offset;
    } else {
      Value*& from = read.args[CopyArg::From];
      const int64_t step = field(from, RectArg::Pitch)->integer;
      const int64_t rows = step / field(tile, RectArg::Pitch)->integer;
      const bool steps_by_rows = step % field(tile, RectArg::Pitch)->integer == 0;
      from = w.rect(root_of(source), offset + field(source, RectArg::Offset),
                    steps_by_rows ? w(pitch) * rows : w(step), field(from, RectArg::Rows),
                    field(from, RectArg::Bytes));
    }
    unit_.applied(load, {"read where it lies in GM"});

    // A loop that the load is not in comes back to the read.
    size_t end = nesting_.end(read);
    for (const Instr* loop = nesting_.loop_around(read); loop != nullptr && !nesting_.contains(*loop, load);
         loop = nesting_.loop_around(*loop))
      end = nesting_.end(*loop);
    size_t& last_use = last_uses_[nesting_.position(load)];
    last_use = std::max(last_use, end);
  }

  void guard_source(const Instr& load, size_t end) {
    for (const Instr* instr : nesting_.between(nesting_.position(load), end)) {
      Value* written = place_written_by(*instr);
      if (written == nullptr || !is_in_gm(written)) continue;
      Writer w = editor_.before(*instr);
      w.guard(are_apart(w, load.args[CopyArg::From], written), about(load, Claim::Unchanged));
    }
  }

  Unit& unit_;
  const Nesting nesting_;
  Editor editor_;
  Coverage coverage_;
  std::map<size_t, size_t> last_uses_;  // positions of loads, and those after their last reads
};

}  // namespace

void forward_loads(Unit& unit) { LoadForwarder(unit).run(); }

}  // namespace pypto::opt
