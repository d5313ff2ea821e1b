#include "recording/flow/tracer.h"

#include <utility>

#include "ir/operands.h"

namespace pypto::recording {
namespace {

// A descriptor is followed as one number. A tile has two: which descriptor it names, and what that holds.
constexpr int64_t kDescriptorBits = 64;
constexpr int64_t kGuardBits = 8;

// The arguments of the commands that a core's program has left behind.
struct Queue {
  int64_t reserve(uint64_t serial, int64_t pages) {
    if (starts.empty()) end = 0;
    starts[serial] = end;
    return std::exchange(end, end + pages * kPageBits);
  }

  std::unordered_map<uint64_t, int64_t> starts;
  int64_t end = 0;
};

Space frame_space(Area area, const Exec& x, bool is_parameter) {
  if (x.caller == nullptr) return {area, kProgramFrame};
  return {area, x.lanes == 1 || is_parameter ? kBodyFrame : kFirstWarpFrame + x.warp};
}

int64_t followed_bits(const Type& type, int lanes) {
  switch (type.kind) {
    case Kind::Scalar: return 8 * width(type.dtype) * lanes;
    case Kind::Register: return 8 * kRegisterBytes;
    case Kind::Mask: return 8 * kMaskBytes;
    case Kind::State: return 8 * std::min(kBlockBytes, type.bytes);  // the rest is bookkeeping
    case Kind::Record: return 8 * type.bytes;
    default: return kDescriptorBits;
  }
}

DType followed_dtype(const Type& type) {
  if (type.kind == Kind::Scalar || type.kind == Kind::Register) return type.dtype;
  if (type.kind == Kind::Mask) return DType::Bool;
  return is_descriptor(type.kind) ? DType::Int64 : DType::UInt8;
}

void place(Port& port, Space space, int64_t address) {
  port.space = space;
  port.ranges.resize(1);
  port.ranges[0] = {address, address + port.size};
}

int64_t field_address(const Exec& x, const void* field) {
  return 8 * (static_cast<const Byte*>(field) - x.frame);
}

void read_bytes(Port& port) {
  if (port.data == nullptr) return;
  if (port.ranges.size() == 1) return port.bytes.assign(port.data, port.data + port.size / 8);
  port.bytes.resize(port.size / 8);
  port.for_each_range([&](Range range, int64_t offset) {
    std::memcpy(&port.bytes[offset / 8], port.data + (range.first - port.ranges[0].first) / 8,
                range.size() / 8);
  });
}

Range steering_in_tile(const Port& steer, const Port& steered, Range bits) {
  const bool by_row = steer.rows == steered.rows;
  const int64_t from_row = by_row ? steered.row_bits() : steered.size;
  const int64_t to_row = by_row ? steer.row_bits() : steer.size;
  const int64_t element = pypto::bits(steered.dtype);
  const int64_t unit = steer.is_mask ? 1 : pypto::bits(steer.dtype);
  const auto map = [&](int64_t bit) {
    const int64_t column =
        steer.is_mask ? bit % from_row / element : bit % from_row * (to_row / unit) / from_row;
    return bit / from_row * to_row + column * unit;
  };
  return {map(bits.first), map(bits.end - 1) + unit};
}

}  // namespace

Range steering_bits(const Port& steer, const Port& steered, Range bits, uint32_t active) {
  const Range whole{0, steer.size};
  if (steer.is_memory()) return steering_in_tile(steer, steered, bits) & whole;
  if (steered.is_memory()) return whole;
  if (steered.rows == kWarpSize) {
    const Range lanes{bits.first / steered.row_bits(), ceil_div(bits.end, steered.row_bits())};
    if (lanes.size() == 1 && ((active >> lanes.first) & 1U) == 0) return {};
    return steer.rows == kWarpSize ? Range{lanes.first * steer.row_bits(), lanes.end * steer.row_bits()}
                                   : whole;
  }
  const bool has_lanes = steer.kind() == Kind::Mask || steer.kind() == Kind::Register;
  if (!has_lanes || (steered.kind() != Kind::Mask && steered.kind() != Kind::Register)) return whole;
  const int64_t lane = steer.kind() == Kind::Mask ? 1 : pypto::bits(steer.dtype);
  return {bits.first * steer.size / steered.size / lane * lane,
          round_up(ceil_div(bits.end * steer.size, steered.size), lane)};
}

// Collects the ports of one instruction at a time.
class Tracer::Worker {
 public:
  void begin(const Exec& x, const KernelFacts& kernel, const Facts& own) {
    x_ = &x;
    kernel_ = &kernel;
    facts = &own;
    count_ = 0;
    queued_ = -1;
    if (x.caller == nullptr && x.frame != x.core->frame())
      queued_ = x.core->attachments.get<Queue>().starts.at(x.serial);
  }
  const Facts& facts_of(const Instr& instr, const KernelFacts& kernel) {
    auto& [known, its] = recent_[reinterpret_cast<uintptr_t>(&instr) * 0x9E3779B97F4A7C15 >> 56];
    if (std::exchange(known, &instr) != &instr) its = &kernel.of(instr);
    return *its;
  }
  Ports ports() { return std::span(ports_).first(count_); }

