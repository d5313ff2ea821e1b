// What a transfer's `l2_cache_mode` asks of L2.
#pragma once

#include "ir/module.h"

namespace pypto {

enum class L2Policy : uint8_t {
  Normal,
  Retain,  // its lines go only when nothing else can
  Bypass,  // it brings in no line
  Evict,   // nor does it leave any of its lines there
};

inline L2Policy l2_policy(const Instr& transfer) {
  using enum L2Policy;
  constexpr L2Policy kOfLoads[] = {Normal, Retain, Retain, Bypass, Evict, Evict};
  constexpr L2Policy kOfStores[] = {Normal, Retain, Retain, Evict};
  for (const Value* arg : transfer.args) {
    if (arg != nullptr && arg->enumeration == &definition(TLoadL2Hint{})) return kOfLoads[arg->integer];
    if (arg != nullptr && arg->enumeration == &definition(TStoreL2Hint{})) return kOfStores[arg->integer];
  }
  return Normal;
}

}  // namespace pypto
