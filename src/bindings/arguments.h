// Checks a launch's arguments against the kernel's parameters, and converts them for the machine.
//
// That takes two steps, because the Tensors' sizes select the variant, and what the variant does with a
// parameter decides which arguments it would misread.
#pragma once

#include "bindings/arrays.h"
#include "bindings/scalars.h"

namespace pypto {

// In a declared shape: the size of the argument's axis, as a constant of the variant.
constexpr int64_t kStatic = -2;

struct Parameter {
  std::string name;
  std::string annotation;  // for messages
  Type type;
  bool is_open_ended = false;       // its shape ends in `...`
  std::vector<RecordField> fields;  // of a tiling dataclass
};

// Made once for each kernel.
struct Signature {
  std::vector<Parameter> parameters;
};

// Made once for each variant.
struct LaunchPlan {
  const Module* module;
  std::vector<ParameterUse> uses;
  std::vector<ParameterUse> vector_uses;  // empty unless it is mixed
};

class Arguments {
 public:
  // The first step, for the Tensors.
  Arguments(const Signature& signature, nb::tuple given);
  nb::bytes static_sizes() const;  // as a key of the variant
  Type type_in_variant(size_t index) const;

  // The second. It also adds the tensors that lists name.
  void complete(const LaunchPlan& plan);

  // After it, if fewer blocks run than were asked for.
  void note_lowered(const LaunchPlan& plan, const nb::int_& asked, int64_t blocks);

  std::vector<Argument> converted;
  Borrowed borrowed;
  nb::list findings;  // for the checker

 private:
  HostArray array_at(size_t index);
  void bind_tensor(size_t index);
  void bind_pointer(size_t index, const ParameterUse& use);
  void bind_scalar(size_t index, const LaunchPlan& plan);
  void bind_record(size_t index);
  void bind_listed(size_t index);
  void find_contended(std::span<const ParameterUse> uses);
  void check_devices(const LaunchPlan& plan);

  const std::vector<Parameter>& parameters_;
  nb::tuple given_;
  struct Seen {
    size_t rank = 0;
    bool is_contiguous = true;
    bool is_on_npu = false;
  };
  std::vector<Seen> tensors_;  // by parameter
  std::vector<Byte> record_;
};

}  // namespace pypto
