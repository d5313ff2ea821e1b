// Messages built from pieces. Nothing is formatted until a message is needed.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pypto {

std::string to_string(double value);
std::string to_string(std::span<const int64_t> values);  // "[1, 64]"

// Refers to a string, a number, or anything that has a `to_string`, until the end of the statement.
class Piece {
 public:
  Piece(const char* text) : object_(text), append_(append_literal) {}
  template <class T>
    requires(!std::is_array_v<T>)
  Piece(const T& object) : object_(&object), append_(append<T>) {}

  void append_to(std::string& out) const { append_(out, object_); }

 private:
  static void append_literal(std::string& out, const void* text);

  template <class T>
  static void append(std::string& out, const void* pointer) {
    const T& object = *static_cast<const T*>(pointer);
    if constexpr (std::convertible_to<T, std::string_view> || std::same_as<T, char>) {
      out += object;
    } else if constexpr (std::integral<T>) {
      out += std::to_string(object);
    } else {
      out += to_string(object);
    }
  }

  const void* object_;
  void (*append_)(std::string&, const void*);
};

using Text = std::initializer_list<Piece>;

std::string cat(Text pieces);
std::string join(std::span<const std::string> items, std::string_view separator = ", ");

// Splits at blanks and commas.
std::vector<std::string_view> words(std::string_view text);

// The candidate that `name` is most likely a misspelling of; empty if none is near.
std::string_view closest(std::string_view name, std::span<const std::string_view> candidates);

}  // namespace pypto
