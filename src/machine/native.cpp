#include "machine/native.h"

#include <atomic>
#include <utility>

#include "machine/core.h"
#include "support/system.h"

namespace pypto {
namespace {

template <class Action>
int32_t catching(NativeCall& call, const Action& action) noexcept {
  try {
    action();
    return 0;
  } catch (...) {
    call.failure = std::current_exception();
    return 1;
  }
}

int32_t run_one_step(NativeCall* call, uint32_t pc, uint32_t active, int32_t warp) {
  Exec& x = *call->x;
  x.step = &x.caller->step->callee->steps[pc];
  x.active = active;
  x.warp = warp;
  return catching(*call, [&] { x.step->run(x); });
}

int32_t poll_launch(NativeCall* call) {
  return catching(*call, [&] { call->x->core->poll(); });
}

}  // namespace

NativeCall::NativeCall(Exec& body) : run_step(run_one_step), poll(poll_launch), x(&body) {}

// Sanitizers look for a signature in front of the function, which generated code does not have.
#if defined(__clang__)
[[clang::no_sanitize("function")]]
#endif
int32_t NativeCall::enter(void* entry, Byte* frame) {
  std::atomic_thread_fence(std::memory_order_acq_rel);  // as before any access to GM
  refetch_instructions();
  const int32_t status = reinterpret_cast<int32_t (*)(NativeCall*, Byte*)>(entry)(this, frame);
  if (failure) std::rethrow_exception(std::exchange(failure, nullptr));
  return status;
}

}  // namespace pypto
