// Copy forwarding for stores. The writes that leave a tile as it is stored go to GM as well, and the store
// goes.
//
// Each byte of GM is written once, with the value that the store would give it. Nothing that comes between
// can wait, fault or see it early.
#include <algorithm>

#include "opt/geometry.h"
#include "opt/passes.h"

namespace pypto::opt {
namespace {

// What comes before a store.
struct Producer {
  Instr* statement = nullptr;                       // the last that writes its tile
  std::vector<Instr*> writes;                       // to that tile
  Args rivals;                                      // other tiles that are written from there on
  std::vector<std::pair<Value*, bool>> conditions;  // under which the store runs, once the statement has
};

bool is_fill(const Instr& write) {
  return write.args[AccessArg::Mask] == nullptr && write.args[AccessArg::Stride] == nullptr;
}

bool is_global(Value* place) { return place != nullptr && is_in_gm(place); }

class StoreForwarder {
 public:
  StoreForwarder(Unit& unit, Instr& store)
      : unit_(unit),
        store_(store),
        tile_(store.args[CopyArg::From]),
        nesting_(unit.function.body),
        editor_(unit) {}

  void run() {
    const char* reason = find_producer();
    if (reason == nullptr) reason = forward();
    if (reason != nullptr) unit_.declined(store_, {"copied from UB: ", reason});
    else unit_.applied(store_, {"written to GM as it is computed"});
  }

 private:
  // These return the reason for declining, or null.
  const char* find_producer() {
    if (store_.args[CopyArg::Sum] != nullptr) return "it is atomic";
    for (const Instr* after = &store_;; after = nesting_.parent(*after)) {
      const Region& region = nesting_.region(*after);
      for (auto next = std::ranges::find(region, after); next != region.begin();) {
        if (const char* reason = look_at(**--next)) return reason;
        if (producer_.statement != nullptr) return nullptr;
      }
      const Instr* parent = nesting_.parent(*after);
      if (parent == nullptr || parent->op != &kIf) return "its tile is computed elsewhere";
      producer_.conditions.emplace_back(parent->args[0], &region == parent->regions.data());
    }
  }

  const char* look_at(Instr& statement) {
    for (Instr* instr : nesting_.within(statement)) {
      if (instr->op == &kExit && !nesting_.contains(statement, *instr->target)) return "it may be skipped";
      if (instr->op == &kCommand) return "the reference machine works on UB just before";
      Value* place = place_written_by(*instr);
      if (place == nullptr || !is_in_ub(place) || !may_overlap(place, tile_)) continue;
      if (!is_same_tile(place, tile_)) {
        if (nesting_.is_made_in(*root_of(place), statement))
          return "its tile may be written under another name";
        producer_.rivals.push_back(root_of(place));
        continue;
      }
      if (instr->op != &kWrite) return "its tile is not computed in registers";
      producer_.statement = &statement;
      producer_.writes.push_back(instr);
    }
    return nullptr;
  }

  bool passes_global_access() const {
    return std::ranges::any_of(
        nesting_.between(nesting_.position(*producer_.statement), nesting_.position(store_)),
        [](const Instr* instr) {
          return is_global(place_read_by(*instr)) || is_global(place_written_by(*instr));
        });
  }

  const char* forward() {
    if (unit_.subject.may_be_polled && passes_global_access())
      return "another core may take it as a signal that the transfers before it are done";
    const bool fills_all =
        unit_.may_assume(about(store_, Claim::FillsAll)) &&
        std::ranges::all_of(producer_.writes, [](const Instr* write) { return is_fill(*write); });
    assumption_ = about(store_, fills_all ? Claim::FillsAll : Claim::FillsLast);
    std::vector<Instr*> fills = producer_.writes;
    if (!fills_all) {
      std::erase_if(fills, [&](const Instr* write) {
        return &nesting_.region(*write) != &nesting_.region(*producer_.writes.back());
      });
      const bool is_new =
          fills.size() < producer_.writes.size() || unit_.may_assume(about(store_, Claim::FillsAll));
      if (!is_new || !unit_.may_assume(assumption_) ||
          !std::ranges::all_of(fills, [](const Instr* write) { return is_fill(*write); }))
        return "its tile is not filled once, from start to end, just before";
    }

    Writer w = editor_.before(*producer_.statement);
    Cloner early(w);
    const auto hoisted = [&](Value* value) {
      return early.recompute(
          value, [&](const Value& each) { return nesting_.is_made_before(each, *producer_.statement); });
    };
    target_ = hoisted(store_.args[CopyArg::To]);
    tile_ = hoisted(tile_);
    is_stored_ = unit_.boolean(true);
    for (const auto& [condition, outcome] : producer_.conditions) {
      if (hoisted(condition) == nullptr) return "whether it runs is not known in time";
      is_stored_ = w(is_stored_) & (outcome ? w(hoisted(condition)) : !w(hoisted(condition)));
    }
    if (target_ == nullptr || tile_ == nullptr) return "its address is not known in time";

    Writer at_store = editor_.before(store_);
    for (Value* rival : producer_.rivals) at_store.guard(are_apart(at_store, tile_, rival), assumption_);
    guard_other_writes(fills);
    fill(w, fills, guard_global_accesses());
    editor_.erase(store_);
    return nullptr;
  }

  void guard_if_stored(Writer& w, Term condition, const Assumption& assumption) {
    w.guard(condition | !w(is_stored_), assumption);
  }

