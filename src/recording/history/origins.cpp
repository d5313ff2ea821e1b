#include "recording/history/origins.h"

#include "recording/numbers.h"

namespace pypto::recording {
namespace {

std::optional<Operand> moved_from(const Event& event, int64_t place, int32_t port, int64_t bit) {
  for (const Move& move : event.wiring->moves) {
    const Range pieces = move.to_port == port ? move.pieces_in({bit, bit + 1}) : Range{};
    for (int64_t piece = pieces.first; piece < pieces.end; ++piece) {
      if (move.target(piece).contains({bit, bit + 1}))
        return Operand{place, move.from_port, move.source(piece) + bit - move.target(piece).first};
    }
  }
  return std::nullopt;
}

void find_rule(Origin& origin, int32_t port) {
  for (const Rule& rule : origin.event->wiring->rules) {
    for (int64_t k = 0; rule.out.port == port && rule.form != Rule::Form::Ranking && k < rule.count; ++k) {
      if (!rule.out.bits_of(k).contains({origin.bit, origin.bit + 1})) continue;
      origin.kind = Origin::Kind::Computed;
      origin.rule = &rule;
      origin.result = k;
      return;
    }
  }
}

}  // namespace

const Meaning* Origin::meaning() const {
  const bool is_plain = rule != nullptr && rule->stages.size() == 1 && rule->form != Rule::Form::Position;
  return is_plain ? rule->stages[0].meaning : nullptr;
}

int Origin::lane() const {
  if (event == nullptr || event->occasion.warp < 0) return 0;
  return static_cast<int>(std::min<int64_t>(bit / row_bits, kWarpSize - 1));
}

Origins::Origins(const Recording& recording, const History& history, const Target& target)
    : recording_(recording), history_(history), target_(target) {
  for (int64_t place = 0; place < std::ssize(history.events); ++place) {
    const Event& event = history.events[place];
    for (const Port& port : event.ports) {
      for (size_t i = 0; port.use == Use::Writes && i < port.ranges.size(); ++i) {
        for (int64_t page = port.ranges[i].first / kPageBits; page * kPageBits < port.ranges[i].end; ++page) {
          std::vector<int64_t>& events = writers_[{event.home_of(port), page}];
          if (events.empty() || events.back() != place) events.push_back(place);
        }
      }
    }
  }
}

Origins::Write Origins::last_write(Home home, int64_t address, int64_t before, int launch) const {
  const auto found = writers_.find({home, address / kPageBits});
  if (found == writers_.end()) return {};
  const Input* input = home.area == Area::Global ? history_.input_at(launch, address) : nullptr;
  const int earliest = home.area != Area::Global ? launch : (input != nullptr ? input->launch : 0);
  for (auto place = std::ranges::lower_bound(found->second, before); place != found->second.begin();) {
    const Event& event = history_.events[*--place];
    if (event.occasion.launch < earliest) break;
    Write write;
    for (int32_t i = 0; i < std::ssize(event.ports); ++i) {
      if (event.ports[i].use != Use::Writes || event.home_of(event.ports[i]) != home) continue;
      event.ports[i].for_each_range([&](Range range, int64_t offset) {
        if (range.contains({address, address + 1})) write = {*place, i, offset + address - range.first};
      });
    }
    if (write.event >= 0) return write;
  }
  return {};
}

void Origins::end_at_source(Origin& origin, const Port* port, Home home, int64_t address, int launch) const {
  using enum Origin::Kind;
  if (const auto* input = home.area == Area::Global ? history_.input_at(launch, address) : nullptr) {
    const RecordedLaunch& reader = recording_.launches[input->launch];
    const std::vector<int64_t> index = reader.views[input->argument].index_at(address / 8);
    origin.kind = Input;
    origin.name = cat({reader.name_of(input->argument), std::span(index)});
  } else if (port != nullptr && port->value->is_constant()) {
    origin.kind = Constant;
  } else if (port != nullptr && !port->is_memory()) {
    origin.kind = Parameter;
    origin.name = port->value->name;
  }
}

Operand Origins::operand_at(int64_t event, int32_t port, int64_t bit, DType dtype) const {
  const Port& own = history_.events[event].ports[port];
  Operand operand{event, port, bit, std::nullopt, dtype};
  if (own.bytes.empty()) return operand;
  const bool is_bit = own.kind() == Kind::Mask || own.is_mask;
  if (is_bit) operand.dtype = DType::Bool;
  operand.value =
      is_bit ? (own.bytes[bit / 8] >> (bit % 8)) & 1 : decode_one(dtype, own.bytes.data(), bit / bits(dtype));
  return operand;
}

void Origins::note_steering(Origin& origin, const Write& write, const std::optional<Operand>& source) const {
  const Event& event = history_.events[write.event];
  for (const int32_t port : event.informed) {
    const Port& steer = event.ports[port];
    const bool by_source = source && steers_sources(steer, event.ports[write.port]);
    const int64_t bit = by_source ? source->bit : write.bit;
    const Port& steered = event.ports[by_source ? source->port : write.port];
    const int64_t first =
        steered.kind() == Kind::Mask ? bit : bit / bits(steered.dtype) * bits(steered.dtype);
    const Range range = steering_bits(steer, steered, {first, first + 1}, event.active);
    const bool is_bit = steer.kind() == Kind::Mask || steer.is_mask;
    if (!range.empty())
      origin.steering.push_back(
          operand_at(write.event, port, range.first + (is_bit ? 0 : bits(steer.dtype) - 1), steer.dtype));
  }
}

Origin Origins::of(const Operand& operand) const {
  Origin origin{.operand = operand};
  for (Operand at = operand;;) {
    const Event* reader = at.event < std::ssize(history_.events) ? &history_.events[at.event] : nullptr;
    const Port* port = reader != nullptr ? &reader->ports[at.port] : nullptr;
    const Home home = reader != nullptr ? reader->home_of(*port) : target_.home;
    const int64_t address =
        reader != nullptr ? port->address_of(at.bit) : target_.address + bits(target_.dtype) - 1;
    const int launch = reader != nullptr ? reader->occasion.launch : target_.launch;
    const Write write = home.area != Area::None ? last_write(home, address, at.event, launch) : Write{};
    if (write.event < 0) {
      end_at_source(origin, port, home, address, launch);
      return origin;
    }
    const Event& event = history_.events[write.event];
    const std::optional<Operand> source = moved_from(event, write.event, write.port, write.bit);
    note_steering(origin, write, source);
    const bool has_lanes = source && event.ports[write.port].is_memory();
    origin.event = &event;
    origin.place = write.event;
    origin.bit = has_lanes ? source->bit : write.bit;
    origin.row_bits = event.ports[has_lanes ? source->port : write.port].row_bits();
    if (!source) {
      origin.kind = Origin::Kind::Filled;
      find_rule(origin, write.port);
      return origin;
    }
    if (origin.moves.empty()) origin.last_lane = origin.lane();
    if (!event.only_passes_on()) origin.moves.push_back(&event);
    at = *source;
  }
}

std::vector<Operand> Origins::operands(const Origin& origin, size_t term) const {
  const Term& own = origin.rule->terms[term];
  const Range part = origin.rule->part(term, origin.result);
  std::vector<Operand> found;
  if (own.field > Term::Field::Multiplier) return found;  // the same word again
  for (int64_t at = part.first; own.port != Term::kLiteral && at < part.end; ++at) {
    Operand& operand =
        found.emplace_back(operand_at(origin.place, own.port, own.bits_of(at).end - 1, own.dtype));
    const bool is_one_number = own.bits == bits(own.dtype) || own.bits == 1;
    if (!is_one_number || (own.field != Term::Field::Whole && !is_float(own.dtype))) operand.value.reset();
  }
  return found;
}

}  // namespace pypto::recording
