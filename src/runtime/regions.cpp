#include "runtime/regions.h"

#include <algorithm>

#include "ir/control.h"
#include "jit/translate.h"

namespace pypto {
namespace {

// LLVM's time grows faster than a function does.
constexpr int64_t kMaxLength = 5000;

template <class Visit>
void walk_with_callees(std::span<Instr* const> instrs, const Visit& visit) {
  for (const Instr* instr : instrs) {
    visit(*instr);
    for (const Region& inner : instr->regions) walk_with_callees(inner, visit);
    if (instr->callee != nullptr && instr->callee->kind == FunctionKind::Registers)
      walk_with_callees(instr->callee->body, visit);
  }
}

template <class Condition>
int64_t count_within(std::span<Instr* const> instrs, const Condition& holds) {
  int64_t count = 0;
  walk_with_callees(instrs, [&](const Instr& instr) { count += holds(instr) ? 1 : 0; });
  return count;
}

int64_t length_of(std::span<Instr* const> instrs) {
  return count_within(instrs, [](const Instr&) { return true; });
}

bool uses_a_tile(const Instr& instr) {
  return instr.pipe && std::ranges::any_of(instr.args, [](const Value* arg) {
           return arg != nullptr && arg->is(Kind::Tile);
         });
}

bool reads_element(const Instr& instr) {
  static const OpDef& read = required_op("element.read");
  return instr.op == &read;
}

bool starts_threads_on_gm(const Instr& instr) {
  return instr.callee != nullptr && instr.callee->kind == FunctionKind::Threads &&
         std::ranges::any_of(instr.args,
                             [](const Value* arg) { return !arg->is(Kind::Scalar) && !arg->is(Kind::Tile); });
}

// Otherwise it takes the reference machine no longer than entering compiled code would.
bool computes_or_loops(const Instr& instr) {
  return is_loop(instr) || (instr.pipe == PipeType::V && uses_a_tile(instr));
}

}  // namespace

CompiledRegion::CompiledRegion(const opt::Subject& subject)
    : subject(subject), length(length_of(subject.instrs)) {
  is_settled = length > kMaxLength;
}

CompiledKernel& CompiledKernel::of(const Executable& executable) {
  auto& kernel = executable.attachments.get<CompiledKernel>();
  if (!kernel.partitions_.empty()) return kernel;
  for (const auto& code : executable.codes()) {
    if (code->function.kind == FunctionKind::Threads) kernel.threads_[code.get()];
    if (code->function.kind != FunctionKind::Registers) continue;
    const opt::Subject subject{
        .code = code.get(), .instrs = code->function.body, .is_printable = jit::is_printable};
    kernel.functions_[code.get()] =
        kernel.regions_.emplace_back(std::make_unique<CompiledRegion>(subject)).get();
  }
  kernel.program_ = executable.program(Side::Vector);
  for (uint32_t pc = 0; kernel.program_ != nullptr && pc + 1 < kernel.program_->steps.size(); ++pc)
    kernel.steps_.try_emplace(kernel.program_->steps[pc].instr, pc, pc).first->second.second = pc + 1;
  kernel.publish_partition();
  return kernel;
}

void CompiledKernel::cut_at(std::span<const opt::Obstacle> obstacles) {
  std::unordered_map<const Instr*, const Instr*> callers;
  walk(program_->function.body, [&](const Instr& call) {
    if (call.callee != nullptr) walk(call.callee->body, [&](const Instr& instr) { callers[&instr] = &call; });
  });
  for (const auto& [instr, reason] : obstacles) {
    obstacles_.insert(callers.contains(instr) ? callers[instr] : instr);
    remarks.insert({instr->location, "lower", false, cat({"left to the reference machine: ", reason})});
  }
  publish_partition();
}

void CompiledKernel::publish_partition() {
  Partition& partition = *partitions_.emplace_back(std::make_unique<Partition>());
  if (program_ != nullptr) {
    partition.starts.resize(program_->steps.size());
    partition.regions.resize(program_->steps.size());
    split(program_->function.body, true, partition);
  }
  partition_.store(&partition, std::memory_order_release);
}

void CompiledKernel::split(const Region& instrs, bool is_outermost, Partition& partition) {
  size_t first = 0;
  int64_t length = 0;
  const auto end_region = [&](size_t end) {
    add_region(std::span(instrs).subspan(first, end - first), is_outermost, partition);
    first = end;
    length = 0;
  };
  for (size_t i = 0; i < instrs.size(); ++i) {
    const std::span<Instr* const> one = std::span(instrs).subspan(i, 1);
    const int64_t own = length_of(one);
    const bool is_cut = own > kMaxLength || count_within(one, [&](const Instr& instr) {
                                              return obstacles_.contains(&instr);
                                            }) > 0;
    if (is_cut || length + own > kMaxLength) end_region(i);
    length += is_cut ? 0 : own;
    if (!is_cut) continue;
    ++first;
    for (const Region& inner : instrs[i]->regions) split(inner, false, partition);
  }
  end_region(instrs.size());
}

void CompiledKernel::add_region(std::span<Instr* const> instrs, bool is_outermost, Partition& partition) {
  if (count_within(instrs, computes_or_loops) == 0) return;
  auto found = std::ranges::find_if(regions_, [&](const auto& region) {
    return region->subject.instrs.data() == instrs.data() && region->subject.instrs.size() == instrs.size();
  });
  if (found == regions_.end()) {
    const std::span<Instr* const> body = program_->function.body;
    const std::span<Instr* const> rest =
        is_outermost ? body.subspan(instrs.data() + instrs.size() - body.data()) : body;
    const opt::Subject subject{
        .code = program_,
        .instrs = instrs,
        .starts_program = instrs.data() == body.data(),
        .ends_program = rest.empty(),
        .is_last_to_use_ub = is_outermost && count_within(rest, uses_a_tile) == 0,
        // A read that steers is an obstacle, so it lies outside.
        .may_be_polled = count_within(body, reads_element) > count_within(instrs, reads_element) ||
                         count_within(body, starts_threads_on_gm) > 0,
        .is_printable = jit::is_printable};
    found = regions_.insert(found, std::make_unique<CompiledRegion>(subject));
    CompiledRegion& region = **found;
    region.first = UINT32_MAX;
    walk_with_callees(instrs, [&](const Instr& instr) {
      if (const auto steps = steps_.find(&instr); steps != steps_.end()) {
        region.first = std::min(region.first, steps->second.first);
        region.end = std::max(region.end, steps->second.second);
      }
    });
  }
  partition.starts[(*found)->first] = 1;
  partition.regions[(*found)->first] = found->get();
}

}  // namespace pypto
