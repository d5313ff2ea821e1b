// The device overlaps a loop's next load with this one's arithmetic. So do we: each read of a loaded tile in
// a register loop also fetches the bytes that it will want in a later trip. Results never depend on this.
#include <algorithm>

#include "opt/geometry.h"
#include "opt/passes.h"

namespace pypto::opt {
namespace {

constexpr int64_t kLineBytes = 64;
// About what is in flight when memory is kept busy.
constexpr int64_t kBytesAhead = 2 * kKiB;
constexpr int64_t kMostTripsAhead = 16;

class Prefetcher {
 public:
  explicit Prefetcher(Unit& unit) : unit_(unit), nesting_(unit.function.body), editor_(unit) {}

  void run() {
    for (Instr* load : nesting_.instrs()) {
      if (load->op != &kCopy || !is_in_gm(load->args[CopyArg::From])) continue;
      if (const Instr* loop = nesting_.loop_around(*load)) prefetch(*load, *loop);
    }
  }

 private:
  using Readers = std::vector<const Instr*>;

  void prefetch(Instr& load, const Instr& loop) {
    Value* source = load.args[CopyArg::From];
    Writer w = editor_.before(load);
    const Term distance = distance_to_later(w, load, loop);
    const std::map<size_t, Readers> loops = readers_by_loop(load, loop);
    unit_.applied(load, {"a later trip's bytes are fetched ahead"});
    if (loops.empty()) {
      load.args[CopyArg::Ahead] = distance;
      return;
    }
    // A reader of UB may come before the load, which then serves the next trip.
    Writer start = editor_.before(*unit_.function.body.front());
    Value* later = start.variable(start(0));
    Value* pitch = start.variable(start(0));
    w.assign(later, start_of(w, source) + distance);
    w.assign(pitch, field(source, RectArg::Pitch));

    int64_t total = 0;
    for (const auto& [position, readers] : loops) total += weight(position);
    int64_t done = 0;
    for (const auto& [position, readers] : loops) {
      // The loops that read the tile share its lines out by their work.
      const auto share = [&](int64_t lines) { return (2 * lines * done + total) / (2 * total); };
      for (const Instr* read : readers) {
        Writer at = editor_.before(*read);
        Term offset = at(read->args[AccessArg::Offset]);
        if (read->args[AccessArg::Place] != source) {
          const Position place =
              split_offset(at, forms_.of(offset), field(load.args[CopyArg::To], RectArg::Pitch)->integer);
          offset = place.row * at.read(pitch) + place.col;
        }
        const int64_t lines = ceil_div(read->args[AccessArg::Footprint]->integer, kLineBytes);
        const int64_t end = (2 * lines * (done + weight(position)) + total) / (2 * total);
        for (int64_t line = share(lines); line < end; ++line)
          at.add(kPrefetch, {at.read(later) + offset + line * kLineBytes});
      }
      done += weight(position);
    }
  }

  std::map<size_t, Readers> readers_by_loop(const Instr& load, const Instr& loop) const {
    Value* tile = load.args[CopyArg::To];
    std::map<size_t, Readers> forwarded;
    std::map<size_t, Readers> staged;
    for (const Instr* read : nesting_.within(loop)) {
      if (read->op != &kRead || !read->results[0]->is(Kind::Register) ||
          !read->args[AccessArg::Footprint]->is_constant() ||
          read->args[AccessArg::Footprint]->integer < kBlockBytes)
        continue;
      Value* place = read->args[AccessArg::Place];
      const size_t position = nesting_.position(*nesting_.parent(*read));
      if (place == load.args[CopyArg::From]) forwarded[position].push_back(read);
      else if (is_in_ub(place) && is_in_ub(tile) && may_overlap(place, tile))
        staged[position].push_back(read);
    }
    return forwarded.empty() ? staged : forwarded;
  }

  int64_t weight(size_t position) const {
    int64_t work = 1;
    for (const Instr* instr : nesting_.instrs()[position]->regions[0]) {
      if (!instr->results.empty() && instr->results[0]->is(Kind::Register)) ++work;
    }
    return work;
  }

