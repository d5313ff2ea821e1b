#pragma once

#include <cstdlib>
#include <memory>

#include "support/bytes.h"

namespace pypto::recording {

// Uninitialised memory, in huge pages if it is large: faulting small ones in takes longer than filling them.
class HostPages {
 public:
  explicit HostPages(int64_t bytes);
  Byte* data() const { return bytes_.get(); }

 private:
  struct Free {
    void operator()(Byte* bytes) const { std::free(bytes); }  // NOLINT(cppcoreguidelines-no-malloc)
  };
  std::unique_ptr<Byte, Free> bytes_;
};

}  // namespace pypto::recording
