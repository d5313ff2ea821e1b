// Follows undefined data through the fields of structs and the elements of `pl.array`.
#pragma once

#include "check/undefined/marks.h"

namespace pypto::check {

// One core's part.
class Records {
 public:
  Records(const KnownOps& ops, Origins& origins, FieldMarks& shared)
      : ops_(ops), origins_(origins), shared_(shared) {}

  bool any() const { return program_.any(); }
  bool any_in_body() const { return body_.any(); }
  bool passes_garbage(const Exec& call) const;
  void body_began(const Exec& call);
  void body_ended() { body_.define_all(); }

  // Whether `follow` has anything to do for the step.
  bool concerns(const Exec& x) const {
    const OpDef* const op = &x.op();
    return program_.any() || op == ops_.new_array || op == ops_.write_field || op == ops_.load_shared;
  }
  // After a step. Returns the mark of the field that it has read, if that is what it does.
  Mark follow(const Exec& x, const FrameMarks& frame);

 private:
  Mark read(const Exec& x);
  void follow_whole(const Exec& x);

  const KnownOps& ops_;
  Origins& origins_;
  FieldMarks& shared_;
  FieldMarks program_;
  FieldMarks body_;  // which cannot assign fields, so its warps share these
};

}  // namespace pypto::check