  void add_guards() {
    add_guards_of(*x_, *facts);
    if (x_->caller != nullptr && kernel_->has_guarded_calls)
      add_guards_of(*x_->caller, kernel_->of(x_->caller->instr()));
  }

  void add_inputs(bool with_whole_scalars) {
    const bool with_indices = with_whole_scalars || facts->shape != Shape::Element;
    for (size_t i = 0; i < x_->step->arg_count; ++i) {
      const Value* value = x_->step->args[i];
      if (value == nullptr || !value->type.has_cell()) continue;
      if (with_indices || !value->is(Kind::Scalar) || use_of(x_->instr(), i) != Use::Steers)
        add_input(i, *value);
    }
    if (with_whole_scalars) add_guards();
  }

  void add_outputs() {
    const Instr& instr = x_->instr();
    for (size_t i = 0; i < operand_count(instr); ++i) {
      const Value* value = operand_of(instr, i);
      if (value == nullptr || !value->type.has_cell()) continue;
      if (i >= instr.args.size() || is_written(use_of(instr, i))) add_output(i, *value);
    }
    if (facts->changes_descriptor && kernel_->follows(*instr.args[0])) add_contents(0, Use::Writes);
    if (facts->shares_record && use_of(instr, 0) == Use::Reads) add_shared(Use::Writes);
    if (facts->shape == Shape::Control) add_decided();
    for (Port& port : ports()) {
      if (port.use == Use::Writes) read_bytes(port);
    }
  }

  Port& add_access(const Access& access, Use use, Byte* buffer, int64_t origin) {
    Port& port = add(access.arg, x_->value(access.arg), use);
    const Span& span = access.span;
    port.dtype = port.value->dtype();
    port.space = access.space == MemorySpace::DDR
                     ? Space{Area::Global}
                     : Space{Area::Buffer, static_cast<int32_t>(buffer_index(access.space, access.owner))};
    port.argument = access.owner;
    port.origin = origin;
    port.is_indexed = span.row_offsets != nullptr;
    port.size = 0;
    port.ranges.clear();
    check::for_each_range(access, [&](Range range, int64_t /*row*/) {
      if (port.ranges.empty()) port.data = buffer + range.first;
      port.ranges.push_back({8 * (origin + range.first), 8 * (origin + range.end)});
      port.size += 8 * range.size();
    });
    port.rows = std::max<int64_t>(port.size / 8 / span.bytes, 1);
    if (x_->lanes > 1) port.lanes = lanes_of(span);
    return port;
  }

