#include "recording/recording.h"

#include <numeric>
#include <unordered_set>

#include "analysis/parameter_uses.h"
#include "ops/simt/updates.h"
#include "recording/threads.h"

namespace pypto::recording {
namespace {

constexpr int64_t kMiB = kKiB * kKiB;

const Byte* on_host(int64_t address) {
  return reinterpret_cast<const Byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

bool may_store_atomically(const Instr& instr) {
  const auto asks = [](const Value* arg) {
    return arg != nullptr && arg->enumeration == &definition(AtomicType{}) &&
           arg->integer != static_cast<int64_t>(AtomicType::AtomicNone);
  };
  return instr.op == &required_op("set_ctrl_spr") || std::ranges::any_of(instr.args, asks);
}

Repeatability study(const Executable& executable) {
  Repeatability found;
  for (const ParameterUse& use : parameter_uses(executable.module()))
    found.writes.push_back(use.is_written || use.writes_listed);
  for (const auto& code : executable.codes()) {
    std::unordered_set<const Value*> used;
    walk(code->function.body, [&](const Instr& instr) { used.insert(instr.args.begin(), instr.args.end()); });
    walk(code->function.body, [&](const Instr& instr) {
      const bool of_threads = thread_op(instr) == ThreadOp::Atomic;
      const bool is_atomic = of_threads || instr.op->has(Trait::ScalarAtomic);
      const bool replaces =
          of_threads && (atomic_kind(instr) == AtomicKind::Exch || atomic_kind(instr) == AtomicKind::Cas);
      found.shares_memory |=
          is_atomic || code->polls || thread_op(instr) == ThreadOp::GridSync || may_store_atomically(instr);
      found.depends_on_order |=
          replaces || (is_atomic && !instr.results.empty() && used.contains(instr.results[0]));
    });
  }
  return found;
}

struct Storage {
  Range range;
  bool is_written;
};

std::vector<Storage> joined_storages(const RecordedLaunch& launch) {
  const std::vector<bool>& writes = Repeatability::of(*launch.executable).writes;
  std::vector<Storage> all;
  for (int64_t i = 0; i < std::ssize(launch.arguments); ++i) {
    const Argument& argument = launch.arguments[i];
    if (argument.storage != nullptr && argument.size > 0)
      all.push_back({{launch.origin(i), launch.origin(i) + argument.size},
                     writes[argument.list < 0 ? i : argument.list]});
  }
  std::ranges::sort(all, {}, [](const Storage& each) { return each.range.first; });
  std::vector<Storage> joined;
  for (const Storage& each : all) {
    if (joined.empty() || joined.back().range.end <= each.range.first) joined.push_back(each);
    else joined.back() = {joined.back().range.hull(each.range), joined.back().is_written || each.is_written};
  }
  return joined;
}

}  // namespace

int64_t View::size() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

int64_t View::address_of(int64_t flat) const {
  int64_t byte = address;
  for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis])
    byte += flat % shape[axis] * strides[axis];
  return byte;
}

Range View::hull() const {
  Range range{address, address + width(dtype)};
  for (size_t axis = 0; axis < shape.size(); ++axis)
    (strides[axis] < 0 ? range.first : range.end) += strides[axis] * (shape[axis] - 1);
  return size() > 0 ? range : Range{address, address};
}

std::vector<int64_t> View::index_at(int64_t byte) const {
  std::vector<int64_t> index(shape.size());
  int64_t rest = byte - hull().first;
  // The axes in descending order of their strides.
  for (int64_t above = INT64_MAX;;) {
    size_t next = shape.size();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t stride = std::abs(strides[axis]);
      if (shape[axis] > 1 && stride > 0 && stride < above &&
          (next == shape.size() || stride > std::abs(strides[next])))
        next = axis;
    }
    if (next == shape.size()) break;
    above = std::abs(strides[next]);
    const int64_t steps = rest / above - (rest % above < 0 ? 1 : 0);
    index[next] = strides[next] < 0 ? shape[next] - 1 - steps : steps;
    rest -= steps * above;
  }
  if (!index.empty()) index.back() += rest / width(dtype);
  return index;
}

