#include "ops/tile/chain.h"

#include <algorithm>

#include "machine/launch.h"
#include "machine/native.h"
#include "ops/memory/elision.h"
#include "support/switches.h"

namespace pypto::tiles {
namespace {

// The bytes of UB that an operand stands for.
struct Range {
  int64_t first = 0;
  int64_t end = 0;
  bool is_dense = false;

  bool overlaps(const Range& other) const { return first < other.end && other.first < end; }
};

// One execution of a chain.
class Run {
 public:
  Run(Exec& x, const Chain& chain, Extent extent) : x_(x), chain_(chain), extent_(extent) {}

  bool is_possible() {
    for (size_t i = 0; i < chain_.links.size(); ++i) {
      const Formula& formula = *chain_.links[i].formula;
      if (valid_shape(link(i), formula.governing) != extent_) return false;
      if (formula.may_swap && valid_shape(link(i), formula.inputs[0].arg) != extent_) return false;
    }
    bool is_flat = true;
    for (size_t i = 0; i < chain_.operands.size(); ++i) {
      if (!locate(i) || clashes(i)) return false;
      const Spread spread = chain_.operands[i].input.spread;
      is_flat &= spread == Spread::Element ? ranges_[i].is_dense
                                           : spread == Spread::Scalar || spread == Spread::Constant;
    }
    work_.rows = is_flat ? 1 : extent_.rows;
    work_.cols = extent_.cols * (is_flat ? extent_.rows : 1);
    return work_.cols % chain_.lanes == 0;
  }

  void enter(void* entry) {
    Mirrors* mirrors = mirrors_of(x_);
    const std::optional<Mirror> output = mirrors != nullptr ? use_mirrors(*mirrors) : std::nullopt;
    work_.is_streamed = output && output->is_streamed ? 1 : 0;
    work_.prefetches = Prefetcher::of(x_).schedule(extent_.rows * extent_.cols * chain_.length());
    NativeCall(x_).enter(entry, reinterpret_cast<Byte*>(&work_));
    if (output) mirrors->add(*output);
  }

 private:
  Exec link(size_t index) const {
    Exec x = x_;
    x.step += index;
    x.serial += index;
    return x;
  }

  bool locate(size_t index) {
    const Formula::Input& input = chain_.operands[index].input;
    const Exec x = link(chain_.operands[index].link);
    Chain::Work::Place& place = work_.places[index];
    ranges_[index] = {};
    if (input.spread == Spread::Constant) return true;
    if (input.spread == Spread::Scalar) {
      place.source = x.cell(input.arg);
      return true;
    }
    const int64_t size = width(input.dtype);
    Span span{0, far_mul(extent_.cols, size), extent_.rows, row_pitch(x.type(input.arg))};
    if (input.spread == Spread::RowValue) span.bytes = span.pitch = size;
    if (input.spread == Spread::RowBlock) span.bytes = kBlockBytes;
    if (input.spread == Spread::ColumnValue) span.pitch = 0;
    const bool rows_overlap = input.spread == Spread::Element && span.rows > 1 && span.bytes > span.pitch;
    if (rows_overlap || !x.fits(x.access(Use::Reads, input.arg, span))) return false;
    const int64_t first = x.tile(input.arg).address;
    ranges_[index] = {first, first + (span.rows - 1) * span.pitch + span.bytes,
                      span.rows == 1 || span.pitch == span.bytes};
    place.source = place.target = ub_of(x) + first;
    place.pitch = span.pitch;
    return true;
  }

  bool clashes(size_t index) const {
    for (size_t other = 0; other < index; ++other) {
      const bool is_written = chain_.operands[index].is_written || chain_.operands[other].is_written;
      if (is_written && ranges_[index].overlaps(ranges_[other])) return true;
    }
    return false;
  }

