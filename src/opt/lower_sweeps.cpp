// A sweep becomes a loop over rows, round a loop over vectors of columns.
#include <algorithm>
#include <bit>

#include "machine/spaces.h"
#include "numeric/distributions.h"
#include "ops/memory/tile_type.h"
#include "opt/passes.h"
#include "opt/sweeps.h"

namespace pypto::opt {
namespace {

constexpr int64_t kUsualLanes = 64;
constexpr int64_t kFewestLanes = 8;

// The device adds the lanes of each register in a tree, and then the registers in turn.
bool sums_by_register(const Instr& instr) {
  return instr.op == &kReduceRows && is_float(instr.lanes->dtype) &&
         scalar_function(*instr.lanes) == ScalarFunction::Add;
}

// A maximum of magnitudes starts from zero, which the JIT can tell is not negative.
TilePad identity_of(const Instr& reduction) {
  const Instr* source = reduction.args[ElementArg::Data]->producer;
  const DType dtype = reduction.lanes->dtype;
  if (scalar_function(*reduction.lanes) == ScalarFunction::Add) return TilePad::zero;
  if (!is_maximum(*reduction.lanes)) return TilePad::max;
  const bool has_magnitudes =
      is_float(dtype) && source != nullptr && source->lanes == &lane_kernel("abs", dtype);
  return has_magnitudes ? TilePad::zero : TilePad::min;
}

int64_t choose_lanes(const Instr& sweep) {
  const Value* cols = sweep.args[SweepArg::Cols];
  int64_t most = cols->is_constant() ? cols->integer : INT32_MAX;
  int64_t fewest = kFewestLanes;
  int64_t lanes = kUsualLanes;
  const bool sums =
      std::ranges::any_of(sweep.regions[0], [](const Instr* instr) { return sums_by_register(*instr); });
  for (const Instr* instr : sweep.regions[0]) {
    if (sums_by_register(*instr)) lanes = std::max(lanes, kRegisterBytes / width(instr->lanes->dtype));
    if (instr->op == &kSweepLoad && spread_of(*instr) == Spread::RowBlock) fewest = kBlockBytes;
    // Only a guess at the width, which a sum's order must not depend on.
    if (instr->op == &kSweepStore && !sums && instr->args[ElementArg::Data]->dtype() != DType::Bool) {
      const int64_t pitch = field(instr->args[ElementArg::Rect], RectArg::Pitch)->integer;
      most = std::min(most, pitch / width(instr->args[ElementArg::Data]->dtype()));
    }
  }
  return std::clamp(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(most))), fewest, lanes);
}

class SweepLowering {
 public:
  SweepLowering(Writer& writer, const Instr& sweep)
      : w_(writer),
        sweep_(sweep),
        lanes_(choose_lanes(sweep)),
        rows_(w_(sweep.args[SweepArg::Rows])),
        cols_(w_(sweep.args[SweepArg::Cols])),
        row_(w_(0)),
        col_(w_(0)),
        count_(w_(0)) {}

  void run() {
    for_each([&](Instr& instr) { begin(instr); });
    w_.like = &sweep_;
    w_.construct(kCompute, {sweep_.args[SweepArg::Control]}, [&] {
      w_.repeat(rows_, [&](Term row) {
        row_ = row;
        for_each([&](Instr& instr) { begin_row(instr); });
        w_.repeat(cols_.divided_up(lanes_), [&](Term trip) {
          col_ = trip * lanes_;
          count_ = w_(w_.pure(kLaneCount, {cols_ - col_, w_(lanes_)}, Type::scalar(DType::Int64)));
          for_each([&](Instr& instr) { lower(instr); });
        });
        for_each([&](Instr& instr) { end_row(instr); });
      });
    });
    for_each([&](Instr& instr) { end(instr); });
  }

 private:
  struct State {
    Value* definition = nullptr;
    Value* held = nullptr;  // a row's value or its total, or the rectangle of the columns' totals
  };

  void for_each(const std::function<void(Instr&)>& visit) {
    for (Instr* instr : sweep_.regions[0]) {
      w_.like = instr;
      visit(*instr);
    }
    w_.like = &sweep_;
  }

  Type vector(DType dtype, int64_t lanes = 0) const {
    Type type = Type::of(Kind::Register, dtype);
    type.count = lanes > 0 ? lanes : lanes_;
    return type;
  }
  Value* as_vector(Value* value) {
    return value->is(Kind::Scalar) ? w_.add(kApply, {value}, vector(value->dtype())) : value;
  }
  Value* apply(const Instr& reduction, Value* a, Value* b) {
    return w_.add(kApply, {a, b}, a->type, reduction.lanes);
  }
  Value* scalar(uint64_t bits, DType dtype) { return w_.pure(kFromBits, {w_(bits)}, Type::scalar(dtype)); }

