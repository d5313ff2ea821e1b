// Which tiles have bytes in common, and where there is room for one.
#pragma once

#include "check/footprint.h"

namespace pypto::check {

struct Slot {
  const TileDeclaration* declared = nullptr;
  int64_t index = 0;
  Range range;
  bool is_shared = false;  // another has some of its bytes

  const Type& type() const { return declared->type; }
  std::string name() const { return tile_name(*declared, index); }
};

// Numbers the slots of a module. The two sides of a mixed kernel each compile a declaration, and share its
// numbers.
class SharedSlots {
 public:
  explicit SharedSlots(const Module& module);

  int number(int64_t declaration, int64_t slot) const { return numbers_[declaration][slot]; }
  const Slot& operator[](int number) const { return slots_[number]; }
  size_t size() const { return slots_.size(); }
  bool has_shared() const { return has_shared_; }

  std::string cure_for_overlap(const Slot& a, const Slot& b) const;

 private:
  void find_shared();
  // Where all slots of the declaration would meet no other: the next such place up, or else the lowest.
  std::optional<int64_t> free_address(const TileDeclaration& declared) const;

  const Module& module_;
  std::vector<Slot> slots_;
  std::vector<std::vector<int>> numbers_;
  bool has_shared_ = false;
};

}  // namespace pypto::check
