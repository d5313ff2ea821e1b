#include "numeric/isa.h"

#include <atomic>

namespace pypto {
namespace {

constinit std::array<bool, kIsaNames.size()> built{};
constinit std::atomic<Isa> chosen{Isa::baseline};

bool cpu_runs(Isa isa) {
#if defined(__x86_64__)
  __builtin_cpu_init();
  const bool avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  if (isa == Isa::avx2) return avx2;
  if (isa == Isa::avx512) {
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  }
#endif
  return isa == Isa::baseline;
}

}  // namespace

void note_built(Isa isa) {
  built[static_cast<size_t>(isa)] = true;
  if (isa > chosen && cpu_runs(isa)) chosen = isa;
}

std::vector<Isa> usable_isas() {
  std::vector<Isa> usable;
  for (size_t i = 0; i < built.size(); ++i) {
    if (built[i] && cpu_runs(static_cast<Isa>(i))) usable.push_back(static_cast<Isa>(i));
  }
  return usable;
}

Isa active_isa() { return chosen.load(std::memory_order_relaxed); }
void use_isa(Isa isa) { chosen = isa; }

}  // namespace pypto