void View::for_each_run(Range flats, int64_t longest,
                        const std::function<void(int64_t, int64_t, int64_t)>& visit) const {
  int64_t run = 1;
  for (size_t axis = shape.size(); axis-- > 0 && (shape[axis] == 1 || strides[axis] == run * width(dtype));)
    run *= shape[axis];
  for (int64_t flat = flats.first, count = 0; flat < flats.end; flat += count) {
    count = std::min({longest, run - flat % run, flats.end - flat});
    visit(flat, address_of(flat), count);
  }
}

void Copy::fill(const Byte* from, int threads) const {
  in_parts(range.size(), 2 * kMiB, threads,
           [&](Range part) { std::memcpy(at(range.first) + part.first, from + part.first, part.size()); });
}

const Copy* find_copy(const Memory& memory, Range range) {
  const auto found =
      std::ranges::find_if(memory, [&](const auto& copy) { return copy->range.contains(range); });
  return found != memory.end() ? found->get() : nullptr;
}

std::string RecordedLaunch::name_of(int64_t argument) const {
  const Argument& own = arguments[argument];
  const std::string& name =
      module().functions().front()->parameters[own.list < 0 ? argument : own.list]->name;
  return own.list < 0 ? name : cat({name, "[", own.entry, "]"});
}

// The last, as outputs usually follow inputs. One whose own elements hold the bytes goes before its storage.
int64_t RecordedLaunch::argument_with(Range range) const {
  int64_t found = 0;
  for (int64_t i = std::ssize(arguments); i-- > 0;) {
    if (arguments[i].storage != nullptr && views[i].hull().contains(range)) return i;
    if (!(Range{origin(i), origin(i) + arguments[i].size} & range).empty()) found = i;
  }
  return found;
}

bool RecordedLaunch::writes(Range range) const {
  for (size_t i = 0; i < before.size(); ++i) {
    if (is_written[i] && !(before[i]->range & range).empty()) return true;
  }
  return false;
}

const Repeatability& Repeatability::of(const Executable& executable) {
  auto& known = executable.attachments.get<std::optional<Repeatability>>();
  if (!known) known = study(executable);
  return *known;
}

std::shared_ptr<const Copy> Recording::unchanged_copy(Range range) const {
  const auto found = latest_.find(range.first);
  const bool holds = found != latest_.end() && found->second->range == range &&
                     std::memcmp(found->second->at(range.first), on_host(range.first), range.size()) == 0;
  return holds ? found->second : nullptr;
}

void Recording::add(RecordedLaunch launch, int threads) {
  const std::vector<Storage> storages = joined_storages(launch);
  int64_t total = bytes_;
  for (const auto& [range, is_written] : storages) {
    launch.is_written.push_back(is_written);
    if (!launch.before.emplace_back(unchanged_copy(range))) total += range.size();
  }
  if (total > limit_) {
    throw TooLarge(
        cat({"the arguments of ", launch.module().name, " would bring this recording to ", total,
             " bytes, past its limit of ", limit_,
             "; record fewer or smaller launches, or raise it with recording(limit=...). An argument "
             "counts with all of the array that it is a view of"}));
  }
  for (size_t i = 0; i < storages.size(); ++i) {
    if (launch.before[i]) continue;
    const Range range = storages[i].range;
    latest_[range.first] = launch.before[i] = std::make_shared<const Copy>(range);
    launch.before[i]->fill(on_host(range.first), threads);
  }
  bytes_ = total;
  launches.push_back(std::move(launch));
}

int Recording::last_launch_with(Range range) const {
  int reader = -1;
  for (int i = static_cast<int>(launches.size()); i-- > 0;) {
    if (find_copy(launches[i].before, range) == nullptr) continue;
    if (launches[i].writes(range)) return i;
    reader = std::max(reader, i);
  }
  return reader;
}

const KernelFacts& Recording::facts(const RecordedLaunch& launch) {
  return facts_.try_emplace(launch.executable, launch.module(), lines).first->second;
}

}  // namespace pypto::recording
