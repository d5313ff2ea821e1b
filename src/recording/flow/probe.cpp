#include "recording/flow/probe.h"

#include <numeric>
#include <utility>

#include "check/analysis.h"
#include "ir/operands.h"
#include "recording/numbers.h"

namespace pypto::recording {
namespace {

constexpr int64_t kRecordBits = 64;  // of a sort: a key, and an index in the upper half

uint32_t unit_at(const Byte* bytes, int64_t unit, int64_t index) {
  if (unit == 32) return load<uint32_t>(bytes, index);
  if (unit == 16) return load<uint16_t>(bytes, index);
  return (bytes[index * unit / 8] >> (index * unit % 8)) & ((1U << unit) - 1);
}

// The unit is 0 so far.
void put_unit(Byte* bytes, int64_t unit, int64_t index, uint32_t value) {
  if (unit == 32) store(bytes, index, value);
  else if (unit == 16) store(bytes, index, static_cast<uint16_t>(value));
  else bytes[index * unit / 8] |= (value & ((1U << unit) - 1)) << (index * unit % 8);
}

// The most bits that stay together. Register operations may cut their elements up.
int64_t unit_of(const Exec& x, Ports ports) {
  int64_t unit = x.instr().pipe ? 32 : 8;
  for (const Port& port : ports) {
    if (port.use == Use::Steers) continue;
    if (port.kind() == Kind::Mask) return 1;
    unit = std::gcd(std::min<int64_t>(unit, bits(port.dtype)), port.size);
  }
  return unit;
}

// Numbers the units of some ports, from 1 on.
class Numbering {
 public:
  void add(size_t port, int64_t count) {
    ports_.push_back(static_cast<int32_t>(port));
    firsts_.push_back(end_);
    end_ += count;
  }
  int64_t end() const { return end_; }
  bool has(uint32_t number) const { return number != 0 && number < end_; }
  // The port, and the position in it.
  std::pair<int32_t, int64_t> operator[](uint32_t number) const {
    const auto at = std::ranges::upper_bound(firsts_, int64_t{number}) - firsts_.begin() - 1;
    return {ports_[at], number - firsts_[at]};
  }

 private:
  std::vector<int32_t> ports_;
  std::vector<int64_t> firsts_;
  int64_t end_ = 1;
};

bool lies_in(const Port& port, MemorySpace space) {
  return port.is_data() && port.is_memory() && port.value->type.space == space;
}

Numbering number_elements(Ports ports, MemorySpace space) {
  Numbering numbering;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (lies_in(ports[i], space)) numbering.add(i, ports[i].size / bits(ports[i].dtype));
  }
  return numbering;
}

struct SortedKey {
  int64_t order;  // of its value
  uint32_t index;
  Move key;  // its source
  Move payload;
};

// By sign and magnitude, as the device sorts.
int64_t order_of(double key) {
  const auto raw = std::bit_cast<int64_t>(key);
  return raw < 0 ? ~(raw & INT64_MAX) : raw;
}

bool holds_keys(const Exec& x, const Port& port) {
  return port.is_data() && is_float(port.dtype) && use_of(x.instr(), port.operand) == Use::Reads;
}

// In the order that the sort is to give them. Without a port of indices, the keys lie in records.
std::vector<SortedKey> rank_keys(const Exec& x, Ports ports, const SortKeys& keys) {
  const auto indices =
      std::ranges::find_if(ports, [](const Port& port) { return port.is_data() && is_integer(port.dtype); });
  std::vector<SortedKey> all;
  for (int32_t i = 0; i < std::ssize(ports); ++i) {
    if (!holds_keys(x, ports[i])) continue;
    const std::vector<double> values = keys(ports[i]);
    const int64_t size = bits(ports[i].dtype);
    for (int64_t k = 0; indices == ports.end() && k < std::ssize(values); k += kRecordBits / size)
      all.push_back({order_of(values[k]), 0, {0, i, 0, k * size, kRecordBits}, {}});
    for (int64_t k = 0; indices != ports.end() && k < std::ssize(values); ++k) {
      const int64_t at = k % (indices->size / 32);
      const Move payload{0, static_cast<int32_t>(indices - ports.begin()), 32, at * 32, 32};
      all.push_back({order_of(values[k]),
                     load<uint32_t>(indices->bytes.data(), at),
                     {0, i, 0, k * size, size},
                     payload});
    }
  }
  std::ranges::stable_sort(all, [](const SortedKey& a, const SortedKey& b) {
    return a.order != b.order ? a.order > b.order : a.index < b.index;
  });
  return all;
}

}  // namespace

