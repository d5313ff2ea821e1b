#include "numeric/isa.h"

#include <atomic>

#include "support/system.h"

namespace pypto {
namespace {

#if defined(PYPTO_EMULATE_AVX512)
constexpr std::array kLevels{1, 3, 3};
#else
constexpr std::array kLevels{1, 3, 4};
#endif

constinit std::array<bool, kIsaNames.size()> built{};
constinit std::atomic<Isa> chosen{Isa::baseline};

// The JIT's code for an instruction set may use all of its level.
bool cpu_runs(Isa isa) {
  static const int kLevel = x86_level();
  return kLevel >= kLevels[static_cast<size_t>(isa)];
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
