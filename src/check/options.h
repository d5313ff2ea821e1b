// What checking mode looks for only on request.
#pragma once

namespace pypto::check {

struct Options {
  bool notes = false;     // portability and style
  bool numerics = false;  // follow NaN and infinity, and look for outputs that were never written
};

}  // namespace pypto::check
