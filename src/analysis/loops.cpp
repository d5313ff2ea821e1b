#include "analysis/loops.h"

#include <algorithm>

#include "analysis/interval.h"
#include "analysis/slice.h"
#include "ir/control.h"
#include "ir/operands.h"

namespace pypto {
namespace {

bool reads_memory(const Instr& instr) {
  const auto is_record = [](const Value* arg) { return arg != nullptr && arg->is(Kind::Record); };
  return instr.regions.empty() && !instr.results.empty() &&
         (!instr.op->has(Trait::Pure) || std::ranges::any_of(instr.args, is_record));
}

// It cannot fault, and all that it changes is a scalar or the printed output.
bool is_inert(const Instr& instr) {
  static const OpDef* const kPrintf = &required_op("printf");
  static const OpDef* const kClock = &required_op("get_cycle");
  if (!instr.regions.empty() || instr.op == kPrintf || instr.op == kClock ||
      instr.op->has(Trait::OnlyObserved))
    return true;
  if (instr.op->has(Trait::Copies)) return instr.args[0]->is(Kind::Scalar);
  return instr.lanes != nullptr && instr.op->has(Trait::Pure);
}

// Bytes of a record that owns them: `count` fields, each `stride` after the last. There are several for a
// field of a struct array's element that is chosen at run time.
struct Fields {
  Field first;
  int64_t stride = 0;
  int64_t count = 1;
};

bool may_overlap(const Fields& a, const Fields& b) {
  if (a.first.record != b.first.record) return false;
  const int64_t stride = std::max(a.stride, b.stride);
  const auto start = [&](const Fields& fields) {
    return stride == 0 ? fields.first.offset : fields.first.offset % stride;
  };
  // What is longer than an element meets a field of each.
  if (stride != 0 && std::max(a.first.bytes, b.first.bytes) > stride) return true;
  return start(a) < start(b) + b.first.bytes && start(b) < start(a) + a.first.bytes;
}

// Its result refers to another record's bytes, which it does not touch.
bool is_reference(const Instr* instr) {
  static const OpDef* const kAt = &required_op("record.at");
  static const OpDef* const kPick = &required_op("pick");
  return instr != nullptr &&
         (instr->op == kAt || (instr->op == kPick && instr->results[0]->is(Kind::Record)));
}

// All that a record may stand for.
std::vector<Fields> bytes_of(const Value& record) {
  const int64_t size = record.type.bytes;
  if (!is_reference(record.producer)) return {{.first = {&record, 0, size}}};
  const std::vector<Value*>& args = record.producer->args;
  std::vector<Fields> found;
  if (!args[0]->is(Kind::Record)) {
    for (const Value* choice : std::span(args).subspan(2))
      std::ranges::copy(bytes_of(*choice), std::back_inserter(found));
    return found;
  }
  for (const Fields& array : bytes_of(*args[0])) {
    if (args[1]->is_constant()) found.push_back({.first = {array.first.record, args[1]->integer, size}});
    else found.push_back({{array.first.record, 0, size}, size, array.first.bytes / size});
  }
  return found;
}

// Of an offset that is computed from constants and checked indices.
std::optional<Interval> range_of(const Value& offset) {
  static const OpDef* const kCheck = &required_op("index.check");
  if (offset.is_constant()) return Interval{offset.integer, offset.integer};
  const Instr* instr = offset.producer;
  if (instr == nullptr || instr->args.size() < 2) return std::nullopt;
  if (instr->op == kCheck) {
    const std::optional<Interval> length = range_of(*instr->args[2]);
    return length ? std::optional(Interval{0, length->high - 1}) : std::nullopt;
  }
  if (instr->lanes == nullptr) return std::nullopt;
  const std::optional<Interval> left = range_of(*instr->args[0]);
  const std::optional<Interval> right = range_of(*instr->args[1]);
  const std::optional<Interval> exact =
      left && right ? apply(scalar_function(*instr), *left, *right) : std::nullopt;
  return exact && exact->fits(offset.dtype()) ? exact : std::nullopt;
}

// The bytes of a record among its arguments that it may read or write.
std::vector<Fields> touched(const Instr& instr, const Value& record) {
  static const OpDef* const kGet = &required_op("record.get");
  static const OpDef* const kSet = &required_op("record.set");
  std::vector<Fields> found = bytes_of(record);
  const std::optional<Interval> offsets =
      instr.op == kGet || instr.op == kSet ? range_of(*instr.args[1]) : std::nullopt;
  if (!offsets) return found;
  const Value& value = instr.op == kGet ? *instr.results[0] : *instr.args[3];
  for (Fields& fields : found) {
    fields.first.offset += static_cast<int64_t>(offsets->low);
    fields.first.bytes = static_cast<int64_t>(offsets->high - offsets->low) + width(value.dtype());
  }
  return found;
}

// Whether all that it does is to assign the record in its first argument, or a field of it.
bool assigns_record(const Instr& instr) {
  static const OpDef* const kSet = &required_op("record.set");
  return instr.op == kSet || (is_assignment(instr) && instr.args[0]->is(Kind::Record));
}

bool only_reads_record(const Instr& instr) {
  static const OpDef* const kGet = &required_op("record.get");
  return instr.op == kGet;
}

std::vector<Fields> read_by(const InstrSet& instrs) {
  std::vector<Fields> read;
  for (const Instr* instr : instrs) {
    if (is_reference(instr)) continue;
    for (const Value* arg : std::span(instr->args).subspan(assigns_record(*instr) ? 1 : 0)) {
      if (arg != nullptr && arg->is(Kind::Record))
        std::ranges::copy(touched(*instr, *arg), std::back_inserter(read));
    }
  }
  return read;
}

// What bears on a loop's path or on its effects.
struct Bearing {
  InstrSet instrs;
  std::unordered_map<const Instr*, std::vector<Fields>> idle;  // assignments, with what they may write
};

Bearing bearing_of(const Instr& loop) {
  Bearing found;
  walk(loop.regions[0], [&](const Instr& instr) {
    if (assigns_record(instr)) found.idle[&instr] = touched(instr, *instr.args[0]);
  });
  const auto is_root = [&](const Instr& instr) {
    return !found.idle.contains(&instr) && !only_reads_record(instr) && !is_inert(instr);
  };
  const Slicer slicer(loop.regions[0]);
  std::vector<Fields> read;
  const auto is_read = [&](const auto& assignment) {
    const std::vector<Fields>& written = assignment.second;
    return std::ranges::find_first_of(written, read, may_overlap) != written.end();
  };
  do {
    found.instrs = slicer.slice(is_root, Slicer::Dependence::DataAndControl);
    read = read_by(found.instrs);
  } while (std::erase_if(found.idle, is_read) > 0);
  return found;
}

}  // namespace

bool may_poll(const Instr& loop) {
  return std::ranges::any_of(Slicer(loop.regions[0]).exit_slice(),
                             [](const Instr* instr) { return reads_memory(*instr); });
}

bool is_open_ended(const Instr& loop) { return loop.op == &kLoop || (loop.op == &kFor && may_poll(loop)); }

std::vector<const Value*> loop_state(const Instr& loop) {
  std::vector<const Value*> state(loop.results.begin(), loop.results.end());
  const Bearing bearing = bearing_of(loop);
  for (const Instr* instr : bearing.instrs) {
    // A mutex's tickets only ever grow.
    if (instr->op->has(Trait::OrdersPipes)) continue;
    for (const Value* value : defined_by(*instr)) {
      if (value->is(Kind::Scalar)) state.push_back(value);
    }
  }
  std::ranges::sort(state, {}, &Value::id);
  state.erase(std::unique(state.begin(), state.end()), state.end());
  return state;
}

std::vector<Field> idle_fields(const Instr& loop) {
  std::vector<Field> idle;
  for (const auto& [assignment, written] : bearing_of(loop).idle) {
    for (const auto& [first, stride, count] : written) {
      for (int64_t i = 0; i < count; ++i)
        idle.push_back({first.record, first.offset + i * stride, first.bytes});
    }
  }
  return idle;
}

}  // namespace pypto