  // Reads what is still in GM from there. Returns the output that goes straight to GM, if there is one.
  std::optional<Mirror> use_mirrors(Mirrors& mirrors) {
    const size_t last = chain_.links.back().output;
    std::optional<Mirror> output = next_store(link(chain_.links.size() - 1));
    const Range& range = ranges_[last];
    if (output &&
        (output->address != range.first || output->bytes != range.end - range.first || !range.is_dense))
      output.reset();
    if (output) {
      mirrors.settle_between(output->gm, output->gm + output->bytes);
      work_.places[last].target = output->gm;
    }
    for (size_t i = 0; i < chain_.operands.size(); ++i) {
      if (chain_.operands[i].is_read && ranges_[i].end > 0)
        work_.places[i].source = mirrors.source_of(ranges_[i].first, ranges_[i].end);
    }
    for (size_t i = 0; i < chain_.operands.size(); ++i) {
      if (!chain_.operands[i].is_written) continue;
      if (ranges_[i].is_dense) mirrors.before_overwriting(ranges_[i].first, ranges_[i].end);
      else mirrors.settle_between(ranges_[i].first, ranges_[i].end);
    }
    return output;
  }

  Exec& x_;
  const Chain& chain_;
  Extent extent_;
  Range ranges_[Chain::kMaxOperands];
  Chain::Work work_;
};

}  // namespace

Chain::Chain(const Step& first) {
  const auto shape_of = [](const Step& step) -> const std::vector<int64_t>& {
    return step.instr->args[static_cast<const Formula*>(step.instr->plan.get())->governing]->type.shape;
  };
  const Step* step = &first;
  while (step->run == run_formula && shape_of(*step) == shape_of(first) && append(*step->instr)) ++step;
  // Four of the CPU's registers of floats, if the rows are long enough.
  lanes = active_isa() == Isa::avx512 && shape_of(first).back() % 64 == 0 ? 64 : 32;
}

bool Chain::append(const Instr& instr) {
  const auto& formula = *static_cast<const Formula*>(instr.plan.get());
  const auto is_packed = [](const Value* arg) {
    return arg != nullptr && arg->is(Kind::Tile) && bits(arg->dtype()) < 8;
  };
  if (links.size() == kMaxLinks || operands.size() + formula.inputs.size() >= kMaxOperands ||
      std::ranges::any_of(instr.args, is_packed))
    return false;
  const auto index_of = [&](const Formula::Input& input) {
    const Value* value = input.spread == Spread::Constant ? nullptr : instr.args[input.arg];
    const auto found = std::ranges::find_if(operands, [&](const Operand& known) {
      return value != nullptr && known.value == value && known.input.spread == input.spread;
    });
    const auto index = static_cast<size_t>(found - operands.begin());
    if (found == operands.end()) operands.push_back({links.size(), value, input});
    return index;
  };
  Link link{&formula};
  for (size_t i = 0; i < formula.inputs.size(); ++i) {
    Operand& operand = operands[link.inputs[i] = index_of(formula.inputs[i])];
    operand.is_read |= !operand.is_written;
  }
  link.output = index_of({0, instr.args[0]->dtype(), Spread::Element});
  operands[link.output].is_written = true;
  links.push_back(link);
  return true;
}

size_t run_chain(Exec& x, Extent extent) {
  Launch& launch = x.core->launch;
  if (launch.options.engine == Engine::Interpreter || x.control->word != ControlState::kLaunchWord ||
      !is_switched_on("chains"))
    return 0;
  const auto& planned = static_cast<const PlannedFormula&>(x.plan<Formula>());
  std::call_once(planned.has_chain, [&] { planned.chain = std::make_shared<Chain>(*x.step); });
  const Chain& chain = *planned.chain;
  Run run(x, chain, extent);
  if (chain.links.empty() || !run.is_possible()) return 0;
  if (launch.native_entry(chain) == nullptr) {
    // In the unit of vector functions, which count registers.
    launch.interpreted(chain, extent.rows * extent.cols * chain.length() / 64);
    if (launch.native_entry(chain) == nullptr) return 0;
  }
  run.enter(launch.native_entry(chain));
  return chain.links.size();
}

}  // namespace pypto::tiles
