// The record that declares an operation. Argument binding, verification, `auto_mutex`, the checker,
// the type stubs and the reference pages all read it. See docs/contributing/README.md for the recipe.
#pragma once

#include <optional>

#include "ir/type.h"

namespace pypto {

class Call;
class Exec;

// What an argument may be.
enum class Takes : uint32_t {
  Tile = 1U << 0,
  Group = 1U << 1,
  Tensor = 1U << 2,
  Pointer = 1U << 3,
  Record = 1U << 4,
  Register = 1U << 5,
  Mask = 1U << 6,
  State = 1U << 7,
  Config = 1U << 8,
  Scalar = 1U << 9,     // of any dtype, left as it is
  Integer = 1U << 10,   // an integer scalar; converted to INT64
  Integers = 1U << 11,  // a list of those
  Flag = 1U << 12,      // a compile-time bool
  DataType = 1U << 13,
  Enum = 1U << 14,
  Text = 1U << 15,
  Anything = 1U << 16,  // `bind` looks at it
};
constexpr Takes operator|(Takes a, Takes b) {
  return static_cast<Takes>(static_cast<uint32_t>(a) | static_cast<uint32_t>(b));
}

// What an operation does with an operand. `auto_mutex` locks a tile whatever its use.
enum class Use : uint8_t {
  Reads,  // as data
  Writes,
  Updates,  // reads, then writes
  Steers,   // reads it as indices or as a mask
  Ignores,  // a workspace that the device never touches, or a descriptor only
};
constexpr bool is_written(Use use) { return use == Use::Writes || use == Use::Updates; }

struct Param {
  std::string_view name;  // then its other spellings, blank-separated
  Takes takes = Takes::Anything;
  Use use = Use::Reads;
  bool is_optional = false;
  bool is_keyword_only = false;
  bool is_positional_only = false;
  bool is_variadic = false;  // takes the remaining positional arguments; declared last
  bool is_compile_time = false;
  bool is_typed = false;    // its dtype is the one that OpDef::dtypes limits
  bool is_strides = false;  // replaces the dense strides of the Tensor or Ptr operand
  bool is_mask = false;     // it steers by enabling lanes, not as indices
  const EnumDef* enumeration = nullptr;
  std::optional<int64_t> fallback;  // the default of an enum, integer or flag

  constexpr bool accepts(Takes kind) const {
    return (static_cast<uint32_t>(takes) & static_cast<uint32_t>(kind)) != 0;
  }
  constexpr std::string_view spelling() const { return name.substr(0, name.find(' ')); }

  // Above its uses, or clang leaves it undefined in constant expressions.
  template <class T>
  constexpr Param with(T Param::* field, T value) const {
    Param changed = *this;
    changed.*field = value;
    return changed;
  }
  constexpr Param optional() const { return with(&Param::is_optional, true); }
  constexpr Param keyword() const { return with(&Param::is_keyword_only, true); }
  constexpr Param positional() const { return with(&Param::is_positional_only, true); }
  constexpr Param variadic() const { return with(&Param::is_variadic, true).optional(); }
  constexpr Param constant() const { return with(&Param::is_compile_time, true); }
  constexpr Param typed() const { return with(&Param::is_typed, true); }
  constexpr Param strides() const { return with(&Param::is_strides, true); }
  constexpr Param also(Takes more) const { return with(&Param::takes, takes | more); }
  template <class T>
  constexpr Param defaults(T value) const {
    return with(&Param::fallback, std::optional(static_cast<int64_t>(value))).optional();
  }
};

namespace param {
constexpr Param reads(std::string_view name, Takes takes = Takes::Tile) { return {name, takes, Use::Reads}; }
constexpr Param writes(std::string_view name, Takes takes = Takes::Tile) {
  return {name, takes, Use::Writes};
}
constexpr Param updates(std::string_view name, Takes takes = Takes::Tile) {
  return {name, takes, Use::Updates};
}
constexpr Param steers(std::string_view name, Takes takes = Takes::Tile) {
  return {name, takes, Use::Steers};
}
constexpr Param ignores(std::string_view name, Takes takes = Takes::Tile) {
  return {name, takes, Use::Ignores};
}
constexpr Param reg(std::string_view name) { return reads(name, Takes::Register); }
constexpr Param mask(std::string_view name, Takes takes = Takes::Mask) {
  return steers(name, takes).with(&Param::is_mask, true);
}
constexpr Param scalar(std::string_view name) { return reads(name, Takes::Scalar); }
constexpr Param integer(std::string_view name) { return steers(name, Takes::Integer); }
constexpr Param integers(std::string_view name) { return steers(name, Takes::Integers); }
constexpr Param flag(std::string_view name) { return {name, Takes::Flag}; }
constexpr Param dtype(std::string_view name = "dtype") { return {name, Takes::DataType}; }
constexpr Param text(std::string_view name) { return {name, Takes::Text}; }
constexpr Param anything(std::string_view name) { return {name, Takes::Anything}; }
template <LanguageEnum E>
constexpr Param option(std::string_view name) {
  return {.name = name, .takes = Takes::Enum, .enumeration = &definition(E{})};
}
template <LanguageEnum E>
constexpr Param option(std::string_view name, E fallback) {
  return option<E>(name).defaults(fallback);
}
}  // namespace param

class Params {
 public:
  constexpr Params() = default;
  constexpr Params(std::initializer_list<Param> params) {
    for (const Param& param : params) items_.at(size_++) = param;
  }
  constexpr const Param* begin() const { return items_.data(); }
  constexpr const Param* end() const { return items_.data() + size_; }
  constexpr size_t size() const { return size_; }
  constexpr bool is_variadic() const { return size_ > 0 && items_[size_ - 1].is_variadic; }
  constexpr size_t fixed_count() const { return size_ - (is_variadic() ? 1 : 0); }
  // Past the end, the variadic one.
  constexpr const Param& operator[](size_t index) const { return items_[index < size_ ? index : size_ - 1]; }

