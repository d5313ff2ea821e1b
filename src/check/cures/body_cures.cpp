#include "check/cures/body_cures.h"

#include <algorithm>
#include <functional>

#include "analysis/nesting.h"
#include "analysis/slice.h"
#include "ir/control.h"
#include "ops/simt/instructions.h"

namespace pypto::check {
namespace {

using Gaps = std::vector<uint32_t>;

// Any one of the gaps will do; the best comes first.
struct Need {
  SyncCall call;
  Gaps gaps;
  const Module* module;
  std::array<LocationId, 2> parties;
};

bool is_fence(const Instr& instr) { return thread_op(instr) == ThreadOp::Fence; }
bool is_any_fence(const Instr& instr) { return is_fence(instr) || thread_op(instr) == ThreadOp::FenceBlock; }
bool is_block_barrier(const Instr& instr) { return is_barrier(thread_op(instr)); }

// Of two accesses: false only if they have different containers, or different constant offsets.
bool may_meet(const Instr& a, const Instr& b) {
  const bool are_constant = a.args[1]->is_constant() && b.args[1]->is_constant();
  return a.args[0] == b.args[0] && (!are_constant || a.args[1]->integer == b.args[1]->integer);
}

// The two accesses of one hazard, in their function.
class Site {
 public:
  Site(const Module& module, const Function& function, Outline& outline)
      : module_(module), function_(function), outline_(outline), nesting_(function.body) {}

  bool has(const Instr* instr) const { return std::ranges::count(nesting_.instrs(), instr) > 0; }

  // Threads that all store to one element need atomics. A barrier would only hide that.
  bool collides(const Instr* access, const std::set<BodyHazard>& hazards) const {
    return nesting_.loop_around(*access) == nullptr && !is_locked(*access) &&
           hazards.contains({access, access, SyncCall::Kind::SyncThreads});
  }

  std::optional<Need> need_of(const BodyHazard& hazard) {
    const Instr& earlier = *hazard.earlier;
    const Instr& later = *hazard.later;
    Need need{
        {.kind = hazard.cure, .accesses = hazard.accesses}, {}, &module_, {earlier.location, later.location}};
    if (hazard.cure == SyncCall::Kind::MemBar)
      need.gaps =
          hazard.loop != nullptr ? round_the_loop(*hazard.loop, earlier, later) : between(earlier, later);
    if (hazard.cure == SyncCall::Kind::SyncThreads && !(is_locked(earlier) && is_locked(later)))
      need.gaps = barrier_gaps(earlier, later);
    if (need.gaps.empty() && hazard.cure != SyncCall::Kind::MemBar)
      publish(need, earlier, hazard.cure == SyncCall::Kind::Fence);
    return need.gaps.empty() ? std::nullopt : std::optional(need);
  }

 private:
  const Path& path(const Instr& instr) { return outline_.path(module_, instr.location); }

  void add_open(Gaps& gaps, uint32_t first, uint32_t last) const {
    for (uint32_t gap = last + 1; gap-- > first;) {
      if (outline_.is_open(gap)) gaps.push_back(gap);
    }
  }

  // In the innermost suite that holds both.
  Gaps between(const Instr& first, const Instr& second) {
    const auto [here, there] = std::ranges::mismatch(path(first), path(second));
    Gaps gaps;
    if (here != path(first).end() && there != path(second).end() && outline_.are_siblings(*here, *there))
      add_open(gaps, outline_.at(*here).gap_before + 1, outline_.at(*there).gap_before);
    return gaps;
  }

  // In the loop's own suite, from `first` in one trip to `second` in the next.
  Gaps round_the_loop(const Instr& loop, const Instr& first, const Instr& second) {
    const size_t level = path(loop).size();
    Gaps gaps;
    if (path(first).size() <= level || path(second).size() <= level) return gaps;
    const Suite& suite = outline_.suite_of(path(first)[level]);
    const uint32_t after = outline_.at(path(first)[level]).gap_before + 1;
    uint32_t last = suite.last_gap;
    while (last > after && !outline_.is_straight(suite, after, last)) --last;
    if (outline_.is_straight(suite, after - 1, after)) add_open(gaps, after, last);
    add_open(gaps, suite.first_gap, outline_.at(path(second)[level]).gap_before);
    return gaps;
  }

  bool any_between(size_t first, size_t end, bool (*test)(const Instr&)) const {
    return first < end &&
           std::ranges::any_of(nesting_.between(first, end), [&](Instr* one) { return test(*one); });
  }

  // Whether all threads of a block come to the same statements of the construct. What is loaded from one
  // address counts as the same for all.
  bool is_uniform(const Instr* construct) const {
    if (construct == nullptr) return true;
    const auto decides = [&](const Instr& instr) {
      return &instr == construct ||
             (instr.op == &kExit && is_loop(*instr.target) && nesting_.contains(*instr.target, *construct));
    };
    return std::ranges::none_of(backward_slice(function_.body, decides), [](const Instr* instr) {
      return thread_op(*instr) == ThreadOp::LinearThreadIdx || thread_op(*instr) == ThreadOp::Atomic;
    });
  }

  const Instr* common_construct(const Instr& first, const Instr& second) const {
    const Instr* construct = nesting_.parent(first);
    while (construct != nullptr && !nesting_.contains(*construct, second))
      construct = nesting_.parent(*construct);
    return construct;
  }

