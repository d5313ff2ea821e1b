#include "machine/code.h"

#include <algorithm>
#include <unordered_map>

#include "analysis/loops.h"
#include "analysis/scalar_function.h"
#include "ir/constants.h"
#include "ir/control.h"
#include "machine/spaces.h"
#include "numeric/kernels.h"

namespace pypto {
namespace {

Shortcut shortcut_for(const Instr& instr) {
  static const OpDef& list = required_op("list");
  if (instr.op == &list) return Shortcut::Words;
  if (instr.op->has(Trait::Copies) && instr.args[0]->is(Kind::Scalar))
    return instr.results.empty() ? Shortcut::Assign : Shortcut::Words;
  if (instr.pipe || instr.lanes == nullptr || instr.lanes->dtype != DType::Int64 || instr.args.size() != 2 ||
      instr.results.size() != 1 || !instr.results[0]->is(Kind::Scalar))
    return Shortcut::None;
  switch (scalar_function(instr)) {
    case ScalarFunction::Add: return Shortcut::Add;
    case ScalarFunction::Subtract: return Shortcut::Subtract;
    case ScalarFunction::Multiply: return Shortcut::Multiply;
    case ScalarFunction::Minimum: return Shortcut::Minimum;
    default: return Shortcut::None;
  }
}

bool moves_data(const Instr& instr) {
  if (!instr.pipe || instr.op->has(Trait::Synchronises)) return false;
  return *instr.pipe != PipeType::S ||
         std::ranges::any_of(instr.op->params, [](const Param& param) { return is_written(param.use); });
}

}  // namespace

class Flattener {
 public:
  explicit Flattener(Code& code) : code_(code) {
    collect_values();
    lay_out_frame();
    for (const Value* parameter : code.function.parameters)
      code.parameters.push_back({parameter->type.kind, code.cell(*parameter)});
    flatten(code.function.body);
    code.steps.emplace_back();
    for (size_t i = 0; i < first_cells_.size(); ++i)
      code.steps[i].cells = code.cells_.data() + first_cells_[i];
  }

 private:
  void collect_values() {
    const auto note = [&](const std::vector<Value*>& values) {
      for (const Value* value : values) {
        if (value != nullptr && value->type.has_cell()) values_.push_back(value);
      }
    };
    note(code_.function.parameters);
    walk(code_.function.body, [&](const Instr& instr) {
      note(instr.args);
      note(instr.results);
    });
    std::ranges::sort(values_, {}, &Value::id);
    values_.erase(std::unique(values_.begin(), values_.end()), values_.end());
  }

  void lay_out_frame() {
    int64_t size = kRegisterBytes;  // offset 0 is what omitted arguments read: zeros
    code_.first_id_ = values_.empty() ? 0 : values_.front()->id;
    code_.offsets_.resize(values_.empty() ? 0 : values_.back()->id - code_.first_id_ + 1);
    std::stable_partition(values_.begin(), values_.end(),
                          [](const Value* value) { return !value->is(Kind::Register); });
    code_.bytes_before_registers = size;
    for (const Value* value : values_) {
      ensure(value->owner == nullptr || value->owner == &code_.function, {"a value escaped its function"});
      const int64_t bytes = cell_bytes(value->type, code_.lanes);
      if (bytes % 64 == 0) size = round_up(size, 64);
      code_.offsets_[value->id - code_.first_id_] = static_cast<uint32_t>(size);
      size += bytes;
      if (!value->is(Kind::Register)) code_.bytes_before_registers = size;
    }
    code_.image = AlignedBytes(round_up(size, 64));
    for (const Value* value : values_) initialise(*value, code_.image.data() + code_.cell(*value));
  }

  void initialise(const Value& value, Byte* cell) const {
    if (value.role == Role::Constant && value.is(Kind::Scalar)) {
      uint64_t bytes = encoded(value);
      copy_cell(value.type, cell, reinterpret_cast<Byte*>(&bytes), code_.lanes);
    } else if (value.role == Role::Constant && value.is(Kind::Integers)) {
      for (int64_t i = 0; i < value.type.count; ++i) store(cell, i, value.elements[i]->integer);
    } else if (value.role == Role::Variable && value.invariant && value.declaration >= 0) {
      reset_declared(code_.module, value, cell);
    }
  }