Byte* Probe::Scratch::at(int64_t byte) const {
  // As integers, since address 0 may lie outside the bytes.
  return reinterpret_cast<Byte*>(reinterpret_cast<uintptr_t>(bytes.get()) +
                                 byte -  // NOLINT(performance-no-int-to-ptr)
                                 range.first);
}

Byte* Probe::accessing(Exec& /*x*/, const Access& access, Byte* /*buffer*/) {
  for (const Scratch& scratch : std::span(scratch_).first(scratch_count_)) {
    const bool is_here = access.space == MemorySpace::DDR ||
                         std::cmp_equal(scratch.space.index, buffer_index(access.space, access.owner));
    if (scratch.operand == access.arg && is_here) return scratch.at(scratch.origin);
  }
  internal_error({"an instruction touched other bytes when it ran again"});
}

void Probe::lay_out_cells() {
  const Instr& instr = x_->instr();
  cells_.assign(operand_count(instr), 0);
  int64_t size = kRegisterBytes;  // zeros, for omitted arguments
  for (size_t i = 0; i < cells_.size(); ++i) {
    const Value* value = operand_of(instr, i);
    if (value == nullptr || !value->type.has_cell()) continue;
    cells_[i] = static_cast<uint32_t>(size);
    size += round_up(cell_bytes(value->type, x_->lanes), 64);
  }
  if (std::ssize(frame_) < size) frame_ = AlignedBytes(size);
  for (size_t i = 0; i < cells_.size(); ++i) {
    if (cells_[i] == 0) continue;
    const Type& type = operand_of(instr, i)->type;
    if (type.kind == Kind::Scalar)
      std::memcpy(frame_.data() + cells_[i], x_->cell(i), cell_bytes(type, x_->lanes));
    else copy_cell(type, frame_.data() + cells_[i], x_->cell(i));
  }
}

void Probe::reserve(const Port& port) {
  size_t at = 0;
  while (at < scratch_count_ && (scratch_[at].operand != port.operand || scratch_[at].space != port.space))
    ++at;
  if (at == scratch_.size()) scratch_.emplace_back();
  Scratch& scratch = scratch_[at];
  if (at == scratch_count_) {
    ++scratch_count_;
    scratch.operand = port.operand;
    scratch.space = port.space;
    scratch.origin = port.origin;
    // On the chip, operations read beyond the bytes that they name.
    scratch.range =
        port.space.area == Area::Global ? Range{kFarAway, 0} : Range{0, info(port.value->type.space).bytes};
  }
  for (const Range range : port.ranges) scratch.range = scratch.range.hull({range.first / 8, range.end / 8});
  if (scratch.capacity >= scratch.range.size()) return;
  scratch.capacity = scratch.range.size();
  scratch.bytes = std::make_unique_for_overwrite<Byte[]>(scratch.capacity + kBufferSlack);
}

void Probe::begin(const Exec& x, Ports ports) {
  x_ = &x;
  ports_ = ports;
  lay_out_cells();
  scratch_count_ = 0;
  bytes_.resize(ports.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].is_memory()) reserve(ports[i]);
    bytes_[i] = ports[i].bytes;
    if (ports[i].is_data()) std::ranges::fill(bytes_[i], 0);
  }
}

