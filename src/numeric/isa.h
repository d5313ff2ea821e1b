// The instruction sets that the files under numeric/isa are built for, and the choice among them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

// The build defines this for each copy of numeric/isa. Inline code that those files use lives in a
// namespace of that name, so that the linker never exchanges one copy's code for another's.
#ifndef PYPTO_ISA
#define PYPTO_ISA baseline
#endif

namespace pypto {

enum class Isa : uint8_t { baseline, avx2, avx512 };
inline constexpr std::array<std::string_view, 3> kIsaNames{"baseline", "avx2", "avx512"};

// Those that were built and that this CPU can run, narrowest first.
std::vector<Isa> usable_isas();

// The widest usable one, unless `use_isa` chose another. A kernel keeps the one it was compiled with.
Isa active_isa();
void use_isa(Isa isa);

void note_built(Isa isa);

// A struct of function pointers with one instance for each ISA. A file under numeric/isa provides
// its own with `const bool kProvided = PerIsa<Table>::provide(Isa::PYPTO_ISA, &kTable);`.
template <class Table>
class PerIsa {
 public:
  static const Table& active() { return *tables_[static_cast<size_t>(active_isa())]; }

  [[gnu::always_inline]] static bool provide(Isa isa, const Table* table) {
    tables_[static_cast<size_t>(isa)] = table;
    note_built(isa);
    return true;
  }

 private:
  static constinit inline const Table* tables_[kIsaNames.size()] = {};
};

}  // namespace pypto