 private:
  std::array<Param, 18> items_{};
  size_t size_ = 0;
};

// Where an operation may be written.
enum class Domain : uint8_t {
  Vector = 1U << 0,     // kernel code on a Vector core
  Cube = 1U << 1,       // kernel code on a Cube core
  Registers = 1U << 2,  // a VF function
  Threads = 1U << 3,    // a SIMT function
  Kernel = Vector | Cube,
  Anywhere = Kernel | Registers | Threads,
};
constexpr Domain operator|(Domain a, Domain b) {
  return static_cast<Domain>(static_cast<uint8_t>(a) | static_cast<uint8_t>(b));
}
constexpr bool overlaps(Domain a, Domain b) {
  return (static_cast<uint8_t>(a) & static_cast<uint8_t>(b)) != 0;
}

enum class Trait : uint16_t {
  None = 0,
  Internal = 1U << 0,      // not a name of the language: the frontend or another operation calls it
  Unlisted = 1U << 1,      // works in a kernel, but is no attribute of `pl`
  Yields = 1U << 2,        // has a result
  Pure = 1U << 3,          // has no other effect, so it goes if its results are unused
  OnlyObserved = 1U << 4,  // exists for the checker or the profiler; a plain run skips it
  Synchronises = 1U << 5,  // a flag, barrier, mutex or cross-core operation
  IgnoresUnknownKeywords = 1U << 6,
  OrdersPipes = 1U << 7,    // all or part of a flag, barrier or mutex, which no other core sees
  MovesTile = 1U << 8,      // a path of `pl.move`
  Copies = 1U << 9,         // passes a value on unchanged: to its result, or else to its first argument
  Indexed = 1U << 10,       // a register holds the addresses of its lanes
  MasksByCount = 1U << 11,  // makes a mask of as many leading lanes as its first argument says
  ScalarAtomic = 1U << 12,  // an atomic of kernel code, which other cores see at once
};
constexpr Trait operator|(Trait a, Trait b) {
  return static_cast<Trait>(static_cast<uint16_t>(a) | static_cast<uint16_t>(b));
}

// How results depend on data operands. The checker finds the exact dependence by running the instruction
// again (check/undefined/replay.h); any flow but `Opaque` promises that this has no effect but on the
// operands.
enum class Flow : uint8_t {
  Opaque,     // followed only if it is `Pure` or a command off S; otherwise results count as defined
  Lanewise,   // the k-th element written depends on the k-th element of each operand
  Copy,       // the k-th run written comes from the k-th run read; further writes are padding
  Rearrange,  // only moves bytes or writes zeros, so running it on the undefined marks moves those
  RowReduce,  // one result for each row, or for a register; over the active lanes
  ColumnReduce,
  RowExpand,  // lanewise, but one operand has a value for each row
  ColumnExpand,
  Product,  // a row of the left operand and a column of the right
  Mixing,   // each result may depend on everything read
};

struct OpDef {
  // Below `pl`: "add", "vf.add", "system.sync_src". Then its other spellings, blank-separated.
  std::string_view name;
  std::string_view summary;  // a sentence or two of Markdown, for the reference and for editors
  Domain domain = Domain::Kernel;
  std::optional<PipeType> pipe;  // `bind` may choose another
  Params params;
  DTypeSet dtypes;  // of the `typed()` parameter
  Trait traits = Trait::None;
  Flow flow = Flow::Opaque;
  // Where several operations share `bind` and `run`: its lane function, or the operation that it is lowered
  // to.
  std::string_view lanes;
  int variant = 0;  // anything else that tells those apart
  // Checks the rules that the fields above cannot express and declares results. It may instead
  // lower the call to other operations; one that always does needs no `run`.
  void (*bind)(Call&) = nullptr;
  void (*run)(Exec&) = nullptr;

  constexpr bool has(Trait trait) const {
    return (static_cast<uint16_t>(traits) & static_cast<uint16_t>(trait)) != 0;
  }
  constexpr std::string_view spelling() const { return name.substr(0, name.find(' ')); }
};

// The operations of one file. Defining it at namespace scope enters them in the table.
struct OpFamily {
  // `page` is the reference page that lists them, and `title` their heading there.
  OpFamily(std::string_view page, std::string_view title, std::span<const OpDef> ops);

  std::string_view page;
  std::string_view title;
  std::span<const OpDef> ops;
};

const std::vector<const OpFamily*>& op_families();
const OpDef* find_op(std::string_view name);      // null if there is none
const OpDef& required_op(std::string_view name);  // for a name that our own code gives

std::string to_string(const OpDef& op);  // as users write it: "pl.add", "vf.add"

}  // namespace pypto
