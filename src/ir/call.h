// One call while it is compiled: what an operation's `bind` works with.
#pragma once

#include "ir/builder.h"

namespace pypto {

class Call {
 public:
  Call(Builder& builder, const OpDef& op, Args args, const Args& targets);

  // Arguments, by the position of their parameter in the record; null if omitted.
  Value*& operator[](size_t index) { return args.at(index); }
  const Type& type(size_t index) const { return args.at(index)->type; }
  DType dtype(size_t index) const { return type(index).dtype; }
  bool has(size_t index) const { return index < args.size() && args[index] != nullptr; }
  int64_t constant(size_t index) const { return args.at(index)->integer; }
  std::vector<int64_t> constants(size_t index) const;
  template <LanguageEnum E>
  E option(size_t index) const {
    return static_cast<E>(constant(index));
  }
  // The argument of the parameter of that name; null also if there is no such parameter.
  Value* named(std::string_view name) const;

  // Converts a scalar argument.
  void convert(size_t index, DType dtype) { args.at(index) = builder.convert(args.at(index), dtype); }

  // Declares the next result.
  Value* result(Type type);
  // The register that the next result is assigned to, or null for a new name.
  Value* target() const;
  // Declares the next result as a register or mask. It is the target, written in place, if that has
  // this kind and (for data) this dtype; otherwise a new one. So `run` must read before it writes.
  Value* register_result(Kind kind, DType dtype);
  size_t target_count() const { return targets_.size(); }

  // Lowers the call: its results, and its targets, become those of another operation.
  void forward(std::string_view op, Args arguments);
  // Lowers the call to values that already exist.
  void yield(std::vector<Value*> values);
  // Makes the instruction run at the function's start if its arguments are known there, so that its
  // result is valid even where the call never ran.
  void hoist_if_invariant();

  // Data for `run`, which reads it with `Exec::plan<T>()`.
  template <class T>
  void plan(T data) {
    instr.plan = std::make_shared<const T>(std::move(data));
  }

  // Rejections name the operation that the user wrote: `reject(..., {call, " needs ..."})`.
  void require_dtype(DType dtype, DTypeSet allowed) const;
  void require_same_dtype(size_t first, size_t second) const;
  void require_space(size_t index, MemorySpace space, Older older = Older::Syntax) const;
  void require_side(Side side);
  // The program is accepted here, but not by every generation of the vendor's toolchain.
  void note_portability(Text message, Text help = {}) {
    builder.remark(Severity::Note, "portability", message, help);
  }

  const OpDef& written() const { return builder.written_ != nullptr ? *builder.written_ : op; }

  Builder& builder;
  const OpDef& op;
  Args args;
  Instr instr;  // for `pipe`, `unlocked`, `lanes` and `callee`; appended once `bind` returns

 private:
  friend class Builder;
  std::vector<Value*> finish();

  const Args& targets_;
  bool lowered_ = false;
  bool hoisted_ = false;
};

std::string to_string(const Call& call);

}  // namespace pypto