  Term distance_to_later(Writer& w, const Instr& load, const Instr& loop) {
    Value* source = load.args[CopyArg::From];
    Value* tile = load.args[CopyArg::To];
    const Term offset = w.field(source, RectArg::Offset);
    const int64_t bytes = is_in_ub(tile) ? field(root_of(tile), TileArg::Bytes)->integer : kBytesAhead / 4;
    const int64_t trips = std::min(ceil_div(kBytesAhead, bytes), kMostTripsAhead);
    if (Value* later = loop.op == &kFor ? offset_in_later_trip(w, load, loop, trips) : nullptr)
      return w(later) - offset;
    // It is taken to move on as it last did.
    Writer start = editor_.before(*unit_.function.body.front());
    Value* previous = start.variable(start(-1));
    const Term before = w.read(previous);
    w.assign(previous, offset);
    return (before < 0).choose(0, (offset - before) * trips);
  }

  // Null if that takes more than the counters and indices in GM.
  Value* offset_in_later_trip(Writer& w, const Instr& load, const Instr& loop, int64_t trips) {
    Value* offset = field(load.args[CopyArg::From], RectArg::Offset);
    const Term counter = w(loop.results[0]) + w(loop.args[2]) * trips;
    Cloner inner(w);
    inner.values[loop.results[0]] = counter;
    Value* later = recompute(w, inner, offset, loop, load);
    if (later == nullptr) return nullptr;
    const Term goes_on = (counter < loop.args[1]) | (w(loop.args[2]) < 0);

    // After the last trip comes the first of the next time round.
    const Instr* outer = nesting_.loop_around(loop);
    if (outer == nullptr || outer->op != &kFor) return goes_on.choose(later, offset);
    Cloner next(w);
    next.values[outer->results[0]] = w(outer->results[0]) + outer->args[2];
    Value* first = recompute(w, next, loop.args[0], *outer, loop);
    if (first == nullptr) return later;
    next.values[loop.results[0]] =
        w(first) + (trips > 1 ? (counter - loop.args[1]) / loop.args[2] * loop.args[2] : w(0));
    Value* wrapped = recompute(w, next, offset, *outer, load);
    return wrapped != nullptr ? goes_on.choose(later, wrapped) : later;
  }

  // An index is read from wherever in its storage the guess comes nearest to.
  Value* recompute(Writer& w, Cloner& cloner, Value* value, const Instr& loop, const Instr& user) {
    const auto is_available = [&](const Value& each) { return !nesting_.is_made_in(each, loop); };
    for (const Instr* read : nesting_.between(nesting_.position(loop), nesting_.position(user))) {
      if (read->op != &kRead || !read->results[0]->is(Kind::Scalar) ||
          !is_in_gm(read->args[AccessArg::Place]) || !nesting_.contains(*nesting_.parent(*read), user) ||
          nesting_.parent(*read)->op == &kIf || cloner[read->results[0]] != read->results[0])
        continue;
      Value* rect = read->args[AccessArg::Place];
      Value* storage = root_of(rect);
      Value* start = cloner.recompute(field(rect, RectArg::Offset), is_available);
      Value* offset = cloner.recompute(read->args[AccessArg::Offset], is_available);
      if (start == nullptr || offset == nullptr) continue;
      const Term size = w(read->args[AccessArg::Length]);
      const Term nearest = (w(start) + offset).max(0).min(w.field(storage, StorageArg::Bytes) - size);
      cloner.values[read->results[0]] =
          w.add(kRead, {w.rect(storage, nearest, size, 1, size), w(0), size, size}, read->results[0]->type);
    }
    return cloner.recompute(value, is_available);
  }

  Unit& unit_;
  const Nesting nesting_;
  Editor editor_;
  AffineForms forms_;
};

}  // namespace

void insert_prefetches(Unit& unit) { Prefetcher(unit).run(); }

}  // namespace pypto::opt
