// Index-set splitting. Where some operations work on a tile's halves and others on all of it, as in a rotary
// embedding, the wide ones are cut into strips of the same width. Then they can all be fused.
#include <algorithm>

#include "opt/geometry.h"
#include "opt/passes.h"
#include "opt/sweeps.h"

namespace pypto::opt {
namespace {

constexpr int64_t kMostStrips = 4;
constexpr int64_t kNarrowestStrip = 8;
// Sweeps further apart are not fused anyway.
constexpr int64_t kReach = 32;

// 0 if it is not known.
int64_t width_of(const Instr& sweep) {
  return sweep.args[SweepArg::Cols]->is_constant() ? sweep.args[SweepArg::Cols]->integer : 0;
}

bool has_independent_columns(const Instr& sweep) {
  const Instr& store = *sweep.regions[0].back();
  return store.op == &kSweepStore && std::ranges::all_of(sweep.regions[0], [&](const Instr* instr) {
           if (!is_element_access(*instr)) return instr->op != &kSweepColumn;
           const bool narrows_in_place =
               width(dtype_of(*instr)) != width(dtype_of(store)) &&
               may_overlap(instr->args[ElementArg::Rect], store.args[ElementArg::Rect]);
           return dtype_of(*instr) != DType::Bool && spread_of(*instr) != Spread::RowBlock &&
                  !narrows_in_place;
         });
}

// Whether one writes a tile that the other reads.
bool pass_elements(const Instr& a, const Instr& b) {
  return std::ranges::any_of(a.regions[0], [&](const Instr* one) {
    return is_element_access(*one) && std::ranges::any_of(b.regions[0], [&](const Instr* other) {
             if (!is_element_access(*other) || one->op == other->op) return false;
             Value* first = one->args[ElementArg::Rect];
             Value* second = other->args[ElementArg::Rect];
             return spread_of(*one) == spread_of(*other) && is_same_tile(first, second) &&
                    field(first, RectArg::Pitch) == field(second, RectArg::Pitch);
           });
  });
}

void write_strip(Writer& w, const Instr& sweep, int64_t first, int64_t columns) {
  Cloner cloner(w);
  for (const Instr* access : sweep.regions[0]) {
    if (!is_element_access(*access) || spread_of(*access) == Spread::RowValue) continue;
    Value* rect = access->args[ElementArg::Rect];
    const int64_t size = width(dtype_of(*access));
    cloner.values[rect] = w.rect(root_of(rect), w.field(rect, RectArg::Offset) + first * size,
                                 field(rect, RectArg::Pitch), field(rect, RectArg::Rows), columns * size);
  }
  w.construct(kSweep, {sweep.args[SweepArg::Control], sweep.args[SweepArg::Rows], w(columns)},
              [&] { cloner.clone(sweep.regions[0]); });
}

void split_in(Editor& editor, const Region& region) {
  Region sweeps;
  std::vector<int64_t> widths;
  for (Instr* instr : region) {
    if (instr->op == &kSweep && width_of(*instr) >= kNarrowestStrip) {
      sweeps.push_back(instr);
      widths.push_back(width_of(*instr));
    }
    for (const Region& inner : instr->regions) split_in(editor, inner);
  }
  const int64_t count = std::ssize(sweeps);
  const auto follow_neighbours = [&](int64_t wide) {
    for (int64_t other = std::max<int64_t>(wide - kReach, 0); other < std::min(wide + kReach, count);
         ++other) {
      if (widths[other] < widths[wide] && widths[wide] % widths[other] == 0 &&
          width_of(*sweeps[wide]) <= kMostStrips * widths[other] && has_independent_columns(*sweeps[wide]) &&
          pass_elements(*sweeps[wide], *sweeps[other]))
        widths[wide] = widths[other];
    }
  };
  for (int64_t i = 0; i < count; ++i) follow_neighbours(i);
  for (int64_t i = count - 1; i >= 0; --i) follow_neighbours(i);

  for (int64_t i = 0; i < count; ++i) {
    const Instr& sweep = *sweeps[i];
    if (widths[i] == width_of(sweep)) continue;
    Writer w = editor.before(sweep);
    for (int64_t first = 0; first < width_of(sweep); first += widths[i])
      write_strip(w, sweep, first, widths[i]);
    editor.erase(sweep);
    editor.unit.applied(sweep, {"cut into strips of ", widths[i], " columns, as its neighbours are"});
  }
}

}  // namespace

void split_sweeps(Unit& unit) {
  Editor editor(unit);
  split_in(editor, unit.function.body);
}

}  // namespace pypto::opt