  // Adds a port for each followed argument of a command, and one that `target` places.
  template <class Target>
  std::shared_ptr<const Wiring> pass_arguments(int lanes, const Target& target) {
    Wiring wiring;
    const auto pass = [&](size_t arg, bool is_contents) {
      const auto from = static_cast<int32_t>(count_ - 1);
      const int64_t size = ports_[from].size;
      Port& to = add(arg, x_->value(arg), Use::Writes, lanes);
      target(to, arg, is_contents);
      wiring.moves.push_back({from + 1, from, 0, 0, size, to.rows, size, 0});
    };
    for (size_t i = 0; i < x_->step->arg_count; ++i) {
      if (!x_->has(i)) continue;
      const Value& value = x_->value(i);
      if (!kernel_->follows(value) && !(value.is(Kind::Scalar) && is_float(value.dtype()))) continue;
      if (value.is(Kind::Record)) add_record(i, Use::Reads);
      else read_bytes(add_cell(i, value, Use::Reads));
      pass(i, value.is(Kind::Record));
      if (!value.is(Kind::Tile)) continue;
      add_contents(i, Use::Reads);
      pass(i, true);
    }
    return std::make_shared<const Wiring>(std::move(wiring));
  }

  const Facts* facts = nullptr;  // null between instructions
  Wirer wirer;

 private:
  Port& add(size_t operand, const Value& value, Use use, int lanes = 0) {
    if (count_ == ports_.size()) ports_.emplace_back();
    Port& port = ports_[count_++];
    lanes = lanes > 0 ? lanes : x_->lanes;
    port.use = use;
    port.operand = operand;
    port.value = &value;
    port.dtype = followed_dtype(value.type);
    port.size = followed_bits(value.type, lanes);
    port.rows = value.is(Kind::Scalar) ? lanes : 1;
    port.lanes = 1;
    port.is_indexed = false;
    port.is_mask = use == Use::Steers && operand < x_->step->arg_count && x_->op().params[operand].is_mask;
    port.origin = 0;
    port.data = nullptr;
    port.bytes.clear();
    return port;
  }

  Port& add_cell(size_t operand, const Value& value, Use use) {
    Port& port = add(operand, value, use);
    if (!is_descriptor(value.type.kind)) port.data = x_->cell(operand);
    if (!kernel_->follows(value)) place(port, {}, 0);
    else if (queued_ >= 0)
      place(port, {Area::Queue}, queued_ + 2 * static_cast<int64_t>(operand) * kPageBits);
    else
      place(port, frame_space(Area::Cells, *x_, value.role == Role::Parameter),
            cell_address(x_->step->cells[operand]));
    return port;
  }

  // What a tile's descriptor holds, or a tensor's.
  void add_contents(size_t operand, Use use) {
    const Value& value = *operand_of(x_->instr(), operand);
    Port& port = add_cell(operand, value, use);
    if (!value.is(Kind::Tile)) return;
    if (queued_ >= 0) place(port, port.space, port.ranges[0].first + kPageBits);
    else place(port, frame_space(Area::Fields, *x_, true), field_address(*x_, &x_->tile(operand)));
  }

  // `record.get` and `record.set` name a field by its offset and dtype.
  void add_record(size_t operand, Use use) {
    const Value& value = *operand_of(x_->instr(), operand);
    Port& port = add(operand, value, use);
    port.data = x_->as<RecordCell>(operand).get();
    if (facts->shape == Shape::Transfer && !facts->shares_record) {
      port.dtype = x_->dtype(2);
      port.size = 8 * width(port.dtype);
      port.data += x_->integer(1);
    }
    const bool is_followed = kernel_->follows(value) && queued_ < 0;
    place(port, is_followed ? frame_space(Area::Fields, *x_, true) : Space{}, field_address(*x_, port.data));
    if (use != Use::Writes) read_bytes(port);
  }

  void add_shared(Use use) {
    place(add(1, x_->value(0), use), {Area::Buffer, kSharedScalars}, 8 * x_->integer(1));
  }

  void add_input(size_t i, const Value& value) {
    const Use use = use_of(x_->instr(), i);
    const bool is_target = use == Use::Writes && facts->shape == Shape::Assignment;
    if (value.is(Kind::Record)) {
      if (use == Use::Reads && facts->shape != Shape::Opaque) add_record(i, use);
      if (use == Use::Updates && facts->shares_record) add_shared(Use::Reads);
    } else if (is_descriptor(value.type.kind)) {
      if (is_target || !kernel_->follows(value)) return;
      add_cell(i, value, Use::Steers);
      if (value.is(Kind::Tile) && !facts->changes_descriptor) add_contents(i, Use::Steers);
    } else if (use == Use::Steers || facts->shape == Shape::Control) {
      if (kernel_->follows(value)) read_bytes(add_cell(i, value, Use::Steers));
    } else if (use == Use::Reads || use == Use::Updates) {
      read_bytes(add_cell(i, value, Use::Reads));
    }
  }