// Calls `visit(private bytes, those in bytes_, size)`.
template <class Visit>
void Probe::for_each_piece(size_t port, const Visit& visit) {
  const Port& own = ports_[port];
  if (own.bytes.empty()) return;  // only its flow matters
  if (!own.is_memory()) return visit(frame_.data() + cells_[own.operand], bytes_[port].data(), own.size / 8);
  const Scratch& scratch = *std::ranges::find_if(
      scratch_, [&](const Scratch& each) { return each.operand == own.operand && each.space == own.space; });
  own.for_each_range([&](Range range, int64_t offset) {
    visit(scratch.at(range.first / 8), &bytes_[port][offset / 8], range.size() / 8);
  });
}

void Probe::run() {
  const auto for_ports = [&](bool written, const auto& visit) {
    for (size_t i = 0; i < ports_.size(); ++i) {
      if ((ports_[i].use == Use::Writes) == written) for_each_piece(i, visit);
    }
  };
  for_ports(true, [](Byte* own, Byte* /*given*/, int64_t size) { std::memset(own, 0, size); });
  for_ports(false, [](Byte* own, Byte* given, int64_t size) { std::memcpy(own, given, size); });

  // A phase would wait for the unit flags, and move them on.
  Instr instr = x_->instr();
  Value no_phase;
  if (const auto phase = std::ranges::find_if(instr.args, check::is_phase); phase != instr.args.end()) {
    no_phase = **phase;
    no_phase.integer = static_cast<int64_t>(AccPhase::Unspecified);
    *phase = &no_phase;
  }
  Step step = *x_->step;
  step.cells = cells_.data();
  step.instr = &instr;
  step.args = instr.args.data();
  Exec again = *x_;
  again.step = &step;
  again.frame = frame_.data();
  again.listener = this;
  step.run(again);
  for_ports(true, [](Byte* own, Byte* given, int64_t size) { std::memcpy(given, own, size); });
}

// A number may need several runs, each for as many of its bits as a unit holds. The first run shows the
// padding.
Probe::Numbers Probe::number_units(int64_t unit) {
  run();
  const std::vector<std::vector<Byte>> padding = bytes_;
  Numbers numbers(ports_.size());
  for (int64_t shift = 0, end = 1; shift == 0 || end >> shift != 0; shift += unit) {
    end = 1;
    for (size_t i = 0; i < ports_.size(); ++i) {
      if (!ports_[i].is_data()) continue;
      std::ranges::fill(bytes_[i], 0);
      for (int64_t k = 0; k < ports_[i].size / unit; ++k) put_unit(bytes_[i].data(), unit, k, end++ >> shift);
    }
    run();
    for (size_t i = 0; i < ports_.size(); ++i) {
      numbers[i].resize(ports_[i].use == Use::Writes ? ports_[i].size / unit : 0);
      for (int64_t k = 0; k < std::ssize(numbers[i]); ++k)
        numbers[i][k] |= (unit_at(bytes_[i].data(), unit, k) ^ unit_at(padding[i].data(), unit, k)) << shift;
    }
  }
  return numbers;
}

Wiring Probe::moves(const Exec& x, Ports ports) {
  begin(x, ports);
  const int64_t unit = unit_of(x, ports);
  Numbering sources;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].is_data()) sources.add(i, ports[i].size / unit);
  }
  const Numbers numbers = number_units(unit);
  Wiring wiring;
  for (int32_t i = 0; i < std::ssize(ports); ++i) {
    for (int64_t k = 0; k < std::ssize(numbers[i]); ++k) {
      if (!sources.has(numbers[i][k])) continue;
      const auto [port, at] = sources[numbers[i][k]];
      wiring.add({i, port, k * unit, at * unit, unit});
    }
  }
  return wiring;
}

