#include "jit/registers/indexing.h"

#include "jit/registers/body.h"

namespace pypto::jit::registers {
namespace {

Operand spilled(Emitter& e, const Operand& vector) {
  Operand memory = e.variable(vector.shape);
  e.store(vector, memory, kBlockBytes);
  return memory;
}

// Volatile, or LLVM would take it out of the vector again, which is slower.
Operand reloaded(Emitter& e, const Operand& memory, Element element, int lane) {
  return e.load_volatile({element}, e.offset(memory, int64_t{lane} * bits(element) / 8));
}

Operand place_of(Emitter& e, const Operand& table, const Operand& index, Element element) {
  return e.offset(table, e.binary("mul", e.resize(index, Element::I64, false), i64(bits(element) / 8)));
}

// One of 64 words for each of 8 indices. Where those are constants, LLVM folds this to a shuffle.
Operand permuted(Emitter& e, const Operand& words, const Operand& indices) {
  const int lanes = indices.lanes();
  std::vector<Operand> found;
  for (int first = 0; first < words.lanes(); first += lanes)
    found.push_back(e.intrinsic("x86.avx2.permd", {}, &indices.shape,
                                {e.shuffle(words, sequence(lanes, first)), indices}));
  for (int bit = lanes; found.size() > 1; bit *= 2) {
    const Operand is_set = e.compare("ne", e.binary("and", indices, i32(bit)), i32(0));
    for (size_t i = 0; i < found.size() / 2; ++i) found[i] = e.select(is_set, found[2 * i + 1], found[2 * i]);
    found.resize(found.size() / 2);
  }
  return found.front();
}

// Narrower lanes are shifted out of the words that hold them.
Operand look_up_by_permuting(Emitter& e, const Operand& table, const Operand& indices) {
  constexpr int kLanes = 8;
  const Operand words = e.bitcast(table, integer_lanes(4));
  const int per_word = table.lanes() / words.lanes();
  std::vector<Operand> parts;
  for (int first = 0; first < indices.lanes(); first += kLanes) {
    const Operand some = e.shuffle(indices, sequence(kLanes, first));
    const Operand shifts = e.binary("mul", e.binary("urem", some, i32(per_word)), i32(bits(table.element())));
    parts.push_back(e.binary("lshr", permuted(e, words, e.binary("udiv", some, i32(per_word))), shifts));
  }
  return e.resize(e.concatenate(std::move(parts)), table.element(), false);
}

void look_up(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Shape shape = integer_lanes(width(instr.results[0]->dtype()));
  const Operand table = body.values.data(instr.args[0]).as(shape);
  const Operand indices = e.binary(
      "and", e.resize(body.values.data(instr.args[1]).as(shape), Element::I32, false), i32(shape.lanes - 1));
  const bool permutes = Target().vector_bytes() >= 32 && bits(shape.element) <= 32;
  body.values.set(instr.results[0], Data{permutes ? look_up_by_permuting(e, table, indices)
                                                  : load_each(e, spilled(e, table), indices, shape.element)});
}

// In each lane, how many flags are set before it.
Operand count_before(Emitter& e, const Operand& flags) {
  const Operand ones = e.resize(flags, Element::I8, false);
  Operand sums = ones;
  for (int step = 1; step < flags.lanes(); step *= 2) {
    sums = e.binary("add", sums,
                    e.shuffle(constant(sums.shape, 0), sums, sequence(flags.lanes(), flags.lanes() - step)));
  }
  return e.binary("sub", sums, ones);
}

void unsqueeze(Body& body, const Instr& instr) {
  const int64_t size = width(instr.results[0]->dtype());
  const Operand counts = count_before(body.e, body.values.mask(instr.args[0]).flags(size));
  body.values.set(instr.results[0], Data{body.e.resize(counts, integer_lanes(size).element, false)});
}

// An inactive lane stores a zero, over which the next active one goes.
void compress(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const int64_t size = width(instr.results[0]->dtype());
  const Operand zeros = constant(integer_lanes(size), 0);
  const Operand active = body.values.mask(instr.args[1]).flags(size);
  const Operand kept = spilled(e, zeros);
  store_each(e, kept, count_before(e, active),
             e.select(active, body.values.data(instr.args[0]).as(zeros.shape), zeros));
  body.values.set(instr.results[0], Data{e.load(zeros.shape, kept)});
}

const Printers kPrinters{
    {"vf.look_up", {look_up}}, {"vf.unsqueeze", {unsqueeze}}, {"vf.compress", {compress}}};

}  // namespace

// Separate loads beat the gather instructions of most CPUs, and work for every width.
Operand load_each(Emitter& e, const Operand& table, const Operand& indices, Element element) {
  const Operand memory = spilled(e, indices);
  const int per_part = 128 / bits(element);
  std::vector<Operand> parts(indices.lanes() / per_part, {{element, per_part}, "poison"});
  for (int lane = 0; lane < indices.lanes(); ++lane) {
    const Operand place = place_of(e, table, reloaded(e, memory, indices.element(), lane), element);
    Operand& part = parts[lane / per_part];
    part = e.insert(part, e.load({element}, place), i32(lane % per_part));
  }
  return e.concatenate(std::move(parts));
}

// In a loop, since LLVM's time grows with the square of a run of stores.
void store_each(Emitter& e, const Operand& table, const Operand& indices, const Operand& values) {
  constexpr int kLanesPerTrip = 16;
  const Operand places = spilled(e, indices);
  const Operand memory = spilled(e, values);
  const Operand counter = e.variable({Element::I64});
  const Label head = e.label();
  e.store(i64(0), counter);
  e.place(head);
  const Operand first = e.load({Element::I64}, counter);
  const Operand next_places = place_of(e, places, first, indices.element());
  const Operand next_values = place_of(e, memory, first, values.element());
  for (int lane = 0; lane < kLanesPerTrip; ++lane) {
    const Operand place =
        place_of(e, table, reloaded(e, next_places, indices.element(), lane), values.element());
    e.store(reloaded(e, next_values, values.element(), lane), place);
  }
  const Operand next = e.binary("add", first, i64(kLanesPerTrip));
  e.store(next, counter);
  e.repeat_if(e.compare("ult", next, i64(indices.lanes())), head);
}

}  // namespace pypto::jit::registers