  void add_output(size_t i, const Value& value) {
    const bool is_result = i >= x_->step->arg_count;
    if (value.is(Kind::Record)) {
      if (!is_result || x_->as<RecordCell>(i).distance == 0) add_record(i, Use::Writes);
    } else if (is_descriptor(value.type.kind)) {
      if (!kernel_->follows(value) || (!is_result && facts->shape != Shape::Assignment)) return;
      add_cell(i, value, Use::Writes);
      if (value.is(Kind::Tile) && x_->as<TileCell>(i).distance == 0) add_contents(i, Use::Writes);
    } else {
      const bool keeps_lanes = facts->shape == Shape::Element || facts->shape == Shape::Control || !is_result;
      if (x_->lanes > 1 && x_->active != ~0U && keeps_lanes) add_cell(i, value, Use::Reads).data = nullptr;
      add_cell(i, value, Use::Writes);
    }
  }

  Port& add_guard(const Exec& x, const Instr& branch, Use use) {
    Port& port = add(Port::kNoOperand, *branch.args[0], use, x.lanes);
    port.dtype = DType::Bool;
    port.size = kGuardBits * x.lanes;
    place(port, frame_space(Area::Guards, x, false), kernel_->of(branch).guard_number * kPageBits);
    return port;
  }

  void add_guards_of(const Exec& x, const Facts& guarded) {
    for (const Instr* branch : guarded.guards) add_guard(x, *branch, Use::Steers);
  }

  // A branch decides about what follows, and about the variables that either side may assign.
  void add_decided() {
    if (x_->lanes > 1) add_guard(*x_, x_->instr(), Use::Reads);
    add_guard(*x_, x_->instr(), Use::Writes);
    const Code& code = x_->caller != nullptr ? *x_->caller->step->callee : x_->core->code;
    for (const Value* variable : facts->assigned) {
      for (const Use use : {Use::Reads, Use::Writes}) {
        place(add(Port::kNoOperand, *variable, use), frame_space(Area::Cells, *x_, false),
              cell_address(code.cell(*variable)));
      }
    }
  }