  // They must not come back to bytes that have gone to GM.
  void guard_other_writes(const std::vector<Instr*>& fills) {
    if (fills.size() == producer_.writes.size()) return;
    Value* frontier = track_frontier(editor_, *producer_.statement, fills, assumption_);
    for (const Instr* write : producer_.writes) {
      Writer w = editor_.before(*write);
      if (std::ranges::count(fills, write) == 0) w.guard(is_ahead(w, *write, frontier), assumption_);
    }
  }

  // Returns the cursor for an update in place, whose reads must stay ahead of its writes; otherwise null.
  Value* guard_global_accesses() {
    Value* frontier = nullptr;
    for (const Instr* instr :
         nesting_.between(nesting_.position(*producer_.statement), nesting_.position(store_))) {
      for (Value* place : {place_read_by(*instr), place_written_by(*instr)}) {
        if (!is_global(place)) continue;
        Writer w = editor_.before(*instr);
        const Term apart = are_apart(w, place, target_);
        if (instr->op != &kRead || (root_of(place) != root_of(store_.args[CopyArg::To]) &&
                                    unit_.may_assume(about(store_, Claim::Apart)))) {
          guard_if_stored(w, apart, instr->op == &kRead ? about(store_, Claim::Apart) : assumption_);
          continue;
        }
        Writer before = editor_.before(*producer_.statement);
        if (frontier == nullptr) frontier = new_cursor(before);
        guard_if_stored(w, apart | is_ahead(w, *instr, frontier), assumption_);
      }
    }
    return frontier;
  }

  // Lines that were just read are in the cache, and streaming would throw them out.
  Value* may_stream(Writer& w, bool is_in_place) {
    const bool is_read = std::ranges::any_of(nesting_.instrs(), [&](const Instr* instr) {
      Value* place = place_read_by(*instr);
      return place != nullptr && root_of(place) == root_of(store_.args[CopyArg::To]);
    });
    if (is_read || is_in_place) return nullptr;
    const Term streams = w.field(target_, RectArg::Streams);
    const Term starts = start_of(w, target_) | field(target_, RectArg::Pitch);
    const bool is_aligned = unit_.may_assume(about(store_, Claim::Aligned));
    if (is_aligned)
      guard_if_stored(w, starts.is_multiple_of(kBlockBytes) | !streams, about(store_, Claim::Aligned));
    alignment_ = is_aligned ? kBlockBytes : kBlockBytes / 2;
    return streams & starts.is_multiple_of(alignment_);
  }

  void fill(Writer& before, const std::vector<Instr*>& fills, Value* frontier) {
    // A line that is written partly past the caches and partly through them costs as much as thirty.
    const bool are_aligned = std::ranges::all_of(
        fills, [&](const Instr* write) { return unit_.may_assume(about(*write, Claim::Aligned)); });
    if (!are_aligned) unit_.declined(store_, {"written through the caches: its registers are not aligned"});
    Value* streams = are_aligned ? may_stream(before, frontier != nullptr) : nullptr;
    Value* filled = new_cursor(before);
    const Term::Other pitch = field(target_, RectArg::Pitch);
    const Term::Other bytes = field(tile_, RectArg::Bytes);
    const Term has_one_row = before.field(tile_, RectArg::Rows).equals(1);
    guard_if_stored(before,
                    has_one_row | ((before(pitch) >= bytes) & (before.field(tile_, RectArg::Pitch) >= bytes)),
                    assumption_);
    for (const Instr* write : fills) {
      Writer w = editor_.before(*write);
      const Position position = position_in(w, forms_, tile_, write->args[AccessArg::Offset]);
      const Term length = w(write->args[AccessArg::Length]);
      const Term index = position.row * bytes + position.col;
      const Term offset = position.row * pitch + position.col;
      const Term is_empty = length.equals(0);
      guard_if_stored(w, lies_in(w, tile_, position, length, is_dense(w, tile_) & is_dense(w, target_)),
                      assumption_);
      guard_if_stored(w, w.read(filled).equals(index) | is_empty, assumption_);
      w.assign(filled, is_empty.choose(w.read(filled), index + length));
      if (frontier != nullptr)
        w.assign(frontier, is_empty.choose(w.read(frontier), start_of(w, target_) + offset + length));
      if (streams != nullptr)
        guard_if_stored(w, position.col.is_multiple_of(alignment_) | !w(streams),
                        about(*write, Claim::Aligned));
      w.when(is_stored_, [&] {
        Args args = write->args;
        args[AccessArg::Place] = target_;
        args[AccessArg::Offset] = offset;
        args[AccessArg::Definition] = nullptr;
        if (streams != nullptr) args[AccessArg::Streams] = w(streams).choose(alignment_, 0);
        w.add(kWrite, std::move(args));
      });
    }
    Writer w = editor_.before(store_);
    w.guard(w.read(filled).equals(w.field(tile_, RectArg::Rows) * bytes), assumption_);
  }

  Unit& unit_;
  Instr& store_;
  Value* tile_;
  const Nesting nesting_;
  Editor editor_;
  AffineForms forms_;
  Producer producer_;
  Assumption assumption_{};
  Value* target_ = nullptr;
  Value* is_stored_ = nullptr;
  int64_t alignment_ = 1;
};

}  // namespace

void forward_stores(Unit& unit) {
  std::vector<Instr*> stores;
  walk(unit.function.body, [&](Instr& instr) {
    if (instr.op == &kCopy && is_in_gm(instr.args[CopyArg::To]) && is_in_ub(instr.args[CopyArg::From]))
      stores.push_back(&instr);
  });
  // One at a time, so that each sees the writes to GM that those before it have become.
  for (Instr* store : stores) {
    if (!unit.is_late()) StoreForwarder(unit, *store).run();
  }
}

}  // namespace pypto::opt
