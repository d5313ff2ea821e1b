// What checking mode looks for only on request.
#pragma once

namespace pypto::check {

struct Options {
  bool notes = false;      // portability and style
  bool numerics = false;   // follow NaN and infinity, and look for outputs that were never written
  bool sanitizer = false;  // see `Listener::sanitizes`; it also applies the rules of phase_rules.h
};

}  // namespace pypto::check
