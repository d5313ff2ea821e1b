// Which bits of an instruction's ports each element of its results comes from, and by what arithmetic.
// A written bit that nothing here covers is a constant, such as the zero of a masked lane.
#pragma once

#include <functional>

#include "recording/flow/ports.h"

namespace pypto::recording {

// `count` pieces of `size` bits, in ascending order of `to`.
struct Move {
  Range target(int64_t piece) const { return {to + piece * to_step, to + piece * to_step + size}; }
  int64_t source(int64_t piece) const { return from + piece * from_step; }
  // The pieces that may write some of those bits.
  Range pieces_in(Range bits) const;

  int32_t to_port;
  int32_t from_port;
  int64_t to;
  int64_t from;
  int64_t size;
  int64_t count = 1;
  int64_t to_step = 0;
  int64_t from_step = 0;
};

// A series of elements of one port.
struct Term {
  enum class Field : uint8_t { Whole, Multiplier, Offset, Lowest };  // of a quantisation word
  static constexpr int32_t kLiteral = -1;

  int64_t operator[](int64_t index) const { return list.empty() ? first + index * step : list[index]; }
  bool is_dense() const { return list.empty() && first == 0 && step == 1; }
  Range bits_of(int64_t index) const { return {(*this)[index] * bits, ((*this)[index] + 1) * bits}; }

  int32_t port = kLiteral;
  DType dtype = DType::UInt8;
  int64_t bits = 8;  // of an element
  int64_t first = 0;
  int64_t step = 1;
  std::vector<int32_t> list;    // in place of those two
  std::vector<int32_t> starts;  // in a fold: where each result's part of the series starts, and then its end
  Field field = Field::Whole;
  double literal = 0;
};

struct Rule {
  enum class Form : uint8_t {
    Lanes,     // the stages, on one element of each term
    Fold,      // the one stage joins a part of each term
    Position,  // which element such a fold selects
    Product,   // the terms are listed below
    Ranking,   // a part of each term decides the order of the moves; only `why` minds
  };
  // Results are in row-major order. The factors and their scales have `depth` elements for each row or
  // column.
  enum ProductTerm : uint8_t { kLeft, kRight, kAddend, kLeftScales, kRightScales };

  // The part of a term's series that one result depends on.
  Range part(size_t term, int64_t result) const;

  Form form = Form::Lanes;
  int64_t count = 0;
  Term out;
  std::vector<Term> terms;
  std::vector<Stage> stages;
  bool is_opaque = false;
  int64_t columns = 0;
  int64_t depth = 0;
};

struct Wiring {
  // Joins it to the last, if it goes on from there.
  void add(const Move& move);
  // Makes one move of those that follow each other at equal steps.
  void compact();

  std::vector<Move> moves;
  std::vector<Rule> rules;
};

using Ports = std::span<Port>;

// Gives the keys by which a sort is to go, one for each element of a port.
using SortKeys = std::function<std::vector<double>(const Port& port)>;

class Probe;

// Makes wirings, and remembers those that may recur. For one thread.
class Wirer {
 public:
  Wirer();
  Wirer(const Wirer&) = delete;
  Wirer& operator=(const Wirer&) = delete;
  ~Wirer();

  // After the instruction has run. The reference is valid until the next call.
  const std::shared_ptr<const Wiring>& wire(const Exec& x, const Facts& facts, Ports ports);
  Wiring wire_sort(const Exec& x, Ports ports, const SortKeys& keys);

 private:
  Wiring build(const Exec& x, const Facts& facts, Ports ports);

  std::unique_ptr<Probe> probe_;
  std::unordered_map<uint64_t, std::shared_ptr<const Wiring>> known_;
  int64_t known_bits_ = 0;
  std::shared_ptr<const Wiring> latest_;
};

// By its index in the port.
double read_element(const Term& term, const Port& port, int64_t index);

// For the files that build wirings. -1 if there is no such port.
int32_t find_port(Ports ports, Use use, size_t operand = Port::kNoOperand);
inline Term term_of(int32_t port, DType dtype) { return {port, dtype, bits(dtype)}; }
inline Term term_of(Ports ports, int32_t port) { return term_of(port, ports[port].dtype); }
template <class Element>
std::vector<int32_t> listed(int64_t count, const Element& element) {
  std::vector<int32_t> list(count);
  for (int64_t i = 0; i < count; ++i) list[i] = static_cast<int32_t>(element(i));
  return list;
}
// Makes a term that has `length` elements for each of a fold's results.
void cut_evenly(Term& term, int64_t results, int64_t length);

}  // namespace pypto::recording