  Term row_start(Value* rect) { return w_.field(rect, RectArg::Offset) + row_ * field(rect, RectArg::Pitch); }
  static Term bytes(Term lanes, DType dtype) {
    return dtype == DType::Bool ? lanes.divided_up(8) : lanes * width(dtype);
  }
  Term vector_start(DType dtype) { return dtype == DType::Bool ? col_ / 8 : col_ * width(dtype); }

  Value* read(Value* place, Term start, DType dtype) {
    return w_.add(kRead, {place, start + vector_start(dtype), bytes(count_, dtype), bytes(w_(lanes_), dtype)},
                  vector(dtype));
  }
  void write(Value* place, Term offset, Term length, Term footprint, Value* data, Value* definition) {
    w_.add(kWrite, {place, offset, length, footprint, definition})->args[AccessArg::Data] = data;
  }
  void write(Value* place, Term start, Value* data, Value* definition = nullptr) {
    const DType dtype = data->dtype();
    const Term whole = bytes(w_(lanes_), dtype);
    if (dtype == DType::Bool) data = w_.add(kKeepLeading, {data, count_, w_.boolean(false)}, data->type);
    write(place, start + vector_start(dtype), dtype == DType::Bool ? whole : bytes(count_, dtype), whole,
          data, definition);
  }

  void begin(const Instr& instr) {
    Value* rect = place_written_by(instr);
    if (rect == nullptr) return;
    State& state = states_[&instr];
    state.definition = w_.place(kDefinition, {rect});
    if (instr.op != &kReduceColumns) return;
    // The totals, and a row that waits for its partner.
    const int64_t pitch = round_up(field(root_of(rect), TileArg::Bytes)->integer, 64) + kBufferSlack;
    state.held =
        w_.rect(w_.place(kScratch, {w_(w_.unit.scratch_bytes)}), 0, pitch, 1, field(rect, RectArg::Bytes));
    w_.unit.scratch_bytes += 2 * pitch;
  }

  void begin_row(const Instr& instr) {
    if (instr.op == &kReduceRows) {
      const DType dtype = instr.lanes->dtype;
      Value* first = scalar(pad_bits(identity_of(instr), dtype), dtype);
      states_[&instr].held = w_.variable(sums_by_register(instr) ? first : as_vector(first));
    }
    if (instr.op != &kSweepLoad) return;
    Value* rect = instr.args[ElementArg::Rect];
    const DType dtype = instr.results[0]->dtype();
    const Term size = w_.field(rect, RectArg::Bytes);
    if (spread_of(instr) == Spread::RowValue) {
      states_[&instr].held = w_.add(kRead, {root_of(rect), row_start(rect), size, size}, Type::scalar(dtype));
    } else if (spread_of(instr) == Spread::RowBlock) {
      states_[&instr].held = w_.add(kRead,
                                    {root_of(rect), row_start(rect), size, size, nullptr,
                                     w_(static_cast<int>(LoadPattern::Block)), w_(width(dtype))},
                                    vector(dtype));
    }
  }

  void lower(Instr& instr) {
    Value* rect = instr.args.empty() ? nullptr : instr.args[ElementArg::Rect];
    if (instr.op == &kSweepStore) {
      return write(root_of(rect), row_start(rect), as_vector(instr.args[ElementArg::Data]),
                   states_[&instr].definition);
    }
    if (instr.op == &kReduceRows) return add_to_row(instr);
    if (instr.op == &kReduceColumns) return add_to_columns(instr);
    const DType dtype = instr.results[0]->dtype();
    if (instr.op == &kSweepLoad) {
      Value* held = states_[&instr].held;
      const bool is_first_row = spread_of(instr) == Spread::ColumnValue;
      replace_with(
          instr,
          held != nullptr
              ? as_vector(held)
              : read(root_of(rect), is_first_row ? w_.field(rect, RectArg::Offset) : row_start(rect), dtype));
    } else if (instr.op == &kSweepColumn) {
      Value* first = w_.pure(kFromBits, {col_}, Type::scalar(dtype));
      Value* columns = w_.add(kCountUp, {first}, vector(dtype));
      replace_with(instr, w_.add(kApply, {columns, instr.args[0]}, vector(dtype),
                                 &lane_kernel(ScalarFunction::Add, dtype)));
    }
    instr.results[0]->type = vector(dtype);
    w_.append(&instr);
  }

