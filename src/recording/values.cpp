#include "recording/values.h"

#include <unordered_set>

#include "ir/operands.h"
#include "recording/threads.h"

namespace pypto::recording {
namespace {

// The operand that holds what an instruction computes or stores.
std::optional<size_t> output_of(const Instr& instr) {
  if (instr.op->has(Trait::OnlyObserved) || !instr.regions.empty()) return std::nullopt;
  for (size_t i = 0; i < operand_count(instr); ++i) {
    const Value* value = operand_of(instr, i);
    if (value == nullptr) continue;
    const bool is_result = i >= instr.args.size();
    const bool is_data = value->is(Kind::Scalar) || value->is(Kind::Register) || value->is(Kind::Mask);
    const bool is_memory =
        !is_result && !instr.op->has(Trait::Copies) && (value->is(Kind::Tile) || value->is(Kind::Tensor));
    if ((is_data || is_memory) && (is_result || is_written(use_of(instr, i)))) return i;
  }
  return std::nullopt;
}

// A line has many instructions. Its value is that of the last, before any assignment, each time it is
// compiled.
class Finals {
 public:
  Finals(const Module& module, const Line& line) : module_(module), line_(line) {
    for (const Function* function : module.functions()) {
      walk(function->body, [&](const Instr& instr) { visit(instr, *function); });
      close();
    }
  }

  std::unordered_map<const Instr*, size_t> outputs;
  std::unordered_set<const Function*> functions;  // that have code of the line

 private:
  bool is_on_line(LocationId place) const {
    return module_.at(place).line == line_.number && module_.at(place).file == line_.file;
  }
  bool is_within_line(LocationId place) const {
    while (place != LocationId::Unknown && !is_on_line(place)) place = module_.at(place).caller;
    return place != LocationId::Unknown;
  }

  void visit(const Instr& instr, const Function& function) {
    if (!is_within_line(instr.location)) return close();
    if (!is_on_line(instr.location)) return;
    functions.insert(&function);
    if (!output_of(instr)) return;
    const auto is_other_call = [&](const Instr* earlier) {
      return module_.at(earlier->location).caller != module_.at(instr.location).caller;
    };
    if (!open_.empty() && is_other_call(open_.back())) close();
    open_.push_back(&instr);
  }

  void close() {
    if (open_.empty()) return;
    const Instr* last = open_.back();
    // The arms of a conditional expression each assign its value.
    const Value* variable = last->op->has(Trait::Copies) ? last->args[0] : nullptr;
    const auto assigns = [&](const Instr* instr) {
      return is_assignment(*instr) && instr->args[0] == variable;
    };
    if (std::ranges::count_if(open_, assigns) > 1) std::erase_if(open_, std::not_fn(assigns));
    else open_ = {last};
    for (const Instr* instr : open_) outputs[instr] = *output_of(*instr);
    open_.clear();
  }

  const Module& module_;
  const Line& line_;
  std::vector<const Instr*> open_;
};

class Collector final : public ReplayListener {
 public:
  Collector(const Finals& finals, int line, int64_t& room) : finals_(finals), line_(line), room_(room) {}

  bool is_thread_safe() const override { return false; }

  Byte* accessing(Exec& x, const Access& access, Byte* buffer) override {
    if (access.use == Use::Reads || !finals_.outputs.contains(&x.instr())) return buffer;
    row_bytes_ = access.span.bytes;
    lanes_ = lanes_of(access.span);
    check::for_each_range(access, [&](Range range, int64_t /*row*/) {
      stored_.emplace_back(buffer + range.first, range.size());
    });
    return buffer;
  }

  LineValues found;

 private:
  void step_began(Exec& x) override {
    if (x.step->callee != nullptr && finals_.functions.contains(x.instr().callee)) ask_for(Detail::Steps, x);
    found.has_run = found.has_run || facts().of(x.instr()).line == line_;
    stored_.clear();
  }

  void step_ended(Exec& x) override {
    const auto output = finals_.outputs.find(&x.instr());
    if (output == finals_.outputs.end()) return;
    const bool is_memory = is_descriptor(operand_of(x.instr(), output->second)->type.kind);
    if (is_memory && stored_.empty()) return;
    found.all.push_back({occasion_of(x), x.lanes > 1 ? x.serial : 0, is_memory ? lanes_ : x.active,
                         elements(x, output->second)});
    room_ -= std::ssize(found.all.back().elements.bytes) + static_cast<int64_t>(sizeof(LineValue));
    if (room_ < 0)
      throw TooLarge("the values of this line pass the recording's limit; record a smaller launch");
  }

  debug::Elements elements(const Exec& x, size_t operand) const {
    const Value& value = *operand_of(x.instr(), operand);
    const Type& type = value.type;
    if (type.kind == Kind::Register) return debug::register_elements(type, x.cell(operand));
    if (type.kind == Kind::Mask) return debug::mask_elements(*x.caller->step->callee, value, x.cell(operand));
    std::vector<Byte> bytes;
    if (type.kind == Kind::Scalar) {
      for (int lane = 0; lane < x.lanes; ++lane) {
        const Byte* own = x.cell(operand) + lane * width(type.dtype);
        if (((x.active >> lane) & 1U) != 0) bytes.insert(bytes.end(), own, own + width(type.dtype));
      }
      const auto shape = x.lanes > 1 ? std::vector<int64_t>{std::popcount(x.active)} : std::vector<int64_t>();
      return debug::widened(type.dtype, shape, std::move(bytes));
    }
    const bool is_command = x.caller == nullptr && x.pipe != PipeType::S;
    if (type.kind == Kind::Tile && is_command)
      return debug::tile_elements(type, x.tile(operand), x.core->block.buffer(type.space, x.core->subblock));
    for (const std::span<const Byte> run : stored_) bytes.insert(bytes.end(), run.begin(), run.end());
    const int64_t count = std::ssize(bytes) * 8 / bits(type.dtype);
    const int64_t cols = row_bytes_ * 8 / bits(type.dtype);
    const auto shape = is_command && count % cols == 0 ? std::vector{count / cols, cols} : std::vector{count};
    return debug::widened(type.dtype, shape, std::move(bytes));
  }

  const Finals& finals_;
  int line_;
  int64_t& room_;
  std::vector<std::span<const Byte>> stored_;
  int64_t row_bytes_ = 0;
  uint32_t lanes_ = 0;
};

}  // namespace

LineValues values_of_line(Replayer& replayer, int line, int64_t limit) {
  const Recording& recording = replayer.recording;
  LineValues values;
  for (int number = 0; number < std::ssize(recording.launches); ++number) {
    const Finals finals(recording.launches[number].module(), recording.lines[line]);
    if (finals.functions.empty()) continue;
    Collector collector(finals, line, limit);
    replayer.run(number, collector);
    std::ranges::stable_sort(collector.found.all, {}, [](const LineValue& value) {
      return std::tuple(value.occasion.side, value.occasion.core, value.call, value.occasion.warp);
    });
    std::ranges::move(collector.found.all, std::back_inserter(values.all));
    values.has_run |= collector.found.has_run;
  }
  return values;
}

}  // namespace pypto::recording