  // Which of two threads ran first is chance, so the text decides.
  Gaps barrier_gaps(const Instr& one, const Instr& other) {
    const bool in_order = nesting_.position(one) <= nesting_.position(other);
    const Instr& first = in_order ? one : other;
    const Instr& second = in_order ? other : one;
    const Instr* const common = common_construct(first, second);
    if (!any_between(nesting_.position(first), nesting_.position(second), is_block_barrier) &&
        is_uniform(common)) {
      if (Gaps gaps = between(first, second); !gaps.empty()) return gaps;
    }
    for (const Instr* loop = common; loop != nullptr; loop = nesting_.parent(*loop)) {
      if (!is_loop(*loop) || !is_uniform(loop)) continue;
      if (!any_between(nesting_.position(second), nesting_.end(*loop), is_block_barrier) &&
          !any_between(nesting_.position(*loop), nesting_.position(first), is_block_barrier))
        return round_the_loop(*loop, second, first);
    }
    return {};
  }

  // The first atomic on another element that can follow the access.
  const Instr* flag_after(const Instr& access) const {
    for (const Instr* instr : nesting_.between(nesting_.position(access) + 1, nesting_.instrs().size())) {
      if (thread_op(*instr) == ThreadOp::Atomic && !may_meet(*instr, access)) return instr;
    }
    return nullptr;
  }

  // Whether the next atomic gives back what one in a `while` loop has taken before the access.
  bool is_locked(const Instr& access) const {
    const Instr* const release = accesses_memory(access) ? flag_after(access) : nullptr;
    const auto acquires = [&](const Instr* instr) {
      const Instr* const loop = nesting_.loop_around(*instr);
      return thread_op(*instr) == ThreadOp::Atomic && may_meet(*instr, *release) && loop != nullptr &&
             loop->op == &kLoop;
    };
    return release != nullptr &&
           std::ranges::any_of(nesting_.between(0, nesting_.position(access)), acquires);
  }

  // A fence before the atomic that tells others, and a barrier before that if one thread speaks for its
  // block.
  void publish(Need& need, const Instr& access, bool reaches_device) {
    const Instr* const flag = flag_after(access);
    if (flag == nullptr || path(*flag).empty()) return;
    const auto earlier = nesting_.between(nesting_.position(access), nesting_.position(*flag));
    const auto fence = std::ranges::find_if(
        earlier, [&](const Instr* one) { return reaches_device ? is_fence(*one) : is_any_fence(*one); });
    if (fence == earlier.end()) {
      need.call.kind = reaches_device ? SyncCall::Kind::Fence : SyncCall::Kind::BlockFence;
      const uint32_t gap = outline_.at(path(*flag).back()).gap_before;
      add_open(need.gaps, gap, gap);
    } else if (!any_between(nesting_.position(access), nesting_.position(*flag), is_block_barrier) &&
               is_uniform(common_construct(access, *flag))) {
      need.call.kind = SyncCall::Kind::SyncThreads;
      need.gaps = between(access, *flag);
    }
  }

  const Module& module_;
  const Function& function_;
  Outline& outline_;
  const Nesting nesting_;
};

void add_needs(std::vector<Need>& needs, const Trace& trace, Outline& outline) {
  const Module& module = trace.module;
  if (trace.body_hazards.empty()) return;
  for (const Function* function : module.functions()) {
    Site site(module, *function, outline);
    for (const BodyHazard& hazard : trace.body_hazards) {
      if (!site.has(hazard.earlier) || !site.has(hazard.later) ||
          outline.is_silenced(module, hazard.earlier->location) ||
          outline.is_silenced(module, hazard.later->location))
        continue;
      if (site.collides(hazard.earlier, trace.body_hazards) ||
          site.collides(hazard.later, trace.body_hazards))
        continue;
      if (std::optional<Need> need = site.need_of(hazard)) needs.push_back(std::move(*need));
    }
  }
}

}  // namespace

std::vector<Cure> plan_body_cures(std::span<const std::shared_ptr<Trace>> traces, Outline& outline) {
  std::vector<Need> needs;
  for (const auto& trace : traces) add_needs(needs, *trace, outline);
  // Those with least choice first, each in the gap that serves most others.
  std::ranges::sort(needs, {}, [](const Need& need) {
    return std::tuple(need.gaps.size(), need.gaps[0], need.call.kind, need.call.accesses, need.parties);
  });
  std::vector<Cure> cures;
  while (!needs.empty()) {
    const Need first = needs.front();
    const auto is_met_at = [&](uint32_t gap) {
      return [&, gap](const Need& need) {
        return need.call == first.call && std::ranges::count(need.gaps, gap) > 0;
      };
    };
    const uint32_t gap = std::ranges::max(
        first.gaps, {}, [&](uint32_t one) { return std::ranges::count_if(needs, is_met_at(one)); });
    cures.push_back({{{gap, Side::Vector, first.call}}, first.module, first.parties});
    std::erase_if(needs, is_met_at(gap));
  }
  std::set<uint32_t> fenced;
  for (const Cure& cure : cures) {
    if (cure.lines[0].call.kind == SyncCall::Kind::Fence) fenced.insert(cure.lines[0].gap);
  }
  std::erase_if(cures, [&](const Cure& cure) {
    return cure.lines[0].call.kind == SyncCall::Kind::BlockFence && fenced.contains(cure.lines[0].gap);
  });
  return cures;
}

}  // namespace pypto::check
