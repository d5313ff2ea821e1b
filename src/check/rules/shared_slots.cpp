#include "check/rules/shared_slots.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "ops/simt/room.h"

namespace pypto::check {
namespace {

std::string hexadecimal(int64_t number) {
  std::array<char, 20> digits{};
  return "0x" + std::string(digits.data(), std::to_chars(digits.data(), &digits.back(), number, 16).ptr);
}

// "12", or "12 (called from line 30)" in a helper.
std::string lines_of(const Module& module, LocationId location) {
  const Location& place = module.at(location);
  if (place.caller == LocationId::Unknown) return cat({place.line});
  return cat({place.line, " (called from line ", lines_of(module, place.caller), ")"});
}

// The lines and columns of a declaration and of the calls that led to it.
std::vector<int64_t> path_to(const Module& module, LocationId location) {
  std::vector<int64_t> path;
  for (; location != LocationId::Unknown; location = module.at(location).caller)
    path.insert(path.end(), {module.at(location).line, module.at(location).column});
  return path;
}

int64_t room_in(const Module& module, MemorySpace space) {
  const auto has_threads = [](const Function* function) { return function->kind == FunctionKind::Threads; };
  const bool is_shared = space == MemorySpace::Vec && std::ranges::any_of(module.functions(), has_threads);
  return is_shared ? kTileBytesWithThreads : info(space).usable;
}

}  // namespace

SharedSlots::SharedSlots(const Module& module) : module_(module) {
  // A loop that the frontend unrolls may declare several alike, so each side counts its own.
  struct Alike {
    std::vector<int> numbers;
    std::array<size_t, 2> counts{};
  };
  std::map<std::tuple<std::vector<int64_t>, MemorySpace, int64_t, int64_t>, Alike> known;
  for (const TileDeclaration& declared : module.tiles) {
    std::vector<int>& numbers = numbers_.emplace_back();
    const std::vector<int64_t> path = path_to(module, declared.location);
    for (int64_t index = 0; index < std::ssize(declared.addresses); ++index) {
      Alike& alike = known[{path, declared.type.space, declared.addresses[index], index}];
      const size_t count = alike.counts[static_cast<size_t>(declared.side)]++;
      if (count == alike.numbers.size()) {
        alike.numbers.push_back(static_cast<int>(slots_.size()));
        slots_.push_back({&declared, index, slot_range(declared, index)});
      }
      numbers.push_back(alike.numbers[count]);
    }
  }
  find_shared();
  has_shared_ = std::ranges::any_of(slots_, &Slot::is_shared);
}

void SharedSlots::find_shared() {
  std::vector<Slot*> ascending;
  ascending.reserve(slots_.size());
  for (Slot& slot : slots_) ascending.push_back(&slot);
  std::ranges::sort(ascending, {},
                    [](const Slot* slot) { return std::pair(slot->type().space, slot->range.first); });
  Slot* longest = nullptr;  // of the space's slots so far, the one that ends last
  for (Slot* slot : ascending) {
    const bool follows = longest != nullptr && longest->type().space == slot->type().space;
    if (follows && slot->range.first < longest->range.end) slot->is_shared = longest->is_shared = true;
    if (!follows || slot->range.end > longest->range.end) longest = slot;
  }
}

std::optional<int64_t> SharedSlots::free_address(const TileDeclaration& declared) const {
  const MemorySpace space = declared.type.space;
  const int64_t alignment = std::max(info(space).alignment, kBlockBytes);
  const int64_t bytes = far_mul(slot_range(declared, 0).size(), std::ssize(declared.addresses));
  std::vector<Range> taken;
  for (const Slot& slot : slots_) {
    if (slot.declared != &declared && slot.type().space == space) taken.push_back(slot.range);
  }
  std::ranges::sort(taken, {}, &Range::first);
  for (const int64_t from : {declared.addresses.front(), int64_t{0}}) {
    int64_t address = round_up(from, alignment);
    for (const Range other : taken) {
      if (other.first < address + bytes) address = std::max(address, round_up(other.end, alignment));
    }
    if (address + bytes <= room_in(module_, space)) return address;
  }
  return std::nullopt;
}

// Of two tiles, the higher is the one whose address was worked out wrongly.
std::string SharedSlots::cure_for_overlap(const Slot& a, const Slot& b) const {
  const auto rank = [](const Slot& slot) { return std::pair(slot.range.first, slot.declared); };
  const auto& [lower, higher] = rank(a) < rank(b) ? std::tie(a, b) : std::tie(b, a);
  const auto bytes = [](const Slot& slot) {
    return cat({slot.name(), " has bytes ", slot.range.first, " to ", slot.range.end - 1});
  };
  const std::string layout = cat({bytes(lower), ", and ", bytes(higher)});
  if ((a.range & b.range).empty()) return cat({"declare the first as large as what is written: ", layout});
  for (const Slot* moved : {&higher, &lower}) {
    const TileDeclaration& declared = *moved->declared;
    if (const std::optional<int64_t> address = free_address(declared)) {
      return cat({"give ", declared.name.empty() ? "the tile" : cat({"`", declared.name, "`"}), " on line ",
                  lines_of(module_, declared.location), " the free address ",
                  declared.is_group ? "addrs=" : "addr=", hexadecimal(*address), "; now ", layout});
    }
  }
  return cat({"no free address is left, so make some tiles smaller: ", layout});
}

}  // namespace pypto::check
