// Prints one LLVM function as text. It knows LLVM's syntax, and nothing of kernels.
#pragma once

#include <set>

#include "numeric/dtype.h"
#include "support/text.h"

namespace pypto::jit {

enum class Element : uint8_t { I1, I8, I16, I32, I64, F16, F32, F64, Pointer };

int bits(Element element);
Element integer_element(int64_t bits);
// How a value of the dtype is held: BOOL as i1, FP32 as float, and all else as an integer of its width.
Element element_of(DType dtype);

struct Shape {
  Element element = Element::I64;
  int lanes = 0;  // 0: a scalar

  bool operator==(const Shape&) const = default;
};

struct Operand {
  Shape shape;
  std::string text;  // "%7", or a constant

  Element element() const { return shape.element; }
  int lanes() const { return shape.lanes; }
  bool is_vector() const { return shape.lanes > 0; }
  bool is_constant() const { return !text.starts_with('%'); }
  bool operator==(const Operand&) const = default;
};

struct Label {
  std::string name;
};

std::string to_string(Shape shape);             // "<64 x float>"
std::string to_string(const Operand& operand);  // "<64 x float> %7"

Operand constant(Shape shape, uint64_t bits);  // in every lane
Operand constant_vector(Element element, std::span<const int64_t> lanes);
inline Operand i1(bool value) { return constant({Element::I1}, value ? 1 : 0); }
inline Operand i32(int64_t value) { return constant({Element::I32}, static_cast<uint64_t>(value)); }
inline Operand i64(int64_t value) { return constant({Element::I64}, static_cast<uint64_t>(value)); }
// first, first + step, ...
std::vector<int64_t> sequence(int count, int64_t first = 0, int64_t step = 1);

// Where an operation gets both scalars and vectors, the scalars are broadcast.
class Emitter {
 public:
  // The function is `i32 body(ptr %call, ptr %frame)`; see machine/native.h.
  Emitter();
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  ~Emitter();
  std::string finish() const;
  // Calls the code of another emitter, which has ended, as a function of the same type. Returns its status.
  Operand call_function(const Emitter& callee);

  // The innermost one on this thread, which `Symbol` prints to.
  static Emitter& current();

  const Operand call{{Element::Pointer}, "%call"};
  const Operand frame{{Element::Pointer}, "%frame"};

  // Anything that has no method here.
  Operand emit(Shape result, Text instruction);
  void statement(Text instruction);

  Operand binary(std::string_view op, const Operand& a, const Operand& b);          // "add", "fmul", "lshr"
  Operand compare(std::string_view predicate, const Operand& a, const Operand& b);  // "slt", "oeq"
  Operand select(const Operand& condition, const Operand& a, const Operand& b);
  Operand invert(const Operand& a) { return binary("xor", a, constant(a.shape, ~uint64_t{0})); }
  Operand cast(std::string_view op, const Operand& a, Element to);  // "sext", "fptosi"
  Operand resize(const Operand& integer, Element to, bool is_signed);
  Operand bitcast(const Operand& a, Shape to);
  Operand broadcast(const Operand& a, int lanes);  // a vector is returned as it is
  Operand shuffle(const Operand& a, const Operand& b, std::span<const int64_t> lanes);
  Operand shuffle(const Operand& a, std::span<const int64_t> lanes) { return shuffle(a, a, lanes); }
  Operand concatenate(std::vector<Operand> parts);  // of a power of two of equal vectors
  Operand extract(const Operand& vector, const Operand& lane);
  Operand insert(const Operand& vector, const Operand& value, const Operand& lane);
  // Of a vector of i1: lane i as bit i, and whether any or all are set. A scalar stands for itself.
  Operand bitmask(const Operand& flags);
  Operand any(const Operand& flags);
  Operand all(const Operand& flags);

  // `name` is what follows "llvm.", and gets a suffix for each of `overloads`. Without a result
  // shape it returns void.
  Operand intrinsic(std::string_view name, const std::vector<Shape>& overloads, const Shape* result,
                    const std::vector<Operand>& args);
  // One whose operands and result have one shape: "fma", "smin".
  Operand intrinsic(std::string_view name, std::vector<Operand> args);

  // A local variable, which LLVM turns into a register.
  Operand variable(Shape shape);
  Operand offset(const Operand& pointer, const Operand& bytes);
  Operand offset(const Operand& pointer, int64_t bytes) { return offset(pointer, i64(bytes)); }
  Operand load(Shape shape, const Operand& pointer, int alignment = 1);
  Operand load_volatile(Shape shape, const Operand& pointer) {
    return emit(shape, {"load volatile ", shape, ", ", pointer});
  }
  void store(const Operand& value, const Operand& pointer, int alignment = 1);
  // Past the caches. Other threads are sure to see it only after a fence.
  void stream(const Operand& value, const Operand& pointer, int alignment);
  void store_or_stream(const Operand& value, const Operand& pointer, const Operand& streams, int alignment);
  void prefetch(const Operand& pointer, int cache_level);
  // A vector of pointers scatters.
  void masked_store(const Operand& value, const Operand& pointer, const Operand& mask);

  Label label();
  // Starts a basic block, and falls into it if the last one is still open. Code after a jump that
  // no label starts is harmless.
  void place(const Label& label);
  void jump(const Label& to);
  enum class Odds : uint8_t { Unknown, Likely, Unlikely };
  void branch(const Operand& condition, const Label& yes, const Label& no, Odds odds = Odds::Unknown);
  // Goes on in a new block unless the condition holds.
  void jump_if(const Operand& condition, const Label& to, Odds odds = Odds::Unknown);
  // The same at the end of a short, hot loop, which then starts on a cache line.
  void repeat_if(const Operand& condition, const Label& head);
  void leave(const Operand& status);

 private:
  void terminate(Text instruction);
  std::string definition(std::string_view name) const;

  std::string variables_;
  std::string body_;
  std::string callees_;
  std::set<std::string> declarations_;
  int64_t names_ = 0;
  bool block_is_open_ = true;
  Emitter* outer_;
};

}  // namespace pypto::jit