  void add_to_row(const Instr& reduction) {
    Value* total = states_[&reduction].held;
    Value* value = as_vector(reduction.args[ElementArg::Data]);
    Value* before = w_.read(total);
    if (!sums_by_register(reduction))
      return w_.assign(total,
                       w_.add(kKeepLeading, {apply(reduction, before, value), count_, before}, before->type));
    const DType dtype = value->dtype();
    Value* leaves = w_.add(kKeepLeading, {value, count_, scalar(0, dtype)}, value->type);
    // An FP32 sum beside an FP16 one has two registers in each vector.
    const int64_t per_tree = std::min(lanes_, kRegisterBytes / width(dtype));
    for (int64_t first = 0; first < lanes_; first += per_tree)
      before = apply(reduction, before,
                     w_.add(kFold, {leaves, w_(first), w_(per_tree)}, before->type, reduction.lanes));
    w_.assign(total, before);
  }

  // A sum takes the rows after the first in pairs, as the device does.
  void add_to_columns(const Instr& reduction) {
    Value* totals = states_[&reduction].held;
    Value* scratch = root_of(totals);
    Value* value = as_vector(reduction.args[ElementArg::Data]);
    const DType dtype = value->dtype();
    const Term waiting = w_.field(totals, RectArg::Pitch);
    const auto put = [&](Term start, Value* data) {
      write(scratch, start + vector_start(dtype), bytes(w_(lanes_), dtype), bytes(w_(lanes_), dtype), data,
            nullptr);
    };
    const auto add = [&](Value* addend) {
      put(w_(0), apply(reduction, read(scratch, w_(0), dtype), addend));
    };
    const bool pairs = scalar_function(*reduction.lanes) == ScalarFunction::Add;
    const Term is_odd = (row_ & 1).equals(1);
    const Term waits = pairs ? is_odd & (row_ + 1 < rows_) : w_.boolean(false);
    w_.when(
        row_.equals(0) | waits, [&] { put(waits.choose(waiting, 0), value); },
        [&] {
          w_.when(
              pairs ? is_odd : w_.boolean(true), [&] { add(value); },
              [&] { add(apply(reduction, read(scratch, waiting, dtype), value)); });
        });
  }

  void end_row(const Instr& instr) {
    Value* rect = place_written_by(instr);
    if (rect == nullptr) return;
    const State& state = states_[&instr];
    const Term size = w_.field(rect, RectArg::Bytes);
    if (instr.op == &kReduceRows) {
      Value* total = w_.read(state.held);
      if (!sums_by_register(instr))
        total = w_.add(kFold, {total, w_(0), w_(lanes_)}, Type::scalar(total->dtype()), instr.lanes);
      write(root_of(rect), row_start(rect), size, size, total, state.definition);
    } else if (instr.args[ElementArg::Data]->dtype() == DType::Bool) {
      // The rest of the last group of bits.
      const Term done = cols_.divided_up(lanes_) * (lanes_ / 8);
      Value* zeros = w_.add(kZeros, {}, vector(DType::UInt8, kBlockBytes));
      write(root_of(rect), row_start(rect) + done, size - done, w_(kBlockBytes), zeros, state.definition);
    }
  }

  void end(const Instr& instr) {
    if (instr.op == &kReduceColumns)
      w_.add(kCopy, {instr.args[ElementArg::Rect], states_[&instr].held, states_[&instr].definition});
  }

  Writer& w_;
  const Instr& sweep_;
  int64_t lanes_;
  Term rows_;
  Term cols_;
  Term row_;
  Term col_;
  Term count_;
  std::unordered_map<const Instr*, State> states_;
};

}  // namespace

void lower_sweeps(Unit& unit) {
  Editor editor(unit);
  std::vector<const Instr*> sweeps;
  walk(unit.function.body, [&](const Instr& instr) {
    if (instr.op == &kSweep) sweeps.push_back(&instr);
    // The code for an operation depends on its control word.
    if ((instr.op == &kSweep || instr.op == &kCompute) && !instr.args[0]->is_constant())
      unit.obstacles.push_back({instr.origin, "its control word is not known"});
  });
  for (const Instr* sweep : sweeps) {
    Writer w = editor.before(*sweep);
    SweepLowering(w, *sweep).run();
    editor.erase(*sweep);
  }
}

}  // namespace pypto::opt
