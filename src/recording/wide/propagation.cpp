// Moves and steering. Rules are in propagation_of_rules.cpp.
#include "recording/wide/propagation.h"

#include "recording/numbers.h"

namespace pypto::recording {
namespace {

Element element_of(const Port& port) {
  return port.kind() == Kind::Mask ? Element::bit() : Element::of(port.dtype);
}

// The number in the kernel's text, before it was converted.
double written_value(const Value& constant) {
  if (constant.elements.size() == 1) return written_value(*constant.elements[0]);
  return is_float(constant.dtype()) ? constant.real : static_cast<double>(constant.integer);
}

bool is_float_constant(const Port& port) {
  return port.is_data() && port.value->is_constant() && port.kind() == Kind::Scalar && is_float(port.dtype);
}

}  // namespace

// A number with half of its mantissa to spare, or a whole one among its neighbours, is taken to be meant as
// it is.
double variance_of_given(DType dtype, double value, double written) {
  const NumberFormat format = format_of(dtype);
  const double ulp = 2 * half_ulp(format, value);
  const bool is_short = is_multiple(value, std::ldexp(ulp, -std::ilogb(format.roundoff) / 2)) ||
                        (ulp < 1 && is_multiple(value, 1));
  return is_short && value == written ? 0 : rounding_variance(format, value);
}

Note Propagation::note_of_constant(const Port& port) const {
  if (!is_float_constant(port) || (policy_->losses_kept(effect_->facts.line) & bit_of(Loss::Rounded)) != 0)
    return {};
  const double actual = decode_one(port.dtype, port.bytes.data(), 0);
  const double written = written_value(*port.value);
  if (!std::isfinite(actual)) return {};
  return {written - actual, policy_->surveys ? 0 : variance_of_given(port.dtype, actual, written)};
}

bool Propagation::is_blank(int32_t port) const {
  const Port& own = effect_->ports[port];
  const auto [shadow, base] = places_[port];
  if (shadow == nullptr) return note_of_constant(own).is_blank();
  return std::ranges::all_of(own.ranges, [&, shadow = shadow, base = base](Range range) {
    return shadow->is_blank({range.first - base, range.end - base});
  });
}

bool Propagation::only_moves() const {
  const Shape shape = effect_->facts.shape;
  return effect_->passes_arguments || shape == Shape::Probed || shape == Shape::Element ||
         shape == Shape::Assignment || shape == Shape::Control || shape == Shape::Sort ||
         shape == Shape::Opaque;
}

Shadow& Propagation::staged(int32_t port) {
  is_staged_[port] = 1;
  return staged_[port];
}

Propagation::Source Propagation::source(int32_t port) {
  const Port& own = effect_->ports[port];
  const auto [shadow, base] = places_[port];
  if (is_staged_[port] != 0) return {&staged_[port], 0};
  if (shadow != nullptr && own.ranges.size() == 1) return {shadow, own.ranges[0].first - base};
  Shadow& joined = staged(port);
  if (shadow != nullptr) {
    own.for_each_range([&, shadow = shadow, base = base](Range range, int64_t offset) {
      joined.copy(offset, *shadow, range.first - base, range.size(), pool);
    });
  } else if (const Note note = note_of_constant(own); !note.is_blank()) {
    for (int64_t at = 0; at < own.size; at += own.row_bits()) joined.put(at, element_of(own), note, pool);
  }
  return {&joined, 0};
}

// A cell has its page to itself, so the page's planes can go.
void Propagation::clear_output(int32_t port) {
  const Port& own = effect_->ports[port];
  const auto [shadow, base] = places_[port];
  const bool is_cell = !own.is_memory() && own.space.area != Area::Fields;
  for (const Range range : own.ranges)
    shadow->clear({range.first - base, is_cell ? range.first + kPageBits : range.end - base}, pool);
}

void Propagation::commit() {
  for (int32_t port = 0; port < std::ssize(effect_->ports); ++port) {
    const Port& own = effect_->ports[port];
    const auto [shadow, base] = places_[port];
    if (own.use == Use::Writes && shadow != nullptr) {
      if (is_staged_[port] == 0 || !own.is_memory()) clear_output(port);
      own.for_each_range([&, shadow = shadow, base = base](Range range, int64_t offset) {
        if (is_staged_[port] != 0)
          shadow->copy(range.first - base, staged_[port], offset, range.size(), pool);
      });
    }
  }
}

void Propagation::apply(const Move& move) {
  const auto [shadow, start] = source(move.from_port);
  const int64_t last = move.source(move.count - 1);
  if (move.count > 1 &&
      shadow->is_blank({start + std::min(move.from, last), start + std::max(move.from, last) + move.size}))
    return;
  staged(move.to_port)
      .scatter(move.to, move.to_step, *shadow, start + move.from, move.from_step, move.size, move.count,
               pool);
}

// The usual load or store, from one shadow straight to another.
bool Propagation::moves_directly(const Wiring& wiring) {
  if (wiring.moves.size() != 1 || !wiring.rules.empty()) return false;
  const Move& move = wiring.moves[0];
  const Port& out = effect_->ports[move.to_port];
  const auto [shadow, base] = places_[move.to_port];
  const auto writes = [](const Port& port) { return port.use == Use::Writes; };
  if (shadow == nullptr || shadow == places_[move.from_port].shadow || move.count != 1 ||
      move.size != out.size || std::ranges::count_if(effect_->ports, writes) != 1)
    return false;
  const Source from = source(move.from_port);
  if (!out.is_memory()) clear_output(move.to_port);
  out.for_each_range([&, shadow = shadow, base = base](Range range, int64_t offset) {
    shadow->copy(range.first - base, *from.shadow, from.start + move.from + offset, range.size(), pool);
  });
  return true;
}

// The exact keys may fall in another order. Each record is then as far from the one in its place.
void Propagation::sort() {
  const Ports ports = effect_->ports;
  const auto series = [&](const Port& port, DType dtype) {
    return load_port(static_cast<int32_t>(&port - ports.data()), dtype);
  };
  const Wiring wiring = effect_->wirer.wire_sort(effect_->x, ports, [&](const Port& port) {
    const double* keys = series(port, port.dtype).wide.exact;
    return std::vector<double>(keys, keys + port.size / bits(port.dtype));
  });
  std::map<std::pair<int32_t, DType>, Series> sources;
  for (const Move& move : wiring.moves) {
    for (int64_t at = 0; at < move.size; at += 32) {
      const DType dtype = (move.to + at) % 64 == 0 ? effect_->x.dtype(0) : DType::UInt32;
      const auto [found, is_new] = sources.try_emplace({move.from_port, dtype});
      if (is_new) found->second = series(ports[move.from_port], dtype);
      const int64_t index = (move.from + at) / bits(dtype);
      const double exact = found->second.wide.exact[index];
      const double actual = decode_one(dtype, ports[move.to_port].bytes.data(), (move.to + at) / bits(dtype));
      const Note note{are_same(exact, actual) ? 0 : exact - (std::isfinite(actual) ? actual : 0),
                      found->second.wide.variance[index]};
      if (!note.is_blank()) staged(move.to_port).put(move.to + at, Element::of(dtype), note, pool);
    }
  }
}

// Narrowing conversions fill every other place of a register, and an OR of two then only moves numbers.
bool Propagation::merges(const Rule& rule) {
  const std::vector<Byte>& a = effect_->ports[rule.terms[0].port].bytes;
  const std::vector<Byte>& b = effect_->ports[rule.terms[1].port].bytes;
  if (!std::ranges::equal(a, b, [](Byte x, Byte y) { return x == 0 || y == 0; })) return false;
  for (const Term& term : rule.terms) {
    if (is_blank(term.port)) continue;
    const auto [shadow, start] = source(term.port);
    for (int64_t k = 0; k < rule.count;) {
      Range run = rule.out.bits_of(k);
      while (++k < rule.count && rule.out.bits_of(k).first == run.end) run.end += rule.out.bits;
      staged(rule.out.port).add(run.first, *shadow, start + run.first, run.size(), pool);
    }
  }
  return true;
}

void Propagation::mark_unknown(int32_t port, Range bits) {
  const Element element = element_of(effect_->ports[port]);
  for (int64_t at = bits.first & -element.size(); at < bits.end; at += element.size())
    staged(port).put(at, element, {0, kUnknown}, pool);
}

// The run goes the way that the kernel went. Where exact numbers would have gone another, theirs is not
// known.
void Propagation::steer(const Wiring& wiring, int32_t steering, int32_t out) {
  const Ports ports = effect_->ports;
  const Source from = source(steering);
  const auto is_changed = [&](const Port& steered, Range bits) {
    const Range range = steering_bits(ports[steering], steered, bits, effect_->x.active);
    return from.shadow->is_changed({from.start + range.first, from.start + range.end});
  };
  const int64_t size = element_of(ports[out]).size();
  const bool by_source = steers_sources(ports[steering], ports[out]);
  if (effect_->facts.mixes_lanes || (by_source && !wiring.rules.empty()))
    return mark_unknown(out, {0, ports[out].size});
  for (int64_t at = 0; !by_source && at < ports[out].size; at += size) {
    if (is_changed(ports[out], {at, at + size})) mark_unknown(out, {at, at + size});
  }
  for (const Move& move : wiring.moves) {
    for (int64_t piece = 0; by_source && move.to_port == out && piece < move.count; ++piece) {
      for (int64_t at = 0; at < move.size; at += size) {
        const int64_t to = move.target(piece).first + at;
        if (is_changed(ports[move.from_port], {move.source(piece) + at, move.source(piece) + at + size}))
          mark_unknown(out, {to, to + size});
      }
    }
  }
}

void Propagation::run(const Effect& effect, std::span<const Placed> places, const Policy& policy) {
  effect_ = &effect;
  places_ = places;
  policy_ = &policy;
  const auto count = static_cast<int32_t>(effect.ports.size());
  for (size_t port = 0; port < is_staged_.size(); ++port) {
    if (std::exchange(is_staged_[port], 0) != 0) staged_[port].clear(pool);
  }
  if (std::ssize(is_staged_) < count) {
    is_staged_.resize(count);
    staged_.resize(count);
  }
  scratch_.reset();

  bool has_notes = false;
  std::vector<int32_t> changed;
  for (int32_t port = 0; port < count; ++port) {
    const Port& own = effect.ports[port];
    if (own.use == Use::Writes || is_blank(port)) continue;
    has_notes |= own.is_data();
    if (own.is_data() && policy.surveys && is_float_constant(own) && !effect.passes_arguments) {
      losses[effect.facts.line].dtype = own.dtype;
      ++losses[effect.facts.line].counts[static_cast<size_t>(Loss::Rounded)];
    }
    if (own.is_data()) continue;
    const Source steering = source(port);
    if (!steering.shadow->is_changed({steering.start, steering.start + own.size})) continue;
    losses[effect.facts.line].strays = true;
    if (!policy.surveys) changed.push_back(port);
  }
  if (!has_notes && changed.empty() && only_moves()) return commit();

  const Wiring& wiring = *effect.wiring();
  if (changed.empty() && moves_directly(wiring)) return;
  const bool is_alone =
      changed.empty() && wiring.moves.empty() && wiring.rules.size() == 1 && !wiring.rules[0].is_opaque;
  if (effect.facts.shape == Shape::Sort && !effect.passes_arguments) sort();
  else std::ranges::for_each(wiring.moves, [&](const Move& move) { apply(move); });
  for (const Rule& rule : wiring.rules) apply(rule, is_alone);
  if (is_alone) return;
  for (int32_t out = 0; !changed.empty() && out < count; ++out) {
    if (effect.ports[out].use != Use::Writes) continue;
    for (const int32_t steering : changed) steer(wiring, steering, out);
  }
  commit();
}

}  // namespace pypto::recording
