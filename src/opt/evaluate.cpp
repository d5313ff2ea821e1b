#include "opt/evaluate.h"

#include <algorithm>
#include <chrono>

#include "ir/constants.h"
#include "opt/writer.h"

namespace pypto::opt {
namespace {

uint64_t low_bytes(uint64_t bits, DType dtype) {
  if (dtype == DType::Bool) return (bits & 0xFF) != 0 ? 1 : 0;
  return bits & (~uint64_t{0} >> (64 - 8 * width(dtype)));
}

uint64_t read_scalar(uint64_t address, DType dtype) {
  uint64_t bits = 0;
  std::memcpy(&bits, reinterpret_cast<const void*>(address),
              width(dtype));  // NOLINT(performance-no-int-to-ptr)
  return low_bytes(bits, dtype);
}

using Clock = std::chrono::steady_clock;
// However slow the host is, since Ctrl-C waits.
constexpr std::chrono::milliseconds kLongestRefutation{500};
constexpr int64_t kTripsPerLookAtClock = 4096;

class Evaluator {
 public:
  Evaluator(const Unit& unit, const RegionInputs& inputs, int64_t steps)
      : unit_(unit), inputs_(inputs), values_(unit.value_count()), steps_(steps) {}

  // Returns the construct that an `exit` leaves, if one does.
  const Instr* run(const Region& region) {
    for (const Instr* instr : region) {
      if (--steps_ < 0) return instr;
      if (const Instr* left = run(*instr); left != nullptr && (left != instr || steps_ < 0)) return left;
    }
    return nullptr;
  }

  Assumptions refuted;

 private:
  uint64_t operator[](const Value* value) const {
    return value->role == Role::Constant ? encoded(*value) : values_[value->id];
  }
  int64_t integer(const Value* value) const { return static_cast<int64_t>((*this)[value]); }

  const Instr* stop(const Instr& instr) {
    steps_ = -1;
    return &instr;
  }

  const Instr* run(const Instr& instr) {
    const Args& args = instr.args;
    if (instr.op == &kExit) return instr.target;
    if (instr.op == &kIf) return run(instr.regions[integer(args[0]) != 0 ? 0 : 1]);
    if (is_loop(instr)) return run_loop(instr);
    if (!instr.regions.empty()) return run(instr.regions[0]);
    if (instr.op == &kGuard) return test(instr);
    if (instr.op == &kRead) return read(instr);
    if (instr.op == &assign_op()) values_[args[0]->id] = (*this)[args[1]];
    else if (instr.results[0]->is(Kind::Scalar)) values_[instr.results[0]->id] = result_of(instr);
    return nullptr;
  }

  const Instr* run_loop(const Instr& loop) {
    const bool counts = loop.op == &kFor;
    int64_t counter = counts ? integer(loop.args[0]) : 0;
    while (!counts || in_range(counter, integer(loop.args[1]), integer(loop.args[2]))) {
      if (--steps_ < 0 || (++trips_ % kTripsPerLookAtClock == 0 && Clock::now() > deadline_))
        return stop(loop);
      if (counts) values_[loop.results[0]->id] = counter;
      if (const Instr* left = run(loop.regions[0])) return left;
      if (counts && __builtin_add_overflow(counter, integer(loop.args[2]), &counter)) break;
    }
    return nullptr;
  }

  const Instr* test(const Instr& guard) {
    if (integer(guard.args[0]) != 0) return nullptr;
    const Assumption& failed = unit_.assumptions[guard.args[1]->integer];
    const int earliest = refuted.empty() ? stage_of(failed.claim) : stage_of(refuted.begin()->claim);
    if (stage_of(failed.claim) < earliest) refuted.clear();
    if (stage_of(failed.claim) <= earliest) refuted.insert(failed);
    return failed.claim == Claim::Compiles ? stop(guard) : nullptr;
  }

  // After a failed guard, the address may be anything.
  const Instr* read(const Instr& instr) {
    const Value* rect = instr.args[AccessArg::Place];
    const Value* storage = field(rect, RectArg::Place);
    const DType dtype = instr.results[0]->dtype();
    const uint64_t offset = (*this)[field(rect, RectArg::Offset)] + (*this)[instr.args[AccessArg::Offset]];
    const uint64_t bytes = (*this)[field(storage, StorageArg::Bytes)];
    if (offset >= bytes || offset + width(dtype) > bytes) return stop(instr);
    values_[instr.results[0]->id] = read_scalar((*this)[field(storage, StorageArg::Address)] + offset, dtype);
    return nullptr;
  }

  uint64_t result_of(const Instr& instr) const {
    const Args& args = instr.args;
    const DType dtype = instr.results[0]->dtype();
    if (instr.op == &copy_op()) return (*this)[args[0]];
    if (instr.op == &kSelect) return (*this)[args[integer(args[0]) != 0 ? 1 : 2]];
    if (instr.op == &kPick) return (*this)[args[1 + std::min<uint64_t>((*this)[args[0]], args.size() - 2)]];
    if (instr.op == &kInput)
      return load<uint64_t>(reinterpret_cast<const Byte*>(&inputs_) + args[0]->integer);
    if (instr.op == &kReadConstant) return read_scalar((*this)[args[0]], dtype);
    std::array<uint64_t, 3> operands{};
    std::ranges::transform(args, operands.begin(), [&](const Value* arg) { return (*this)[arg]; });
    return evaluate(instr, operands.data(), dtype);
  }

  const Unit& unit_;
  const RegionInputs& inputs_;
  std::vector<uint64_t> values_;
  int64_t steps_;
  int64_t trips_ = 0;
  const Clock::time_point deadline_ = Clock::now() + kLongestRefutation;
};

}  // namespace

bool can_evaluate(const Instr& instr) {
  return applies_to_scalars(instr) || instr.op == &kIsNear || instr.op == &kToBits ||
         instr.op == &kFromBits || instr.op == &kLaneCount;
}

uint64_t evaluate(const Instr& instr, const uint64_t* operands, DType result) {
  if (instr.op == &kToBits) return low_bytes(operands[0], instr.args[0]->dtype());
  if (instr.op == &kFromBits) return low_bytes(operands[0], result);
  if (instr.op == &kLaneCount) return std::min(operands[0] & UINT32_MAX, operands[1]);
  if (instr.op == &kIsNear) {
    const int64_t product = far_mul(static_cast<int64_t>(operands[0]), static_cast<int64_t>(operands[1]));
    return product >= -kNear && product <= kNear ? 1 : 0;
  }
  uint64_t bits = 0;
  instr.lanes->single(&bits, &operands[0], &operands[1], &operands[2], 1);
  return bits;
}

Assumptions refute(const Unit& unit, const RegionInputs& inputs, int64_t steps) {
  Evaluator evaluator(unit, inputs, steps);
  evaluator.run(unit.precondition.body);
  return std::move(evaluator.refuted);
}

}  // namespace pypto::opt