  uint32_t here() const { return static_cast<uint32_t>(code_.steps.size()); }

  uint32_t add(StepKind kind, const Instr& instr, uint32_t target = 0) {
    first_cells_.push_back(code_.cells_.size());
    for (const auto* values : {&instr.args, &instr.results}) {
      for (const Value* value : *values) {
        code_.cells_.push_back(value != nullptr && value->type.has_cell() ? code_.cell(*value) : 0);
      }
    }
    const bool locks = code_.module.auto_mutex && std::ranges::any_of(instr.args, [](const Value* arg) {
                         return arg != nullptr && arg->is(Kind::Tile) && arg->type.mutex_count > 0;
                       });
    const bool polls = (kind == StepKind::ForNext || kind == StepKind::Repeat) &&
                       code_.function.kind != FunctionKind::Registers && may_poll(instr);
    code_.polls |= polls;
    code_.steps.push_back(
        {.kind = kind,
         .shortcut = kind == StepKind::Op && code_.lanes == 1 ? shortcut_for(instr) : Shortcut::None,
         .locks = locks,
         .polls = polls,
         .moves_data = moves_data(instr),
         .arg_count = static_cast<uint32_t>(instr.args.size()),
         .target = target,
         .run = instr.op->run,
         .instr = &instr,
         .args = instr.args.data()});
    return here() - 1;
  }

  void land(uint32_t jump) { code_.steps[jump].target = here(); }

  void flatten(const Region& region) {
    for (const Instr* instr : region) {
      flatten(*instr);
      if (const auto found = exits_.find(instr); found != exits_.end()) {
        for (const uint32_t jump : found->second) land(jump);
      }
    }
  }

  void flatten(const Instr& instr) {
    if (instr.op == &kIf) {
      uint32_t skip = add(StepKind::Branch, instr);
      flatten(instr.regions[0]);
      if (!instr.regions[1].empty()) {
        const uint32_t over_else = add(StepKind::Jump, instr);
        land(skip);
        skip = over_else;
        flatten(instr.regions[1]);
      }
      land(skip);
    } else if (instr.op == &kFor) {
      const uint32_t begin = add(StepKind::ForBegin, instr);
      flatten(instr.regions[0]);
      add(StepKind::ForNext, instr, begin + 1);
      land(begin);
    } else if (instr.op == &kLoop) {
      const uint32_t head = here();
      flatten(instr.regions[0]);
      add(StepKind::Repeat, instr, head);
    } else if (instr.op == &kBlock) {
      flatten(instr.regions[0]);
    } else if (instr.op == &kExit) {
      exits_[instr.target].push_back(add(StepKind::Jump, instr));
    } else {
      add(instr.pipe ? StepKind::Command : StepKind::Op, instr);
    }
  }

  Code& code_;
  std::vector<const Value*> values_;
  std::vector<size_t> first_cells_;
  std::unordered_map<const Instr*, std::vector<uint32_t>> exits_;
};

Code::Code(const Module& module, const Function& function)
    : module(module), function(function), lanes(function.kind == FunctionKind::Threads ? kWarpSize : 1) {
  Flattener{*this};
}

Executable::Executable(std::shared_ptr<Module> module) : module_(std::move(module)) {
  std::unordered_map<const Function*, const Code*> code_of{{nullptr, nullptr}};
  for (const Function* function : module_->functions()) {
    code_of[function] = codes_.emplace_back(std::make_unique<Code>(*module_, *function)).get();
  }
  for (const auto& code : codes_) {
    for (Step& step : code->steps)
      step.callee = step.instr != nullptr ? code_of[step.instr->callee] : nullptr;
  }
  for (const Side side : {Side::Vector, Side::Cube})
    programs_[static_cast<size_t>(side)] = code_of[module_->program(side)];
  for (const TileDeclaration& tile : module_->tiles) {
    int64_t& end = declared_bytes_[static_cast<size_t>(tile.type.space)];
    const int64_t size = far_mul(tile.type.elements(), width(tile.type.dtype));
    end =
        std::min(info(tile.type.space).bytes, std::max(end, far_add(std::ranges::max(tile.addresses), size)));
  }
}

}  // namespace pypto