  const Exec* x_ = nullptr;
  const KernelFacts* kernel_ = nullptr;
  std::array<std::pair<const Instr*, const Facts*>, 256> recent_{};
  std::vector<Port> ports_;
  size_t count_ = 0;
  int64_t queued_ = -1;  // where the arguments lie, if the program has run ahead of the command
};

Tracer::Tracer() : workers_(std::make_unique<PerThread<Worker>>()) {}
Tracer::~Tracer() = default;

namespace {

// The commands that have begun and not ended. A pipe runs one at a time.
struct Begun {
  struct Command {
    uint64_t serial = UINT64_MAX;
    uint8_t interest = 0;
  };
  std::array<Command, kPipeCount> on;
};

}  // namespace

Tracer::Interest Tracer::interest(const Exec& x) {
  if (x.caller == nullptr && x.step->kind != StepKind::Command) return interest_in(x);
  const auto wanted =
      static_cast<Interest>(x.core->attachments.get<Begun>().on[static_cast<size_t>(x.pipe)].interest);
  return wanted == Interest::Effects && x.lanes > 1 && !follows_warp(x) ? Interest::Writes : wanted;
}

void Tracer::step_began(Exec& x) {
  bool is_new = false;
  if (x.caller == nullptr && x.step->kind == StepKind::Command) {
    Begun::Command& command = x.core->attachments.get<Begun>().on[static_cast<size_t>(x.pipe)];
    is_new = command.serial != x.serial;
    if (is_new) command = {x.serial, static_cast<uint8_t>(interest_in(x))};
  }
  Worker& worker = workers_->get();
  worker.facts = nullptr;
  const Interest wanted = interest(x);
  if (x.step->callee != nullptr) {
    ask_for(static_cast<Detail>(wanted), x);
    if (is_new && wanted == Interest::Effects) enter_body(x);
    return;
  }
  const StepKind kind = x.step->kind;
  if (wanted != Interest::Effects || kind == StepKind::Jump || kind == StepKind::ForNext ||
      kind == StepKind::Repeat)
    return;
  const Facts& own = worker.facts_of(x.instr(), facts());
  const bool minds = minds_whole_scalars.load(std::memory_order_relaxed);
  if (own.shape == Shape::Skipped || (own.is_on_whole_scalars && !minds)) return;
  worker.begin(x, facts(), own);
  worker.add_inputs(minds);
}

void Tracer::enter_body(const Exec& call) {
  Worker& worker = workers_->get();
  const Code& body = *call.step->callee;
  const Facts& own = facts().of(call.instr());
  worker.begin(call, facts(), own);
  auto wiring = worker.pass_arguments(body.lanes, [&](Port& port, size_t arg, bool is_contents) {
    const uint32_t cell = body.parameters[arg].cell;
    const int64_t header = port.kind() == Kind::Tile ? offsetof(TileCell, own) : sizeof(RecordCell);
    if (is_contents) place(port, {Area::Fields, kBodyFrame}, 8 * (cell + header));
    else place(port, {Area::Cells, kBodyFrame}, cell_address(cell));
  });
  worker.facts = nullptr;
  Effect effect(call, own, worker.ports(), worker.wirer, std::move(wiring));
  effect.enters_body = true;
  took_effect(effect);
}

void Tracer::running_ahead(const Exec& command) {
  const int64_t start =
      command.core->attachments.get<Queue>().reserve(command.serial, 2 * int64_t{command.step->arg_count});
  Worker& worker = workers_->get();
  const Facts& own = facts().of(command.instr());
  worker.begin(command, facts(), own);
  auto wiring = worker.pass_arguments(1, [&](Port& port, size_t arg, bool is_contents) {
    const int64_t address = start + (2 * static_cast<int64_t>(arg) + (is_contents ? 1 : 0)) * kPageBits;
    place(port, port.kind() == Kind::Record ? Space{} : Space{Area::Queue}, address);
  });
  worker.facts = nullptr;
  if (!wiring->moves.empty()) took_effect({command, own, worker.ports(), worker.wirer, std::move(wiring)});
}

Byte* Tracer::accessing(Exec& x, const Access& access, Byte* buffer) {
  Worker& worker = workers_->get();
  const int64_t origin = access.space == MemorySpace::DDR ? launch().origin(access.owner) : 0;
  if (worker.facts == nullptr) {
    if (access.use == Use::Reads || interest(x) != Interest::Writes) return buffer;
    worker.begin(x, facts(), facts().of(x.instr()));
    worker.facts = nullptr;
    wrote(x, worker.add_access(access, Use::Writes, buffer, origin));
    return buffer;
  }
  if (access.use != Use::Writes) {
    const Use use = use_of(x.instr(), access.arg) == Use::Steers ? Use::Steers : Use::Reads;
    read_bytes(worker.add_access(access, use, buffer, origin));
  }
  if (access.use != Use::Reads) worker.add_access(access, Use::Writes, buffer, origin);
  return buffer;
}

void Tracer::step_ended(Exec& x) {
  Worker& worker = workers_->get();
  if (worker.facts != nullptr && x.step->callee == nullptr) {
    worker.add_outputs();
    const Facts& own = *std::exchange(worker.facts, nullptr);
    const bool writes = std::ranges::any_of(worker.ports(), [](const Port& port) {
      return port.use == Use::Writes && port.space.area != Area::None && port.size > 0;
    });
    if (writes) took_effect({x, own, worker.ports(), worker.wirer});
  }
  if (x.caller == nullptr && x.step->kind == StepKind::Command)
    x.core->attachments.get<Queue>().starts.erase(x.serial);
}

}  // namespace pypto::recording