// The other factor is 1, and every dtype holds an octal digit exactly.
Probe::Numbers Probe::number_drained(MemorySpace numbered) {
  Numbers numbers(ports_.size());
  std::vector<double> digits;
  for (int64_t shift = 0, end = 1; shift == 0 || end >> shift != 0; shift += 3) {
    end = 1;
    for (size_t i = 0; i < ports_.size(); ++i) {
      const Port& port = ports_[i];
      if (!port.is_data() || port.space.area == Area::Global) continue;
      const DType dtype = lies_in(port, MemorySpace::Acc) ? port.dtype : DType::Fp32;
      for (int64_t k = 0; k < port.size / bits(port.dtype); ++k) {
        encode_one(dtype, &bytes_[i][k * width(port.dtype)], 0,
                   static_cast<double>(lies_in(port, numbered) ? (end++ >> shift) & 7 : 1));
      }
    }
    run();
    for (size_t i = 0; i < ports_.size(); ++i) {
      digits.resize(ports_[i].use == Use::Writes ? ports_[i].size / bits(ports_[i].dtype) : 0);
      decode(ports_[i].dtype, bytes_[i].data(), std::ssize(digits), digits.data());
      numbers[i].resize(digits.size());
      for (size_t k = 0; k < digits.size(); ++k)
        numbers[i][k] |= static_cast<uint32_t>(digits[k] >= 0 && digits[k] < 8 ? digits[k] : 0) << shift;
    }
  }
  return numbers;
}

std::vector<Rule> Probe::drained(const Exec& x, Ports ports) {
  begin(x, ports);
  const Numbering sums = number_elements(ports, MemorySpace::Acc);
  const Numbering words = number_elements(ports, MemorySpace::Scaling);
  const Numbers of_sums = number_drained(MemorySpace::Acc);
  const Numbers of_words = words.end() > 1 ? number_drained(MemorySpace::Scaling) : Numbers();
  std::map<std::pair<int32_t, int32_t>, Rule> rules;  // by the written port and the accumulator's
  for (int32_t i = 0; i < std::ssize(ports); ++i) {
    for (int32_t k = 0; k < std::ssize(of_sums[i]); ++k) {
      if (!sums.has(of_sums[i][k]) || (!of_words.empty() && !words.has(of_words[i][k]))) continue;
      const auto [port, at] = sums[of_sums[i][k]];
      Rule& rule = rules[{i, port}];
      if (rule.count++ == 0) {
        rule.out = term_of(ports, i);
        rule.terms = {term_of(ports, port)};
        if (!of_words.empty()) rule.terms.push_back(term_of(ports, words[of_words[i][k]].first));
      }
      rule.out.list.push_back(k);
      rule.terms[0].list.push_back(static_cast<int32_t>(at));
      if (!of_words.empty()) rule.terms[1].list.push_back(static_cast<int32_t>(words[of_words[i][k]].second));
    }
  }
  std::vector<Rule> all;
  all.reserve(rules.size());
  for (auto& [both, rule] : rules) all.push_back(std::move(rule));
  return all;
}

// Each key is replaced by its rank. A sort compares bits, so any positive pattern is a number to it.
Wiring Probe::sorted(const Exec& x, Ports ports, const SortKeys& keys) {
  const std::vector<SortedKey> ranked = rank_keys(x, ports, keys);
  begin(x, ports);
  const auto count = static_cast<uint32_t>(ranked.size());
  const int64_t size = bits(x.dtype(0));
  for (uint32_t rank = 0; rank < count; ++rank)
    put_unit(bytes_[ranked[rank].key.from_port].data(), size, ranked[rank].key.from / size, count - rank);
  run();
  Wiring wiring;
  for (int32_t i = 0; i < std::ssize(ports); ++i) {
    // A short last run leaves a copy of its keys in the workspace.
    const bool holds_records = ports[i].operand == 0 || (count > 0 && ranked[0].payload.size == 0);
    for (int64_t at = 0; ports[i].use == Use::Writes && holds_records && at < ports[i].size;
         at += kRecordBits) {
      const uint32_t number = unit_at(bytes_[i].data(), size, at / size);
      if (number == 0 || number > count) continue;
      for (const Move& part : {ranked[count - number].key, ranked[count - number].payload}) {
        if (part.size != 0) wiring.add({i, part.from_port, at + part.to, part.from, part.size});
      }
    }
  }
  return wiring;
}

}  // namespace pypto::recording
