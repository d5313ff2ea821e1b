// For loops from the back. clang before 16 cannot compile libstdc++'s views.
#pragma once

#include <iterator>

namespace pypto {

template <class Iterator>
struct Reversed {
  Iterator first;
  Iterator last;

  Iterator begin() const { return first; }
  Iterator end() const { return last; }
};

template <class Items>
auto reversed(Items& items) {
  return Reversed<decltype(std::rbegin(items))>{std::rbegin(items), std::rend(items)};
}

}  // namespace pypto
